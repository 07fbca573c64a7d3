"""What the rules do on many rows, and on one."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sfumato.formulas.formula import Value, varying
from sfumato.formulas.program import RowProgram
from sfumato.fuzzy.explanation import explain
from sfumato.fuzzy.inference import Inference, nan_with_its_inputs
from sfumato.fuzzy.parts import WORDS, Output
from sfumato.fuzzy.system import FuzzySystem, extent

_BINS = 64
_SET_POINTS = 161
_ROWS_AT_ONCE, _ROWS_FOR_HISTOGRAMS = 2**15, 2**17
GAPS = -1
"""In the place of a rule's number, it asks where no rule fires."""


class Rows(NamedTuple):
    """Values of the given inputs, which broadcast together."""

    values: Mapping[str, Any]
    lows: Mapping[str, Value] = {}
    """Where an image has moved ``low``."""

    def run(self, formulas: Sequence[Value]) -> NDArray[Any]:
        return RowProgram(formulas, list(self.values))(list(self.values.values()))


def strengths_of(system: FuzzySystem, inference: Inference) -> list[Value]:
    """Of a type-2 rule, the upper."""
    return [
        nan_with_its_inputs(inference.strength(block, position).upper)
        for block in system.blocks
        for position in range(len(block.rules))
    ]


def firing(system: FuzzySystem, inference: Inference, rule: int) -> Value:
    """A rule's strength or, for ``GAPS``, 1 where no rule fires and 0 elsewhere."""
    strengths = strengths_of(system, inference)
    if rule == GAPS:
        return np.where(reduce(np.maximum, strengths, np.float64(0)) > 0, 0.0, 1.0)
    return strengths[rule] if rule < len(strengths) else np.float64(0)


def survey(system: FuzzySystem, rows: Rows, histograms: bool = True) -> dict[str, Any]:
    """Each rule's greatest strength, the share of rows where none fires, and the values that occur."""
    inference = Inference(system, lows=rows.lows)
    columns = [np.ravel(column) for column in rows.values.values()]
    count, strengths = len(columns[0]), strengths_of(system, inference)
    program = RowProgram([firing(system, inference, GAPS), *strengths], list(rows.values))
    peaks, gaps = np.zeros(len(strengths)), 0.0
    for start in range(0, count, _ROWS_AT_ONCE):
        found = program([column[start : start + _ROWS_AT_ONCE] for column in columns])
        peaks, gaps = np.fmax(peaks, np.fmax.reduce(found[1:], axis=1)), gaps + found[0].sum()
    drawn = []
    if histograms and count:
        chosen = np.random.default_rng(0).integers(count, size=_ROWS_FOR_HISTOGRAMS)
        some = [column[chosen] if count > _ROWS_FOR_HISTOGRAMS else column for column in columns]
        variables = (*system.inputs, *system.outputs)
        formulas = [nan_with_its_inputs(inference.value(variable.name)) for variable in variables]
        for variable, values in zip(variables, RowProgram(formulas, list(rows.values))(some), strict=True):
            if len(finite := values[np.isfinite(values)]):
                ends = variable.range if 0 < np.ptp(variable.range) < np.inf else None
                counts, edges = np.histogram(finite, min(_BINS, max(16, len(finite) // 2)), ends)
                drawn.append(
                    {"name": variable.name, "ends": edges[[0, -1]].tolist(), "counts": counts.tolist()}
                )
    return {"peaks": peaks.tolist() if count else [], "gaps": gaps / max(count, 1), "histograms": drawn}


def probe(system: FuzzySystem, row: Rows) -> dict[str, Any]:
    """For one number an input: its degrees, each rule's strength, and each output with its set."""
    explanation, inference = explain(system, row.values, row.lows), Inference(system, lows=row.lows)
    return {
        "inputs": [
            {
                "name": name,
                "value": value,
                "degrees": [
                    [term, *np.ravel(d).tolist()] for term, d in explanation.memberships[name].items()
                ],
            }
            for name, value in explanation.inputs.items()
        ],
        "strengths": [np.ravel(fired.strength).tolist() for fired in sorted(explanation.rules)],
        "outputs": [
            {"name": output.name, "value": explanation.outputs[output.name]}
            | _output_set(system, inference, output, row)
            for output in system.outputs
        ],
    }


def _output_set(system: FuzzySystem, inference: Inference, output: Output, row: Rows) -> dict[str, Any]:
    degrees = inference.term_degrees(output.name)
    values = row.run(list(degrees.values())).tolist() if degrees else []
    found: dict[str, Any] = {"degrees": list(zip(degrees, values, strict=True)), "set": None}
    concluded = inference.output_set(output.name)
    is_integrated = output.defuzzifier != WORDS and not output.defuzzifier.startswith("weighted")
    if is_integrated and concluded.has_shapes and np.isfinite(output.range).all():
        along = 0  # No input has this for a name.
        sides = [side.degree(varying(along)) for side in (concluded.upper, concluded.lower)]
        x = np.linspace(*extent(system, output), _SET_POINTS)
        curves = RowProgram(sides, [*row.values, along])([*row.values.values(), x])
        found["set"] = {"x": x.tolist(), "curve": np.nan_to_num(curves).round(4).tolist()}
    return found
