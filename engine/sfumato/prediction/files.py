"""Running an exported file over the images that a user names. A bad image stops only itself."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from sfumato.contracts.task import DenseTask
from sfumato.datasets.predicted import nested
from sfumato.errors import UsageError
from sfumato.execution.commands import run_on_files
from sfumato.execution.run import Run
from sfumato.files import replacing
from sfumato.images.finding import ImageFile
from sfumato.ownership import check_destination
from sfumato.prediction.predictor import Predictor
from sfumato.tables import Row, Table, strict_json


class Outcome(NamedTuple):
    rows: list[Row]
    """For each image that was done: its file and page, and then its answer or where that was written."""
    run: Run

    def as_document(self) -> dict[str, Any]:
        failures = [{"input": failure.input, "cause": failure.cause} for failure in self.run.failures]
        others = {"passed_over": self.run.strays, "leftovers": self.run.leftovers}
        return {"predictions": list(map(nested, self.rows)), "failures": failures, **others}

    def save(self, path: Path) -> None:
        if path.suffix.lower() == ".json":
            with replacing(path) as temporary:
                temporary.write_text(json.dumps(strict_json(self.as_document()), indent=2), encoding="utf-8")
            return
        table = Table(self.rows)
        for row in table:
            row |= {column: f"{cell:.6f}" for column, cell in row.items() if is_probability(column)}
        table.save(path)


def is_probability(column: str) -> bool:
    return column == "probability" or column.startswith("p(")


def predict_files(
    predictor: Predictor,
    inputs: Sequence[str],
    output: Path | None,
    overlays: Path | None,
    parameters: Mapping[str, Any],
    running: Mapping[str, Any],
) -> Outcome:
    """``parameters`` are the task's, and ``running`` holds keywords of ``run_on_files``."""
    task = predictor.task_plugin.changed(**parameters)
    step = predictor.step(task)
    overlay = task.overlay() if overlays and isinstance(task, DenseTask) else None
    if overlays and overlay is None:
        raise UsageError(f"{predictor.path} is for the task {predictor.task!r}, which draws no overlays")
    if not isinstance(task, DenseTask):
        if output:
            check_destination(output, (".csv", ".json"), [predictor.path, inputs])
        run = run_on_files(inputs, step, progress=True, **running)
        outcome = Outcome([_named(file) | row for file, row in run.rows("step")], run)
        if output and outcome.rows:  # A mistyped input must not empty earlier results.
            outcome.save(output)
        return outcome

    if not (output or overlays):
        raise UsageError(f"{predictor.path} makes an image for each input; say where to write them with -o")
    if output and not task.blends and output.suffix.lower() in (".jpg", ".jpeg"):
        raise UsageError(f"{output}: JPEG would change a mask's values; write .png or .tif")
    more = {}
    if overlay:
        more["overlay"] = overlay, ["read", "step"]
        more["write overlays"] = task.engine.create_for("writer", {"path": overlays}), ["overlay"]
    run = run_on_files(
        inputs, step, {"path": output} if output else None, more=more, progress=True, **running
    )
    rows: dict[ImageFile, Row] = {}
    for column, name, wanted in ("output", "write", output), ("overlay", "write overlays", overlays):
        if wanted:
            for file, path, _ in run.written(name):
                rows.setdefault(file, _named(file))[column] = path
    return Outcome(list(rows.values()), run)


def _named(file: ImageFile) -> Row:
    return {"file": file.location, "page": file.page, **dict(file.columns)}
