"""Fitting, scoring and storing a fusion of classifiers or of segmenters. One measure serves all classes."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sfumato.blocks.measure import FuzzyMeasure, MeasureFit
from sfumato.contracts.task import likeliest
from sfumato.datasets.class_map import VOID
from sfumato.datasets.dataset import Dataset, Examples, LoadOptions, refuse
from sfumato.datasets.seen import SeenPictures
from sfumato.errors import InputError, UsageError
from sfumato.evaluation.classes import score_classes
from sfumato.evaluation.overlap import overlap, score_overlaps
from sfumato.export.detector import detector_probes
from sfumato.extras import require
from sfumato.fusion.onnx_form import add_choquet, common_tiling
from sfumato.ownership import check_destination
from sfumato.prediction.predictor import Predictor
from sfumato.runtime.format import Description, Rgb, to_rgb
from sfumato.runtime.tiles import Tiling
from sfumato.runtime.verified import image_graph, verify, write

Shares = NDArray[np.float32]

# Where sure sources disagree, every class can come out at 0. This leaves them in the mean's proportions.
_MEAN_SHARE = np.float32(1e-6)


class ClassFusion:
    headline: str
    axes: tuple[str, ...]
    """Those of one image's probabilities, before the classes."""
    suffixes = (".onnx",)

    def __init__(self, predictors: Mapping[str, Predictor]) -> None:
        self._names, self._predictors = list(predictors), list(predictors.values())
        first = self._predictors[0]
        self.task_name, self.task = first.task, first.task_plugin
        self.labels, self.levels = first.labels, first.levels
        self.seen = SeenPictures.union(
            SeenPictures.from_provenance(one.provenance) for one in self._predictors
        )
        for other in self._predictors:
            if odd := sorted(set(other.labels) ^ set(self.labels)):
                raise UsageError(
                    f"{first.path} and {other.path} must have the same classes, but only one has {odd[0]!r}"
                )
            if other.form:
                raise UsageError(
                    f"{other.path} takes channels of its own; only models of grey or RGB are fused"
                )
            if other.levels != self.levels:
                raise UsageError(
                    f"{first.path} and {other.path} learned from images with another black and white, so one "
                    "file cannot feed both; train them on the same data"
                )
        self._columns = [np.array([p.labels.index(label) for label in self.labels]) for p in self._predictors]
        self._contents = [predictor.path.read_bytes() for predictor in self._predictors]

    def check_output(self, path: Path) -> None:
        check_destination(path)

    def dataset(self, data: Any, options: LoadOptions) -> Dataset:
        dataset = replace(self.task.dataset(data, options), levels=self.levels).checked()
        self.task = self.task.meeting(dataset)
        return dataset

    def shares(self, rgb: Rgb) -> Shares:
        """The sources' probabilities, ``[sources, ..., classes]``."""
        pairs = zip(self._predictors, self._columns, strict=True)
        return np.stack([predictor.predict([rgb]).probabilities[0].take(at, -1) for predictor, at in pairs])

    def fused(self, shares: Shares) -> Shares:
        support = self.measure.choquet(shares, axis=0) + _MEAN_SHARE * shares.sum(axis=0)
        return np.asarray(support / support.sum(axis=-1, keepdims=True))

    def fit(self, part: Dataset) -> FuzzyMeasure:
        fit, seen = MeasureFit(len(self._names)), set()
        for rgb, truth in self._examples(part):
            shares, wanted = self.shares(rgb), np.equal.outer(truth, np.arange(len(self.labels)))
            counted = wanted.any(axis=-1)
            fit.add(*((shares, wanted) if counted.all() else (shares[:, counted], wanted[counted])))
            seen.update(np.unique(truth).tolist())
        self._check_seen(seen)
        self.measure = FuzzyMeasure(fit.solve(), self._names)
        return self.measure

    def write(self, path: Path, notes: Mapping[str, Any]) -> None:
        onnx, (graph, rgb) = require("onnx", "cpu", "Exporting"), image_graph()
        shares = [graph.embed(onnx.load_from_string(content), rgb) for content in self._contents]
        for at, columns in enumerate(self._columns):
            if (np.diff(columns) != 1).any():
                shares[at] = graph.op("Gather", shares[at], columns, axis=-1)
        floor = graph.op("Mul", graph.op("Sum", *shares), _MEAN_SHARE)
        support = graph.op("Add", add_choquet(graph, shares, self.measure), floor)
        # A product with a column is much faster in ONNX Runtime than a sum along a short axis.
        totals = graph.op("MatMul", support, np.ones((len(self.labels), 1), np.float32))
        shape: list[str | int] = ["N", *self.axes, len(self.labels)]
        graph.output(self.task.output, graph.op("Div", support, totals), np.float32, shape)
        verify(
            graph, lambda batch: np.stack([*map(self.probabilities, batch)]), detector_probes(), "the fusion"
        )
        levels = {"levels": list(self.levels)} if self.levels else {}
        write(graph, Description(self.task_name, self.labels, {**notes, **levels, **self._notes}), path)

    def probabilities(self, rgb: Rgb) -> Shares:
        return self.fused(self.shares(rgb))

    def _examples(self, part: Dataset) -> Iterator[tuple[Rgb, Any]]:
        return ((to_rgb(image), self.task.target(truth)) for _, image, truth in Examples(part))

    def _contenders(self, part: Dataset) -> Iterator[tuple[Any, list[Shares]]]:
        for rgb, truth in self._examples(part):
            shares = self.shares(rgb)
            yield truth, [*shares, shares.mean(axis=0), self.fused(shares)]

    def _check_seen(self, classes: set[int]) -> None:
        """Refuse truth that cannot be what the user meant."""

    @property
    def _notes(self) -> dict[str, Any]:
        return {}


