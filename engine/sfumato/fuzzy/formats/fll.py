"""The FuzzyLite Language: read as fuzzylite 5 to 7 have it, and written for 7 and pyfuzzylite 8.

It is ``key: value`` lines under Engine, InputVariable, OutputVariable and RuleBlock.
"""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from sfumato.errors import unknown
from sfumato.fuzzy.expressions import Call, Name, format_expression, format_number, with_names
from sfumato.fuzzy.formats import fields
from sfumato.fuzzy.formats.fuzzylite import (
    VALUE_KINDS,
    as_degrees,
    check_defuzzification_order,
    check_firing_order,
    for_fuzzylite,
    interpreted,
    read_term,
    sentences,
    write_term,
)
from sfumato.fuzzy.formats.lowering import lowered, one_line, spaced
from sfumato.fuzzy.formats.naming import distinct, matched, with_original_names
from sfumato.fuzzy.formats.spellings import FLL, WEIGHTED, Spellings
from sfumato.fuzzy.parts import GENERAL, Input, Output, RuleBlock, Term, Variable
from sfumato.fuzzy.rules import And, Or, parse_rule, uses
from sfumato.fuzzy.syntax import DefinitionError, at
from sfumato.fuzzy.system import MAX_RESOLUTION, FuzzySystem
from sfumato.fuzzy.vocabulary import Vocabulary

T = TypeVar("T")

_COMPARISONS = {
    ">": "above",
    ">=": "at_least",
    "<": "below",
    "<=": "at_most",
    "==": "equal_to",
    "!=": "other_than",
}
_RANKINGS = {
    "general": (),
    "proportional": (),
    "first": (1, 0),
    "last": (1, 0),
    "highest": (1,),
    "lowest": (1,),
}
"""The other activation methods, with their default parameters."""

_VARIABLE_KEYS = ("description", "enabled", "range", "lock-range", "term")
_KEYS = {
    "engine": ("description",),
    "inputvariable": _VARIABLE_KEYS,
    "outputvariable": (*_VARIABLE_KEYS, "aggregation", "defuzzifier", "default", "lock-previous"),
    "ruleblock": (
        "description",
        "enabled",
        "conjunction",
        "disjunction",
        "implication",
        "activation",
        "rule",
    ),
}
_EARLIER_KEYS = {"accumulation": "aggregation", "lock-valid": "lock-previous"}


@dataclass
class _Section:
    kind: str
    name: str
    line: int
    entries: dict[str, list[tuple[str, int]]] = field(default_factory=dict)

    def get(self, key: str, convert: Callable[[str], T], default: T) -> T:
        """As in fuzzylite, the last of a repeated key counts."""
        if key not in self.entries:
            return default
        text, line = self.entries[key][-1]
        with at(line, key):
            return convert(text)

    def norm(self, key: str, spellings: Spellings) -> str | None:
        return self.get(
            key, lambda text: None if text.lower() in ("", "none") else spellings.read(text), None
        )

    @property
    def enabled(self) -> bool:
        return self.get("enabled", fields.flag, True)


def read(text: str, vocabulary: Vocabulary) -> FuzzySystem:
    sections = _sections(text)
    engines, givens, results, rule_blocks = ([s for s in sections if s.kind == kind] for kind in _KEYS)
    if len(engines) > 1:
        raise DefinitionError("a file can hold only one engine; move this one to its own", engines[1].line)
    if not givens or not results:
        raise DefinitionError(
            "an engine needs an InputVariable and an OutputVariable", sections[0].line if sections else 1
        )
    names = [section.name for section in givens]
    inputs = tuple(Input(**_variable(section, names, weighted=False)) for section in givens)
    outputs = tuple(_output(section, names) for section in results)
    disabled = {section.name for section in (*givens, *results) if not section.enabled}
    blocks = tuple(
        interpreted(matched(_block(section), (*inputs, *outputs), _stripped), disabled)
        for section in rule_blocks
        if section.enabled
    )
    check_firing_order(blocks)
    check_defuzzification_order(inputs, outputs)
    system = FuzzySystem(inputs, outputs, blocks, engines[0].name if engines else "", vocabulary=vocabulary)
    return with_original_names(system, text)


