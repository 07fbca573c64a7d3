"""Fitting, scoring and storing a fusion of edge detectors."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from sfumato.blocks.measure import FuzzyMeasure
from sfumato.contracts.detector import UNTRAINED, Example
from sfumato.detection.trained_file import FORMAT_VERSION, Header, write_trained
from sfumato.engine import Engine
from sfumato.errors import UsageError
from sfumato.evaluation.benchmark import EdgeBenchmark
from sfumato.evaluation.edge_scores import EdgeScores
from sfumato.export.detector import tiling_of, verified_detector_graph
from sfumato.export.verified import image_graph, write
from sfumato.fusion.data import Data, Item, Part, pairs_of
from sfumato.fusion.detector import FusedDetector
from sfumato.fusion.sources import Source
from sfumato.ownership import check_destination
from sfumato.runtime.format import Description
from sfumato.training.detectors import temporary_file
from sfumato.truth.boundaries import read_boundaries

PLUGIN = "choquet-fusion"


class EdgeFusion:
    task, headline, suffixes = "edges", "ods", (".npz", ".onnx")

    def __init__(self, sources: Sequence[Source], engine: Engine, thresholds: int) -> None:
        self._sources, self._engine = sources, engine
        self._benchmark = EdgeBenchmark.configure({"thresholds": thresholds, "polarity": "bright"})
        settings = {"sources": [source.written for source in sources], "weights": UNTRAINED}
        self.detector: FusedDetector = engine.create("detector", PLUGIN, settings)

    def check_output(self, path: Path) -> None:
        check_destination(path, self.suffixes)
        if path.suffix.lower() == ".onnx":
            for name, detector in self.detector.detectors.items():
                if detector.to_onnx(*image_graph()) is None:
                    raise UsageError(f"the detector {name} has no ONNX form; write the fusion to a .npz file")

    def items(self, data: Data, max_pixels: int) -> list[Item]:
        return [
            Item(pair.image, pair.split, partial(read_boundaries, pair.truth, max_pixels=max_pixels))
            for pair in pairs_of(data, people=True)
        ]

    def fit(self, part: Part) -> FuzzyMeasure:
        arrays = self.detector.fit((Example(*example) for example in part.examples()), 0)
        # Graphs and workers rebuild a detector from its parameters, so what it learned must be in a file.
        path, sources = temporary_file(), list(map(self._stored, self._sources))
        write_trained(path, Header(FORMAT_VERSION, PLUGIN, {"sources": sources}, {}), arrays)
        self.detector = self._engine.configure(FusedDetector, {"weights": path}, PLUGIN)
        return self.detector.fuzzy_measure

    def score(self, part: Part) -> list[dict[str, Any]]:
        scores = defaultdict(list)
        for name, image, people in part.examples():
            maps = self.detector.maps(image)
            for row, edges in enumerate([*maps, np.minimum(maps.mean(axis=0), 1), self.detector.fused(maps)]):
                scores[row].append(self._benchmark.score(edges, people, name))
        return [{"ods": s.ods, "ois": s.ois, "ap": s.ap} for s in map(EdgeScores, scores.values())]

    def write(self, path: Path, notes: Mapping[str, Any]) -> None:
        if path.suffix.lower() == ".onnx":
            description = Description("edges", [], {**notes, "tiling": tiling_of(self.detector)._asdict()})
            write(verified_detector_graph(self.detector, PLUGIN), description, path)
        else:
            header, arrays = self.detector.trained
            training = {**notes, "sfumato": metadata.version("sfumato")}
            write_trained(path, Header(header.version, PLUGIN, header.parameters, training), arrays)

    def _stored(self, source: Source) -> dict[str, Any]:
        """A file that is passed on must not reveal where its maker keeps things."""
        files = {key: Path(path).name for key, path in self.detector.files_of(source).items()}
        return Source(source.name, files.pop("use", source.use), source.settings | files).written
