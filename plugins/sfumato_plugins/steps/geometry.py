"""Steps that change an image's size. They have no halo, so they hold a large image whole."""

from typing import Annotated, Literal

import msgspec
import numpy as np
import PIL.Image

import sfumato
from sfumato import Image, ImageStep, InputError, UsageError, about

Length = Annotated[int, msgspec.Meta(ge=1)]
Offset = Annotated[int, msgspec.Meta(ge=0)]
Window = tuple[int, int, int, int, int, int]


class Resize(ImageStep):
    """Give ``scale``, or one or both of ``width`` and ``height``. One alone keeps the proportions."""

    width: Annotated[Length | None, about("In pixels.")] = None
    height: Annotated[Length | None, about("In pixels.")] = None
    scale: Annotated[
        Annotated[float, msgspec.Meta(gt=0, le=1000)] | None, about("Factor for both sides.", examples=[0.7])
    ] = None
    method: Annotated[
        Literal["bilinear", "bicubic", "lanczos", "nearest"],
        about("nearest keeps the values of a mask. Labels always get it."),
    ] = "bilinear"

    def prepare(self) -> None:
        if (self.scale is None) == (self.width is None and self.height is None):
            raise UsageError("give either scale, or one or both of width and height")

    def window(self, width: int, height: int) -> Window:
        scale = self.scale or (self.width / width if self.width else (self.height or 1) / height)
        size = self.width or max(1, round(width * scale)), self.height or max(1, round(height * scale))
        return 0, 0, width, height, *size

    def apply(self, image: Image) -> Image:
        return sfumato.described_like(self._resized(image), image)

    def _resized(self, image: Image) -> Image:
        height, width = image.shape[:2]
        size = self.window(width, height)[4:]
        if size[0] * size[1] > max(sfumato.images.DEFAULT_MAX_PIXELS, width * height):
            raise InputError(
                f"it would grow to {size[0]}x{size[1]}, over {sfumato.images.DEFAULT_MAX_PIXELS:,} pixels"
            )
        if sfumato.images.is_labels(image):
            return np.array(PIL.Image.fromarray(image).resize(size, PIL.Image.Resampling.NEAREST))
        method = PIL.Image.Resampling[self.method.upper()]
        if image.dtype == np.uint8 and image.shape[2:] in ((), (3,)):
            return np.array(PIL.Image.fromarray(image).resize(size, method))
        planes = np.moveaxis(np.atleast_3d(image), 2, 0).astype(np.float32)
        result = np.dstack([np.asarray(PIL.Image.fromarray(p).resize(size, method)) for p in planes])
        if image.dtype != np.float32:
            result = np.rint(result.clip(0, np.iinfo(image.dtype).max))
        elif not sfumato.images.has_own_units(image):
            result = result.clip(0, 1)
        return np.asarray(result.reshape(size[1], size[0], *image.shape[2:]), image.dtype)


class Crop(ImageStep):
    """An image that does not hold the whole rectangle fails."""

    width: Annotated[Length, about("In pixels.", examples=[48])]
    height: Annotated[Length, about("In pixels.", examples=[40])]
    left: Annotated[Offset | None, about("The first column. Default: centred.")] = None
    top: Annotated[Offset | None, about("The first row. Default: centred.")] = None

    def window(self, width: int, height: int) -> Window:
        left = max(0, (width - self.width) // 2) if self.left is None else self.left
        top = max(0, (height - self.height) // 2) if self.top is None else self.top
        return left, top, self.width, self.height, self.width, self.height

    def apply(self, image: Image) -> Image:
        height, width = image.shape[:2]
        left, top = self.window(width, height)[:2]
        if left + self.width > width or top + self.height > height:
            raise InputError(
                f"it is {width}x{height}, too small for {self.width}x{self.height} at left {left}, top {top}"
            )
        return image[top : top + self.height, left : left + self.width].copy()
