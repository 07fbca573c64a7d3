"""Scores of a classifier: accuracy, confusion, and each class against the rest."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sfumato.errors import InputError
from sfumato.tables import Result, Table

_MOST_NAMED = 20  # more classes than this do not fit a plot's labels
_SURENESS = (0.0, 0.5, 0.7, 0.9, 0.99)


class Roc(NamedTuple):
    false_positive_rate: NDArray[np.float64]
    true_positive_rate: NDArray[np.float64]

    @classmethod
    def of(cls, scores: NDArray[Any], positive: NDArray[np.bool_]) -> "Roc":
        order = np.argsort(-scores)
        ends = np.r_[np.diff(scores[order]) != 0, True]  # equal scores pass a threshold together
        false, true = (np.r_[0, np.cumsum(kind[order])[ends]] for kind in (~positive, positive))
        return cls(false / false[-1], true / true[-1])

    @property
    def area(self) -> float:
        return float(np.trapezoid(self.true_positive_rate, self.false_positive_rate))


def score_classes(
    truth: Sequence[str],
    predicted: Sequence[str],
    probabilities: ArrayLike | None = None,
    labels: Sequence[str] = (),
) -> Result:
    """Compare each image's true and predicted class; ``probabilities`` is ``[images, len(labels)]``.

    >>> score_classes(["cat", "dog"], ["cat", "cat"]).values["accuracy"]
    0.5

    The values are images, accuracy and, as means over the true classes, balanced_accuracy (recall), f1 and
    auc (one against the rest). The tables are "classes" and "confusion". Probabilities add the value
    calibration_error and the table "sureness", which says what is left if unsure answers are set aside.
    """
    if len(truth) != len(predicted) or not len(truth):
        raise InputError(f"there are {len(truth)} true classes for {len(predicted)} predictions")
    names, codes = np.unique(np.array([*truth, *predicted], object), return_inverse=True)
    true, said = codes.reshape(2, -1)
    pairs, counts = np.unique(np.stack([true, said], axis=1), axis=0, return_counts=True)
    sizes, claimed, hits = (np.bincount(x, minlength=len(names)) for x in (true, said, true[true == said]))
    code_of = {name: code for code, name in enumerate(names)}
    curves = {
        label: Roc.of(scores, true == code_of[label])
        for label, scores in zip(
            labels, [] if probabilities is None else np.transpose(probabilities), strict=True
        )
        if label in code_of and 0 < sizes[code_of[label]] < len(true)
    }
    classes = Table(
        {
            "class": name,
            "images": size,
            "precision": hit / claim if claim else None,
            "recall": hit / size if size else None,
            "f1": 2 * hit / (size + claim),
            **({"auc": curves[name].area} if name in curves else {}),
        }
        for name, size, claim, hit in zip(names, sizes.tolist(), claimed.tolist(), hits.tolist(), strict=True)
    )
    values = {"images": len(true), "accuracy": float(np.mean(true == said))}
    for title, column in {"balanced_accuracy": "recall", "f1": "f1", "auc": "auc"}.items():
        if known := [row[column] for row in classes if row["images"] and column in row]:
            values[title] = float(np.mean(known))
    confusion = Table(
        {"class": names[t], "predicted": names[p], "images": count}
        for (t, p), count in zip(pairs, counts.tolist(), strict=True)
    )
    plots: dict[str, Any] = {"confusion matrix": partial(_draw_confusion, names, pairs, counts)}
    if curves:
        plots["one-vs-rest ROC"] = partial(_draw_roc, curves)
    tables = {"classes": classes, "confusion": confusion}
    if len(labels) and probabilities is not None:
        shares = np.asarray(probabilities)
        sureness, right = shares.max(axis=1), np.array(labels, object)[shares.argmax(axis=1)] == names[true]
        values["calibration_error"] = calibration_error(sureness, right)
        tables["sureness"] = Table(_answered(least, sureness, right) for least in _SURENESS)
    return Result(values=values, tables=tables, plots=plots)


def calibration_error(sureness: NDArray[Any], right: NDArray[np.bool_]) -> float:
    """How far the answers' probabilities are from how often they are right, on average over ten bins."""
    bins = np.clip(np.nan_to_num(sureness) * 10, 0, 9).astype(np.intp)
    return float(np.abs(np.bincount(bins, sureness - right)).sum() / len(right))


def _answered(least: float, sureness: NDArray[Any], right: NDArray[np.bool_]) -> dict[str, Any]:
    sure = sureness >= least
    accuracy = float(right[sure].mean()) if sure.any() else None
    return {"least_probability": least, "answered": float(sure.mean()), "accuracy": accuracy}


def brier_score(probabilities: NDArray[np.float32], classes: NDArray[np.int64]) -> float:
    """The squared error of ``[images, classes]`` probabilities, averaged in each class and then over them.

    >>> brier_score(np.array([[1.0, 0.0], [0.5, 0.5]]), np.array([0, 1]))
    0.25
    """
    errors = (probabilities**2).sum(axis=1) - 2 * probabilities[np.arange(len(classes)), classes] + 1
    return float(np.average(errors, weights=1 / np.bincount(classes)[classes]))


def _draw_confusion(names: NDArray[Any], pairs: NDArray[Any], counts: NDArray[Any], axes: Any) -> None:
    true, said = pairs.T
    shares = np.zeros((len(names), len(names)), np.float32)
    shares[true, said] = counts / np.bincount(true, counts)[true]
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    axes.set(xlabel="predicted", ylabel="true class")
    if len(names) <= _MOST_NAMED:
        short = [name[:24] for name in names]
        axes.set_xticks(range(len(names)), short, rotation=35, ha="right", fontsize="small")
        axes.set_yticks(range(len(names)), short, fontsize="small")
        for row, column, count in zip(true, said, counts, strict=True):
            colour = "white" if shares[row, column] > 0.5 else "black"
            axes.text(column, row, count, ha="center", va="center", color=colour, fontsize="x-small")


def _draw_roc(curves: dict[str, Roc], axes: Any) -> None:
    lines = [axes.plot(*curve, linewidth=1.2)[0] for curve in curves.values()]
    axes.plot([0, 1], [0, 1], ":", color="grey")
    axes.set(xlabel="false positive rate", ylabel="true positive rate")
    if len(curves) <= _MOST_NAMED:
        titles = [f"{curve.area:.3f}  {name[:24]}" for name, curve in curves.items()]
        axes.legend(lines, titles, title="area", loc="lower right", fontsize="small")
