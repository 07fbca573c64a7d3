"""A Mamdani output's aggregated set: in closed form or from tables where it can be, and else cell by cell."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sfumato.formulas.formula import Formula, Value, fold, varying
from sfumato.fuzzy import polygons, tables
from sfumato.fuzzy.tables import TIE, Cells, Samples
from sfumato.fuzzy.vocabulary import Interval

Operator = Callable[[Value, Value], Value]
Membership = Callable[[Value], Value]

INTEGRATION_POINTS = 200
_TABLE_CELLS = 16384
_MAX_TABLE_TERMS = 64
# (Share of the resolution, Gauss order). High orders suit a smooth set, low ones a set with corners.
_QUADRATURES = ((0.1, 4), (0.2, 4), (0.3, 4), (0.5, 4), (0.5, 2), (0.7, 2), (1, 2), (1.4, 2))
_TRIALS = 64
_MAX_TRIAL_SIZE = 100_000


class Implied(NamedTuple):
    term: int
    strength: Value
    implication: Operator


@dataclass(frozen=True, eq=False)
class Aggregate:
    terms: Sequence[Membership]
    sets: Sequence[Implied]
    """At least one for each term, and in the terms' order if there is just one."""
    aggregation: Operator
    knots: Samples
    """The range's ends, and between them the places where a term may have a corner."""
    points: int

    def degree(self, x: Value) -> Value:
        return self.joined({index: term(x) for index, term in enumerate(self.terms)})

    def joined(self, memberships: Mapping[int, Value]) -> Value:
        """The aggregated degree from the memberships of some terms; the others are left out."""
        degrees = [i.implication(i.strength, memberships[i.term]) for i in self.sets if i.term in memberships]
        return reduce(self.aggregation, degrees) if degrees else np.float64(0)

    @cached_property
    def moves(self) -> bool:
        """Whether a term depends on the inputs, so that it cannot be sampled ahead."""
        return any(isinstance(term(self.knots[0]), Formula) for term in self.terms)

    def samples(self, x: Samples) -> list[Samples]:
        return [] if self.moves else [_sample(term, x) for term in self.terms]

    def cells(self, count: int, *, order: int = 1, peaks: bool = False) -> Cells:
        """The cells to sum over. A term of no width, and with ``peaks`` every peak, gets a speck of one.

        A speck counts only where nothing wider does: when such terms alone fire, or a maximum is no plateau.
        """
        # Under an implication such as the bounded difference, a weak rule leaves only the tip of its term.
        tips = any(implication(np.float64(0.4), np.float64(0.4)) == 0 for implication in self._implications)
        cells = Cells.between(self.knots, self.samples, (10 if tips else 1) * count // order).gauss_points(
            order
        )
        wanted, hidden = np.full(len(self.knots), peaks or tips), []
        fixed_terms = [] if self.moves else self.terms
        for term in fixed_terms:
            on_cells, on_knots = _sample(term, cells.x), _sample(term, self.knots)
            wanted |= (on_knots > 0) & ~on_cells.any()
            if (peaks or tips) and on_cells.max() > on_knots.max():
                hidden.append(_peak(term, np.union1d(cells.x, self.knots)))
        return cells.with_specks(
            np.union1d(self.knots[wanted], hidden), 1e-12 * (self.knots[-1] - self.knots[0])
        )

    @cached_property
    def _implications(self) -> set[Operator]:
        return {implied.implication for implied in self.sets}

    @cached_property
    def ignores_zeros(self) -> bool:
        """Whether a term has no effect where it is 0, as under any t-norm and s-norm."""
        half, zero = np.float64(0.5), np.float64(0)
        return self.aggregation(half, zero) == half and all(f(half, zero) == 0 for f in self._implications)

    @cached_property
    def _clips(self) -> bool | None:
        """True if implication clips the terms and False if it scales them; None if tables cannot serve."""
        kinds = set(map(primitive, self._implications))
        usable = kinds in ({"minimum"}, {"multiply"}) and len(self.terms) <= _MAX_TABLE_TERMS
        return kinds == {"minimum"} if usable and self.ignores_zeros and not self.moves else None

    def _tabulated(
        self, *, peaks: bool
    ) -> tuple[list[Value], list[Samples], list[tables.Group], Cells] | None:
        """The arguments of the functions in ``tables``, if they can serve."""
        adds, joins = primitive(self.aggregation) == "add", primitive(self.aggregation) == "maximum"
        if self._clips is None or (peaks and not joins) or not (adds or len(self.sets) == len(self.terms)):
            return None
        cells = self.cells(_TABLE_CELLS, peaks=peaks)
        terms = self.samples(cells.x)
        alone: list[tables.Group] = [(index,) for index in range(len(self.sets))]
        groups = alone if adds else tables.overlapping_groups(terms)
        # Where no terms overlap, there is nothing to aggregate, whatever the operator.
        if (
            not groups
            or not (joins or groups == alone)
            or not all(0 <= t.min() <= t.max() <= 1 for t in terms)
        ):
            return None
        return [i.strength for i in self.sets], [terms[i.term] for i in self.sets], groups, cells

    @cached_property
    def moments(self) -> tuple[Value, ...]:
        """The area, and the moment about 0."""
        if arguments := self._tabulated(peaks=False):
            if self._clips:
                strengths, _, groups, cells = arguments
                return self._closed_form(strengths, groups, cells) or tables.clipped_moments(*arguments)
            if max(map(len, arguments[2])) <= 2:
                return tables.scaled_moments(*arguments)
        return sweep([self], self._quadrature(), add_moments, (0.0, 0.0))

    def _closed_form(
        self, strengths: Sequence[Value], groups: Sequence[tables.Group], cells: Cells
    ) -> tuple[Value, Value] | None:
        """The moments of clipped terms, if all have straight sides."""
        terms = []
        for term in self.terms:
            if not (sides := polygons.sides_of(partial(_sample, term), self.knots, cells.x)):
                return None
            terms.append(sides)
        return polygons.clipped_moments(strengths, [terms[i.term] for i in self.sets], groups, self.knots)

    def _quadrature(self) -> Cells:
        """The fewest points that beat ``self.points`` equal cells, tried on a sample of firing strengths."""
        finest = self.cells(2 * self.points, order=2)
        if (
            self.moves
            or len(self.sets) * len(finest.x) > 2 * _MAX_TRIAL_SIZE
            or len(finest.x) > 10 * self.points
        ):
            return finest
        strengths, fired = np.random.default_rng(0).random((2, len(self.sets), _TRIALS, 1))
        sets = [i._replace(strength=s) for i, s in zip(self.sets, strengths * (fired < 0.6), strict=True)]

        def centroids(cells: Cells) -> Samples:
            degrees = replace(self, sets=sets).joined(dict(enumerate(self.samples(cells.x))))
            return np.asarray((degrees @ (cells.widths * cells.x)) / (degrees @ cells.widths))

        truth, span = centroids(self.cells(10 * self.points, order=2)), self.knots[-1] - self.knots[0]

        def error(cells: Cells) -> float:
            errors = abs(centroids(cells) - truth)[np.isfinite(truth)] / span
            return float(np.nan_to_num(errors, nan=1).max(initial=0))

        widths = np.full(self.points, span / self.points)
        allowed = np.clip(error(Cells(self.knots[0] + widths.cumsum() - widths / 2, widths)) / 2, 1e-8, 2e-4)
        candidates = (self.cells(round(self.points * share), order=order) for share, order in _QUADRATURES)
        return next((cells for cells in candidates if error(cells) <= allowed), finest)

    @cached_property
    def maxima(self) -> tuple[Value, Value, Value]:
        arguments = self._tabulated(peaks=True)
        if arguments and (not self._clips or all(map(_has_steady_cuts, arguments[1]))):
            return tables.maxima(*arguments, clipped=bool(self._clips))
        # A maximum is found only to within a cell, so it gets more of them than an integral.
        return swept_maxima(partial(sweep, [self], self.cells(2 * self.points, peaks=True)))


