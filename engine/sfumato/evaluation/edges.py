"""Scoring many edge maps: from files, from arrays, or straight from a detector."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np

from sfumato.datasets.dataset import Computed, Dataset, LoadOptions, refuse
from sfumato.datasets.pairing import MIXED_FORMS, boundaries_of, pair_predictions
from sfumato.engine import DetectorLike, Engine, default_engine
from sfumato.errors import InputError, UsageError
from sfumato.evaluation.benchmark import EdgeBenchmark
from sfumato.evaluation.edge_scores import EdgeScores, ImageScore
from sfumato.images.arrays import Image, ValueRange
from sfumato.images.channels import ChannelChoice
from sfumato.images.limits import DEFAULT_MAX_PIXELS
from sfumato.progress import tracked
from sfumato.threads import available_cores

_SHALLOW = 2**12  # 16-bit files often hold 8- or 12-bit values, which hardly any threshold would part.


def evaluate_edges(
    predictions: Any,
    truth: Any,
    *,
    threads: int | None = None,
    progress: bool = False,
    channel: ChannelChoice | None = None,
    value_range: ValueRange | None = None,
    max_pixels: int = DEFAULT_MAX_PIXELS,
    **settings: Any,
) -> EdgeScores:
    """Score edge maps by the BSDS500 protocol. ``settings`` are ``EdgeBenchmark``'s.

    Give two paths, whose files are paired by stem, or a list of ``[H, W]`` maps and a list of their
    ``[annotators, H, W]`` boundaries. Nothing is scored unless everything can be.

    >>> line = np.zeros((40, 40), bool)
    >>> line[20, 6:34] = True
    >>> evaluate_edges([line], [line]).ods
    1.0
    """
    benchmark, peaks = EdgeBenchmark.configure(settings), []
    paired = pair_predictions(predictions, truth) if _is_path(truth) else _paired_arrays(predictions, truth)
    options = LoadOptions(value_range, max_pixels, progress, threads, channel)
    dataset = replace(paired, options=options, read_truth=boundaries_of).checked()

    def edges_of(pair: Any) -> Image:
        edges = dataset.image(pair)
        peaks.append(int(edges.max()) if edges.dtype == np.uint16 and value_range is None else 0)
        return edges

    scores = score_edge_maps(dataset, Computed(edges_of, dataset), benchmark)
    if 1 < max(peaks) < _SHALLOW:
        white = 255 if max(peaks) <= 255 else _SHALLOW - 1
        raise InputError(
            f"the 16-bit maps reach only {max(peaks)} of 65535; give the values of black and white, "
            f"as in --value-range 0 {white} or value_range=(0, {white})"
        )
    if not scores.has_truth:
        raise InputError("all of the truth is blank, so there is nothing to score against")
    return scores


def evaluate_detector(
    detector: DetectorLike,
    data: Any,
    split: str | None = None,
    *,
    threads: int | None = None,
    progress: bool = False,
    channel: ChannelChoice | None = None,
    value_range: ValueRange | None = None,
    max_pixels: int = DEFAULT_MAX_PIXELS,
    engine: Engine | None = None,
    **settings: Any,
) -> EdgeScores:
    """Run a detector on a folder or a ``Dataset``, or on one split, and score its maps without writing them.

    >>> step = np.zeros((40, 40), np.uint8)
    >>> step[20:] = 255
    >>> data = Dataset.of([step], [np.diff(step, axis=0, append=255) > 0])
    >>> evaluate_detector("sobel", data, thresholds=5, max_distance=0.05).ods > 0.8
    True
    """
    engine = engine or default_engine()
    benchmark, configured = EdgeBenchmark.configure(settings), engine.detector(detector)
    options = LoadOptions(value_range, max_pixels, progress, threads, channel)
    dataset = replace(engine.create_for("edge task").dataset(data, options).checked(), passed_over=0)
    if split is not None:
        dataset = dataset.with_pairs(pair for pair in dataset.part(split) if pair.split)
        if not dataset:
            raise InputError(f"the data set has no images with truth in a {split} folder")
    maps = Computed(lambda pair: engine.detect(dataset.image(pair), configured, threads=1), dataset)
    return score_edge_maps(dataset, maps, benchmark)


def score_edge_maps(dataset: Dataset, maps: Sequence[Image], benchmark: EdgeBenchmark) -> EdgeScores:
    """Score each pair's map, on threads. Bad inputs are named together at the end.

    >>> line = np.eye(40, dtype=bool)
    >>> score_edge_maps(Dataset.of([line], [line]), [line], EdgeBenchmark(nms=False)).ods
    1.0
    """

    def score(row: int) -> ImageScore | str:
        pair = dataset[row]
        try:
            return benchmark.score(maps[row], dataset.truth(pair), pair.name)
        except InputError as error:
            named = str(error).startswith(pair.image.location)
            return str(error) if named else f"{pair.image.location}: {error}"

    with ThreadPoolExecutor(dataset.options.threads or available_cores()) as pool:
        outcomes = pool.map(score, range(len(dataset)))
        results = list(tracked(outcomes, dataset.options.progress, "scoring", total=len(dataset)))
    refuse([result for result in results if isinstance(result, str)])
    return EdgeScores([result for result in results if not isinstance(result, str)], dataset.passed_over)


def _is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def _paired_arrays(predictions: Any, truth: Any) -> Dataset:
    if _is_path(predictions):
        raise UsageError(MIXED_FORMS)
    if getattr(predictions, "ndim", None) == 2:
        return Dataset.of([predictions], [truth])
    return Dataset.of(predictions, truth)
