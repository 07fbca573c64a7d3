"""``sfumato.evaluate``: one way in to the scoring of every task."""

import os
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from sfumato.contracts.task import Task
from sfumato.datasets.dataset import Computed, LoadOptions
from sfumato.datasets.predicted import refuse_training_images
from sfumato.engine import Engine, default_engine
from sfumato.errors import InputError, PluginError, UsageError
from sfumato.extras import require
from sfumato.files import distinguishing_parts
from sfumato.fuzzy.formats import MODULE_OF_SUFFIX
from sfumato.images.arrays import ValueRange
from sfumato.images.channels import ChannelChoice
from sfumato.images.formats import FORMAT_OF_SUFFIX
from sfumato.images.limits import DEFAULT_MAX_PIXELS
from sfumato.ownership import LEDGER, Origin, check_destination, claim, record
from sfumato.pages.plots import save_plot
from sfumato.prediction.predictor import Predictor
from sfumato.tables import Result, Table


class Scored(NamedTuple):
    task: Task
    scores: Result


def evaluate(
    predictions: Any,
    truth: Any,
    task: str | None = None,
    *,
    threads: int | None = None,
    progress: bool = False,
    channel: ChannelChoice | None = None,
    value_range: ValueRange | None = None,
    max_pixels: int = DEFAULT_MAX_PIXELS,
    engine: Engine | None = None,
    **parameters: Any,
) -> Any:
    """Score what ``sfumato predict`` wrote, or an .onnx or rule file, against the truth, as a ``Result``.

    Without ``task`` it is the model's, or the one that recognises the truth: .mat files mean edges, and class
    folders classify. Other keywords are the task's parameters, such as ``thresholds`` or ``classes``.

    >>> import numpy as np
    >>> line = np.eye(40, dtype=bool)
    >>> evaluate([line], [line], "edges", nms=False).values["ods"]
    1.0
    """
    options = LoadOptions(value_range, max_pixels, progress, threads, channel)
    return _scored(predictions, truth, task, parameters, options, engine or default_engine()).scores


def compare(
    predictions: Sequence[str],
    truth: str,
    task: str | None,
    parameters: Mapping[str, Any],
    options: LoadOptions,
    table: Path | None = None,
    plot: Path | None = None,
) -> dict[str, Scored]:
    """Score each set of predictions, and write a table of the images and the task's plot if asked.

    Images that are listed one by one, as a shell lists them, are one set.
    """
    if table:
        check_destination(table, (".csv", ".json"))
        claim([table], [predictions, truth], overwrite=True, searched=[truth])
    if plot:
        check_destination(plot, (".png", ".svg", ".pdf"))
        require("matplotlib", "analysis", "A plot")
        # A picture in these folders is scored, unless it is our own plot.
        claim([plot], [predictions, truth], overwrite=True, searched=[*predictions, truth])
    sets: dict[str, Any] = {name: name for name in predictions}
    paths = [Path(name) for name in predictions if not name.endswith(LEDGER)]
    are_images = all(path.is_file() and path.suffix.lower() in FORMAT_OF_SUFFIX for path in paths)
    if are_images and len({path.stem for path in paths}) > 1 and not Path(truth).is_file():
        sets = {f"{predictions[0]} ...": predictions}
    compared = {
        name: _scored(given, truth, task, parameters, options, default_engine())
        for name, given in sets.items()
    }
    if table:
        rows = Table(
            {"predictions": name, **row} for name, one in compared.items() for row in one.scores.table
        )
        (rows if len(compared) > 1 else next(iter(compared.values())).scores.table).save(table)
        record(table)
    if plot:
        paths = [Path(name).absolute() for name in compared]
        folders = distinguishing_parts([path.parent for path in paths])
        titles = [str(folder / path.name) for folder, path in zip(folders, paths, strict=True)]
        tasks, scores = zip(*compared.values(), strict=True)
        save_plot(partial(tasks[0].draw, dict(zip(titles, scores, strict=True))), plot)
        record(plot, Origin.of(plot.parent, [*predictions, truth]))
    return compared


def _scored(
    predictions: Any,
    truth: Any,
    name: str | None,
    parameters: Mapping[str, Any],
    options: LoadOptions,
    engine: Engine,
) -> Scored:
    if isinstance(truth, str | os.PathLike) and not Path(truth).exists():
        raise InputError(f"{truth}: no such file or folder")
    path = Path(predictions) if isinstance(predictions, str | os.PathLike) else None
    if not (path and path.suffix.lower() in (".onnx", *MODULE_OF_SUFFIX)):
        task = engine.create("task", name or _task_of_truth(truth, engine), parameters)
        return Scored(task, task.evaluate(predictions, truth, options))
    predictor = Predictor(predictions, threads=options.threads, engine=engine)
    if name not in (None, predictor.task):
        raise UsageError(f"{predictions} is for the task {predictor.task!r}, not {name!r}")
    task = predictor.task_plugin.changed(**parameters)
    dataset = task.dataset(truth, options).checked()
    refuse_training_images(dataset)
    task = task.meeting(dataset)
    return Scored(
        task, task.score(dataset, Computed(lambda pair: predictor.answer(dataset.image(pair)), dataset))
    )


def _task_of_truth(truth: Any, engine: Engine) -> str:
    names = [entry.plugin.name for entry in engine.registry.entries("task")]
    recognising = []
    for name in names if isinstance(truth, str | os.PathLike) else ():
        try:
            if engine.create("task", name).recognises(Path(truth)):
                recognising.append(name)
        except (PluginError, UsageError):  # One that is broken, or needs parameters, must be named.
            continue
    if len(recognising) != 1:
        choices = " or ".join(f"--task {name}" for name in recognising or names)
        raise UsageError(f"this truth does not say what was predicted; name the task, as in {choices}")
    return recognising[0]