def _sample(term: Membership, x: Samples) -> Samples:
    # A formula such as sin(x) / x may be undefined at a knot.
    return np.asarray(np.nan_to_num(np.broadcast_to(term(x), x.shape), nan=0, posinf=1, neginf=0))


def _peak(term: Membership, x: Samples) -> float:
    for _ in range(6):
        best = int(_sample(term, x).argmax())
        peak, x = x[best], np.linspace(x[max(best - 1, 0)], x[min(best + 1, len(x) - 1)], 65)
    return float(peak)


def _has_steady_cuts(term: Samples) -> bool:
    """Whether its cuts shrink without a jump as the level rises to 1, so that tables can interpolate them."""
    envelope = np.minimum(np.maximum.accumulate(term), np.maximum.accumulate(term[::-1])[::-1])
    shelves = (term[2:] == term[:-2]) & (term[1:-1] == term[2:]) & (term[2:] > 0) & (term[2:] < 1 - 1e-9)
    return bool(term.max() >= tables.TIE and np.allclose(term, envelope, 1e-9, 0) and not shelves.any())


def primitive(operator: Operator) -> str | None:
    """The one operation that an operator is, whatever its plugin calls it."""
    a, b = varying("a"), varying("b")
    result = operator(a, b)
    plain = isinstance(result, Formula) and {*map(id, result.arguments)} == {id(a), id(b)}
    return result.operation if plain else None


