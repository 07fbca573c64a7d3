"""Measures of a binary edge map that need no one-to-one matching."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sfumato.datasets.boundaries import Boundaries, dilated
from sfumato.errors import InputError
from sfumato.evaluation.curves import Values, f_measure
from sfumato.evaluation.matching import places
from sfumato_kernels import ridges

_WITHIN_3X3 = 2  # squared distance
_PRATT_SCALE = 1 / 9


class Agreement(NamedTuple):
    """One value for each person."""

    tolerance_f: Values
    """F, where a pixel counts as matched if its 3x3 window holds any pixel of the other map."""
    pratt: Values
    """Pratt's figure of merit."""


def edge_agreement(edges: NDArray[np.bool_], truth: Boundaries) -> Agreement:
    """How well a binary ``[H, W]`` map agrees with each person. Two empty maps agree fully."""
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
