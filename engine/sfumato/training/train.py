"""``sfumato.train``: from names and settings to a learner, and from that to a trained model."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sfumato.contracts.dense_model import DenseModel
from sfumato.contracts.detector import TrainableDetector
from sfumato.contracts.model import Model
from sfumato.contracts.rule_model import RuleModel
from sfumato.contracts.task import DenseTask
from sfumato.datasets.dataset import LoadOptions
from sfumato.datasets.layouts import has_images_beside_truth
from sfumato.datasets.splitting import Holdout
from sfumato.engine import DetectorLike, Engine, default_engine
from sfumato.errors import PluginError, UsageError, unknown
from sfumato.export.detector import detector_name
from sfumato.images.arrays import ValueRange
from sfumato.images.channels import ChannelChoice
from sfumato.images.limits import DEFAULT_MAX_PIXELS
from sfumato.ownership import make_output_folder
from sfumato.runtime.sessions import load_runtime
from sfumato.training.backend import check_installed
from sfumato.training.checkpoints import Checkpoint
from sfumato.training.dense.learner import DenseLearner
from sfumato.training.detector_learner import DetectorLearner
from sfumato.training.fitting import FitOptions
from sfumato.training.image_learner import ImageLearner
from sfumato.training.learner import Learner
from sfumato.training.preprocessing import PLAIN_INPUTS
from sfumato.training.rule_learner import RuleLearner
from sfumato.training.trained import Trained


def train(
    data: Any,
    model: str | None = None,
    detector: DetectorLike | None = None,
    *,
    task: str | None = None,
    epochs: int | None = None,
    seed: int = 0,
    validation: float = 0.1,
    output: str | os.PathLike[str] | None = None,
    quantize: str | None = None,
    progress: bool = True,
    channel: ChannelChoice | None = None,
    value_range: ValueRange | None = None,
    max_pixels: int = DEFAULT_MAX_PIXELS,
    engine: Engine | None = None,
    settings: Mapping[str, Any] | None = None,
    **parameters: Any,
) -> Trained:
    """Train a model, and score it on the images that were held out.

    ``data`` is a folder, laid out as the ``task`` says, or a ``Dataset``. Without a task it is the model's,
    or else a folder for each class. ``model`` is a model plugin or a trainable detector; the task has a
    default. ``detector`` is what a network sees in place of its usual input: "rgb", "grey" or a detector's
    maps. ``validation`` is the share that is held out, unless the data has a ``val`` split.

    With ``output`` the model is written there, as ``quantize`` (such as "int8") says. Whatever would
    prevent that is found before training, and an interrupted run goes on when it is started again.
    ``channel``, ``value_range`` and ``max_pixels`` are ``read_image``'s. Other keywords are parameters of the
    model, the detector or the task; ``settings`` holds more of them, and takes names such as "detector.size".

    >>> import numpy as np, sfumato
    >>> images = [np.full((8, 8), level, np.uint8) for level in range(0, 250, 5)]
    >>> data = sfumato.Dataset.of(images, ["dark"] * 25 + ["light"] * 25)
    >>> train(data, "filter-net", size=8, epochs=1, progress=False).labels
    ['dark', 'light']
    """
    if not 0 <= validation < 1:
        raise UsageError(f"validation must be at least 0 and less than 1, not {validation}")
    if not 0 <= seed < 2**32:
        raise UsageError(f"seed must be from 0 to {2**32 - 1}, not {seed}")
    if quantize is not None and output is None:
        raise UsageError("quantize applies to an export: give output too, or call export(path, quantize)")
    parameters |= settings or {}
    if epochs is not None:
        parameters["model.epochs"] = epochs
    learner = learner_for(model, detector, task=task, settings=parameters, engine=engine)
    named_folder = isinstance(data, str | os.PathLike)
    if task is None and learner.task.stratified and named_folder and has_images_beside_truth(Path(data)):
        raise UsageError(
            f"{data} holds images beside their truth, not a folder for each class. "
            f"Name the task; if these really are classes, use --task {learner.task_name}"
        )
    path = None if output is None else Path(output)
    if path:
        learner.check_output(path, quantize)
    loading = LoadOptions(value_range, max_pixels, progress, channel=channel)
    learner.prepare(data, Holdout(validation, seed=seed), loading)
    if path:
        make_output_folder(path.parent)
    trained = Trained(learner, learner.learn(FitOptions(seed, progress, path)), seed)
    try:
        trained.score()
    finally:  # Nothing that scoring meets may cost the model.
        if path:
            trained.export(path, quantize)
            Checkpoint.path_beside(path).unlink(missing_ok=True)
    return trained


def learner_for(
    model: str | None = None,
    detector: DetectorLike | None = None,
    *,
    task: str | None = None,
    settings: Mapping[str, Any] | None = None,
    engine: Engine | None = None,
) -> Learner:
    """What ``train`` makes of these options. It checks them without reading data or loading TensorFlow.

    >>> learner_for("compact-unet", settings={"classes": "background,road"}).task_name
    'segment'
    """
    engine = engine or default_engine()
    if task is None:
        task = task_of(engine, trainable_type(engine, model)) if model else engine.name_for("default task")
    task_type = engine.registry.find(task, "task").load()
    model = model or task_type.default_model
    model_type = trainable_type(engine, model)
    if (own := task_of(engine, model_type)) not in (
        task,
        task_of(engine, trainable_type(engine, task_type.default_model)),
    ):
        raise UsageError(f"the model {model} is for the task {own!r}, not {task!r}; choose another")
    is_network = issubclass(model_type, Model)
    if is_network and issubclass(model_type, DenseModel) != issubclass(task_type, DenseTask):
        base = "DenseModel" if issubclass(task_type, DenseTask) else "Model, and not DenseModel"
        raise PluginError(f"{model} is for the task {task!r}, so it must subclass sfumato.{base}")

    values = dict(settings or {})
    of_task = {
        key.removeprefix("task."): values.pop(key)
        for key in list(values)
        if key.startswith("task.")
        or (key in task_type.schema()["properties"] and key not in model_type.__struct_fields__)
    }
    configured_task = engine.create("task", task, of_task)
    if issubclass(model_type, RuleModel):
        return RuleLearner(task, configured_task, model, detector, values)
    if not is_network:
        return DetectorLearner(task, configured_task, model, detector, values)

    source = detector or model_type.default_input
    plain = isinstance(source, str) and source.lower() in PLAIN_INPUTS
    of_model, of_detector = _shared_out(engine, values, model_type, None if plain else source)
    configured = _configured_model(engine, model, of_model)
    name, edges = (
        (str(source).lower(), None)
        if plain
        else (detector_name(source), engine.detector(source, **of_detector))
    )
    if isinstance(configured, DenseModel) and plain and name != "rgb":
        raise UsageError(f"{model} always sees RGB; --detector adds a detector's edge map to that")
    check_installed()
    load_runtime()
    learner_type = DenseLearner if isinstance(configured, DenseModel) else ImageLearner
    return learner_type(task, configured_task, model, configured, name, edges)


def task_of(engine: Engine, model_type: type[Model | RuleModel | TrainableDetector]) -> str:
    """The task that a model was written for."""
    if issubclass(model_type, Model) and model_type.task:
        return model_type.task
    if issubclass(model_type, RuleModel):
        return engine.name_for("segmenting task")
    finds_edges = issubclass(model_type, DenseModel | TrainableDetector)
    return engine.name_for("edge task" if finds_edges else "default task")


def trainable_type(engine: Engine, name: str) -> Any:
    """The class of a model or of a trainable detector."""
    if engine.registry.kinds_of(name) != ["detector"]:
        return engine.registry.find(name, "model").load()
    detector_type = engine.registry.find(name, "detector").load()
    if not issubclass(detector_type, TrainableDetector):
        raise UsageError(f"the detector {name!r} cannot be trained; to learn on top of it, use --detector")
    return detector_type


def _shared_out(
    engine: Engine, settings: Mapping[str, Any], model_type: Any, detector: DetectorLike | None
) -> tuple[dict[str, Any], dict[str, Any]]:
    """A name goes to whichever of the two has it; ``model.`` or ``detector.`` before it decides."""
    names = {"model": set(model_type.__struct_fields__), "detector": set[str]()}
    try:
        names["detector"] = set() if detector is None else set(engine.detector(detector).parameters)
    except UsageError:  # It has required parameters, or does not exist: configuring it will say which.
        names["detector"] = {key.removeprefix("detector.") for key in set(settings) - names["model"]}
    values: dict[str, dict[str, Any]] = {owner: {} for owner in names}
    for key, value in settings.items():
        prefix, _, name = key.rpartition(".")
        owners = [owner for owner in names if name in names[owner] and prefix in ("", owner)]
        if not owners:
            known = [f"{owner}.{name}" if prefix else name for owner in names for name in names[owner]]
            raise UsageError(unknown("parameter", key, known))
        if len(owners) > 1:
            raise UsageError(f"both model and detector have {key!r}; write model.{key} or detector.{key}")
        if name in values[owners[0]]:
            raise UsageError(f"parameter {name!r} is given twice")
        values[owners[0]][name] = value
    return values["model"], values["detector"]


def _configured_model(engine: Engine, name: str, parameters: Mapping[str, Any]) -> Model:
    model: Model = engine.create("model", name, parameters)
    # A model that redeclares a default, as in "epochs: int = 5", has dropped its limits.
    base = DenseModel if isinstance(model, DenseModel) else Model
    engine.configure(base, {key: model.parameters[key] for key in base.schema()["properties"]}, name)
    for method in ("loss", "metrics", "augmentation"):
        if not callable(getattr(model, method)):
            raise PluginError(f"{type(model).__name__}.{method} must be a method; rename the attribute")
    return model
