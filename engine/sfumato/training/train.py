"""Training a classifier, from a folder to a model."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sfumato.contracts.dense_model import DenseModel
from sfumato.engine import DetectorLike, Engine, default_engine
from sfumato.errors import PluginError, UsageError
from sfumato.execution.images import Images
from sfumato.export.detector import verified_detector_graph
from sfumato.export.precision import check_precision
from sfumato.images.arrays import ValueRange
from sfumato.images.limits import DEFAULT_MAX_PIXELS
from sfumato.runtime.destination import check_destination
from sfumato.runtime.sessions import load_runtime
from sfumato.training.backend import check_installed
from sfumato.training.checkpoints import Checkpoint
from sfumato.training.classification import train_classifier
from sfumato.training.dataset import load_dataset
from sfumato.training.dense.edge_training import train_edge_network
from sfumato.training.dense.inputs import Inputs
from sfumato.training.dense.mask_training import train_segmenter
from sfumato.training.dense.trained import TrainedDenseModel
from sfumato.training.detectors import TrainedDetector, train_detector, trainable_meant
from sfumato.training.folders import classes_of, keep_out_of_classes, scan_classes
from sfumato.training.settings import check_task, configure
from sfumato.training.trained import TrainedModel
from sfumato.truth.class_map import Classes, NamedClasses
from sfumato.truth.pairing import Pair, Pairs, scan_pairs

DEFAULT_MODELS = {"classify": "mobilenet-v2", "edges": "edge-net", "segment": "mobilenet-unet"}


def default_model(task: str | None) -> str:
    return DEFAULT_MODELS.get(task or "", DEFAULT_MODELS["classify"])


def train(
    data: str | os.PathLike[str] | Images | Sequence[Pair],
    model: str | None = None,
    detector: DetectorLike | None = None,
    *,
    task: str | None = None,
    classes: Classes | None = None,
    epochs: int | None = None,
    seed: int = 0,
    validation: float = 0.1,
    output: str | os.PathLike[str] | None = None,
    quantize: str | None = None,
    progress: bool = True,
    value_range: ValueRange | None = None,
    max_pixels: int = DEFAULT_MAX_PIXELS,
    engine: Engine | None = None,
    settings: Mapping[str, Any] | None = None,
    **parameters: Any,
) -> TrainedModel | TrainedDetector | TrainedDenseModel:
    """Train a classifier on a folder that holds one folder of images for each class.

    >>> train("photos/").export("m.onnx")

    The default model fine-tunes a pretrained MobileNetV2; "compact" needs no download. ``detector`` is what
    the network sees in place of its usual input: "rgb", "grey" or a detector's edge maps.
    ``validation`` is the share of each class that is held out, unless the data has a ``val`` folder.
    With ``output`` the model is exported there, as ``quantize`` ("int8" or "fp16") says; whatever would
    prevent that is found before training, and an interrupted run goes on when it is started again.
    ``value_range`` and ``max_pixels`` are ``read_image``'s. Other keywords are parameters of the model or
    of the detector; ``settings`` holds more of them, and takes names such as "detector.size".

    A classifier comes back as a ``TrainedModel``. With ``task="edges"``, a ``model`` that is a trainable
    detector goes to ``train_detector``; that is learned-edges by default, unless ``output`` ends in .onnx.
    Then it is edge-net, which comes back as a ``TrainedDenseModel``.

    With ``task="segment"``, ``data`` holds images/ beside masks/, or is pairs from ``scan_pairs``, and a
    ``TrainedSegmenter`` comes back. ``classes`` names the masks' classes in order, or maps names to values.
    """
    if not 0 <= validation < 1:
        raise UsageError(f"validation must be at least 0 and less than 1, not {validation}")
    if not 0 <= seed < 2**32:
        raise UsageError(f"seed must be from 0 to {2**32 - 1}, not {seed}")
    parameters |= settings or {}
    naming = NamedClasses.parse(parameters.pop("classes", classes))
    if epochs is not None:
        parameters["model.epochs"] = epochs
    if trainable := trainable_meant(engine or default_engine(), task, model, detector, output):
        if quantize or isinstance(data, Images):
            raise UsageError(f"{trainable} learns from a data set's folder, and cannot be quantized")
        return train_detector(
            data,
            trainable,
            detector,
            seed=seed,
            validation=validation,
            output=output,
            progress=progress,
            value_range=value_range,
            max_pixels=max_pixels,
            engine=engine,
            settings=parameters,
        )
    check_task(task)
    if quantize is not None:
        check_precision(quantize)
        if output is None:
            raise UsageError("quantize applies to an export: give output too, or call export(path, quantize)")
    model = model or default_model(task)
    recipe, preprocessing = configure(engine or default_engine(), model, detector, parameters, task)
    if any(naming) and recipe.task != "segment":
        raise UsageError("classes names what masks hold; it goes with --task segment")
    check_installed()
    load_runtime()
    if output is not None:
        check_destination(Path(output))
        if preprocessing.detector:
            verified_detector_graph(preprocessing.detector, preprocessing.name)
    recipe.fetch()

    reading = {"value_range": value_range, "max_pixels": max_pixels}
    destination = None if output is None else Path(output)
    if isinstance(recipe, DenseModel):
        if quantize or isinstance(data, Images):
            raise UsageError(f"{model} learns from a data set's folder, and cannot be quantized")
        if preprocessing.name == "grey":
            raise UsageError(f"{model} always sees RGB; --detector adds a detector's edge map to that")
        inputs, people = Inputs(preprocessing.name, preprocessing.detector), recipe.task == "edges"
        pairs = (
            scan_pairs(data, people=people) if isinstance(data, str | os.PathLike) else Pairs([*data], [], 0)
        )
        options = reading, validation, seed, progress, destination
        if recipe.task == "segment":
            return train_segmenter(pairs, naming, model, recipe, inputs, *options)
        return train_edge_network(pairs, model, recipe, inputs, *options)
    if recipe.task != "classify":
        raise PluginError(f"{model} has the task {recipe.task!r}, so it must subclass sfumato.DenseModel")
    if not isinstance(data, str | os.PathLike | Images):
        raise UsageError("a classifier learns from a folder that holds a folder for each class")
    folders = classes_of(data) if isinstance(data, Images) else scan_classes(Path(data), task)
    dataset = load_dataset(folders, preprocessing, reading, validation, seed, progress)
    if destination:
        keep_out_of_classes(folders.root, destination)
    trained = train_classifier(dataset, model, recipe, preprocessing, seed, progress, destination)
    if destination:
        trained.export(destination, quantize)
        Checkpoint.path_beside(destination).unlink(missing_ok=True)
    return trained
