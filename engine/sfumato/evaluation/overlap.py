"""Scores of a segmenter: IoU and Dice for each class, pooled over all pixels and image by image."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sfumato.datasets.class_map import VOID
from sfumato.datasets.masks import runs
from sfumato.errors import InputError
from sfumato.tables import Result, Table

Overlap = NDArray[np.int64]
"""``[3, classes]``: the pixels of each class in the truth, in the prediction and in both."""


def score_masks(truth: Iterable[ArrayLike], predicted: Iterable[ArrayLike], labels: Sequence[str]) -> Result:
    """Compare ``[H, W]`` masks of positions in ``labels``. Pixels whose truth is 255 are left out.

    >>> score_masks([[[0, 1, 1]]], [[[0, 0, 1]]], ["background", "road"]).values["iou"]
    0.5

    The values iou and dice pool all pixels and are means over the classes but the background; mean_iou and
    mean_dice count it too; image_iou and image_dice are means over the images. The table has a row for each
    image, and the table "classes" one for each class. A class that neither side has is in no mean.
    """
    true, said = ([np.asarray(mask) for mask in masks] for masks in (truth, predicted))
    if len(true) != len(said) or not true:
        raise InputError(f"there are {len(true)} true masks for {len(said)} predictions")
    for place, (one, other) in enumerate(zip(true, said, strict=True)):
        if one.shape != other.shape or one.ndim != 2 or not one.size:
            raise InputError(f"masks {place} have the shapes {one.shape} and {other.shape}, not one [H, W]")
        if not all(np.isin(part, range(len(labels))).all() for part in (one[one != VOID], other)):
            raise InputError(f"masks {place} must hold class numbers from 0 to {len(labels) - 1}")
    overlaps = [overlap(one, other, len(labels)) for one, other in zip(true, said, strict=True)]
    return score_overlaps(overlaps, list(map(str, range(len(true)))), labels)


def overlap(truth: NDArray[Any], predicted: NDArray[Any], classes: int) -> Overlap:
    pairs, lengths = runs(truth.astype(np.uint16) << 8 | predicted.astype(np.uint8, copy=False))
    confusion = np.bincount(pairs, lengths, 1 << 16).astype(np.int64).reshape(256, 256)[:classes]
    return np.stack([confusion.sum(axis=1), confusion.sum(axis=0)[:classes], confusion.diagonal()])


def score_overlaps(overlaps: Sequence[Overlap], names: Sequence[str], labels: Sequence[str]) -> Result:
    counts = np.stack(overlaps, axis=1)
    pooled, each = _measures(*counts.sum(axis=1)), _measures(*counts)
    images = Table(
        {
            "file": name,
            **{measure: _mean(each[measure][row, 1:]) for measure in ("iou", "dice")},
            **{
                f"{measure}({label})": _mean(each[measure][row, number])
                for measure in ("iou", "dice")
                for number, label in enumerate(labels)
            },
        }
        for row, name in enumerate(names)
    )
    classes = Table(
        {
            "class": label,
            "pixels": int(counts[0, :, number].sum()),
            **{measure: _mean(scores[number]) for measure, scores in pooled.items()},
            **{f"image_{measure}": _mean(each[measure][:, number]) for measure in ("iou", "dice")},
        }
        for number, label in enumerate(labels)
    )
    values: dict[str, Any] = {"images": len(names)}
    for measure in ("iou", "dice"):
        known = [score for score in images[measure] if score is not None]
        values |= {
            measure: _mean(pooled[measure][1:]),
            f"mean_{measure}": _mean(pooled[measure]),
            f"image_{measure}": _mean(known),
            f"image_{measure}_deviation": float(np.std(known, ddof=1)) if len(known) > 1 else None,
        }
    values["accuracy"] = float(counts[2].sum() / counts[0].sum()) if counts[0].any() else None
    return Result(images, values, tables={"classes": classes})


def _measures(true: Overlap, said: Overlap, both: Overlap) -> dict[str, NDArray[np.float64]]:
    with np.errstate(invalid="ignore"):
        return {
            "iou": both / (true + said - both),
            "dice": 2 * both / (true + said),
            "precision": both / said,
            "recall": both / true,
        }


def _mean(scores: ArrayLike) -> float | None:
    known = np.extract(~np.isnan(scores), scores)
    return float(known.mean()) if known.size else None
