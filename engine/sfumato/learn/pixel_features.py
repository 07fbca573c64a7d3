"""The features that learned pixel rules may read, and the choice of a few that tell the classes apart."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sfumato.detection.plane_rules import samples_of
from sfumato.formulas.formula import in_order
from sfumato.formulas.planes import (
    Band,
    Computed,
    Plane,
    PlaneProgram,
    Window,
    channels_in,
    planes_below,
    reach,
)
from sfumato.fuzzy.binding import CHANNEL, Bound, on_planes, plain
from sfumato.fuzzy.vocabulary import Vocabulary
from sfumato.images.arrays import Image

_BINS, _ROUNDS_A_FEATURE = 12, 3
# In log-likelihood for each pixel: what a feature must gain, and what smooths the steps of rare bins.
_LEAST_GAIN, _SMOOTHING = 0.0005, 0.002
# About the nanoseconds that a plane takes: for its one pass, each pixel that it joins, and each operation.
_PASS_COST, _PIXEL_COST, _OPERATION_COST = 0.8, 0.09, 0.12


class Candidate(NamedTuple):
    feature: Bound
    program: PlaneProgram
    in_own_numbers: bool
    """If not, its input runs from 0 to 255 as the feature does from nothing to its full response."""

    @property
    def gain(self) -> float:
        return 1.0 if self.in_own_numbers else 255 / self.feature.full


class Candidates:
    """Each of the ``patterns`` taken of each source. ``stored`` reads channels in a file's own numbers."""

    def __init__(
        self, vocabulary: Vocabulary, sources: dict[str, Sequence[str]], stored: bool = False
    ) -> None:
        self._groups = []
        for source, patterns in sources.items():
            names = [f"{pattern}_of_{source}" if pattern else source for pattern in patterns]
            features = [on_planes(vocabulary, name, stored=stored) for name in names]
            self._groups.append(
                [Candidate(f, PlaneProgram(f.formula), stored or f.scale == "own") for f in features]
            )
        self.all = [candidate for group in self._groups for candidate in group]
        planes = [plane for candidate in self.all for plane in candidate.program.planes]
        self.halo, self._channels = reach(planes), channels_in(planes)

    def values(self, image: Image, rows: NDArray[np.intp], columns: NDArray[np.intp]) -> NDArray[np.float32]:
        """``[pixels, candidates]``, as inputs get them, at some pixels of an image from ``as_read``."""
        top, left = max(rows.min() - self.halo, 0), max(columns.min() - self.halo, 0)
        part = image[top : rows.max() + self.halo + 1, left : columns.max() + self.halo + 1]
        channels, found = {channel: samples_of(part, channel) for channel in self._channels}, []
        for group in self._groups:  # A band keeps its planes, and only one source's are shared.
            band = Band(channels, slice(None))
            found += [one.program.values_at(band, rows - top, columns - left) * one.gain for one in group]
        return np.stack(found, axis=1)


def channel_features(names: Sequence[str]) -> list[str]:
    """By name, so that their order in a file does not matter, if a rule can spell every one."""
    words = [plain(name) for name in names]
    is_spelled = all(word.isascii() and word[:1].isalpha() for word in words)
    if len(set(words)) < len(words) or not (is_spelled or (len(words) == 1 and words[0].isdecimal())):
        words = [str(number) for number in range(len(names))]
    return [CHANNEL + word for word in words]


def chosen_features(
    values: NDArray[np.float32],
    labels: NDArray[np.intp],
    weights: NDArray[np.float64],
    candidates: Sequence[Candidate],
    most: int,
    budget: float,
    thrift: float,
) -> list[int]:
    """At most ``most`` columns whose planes together cost at most ``budget``.

    Each is the one that adds most, for what it costs, to a sum of step functions of those before it.
    The greater the ``thrift``, the more the cost counts.
    """
    shares, truth = weights / weights.sum(), np.eye(labels.max() + 1)[labels].T
    marks = np.quantile(values, np.arange(1, _BINS) / _BINS, axis=0, weights=weights, method="inverted_cdf").T
    bins = [np.searchsorted(own, column) for own, column in zip(marks, values.T, strict=True)]
    needs = [set(planes_below(candidate.program.planes)) for candidate in candidates]
    logits = np.log(truth @ shares + 1e-9)[:, None].repeat(len(labels), axis=1)

    def slopes() -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        odds = np.exp(logits - logits.max(axis=0))
        odds /= odds.sum(axis=0)
        return (truth - odds) * shares, odds * (1 - odds) * shares

    def newton(column: int, *derivatives: NDArray[np.float64]) -> tuple[NDArray[np.float64], float]:
        """The step for each class and bin, and what it gains."""
        first, second = (np.array([np.bincount(bins[column], row, _BINS) for row in d]) for d in derivatives)
        steps = first / (second + _SMOOTHING) / 2
        return steps, float((steps * first).sum() / 2)

    chosen: list[int] = []
    paid: set[Plane] = set()
    left = budget
    while len(chosen) < most:
        derivatives, worth = slopes(), {}
        for column in set(range(len(candidates))) - set(chosen):
            price = sum(map(_cost, needs[column] - paid))
            if price <= left and ((gain := newton(column, *derivatives)[1]) > _LEAST_GAIN or not chosen):
                worth[column] = gain / (1 + thrift * price / budget)
        if not worth:
            break
        chosen.append(best := max(worth, key=worth.__getitem__))
        left -= sum(map(_cost, needs[best] - paid))
        paid |= needs[best]
        for column in chosen[::-1] * _ROUNDS_A_FEATURE:
            logits += newton(column, *slopes())[0][:, bins[column]]
    return chosen


def _cost(plane: Plane) -> float:
    if isinstance(plane, Computed):
        return _PASS_COST + _OPERATION_COST * len(in_order([plane.formula]))
    if not isinstance(plane, Window):
        return _OPERATION_COST
    if plane.join is not np.add and not any(isinstance(below, Computed) for below in planes_below([plane])):
        return 2 * _PASS_COST  # It stays in the image's own narrow type.
    return _PASS_COST + sum(_PASS_COST + _PIXEL_COST * places.size / 2 for places in plane.passes)
