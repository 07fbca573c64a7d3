"""The edits that the page can ask for. Each takes the text of a rule file to another."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import count
from typing import Any, Literal

import msgspec

from sfumato.designer import terms
from sfumato.designer.outline import (
    CONSTANTS,
    DETECTOR,
    FEATURES,
    INPUTS,
    OFF,
    OUTPUTS,
    RULES,
    TERMS,
    Sentence,
    block_paths,
    mapping_at,
    sentences,
    split_weight,
)
from sfumato.errors import UsageError
from sfumato.fuzzy.expressions import Name, format_expression, parse_expression, parts_of, with_names
from sfumato.fuzzy.formats.splicing import Document, Keyword, Path
from sfumato.fuzzy.parts import Variable
from sfumato.fuzzy.rules import Is, Rule, parse_rule, statements, with_statements
from sfumato.fuzzy.syntax import DefinitionError
from sfumato.fuzzy.system import FuzzySystem

Load = Callable[[str], FuzzySystem]
_VALUE, _RANGE, _DEFAULT, _MASKS = map(Keyword, ("value", "range", "default", "masks"))


class Edit(msgspec.Struct, tag_field="do", tag=True, kw_only=True):
    features: tuple[str, ...] = ()
    """What the inputs are bound to now, if they run on pixels. A file may leave that to their names."""

    def applied(self, text: str, load: Load) -> str:
        document = Document(text)
        self.change(document, load)
        return document.text

    def change(self, document: Document, load: Load) -> None:
        raise NotImplementedError

    def _pin_features(self, document: Document) -> None:
        if self.features and not document.get((DETECTOR, FEATURES)):
            document.set((DETECTOR, FEATURES), self.features)


class Retype(Edit):
    text: str

    def applied(self, text: str, load: Load) -> str:
        """A browser gives every line the same ending, so those that did not change get their own back."""
        old, new = text.splitlines(keepends=True), self.text.splitlines(keepends=True)
        lines = [line.replace("\n", "\r\n") for line in new] if "\r\n" in text else list(new)
        matcher = SequenceMatcher(None, [line.replace("\r\n", "\n") for line in old], new)
        for before, after, size in matcher.get_matching_blocks():
            lines[after : after + size] = old[before : before + size]
        return "".join(lines)


class Set(Edit):
    """A setting of the system, a block, a variable or the detector. An empty one is removed."""

    owner: tuple[str | int, ...]
    key: str
    value: str

    def change(self, document: Document, load: Load) -> None:
        key = self.key if self.owner == (CONSTANTS,) else Keyword(self.key)
        path = (*(Keyword(str(first)) for first in self.owner[:1]), *self.owner[1:], key)
        if self.value.strip():
            document.set(path, self.value.strip())
        else:
            document.remove(path)


class OfVariable(Edit):
    variable: str

    def path(self, document: Document) -> Path:
        for kind in (INPUTS, OUTPUTS):
            if self.variable in mapping_at(document.get(()), (kind,)):
                return kind, self.variable
        raise UsageError(f"there is no variable {self.variable!r} any more")

    def loaded(self, document: Document, load: Load) -> tuple[FuzzySystem, Variable]:
        self.path(document)
        system = load(document.text)
        return system, next(v for v in (*system.inputs, *system.outputs) if v.name == self.variable)

    def feature_path(self, document: Document) -> Path | None:
        inputs = mapping_at(document.get(()), (INPUTS,))
        given = [name for name in inputs if document.get((INPUTS, name, _VALUE)) is None]
        if self.variable in given and given.index(self.variable) < len(
            document.get((DETECTOR, FEATURES)) or ()
        ):
            return DETECTOR, FEATURES, given.index(self.variable)
        return None


class SetRange(OfVariable):
    ends: tuple[str, str]

    def change(self, document: Document, load: Load) -> None:
        path = (*self.path(document), _RANGE)
        ends = _as_number(self.ends[0]) or "-inf", _as_number(self.ends[1]) or "inf"
        if ends == ("-inf", "inf"):
            document.remove(path)
        elif len(document.get(path) or ()) == 2:
            for place, end in enumerate(ends):
                document.set((*path, place), end)
        else:
            document.set(path, ends)


class Bind(OfVariable):
    feature: str

    def change(self, document: Document, load: Load) -> None:
        self._pin_features(document)
        if not (path := self.feature_path(document)):
            raise UsageError(f"{self.variable!r} is computed, so it is bound to no feature")
        document.set(path, self.feature.strip())


class AddVariable(Edit):
    kind: Literal["input", "output", "words"]

    def change(self, document: Document, load: Load) -> None:
        name = _unused("input" if self.kind == "input" else "output", _names(document))
        shapes = {"range": ("0", "1"), "terms": {"low": "ramp(1, 0)", "high": "ramp(0, 1)"}}
        if self.kind != "input":
            document.set((OUTPUTS, name), {"terms": ("yes", "no")} if self.kind == "words" else shapes)
            return
        self._pin_features(document)
        document.set((INPUTS, name), shapes)
        if document.get((DETECTOR, FEATURES)):
            document.append((DETECTOR, FEATURES), "grey")


class RenameVariable(OfVariable):
    name: str

    def change(self, document: Document, load: Load) -> None:
        name, path = _new_name(self.name, _names(document)), self.path(document)
        if path[0] == INPUTS:
            self._pin_features(document)
        document.rename(path, name)
        _reword(document, lambda s: replace(s, variable=name) if s.variable == self.variable else s)
        for place in _expression_paths(document):
            with suppress(DefinitionError):
                old = parse_expression(document.get(place))
                if Name(self.variable) in parts_of(old):
                    new = with_names(old, lambda part: Name(name) if part.name == self.variable else part)
                    document.set(place, format_expression(new))


class RemoveVariable(OfVariable):
    def change(self, document: Document, load: Load) -> None:
        self._pin_features(document)
        if feature := self.feature_path(document):
            document.remove(feature)
        document.remove(self.path(document))
        _turn_off(document, lambda statement: statement.variable == self.variable)


class AddTerm(OfVariable):
    def change(self, document: Document, load: Load) -> None:
        path = (*self.path(document), TERMS)
        name = _unused("term", list(document.get(path) or ()))
        if isinstance(document.get(path), list | tuple):
            document.append(path, name)
        else:
            document.set((*path, name), terms.new_term(*self.loaded(document, load)))


class OfTerm(OfVariable):
    term: str

    def term_path(self, document: Document) -> Path:
        path = (*self.path(document), TERMS)
        if self.term not in (written := document.get(path) or ()):
            raise UsageError(f"there is no term {self.term!r} any more")
        return *path, self.term if isinstance(written, dict) else written.index(self.term)

    def is_meant(self, statement: Is) -> bool:
        return (statement.variable, statement.term) == (self.variable, self.term)


class SetTerm(OfTerm):
    text: str

    def change(self, document: Document, load: Load) -> None:
        document.set(self.term_path(document), self.text.strip())


class MoveTerm(OfTerm):
    values: dict[int, float]
    """By the place of each parameter."""
    dragged: bool = False
    """A drag stops where the term would become invalid. A typed number is taken as it is."""

    def change(self, document: Document, load: Load) -> None:
        path, scope = self.term_path(document), terms.scope_of(*self.loaded(document, load))
        old = document.get(path)
        if not self.values.keys() <= set(range(len(terms.parameters_of(old, scope)))):
            raise UsageError(f"the term {self.term!r} has no such number any more")
        document.set(path, terms.with_numbers(old, scope, self.values))
        if self.dragged and not _is_valid(document, load):
            held = {index: terms.held_in_order(old, scope, index, v) for index, v in self.values.items()}
            document.set(path, terms.with_numbers(old, scope, held))
            if not _is_valid(document, load):
                document.set(path, old)


class Reshape(OfTerm):
    shape: str

    def change(self, document: Document, load: Load) -> None:
        path = self.term_path(document)
        expression = parse_expression(document.get(path))
        document.set(path, terms.reshaped(*self.loaded(document, load), expression, self.shape))


class RenameTerm(OfTerm):
    name: str

    def change(self, document: Document, load: Load) -> None:
        path = self.term_path(document)
        name = _new_name(self.name, list(document.get(path[:-1])))
        if isinstance(path[-1], int):
            document.set(path, name)
            if document.get((*path[:2], _DEFAULT)) == self.term:
                document.set((*path[:2], _DEFAULT), name)
        else:
            document.rename(path, name)
        if path[0] == OUTPUTS and (masks := document.get((DETECTOR, _MASKS))):
            named = rf"(^|,)(\s*){re.escape(self.term)}(?=\s*=)"
            document.set((DETECTOR, _MASKS), re.sub(named, lambda found: found[1] + found[2] + name, masks))
        _reword(document, lambda s: replace(s, term=name) if self.is_meant(s) else s)


class RemoveTerm(OfTerm):
    def change(self, document: Document, load: Load) -> None:
        path = self.term_path(document)
        document.remove(path)
        if isinstance(path[-1], int) and document.get((*path[:2], _DEFAULT)) == self.term:
            document.remove((*path[:2], _DEFAULT))
        _turn_off(document, self.is_meant)


class SetRule(Edit):
    """What is not given stays. With no place it is a new rule, and with an empty text it is removed."""

    block: int
    place: int | None = None
    text: str | None = None
    weight: str | None = None
    on: bool | None = None

    def change(self, document: Document, load: Load) -> None:
        path = (*block_paths(document.get(()))[self.block], RULES)
        known = {sentence.place: sentence for sentence in sentences(document.get(path))}
        if self.place is not None and self.place not in known:
            raise UsageError("that rule is no longer in the file")
        old = Sentence(-1, "", True, None) if self.place is None else known[self.place]
        text = old.text
        if self.text is not None or self.weight is not None:
            (bare, weight), typed = split_weight(text), split_weight(" ".join((self.text or "").splitlines()))
            bare = bare if self.text is None else typed[0].strip()
            weight = (typed[1] or weight) if self.weight is None else _as_number(self.weight)
            text = f"{bare} with {weight}" if bare and weight not in ("", "1") else bare
        on = old.on if self.on is None else self.on
        if not on and text and not sentences([OFF + text]):
            raise UsageError("only a rule of the form 'if ... then ...' can be off; finish it, or remove it")
        _write_rule(document, path, old, text, on)


AnyEdit = (
    Retype
    | Set
    | SetRange
    | Bind
    | AddVariable
    | RenameVariable
    | RemoveVariable
    | AddTerm
    | SetTerm
    | MoveTerm
    | Reshape
    | RenameTerm
    | RemoveTerm
    | SetRule
)


def _write_rule(document: Document, path: Path, old: Sentence, text: str, on: bool) -> None:
    written, rules = text if on else OFF + text, document.get(path)
    if isinstance(rules, str) and document.style(path) == "|":
        place = len(rules.splitlines()) if old.place < 0 else old.place
        document.set_line(path, place, written if text else None)
        return
    if isinstance(rules, str):
        document.set(path, rules.splitlines())
    if old.place < 0:
        document.append(path, written)
    elif not text:
        document.remove((*path, old.place))
    else:
        # The mark needs quotes. Single ones are ours, and go again with it.
        style = document.style((*path, old.place))
        if on != old.on and style != '"':
            style = "" if on else "'"
        document.set((*path, old.place), written, style)


def _parsed_rules(document: Document) -> list[tuple[Path, Sentence, Rule]]:
    found = []
    for block in block_paths(document.get(())):
        for sentence in sentences(document.get((*block, RULES))):
            with suppress(DefinitionError):
                found.append(((*block, RULES), sentence, parse_rule(sentence.text)))
    return found


def _reword(document: Document, change: Callable[[Is], Is]) -> None:
    for path, sentence, rule in _parsed_rules(document):
        if (changed := with_statements(rule, change)) != rule:
            _write_rule(document, path, sentence, str(changed), sentence.on)


def _turn_off(document: Document, is_gone: Callable[[Is], bool]) -> None:
    for path, sentence, rule in _parsed_rules(document):
        if sentence.on and any(map(is_gone, statements(rule.condition, *rule.conclusions))):
            _write_rule(document, path, sentence, sentence.text, on=False)


def _expression_paths(document: Document) -> Iterator[Path]:
    data = document.get(())
    for kind in (INPUTS, OUTPUTS):
        for name in mapping_at(data, (kind,)):
            places: list[Path] = [(kind, name, TERMS, term) for term in mapping_at(data, (kind, name, TERMS))]
            yield from (p for p in (*places, (kind, name, _VALUE)) if isinstance(document.get(p), str))


def _as_number(typed: str) -> str:
    """With a point for a decimal comma. One before three digits might mark thousands, and is left to fail."""
    return re.sub(r"^(-?0|-?\d+(?!,\d{3}$)),(\d+)$", r"\1.\2", typed.strip())


def _is_valid(document: Document, load: Load) -> bool:
    try:
        load(document.text)
    except DefinitionError:
        return False
    return True


def _names(document: Document) -> list[str]:
    return [name for kind in (INPUTS, OUTPUTS, CONSTANTS) for name in mapping_at(document.get(()), (kind,))]


def _unused(stem: str, taken: Sequence[Any]) -> str:
    return next(name for number in count(1) if (name := f"{stem}{number}") not in taken)


def _new_name(name: str, taken: Sequence[Any]) -> str:
    if not (name := name.strip()):
        raise UsageError("a name cannot be empty")
    if name in taken:
        raise UsageError(f"the name {name!r} is taken")
    return name
