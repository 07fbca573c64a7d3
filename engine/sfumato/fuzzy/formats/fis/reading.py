"""Reading .fis: ``[Heading]`` lines, each followed by ``Key=value`` lines or by rules."""

import math
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

from sfumato.errors import unknown
from sfumato.fuzzy.formats import fields
from sfumato.fuzzy.formats.fis.terms import ANY_HUNDREDTHS, read_function, read_hedges, split_index
from sfumato.fuzzy.formats.fuzzylite import as_degrees, check_defuzzification_order, enabled, interpreted
from sfumato.fuzzy.formats.naming import distinct, unused_names
from sfumato.fuzzy.formats.spellings import FIS, WEIGHTED, Spellings, by_magnitude
from sfumato.fuzzy.parts import Input, Output, RuleBlock, Term, Variable
from sfumato.fuzzy.rules import ANY, And, Hedged, Is, Or, Rule
from sfumato.fuzzy.syntax import DefinitionError, at
from sfumato.fuzzy.system import FuzzySystem
from sfumato.fuzzy.vocabulary import Vocabulary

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
        return self.get(key, fields.number, 0.0) > found

    def report_count(self, key: str, found: int) -> None:
        """People edit these files and forget the counts, so what the file lists is what is used."""
        if (declared := self.get(key, fields.number, float(found))) != found:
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


_TYPES = (
    "mamdani",
    "sugeno",
    "takagi-sugeno",
    "larsen",
    "tsukamoto",
    "inverse tsukamoto",
    "hybrid",
    "unknown",
)
# All four find the same two ends.
_TYPE_REDUCTIONS = ("karnikmendel", "ekm", "iasc", "eiasc")
_FUZZYLITE_VERSION = 4

# The second quote after the type is missing where fuzzylite 6 writes binarymf.
_TERM = re.compile(r"""('.*?'|".*?")\s*+:\s*+['"]([\w@. ]++)['"]?+\s*+,?+\s*+(\[.*\])""")
_LIST = re.compile(r"\[([^\[\]]*+)\]\s*+,?+\s*+")
_RULE = re.compile(r"([^():]*+)(?:\(([^()]*+)\))?+\s*+(?::(.*))?")
_RULE_END = re.compile(r":\s*[12]$")


class _Method(NamedTuple):
    """What all the outputs share."""

    weighted: bool
    defuzzifier: str
    aggregation: str | None


def read(text: str, vocabulary: Vocabulary) -> FuzzySystem:
    sections = split_sections(text)
    if ("system", 0) not in sections:
        raise DefinitionError("a .fis file starts with [System]", 1)
    head = sections["system", 0]
    givens, results = (_numbered(sections, kind, head) for kind in ("input", "output"))
    names = unused_names([s.get("Name", str, "") or s.heading[1:-1].lower() for s in (*givens, *results)])
    given = names[: len(givens)]
    method = _output_method(head)
    inputs = tuple(Input(**_variable(s, name, given, False)) for s, name in zip(givens, given, strict=True))
    outputs = tuple(_output(s, n, given, method) for s, n in zip(results, names[len(given) :], strict=True))
    check_defuzzification_order(inputs, outputs)

    # MATLAB and Octave write versions up to 3, and fuzzylite its own.
    by_fuzzylite = head.get("Version", _major, 0.0) >= _FUZZYLITE_VERSION
    if not by_fuzzylite:
        outputs = tuple(replace(o, defuzzifier=by_magnitude(o.defuzzifier, o.range)) for o in outputs)
    rows = sections.get(("rules", 0), Section("", head.line)).items
    if head.is_short("NumRules", len(rows)) and not (rows and _RULE_END.search(rows[-1].text)):
        cause = f"the file is cut short: it has {len(rows)} of its rules, and does not end in a whole one"
        raise DefinitionError(cause, head.entries["numrules"][1])
    rules = []
    for _, row, line in rows:
        with at(line):
            rules.append(replace(_rule(row, inputs, outputs, by_fuzzylite, method.weighted), line=line))
    block = RuleBlock(
        tuple(rules),
        _method(head, "AndMethod", FIS.t_norms, "minimum"),
        _method(head, "OrMethod", FIS.s_norms, "maximum"),
        "product" if method.weighted else _method(head, "ImpMethod", FIS.t_norms, "minimum"),
        line=head.line,
    )
    disabled = {n for s, n in zip((*givens, *results), names, strict=True) if not _is_enabled(s)}
    block = interpreted(block, disabled) if by_fuzzylite else enabled(block, disabled)
    system = FuzzySystem(inputs, outputs, (block,), head.get("Name", str, ""), vocabulary=vocabulary)
    for key, found in {"NumInputs": inputs, "NumOutputs": outputs, "NumRules": rows}.items():
        head.report_count(key, len(found))
    for section in (*givens, *results):
        section.report_count("NumMFs", len(section.items))
    return system


