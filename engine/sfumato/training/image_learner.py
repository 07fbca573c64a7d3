"""Training a network that gives one answer for each image."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from statistics import median_low
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sfumato.datasets.dataset import Dataset
from sfumato.errors import InputError, UsageError
from sfumato.evaluation.classes import calibration_error
from sfumato.export.whole_image import NetworkFile, with_constants
from sfumato.images.arrays import Image
from sfumato.runtime.format import Description
from sfumato.runtime.inputs import in_batches
from sfumato.runtime.verified import probes, verify, write
from sfumato.training.batches import ImageBatches, Prepared
from sfumato.training.calibration import calibration, class_weights
from sfumato.training.checkpoints import Checkpoint
from sfumato.training.fitting import Epoch, FitOptions, as_floats, fit
from sfumato.training.last_layer import Views, solved, views_of
from sfumato.training.learner import NetworkLearner
from sfumato.training.network import Network
from sfumato.training.preprocessing import Preprocessing
from sfumato.training.quantizing import ImageQuantizer, Quantization

_FEWEST_JUDGES = 100
"""Validation images in equal classes, or as many in unequal ones as give an equally steady score."""
_FEWEST_TO_CALIBRATE = 30
_FEWEST_TO_FINE_TUNE = 30
"""Images in the median class."""
_MOST_SOLVED_FIRST = 1000
_MOST_SOLVED = 10_000
"""Solving holds every image's features in memory several times over."""


