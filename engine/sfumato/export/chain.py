"""Exporting a chain of image steps and detectors, which may end in a classifier."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sfumato.contracts.component import Component
from sfumato.contracts.detector import Detector
from sfumato.contracts.step import ImageStep
from sfumato.detection.fuzzy_step import FuzzyStep
from sfumato.engine import default_engine
from sfumato.errors import UsageError
from sfumato.execution.stage import Stage
from sfumato.export.detector import add_detector, detector_probes
from sfumato.export.rules import add_outputs
from sfumato.extras import require
from sfumato.images.arrays import Image
from sfumato.images.convert import to_float, to_uint8
from sfumato.ownership import check_destination
from sfumato.prediction.predictor import Predictor
from sfumato.runtime.format import EDGES, FUZZY_SYSTEM, INPUT, PROBABILITIES, Description, Rgb
from sfumato.runtime.graph import OnnxGraph, OnnxImage
from sfumato.runtime.sessions import open_session
from sfumato.runtime.verified import TOLERANCE, image_graph, verify, write

Inputs = Callable[[Rgb], Sequence[Image]]


def export_chain(
    chain: Sequence[Component],
    path: str | os.PathLike[str],
    model: str | os.PathLike[str] | None = None,
    *,
    feeds: Sequence[Sequence[int]] | None = None,
) -> Path:
    """Write one ONNX file from uint8 RGB to a grey image in 0..1 or, with ``model``, to its probabilities.

    Each link is compared with its source on what the exported links before it give, so that a threshold is
    not blamed for a rounding error above it. ``feeds`` has, for each link, the links whose images it takes,
    counted from 1, with 0 for the file's input. By default each takes the one before it.

    >>> engine = sfumato.default_engine()
    >>> export_chain([engine.create("step", "blur"), engine.detector("sobel")], "chain.onnx").name
    'chain.onnx'
    """
    check_destination(path := Path(path), reads=[model, *(link.parameters for link in chain)])
    if not chain and model is None:
        raise UsageError("there is nothing to export; name a step or a model")
    engine = chain[0].engine if chain else default_engine()
    feeds = feeds or [[place] for place in range(len(chain))]
    results: list[Inputs] = [list]
    for length, link in enumerate(chain, 1):
        graph, image = _graph_of(chain[:length], feeds)
        graph.output(EDGES, image.unit(graph), np.float32, None)
        source = partial(_applied, link, [results[place] for place in feeds[length - 1]])
        # Rules round to 8 bits once, at the end, where a float's last digit can decide.
        rounds = isinstance(link, FuzzyStep) and link.kind == "image" and image.eight_bit
        verify(graph, source, detector_probes(), type(link).__name__, TOLERANCE + rounds / 255)
        session = open_session(graph.to_model("chain").SerializeToString())
        results.append(partial(_outputs, session, image.eight_bit))
    graph, image = _graph_of(chain, feeds)
    steps = [{"name": type(link).__name__, "parameters": link.parameters} for link in chain]
    if (
        model is None
        and isinstance(last := chain[-1], FuzzyStep)
        and (last.kind != "maps" or image.channels > 1)
    ):
        names = add_outputs(graph, last, image)
        write(graph, Description(FUZZY_SYSTEM, names, {"chain": steps, "classes": last.classes}), path)
        return path
    if model is None:
        if image.channels != 1:
            raise UsageError("an exported chain must end in a grey image or a classifier; add a detector")
        graph.output(EDGES, image.unit(graph), np.float32, ["N", "H", "W"])
        write(graph, Description(engine.name_for("edge task"), [], {"chain": steps}), path)
        return path
    predictor = Predictor(model, "cpu", engine=engine)
    if not predictor.task_plugin.stratified:
        raise UsageError(f"{model} is not a classifier, so it cannot end a chain")
    network = require("onnx", "cpu", "Exporting to ONNX").load(model)
    graph.output(
        PROBABILITIES, graph.embed(network, image.rgb(graph)), np.float32, ["N", len(predictor.labels)]
    )
    verify(
        graph,
        lambda batch: np.stack(list(predictor.outputs(results[-1](batch)))),
        detector_probes(),
        Path(model).name,
    )
    write(graph, Description(predictor.task, predictor.labels, predictor.provenance | {"chain": steps}), path)
    return path


def _graph_of(chain: Sequence[Component], feeds: Sequence[Sequence[int]]) -> tuple[OnnxGraph, OnnxImage]:
    graph, rgb = image_graph()
    images = [first := OnnxImage(graph.cast(rgb, np.float32), channels=3, eight_bit=True)]
    for link, places in zip(chain, feeds, strict=False):
        name, (image, *others) = type(link).__name__, (images[place] for place in places)
        if isinstance(link, Detector):
            if not image.eight_bit:
                raise UsageError(f"{name} follows another detector, but its ONNX form takes 8-bit images")
            edges = add_detector(graph, rgb if image is first else image.rgb(graph), link, name, True)
            images.append(OnnxImage.of_plane(graph, edges, eight_bit=False))
        elif isinstance(link, ImageStep) and (result := link.to_onnx(graph, image, *others)):
            images.append(result)
        else:
            raise UsageError(
                f"the step {name} has no ONNX form with these parameters, so it cannot be exported"
            )
    return graph, images[-1]


def _applied(link: Component, inputs: Sequence[Inputs], batch: Rgb) -> NDArray[Any]:
    """Several maps are channels, as they are in ONNX."""
    stage = Stage("", link.as_exported() if isinstance(link, Detector | FuzzyStep) else link)
    results = []
    for images in zip(*(source(batch) for source in inputs), strict=True):
        made = [to_float(image) for image in stage.apply_all(list(images)).values()]
        results.append(made[0] if len(made) == 1 else np.dstack(made))
    return np.stack(results)


def _outputs(session: Any, eight_bit: bool, batch: Rgb) -> list[Image]:
    return [to_uint8(image) if eight_bit else image for image in session.run(None, {INPUT: batch})[0]]
