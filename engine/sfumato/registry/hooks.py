"""The hooks through which a package declares its plugins."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

import pluggy

CONTRACT_VERSION = 1

hookspec = pluggy.HookspecMarker("sfumato")
hookimpl = pluggy.HookimplMarker("sfumato")


# The engine knows no plugin by name. These are all the things for which it turns to one.
Role = Literal[
    # Detectors
    "default detector",
    "detector of rule files",
    "detector of ONNX files",
    "default detector to tune",
    "fusion of detectors",
    # Steps that commands chain, and a graph that one runs
    "reader",
    "writer",
    "predictor",
    "dense predictor",
    "recipe for objects",
    # Steps through which a rule base, a model or an optimizer is a node of a graph
    "driver of rule bases",
    "driver of rule bases on images",
    "driver of models",
    "driver of optimizers",
    # Optimizers, models and tasks
    "default optimizer",
    "optimizer of detectors",
    "optimizer of filter counts",
    "default model to search",
    "default task",
    "edge task",
    "segmenting task",
]


class Plugin(NamedTuple):
    """What is known of a plugin before its implementation is imported.

    >>> class Declarations:  # In a package, this is the module that its entry point names.
    ...     @sfumato.hookimpl
    ...     def sfumato_detectors(self):
    ...         return [Plugin("strict", "sfumato:FuzzyDetector", defaults={"rules": "fuzzy-mg"})]
    >>> engine = sfumato.Engine()
    >>> _ = engine.register(Declarations())
    >>> engine.detector("strict").rules
    'fuzzy-mg'
    """

    name: str
    target: str | Path | object
    """``"module:name"``, imported on first use; the class itself; or a rule file or a recipe, as a path or
    as ``"package:file.yaml"``."""
    summary: str = ""
    defaults: Mapping[str, Any] = MappingProxyType({})
    """Parameter values that replace the class's defaults, so that one class can serve several names."""
    contract: int = 1
    """The contract version that the plugin was written for."""
    roles: tuple[str, ...] = ()
    """What the engine turns to it for, such as "default task". Built-ins keep their roles."""
    first_defaults: Mapping[str, Any] = MappingProxyType({})
    """What a trained file of version 1 means by the parameters that it leaves out, if that has changed."""


@hookspec
def sfumato_detectors() -> Iterable[Plugin]:
    """Subclasses of ``sfumato.Detector``."""
    return ()


@hookspec
def sfumato_fuzzy_systems() -> Iterable[Plugin]:
    """Paths of rule files, and ``sfumato.Vocabulary`` objects."""
    return ()


@hookspec
def sfumato_models() -> Iterable[Plugin]:
    """Subclasses of ``sfumato.Model``."""
    return ()


@hookspec
def sfumato_optimizers() -> Iterable[Plugin]:
    """Subclasses of ``sfumato.Optimizer``."""
    return ()


@hookspec
def sfumato_steps() -> Iterable[Plugin]:
    """Subclasses of ``sfumato.Step``."""
    return ()


@hookspec
def sfumato_tasks() -> Iterable[Plugin]:
    """Subclasses of ``sfumato.Task``."""
    return ()


@hookspec
def sfumato_recipes() -> Iterable[Plugin]:
    """Paths of graph files, which ``sfumato run`` then knows by name."""
    return ()


HOOK_OF_KIND = {
    "detector": "sfumato_detectors",
    "fuzzy-system": "sfumato_fuzzy_systems",
    "model": "sfumato_models",
    "optimizer": "sfumato_optimizers",
    "recipe": "sfumato_recipes",
    "step": "sfumato_steps",
    "task": "sfumato_tasks",
}
