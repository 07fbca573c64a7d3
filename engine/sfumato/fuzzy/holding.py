"""Outputs that hold their last value where no rule fires, over the rows of one call."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from sfumato.formulas.formula import Formula, Value, substitute, uniform, varying
from sfumato.formulas.program import RowProgram
from sfumato.fuzzy.inference import Inference

if TYPE_CHECKING:
    from sfumato.fuzzy.system import FuzzySystem


def previous(output: str) -> Formula:
    """What an output was in the row before, or NaN. Unlike an input's, this NaN does not spread."""
    return uniform(f"previous {output}".encode())


def stepping_formulas(system: "FuzzySystem") -> tuple[list[Value], dict[str, Value]]:
    """Each output from the inputs and ``previous``; and what the rules alone make of each that holds."""
    if not system.held:
        return list(system.formulas.values()), {}
    inference = Inference(system, previous=previous)
    with np.errstate(all="ignore"):
        results = [inference.result(output.name) for output in system.outputs]
    return results, {name: inference.fresh(name) for name in system.held}


def compiled(
    system: "FuzzySystem", more: Sequence[Value] = (), dtype: DTypeLike = np.float64
) -> "RowProgram | HoldingProgram":
    """The program for a system's outputs, followed by ``more`` formulas."""
    results, fresh = stepping_formulas(system)
    if fresh:
        return HoldingProgram([*results, *more], fresh, system.input_names, dtype)
    return RowProgram([*results, *more], system.input_names, dtype)


class HoldingProgram:
    """A ``RowProgram`` of formulas that read ``previous``. ``fresh`` is NaN where an output is to be held."""

    def __init__(
        self, formulas: Sequence[Value], fresh: Mapping[str, Value], inputs: Sequence[str], dtype: DTypeLike
    ) -> None:
        self._count, self._held = len(formulas), len(fresh)
        keys = [previous(name).detail for name in fresh]
        outputs = substitute([*formulas, *fresh.values()], {key: varying(key) for key in keys})
        self._program = RowProgram(outputs, [*inputs, *keys], dtype)

    def one_row(self, inputs: list[float]) -> list[float]:
        return self._program.one_row(inputs + [np.nan] * self._held)[: self._count]

    def __call__(self, inputs: Sequence[ArrayLike], threads: int | None = 1) -> NDArray[Any]:
        """Rows count in C order. Each pass is over all of them, so neither blocks nor threads matter."""
        results = self._program([*inputs, *[np.nan] * self._held], threads)
        # One held output can feed another, so each pass settles at least one more.
        for _ in range(self._held):
            fresh = results[self._count :]
            results = self._program([*inputs, *map(_last_before, fresh)], threads)
            if np.array_equal(results[self._count :], fresh, equal_nan=True):
                break
        return results[: self._count]


def _last_before(values: NDArray[Any]) -> NDArray[Any]:
    """For each value, the nearest earlier one that is not NaN."""
    shifted = np.append(np.nan, values)[:-1]
    places = np.where(np.isnan(shifted), 0, np.arange(len(shifted)))
    return shifted[np.maximum.accumulate(places)].reshape(values.shape)
