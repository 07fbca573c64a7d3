"""The task contract: what is learned, from truth on disk to scored answers.

``train``, ``predict``, ``evaluate`` and ``export`` ask a task, and know none by name.
"""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from sfumato.contracts.component import Component, plain_value
from sfumato.contracts.model import Model
from sfumato.datasets.dataset import Computed, Dataset, LoadOptions, Pair, Shape
from sfumato.datasets.layouts import classes_of
from sfumato.datasets.pairing import pair_predictions
from sfumato.datasets.predicted import read_answers, refuse_training_images
from sfumato.errors import InputError, PluginError, UsageError
from sfumato.images.arrays import Image
from sfumato.images.banded import Banded
from sfumato.tables import Result, Table

Pictures = list[tuple[str, Image]]
"""Images with their captions."""


class Predictions(NamedTuple):
    """What a classifier or a segmenter says of some images.

    >>> Predictions.of([np.array([0.2, 0.8])], ["cat", "dog"]).labels
    ['dog']
    """

    labels: list[Any]
    """The likeliest class of each image: its name or, from a segmenter, ``[H, W]`` class numbers."""
    probabilities: Any
    """``[images, classes]``, or each image's ``[H, W, classes]``, ordered as the model's ``labels``."""

    @classmethod
    def of(cls, rows: Iterable[NDArray[np.float32]], labels: Sequence[str]) -> "Predictions":
        probabilities = np.array(list(rows), np.float32).reshape(-1, len(labels))
        return cls([labels[index] for index in probabilities.argmax(axis=1)], probabilities)


@dataclass
class Section:
    """What a training's report shows of one held-out split, below its scores.

    >>> Section(note="Errors are in millimetres.").pictures
    []
    """

    note: str = ""
    tables: Mapping[str, Table] = field(default_factory=dict)
    plots: Mapping[str, Callable[[Any], object]] = field(default_factory=dict)
    """By title, functions that draw on a matplotlib ``Axes``."""
    pictures_title: str = ""
    pictures: list[Pictures] = field(default_factory=list)
    """Each list begins a new row."""


