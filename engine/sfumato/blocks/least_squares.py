"""The Levenberg-Marquardt method.

SciPy's is no quicker, and is not in the base install, with which networks and detectors must be trainable.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sfumato.errors import UsageError

Vector = NDArray[np.float64]
Function = Callable[[Vector], Vector]

# The damping rises after a step that is refused and falls after one that is taken. At its most, none helps.
_RISE, _FALL = 4, 5
_LEAST_DAMPING, _MOST_DAMPING = 1e-12, 1e10


def levenberg_marquardt(
    residuals: Callable[[Vector], ArrayLike],
    start: ArrayLike,
    jacobian: Callable[[Vector], ArrayLike] | None = None,
    *,
    steps: int = 100,
    tolerance: float = 1e-9,
    same_scale: bool = False,
) -> tuple[Vector, list[float]]:
    """The parameters of least squared ``residuals``, and the mean square at the start and after each step.

    It stops early when a step gains less than the share ``tolerance``. ``jacobian`` gives
    ``[residuals, parameters]``, and defaults to central differences. Each parameter may have its own units.
    ``same_scale`` damps all alike, which keeps those with little effect from running away.

    >>> best, errors = levenberg_marquardt(lambda p: p - [2, 3], np.zeros(2))
    >>> best.round(3), errors[0]
    (array([2., 3.]), 6.5)
    """

    def errors_at(point: Vector) -> Vector:
        return np.asarray(residuals(point), np.float64).ravel()

    point = np.array(start, np.float64, ndmin=1)
    errors, damping, sizes = errors_at(point), 1.0, np.zeros(len(point))
    history = [float(np.mean(errors**2))]
    if not np.isfinite(history[0]):
        raise UsageError("the residuals at the start are not all finite")
    for _ in range(steps):
        slopes = np.asarray(jacobian(point)) if jacobian else differences(errors_at, point)
        curvature, gradient = slopes.T @ slopes / len(errors), slopes.T @ errors / len(errors)
        own = curvature.diagonal()
        sizes = np.full(len(point), own.mean()) if same_scale else np.maximum(sizes, own)
        brakes = np.diag(np.where(sizes > 0, sizes, 1))
        while True:
            trial = point - np.linalg.solve(curvature + damping * brakes, gradient)
            with np.errstate(all="ignore"):  # A step that overflows is refused like any other bad one.
                trial_errors = errors_at(trial)
                error = float(np.mean(trial_errors**2))
            if error < history[-1]:
                break
            if damping > _MOST_DAMPING:
                return point, history
            damping *= _RISE
        point, errors, damping = trial, trial_errors, max(damping / _FALL, _LEAST_DAMPING)
        history.append(error)
        if history[-2] - error < tolerance * error:
            break
    return point, history


def differences(function: Function, point: Vector) -> Vector:
    """The derivatives of ``function`` by each parameter, along a new last axis."""
    sizes = 1e-6 * np.maximum(np.abs(point), 1e-2)
    changes = [function(point + nudge) - function(point - nudge) for nudge in np.diag(sizes)]
    return np.stack(changes, -1) / (2 * sizes)
