"""Checking the options of a training before a graph starts on any work."""

from collections.abc import Mapping
from typing import Any

from sfumato.engine import DetectorLike, Engine, default_engine
from sfumato.training.backend import check_installed
from sfumato.training.settings import check_task, configure
from sfumato.training.train import default_model
from sfumato.truth.class_map import NamedClasses


def check_training(
    model: str | None = None,
    detector: DetectorLike | None = None,
    *,
    task: str | None = None,
    settings: Mapping[str, Any] | None = None,
    engine: Engine | None = None,
) -> None:
    """Raise what ``train`` would for these options, without reading data or loading TensorFlow."""
    check_task(task)
    settings = dict(settings or {})
    NamedClasses.parse(settings.pop("classes", None))
    configure(engine or default_engine(), model or default_model(task), detector, settings, task)
    check_installed()
