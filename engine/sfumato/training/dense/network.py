"""A dense model's Keras network: building it, running it at any size and converting it to ONNX."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from sfumato.contracts.dense_model import DenseModel
from sfumato.contracts.task import DenseTask
from sfumato.errors import PluginError
from sfumato.runtime.graph import OnnxGraph
from sfumato.training.backend import load_tensorflow, traced
from sfumato.training.dense.probabilities import add_probabilities, split_head
from sfumato.training.dense.scale import enlarged, enlarged_onnx, fix_enlargements, shrunk, shrunk_onnx
from sfumato.training.dense.weights import name_weights, stored_weights, weight_name
from sfumato.training.network import building_layers, built, converted, finished

# A network is least sure at the rim of its input, so the rim is put outside the image.
_MARGIN = 8
# Turned and zoomed crops are interpolated, which on average blurs them this much. A segmenter that has seen
# nothing sharper draws its regions too narrow on sharp images.
_SOFTENING = (1 / 12, 10 / 12, 1 / 12)


class DenseNetwork:
    def __init__(
        self, model: DenseModel, task: DenseTask, channels: int, seed: int, policy: str = "float32"
    ) -> None:
        tf, _ = load_tensorflow()
        self.model, self.task, self.shrink = model, task, model.shrink or 1
        self._channels, self._seed, self._policy = channels, seed, policy
        self.softens = not task.blends and model.augment > 0
        self.signature = tf.TensorSpec((None, None, None, channels), tf.float32, "input")
        side = 2 * model.stride
        with building_layers(model, (None, None, channels), policy, seed):
            self.keras = self.head = built(model, (None, None, channels), task.outputs)
            logits = self.keras(tf.zeros((1, side, side, channels)))
        if (shape := tuple(logits.shape[1:])) != (wanted := (side, side, task.outputs)):
            name = type(model).__name__
            raise PluginError(f"{name} gives shape {shape} for a {side}x{side} image, not {wanted}")
        self.depth = tuple(finished(task, logits).shape[3:])
        """The shape of each pixel's output."""

    def in_precision(self, policy: str) -> "DenseNetwork":
        if policy == self._policy:
            return self
        return DenseNetwork(self.model, self.task, self._channels, self._seed, policy)

    def maps(self, inputs: NDArray[np.float32]) -> NDArray[np.float32]:
        """The result for ``[N, H, W, channels]`` in 0..1."""
        return enlarged(self._padded_maps(shrunk(inputs, self.shrink)), self.shrink, inputs.shape[1:3])

    def to_onnx(self, graph: OnnxGraph, inputs: str) -> str:
        """The same as ``maps``."""
        # ONNX Runtime pads planes row by row, and its convolutions want planes anyway.
        planes = graph.op("Transpose", inputs, perm=[0, 3, 1, 2])
        planes = shrunk_onnx(graph, planes, self._channels, self.shrink)
        sides = graph.op("Shape", planes, start=2)
        padded = graph.op("Transpose", self._padded_onnx(graph, planes, sides), perm=[0, 2, 3, 1])
        if self.task.softmax:
            trunk, head = split_head(self.model, self.keras)
            model = self._converted(trunk, lambda logits: logits)
            planes = graph.op("Transpose", graph.embed(model, padded), perm=[0, 3, 1, 2])
            first = len(stored_weights(self.keras)) - len(head)
            head = [graph.named_constant(weight_name(n), weight) for n, weight in enumerate(head, first)]
            return add_probabilities(graph, planes, head, self.task.outputs, _MARGIN, self.shrink, inputs)
        maps = graph.embed(self._converted(self.keras, partial(finished, self.task)), padded)
        maps = graph.op("Slice", maps, [_MARGIN] * 2, graph.op("Add", sides, np.int64(_MARGIN)), [1, 2])
        return enlarged_onnx(graph, maps, bool(self.depth), self.shrink, inputs)

    def _padded_maps(self, inputs: NDArray[np.float32]) -> NDArray[np.float32]:
        stride, sides = self.model.stride, np.array(inputs.shape[1:3])
        # Mirroring continues a texture best, but it needs an image as large as the padding.
        least = np.maximum(sides, stride + _MARGIN)
        beyond = -(least + 2 * _MARGIN) % stride + _MARGIN
        for mode, before, after in ("edge", 0, least - sides), ("reflect", _MARGIN, beyond):
            inputs = np.pad(inputs, [(0, 0), (before, after[0]), (before, after[1]), (0, 0)], cast(Any, mode))
        maps: NDArray[np.float32] = self._forward(inputs).numpy()
        return maps[:, _MARGIN : _MARGIN + sides[0], _MARGIN : _MARGIN + sides[1]]

    def _converted(self, network: Any, finish: Callable[[Any], Any]) -> Any:
        model = converted(partial(self._inferred, network, finish), [self.signature])
        name_weights(model, stored_weights(network))
        fix_enlargements(model, self._channels, self.model.stride)
        return model

    def _padded_onnx(self, graph: OnnxGraph, planes: str, sides: str) -> str:
        stride, margin = np.int64(self.model.stride), np.int64(_MARGIN)
        least = graph.op("Max", sides, stride + margin)
        beyond = graph.op("Add", graph.op("Mod", graph.op("Sub", -2 * margin, least), stride), margin)
        for mode, before, after in ("edge", 0, graph.op("Sub", least, sides)), ("reflect", _MARGIN, beyond):
            pads = graph.op("Concat", [0, 0, before, before, 0, 0], after, axis=0)
            planes = graph.op("Pad", planes, pads, mode=mode)
        return planes

    @cached_property
    def _forward(self) -> Any:
        return traced(partial(self._inferred, self.keras, partial(finished, self.task)), self.signature)

    def _inferred(self, network: Any, finish: Callable[[Any], Any], inputs: Any) -> Any:
        tf, _ = load_tensorflow()
        if self.softens:
            kernel = np.tile(np.outer(_SOFTENING, _SOFTENING)[..., None, None], (self._channels, 1))
            inputs = tf.nn.depthwise_conv2d(inputs, kernel.astype(np.float32), [1] * 4, "SAME")
        return finish(self.model.infer(network, inputs))
