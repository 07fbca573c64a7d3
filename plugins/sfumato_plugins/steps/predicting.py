"""Running an exported file."""

import threading
from collections.abc import Iterable
from functools import cached_property
from typing import Annotated, Any, Literal

import sfumato
from sfumato import Image, ImageStep, InputPath, RowStep, Step, UsageError, about
from sfumato.images import Banded
from sfumato_plugins.tasks.objects import Objects

_OPENING = threading.Lock()


class WithPredictor(Step):
    """A step that runs an exported file."""

    model: Annotated[InputPath, about("An ONNX file from Sfumato, such as ${fit.model}.")]
    device: Annotated[Literal["auto", "cpu", "cuda"], about("auto takes CUDA if it works.")] = "auto"

    def prepare(self) -> None:
        self.check(self.predictor(1).task_plugin)
        self._predictors.clear()  # A large sweep must not hold every model at once.

    def check(self, task: sfumato.Task) -> None:
        """Refuse a file of the wrong task."""

    @cached_property
    def _predictors(self) -> dict[int, sfumato.Predictor]:
        return {}

    def predictor(self, threads: int) -> sfumato.Predictor:
        """Images run side by side, so each gets only the threads that the executor has to spare."""
        with _OPENING:
            if threads not in self._predictors:
                self._predictors[threads] = sfumato.Predictor(
                    self.model, self.device, threads, engine=self.engine
                )
            return self._predictors[threads]


class Predict(WithPredictor, RowStep):
    """The columns are the task's. For a classifier: label, probability and, for each class, p(CLASS)."""

    def check(self, task: sfumato.Task) -> None:
        if isinstance(task, sfumato.DenseTask):
            raise UsageError(f"{self.model} answers at every pixel; use the step segment or predict-image")

    def row(self, image: Image, *, threads: int = 1) -> dict[str, Any]:
        return dict(self.predictor(threads).answer(image))

    def row_batch(self, images: list[Image], threads: int) -> list[dict[str, Any]]:
        predictor = self.predictor(threads)
        return [dict(predictor.task_plugin.answer(output)) for output in predictor.outputs(images)]


class PredictImage(WithPredictor, ImageStep):
    """A large image runs in tiles, which give the whole image's result."""

    objects: Annotated[bool, about("Refuse a file that does not number objects.")] = False

    def check(self, task: sfumato.Task) -> None:
        if not isinstance(task, sfumato.DenseTask):
            raise UsageError(f"{self.model} has one answer for each image; use the step predict")
        if self.objects and not isinstance(task, Objects):
            raise UsageError(f"{self.model} does not number objects; train one with --task objects")

    def apply(self, image: Image, *, threads: int = 1) -> Image:
        answer: Image = self.predictor(threads).answer(image, progress=True)
        return answer

    def apply_in_bands(self, image: Banded, *, threads: int = 1) -> Iterable[Image] | None:
        return self.predictor(threads).answer_in_bands(image)
