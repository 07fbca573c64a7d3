"""Checks of tasks. A network of one layer is trained for one epoch on the task's own samples."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from sfumato.contracts.dense_model import DenseModel
from sfumato.contracts.model import Model
from sfumato.contracts.task import DenseTask
from sfumato.datasets.dataset import LoadOptions
from sfumato.datasets.splitting import Holdout
from sfumato.evaluation.evaluate import evaluate
from sfumato.kit.checks.check import CannotRun, Subject, check, demand
from sfumato.prediction.files import predict_files
from sfumato.prediction.predictor import Predictor
from sfumato.training.backend import check_installed, load_tensorflow
from sfumato.training.dense.learner import DenseLearner
from sfumato.training.fitting import FitOptions
from sfumato.training.image_learner import ImageLearner
from sfumato.training.train import trainable_type
from sfumato.training.trained import Trained

_HOLDOUT = Holdout(validation=0.3)


class _OneLayer(Model):
    size: int = 8
    epochs: int | None = 1

    def build(self, input_shape: tuple[int, int, int], classes: int) -> Any:
        _, keras = load_tensorflow()
        return keras.Sequential(
            [keras.Input(input_shape), keras.layers.Flatten(), keras.layers.Dense(classes)]
        )


class _OneDenseLayer(DenseModel):
    size: int = 16
    epochs: int | None = 1
    crops: int | None = 2

    def build(self, input_shape: tuple[Any, Any, int], classes: int) -> Any:
        _, keras = load_tensorflow()
        return keras.Sequential([keras.Input(input_shape), keras.layers.Conv2D(classes, 1)])


def _samples(subject: Subject) -> Path:
    if not (folder := subject.lasting_folder / "data").exists():
        folder.mkdir()
        subject.create().write_samples(folder)
    if not any(folder.iterdir()):
        raise CannotRun("it has no data to run on; define write_samples(self, folder)")
    return folder


@check(
    "Set default_model to a model's name, and measures to a tuple of names, the main one first.", basic=True
)
def attributes(subject: Subject) -> None:
    """It names an installed model, and its measures"""
    measures = getattr(subject.plugin, "measures", None)
    demand(isinstance(measures, tuple) and measures, "measures is not a tuple of one or more names")
    demand(hasattr(subject.plugin, "default_model"), "it has no default_model")
    trainable_type(subject.engine, subject.plugin.default_model)


@check("Return a Dataset from scan, and from survey JSON types that depend only on the data.", basic=True)
def data(subject: Subject) -> None:
    """It pairs its samples with their truth, and finds the same facts twice"""
    task = subject.create()
    dataset = task.dataset(_samples(subject)).checked().split(_HOLDOUT, task.stratified)
    demand(dataset.rows("train") and dataset.rows("val"), "it finds too few different images in its samples")
    first, second = (json.dumps(task.knowing(task.survey(dataset)).facts) for _ in range(2))
    demand(first == second, "a second survey finds other facts")


@check(
    "Compute the loss from the logits with tensor operations, and give score's values every measure.",
    basic=True,
)
def training(subject: Subject) -> None:
    """A network learns through its loss, and is scored by each of its measures"""
    check_installed()
    task = subject.create()
    learner_type, model = (
        (DenseLearner, _OneDenseLayer) if isinstance(task, DenseTask) else (ImageLearner, _OneLayer)
    )
    learner = learner_type(subject.name, task, "one-layer", model(precision="float32"), "rgb", None)
    learner.prepare(_samples(subject), _HOLDOUT, LoadOptions())
    trained = subject.built = Trained(learner, learner.learn(FitOptions()), seed=0)
    untrained = learner.network.in_precision("mixed_bfloat16").keras.get_weights()
    demand(
        not all(map(np.array_equal, untrained, learner.network.keras.get_weights())),
        "no gradient reaches the weights",
    )
    trained.score()
    missing = [measure for measure in task.measures if measure not in trained.held_out["validation"].values]
    demand(not missing, f"its scores lack {', '.join(missing)}")


@check(
    "Use operations that tf2onnx converts in finish, and keep all that answer needs in the facts.", basic=True
)
def export(subject: Subject) -> None:
    """Its exported file gives the answers of training"""
    trained = subject.built
    predictor = Predictor(trained.export(subject.lasting_folder / "model.onnx"), "cpu", engine=subject.engine)
    image = trained.dataset.image(trained.dataset[0])
    (output,) = predictor.outputs([image])
    answers = [task.answer(output) for task in (trained.task, predictor.task_plugin)]
    same = np.array_equal(*answers) if isinstance(trained.task, DenseTask) else answers[0] == answers[1]
    demand(same, "the file's task gives another answer for the same output")


@check("Give a dict of text and numbers from answer, and let score take it as a table gives it back.")
def evaluation(subject: Subject) -> None:
    """What predict writes scores the same as the model itself"""
    task, model, samples = subject.built.task, subject.lasting_folder / "model.onnx", _samples(subject)
    images = [pair.image.location for pair in subject.built.dataset]
    written = subject.folder / ("predicted" if isinstance(task, DenseTask) else "predicted.csv")
    outcome = predict_files(Predictor(model, "cpu", engine=subject.engine), images, written, None, {}, {})
    demand(outcome.run.ok, "; ".join(map(str, outcome.run.failures[:1])))
    direct, from_files = (
        evaluate(source, samples, subject.name, engine=subject.engine, **subject.parameters).values[
            task.measures[0]
        ]
        for source in (model, written)
    )
    # An image file rounds a map to 8 bits.
    demand(
        np.isclose(direct, from_files, 0.02, 0.02), f"the model scores {direct}, and its files {from_files}"
    )


@check("Give tables, plots that draw on an Axes, and uint8 pictures in the Section.")
def report(subject: Subject) -> None:
    """Its scores can be printed and reported"""
    trained = subject.built
    demand(trained.task.describe(trained.held_out["validation"]).strip(), "describe gives no text")
    trained.report(subject.folder / "report.html")


CHECKS = [attributes, data, training, export, evaluation, report]
