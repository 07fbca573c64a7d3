"""The key of a configured plugin: its code, its parameters, and the content of whatever they name."""

import glob
import hashlib
import importlib.util
import os
from collections.abc import Container
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sfumato.cache.code import class_key, entry_key
from sfumato.cache.digests import key_of, tree_digest
from sfumato.cache.index import Index
from sfumato.cache.results import encoded
from sfumato.contracts.component import Component
from sfumato.contracts.scripts import origin_of
from sfumato.contracts.signatures import path_roles, signature_of
from sfumato.contracts.step import Step
from sfumato.registry.entry import Entry

if TYPE_CHECKING:
    from sfumato.engine import Engine


class Keys:
    def __init__(self, engine: "Engine", index: Index | None) -> None:
        self._registry, self._index = engine.registry, index
        self._plugins: dict[str, Any] = {}
        self._classes: dict[type, Any] = {}
        self.inputs: dict[str, str] = {}
        """The SHA-256 of each file and folder that a parameter has named, and of each Python file."""
        self.unversioned: set[str] = set()
        """The plugins that have no key, since they are not installed and declare no version."""
        # It stands for the code of those, so their results serve this run alone.
        self._this_run = os.urandom(16).hex()
        systems = self._registry.entries("fuzzy-system")
        self._vocabularies = [entry.plugin.name for entry in systems if not entry.is_file]

    def of(self, component: Component, reader: bool = False) -> bytes:
        return self.checked(component, reader)[0]

    def checked(self, component: Component, reader: bool = False) -> tuple[bytes, bool]:
        """The key, and whether a later run can have it too.

        A reader's paths do not count, since each image that it finds is keyed by its own content.
        """
        roles, described = path_roles(type(component)), {}
        for name, value in component.parameters.items():
            if roles.get(name) == "output":
                described[name] = value and Path(value).suffix.lower()
            elif not (reader and name in roles):
                described[name] = self._described(value, name in roles)
        rules = getattr(getattr(component, "system", None), "text", None)
        words = list(map(self._plugin, self._vocabularies))
        text = encoded([self._class(type(component)), words, rules, described])
        return key_of(text), self._this_run.encode() not in text

    def of_other_files(self, reader: Component, images: Container[str]) -> bytes:
        """A reader of another format may use any file that it is given, such as a header or a calibration."""
        given = [
            reader.parameters[name] for name, role in path_roles(type(reader)).items() if role == "input"
        ]
        paths = [
            path for some in given for path in (some if isinstance(some, list | tuple) else [some]) if path
        ]
        return key_of(
            encoded([tree_digest(path, self._index, images) for path in paths if path not in images])
        )

    def _class(self, plugin: type) -> Any:
        if plugin not in self._classes:
            whole = issubclass(plugin, Step) and signature_of(plugin).role == "whole"
            draws = whole and bool(importlib.util.find_spec("matplotlib"))
            entries = [e for e in self._registry.entries() if e.plugin.target is plugin and not e.installed]
            if origin := origin_of(plugin):
                self.inputs |= {path: hashlib.sha256(text).hexdigest() for path, text in origin.script.files}
            key = class_key(plugin, entries[0].version if entries else "")
            self._classes[plugin] = key or self._unknown(plugin.__name__, plugin), draws
        return self._classes[plugin]

    def _entry(self, entry: Entry) -> str:
        if isinstance(target := entry.plugin.target, Path):
            return tree_digest(str(target), None)
        return entry_key(entry) or self._unknown(entry.plugin.name, target)

    def _unknown(self, name: str, target: object) -> str:
        self.unversioned.add(name)
        return f"{self._this_run} {id(target)}"

    def _described(self, value: Any, is_path: bool = False) -> Any:
        if isinstance(value, dict):
            return {key: self._described(item, is_path or _is_absolute(item)) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self._described(item, is_path) for item in value]
        if not isinstance(value, str):
            return value
        if not is_path and value in self._registry:
            return [value, self._plugin(value)]
        several = is_path and (os.path.isdir(value) or glob.escape(value) != value)  # noqa: PTH112
        if several or os.path.isfile(value):  # noqa: PTH113
            self.inputs[value] = tree_digest(value, self._index)
            return [Path(value).name, self.inputs[value]]
        return value

    def _plugin(self, name: str) -> Any:
        if name not in self._plugins:
            self._plugins[name] = None  # Its defaults may name it again.
            entries = [entry for entry in self._registry.entries() if entry.plugin.name == name]
            self._plugins[name] = [
                [self._entry(entry), self._described({k: str(v) for k, v in entry.plugin.defaults.items()})]
                for entry in entries
            ]
        return self._plugins[name]


def _is_absolute(value: Any) -> bool:
    return isinstance(value, str) and Path(value).is_absolute() and bool(Path(value).name)
