"""Ordered weighted averages as a layer."""

from typing import Any

import keras
import numpy as np
from keras import ops
from numpy.typing import ArrayLike, NDArray

from sfumato.blocks.owa import checked_weights, descending, owa_weights
from sfumato.errors import UsageError
from sfumato.layers.base import Aggregation

# Beyond this, a sorting network has too many steps, and a plain sort is used.
_FEW = 16
# A softmax cannot leave a weight of exactly 0.
_LEAST_LEARNED = 1e-3


class OWA(Aggregation):
    """Weights the sources by rank, the largest first.

    >>> fixed = OWA([0.5, 0.3, 0.2])  # a row for each unit
    >>> by_orness = OWA(orness=[0.2, 0.8])  # fixed, for any number of sources
    >>> learned = OWA(units=4)  # from orness spread evenly around the mean
    >>> learned_from_there = OWA(orness=0.7, learn=True)
    >>> fixed(np.array([[10.0, 30.0, 20.0]])).numpy().round(3)  # [..., sources] to [..., units]
    array([[23.]], dtype=float32)
    """

    def __init__(
        self,
        weights: ArrayLike | None = None,
        *,
        orness: ArrayLike | None = None,
        units: int | None = None,
        learn: bool | None = None,
        axis: int = -1,
        **layer: Any,
    ) -> None:
        if weights is not None and orness is not None:
            raise UsageError("give weights or orness, not both")
        rows = None if weights is None else operators(weights).tolist()
        degrees = None if orness is None else np.ravel(orness).astype(float).tolist()
        given = rows or degrees
        if given and units not in (None, len(given)):
            raise UsageError(f"units is {units}, but there are {len(given)} operators")
        super().__init__(len(given) if given else 1 if units is None else units, axis, **layer)
        self.start, self.orness, self.learn = rows, degrees, not given if learn is None else learn

    def arguments(self) -> dict[str, Any]:
        start = {"weights": self.start, "orness": self.orness}
        return start | {"units": self.units, "learn": self.learn, "axis": self.axis}

    def create(self, count: int) -> None:
        degrees = self.orness or np.linspace(1, 0, self.units + 2)[1:-1]
        self._fixed = np.array(self.start or [owa_weights(count, orness) for orness in degrees])
        if self._fixed.shape[1] != count:
            raise UsageError(f"{self.name} has {self._fixed.shape[1]} weights for {count} sources")
        if self.learn:
            start = keras.initializers.Constant(np.log(np.maximum(self._fixed, _LEAST_LEARNED / count)))
            self.logits = self.add_weight(self._fixed.shape, start, autocast=False, name="logits")

    @property
    def operators(self) -> NDArray[np.float64]:
        """The weights as they are now, ``[units, sources]``."""
        self.check_built()
        return np.array(ops.convert_to_numpy(self._operators()), np.float64)

    def fuse(self, sources: list[Any]) -> Any:
        weights = ops.cast(ops.transpose(self._operators()), self.compute_dtype)
        if len(sources) > _FEW:
            ranked = ops.top_k(ops.stack(sources, axis=-1), len(sources))[0]
        else:
            ranked = ops.stack(descending(ops, sources), axis=-1)
        return ops.matmul(ranked, weights)

    def _operators(self) -> Any:
        return ops.softmax(self.logits) if self.learn else self._fixed.astype(self.variable_dtype)


def operators(weights: ArrayLike) -> NDArray[np.float64]:
    """``[operators, sources]``, checked, from one row of weights or several."""
    try:
        rows = np.atleast_2d(np.asarray(weights, np.float64))
    except ValueError:
        raise UsageError(f"OWA weights are rows of numbers, all of one length, not {weights!r}") from None
    return np.array([checked_weights(row) for row in rows])
