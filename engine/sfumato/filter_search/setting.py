"""A plan once it has met its data, with every default settled."""

import math
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from sfumato.contracts.filter_model import FilterModel
from sfumato.contracts.optimizer import Dimension, Optimizer, Space
from sfumato.datasets.dataset import Dataset
from sfumato.datasets.splitting import Holdout
from sfumato.errors import InputError, MissingExtraError
from sfumato.export.detector import verified_detector_graph
from sfumato.filter_search.controller import Controller
from sfumato.filter_search.plan import SearchPlan
from sfumato.filter_search.trainer import Family, Trainer
from sfumato.optimization.log import identity_of
from sfumato.training.fitting import policy_for
from sfumato.training.image_learner import ImageLearner

_TRIAL_IMAGES = 5000
_TRIAL_IMAGES_A_CLASS = 100
_MOST_PASSES = 100
MOST_JUDGES = 2000
_LOOKED_AT = 40


@dataclass
class Setting:
    plan: SearchPlan
    optimizer: Optimizer
    learner: ImageLearner
    model: FilterModel
    """With the most filters allowed."""

    @classmethod
    def of(cls, plan: SearchPlan, dataset: Dataset) -> Self:
        optimizer, learner = plan.configured(*_appearance(dataset))
        if learner.input_detector:
            verified_detector_graph(learner.input_detector, learner.input_name)
        learner.prepare(dataset, Holdout(plan.validation, plan.test, plan.seed, fewest=1), dataset.options)
        if not learner.dataset.rows("validation"):
            raise InputError(
                f"{dataset.source}: no images are left for validation; give each class three or more"
            )
        if dataset.options.progress:
            print(learner.dataset, file=sys.stderr, flush=True)
        assert isinstance(learner.model, FilterModel)
        return cls(plan, optimizer, learner, learner.model)

    @property
    def stop_early(self) -> bool:
        return self.model.recipe != "paper" if self.plan.stop_early is None else self.plan.stop_early

    @property
    def controller(self) -> Controller | None:
        experiment = self.plan.experiment
        return Controller(experiment, len(self.model.filters), self.plan.engine) if experiment else None

    @property
    def space(self) -> Space:
        if self.controller:
            return Space(self.controller.dimensions)
        return Space(Dimension("integer", 1, most) for most in self.model.filters)

    @cached_property
    def trainer(self) -> Trainer:
        plan, model = self.plan, self.model
        train, classes = self.learner.prepared("train"), len(self.learner.task.labels)
        passes: float | None = None if plan.trial_images else model.epochs
        if passes is None:
            usual = min(max(_TRIAL_IMAGES, _TRIAL_IMAGES_A_CLASS * classes), _MOST_PASSES * len(train))
            train = train.sample(images := plan.trial_images or usual)
            passes = images / len(train)
        return Trainer(
            Family(model, self.learner.preprocessing.shape, classes),
            self.learner.task,
            train.in_memory(),
            self.learner.prepared("validation").sample(MOST_JUDGES).in_memory(),
            steps=math.ceil(passes * math.ceil(len(train) / model.batch_size)),
            fitness=plan.fitness or ("error" if model.recipe == "paper" else "brier"),
            seed=plan.seed,
            policy=policy_for(model),
        )

    @cached_property
    def identity(self) -> dict[str, Any]:
        """All that fixes the course of the search."""
        plan, trainer = self.plan, self.trainer
        return identity_of(
            self.optimizer,
            self.space,
            plan.trials,
            plan.seed,
            data=self.learner.fingerprint(),
            model={"name": plan.model, "parameters": self.model.parameters, "code": trainer.family.digest()},
            training={"images": len(trainer.train), "steps": trainer.steps, "precision": trainer.policy},
            fitness=trainer.fitness,
            stop_early=self.stop_early,
            **{name: getattr(plan, name) for name in ("experiment", "max_kb", "max_ms")},
        )


def _appearance(dataset: Dataset) -> tuple[str, int | None]:
    """Whether the images are "grey" or "rgb", and their longest side, going by a sample of them."""
    images = dataset.part("train")
    plain, sides = "grey", []
    for pair in images[:: len(images) // _LOOKED_AT + 1]:
        with suppress(InputError, MissingExtraError):  # The loader names these.
            pixels = dataset.image(pair)
            sides.append(max(pixels.shape[:2]))
            if pixels.ndim == 3 and np.any(pixels != pixels[..., :1]):
                plain = "rgb"
    return plain, max(sides, default=None)
