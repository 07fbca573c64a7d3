"""Reading a large TIFF or .npy file a band of rows at a time."""

import math
from pathlib import Path

import numpy as np

from sfumato.images.arrays import Image, ValueRange
from sfumato.images.codecs.parts import PartReader
from sfumato.images.facts import Levels, described, facts_of
from sfumato.images.finding import ImageFile
from sfumato.images.no_data import missing_pixels
from sfumato.images.reading import opened

# Another branch of a graph may ask for the same band with a wider halo.
_ROWS_KEPT_ABOVE = 64


class Bands:
    """The rows of one image, best asked for from top to bottom. ``shape`` is None if it must come whole."""

    def __init__(self, file: ImageFile, value_range: ValueRange | None, max_pixels: int) -> None:
        self._file, self._reading = file, (value_range, max_pixels)
        layouts: set[tuple[int, int, int] | None] = set()
        claims: set[tuple[Levels | None, float | None]] = set()
        for location in file.locations:
            with opened(Path(location)) as reader:
                if not isinstance(reader, PartReader):
                    layouts.add(None)
                    continue
                layouts.update(reader.band_layout(page, max_pixels) for page in file.pages)
                claims.update(reader.claims(page, value_range) for page in file.pages)
        self.claimed = next(iter(claims))[0] if len({levels for levels, _ in claims}) == 1 else None
        sizes = {layout and layout[:2] for layout in layouts}
        shape = sizes.pop() if len(sizes) == 1 else None
        if self.claimed and file.projection and file.projection.method == "mean":
            shape = None  # Its levels are those that the planes state, if each whole plane bears them out.
        self._height, self._unit = shape[0] if shape else 0, math.lcm(*(one[2] for one in layouts if one))
        has_no_data = any(no_data is not None for _, no_data in claims)
        self.has_missing_pixels = has_no_data and (not shape or self._finds_no_data())
        self.shape = None if self.has_missing_pixels else shape
        self._held: list[tuple[int, Image]] = []
        """Consecutive pieces, each after the number of its first row."""

    def rows(self, top: int, bottom: int) -> Image:
        if self._held and not self._held[0][0] <= top <= self._end:
            self._held = []
        if not self._held or self._end < bottom:
            # The spent rows go before new ones are decoded.
            kept = top - _ROWS_KEPT_ABOVE
            self._held = [
                (start, piece) if start >= kept else (kept, piece[kept - start :].copy())
                for start, piece in self._held
                if start + len(piece) > kept
            ]
        for start in range(self._end if self._held else top - top % self._unit, bottom, self._unit):
            self._held.append((start, self._read(range(start, min(start + self._unit, self._height)))))
        pieces = [piece[max(top - start, 0) : max(bottom - start, 0)] for start, piece in self._held]
        return described(np.concatenate(pieces), facts_of(pieces[0]))

    def _finds_no_data(self) -> bool:
        bands = (
            range(top, min(top + self._unit, self._height)) for top in range(0, self._height, self._unit)
        )
        return any(missing_pixels(self._read(rows)) is not None for rows in bands)

    @property
    def _end(self) -> int:
        return self._held[-1][0] + len(self._held[-1][1])

    def _read(self, rows: range) -> Image:
        return self._file.read_rows(rows, *self._reading)
