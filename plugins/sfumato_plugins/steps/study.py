"""The steps of a study of networks and their inputs: prepare once, fit many times, compare."""

import json
import math
import time
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

import sfumato
from sfumato import (
    Image,
    ImageFile,
    Images,
    InputError,
    OutputPath,
    Predictions,
    Result,
    Step,
    Table,
    UsageError,
    about,
)
from sfumato.datasets import Pair
from sfumato.training import (
    FitOptions,
    ImageBatches,
    Network,
    Prepared,
    fit,
    learner_for,
    load_tensorflow,
    policy_for,
)
from sfumato_plugins.steps.significance import samples
from sfumato_plugins.steps.tables import check_name, saved

_AVERAGED = ("auc", "training_seconds", "training_cpu_seconds", "preprocessing_ms")


class PrepareExamples(Step):
    """A model's inputs for a folder of classes, or what its fixed layers make of them, for fit-fold."""

    exclusive = True

    model: Annotated[str, about("A model plugin.")]
    detector: Annotated[str, about("The network's input: rgb, grey or a detector.")] = "rgb"
    settings: Annotated[dict[str, Any], about("Parameters of the model and of the detector.")] = (
        msgspec.field(default_factory=dict)
    )

    def prepare(self) -> None:
        self._learner()

    def _learner(self) -> Any:
        return learner_for(
            self.model, self.detector, task="classify", settings=self.settings, engine=self.engine
        )

    def run(self, images: Images, *, folder: Path) -> Result:
        learner = self._learner()
        model, preprocessing = learner.model, learner.preprocessing
        label_of = {
            _name(file): label for file, label in zip(images.files, images.labels, strict=True) if label
        }
        labels = sorted(set(label_of.values()))
        if len(labels) < 2:
            raise InputError("a study needs a folder of images for each of two or more classes")
        labelled = images.select(position for position, label in enumerate(images.labels) if label)
        files = {"inputs": folder / "inputs.npy", "index": folder / "index.json"}
        seconds = _write_inputs(files["inputs"], labelled, preprocessing)

        has_features = type(model).features is not sfumato.Model.features and not model.changes_inputs
        if has_features:
            task = learner.task.knowing({"labels": labels})
            network = Network(model, task, preprocessing.shape, 0, policy_for(model))
            if has_features := network.features is not None:
                features = network.fixed_features(np.load(files["inputs"], "r")[: len(seconds)])
                files["inputs"] = folder / "features.npy"
                np.save(files["inputs"], features[np.arange(len(seconds))])
        index = {
            "model": self.model,
            "parameters": model.parameters,
            "features": has_features,
            "labels": labels,
        }
        files["index"].write_text(json.dumps(index | {"classes": {name: label_of[name] for name in seconds}}))
        values = {"images": len(seconds), "preprocessing_ms": 1000 * np.median(list(seconds.values()))}
        return Result(values=values, files=files)


def _write_inputs(path: Path, images: Images, preprocessing: Any) -> dict[str, float]:
    """One row of a .npy file for each image that can be read. Returns the seconds that each took, by name."""
    levels = sfumato.Dataset([Pair(file, None) for file in images.as_files()]).with_shared_levels().levels

    def prepare(image: Image) -> tuple[NDArray[Any], float]:
        start = time.thread_time()
        return preprocessing.of_image(image, levels), time.thread_time() - start

    shape, dtype, seconds = (len(images), *preprocessing.shape), np.dtype(preprocessing.dtype), {}
    with path.open("wb") as stored:  # Writing to a memory map would crash on a full disk.
        np.lib.format.write_array_header_1_0(
            stored, {"descr": dtype.str, "fortran_order": False, "shape": shape}
        )
        start = stored.tell()
        for file, (prepared, taken) in images.map(prepare):
            stored.write(np.ascontiguousarray(prepared, dtype).data)
            seconds[_name(file)] = taken
        stored.truncate(start + math.prod(shape) * dtype.itemsize)
    return seconds


def _name(file: ImageFile) -> str:
    return f"{file.relative}:{file.page}"


