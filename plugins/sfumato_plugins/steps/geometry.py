"""Steps that move an image's pixels. They have no halo, so they hold a large image whole."""

import math
from collections.abc import Callable
from functools import partial
from typing import Annotated, Literal

import msgspec
import numpy as np
import PIL.Image

import sfumato
from sfumato import Image, ImageStep, InputError, UsageError, about
from sfumato_kernels import affine, layout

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
        size = self.window(*image.shape[1::-1])[4:]
        _check_growth(image, *size)
        return _resized(image, size, self.method)


def _check_growth(image: Image, width: int, height: int) -> None:
    most = sfumato.images.DEFAULT_MAX_PIXELS
    if width * height > max(most, image.shape[0] * image.shape[1]):
        raise InputError(f"it would grow to {width}x{height}, over {most:,} pixels")


def _resized(image: Image, size: tuple[int, int], method_name: str) -> Image:
    """Pillow takes labels and uint8 grey or RGB as they are, and the rest as planes of floats."""
    is_labels = sfumato.images.is_labels(image)
    method = PIL.Image.Resampling["NEAREST" if is_labels else method_name.upper()]
    if is_labels or (image.dtype == np.uint8 and image.shape[2:] in ((), (3,))):
        return sfumato.described_like(np.array(PIL.Image.fromarray(image).resize(size, method)), image)
    planes = np.moveaxis(np.atleast_3d(image), 2, 0).astype(np.float32)
    result = np.dstack([np.asarray(PIL.Image.fromarray(plane).resize(size, method)) for plane in planes])
    if image.dtype != np.float32:
        result = np.rint(result.clip(0, np.iinfo(image.dtype).max))
    elif not sfumato.images.has_own_units(image):
        result = result.clip(0, 1)
    result = result.reshape(*result.shape[:2], *image.shape[2:])
    return sfumato.described_like(np.asarray(result, image.dtype), image)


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


class Pad(ImageStep):
    """A border on every side."""

    pixels: Annotated[Offset, about("Its width.")] = 16
    sides: Annotated[
        tuple[Offset, Offset, Offset, Offset] | None, about("Its width at the left, top, right and bottom.")
    ] = None
    fill: Annotated[
        Literal["black", "white", "edge", "mirror"], about("edge repeats the outermost pixels.")
    ] = "black"

    @property
    def _sides(self) -> tuple[int, ...]:
        return self.sides or (self.pixels,) * 4

    def window(self, width: int, height: int) -> Window:
        left, top, right, bottom = self._sides
        size = left + width + right, top + height + bottom
        return -left, -top, *size, *size

    def apply(self, image: Image) -> Image:
        left, top, right, bottom = self._sides
        _check_growth(image, *self.window(*image.shape[1::-1])[4:])
        pixels, widths = np.asarray(image), [(top, bottom), (left, right), (0, 0)][: image.ndim]
        if self.fill in ("edge", "mirror"):
            result = np.pad(pixels, widths, "edge" if self.fill == "edge" else "symmetric")
        else:
            level = _black_of(image) if self.fill == "black" else sfumato.levels_of(image).white
            result = np.pad(pixels, widths, constant_values=level)
        return sfumato.described_like(result, image)


def _black_of(image: Image) -> float:
    return 0 if sfumato.images.is_labels(image) else sfumato.levels_of(image).black


class Flip(ImageStep):
    """A mirror image."""

    direction: Annotated[Literal["horizontal", "vertical"], about("horizontal swaps left and right.")] = (
        "horizontal"
    )

    def window(self, width: int, height: int) -> None:
        return None

    def apply(self, image: Image) -> Image:
        flipped = _copied(image, np.fliplr if self.direction == "horizontal" else np.flipud)
        return sfumato.images.with_pixel_size(flipped, sfumato.images.pixel_size_of(image))


def _copied(image: Image, rearrange: Callable[[Image], Image]) -> Image:
    view = rearrange(np.asarray(image))
    layout.copy(view, moved := np.empty(view.shape, view.dtype))
    return sfumato.described_like(moved, image)


class Rotate(ImageStep):
    """Quarter turns are exact. Other angles are bilinear, on a black ground that holds the whole image."""

    degrees: Annotated[float, about("Anticlockwise.", ge=-360, le=360)] = 90

    def window(self, width: int, height: int) -> None:
        return None

    def apply(self, image: Image, *, threads: int = 1) -> Image:
        (quarters, rest), size = divmod(self.degrees, 90), sfumato.images.pixel_size_of(image)
        if not rest:
            turned = _copied(image, lambda pixels: np.rot90(pixels, int(quarters)))
            size = (size.y, size.x, size.unit) if size and quarters % 2 else size  # type: ignore[assignment]
            return sfumato.images.with_pixel_size(turned, size)
        if size and size.x != size.y:
            raise InputError(
                f"its pixels are {size.x:g} by {size.y:g}, so it would be sheared; resize it first"
            )
        return sfumato.images.with_pixel_size(_turned(image, math.radians(self.degrees), threads), size)


def _turned(image: Image, angle: float, threads: int) -> Image:
    turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    sides = np.array(image.shape[1::-1])
    reach = np.abs(turn) @ sides / 2
    width, height = new_sides = (np.ceil(sides / 2 + reach) - np.floor(sides / 2 - reach)).astype(int)
    _check_growth(image, width, height)
    if sfumato.images.is_labels(image):
        # Pillow counts from a pixel's corner, and the kernel from its middle.
        numbers = np.c_[turn, (sides - turn @ new_sides) / 2].ravel().tolist()
        picture = PIL.Image.fromarray(image).transform((width, height), PIL.Image.Transform.AFFINE, numbers)
        return sfumato.described_like(np.array(picture), image)
    matrix = np.c_[turn, (sides - 1 - turn @ (new_sides - 1)) / 2]
    turned = np.full((height, width, *image.shape[2:]), _black_of(image), image.dtype)
    pixels = np.ascontiguousarray(np.atleast_3d(image))
    sfumato.in_bands(
        partial(affine.sample, pixels, matrix, turned.reshape(height, width, -1)), 0, height, threads
    )
    if image.dtype == np.float32 and not sfumato.images.has_own_units(image):
        turned.clip(0, 1, out=turned)
    return sfumato.described_like(turned, image)
