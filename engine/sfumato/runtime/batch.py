"""Running an exported file over the images that a user names. A bad image stops only itself."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sfumato.contracts.results import Table
from sfumato.engine import default_engine
from sfumato.errors import UsageError
from sfumato.execution.commands import run_on_files
from sfumato.execution.run import Run
from sfumato.files import replacing
from sfumato.images.finding import ImageFile
from sfumato.runtime.predictor import Predictor


class Outcome(NamedTuple):
    rows: list[dict[str, Any]]
    """One for each image that was done."""
    run: Run

    def as_document(self) -> dict[str, Any]:
        failures = [{"input": failure.input, "cause": failure.cause} for failure in self.run.failures]
        others = {"passed_over": self.run.strays, "leftovers": self.run.leftovers}
        return {"predictions": self.rows, "failures": failures, **others}

    def save(self, path: Path) -> None:
        """Class predictions as JSON or CSV."""
        if path.suffix.lower() == ".json":
            with replacing(path) as temporary:
                temporary.write_text(json.dumps(self.as_document(), indent=2), encoding="utf-8")
            return
        table = Table(self.rows)
        for row in table:
            row["probability"] = f"{row['probability']:.6f}"
            row |= {f"p({label})": f"{share:.6f}" for label, share in row.pop("probabilities").items()}
        table.save(path)


def classify_files(predictor: Predictor, inputs: Sequence[str], reading: Mapping[str, Any]) -> Outcome:
    step = default_engine().create("step", "predict", {"model": predictor.path, "device": predictor.device})
    run = run_on_files(inputs, step, progress=True, **reading)
    rows = []
    for file, row in run.rows("step"):
        shares = {label: row.pop(f"p({label})") for label in predictor.labels}
        rows.append({"file": file.location, "page": file.page, **row, "probabilities": shares})
    return Outcome(rows, run)


def detect_files(
    predictor: Predictor, inputs: Sequence[str], output: Path, reading: Mapping[str, Any]
) -> Outcome:
    detector = default_engine().detector("onnx", path=predictor.path, device=predictor.device)
    run = run_on_files(inputs, detector, {"path": output}, progress=True, **reading)
    written = run.written("write")
    return Outcome(
        [{"file": w.image.location, "page": w.image.page, "output": w.output} for w in written], run
    )


def segment_files(
    predictor: Predictor,
    inputs: Sequence[str],
    output: Path | None,
    overlays: Path | None,
    masks: str,
    reading: Mapping[str, Any],
) -> Outcome:
    engine, inks = default_engine(), predictor.mask_values if masks == "truth" else np.zeros(1, np.uint8)
    step = engine.create(
        "step", "segment", {"model": predictor.path, "device": predictor.device, "masks": masks}
    )
    if output and output.suffix.lower() in (".jpg", ".jpeg"):
        raise UsageError(f"{output}: JPEG would change a mask's values; write .png or .tif")
    writing = {"path": output, "dtype": inks.dtype.name} if output else None
    more = {}
    if overlays:
        more["overlay"] = engine.create("step", "overlay-classes", {"background": inks[0]}), ["read", "step"]
        more["write overlays"] = engine.create("step", "write-images", {"path": overlays}), ["overlay"]
    run = run_on_files(inputs, step, writing, more=more, progress=True, **reading)
    rows: dict[ImageFile, dict[str, Any]] = {}
    for column, name, wanted in ("output", "write", output), ("overlay", "write overlays", overlays):
        for file, path, _ in run.written(name) if wanted else ():
            rows.setdefault(file, {"file": file.location, "page": file.page})[column] = path
    return Outcome(list(rows.values()), run)