Step = Callable[..., Sequence[Value]]


class Cell(NamedTuple):
    """A piece of the output's range. ``x`` is its middle, where the aggregated set has ``degree``.

    >>> def add_area(cell, area):  # A step for OutputSet.fold.
    ...     return (area + cell.width * cell.degree,)
    >>> add_area(Cell(x=5.0, width=2.0, degree=0.25), 0.0)
    (0.5,)
    """

    x: Value
    width: Value
    degree: Value


def sweep(
    sides: Sequence[Aggregate], cells: Cells, step: Step, state: Sequence[Value], backwards: bool = False
) -> tuple[Value, ...]:
    """Fold ``step`` over the cells of one set, or of a lower and an upper one.

    There is a loop for each run of cells on which the same terms are above 0, and it leaves out the others.
    """
    order = slice(None, None, -1 if backwards else 1)
    x, widths = cells.x[order], cells.widths[order]
    if any(side.moves for side in sides):
        return fold(
            lambda state, row: step(_cell(row, [side.degree(row[0]) for side in sides]), *state),
            state,
            np.column_stack([x, widths]),
        )

    def visit(terms: list[int], state: Sequence[Value], row: Sequence[Value]) -> Sequence[Value]:
        columns = iter(row[2:])
        return step(
            _cell(row, [side.joined({term: next(columns) for term in terms}) for side in sides]), *state
        )

    samples = np.array([side.samples(x) for side in sides])
    active = (samples != 0).any(axis=0) | (not sides[0].ignores_zeros)
    breaks = [0, *np.flatnonzero(np.diff(active, axis=1).any(axis=0)) + 1, len(x)]
    for start, stop in pairwise(breaks):
        terms = np.flatnonzero(active[:, start]).tolist()
        columns = samples[:, terms, start:stop].reshape(-1, stop - start)
        state = fold(
            partial(visit, terms), state, np.column_stack([x[start:stop], widths[start:stop], *columns])
        )
    return tuple(state)


def _cell(row: Sequence[Value], degrees: Sequence[Value]) -> Cell:
    return Cell(row[0], row[1], Interval(*degrees) if len(degrees) == 2 else degrees[0])


def add_moments(cell: Cell, area: Value, moment: Value) -> tuple[Value, Value]:
    return area + cell.degree * cell.width, moment + cell.degree * (cell.width * cell.x)


def swept_maxima(run: Callable[[Step, Sequence[Value]], Sequence[Value]]) -> tuple[Value, Value, Value]:
    (height,) = run(lambda cell, height: [np.maximum(cell.degree, height)], [0.0])
    level = np.where(height > 0, height * TIE, np.inf)

    def add_top(cell: Cell, length: Value, moment: Value) -> tuple[Value, Value]:
        return add_moments(cell._replace(degree=(cell.degree >= level) * 1.0), length, moment)

    length, moment = run(add_top, [0.0, 0.0])
    (first,) = run(lambda cell, x: [np.where((cell.degree >= level) & np.isnan(x), cell.x, x)], [np.nan])
    (last,) = run(lambda cell, x: [np.where(cell.degree >= level, cell.x, x)], [np.nan])
    return first, moment / length, last
