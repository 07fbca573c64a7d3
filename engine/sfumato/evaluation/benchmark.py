"""The BSDS500 boundary benchmark's settings, and its score for one edge map."""

from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray

from sfumato.contracts.component import Component, about
from sfumato.datasets.boundaries import as_boundaries
from sfumato.errors import InputError
from sfumato.evaluation.curves import Values
from sfumato.evaluation.edge_scores import ImageScore, best_index
from sfumato.evaluation.matching import count_matches, edge_agreement, thinned_maps, unpacked
from sfumato.evaluation.suppression import faded, suppress_non_maxima
from sfumato.images.arrays import Image, as_image
from sfumato.images.convert import to_grey
from sfumato.images.levels import has_own_units

MAX_THRESHOLDS = 999
# A map with more than this share at its brightest is a white ground, wherever its lines lie.
_MOST_WHITE = 0.85


class BenchmarkSettings(Component):
    """The parameters of ``EdgeBenchmark``, for plugins that pass them on. The defaults are the standard.

    >>> BenchmarkSettings().benchmark(thresholds=25).thresholds
    25
    """

    thresholds: Annotated[int, about("How many, evenly spaced between 0 and 1.", ge=1, le=MAX_THRESHOLDS)] = (
        99
    )
    nms: Annotated[bool, about("Suppress non-maxima first. Turn it off for maps that are thin already.")] = (
        True
    )
    max_distance: Annotated[
        float, about("How far apart matched pixels may be, as a share of the diagonal.", gt=0, le=0.1)
    ] = 0.0075
    polarity: Annotated[
        Literal["check", "bright", "dark"],
        about("Whether edges are bright or dark; check refuses dark ones."),
    ] = "check"

    def benchmark(self, **changes: Any) -> "EdgeBenchmark":
        names = BenchmarkSettings.schema()["properties"]
        return EdgeBenchmark.configure({name: getattr(self, name) for name in names} | changes)


class EdgeBenchmark(BenchmarkSettings):
    """The defaults are the standard protocol.

    ``score`` takes an ``[H, W]`` map and its ``[annotators, H, W]`` boundaries.

    >>> line = np.eye(40, dtype=bool)
    >>> sfumato.EdgeScores([EdgeBenchmark(nms=False).score(line, line[np.newaxis])]).ods
    1.0
    """

    @cached_property
    def levels(self) -> Values:
        """The thresholds, rounded as the original's are: 85/255 is below its 1/3."""
        first = 1 / (self.thresholds + 1)
        return first + np.arange(self.thresholds) * (1 - first - first) / max(self.thresholds - 1, 1)

    def score(self, edges: Any, truth: Any, name: str = "") -> ImageScore:
        """Score a map against one annotator's ``[H, W]`` boundaries, or ``[annotators, H, W]``."""
        image, annotators = _edge_map(edges), as_boundaries(truth)
        if image.shape != annotators.shape[1:]:
            sizes = ("{1}x{0}".format(*shape) for shape in (image.shape, annotators.shape[1:]))
            problem = "the edge map is {}, but its truth is {}".format(*sizes)
            if image.shape == annotators.shape[:2]:
                problem = f"its truth has shape {annotators.shape}; give [H, W] or [annotators, H, W]"
            if image.shape == annotators.shape[:0:-1]:
                problem += "; one of them is turned or transposed"
            raise InputError(problem)
        white = 1 if image.dtype == np.float32 else np.iinfo(image.dtype).max
        if self.polarity == "dark":
            image = white - image
        values = np.divide(image, white, dtype=np.float64)
        on_truth = np.concatenate([values[annotator] for annotator in annotators])
        if self.polarity == "check" and _looks_inverted(values, on_truth):
            raise InputError(
                "the map looks inverted or all white; set polarity to dark if its edges are dark, "
                "or to bright to score it as it stands"
            )
        ridges = faded(values * (suppress_non_maxima(image, fade=0) > 0)) if self.nms else values
        passed = self._passed(ridges)

        # Thresholds with no value between them give the same map, which is thinned and matched once.
        distinct = np.flatnonzero(np.bincount(passed.ravel(), minlength=self.thresholds + 2)[1:]) + 1
        falling = np.append(distinct, self.thresholds + 1)[::-1]
        map_of = len(distinct) - np.searchsorted(distinct, np.arange(1, self.thresholds + 1))
        maps = thinned_maps(passed, falling)
        reach = self.max_distance * np.hypot(*image.shape)
        counts = np.array(count_matches(maps, annotators, reach))[:, map_of]

        binary = image == white
        if np.count_nonzero(binary) != np.count_nonzero(image):
            binary = unpacked(maps[map_of[best_index(counts)]])[:, : image.shape[1]]
        errors = np.square(values).sum() + (len(on_truth) - 2 * on_truth.sum()) / len(annotators)
        return ImageScore(
            name, self.levels, counts, edge_agreement(binary, annotators), max(errors, 0) / values.size
        )

    def _passed(self, values: Values) -> NDArray[np.uint16]:
        """How many thresholds each pixel reaches."""
        nearest = (values * (self.thresholds + 1) + 0.5).astype(np.uint16)
        passed: NDArray[np.uint16] = nearest - (values < np.r_[0, self.levels, np.inf].take(nearest))
        return passed


def _edge_map(edges: Any) -> Image:
    image = to_grey(as_image(edges))
    if has_own_units(image):  # Each map would be scored on a scale of its own.
        raise InputError(
            f"the edge map runs from {image.min():g} to {image.max():g}, outside 0..1; give the values of "
            "black and white with value_range=(LOW, HIGH) or --value-range LOW HIGH"
        )
    # A binary map is often saved as 0 and 1.
    return image.astype(np.float32) if image.dtype.kind == "u" and image.max() == 1 else image


def _looks_inverted(values: Values, on_truth: Values) -> bool:
    """Mostly in its brighter half, unless the true boundaries are brighter still."""
    if np.count_nonzero(values > values.max() / 2) <= values.size / 2:
        return False
    if on_truth.size == 0 or np.count_nonzero(values == values.max()) > _MOST_WHITE * values.size:
        return True
    return bool(on_truth.mean() <= values.mean())
