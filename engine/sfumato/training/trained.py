"""What training returns, whatever the task and the model."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sfumato.contracts.detector import Detector
from sfumato.contracts.task import Section, Task, figure
from sfumato.datasets.dataset import Dataset
from sfumato.datasets.seen import SeenPictures
from sfumato.errors import UsageError
from sfumato.images.arrays import ValueRange
from sfumato.ownership import check_destination
from sfumato.pages.notebook import cell
from sfumato.pages.writing import write_page
from sfumato.runtime.format import Description
from sfumato.runtime.inputs import images_in
from sfumato.tables import Result, Table
from sfumato.training.fitting import Epoch, kept_epoch
from sfumato.training.learner import Learner
from sfumato.training.quantizing import Quantization

_HELD_OUT = ("validation", "test")


class Trained:
    """A model that has learned, with its scores. Each is an attribute too, as in ``validation_accuracy``.

    >>> trained = sfumato.train("photos", validation=0.3, progress=False)
    >>> 0 <= trained.validation_accuracy <= 1, trained.predict(["a.jpg"]).probabilities.shape
    (True, (1, 2))
    """

    def __init__(self, learner: Learner, history: list[Epoch], seed: int) -> None:
        self.learner = learner
        self.history = history
        """The losses and metrics of each epoch. What is solved in closed form has no epochs."""
        self.provenance = learner.provenance(seed)
        self.held_out: dict[str, Result] = {}
        """The task's scores of the "validation" and of the "test" images, where there are any."""
        self.scores: dict[str, float] = {}
        """The main ones, by names such as "validation_iou"."""
        self.quantization: Quantization | None = None
        """What the latest quantized export cost."""
        learned = (pair for split in learner.learned_splits for pair in self.dataset.part(split))
        self.seen = SeenPictures.of(pair.digest for pair in learned)

    def __getattr__(self, name: str) -> Any:
        split, _, measure = name.partition("_")
        if split in _HELD_OUT and measure in self.task.measures:
            return self.scores.get(name)
        raise AttributeError(f"a trained model has no {name!r}")

    def __repr__(self) -> str:
        return f"<Trained {self}>"

    def _repr_html_(self) -> str:
        return cell(str(self), {"": Table([self.scores] if self.scores else [])}, self.curves)

    def __str__(self) -> str:
        learned = sum(self.dataset.counts[split] for split in self.learner.learned_splits)
        parts = [f"{self.learner.model_name}, trained on {learned:,} images"]
        parts += [f"{split} {self.task.headline(result.values)}" for split, result in self.held_out.items()]
        if (start := self.scores.get(f"starting_{self.task.measures[0]}")) is not None:
            parts.append(f"from {figure(start)}")
        return ", ".join(parts)

    @property
    def task(self) -> Task:
        return self.learner.task

    @property
    def dataset(self) -> Dataset:
        return self.learner.dataset

    @property
    def labels(self) -> list[str]:
        return self.task.labels

    @property
    def network(self) -> Any:
        """``network.keras`` is the float32 Keras model, which gives logits."""
        return self.learner.network  # type: ignore[attr-defined]

    @property
    def detector(self) -> Detector:
        """A trainable detector, for ``sfumato.detect`` or for a graph."""
        if not isinstance(self.learner.model, Detector):
            raise UsageError(f"{self.learner.model_name} is a network; export it, and name the file")
        return self.learner.model

    @property
    def summary(self) -> dict[str, Any]:
        """How the model was made and how it scored, as JSON types."""
        summary = dict(self.provenance)
        if self.history:
            summary["epochs"] = len(self.history)
            summary["kept_epoch"] = kept_epoch(self.learner.model, self.task, self.history)
        if self.learner.notes:
            summary["notes"] = self.learner.notes
        unscored = {f"{split}_{self.task.measures[0]}": None for split in _HELD_OUT}
        return summary | unscored | self.scores

    def outputs(self, images: Any, *, value_range: ValueRange | None = None) -> list[NDArray[np.float32]]:
        """For arrays, PIL images or paths, what the exported file gives."""
        return list(self.learner.outputs(images_in(images, value_range, self.learner.form)))

    def predict(self, images: Any, *, value_range: ValueRange | None = None) -> Any:
        """With Keras, what ``Predictor.predict`` gives with the export."""
        return self.task.predictions(self.outputs(images, value_range=value_range))

    def export(self, path: str | os.PathLike[str], quantize: str | None = None) -> Path:
        """Write one file: ONNX, or a trainable detector's .npz.

        ``quantize`` is a precision of ``sfumato.quantize``; ``quantization`` then says what it cost.
        """
        self.learner.check_output(path := Path(path), quantize)
        description = Description(
            self.learner.task_name, self.labels, self.summary | self.seen.to_provenance()
        )
        self.quantization = self.learner.write(path, description, quantize) or self.quantization
        return path

    def report(self, path: str | os.PathLike[str], template: str = "training.html", **content: Any) -> Path:
        """Write one HTML page: the learning curves, and what the task shows of each held-out split.

        Another ``template`` extends the usual one, and is given ``content``.
        """
        check_destination(Path(path), (".html",))
        sections = {split: self.section(split) for split in reversed(self.held_out)}
        write_page(Path(path), template, trained=self, made=self.summary, sections=sections, **content)
        return Path(path)

    def answers(self, split: str) -> Any:
        """The task's answer for each pair of ``dataset.part(split)``."""
        return self.learner.answers(self.dataset.rows(split))

    def section(self, split: str) -> Section:
        """What the report shows of a held-out split."""
        return self.task.report(self.dataset.part(split), self.answers(split), self.held_out[split])

    @property
    def curves(self) -> dict[str, Callable[[Any], object]]:
        """For the loss and each metric, a function that draws its course on a matplotlib ``Axes``."""
        history = Table(map(vars, self.history))
        names = [name for name in history.columns if f"validation_{name}" in history.columns]
        return {name: partial(_draw_curves, history, name, self.summary["kept_epoch"]) for name in names}

    def score(self) -> None:
        """Fill ``held_out`` and ``scores``."""
        for split in _HELD_OUT:
            if part := self.dataset.part(split):
                result = self.held_out[split] = self.task.score(part, self.answers(split))
                known = {measure: result.values.get(measure) for measure in self.task.measures}
                self.scores |= {
                    f"{split}_{name}": value for name, value in known.items() if value is not None
                }
        self.scores |= self.learner.further_scores()


def _draw_curves(history: Table, name: str, kept: int, axes: Any) -> None:
    for column, title in (name, "training"), (f"validation_{name}", "validation"):
        if history[column][0] is not None:
            axes.plot(range(1, len(history) + 1), history[column], ".-", label=title)
    axes.axvline(kept, color="grey", linestyle=":", label="kept")
    axes.locator_params("x", integer=True)
    axes.set(xlabel="epoch", ylabel=name)
    axes.legend()
