"""Scoring many edge maps: from files, from arrays, or straight from a detector."""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from sfumato.contracts.results import Table
from sfumato.engine import DetectorLike, Engine, default_engine
from sfumato.errors import InputError, UsageError
from sfumato.evaluation.benchmark import EdgeBenchmark
from sfumato.evaluation.edge_scores import EdgeScores, ImageScore, draw_curves
from sfumato.execution.images import Images
from sfumato.execution.progress import tracked
from sfumato.extras import require
from sfumato.files import distinguishing_parts
from sfumato.images.arrays import Image, ValueRange, as_image
from sfumato.images.finding import Found
from sfumato.images.limits import DEFAULT_MAX_PIXELS
from sfumato.ownership import Origin, check_destination, claim, record
from sfumato.reports.plots import save_plot
from sfumato.threads import available_cores
from sfumato.truth.boundaries import read_boundaries
from sfumato.truth.layout import find_truth
from sfumato.truth.pairing import Pair, Pairs, of_split, pair_files, pair_predictions, refuse, scan_pairs

T = TypeVar("T")

_SHALLOW = 2**12  # 16-bit files often hold 8- or 12-bit values, which hardly any threshold would part.
_MIXED = "give predictions and truth both as paths, or both as lists of arrays"


def evaluate_edges(
    predictions: str | os.PathLike[str] | Images | Iterable[Any],
    truth: str | os.PathLike[str] | Iterable[Any],
    *,
    threads: int | None = None,
    progress: bool = False,
    value_range: ValueRange | None = None,
    max_pixels: int = DEFAULT_MAX_PIXELS,
    **settings: Any,
) -> EdgeScores:
    """Score edge maps by the BSDS500 protocol. ``settings`` are ``EdgeBenchmark``'s.

    Give two paths, whose files are paired by stem, or a list of maps and a list of their boundaries.
    Nothing is scored unless everything can be.
    """
    benchmark, peaks = EdgeBenchmark.configure(settings), []

    def noted(edges: Image) -> Image:
        peaks.append(int(edges.max()) if edges.dtype == np.uint16 and value_range is None else 0)
        return edges

    if isinstance(truth, str | os.PathLike):
        if isinstance(predictions, Images):
            whole = len(predictions) == len(predictions.source.files)  # A graph may have chosen only some.
            chosen = Found(predictions.as_files(), [], 0)
            found = pair_files(chosen, find_truth(Path(truth)), all_truth=whole)
        else:
            found = pair_predictions(_paths(predictions), truth)
        scores = _score_pairs(
            found,
            lambda pair: noted(pair.image.read(value_range, max_pixels)),
            benchmark,
            threads,
            progress,
            max_pixels,
        )
    else:
        maps, people = _arrays(predictions, truth)
        names = [f"map {index}" for index in range(len(maps))]

        def score(at: int) -> ImageScore:
            return benchmark.score(noted(as_image(maps[at], value_range)), people[at], names[at])

        scores = EdgeScores(_each(score, names, threads, progress))
    if 1 < max(peaks) < _SHALLOW:
        white = 255 if max(peaks) <= 255 else _SHALLOW - 1
        raise InputError(
            f"the 16-bit maps reach only {max(peaks)} of 65535; give the values of black and white, "
            f"as in --value-range 0 {white} or value_range=(0, {white})"
        )
    if not scores.has_truth:
        raise InputError("all of the truth is blank, so there is nothing to score against")
    return scores


