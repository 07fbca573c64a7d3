"""Rules on numbers: the rows of a table or, with none, the inputs' whole ranges."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from sfumato.designer import inspection
from sfumato.designer.frames import Frame, of_firing, on_scale
from sfumato.designer.inspection import GAPS, Rows
from sfumato.errors import SfumatoError
from sfumato.fuzzy.inference import Inference
from sfumato.fuzzy.parts import WORDS
from sfumato.fuzzy.system import FuzzySystem, extent, rows_at
from sfumato.spreadsheets import Sheet, read_table

_SIDE = 201
_RANDOM_ROWS, _CORNER_ROWS = 50_000, 32
_SHOWN_ROWS = 200


def held_row(system: FuzzySystem, at: Mapping[str, float]) -> dict[str, float]:
    """An input that has not been set is at its middle."""
    given = [variable for variable in system.inputs if variable.value is None]
    return {variable.name: at.get(variable.name, sum(extent(system, variable)) / 2) for variable in given}


def surface(
    system: FuzzySystem, over: Sequence[str], at: Mapping[str, float], output: str, rule: int | None
) -> Frame:
    """Over one input or two, with the second running upwards. Over one, ``line`` has the values."""
    extents = {v.name: extent(system, v) for v in system.inputs if v.value is None}
    axes = list(dict.fromkeys(name for name in (*over, *extents) if name in extents))[:2]
    grid = np.meshgrid(*(np.linspace(*extents[name], _SIDE) for name in axes))
    rows, inference = Rows(held_row(system, at) | dict(zip(axes, grid, strict=True))), Inference(system)
    shown = next((v for v in system.outputs if v.name == output), system.outputs[0])
    formula = inference.result(shown.name) if rule is None else inspection.firing(system, inference, rule)
    values = np.atleast_2d(rows.run([formula])[0])[::-1]
    if rule is not None:
        frame = of_firing(values, rule == GAPS)
    elif shown.defuzzifier == WORDS:
        legend = [term.name for term in shown.terms]
        frame = Frame(np.nan_to_num(values).astype(np.uint8), "classes", {"legend": legend})
    else:
        finite = values[np.isfinite(values)]
        found = (finite.min(), finite.max()) if len(finite) else (0, 1)
        frame = on_scale(values, shown.range if np.isfinite(shown.range).all() else found)
    frame.facts["axes"] = [{"name": name, "ends": extents[name]} for name in axes]
    if len(axes) == 1 and frame.kind == "scale":
        frame.facts["line"] = values[0].tolist()
    return frame


def survey(system: FuzzySystem, table: Path | None) -> dict[str, Any]:
    if table is None:
        shares = np.random.default_rng(0).uniform(0, 1, (len(system.input_names), _RANDOM_ROWS))
        # A rule may fire only at the ends of ranges.
        shares[:, :_CORNER_ROWS] = shares[:, :_CORNER_ROWS].round()
        return inspection.survey(system, Rows(rows_at(system, shares)), histograms=False)
    given = _inputs_in(table, system.input_names, table.stat().st_mtime_ns)
    first = {name: column[:_SHOWN_ROWS] for name, column in given.items()}
    results = system.grade(first)
    columns = first | {output.name: results[output.name] for output in system.outputs}
    shown = {
        "columns": list(columns),
        "rows": list(zip(*(column.tolist() for column in columns.values()), strict=True)),
        "count": len(next(iter(given.values()))),
    }
    return inspection.survey(system, Rows(given)) | {"table": shown}


def score(system: FuzzySystem, table: Path) -> dict[str, Any] | None:
    """Against the first column that has an output's name."""
    written = table.stat().st_mtime_ns
    for output in system.outputs:
        with suppress(SfumatoError):
            given = _inputs_in(table, system.input_names, written)
            if output.defuzzifier == WORDS:
                rows = read_table(table, text=[output.name.lower()])
                pairs = zip(rows[rows.title_for(output.name)], system.grade(given)[output.name], strict=True)
                return {"name": "Accuracy", "value": np.mean([a == b for a, b in pairs if a is not None])}
            truth = _inputs_in(table, (output.name,), written)[output.name]
            errors = (system.evaluate(given)[output.name] - truth)[~np.isnan(truth)]
            return {"name": "RMSE", "value": np.sqrt(np.mean(errors**2)), "falls": True}
    return None


@lru_cache(4)
def _inputs_in(table: Path, names: tuple[str, ...], _written: int) -> dict[str, Any]:
    numbers = Sheet(table, names).numbers
    return {name: np.asarray(numbers[name], np.float64) for name in names}
