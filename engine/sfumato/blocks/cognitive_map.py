"""Fuzzy cognitive maps: concepts that raise and lower each other until they settle."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sfumato.blocks.owa import owa, owa_weights
from sfumato.errors import UsageError, unknown

Squash = Callable[[NDArray[Any]], NDArray[Any]]
Concepts = str | int | Iterable[str | int]

# Causes that cancel, such as 0.1 + 0.2 - 0.3, leave up to this much of rounding, which has no sign.
_ROUNDING = 1e-6

SQUASHES: dict[str, Squash] = {
    "sigmoid": lambda total: 0.5 + 0.5 * np.tanh(total / 2),
    "tanh": np.tanh,
    "bivalent": lambda total: total > _ROUNDING,
    "trivalent": lambda total: np.sign(total) * (abs(total) > _ROUNDING),
    "clip": lambda total: np.clip(total, 0, 1),
    "none": lambda total: total,
}


@dataclass(frozen=True)
class MapRun:
    outcome: Literal["fixed point", "cycle", "unsettled"]
    period: int | None
    """1 at a fixed point, and None if it has not settled."""
    states: NDArray[Any]
    """``[steps + 1, ..., concepts]``, from the start. The last ``period`` of them repeat."""

    @property
    def state(self) -> NDArray[Any]:
        return np.asarray(self.states[-1])


class CognitiveMap:
    """``weights[i][j]`` is the effect of concept i on concept j. A concept with no cause keeps its value.

    A concept becomes ``squash(steepness * sum of weight * cause)``. With ``orness``, the maximal-entropy OWA
    of those products takes the place of the sum, and the squash defaults to "none" rather than "sigmoid".

    >>> CognitiveMap([[0, 1], [1, 0]], squash="bivalent").run([1, 0]).period
    2
    """

    def __init__(
        self,
        weights: ArrayLike,
        concepts: Sequence[str] | None = None,
        *,
        squash: str | Squash | None = None,
        steepness: float = 1.0,
        orness: float | None = None,
    ) -> None:
        try:
            self.weights = np.array(weights, np.float64, ndmin=2)
        except (TypeError, ValueError):
            raise UsageError("weights must be a square of numbers, with every row as long") from None
        count = len(self.weights)
        if self.weights.shape != (count, count) or not np.isfinite(self.weights).all():
            raise UsageError(f"weights must be a square of finite numbers; its shape is {self.weights.shape}")
        self.weights.flags.writeable = False
        self.concepts = tuple(map(str, range(count)) if concepts is None else concepts)
        if not len(self.concepts) == len(set(self.concepts)) == count:
            raise UsageError(f"the {count} concepts need {count} different names, not {list(self.concepts)}")
        squash = squash or ("sigmoid" if orness is None else "none")
        if isinstance(squash, str) and squash not in SQUASHES:
            raise UsageError(unknown("squash", squash, SQUASHES))
        self._squash = SQUASHES[squash] if isinstance(squash, str) else squash
        self._steepness = float(steepness)
        self._caused = np.asarray(self.weights.any(axis=0))
        sizes = set(np.count_nonzero(self.weights, axis=0).tolist()) - {0}
        self._shares = None if orness is None else {size: owa_weights(size, orness) for size in sizes}

    def step(self, state: ArrayLike | Mapping[str, ArrayLike], hold: Concepts = ()) -> NDArray[Any]:
        """The next state. A state is ``[..., concepts]``, or a mapping by name in which the others are 0."""
        now = self._state(state)
        changing = self._caused.copy()
        changing[self._indices(hold)] = False
        effects, weights = np.flatnonzero(changing), self.weights.astype(now.dtype)
        following = now.copy(order="K")
        if self._shares is None:
            following[..., effects] = self._squash(self._steepness * (now @ weights[:, effects]))
            return following
        for effect in effects:
            products = np.stack(
                [weight * now[..., at] for at, weight in enumerate(weights[:, effect]) if weight]
            )
            following[..., effect] = self._squash(
                self._steepness * owa(products, self._shares[len(products)], 0)
            )
        return following

    def run(
        self,
        state: ArrayLike | Mapping[str, ArrayLike],
        hold: Concepts = (),
        *,
        max_steps: int = 1000,
        tolerance: float = 1e-6,
    ) -> MapRun:
        """Step until a state comes again, within ``tolerance``. A batch of states runs as one system."""
        hold = [self.concepts[at] for at in self._indices(hold)]
        states = [self._state(state)]
        history = states[0].reshape(1, -1).copy()
        for steps in range(1, max_steps + 1):
            with np.errstate(over="ignore", invalid="ignore"):  # Growth without bound is an outcome.
                states.append(self.step(states[-1], hold))
            if not np.isfinite(states[-1]).all():
                break
            if steps == len(history):
                history = np.concatenate([history, history])
            history[steps] = states[-1].ravel()
            gaps = np.abs(history[steps - 1 :: -1] - history[steps]).max(axis=1, initial=0)
            if gaps[0] <= tolerance:
                return MapRun("fixed point", 1, np.stack(states))
            # A spiral that is closing in on a point also comes near its past, but not near for its stride.
            again = np.flatnonzero(gaps <= tolerance * min(gaps[0], 1))
            if again.size:
                return MapRun("cycle", int(again[0]) + 1, np.stack(states))
        return MapRun("unsettled", None, np.stack(states))

    def _indices(self, concepts: Concepts) -> list[int]:
        if isinstance(concepts, str) or not isinstance(concepts, Iterable):
            return [self._index(concepts)]
        return [self._index(concept) for concept in concepts]

    def _index(self, concept: str | int) -> int:
        if concept in self.concepts:
            return self.concepts.index(concept)
        if not isinstance(concept, str) and 0 <= concept < len(self.concepts):
            return concept
        raise UsageError(unknown("concept", str(concept), self.concepts))

    def _state(self, state: ArrayLike | Mapping[str, ArrayLike]) -> NDArray[Any]:
        if isinstance(state, Mapping):
            given = {self._index(concept): value for concept, value in state.items()}
            state = np.stack(np.broadcast_arrays(*(given.get(at, 0) for at in range(len(self.concepts)))), -1)
        array = np.asarray(state)
        if array.shape[-1:] != (len(self.concepts),) or not np.isfinite(array).all():
            raise UsageError(
                f"a state is {len(self.concepts)} finite numbers on its last axis, unlike {array.shape}"
            )
        return array if array.dtype == np.float32 else array.astype(np.float64, copy=False)
