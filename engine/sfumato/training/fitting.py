"""The one training loop: precision, checkpoints, progress, and keeping the best epoch's weights."""

import hashlib
import math
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from sfumato.contracts.model import Model
from sfumato.contracts.task import Task
from sfumato.errors import SfumatoError
from sfumato.progress import Show, progress_bar
from sfumato.training.backend import gains_from_bfloat16, load_tensorflow, release_earlier_networks, traced
from sfumato.training.checkpoints import Checkpoint
from sfumato.training.optimizers import Updater, weight_updater

Batch = tuple[NDArray[Any], ...]
"""Inputs, targets, and the random changes that are still to be applied to the inputs."""
Step = Callable[..., tuple[Any, Any]]
"""From a batch to its loss and its logits."""


@dataclass(frozen=True)
class FitOptions:
    """How one training is run.

    >>> FitOptions(seed=3).progress
    False
    """

    seed: int = 0
    progress: bool = False
    output: Path | None = None
    """Where the model will be written. A checkpoint is kept beside it."""
    watch: Show | None = None
    """Is told how many inputs have been seen, over all epochs."""


class Epoch(SimpleNamespace):
    """``loss``, ``seconds`` and the metrics; and on the validation images, as in ``validation_loss``."""

    def __str__(self) -> str:
        scores = {name: value for name, value in vars(self).items() if name != "seconds"}
        shown = (
            f"{name.replace('_', ' ')} {value:.4g}" for name, value in scores.items() if value is not None
        )
        return f"{', '.join(shown)}, {self.seconds:.1f} s"


class Trainable(Protocol):
    keras: Any
    head: Any
    """The part of ``keras`` whose weights are learned."""

    @property
    def model(self) -> Model: ...

    @property
    def task(self) -> Task: ...

    def in_precision(self, policy: str) -> "Trainable":
        """Itself, or the same layers under another dtype policy."""


class Batches(Protocol):
    size: int
    """How many inputs an epoch has."""
    weight_decay: float
    pooled: bool
    """Whether an epoch's logits are few enough for the metrics to see them all at once."""

    def training(self, epoch: int, epochs: int, rng: np.random.Generator) -> Iterator[Batch]: ...

    def validation(self) -> Iterator[Batch]:
        """The same ones after every epoch."""

    def changed(self, inputs: Any, *changes: Any) -> Any:
        """Tensors: the inputs, in 0..1, with their random changes."""


def fit(
    network: Trainable, batches: Batches, options: FitOptions, checkpoint: Checkpoint | None = None
) -> list[Epoch]:
    """Train ``network`` in place, as its model's parameters say, and leave it with the kept weights.

    >>> from sfumato.training import ImageBatches, Network, Prepared
    >>> learner = sfumato.training.learner_for("filter-net", settings={"size": 8, "epochs": 2})
    >>> task = learner.task.knowing({"labels": ["a", "b"], "class_sizes": [2, 2]})
    >>> network = Network(learner.model, task, (8, 8, 3), seed=0)
    >>> train = Prepared(np.zeros((4, 8, 8, 3), np.uint8), np.arange(4), np.array([0, 1, 0, 1]))
    >>> len(fit(network, ImageBatches(learner.model, train), FitOptions()))
    2
    """
    # A mixed-precision network does not export, so its weights go back to the float32 one at the end.
    model, working = network.model, network.in_precision(policy_for(network.model))
    layers, epochs = working.head, model.epochs_for(batches.size)
    layers.set_weights(network.head.get_weights())
    release_earlier_networks(layers)
    steps = epochs * math.ceil(batches.size / model.batch_size)
    update = weight_updater(layers, model, steps, batches.weight_decay)
    learn, measure = _step(working, batches, update), _step(working, batches, None)

    state = [*layers.variables, *update.variables]
    saved, kept = checkpoint.resume(state, options.progress) if checkpoint else ([], [])
    history = [Epoch(**scores) for scores in saved]
    for number in range(len(history) + 1, epochs + 1):
        title, start = f"epoch {number}/{epochs}", time.perf_counter()
        drawn = batches.training(number, epochs, np.random.default_rng([options.seed, number]))
        shown = _with_progress(drawn, batches.size, title, (number - 1) * batches.size, options)
        scores: dict[str, Any] = _mean_scores(network, learn, shown, batches.pooled)
        if not math.isfinite(scores["loss"]):
            raise SfumatoError(f"training diverged in {title}; set a lower learning_rate")
        held_out = _mean_scores(network, measure, batches.validation(), batches.pooled)
        scores |= {f"validation_{name}": held_out.get(name) for name in scores}
        history.append(Epoch(**scores, seconds=time.perf_counter() - start))
        if kept_epoch(model, network.task, history) == number:
            kept = layers.get_weights()
        if checkpoint:
            checkpoint.save(list(map(vars, history)), [*(variable.numpy() for variable in state), *kept])
        if options.progress:
            print(f"{title}: {history[-1]}", file=sys.stderr, flush=True)
    network.head.set_weights(kept)
    return history


