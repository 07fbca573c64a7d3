"""Making, showing and scoring masks."""

import time
from pathlib import Path
from typing import Annotated, Any

import msgspec

import sfumato
from sfumato import Image, Images, ImageStep, InputError, InputPath, Result, Step, Table, UsageError, about
from sfumato.training import learner_for, load_tensorflow
from sfumato_plugins.steps.predicting import WithPredictor
from sfumato_plugins.tasks.segment import Classes, Masks


class Segment(WithPredictor, ImageStep):
    """A large image runs in tiles, which give the whole image's result."""

    masks: Masks = "truth"

    def check(self, task: sfumato.Task) -> None:
        if not (isinstance(task, sfumato.DenseTask) and task.softmax):
            raise UsageError(f"{self.model} is not a segmenter; use the step predict or predict-image")

    def apply(self, image: Image, *, threads: int = 1) -> Image:
        predictor = self.predictor(threads)
        (mask,) = predictor.segment([image], progress=True)
        return mask if self.masks == "indices" else predictor.mask_values[mask]


class OverlayClasses(ImageStep):
    """A colour mask gives its own colours. Levels and class numbers each get a colour of their own."""

    background: Annotated[int | tuple[int, int, int], about("The level or colour that stays clear.")] = 0
    opacity: Annotated[float, about("Of the colours.", ge=0, le=1)] = 0.45

    def apply(self, image: Image, mask: Image) -> Image:
        return sfumato.images.overlay_classes(image, mask, self.background, self.opacity)


class EvaluateMasks(Step):
    """What ``sfumato evaluate --task segment`` does. Its one row has iou, dice and the other measures."""

    provides = ("iou", "mean_iou", "dice")

    truth: Annotated[InputPath, about("A folder of masks, or a whole data set.", examples=["data"])]
    classes: Classes = None

    def run(self, masks: Images) -> Result:
        scores: Result = sfumato.evaluate(
            masks, self.truth, "segment", classes=self.classes, engine=self.engine
        )
        return scores.as_one_row()


class FitSegmenter(Step):
    """Trains on the images of ``data`` that are not held out, and scores the last epoch on those that are."""

    exclusive = True
    resumes = True
    provides = ("model", "iou", "mean_iou", "dice")

    data: Annotated[InputPath, about("A folder with images/ beside their masks.")]
    model: Annotated[str | None, about("A model plugin. Default: that of sfumato train.")] = None
    detector: Annotated[str | None, about("A detector whose map is a fourth input channel.")] = None
    classes: Classes = None
    seed: Annotated[int, about("Fixes the first weights and the crops.", ge=0, lt=2**32)] = 0
    settings: Annotated[dict[str, Any], about("Parameters of the model and of the detector.")] = (
        msgspec.field(default_factory=dict)
    )

    @property
    def _options(self) -> dict[str, Any]:
        settings = {"classes": self.classes, **self.settings}
        named = {"model": self.model, "detector": self.detector}
        return named | {"task": "segment", "settings": settings, "engine": self.engine}

    def prepare(self) -> None:
        learner_for(**self._options)

    def run(self, held_out: Images, *, folder: Path) -> Result:
        tested = {(file.path.resolve(), file.page) for file in held_out.files}
        found = sfumato.scan_pairs(self.data, annotators=False).checked()
        dataset = found.with_pairs(
            pair._replace(split="test" if (pair.image.path.resolve(), pair.image.page) in tested else "train")
            for pair in found
        )
        if not (dataset.rows("train") and dataset.rows("test")):
            raise InputError(f"its input must be some, but not all, of the images in {self.data}")
        load_tensorflow()  # Before the clock starts.
        cpu, path = time.process_time(), folder / "model.onnx"
        trained = sfumato.train(dataset, seed=self.seed, validation=0, output=path, **self._options)
        if "test" not in trained.held_out:
            raise InputError("every image that is held out is a copy of one that is trained on")
        result = trained.held_out["test"].as_one_row()
        result.values["training_seconds"] = sum(epoch.seconds for epoch in trained.history)
        result.values["cpu_seconds"] = time.process_time() - cpu
        result.tables["history"] = Table(map(vars, trained.history))
        cells = [cell for row in trained.section("test").pictures for cell in row]
        sfumato.write_image(sheet := folder / "predictions.jpg", sfumato.contact_sheet(cells, 4))
        result.files = {"model": path, "predictions": sheet}
        return result
