"""Writing .fcl: as the standard and jFuzzyLogic have it or, where that falls short, as fuzzylite does."""

import math
from collections.abc import Iterable
from dataclasses import replace

from sfumato.fuzzy.expressions import format_number
from sfumato.fuzzy.formats.fcl.terms import write_points, write_shape, write_value
from sfumato.fuzzy.formats.fuzzylite import KEYWORDS, for_fuzzylite, sentences, write_term
from sfumato.fuzzy.formats.lowering import as_shape, lowered
from sfumato.fuzzy.formats.naming import identifier, unused_names, with_identifiers
from sfumato.fuzzy.formats.spellings import DUAL_S_NORMS, FUZZYLITE_FCL, STANDARD_FCL, WEIGHTED
from sfumato.fuzzy.parts import GENERAL, Output, RuleBlock, Term, Variable, conclusions
from sfumato.fuzzy.rules import ANY, And, Condition, Hedged, Is, Or, Rule, statements, uses
from sfumato.fuzzy.syntax import DefinitionError, at
from sfumato.fuzzy.system import FuzzySystem

_BLOCK_WORDS = (
    "var",
    "var_input",
    "var_output",
    "fuzzify",
    "defuzzify",
    "ruleblock",
    "function_block",
    "option",
    "options",
)
_STRUCTURE = (*_BLOCK_WORDS, *(f"end_{word}" for word in _BLOCK_WORDS))
_RESERVED = (
    *KEYWORDS,
    *_STRUCTURE,
    *"abs accu act asum bdif bsum coa cog cogf cogs cos cosine default dmax dmin dsigm einstein exp".split(),  # noqa: SIM905
    *"function gauss gauss2 gbell hamacher lm ln log max method min mm nc nipmax nipmin nsum probor".split(),  # noqa: SIM905
    *"prod range real rm rule sigm sin singletons sum tan term trape trian".split(),  # noqa: SIM905
)
_ACCUMULATIONS = {
    "maximum": "MAX",
    "bounded_sum": "BSUM",
    "normalized_sum": "NSUM",
    "probabilistic_sum": "PROBOR",
    "sum": "SUM",
}


class _NotStandardError(Exception):
    """Something that only fuzzylite's dialect may be able to say."""


def write(system: FuzzySystem) -> str:
    system = lowered(system)
    if any(block.rules and block.activation != GENERAL for block in system.blocks):
        raise DefinitionError("the format has no activation methods")
    try:
        lines = _standard(system)
    except (_NotStandardError, DefinitionError):
        lines = _extended(system)
    return "".join(f"{line}\n" for line in lines)


def _need(holds: object) -> None:
    if not holds:
        raise _NotStandardError


def _block(kind: str, name: str, statements: Iterable[str]) -> list[str]:
    closing = "VAR" if kind.startswith("VAR") else kind
    return [
        "",
        f"{kind} {name}".rstrip(),
        *(f"    {statement}" for statement in statements),
        f"END_{closing}",
    ]


def _function_block(system: FuzzySystem, notes: Iterable[str], body: list[str]) -> list[str]:
    (name,) = unused_names([identifier(system.name or "system")], _RESERVED, str.lower)
    return [*(f"// {note}" for note in notes), f"FUNCTION_BLOCK {name}", *body, "", "END_FUNCTION_BLOCK"]


def _block_names(blocks: Iterable[RuleBlock]) -> list[str]:
    return unused_names([identifier(block.name or "rules") for block in blocks], _RESERVED, str.lower)


def _range(variable: Variable) -> str:
    return f"({format_number(variable.range[0])} .. {format_number(variable.range[1])})"


def _standard(system: FuzzySystem) -> list[str]:
    system, notes = with_identifiers(system, _RESERVED)
    _need(not any(variable.clamp for variable in (*system.inputs, *system.outputs)))
    declared = [
        f"{v.name} : REAL;{f' (* RANGE{_range(v)} *)' if _is_bounded(v) else ''}" for v in system.inputs
    ]
    body = _block("VAR_INPUT", "", declared) + _block(
        "VAR_OUTPUT", "", (f"{v.name} : REAL;" for v in system.outputs)
    )
    for variable in system.inputs:
        body += _block(
            "FUZZIFY",
            variable.name,
            (f"TERM {t.name} := {write_shape(t.expression)};" for t in variable.terms),
        )
    for output in system.outputs:
        body += _block("DEFUZZIFY", output.name, _standard_output(output, system))
    aggregations = {output.name: output.aggregation or "sum" for output in system.outputs}
    blocks = [
        (replace(block, rules=rules), aggregation)
        for block in system.blocks
        # A rule block has one accumulation, so outputs that differ in it need blocks of their own.
        for aggregation in dict.fromkeys(aggregations[s.variable] for s in conclusions([block]))
        for rules in [_about(block, {name for name, own in aggregations.items() if own == aggregation})]
    ]
    for name, (block, aggregation) in zip(_block_names(block for block, _ in blocks), blocks, strict=True):
        _need(aggregation in _ACCUMULATIONS)
        rules = (f"RULE {n} : {_standard_rule(rule, system)};" for n, rule in enumerate(block.rules, 1))
        body += _block(
            "RULEBLOCK", name, [*_standard_operators(block), f"ACCU : {_ACCUMULATIONS[aggregation]};", *rules]
        )
    return _function_block(system, notes, body)


def _is_bounded(variable: Variable) -> bool:
    return 0 < variable.range[1] - variable.range[0] < math.inf


