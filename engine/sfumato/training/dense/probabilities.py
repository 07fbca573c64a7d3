"""The end of a segmenter's ONNX graph, where every pixel holds a number for each class.

With many classes that is most of the work, so it is done only inside the graph's window.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from sfumato.contracts.dense_model import DenseModel
from sfumato.runtime.graph import OnnxGraph
from sfumato.runtime.tiles import WHOLE, WINDOW
from sfumato.training.backend import load_tensorflow

# Up to this many classes, ONNX Runtime is faster on planes than with the classes last.
_FEW_CLASSES = 4
_Part = Callable[[str, str], str]
"""Adds what gives a tensor from one (row, column) up to another."""


def split_head(model: DenseModel, network: Any) -> tuple[Any, list[Any]]:
    """The network before a last 1x1 convolution and doubling, with their weights; else it, and none."""
    tf, keras = load_tensorflow()
    with suppress(Exception):  # any other ending, or an ``infer`` that the head cannot be put after
        convolution, doubling = network.layers[-2:]
        trunk, (kernel, bias) = keras.Model(network.inputs[0], convolution.input), convolution.get_weights()
        if kernel.shape[:2] == (1, 1) and isinstance(doubling, keras.layers.UpSampling2D):
            side = 2 * model.stride
            probe = tf.random.stateless_uniform((1, side, side, network.inputs[0].shape[3]), (0, 0))
            coarse = tf.nn.conv2d(model.infer(trunk, probe), kernel, 1, "SAME") + bias
            if np.allclose(tf.image.resize(coarse, (side, side)), model.infer(network, probe), atol=1e-4):
                return trunk, [kernel.transpose(3, 2, 0, 1), bias]
    return network, []


def add_probabilities(
    graph: OnnxGraph, planes: str, head: Sequence[Any], classes: int, margin: int, shrink: int, inputs: str
) -> str:
    """From ``[N, C, H, W]`` logits, or features for ``head``, of the shrunk and padded ``inputs``."""
    sides = graph.op("Shape", inputs, start=1, end=3)
    small = graph.op("Div", graph.op("Add", sides, np.int64(shrink - 1)), np.int64(shrink))

    def coarse(start: str, stop: str) -> str:
        part = graph.op("Slice", planes, start, stop, [2, 3])
        return graph.op("Conv", part, *head) if head else part

    def enlarged(inner: _Part, factor: int, start: str, stop: str) -> str:
        if factor == 1:
            return inner(start, stop)
        step, one = np.int64(factor), np.int64(1)
        first = graph.op("Max", graph.op("Sub", graph.op("Div", start, step), one), np.int64(0))
        part = inner(first, graph.op("Add", graph.op("Div", stop, step), 2 * one))
        # Always on planes: with the classes last, CUDA would resize the wrong axes.
        scales = np.array([1, 1, factor, factor], np.float32)
        large, origin = graph.op("Resize", part, "", scales, mode="linear"), graph.op("Mul", first, step)
        return graph.op("Slice", large, graph.op("Sub", start, origin), graph.op("Sub", stop, origin), [2, 3])

    def shares(start: str, stop: str) -> str:
        ends = (graph.op("Add", end, np.int64(margin)) for end in (start, graph.op("Min", stop, small)))
        logits = enlarged(coarse, 2 if head else 1, *ends)
        if classes > _FEW_CLASSES:  # Without the reshaping, ONNX Runtime would move the Softmax onto planes.
            pixels = graph.op("Transpose", logits, perm=[0, 2, 3, 1])
            rows = graph.op("Softmax", graph.op("Reshape", pixels, [-1, classes]))
            return graph.op(
                "Transpose", graph.op("Reshape", rows, graph.op("Shape", pixels)), perm=[0, 3, 1, 2]
            )
        split = partial(graph.op_with_outputs, classes, "Split", axis=1, num_outputs=classes)
        powers = graph.op("Exp", graph.op("Sub", logits, graph.op("Max", *split(logits))))
        return graph.op("Div", powers, graph.op("Sum", *split(powers)))

    window = graph.named_constant(WINDOW, WHOLE)
    start, stop = (graph.op("Gather", window, np.int64(end)) for end in (0, 1))
    result = enlarged(shares, shrink, start, graph.op("Min", stop, sides))
    return graph.op("Transpose", result, perm=[0, 2, 3, 1])