def _stripped(name: str) -> str:
    """fuzzylite drops other characters from a declared name, so rules spell it without them."""
    return re.sub(r"[^\w.]", "", name)


def _sections(text: str) -> list[_Section]:
    sections: list[_Section] = []
    for line, content in enumerate(text.split("\n"), 1):
        written, colon, value = (part.strip() for part in content.partition("#")[0].partition(":"))
        key = _EARLIER_KEYS.get(written.lower(), written.lower())
        if not colon:
            if key:
                raise DefinitionError(f"expected 'key: value', found {written[:40]!r}", line)
        elif key in _KEYS:
            sections.append(_Section(key, value, line))
        elif sections and key in _KEYS[sections[-1].kind]:
            if key == "activation" and value in FLL.t_norms:
                key = "implication"  # Its name up to fuzzylite 5.
            sections[-1].entries.setdefault(key, []).append((value, line))
        else:
            keys = _KEYS[sections[-1].kind] if sections else ()
            headings = ("Engine", "InputVariable", "OutputVariable", "RuleBlock")
            raise DefinitionError(unknown("key", written[:40], (*keys, *headings)), line)
    return sections


def _variable(section: _Section, inputs: Sequence[str], weighted: bool) -> dict[str, Any]:
    spelt = {_stripped(name): name for name in inputs}

    def declared(name: Name) -> Name:
        return name if name.name in inputs else Name(spelt.get(name.name, name.name))

    terms = []
    for text, line in section.entries.get("term", []):
        name, kind, parameters = (*text.split(None, 2), "", "", "")[:3]
        with at(line, f"term {name[:40]!r}"):
            if not kind:
                raise DefinitionError("expected a name, a shape and its parameters")
            terms.append(Term(name, with_names(read_term(kind, parameters, inputs), declared), line))
    return {
        "name": section.name,
        "range": section.get("range", fields.bounds, (-math.inf, math.inf)),
        "terms": distinct(terms if weighted else as_degrees(terms)),
        "clamp": section.get("lock-range", fields.flag, False),
        "line": section.line,
    }


def _output(section: _Section, inputs: Sequence[str]) -> Output:
    if not section.enabled:
        return Output(**_variable(section, inputs, weighted=True))
    if "defuzzifier" not in section.entries:
        raise DefinitionError(f"the output {section.name!r} has no defuzzifier", section.line)
    defuzzifier, option = section.get("defuzzifier", _defuzzifier, ("", ""))
    variable = _variable(section, inputs, defuzzifier in WEIGHTED)
    if option == "takagisugeno":
        for text, line in section.entries.get("term", []):
            if text.split()[1].lower() not in VALUE_KINDS:
                raise DefinitionError("a TakagiSugeno output takes Constant, Linear and Function terms", line)
    return Output(
        **variable,
        defuzzifier=defuzzifier,
        aggregation=section.norm("aggregation", FLL.s_norms),
        default=section.get("default", fields.default, None),
        resolution=int(min(float(option), MAX_RESOLUTION)) if fields.is_number(option) else 0,
        hold=section.get("lock-previous", fields.flag, False),
    )


def _defuzzifier(text: str) -> tuple[str, str]:
    name, option = (*text.split(None, 1), "", "")[:2]
    defuzzifier, kinds = FLL.defuzzifiers.read(name), ("Automatic", "TakagiSugeno", "Tsukamoto")
    if option and defuzzifier not in WEIGHTED and not fields.number(option) >= 0:
        raise DefinitionError("a resolution must not be negative")
    # Up to fuzzylite 4, a weighted defuzzifier too could be followed by a resolution.
    if option and defuzzifier in WEIGHTED and option.lower() not in map(str.lower, kinds):
        if not fields.is_number(option):
            raise DefinitionError(unknown("type", option[:40], kinds))
        option = ""
    return defuzzifier, option.lower()


