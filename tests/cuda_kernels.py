"""Which nodes of a model ONNX Runtime's CUDA provider cannot run.

The types are those of docs/OperatorKernels.md in ONNX Runtime's repository (commit 008eeb96), at opset 18.
"""

import onnx

_REAL = {"FLOAT16", "FLOAT", "DOUBLE"}
_NUMBERS = _REAL | {"INT32", "INT64", "UINT32", "UINT64"}
_BYTES = {"INT8", "UINT8"}
_ANY = _NUMBERS | _BYTES | {"INT16", "UINT16", "BOOL"}
_GROUPS = {
    "Cast Concat ConstantOfShape Expand Flatten Gather GatherElements Identity If Loop Reshape Scan "
    "Shape Size Slice Split Squeeze Transpose Unsqueeze": _ANY,
    "Abs Sign": _ANY - {"BOOL"},
    "Add Div Greater GreaterOrEqual Less LessOrEqual Max Min Mod Mul Sub": _NUMBERS,
    "ArgMax AveragePool BatchNormalization Ceil Conv ConvTranspose Cos Exp Floor Gemm GlobalAveragePool "
    "Log MatMul Reciprocal Relu Round Sigmoid Sin Softmax Sqrt Sum Tanh": _REAL,
    "And Not Or": {"BOOL"},
    "Clip": _REAL | _BYTES | {"INT64", "UINT64"},
    "Equal": _NUMBERS | {"BOOL"},
    "MaxPool": _REAL | _BYTES,
    "Neg": _REAL | {"INT8", "INT16", "INT32", "INT64"},
    "Pad": _REAL | {"BOOL"},
    "Pow ReduceMax ReduceSum Tile": _REAL | {"INT32", "INT64"},
    "Range": {"FLOAT", "DOUBLE", "INT16", "INT32", "INT64"},
    "ReduceMean": _REAL | {"INT32"},
    "ReduceMin": _REAL | _BYTES | {"INT32", "INT64"},
    "Resize": _REAL | {"INT32", "UINT8"},
    "Where": _REAL | {"INT32", "INT64", "UINT8"},
}
KERNELS = {operator: types for names, types in _GROUPS.items() for operator in names.split()}


def without_cuda_kernel(model):
    """Such as {"Clip on INT32"}."""
    return set(_lacking(onnx.shape_inference.infer_shapes(model).graph, {}, {}))


def _lacking(graph, outer, constants):
    constants = constants | {tensor.name: tensor for tensor in graph.initializer}
    values = [*graph.input, *graph.value_info, *graph.output]
    types = outer | {value.name: value.type.tensor_type for value in values}
    types |= {t.name: onnx.TypeProto.Tensor(elem_type=t.data_type) for t in graph.initializer}
    for node in graph.node:
        if node.op_type == "Constant":  # becomes an initializer
            continue
        operand = types[node.input[node.op_type == "Where"]]
        kind = onnx.TensorProto.DataType.Name(operand.elem_type)
        if kind not in KERNELS.get(node.op_type, ()):
            yield f"{node.op_type} on {kind}"
        if node.op_type == "Resize":
            yield from _wrong_resizes(node, kind, operand, constants)
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _lacking(attribute.g, types, constants)


def _wrong_resizes(node, kind, operand, constants):
    """The table does not tell of these: a kernel is chosen, and gives wrong pixels without an error."""
    settings = {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute}
    if settings.get("antialias") and kind in _BYTES:
        yield f"antialiased Resize on {kind}"
    if settings.get("mode") != b"linear":
        return
    # It takes the last two axes for the image's, so the second must keep its size.
    scales, sizes = ([*map(constants.get, node.input), None, None][place] for place in (2, 3))
    channels = operand.shape.dim[1].dim_value if len(operand.shape.dim) > 1 else None
    if (
        1 in settings.get("axes", [])
        or (scales and onnx.numpy_helper.to_array(scales)[1:2].tolist() not in ([], [1]))
        or (sizes and onnx.numpy_helper.to_array(sizes)[1] != channels)
    ):
        yield "linear Resize with channels last"


def host_copies(graph):
    """The nodes that copy between host and device in a graph that ONNX Runtime has placed, at any depth."""
    bodies = [attribute.g for node in graph.node for attribute in node.attribute if attribute.HasField("g")]
    own = [node.name for node in graph.node if "Memcpy" in node.op_type]
    return own + [name for body in bodies for name in host_copies(body)]
