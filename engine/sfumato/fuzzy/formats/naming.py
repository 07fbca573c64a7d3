"""Names that a format repeats, spells loosely or cannot spell."""

import json
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from sfumato.fuzzy.expressions import Name, with_names
from sfumato.fuzzy.parts import RuleBlock, Term, Variable
from sfumato.fuzzy.rules import Is, with_statements
from sfumato.fuzzy.system import FuzzySystem

Named = TypeVar("Named", bound=Term | Variable)
V = TypeVar("V", bound=Variable)

_ALIAS = re.compile(
    r'^(?:#|//) (\w+) stands for ("(?:[^"\\\x00-\x1f]|\\["\\bfnrt]|\\u00[0-9a-f]{2})*")\r?$', re.M
)


def unused_names(
    wanted: Sequence[str], taken: Iterable[str] = (), key: Callable[[str], str] = str
) -> list[str]:
    """The names wanted, with ``_2``, ``_3`` and so on after those that repeat or are taken."""
    used, counts, names = set(map(key, taken)), Counter[str](), []
    reserved = set(map(key, wanted))
    for name in wanted:
        candidate = name
        while key(candidate) in used or (candidate != name and key(candidate) in reserved):
            counts[key(name)] += 1
            candidate = f"{name}_{counts[key(name)] + 1}"
        used.add(key(candidate))
        names.append(candidate)
    return names


def distinct(parts: Sequence[Named]) -> tuple[Named, ...]:
    names = unused_names([part.name for part in parts])
    return tuple(replace(part, name=name) for part, name in zip(parts, names, strict=True))


def matched(block: RuleBlock, variables: Sequence[Variable], key: Callable[[str], str]) -> RuleBlock:
    """The block with each name as it was declared, for formats that compare names by ``key``."""

    def finder(names: Collection[str]) -> Callable[[str], str]:
        by_key = {key(name): name for name in reversed(list(names))}
        return lambda name: name if name in names else by_key.get(key(name), name)

    variable = finder({v.name: None for v in variables})
    terms = {v.name: finder({term.name: None for term in v.terms}) for v in variables}

    def declared(statement: Is) -> Is:
        name = variable(statement.variable)
        return Is(name, terms.get(name, str)(statement.term), statement.hedges)

    return replace(block, rules=tuple(with_statements(rule, declared) for rule in block.rules))


def with_identifiers(system: FuzzySystem, keywords: Collection[str]) -> tuple[FuzzySystem, list[str]]:
    """The system with names of letters, digits and ``_`` only, and comments that say what they replace."""
    variables = (*system.inputs, *system.outputs)
    names = dict.fromkeys(name for v in variables for name in (v.name, *(term.name for term in v.terms)))
    unfit = [name for name in names if name != identifier(name) or name.lower() in keywords]
    taken = [*keywords, *(names.keys() - set(unfit))]
    aliases = dict(zip(unfit, unused_names([*map(identifier, unfit)], taken, str.lower), strict=True))
    notes = [f"{alias} stands for {json.dumps(name, ensure_ascii=False)}" for name, alias in aliases.items()]
    return _renamed(system, aliases), notes


def identifier(name: str) -> str:
    plain = re.sub(r"[^A-Za-z0-9_]", "_", name)
    return plain if plain[:1].isalpha() else f"n{plain}"


def with_original_names(system: FuzzySystem, text: str) -> FuzzySystem:
    """Undo ``with_identifiers``, from its comments in ``text``."""
    return _renamed(system, {alias: json.loads(name) for alias, name in _ALIAS.findall(text)})


def _renamed(system: FuzzySystem, names: Mapping[str, str]) -> FuzzySystem:
    if not names:
        return system
    terms = {v.name: {term.name for term in v.terms} for v in (*system.inputs, *system.outputs)}

    def new(name: str) -> str:
        return names.get(name, name)

    def reference(name: Name) -> Name:
        return Name(new(name.name)) if name.name in terms else name

    def variable(old: V) -> V:
        renamed = (Term(new(t.name), with_names(t.expression, reference), t.line) for t in old.terms)
        return replace(old, name=new(old.name), terms=tuple(renamed))

    def statement(old: Is) -> Is:
        return Is(
            new(old.variable), new(old.term) if old.term in terms[old.variable] else old.term, old.hedges
        )

    return replace(
        system,
        inputs=tuple(map(variable, system.inputs)),
        outputs=tuple(map(variable, system.outputs)),
        blocks=tuple(
            replace(block, rules=tuple(with_statements(rule, statement) for rule in block.rules))
            for block in system.blocks
        ),
    )
