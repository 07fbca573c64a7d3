"""Turning whatever a caller holds into an image that the engine can rely on."""

import os
from typing import Any, cast

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from sfumato.errors import InputError
from sfumato.images.appearance import on_white, pillow_samples
from sfumato.images.channels import channel_count, numbered
from sfumato.images.facts import (
    Described,
    Levels,
    described,
    described_like,
    facts_of,
    redescribed,
    stored_numbers,
)
from sfumato.images.levels import FULL, as_claimed, has_own_units, with_levels
from sfumato.images.ranges import ValueRange as ValueRange
from sfumato.images.ranges import in_unit_range, own_floats, scaled, stretched
from sfumato_kernels import layout

Image = NDArray[Any]
"""C-contiguous ``[H, W]`` or ``[H, W, C]`` in native byte order: uint8, uint16, float32, or int32 labels."""

_UINT8, _UINT16, _FLOAT32 = np.dtype(np.uint8), np.dtype(np.uint16), np.dtype(np.float32)


def as_image(source: Any, value_range: ValueRange | None = None) -> Image:
    """An array or PIL image as an ``Image``. One that already is an ``Image`` is returned, not copied.

    The last of two or four channels is alpha, and is composited on white, unless they have names, as from
    ``read_image`` or ``images.with_channels``. Floats keep their units. ``value_range=(black, white)`` brings
    the values to 0..1, and is needed for integers other than uint8 and uint16.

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
    samples, facts = _samples(source), facts_of(source)
    if facts.labels and value_range is None:
        return as_labels(source)
    if facts.channels:
        image = from_channels(samples, value_range)
    elif channel_count(samples) > 4:
        _check_channels_last(samples)
        image = from_channels(samples, value_range)
    else:
        image = from_samples(samples, value_range)
    if value_range is not None:
        return as_ranged(named(described(image, facts.of_layout)))
    image = described_like(image, source) if isinstance(source, Described) else image
    return with_levels(image) if image.dtype == np.float32 else image


def as_result(result: Any) -> Image:
    """What a step returned, as an ``Image``. Every channel is a channel, and no value is changed.

    It may be one band of an image, so nothing is decided from its values.
    """
    if isinstance(result, PIL.Image.Image):
        return as_image(result)
    samples = _samples(result)
    if facts_of(result).labels:
        return as_labels(result)
    if samples.dtype == np.float32 and in_unit_range(samples):
        image = _laid_out(samples)
    else:
        image = _laid_out(own_floats(samples) if samples.dtype.kind == "f" else scaled(samples, None))
    return described_like(image, result) if isinstance(result, Described) else image


def as_labels(numbers: Any) -> Image:
    """Whole numbers as a label image: int32 ``[H, W]``, 0 for the background and a number for each object.

    Labels are never scaled or blended. Nothing else makes them, since int32 may as well hold intensities.

    >>> as_labels([[0, 7, 70000]]).dtype
    dtype('int32')
    """
    samples = stored_numbers(numbers) if isinstance(numbers, Described) else _samples(numbers)
    if samples.ndim != 2 or samples.dtype.kind not in "bui":
        raise InputError(f"labels are whole numbers of shape [H, W], not {samples.dtype} of {samples.shape}")
    if samples.min() < 0 or samples.max() >= 2**31:
        raise InputError(f"labels run from 0 to {2**31 - 1:,}, not from {samples.min()} to {samples.max()}")
    facts = facts_of(numbers).of_layout._replace(labels=True)
    return described(np.require(samples, np.int32, ["C", "A"]), facts)


def is_labels(image: Image) -> bool:
    """Whether an ``Image`` numbers objects.

    >>> is_labels(as_labels([[0, 1]])), is_labels(np.array([[0, 1]], np.uint8))
    (True, False)
    """
    return bool(image.dtype == np.int32)


def as_ranged(image: Image) -> Image:
    """An image that was read with a ``value_range``. If it is still uint16, that range was all 16 bits."""
    return redescribed(image, levels=FULL, stated=True) if image.dtype == np.uint16 else image


def from_samples(samples: NDArray[Any], value_range: ValueRange | None) -> Image:
    """The image of ``[H, W]`` or ``[H, W, C]`` samples: grey, grey and alpha, RGB or RGBA."""
    samples = np.atleast_3d(samples)
    channels = samples.shape[2]
    image = scaled(samples[..., : 1 if channels < 3 else 3], value_range)
    if channels in (2, 4):
        alpha = opacity(samples[..., -1:], value_range)
        if has_own_units(image) or has_own_units(alpha):
            raise InputError(
                f"the last of {channels} channels is alpha, which needs floats in 0..1 or a value_range; "
                "if it is a channel like the others, use sfumato.images.with_channels(image)"
            )
        image = on_white(image, alpha)
    return _laid_out(image)


def from_channels(samples: NDArray[Any], value_range: ValueRange | None) -> Image:
    """The image of ``[H, W]`` or ``[H, W, C]`` samples, of which none is alpha."""
    return named(_laid_out(scaled(samples, value_range)))


def from_bits(
    samples: NDArray[Any], bits: int, value_range: ValueRange | None, has_alpha: bool = True
) -> Image:
    """The image of samples whose file says how many of their bits are in use. Signed ones become floats."""
    arrange = from_samples if has_alpha else from_channels
    if samples.dtype.kind != "u" or samples.itemsize > 2:
        return arrange(samples.astype(np.float32), value_range)
    if bits < 8 and value_range is None:
        samples = stretched(samples, 2**bits - 1)
    return as_claimed(arrange(samples, value_range), Levels(0, 2**bits - 1) if 8 < bits < 16 else None)


def named(image: Image) -> Image:
    """Channels that are neither grey nor RGB have names, so that none is ever taken for alpha."""
    if channel_count(image) in (1, 3) or facts_of(image).channels:
        return image
    return redescribed(image, channels=numbered(image.shape[2]))


def _laid_out(samples: NDArray[Any]) -> Image:
    samples = samples[..., 0] if samples.shape[2:] == (1,) else samples
    flags = samples.flags
    if flags.c_contiguous or not flags.aligned or samples.itemsize > 4:
        return np.require(samples, requirements=["C", "A"])
    layout.copy(samples, copy := np.empty_like(samples, order="C"))
    return copy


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
    if samples.ndim not in (2, 3):
        raise InputError(f"an image has shape [H, W] or [H, W, C], not {samples.shape}")
    return samples


def _check_channels_last(samples: NDArray[Any]) -> None:
    if samples.shape[2] > len(samples):
        raise InputError(
            f"{samples.shape} has more channels than rows; if its channels come first, use "
            "np.moveaxis(image, 0, -1), and if they come last, sfumato.images.with_channels(image)"
        )
