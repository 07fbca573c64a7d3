"""JPEG 2000 through imagecodecs."""

import re
import struct
from typing import BinaryIO

import numpy as np

from sfumato.errors import InputError
from sfumato.extras import require
from sfumato.images.arrays import Image, ValueRange, from_bits
from sfumato.images.limits import check_size

_CODESTREAM = re.compile(rb"(?:^|jp2c.{0,8}?)\xff\x4f\xff\x51", re.DOTALL)
# The start of the SIZ segment: the grid's far corner, the picture's near one, and the first band's depth.
_SIZE = struct.Struct(">4x4I18xB")
_OPACITY = 1


class Jpeg2000Reader:
    def __init__(self, file: BinaryIO) -> None:
        self._codecs = require("imagecodecs", "codecs", "Reading JPEG 2000")
        self._data = file.read()
        if not (start := _CODESTREAM.search(self._data)):
            raise InputError("truncated: the file ends before its pixels begin")
        self._boxes = self._data[: start.start()]
        right, bottom, left, top, depth = _SIZE.unpack_from(self._data, start.end())
        self._size, self._bits = (right - left, bottom - top), int(depth & 0x7F) + 1

    def page_count(self) -> int:
        return 1

    def bits(self, page: int) -> int:
        return self._bits

    def read(self, page: int, value_range: ValueRange | None, max_pixels: int) -> Image:
        check_size(*self._size, max_pixels)
        samples = self._codecs.jpeg2k_decode(self._data, planar=False)
        bits = 8 * samples.itemsize if b"pclr" in self._boxes else self._bits  # The header's are a palette's.
        return from_bits(samples, bits, value_range, has_alpha=self._has_alpha())

    def _has_alpha(self) -> bool:
        """Only the box that defines the channels tells RGBA from the four bands of a satellite."""
        _, found, box = self._boxes.rpartition(b"cdef")
        if not found:
            return False
        definitions = np.frombuffer(box, ">u2", count=3 * int.from_bytes(box[:2]), offset=2)
        return bool(definitions[-2] == _OPACITY)
