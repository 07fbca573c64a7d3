"""Exporting a detector alone."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sfumato.contracts.detector import Detector
from sfumato.detection.fuzzy_detector import FuzzyDetector
from sfumato.engine import DetectorLike, Engine, default_engine
from sfumato.errors import UsageError
from sfumato.export.c_detector import export_c, no_c_form
from sfumato.fuzzy.system import FuzzySystem
from sfumato.ownership import check_destination
from sfumato.runtime.c_files import is_c
from sfumato.runtime.format import EDGES, Description, Rgb
from sfumato.runtime.graph import OnnxGraph
from sfumato.runtime.tiles import Tiling
from sfumato.runtime.verified import image_graph, probes, verify, write


def export_detector(
    detector: DetectorLike | FuzzySystem,
    path: str | os.PathLike[str],
    /,
    *,
    engine: Engine | None = None,
    settings: Mapping[str, Any] | None = None,
    **parameters: Any,
) -> Path:
    """Write an ONNX file from uint8 RGB ``[N, H, W, 3]`` to float32 edge maps ``[N, H, W]`` in 0..1.

    The detector's parameters are keywords, or entries of ``settings``. Rules that read other channels, or
    that give several maps, classes or an image, have inputs and outputs to match. A path that ends in ``.c``
    gets C for 8-bit grey frames instead, with a header beside it.

    >>> export_detector("fuzzy-sobel", "fuzzy-sobel.onnx").name
    'fuzzy-sobel.onnx'
    """
    path = Path(path)
    name = detector_name(detector)
    engine, parameters = engine or default_engine(), parameters | dict(settings or {})
    source = detector.text if isinstance(detector, FuzzySystem) else detector
    if not isinstance(source, Detector) and engine.library.needs_step(os.fspath(source), parameters):
        if is_c(path):
            raise no_c_form(name)
        return _export_step(engine, {"rules": source, **parameters}, path)
    configured = engine.detector(detector, **parameters)
    if is_c(path):
        return export_c(configured, name, path)
    if isinstance(configured, FuzzyDetector) and not configured.takes_rgb:
        first = configured.output or configured.system.outputs[0].name
        return _export_step(engine, configured.parameters | {"output": first}, path)
    check_destination(path, (".onnx", ".c"), configured.parameters)
    provenance = {
        "detector": {"name": name, "parameters": configured.parameters},
        "tiling": tiling_of(configured)._asdict(),
    }
    task = configured.engine.name_for("edge task")
    write(verified_detector_graph(configured, name), Description(task, [], provenance), path)
    return path


def _export_step(engine: Engine, parameters: Mapping[str, Any], path: Path) -> Path:
    from sfumato.export.rules import export_rules

    return export_rules(engine.create_for("driver of rule bases on images", parameters), path)


def detector_name(detector: DetectorLike | FuzzySystem) -> str:
    return Path(detector).name if isinstance(detector, str | os.PathLike) else type(detector).__name__


def tiling_of(detector: Detector) -> Tiling:
    """A file takes its statistics from whatever it is given, so a detector that has any must run whole."""
    local = detector.measure(np.zeros((8, 8, 3), np.uint8), (slice(None), slice(None))) is None
    return Tiling(detector.halo, detector.alignment) if local else Tiling()


def add_detector(graph: OnnxGraph, rgb: str, detector: Detector, name: str, tables: bool = False) -> str:
    """Without ``tables``, whose error a later stage could magnify, it gives what ``as_exported`` does."""
    edges = (detector if tables else detector.as_exported()).to_onnx(graph, rgb)
    if edges is None:
        raise UsageError(f"the detector {name} has no ONNX form, so it cannot be exported; choose another")
    return edges


def verified_detector_graph(detector: Detector, name: str) -> OnnxGraph:
    graph, rgb = image_graph()
    graph.output(EDGES, add_detector(graph, rgb, detector, name, tables=True), np.float32, ["N", "H", "W"])
    exported = detector.as_exported()

    def source(batch: Rgb) -> NDArray[Any]:
        return np.stack([detector.engine.detect(image, exported) for image in batch])

    verify(graph, source, detector_probes(), name)
    return graph


def detector_probes() -> list[Rgb]:
    """Strong, faint and no contrast in one batch show statistics that leak between images."""
    noise = np.random.default_rng(0).integers(0, 256, (24, 31, 3), np.uint8)
    return probes([noise, np.full_like(noise, 200), noise // 64, noise // 4])
