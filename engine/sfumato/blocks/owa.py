"""Ordered weighted averages."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sfumato.errors import UsageError

# Up to this many values, whole-array minima and maxima are faster than sorting each short row.
_FEW = 8


def owa(values: ArrayLike, weights: ArrayLike, axis: int = -1) -> NDArray[Any]:
    """The weighted sum along ``axis``, where the first weight goes to the largest value.

    >>> float(owa([1, 5, 3], [0.5, 0.5, 0]))
    4.0
    """
    shares, array = checked_weights(weights), np.atleast_1d(values)
    if not -array.ndim <= axis < array.ndim:
        raise UsageError(f"values of shape {array.shape} have no axis {axis}")
    array = np.moveaxis(array if array.dtype.kind == "f" else array.astype(np.float64), axis, 0)
    if len(array) != len(shares):
        raise UsageError(f"there are {len(shares)} weights for {len(array)} values")
    if len(array) > _FEW:
        return np.tensordot(shares[::-1].astype(array.dtype), np.sort(array, axis=0), 1)
    ranked = descending(np, list(array))
    return np.asarray(sum(share * value for share, value in zip(shares.tolist(), ranked, strict=True)))


def orness(weights: ArrayLike) -> float:
    """How like the maximum an OWA operator is: 1 for the maximum, 0.5 for the mean and 0 for the minimum.

    >>> orness([0.5, 0.5, 0])
    0.75
    """
    shares = checked_weights(weights)
    return float(shares @ np.linspace(1, 0, len(shares))) if len(shares) > 1 else 0.5


def owa_weights(count: int, orness: float) -> NDArray[np.float64]:
    """Of all weights with that orness, those of the largest entropy. They form a geometric series.

    >>> owa_weights(5, 0.7).round(4)
    array([0.3962, 0.2574, 0.1672, 0.1086, 0.0706])
    """
    if not isinstance(count, int | np.integer) or count < 1:
        raise UsageError(f"an OWA operator needs a whole number of weights, at least 1, not {count!r}")
    if not 0 <= orness <= 1:
        raise UsageError(f"orness must be in 0..1, not {orness}")
    if orness < 0.5:
        return owa_weights(count, 1 - orness)[::-1].copy()
    ranks = np.arange(count)
    # The mean rank rises with the series' ratio, from 0 for the maximum to the middle for the mean.
    low, high = (0.0, 0.0) if orness == 1 else (1.0, 1.0) if orness == 0.5 else (0.0, 1.0)
    for _ in range(64):
        ratio = (low + high) / 2
        series = ratio**ranks
        if series @ ranks < (1 - orness) * (count - 1) * series.sum():
            low = ratio
        else:
            high = ratio
    return np.asarray(series / series.sum())


def checked_weights(weights: ArrayLike) -> NDArray[np.float64]:
    shares = np.asarray(weights, np.float64)
    # The tolerance admits weights that were printed to three or four places.
    if shares.ndim != 1 or not ((shares >= 0).all() and abs(shares.sum() - 1) < 2e-3):
        raise UsageError(
            f"OWA weights are a list of numbers of at least 0 that sum to 1, not {shares.tolist()}"
        )
    return np.asarray(shares / shares.sum())


def descending(ops: Any, arrays: Sequence[Any]) -> list[Any]:
    """The largest values, the second largest and so on. ``ops`` is NumPy or ``keras.ops``."""
    ranked = list(arrays)
    for high, low in _comparisons(len(ranked)):
        # At a tie, TensorFlow hands the gradient to the first argument, so each value must be first once.
        ranked[high], ranked[low] = (
            ops.maximum(ranked[high], ranked[low]),
            ops.minimum(ranked[low], ranked[high]),
        )
    return ranked


def _comparisons(count: int) -> Iterator[tuple[int, int]]:
    """Batcher's odd-even merge sort, which needs the fewest possible for up to 8 values: 9 for 5."""
    for stage in range((count - 1).bit_length()):
        run = 1 << stage
        for gap in (run >> halvings for halvings in range(stage + 1)):
            for start in range(gap % run, count - gap, 2 * gap):
                for at in range(start, min(start + gap, count - gap)):
                    if at // (2 * run) == (at + gap) // (2 * run):
                        yield at, at + gap
