"""Numbered objects as four zones, which a segmenter can learn, and back again."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sfumato.images.arrays import Image, as_labels
from sfumato.images.banded import Banded
from sfumato.objects.masks import Labels, Mask, areas_of, connected_parts, distances_inside, grown, renumbered
from sfumato.objects.seams import labels_in_bands

ZONES = ("ground", "core", "rim", "contact")
GROUND, CORE, RIM, CONTACT = range(4)

# A rim is this share of its object's radius, and at least one pixel.
_RIM_SHARE = 0.2
# Objects are in contact across a gap of less than this many pixels.
_CONTACT_REACH = 3
# The loss counts the ground half, so its probability is about a third where an object is as likely as not.
_MOST_GROUND = 0.35
# A core is where its probability is above the first, and counts only if that somewhere exceeds the second.
_LIKELY_CORE, _SURE_CORE = 0.5, 0.8
_LEAST_CORE_PIXELS = 3
# The network runs on this many rows of a large image at once. Fewer would be mostly halo.
_BLOCK_ROWS = 768


def zones_of(labels: Labels) -> NDArray[np.uint8]:
    """Each pixel's place in ``ZONES``. A contact is the part of a rim that faces a close neighbour.

    >>> zones_of(np.int32([[0, 1, 1, 1, 1, 1, 1, 2, 2, 2, 2, 2, 2]])).tolist()
    [[0, 2, 1, 1, 1, 3, 3, 3, 3, 1, 1, 1, 1]]
    """
    inside = labels > 0
    depths = distances_inside(inside & ~_near_another(labels, 1))
    radii = np.zeros(labels.max() + 1, np.float32)
    np.maximum.at(radii, labels[inside], depths[inside])
    # However thin an object is, its deepest pixels are its core.
    widths = np.minimum(np.maximum(_RIM_SHARE * radii, 1), radii - 0.01)[labels]
    zones = np.where(depths > widths, CORE, RIM) * inside
    facing = _near_another(labels, _CONTACT_REACH)
    if facing.any():
        zones[(zones == RIM) & (distances_inside(~facing) < widths)] = CONTACT
    return zones.astype(np.uint8)


def _near_another(labels: Labels, reach: int) -> Mask:
    """The pixels of objects that have another object within ``reach`` pixels."""
    near, padded = np.zeros(labels.shape, bool), np.pad(labels, reach)
    for down, across in np.ndindex(2 * reach + 1, 2 * reach + 1):
        if np.hypot(down - reach, across - reach) <= reach:
            beside = padded[down : down + labels.shape[0], across : across + labels.shape[1]]
            near |= (beside != labels) & (beside > 0)
    return near & (labels > 0)


def labels_from_zones(probabilities: NDArray[np.float32]) -> Image:
    """A label image from the ``[H, W, 4]`` probabilities of ``ZONES``. Each core grows into its rim.

    >>> labels_from_zones(np.eye(4)[[[0, 2, 1, 1, 1, 3, 3, 1, 1, 1]]]).tolist()
    [[0, 1, 1, 1, 1, 1, 2, 2, 2, 2]]
    """
    return as_labels(_grown_cores(_decided(probabilities))[0])


def labels_from_zones_in_bands(probabilities: Banded) -> Iterator[Image]:
    """The same labels as bands of rows from the top, for an image that is too large to hold.

    >>> [band.tolist() for band in labels_from_zones_in_bands(np.eye(4)[[[0, 1, 1, 1]]])]
    [[[0, 1, 1, 1]]]
    """

    @lru_cache(maxsize=8)
    def block(number: int) -> NDArray[np.uint8]:
        return _decided(probabilities[number * _BLOCK_ROWS : (number + 1) * _BLOCK_ROWS])

    def rows(top: int, bottom: int) -> NDArray[np.uint8]:
        numbers = range(top // _BLOCK_ROWS, (bottom - 1) // _BLOCK_ROWS + 1)
        return np.concatenate([block(number) for number in numbers])[top % _BLOCK_ROWS :][: bottom - top]

    decided = Banded(probabilities.shape, rows)
    return map(as_labels, labels_in_bands(decided, _grown_cores, reach=1, alignment=1))


def _decided(probabilities: NDArray[Any]) -> NDArray[np.uint8]:
    """For each pixel by itself: 0 on the ground, 1 in an object, 2 in its core, and 3 where that is sure."""
    core = probabilities[..., CORE]
    return (probabilities[..., GROUND] < _MOST_GROUND) * (
        np.uint8(1) + (core > _LIKELY_CORE) + (core > _SURE_CORE)
    )


def _grown_cores(decided: Image) -> tuple[Labels, Mask]:
    inside = decided > 0
    cores, count = connected_parts(decided >= 2, diagonal=False)
    is_sure = np.bincount(cores[decided == 3], minlength=count + 1) > 0
    cores = renumbered(cores, is_sure & (areas_of(cores, count) >= _LEAST_CORE_PIXELS))
    return renumbered(grown(cores, inside), np.ones(count + 1, bool)), inside
