"""YAML read as text that remembers its line, so that a later check can point at it.

Scalars stay text: a term called ``no`` or ``off`` is not a truth value, and ``1e3`` is a number only
where one is expected.
"""

from pathlib import Path
from typing import Any, Self

import yaml

MAX_NESTING = 32
MAX_NODES = 1_000_000


class Text(str):
    line: int

    def __new__(cls, text: str, line: int) -> Self:
        self = super().__new__(cls, text)
        self.line = line
        return self


class YamlError(ValueError):
    def __init__(self, cause: str, line: int | None) -> None:
        super().__init__(cause)
        self.line = line


def line_of(value: object) -> int | None:
    """The line of a scalar or key, or of the first one inside a list or mapping."""
    if isinstance(value, dict | list):
        return line_of(next(iter(value), None))
    return getattr(value, "line", None)


def read_yaml(text: str) -> Any:
    """Dicts, lists and ``Text``; an empty value is None. A repeated key is an error."""
    try:
        return _Builder().document(text)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        tab = mark is not None and "\t" in "".join(text.splitlines()[mark.line : mark.line + 1])
        cause = f"not valid YAML: {error.problem}{' (indent with spaces, not tabs)' if tab else ''}"
        raise YamlError(cause, mark.line + 1 if mark else None) from None
    except yaml.reader.ReaderError as error:
        line = text.encode()[: error.position].count(b"\n") + 1
        raise YamlError(f"not valid YAML: {str(error).splitlines()[0]}", line) from None


class _Builder:
    """Built from the parser's events, where nesting and the growth of aliases can be bounded."""

    def __init__(self) -> None:
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._nodes = 0

    def document(self, text: str) -> Any:
        self._events = yaml.parse(text, yaml.CBaseLoader)
        starts = (event for event in self._events if isinstance(event, yaml.DocumentStartEvent))
        documents = [value for _ in starts if (value := self._value(next(self._events), 0)) is not None]
        if len(documents) > 1:
            raise YamlError("the file holds more than one YAML document", line_of(documents[1]))
        return documents[0] if documents else None

    def _value(self, event: Any, depth: int) -> Any:
        line, before = event.start_mark.line + 1, self._nodes
        if depth > MAX_NESTING:
            raise YamlError(f"nested more than {MAX_NESTING} deep", line)
        value: Any
        size = 1
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise YamlError(f"the anchor &{event.anchor} is not defined above", line)
            value, size = self._anchors[event.anchor]
        elif isinstance(event, yaml.ScalarEvent):
            # A block of lines starts under its indicator.
            value = Text(event.value, line + (event.style == "|")) if event.value or event.style else None
        else:
            items = []
            while not isinstance(inner := next(self._events), yaml.CollectionEndEvent):
                items.append(self._value(inner, depth + 1))
            value = items if isinstance(event, yaml.SequenceStartEvent) else _mapping(items, line)
        self._nodes += size
        if self._nodes > MAX_NODES:
            raise YamlError(f"the file has more than {MAX_NODES:,} values", line)
        if event.anchor and not isinstance(event, yaml.AliasEvent):
            self._anchors[event.anchor] = value, self._nodes - before
        return value


def _mapping(items: list[Any], line: int) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in zip(items[::2], items[1::2], strict=True):
        if not isinstance(key, Text):
            raise YamlError("a key must be plain text", line_of(key) or line)
        if key in mapping:
            raise YamlError(f"the key {key!r} is given twice", key.line)
        mapping[key] = value
    inherited = mapping.pop("<<", {})
    if not isinstance(inherited, dict):
        raise YamlError("<< must be followed by one mapping", line)
    return inherited | mapping


def is_graph_file(path: Path) -> bool:
    """A rule file is YAML too, but has no steps."""
    try:
        return path.suffix.lower() in (".yaml", ".yml") and "steps" in read_yaml(path.read_text("utf-8-sig"))
    except (OSError, ValueError, TypeError):
        return False
