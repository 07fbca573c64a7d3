"""Non-maximum suppression, as the boundary benchmark does it."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from sfumato.images.arrays import as_image
from sfumato.images.convert import to_float, to_grey
from sfumato_kernels import ridges, smoothing

_TRIANGLE = (np.array([5, 4, 3, 2, 1]) / 25).astype(np.float32)
_TOLERANCE = 1.01
FADE = 5

F = TypeVar("F", np.float32, np.float64)


def suppress_non_maxima(edges: Any, fade: int = FADE) -> NDArray[np.float32]:
    """An edge map with all but its ridges set to 0, and its outer ``fade`` pixels faded out.

    A pixel goes if 1.01 times its value is below either interpolated neighbour across the ridge, whose
    direction comes from the second derivatives of the map smoothed with a triangle of radius 4.

    >>> ridge = np.tile(np.float32([0, 0, 0, 0.5, 1, 0.5, 0, 0, 0]), (9, 1))
    >>> suppress_non_maxima(ridge, fade=0)[4]
    array([0., 0., 0., 0., 1., 0., 0., 0., 0.], dtype=float32)
    """
    values = to_float(to_grey(as_image(edges)))
    margin = len(_TRIANGLE) - 1
    mirrored = np.pad(values, margin, "symmetric")
    smoothed = np.empty_like(mirrored)
    smoothing.smooth(mirrored, 1, _TRIANGLE, smoothed, margin, margin + len(values))
    out = np.empty_like(values)
    ridges.suppress(mirrored, smoothed, margin, _TOLERANCE, out)
    return faded(out, fade)


def faded(values: NDArray[F], fade: int = FADE) -> NDArray[F]:
    """Scale the outer pixels down to 0 at the border, in place."""
    fade = min(fade, min(values.shape) // 2)
    ramp = (np.arange(fade) / max(fade, 1))[:, None].astype(values.dtype)
    for side in (values, values[::-1], values.T, values.T[::-1]):
        side[:fade] *= ramp
    return values
