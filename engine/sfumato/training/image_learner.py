"""Training a network that gives one answer for each image."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sfumato.datasets.dataset import Dataset
from sfumato.errors import InputError
from sfumato.export.precision import check_precision
from sfumato.export.whole_image import NetworkFile
from sfumato.images.arrays import Image
from sfumato.runtime.format import Description
from sfumato.runtime.inputs import in_batches
from sfumato.runtime.verified import probes, verify, write
from sfumato.training.batches import ImageBatches, Prepared
from sfumato.training.fitting import Epoch, FitOptions, as_floats, fit
from sfumato.training.learner import NetworkLearner
from sfumato.training.network import Network
from sfumato.training.preprocessing import Preprocessing
from sfumato.training.quantizing import Quantization, Quantizer

_FEWEST_JUDGES = 100
"""Validation images in equal classes, or as many in unequal ones as give an equally steady score."""


class ImageLearner(NetworkLearner):
    network: Network

    @cached_property
    def preprocessing(self) -> Preprocessing:
        return Preprocessing(self.model.size, self.input_name, self.input_detector)

    def check_output(self, path: Path, quantize: str | None) -> None:
        if quantize is not None:
            check_precision(quantize)
        super().check_output(path, quantize)

    def prepared(self, split: str) -> Prepared:
        rows = self.dataset.rows(split)
        return Prepared(
            self._inputs, np.array(rows, np.int64), np.array([self._targets[row] for row in rows])
        )

    def fingerprint(self) -> str:
        digest = hashlib.sha256(repr((self.task.labels, self.dataset.rows("train"))).encode())
        for split in ("train", "validation"):
            for inputs, targets in self.prepared(split).batches(16):
                digest.update(inputs.data)
                digest.update(targets.data)
        return digest.hexdigest()

    def learn(self, options: FitOptions) -> list[Epoch]:
        self.announce(options)
        train, validation, test = map(self.prepared, ("train", "validation", "test"))
        classes = len(self.task.labels) if self.task.stratified else 1
        strata = validation.targets if self.task.stratified else np.zeros(len(validation))
        if self.model.schedule == "one-cycle" and not can_choose_epoch(strata, classes):
            self.model = self.model.changed(keep="last")  # The schedule ends on settled weights.
        learning = self.network = Network(self.model, self.task, self.preprocessing.shape, options.seed)
        if options.output:
            self._verified_file()  # Some layers have no ONNX form.
        checkpoint = self.checkpoint(options, self.network, ImageBatches(self.model, train))

        if self.network.features is not None and not self.model.changes_inputs:
            features = self.network.fixed_features(self._inputs, options.progress)
            train, validation, test = (replace(part, inputs=features) for part in (train, validation, test))
            learning = Network(self.model, self.task, features.shape[1:], options.seed, head_only=True)
        history = fit(learning, ImageBatches(self.model, train, validation), options, checkpoint)
        self.network.head.set_weights(learning.head.get_weights())
        self._held_out: dict[int, NDArray[np.float32]] = {}
        for part in (validation, test):
            self._held_out |= zip(part.rows.tolist(), learning.outputs_of(part), strict=True)
        return history

    def outputs(self, images: Iterable[Image]) -> Iterator[NDArray[np.float32]]:
        inputs = (self.preprocessing.of_image(image, self.dataset.levels) for image in images)
        return in_batches(self.network.outputs, inputs)

    def answers(self, rows: Sequence[int]) -> Sequence[Any]:
        return [self.task.answer(self._held_out[row]) for row in rows]

    def write(self, path: Path, description: Description, quantize: str | None) -> Quantization | None:
        file = self._verified_file()
        if quantize is None:
            write(file.joined(), description, path)
            return None
        quantizer = Quantizer(self.task, self.dataset, lambda rows: as_floats(self._inputs[rows]))
        return quantizer.write(file, quantize, description, path)

    def _read(self, dataset: Dataset) -> Dataset:
        dataset, self._inputs, self._samples = self.preprocessing.read(dataset.with_shared_levels())
        self._targets: dict[int, NDArray[Any]] = {}
        return dataset

    def _take_target(self, row: int) -> None:
        pair = self.dataset[row]
        target = self._targets[row] = np.asarray(self.task.target(self.dataset.truth(pair)))
        if not np.isfinite(target).all():
            raise InputError(f"{pair.name}: its truth, {pair.truth}, is not a finite number")

    def _verified_file(self) -> NetworkFile:
        file = NetworkFile(self.preprocessing.to_model(), self.network.to_onnx(), self.task.output)
        batches = probes(self._samples)
        verify(file.joined(), lambda batch: np.stack(list(self.outputs(batch))), batches, self.model_name)
        return file


def can_choose_epoch(validation_classes: NDArray[Any], classes: int) -> bool:
    """Whether a mean over the classes is steady enough. If not, a nearly untrained epoch can win by luck."""
    counts = np.bincount(validation_classes.astype(np.intp), minlength=classes).clip(0.5)
    return bool(round(classes**2 / np.sum(1 / counts)) >= _FEWEST_JUDGES)
