"""Turning whatever a caller holds into an image that the engine can rely on."""

import os
from typing import Any, cast

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from sfumato.errors import InputError
from sfumato.images.appearance import on_white, pillow_samples
from sfumato.images.levels import FULL, Described, described_like, redescribed
from sfumato.images.ranges import ValueRange as ValueRange
from sfumato.images.ranges import in_unit_range, scaled

Image = NDArray[Any]
"""C-contiguous ``[H, W]`` or ``[H, W, 3]`` in native byte order: uint8, uint16, or float32 in 0..1."""

_UINT8, _UINT16, _FLOAT32 = np.dtype(np.uint8), np.dtype(np.uint16), np.dtype(np.float32)


def as_image(source: Any, value_range: ValueRange | None = None) -> Image:
    """An array or PIL image as an ``Image``. One that already is an ``Image`` is returned, not copied.

    A second or fourth channel is alpha, and is composited on white. ``value_range=(black, white)`` is needed
    for floats outside 0..1 and for integers other than uint8 and uint16.

    >>> as_image([[0, 500, 1000]], value_range=(0, 1000))
    array([[0. , 0.5, 1. ]], dtype=float32)
    """
    if type(source) in (np.ndarray, Described) and value_range is None and source.size:
        dtype, flags = source.dtype, source.flags
        if (
            flags.c_contiguous
            and flags.aligned
            and (source.ndim == 2 or source.shape[2:] == (3,))
            and (dtype is _UINT8 or dtype is _UINT16 or (dtype is _FLOAT32 and in_unit_range(source)))
        ):
            return cast(Image, source)
    image = from_samples(_samples(source), value_range)
    if value_range is not None:
        return as_ranged(image)
    return described_like(image, source) if isinstance(source, Described) else image


def as_ranged(image: Image) -> Image:
    """An image that was read with a ``value_range``. If it is still uint16, that range was all 16 bits."""
    return redescribed(image, levels=FULL, stated=True) if image.dtype == np.uint16 else image


def from_samples(samples: NDArray[Any], value_range: ValueRange | None) -> Image:
    """The image of ``[H, W]`` or ``[H, W, C]`` samples: grey, grey and alpha, RGB or RGBA."""
    samples = np.atleast_3d(samples)
    channels = samples.shape[2]
    image = scaled(samples[..., : 1 if channels < 3 else 3], value_range)
    if channels in (2, 4):
        image = on_white(image, opacity(samples[..., -1:], value_range))
    return np.require(image[..., 0] if channels < 3 else image, requirements=["C", "A"])


def opacity(alpha: NDArray[Any], value_range: ValueRange | None) -> NDArray[Any]:
    """An alpha channel keeps its type's range where it has one, whatever the range of the colours."""
    if alpha.dtype.kind == "f":
        has_range = alpha.min() >= 0 and alpha.max() <= 1
    else:
        has_range = alpha.dtype.kind in "bu" and alpha.itemsize <= 2
    return scaled(alpha, None if has_range else value_range)


def _samples(source: Any) -> NDArray[Any]:
    if isinstance(source, PIL.Image.Image):
        if not source.width or not source.height:
            raise InputError(f"the image is empty: its size is {source.width}x{source.height}")
        try:
            return pillow_samples(source)
        except OSError as error:
            raise InputError(f"the PIL image cannot be loaded: {error}") from error
    if isinstance(source, str | os.PathLike):
        raise InputError(f"expected pixels, not the path {os.fspath(source)!r}; use sfumato.read_image(path)")
    if hasattr(source, "mask") and np.ma.is_masked(source):
        raise InputError("the image has masked pixels; give them a value with image.filled(value)")
    try:
        samples = np.asarray(source)
    except ValueError as error:
        raise InputError("the rows of the image differ in length") from error
    if samples.dtype.kind not in "buif":
        found = f"an array of {samples.dtype}" if samples.ndim else type(source).__name__
        raise InputError(f"expected an array of real numbers or a PIL image, not {found}")
    if samples.size == 0:
        raise InputError(f"the image is empty: its shape is {samples.shape}")
    if samples.ndim != 2 and not (samples.ndim == 3 and samples.shape[2] <= 4):
        channels_first = samples.ndim == 3 and samples.shape[0] <= 4
        raise InputError(
            f"an image has shape [H, W], or [H, W, C] with 1 to 4 channels, not {samples.shape}"
            + ("; if its channels come first, use np.moveaxis(image, 0, -1)" if channels_first else "")
        )
    return samples
