"""A graph as data, and the reading of it from YAML."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sfumato.errors import InputError, UsageError, unknown
from sfumato.located_yaml import Text, YamlError, line_of, read_yaml

FORMAT_VERSION = 1
MAX_BYTES = 2**20
MAX_STEPS = 200
NAME = re.compile(r"\w[\w-]*")
GRAPH_KEYS = ("version", "description", "params", "presets", "sweep", "steps")
STEP_KEYS = ("use", "from", "with", "collect")


class GraphError(UsageError):
    """A fault in a graph. ``at`` is the piece of its text that knows the line."""

    def __init__(self, cause: str, at: object = None) -> None:
        super().__init__(cause)
        self.line = at if isinstance(at, int) else line_of(at)

    def located(self, source: Path | None) -> str:
        return f"{source}{f':{self.line}' if self.line else ''}: {self}" if source else str(self)


class Feeder(Text):
    """The name of a step in 'from'. ``output`` is what followed it after a dot."""

    output: str

    @classmethod
    def of(cls, text: str) -> "Feeder":
        step, _, output = text.partition(".")
        feeder = cls(step, line_of(text) or 0)
        feeder.output = output
        return feeder


@dataclass
class Node:
    name: str
    use: Any
    inputs: list[tuple[str | None, Feeder]]
    """Each step that feeds it, after the name of the input if one was given."""
    parameters: Any
    collect: Any = None


@dataclass
class Definition:
    params: dict[str, Any] = field(default_factory=dict)
    presets: dict[str, dict[str, Any]] = field(default_factory=dict)
    sweep: dict[str, Any] = field(default_factory=dict)
    nodes: dict[str, Node] = field(default_factory=dict)
    description: str = ""

    def add(self, name: str, step: Any) -> None:
        _check_name(name, "step")
        if name in self.nodes:
            raise GraphError(f"there is already a step called {name!r}", name)
        if len(self.nodes) == MAX_STEPS:
            raise GraphError(f"a graph can have at most {MAX_STEPS} steps; a sweep can stand for many", name)
        if not isinstance(step, Mapping):
            raise GraphError(f"the step {name} must be a mapping, such as {{use: blur, from: images}}", name)
        _check_keys(step, STEP_KEYS, f"step {name}: ", " (parameters go under 'with')")
        if not step.get("use") or isinstance(step["use"], dict | list):
            raise GraphError(f"the step {name} needs 'use', with the name of a plugin", name)
        given = step.get("from") or []
        if isinstance(given, str) and "," in given:
            given = [Text(part.strip(), line_of(given) or 0) for part in given.split(",")]
        pairs = given.items() if isinstance(given, Mapping) else [(None, given)]
        inputs = [
            (port, s) for port, some in pairs for s in (some if isinstance(some, list | tuple) else [some])
        ]
        if not all(isinstance(source, str) for _, source in inputs):
            raise GraphError(f"step {name}: 'from' takes the names of steps", name)
        feeders = [(port, Feeder.of(source)) for port, source in inputs]
        self.nodes[name] = Node(name, step["use"], feeders, step.get("with") or {}, step.get("collect"))


def read_definition(path: Path) -> Definition:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise GraphError(f"a graph file can be at most {MAX_BYTES // 2**20} MB")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise GraphError("not UTF-8 text; save the file as UTF-8") from None
    try:
        document = read_yaml(text)
    except YamlError as error:
        line = "".join(text.splitlines()[(error.line or 1) - 1 :][:1])
        hint = ""
        if "\xa0" in text:
            hint = "; replace its non-breaking spaces with plain ones"
        elif re.search(r"\s[^\s\"']*\${", line):
            hint = '; put quotes round text with ${...} in it, as in "${photos}"'
        raise GraphError(f"{error}{hint}", error.line) from None
    if not (isinstance(document, dict) and document):
        raise GraphError("a graph is a mapping with 'version' and 'steps'", document)
    version = document.get("version") or "1"
    if version not in (f"{FORMAT_VERSION}", f"{FORMAT_VERSION}.0"):
        raise GraphError(
            f"it has version {version}, and this Sfumato reads version {FORMAT_VERSION}; upgrade it", version
        )
    _check_keys(document, GRAPH_KEYS, "", "")
    if not document.get("steps"):
        raise GraphError("the graph has no 'steps'", document)
    return define(document)


def define(document: Mapping[str, Any]) -> Definition:
    def section(key: str, owner: Mapping[str, Any] = document) -> dict[str, Any]:
        if not isinstance(found := owner.get(key) or {}, Mapping):
            raise GraphError(f"'{key}' must be a mapping of names to values", found)
        return dict(found)

    presets = section("presets")
    definition = Definition(
        section("params"), {name: section(name, presets) for name in presets}, section("sweep")
    )
    definition.description = str(document.get("description") or "")
    for name in (*definition.params, *definition.sweep):
        _check_name(name, "parameter")
        if name in definition.params and name in definition.sweep:
            raise GraphError(f"{name!r} is both a parameter and an axis of the sweep", name)
    for name, values in definition.presets.items():
        _check_keys(values, (*definition.params, *definition.sweep), f"preset {name}: ", "")
    for name, step in section("steps").items():
        definition.add(name, step)
    return definition


def _check_name(name: object, what: str) -> None:
    if not (isinstance(name, str) and NAME.fullmatch(name)):
        raise GraphError(f"the name of a {what} takes letters, digits, - and _, unlike {name!r}", name)


def _check_keys(mapping: Mapping[str, Any], known: tuple[str, ...], where: str, hint: str) -> None:
    for key in mapping:
        if key not in known:
            raise GraphError(where + unknown("key", str(key), known) + hint, key)
