"""Training one candidate. This is what a worker runs.

One traced graph, with the weights among its arguments, serves every candidate and every thread. So a trial
builds no model, and leaves nothing behind.
"""

import hashlib
import itertools
import json
import math
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, cast

import msgspec
import numpy as np
from numpy.typing import NDArray

from sfumato.contracts.filter_model import FilterModel
from sfumato.contracts.task import Task, rebuilt_task
from sfumato.errors import SfumatoError
from sfumato.evaluation.classes import brier_score
from sfumato.training.backend import load_tensorflow, traced
from sfumato.training.batches import ImageBatches, Prepared, posed_and_recoloured
from sfumato.training.fitting import Batch, as_floats, in_unit_range, loss_of, signature_of
from sfumato.training.optimizers import updated


class Family(NamedTuple):
    model: FilterModel
    """Of its ``filters``, only the length counts."""
    input_shape: tuple[int, int, int]
    classes: int

    def member(self, filters: Sequence[int]) -> FilterModel:
        return cast(FilterModel, msgspec.structs.replace(cast(Any, self.model), filters=tuple(filters)))

    def shapes(self, filters: Sequence[int]) -> list[tuple[int, ...]]:
        return self.member(filters).weight_shapes(self.input_shape, self.classes)

    def weight_count(self, filters: Sequence[int]) -> int:
        return sum(map(math.prod, self.shapes(filters)))

    def first_weights(self, filters: Sequence[int], seed: int) -> list[NDArray[np.float32]]:
        return self.member(filters).first_weights(self.input_shape, self.classes, seed)

    def weight_specs(self) -> list[Any]:
        """With no size on the axes that depend on the filters."""
        tf, _ = load_tensorflow()
        few, many = (self.shapes([count] * len(self.model.filters)) for count in (1, 97))
        return [
            tf.TensorSpec([a if a == b else None for a, b in zip(*pair, strict=True)], name=f"weights_{n}")
            for n, pair in enumerate(zip(few, many, strict=True))
        ]

    def digest(self) -> str:
        """Differs if the model's code gives other weights or other operations."""
        tf, _ = load_tensorflow()
        signature = [tf.TensorSpec([None, *self.input_shape]), *self.weight_specs()]
        graph = tf.function(self.probabilities, autograph=False).get_concrete_function(*signature).graph
        digest = hashlib.sha256()
        for node in graph.as_graph_def().node:
            digest.update(node.SerializeToString(deterministic=True))
        for weight in self.first_weights([2] * len(self.model.filters), 0):
            digest.update(weight.data)
        return digest.hexdigest()

    def probabilities(self, inputs: Any, *weights: Any) -> Any:
        tf, _ = load_tensorflow()
        return tf.nn.softmax(self.model.logits(weights, inputs, lambda features, _rate: features))


_CHECKED_AFTER = 1 / 3
_SCORING_BATCH = 64
_TRACING = threading.Lock()


class Job(NamedTuple):
    filters: Sequence[int]
    stop_above: float = math.inf
    """It is hopeless if its value is higher than this after a third of its training."""


@dataclass
class Trainer:
    """Every candidate gets the same batches and augmentation, so that luck differs less between them."""

    family: Family
    task: Task
    train: Prepared
    validation: Prepared
    steps: int
    fitness: str
    seed: int
    policy: str = "float32"
    """Chosen where the search runs, so that it is the same on every worker."""
    abandoned: bool = False
    """Set when the search is interrupted, so that the threads of its trials end."""

    def __call__(self, job: Job) -> dict[str, Any]:
        weights, checked_at = self.family.first_weights(job.filters, self.seed), self.steps * _CHECKED_AFTER
        early, stopped = None, False
        for done, weights in enumerate(self.descend(weights), 1):  # noqa: B020
            if early is None and done >= checked_at:
                early = self._scores(weights)
                if stopped := early["value"] > job.stop_above:
                    break
        assert early
        return (early if stopped else self._scores(weights)) | {
            "parameters": self.family.weight_count(job.filters),
            "early_value": early["value"],
            "stopped": stopped,
        }

    def descend(self, weights: Sequence[Any]) -> Any:
        """Yields the weights after each step."""
        step, _ = self._graphs()
        state = [part for weight in weights for part in (weight, *[np.zeros_like(weight)] * 2)]
        epochs = map(self._epoch, itertools.count(1))
        for done, batch in zip(range(self.steps), itertools.chain.from_iterable(epochs), strict=False):
            if self.abandoned:
                raise SfumatoError("the search was interrupted")
            state = step(np.int64(done), *batch, *state)
            yield state[::3]

    def _epoch(self, number: int) -> Iterator[Batch]:
        rng = np.random.default_rng([self.seed, number])
        return ImageBatches(self.family.model, self.train).training(number, 0, rng)

    def _scores(self, weights: Sequence[Any]) -> dict[str, Any]:
        _, predict = self._graphs()
        batches, targets = self.validation.batches(_SCORING_BATCH), self.validation.targets
        shares = np.concatenate([predict(as_floats(inputs), *weights) for inputs, _ in batches])
        if not np.isfinite(shares).all():
            raise SfumatoError("training diverged; set a lower learning_rate")
        accuracy = float(np.mean(shares.argmax(axis=1) == targets))
        value = 1 - accuracy if self.fitness == "error" else brier_score(shares, targets)
        return {"value": value, "accuracy": accuracy}

    def _graphs(self) -> tuple[Callable[..., Any], Callable[..., Any]]:
        with _TRACING:
            batch = tuple(signature_of(next(self._epoch(1))))
            return _traced(
                self.family,
                type(self.task),
                json.dumps([self.task.parameters, self.task.facts]),
                batch,
                self.steps,
                self.policy,
            )


@lru_cache(4)
def _traced(
    family: Family, task_type: type[Task], described: str, batch: tuple[Any, ...], steps: int, policy: str
) -> tuple[Callable[..., Any], Callable[..., Any]]:
    tf, _ = load_tensorflow()
    task = rebuilt_task(task_type, *json.loads(described))  # As text, it can be part of the key.
    model, specs = family.model, [tf.TensorSpec(spec.shape) for spec in family.weight_specs()]

    def step(done: Any, inputs: Any, targets: Any, poses: Any, colours: Any, *state: Any) -> list[Any]:
        weights, layers = list(state[::3]), itertools.count()

        def dropout(features: Any, rate: float) -> Any:
            return tf.nn.experimental.stateless_dropout(features, rate, [done, next(layers)])

        inputs = posed_and_recoloured(model, in_unit_range(inputs), poses, colours)
        with tf.GradientTape() as tape:
            tape.watch(weights)
            inputs, *working = (tf.cast(part, policy.removeprefix("mixed_")) for part in (inputs, *weights))
            logits = tf.cast(model.logits(working, inputs, dropout), tf.float32)
            loss = loss_of(model, task, targets, logits)
        triples = [state[start : start + 3] for start in range(0, len(state), 3)]
        return list(itertools.chain(*updated(model, steps, done, triples, tape.gradient(loss, weights))))

    state = [spec for spec in specs for _ in range(3)]
    return (
        traced(step, tf.TensorSpec([], tf.int64), *batch, *state),
        traced(family.probabilities, tf.TensorSpec([None, *family.input_shape]), *specs),
    )
