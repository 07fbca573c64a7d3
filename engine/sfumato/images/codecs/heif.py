"""HEIC through pillow-heif, and AVIF through imagecodecs, which keeps the bits that Pillow would drop."""

from typing import BinaryIO

import numpy as np
from PIL.AvifImagePlugin import AvifImageFile

from sfumato.errors import InputError
from sfumato.extras import require
from sfumato.images.appearance import on_white, orientation_of, pillow_samples, upright
from sfumato.images.arrays import Image, ValueRange, from_bits
from sfumato.images.limits import check_size


class HeicReader:
    """Of a file with several pictures, such as a burst, the main one is read."""

    def __init__(self, file: BinaryIO) -> None:
        pillow_heif = require("pillow_heif", "codecs", "Reading HEIC")
        self._picture = pillow_heif.open_heif(file, convert_hdr_to_8bit=False, hdr_to_16bit=False)

    def page_count(self) -> int:
        return 1

    def bits(self, page: int) -> int:
        return int(self._picture.info["bit_depth"])

    def read(self, page: int, value_range: ValueRange | None, max_pixels: int) -> Image:
        width, height = self._picture.size
        check_size(width, height, max_pixels)
        samples = np.array(self._picture)  # The decoder has turned it upright.
        if self._picture.premultiplied_alpha:
            samples = on_white(samples[..., :-1], samples[..., -1:], premultiplied=True)
        return from_bits(samples, self.bits(page), value_range)


class AvifReader:
    """The frames of an animation are pages."""

    def __init__(self, file: BinaryIO) -> None:
        self._codecs = require("imagecodecs", "codecs", "Reading AVIF")
        self._data = file.read()
        file.seek(0)
        self._header = AvifImageFile(file)

    def page_count(self) -> int:
        return int(self._header.n_frames)

    def bits(self, page: int) -> int:
        flags = self._data[self._data.index(b"av1C") + 6]
        return 12 if flags & 0x20 else 10 if flags & 0x40 else 8

    def read(self, page: int, value_range: ValueRange | None, max_pixels: int) -> Image:
        check_size(*self._header.size, max_pixels)
        if self.page_count() == 1:
            samples = upright(self._codecs.avif_decode(self._data), orientation_of(self._header))
        elif self.bits(page) == 8:
            # Asked for one frame, imagecodecs also writes those that follow it, past the end of its array.
            self._header.seek(page)
            samples = pillow_samples(self._header)
        else:
            raise InputError("an animated AVIF of over 8 bits is unsupported; save its frames as files")
        return from_bits(samples, self.bits(page), value_range)