def _about(block: RuleBlock, outputs: set[str]) -> tuple[Rule, ...]:
    kept = (
        tuple(c for c in rule.conclusions if statements(c)[0].variable in outputs) for rule in block.rules
    )
    return tuple(replace(rule, conclusions=own) for rule, own in zip(block.rules, kept, strict=True) if own)


def _standard_output(output: Output, system: FuzzySystem) -> list[str]:
    weighted, expressions = output.defuzzifier in WEIGHTED, [term.expression for term in output.terms]
    texts = [write_value(e, system.input_names) if weighted else write_shape(e) for e in expressions]
    # jFuzzyLogic joins the rules for equal values, and not only for one term.
    _need(not weighted or not output.aggregation or len(set(texts)) == len(texts))
    method = STANDARD_FCL.defuzzifiers.write(output.defuzzifier)
    if any(text.startswith("FUNCTION") for text in texts):
        method = "COGF"
    _need(output.default is None or math.isfinite(output.default))
    lines = [f"TERM {term.name} := {text};" for term, text in zip(output.terms, texts, strict=True)]
    lines.append(f"METHOD : {method};")
    if output.hold:
        _need(output.default is None)
        lines.append("DEFAULT := NC;")
    elif output.default is not None:
        lines.append(f"DEFAULT := {format_number(output.default)};")
    if _is_bounded(output):
        lines.append(f"RANGE := {_range(output)};")
    return lines


def _standard_operators(block: RuleBlock) -> list[str]:
    """jFuzzyLogic derives each of AND and OR from the other, so only a dual pair can be written."""
    conjunction = block.conjunction
    if not uses(And, block.rules):
        conjunction = {s: t for t, s in DUAL_S_NORMS.items()}.get(block.disjunction, conjunction)
    _need(not uses(Or, block.rules) or DUAL_S_NORMS.get(conjunction) == block.disjunction)
    # It pairs Hamacher's product with Einstein's sum.
    _need(conjunction != "hamacher_product" and block.implication in ("minimum", "product"))
    return [
        f"AND : {STANDARD_FCL.t_norms.write(conjunction)};",
        f"ACT : {STANDARD_FCL.t_norms.write(block.implication)};",
    ]


def _standard_rule(rule: Rule, system: FuzzySystem) -> str:
    _need(all(s.variable in system.input_names and s.term.lower() != ANY for s in statements(rule.condition)))
    _need(all(isinstance(conclusion, Is) and not conclusion.hedges for conclusion in rule.conclusions))
    weight = "" if rule.weight == 1 else f" WITH {format_number(rule.weight)}"
    return f"IF {_condition(rule.condition)} THEN {', '.join(map(_condition, rule.conclusions))}{weight}"


def _condition(condition: Condition) -> str:
    if isinstance(condition, Is):
        _need(set(condition.hedges) <= {"not"})
        verb = "IS NOT" if len(condition.hedges) % 2 else "IS"
        return f"{condition.variable} {verb} {condition.term}"
    assert not isinstance(condition, Hedged)
    parts = (_condition(c) if isinstance(c, Is) else f"({_condition(c)})" for c in condition.operands)
    return (" AND " if isinstance(condition, And) else " OR ").join(parts)


def _extended(system: FuzzySystem) -> list[str]:
    system, notes = for_fuzzylite(system, _STRUCTURE)
    body = _block("VAR_INPUT", "", (f"{variable.name}: REAL;" for variable in system.inputs))
    body += _block("VAR_OUTPUT", "", (f"{variable.name}: REAL;" for variable in system.outputs))
    for variable in (*system.inputs, *system.outputs):
        kind = "DEFUZZIFY" if isinstance(variable, Output) else "FUZZIFY"
        with at(None, f"variable {variable.name!r}"):
            body += _block(kind, variable.name, _extended_variable(variable, system))
    for name, block in zip(_block_names(system.blocks), system.blocks, strict=True):
        operators = [
            f"AND : {FUZZYLITE_FCL.t_norms.write(block.conjunction)};",
            f"OR : {FUZZYLITE_FCL.s_norms.write(block.disjunction)};",
            f"ACT : {FUZZYLITE_FCL.t_norms.write(block.implication)};",
        ]
        body += _block(
            "RULEBLOCK", name, operators + [f"RULE {n} : {s}" for n, s in enumerate(sentences(block), 1)]
        )
    return _function_block(
        system, ["Written for fuzzylite: the standard cannot hold this system.", *notes], body
    )


def _extended_variable(variable: Variable, system: FuzzySystem) -> list[str]:
    lines = [f"RANGE := {_range(variable)};"]
    for term in variable.terms:
        with at(None, f"term {term.name!r}"):
            lines.append(f"TERM {term.name} := {_extended_term(term, variable, system)};")
    if isinstance(variable, Output):
        lines.append(f"METHOD : {FUZZYLITE_FCL.defuzzifiers.write(variable.defuzzifier)};")
        if variable.aggregation:
            lines.append(f"ACCU : {FUZZYLITE_FCL.s_norms.write(variable.aggregation)};")
        default = math.nan if variable.default is None else variable.default
        lines.append(f"DEFAULT := {format_number(default)}{' | NC' if variable.hold else ''};")
        if variable.clamp:
            lines.append("LOCK : RANGE;")
    elif variable.clamp:
        raise DefinitionError("the format cannot clamp an input to its range")
    return lines


def _extended_term(term: Term, variable: Variable, system: FuzzySystem) -> str:
    shape = as_shape(term.expression)
    if shape and shape.name == "points":
        return write_points([v * shape.height if n % 2 else v for n, v in enumerate(shape.parameters)])
    return write_term(term, variable, system).removeprefix("Constant ")
