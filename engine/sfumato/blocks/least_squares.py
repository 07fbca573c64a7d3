"""The Levenberg-Marquardt method.

SciPy's is no quicker, and is not in the base install, with which networks and detectors must be trainable.
"""

from collections.abc import Callable
from functools import lru_cache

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


def separable_least_squares(
    basis: Function,
    slopes: Callable[[Vector, Vector], Vector],
    start: Vector,
    targets: Vector,
    *,
    ridge: float,
    stiffness: float = 0.0,
    steps: int = 100,
    tolerance: float = 1e-9,
) -> tuple[Vector, Vector, list[float]]:
    """Fit ``basis(point) @ weights``. Returns the point, the weights, and the mean square at each step.

    The weights are solved for at every point: Golub and Pereyra's variable projection, with Kaufman's
    Jacobian. ``slopes(point, weights)`` is the fit's derivative by the point, ``[rows, parameters]``.
    ``ridge`` and ``stiffness`` are what the squares of the weights and of the point cost.
    """

    @lru_cache(maxsize=1)  # The Jacobian is always wanted where the residuals last were.
    def solved(point: bytes) -> tuple[Vector, Vector, Vector]:
        columns = basis(np.frombuffer(point))
        gram = columns.T @ columns + ridge * np.eye(columns.shape[1])
        return columns, gram, np.asarray(np.linalg.solve(gram, columns.T @ targets))

    def residuals(point: Vector) -> Vector:
        columns, _, weights = solved(point.tobytes())
        return np.concatenate([columns @ weights - targets, ridge**0.5 * weights, stiffness**0.5 * point])

    errors = []

    def jacobian(point: Vector) -> Vector:
        columns, gram, weights = solved(point.tobytes())
        errors.append(float(np.mean((columns @ weights - targets) ** 2)))
        moves = slopes(point, weights)
        absorbed = np.linalg.solve(gram, columns.T @ moves)
        held = stiffness**0.5 * np.eye(len(point))
        return np.concatenate([moves - columns @ absorbed, -(ridge**0.5) * absorbed, held])

    best, history = levenberg_marquardt(
        residuals, start, jacobian, steps=steps, tolerance=tolerance, same_scale=True
    )
    columns, _, weights = solved(best.tobytes())
    return best, weights, [*errors[: len(history) - 1], float(np.mean((columns @ weights - targets) ** 2))]


def differences(function: Function, point: Vector) -> Vector:
    """The derivatives of ``function`` by each parameter, along a new last axis."""
    sizes = 1e-6 * np.maximum(np.abs(point), 1e-2)
    changes = [function(point + nudge) - function(point - nudge) for nudge in np.diag(sizes)]
    return np.stack(changes, -1) / (2 * sizes)
