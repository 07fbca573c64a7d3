"""What a written image takes over from the file that it was made from: its scale and its place on a map."""

import os
import re
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from sfumato.images.reading import opened

Window = Callable[[int, int], tuple[int, int, int, int, int, int] | None]
"""As ``ImageStep.window``."""

_PIXEL_SCALE, _TIE_POINTS, _TRANSFORMATION, _GEO_KEYS = 33550, 33922, 34264, 34735
_GEO_TYPES = {
    _PIXEL_SCALE: "d",
    _TIE_POINTS: "d",
    _TRANSFORMATION: "d",
    _GEO_KEYS: "H",
    34736: "d",
    34737: "s",
}
_PIXEL_IS_POINT = (1025, 0, 1, 2)
_INCH = 2


class SourceFile:
    """The file that an image came from, and the crops and resizes since. Its header is read when needed.

    >>> SourceFile(Path("ct.tif")).bits
    16
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        page: int = 0,
        windows: Sequence[Window] = (),
        is_edge_map: bool = False,
    ) -> None:
        self.path, self.page, self.windows = path, page, windows
        self.is_edge_map = is_edge_map
        """Whether a detector has had the image, so that its values are no longer the file's."""

    @cached_property
    def bits(self) -> int:
        """Of each sample in the file: 8 for 8 or fewer, 16, or 32 for more."""
        with opened(Path(self.path)) as reader:
            bits = reader.bits(self.page)
        return 8 if bits <= 8 else 16 if bits <= 16 else 32

    @cached_property
    def _tags(self) -> dict[int, Any]:
        from sfumato.images.codecs.tiff import TiffReader

        with opened(Path(self.path)) as reader:
            return reader.tags(self.page) if isinstance(reader, TiffReader) else {}

    @property
    def spacing(self) -> dict[str, Any]:
        """How far apart its planes are in depth and in time, as OME names that."""
        from sfumato.images.codecs.tiff_axes import spacing_in

        return spacing_in(str(self._tags.get(270, "")))

    def tiff_options(self, width: int, height: int) -> dict[str, Any]:
        """For ``tifffile.imwrite``. Nothing if the steps do not account for this size."""
        if not (tags := self._tags):
            return {}
        turned = tags.get(274, 1) in (5, 6, 7, 8)
        order = slice(None, None, -1 if turned else 1)
        size, corner, pitch = (tags[256], tags[257])[order], np.zeros(2), np.ones(2)
        for window in self.windows:
            if (shown := window(*size)) is None:
                return {}
            left, top, across, down, *after = shown
            corner = corner + pitch * (left, top)
            pitch, size = pitch * (across, down) / after, tuple(after)
        if size != (width, height):
            return {}
        options: dict[str, Any] = {}
        fractions = [tags.get(code, (0, 0)) for code in (282, 283)]
        if all(all(fraction) for fraction in fractions):
            resolution = [count / length for count, length in fractions][order]
            options |= {"resolution": tuple(resolution / pitch), "resolutionunit": tags.get(296, _INCH)}
        # ImageJ keeps its unit, such as microns, in the description.
        if named := re.match(r"(ImageJ=.*)(?s:.*)(\nunit=[ -~]*)", str(tags.get(270, ""))):
            options["description"] = f"{named[1]}{named[2]}\n"
        if tags.get(274, 1) not in range(2, 9):
            moved = _moved({code: tags[code] for code in _GEO_TYPES if code in tags}, corner, pitch)
            options["extratags"] = [
                (code, _GEO_TYPES[code], 0, value.encode())
                if isinstance(value, str)
                else (code, _GEO_TYPES[code], np.size(value), np.ravel(value).tolist())
                for code, value in moved.items()
            ]
        return options


def _moved(tags: dict[int, Any], corner: Any, pitch: Any) -> dict[int, Any]:
    """GeoTIFF's tags for pixels that begin at ``corner`` of the file's and are ``pitch`` times their size."""
    if _PIXEL_IS_POINT in map(tuple, np.reshape(tags.get(_GEO_KEYS, ()), (-1, 4))):
        corner = corner + (pitch - 1) / 2  # Places are those of the pixels' centres.
    if _TRANSFORMATION in tags:
        to_file = np.diag([*pitch, 1, 1])
        to_file[:2, 3] = corner
        tags[_TRANSFORMATION] = np.reshape(tags[_TRANSFORMATION], (4, 4)) @ to_file
    if _TIE_POINTS in tags:
        points = tags[_TIE_POINTS] = np.array(tags[_TIE_POINTS], float).reshape(-1, 6)
        if _PIXEL_SCALE in tags:
            points[:, 3:5] += corner * tags[_PIXEL_SCALE][:2] * (1, -1)
            points[:, :2] /= pitch
        else:
            points[:, :2] = (points[:, :2] - corner) / pitch
    if _PIXEL_SCALE in tags:
        tags[_PIXEL_SCALE] = (*pitch * tags[_PIXEL_SCALE][:2], *tags[_PIXEL_SCALE][2:])
    return tags
