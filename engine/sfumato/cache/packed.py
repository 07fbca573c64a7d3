"""An image as compressed bands, in which a label image takes little room."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable

import msgspec
import numpy as np

from sfumato.images.arrays import Image
from sfumato.images.facts import Facts, described, facts_of


class Packed(msgspec.Struct):
    """Any rows can be asked for."""

    shape: tuple[int, ...]
    dtype: str
    facts: Facts
    tops: list[int]
    bands: list[bytes]

    @classmethod
    def of(cls, bands: Iterable[Image]) -> "Packed":
        from isal import isal_zlib

        tops, packed = [0], []
        for band in bands:
            tops.append(tops[-1] + len(band))
            packed.append(isal_zlib.compress(np.ascontiguousarray(band).data.cast("B"), 1))
        return cls((tops[-1], *band.shape[1:]), band.dtype.str, facts_of(band), tops, packed)

    def rows(self, top: int, bottom: int) -> Image:
        from isal import isal_zlib

        first, last = bisect_right(self.tops, top) - 1, bisect_left(self.tops, bottom)
        data = bytearray().join(map(isal_zlib.decompress, self.bands[first:last]))
        rows = np.frombuffer(data, self.dtype).reshape(-1, *self.shape[1:])
        return described(rows[top - self.tops[first] : bottom - self.tops[first]], self.facts)

    def whole(self) -> Image:
        return self.rows(0, self.shape[0])
