"""Going through an aggregated set cell by cell, in a loop of the compiled formula."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sfumato.formulas.formula import Value, fold
from sfumato.fuzzy.tables import TIE, Cells
from sfumato.fuzzy.vocabulary import Interval

if TYPE_CHECKING:
    from sfumato.fuzzy.aggregate import Aggregate

Step = Callable[..., Sequence[Value]]


class Cell(NamedTuple):
    """A piece of the output's range. ``x`` is its middle, where the aggregated set has ``degree``."""

    x: Value
    width: Value
    degree: Value


def sweep(
    sides: Sequence["Aggregate"], cells: Cells, step: Step, state: Sequence[Value], backwards: bool = False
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
