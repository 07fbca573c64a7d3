"""Changing YAML at the positions that its parser reports, so that all else stays byte for byte."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal

import yaml

from sfumato.errors import UsageError
from sfumato.located_yaml import read_yaml

Path = tuple[str | int, ...]
"""Keys, and places in lists."""

_MERGE = "<<"
_STEP = 2


class Keyword(str):
    """A key that matches in any letter case, unlike a user's name."""


@dataclass(eq=False)
class Node:
    kind: Literal["scalar", "list", "mapping", "alias"]
    start: int
    end: int
    parent: "Node | None"
    text: str = ""
    style: str = ""
    """A scalar's quote or block indicator, or "flow" for a collection in brackets."""
    children: "list[Node]" = field(default_factory=list)
    """In a mapping, keys and values take turns."""
    target: "Node | None" = None

    @property
    def in_flow(self) -> bool:
        return self.parent is not None and self.parent.style == "flow"

    @property
    def key(self) -> "Node | None":
        if self.parent is None or self.parent.kind != "mapping":
            return None
        place = self.parent.children.index(self)
        return self.parent.children[place - 1] if place % 2 else None

    def child(self, step: str | int) -> "Node | None":
        if isinstance(step, int):
            return self.children[step] if self.kind == "list" and step < len(self.children) else None
        pairs = zip(self.children[::2], self.children[1::2], strict=False) if self.kind == "mapping" else ()
        return next((value for key, value in pairs if _matches(key.text, step)), None)

    def walk(self) -> "Iterator[Node]":
        yield self
        for child in self.children:
            yield from child.walk()

    def value(self) -> Any:
        """Text and dicts, with lists for those in lines and tuples for those in brackets."""
        if self.target:
            return self.target.value()
        values = [child.value() for child in self.children]
        if self.kind == "mapping":
            own = dict(zip(values[::2], values[1::2], strict=True))
            return own.pop(_MERGE, {}) | own
        if self.kind == "list":
            return tuple(values) if self.style == "flow" else values
        return self.text if self.text or self.style else None


def _matches(key: str, step: str) -> bool:
    return (key.lower() if isinstance(step, Keyword) else key) == step


def look_up(data: Any, path: Path) -> Any:
    """What is at a path in dicts and lists, or None."""
    for step in path:
        if isinstance(step, int):
            data = data[step] if isinstance(data, list | tuple) and step < len(data) else None
        elif isinstance(data, dict):
            data = next((value for key, value in data.items() if _matches(key, step)), None)
        else:
            return None
    return data


