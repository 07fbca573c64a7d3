"""Scoring numbered objects: matches by IoU, splits, merges and counts."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sfumato.datasets.dataset import Computed, Dataset, LoadOptions, refuse
from sfumato.datasets.pairing import MIXED_FORMS, pair_predictions
from sfumato.errors import InputError, UsageError
from sfumato.images.arrays import as_labels
from sfumato.objects.masks import Labels, areas_of
from sfumato.objects.measuring import overlaps
from sfumato.objects.truth import predicted_objects, true_objects
from sfumato.progress import tracked
from sfumato.tables import Result, Table

# In hundredths, so that an IoU which equals a threshold is compared without rounding.
_THRESHOLDS = range(50, 100, 5)


class _Tally(NamedTuple):
    true: int
    found: int
    splits: int
    merges: int
    matched: NDArray[np.intp]
    """At each threshold."""


def score_objects(dataset: Dataset, answers: Sequence[Any]) -> Result:
    """Compare label images with a data set's masks. The values are pooled, and at an IoU of 0.5.

    >>> data = Dataset.of([np.zeros((1, 4), np.uint8)], [[[1, 1, 2, 2]]])
    >>> values = score_objects(data, [np.array([[5, 5, 0, 0]])]).values
    >>> values["precision"], values["recall"]
    (1.0, 0.5)
    """
    tallies, problems = [], []
    for row in tracked(range(len(dataset)), dataset.options.progress, "scoring", "image"):
        try:
            found = predicted_objects(answers[row], dataset.options)
            tallies.append(_tally(true_objects(dataset[row].truth, found.shape, dataset.options), found))
        except InputError as error:
            problems.append(str(error))
    refuse(problems)
    if not tallies:
        raise InputError("there is no mask with a prediction to score")
    pooled = _Tally(*map(sum, zip(*tallies, strict=True)))  # type: ignore[arg-type]
    table = Table(
        {"image": pair.name, **_scores(tally), "count_error": tally.found - tally.true}
        for pair, tally in zip(dataset, tallies, strict=True)
    )
    values = {
        "images": len(tallies),
        **_scores(pooled),
        "image_f1": _mean(table["f1"]),
        "count_error": _mean([abs(error) for error in table["count_error"]]),
        "count_bias": _mean(table["count_error"]),
        "passed_over": dataset.passed_over,
    }
    curve = Table(
        {"iou": threshold / 100, **_rates(pooled, place)} for place, threshold in enumerate(_THRESHOLDS)
    )
    return Result(table, values, tables={"thresholds": curve}, plots={"Scores by IoU": partial(_draw, curve)})


def score_object_files(predictions: Any, truth: Any, options: LoadOptions) -> Result:
    """``score_objects`` for files that are paired by stem, or for two arrays or lists of arrays.

    >>> score_object_files(np.array([[1, 1, 1, 1]]), np.array([[1, 1, 2, 2]]), LoadOptions()).values["merges"]
    1
    """
    if isinstance(truth, str | os.PathLike):
        paired = replace(pair_predictions(predictions, truth, annotators=False), options=options).checked()
        return score_objects(paired, Computed(lambda pair: (pair.image,), paired))
    if isinstance(predictions, str | os.PathLike):
        raise UsageError(MIXED_FORMS)
    if getattr(predictions, "ndim", None) == 2:
        predictions, truth = [predictions], [truth]
    found = [as_labels(predicted_objects(one, options)) for one in predictions]
    return score_objects(replace(Dataset.of(found, truth), options=options), found)


def _tally(truth: Labels, found: Labels) -> _Tally:
    """Both count from 1, with no gaps."""
    true_count, found_count = int(truth.max()), int(found.max())
    true_ones, found_ones, shared = overlaps(truth, found)
    true_areas, found_areas = areas_of(truth, true_count)[true_ones], areas_of(found, found_count)[found_ones]
    unions, matched = true_areas + found_areas - shared, []
    for threshold in _THRESHOLDS:
        close = 100 * shared >= threshold * unions
        # From an IoU of a half, an object has two partners only if they are its exact halves. One counts.
        matched.append(close.sum() - _repeated(true_ones[close]) - _repeated(found_ones[close]))
    splits = _repeated(true_ones[2 * shared > found_areas])
    merges = _repeated(found_ones[2 * shared > true_areas])
    return _Tally(true_count, found_count, splits, merges, np.array(matched))


def _repeated(numbers: NDArray[np.int64]) -> int:
    """How many of them occur more than once."""
    return int(np.count_nonzero(np.bincount(numbers) > 1))


def _scores(tally: _Tally) -> dict[str, Any]:
    return {
        **_rates(tally, 0),
        "mean_f1": _mean([_rates(tally, place)["f1"] for place in range(len(_THRESHOLDS))]),
        "true_objects": tally.true,
        "found_objects": tally.found,
        "splits": tally.splits,
        "merges": tally.merges,
    }


def _rates(tally: _Tally, place: int) -> dict[str, Any]:
    """A share of nothing is None."""
    matched = int(tally.matched[place])
    wholes = {"f1": (tally.true + tally.found) / 2, "precision": tally.found, "recall": tally.true}
    return {name: matched / whole if whole else None for name, whole in wholes.items()} | {"matched": matched}


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return sum(known) / len(known) if known else None


def _draw(curve: Table, axes: Any) -> None:
    for column, title in ("f1", "F1"), ("precision", "precision"), ("recall", "recall"):
        axes.plot(curve["iou"], np.array(curve[column], float), ".-", label=title)
    axes.set(xlabel="IoU that a match needs", ylim=(0, 1))
    axes.legend()
