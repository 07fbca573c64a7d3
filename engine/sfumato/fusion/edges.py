"""Fitting, scoring and storing a fusion of edge detectors."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from sfumato.blocks.measure import FuzzyMeasure
from sfumato.datasets.dataset import Dataset, Examples, LoadOptions
from sfumato.engine import Engine
from sfumato.errors import UsageError
from sfumato.evaluation.benchmark import EdgeBenchmark
from sfumato.evaluation.edge_scores import EdgeScores
from sfumato.export.detector import tiling_of, verified_detector_graph
from sfumato.fusion.detector import FusedDetector
from sfumato.fusion.sources import Source
from sfumato.ownership import check_destination
from sfumato.runtime.format import Description
from sfumato.runtime.verified import image_graph, write
from sfumato.trained_file import Header, write_trained
from sfumato.training.detector_learner import stored_detector


class EdgeFusion:
    headline, suffixes = "ods", (".npz", ".onnx")

    def __init__(self, sources: Sequence[Source], engine: Engine, thresholds: int) -> None:
        self._sources = sources
        self._benchmark = EdgeBenchmark.configure({"thresholds": thresholds, "polarity": "bright"})
        self.task_name = engine.name_for("edge task")
        self.task = engine.create_for("edge task")
        self._plugin = engine.name_for("fusion of detectors")
        self.detector: FusedDetector = engine.untrained(
            self._plugin, {"sources": [s.written for s in sources]}
        )
        self.seen = self.detector.seen

    def check_output(self, path: Path) -> None:
        check_destination(path, self.suffixes)
        if path.suffix.lower() == ".onnx":
            for name, detector in self.detector.detectors.items():
                if detector.to_onnx(*image_graph()) is None:
                    raise UsageError(f"the detector {name} has no ONNX form; write the fusion to a .npz file")

    def dataset(self, data: Any, options: LoadOptions) -> Dataset:
        found: Dataset = self.task.dataset(data, options)
        return found

    def fit(self, part: Dataset) -> FuzzyMeasure:
        arrays, parameters = (
            self.detector.fit(Examples(part), 0),
            {"sources": list(map(self._stored, self._sources))},
        )
        self.detector = stored_detector(self._plugin, self.detector, parameters, arrays, {})
        measure: FuzzyMeasure = self.detector.fuzzy_measure
        return measure

    def score(self, part: Dataset) -> list[dict[str, Any]]:
        scores = defaultdict(list)
        for name, image, boundaries in Examples(part):
            maps = self.detector.maps(image)
            for row, edges in enumerate([*maps, np.minimum(maps.mean(axis=0), 1), self.detector.fused(maps)]):
                scores[row].append(self._benchmark.score(edges, boundaries, name))
        return [{"ods": s.ods, "ois": s.ois, "ap": s.ap} for s in map(EdgeScores, scores.values())]

    def write(self, path: Path, notes: Mapping[str, Any]) -> None:
        if path.suffix.lower() == ".onnx":
            description = Description(
                self.task_name, [], {**notes, "tiling": tiling_of(self.detector)._asdict()}
            )
            write(verified_detector_graph(self.detector, self._plugin), description, path)
        else:
            header, arrays = self.detector.trained
            training = {**notes, "sfumato": metadata.version("sfumato")}
            write_trained(path, Header(header.version, self._plugin, header.parameters, training), arrays)

    def _stored(self, source: Source) -> dict[str, Any]:
        """A file that is passed on must not reveal where its maker keeps things."""
        files = {key: Path(path).name for key, path in self.detector.files_of(source).items()}
        return Source(source.name, files.pop("use", source.use), source.settings | files).written
