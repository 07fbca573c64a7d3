"""Quantizing a network on its own data, and measuring what that costs. TensorFlow is not needed."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from sfumato.contracts.task import Task, figure
from sfumato.datasets.dataset import Dataset, LoadOptions
from sfumato.datasets.seen import SeenPictures
from sfumato.datasets.splitting import Holdout
from sfumato.engine import Engine
from sfumato.errors import InputError, UsageError
from sfumato.export.precision import check_precision, to_fp16, to_int8
from sfumato.export.whole_image import NETWORK_INPUT, NetworkFile
from sfumato.extras import require
from sfumato.images.arrays import ValueRange
from sfumato.images.limits import DEFAULT_MAX_PIXELS
from sfumato.ownership import check_destination
from sfumato.prediction.predictor import Predictor
from sfumato.runtime.format import INPUT, Description
from sfumato.runtime.sessions import open_session
from sfumato.runtime.verified import write
from sfumato.training.preprocessing import Preprocessing

if TYPE_CHECKING:
    import onnx

_CALIBRATION_IMAGES = 256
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
    """Write an "int8" or "fp16" copy of a file with one answer for each image. Returns the change in score.

    ``data`` is laid out as for training, and is split as training split it. ``settings`` are the task's.

    >>> print(quantize("model.onnx", "photos", "small.onnx", "fp16", progress=False))
    fp16: accuracy ... -> ... on 4 held-out images...
    """
    check_precision(precision)
    check_destination(Path(output), reads=model)
    source = Predictor(model, "cpu", engine=engine)
    whole, made = require("onnx", "cpu", "Quantizing").load(source.path), source.provenance
    if "quantization" in made or not any(NETWORK_INPUT in node.output for node in whole.graph.node):
        raise UsageError(f"{model} is not a float32 classifier from 'sfumato train'")
    task, file = source.task_plugin.changed(**(settings or {})), NetworkFile.split(whole)
    channel = source.form.channels if source.form else None
    loading = LoadOptions(value_range, max_pixels, progress, channel=channel)
    dataset = replace(task.dataset(data, loading), levels=source.levels)
    if dataset.labels and list(dataset.labels) != source.labels:
        raise InputError(f"{data} has the classes {dataset.labels}, but {model} has {source.labels}")
    dataset, resized, _ = Preprocessing(made["model"]["parameters"]["size"], "rgb").read(dataset)
    holdout = Holdout(made["validation"], made.get("test", 0), made["seed"])
    front = open_session(file.preprocessing.SerializeToString())
    quantizer = Quantizer(
        task,
        dataset.checked().split(holdout, task.stratified),
        lambda rows: front.run(None, {INPUT: resized[rows]})[0],
    )
    return quantizer.write(file, precision, Description(source.task, source.labels, made), Path(output))


@dataclass
class Quantizer:
    task: Task
    dataset: Dataset
    inputs: Callable[[NDArray[np.int64]], NDArray[np.float32]]
    """The network's input for some rows of the data set."""

    def write(self, file: NetworkFile, precision: str, description: Description, path: Path) -> Quantization:
        if precision == "int8":
            calibration = _sample(self.dataset.rows("train"), _CALIBRATION_IMAGES)
            network = to_int8(file.network, self._batches(calibration))
        else:
            network = to_fp16(file.network)
        scored_on, rows = self._rows_to_score(SeenPictures.from_provenance(description.provenance))
        before, after = self._outputs(file.network, rows), self._outputs(network, rows)
        if not np.isfinite(after).all():
            raise UsageError(f"this network overflows in {precision}; nothing was written")

        measure, scored = self.task.measures[0], self.dataset.with_pairs(self.dataset[row] for row in rows)
        result = Quantization(precision=precision, scored_on=scored_on, images=len(rows), measure=measure)
        for when, outputs in ("before", before), ("after", after):
            scores = self.task.score(scored, list(map(self.task.answer, outputs)))
            setattr(result, f"{measure}_{when}", scores.values[measure])
        result.agreement = float(np.mean(before.argmax(1) == after.argmax(1))) if self.task.softmax else None

        graph = file._replace(network=network).joined()
        open_session(graph.to_model("sfumato").SerializeToString())
        provenance = description.provenance | {"quantization": vars(result)}
        write(graph, description._replace(provenance=provenance), path)
        return result

    def _rows_to_score(self, seen: SeenPictures) -> tuple[str, list[int]]:
        train, held_out = self.dataset.rows("train"), self.dataset.rows("val") + self.dataset.rows("test")
        ours = SeenPictures.of((self.dataset[row].digest for row in train), len(seen.marks))
        if not seen.marks or ours != seen:
            return "given", _sample(train + held_out, _MOST_SCORED)
        return ("held-out", held_out) if held_out else ("training", _sample(train, _MOST_SCORED))

    def _batches(self, rows: Sequence[int]) -> Iterator[NDArray[np.float32]]:
        return (self.inputs(np.array(rows[start : start + _BATCH])) for start in range(0, len(rows), _BATCH))

    def _outputs(self, network: "onnx.ModelProto", rows: Sequence[int]) -> NDArray[np.float32]:
        session, name = open_session(network.SerializeToString()), network.graph.input[0].name
        return np.concatenate([session.run(None, {name: batch})[0] for batch in self._batches(rows)])


def _sample(rows: list[int], most: int) -> list[int]:
    return [rows[place] for place in np.random.default_rng(0).permutation(len(rows))[:most]]