class ImageLearner(NetworkLearner):
    network: Network

    @cached_property
    def preprocessing(self) -> Preprocessing:
        return Preprocessing(self.model.size, self.input_name, self.input_detector)

    def prepared(self, *splits: str) -> Prepared:
        rows = [row for split in splits for row in self.dataset.rows(split)]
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
        train, validation = map(self.prepared, ("train", "validation"))
        self._choose_recipe(train, validation, options)
        self.network = Network(self.model, self.task, self.preprocessing.shape, options.seed)
        if self.model.solve != "no" and not (self.task.softmax and self.network.last_layer):
            raise UsageError("solve needs a classifier that ends in a plain Dense layer; set solve=no")
        if self.model.solve == "only":
            self._only_solve(train, options)
            return []
        if options.output:
            self._verified_file()  # Some layers have no ONNX form.
        checkpoint = self.checkpoint(options, self.network, ImageBatches(self.model, train))
        if self.model.solve == "first":
            self._solve(self._views(train.sample(_MOST_SOLVED_FIRST, each_class=True), options))
        return self._fit(options, checkpoint)

    def _choose_recipe(self, train: Prepared, validation: Prepared, options: FitOptions) -> None:
        classes = len(self.task.labels) if self.task.stratified else 1
        strata = validation.targets if self.task.stratified else np.zeros(len(validation))
        if self.model.schedule == "one-cycle" and not can_choose_epoch(strata, classes):
            self.model = self.model.changed(keep="last")  # The schedule ends on settled weights.
        if self.model.solve != "auto":
            return
        if not self.task.softmax:
            self.model = self.model.changed(solve="no")
            return
        usual = median_low(np.bincount(train.targets).tolist())
        few = usual < _FEWEST_TO_FINE_TUNE and self.model.epochs is None
        self.model = self.model.changed(solve="only" if few else "first")
        what = "only the last layer learns" if few else "the last layer is solved, and the rest fine-tuned"
        images = "1 image" if usual == 1 else f"{usual:,} images"
        self.note(options, f"With {images} in the median class, {what} (solve={self.model.solve}).")

    def _fit(self, options: FitOptions, checkpoint: Checkpoint | None) -> list[Epoch]:
        learning, parts = self.network, [self.prepared(split) for split in ("train", "validation", "test")]
        if self.network.features is not None and not self.model.changes_inputs:
            features = self.network.fixed_features(self._inputs, options.progress)
            parts = [replace(part, inputs=features) for part in parts]
            learning = Network(self.model, self.task, features.shape[1:], options.seed, head_only=True)
            learning.head.set_weights(self.network.head.get_weights())
        train, validation, test = parts
        history = fit(learning, ImageBatches(self.model, train, validation), options, checkpoint)
        if self.model.calibrate and self.task.softmax:
            self._calibrate(learning, validation, options)
        self.network.head.set_weights(learning.head.get_weights())
        self._answer(learning, validation, test)
        return history

    def _views(self, prepared: Prepared, options: FitOptions) -> Views:
        rng = np.random.default_rng(options.seed)
        return views_of(prepared, self.model, self.network.last_inputs(), rng, options.progress)

    def _solve(self, views: Views) -> None:
        kernel, bias, _ = solved(views, self.task.outputs, self.model.balance)
        self.network.last_layer.set_weights([kernel, bias])

    def _only_solve(self, train: Prepared, options: FitOptions) -> None:
        """Where an image of each class is all that was drawn for validation, it is too dear to do without."""
        validation = self.prepared("validation")
        spare = self._validation_was_drawn and 0 < len(validation) <= self.task.outputs
        if len(train) > _MOST_SOLVED:
            train, spare = train.sample(_MOST_SOLVED, each_class=True), False
            self.note(options, f"The common classes are sampled, which leaves {len(train):,} images.")
        views = self._views(self.prepared("train", "validation") if spare else train, options)
        self._solve(views.where(views.images < len(train)))
        self._answer(self.network, validation)
        if spare:
            self._solve(views)
            self.learned_splits.append("validation")
            self.note(options, "The validation images were scored first, and then learned from as well.")
        if np.bincount(self.prepared(*self.learned_splits).targets).min() == 1:
            self.note(options, "The probabilities are not calibrated: that takes two images of every class.")
        self._answer(self.network, self.prepared("test"))

    def _calibrate(self, network: Network, validation: Prepared, options: FitOptions) -> None:
        if len(validation) < _FEWEST_TO_CALIBRATE or not network.last_layer:
            cause = f"{_FEWEST_TO_CALIBRATE} validation images, and a network that ends in a Dense layer"
            self.note(options, f"The probabilities are not calibrated: that takes {cause}.")
            return
        classes, before = validation.targets, np.array(network.outputs_of(validation), np.float64)
        weights, tiny = class_weights(classes, self.model.balance), np.finfo(np.float32).tiny
        scale = calibration(np.log(before + tiny), classes, weights, len(classes)).scale
        network.last_layer.set_weights([scale * weight for weight in network.last_layer.get_weights()])
        right, after = before.argmax(axis=1) == classes, np.array(network.outputs_of(validation))
        errors = [calibration_error(shares.max(axis=1), right) for shares in (before, after)]
        change = "from {:.1%} to {:.1%}".format(*errors)
        if right.all() and errors[1] > errors[0]:
            change += f": all {len(right):,} were right, but that is too few to be certain"
        self.note(options, f"Calibrating on the validation images took their calibration error {change}.")

    def _answer(self, network: Network, *parts: Prepared) -> None:
        for part in parts:
            self._held_out |= zip(part.rows.tolist(), network.outputs_of(part), strict=True)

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
        file = file._replace(network=with_constants(file.network, file.large), large=())
        quantizer = ImageQuantizer(
            self.task, self.dataset, description, file, lambda rows: as_floats(self._inputs[rows])
        )
        return quantizer.write(quantize, path)

    def _read(self, dataset: Dataset) -> Dataset:
        dataset, self._inputs, self._samples = self.preprocessing.read(dataset.with_shared_levels())
        self._targets: dict[int, NDArray[Any]] = {}
        self._held_out: dict[int, NDArray[np.float32]] = {}
        self._validation_was_drawn = not dataset.rows("validation")
        return dataset

    def _take_target(self, row: int) -> None:
        pair = self.dataset[row]
        target = self._targets[row] = np.asarray(self.task.target(self.dataset.truth(pair)))
        if not np.isfinite(target).all():
            raise InputError(f"{pair.name}: its truth, {pair.truth}, is not a finite number")

    def _verified_file(self) -> NetworkFile:
        network, large = self.network.to_onnx_apart()
        file = NetworkFile(self.preprocessing.to_model(), network, self.task.output, large)
        batches = probes(self._samples)
        verify(file.joined(), lambda batch: np.stack(list(self.outputs(batch))), batches, self.model_name)
        return file


def can_choose_epoch(validation_classes: NDArray[Any], classes: int) -> bool:
    """Whether a mean over the classes is steady enough. If not, a nearly untrained epoch can win by luck."""
    counts = np.bincount(validation_classes.astype(np.intp), minlength=classes).clip(0.5)
    return bool(round(classes**2 / np.sum(1 / counts)) >= _FEWEST_JUDGES)
