"""Storing a classifier's network in 8 or 16 bits. The resize and the detector stay exact."""

import copy
import logging
import tempfile
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from sfumato.errors import UsageError, unknown
from sfumato.runtime.graph import OnnxGraph

if TYPE_CHECKING:
    import onnx

PRECISIONS = ("int8", "fp16")
_INTEGER_OPERATORS = "Conv Gemm MatMul Add Relu Clip MaxPool GlobalAveragePool Transpose Reshape Squeeze"


def check_precision(precision: str) -> None:
    if precision not in PRECISIONS:
        raise UsageError(unknown("precision", precision, PRECISIONS))


def to_int8(network: "onnx.ModelProto", calibration: Iterable[NDArray[np.float32]]) -> "onnx.ModelProto":
    """Weights and activations in 8 bits, with the ranges that batches of the network's input reach."""
    import onnx
    from onnxruntime import quantization

    feeds = ({network.graph.input[0].name: batch} for batch in calibration)

    class Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
        def get_next(self) -> dict[str, Any] | None:
            return next(feeds, None)

    with tempfile.TemporaryDirectory(prefix="sfumato-") as folder, _quiet():
        source, result = Path(folder, "float.onnx"), Path(folder, "int8.onnx")
        rewritten = copy.deepcopy(network)
        rectify_before_pooling(rewritten.graph)
        widen_first_convolution(rewritten.graph)
        onnx.save(rewritten, source)
        quantization.quant_pre_process(source, source, skip_symbolic_shape=True)  # folds batch normalisation
        quantization.quantize_static(
            source,
            result,
            Reader(),
            op_types_to_quantize=_INTEGER_OPERATORS.split(),
            nodes_to_exclude=[WIDENING],
            per_channel=True,
            reduce_range=True,  # with all 8 bits of a weight, sums saturate on CPUs without VNNI
            activation_type=quantization.QuantType.QUInt8,
        )
        return onnx.load(result)


def to_fp16(network: "onnx.ModelProto") -> "onnx.ModelProto":
    """Half precision inside, for GPUs; input, softmax and output stay float32."""
    from onnxruntime.transformers.float16 import convert_float_to_float16
    from onnxruntime.transformers.onnx_model import OnnxModel

    with _quiet():
        converted = OnnxModel(
            convert_float_to_float16(network, keep_io_types=True, op_block_list=["Softmax"])
        )
        converted.topological_sort()
    return converted.model  # type: ignore[no-any-return]


@contextmanager
def _quiet() -> Iterator[None]:
    """ONNX Runtime's tools give advice through the root logger, and set that logger up if nobody has."""
    disabled, handlers = logging.root.manager.disable, logging.root.handlers[:]
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(disabled)
        logging.root.handlers = handlers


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