def rehearsal(network: Trainable, batches: Batches) -> str:
    """A digest of the first weights, one training batch, and what the layers and the loss make of it."""
    tf, _ = load_tensorflow()
    rng = np.random.default_rng(0)
    batch = next(batches.training(1, 1, rng))
    logits = np.asarray(network.keras(as_floats(batch[0][:1]), training=False), np.float32)
    # Untrained logits may all be 0, where different losses agree.
    scattered = rng.normal(size=(len(batch[1]), *logits.shape[1:])).astype(np.float32)
    loss = loss_of(network.model, network.task, tf.constant(batch[1]), tf.constant(scattered))
    digest = hashlib.sha256(f"{float(loss):.4g} {np.abs(logits).mean():.4g}".encode())
    for array in batch:
        digest.update(array.tobytes())
    for variable in network.keras.weights:  # Without copies: one of vgg16's has 411 MB.
        digest.update(np.ravel(variable.value.read_value()).view(np.uint8).data)
    return digest.hexdigest()


def policy_for(model: Model) -> str:
    """The Keras dtype policy in which a model is trained here.

    >>> policy_for(Model(precision="float32"))
    'float32'
    """
    return "mixed_bfloat16" if model.precision == "auto" and gains_from_bfloat16() else "float32"


def kept_epoch(model: Model, task: Task, history: list[Epoch]) -> int:
    """Counted from 1. Of equally good epochs, it is the last."""
    if model.keep == "last":
        return len(history)
    costs = [getattr(epoch, f"validation_{task.judge}") or 0 for epoch in history]
    return min(range(len(history), 0, -1), key=lambda number: costs[number - 1])


def loss_of(model: Model, task: Task, targets: Any, logits: Any) -> Any:
    """Tensors: the model's own loss, or else the task's."""
    tf, _ = load_tensorflow()
    own = model.loss(targets, logits)
    return tf.reduce_mean(task.loss(model, targets, logits) if own is None else own)


def own_augmentation(model: Model, inputs: Any, targets: Any, rng: np.random.Generator) -> tuple[Any, Any]:
    if not model.augments_itself:
        return inputs, targets
    changed, changed_targets = model.augmentation(as_floats(inputs), targets, rng)
    return np.asarray(changed, np.float32), np.asarray(changed_targets, targets.dtype)


def as_floats(inputs: NDArray[Any]) -> NDArray[np.float32]:
    """Prepared inputs in 0..1. Unlike a camera's, their integers always span their type's whole range."""
    if inputs.dtype.kind != "u":
        return inputs
    return np.asarray(np.divide(inputs, np.iinfo(inputs.dtype).max, dtype=np.float32))


def in_unit_range(inputs: Any) -> Any:
    """``as_floats`` for tensors. There it runs on every core, and a quarter as many bytes are handed over."""
    tf, _ = load_tensorflow()
    return tf.cast(inputs, tf.float32) * (1 / inputs.dtype.max) if inputs.dtype.is_unsigned else inputs


def signature_of(batch: Batch) -> list[Any]:
    tf, _ = load_tensorflow()
    return [tf.TensorSpec([None, *part.shape[1:]], part.dtype) for part in batch]


def _step(network: Trainable, batches: Batches, update: Updater | None) -> Step:
    """With ``update``, the step also learns from its batch. It is traced on first use."""
    tf, _ = load_tensorflow()
    layers, graph = network.keras, None

    def compute(inputs: Any, targets: Any, *changes: Any) -> tuple[Any, Any]:
        inputs = batches.changed(in_unit_range(inputs), *changes)
        with tf.GradientTape(watch_accessed_variables=update is not None) as tape:
            logits = tf.cast(layers(inputs, training=update is not None), tf.float32)
            loss = loss_of(network.model, network.task, targets, logits)
            loss += sum(tf.cast(penalty, tf.float32) for penalty in layers.losses)
        if update:
            update(tape.gradient(loss, layers.trainable_variables, unconnected_gradients="zero"))
        return loss, logits

    def step(*batch: NDArray[Any]) -> Any:
        nonlocal graph
        graph = graph or traced(compute, *signature_of(batch))
        return graph(*batch)

    return step


def _mean_scores(network: Trainable, step: Step, batches: Iterable[Batch], pooled: bool) -> dict[str, float]:
    """The loss and the metrics over some batches. There are none if there are no batches."""

    def metrics(targets: NDArray[Any], logits: NDArray[np.float32]) -> dict[str, float]:
        return network.task.metrics(targets, logits) | network.model.metrics(targets, logits)

    rows, sizes, pool = [], [], []
    for batch in batches:
        loss, logits = step(*batch)
        outcome = batch[1], np.asarray(logits)
        rows.append({"loss": float(loss), **({} if pooled else metrics(*outcome))})
        sizes.append(len(batch[0]))
        if pooled:
            pool.append(outcome)
    if not rows:
        return {}
    means = {name: np.average([row[name] for row in rows], weights=sizes) for name in rows[0]}
    if pooled:
        means |= metrics(*map(np.concatenate, zip(*pool, strict=True)))
    return {name: float(value) for name, value in means.items()}


def _with_progress(
    batches: Iterable[Batch], size: int, title: str, before: int, options: FitOptions
) -> Iterator[Batch]:
    done = 0
    with progress_bar(options.progress, title, size, "image") as show:
        for batch in batches:
            yield batch
            done = min(done + len(batch[0]), size)
            show(done)
            if options.watch:
                options.watch(before + done)
