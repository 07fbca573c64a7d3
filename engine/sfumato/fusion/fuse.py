"""From sources and labelled images to a fusion and its scores."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sfumato.blocks.measure import FuzzyMeasure
from sfumato.contracts.task import Predictions
from sfumato.datasets.dataset import Dataset, LoadOptions
from sfumato.datasets.seen import SeenPictures
from sfumato.datasets.splitting import Holdout
from sfumato.engine import Engine, default_engine
from sfumato.errors import InputError, UsageError
from sfumato.fusion.classes import ClassifierFusion, SegmenterFusion
from sfumato.fusion.edges import EdgeFusion
from sfumato.fusion.sources import Source, SourceLike, read_sources
from sfumato.images.arrays import ValueRange
from sfumato.images.limits import DEFAULT_MAX_PIXELS
from sfumato.ownership import claim
from sfumato.prediction.predictor import Predictor
from sfumato.runtime.format import to_rgb
from sfumato.runtime.inputs import images_in
from sfumato.tables import Table, strict_json

_Kind = ClassifierFusion | SegmenterFusion | EdgeFusion


@dataclass(eq=False)
class Fusion:
    measure: FuzzyMeasure
    scores: Table
    """A row for each source, their mean and the fusion, on the images that it was not fitted on."""
    images: dict[str, int]
    """How many it was "fitted" on and "scored" on."""
    _kind: _Kind = field(repr=False)
    _sources: Sequence[Source] = field(repr=False)
    _seen: SeenPictures = field(repr=False)

    @property
    def task(self) -> str:
        return self._kind.task_name

    @property
    def suffix(self) -> str:
        """That of a file which can hold any fusion of its kind."""
        return self._kind.suffixes[0]

    @property
    def summary(self) -> dict[str, Any]:
        """The main score of the fusion, of the plain mean and of the best source."""
        name = self._kind.headline
        *sources, mean, fusion = self.scores
        best = max(sources, key=lambda row: row[name] or 0)
        rivals = {f"{name}_of_mean": mean[name], f"{name}_of_best": best[name], "best": best["source"]}
        return {name: fusion[name], **rivals, **self.images}

    def __str__(self) -> str:
        name = self._kind.headline
        scores = ", ".join(f"{row['source']} {row[name] or 0:.3f}" for row in self.scores)
        return f"{name} on {self.images['scored']:,} images that the fusion was not fitted on: {scores}"

    def predict(self, images: Any, *, value_range: ValueRange | None = None) -> Predictions:
        """What ``Predictor.predict`` gives with the exported file."""
        if isinstance(self._kind, EdgeFusion):
            raise UsageError(
                "this is a fusion of edge detectors; call sfumato.detect(image, fusion.detector)"
            )
        rgbs = (to_rgb(image, self._kind.levels) for image in images_in(images, value_range))
        predictions: Predictions = self._kind.task.predictions(map(self._kind.probabilities, rgbs))
        return predictions

    @property
    def detector(self) -> Any:
        """A fusion of edge detectors, for ``sfumato.detect``."""
        if not isinstance(self._kind, EdgeFusion):
            raise UsageError("this is no fusion of edge detectors; call predict")
        return self._kind.detector

    def export(self, path: str | os.PathLike[str]) -> Path:
        """Write one file that holds the sources too: .onnx or, for any edge detectors, .npz."""
        _check_output(Path(path), self._kind, self._sources)
        measure = {"values": self.measure.values.tolist(), "names": self.measure.names}
        notes = {"measure": measure, "images": self.images, "scores": strict_json(self.scores.rows)}
        self._kind.write(Path(path), notes | self._seen.to_provenance())
        return Path(path)


def fuse(
    sources: Iterable[SourceLike],
    data: Any,
    *,
    output: str | os.PathLike[str] | None = None,
    test: float = 0.5,
    seed: int = 0,
    thresholds: int = 99,
    progress: bool = True,
    value_range: ValueRange | None = None,
    max_pixels: int = DEFAULT_MAX_PIXELS,
    engine: Engine | None = None,
) -> Fusion:
    """Learn a Choquet fusion of 2 to 10 classifiers, segmenters or edge detectors.

    ``data`` is laid out as for training; pictures that a source learned from are left out. The fusion is
    fitted on its val folder and scored on test. With one of those, or neither, the share ``test`` is held
    out. A train folder is used only if it stands alone. ``thresholds`` is for scoring edges.

    >>> fusion = fuse(["sobel", "mg"], "annotated", output="fused.npz", thresholds=5, progress=False)
    >>> list(fusion.measure.names)
    ['sobel', 'mg']
    """
    if not 0 < test < 1:
        raise UsageError(f"test must be above 0 and below 1, not {test}")
    if seed < 0:
        raise UsageError(f"seed must be at least 0, not {seed}")
    named = read_sources(sources)
    kind = _kind_of(named, engine or default_engine(), thresholds)
    if output is not None:
        _check_output(Path(output), kind, named)
    dataset = kind.dataset(data, LoadOptions(value_range, max_pixels, progress)).read_all().checked()
    fitting, scoring = _parted(dataset, kind, Holdout(test, seed=seed))
    measure = kind.fit(fitting)
    rows = zip([*measure.names, "mean", "fusion"], kind.score(scoring), strict=True)
    images = {"fitted": len(fitting), "scored": len(scoring)}
    seen = SeenPictures.union([kind.seen, SeenPictures.of(pair.digest for pair in fitting)])
    scores = Table({"source": name, **row} for name, row in rows)
    fusion = Fusion(measure, scores, images, kind, named, seen)
    if output is not None:
        fusion.export(output)
    return fusion


def _parted(dataset: Dataset, kind: _Kind, holdout: Holdout) -> tuple[Dataset, Dataset]:
    """The pairs to fit on and those to score on. A source's own training pictures would flatter it."""
    unseen = [split for split in ("validation", "test") if dataset.rows(split)]
    trained_on = {pair.digest for pair in dataset.part("train")} if unseen else set()
    candidates = [pair for pair in dataset if pair.digest not in trained_on]
    new = [pair for pair in candidates if not kind.seen.includes(pair.digest)]
    if len(new) < len(candidates) and not kind.seen.complete:
        raise InputError(
            f"{dataset.source} holds pictures that a source learned from, and its file cannot name them all; "
            "give images that are new to the sources"
        )
    # With two splits, the first is fitted on. With one, the splitter parts it.
    sides = dataset.with_pairs(
        pair._replace(split="validation" if pair.split in unseen[1:] else None) for pair in new
    )
    sides = sides.split(holdout, kind.task.stratified)
    if not (sides.rows("train") and sides.rows("validation")):
        which = " that no source learned from" if len(new) < len(dataset) else ""
        raise InputError(f"{len(new)} images{which} are too few to fit on some and to score on others")
    return sides.part("train"), sides.part("validation")


def _check_output(path: Path, kind: _Kind, sources: Sequence[Source]) -> None:
    claim([path], [(source.use, source.settings) for source in sources], overwrite=True)
    kind.check_output(path)


def _kind_of(sources: Sequence[Source], engine: Engine, thresholds: int) -> _Kind:
    predictors = {s.name: Predictor(s.use, engine=engine) for s in sources if s.use.lower().endswith(".onnx")}
    edge_task = engine.name_for("edge task")
    tasks = {s.use: predictors[s.name].task if s.name in predictors else edge_task for s in sources}
    task, *others = dict.fromkeys(tasks.values())
    if others:
        raise UsageError(
            f"the sources must have one task: {', '.join(f'{u} ({t})' for u, t in tasks.items())}"
        )
    if task == edge_task:
        return EdgeFusion(sources, engine, thresholds)
    if any(source.settings for source in sources):
        raise UsageError("only detectors take parameters; leave out 'with'")
    plugin = next(iter(predictors.values())).task_plugin
    if not plugin.softmax:
        raise UsageError(
            f"only probabilities and edge maps can be fused, and the task {task!r} gives neither"
        )
    return ClassifierFusion(predictors) if plugin.stratified else SegmenterFusion(predictors)
