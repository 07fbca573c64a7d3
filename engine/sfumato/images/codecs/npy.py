"""NumPy's ``.npy``: ``[H, W]``, ``[H, W, C]``, or pages as ``[N, H, W, C]``. No channel is alpha."""

from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from sfumato.errors import InputError
from sfumato.images.arrays import Image, ValueRange, from_channels
from sfumato.images.channels import ChannelChoice, channel_names, chosen_channels
from sfumato.images.codecs.parts import PartReader
from sfumato.images.facts import SIGNED_ZERO, redescribed
from sfumato.images.formats import NotAnImageError
from sfumato.images.limits import check_size

_BAND_PIXELS = 4_000_000


class NpyReader(PartReader):
    def __init__(self, file: BinaryIO) -> None:
        try:
            array = np.load(file.name, mmap_mode="r", allow_pickle=False)
        except ValueError as error:
            if "object" not in str(error).lower():
                raise
            raise NotAnImageError("an array of Python objects is not an image") from None
        if array.dtype.kind not in "buif" or array.ndim not in (2, 3, 4):
            raise NotAnImageError(f"an array of {array.dtype} with shape {array.shape} is not an image")
        self._pages = np.asarray(array if array.ndim == 4 else np.atleast_3d(array)[np.newaxis])
        if self._pages.shape[3] > 4 and self._pages.shape[3] >= min(self._pages.shape[1:3]):
            raise InputError(
                f"its shape {array.shape} may have channels or planes first; save channels as [H, W, C], "
                "with np.moveaxis(array, 0, -1), or planes as [N, H, W, 1]"
            )

    def page_count(self) -> int:
        return len(self._pages)

    def bits(self, page: int) -> int:
        return 32 if self._pages.dtype.kind == "f" else 8 * self._pages.itemsize

    def band_layout(self, page: int, max_pixels: int) -> tuple[int, int, int]:
        _, height, width, _ = self._pages.shape
        check_size(width, height, max_pixels)
        return height, width, -(-_BAND_PIXELS // width)

    def stored(self, page: int, max_pixels: int) -> tuple[NDArray[Any], None]:
        self.band_layout(page, max_pixels)
        return np.array(self._pages[page]), None

    def read(
        self,
        page: int,
        value_range: ValueRange | None,
        max_pixels: int,
        channel: ChannelChoice | None = None,
        rows: range | None = None,
    ) -> Image:
        self.band_layout(page, max_pixels)
        samples, names = self._pages[page, slice(rows.start, rows.stop) if rows else slice(None)], None
        if channel is None:
            samples = np.array(samples, order="C")
        else:
            places, names = chosen_channels(channel_names(samples), channel)
            samples = samples.take(places, axis=2)
        signed = samples.dtype.name == "int16" and value_range is None
        if signed:
            samples = samples.astype(np.uint16) ^ np.uint16(SIGNED_ZERO)
        image = redescribed(from_channels(samples, value_range), signed=signed)
        return redescribed(image, channels=names) if names else image
