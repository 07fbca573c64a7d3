"""Gravitational search: agents fall towards the better ones, under a gravity that decays."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from sfumato import FuzzySystem, Optimizer, Search, Space, UsageError, about
from sfumato_kernels.gravitation import move

_LAST_ATTRACTORS = 0.02
_GENERATIONS_FOR_FULL_PACE = 1000
_MOST_AGENTS_BY_DEFAULT = 50


class Swarm:
    """Positions are in the unit cube, so that one gravity suits any space."""

    def __init__(self, settings: "_Gravitational", space: Space, budget: int, seed: int) -> None:
        agents = settings.agents or min(max(4, math.isqrt(budget)), _MOST_AGENTS_BY_DEFAULT)
        self._settings, self._space, self._random = settings, space, np.random.default_rng(seed)
        self._moves, self._generations = 0, -(-budget // agents)
        self._best, self._improved_at = math.inf, 0
        self._gravity = settings.gravity or math.sqrt(len(space))
        # At the paper's pace, a search of ten generations would freeze after its third.
        self._pace = settings.pace or min(math.sqrt(self._generations / _GENERATIONS_FOR_FULL_PACE), 1.0)
        self._positions = self._random.random((len(space), agents))
        self._velocities = np.zeros_like(self._positions)
        if space.unit_start is not None:
            self._positions[:, 0] = space.unit_start

    def progress(self) -> float:
        return min(self._moves / self._generations, 1.0)

    def diversity(self) -> float:
        """The agents' deviation over that of uniform draws."""
        return min(math.sqrt(12 * self._positions.var(axis=1).mean()), 1.0)

    def stagnation(self) -> float:
        """The share of the generations so far that have passed since the best value last improved."""
        return 1 - self._improved_at / self._moves if self._moves else 0.0

    def ask(self) -> NDArray[Any]:
        return self._space.from_unit(self._positions.T)

    def tell(self, values: Sequence[float]) -> None:
        fitness, random, progress = np.asarray(values, float), self._random.random, self.progress()
        masses, (axes, agents) = masses_of(fitness), self._positions.shape
        count = max(1, round(agents * (_LAST_ATTRACTORS + (1 - _LAST_ATTRACTORS) * (1 - progress))))
        heaviest = (-masses).argsort(kind="stable")[:count]
        if fitness[heaviest[0]] < self._best:
            self._best, self._improved_at = fitness[heaviest[0]], self._moves
        gravity = self._gravity * math.exp(-self._pace * self._settings.decay(self) * progress)
        draws = random((axes + count, agents))
        if outside := move(self._positions, self._velocities, heaviest, gravity * masses[heaviest], draws):
            self._positions[(self._positions < 0) | (self._positions > 1)] = random(outside)
        self._moves += 1


def masses_of(fitness: NDArray[np.float64]) -> NDArray[np.float64]:
    """They sum to 1. The worst agent weighs nothing unless all are equal, and so does one that failed."""
    scaled = fitness * 2.0**-16  # So that no sum overflows.
    gaps = np.fmax(np.fmax.reduce(scaled) - scaled, 0)  # fmax passes over NaN.
    if not (total := gaps.sum()):
        failed = np.isnan(fitness)
        gaps = (failed if failed.all() else ~failed).astype(float)
        total = gaps.sum()
    masses: NDArray[np.float64] = gaps / total
    return masses


class _Gravitational(Optimizer):
    agents: Annotated[
        Annotated[int, msgspec.Meta(ge=2, le=5000)] | None,
        about("How many. Default: 50, or the root of a budget below 2,500."),
    ] = None
    gravity: Annotated[
        Annotated[float, msgspec.Meta(gt=0, le=1000)] | None,
        about("At first, in widths of the space: 0.5 in the paper, and by default its diagonal."),
    ] = None
    pace: Annotated[
        Annotated[float, msgspec.Meta(gt=0)] | None,
        about("Multiplies alpha: 1 in the paper, and by default less with under 1,000 generations."),
    ] = None

    def decay(self, swarm: Swarm) -> float:
        """Alpha, in ``G = gravity * exp(-pace * alpha * progress)``."""
        raise NotImplementedError

    def start(self, space: Space, budget: int, seed: int) -> Search:
        return Swarm(self, space, budget, seed)


class Gsa(_Gravitational):
    """Rashedi, Nezamabadi-pour and Saryazdi's algorithm."""

    alpha: Annotated[float, about("How fast gravity decays: by exp(-alpha) over the search.", ge=0)] = 20.0

    def decay(self, swarm: Swarm) -> float:
        return self.alpha


_READINGS: dict[str, Callable[[Swarm], float]] = {
    **dict.fromkeys(["progress", "iteration", "iterations", "generation", "time"], Swarm.progress),
    "diversity": Swarm.diversity,
    "stagnation": Swarm.stagnation,
}


class FuzzyGsa(_Gravitational):
    """The controller's inputs are any of progress, diversity and stagnation; its output is alpha."""

    controller: Annotated[str, about("A rule file, its text, or the name of a rule base.")] = "fgsa-rules"

    @cached_property
    def _system(self) -> FuzzySystem:
        return self.engine.fuzzy_system(self.controller)

    @cached_property
    def _inputs(self) -> list[tuple[str, Callable[[Swarm], float], tuple[float, float]]]:
        """Each reading, in 0..1, is spread over its input's range."""
        given = [variable for variable in self._system.inputs if variable.value is None]
        for variable in given:
            if variable.name.lower() not in _READINGS:
                raise UsageError(
                    f"the controller's input {variable.name!r} must be one of: {', '.join(_READINGS)}"
                )
        return [(v.name, _READINGS[v.name.lower()], _finite(v.range)) for v in given]

    @cached_property
    def _output(self) -> str:
        names = [output.name for output in self._system.outputs]
        if not (found := [name for name in names if len(names) == 1 or name.lower() == "alpha"]):
            raise UsageError(f"one of the controller's outputs ({', '.join(names)}) must be called alpha")
        return found[0]

    def prepare(self) -> None:
        self._inputs, self._output  # noqa: B018

    def decay(self, swarm: Swarm) -> float:
        inputs = {name: low + read(swarm) * (high - low) for name, read, (low, high) in self._inputs}
        alpha: float = self._system.evaluate(inputs)[self._output]
        if not 0 <= alpha < math.inf:
            at = ", ".join(f"{name} = {value:g}" for name, value in inputs.items())
            raise UsageError(f"the controller gives alpha = {alpha} at {at}; it must give 0 or more")
        return alpha


def _finite(ends: tuple[float, float]) -> tuple[float, float]:
    return ends if math.isfinite(ends[1] - ends[0]) else (0, 1)
