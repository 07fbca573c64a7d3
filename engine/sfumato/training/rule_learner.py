"""Training a model whose result is a rule file."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sfumato.contracts.rule_model import RuleModel
from sfumato.contracts.task import Task
from sfumato.datasets.class_map import ClassMap
from sfumato.datasets.dataset import Computed, Dataset
from sfumato.datasets.masks import CLEAR
from sfumato.engine import DetectorLike
from sfumato.errors import InputError, UsageError
from sfumato.export.detector import export_detector
from sfumato.fuzzy.parts import Binding
from sfumato.fuzzy.system import FuzzySystem
from sfumato.images.arrays import Image
from sfumato.ownership import check_destination
from sfumato.prediction.rules import RulesOnImages
from sfumato.runtime.format import Description
from sfumato.training.fitting import Epoch, FitOptions
from sfumato.training.learner import Learner


class RuleLearner(Learner):
    model: RuleModel
    system: FuzzySystem
    """It is there after ``learn``."""

    def __init__(
        self,
        task_name: str,
        task: Task,
        name: str,
        detector: DetectorLike | None,
        settings: Mapping[str, Any],
    ) -> None:
        super().__init__(task_name, task, name)
        if detector is not None:
            raise UsageError(f"{name} chooses its own features, so it takes no --detector")
        own = {key.removeprefix("model."): value for key, value in settings.items()}
        self.model = task.engine.create("model", name, own)

    def check_output(self, path: Path, quantize: str | None) -> None:
        if quantize:
            raise UsageError(f"{self.model_name} is no network, and cannot be quantized")
        check_destination(path, (".yaml", ".yml", ".onnx"))

    def use(self, dataset: Dataset) -> None:
        super().use(dataset)
        if self._class_map[CLEAR] == 0 and len(self.task.labels) > 2 and not self.task.parameters["classes"]:
            raise InputError(
                "what is transparent in these masks may be the background, or unmarked. If they are strokes, "
                f'name their folder strokes;\nif not, add --classes "{self._class_map.as_option()}"'
            )

    def learn(self, options: FitOptions) -> list[Epoch]:
        self.announce(options)
        train = self.dataset.part("train")
        targets = Computed(lambda pair: self.task.target(train.truth(pair)), train)
        labels, class_map = self.task.labels, self._class_map
        system = self.model.fit(Computed(train.image, train), targets, labels, options.seed, options.progress)  # type: ignore[arg-type]
        if train.strokes:  # In other truth, what is blank here is likely to be a class.
            class_map = ClassMap(labels, [(value, value, n) for n, value in enumerate(class_map.values)])
        binding = replace(system.binding or Binding(), gives="classes", masks=class_map.as_option())
        self.system = replace(system, binding=binding)
        self._rules = RulesOnImages.of(self.task.engine, {"rules": self.system.text})
        return []

    def outputs(self, images: Iterable[Image]) -> Iterator[NDArray[np.float32]]:
        return map(self._rules.output, images)

    def answers(self, rows: Sequence[int]) -> Sequence[Any]:
        return Computed(lambda row: self._rules.answer(self.dataset.image(self.dataset[row])), rows)

    def write(self, path: Path, description: Description, quantize: str | None) -> None:
        if path.suffix.lower() == ".onnx":
            export_detector(self.system.text, path, engine=self.task.engine)
        else:
            self.system.save(path)

    @property
    def _class_map(self) -> ClassMap:
        return ClassMap.stored(self.task.labels, self.task.facts, self.model_name)

    def _read(self, dataset: Dataset) -> Dataset:
        return dataset.read_all()

    def _take_target(self, row: int) -> None:
        """The model reads the targets for itself."""
