"""Steps that rank each pixel's neighbours: the median, morphology and the background that it finds.

Each gives SciPy's answer in mode "nearest". SciPy's own loops are too slow for a photograph.
"""

from collections.abc import Callable
from functools import partial
from math import isqrt
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray

import sfumato
from sfumato import Image, ImageStep, InputError, about
from sfumato_kernels.medians import medians, small_medians

Shape = Literal["disc", "square"]
Pick = Callable[..., NDArray[Any]]

_WIDEST_SORTED = 2
_WIDEST_COUNTED_IN_A_BYTE = 7
_BAND_BYTES = 1 << 18
_ALL_16_BITS = (0, 65535)


class Median(ImageStep):
    """Each channel's median over a square. For impulses alone, ``fuzzy-median`` keeps more detail."""

    radius: Annotated[int, about("1 is a 3x3 window. Time grows with the window's area.", ge=1, le=50)] = 1

    @property
    def halo(self) -> int:
        return self.radius

    def apply(self, image: Image, *, threads: int = 1) -> Image:
        if sfumato.images.is_labels(image):
            raise InputError("a median would mix the objects of a label image; threshold makes a mask of it")
        keys = _in_order(np.atleast_3d(np.asarray(image)))
        if keys.dtype == np.uint8 and self.radius > _WIDEST_COUNTED_IN_A_BYTE:
            keys = keys.astype(np.uint16)
        found, channels = np.empty(keys.shape, keys.dtype), keys.shape[2]
        if self.radius <= _WIDEST_SORTED:
            work = partial(small_medians, _rows(keys), channels, self.radius, _rows(found))
        else:
            padded, bits = _rows(_padded(keys, self.radius)), int(keys.max()).bit_length()
            work = partial(medians, padded, channels, self.radius, bits, _rows(found))
        sfumato.in_bands(work, 0, len(found), threads)
        result = _floats_of(found) if image.dtype == np.float32 else found.astype(image.dtype, copy=False)
        return sfumato.described_like(result.reshape(image.shape), image)


def _rows(pixels: NDArray[Any]) -> NDArray[Any]:
    return np.ascontiguousarray(pixels).reshape(len(pixels), -1)


def _in_order(pixels: NDArray[Any]) -> NDArray[Any]:
    """Unsigned numbers that sort as the pixels do."""
    if pixels.dtype != np.float32:
        return pixels
    bits = pixels.view(np.int32)
    return np.asarray(bits ^ (bits >> 31 | np.int32(-(2**31)))).view(np.uint32)


def _floats_of(keys: NDArray[np.uint32]) -> NDArray[np.float32]:
    bits = keys.view(np.int32)
    return np.asarray(bits ^ (~bits >> 31 | np.int32(-(2**31)))).view(np.float32)


def _padded(pixels: NDArray[Any], radius: int) -> NDArray[Any]:
    return np.pad(pixels, [(radius, radius)] * 2 + [(0, 0)] * (pixels.ndim - 2), mode="edge")


class Morphology(ImageStep):
    """Works on masks, grey levels and each channel. Opening removes light specks; closing fills dark gaps."""

    operation: Annotated[Literal["erode", "dilate", "open", "close"], about("What to do.")] = "open"
    radius: Annotated[int, about("Of the shape, in pixels.", ge=1, le=500)] = 1
    shape: Annotated[Shape, about("A disc of radius 1 is a cross of five pixels.")] = "disc"

    @property
    def halo(self) -> int:
        return self.radius * len(_PICKS[self.operation])

    def apply(self, image: Image, *, threads: int = 1) -> Image:
        if sfumato.images.is_labels(image):
            raise InputError("an object's number would decide which grows; threshold makes a mask of labels")
        result = _morphed(np.asarray(image), self.operation, self.radius, self.shape, threads)
        return sfumato.described_like(result, image)


class SubtractBackground(ImageStep):
    """Keeps what is narrower than a disc, and levels the rest: a top-hat, which is a flat rolling ball."""

    radius: Annotated[int, about("Larger than that of the largest object, in pixels.", ge=1, le=500)] = 50
    ground: Annotated[Literal["dark", "light"], about("A dark one becomes 0, and a light one white.")] = (
        "dark"
    )

    @property
    def halo(self) -> int:
        return 2 * self.radius

    def apply(
        self, image: Image, *, threads: int = 1, missing_pixels: NDArray[np.bool_] | None = None
    ) -> Image:
        pixels, white = np.asarray(image), sfumato.levels_of(image).white
        if self.ground == "dark":
            heights = np.asarray(pixels - _morphed(pixels, "open", self.radius, "disc", threads))
            if (
                sfumato.levels_of(image) == _ALL_16_BITS
                and sfumato.stored_numbers(image[:1]).dtype == np.int16
            ):
                heights = sfumato.with_levels(heights, _ALL_16_BITS)  # Or they would take on its offset too.
            if missing_pixels is None:
                return heights
            return sfumato.images.with_missing_pixels(heights, missing_pixels)
        depth = _morphed(pixels, "close", self.radius, "disc", threads) - pixels
        if image.dtype == np.uint16:  # Beside a hot pixel it could exceed white.
            depth = np.minimum(depth, white)
        return sfumato.described_like(white - depth, image)


_PICKS: dict[str, tuple[Pick, ...]] = {
    "erode": (np.minimum,),
    "dilate": (np.maximum,),
    "open": (np.minimum, np.maximum),
    "close": (np.maximum, np.minimum),
}


def _morphed(pixels: NDArray[Any], operation: str, radius: int, shape: Shape, threads: int) -> NDArray[Any]:
    # How far each row of the shape, from its middle one outwards, reaches to either side.
    reaches = [radius if shape == "square" else isqrt(radius**2 - row**2) for row in range(radius + 1)]
    for pick in _PICKS[operation]:
        padded, pixels = _padded(pixels, radius), np.empty_like(pixels)
        sfumato.in_bands(partial(_fill_extremes, padded, pick, reaches, pixels), 0, len(pixels), threads)
    return pixels


def _fill_extremes(
    padded: NDArray[Any], pick: Pick, reaches: list[int], out: NDArray[Any], top: int, bottom: int
) -> None:
    """In bands that stay in the processor's cache."""
    radius = len(reaches) - 1
    height = max(2 * radius, _BAND_BYTES // padded[0].nbytes)
    for first in range(top, bottom, height):
        last = min(first + height, bottom)
        _extremes(padded[first : last + 2 * radius], pick, reaches, out[first:last])


def _extremes(padded: NDArray[Any], pick: Pick, reaches: list[int], out: NDArray[Any]) -> None:
    """The shape's rows are taken from the shortest on, so that each run grows out of the one before."""
    radius, (height, width) = len(reaches) - 1, out.shape[:2]
    runs, length = padded, 1  # runs[y, x] is the extreme of `length` pixels, from x to the right.
    out[...] = padded[radius:-radius, radius:-radius]
    for row in range(radius, -1, -1):
        while (step := min(length, 2 * reaches[row] + 1 - length)) > 0:
            runs, length = pick(runs[:, :-step], runs[:, step:]), length + step
        left = radius - reaches[row]
        for top in {radius - row, radius + row}:
            pick(out, runs[top : top + height, left : left + width], out=out)