class Task(Component):
    """A task with one answer for each image. Implement ``scan``, ``loss``, ``answer`` and ``score``.

    Training calls ``scan`` and ``survey``, and then the rest on a copy that has the ``facts``.
    Prediction makes that copy from the exported file, with default parameters.

    >>> import sfumato
    >>> task = sfumato.default_engine().create("task", "classify").knowing({"labels": ["cat", "dog"]})
    >>> task.answer(np.array([0.25, 0.75]))["label"]
    'dog'
    """

    plugin_kind: ClassVar[str] = "task"

    default_model: ClassVar[str]
    """The model plugin that is trained if none is named. All models of that one's task serve too."""
    measures: ClassVar[tuple[str, ...]]
    """The values of ``score`` that sum up a model, the main one first."""
    output: ClassVar[str] = "values"
    """The name of the exported file's output."""
    softmax: ClassVar[bool] = False
    """Whether the truth is one of ``labels``. Outputs are then probabilities; ``finish`` is unused."""
    judge: ClassVar[str] = "loss"
    """The loss, or one of ``metrics``: its lowest value on the validation images marks the best epoch."""

    @cached_property
    def facts(self) -> dict[str, Any]:
        """What ``survey`` returned."""
        return {}

    @property
    def labels(self) -> list[str]:
        """What each output stands for: the fact "labels". With none, there is one output."""
        return list(self.facts.get("labels", []))

    # From files to targets

    def recognises(self, path: Path) -> bool:
        """Whether this data can only be meant for this task, so that the user need not name it."""
        return False

    def scan(self, path: Path) -> Dataset:
        """Pair the images below ``path`` with their truth. Read no pixel, and collect faults as problems."""
        raise self._missing("scan(self, path)")

    def read_truth(self, truth: Any, shape: Shape | None, options: LoadOptions) -> Any:
        """A pair's truth, read from its files if it has any. ``shape`` is its image's, if that is known."""
        return truth

    def survey(self, dataset: Dataset) -> dict[str, Any]:
        """What must be known of a split data set, as JSON types. The exported file keeps these facts."""
        return {}

    def survey_again(self, dataset: Dataset) -> dict[str, Any]:
        """The facts to replace when a trained model meets other data, whose truth may be coded otherwise."""
        return {}

    def account(self) -> str:
        """A sentence on what ``survey`` found, which training prints and reports."""
        return ""

    def target(self, truth: Any) -> ArrayLike:
        """What the network learns for one image: numbers, of the same shape for every image."""
        return np.asarray(truth, np.float32)

    def write_samples(self, folder: Path) -> None:
        """Optionally, write a data set of a dozen small images, for ``sfumato plugins check``."""

    # Learning

    def loss(self, model: Model, targets: Any, logits: Any) -> Any:
        """Tensors: a batch's loss, or each example's, from the network's float32 ``[N, outputs]``."""
        raise self._missing("loss(self, model, targets, logits)")

    def metrics(self, targets: NDArray[Any], logits: NDArray[np.float32]) -> dict[str, float]:
        """Figures to follow from epoch to epoch, beside the loss."""
        return {}

    def finish(self, logits: Any) -> Any:
        """Tensors: the exported file's output, from the network's."""
        return logits

    # From outputs to scored answers

    def answer(self, output: NDArray[np.float32]) -> Any:
        """One image's row of ``sfumato predict``, as a dict of text and numbers by column."""
        raise self._missing("answer(self, output)")

    def predictions(self, outputs: Iterable[NDArray[np.float32]]) -> Any:
        """What ``Predictor.predict`` returns."""
        return [self.answer(output) for output in outputs]

    def step(self, model: Path, device: str) -> Component:
        """The step with which ``sfumato predict`` runs an exported file on each image."""
        made: Component = self.engine.create_for("predictor", {"model": model, "device": device})
        return made

    def score(self, dataset: Dataset, answers: Sequence[Any]) -> Result:
        """Compare each pair's answer with its truth. The values hold ``measures``; the table is by image."""
        raise self._missing("score(self, dataset, answers)")

    def evaluate(self, predictions: Any, truth: Any, options: LoadOptions) -> Result:
        """Score what ``sfumato predict`` wrote: here, a table with a row for each image."""
        dataset = self.dataset(truth, options).checked()
        refuse_training_images(dataset)
        answers, spare = read_answers(predictions, dataset)
        result = self.score(dataset, answers)
        result.values["passed_over"] = spare
        return result

    # Showing scores

    def headline(self, values: Mapping[str, Any]) -> str:
        """The main score in a few words."""
        return f"{self.measures[0]} {figure(values.get(self.measures[0]))}"

    def describe(self, scores: Result) -> str:
        """What ``sfumato evaluate`` prints below the number of images."""
        return "".join(f"  {measure} {figure(scores.values.get(measure))}" for measure in self.measures)

    def draw(self, compared: Mapping[str, Result], axes: Any) -> None:
        """Draw the plot of ``sfumato evaluate --plot``, from the scores of each set of predictions."""
        (scores, *others) = compared.values()
        if others or not scores.plots:
            raise UsageError("this task has no plot for these predictions; leave out --plot")
        next(iter(scores.plots.values()))(axes)

    def report(self, dataset: Dataset, answers: Sequence[Any], scores: Result) -> Section:
        """What the report shows of a held-out split."""
        return Section(tables=scores.tables, plots=scores.plots)

    # Not for overriding

    @property
    def outputs(self) -> int:
        """How many numbers the network gives for an image or, in a dense task, for a pixel."""
        return len(self.labels) or 1

    @property
    def stratified(self) -> bool:
        """Whether each image has one class."""
        return self.softmax

    def dataset(self, data: Any, options: LoadOptions | None = None) -> Dataset:
        """From a path, a ``Dataset``, some pairs, or the ``Images`` of a graph."""
        if isinstance(data, str | os.PathLike):
            if not Path(data).exists():
                raise InputError(f"{data}: no such file or folder")
            found = self.scan(Path(data))
        elif isinstance(data, Dataset):
            found = data
        elif hasattr(data, "as_files"):
            if not self.stratified:
                raise UsageError("a step's images have only their classes; for this task, give a folder")
            found = classes_of(data.as_files(), f"the output of {data.step}")
        elif isinstance(data, Sequence) and all(isinstance(pair, Pair) for pair in data):
            found = Dataset(data)
        else:
            raise UsageError("the data is a folder or a Dataset; for arrays, use Dataset.of(images, truth)")
        return replace(found, options=options or found.options, read_truth=self.read_truth)

    def knowing(self, facts: Mapping[str, Any]) -> Self:
        """A copy with these facts, as they come back from a file."""
        twin = super().changed()
        twin.__dict__["facts"] = msgspec.json.decode(msgspec.json.encode(facts, enc_hook=plain_value))
        return twin

    def changed(self, **parameters: Any) -> Self:
        return super().changed(**parameters).knowing(self.facts)

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker needs the facts too."""
        return rebuilt_task, (type(self), self.parameters, self.facts)

    def meeting(self, dataset: Dataset) -> Self:
        """A trained model's task, as it reads the truth of other data."""
        return self.knowing(self.facts | self.survey_again(dataset))

    def _missing(self, method: str) -> PluginError:
        return PluginError(f"{type(self).__name__} must define {method}")


