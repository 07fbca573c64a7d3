"""Scoring edge maps against the boundaries that people drew."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import msgspec

import sfumato
from sfumato import (
    Image,
    Images,
    ImageStep,
    InputError,
    InputPath,
    OutputPath,
    Result,
    Step,
    UsageError,
    about,
)
from sfumato.evaluation import BenchmarkSettings, draw_curves


class EvaluateEdges(Step, BenchmarkSettings):
    """What ``sfumato evaluate`` does. Its one row has ods, ois, ap and the other measures."""

    provides = ("ods", "ois", "ap", "threshold")

    truth: Annotated[
        InputPath, about("A folder of .mat files or boundary images, or a whole data set.", examples=["data"])
    ]

    def run(self, edges: Images) -> Result:
        return sfumato.evaluate_edges(edges, self.truth, **self.benchmark().parameters).as_one_row()


class PrecisionRecall(Step):
    """The curves of a sweep's evaluate-edges in one plot. Without matplotlib it draws nothing."""

    collects = True

    path: Annotated[OutputPath | None, about("A .png file to write it to.")] = None

    def prepare(self) -> None:
        if self.path is not None and not self.path.lower().endswith(".png"):
            raise UsageError(f"{self.path}: the name of a plot must end in .png")

    def run(self, scores: Result) -> Result:
        if "curve" not in scores.tables:
            raise InputError("its input has no curve; take it from evaluate-edges")
        points = scores.tables["curve"]
        axes = points.columns[: points.columns.index("threshold")]
        curves = {", ".join(map(str, point.values())): rows for point, rows in points.groups(axes)}
        return Result(plots={"precision and recall": partial(draw_curves, curves)})


class TrainDetector(Step):
    """What ``sfumato train --task edges`` does. Run the result with ``weights: "${STEP.weights}"``."""

    exclusive = True
    provides = ("weights",)

    data: Annotated[InputPath, about("A folder with images/ beside their boundaries.")]
    model: Annotated[str, about("A trainable detector.")] = "learned-edges"
    detector: Annotated[str | None, about("The detector that it starts from.")] = None
    seed: Annotated[int, about("Fixes whatever is drawn at random.", ge=0, lt=2**32)] = 0
    validation: Annotated[
        float, about("Share to hold out if there is no val; 0 scores none.", ge=0, lt=1)
    ] = 0.1
    settings: Annotated[dict[str, Any], about("The model's parameters.")] = msgspec.field(
        default_factory=dict
    )
    path: Annotated[OutputPath | None, about("Where to put a copy of the .npz file.")] = None

    def run(self, *, folder: Path) -> Result:
        options = {name: value for name, value in self.parameters.items() if name != "path"}
        path = folder / "detector.npz"
        trained = sfumato.train(**options, task="edges", output=path, progress=False, engine=self.engine)
        counts = trained.dataset.counts
        values = {"images": counts["train"], "validation_images": counts["validation"], **trained.scores}
        return Result(values=values, files={"weights": path})


class SuppressNonMaxima(ImageStep):
    """The benchmark's non-maximum suppression."""

    fade: Annotated[int, about("How many pixels at the border fade out; the benchmark has 5.", ge=0)] = 0

    def apply(self, edges: Image) -> Image:
        return sfumato.suppress_non_maxima(edges, self.fade)
