"""Exact rewrites of a float network that let ONNX Runtime take its fastest 8-bit kernels."""

from collections import Counter
from typing import TYPE_CHECKING

import numpy as np

from sfumato.runtime.graph import OnnxGraph

if TYPE_CHECKING:
    import onnx

WIDENING = "widen_channels"
"""The name of a node that is to stay in float32."""
_LANES = 4


def rectify_before_pooling(graph: "onnx.GraphProto") -> None:
    """The two commute. Beside its convolution a ReLU becomes part of the range, and pooling stays 8-bit."""
    readers = Counter(name for node in graph.node for name in node.input)
    pools = {node.output[0]: node for node in graph.node if node.op_type == "MaxPool"}
    for node in graph.node:
        if node.op_type == "Relu" and readers[node.input[0]] == 1 and (pool := pools.get(node.input[0])):
            node.op_type, pool.op_type = pool.op_type, node.op_type
            node.attribute.extend(pool.attribute)
            pool.ClearField("attribute")
    graph.ClearField("value_info")


def widen_first_convolution(graph: "onnx.GraphProto") -> None:
    """VNNI multiplies four channels at once. With one or three, a far slower kernel is taken."""
    from onnx import numpy_helper

    place, conv = next(((n, node) for n, node in enumerate(graph.node) if node.op_type == "Conv"), (0, None))
    stored = next((tensor for tensor in graph.initializer if conv and tensor.name == conv.input[1]), None)
    if not conv or not stored or any(a.name == "group" and a.i > 1 for a in conv.attribute):
        return
    kernel = numpy_helper.to_array(stored)
    if kernel.ndim != 4 or (channels := kernel.shape[1]) >= _LANES:
        return
    added = OnnxGraph()
    # A product is much quicker than Pad on so short an axis.
    pixels = added.op("Transpose", conv.input[0], perm=[0, 2, 3, 1])
    wide = added.op("MatMul", pixels, np.eye(channels, _LANES, dtype=np.float32))
    added.nodes[-1].name = WIDENING
    conv.input[0] = added.op("Transpose", wide, perm=[0, 3, 1, 2])
    conv.input[1] = added.constant(np.pad(kernel, [(0, 0), (0, _LANES - channels), (0, 0), (0, 0)]))
    if not any(stored.name in node.input for node in graph.node):
        graph.initializer.remove(stored)
    graph.initializer.extend(added.initializers)
    for node in reversed(added.nodes):
        graph.node.insert(place, node)