class DenseTask(Task):
    """A task with an answer at every pixel, which a ``DenseModel`` learns from random crops.

    ``target`` gives uint8 ``[H, W]`` in 0..254, with 255 where nothing is known. ``loss`` and ``metrics``
    get crops of it as float32 ``[N, H, W]``, with -1 for those pixels and outside the image, and logits
    ``[N, H, W, outputs]``. ``answer`` gives an image: by default the output, or the likeliest classes.

    >>> import sfumato
    >>> isinstance(sfumato.default_engine().create("task", "segment"), DenseTask)
    True
    """

    blends: ClassVar[bool] = False
    """Whether targets are amounts, which may be interpolated, rather than class numbers."""
    pixelwise: ClassVar[bool] = True
    """Whether ``answer`` looks at each pixel alone, so that it can be given a tile at a time."""
    recolours: ClassVar[bool] = True
    """Whether training may shift brightness and contrast, which wipes out what is faint. Else only gain."""

    @property
    def stratified(self) -> bool:
        return False

    def answer(self, output: NDArray[np.float32]) -> Any:
        return likeliest(output) if self.softmax else output

    def answer_in_bands(self, outputs: Banded) -> Iterable[Image] | None:
        """For an image too large to hold: ``answer`` in bands of rows from the top, or None if it cannot."""
        return None

    def step(self, model: Path, device: str) -> Component:
        made: Component = self.engine.create_for("dense predictor", {"model": model, "device": device})
        return made

    def overlay(self) -> Component | None:
        """The step that draws an answer over its image, for ``sfumato predict --overlays``."""
        return None

    def evaluate(self, predictions: Any, truth: Any, options: LoadOptions) -> Result:
        """Score what ``sfumato predict`` wrote: here, images that are paired with the truth by name."""
        predicted = replace(pair_predictions(predictions, truth), options=options, read_truth=self.read_truth)
        return self.score(predicted.checked(), Computed(predicted.image, predicted))


def rebuilt_task(task_type: type[Task], parameters: Mapping[str, Any], facts: Mapping[str, Any]) -> Task:
    return task_type.configure(parameters).knowing(facts)


def likeliest(shares: NDArray[np.float32]) -> NDArray[np.uint8]:
    """Each pixel's class number, from ``[H, W, classes]`` probabilities."""
    if shares.shape[-1] == 2:  # argmax is slow along so short an axis.
        return (shares[..., 1] > shares[..., 0]).view(np.uint8)
    return np.asarray(shares.argmax(axis=-1), np.uint8)


def figure(value: Any) -> str:
    return "none" if value is None else f"{value:.4g}"
