"""A Keras network with one answer for each image: building it, running it and converting it to ONNX."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import NDArray

from sfumato.contracts.model import Model
from sfumato.contracts.task import Task
from sfumato.errors import PluginError, SfumatoError
from sfumato.export.whole_image import with_constants
from sfumato.progress import tracked
from sfumato.registry.entry import describe_failure
from sfumato.runtime.graph import OPSET
from sfumato.training.backend import building, load_tensorflow, quiet, traced
from sfumato.training.batches import Prepared, Store, posed_and_recoloured
from sfumato.training.fitting import as_floats

if TYPE_CHECKING:
    import onnx

_LARGE, _MANY_WEIGHTS, _LARGE_AMONG_MANY = 3_000_000, 20_000_000, 100_000
_FEATURE_BATCH = 2


class Network:
    """``model``'s layers for inputs of ``shape``. ``keras`` gives logits; ``head`` is the part that learns.

    With ``head_only``, ``shape`` is that of the model's fixed ``features``, which are left out.

    >>> learner = sfumato.training.learner_for("filter-net")
    >>> network = Network(learner.model, learner.task.knowing({"labels": ["a", "b"]}), (32, 32, 3), seed=0)
    >>> network.outputs(np.zeros((5, 32, 32, 3), np.uint8)).shape
    (5, 2)
    """

    def __init__(
        self,
        model: Model,
        task: Task,
        shape: tuple[int, ...],
        seed: int,
        policy: str = "float32",
        head_only: bool = False,
    ) -> None:
        tf, keras = load_tensorflow()
        self.model, self.task, self._seed, self._policy = model, task, seed, policy
        self._shape, self._head_only = shape, head_only
        self.signature = tf.TensorSpec((None, *shape), tf.float32, "input")
        with building_layers(model, shape, policy, seed):
            self.features: Any = None if head_only else model.features(cast(Any, shape))
            head_shape = shape if self.features is None else self.features.output_shape[1:]
            self.keras = self.head = built(model, head_shape, task.outputs)
            if self.features is not None:
                self.features.trainable = False
                self.keras = keras.Sequential([keras.Input(shape), self.features, self.head])
            found = tuple(self.keras(keras.Input(shape)).shape[1:])
        if found != (task.outputs,):
            raise PluginError(
                f"{type(model).__name__} gives shape {found} per image, not {task.outputs} logits"
            )

    def in_precision(self, policy: str) -> "Network":
        if policy == self._policy:
            return self
        return Network(self.model, self.task, self._shape, self._seed, policy, self._head_only)

    def outputs(self, batch: NDArray[Any]) -> NDArray[np.float32]:
        """What the exported file gives: a row for each prepared input."""
        return np.asarray(self._forward(as_floats(batch)))

    def outputs_of(self, prepared: Prepared) -> list[NDArray[np.float32]]:
        return [row for inputs, _ in prepared.batches(self.model.batch_size) for row in self.outputs(inputs)]

    def fixed_features(self, inputs: Store | NDArray[Any], progress: bool = False) -> Store:
        """What the model's fixed ``features`` make of every input."""
        run = traced(self.features, self.signature)
        features = Store(self.features.output_shape[1:], np.float32)
        batches = np.array_split(np.arange(len(inputs)), len(inputs) // _FEATURE_BATCH + 1)
        for rows in tracked(batches, progress, "features", "part"):
            for row in np.asarray(run(as_floats(inputs[rows]))):
                features.append(row)
        return features

    @property
    def last_layer(self) -> Any:
        """The plain ``Dense`` layer that gives the logits; None if they come about in another way."""
        _, keras = load_tensorflow()
        if not isinstance(self.head, keras.Sequential | keras.Function):
            return None  # A subclass's order of layers says nothing.
        last = self.head.layers[-1]
        is_plain = type(last) is keras.layers.Dense and last.activation is keras.activations.linear
        return last if is_plain and last.use_bias else None

    def last_inputs(self) -> Callable[..., Any]:
        """A function from a batch with its poses and colours to what ``last_layer`` receives."""
        tf, keras = load_tensorflow()
        below, changes = keras.Model(self.head.inputs[0], self.last_layer.input), ((None, 8), (None, 4, 3))

        def compute(inputs: Any, poses: Any, colours: Any) -> Any:
            inputs = posed_and_recoloured(self.model, inputs, poses, colours)
            return below(inputs if self.features is None else self.features(inputs), training=False)

        run = traced(compute, self.signature, *map(tf.TensorSpec, changes))
        return lambda inputs, *drawn: np.asarray(run(as_floats(inputs), *drawn))

    def to_onnx(self) -> "onnx.ModelProto":
        return with_constants(*self.to_onnx_apart())

    def to_onnx_apart(self) -> tuple["onnx.ModelProto", list[NDArray[Any]]]:
        """A model that takes its large weights as further inputs, and those weights."""
        tf, keras = load_tensorflow()
        # The converter copies constants dozens of times, so large ones pass through it as inputs.
        least = _LARGE_AMONG_MANY if self.keras.count_params() > _MANY_WEIGHTS else _LARGE
        large = {f"weights_{n}": v for n, v in enumerate(self.keras.weights) if math.prod(v.shape) > least}

        def forward(inputs: Any, *weights: Any) -> Any:
            with keras.StatelessScope(list(zip(large.values(), weights, strict=True))):
                return self._finished(inputs)

        signature = [self.signature, *(tf.TensorSpec(v.shape, v.dtype, name) for name, v in large.items())]
        return converted(forward, signature), [np.asarray(v.value.read_value()) for v in large.values()]

    @cached_property
    def _forward(self) -> Any:
        return traced(self._finished, self.signature)

    def _finished(self, inputs: Any) -> Any:
        return finished(self.task, self.keras(inputs, training=False))


def finished(task: Task, logits: Any) -> Any:
    """Tensors: the exported file's output."""
    tf, _ = load_tensorflow()
    logits = tf.cast(logits, tf.float32)
    return tf.nn.softmax(logits) if task.softmax else task.finish(logits)


@contextmanager
def building_layers(model: Model, shape: tuple[Any, ...], policy: str, seed: int) -> Iterator[None]:
    """``building``, in which any failure is the plugin's."""
    try:
        with building(policy, seed):
            yield
    except SfumatoError:
        raise
    except Exception as error:
        name = type(model).__name__
        raise PluginError(f"{name}.build failed for input {shape}: {describe_failure(error)}") from error


def built(model: Model, shape: tuple[Any, ...], outputs: int) -> Any:
    layers = model.build(cast(Any, shape), outputs)
    if getattr(layers, "compiled", False):
        raise PluginError(
            f"{type(model).__name__}.build compiles its network, but training would not use that loss or "
            "optimizer; define loss(self, targets, logits) on the model, and set its parameter optimizer"
        )
    return layers


def converted(function: Callable[..., Any], signature: Sequence[Any]) -> "onnx.ModelProto":
    import tf2onnx

    tf, _ = load_tensorflow()
    with quiet():
        model: onnx.ModelProto
        model, _ = tf2onnx.convert.from_function(
            tf.function(function, autograph=False), signature, opset=OPSET
        )
    return model
