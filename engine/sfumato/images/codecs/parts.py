"""What a reader does if it can read some of a page's rows and channels, without the rest."""

from abc import ABC, abstractmethod

from sfumato.images.arrays import Image, ValueRange
from sfumato.images.channels import ChannelChoice
from sfumato.images.facts import Levels

Columns = tuple[tuple[str, float], ...]
"""What a table says of a page besides its number, such as its time and depth."""


class PartReader(ABC):
    @abstractmethod
    def read(
        self,
        page: int,
        value_range: ValueRange | None,
        max_pixels: int,
        channel: ChannelChoice | None = None,
        rows: range | None = None,
    ) -> Image:
        """``rows`` must begin at a multiple of the unit that ``band_layout`` gives. They have no levels."""

    @abstractmethod
    def band_layout(self, page: int, max_pixels: int) -> tuple[int, int, int] | None:
        """The height, the width and how many rows to read at once; None if the page must be read whole."""

    def claims(self, page: int, value_range: ValueRange | None) -> tuple[Levels | None, float | None]:
        """The levels that the page states, and the value that its missing pixels have once it is read."""
        return None, None
