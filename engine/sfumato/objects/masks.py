"""From a mask to numbered objects: connected parts, holes, and the splitting of those that touch."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sfumato.errors import InputError
from sfumato.images.arrays import as_labels
from sfumato_kernels import labelling
from sfumato_kernels.smoothing import smooth

Labels = NDArray[np.int32]
Mask = NDArray[np.bool_]
Plane = NDArray[np.float32]

# As shares of the objects' radius: the blur of the distances, and how deep a waist must be to part two.
_DISTANCE_BLUR, _LEAST_WAIST = 0.11, 0.05
_WAIST_OF_OWN_HEIGHT = 0.03


def label_array(array: Any) -> Labels:
    """``[H, W]`` whole numbers of any type, as plain int32. A boolean mask gives its connected parts."""
    values = np.asanyarray(array)
    if values.dtype == np.bool_ and values.ndim == 2:
        return connected_parts(values)[0]
    if values.dtype.kind == "f":
        raise InputError("a label image holds whole numbers, not floats; find_objects makes one")
    return np.asarray(as_labels(values))


def blurred(plane: NDArray[Any], sigma: float) -> Plane:
    weights = np.exp(-0.5 * (np.arange(blur_reach(sigma) + 1) / sigma) ** 2)
    weights = (weights / (2 * weights.sum() - 1)).astype(np.float32)
    out = np.empty(plane.shape, np.float32)
    smooth(np.ascontiguousarray(plane, np.float32), 1, weights, out, 0, len(out), np.inf)
    return out


def blur_reach(sigma: float) -> int:
    return int(3 * sigma + 0.5)


def connected_parts(mask: Mask, diagonal: bool = True) -> tuple[Labels, int]:
    labels = np.empty(mask.shape, np.int32)
    return labels, labelling.components(np.ascontiguousarray(mask).view(np.uint8), labels, diagonal)


def distances_inside(mask: Mask) -> Plane:
    distances = np.empty(mask.shape, np.float32)
    labelling.distances(np.ascontiguousarray(mask).view(np.uint8), distances)
    return distances


def areas_of(labels: Labels, count: int) -> NDArray[np.intp]:
    """By label. The ground, which is most of a picture, is given as 0."""
    return np.bincount(labels[labels > 0], minlength=count + 1)


def with_holes_filled(mask: Mask, largest: float) -> Mask:
    """A hole is at most ``largest`` pixels of ground that do not reach the border."""
    ground, count = connected_parts(~mask, diagonal=False)
    border = np.concatenate([ground[0], ground[-1], ground[:, 0], ground[:, -1]])
    # Most of the ground is one piece at the border, whose pixels need not be counted.
    pixels = np.flatnonzero((ground != np.bincount(border).argmax()) & ~mask)
    parts = ground.ravel()[pixels]
    is_hole = np.bincount(parts, minlength=count + 1) <= largest
    is_hole[border] = False
    filled = mask.copy()
    filled.ravel()[pixels] = is_hole[parts]
    return filled


def typical_radius(mask: Mask) -> float:
    """That of the largest disc in a typical part. Specks count for little, and a clump for one object."""
    (parts, count), pixels = connected_parts(mask), np.flatnonzero(mask)
    radii = np.zeros(count + 1, np.float32)
    np.maximum.at(radii, parts.take(pixels), distances_inside(mask).take(pixels))
    radii.sort()
    totals = radii.cumsum()
    return float(radii[np.searchsorted(totals, totals[-1] / 2)])


def split_at_waists(mask: Mask, radius: float, weights: Plane | None = None) -> tuple[Labels, int]:
    """One object for each bulge of the mask. ``weights``, near 1, lower the places where a cut belongs."""
    distances = distances_inside(mask)
    heights = blurred(
        distances if weights is None else distances * weights, max(0.7, _DISTANCE_BLUR * radius)
    )
    return basins(heights, mask, _LEAST_WAIST * radius, _WAIST_OF_OWN_HEIGHT)


def basins(heights: Plane, mask: Mask, depth: float, share: float = 0.0) -> tuple[Labels, int]:
    """One object for each peak that rises by ``depth``, plus ``share`` of its height, above its saddle."""
    pixels = np.flatnonzero(mask)
    # With the place in the key's low half, one plain sort gives a stable order.
    falling = ~np.maximum(heights.ravel()[pixels], 0).view(np.uint32)
    keys = np.sort(falling.astype(np.uint64) << np.uint64(32) | pixels.astype(np.uint64))
    order, labels = (keys & np.uint64(2**32 - 1)).view(np.int64), np.zeros(mask.shape, np.int32)
    return labels, labelling.basins(np.ascontiguousarray(heights), order, depth, share, labels)


def grown(seeds: Labels, mask: Mask, costs: Plane | None = None, reach: float = np.inf) -> Labels:
    """Each pixel of the mask goes to the seed with the cheapest path to it, of at most ``reach`` pixels."""
    labels, costs = seeds.copy(), np.ones(seeds.shape, np.float32) if costs is None else costs
    labelling.grow(labels, np.ascontiguousarray(costs), np.ascontiguousarray(mask).view(np.uint8), reach)
    return labels


def renumbered(labels: Labels, kept: Mask) -> Labels:
    """In place: the ``kept`` labels, from 1 in the order of their first pixels."""
    labelling.renumber(labels, kept.view(np.uint8))
    return labels