def _numbered(sections: dict[tuple[str, int], Section], kind: str, head: Section) -> list[Section]:
    found = {number: section for (other, number), section in sections.items() if other == kind}
    for place, number in enumerate(sorted(found), 1):
        if number != place:
            raise DefinitionError(f"[{kind.title()}{place}] is missing", found[number].line)
    if not found:
        raise DefinitionError(f"[{kind.title()}1] is missing", head.line)
    return [found[number] for number in sorted(found)]


def _major(version: str) -> float:
    return fields.number(version.partition(".")[0])


def _is_enabled(section: Section) -> bool:
    return section.get("Enabled", fields.flag, True)


def _method(head: Section, key: str, spellings: Spellings, default: str) -> str:
    return head.get(key, lambda name: spellings.read(name) if name else default, default)


def _choice(head: Section, key: str, choices: Sequence[str]) -> str:
    def check(name: str) -> str:
        if name and name.lower() not in choices:
            raise DefinitionError(unknown("value", name[:40], choices))
        return name.lower()

    return head.get(key, check, "")


def _output_method(head: Section) -> _Method:
    kind = _choice(head, "Type", _TYPES)
    if kind == "hybrid":
        cause = (
            "fuzzylite saves only the first output's defuzzifier in a hybrid .fis; save the system as .fll"
        )
        raise DefinitionError(cause, head.entries["type"][1])
    sugeno = "sugeno" in kind
    defuzzifier = _method(
        head, "DefuzzMethod", FIS.defuzzifiers, "weighted_average" if sugeno else "centroid"
    )
    weighted = defuzzifier in WEIGHTED
    if sugeno and not weighted:
        raise DefinitionError("a Sugeno system takes 'wtaver' or 'wtsum'", head.entries["defuzzmethod"][1])
    if _choice(head, "TypeReductionMethod", _TYPE_REDUCTIONS):
        if defuzzifier not in ("centroid", "weighted_average"):
            raise DefinitionError(
                "a type-2 system takes 'centroid' or 'wtaver'", head.entries["defuzzmethod"][1]
            )
        defuzzifier = "karnik_mendel"
    # MATLAB adds up a Sugeno system's rules whatever its AggMethod says.
    aggregation = None if weighted else _method(head, "AggMethod", FIS.s_norms, "maximum")
    return _Method(weighted, defuzzifier, aggregation)


def _variable(section: Section, name: str, inputs: Sequence[str], weighted: bool) -> dict[str, Any]:
    if "range" not in section.entries:
        raise DefinitionError(f"{section.heading} has no Range", section.line)
    terms = []
    _check_numbering(section)
    for number, text, line in section.items:
        with at(line, f"MF{number}"):
            parts = _TERM.fullmatch(text) if text.endswith("]") else None
            if not parts or _LIST.sub("", parts[3]):
                raise DefinitionError("expected the form 'name':'trimf',[0 5 10]")
            function = read_function(parts[2].strip().lower(), _LIST.findall(parts[3]), inputs)
            is_value = parts[2].lower() in ("constant", "linear")
            if is_value and not weighted and "output" in section.heading.lower():
                raise DefinitionError("a constant or linear output needs DefuzzMethod='wtaver' or 'wtsum'")
        terms.append(Term(unquoted(parts[1]) or f"mf{number}", function, line))
    return {
        "name": name,
        "range": section.get("Range", lambda text: fields.bounds(text.strip("[]")), (0.0, 1.0)),
        "terms": distinct(terms if weighted else as_degrees(terms)),
        "clamp": section.get("LockRange", fields.flag, False),
        "line": section.line,
    }


