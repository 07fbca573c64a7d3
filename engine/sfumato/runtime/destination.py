from sfumato.ownership import check_destination

__all__ = ["check_destination"]
