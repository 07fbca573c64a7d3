"""Fuzzy integrals whose measures are learned."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops
from numpy.typing import ArrayLike

from sfumato.blocks import integrals
from sfumato.blocks.measure import FuzzyMeasure
from sfumato.errors import UsageError
from sfumato.layers.base import Aggregation

# The size of an increment has no slope at 0, so one that starts there would never move.
_LEAST_INCREMENT = 1e-20


def _increments_of(ops: Any, table: Any, count: int) -> Any:
    """The least ones that grow into this measure."""
    best_part = ops.max(ops.take(table, integrals.less_one(count), axis=0), axis=1)
    return ops.maximum(table - best_part, _LEAST_INCREMENT)[1:-1]


class _WithoutExcess(keras.constraints.Constraint):  # type: ignore[misc]
    """What is added beyond 1 is cut off and has no gradient, so a set that overshot could never come back."""

    def __init__(self, count: int) -> None:
        self.count = count

    def __call__(self, increments: Any) -> Any:
        return _increments_of(ops, integrals.grown(ops, ops.relu(increments), self.count), self.count)


class FuzzyIntegral(Aggregation):
    """Each unit has its own measure, which stays monotone whatever the optimizer does.

    All start as ``measure``, or else as the plain mean. ``trainable=False`` keeps them there.
    """

    def __init__(
        self, units: int = 1, *, measure: FuzzyMeasure | ArrayLike | None = None, axis: int = -1, **layer: Any
    ) -> None:
        super().__init__(units, axis, **layer)
        if measure is not None and not isinstance(measure, FuzzyMeasure):
            measure = FuzzyMeasure(measure)
        self.start = None if measure is None else measure.values.tolist()

    def arguments(self) -> dict[str, Any]:
        return {"units": self.units, "measure": self.start, "axis": self.axis}

    def create(self, count: int) -> None:
        integrals.check_sources(count)
        table = np.array(self.start or integrals.members(count).mean(axis=1))
        if len(table) != 2**count:
            raise UsageError(
                f"{self.name} has a measure of {len(table).bit_length() - 1} sources, not {count}"
            )
        start = np.tile(_increments_of(np, table, count)[:, np.newaxis], self.units)
        self.increments = self.add_weight(
            start.shape,
            keras.initializers.Constant(start),
            autocast=False,
            constraint=_WithoutExcess(count),
            name="increments",
        )

    def measures(self, names: Sequence[str] | None = None) -> list[FuzzyMeasure]:
        """Each unit's measure as it is now, with its Shapley values and interaction indices."""
        self.check_built()
        table = integrals.grown(np, ops.convert_to_numpy(self.increments), self.count)
        return [FuzzyMeasure(column, names) for column in table.T]

    def fuse(self, sources: list[Any]) -> Any:
        # In half precision, the differences between a measure's values would be mostly rounding.
        exact = [ops.cast(source, self.variable_dtype) for source in sources]
        table = integrals.grown(ops, ops.convert_to_tensor(self.increments), self.count)
        return ops.cast(self._integral(ops, exact, table), self.compute_dtype)


class Choquet(FuzzyIntegral):
    """The Choquet integral, which includes every weighted mean and every OWA operator.

    >>> measure = FuzzyMeasure({"radar": 0.5, "camera": 0.2})
    >>> Choquet(measure=measure)(np.array([[0.4, 0.9]])).numpy().round(3)  # [..., sources] to [..., units]
    array([[0.5]], dtype=float32)
    """

    _integral = staticmethod(integrals.choquet)


class Sugeno(FuzzyIntegral):
    """The Sugeno integral, for sources in 0..1.

    >>> measure = FuzzyMeasure({"radar": 0.5, "camera": 0.2})
    >>> Sugeno(measure=measure)(np.array([[0.4, 0.9]])).numpy().round(3)  # [..., sources] to [..., units]
    array([[0.4]], dtype=float32)
    """

    _integral = staticmethod(integrals.sugeno)
