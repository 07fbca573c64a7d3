"""What every kind of model goes through: its data is read and split, it learns, it answers, it is stored."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from sfumato.cache.keys import Keys
from sfumato.contracts.detector import Detector
from sfumato.contracts.model import Model
from sfumato.contracts.task import Task
from sfumato.datasets.dataset import Dataset, LoadOptions, refuse
from sfumato.datasets.splitting import Holdout
from sfumato.errors import InputError, PluginError, UsageError
from sfumato.export.detector import verified_detector_graph
from sfumato.export.precision import check_precision
from sfumato.images.arrays import Image
from sfumato.images.channels import channel_names
from sfumato.ownership import check_destination
from sfumato.runtime.format import Description
from sfumato.runtime.inputs import InputForm
from sfumato.training.checkpoints import Checkpoint
from sfumato.training.fitting import Batches, Epoch, FitOptions, Trainable, policy_for, rehearsal
from sfumato.training.quantizing import Quantization

# What the engine itself keeps in a file's provenance, beside a task's facts.
_RESERVED = {
    "model",
    "detector",
    "seed",
    "validation",
    "test",
    "precision",
    "images",
    "input",
    "levels",
    "seen",
    "tiling",
}


class Learner(ABC):
    """One training of ``model`` for ``task``, from ``learner_for``. Call ``prepare``, and then ``learn``.

    >>> import sfumato
    >>> learner = sfumato.training.learner_for("compact", "grey", settings={"size": 32})
    >>> learner.task_name, learner.model.size
    ('classify', 32)
    """

    model: Any
    dataset: Dataset
    """With every pair's split. Like ``holdout``, it is there after ``prepare``."""
    holdout: Holdout
    form: InputForm | None = None
    """The channels that it learns from, unless those are simply grey or RGB."""

    def __init__(self, task_name: str, task: Task, model_name: str) -> None:
        self.task_name, self.task, self.model_name = task_name, task, model_name
        self.notes: list[str] = []
        """Sentences on what training chose by itself."""
        self.learned_splits = ["train"]

    def prepare(self, data: Any, holdout: Holdout, options: LoadOptions) -> None:
        """Read every image once, and split the data. One error names everything that is wrong with it."""
        found = self._read(self.task.dataset(data, options))
        self.holdout = holdout
        self.use(found.split(holdout, self.task.stratified))

    def use(self, dataset: Dataset) -> None:
        """Take the pairs that were read, with these splits."""
        problems = list(dataset.problems)
        try:
            if not dataset.rows("train"):
                raise InputError(f"{dataset.source} has no images to train on, outside val and test folders")
            facts = self.task.survey(dataset)
        except InputError as error:
            refuse([*problems, str(error)])  # The others may be its cause.
        if clash := sorted(_RESERVED & set(facts)):
            raise PluginError(f"{type(self.task).__name__}.survey must not name a fact {clash[0]!r}")
        self.task, self.dataset = self.task.knowing(facts), dataset
        for row in range(len(dataset)):
            try:
                self._take_target(row)
            except InputError as error:
                problems.append(str(error))
        refuse(problems)

    def provenance(self, seed: int) -> dict[str, Any]:
        """How the model is made, as JSON types."""
        shares = {"validation": self.holdout.validation}
        if self.holdout.test:
            shares["test"] = self.holdout.test
        facts = {name: fact for name, fact in self.task.facts.items() if name != "labels"}
        model = {"name": self.model_name, "parameters": self.model.parameters}
        return {"model": model, "seed": seed, **shares, "images": self.dataset.counts, **facts}

    def announce(self, options: FitOptions, *lines: str) -> None:
        if options.progress:
            print(*filter(None, [self.dataset, self.task.account(), *lines]), sep="\n", file=sys.stderr)

    def note(self, options: FitOptions, sentence: str) -> None:
        self.notes.append(sentence)
        if options.progress:
            print(sentence, file=sys.stderr)

    @abstractmethod
    def check_output(self, path: Path, quantize: str | None) -> None:
        """Refuse now whatever would keep ``write`` from working."""

    @abstractmethod
    def _read(self, dataset: Dataset) -> Dataset:
        """``dataset.read_all``, keeping what is needed of the images."""

    @abstractmethod
    def _take_target(self, row: int) -> None: ...

    @abstractmethod
    def learn(self, options: FitOptions) -> list[Epoch]: ...

    @abstractmethod
    def outputs(self, images: Iterable[Image]) -> Iterator[NDArray[np.float32]]:
        """For each image, what the written file gives."""

    @abstractmethod
    def answers(self, rows: Sequence[int]) -> Sequence[Any]:
        """The task's answers for some held-out rows of the data set."""

    @abstractmethod
    def write(self, path: Path, description: Description, quantize: str | None) -> Quantization | None: ...

    def further_scores(self) -> dict[str, float]:
        """What it has to add to the task's scores."""
        return {}


class NetworkLearner(Learner):
    """Of a Keras model, whose input is "rgb", "grey" or the map of a ``detector``, as ``input_name`` says."""

    model: Model
    network: Any

    def __init__(
        self, task_name: str, task: Task, model_name: str, model: Model, input_name: str, detector: Any
    ) -> None:
        super().__init__(task_name, task, model_name)
        self.model, self.input_name = model, input_name
        self.input_detector: Detector | None = detector

    def prepare(self, data: Any, holdout: Holdout, options: LoadOptions) -> None:
        self.model.fetch()
        super().prepare(data, holdout, options)
        if self.form is None and self.dataset.options.channel is not None:
            self.form = InputForm(channel_names(next(self.dataset.training_images())))

    def check_output(self, path: Path, quantize: str | None) -> None:
        detector = self.input_detector
        if quantize is not None:
            check_precision(quantize)
        if path.suffix.lower() != ".onnx":
            raise UsageError(f"{path}: {self.model_name} is a network, so give it a name that ends in .onnx")
        check_destination(path, reads=[self.model.parameters, detector and detector.parameters])
        if detector:
            verified_detector_graph(detector, self.input_name)

    def provenance(self, seed: int) -> dict[str, Any]:
        parameters = self.input_detector.parameters if self.input_detector else {}
        seen_through = {"name": self.input_name, "parameters": parameters}
        levels = {"levels": list(self.dataset.levels)} if self.dataset.levels else {}
        form = {"input": msgspec.json.decode(msgspec.json.encode(self.form))} if self.form else {}
        return super().provenance(seed) | {
            "detector": seen_through,
            "precision": policy_for(self.model),
            **levels,
            **form,
        }

    def checkpoint(self, options: FitOptions, network: Trainable, batches: Batches) -> Checkpoint | None:
        """Only a run with the same data, settings and code takes it up."""
        if options.output is None:
            return None
        # If the output lies among the data, the checkpoint itself is passed over in the next run.
        made = self.provenance(options.seed) | {"images": self.dataset.counts | {"passed_over": 0}}
        # Code that is not installed has no lasting key, so it is known by what it computes.
        keys = [Keys(self.task.engine, None).checked(plugin) for plugin in (self.model, self.task)]
        code = [key.hex() for key, lasting in keys if lasting]
        identity = [made, self.task.labels, self.fingerprint(), code, rehearsal(network, batches)]
        return Checkpoint(Checkpoint.path_beside(options.output), identity)

    @abstractmethod
    def fingerprint(self) -> str:
        """Differs if anything that training sees does: an input as it was prepared, a target or the split."""
