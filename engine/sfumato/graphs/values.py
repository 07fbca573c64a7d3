"""A graph's parameters and sweep axes, and their substitution for ``${name}``."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from sfumato.contracts.component import literal
from sfumato.errors import unknown
from sfumato.graphs.definition import Definition, GraphError
from sfumato.located_yaml import YamlError, read_yaml

MAX_TASKS = 20_000
_MAX_TEXT = 100_000
_PLACEHOLDER = re.compile(r"\$(\$?)\{([^{}]*)\}")


class Typed(str):
    """Text that the caller gave. As a path it is relative to the caller's folder, not to the graph's."""

    __slots__ = ()


class Provided(NamedTuple):
    """``${step.name}``"""

    step: str
    name: str


class Values:
    def __init__(self, definition: Definition, overrides: Mapping[str, Any]) -> None:
        self._steps = definition.nodes
        given = {name: _from_caller(value) for name, value in overrides.items()}
        declared = definition.params | definition.sweep
        if definition.presets:
            preset = given.pop("preset", None) or declared.get("preset") or next(iter(definition.presets))
            if str(preset) not in definition.presets:
                raise GraphError(unknown("preset", str(preset), definition.presets), preset)
            declared |= definition.presets[str(preset)] | {"preset": preset}
        self.settings: dict[str, dict[str, Any]] = {step: {} for step in definition.nodes}
        """By step, the parameters that the caller set as ``step.parameter``."""
        for name in [name for name in given if "." in name]:
            head, _, key = name.partition(".")
            if head in definition.params and isinstance(declared[head], dict):
                declared[head] = declared[head] | {key: given.pop(name)}
            elif head in self.settings:
                self.settings[head][key] = given.pop(name)
            else:
                raise GraphError(unknown("step", head, self.settings))
        for name, value in given.items():
            if name not in declared:
                raise GraphError(unknown("parameter", name, declared))
            if isinstance(value, str) and (
                name in definition.sweep or isinstance(declared[name], list | dict)
            ):
                given[name] = _structured(value, name)
        declared |= given
        for name in definition.params:
            if declared[name] is None and name not in given:
                raise GraphError(f"the parameter {name} needs a value; give it with --set {name}=VALUE", name)
        self._raw = {name: value for name, value in declared.items() if name not in definition.sweep}
        self._budget = 0
        self.axes: dict[str, list[Any]] = {}
        self.axes = {name: self._axis(name, declared[name]) for name in definition.sweep}

    @property
    def params(self) -> dict[str, Any]:
        dotted = {f"{step}.{key}": value for step, own in self.settings.items() for key, value in own.items()}
        return {str(name): literal(value) for name, value in (self._raw | self.axes | dotted).items()}

    def _axis(self, name: str, given: Any) -> list[Any]:
        values = self.substituted(given, {})
        if isinstance(values, dict) and list(values) == ["count"]:
            count = literal(values["count"])
            if not (isinstance(count, int) and 0 < count <= MAX_TASKS):
                raise GraphError(f"sweep {name}: count must be from 1 to {MAX_TASKS:,}, not {count!r}", name)
            return list(range(count))
        values = _structured(values, name) if isinstance(values, str) else values
        values = values if isinstance(values, list) else [values]
        if not values or values == [None]:
            raise GraphError(f"sweep {name}: give a list of values, or {{count: N}}", name)
        if len({str(title_of(value)) for value in values}) < len(values):
            raise GraphError(f"sweep {name}: a value is given twice", name)
        return values

    def mentions(self, value: Any) -> set[str]:
        """The axes, and the steps as "name.", that a value uses."""
        found: set[str] = set()
        followed, waiting = set(), [value]
        while waiting:
            for text in _texts(waiting.pop()):
                for escaped, path in _PLACEHOLDER.findall("" if isinstance(text, Typed) else text):
                    head = path.strip().partition(".")[0]
                    if escaped:
                        continue
                    if self._is_step(path.strip()):
                        found.add(f"{head}.")
                    elif head in self.axes:
                        found.add(head)
                    elif head in self._raw and head not in followed:
                        followed.add(head)
                        waiting.append(self._raw[head])
        return found

    def _is_step(self, path: str) -> bool:
        head, dot, _ = path.partition(".")
        known = self.axes[head][0] if head in self.axes else self._raw.get(head)
        return bool(dot) and head in self._steps and not isinstance(known, dict)

    def substituted(self, value: Any, point: Mapping[str, Any], inside: tuple[str, ...] = ()) -> Any:
        """A placeholder that stands alone keeps its value's type."""
        self._budget = _MAX_TEXT
        return self._expanded(value, point, inside)

    def _expanded(self, value: Any, point: Mapping[str, Any], inside: tuple[str, ...]) -> Any:
        self._budget -= 1
        if self._budget < 0 or len(inside) > 32:
            raise GraphError("the parameters expand to too much", value)
        if isinstance(value, Mapping):
            return {key: self._expanded(item, point, inside) for key, item in value.items()}
        if isinstance(value, list | tuple | range):
            return [self._expanded(item, point, inside) for item in value]
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        if not isinstance(value, str) or isinstance(value, Typed) or "${" not in value:
            return value
        if (alone := _PLACEHOLDER.fullmatch(value)) and not alone[1]:
            return self._looked_up(alone[2].strip(), value, point, inside)
        leading = []

        def text(match: re.Match[str]) -> str:
            found = match[0][1:] if match[1] else self._looked_up(match[2].strip(), value, point, inside)
            if isinstance(found, Provided):
                raise GraphError(f"{match[0]} must be the whole of a parameter's value", value)
            leading.append(match.start() == 0 and isinstance(found, Typed))
            self._budget -= len(shown := str(found if isinstance(found, str) else title_of(found))) // 10
            return shown

        joined = _PLACEHOLDER.sub(text, value)
        return Typed(joined) if any(leading) else joined

    def _looked_up(self, path: str, at: str, point: Mapping[str, Any], inside: tuple[str, ...]) -> Any:
        head, *keys = path.split(".")
        if self._is_step(path):
            return Provided(head, ".".join(keys))
        if head in inside:
            raise GraphError(f"the parameter {head} is defined through itself", at)
        if head in point:
            found = point[head]
        elif head in self._raw:
            found = self._expanded(self._raw[head], point, (*inside, head))
        else:
            raise GraphError(
                unknown("parameter", head, [*self._raw, *self.axes, *(self._steps if keys else [])]), at
            )
        for key in keys:
            if not isinstance(found, dict) or key not in found:
                raise GraphError(
                    f"${{{path}}}: " + unknown("key", key, found if isinstance(found, dict) else []), at
                )
            found = found[key]
        return found


def title_of(value: Any) -> Any:
    """How a value of an axis appears in tables and paths. A mapping can give itself a ``name``."""
    return literal(value.get("name", value) if isinstance(value, dict) else value)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(item)


def _from_caller(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Mapping):
        return {str(key): _from_caller(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_from_caller, value))
    return Typed(os.fspath(value)) if isinstance(value, str | os.PathLike) else value


def _structured(text: str, name: str) -> Any:
    """``a,b``, ``[a, b]`` or ``{key: value}``, as typed after --set."""
    if not text.startswith(("[", "{")):
        return [(Typed if isinstance(text, Typed) else str)(item.strip()) for item in text.split(",")]
    try:
        return _from_caller(read_yaml(str(text)))
    except YamlError as error:
        raise GraphError(f"{name}={text}: {error}") from None
