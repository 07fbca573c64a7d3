"""Fusing models."""

from pathlib import Path
from typing import Annotated, Any

import sfumato
from sfumato import Images, InputPath, OutputPath, Result, Step, UsageError, about


class Fuse(Step):
    """A Choquet fusion of ``sources`` and of the models that the steps in 'from' trained.

    Its table scores each source, their mean and the fusion on images that it was not fitted on.
    For classifiers, a step in 'from' may give the images in place of ``data``.
    """

    exclusive = True
    provides = ("model",)

    sources: Annotated[
        tuple[str | dict[str, Any], ...],
        about("ONNX files, detectors, or {use: DETECTOR, with: {...}, name: TEXT}; 2 to 10 in all."),
    ] = ()
    data: Annotated[InputPath | None, about("A data set that the sources did not learn from.")] = None
    test: Annotated[float, about("Share to score on, if no folders part the data.", gt=0, lt=1)] = 0.5
    seed: Annotated[int, about("Fixes which images those are.", ge=0)] = 0
    thresholds: Annotated[int, about("For scoring edge maps.", ge=1, le=999)] = 99
    path: Annotated[OutputPath | None, about("A .onnx file or, for any edge detectors, .npz.")] = None

    def prepare(self) -> None:
        if self.path is not None and not self.path.lower().endswith((".onnx", ".npz")):
            raise UsageError(f"{self.path}: the name of a fusion must end in .onnx or .npz")

    def run(self, *inputs: Any, folder: Path) -> Result:
        data = [one for one in (*inputs, self.data) if isinstance(one, Images | str)]
        if len(data) != 1:
            raise UsageError("give either one set of images, with 'from', or a folder, as the parameter data")
        trained = [source for one in inputs if isinstance(one, Result) for source in _trained(one)]
        output = folder / f"fusion{Path(self.path).suffix.lower()}" if self.path else None
        options: dict[str, Any] = {"test": self.test, "seed": self.seed, "thresholds": self.thresholds}
        fusion = sfumato.fuse(
            [*trained, *self.sources], data[0], output=output, engine=self.engine, **options
        )
        output = output or fusion.export(folder / f"fusion{fusion.suffix}")
        return Result(
            fusion.scores,
            fusion.summary,
            files={"model": output},
            tables={"measure": fusion.measure.table},
            plots={"what each source adds": fusion.measure.draw},
        )


def _trained(result: Result) -> list[dict[str, Any]]:
    """A collected file is called, say, "model[seed=1]", and takes its name from the brackets."""
    sources = [
        {"use": path, "name": title.partition("[")[2].removesuffix("]") or None}
        for title, path in result.files.items()
        if title.partition("[")[0] in ("model", "weights")
    ]
    if not sources:
        raise UsageError("a step in 'from' gives no trained model; name a detector in sources instead")
    return sources