def _check_numbering(section: Section) -> None:
    """MATLAB and Octave count terms by their order. That is refused where their numbers mean another."""
    items = section.items
    numbers = [item.number for item in items]
    is_renumbered = len(set(numbers)) == len(numbers) and numbers != sorted(numbers)
    lacks_one = section.is_short("NumMFs", len(items))
    for place, item in enumerate(items, 1):
        if item.number > place and lacks_one:
            raise DefinitionError(f"MF{place} is missing", item.line)
        if item.number != place and is_renumbered:
            cause = f"MF{item.number} is term {place} by its order, which is what MATLAB goes by"
            raise DefinitionError(f"{cause}; put the lines in the order of their numbers", item.line)
        if place > 1 and item[:2] == items[place - 2][:2]:
            raise DefinitionError(f"MF{item.number} is given twice", item.line)


def _output(section: Section, name: str, inputs: Sequence[str], method: _Method) -> Output:
    variable = _variable(section, name, inputs, method.weighted)
    if not _is_enabled(section):
        return Output(**variable)
    middle = sum(variable["range"]) / 2
    return Output(
        **variable,
        defuzzifier=method.defuzzifier,
        aggregation=method.aggregation,
        default=section.get("Default", fields.default, middle if math.isfinite(middle) else None),
        hold=any(section.get(key, fields.flag, False) for key in ("LockPrevious", "LockValid")),
    )


def _rule(
    row: str, inputs: Sequence[Input], outputs: Sequence[Output], by_fuzzylite: bool, weighted: bool
) -> Rule:
    parts = _RULE.fullmatch(row)
    if not parts:
        raise DefinitionError("expected a rule of the form 1 2, 3 (1) : 1")
    indices, connective = fields.numbers(parts[1]), fields.number(parts[3] or "1")
    fields.check_count(
        f"a rule on {len(inputs)} input(s) and {len(outputs)} output(s)", indices, len(inputs) + len(outputs)
    )
    if parts[1].count(",") == 1 and len(parts[1].partition(",")[0].split()) != len(inputs):
        raise DefinitionError(f"expected the terms of {len(inputs)} input(s) before the comma")
    if connective not in (1, 2):
        raise DefinitionError(f"a rule ends in 1 for 'and' or 2 for 'or', not {connective:g}")

    def said(variables: Sequence[Variable], values: Sequence[float], on_strength: bool) -> list[Is]:
        found = (_statement(*pair, by_fuzzylite, on_strength) for pair in zip(variables, values, strict=True))
        return [statement for statement in found if statement]

    if by_fuzzylite and not any(indices[: len(inputs)]):
        raise DefinitionError("fuzzylite leaves conditions on outputs out of a .fis; save the system as .fll")
    # With no input named, 'and' holds always and 'or' never.
    tests = said(inputs, indices[: len(inputs)], False) or [
        Is(inputs[0].name, ANY, ("not",) if connective == 2 else ())
    ]
    conclusions = tuple(
        Hedged(s.hedges, Is(s.variable, s.term)) if s.hedges and weighted and not by_fuzzylite else s
        for s in said(outputs, indices[len(inputs) :], weighted)
    )
    condition = tests[0] if len(tests) == 1 else (And if connective == 1 else Or)(tuple(tests))
    return Rule(condition, conclusions, fields.number(parts[2] or "1"))


def _statement(variable: Variable, value: float, by_fuzzylite: bool, on_strength: bool) -> Is | None:
    place, hundredths = split_index(value)
    if place > len(variable.terms):
        raise DefinitionError(f"{variable.name!r} has {len(variable.terms)} term(s), so no term {place:g}")
    if place:
        return Is(
            variable.name, variable.terms[place - 1].name, read_hedges(value, by_fuzzylite, on_strength)
        )
    if hundredths == ANY_HUNDREDTHS and isinstance(variable, Input):
        return Is(variable.name, ANY, ("not",) if value < 0 else ())
    return None
