"""Exporting a rule base over pixels that takes or gives more than a detector does."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sfumato.contracts.applying import apply_step
from sfumato.detection.fuzzy_step import FuzzyStep
from sfumato.detection.plane_rules import BLACK_TO_WHITE
from sfumato.errors import PluginError, UsageError
from sfumato.export.detector import detector_probes
from sfumato.images.channels import RGB, numbered, with_channels
from sfumato.ownership import check_destination
from sfumato.runtime.format import FUZZY_SYSTEM, INPUT, Description, Rgb
from sfumato.runtime.graph import OnnxGraph, OnnxImage, Shape
from sfumato.runtime.sessions import open_session
from sfumato.runtime.verified import TOLERANCE, write


def export_rules(step: FuzzyStep, path: Path) -> Path:
    """The file takes uint8 RGB or, for other channels, float32 ``[N, H, W, C]``, whose names it records.

    An input with an image of its own takes float32 ``[N, H, W]``.
    """
    check_destination(path, reads=step.parameters)
    graph, layouts = OnnxGraph(), _layouts(step)
    images = []
    for name, channels in layouts.items():
        shape: Shape = ["N", "H", "W", len(channels)] if channels else ["N", "H", "W"]
        tensor = graph.cast(graph.input(name, np.uint8 if channels == RGB else np.float32, shape), np.float32)
        images.append(
            OnnxImage(tensor, len(channels), channels == RGB)
            if channels
            else OnnxImage.of_plane(graph, tensor, False)
        )
    result = step.onnx_form(graph, images, tuple(channels or ("",) for channels in layouts.values()))
    names = add_outputs(graph, step, result)
    session = open_session(graph.to_model("sfumato").SerializeToString())
    exact, ends = step.as_exported(), _numbers(step)
    for batch in detector_probes():
        given = {
            name: _probe(batch, channels, turn, ends) for turn, (name, channels) in enumerate(layouts.items())
        }
        found = np.concatenate([o.reshape(*batch.shape[:3], -1) for o in session.run(None, given)], axis=3)
        for index, answer in enumerate(found):
            pictures = [
                with_channels(given[n][index], c) if c else given[n][index] for n, c in layouts.items()
            ]
            _compare(step, answer, np.dstack(list(apply_step(exact, pictures).values())))
    provenance = {
        "rules": step.system.text,
        "parameters": step.parameters,
        "channels": layouts,
        "classes": step.classes,
    }
    write(graph, Description(FUZZY_SYSTEM, names, provenance), path)
    return path


def add_outputs(graph: OnnxGraph, step: FuzzyStep, result: OnnxImage) -> list[str]:
    """Each map under its output's name, or "classes", or "result" with the image's channels last."""
    dtype, shape = np.uint8 if result.eight_bit else np.float32, ["N", "H", "W"]
    tensor = graph.cast(result.tensor, dtype)
    if step.kind == "image":
        graph.output("result", tensor, dtype, [*shape, result.channels])
        return ["result"]
    names = step.used_outputs if step.kind == "maps" else ["classes"]
    for place, name in enumerate(names):
        if name in (value.name for value in graph.inputs):
            raise UsageError(f"the output {name!r} has the name of the file's input; rename it")
        graph.output(name, graph.op("Gather", tensor, np.int64(place), axis=3), dtype, shape)
    return names


def _layouts(step: FuzzyStep) -> dict[str, tuple[str, ...]]:
    """Each input of the file with its channels, which are none for a grey image."""
    layouts: dict[str, tuple[str, ...]] = {}
    for place, name in enumerate(step.image_names or [INPUT]):
        keys = [channel.key for channel in step.on_planes(()).channels if channel.image == place]
        if name in step.system.input_names and step.image_names and not step.features:
            layouts[name] = ()
        elif all(key is None or key in RGB for key in keys):
            layouts[name] = RGB
        elif None in keys or len({type(key) for key in keys}) > 1:
            raise UsageError("to be exported, rules must give all their channels by name, or all by number")
        else:
            numbers = [key for key in keys if isinstance(key, int)]
            layouts[name] = numbered(max(numbers) + 1) if numbers else tuple(map(str, keys))
    return layouts


def _numbers(step: FuzzyStep) -> tuple[float, float]:
    """What floats are to span, so that they exercise the rules: 0..1, unless all are in their own numbers."""
    response = step.on_planes(()).responses[0]
    for variable, feature in zip(response.inputs, response.features, strict=True):
        if not feature.channel or variable.period or variable.range in BLACK_TO_WHITE:
            return 0, 1
    return min(v.range[0] for v in response.inputs), max(v.range[1] for v in response.inputs)


def _probe(batch: Rgb, channels: tuple[str, ...], turn: int, ends: tuple[float, float]) -> NDArray[Any]:
    if channels == RGB:
        return batch
    planes = [
        np.roll(batch[..., place % 3], place // 3 + turn, axis=2) for place in range(len(channels) or 1)
    ]
    shares = (np.stack(planes, axis=3) if channels else planes[0]) / 255
    return np.asarray(ends[0] + shares * (ends[1] - ends[0]), np.float32)


def _compare(step: FuzzyStep, found: NDArray[Any], expected: NDArray[Any]) -> None:
    allowed = 1 if step.kind == "image" and found.dtype == np.uint8 else TOLERANCE
    difference = (
        np.abs(found - expected.astype(np.float32)).max() if found.shape == expected.shape else np.inf
    )
    if not difference <= allowed:
        raise PluginError(
            f"the ONNX form of the rules differs from its source by {difference:.2g}; nothing was written"
        )
