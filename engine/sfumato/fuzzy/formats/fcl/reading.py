"""Reading .fcl. Where the dialects differ, the file's own marks decide which one it is in."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from sfumato.errors import unknown
from sfumato.fuzzy.expressions import Call, Expression, Name, with_names
from sfumato.fuzzy.formats import fields
from sfumato.fuzzy.formats.fcl.blocks import (
    NAME,
    Block,
    check_said_once,
    norm,
    read_rule_block,
    setting,
    split_blocks,
    word,
)
from sfumato.fuzzy.formats.fcl.terms import is_fuzzylite_term, read_membership, span
from sfumato.fuzzy.formats.fuzzylite import (
    as_degrees,
    check_defuzzification_order,
    check_firing_order,
    enabled,
    interpreted,
)
from sfumato.fuzzy.formats.lowering import as_linear
from sfumato.fuzzy.formats.naming import distinct, matched, with_original_names
from sfumato.fuzzy.formats.spellings import WEIGHTED
from sfumato.fuzzy.parts import Input, Output, RuleBlock, Term, conclusions
from sfumato.fuzzy.rules import Is, statements, with_statements
from sfumato.fuzzy.syntax import DefinitionError, at
from sfumato.fuzzy.system import FuzzySystem
from sfumato.fuzzy.vocabulary import Vocabulary

_BY_FUZZYLITE = re.compile(r"(?:generated with|written for) (?:py|j|qt)?fuzzylite", re.IGNORECASE)
_TERM = re.compile(rf"TERM ({NAME}) ?:= ?(.*)", re.IGNORECASE)
_DECLARATION = re.compile(r"([^:]++): ?(\w++) ?(?::= ?(.*))?")
_TYPES = ("REAL", "LREAL")
_WHOLE_TYPES = ("BOOL", "SINT", "INT", "DINT", "LINT", "USINT", "UINT", "UDINT", "ULINT")
_VARIABLE_KEYS = ("TERM", "RANGE", "ENABLED", "LOCK")
_KEYS = {"FUZZIFY": _VARIABLE_KEYS, "DEFUZZIFY": (*_VARIABLE_KEYS, "METHOD", "ACCU", "DEFAULT")}


@dataclass
class _Draft:
    """What has been read about a variable so far."""

    name: str
    line: int
    is_output: bool
    range: tuple[float, float] | None = None
    terms: list[Term] = field(default_factory=list)
    clamp: bool = False
    enabled: bool = True
    defuzzifier: str = "centroid"
    aggregation: str | None = None
    default: float | None = None
    hold: bool = False
    initial: str | None = None


def read(text: str, vocabulary: Vocabulary, function_block: str | None = None) -> FuzzySystem:
    name, parts = split_blocks(text, function_block)
    terms = (_TERM.fullmatch(statement.text) for part in parts for statement in part.statements)
    by_fuzzylite = bool(_BY_FUZZYLITE.search(text)) or any(t and is_fuzzylite_term(t[2]) for t in terms)
    drafts, constants = _declarations(parts)
    if len({draft.is_output for draft in drafts}) < 2:
        raise DefinitionError(
            "a function block needs a VAR_INPUT and a VAR_OUTPUT", parts[0].line if parts else 1
        )
    given = [draft.name for draft in drafts if not draft.is_output]
    for part in parts:
        if part.kind in _KEYS:
            _describe(_described(part, drafts), part, given, by_fuzzylite)
        elif part.kind.startswith("OPTION") and part.statements:
            raise DefinitionError("options are particular to one vendor, and cannot be honoured", part.line)
    _resolve_names(drafts, constants)

    inputs = tuple(_input(draft, by_fuzzylite) for draft in drafts if not draft.is_output)
    outputs = tuple(_output(draft, by_fuzzylite) for draft in drafts if draft.is_output)
    disabled = {draft.name for draft in drafts if not draft.enabled}
    blocks, accumulations = [], []
    for part in parts:
        if part.kind == "RULEBLOCK":
            block, accumulation = read_rule_block(part, constants, by_fuzzylite)
            block = matched(block, (*inputs, *outputs), str.casefold)
            blocks.append(interpreted(block, disabled) if by_fuzzylite else enabled(block, disabled))
            accumulations.append(accumulation)
    outputs = _accumulated(outputs, blocks, accumulations, by_fuzzylite)
    if not by_fuzzylite:
        _check_no_output_is_tested(blocks, outputs)
        blocks = _joining_equal_values(blocks, outputs, given)
    check_firing_order(blocks)
    check_defuzzification_order(inputs, outputs)
    return with_original_names(FuzzySystem(inputs, outputs, tuple(blocks), name, vocabulary=vocabulary), text)


def _declarations(parts: Sequence[Block]) -> tuple[list[_Draft], dict[str, float]]:
    drafts: list[_Draft] = []
    constants: dict[str, float] = {}
    for part in (part for part in parts if part.kind.startswith("VAR")):
        for text, line in part.statements:
            with at(line):
                declaration = _DECLARATION.fullmatch(text)
                if not declaration and setting(text)[0] == "RANGE" and drafts:
                    drafts[-1].range = _range(setting(text)[1])
                    continue
                if not declaration:
                    raise DefinitionError(f"expected the form 'name : REAL;', found {text[:40]!r}")
                types = _TYPES if part.kind == "VAR_OUTPUT" else _TYPES + _WHOLE_TYPES
                if declaration[2].upper() not in types:
                    raise DefinitionError(unknown("type", declaration[2][:40], types))
                names = [name.strip() for name in declaration[1].split(",")]
                if part.kind != "VAR":
                    drafts += [
                        _Draft(name, line, part.kind == "VAR_OUTPUT", initial=declaration[3])
                        for name in names
                    ]
                elif declaration[3]:
                    constants |= dict.fromkeys(names, fields.number(declaration[3]))
    return drafts, constants


def _range(text: str) -> tuple[float, float]:
    return fields.bounds(text.strip("()").replace("..", " "))


def _described(part: Block, drafts: Sequence[_Draft]) -> _Draft:
    is_output = part.kind == "DEFUZZIFY"
    candidates = {draft.name: draft for draft in drafts if draft.is_output == is_output}
    folded = (draft for name, draft in candidates.items() if name.casefold() == part.name.casefold())
    draft = candidates.get(part.name) or next(folded, None)
    if not draft:
        raise DefinitionError(
            unknown("output" if is_output else "input", part.name[:40], candidates), part.line
        )
    draft.line = part.line
    return draft


def _describe(draft: _Draft, part: Block, inputs: Sequence[str], by_fuzzylite: bool) -> None:
    check_said_once(part, ("RANGE", "METHOD", "ACCU", "DEFAULT"))
    for text, line in part.statements:
        key, value = setting(text)
        with at(line):
            if key not in _KEYS[part.kind]:
                raise DefinitionError(unknown("key", key[:40], _KEYS[part.kind]))
            if term := _TERM.fullmatch(text):
                with at(line, f"term {term[1][:40]!r}"):
                    draft.terms.append(Term(term[1], read_membership(term[2], inputs, by_fuzzylite), line))
            else:
                _set(draft, key, value)
    first: dict[str, Term] = {}
    for later in draft.terms:
        earlier = first.setdefault(later.name, later)
        # fuzzylite takes the first of two terms of one name, and jFuzzyLogic the last.
        if earlier != later and not by_fuzzylite:
            cause = f"the term {later.name!r} is defined on line {earlier.line} and on line {later.line}"
            raise DefinitionError(f"{cause}; remove or rename one", later.line)


def _set(draft: _Draft, key: str, value: str) -> None:
    options = [option.strip().upper() for option in value.split("|")]
    match key:
        case "RANGE":
            draft.range = _range(value)
        case "ENABLED":
            draft.enabled = fields.flag(value)
        case "METHOD":
            draft.defuzzifier = word("defuzzifiers", value)
        case "ACCU":
            draft.aggregation = norm("s_norms", value)
        case "DEFAULT":
            numbers = [option for option in options if option != "NC"]
            draft.hold |= "NC" in options
            if numbers:
                draft.default = fields.default(" | ".join(numbers))
            elif draft.initial:
                draft.default = fields.default(draft.initial)
        case "LOCK":
            locks = ["RANGE", "PREVIOUS", "VALID"] if draft.is_output else ["RANGE"]
            if not set(options) <= set(locks):
                raise DefinitionError(unknown("lock", value[:40], locks))
            draft.clamp |= "RANGE" in options
            draft.hold |= "PREVIOUS" in options or "VALID" in options
        case _:
            raise DefinitionError("expected the form 'TERM name := (0, 1) (4, 0);'")


def _resolve_names(drafts: Sequence[_Draft], constants: dict[str, float]) -> None:
    """Put in the values of local variables, and spell other names as they were declared."""
    meanings: dict[str, Expression] = {draft.name: Name(draft.name) for draft in drafts}
    meanings |= constants
    # A formula's own x is not a variable called X.
    folded = {name.casefold(): meaning for name, meaning in meanings.items() if name != "X"}

    def meaning(name: Name) -> Expression:
        return meanings.get(name.name, folded.get(name.name.casefold(), name))

    for draft in drafts:
        draft.terms = [replace(term, expression=with_names(term.expression, meaning)) for term in draft.terms]


def _input(draft: _Draft, by_fuzzylite: bool) -> Input:
    terms = as_degrees(draft.terms) if by_fuzzylite else draft.terms
    return Input(draft.name, draft.range or span(terms), distinct(terms), draft.clamp, draft.line)


def _output(draft: _Draft, by_fuzzylite: bool) -> Output:
    terms: Sequence[Term] = [_as_value(term) for term in draft.terms]
    if by_fuzzylite and draft.defuzzifier not in WEIGHTED:
        terms = as_degrees(terms)
    return Output(
        draft.name,
        draft.range or span(terms),
        distinct(terms),
        draft.clamp,
        draft.line,
        draft.defuzzifier,
        draft.aggregation,
        draft.default if draft.enabled else None,
        hold=draft.hold and draft.enabled,
    )


def _as_value(term: Term) -> Term:
    match term.expression:
        case Call("singleton", (place,)):
            return replace(term, expression=place)
    return term


def _accumulated(
    outputs: Sequence[Output], blocks: Sequence[RuleBlock], named: Sequence[str | None], by_fuzzylite: bool
) -> tuple[Output, ...]:
    """fuzzylite names the accumulation with the output, and the others with the rules."""
    aggregations = {output.name: output.aggregation for output in outputs}
    unnamed = {name for name, aggregation in aggregations.items() if not aggregation}
    for block, accumulation in zip(blocks, named, strict=True):
        for name in dict.fromkeys(statement.variable for statement in conclusions([block])):
            # With no ACCU anywhere, jFuzzyLogic adds up.
            wanted = accumulation or ("sum" if name in unnamed and not by_fuzzylite else None)
            if wanted and (aggregations.get(name) or wanted) != wanted:
                cause = f"the rules for {name!r} are accumulated by both {aggregations[name]} and {wanted}"
                raise DefinitionError(f"{cause}; give them one ACCU", block.line)
            aggregations[name] = wanted or aggregations.get(name)
    return tuple(replace(output, aggregation=aggregations[output.name]) for output in outputs)


def _joining_equal_values(
    blocks: Sequence[RuleBlock], outputs: Sequence[Output], inputs: Sequence[str]
) -> list[RuleBlock]:
    """The standard accumulates at each place of the output, so terms of equal value count as one."""
    same: dict[tuple[str, str], str] = {}
    for output in outputs:
        if output.defuzzifier in WEIGHTED and output.aggregation != "sum":
            first: dict[object, str] = {}
            for term in output.terms:
                value = tuple(as_linear(term.expression, inputs) or [term.expression])
                same[output.name, term.name] = first.setdefault(value, term.name)

    def joined(statement: Is) -> Is:
        return replace(statement, term=same.get((statement.variable, statement.term), statement.term))

    return [replace(b, rules=tuple(with_statements(rule, joined) for rule in b.rules)) for b in blocks]


def _check_no_output_is_tested(blocks: Sequence[RuleBlock], outputs: Sequence[Output]) -> None:
    names = {output.name for output in outputs}
    for rule in (rule for block in blocks for rule in block.rules):
        for statement in statements(rule.condition):
            if statement.variable in names:
                cause = f"the output {statement.variable!r} has no value yet when the rules fire"
                raise DefinitionError(f"{cause}, so a condition cannot test it", rule.line)
