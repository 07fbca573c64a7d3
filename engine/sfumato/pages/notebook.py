"""What an object shows as the last value of a notebook's cell."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sfumato.pages.writing import drawn, filled

_MOST_ROWS = 20


def cell(
    heading: str,
    tables: Mapping[str, Any] = {},
    plots: Mapping[str, Callable[[Any], object]] = {},
    lines: Sequence[str] = (),
    pictures: Sequence[tuple[str, str]] = (),
) -> str:
    """HTML in the notebook's own style. ``tables`` holds each ``Table`` under its title, which may be ""."""
    content = {"tables": tables, "lines": lines, "pictures": [*pictures, *drawn(plots)]}
    return filled("notebook.html", heading=heading, most=_MOST_ROWS, **content)
