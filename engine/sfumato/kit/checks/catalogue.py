"""The one list of checks, by kind of plugin."""

from pathlib import Path

from sfumato.contracts.dense_model import DenseModel
from sfumato.contracts.detector import Detector
from sfumato.contracts.rule_model import RuleModel
from sfumato.contracts.step import ImageStep, RowStep, Writer
from sfumato.errors import PluginError
from sfumato.kit.checks import (
    data_steps,
    declarations,
    images,
    models,
    optimizers,
    rule_bases,
    tasks,
    tiling,
    trainable,
    words,
)
from sfumato.kit.checks.check import Check, Subject
from sfumato.kit.checks.images import determinism, inputs, layouts, sizes, threads

_PER_IMAGE = [sizes, layouts, inputs, determinism, threads]
_IMAGE_TO_IMAGE = [*_PER_IMAGE, images.dtypes, tiling.tiling, tiling.other_values, images.graph, images.onnx]


def checks_of(subject: Subject) -> list[Check]:
    try:
        subject.plugin  # noqa: B018
    except PluginError:
        return [declarations.loads]
    return [declarations.loads, *_of_loaded(subject)]


def _of_loaded(subject: Subject) -> list[Check]:
    plugin, kind = subject.plugin, subject.entry.kind
    if kind == "recipe":
        return [declarations.recipe]
    if kind == "fuzzy-system":
        return rule_bases.CHECKS if isinstance(plugin, Path) else words.CHECKS
    if kind == "optimizer":
        return [declarations.parameters, *optimizers.CHECKS]
    if kind == "task":
        return [declarations.parameters, *tasks.CHECKS]
    if issubclass(plugin, RuleModel):
        return [declarations.parameters]
    if kind == "model":
        checks = [declarations.parameters, *models.CHECKS]
        return [*checks, models.tiling] if issubclass(plugin, DenseModel) else checks
    if issubclass(plugin, Detector):
        fit = [trainable.fit] if trainable.is_untrained(subject) else []
        return [declarations.parameters, *fit, images.detector_output, images.response, *_IMAGE_TO_IMAGE]
    first = [declarations.signature, declarations.parameters]
    if issubclass(plugin, ImageStep):
        return [*first, images.output, *_IMAGE_TO_IMAGE]
    if issubclass(plugin, RowStep | Writer):
        return [*first, images.output, *_PER_IMAGE, images.graph]
    return [*first, data_steps.result]
