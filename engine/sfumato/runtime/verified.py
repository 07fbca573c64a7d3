"""Checking an ONNX graph against its source, and writing it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib import metadata
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from sfumato.errors import InputError, PluginError
from sfumato.ownership import recording
from sfumato.runtime.format import INPUT, Description, Rgb
from sfumato.runtime.graph import OnnxGraph
from sfumato.runtime.sessions import open_session

TOLERANCE = 1e-3
_HAS_LENGTH = 2  # protobuf's wire type for bytes and messages
_ODD_SIZES = [(1, 1), (2, 7), (37, 1), (61, 203), (333, 212)]


def image_graph() -> tuple[OnnxGraph, str]:
    """A new graph with the input that every exported file has."""
    graph = OnnxGraph()
    return graph, graph.input(INPUT, np.uint8, ["N", "H", "W", 3])


def probes(samples: Sequence[Rgb]) -> list[Rgb]:
    """Batches to compare on: the samples, which share a shape, and two of them at several odd sizes."""
    pair = [PIL.Image.fromarray(image) for image in (samples[0], samples[-1])]
    return [np.stack(samples), *(np.stack([np.asarray(p.resize(size)) for p in pair]) for size in _ODD_SIZES)]


def verify(
    graph: OnnxGraph,
    source: Callable[[Rgb], NDArray[Any]],
    batches: Iterable[Rgb],
    name: str,
    tolerance: float = TOLERANCE,
) -> float:
    """The largest difference between the graph's first output and ``source``; an error if it is too large."""
    try:
        session = open_session(graph.to_model("sfumato").SerializeToString())
    except InputError as error:
        raise PluginError(f"{name} cannot be exported: {error}") from error
    largest = 0.0
    for batch in batches:
        expected = source(batch)
        where = f"on a {batch.shape[2]}x{batch.shape[1]} image"
        try:
            found = session.run(None, {INPUT: batch, **graph.large})[0]
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise PluginError(f"the ONNX form of {name} fails {where}: {error}") from error
        if found.shape != expected.shape:
            raise PluginError(f"the ONNX form of {name} gives shape {found.shape}, not {expected.shape}")
        difference = float(np.abs(found - expected).max())
        if not difference <= tolerance:
            raise PluginError(
                f"the ONNX form of {name} differs from its source by {difference:.2g} {where}; "
                "nothing was written"
            )
        largest = max(largest, difference)
    return largest


def write(graph: OnnxGraph, description: Description, path: Path) -> None:
    provenance = {"sfumato": metadata.version("sfumato"), **_without_folders(description.provenance)}
    model = graph.to_model("sfumato")
    for key, value in description._replace(provenance=provenance).to_metadata().items():
        model.metadata_props.add(key=key, value=value)
    with recording(path) as temporary, temporary.open("wb") as file:
        file.writelines(_serialised(model, graph.large))


def _serialised(model: Any, large: Mapping[str, NDArray[Any]]) -> list[Any]:
    """The parts of a file in which these inputs are constants. Protobuf would copy them three times."""
    import onnx

    def field(number: int, *parts: Any) -> list[Any]:
        return [_varint(number << 3 | _HAS_LENGTH) + _varint(sum(map(len, parts))), *parts]

    constants = []
    for given in [given for given in model.graph.input if given.name in large]:
        array, kind = large[given.name], given.type.tensor_type.elem_type
        head = onnx.TensorProto(name=given.name, dims=array.shape, data_type=kind).SerializeToString()
        content = field(onnx.TensorProto.RAW_DATA_FIELD_NUMBER, array.data.cast("B"))
        constants += field(onnx.GraphProto.INITIALIZER_FIELD_NUMBER, head, *content)
        model.graph.input.remove(given)
    if not constants:
        return [model.SerializeToString()]
    graph = field(onnx.ModelProto.GRAPH_FIELD_NUMBER, model.graph.SerializeToString(), *constants)
    model.ClearField("graph")
    return [model.SerializeToString(), *graph]


def _varint(number: int) -> bytes:
    """Seven bits to a byte, lowest first. The eighth says that more follow."""
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _without_folders(value: Any) -> Any:
    """A file that is passed on must not reveal where its maker keeps things."""
    if isinstance(value, dict):
        return {key: _without_folders(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_folders(item) for item in value]
    return PurePath(value).name if isinstance(value, str) and PurePath(value).is_absolute() else value
