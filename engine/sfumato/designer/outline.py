"""The parts of a rule file as they are written. It need not be valid, so faults can be shown in place."""

import re
from typing import Any, NamedTuple

from sfumato.fuzzy.formats.splicing import Keyword, Path, look_up
from sfumato.located_yaml import line_of

INPUTS, OUTPUTS, TERMS, RULES, BLOCKS, CONSTANTS, DETECTOR, FEATURES = map(
    Keyword, ("inputs", "outputs", "terms", "rules", "blocks", "constants", "detector", "features")
)
OFF = "# "
"""Before a rule, this turns it off. Every reader of rule files passes over such a rule."""

_WEIGHT = re.compile(r'\s+with\s+([^\s"]+)\s*$', re.IGNORECASE)


class Sentence(NamedTuple):
    """A rule as it is written."""

    place: int
    """In its list, or among the lines of its text."""
    text: str
    on: bool
    line: int | None


def mapping_at(data: Any, path: Path) -> dict[str, Any]:
    found = look_up(data, path)
    return found if isinstance(found, dict) else {}


def block_paths(data: Any) -> list[Path]:
    blocks = look_up(data, (BLOCKS,))
    return [(BLOCKS, place) for place in range(len(blocks))] if isinstance(blocks, list | tuple) else [()]


def sentences(rules: Any) -> list[Sentence]:
    if isinstance(rules, str):
        first = line_of(rules)
        written = [(text, first and first + offset) for offset, text in enumerate(rules.splitlines())]
    else:
        written = [(text, line_of(text)) for text in rules or ()]
    found = []
    for place, (text, line) in enumerate(written):
        if isinstance(text, str) and text.strip():
            on, bare = not text.lstrip().startswith("#"), text.strip().lstrip("# ")
            if on or re.match(r"if\s.*\sthen\s", bare, re.IGNORECASE):
                found.append(Sentence(place, bare, on, line))
    return found


def split_weight(text: str) -> tuple[str, str]:
    weight = _WEIGHT.search(text)
    return (text[: weight.start()], weight[1]) if weight else (text, "")


def outline_of(data: Any) -> dict[str, Any]:
    """``data`` is from ``read_yaml``."""
    return {
        "variables": [
            _variable(kind, name, data) for kind in (INPUTS, OUTPUTS) for name in mapping_at(data, (kind,))
        ],
        "blocks": [_block(path, data) for path in block_paths(data)],
        "settings": _settings(mapping_at(data, ())),
        "detector": _settings(mapping_at(data, (DETECTOR,))),
        "constants": [[name, _text(value)] for name, value in mapping_at(data, (CONSTANTS,)).items()],
    }


def _variable(kind: str, name: str, data: Any) -> dict[str, Any]:
    terms, bounds = look_up(data, (kind, name, TERMS)), look_up(data, (kind, name, Keyword("range")))
    is_words = isinstance(terms, list)
    written = [(word, "") for word in terms] if is_words else mapping_at(terms, ()).items()
    return {
        "kind": kind,
        "name": name,
        "line": line_of(name),
        "words": is_words,
        "range": list(map(_text, bounds)) if isinstance(bounds, list) and len(bounds) == 2 else ["", ""],
        "settings": _settings(mapping_at(data, (kind, name))),
        "terms": [
            {"name": _text(term), "text": _text(text), "line": line_of(term)} for term, text in written
        ],
    }


def _block(path: Path, data: Any) -> dict[str, Any]:
    rules = []
    for sentence in sentences(look_up(data, (*path, RULES))):
        text, weight = split_weight(sentence.text)
        rules.append(sentence._asdict() | {"text": text, "weight": weight})
    return {"path": path, "settings": _settings(mapping_at(data, path)), "rules": rules}


def _settings(keys: dict[str, Any]) -> dict[str, str]:
    return {key.lower(): value for key, value in keys.items() if isinstance(value, str)}


def _text(value: Any) -> str:
    return value if isinstance(value, str) else ""
