"""Reading a large TIFF a band of rows at a time."""

from pathlib import Path

import numpy as np

from sfumato.images.arrays import Image, ValueRange
from sfumato.images.facts import described, facts_of
from sfumato.images.no_data import holding
from sfumato.images.reading import opened

# Another branch of a graph may ask for the same band with a wider halo.
_ROWS_KEPT_ABOVE = 64


class TiffBands:
    """The rows of one page, best asked for from top to bottom. ``shape`` is None if it must be read whole."""

    def __init__(self, path: Path, page: int, value_range: ValueRange | None, max_pixels: int) -> None:
        from sfumato.images.codecs.tiff import TiffReader

        self._path, self._reading = path, (page, value_range, max_pixels)
        with opened(path) as reader:
            layout = reader.band_layout(page, max_pixels) if isinstance(reader, TiffReader) else None
            self.claimed, self.no_data = (
                reader.claims(page, value_range) if isinstance(reader, TiffReader) else (None, None)
            )
        self._height, _, self._unit = layout or (0, 0, 0)
        self.has_missing_pixels = self.no_data is not None and (not layout or self._finds_no_data())
        self.shape = layout[:2] if layout and not self.has_missing_pixels else None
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
        return any(holding(self._read(rows), self.no_data) is not None for rows in bands)

    @property
    def _end(self) -> int:
        return self._held[-1][0] + len(self._held[-1][1])

    def _read(self, rows: range) -> Image:
        from sfumato.images.codecs.tiff import TiffReader

        with opened(self._path) as reader:
            assert isinstance(reader, TiffReader)
            return reader.read(*self._reading, rows)
