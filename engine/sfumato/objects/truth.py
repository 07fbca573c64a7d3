"""Reading masks that tell objects apart: numbered, coloured, or of one value."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sfumato.datasets.dataset import LoadOptions, Shape
from sfumato.datasets.masks import CLEAR, COLOUR, Mask, interior, load_mask, name_of_mask, runs, spelled
from sfumato.errors import InputError
from sfumato.images.arrays import is_labels
from sfumato.images.facts import facts_of
from sfumato.objects.masks import Labels, connected_parts

# What lies in front may cut an object into pieces, but not into more than this many on average.
_MOST_PIECES = 4
_WANTED = "give a mask with 0 for the ground and a number for each object"


def true_objects(truth: Any, shape: Shape | None, options: LoadOptions) -> Labels:
    """A ``read_truth`` for masks of objects, which it numbers from 1. One that looks misread is refused.

    A number is one object. In a mask of colours, or of one value, each connected region is.

    >>> true_objects([[255, 0, 255]], None, LoadOptions()), true_objects([[7, 9, 7]], None, LoadOptions())
    (array([[1, 0, 2]], dtype=int32), array([[1, 2, 1]], dtype=int32))
    """
    if _says_it_is_labels(truth) and (shape is None or truth.shape == shape[:2]):
        return _without_gaps(np.asarray(truth))
    mask, name = load_mask(truth, shape, options), name_of_mask(truth)
    labels = _objects_in(mask, name)
    regions = _regions(labels)
    pieces, count = len(np.unique(runs(regions * (labels > 0))[0]).nonzero()[0]), labels.max()
    if pieces > _MOST_PIECES * count:
        raise InputError(
            f"{name} has {count:,} values in {pieces:,} separate regions, so they are classes or shades, "
            f"not objects; {_WANTED}"
        )
    if surrounding := _surrounding(labels, regions):
        value = spelled(int(mask.values[labels == surrounding][0]))
        raise InputError(
            f"{name} has the value {value} all around, so that seems to be its ground; {_WANTED}"
        )
    return labels


def predicted_objects(prediction: Any, options: LoadOptions) -> Labels:
    """The same for a prediction, whose objects may have any shape."""
    if _says_it_is_labels(prediction):
        return _without_gaps(np.asarray(prediction))
    return _objects_in(load_mask(prediction, None, options), name_of_mask(prediction))


def _says_it_is_labels(mask: Any) -> bool:
    return isinstance(mask, np.ndarray) and is_labels(mask) and facts_of(mask).labels


def _objects_in(mask: Mask, name: str) -> Labels:
    values, present = mask.values, np.unique(runs(mask.values)[0])
    if mask.inexact:
        raise InputError(f"{name} is a JPEG or holds fractions; {_WANTED}, as PNG or TIFF")
    if present[0] < 0:
        raise InputError(f"{name} holds the value {present[0]}; {_WANTED}")
    ground = CLEAR if CLEAR in present else 0
    inside, present = values != ground, present[present != ground]
    if len(present) <= 1:
        return connected_parts(inside)[0]
    # Colours run out, and so are used again for objects that do not touch.
    coloured = present[-1] >= COLOUR
    labels = _without_gaps((_regions(values) if coloured else values + 1) * inside)
    if coloured or present[-1] in (255, 65535):
        solid = len(np.unique(labels[interior(labels) & inside]))
        if 0 < solid < labels.max() / 2:
            raise InputError(f"{name} has soft borders, whose shades would be objects; {_WANTED}")
    return labels


def _without_gaps(numbers: NDArray[Any]) -> Labels:
    found, lengths = runs(numbers)
    places = np.searchsorted(np.union1d(found, [0]), found).astype(np.int32)
    return np.repeat(places, lengths).reshape(numbers.shape)


def _regions(values: NDArray[Any]) -> Labels:
    """A number for each region of one value, the ground's too. Pixels that share a corner are connected."""
    # Between the pixels lie cells that join them where they are equal.
    joined = np.zeros(2 * np.array(values.shape) - 1, bool)
    joined[::2, ::2] = True
    joined[1::2, ::2], joined[::2, 1::2] = values[1:] == values[:-1], values[:, 1:] == values[:, :-1]
    parts, count = connected_parts(joined, diagonal=False)
    parts, links = parts[::2, ::2], []
    for upper, lower in (np.s_[:-1, :-1], np.s_[1:, 1:]), (np.s_[:-1, 1:], np.s_[1:, :-1]):
        corners = (values[upper] == values[lower]) & (parts[upper] != parts[lower])
        links.append([parts[upper][corners], parts[lower][corners]])
    roots, (one, other) = np.arange(count + 1, dtype=np.int32), np.concatenate(links, axis=1)
    while (roots[one] != roots[other]).any():
        np.minimum.at(roots, np.maximum(roots[one], roots[other]), np.minimum(roots[one], roots[other]))
        while (roots != roots[roots]).any():
            roots = roots[roots]
    return roots.take(parts)


def _surrounding(labels: Labels, regions: Labels) -> int:
    """The object that has most of the border and some of each side, if a region lies within; or else 0."""
    border = np.ones(labels.shape, bool)
    border[1:-1, 1:-1] = False
    commonest = int(np.bincount(labels[border]).argmax())
    sides = labels[0], labels[-1], labels[:, 0], labels[:, -1]
    if not commonest or np.mean(labels[border] == commonest) <= 0.5:
        return 0
    encloses = not np.isin(regions, regions[border]).all()
    return commonest if encloses and all(commonest in side for side in sides) else 0
