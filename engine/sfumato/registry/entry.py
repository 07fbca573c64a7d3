"""One registered plugin: where it came from, and how to load it."""

import pkgutil
from pathlib import Path
from types import FunctionType
from typing import Any, NamedTuple

import sfumato
from sfumato.errors import PluginError, UsageError
from sfumato.registry.hooks import CONTRACT_VERSION, Plugin

_BASE_OF_KIND = {
    "detector": "Detector",
    "fuzzy-system": "Vocabulary",
    "model": "Model",
    "optimizer": "Optimizer",
    "step": "Step",
    "task": "Task",
}
_FILE_SUFFIXES = (".yaml", ".yml", ".fis", ".fll", ".fcl")


class Entry(NamedTuple):
    kind: str
    plugin: Plugin
    distribution: str
    version: str
    installed: bool = True
    """False if a program registered it."""

    def __str__(self) -> str:
        return f"{self.kind} {self.plugin.name!r} from {self.distribution}"

    @property
    def is_file(self) -> bool:
        """Whether it is a rule file or a recipe, which is known without importing anything."""
        target = self.plugin.target
        named = isinstance(target, str) and ":" in target and target.endswith(_FILE_SUFFIXES)
        return self.kind in ("fuzzy-system", "recipe") and (named or isinstance(target, Path))

    def check_contract(self) -> None:
        if (contract := self.plugin.contract) != CONTRACT_VERSION:
            newer = isinstance(contract, int) and contract > CONTRACT_VERSION
            raise PluginError(
                f"{self} was written for plugin contract {contract}, and this Sfumato has contract "
                f"{CONTRACT_VERSION}; upgrade {'Sfumato' if newer else self.distribution}"
            )

    def load(self) -> Any:
        """The plugin's class or object, or the path of its file."""
        self.check_contract()
        target = self.plugin.target
        if self.kind == "recipe" and not self.is_file:
            raise PluginError(f"{self} must be the pathlib.Path of a graph file, not {target!r}")
        try:
            resolve = _file_in_package if self.is_file else pkgutil.resolve_name
            loaded = resolve(target) if isinstance(target, str) else target
        except (Exception, SystemExit) as error:
            raise PluginError(f"{self} failed to load: {describe_failure(error)}") from error
        loaded = as_class(loaded) if self.kind == "step" else loaded
        is_in_form = isinstance(loaded, type) != (self.kind == "fuzzy-system")
        if not self.is_file and not (is_in_form and kind_of(loaded) == self.kind):
            raise PluginError(f"{self} must be a sfumato.{_BASE_OF_KIND[self.kind]}, not {loaded!r}")
        return loaded


def as_class(target: Any) -> Any:
    """A function is a step. Its base class makes it one, and like the others is imported only at use."""
    if not isinstance(target, FunctionType):
        return target
    try:
        return sfumato.Step.of(target)
    except UsageError as error:
        raise PluginError(str(error)) from None


def kind_of(target: object) -> str:
    """Each kind's base class says which it is, so that the registry need import none of them."""
    return str(getattr(target, "plugin_kind", ""))


def _file_in_package(target: str) -> Path:
    package, _, file = target.partition(":")
    if not (path := Path(pkgutil.resolve_name(package).__path__[0], file)).is_file():
        raise FileNotFoundError(f"there is no {path}; list it under package-data in pyproject.toml")
    return path


def describe_failure(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"
