"""The outline of a .fis file: ``[Heading]`` lines, each followed by ``Key=value`` lines or by rules."""

import re
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from sfumato.errors import unknown
from sfumato.fuzzy.formats.fields import number
from sfumato.fuzzy.syntax import DefinitionError, at

T = TypeVar("T")

OWN_KEY = "% sfumato: "
"""Starts a line that we read and that MATLAB, which would reject it, takes for a comment."""

_VARIABLE_KEYS = ("Name", "Range", "NumMFs", "Enabled", "LockRange")
_KEYS = {
    "system": (
        *("Name", "Type", "Version", "NumInputs", "NumOutputs", "NumRules", "DisableStructuralChecks"),
        *("AndMethod", "OrMethod", "ImpMethod", "AggMethod", "DefuzzMethod", "TypeReductionMethod"),
    ),
    "input": _VARIABLE_KEYS,
    "output": (*_VARIABLE_KEYS, "Default", "LockPrevious", "LockValid"),
}
_HEADING = re.compile(r"\[\s*(?:(system|rules)|(input|output)\s*([0-9]{1,9}))\s*\]", re.IGNORECASE | re.ASCII)
_TERM_KEY = re.compile(r"mf\s*([0-9]{1,9})")
_BEFORE_COMMENT = re.compile(r"""(?:'[^']*+'|"[^"]*+"|\[[^\[\]]*+\]|(?!//)[^%#])*+""")


class Item(NamedTuple):
    number: int
    text: str
    line: int


@dataclass
class Section:
    heading: str
    line: int
    entries: dict[str, tuple[str, int]] = field(default_factory=dict)
    items: list[Item] = field(default_factory=list)
    """Its terms or its rules, in the file's order."""

    def get(self, key: str, convert: Callable[[str], T], default: T) -> T:
        if key.lower() not in self.entries:
            return default
        text, line = self.entries[key.lower()]
        with at(line, key):
            return convert(unquoted(text))

    def is_short(self, key: str, found: int) -> bool:
        return self.get(key, number, 0.0) > found

    def report_count(self, key: str, found: int) -> None:
        """People edit these files and forget the counts, so what the file lists is what is used."""
        if (declared := self.get(key, number, float(found))) != found:
            line = self.entries[key.lower()][1]
            print(
                f"Line {line}: the count is wrong: {key} is {declared:g}, but the file has {found}",
                file=sys.stderr,
            )


def unquoted(text: str) -> str:
    if len(text) > 1 and text[0] in "'\"" and text[-1] == text[0]:
        return text[1:-1].replace(text[0] * 2, text[0])
    return text


def split_sections(text: str) -> dict[tuple[str, int], Section]:
    """The sections by kind and number, such as ``("input", 2)`` and ``("rules", 0)``."""
    sections: dict[tuple[str, int], Section] = {}
    kind, section = "", Section("", 1)
    for line, whole in enumerate(text.split("\n"), 1):
        code = _BEFORE_COMMENT.match(whole.strip().removeprefix(OWN_KEY))
        content = code[0].strip().removesuffix(";").strip() if code else ""
        with at(line):
            if heading := _HEADING.fullmatch(content):
                kind, section = (heading[1] or heading[2]).lower(), Section(content, line)
                if sections.setdefault((kind, int(heading[3] or 0)), section) is not section:
                    raise DefinitionError(f"{content} is given twice")
            # Like MATLAB, pass over whatever stands before the first heading.
            elif content and kind:
                _add(section, kind, content, line)
    return sections


def _add(section: Section, kind: str, content: str, line: int) -> None:
    if kind == "rules":
        section.items.append(Item(len(section.items) + 1, content, line))
        return
    key, equals, value = (part.strip() for part in content.partition("="))
    if not equals:
        raise DefinitionError(f"expected Key=value or a heading such as [Input1], found {content[:40]!r}")
    if kind != "system" and (term := _TERM_KEY.fullmatch(key.lower())):
        section.items.append(Item(int(term[1]), value, line))
    elif key.lower() not in map(str.lower, _KEYS[kind]):
        raise DefinitionError(unknown("key", key[:40], _KEYS[kind]))
    elif section.entries.setdefault(key.lower(), (value, line))[0] != value:
        raise DefinitionError(f"{key} is given twice")