class Document:
    """An edit changes one place only: what an anchor shares with that place is first written out."""

    def __init__(self, text: str) -> None:
        read_yaml(text)  # It bounds nesting and aliases, and words the errors.
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self.text, self._root = text, _tree(text)

    def get(self, path: Path) -> Any:
        return look_up(self._root.value(), path)

    def set(self, path: Path, value: Any, style: str | None = None) -> None:
        """Replace a value, or add it with any mappings above it. Text keeps its quotes, or gets ``style``."""
        if self.get(path) == value:
            return
        if node := self._own(path, inside=True):
            self._replace(node, value, node.style if style is None else style)
        elif (parent := self._own(path[:-1])) and parent.kind == "mapping" and parent.children:
            self._add(parent, {path[-1]: value})
        elif path and isinstance(path[-1], str):
            self.set(path[:-1], {path[-1]: value})
        else:
            raise UsageError("that part is no longer in the rule file")

    def append(self, path: Path, value: Any) -> None:
        node = self._own(path)
        if node and node.kind == "list" and node.children:
            self._add(node, [value])
        else:
            self.set(path, [value])

    def rename(self, path: Path, name: str) -> None:
        self._own(path[:-1], key=path[-1])
        if (node := self._find(path)) and (key := node.key):
            self._splice(key.start, key.end, _scalar(name, key.in_flow, key.style))

    def remove(self, path: Path) -> None:
        if (node := self._own(path, inside=True)) is not None:
            self._remove(node)

    def set_line(self, path: Path, number: int, line: str | None) -> None:
        """Replace, remove or, past the last, add a line of a literal block."""
        node = self._own(path, inside=True)
        assert node is not None
        _, *lines = re.finditer(r"([ \t]*)([^\r\n]*)(?:\r?\n|$)", self.text[node.start : node.end])
        lines = [match for match in lines if match[0]]
        if number >= len(lines):
            column = len(lines[0][1]) if lines else self._column((node.key or node).start) + _STEP
            self._splice(node.end, node.end, f"{self._newline}{' ' * column}{line}")
        elif line is None:
            self._remove_lines(node.start + lines[number].start(), node.start + lines[number].end(2))
        else:
            self._splice(node.start + lines[number].start(2), node.start + lines[number].end(2), line)

    def style(self, path: Path) -> str:
        node = self._own(path)
        return node.style if node else ""

    def _find(self, path: Path) -> Node | None:
        node: Node | None = self._root
        for step in path:
            node = node and node.child(step)
        return node

    def _own(self, path: Path, inside: bool = False, key: str | int | None = None) -> Node | None:
        """The node at a path, once nothing on the way is shared; with ``inside``, nor anything in it."""
        while alias := self._first_shared(path, inside, key):
            self._write_out(alias)
        return self._find(path)

    def _first_shared(self, path: Path, inside: bool, key: str | int | None) -> Node | None:
        aliases = {node.target: node for node in self._root.walk() if node.target}
        node = self._root
        for step in (*path, key):
            if node.target or node in aliases:
                return node if node.target else aliases[node]
            merged = node.child(_MERGE)
            if merged and isinstance(step, str) and any(_matches(name, step) for name in merged.value()):
                return next((aliases[part] for part in merged.walk() if part in aliases), merged)
            if step is None or (child := node.child(step)) is None:
                break
            node = child
        is_whole = inside and node is self._find(path)
        return next((aliases[part] for part in node.walk() if part in aliases), None) if is_whole else None

    def _write_out(self, node: Node) -> None:
        key, parent = node.key, node.parent
        if not (key and parent and key.text == _MERGE):
            self._replace(node, node.value(), "")
            return
        own = {child.text for child in parent.children[::2]}
        inherited = {name: value for name, value in node.value().items() if name not in own}
        if not inherited:
            self._remove(node)
        elif node.in_flow:
            self._splice(key.start, node.end, _inline(inherited)[1:-1])
        else:
            self._splice(key.start, node.end, self._lines(inherited, self._column(key.start)).lstrip())

    def _replace(self, node: Node, value: Any, style: str) -> None:
        key = node.key
        is_block = node.kind in ("list", "mapping") and node.style != "flow"
        after_colon = key and (is_block or node.start == node.end or _takes_lines(value))
        start = self.text.index(":", key.end) + 1 if key and after_colon else node.start
        if key and _takes_lines(value) and not node.in_flow:
            end = self._line_end(node.end)
            lines = self._lines(value, self._column(key.start) + _STEP)
            self._splice(start, end, self.text[node.end : end] + lines)
        else:
            text = _scalar(value, node.in_flow, style) if isinstance(value, str) else _inline(value)
            self._splice(start, node.end, f" {text}" if after_colon or node.start == node.end else text)

    def _add(self, collection: Node, entries: Any) -> None:
        if collection.style == "flow":
            end = collection.children[-1].end
            self._splice(end, end, f", {_inline(entries)[1:-1]}")
        else:
            end = self._line_end(collection.end)
            column = self._column(self._entry_start(collection.children[-1]))
            self._splice(end, end, self._lines(entries, column))

    def _remove(self, node: Node) -> None:
        assert node.parent is not None
        siblings = node.parent.children[1::2] if node.key else node.parent.children
        place, start = siblings.index(node), self._entry_start(node)
        if len(siblings) == 1:
            self._replace(node.parent, {} if node.key else (), "")
        elif not node.in_flow and not self.text[start - self._column(start) : start].strip():
            self._remove_lines(start, node.end)
        elif place + 1 < len(siblings):
            self._splice(start, self._entry_start(siblings[place + 1]), "")
        else:
            self._splice(siblings[place - 1].end, node.end, "")

    def _remove_lines(self, start: int, end: int) -> None:
        """With the break before them, since the last line of a file may have none after it."""
        above = self.text[: start - self._column(start)].removesuffix("\n").removesuffix("\r")
        self._splice(len(above), self._line_end(end), "")

    def _entry_start(self, node: Node) -> int:
        if node.key or node.in_flow:
            return (node.key or node).start
        return self.text.rindex("-", 0, node.start)

    def _lines(self, value: Any, column: int) -> str:
        """Each begins with its line break."""
        margin = self._newline + " " * column
        if not isinstance(value, dict):
            return "".join(f"{margin}- {_beside_key(item)}" for item in value)
        lines = []
        for key, item in value.items():
            rest = self._lines(item, column + _STEP) if _takes_lines(item) else f" {_beside_key(item)}"
            lines.append(f"{margin}{_scalar(key, False)}:{rest}".rstrip(" "))
        return "".join(lines)

    def _column(self, position: int) -> int:
        return position - self.text.rfind("\n", 0, position) - 1

    def _line_end(self, position: int) -> int:
        return position + len(re.split(r"[\r\n]", self.text[position:], maxsplit=1)[0])

    def _splice(self, start: int, end: int, new: str) -> None:
        self.text = self.text[:start] + new + self.text[end:]
        self._root = _tree(self.text)


