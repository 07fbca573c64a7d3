"""A system's outputs as words, each with its degree and the rule that decided it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from sfumato.errors import UsageError
from sfumato.fuzzy.holding import compiled, previous
from sfumato.fuzzy.inference import Inference, nan_with_its_inputs
from sfumato.fuzzy.parts import WORDS, Output

if TYPE_CHECKING:
    from sfumato.fuzzy.system import FuzzySystem


class Grader:
    """Outputs of numbers get their strongest term only if ``every_output``."""

    def __init__(self, system: "FuzzySystem", every_output: bool) -> None:
        self._outputs, inference = system.outputs, Inference(system, previous=previous)
        self._graded = [output for output in system.outputs if every_output or output.defuzzifier == WORDS]
        self._rules = [str(rule) for block in system.blocks for rule in block.rules] if self._graded else []
        names = [variable.name for variable in (*system.inputs, *system.outputs)]
        for output in self._graded:
            if taken := set(names).intersection(columns_of(output)).difference([output.name]):
                raise UsageError(f"{min(taken)!r} is a column of the output {output.name!r}; rename it")
        with np.errstate(all="ignore"):
            verdicts = [part for output in self._graded for part in inference.verdict(output.name)]
        self._program = compiled(system, more=list(map(nan_with_its_inputs, verdicts)))

    def __call__(self, inputs: Sequence[NDArray[np.float64]], threads: int | None) -> dict[str, Any]:
        results = self._program(inputs, threads)
        verdicts, columns = iter(results[len(self._outputs) :]), {}
        for output, value in zip(self._outputs, results, strict=False):
            columns[output.name] = value
            if output in self._graded:
                term, degree, rule = next(verdicts), next(verdicts), next(verdicts)
                # An output of words is its term's number, or its default's.
                number = value if output.defuzzifier == WORDS else term
                words = _named(number, [term.name for term in output.terms])
                cells = words, np.minimum(degree, 1), _named(rule, self._rules)
                columns |= dict(zip(columns_of(output), cells, strict=True))
        if results.ndim == 1:
            return {name: np.asarray(cell).item() for name, cell in columns.items()}
        return columns


def columns_of(output: Output) -> tuple[str, str, str]:
    """The titles of its word, degree and rule."""
    word = output.name if output.defuzzifier == WORDS else f"{output.name}_term"
    return word, f"{output.name}_degree", f"{output.name}_rule"


def _named(numbers: NDArray[np.float64], names: Sequence[str]) -> Any:
    """Names count from 1. 0 and NaN are None."""
    return np.array([None, *names], object)[np.nan_to_num(numbers).astype(np.intp)]
