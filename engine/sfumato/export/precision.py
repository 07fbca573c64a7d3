"""Storing a network in 8 or 16 bits. The resize and the detector stay exact."""

import copy
import logging
import math
import tempfile
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from sfumato.errors import UsageError, unknown
from sfumato.runtime.graph import Additions, OnnxGraph
from sfumato.runtime.sessions import load_runtime
from sfumato.runtime.tiles import offer_window

if TYPE_CHECKING:
    import onnx

Batches = Iterable[NDArray[Any]]

PRECISIONS = ("int8", "int8-weights", "fp16")
_FEWEST_HIDDEN_CHANNELS = 12
_PACKED, _WHOLE, _SCALE = "/int8", "/whole", "/scale"
_WARNINGS, _ERRORS = 2, 3
_LEAST_PACKED = 12_000
_INTEGER_OPERATORS = "Conv Gemm MatMul Add Relu Clip MaxPool GlobalAveragePool Transpose Reshape Squeeze"


def check_precision(precision: str) -> None:
    if precision not in PRECISIONS:
        raise UsageError(unknown("precision", precision, PRECISIONS))


def reduced(model: "onnx.ModelProto", precision: str, calibration: Batches, whole: bool) -> "onnx.ModelProto":
    """The model in a lower precision. INT8 takes its ranges from batches of the model's input.

    In a ``whole`` file, unlike a bare network, whatever reads pixels or writes them stays float32.
    """
    if precision == "int8-weights":
        return with_int8_weights(model)
    if precision == "fp16":
        hidden = _hidden_layers(model.graph)
        return _in_fp16(model, [node.name for node in model.graph.node if whole and node.name not in hidden])
    rewritten = copy.deepcopy(model)
    if whole:
        offer_window(rewritten)  # or it would be folded into the nodes that read it
        measure_after_upsampling(rewritten.graph)
        smaller = _in_int8(rewritten, calibration, _hidden_layers)
        del smaller.graph.input[1:]
        return smaller
    rectify_before_pooling(rewritten.graph)
    widen_first_convolution(rewritten.graph)
    return _in_int8(rewritten, calibration, lambda graph: [n.name for n in graph.node if n.name != WIDENING])


def _hidden_layers(graph: "onnx.GraphProto") -> list[str]:
    """The convolutions from many channels to many, their ReLUs, and whatever lies between two of them."""
    sizes = {tensor.name: tensor.dims for tensor in graph.initializer}

    def is_hidden(node: "onnx.NodeProto") -> bool:
        if node.op_type != "Conv" or node.input[1] not in sizes:
            return False
        groups = next((attribute.i for attribute in node.attribute if attribute.name == "group"), 1)
        filters, channels = sizes[node.input[1]][:2]
        return bool(min(filters, channels * groups) >= _FEWEST_HIDDEN_CHANNELS)

    after: set[str] = set()
    before: set[str] = set()
    for node in graph.node:
        if is_hidden(node) or not after.isdisjoint(node.input):
            after.update(node.output)
    for node in reversed(graph.node):
        if is_hidden(node) or not before.isdisjoint(node.output):
            before.update(node.input)
    direct = {node.output[0] for node in graph.node if is_hidden(node)}
    rectified = {n.output[0] for n in graph.node if n.op_type in ("Relu", "Clip") and n.input[0] in direct}
    chosen = after & before | direct | rectified
    return [node.name for node in graph.node if node.output[0] in chosen]


def _in_int8(
    model: "onnx.ModelProto", calibration: Batches, chosen: Callable[["onnx.GraphProto"], list[str]]
) -> "onnx.ModelProto":
    import onnx
    from onnxruntime import quantization

    feeds = ({model.graph.input[0].name: batch} for batch in calibration)

    class Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
        def get_next(self) -> dict[str, Any] | None:
            return next(feeds, None)

    with tempfile.TemporaryDirectory(prefix="sfumato-") as folder, _quiet():
        source, result = Path(folder, "float.onnx"), Path(folder, "int8.onnx")
        onnx.save(model, source)
        quantization.quant_pre_process(source, source, skip_symbolic_shape=True)  # folds batch normalisation
        quantization.quantize_static(
            source,
            result,
            Reader(),
            op_types_to_quantize=_INTEGER_OPERATORS.split(),
            nodes_to_quantize=chosen(onnx.load(source).graph),
            per_channel=True,
            reduce_range=True,  # with all 8 bits of a weight, sums saturate on CPUs without VNNI
            activation_type=quantization.QuantType.QUInt8,
        )
        return onnx.load(result)


