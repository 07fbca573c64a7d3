"""From an exported file to one for a single size, in the plain operators that other runtimes have."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from sfumato.errors import InputError, PluginError, UsageError
from sfumato.export.tflite import Feed, to_tflite
from sfumato.extras import require
from sfumato.fuzzy.system import FuzzySystem, output_scale, rows_at
from sfumato.ownership import check_destination, recording
from sfumato.runtime.format import Description
from sfumato.runtime.graph import Additions, OnnxGraph
from sfumato.runtime.inputs import InputForm
from sfumato.runtime.resizing import resize_weights
from sfumato.runtime.sessions import fixed_size, open_session
from sfumato.runtime.verified import TOLERANCE

if TYPE_CHECKING:
    import onnx

SUFFIXES = (".onnx", ".tflite")
_MAX_PIXELS = 8192 * 8192
_BRANCHING = ("If", "Loop", "Scan")
# A sum in another order can round to the next of 256 levels, and later layers carry that on.
_INT8_TOLERANCE = 0.05
_BLOCK, _ROWS = 12, 4096


def export_fixed(
    model: str | os.PathLike[str], path: str | os.PathLike[str], size: tuple[int, int] | None = None
) -> Path:
    """Write the ONNX file ``model`` again for one image of ``size``, which is (width, height).

    The result has fixed shapes, folded constants, no float64 and no branch or loop. A ``path`` that ends in
    ``.tflite`` gets a file for LiteRT. Rules on numbers get width x height rows.

    >>> any_size = sfumato.export_detector("sobel", "any-size.onnx")
    >>> sfumato.Predictor(export_fixed(any_size, "fixed.onnx", (64, 48))).size
    (64, 48)
    """
    model, path = Path(model), Path(path)
    check_destination(path, SUFFIXES, [model])
    if not model.is_file():
        raise InputError(f"{model}: no such model file")
    source = open_session(model)
    description = Description.from_metadata(source.get_modelmeta().custom_metadata_map, model)
    shapes = _shapes(source, size, model.name)
    onnx = require("onnx", "cpu", "Exporting to ONNX")
    fixed = _fixed(onnx.load(model), shapes)
    whole = {key: fact for key, fact in description.provenance.items() if key != "tiling"}
    onnx.helper.set_model_props(fixed, description._replace(provenance=whole).to_metadata())
    feeds = list(_probes(source, shapes, description))
    answers = [source.run(None, feed) for feed in feeds]
    content = fixed.SerializeToString()
    session = open_session(content)
    single = [{name: _single(array) for name, array in feed.items()} for feed in feeds]
    rounds = any(node.op_type == "QuantizeLinear" for node in fixed.graph.node)
    compare = partial(_compare, answers, _INT8_TOLERANCE if rounds else TOLERANCE)
    if _takes_rows(shapes):
        compare = partial(_compare_rows, answers, _system(description))
    compare("at a fixed size", [session.run(None, feed) for feed in single])
    if is_tflite(path):
        content = to_tflite(fixed, single, partial(compare, "on LiteRT"))
    with recording(path) as temporary:
        temporary.write_bytes(content)
    return path


def is_tflite(path: Path) -> bool:
    return path.suffix.lower() == ".tflite"


@contextmanager
def fixed_afterwards(path: Path, size: tuple[int, int] | None) -> Iterator[Path]:
    """Where to export a file of any size, so that ``path`` gets it at ``size``, if it needs one."""
    if size is None and not is_tflite(path):
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="sfumato-") as folder:
        yield (any_size := Path(folder, path.with_suffix(".onnx").name))
        export_fixed(any_size, path, size)


def _shapes(session: Any, size: tuple[int, int] | None, name: str) -> dict[str, list[int]]:
    given = {tensor.name: tensor.shape for tensor in session.get_inputs()}
    first = next(iter(given.values()))
    if isinstance(first[0], int):
        if size not in (None, own := fixed_size(session) or (first[0], 1)):
            raise UsageError(
                f"{name} is fixed at {own[0]}x{own[1]}; start from the file that it was made from"
            )
        return given
    if size is None and len(first) == 1:
        size = 1, 1
    if size is None:
        raise UsageError("the file must be for one size of image; add --size WxH, such as --size 640x480")
    if min(size) < 1 or size[0] * size[1] > _MAX_PIXELS:
        raise UsageError(f"the size must be from 1x1 to {_MAX_PIXELS:,} pixels, not {size[0]}x{size[1]}")
    if len(first) == 1:
        return {tensor: [size[0] * size[1]] for tensor in given}
    return {tensor: [1, size[1], size[0], *shape[3:]] for tensor, shape in given.items()}


def _fixed(model: "onnx.ModelProto", shapes: dict[str, list[int]]) -> "onnx.ModelProto":
    import onnx

    slim = require("onnxslim", "cpu", "Exporting at a fixed size").slim
    for tensor in model.graph.input:
        for side, length in zip(tensor.type.tensor_type.shape.dim, shapes[tensor.name], strict=True):
            side.dim_value = length
    for tensor in model.graph.output:
        tensor.type.tensor_type.ClearField("shape")
    del model.graph.value_info[:]
    _to_float32(model.graph)
    model = slim(model)
    if _replace_odd_operators(model.graph):
        model = slim(model)
    if left := [node.op_type for node in model.graph.node if node.op_type in _BRANCHING]:
        raise UsageError(
            f"this needs ONNX's {left[0]}, which is no plain operator; "
            "export it for ONNX Runtime, without --size"
        )
    return onnx.shape_inference.infer_shapes(model, data_prop=True)


def _to_float32(graph: "onnx.GraphProto") -> None:
    from onnx import TensorProto, numpy_helper

    for tensor in graph.initializer:
        if tensor.data_type == TensorProto.DOUBLE:
            tensor.CopyFrom(numpy_helper.from_array(_single(numpy_helper.to_array(tensor)), tensor.name))
    for value in (*graph.input, *graph.output, *graph.value_info):
        if value.type.tensor_type.elem_type == TensorProto.DOUBLE:
            value.type.tensor_type.elem_type = TensorProto.FLOAT
    for node in graph.node:
        for attribute in node.attribute:
            if node.op_type == "Cast" and attribute.name == "to" and attribute.i == TensorProto.DOUBLE:
                attribute.i = TensorProto.FLOAT
            if attribute.HasField("g"):
                _to_float32(attribute.g)


def _single(array: NDArray[Any]) -> NDArray[Any]:
    if array.dtype != np.float64:
        return array
    limits = np.finfo(np.float32)
    return np.where(np.isinf(array), array, np.clip(array, limits.min, limits.max)).astype(np.float32)


def _replace_odd_operators(graph: "onnx.GraphProto") -> bool:
    """Other runtimes refuse these or, like a reversed Slice and some forms of Resize, get them wrong."""
    from onnx import TensorProto, helper, numpy_helper

    constants = {tensor.name: tensor for tensor in graph.initializer}
    kinds = {value.name: value.type.tensor_type for value in (*graph.input, *graph.value_info, *graph.output)}
    shapes = {name: [side.dim_value for side in kind.shape.dim] for name, kind in kinds.items()}
    eight_bit = {name for name, kind in kinds.items() if kind.elem_type == TensorProto.UINT8}
    products = {node.output[0] for node in graph.node if node.op_type in ("Gemm", "MatMul")}
    dense = {
        n.output[0]: n.input[0]
        for n in graph.node
        if n.op_type == "QuantizeLinear" and n.input[0] in products
    }
    added, replaced = Additions("fixed"), False
    for node in graph.node:
        tensor = node.input[0] if node.input else ""
        if node.op_type == "Resize" and _settings(node).get("antialias"):
            tensor = _as_products(added, tensor, shapes[tensor], shapes[node.output[0]], tensor in eight_bit)
        elif node.op_type == "Resize" and shapes[tensor][1] != (new := shapes[node.output[0]])[1]:
            planes = added.op("Transpose", tensor, perm=[0, 3, 1, 2])
            planes = added.op("Resize", planes, "", "", [new[0], new[3], new[1], new[2]], **_settings(node))
            tensor = added.op("Transpose", planes, perm=[0, 2, 3, 1])
        elif node.op_type == "Pad" and len(node.input) == 4:  # LiteRT's converter knows no axes.
            pads, axes = (numpy_helper.to_array(constants[name]) for name in node.input[1::2])
            on_all = np.zeros((2, len(shapes[tensor])), np.int64)
            on_all[:, axes] = pads.reshape(2, -1)
            tensor = added.op("Pad", tensor, on_all.ravel(), node.input[2], **_settings(node))
        elif node.op_type == "DequantizeLinear" and tensor in dense:  # OpenCV fails on the pair.
            scale, zero = (np.float32(numpy_helper.to_array(constants[name])) for name in node.input[1:])
            levels = added.op("Round", added.op("Div", dense[tensor], scale))
            tensor = added.op("Mul", added.op("Clip", levels, -zero, 255 - zero), scale)
        elif node.op_type == "ReverseSequence":
            length = shapes[tensor][axis := _settings(node).get("time_axis", 0)]
            if (numpy_helper.to_array(constants[node.input[1]]) == length).all():
                tensor = added.op("Gather", tensor, np.arange(length)[::-1], axis=axis)
        elif node.op_type == "Slice" and len(node.input) == 5 and set(node.input[1:]) <= constants.keys():
            bounds = [numpy_helper.to_array(constants[name]).tolist() for name in node.input[1:]]
            if min(bounds[3]) < 0:
                for start, stop, axis, step in zip(*bounds, strict=True):
                    places = np.arange(length := shapes[node.input[0]][axis])[start:stop:step]
                    if step < 0 or len(places) < length:
                        tensor = added.op("Gather", tensor, places, axis=axis)
        if node.input and tensor != node.input[0]:
            added.nodes.append(helper.make_node("Identity", [tensor], node.output))
            replaced = True
        else:
            added.nodes.append(type(node).FromString(node.SerializeToString()))
    del graph.node[:]
    graph.node.extend(added.nodes)
    graph.initializer.extend(added.initializers)
    return replaced


def _settings(node: "onnx.NodeProto") -> dict[str, Any]:
    from onnx import helper

    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def _as_products(graph: OnnxGraph, planes: str, old: list[int], new: list[int], eight_bit: bool) -> str:
    """Resize ``[N, C, H, W]``. ONNX Runtime rounds uint8 after the pass across, and after the pass down."""

    def rounded(tensor: str) -> str:
        return graph.op("Floor", graph.op("Add", tensor, np.float32(0.5001))) if eight_bit else tensor

    down, across = (resize_weights(graph, graph.constant(old[axis]), new[axis]) for axis in (2, 3))
    narrow = graph.op("MatMul", graph.cast(planes, np.float32), graph.op("Transpose", across, perm=[1, 0]))
    result = rounded(graph.op("MatMul", down, rounded(narrow)))
    return graph.cast(result, np.uint8) if eight_bit else result


def _takes_rows(shapes: dict[str, list[int]]) -> bool:
    return all(len(shape) == 1 for shape in shapes.values())


def _system(description: Description) -> FuzzySystem:
    return FuzzySystem.load(description.provenance["rules"])


def _probes(session: Any, shapes: dict[str, list[int]], description: Description) -> Iterator[Feed]:
    """For images, smooth colours and the same with noise. For rules on numbers, rows across the ranges."""
    rng, form = np.random.default_rng(0), InputForm.of(description.provenance, "the model")
    kinds = {tensor.name: tensor.type for tensor in session.get_inputs()}
    if _takes_rows(shapes):
        system, (count,) = _system(description), next(iter(shapes.values()))
        for shares in rng.uniform(0, 1, (1 + _ROWS // count, len(shapes), count)):
            rows = rows_at(system, shares)
            yield {
                name: rows[name] if kinds[name] == "tensor(double)" else _single(rows[name]) for name in rows
            }
        return
    for noise in (0, 32):
        feed: Feed = {}
        for name, (_, height, width, *channels) in shapes.items():
            colours = rng.integers(0, 224, (height // _BLOCK + 2, width // _BLOCK + 2, 3), np.uint8)
            rgb = np.asarray(PIL.Image.fromarray(colours).resize((width, height)))[np.newaxis].clip(0, 223)
            rgb = rgb + rng.integers(0, noise + 1, rgb.shape, np.uint8)
            if kinds[name] == "tensor(uint8)":
                feed[name] = rgb
            elif form and form.ranges:
                feed[name] = form.probe(rgb)
            else:
                planes = rgb[..., np.arange(channels[0]) % 3] if channels else rgb[..., 0]
                feed[name] = np.ascontiguousarray(planes / np.float32(255))
        yield feed


def _compare_rows(
    expected: list[list[NDArray[Any]]], system: FuzzySystem, where: str, found: list[list[NDArray[Any]]]
) -> None:
    for output, new, old in zip(system.outputs, np.hstack(found), np.hstack(expected), strict=True):
        if not np.allclose(new, old, rtol=0, atol=TOLERANCE * output_scale(output, old), equal_nan=True):
            raise UsageError(
                f"{where}, which is in float32, the output {output.name!r} is off by more than "
                f"{TOLERANCE:g} of its range; export it as .c, or as .onnx without --size"
            )


def _compare(
    expected: list[list[NDArray[Any]]], tolerance: float, where: str, found: list[list[NDArray[Any]]]
) -> None:
    for ours, theirs in zip(zip(*found, strict=True), zip(*expected, strict=True), strict=True):
        new, old = np.array(ours, np.float64), np.array(theirs, np.float64)
        # An image is rounded to whole levels, and other outputs can be in their own units.
        scale = max(1, np.abs(old[np.isfinite(old)]).max(initial=0))
        allowed = 1 if theirs[0].dtype == np.uint8 and old.ndim == 5 else tolerance * scale
        if new.shape != old.shape:
            raise PluginError(f"{where}, the file gives shape {new.shape[1:]}, not {old.shape[1:]}")
        if not np.allclose(new, old, rtol=0, atol=allowed, equal_nan=True):
            error = np.abs(new - old).max()
            raise PluginError(
                f"{where}, the file differs from its source by {error:.2g}; nothing was written"
            )
