"""What a detector or an image step declares so that large images can go through it in tiles."""

from collections.abc import Sequence
from typing import ClassVar, final

import numpy as np
from numpy.typing import NDArray

from sfumato.contracts.component import Component
from sfumato.errors import InputError, PluginError
from sfumato.images.arrays import Image, is_labels
from sfumato.images.channels import check_grey_or_colour
from sfumato.images.levels import full_range, with_levels
from sfumato.images.no_data import filled

Statistics = NDArray[np.float64]
Region = tuple[slice, slice]


class Tileable(Component):
    needs_full_range: ClassVar[bool] = False
    """Whether its first image is to come with black at 0 and white at 255, 65535 or 1, whatever its levels.

    A result of the same type is then brought back to the image's own numbers. Label images are refused.
    """

    @property
    def any_channels(self) -> bool:
        """Whether its first image may have any channels. If not, all but grey and RGB are refused."""
        return True

    @property
    def halo(self) -> int | None:
        """How far from a pixel its result looks. None, for no bound or a change of size, runs it whole."""
        return None

    @property
    def alignment(self) -> int:
        """Tiles begin at a multiple of this, as a network with strides needs."""
        return 1

    @property
    def usual_levels(self) -> Sequence[float] | None:
        """The black and white of the images that it was trained on; see ``with_levels``."""
        return None

    @final
    def as_seen(self, image: Image, missing: NDArray[np.bool_] | None) -> Image:
        """The image as this plugin's methods are given it. No missing pixel can leak into a neighbour."""
        if not self.any_channels:
            check_grey_or_colour(image, type(self).__name__)
        if self.needs_full_range and is_labels(image):
            raise InputError(
                f"{type(self).__name__} takes brightness, not a label image; threshold makes a mask of that"
            )
        if image.dtype != np.float32 or self.usual_levels:  # Floats come with their levels.
            image = with_levels(image, self.usual_levels)
        if missing is not None and self.halo != 0:
            image = filled(image, missing)
        return full_range(image) if self.needs_full_range else image

    def measure(self, tile: Image, region: Region, threads: int = 1) -> Statistics | None:
        """Whole-image statistics as seen from ``tile[region]``, a band of whole rows; the rest is halo."""
        return None

    def merge(self, first: Statistics, second: Statistics) -> Statistics:
        """The statistics of two regions together."""
        raise PluginError(f"{type(self).__name__} defines measure, so it must define merge")
