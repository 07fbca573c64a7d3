"""Training a detector that has a ``fit`` of its own."""

import atexit
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sfumato.contracts.detector import Detector, TrainableDetector
from sfumato.contracts.task import Task
from sfumato.datasets.dataset import Computed, Dataset, Examples, LoadOptions
from sfumato.datasets.seen import SeenPictures
from sfumato.datasets.splitting import Holdout
from sfumato.engine import DetectorLike
from sfumato.errors import UsageError
from sfumato.images.arrays import Image
from sfumato.images.formats import FORMAT_OF_SUFFIX
from sfumato.ownership import check_destination
from sfumato.runtime.format import Description
from sfumato.trained_file import FORMAT_VERSION, Arrays, Header, write_trained
from sfumato.training.fitting import Epoch, FitOptions
from sfumato.training.learner import Learner


class DetectorLearner(Learner):
    model: TrainableDetector
    """Untrained until ``learn`` is done."""

    def __init__(
        self, task_name: str, task: Task, name: str, start: DetectorLike | None, settings: Mapping[str, Any]
    ) -> None:
        """``start`` is the detector that it learns on top of, whose settings begin with "detector."."""
        super().__init__(task_name, task, name)
        own = {key.removeprefix("model."): value for key, value in settings.items()}
        inner = {key.partition(".")[2]: own.pop(key) for key in settings if key.startswith("detector.")}
        if not isinstance(start, str | os.PathLike | None):
            raise UsageError(
                "give the starting detector by name or file, and its parameters as detector.NAME"
            )
        if "weights" in own:
            raise UsageError("training starts afresh, so it takes no weights")
        if start not in (None, name):
            own["detector"] = start
        if inner:
            own["detector_settings"] = inner
        self.model = task.engine.untrained(name, own)

    def check_output(self, path: Path, quantize: str | None) -> None:
        if quantize:
            raise UsageError(f"{self.model_name} is no network, and cannot be quantized")
        suffix = path.suffix.lower()
        if path.is_dir() or suffix in ("", ".onnx", ".mat", *FORMAT_OF_SUFFIX):
            advice = "; for a network, name one with --model" if suffix == ".onnx" else ""
            raise UsageError(
                f"{path}: {self.model_name} is stored as arrays, so give it a name that ends in .npz{advice}"
            )
        check_destination(path, (suffix,), self._fixed_parameters)

    def prepare(self, data: Any, holdout: Holdout, options: LoadOptions) -> None:
        """Test images are never used, and validation images only if something is to be held out."""
        found = self.task.dataset(data, options)
        unused = ("test",) if holdout.validation else ("test", "validation")
        super().prepare(found.with_pairs(p for p in found if p.split not in unused), holdout, options)

    def learn(self, options: FitOptions) -> list[Epoch]:
        self.announce(options)
        train = self.dataset.part("train")
        arrays = self.model.fit(Examples(train), options.seed)
        training = {"images": len(train), "seed": options.seed}
        training |= SeenPictures.of(pair.digest for pair in train).to_provenance()
        self.model = stored_detector(self.model_name, self.model, self._fixed_parameters, arrays, training)
        return []

    def outputs(self, images: Iterable[Image]) -> Iterator[NDArray[np.float32]]:
        return (self.model.engine.detect(image, self.model) for image in images)

    def answers(self, rows: Sequence[int]) -> Sequence[Any]:
        return self._maps(self.model, rows)

    def further_scores(self) -> dict[str, float]:
        """That of the detector that it started from."""
        start, rows, measure = self.model.starting_detector, self.dataset.rows("val"), self.task.measures[0]
        if start is None or not rows:
            return {}
        scores = self.task.score(self.dataset.part("val"), self._maps(start, rows))
        return {f"starting_{measure}": scores.values[measure]}

    def write(self, path: Path, description: Description, quantize: str | None) -> None:
        write_trained(path, *self.model.trained)

    @property
    def _fixed_parameters(self) -> dict[str, Any]:
        return {name: value for name, value in self.model.parameters.items() if name != "weights"}

    def provenance(self, seed: int) -> dict[str, Any]:
        model = {"name": self.model_name, "parameters": self._fixed_parameters}
        return super().provenance(seed) | {"model": model}

    def _read(self, dataset: Dataset) -> Dataset:
        return dataset.read_all()

    def _take_target(self, row: int) -> None:
        """The detector reads the truth for itself."""

    def _maps(self, detector: Detector, rows: Sequence[int]) -> Sequence[Any]:
        def edges(row: int) -> NDArray[Any]:
            return detector.engine.detect(self.dataset.image(self.dataset[row]), detector, threads=1)

        return Computed(edges, rows)


def stored_detector(
    name: str,
    untrained: TrainableDetector,
    parameters: dict[str, Any],
    arrays: Arrays,
    training: dict[str, Any],
) -> Any:
    """Graphs and workers rebuild a detector from its parameters, so what it learned must be in a file."""
    folder = tempfile.mkdtemp(prefix="sfumato-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    path, training = Path(folder, "detector.npz"), training | {"sfumato": metadata.version("sfumato")}
    write_trained(path, Header(FORMAT_VERSION, name, parameters, training), arrays)
    return untrained.engine.configure(type(untrained), {"weights": path}, name)
