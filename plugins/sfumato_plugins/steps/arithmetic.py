"""Arithmetic of two images, pixel by pixel, in their files' own numbers."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray

import sfumato
from sfumato import Image, ImageStep, InputError, about

Floats = NDArray[np.float32]


def _quotient(first: Floats, second: Floats) -> Floats:
    out = np.zeros(np.broadcast_shapes(first.shape, second.shape), np.float32)
    return np.divide(first, second, out=out, where=second != 0)


_OPERATIONS: dict[str, Callable[[Floats, Floats], Floats]] = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": _quotient,
    "normalised-difference": lambda first, second: _quotient(first - second, first + second),
    "difference": lambda first, second: np.abs(first - second),
    "minimum": np.minimum,
    "maximum": np.maximum,
}
# Their results fit the type of their operands.
_CLOSED = ("difference", "minimum", "maximum")


class Arithmetic(ImageStep):
    """Nothing wraps or is clipped: the result is float32, unless the images' own type always holds it.

    Division by 0 gives 0. One image may be grey where the other has channels.
    """

    operation: Annotated[
        Literal[
            "add",
            "subtract",
            "multiply",
            "divide",
            "normalised-difference",
            "difference",
            "minimum",
            "maximum",
            "mask",
        ],
        about(
            "normalised-difference is (a - b) / (a + b), as in NDVI; difference is absolute; mask makes the "
            "first image 0 wherever the second is."
        ),
    ] = "subtract"

    @property
    def halo(self) -> int:
        return 0

    def apply(self, image: Image, other: Image) -> Image:
        first, second = (np.atleast_3d(sfumato.stored_numbers(one)) for one in (image, other))
        counts = {first.shape[2], second.shape[2]} - {1}
        if first.shape[:2] != second.shape[:2] or len(counts) > 1:
            raise InputError(f"the images differ in shape: {image.shape} and {other.shape}")
        if self.operation == "mask":
            zero = -np.iinfo(first.dtype).min if first.dtype == np.int16 else 0
            masked = np.where(second != 0, np.atleast_3d(np.asarray(image)), image.dtype.type(zero))
            return sfumato.described_like(masked if counts else masked[..., 0], image)
        self._check_scales(image, other)
        result = _OPERATIONS[self.operation](first.astype(np.float32), second.astype(np.float32))
        gaps = [gap for gap in map(sfumato.missing_pixels, (image, other)) if gap is not None]
        if gaps:
            return sfumato.images.with_missing_pixels(result, np.logical_or.reduce(gaps))
        keeps_type = self.operation in _CLOSED and first.dtype == second.dtype and first.dtype.kind == "u"
        return result.astype(first.dtype) if keeps_type else result

    def _check_scales(self, *images: Image) -> None:
        scales = {_scale_of(image) for image in images} - {None}
        if len(scales) > 1 and self.operation not in ("multiply", "divide"):
            raise InputError(
                f"one image is {' and the other '.join(map(_scale_of, images))}, so their numbers do not "
                "compare; normalise both first"
            )


def _scale_of(image: Image) -> Any:
    """None for floats in units of their own, which go with any."""
    if sfumato.images.has_own_units(image):
        return None
    return "floats in 0..1" if sfumato.levels_of(image).white == 1 else f"{8 * image.itemsize}-bit"
