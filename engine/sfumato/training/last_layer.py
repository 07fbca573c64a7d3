"""Solving a classifier's last layer in closed form, from the features of several views of each image.

It is a ridge regression. Leaving an image out of one is a formula too, so every image also serves to
choose the penalty and the views, and to calibrate the probabilities.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sfumato.contracts.model import Model
from sfumato.progress import tracked
from sfumato.training.batches import Prepared, random_colours, random_transforms
from sfumato.training.calibration import Classes, Rows, calibration, class_weights

_MOST_VIEWS, _BATCH = 32, 16
# As multiples of the features' mean variance.
_PENALTIES = (0.3, 1.0, 3.0, 10.0)
UPRIGHT, TURNED, RECOLOURED = range(3)
"""How far a view departs from its image. One with other colours is turned as well."""
_KINDS = (UPRIGHT, TURNED, RECOLOURED, TURNED, RECOLOURED)
_OTHER_COLOURS = np.array([np.full((3, 3), 1 / 3), *list(permutations(np.eye(3)))[1:]], np.float32)
"""Grey, and each other order of the channels."""


@dataclass(frozen=True)
class Views:
    """A row for each view."""

    features: Rows
    images: NDArray[np.integer]
    classes: Classes
    kinds: NDArray[np.integer]

    def where(self, chosen: NDArray[np.bool_]) -> "Views":
        return Views(*(column[chosen] for column in vars(self).values()))


class Solution(NamedTuple):
    kernel: Rows
    bias: Rows
    loss: float
    """On the upright views of each image while it was left out."""


def views_of(
    prepared: Prepared,
    model: Model,
    features: Callable[..., Any],
    rng: np.random.Generator,
    progress: bool,
) -> Views:
    """``features`` takes inputs, poses and colours. An image's first view is the image itself.

    Rare classes get the most views, since the others have real images instead.
    """
    sizes = np.bincount(prepared.targets)[prepared.targets]
    counts = np.clip(model.views // (len(np.unique(prepared.targets)) * sizes), 1, _MOST_VIEWS)
    images = np.repeat(np.arange(len(prepared)), counts if model.augment else 1)
    numbers = np.arange(len(images)) - np.searchsorted(images, images)
    kinds = np.take(_KINDS, numbers, mode="wrap")
    turned, recoloured = kinds >= TURNED, kinds == RECOLOURED

    def posed(count: int, strength: float, flip: bool, any_angle: bool = False) -> Rows:
        return random_transforms(rng, count, model.size, strength, flip, any_angle)

    poses = posed(len(images), model.augment, model.flip)
    poses[turned] = posed(int(turned.sum()), model.augment, flip=True, any_angle=True)
    colours, plain = random_colours(rng, len(images), model.augment), numbers == 0
    colours[recoloured] @= rng.choice(_OTHER_COLOURS, recoloured.sum())
    poses[plain], colours[plain] = posed(1, 0, flip=False), random_colours(rng, 1, 0)
    batches = np.array_split(np.arange(len(images)), len(images) // _BATCH + 1)
    found = [
        features(prepared.inputs[prepared.rows[images[rows]]], poses[rows], colours[rows])
        for rows in tracked(batches, progress, "views", "part")
    ]
    return Views(np.concatenate(found, dtype=np.float64), images, prepared.targets[images], kinds)


def solved(views: Views, outputs: int, balance: bool) -> Solution:
    """Views are used only as far as they help: turning confuses digits, and other colours confuse flags."""
    choices = [views.where(views.kinds <= farthest) for farthest in np.unique(views.kinds)]
    found = (solution for chosen in choices for solution in _solutions(chosen, outputs, balance))
    return min(found, key=lambda solution: solution.loss)


def _solutions(views: Views, outputs: int, balance: bool) -> Iterator[Solution]:
    _, first, image_of, counts = np.unique(
        views.images, return_index=True, return_inverse=True, return_counts=True
    )
    weights = (class_weights(views.classes[first], balance) / counts)[image_of]
    weights /= weights.sum()
    mean, targets = weights @ views.features, np.eye(outputs)[views.classes]
    shares, root = weights @ targets, np.sqrt(weights)[:, np.newaxis]
    left, strengths, right = np.linalg.svd(root * (views.features - mean), full_matrices=False)
    wanted = root * (targets - shares)
    along, mean_variance = left.T @ wanted, np.sum(strengths**2) / len(mean) or 1.0
    sizes = np.bincount(views.classes[first], minlength=outputs)
    # Least squares favour the classes that it has seen most of, by about this much.
    lean = sizes**-0.5 - np.mean(sizes**-0.5)
    judges, some_are_alone = views.kinds == UPRIGHT, sizes.min() == 1 < sizes.max()
    if some_are_alone:
        # Leaving out a class's only image leaves out the class, so that image would always seem wrong.
        judges &= sizes[views.classes] > 1
    judged = views.classes[judges]
    votes = class_weights(judged, balance)
    for penalty in _PENALTIES:
        gains = strengths / (strengths**2 + penalty * mean_variance)
        kept = gains * strengths
        errors = wanted - left @ (kept[:, np.newaxis] * along)
        for own in map(slice, first, first + counts):
            leverage = (left[own] * kept) @ left[own].T + root[own] @ root[own].T
            errors[own] = np.linalg.solve(np.eye(len(leverage)) - leverage, errors[own])
        unseen = (targets - errors / root)[judges]
        if some_are_alone:  # No judge speaks for those, so the lean is assumed, and not fitted.
            usual_score = np.average(unseen[np.arange(len(judged)), judged], weights=votes)
            assumed = max(usual_score, 1 / outputs) * lean
            scale, _, loss = calibration(unseen + assumed, judged, votes, len(first))
            offsets = scale * assumed
        else:
            scale, offsets, loss = calibration(unseen, judged, votes, len(first), lean)
        kernel = right.T @ (gains[:, np.newaxis] * along)
        yield Solution(scale * kernel, scale * (shares - mean @ kernel) + offsets, loss)
