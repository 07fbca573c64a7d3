"""Training and exporting."""

from pathlib import Path
from typing import Annotated, Any

import msgspec

import sfumato
from sfumato import Images, InputPath, OutputPath, Result, Step, Table, UsageError, about
from sfumato.training import learner_for


def check_model_name(path: str | None) -> None:
    if path is not None and not path.lower().endswith(".onnx"):
        raise UsageError(f"{path}: the name of a model must end in .onnx")


def data_of(images: Images | None, folder: str | None) -> Images | str:
    data = folder if images is None else images
    if data is None or (folder and images is not None):
        raise UsageError("give either images, with 'from', or a folder, as the parameter data")
    return data


class Train(Step):
    """What ``sfumato train`` does, on images from another step or on the folder ``data``."""

    exclusive = True
    resumes = True
    provides = ("model",)

    model: Annotated[str | None, about("A model plugin. Default: that of sfumato train.")] = None
    detector: Annotated[str | None, about("The network's input: rgb, grey, a detector or a rule file.")] = (
        None
    )
    data: Annotated[InputPath | None, about("A data set's folder, if the step has no 'from'.")] = None
    task: Annotated[str | None, about("A task plugin. Default: the model's, or classify.")] = None
    epochs: Annotated[Annotated[int, msgspec.Meta(ge=1)] | None, about("Default: the model's.")] = None
    seed: Annotated[int, about("Fixes the first weights and the order of images.", ge=0, lt=2**32)] = 0
    validation: Annotated[float, about("Share of each class to hold out.", ge=0, lt=1)] = 0.1
    settings: Annotated[dict[str, Any], about("Parameters of the model and of the detector.")] = (
        msgspec.field(default_factory=dict)
    )
    path: Annotated[OutputPath | None, about("Where to put a copy of the .onnx file.")] = None

    def prepare(self) -> None:
        check_model_name(self.path)
        if isinstance(learner_for(**self._options).model, sfumato.Detector):
            raise UsageError("this step trains a network: name one as model, or use the step train-detector")

    @property
    def _options(self) -> dict[str, Any]:
        named = {"model": self.model, "detector": self.detector, "task": self.task}
        given = {name: value for name, value in named.items() if value is not None}
        return given | {"settings": self.settings, "engine": self.engine}

    def run(self, images: Images | None = None, *, folder: Path) -> Result:
        data = data_of(images, self.data)
        path = folder / "model.onnx"
        trained = sfumato.train(
            data, epochs=self.epochs, seed=self.seed, validation=self.validation, output=path, **self._options
        )
        values = {name: value for name, value in trained.summary.items() if isinstance(value, int | float)}
        history = Table(map(vars, trained.history))
        return Result(Table(), values, {"model": path}, {"history": history}, trained.curves)


class Export(Step):
    """The steps that made its images, and then ``model`` if there is one."""

    provides = ("model",)

    path: Annotated[OutputPath, about("The .onnx file to write.")]
    model: Annotated[InputPath | None, about("A classifier's ONNX file, such as ${fit.model}.")] = None

    def prepare(self) -> None:
        check_model_name(self.path)

    def run(self, images: Images | None = None, *, folder: Path) -> Result:
        chain = [] if images is None else images.chain
        return Result(files={"model": sfumato.export_chain(chain, folder / "model.onnx", self.model)})
