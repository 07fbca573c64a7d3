"""From a file of fixed size to LiteRT's format, through onnx2tf."""

import copy
import io
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from sfumato.errors import MissingExtraError, PluginError
from sfumato.extras import require

if TYPE_CHECKING:
    import onnx

Feed = dict[str, NDArray[Any]]


def to_tflite(
    model: "onnx.ModelProto", feeds: Sequence[Feed], check: Callable[[list[list[NDArray[Any]]]], None]
) -> bytes:
    """With the same inputs and outputs. ``check`` raises if LiteRT's outputs for the feeds are wrong."""
    names, errors = [output.name for output in model.graph.output], []
    for form in _forms(model):
        try:
            content = _converted(form)
            check(_run(content, feeds, names))
            return content
        except PluginError as error:
            errors.append(error)
    raise errors[0]


def _forms(model: "onnx.ModelProto") -> Iterator["onnx.ModelProto"]:
    """The converter drops some last Transposes to channels last. A node that changes nothing keeps them."""
    from onnx import helper, numpy_helper

    yield model
    output = model.graph.output[0]
    if len(sides := output.type.tensor_type.shape.dim) != 4:
        return
    endings: list[tuple[str, NDArray[Any], dict[str, Any]]] = [
        ("Max", np.array(np.finfo(np.float32).min), {}),
        ("Gather", np.arange(sides[3].dim_value), {"axis": 3}),
    ]
    for operator, constant, attributes in endings:
        graph = (form := copy.deepcopy(model)).graph
        last = next(node for node in graph.node if output.name in node.output)
        graph.value_info.add().CopyFrom(output)
        last.output[0] = graph.value_info[-1].name = "unended"
        graph.initializer.append(numpy_helper.from_array(constant, "ending"))
        graph.node.append(
            helper.make_node(operator, ["unended", "ending"], [output.name], "end", **attributes)
        )
        yield form


def _converted(model: "onnx.ModelProto") -> bytes:
    if sys.version_info < (3, 12):
        raise MissingExtraError(
            "a .tflite file needs the tflite extra, whose converter needs Python 3.12 or later.\n"
            "Export an .onnx file here, and convert it there with 'sfumato export MODEL.onnx -o NAME.tflite'"
        )
    convert = require("onnx2tf", "tflite", "Writing a .tflite file").convert
    with tempfile.TemporaryDirectory(prefix="sfumato-") as folder:
        (source := Path(folder, "model.onnx")).write_bytes(model.SerializeToString())
        try:
            with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
                convert(
                    input_onnx_file_path=str(source),
                    output_folder_path=folder,
                    keep_shape_absolutely_input_names=[tensor.name for tensor in model.graph.input],
                    tflite_backend="flatbuffer_direct",
                    not_use_onnxsim=True,
                    verbosity="error",
                )
            return Path(folder, "model_float32.tflite").read_bytes()
        except (Exception, SystemExit) as error:  # It has no class of errors, and exits on some.
            raise PluginError(f"onnx2tf cannot convert it: {' '.join(str(error).split())[:300]}") from error


def _run(content: bytes, feeds: Sequence[Feed], outputs: list[str]) -> list[list[NDArray[Any]]]:
    litert = require("ai_edge_litert.interpreter", "tflite", "Writing a .tflite file")
    try:
        run = litert.Interpreter(model_content=content).get_signature_runner()
        return [[found[name] for name in outputs] for found in (run(**feed) for feed in feeds)]
    except (KeyError, RuntimeError, ValueError) as error:
        raise PluginError(f"LiteRT cannot run it: {' '.join(str(error).split())[:300]}") from error
