"""Matching a map's edges with each annotator's boundaries: one to one at every threshold, or by nearness."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sfumato.datasets.boundaries import Boundaries, dilated
from sfumato.errors import InputError
from sfumato.evaluation.curves import Values, f_measure
from sfumato_kernels import matching, ridges, thinning

BitMaps = NDArray[np.uint64]
"""``[maps, H, words]``, with pixel x in bit x % 64 of word x // 64."""

MAX_PAIRS = 250_000_000
"""Of a predicted and a true pixel within reach of each other, for one person. Each takes 16 bytes."""

_UNMATCHED_COST = 100  # times the radius
_DISTANCE_BITS = 20


class Counts(NamedTuple):
    """Pixels at each threshold. The first two are summed over the people."""

    recalled: NDArray[np.int64]
    true: NDArray[np.int64]
    matched: NDArray[np.int64]
    predicted: NDArray[np.int64]


def thinned_maps(levels: NDArray[np.uint16], wanted: NDArray[np.intp]) -> BitMaps:
    """The thinned map of ``levels >= level`` for each wanted level, which must be above 0."""
    height, width = levels.shape
    maps = np.empty((len(wanted), height, -(-width // 64)), np.uint64)
    chosen = np.zeros((height, 64 * maps.shape[2]), np.uint16)
    chosen[:, :width] = levels
    for bits, level in zip(maps, wanted.tolist(), strict=True):
        bits[...] = np.packbits(chosen >= level, bitorder="little").view("<u8").reshape(bits.shape)
        thinning.thin_bits(bits)
    return maps


def unpacked(bits: NDArray[np.uint64]) -> NDArray[np.bool_]:
    """The pixels of one bit map, with the columns that fill its last word."""
    return np.unpackbits(bits.astype("<u8").view(np.uint8), axis=1, bitorder="little").view(np.bool_)


def count_matches(maps: BitMaps, truth: Boundaries, radius: float) -> Counts:
    """Match each map one-to-one with each person. It is quickest when each map is much like the last."""
    ever = unpacked(np.bitwise_or.reduce(maps))
    pixels = np.flatnonzero(ever)
    numbers = np.full(ever.shape, -1, np.int32)
    numbers.ravel()[pixels] = np.arange(len(pixels))
    predicted = np.bitwise_count(maps).sum(axis=(1, 2), dtype=np.int64)
    changed = np.empty(predicted[0] + np.bitwise_count(maps[1:] ^ maps[:-1]).sum(dtype=np.int64), np.int32)
    ends = np.empty(len(maps), np.int64)
    matching.changes(maps, numbers, changed, ends)

    # Whole numbers keep the search exact, and the same on every machine.
    unit = 2 ** (_DISTANCE_BITS - int(np.ceil(np.log2(max(radius, 1)))))
    lengths = np.hypot(*np.indices([int(radius) + 1] * 2))
    distances = np.where(lengths <= radius, np.rint(lengths * unit), -1).astype(np.int32)
    gain = round(2 * _UNMATCHED_COST * radius * unit)
    matched = np.zeros((len(maps), len(pixels) // 64 + 1), np.uint64)
    recalled = np.zeros(len(maps), np.int64)
    for person in truth:
        if not matching.match(
            numbers, len(pixels), changed, ends, places(person), distances, gain, MAX_PAIRS, matched, recalled
        ):
            raise InputError(
                f"over {MAX_PAIRS:,} pairs of pixels are within {radius:.0f} pixels of each other; "
                "lower max_distance, or score smaller images"
            )
    true = np.full(len(maps), np.count_nonzero(truth))
    return Counts(recalled, true, np.bitwise_count(matched).sum(axis=1, dtype=np.int64), predicted)


def places(pixels: NDArray[np.bool_]) -> NDArray[np.intp]:
    """The row and column of each set pixel. ``np.argwhere`` takes ten times as long."""
    return np.column_stack(np.divmod(np.flatnonzero(pixels), pixels.shape[1]))


_WITHIN_3X3 = 2  # squared distance
_PRATT_SCALE = 1 / 9


class Agreement(NamedTuple):
    """One value for each person."""

    tolerance_f: Values
    """F, where a pixel counts as matched if its 3x3 window holds any pixel of the other map."""
    pratt: Values
    """Pratt's figure of merit."""


def edge_agreement(edges: NDArray[np.bool_], truth: Boundaries) -> Agreement:
    """How well a binary ``[H, W]`` map agrees with each person. Two empty maps agree fully.

    ``truth`` is ``[annotators, H, W]``.

    >>> line = np.eye(40, dtype=bool)
    >>> edge_agreement(line, line[np.newaxis])
    Agreement(tolerance_f=array([1.]), pratt=array([1.]))
    """
    edges, truth = np.ascontiguousarray(edges, np.bool_), np.ascontiguousarray(truth, np.bool_)
    truth = truth[None] if truth.ndim == 2 else truth
    if edges.ndim != 2 or edges.shape != truth.shape[1:]:  # The kernel takes the places on trust.
        raise InputError(f"the edge map has shape {edges.shape}, but its truth has {truth.shape}")
    found, near = places(edges), dilated(edges)
    scores = np.zeros((2, len(truth)))
    for index, person in enumerate(truth):
        true = np.count_nonzero(person)
        if not true or not len(found):
            scores[:, index] = true == len(found)
            continue
        squares = np.empty(len(found), np.int64)
        ridges.squared_distances(person.view(np.uint8), found, squares)
        recall = np.count_nonzero(person & near) / true
        precision = np.count_nonzero(squares <= _WITHIN_3X3) / len(found)
        merit = (1 / (1 + _PRATT_SCALE * squares)).sum() / max(true, len(found))
        scores[:, index] = f_measure(recall, precision), merit
    return Agreement(*scores)
