"""Scaling a classifier's logits, so that answers given with a probability of 0.8 are right 8 times in 10."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.floating]
Classes = NDArray[np.integer]


class Calibration(NamedTuple):
    scale: float
    offsets: Rows
    loss: float
    """The cross-entropy that remains."""


def calibration(
    logits: Rows, classes: Classes, weights: Rows, images: int, lean: Rows | None = None
) -> Calibration:
    """The best ``scale * logits + offsets``, for logits of ``images`` images that were not learned from.

    The offsets are a multiple of ``lean``, which has a number for each class. With none, no label changes.
    """
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    count = logits.shape[1]
    lean = np.zeros(count) if lean is None else lean
    # Platt's prior: a few images that are all right are no proof of certainty.
    doubt = 2 / (images + 2)
    wanted = np.full(logits.shape, doubt / count)
    wanted[np.arange(len(classes)), classes] += 1 - doubt
    shares, spread = (weights / weights.sum())[:, np.newaxis], logits.std(axis=1).mean() or 1.0

    def loss_and_slopes(point: Rows) -> tuple[float, list[float]]:
        logs = log_softmax(point[0] / spread * logits + point[1] * lean, axis=1)
        errors = shares * (np.exp(logs) - wanted)
        return -np.sum(shares * wanted * logs), [np.sum(errors * logits) / spread, np.sum(errors * lean)]

    # A scale of 0 would lose the labels.
    best = minimize(loss_and_slopes, [1.0, 0.0], jac=True, bounds=[(1e-2, None), (None, None)])
    return Calibration(float(best.x[0] / spread), best.x[1] * lean, float(best.fun))


def class_weights(classes: Classes, balance: bool) -> Rows:
    """What each image counts for."""
    return 1 / np.bincount(classes)[classes] if balance else np.ones(len(classes))
