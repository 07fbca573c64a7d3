"""PBM, PGM and PPM. Pillow cuts 16-bit PPM to 8 bits, and decodes unusual depths one sample at a time."""

import re
from typing import BinaryIO

import numpy as np

from sfumato.errors import InputError
from sfumato.images.arrays import Image, ValueRange, from_samples
from sfumato.images.facts import Facts, Levels, described
from sfumato.images.limits import check_size
from sfumato.images.ranges import stretched

_COMMENT = rb"#[^\r\n]*+"
_NUMBER = rb"(?:\s|%s)++(\d++)" % _COMMENT
# Exactly one space ends the header, because binary samples may look like spaces.
_END = rb"(?:%s)?\s" % _COMMENT
_BITMAP_HEADER = re.compile(rb"P([14])" + 2 * _NUMBER + _END)
_HEADER = re.compile(rb"P([2356])" + 3 * _NUMBER + _END)
_LONGEST_HEADER = 1 << 16


class PnmReader:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def page_count(self) -> int:
        return 1

    def bits(self, page: int) -> int:
        _, _, _, white = (*map(int, self._header().groups()), 1)[:4]
        return white.bit_length()

    def _header(self) -> re.Match[bytes]:
        start = self._file.read(_LONGEST_HEADER)
        header = _BITMAP_HEADER.match(start) or _HEADER.match(start)
        if header is None:
            raise InputError("truncated or damaged (the PNM header is incomplete)")
        return header

    def read(self, page: int, value_range: ValueRange | None, max_pixels: int) -> Image:
        header = self._header()
        kind, width, height, white = (*map(int, header.groups()), 1)[:4]
        check_size(width, height, max_pixels)
        row = {3: 3 * width, 6: 3 * width, 4: (width + 7) // 8}.get(kind, width)
        self._file.seek(header.end())
        if kind >= 4:
            stored = np.dtype(">u2" if white > 255 else "u1")
            size = height * row * stored.itemsize
            data = self._file.read(size + 3)
            if header[0].endswith(b"\r") and data.startswith(b"\n") and len(data) > size:
                data = data[1:]  # The header was written with Windows line ends.
            if re.match(rb"P[4-6]\s", data[size:]):
                raise InputError("a PNM file with several pictures is unsupported; split it with pnmsplit")
            samples = np.frombuffer(data, stored, min(len(data), size) // stored.itemsize)
        else:
            text = re.sub(_COMMENT, b"", self._file.read())
            if kind == 1:
                samples = np.frombuffer(b"".join(text.split()), np.uint8) - ord("0")
            else:
                samples = np.fromstring(text.strip(), np.int64, sep=" ")
        if samples.size < height * row:
            raise InputError("truncated: the file ends before its pixels do")
        samples = samples[: height * row].reshape(height, row)
        if kind == 4:
            samples = np.unpackbits(samples, axis=1, count=width)
        if not 0 < white < 65536 or samples.min() < 0 or samples.max() > white:
            raise InputError(f"damaged: its samples do not fit its stated maximum of {white}")
        samples = samples.reshape(height, width, -1)
        if kind in (1, 4):
            return from_samples(samples == 0, value_range)
        if value_range is not None:
            return from_samples(samples, value_range)
        if white <= 255:
            return from_samples(stretched(samples, white), None)
        # Programs write 65535 for any 16-bit array, so that says nothing.
        facts = Facts(Levels(0, white), stated=True) if white < 65535 else Facts()
        return described(from_samples(samples.astype(np.uint16), None), facts)
