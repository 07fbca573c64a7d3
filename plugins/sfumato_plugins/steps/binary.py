"""Steps whose results are grey uint8 images of 0 and 255."""

from itertools import pairwise
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
import PIL.Image
from numpy.typing import NDArray

from sfumato import (
    Image,
    ImageStep,
    InputError,
    OnnxGraph,
    OnnxImage,
    about,
    described_like,
    levels_of,
    missing_pixels,
    require,
    stored_numbers,
    to_float,
    to_grey,
    to_uint8,
)
from sfumato.images import is_labels, to_type
from sfumato_kernels.thinning import thin


class Threshold(ImageStep):
    """White where the grey image is above the level, or where a label image has an object."""

    level: Annotated[
        Annotated[float, msgspec.Meta(ge=0, le=1)] | None,
        about("0 is black and 1 is white, for any type. Default: Otsu's, from each image's histogram."),
    ] = None

    @property
    def halo(self) -> int:
        return 0

    @property
    def any_channels(self) -> bool:
        return False

    def measure(self, tile: Image, region: tuple[slice, slice], threads: int = 1) -> NDArray[Any] | None:
        if self.level is not None or is_labels(tile):
            return None
        grey, missing = _binned(tile[region]), missing_pixels(tile[region])
        if missing is not None:
            grey = grey[~missing][np.newaxis]
        if grey.dtype == np.uint8 and grey.size:
            return np.array(PIL.Image.fromarray(grey).histogram(), np.float64)
        return np.bincount(grey.ravel(), minlength=256**grey.itemsize).astype(np.float64)

    def merge(self, first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(first + second)

    def apply(self, image: Image, *, statistics: NDArray[Any] | None = None) -> Image:
        if is_labels(image):
            above = image > 0
        elif statistics is not None:
            grey = _binned(image)
            above = grey > _otsu(statistics, int(sum(levels_of(grey))) // 2)
        elif image.dtype == np.float32:
            above = to_float(to_grey(image)) > np.float32(self.level or 0)
        else:
            above = to_grey(image) > self._level_for(*levels_of(image))
        return np.asarray(above.view(np.uint8) * np.uint8(255))

    def _level_for(self, black: float, white: float) -> Any:
        level = self.level or 0
        # The nudge keeps 0.6 * 255 from falling just short of 153.
        return np.float32(level) if white == 1 else black + int(level * (white - black) + 1e-6)

    def to_onnx(self, graph: OnnxGraph, image: OnnxImage) -> OnnxImage | None:
        if self.level is None:
            return None
        level = np.float32(self._level_for(0, 255 if image.eight_bit else 1))
        above = graph.cast(graph.op("Greater", image.grey(graph).tensor, level), np.float32)
        return OnnxImage(graph.op("Mul", above, np.float32(255)), channels=1, eight_bit=True)


def _binned(image: Image) -> Image:
    """Whole grey levels: the image's own from black to white, or 256 of them for floats."""
    grey = to_grey(image)
    if grey.dtype == np.uint16:  # A few hot pixels, far beyond white, would make a class of their own.
        return described_like(np.clip(np.asarray(grey), *levels_of(image)), image)
    return to_uint8(grey)


def _otsu(counts: NDArray[Any], middle: int) -> int:
    """The level that best parts the histogram in two. An image of one level is parted at the middle."""
    below, mass = np.cumsum(counts), np.cumsum(counts * np.arange(len(counts)))
    sizes = below * (below[-1] - below)
    between = (mass[-1] * below - mass * below[-1]) ** 2 / np.where(sizes > 0, sizes, np.inf)
    return int(between.argmax()) if between.any() else middle


class LocalThreshold(ImageStep):
    """White where the grey image stands out from the mean of the square around it, for uneven light."""

    needs_full_range = True

    radius: Annotated[int, about("Of the square, in pixels: above the objects' size.", ge=1, le=2000)] = 25
    offset: Annotated[float, about("By how much, from 0 to 1 for black to white.", ge=-1, le=1)] = 0.02
    objects: Annotated[Literal["light", "dark"], about("Which way. Print on paper is dark.")] = "light"

    @property
    def halo(self) -> int:
        return self.radius

    def apply(self, image: Image) -> Image:
        # Whole numbers, whose sums are exact: a flat ground never speckles, and tiles agree.
        grey = to_grey(image)
        grey = np.asarray(to_type(grey, np.uint16) if grey.dtype == np.float32 else grey)
        side, white = 2 * self.radius + 1, np.iinfo(grey.dtype).max
        wide = np.int32 if white * side**2 < 2**31 else np.int64
        excess = np.multiply(grey, side**2, dtype=wide)
        excess -= _window_sums(grey, self.radius, wide)
        margin = int(np.floor(self.offset * white * side**2))
        stands_out = excess > margin if self.objects == "light" else excess < -margin
        return np.asarray(stands_out.view(np.uint8) * np.uint8(255))


def _window_sums(grey: Image, radius: int, dtype: type) -> NDArray[Any]:
    """With the border repeated. Running totals may wrap around, since their differences do not."""
    side = 2 * radius + 1
    totals = np.pad(grey, (radius + 1, radius), mode="edge").cumsum(axis=1, dtype=dtype)
    totals = totals[:, side:] - totals[:, :-side]
    for above, row in pairwise(totals):  # NumPy's cumsum goes down one column at a time.
        row += above
    return np.asarray(totals[side:] - totals[:-side])


class FillHoles(ImageStep):
    """Whitens the black parts of a mask that do not reach its border. White is above half its greatest."""

    def apply(self, image: Image) -> Image:
        if is_labels(image):
            raise InputError("it would lose the numbers of a label image; threshold makes a mask of it")
        grey = stored_numbers(to_grey(image))
        ndimage = require("scipy.ndimage", "analysis", "Filling holes")
        parts, _ = ndimage.label(np.pad(grey <= grey.max() / 2, 1, constant_values=True))
        return np.asarray((parts[1:-1, 1:-1] != parts[0, 0]).view(np.uint8) * np.uint8(255))


class Thin(ImageStep):
    """Guo and Hall's thinning of the pixels above half brightness, as MATLAB's bwmorph(image, 'thin')."""

    iterations: Annotated[
        Annotated[int, msgspec.Meta(ge=0, le=10**6)] | None,
        about("Layers to peel off. Default: until nothing changes, which holds a large image whole."),
    ] = None

    @property
    def halo(self) -> int | None:
        return None if self.iterations is None else 2 * self.iterations

    def apply(self, image: Image) -> Image:
        grey = to_grey(image)
        pixels = (grey > 127 if grey.dtype == np.uint8 else to_float(grey) > 0.5).view(np.uint8)
        thin(pixels, -1 if self.iterations is None else self.iterations)
        return np.asarray(pixels * np.uint8(255))
