"""The 36 predictors of a pixel, and the paper's output: the pixels with the highest q% of the scores.

The angle is fed as its sine and cosine, which makes 37 numbers.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

import sfumato
from sfumato_kernels import predictors
from sfumato_plugins.steps.filters import Blur

Samples = NDArray[np.float32]
"""``[predictors, pixels]``."""

NAMES = (
    *("edginess", "angle sine", "angle cosine", "row", "column", "border above or below", "border beside"),
    *(f"neighbour {side}" for side in ("NW", "N", "NE", "W", "E", "SW", "S", "SE")),
    *(
        f"{pixels} {measure}"
        for pixels in ("neighbours", "row", "column", "falling diagonal", "rising diagonal")
        for measure in ("max", "min", "mean")
    ),
    *(f"segment {measure}" for measure in ("length", "mean", "max", "deviation", "thirds", "box")),
    "in a segment",
)

_BLOCK = 4096  # pixels whose predictors stay in the processor's cache

# On white noise, the values span about 9 times the mean difference between neighbours.
_SPAN_OF_NOISE = 12
_FAINT = 32 / 255
_ROUNDING = 2.5 / 255


def _is_faint_noise(grey: NDArray[np.float32]) -> bool:
    """The map of a blank frame, once stretched, would look like that of a picture."""
    span = np.ptp(grey)
    if not _ROUNDING < span < _FAINT:
        return bool(span <= _ROUNDING)
    return bool(span <= _SPAN_OF_NOISE * np.abs(np.diff(grey.ravel())).mean())


class Predictors:
    """Made from a grey image and its soft edge map. They are computed for a few pixels at a time.

    The map is stretched to 0..1, places are shares of the image's sides, and a segment's length and box are
    logarithms, so that what is learned on one size of image holds for another.
    """

    def __init__(
        self, grey: NDArray[np.float32], edges: NDArray[np.float32], blur: float, share: float
    ) -> None:
        """Segments are the strongest ridges of the map after ``blur``, up to ``share`` of all pixels."""
        low, high = edges.min(), edges.max()
        self.shape, self.blank = edges.shape, low == high or _is_faint_noise(grey)
        edges = (edges - low) / (high - low or np.float32(1))
        ridges = sfumato.suppress_non_maxima(Blur(sigma=blur).apply(edges), fade=0)
        # A fixed floor would suit only one detector's scale.
        self._labels, sums = predictors.segments(ridges, cut_at(ridges, 100 * share))
        self._segments = _segment_predictors(sums, *edges.shape)
        self._edges, self._grey = np.pad(edges, 1, "edge"), np.pad(grey, 1, "edge")

    @property
    def edges(self) -> NDArray[np.float32]:
        return self._edges[1:-1, 1:-1]

    def at(self, pixels: NDArray[np.intp], run: int = 1) -> Samples:
        """Those of ``run`` pixels from each of these, counting row by row."""
        samples = np.empty((len(NAMES), len(pixels) * run), np.float32)
        predictors.fill(self._edges, self._grey, self._labels, self._segments, pixels, run, samples)
        return samples

    def scored(
        self, score: Callable[[Samples], NDArray[np.floating]], threads: int = 1
    ) -> NDArray[np.float32]:
        """The map of ``score`` over the whole image. A blank map has nothing to score."""
        out = np.zeros(self._labels.size, np.float32)

        def score_blocks(first: int, last: int) -> None:
            for start in range(first * _BLOCK, last * _BLOCK, _BLOCK):
                block = out[start : start + _BLOCK]
                block[:] = score(self.at(np.array([start]), len(block)))

        if not self.blank:
            sfumato.in_bands(score_blocks, 0, -(-len(out) // _BLOCK), threads)
        return out.reshape(self.shape)


def _segment_predictors(sums: NDArray[np.float64], height: int, width: int) -> NDArray[np.float32]:
    """A column for each segment, after one of zeros for the pixels in none."""
    length, total, squares, greatest, rows, columns, top, bottom, left, right = sums[1:].T
    mean = total / length
    deviation = np.sqrt(np.maximum(squares / length - mean**2, 0))
    down, across = (
        np.abs(np.abs(places / length + 0.5 - side / 2) - side / 6)
        for places, side in ((rows, height), (columns, width))
    )
    thirds = np.sqrt((down**2 + across**2) / (height**2 + width**2))
    box = (bottom - top + 1) * (right - left + 1)
    table = np.zeros((7, len(sums)), np.float32)
    table[:, 1:] = np.log1p(length), mean, greatest, deviation, thirds, np.log1p(box), np.ones_like(mean)
    return table


def standardised(samples: Samples) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
    """The samples at mean 0 and deviation 1, then the means and deviations that they had."""
    mean, deviation = samples.mean(axis=1, dtype=np.float64), samples.std(axis=1, dtype=np.float64)
    deviation[deviation < 1e-6] = np.inf  # A constant gets no weight.
    return (samples - mean[:, None]) / deviation[:, None], mean, deviation


PERCENTS = range(1, 16)


def cut_at(scores: NDArray[np.float32], percent: float) -> float:
    """The highest ``percent`` of scores in 0..1 are above this, less any that tie with it."""
    # Selection is slow among many equal values, and most of a map of ridges is 0.
    positive = scores.ravel().compress(scores.ravel() > 0)
    place = _place(scores.size, percent) - (scores.size - len(positive))
    return float(np.partition(positive, place)[place]) if place >= 0 else 0.0


def _place(size: int, percent: float) -> int:
    return max(size - round(size * percent / 100) - 1, 0)


def window_maxima(pixels: NDArray[Any]) -> NDArray[Any]:
    """The greatest value in each 3x3 window over the last two axes: what lies within a pixel."""
    padded = np.pad(pixels, [(0, 0)] * (pixels.ndim - 2) + [(1, 1), (1, 1)], "edge")
    rows = np.maximum(np.maximum(padded[..., :-2, :], padded[..., 1:-1, :]), padded[..., 2:, :])
    return np.asarray(np.maximum(np.maximum(rows[..., :-2], rows[..., 1:-1]), rows[..., 2:]))


def best_percent(examples: Iterable[tuple[NDArray[np.float32], NDArray[np.bool_]]]) -> int:
    """The one of highest mean tolerance F, over pairs of scores and boundaries."""
    f = np.mean([f_by_percent(*example).mean(axis=1) for example in examples], axis=0)
    return PERCENTS[int(f.argmax())]


def f_by_percent(scores: NDArray[np.float32], boundaries: NDArray[np.bool_]) -> NDArray[np.float64]:
    """``[percents, annotators]``: the tolerance F of the pixels above each cut, from one sort."""
    ranked = np.sort(scores, axis=None)
    cuts = ranked[[_place(scores.size, percent) for percent in PERCENTS]]

    def above(values: NDArray[np.float32]) -> NDArray[np.intp]:
        return np.asarray(np.count_nonzero(values > cuts[:, None], axis=1))

    claimed = np.maximum(scores.size - np.searchsorted(ranked, cuts, "right"), 1)
    nearby = window_maxima(scores)
    precision = np.array([above(scores[near]) for near in window_maxima(boundaries)]) / claimed
    recall = np.array([above(nearby[lines]) / (np.count_nonzero(lines) or 1) for lines in boundaries])
    return np.asarray(2 * precision * recall / np.maximum(precision + recall, 1e-300)).T
