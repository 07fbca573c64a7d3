"""Quantizing a network on its own data, and measuring what that costs. TensorFlow is not needed."""

import os
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from sfumato.contracts.task import DenseTask, Task, figure
from sfumato.datasets.dataset import Computed, Dataset, LoadOptions
from sfumato.datasets.seen import SeenPictures
from sfumato.datasets.splitting import Holdout
from sfumato.detection.onnx_detector import NetworkDetector
from sfumato.engine import Engine, default_engine
from sfumato.errors import InputError, UsageError
from sfumato.export.precision import check_precision, reduced
from sfumato.export.whole_image import NetworkFile
from sfumato.extras import require
from sfumato.images.arrays import Image, ValueRange
from sfumato.images.facts import described_like
from sfumato.images.limits import DEFAULT_MAX_PIXELS
from sfumato.ownership import check_destination
from sfumato.prediction.predictor import Predictor
from sfumato.runtime.format import INPUT, Description
from sfumato.runtime.graph import OnnxGraph
from sfumato.runtime.sessions import open_session
from sfumato.runtime.verified import write
from sfumato.training.preprocessing import Preprocessing

if TYPE_CHECKING:
    import onnx

_CALIBRATION_IMAGES = 256
_CALIBRATION_PARTS, _CALIBRATION_SIDE = 48, 512
_MOST_SCORED = 1024
_BATCH = 8


class Quantization(SimpleNamespace):
    """The ``precision``, and the task's main ``measure`` before and after, as in ``accuracy_before``.

    ``images`` were scored, and ``scored_on`` says which: "held-out"; "training", if nothing is; or "given",
    if the data is not what the model learned from. ``agreement`` is the share that kept their class.
    """

    def __str__(self) -> str:
        before, after = (figure(getattr(self, f"{self.measure}_{when}")) for when in ("before", "after"))
        words = (
            f"{self.precision}: {self.measure} {before} -> {after} on {self.images} {self.scored_on} images"
        )
        return words if self.agreement is None else f"{words}; {self.agreement:.1%} keep their label"


def quantize(
    model: str | os.PathLike[str],
    data: Any,
    output: str | os.PathLike[str],
    precision: str = "int8",
    *,
    settings: Mapping[str, Any] | None = None,
    progress: bool = True,
    value_range: ValueRange | None = None,
    max_pixels: int = DEFAULT_MAX_PIXELS,
    engine: Engine | None = None,
) -> Quantization:
    """Write a smaller copy of a trained file, or of a detector such as edge-net. Returns the change in score.

    ``precision`` is "int8", for speed on CPUs; "fp16", for GPUs; or "int8-weights", for size alone.
    ``data`` is laid out as for training, and is split as training split it. ``settings`` are the task's.

    >>> print(quantize("model.onnx", "photos", "small.onnx", "fp16", progress=False))
    fp16: accuracy ... -> ... on 4 held-out images...
    """
    check_precision(precision)
    path = _file_of(model, engine or default_engine())
    check_destination(Path(output), reads=path)
    source = Predictor(path, "cpu", engine=engine)
    if source.size:
        raise UsageError(
            f"{model} is fixed at one size; quantize the file that it was made from, and fix that"
        )
    whole, made = require("onnx", "cpu", "Quantizing").load(source.path), source.provenance
    if "model" not in made or made.get("quantization", {}).get("precision") in ("int8", "fp16", precision):
        raise UsageError(f"{model} is not a float32 network from 'sfumato train'")
    task = source.task_plugin.changed(**(settings or {}))
    channel = source.form.channels if source.form else None
    loading = LoadOptions(value_range, max_pixels, progress, channel=channel)
    dataset = replace(task.dataset(data, loading), levels=source.levels)
    if dataset.labels and list(dataset.labels) != source.labels:
        raise InputError(f"{data} has the classes {dataset.labels}, but {model} has {source.labels}")
    holdout = Holdout(made["validation"], made.get("test", 0), made["seed"])
    description = Description(source.task, source.labels, made)
    if isinstance(task, DenseTask):
        dataset = dataset.read_all(lambda _: None).checked().split(holdout)
        return DenseQuantizer(task.meeting(dataset), dataset, description, whole).write(
            precision, Path(output)
        )
    dataset, resized, _ = Preprocessing(made["model"]["parameters"]["size"], "rgb").read(dataset)
    dataset, file = dataset.checked().split(holdout, task.stratified), NetworkFile.split(whole)
    front = open_session(file.preprocessing.SerializeToString())
    quantizer = ImageQuantizer(
        task, dataset, description, file, lambda rows: front.run(None, {INPUT: resized[rows]})[0]
    )
    return quantizer.write(precision, Path(output))


def _file_of(model: str | os.PathLike[str], engine: Engine) -> Path:
    is_plugin = isinstance(model, str) and not Path(model).exists() and model in engine.registry
    detector = engine.detector(model) if is_plugin else None
    return detector.file if isinstance(detector, NetworkDetector) else Path(model)


