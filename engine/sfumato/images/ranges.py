"""Bringing samples of any numeric type to uint8, uint16 or float32, never by clipping or wrapping."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sfumato.errors import InputError, UsageError

ValueRange = tuple[float, float]
"""The values that stand for black and white."""

_ASK_FOR_RANGE = "give the values of black and white with value_range=(LOW, HIGH) or --value-range LOW HIGH"
_NOT_FINITE = "the image holds NaN or infinite values; replace them, as np.nan_to_num does"
# Sums and differences of such values still fit float32.
_LARGEST = 1e36

# Blurs and colour conversions overshoot by rounding error. This much is a fortieth of an 8-bit level.
ROUNDING_ERROR = 1e-4
_BITS_OF_ONE = 0x3F800000


def in_unit_range(samples: NDArray[np.float32]) -> bool:
    """One pass, not two: as unsigned integers, the bits of negative numbers and of NaN exceed those of 1."""
    return bool(np.asarray(samples).view(np.uint32).max(initial=0) <= _BITS_OF_ONE)


def checked_range(value_range: Any) -> ValueRange:
    try:
        low, high = map(float, value_range)
    except (TypeError, ValueError):
        raise UsageError(f"value_range must be two numbers, (LOW, HIGH), not {value_range!r}") from None
    if not (low < high and math.isfinite(high - low)):
        raise UsageError(f"value_range must be finite with LOW below HIGH, not {value_range!r}")
    return low, high


def scaled(samples: NDArray[Any], value_range: ValueRange | None) -> NDArray[Any]:
    """The samples in one of the three image types, in native byte order. May return its argument."""
    black, white = (0.0, 1.0) if value_range is None else checked_range(value_range)
    kind = samples.dtype.kind
    if kind == "b":
        return np.where(samples, np.uint8(255), np.uint8(0))
    has_range = kind == "u" and samples.itemsize <= 2
    if has_range and (value_range is None or (black, white) == (0, np.iinfo(samples.dtype).max)):
        return samples.astype(f"u{samples.itemsize}", copy=False)
    low, high = float(samples.min()), float(samples.max())
    if not (math.isfinite(low) and math.isfinite(high)):
        raise InputError(_NOT_FINITE)
    slack = max(ROUNDING_ERROR, float(np.finfo(samples.dtype).eps)) * (white - black) if kind == "f" else 0
    inside = black - slack <= low and high <= white + slack
    if value_range is None and kind != "f":
        raise InputError(
            f"{samples.dtype.name} values run from {low:g} to {high:g}, and that type does not say which "
            f"value is white; {_ASK_FOR_RANGE}. If they number objects, use sfumato.images.as_labels"
        )
    if value_range is None and not inside:
        return own_floats(samples)
    if not inside:
        raise InputError(
            f"values run from {low:g} to {high:g}, outside the given {black:g}..{white:g}; {_ASK_FOR_RANGE}"
        )
    if (black, white) != (0, 1):
        samples = np.subtract(samples, black, dtype=np.float64)
        samples /= white - black
    unit = samples.astype(np.float32, copy=False)
    return unit if black <= low and high <= white else unit.clip(0, 1)


def own_floats(samples: NDArray[Any]) -> NDArray[np.float32]:
    """Floats in their own units."""
    low, high = float(samples.min()), float(samples.max())
    if not (math.isfinite(low) and math.isfinite(high)):
        raise InputError(_NOT_FINITE)
    if max(-low, high) > _LARGEST:
        raise InputError(
            f"values run from {low:g} to {high:g}, beyond ±{_LARGEST:g}; replace such marks of missing pixels"
        )
    return samples.astype(np.float32, copy=False)


def stretched(samples: NDArray[Any], white: int) -> NDArray[Any]:
    """Unsigned samples in ``0..white``, such as 4-bit ones, spread over the whole of uint8 or uint16."""
    dtype = np.uint8 if white <= 255 else np.uint16
    top = np.iinfo(dtype).max
    if white == top:
        return samples.astype(dtype, copy=False)
    levels: NDArray[Any] = ((np.arange(white + 1) * top + white // 2) // white).astype(dtype)
    return levels.take(samples)