class ClassifierFusion(ClassFusion):
    headline, axes = "accuracy", ()

    def dataset(self, data: Any, options: LoadOptions) -> Dataset:
        dataset = super().dataset(data, options)
        strange = sorted({str(pair.truth) for pair in dataset} - set(self.labels))
        refuse([f"{dataset.source} has the class {name!r}, which the sources lack" for name in strange])
        if len({pair.truth for pair in dataset}) < 2:
            raise InputError(f"{dataset.source} must have images of two or more classes")
        return dataset

    def score(self, part: Dataset) -> list[dict[str, Any]]:
        truth, shares = map(np.array, zip(*self._contenders(part), strict=True))
        labels, rows = np.array(self.labels, object), []
        for said in shares.swapaxes(0, 1):
            scores = score_classes(labels[truth].tolist(), labels[said.argmax(axis=1)].tolist()).values
            brier = np.square(said - np.equal.outer(truth, range(len(labels)))).sum(axis=1).mean()
            rows.append({name: scores[name] for name in ("accuracy", "balanced_accuracy")})
            rows[-1]["brier"] = float(brier)
        return rows


class SegmenterFusion(ClassFusion):
    headline, axes = "iou", ("H", "W")

    def score(self, part: Dataset) -> list[dict[str, Any]]:
        overlaps = [
            [overlap(truth, likeliest(shares), len(self.labels)) for shares in contenders]
            for truth, contenders in self._contenders(part)
        ]
        names = [pair.name for pair in part]
        scores = (score_overlaps(own, names, self.labels).values for own in zip(*overlaps, strict=True))
        return [{name: values[name] for name in ("iou", "dice", "image_iou")} for values in scores]

    def _check_seen(self, classes: set[int]) -> None:
        if classes <= {0, VOID}:
            raise InputError(f"every mask is blank if read as the first source's were. {self.task.account()}")

    @property
    def _notes(self) -> dict[str, Any]:
        tiling = common_tiling(Tiling.of(one.provenance, one.path) for one in self._predictors)
        return {"masks": self._predictors[0].provenance["masks"], "tiling": tiling._asdict()}
