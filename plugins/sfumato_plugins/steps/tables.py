"""Reading, writing, summarising and plotting tables."""

from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np

import sfumato
from sfumato import FuzzySystem, InputError, InputPath, OutputPath, Result, Step, Table, UsageError, about
from sfumato.objects import ObjectMeasurer, check_one_unit


class ReadTable(Step):
    """UTF-8 CSV with commas, semicolons or tabs. Empty rows and a title above the header are passed over."""

    path: Annotated[InputPath, about("The CSV file.", examples=["table.csv"])]

    def run(self) -> Table:
        return sfumato.read_table(self.path)


def saved(table: Table, path: str | None, folder: Path) -> dict[str, Path]:
    """The files of a result whose table is to be copied to ``path``."""
    if path is None:
        return {}
    table.save(file := folder / f"table{Path(path).suffix.lower()}")
    return {"table": file}


def check_name(path: str | None) -> None:
    if path is not None and Path(path).suffix.lower() not in (".csv", ".json"):
        raise UsageError(f"{path}: the name of a table must end in .csv or .json")


class WriteTable(Step):
    """A sweep's rows go into one file, with a column for each axis that is not in the path."""

    collects = True

    path: Annotated[OutputPath, about("A .csv or .json file.", examples=["scores.csv"])]

    def prepare(self) -> None:
        check_name(self.path)

    def run(self, table: Table, *, folder: Path) -> Result:
        return Result(files=saved(table, self.path, folder))


class Summarise(Step):
    """A row for each group, with its count and each column's mean and, as COLUMN_sd, sample deviation."""

    collects = True

    by: Annotated[tuple[str, ...], about("The columns whose values make a group. Default: one group.")] = ()
    columns: Annotated[tuple[str, ...], about("Default: all the others that hold numbers.")] = ()
    path: Annotated[OutputPath | None, about("A .csv or .json file to write it to.")] = None

    def prepare(self) -> None:
        check_name(self.path)

    def run(self, table: Table, *, folder: Path) -> Result:
        table, by = _axes_first(table, self.by)
        columns = self.columns or [c for c in table.columns if c not in by and _is_numeric(table, c)]
        for column in columns:
            _check_numeric(table, column)
        summary = Table()
        for row, group in table.groups(by):
            row["count"] = len(group)
            for column in columns:
                values = [cell for cell in group[column] if cell is not None]
                with np.errstate(invalid="ignore"):
                    row[column] = np.mean(values) if values else None
                    row[f"{column}_sd"] = np.std(values, ddof=1) if len(values) > 1 else None
            summary.rows.append(row)
        return Result(summary, files=saved(summary, self.path, folder))


def _axes_first(table: Table, names: tuple[str, ...]) -> tuple[Table, tuple[str, ...]]:
    """To group by, a name means the sweep's axis, even if a step has measured a column of that name."""
    axes = {name: f"{name} (axis)" for name in names if f"{name} (axis)" in table.columns}
    if axes:  # A row whose column equals the axis holds the value only once.
        table = Table(
            row | {axis: row.get(axis, row.get(name)) for name, axis in axes.items()} for row in table
        )
    return table, tuple(axes.get(name, name) for name in names)


def _is_numeric(table: Table, column: str) -> bool:
    return not len(table) or table.array(column).dtype != object


def _check_numeric(table: Table, column: str) -> None:
    if not _is_numeric(table, column):
        cells = table[column]
        # A column is read as text if any cell is not a plain number, so the oddest is the one to show.
        odd = max(map(str, filter(None, cells)), key=lambda cell: len(cell.strip("+-0123456789").strip(".")))
        raise InputError(f"the column {column!r} must hold plain numbers, but has {odd!r}")


class Plot(Step):
    """Rows with the same x are averaged, except in a scatter plot. Without matplotlib it draws nothing."""

    collects = True

    x: Annotated[str, about("A column, or an axis of the sweep.", examples=["x"])]
    y: Annotated[str, about("A column of numbers.", examples=["y"])]
    by: Annotated[tuple[str, ...], about("The columns whose values tell the series apart.")] = ()
    kind: Annotated[Literal["line", "scatter", "bar"], about("How to draw a series.")] = "line"
    path: Annotated[OutputPath | None, about("A .png file to write it to.")] = None

    def prepare(self) -> None:
        if self.path is not None and not self.path.lower().endswith(".png"):
            raise UsageError(f"{self.path}: the name of a plot must end in .png")

    def run(self, table: Table) -> Result:
        table, by = _axes_first(table, self.by)
        table, (across,) = (table, (self.x,)) if self.kind == "scatter" else _axes_first(table, (self.x,))
        numeric = _is_numeric(table, across) and self.kind != "bar"
        _check_numeric(table, self.y)
        known = Table(row for row in table if None not in (row.get(across), row.get(self.y)))
        series = known.groups(by)
        places = {name: place for place, name in enumerate(dict.fromkeys(map(str, known[across])))}

        def draw(axes: Any) -> None:
            for number, (shared, rows) in enumerate(series):
                points = list(zip(rows[across], rows[self.y], strict=True))
                if self.kind != "scatter":
                    points = [(at[across], np.mean(same[self.y])) for at, same in rows.groups([across])]
                xs, ys = np.array(sorted((x if numeric else places[str(x)], y) for x, y in points)).T
                label = ", ".join(f"{column} {value}" for column, value in shared.items())
                if self.kind == "bar":
                    width = 0.8 / len(series)
                    axes.bar(xs - 0.4 + (number + 0.5) * width, ys, width, label=label)
                else:
                    axes.plot(xs, ys, "o-" if self.kind == "line" else "o", label=label)
            if not numeric:
                axes.set_xticks(range(len(places)), list(places), rotation=20, ha="right")
            axes.set(xlabel=across, ylabel=self.y)
            if by:
                axes.legend()

        return Result(plots={f"{self.y} against {across}": draw})


class Infer(Step):
    """The table needs a column for each input, in any letter case, and gains one for each output."""

    rules: Annotated[str, about("A rule file, its text, or the name of an installed rule base.")]
    constants: Annotated[dict[str, float] | None, about("Other values for the rule file's constants.")] = None
    words: Annotated[bool, about("Also give outputs of numbers their strongest term and rule.")] = False

    def prepare(self) -> None:
        self.system  # noqa: B018

    @cached_property
    def system(self) -> FuzzySystem:
        return self.engine.fuzzy_system(self.rules).with_constants(**self.constants or {})

    def run(self, table: Table) -> Table:
        if not table.columns:
            return table
        for name in self.system.input_names:
            if name.casefold() in ObjectMeasurer.EXTRAS and name.casefold() not in map(
                str.casefold, table.columns
            ):
                raise UsageError(f"no column is called {name!r}; name it among the extras of measure-objects")
            _check_numeric(table, table.title_for(name))
            check_one_unit(table, table.title_for(name))
        return Table(table.arrays | self.system.grade(table, every_output=self.words))  # type: ignore[arg-type]