def _tree(text: str) -> Node:
    top = parent = Node("list", 0, 0, None)
    anchors: dict[str, Node] = {}
    events: Any = yaml.parse(text, yaml.CBaseLoader)
    for event in events:
        start, end = event.start_mark.index, event.end_mark.index
        if isinstance(event, yaml.CollectionEndEvent):
            parent.end = end if parent.style == "flow" else parent.children[-1].end
            parent = parent.parent or top
        if not isinstance(event, yaml.NodeEvent):
            continue
        node = Node("scalar", start, end, parent)
        parent.children.append(node)
        if isinstance(event, yaml.AliasEvent):
            node.kind, node.target = "alias", anchors[event.anchor or ""]
            continue
        anchors[event.anchor or ""] = node
        if isinstance(event, yaml.ScalarEvent):
            node.text, node.style = event.value, event.style or ""
            node.end = start + len(text[start:end].rstrip())
        elif isinstance(event, yaml.CollectionStartEvent):
            node.kind = "mapping" if isinstance(event, yaml.MappingStartEvent) else "list"
            node.style, parent = "flow" if event.flow_style else "", node
    root = next((node for node in top.children if node.kind == "mapping"), None)
    if root is None:
        raise UsageError("a rule file must be a mapping of names to values")
    return root


def _takes_lines(value: Any) -> bool:
    return isinstance(value, dict | list) and bool(value)


def _beside_key(value: Any) -> str:
    return _scalar(value, False) if isinstance(value, str) else _inline(value)


def _inline(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_inline(key)}: {_inline(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_inline, value))}]"
    return "" if value is None else _scalar(value, True)


@lru_cache(1024)
def _scalar(text: str, in_flow: bool, style: str = "") -> str:
    if style == "'" and text.isprintable():
        return "'" + text.replace("'", "''") + "'"
    if style != '"' and text.isprintable() and text not in ("", _MERGE):
        try:
            if yaml.load(f"[{text}]" if in_flow else f"- {text}", yaml.CBaseLoader) == [text]:
                return text
        except yaml.YAMLError:
            pass
    return json.dumps(text, ensure_ascii=not text.isprintable())
