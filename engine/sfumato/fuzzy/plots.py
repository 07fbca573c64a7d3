"""A figure of a system's terms and control surfaces."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sfumato.errors import MissingExtraError, UsageError, check_known
from sfumato.extras import require
from sfumato.formulas.formula import Formula
from sfumato.fuzzy.expressions import format_expression
from sfumato.fuzzy.inference import Inference
from sfumato.fuzzy.parts import Variable
from sfumato.fuzzy.system import FuzzySystem, extent
from sfumato.fuzzy.vocabulary import Interval
from sfumato.pages.notebook import cell
from sfumato.pages.plots import new_figure, png_of, save_figure, with_plain_text
from sfumato.pages.writing import data_address
from sfumato.tables import Table

_SUFFIXES = (".png", ".svg", ".pdf")
_MAX_PANELS = 60
_MAX_LABELS = 12


def write_plot(system: FuzzySystem, path: Path, over: Sequence[str], at: Mapping[str, float]) -> None:
    if path.suffix.lower() not in _SUFFIXES:
        raise UsageError(f"{path}: the name of a plot must end in one of {', '.join(_SUFFIXES)}")
    save_figure(figure_of(system, over, at), path)


def notebook_cell(system: FuzzySystem) -> str:
    """Its rules and, where matplotlib is installed and the system is not too large, its figure."""
    rules = [str(rule) for block in system.blocks for rule in block.rules]
    table, pictures = Table({"number": range(1, len(rules) + 1), "rule": rules}), []
    with suppress(MissingExtraError, UsageError):
        pictures = [("terms and surfaces", data_address(png_of(figure_of(system, (), {})), "png"))]
    return cell(repr(system)[1:-1], {"": table}, pictures=pictures)


def figure_of(system: FuzzySystem, over: Sequence[str], at: Mapping[str, float]) -> Any:
    """Surfaces run ``over`` one or two inputs. The others are held ``at`` a value, or at their middle."""
    check_known("input", [*over, *at], system.input_names)
    over = over or [name for name in system.input_names if name not in at][:2]
    if not 1 <= len(over) == len(set(over) - set(at)) <= 2:
        raise UsageError("a surface runs over one or two different inputs that are not held at a value")
    variables = [variable for variable in (*system.inputs, *system.outputs) if variable.terms]
    count = len(variables) + len(system.outputs)
    if count > _MAX_PANELS:
        raise UsageError(f"this system needs {count} panels, and a plot has at most {_MAX_PANELS}")
    require("matplotlib", "analysis", "Plotting")
    columns = min(count, 2 if count == 4 else 3)
    rows = -(-count // columns)
    with np.errstate(all="ignore"):
        figure = new_figure((5 * columns, 3.4 * rows), 100)
        figure.suptitle(system.name)
        panels = (figure.add_subplot(rows, columns, number + 1) for number in range(count))
        for variable in variables:
            _draw_terms(next(panels), system, variable)
        _draw_surfaces(list(panels), system, over, at)
    return with_plain_text(figure)


def _draw_terms(axes: Any, system: FuzzySystem, variable: Variable) -> None:
    scope = Inference(system).scope(variable)
    low, high = extent(system, variable)
    knots = [knot for term in variable.terms for knot in scope.knots(term.expression) if low < knot < high]
    x = np.union1d(np.linspace(low, high, 1001), knots)
    lines, labels = [], []
    for term in variable.terms:
        shaped = scope.is_shape(term.expression)
        moves = isinstance(Interval.of(scope.value(term.expression, x[0])).upper, Formula)
        lower, upper = Interval.of(np.nan if moves else scope.value(term.expression, x))
        (line,) = (
            axes.plot(x, np.broadcast_to(upper, x.shape)) if shaped else axes.plot([upper, upper], [0, 1])
        )
        if lower is not upper and shaped:
            axes.fill_between(x, lower, upper, color=line.get_color(), alpha=0.3)
        lines.append(line)
        labels.append(f"{term.name} = {format_expression(term.expression)[:40]}" if moves else term.name)
    if len(labels) <= _MAX_LABELS:
        axes.legend(
            lines, labels, fontsize="small", loc="center left", bbox_to_anchor=(1, 0.5), frameon=False
        )
    axes.set(title=f"Terms of {variable.name}", xlabel=variable.name, ylabel="degree", ylim=(-0.03, 1.03))
    axes.update_datalim([(low, 0), (high, 1)])
    axes.autoscale(axis="x")


def _draw_surfaces(
    panels: Sequence[Any], system: FuzzySystem, over: Sequence[str], at: Mapping[str, float]
) -> None:
    extents = {v.name: extent(system, v) for v in system.inputs if v.value is None}
    held = {name: at.get(name, sum(ends) / 2) for name, ends in extents.items() if name not in over}
    steps = [np.linspace(*extents[name], 1001 if len(over) == 1 else 201) for name in over]
    if system.held:  # A surface has no row before.
        system = replace(system, outputs=tuple(replace(output, hold=False) for output in system.outputs))
    results = system.evaluate(held | dict(zip(over, np.meshgrid(*steps), strict=True)))
    note = ", ".join(f"{name} = {value:g}" for name, value in held.items())
    for axes, (name, values) in zip(panels, results.items(), strict=True):
        axes.set(
            title=name if not note else f"{name} at {note if len(note) < 40 else 'fixed other inputs'}",
            xlabel=over[0],
        )
        if len(over) == 1:
            axes.plot(steps[0], values)
            axes.set_ylabel(name)
        else:
            axes.figure.colorbar(
                axes.pcolormesh(*steps, values, rasterized=True), cax=axes.inset_axes((1.03, 0, 0.04, 1))
            )
            axes.set_ylabel(over[1])
