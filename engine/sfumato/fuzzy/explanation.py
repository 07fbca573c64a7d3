"""Why a system gives what it gives for one row."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from sfumato.errors import listed
from sfumato.formulas.program import RowProgram
from sfumato.fuzzy.inference import Inference, nan_with_its_inputs
from sfumato.fuzzy.parts import WORDS
from sfumato.fuzzy.system import FuzzySystem

Degree = float | tuple[float, float]
"""A type-2 degree is (lower, upper)."""


class Firing(NamedTuple):
    number: int
    rule: str
    strength: Degree


class Explanation(NamedTuple):
    inputs: dict[str, float]
    memberships: dict[str, dict[str, Degree]]
    rules: list[Firing]
    """Every rule, the strongest first."""
    outputs: dict[str, Any]
    """A number, or a word."""

    def as_document(self) -> dict[str, Any]:
        return self._asdict() | {"rules": [firing._asdict() for firing in self.rules]}

    def __repr__(self) -> str:
        outputs = listed([f"{name} = {_output(value)}" for name, value in self.outputs.items()])
        return f"<Explanation: {outputs}; {len(self._fired())} of {len(self.rules)} rules fire>"

    def _repr_html_(self) -> str:
        from sfumato.pages.notebook import cell

        return cell(repr(self)[1:-1], self.as_tables())

    def as_tables(self) -> dict[str, Any]:
        """Each ``Table`` under its title."""
        from sfumato.tables import Table

        inputs = Table(
            {"input": n, "value": value, "terms": self._held(n)} for n, value in self.inputs.items()
        )
        rules = Table(firing._asdict() | {"strength": _format(firing.strength)} for firing in self._fired())
        return {"Inputs": inputs, "Rules that fire": rules}

    def _fired(self) -> list[Firing]:
        return [firing for firing in self.rules if _upper(firing.strength) > 0]

    def _held(self, name: str) -> str:
        held = [f"{term} {_format(d)}" for term, d in self.memberships[name].items() if _upper(d) > 0]
        return ", ".join(held) or "in no term"

    def __str__(self) -> str:
        lines = [
            "Inputs",
            *(f"  {name} = {value:g}: {self._held(name)}" for name, value in self.inputs.items()),
        ]
        fired = self._fired()
        width = max((len(_format(firing.strength)) for firing in fired), default=0)
        lines.append(f"Rules that fire: {len(fired)} of {len(self.rules)}")
        lines += [f"  {_format(f.strength):{width}}  rule {f.number}: {f.rule}" for f in fired]
        return "\n".join(
            [*lines, "Outputs", *(f"  {name} = {_output(value)}" for name, value in self.outputs.items())]
        )


def explain(
    system: FuzzySystem, row: Mapping[str, float], lows: Mapping[str, float], before: Mapping[str, float] = {}
) -> Explanation:
    """``before`` has the outputs of the row before, for those that hold."""
    adapted = {name: np.float64(low) for name, low in lows.items()}
    inference = Inference(system, lows=adapted, previous=lambda name: np.float64(before.get(name, np.nan)))
    rules = [(block, position) for block in system.blocks for position in range(len(block.rules))]
    with np.errstate(all="ignore"):
        formulas = [nan_with_its_inputs(inference.value(v.name)) for v in system.inputs]
        formulas += [inference.result(v.name) for v in system.outputs]
        degrees = [inference.membership(v.name, term.name) for v in system.inputs for term in v.terms]
        degrees += [inference.strength(block, position) for block, position in rules]
    formulas += [nan_with_its_inputs(end) for degree in degrees for end in degree]
    numbers = iter(RowProgram(formulas, list(row))(list(row.values())).tolist())
    inputs, outputs = (
        {v.name: next(numbers) for v in variables} for variables in (system.inputs, system.outputs)
    )
    for output in system.outputs:
        if output.defuzzifier == WORDS:
            words: dict[float, Any] = {number: term.name for number, term in enumerate(output.terms, 1)}
            outputs[output.name] = words.get(outputs[output.name])
    ends = zip(degrees, numbers, numbers, strict=True)
    found = (lower if degree.crisp else (lower, upper) for degree, lower, upper in ends)
    memberships = {v.name: {term.name: next(found) for term in v.terms} for v in system.inputs}
    firings = [
        Firing(n, str(block.rules[position]), next(found)) for n, (block, position) in enumerate(rules, 1)
    ]
    return Explanation(inputs, memberships, sorted(firings, key=lambda f: -_upper(f.strength)), outputs)


def _output(value: float | str | None) -> str:
    return f"{value:g}" if isinstance(value, float) else value or "no word"


def _upper(degree: Degree) -> float:
    return degree[1] if isinstance(degree, tuple) else degree


def _format(degree: Degree) -> str:
    return "..".join(map(_format, degree)) if isinstance(degree, tuple) else f"{degree:.3g}"
