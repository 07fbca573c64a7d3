"""Which pixels belong to objects. The threshold lies between the local ground and the local peaks."""

from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sfumato.objects.appearance import Appearance
from sfumato.objects.masks import Labels, Mask, Plane, blur_reach, blurred

# Lengths are in cells, which are half the objects' radius wide.
_GROUND_REACH, _GROUND_BLUR = 5, 2.0
_PEAK_REACH, _PEAK_BLUR = 2, 1.0
_SHARE_OF_PEAK = 0.35
# Away from any peak, the threshold is this share of a typical object's contrast, or this many noises.
_SHARE_OF_CONTRAST, _NOISE_MARGIN = 0.2, 4.0
_NOISE_OF_DARKEST = 2.0
_BLUR, _BLUR_BY_RADIUS = 0.5, 0.03
# How far brightness moves a cut between touching objects towards the dark line between them.
_PULL_OF_SHADING = 0.8
# A patch of light has no outline: across its rim it falls by less than both these shares, of its own height
# and of a typical object's.
_STEP_OF_HEIGHT, _STEP_OF_CONTRAST = 0.3, 0.12


class Foreground(NamedTuple):
    mask: Mask
    weights: Plane
    """For ``split_at_waists``."""
    relief: Plane
    """How far each pixel rises above the ground."""


def cell_side(radius: float) -> int:
    return max(2, round(radius / 2))


def reach_of_foreground(radius: float) -> int:
    """How far from a pixel ``foreground`` looks."""
    cells = 2 * _GROUND_REACH + blur_reach(_GROUND_BLUR) + 2
    return cells * cell_side(radius) + blur_reach(_BLUR + _BLUR_BY_RADIUS * radius)


def foreground(plane: Plane, appearance: Appearance) -> Foreground:
    sigma, side = _BLUR + _BLUR_BY_RADIUS * appearance.radius, cell_side(appearance.radius)
    smooth = blurred(plane, sigma)
    darkest, brightest = (_by_cell(smooth, side, extreme) for extreme in (np.minimum, np.maximum))
    blurred_noise = appearance.noise / (2 * np.sqrt(np.pi) * sigma)
    # The darkest pixel of a cell lies below the ground by its noise.
    ground = blurred(_opened(darkest), _GROUND_BLUR) + np.float32(_NOISE_OF_DARKEST * blurred_noise)
    rise = blurred(_nearby(brightest, _PEAK_REACH, np.maximum), _PEAK_BLUR) - ground
    least = np.float32(max(_SHARE_OF_CONTRAST * appearance.contrast, _NOISE_MARGIN * blurred_noise))
    rise = np.maximum(rise, least / _SHARE_OF_PEAK)
    # From 0 on the ground to 1 on the peaks.
    smooth -= _by_pixel(ground, side, plane.shape)
    height = smooth / _by_pixel(rise, side, plane.shape)
    return Foreground(
        height > _SHARE_OF_PEAK, 1 - _PULL_OF_SHADING + _PULL_OF_SHADING * height.clip(0, 1), smooth
    )


def has_outline(labels: Labels, areas: NDArray[np.intp], relief: Plane, appearance: Appearance) -> Mask:
    """By label, whether the picture steps down at the object's rim."""
    reach, count, mask = max(2, round(appearance.radius / 4)), len(areas), labels > 0
    steps, lengths = np.zeros((2, count))
    for numbers, inside, heights in (labels, mask, relief), (labels.T, mask.T, relief.T):
        rows, columns = np.divmod(np.flatnonzero(inside[1:] != inside[:-1]), inside.shape[1])
        above = heights[np.maximum(rows + 1 - reach, 0), columns]
        below = heights[np.minimum(rows + reach, len(heights) - 1), columns]
        owners = numbers[rows, columns] + numbers[rows + 1, columns]
        steps += np.bincount(owners, np.where(inside[rows, columns], above - below, below - above), count)
        lengths += np.bincount(owners, minlength=count)
    own_heights = np.bincount(labels[mask], relief[mask], count) / np.maximum(areas, 1)
    least = np.minimum(_STEP_OF_HEIGHT * own_heights, _STEP_OF_CONTRAST * appearance.contrast)
    return np.asarray(steps >= least * lengths)


def _opened(cells: Plane) -> Plane:
    """Without the bumps that are narrower than the reach."""
    reach = _GROUND_REACH
    # Continued beyond the border, light that rises towards it is no bump. An object in a corner still is.
    padded = np.pad(cells, reach, "edge")
    for rows, columns in product((np.s_[:reach], np.s_[-reach:]), repeat=2):
        padded[rows, columns] = 0
    return _nearby(_nearby(padded, reach, np.minimum), reach, np.maximum)[reach:-reach, reach:-reach]


def _by_cell(plane: Plane, side: int, extreme: np.ufunc) -> Plane:
    for _ in range(2):
        cells = plane[::side].copy()
        for offset in range(1, min(side, len(plane))):
            rows = plane[offset::side]
            extreme(cells[: len(rows)], rows, out=cells[: len(rows)])
        plane = np.ascontiguousarray(cells.T)
    return plane


def _nearby(cells: Plane, reach: int, extreme: np.ufunc) -> Plane:
    for _ in range(2):
        found = cells.copy()
        for shift in range(1, reach + 1):
            extreme(found[shift:], cells[:-shift], out=found[shift:])
            extreme(found[:-shift], cells[shift:], out=found[:-shift])
        cells = np.ascontiguousarray(found.T)
    return cells


def _by_pixel(cells: Plane, side: int, shape: tuple[int, ...]) -> Plane:
    """Interpolated between the cells' middles."""
    for axis in (1, 0):
        # In whole numbers, so that a band of a large image gets the very same shares.
        before, rest = np.divmod(2 * np.arange(shape[axis]) + 1 - side, 2 * side)
        shares = np.expand_dims((rest / (2 * side)).astype(np.float32), 1 - axis)
        first, second = (cells.take(places, axis, mode="clip") for places in (before, before + 1))
        second -= first
        second *= shares
        cells = np.add(first, second, out=second)
    return cells
