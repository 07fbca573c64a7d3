"""Writing .fis with MATLAB's shapes. Hedges, and operators that MATLAB lacks, are written as Octave's."""

import math
from collections.abc import Iterable, Sequence

from sfumato.fuzzy.expressions import format_number
from sfumato.fuzzy.formats.fis.reading import OWN_KEY
from sfumato.fuzzy.formats.fis.terms import write_index, write_shape, write_value
from sfumato.fuzzy.formats.lowering import lowered, one_line, spaced
from sfumato.fuzzy.formats.spellings import FIS, WEIGHTED, by_magnitude
from sfumato.fuzzy.parts import GENERAL, Output, Variable
from sfumato.fuzzy.rules import And, Hedged, Or, Rule, statements, uses
from sfumato.fuzzy.syntax import DefinitionError, at
from sfumato.fuzzy.system import FuzzySystem


def write(system: FuzzySystem) -> str:
    system = lowered(system)
    blocks = [block for block in system.blocks if block.rules]
    if any(block.activation != GENERAL for block in blocks):
        raise DefinitionError("the format has no activation methods")
    defuzzifier = _shared("defuzzifier", map(_matlabs_defuzzifier, system.outputs), "")
    aggregation = _shared("aggregation", (output.aggregation or "" for output in system.outputs), "")
    type_2, sugeno = defuzzifier == "karnik_mendel", defuzzifier in WEIGHTED or not aggregation
    if sugeno and aggregation:
        raise DefinitionError(
            f"the format adds up a weighted output's rules, and cannot take their {aggregation}"
        )
    if type_2:
        defuzzifier = "weighted_average" if sugeno else "centroid"
    conjunction = _shared("conjunction", (b.conjunction for b in blocks if uses(And, b.rules)), "minimum")
    disjunction = _shared("disjunction", (b.disjunction for b in blocks if uses(Or, b.rules)), "maximum")
    implication = "product" if sugeno else _shared("implication", (b.implication for b in blocks), "minimum")
    rules = [rule for block in blocks for rule in block.rules]
    lines = [
        "[System]",
        f"Name={_quoted(one_line(system.name) or 'fis')}",
        f"Type='{'sugeno' if sugeno else 'mamdani'}'",
        f"Version={'3.0' if type_2 else '2.0'}",
        f"NumInputs={len(system.inputs)}",
        f"NumOutputs={len(system.outputs)}",
        f"NumRules={len(rules)}",
        f"AndMethod='{FIS.t_norms.write(conjunction)}'",
        f"OrMethod='{FIS.s_norms.write(disjunction)}'",
        f"ImpMethod='{FIS.t_norms.write(implication)}'",
        f"AggMethod='{FIS.s_norms.write(aggregation or 'sum')}'",
        f"DefuzzMethod='{FIS.defuzzifiers.write(defuzzifier)}'",
        *(["TypeReductionMethod='karnikmendel'"] if type_2 else []),
    ]
    for kind, variables in (("Input", system.inputs), ("Output", system.outputs)):
        for place, variable in enumerate(variables, 1):
            with at(None, f"{kind.lower()} {variable.name!r}"):
                values = sugeno and kind == "Output"
                lines += ["", f"[{kind}{place}]", *_variable(variable, system, values, type_2)]
    places = {
        v.name: {t.name: n for n, t in enumerate(v.terms, 1)} for v in (*system.inputs, *system.outputs)
    }
    lines += ["", "[Rules]"]
    for rule in rules:
        with at(None, f"rule '{rule}'"):
            lines.append(_rule(rule, system, places, sugeno))
    return "".join(f"{line}\n" for line in lines)


def _matlabs_defuzzifier(output: Output) -> str:
    for name in (output.defuzzifier, "smallest_of_maximum", "largest_of_maximum"):
        if by_magnitude(name, output.range) == output.defuzzifier and not name.startswith(("inner", "outer")):
            return name
    raise DefinitionError(
        f"the format's som and lom go by absolute value, so it has no {output.defuzzifier} "
        f"on the range of {output.name!r}"
    )


def _shared(what: str, values: Iterable[str], default: str) -> str:
    found = sorted(set(values)) or [default]
    if len(found) > 1:
        names = " and ".join(name or "none" for name in found)
        raise DefinitionError(f"the format has one {what} for the whole system, not {names}")
    return found[0]


def _quoted(name: str) -> str:
    if not name.isprintable():
        raise DefinitionError(f"the format cannot hold the name {name!r}")
    return "'" + name.replace("'", "''") + "'"


def _variable(variable: Variable, system: FuzzySystem, values: bool, type_2: bool) -> list[str]:
    if not all(map(math.isfinite, variable.range)):
        raise DefinitionError("the format needs a finite range")
    # A set's centre lies in the range anyway.
    if variable.clamp and (values or not isinstance(variable, Output)):
        raise DefinitionError("the format cannot clamp a value to its range")
    lines = [
        f"Name={_quoted(variable.name)}",
        f"Range=[{spaced(variable.range)}]",
        f"NumMFs={len(variable.terms)}",
    ]
    for place, term in enumerate(variable.terms, 1):
        with at(None, f"term {term.name!r}"):
            expression = term.expression
            text = write_value(expression, system.input_names) if values else write_shape(expression, type_2)
            lines.append(f"MF{place}={_quoted(term.name)}:{text}")
    if isinstance(variable, Output):
        if variable.hold:
            raise DefinitionError("MATLAB and Octave cannot hold an output's last value; write .fll or .fcl")
        middle = sum(variable.range) / 2
        if variable.default is None:
            lines.append(f"{OWN_KEY}Default=nan")
        elif not math.isclose(variable.default, middle):
            raise DefinitionError(
                f"where no rule fires the format gives the middle of the range, {middle:g}, "
                f"and cannot hold the default {variable.default:g}; remove or change the default"
            )
    return lines


def _rule(rule: Rule, system: FuzzySystem, places: dict[str, dict[str, int]], sugeno: bool) -> str:
    condition = rule.condition
    if uses(And, [rule]) and uses(Or, [rule]):
        raise DefinitionError("the format cannot mix 'and' with 'or' in one rule")
    tested = []
    for test in statements(condition):
        if test.variable not in system.input_names:
            raise DefinitionError("the format has no conditions on outputs")
        if test.term in places[test.variable]:
            tested.append((test.variable, write_index(places[test.variable][test.term], test.hedges)))
        elif test.hedges or isinstance(condition, Or):
            raise DefinitionError("the format has 'any' only by itself or with 'and'")
    concluded = []
    for conclusion in rule.conclusions:
        (statement,) = statements(conclusion)
        if isinstance(conclusion, Hedged) and not sugeno:
            raise DefinitionError(
                "the format hedges a Mamdani conclusion's term, and cannot hedge its strength"
            )
        index = write_index(places[statement.variable][statement.term], conclusion.hedges, on_strength=sugeno)
        concluded.append((statement.variable, index))
    row = f"{_columns(tested, system.inputs)}, {_columns(concluded, system.outputs)}"
    return f"{row} ({format_number(rule.weight)}) : {2 if isinstance(condition, Or) else 1}"


def _columns(indices: Sequence[tuple[str, str]], variables: Sequence[Variable]) -> str:
    by_name = dict(indices)
    if len(by_name) < len(indices):
        raise DefinitionError("the format cannot name a variable twice in one rule")
    return " ".join(by_name.get(variable.name, "0") for variable in variables)