@dataclass
class Quantizer(ABC):
    task: Task
    dataset: Dataset
    description: Description

    def write(self, precision: str, path: Path) -> Quantization:
        provenance, measure = self.description.provenance, self.task.measures[0]
        scored_on, rows = self._rows_to_score(SeenPictures.from_provenance(provenance))
        graph, before, after = self._compared(precision, rows)
        scored = self.dataset.with_pairs(self.dataset[row] for row in rows)
        result = Quantization(precision=precision, scored_on=scored_on, images=len(rows), measure=measure)
        for when, answers in ("before", before), ("after", after):
            setattr(result, f"{measure}_{when}", self.task.score(scored, answers).values[measure])
        result.agreement = self._agreement()
        open_session(graph.to_model("sfumato").SerializeToString())
        write(graph, self.description._replace(provenance=provenance | {"quantization": vars(result)}), path)
        return result

    @abstractmethod
    def _compared(self, precision: str, rows: list[int]) -> tuple[OnnxGraph, Sequence[Any], Sequence[Any]]:
        """The smaller file, and the task's answers for these rows before and after."""

    def _agreement(self) -> float | None:
        return None

    def _rows_to_score(self, seen: SeenPictures) -> tuple[str, list[int]]:
        train, validation, test = (self.dataset.rows(split) for split in ("train", "val", "test"))
        # With very few images, a model learns from the validation ones too.
        for learned, held_out in (train, validation + test), (train + validation, test):
            ours = SeenPictures.of((self.dataset[row].digest for row in learned), len(seen.marks))
            if seen.marks and ours == seen:
                return ("held-out", held_out) if held_out else ("training", _sample(learned, _MOST_SCORED))
        return "given", _sample(train + validation + test, _MOST_SCORED)

    def _calibration_rows(self, most: int) -> list[int]:
        return _sample(self.dataset.rows("train") or list(range(len(self.dataset))), most)


@dataclass
class ImageQuantizer(Quantizer):
    """Of a file with one answer for each image."""

    file: NetworkFile
    inputs: Callable[[NDArray[np.int64]], NDArray[np.float32]]
    """The network's input for some rows of the data set."""

    def _compared(self, precision: str, rows: list[int]) -> tuple[OnnxGraph, Sequence[Any], Sequence[Any]]:
        calibration = self._batches(self._calibration_rows(_CALIBRATION_IMAGES))
        network = reduced(self.file.network, precision, calibration, whole=False)
        before, after = self._both = self._outputs(self.file.network, rows), self._outputs(network, rows)
        _check_finite(after, precision)
        graph = self.file._replace(network=network).joined()
        return graph, Computed(self.task.answer, list(before)), Computed(self.task.answer, list(after))

    def _agreement(self) -> float | None:
        before, after = self._both
        return float(np.mean(before.argmax(1) == after.argmax(1))) if self.task.softmax else None

    def _batches(self, rows: Sequence[int]) -> Iterator[NDArray[np.float32]]:
        return (self.inputs(np.array(rows[start : start + _BATCH])) for start in range(0, len(rows), _BATCH))

    def _outputs(self, network: "onnx.ModelProto", rows: Sequence[int]) -> NDArray[np.float32]:
        session, name = open_session(network.SerializeToString()), network.graph.input[0].name
        return np.concatenate([session.run(None, {name: batch})[0] for batch in self._batches(rows)])


@dataclass
class DenseQuantizer(Quantizer):
    """Of a file that answers at every pixel."""

    model: "onnx.ModelProto"

    def _compared(self, precision: str, rows: list[int]) -> tuple[OnnxGraph, Sequence[Any], Sequence[Any]]:
        source = OnnxGraph.of(self.model)
        before = predictor_of(source, self.description, self.task.engine)
        parts = map(self._middle_of, self._calibration_rows(_CALIBRATION_PARTS))
        calibration = (before.pixels(part)[np.newaxis] for part in parts)
        graph = OnnxGraph.of(reduced(self.model, precision, calibration, whole=True))
        after = predictor_of(graph, self.description, self.task.engine)
        _check_finite(next(after.outputs([self._middle_of(rows[0])])), precision)
        return graph, self._answers(before, rows), self._answers(after, rows)

    def _middle_of(self, row: int) -> Image:
        image = self.dataset.image(self.dataset[row])
        top, left = (max(side - _CALIBRATION_SIDE, 0) // 2 for side in image.shape[:2])
        return described_like(image[top : top + _CALIBRATION_SIDE, left : left + _CALIBRATION_SIDE], image)

    def _answers(self, predictor: Predictor, rows: list[int]) -> Sequence[Any]:
        return Computed(lambda row: predictor.answer(self.dataset.image(self.dataset[row])), rows)


def predictor_of(graph: OnnxGraph, description: Description, engine: Engine) -> Predictor:
    """Runs a file that is not yet written."""
    with tempfile.TemporaryDirectory(prefix="sfumato-") as folder:
        write(graph, description, path := Path(folder, "network.onnx"))
        return Predictor(path, engine=engine)


def _check_finite(outputs: NDArray[Any], precision: str) -> None:
    if not np.isfinite(outputs).all():
        raise UsageError(f"this network overflows in {precision}; nothing was written")


def _sample(rows: list[int], most: int) -> list[int]:
    return [rows[place] for place in np.random.default_rng(0).permutation(len(rows))[:most]]