def with_int8_weights(model: "onnx.ModelProto") -> "onnx.ModelProto":
    """Large kernels in 8 bits, with a scale for each filter. Runtimes make float32 of them on loading."""
    from onnx import TensorProto, helper, numpy_helper

    smaller, nodes, scales = copy.deepcopy(model), [], []
    # The axes that each filter spans.
    spans = {"Conv": (1, 2, 3), "MatMul": (0,), "Gemm": (0,)}
    kernels = {node.input[1]: spans[node.op_type] for node in smaller.graph.node if node.op_type in spans}
    for tensor in smaller.graph.initializer:
        if tensor.name in kernels and math.prod(tensor.dims) >= _LEAST_PACKED:
            kernel, name = numpy_helper.to_array(tensor), tensor.name
            scale = np.abs(kernel).max(axis=kernels[name][: kernel.ndim - 1], keepdims=True).clip(
                1e-30
            ) / np.float32(127)
            tensor.CopyFrom(numpy_helper.from_array(np.rint(kernel / scale).astype(np.int8), name + _PACKED))
            scales.append(numpy_helper.from_array(scale, name + _SCALE))
            nodes.append(helper.make_node("Cast", [tensor.name], [name + _WHOLE], to=TensorProto.FLOAT))
            nodes.append(helper.make_node("Mul", [name + _WHOLE, name + _SCALE], [name]))
    smaller.graph.initializer.extend(scales)
    for node in reversed(nodes):
        smaller.graph.node.insert(0, node)
    return smaller


def constants_of(model: "onnx.ModelProto") -> Iterator[tuple[str, NDArray[Any]]]:
    """Each initializer after its name. Those of ``with_int8_weights`` come as float32."""
    from onnx import numpy_helper

    arrays = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    for name, array in arrays.items():
        plain = name.removesuffix(_PACKED)
        yield plain, array if plain == name else array * arrays[plain + _SCALE]


def _in_fp16(network: "onnx.ModelProto", left: list[str]) -> "onnx.ModelProto":
    """Half precision inside, for GPUs; input, softmax, output and the nodes ``left`` stay float32."""
    from onnxruntime.transformers.float16 import convert_float_to_float16
    from onnxruntime.transformers.onnx_model import OnnxModel

    with _quiet():
        converted = OnnxModel(
            convert_float_to_float16(
                network, keep_io_types=True, op_block_list=["Softmax"], node_block_list=left
            )
        )
        converted.topological_sort()
    return converted.model  # type: ignore[no-any-return]


@contextmanager
def _quiet() -> Iterator[None]:
    """ONNX Runtime's tools give advice through the root logger, and set that logger up if nobody has."""
    disabled, handlers = logging.root.manager.disable, logging.root.handlers[:]
    logging.disable(logging.WARNING)
    load_runtime().set_default_logger_severity(_ERRORS)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        load_runtime().set_default_logger_severity(_WARNINGS)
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


def measure_after_upsampling(graph: "onnx.GraphProto") -> None:
    """Take the shape of a ConvTranspose's input from its output, which stays float32.

    OpenVINO biases, with no error, the result of an 8-bit convolution that a Shape also reads.
    """
    from onnx import helper

    added = Additions("measured")
    layers = {node.input[0]: node for node in graph.node if node.op_type == "ConvTranspose"}
    placed: set[str] = set()
    for node in graph.node:
        layer = layers.get(node.input[0]) if node.op_type == "Shape" and not node.attribute else None
        if layer and (sides := _kernel_and_strides(layer)):
            if layer.output[0] not in placed:
                added.nodes.append(copy.deepcopy(layer))
                placed.add(layer.output[0])
            (kernel, strides), result = sides, layer.output[0]
            size = added.op(
                "Div", added.op("Sub", added.op("Shape", result, start=2), kernel - strides), strides
            )
            images, channels = (added.op("Shape", tensor, end=1) for tensor in (result, layer.input[1]))
            added.nodes.append(helper.make_node("Concat", [images, channels, size], node.output, axis=0))
        elif node.output[0] not in placed:
            added.nodes.append(copy.deepcopy(node))
            placed.add(node.output[0])
    del graph.node[:]
    graph.node.extend(added.nodes)
    graph.initializer.extend(added.initializers)


def _kernel_and_strides(layer: "onnx.NodeProto") -> tuple[NDArray[np.int64], NDArray[np.int64]] | None:
    """None if more than these two decide the size of its output."""
    from onnx import helper

    settings = {attribute.name: helper.get_attribute_value(attribute) for attribute in layer.attribute}
    kernel, strides = settings.pop("kernel_shape", None), settings.pop("strides", None)
    plain = {"auto_pad": b"NOTSET", "dilations": [1, 1], "group": 1}
    if kernel and strides and all(plain.get(name) == value for name, value in settings.items()):
        return np.array(kernel, np.int64), np.array(strides, np.int64)
    return None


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