def compare_edges(
    predictions: Sequence[str],
    truth: str,
    *,
    table: Path | None = None,
    plot: Path | None = None,
    **options: Any,
) -> dict[str, EdgeScores]:
    """Score each folder or glob, and write a table of the images and a plot of the curves if asked.

    Files that are listed one by one, as a shell lists them, are one set.
    """
    if table:
        check_destination(table, (".csv", ".json"))
    if plot:
        check_destination(plot, (".png", ".svg", ".pdf"))
        require("matplotlib", "analysis", "A plot")
        # A picture in these folders is scored, unless it is our own plot.
        claim([plot], [predictions, truth], overwrite=True, searched=[*predictions, truth])
    sets: dict[str, Any] = {name: name for name in predictions}
    if len(predictions) > 1 and all(Path(name).is_file() for name in predictions):
        stems = {Path(name).stem for name in predictions}
        sets = sets if len(stems) == 1 or Path(truth).is_file() else {f"{predictions[0]} ...": predictions}
    scores = {name: evaluate_edges(paths, truth, **options) for name, paths in sets.items()}
    if table:
        Table({"predictions": name, **row} for name, one in scores.items() for row in one.images).save(table)
    if plot:
        paths = [Path(name).absolute() for name in scores]
        folders = distinguishing_parts([path.parent for path in paths])
        labels = [str(folder / path.name) for folder, path in zip(folders, paths, strict=True)]
        curves = {label: one.points for label, one in zip(labels, scores.values(), strict=True)}
        save_plot(partial(draw_curves, curves), plot)
        record(plot, Origin.of(plot.parent, [*predictions, truth]))
    return scores


def evaluate_detector(
    detector: DetectorLike,
    data: str | os.PathLike[str] | Sequence[Pair],
    split: str | None = None,
    *,
    threads: int | None = None,
    progress: bool = False,
    value_range: ValueRange | None = None,
    max_pixels: int = DEFAULT_MAX_PIXELS,
    engine: Engine | None = None,
    **settings: Any,
) -> EdgeScores:
    """Run a detector on a data set, or one split of it, and score its maps without writing them.

    >>> evaluate_detector("sobel", "bsds500", "val", thresholds=25).ods
    """
    engine = engine or default_engine()
    benchmark, configured = EdgeBenchmark.configure(settings), engine.detector(detector)
    pairs = scan_pairs(Path(data)).checked() if isinstance(data, str | os.PathLike) else list(data)
    found = Pairs(pairs if split is None else of_split(pairs, split), [], 0)

    def edges_of(pair: Pair) -> Image:
        return engine.detect(pair.image.read(value_range, max_pixels), configured, threads=1)

    return _score_pairs(found, edges_of, benchmark, threads, progress, max_pixels)


def _arrays(predictions: Any, truth: Any) -> tuple[list[Any], list[Any]]:
    if isinstance(predictions, str | os.PathLike):
        raise UsageError(_MIXED)
    if getattr(predictions, "ndim", None) == 2:
        return [predictions], [truth]
    maps, people = list(predictions), list(truth)
    if len(maps) != len(people):
        raise InputError(f"there are {len(maps)} edge maps, but the truth of {len(people)}")
    return maps, people


def _paths(given: Any) -> list[str | os.PathLike[str]]:
    paths = [given] if isinstance(given, str | os.PathLike) else list(given)
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        raise UsageError(_MIXED)
    return paths


def _score_pairs(
    found: Pairs,
    edges_of: Callable[[Pair], Image],
    benchmark: EdgeBenchmark,
    threads: int | None,
    progress: bool,
    max_pixels: int,
) -> EdgeScores:
    pairs = found.checked()

    def score(index: int) -> ImageScore:
        pair = pairs[index]
        return benchmark.score(edges_of(pair), read_boundaries(pair.truth, max_pixels=max_pixels), pair.name)

    return EdgeScores(
        _each(score, [pair.image.location for pair in pairs], threads, progress), found.passed_over
    )


def _each(work: Callable[[int], T], names: Sequence[str], threads: int | None, progress: bool) -> list[T]:
    """``work(index)`` for each name, on threads. Bad inputs are named together at the end."""
    if threads is not None and threads < 1:
        raise UsageError(f"threads must be at least 1, not {threads}")

    def attempt(index: int) -> T | InputError:
        try:
            return work(index)
        except InputError as error:
            return error if str(error).startswith(names[index]) else InputError(f"{names[index]}: {error}")

    with ThreadPoolExecutor(threads or available_cores()) as pool:
        outcomes = pool.map(attempt, range(len(names)))
        results = list(tracked(outcomes, progress, "scoring", total=len(names)))
    refuse([str(result) for result in results if isinstance(result, InputError)])
    return [result for result in results if not isinstance(result, InputError)]