def _block(section: _Section) -> RuleBlock:
    conjunction = section.norm("conjunction", FLL.t_norms)
    disjunction = section.norm("disjunction", FLL.s_norms)
    rules = []
    for text, line in section.entries.get("rule", []):
        with at(line):
            # A rule that is commented out after its key leaves no text.
            if text:
                rules.append(parse_rule(text, line))
            if not conjunction and uses(And, rules[-1:]):
                raise DefinitionError("this rule uses 'and', but its block has no conjunction")
            if not disjunction and uses(Or, rules[-1:]):
                raise DefinitionError("this rule uses 'or', but its block has no disjunction")
    block = RuleBlock(tuple(rules), conjunction or "minimum", disjunction or "maximum", line=section.line)
    return replace(
        block,
        implication=section.norm("implication", FLL.t_norms) or "minimum",
        activation=section.get("activation", _activation, GENERAL),
        name=section.name,
    )


def _activation(text: str) -> Call:
    name, *parameters = text.lower().split() or ["none"]
    if name == "none":
        return GENERAL
    if name == "threshold":
        comparison, *threshold = parameters or [">", "0"]
        if comparison not in _COMPARISONS:
            raise DefinitionError(unknown("comparison", comparison[:40], _COMPARISONS))
        fields.check_count("Threshold", threshold, 1)
        return Call(_COMPARISONS[comparison], (fields.number(threshold[0]),))
    if name not in _RANKINGS:
        raise DefinitionError(unknown("method", name[:40], map(str.title, (*_RANKINGS, "threshold"))))
    values = fields.numbers(" ".join(parameters)) or _RANKINGS[name]
    fields.check_count(name.title(), values, len(_RANKINGS[name]))
    return Call(name, tuple(map(float, values)))


_RESOLUTION = 1000


def write(system: FuzzySystem) -> str:
    system, notes = for_fuzzylite(lowered(system))
    lines = [*(f"# {note}" for note in notes), f"Engine: {_title(system.name)}"]
    for variable in (*system.inputs, *system.outputs):
        kind = "Output" if isinstance(variable, Output) else "Input"
        with at(None, f"{kind.lower()} {variable.name!r}"):
            lines += [
                f"{kind}Variable: {variable.name}",
                *(f"  {e}" for e in _write_variable(variable, system)),
            ]
    for block in system.blocks:
        lines += [f"RuleBlock: {_title(block.name)}", *(f"  {entry}" for entry in _write_block(block))]
    return "".join(f"{line.rstrip()}\n" for line in lines)


def _title(name: str) -> str:
    return one_line(name.replace("#", " "))


def _write_variable(variable: Variable, system: FuzzySystem) -> list[str]:
    entries = [
        "enabled: true",
        f"range: {spaced(variable.range)}",
        f"lock-range: {str(variable.clamp).lower()}",
    ]
    if isinstance(variable, Output):
        option = "Automatic" if variable.defuzzifier in WEIGHTED else variable.resolution or _RESOLUTION
        entries += [
            f"aggregation: {FLL.s_norms.write(variable.aggregation) if variable.aggregation else 'none'}",
            f"defuzzifier: {FLL.defuzzifiers.write(variable.defuzzifier)} {option}",
            f"default: {format_number(math.nan if variable.default is None else variable.default)}",
            f"lock-previous: {str(variable.hold).lower()}",
        ]
    for term in variable.terms:
        with at(None, f"term {term.name!r}"):
            entries.append(f"term: {term.name} {write_term(term, variable, system)}")
    return entries


def _write_block(block: RuleBlock) -> list[str]:
    return [
        "enabled: true",
        f"conjunction: {FLL.t_norms.write(block.conjunction)}",
        f"disjunction: {FLL.s_norms.write(block.disjunction)}",
        f"implication: {FLL.t_norms.write(block.implication)}",
        f"activation: {_write_activation(block.activation)}",
        *(f"rule: {sentence}" for sentence in sentences(block)),
    ]


def _write_activation(activation: Call) -> str:
    name = activation.function
    values = [argument for argument in activation.arguments if isinstance(argument, float)]
    signs = {ours: sign for sign, ours in _COMPARISONS.items()}
    if name not in (*signs, *_RANKINGS):
        raise DefinitionError(f"the format has no activation {format_expression(activation)}")
    if name in signs:
        return f"Threshold {signs[name]} {spaced(values)}"
    # The first parameter is a count, which fuzzylite reads as a whole number.
    values = [*values, *_RANKINGS[name][len(values) :]]
    return f"{name.title()} {spaced([*(-(-count // 1) for count in values[:1]), *values[1:]])}"