class FitFold(Step):
    """Trains on the prepared examples that are not held out, and scores the last epoch on those that are."""

    exclusive = True

    seed: Annotated[int, about("Fixes the first weights and the order of images.", ge=0, lt=2**32)] = 0
    settings: Annotated[dict[str, Any], about("Training parameters, such as epochs.")] = msgspec.field(
        default_factory=dict
    )

    def run(self, prepared: Result, held_out: Images, *, folder: Path) -> Result:
        load_tensorflow()  # Before the clock starts.
        wall, cpu = time.perf_counter(), time.process_time()
        labels, truth, said = self._fit(prepared, held_out)
        times = {
            "training_seconds": time.perf_counter() - wall,
            "training_cpu_seconds": time.process_time() - cpu,
            "preprocessing_ms": prepared.values["preprocessing_ms"],
        }
        np.savez(
            path := folder / "predictions.npz", truth=truth, probabilities=said.probabilities, labels=labels
        )
        scores = sfumato.score_classes(truth, said.labels, said.probabilities, labels).values
        return Result(values=scores | times, files={"predictions": path})

    def _fit(self, prepared: Result, held_out: Images) -> tuple[list[str], list[str], Predictions]:
        """The model's classes, and the true classes and the predictions of the images that are held out."""
        index = json.loads(prepared.files["index"].read_text())
        model = self.engine.create("model", index["model"], index["parameters"] | self.settings)
        if {"size", "recipe"} & set(self.settings) or (index["features"] and model.changes_inputs):
            raise UsageError(
                "size and recipe, and augmentation before fixed layers, belong to the preparation"
            )
        inputs, labels = np.asarray(np.load(prepared.files["inputs"], "r")), index["labels"]
        targets = np.searchsorted(np.array(labels, object), np.array(list(index["classes"].values()), object))
        tested = np.isin(list(index["classes"]), [_name(file) for file in held_out.files])
        train, test = (Prepared(inputs, np.flatnonzero(side), targets[side]) for side in (~tested, tested))
        facts = {"labels": labels, "class_sizes": np.bincount(train.targets, minlength=len(labels))}
        task = self.engine.create("task", "classify").knowing(facts)
        network = Network(model, task, inputs.shape[1:], self.seed, policy_for(model), index["features"])
        fit(network, ImageBatches(model, train), FitOptions(self.seed))
        return labels, [labels[target] for target in test.targets], task.predictions(network.outputs_of(test))


class SummariseStudy(Step):
    """For each model and input: accuracy over the runs (over the folds, for one run), ROC area and times.

    It takes fit-fold's results from a sweep over the axes model, input, run and fold.
    """

    collects = True

    path: Annotated[OutputPath | None, about("A .csv or .json file for the table.")] = None

    def prepare(self) -> None:
        check_name(self.path)

    def run(self, fits: Result, *, folder: Path) -> Result:
        table = Table()
        for shared, group in fits.table.groups(["model", "input"]):
            scores = samples(group, "accuracy")
            deviation = scores.std(ddof=1) if len(scores) > 1 else None
            spread = {"min": scores.min(), "max": scores.max(), "mean": scores.mean(), "deviation": deviation}
            means = {column: np.mean(group[column]) for column in _AVERAGED if column in group.columns}
            table.rows.append({**shared, "n": len(scores), **spread, **means})
        plots: dict[str, Any] = {
            "accuracy": _bars(table, "mean", "accuracy", "deviation"),
            "training time": _bars(table, "training_cpu_seconds", "CPU seconds a fit"),
        }
        pairs = list(zip(fits.table, fits.files.values(), strict=True))
        for model in dict.fromkeys(table["model"]):
            best, path = max(
                (pair for pair in pairs if pair[0]["model"] == model), key=lambda p: p[0]["accuracy"]
            )
            with np.load(path) as kept:
                truth, labels, shares = kept["truth"].tolist(), kept["labels"].tolist(), kept["probabilities"]
            scored = sfumato.score_classes(
                truth, sfumato.Predictions.of(shares, labels).labels, shares, labels
            )
            plots |= {
                f"{model}'s best fit, on {best['input']}: {t}": draw for t, draw in scored.plots.items()
            }
        return Result(table, files=saved(table, self.path, folder), plots=plots)


def _bars(table: Table, column: str, title: str, error: str | None = None) -> Any:
    def draw(axes: Any) -> None:
        inputs, models = list(dict.fromkeys(table["input"])), table.groups(["model"])
        height = 0.8 / len(models)
        for number, (shared, rows) in enumerate(models):
            places = [inputs.index(name) - 0.4 + (number + 0.5) * height for name in rows["input"]]
            errors = error and [value or 0 for value in rows[error]]
            axes.barh(places, rows[column], height, xerr=errors, label=shared["model"])
        axes.set_yticks(range(len(inputs)), inputs)
        axes.invert_yaxis()
        axes.set_xlabel(title)
        axes.figure.legend(loc="outside upper right", ncols=len(models))

    return draw
