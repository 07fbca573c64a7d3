"""What whole-data-set steps hand on: tables, values, files and plots."""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TextIO

import msgspec
import numpy as np
from numpy.typing import NDArray

from sfumato.errors import InputError, UsageError, listed, unknown
from sfumato.extras import require
from sfumato.files import replacing

if TYPE_CHECKING:
    import pandas as pd  # type: ignore[import-untyped]

Row = dict[str, Any]
Column = NDArray[Any]
"""Numbers, masked where a cell is None; NumPy's strings; or else any objects."""

ABSENT = ...
"""Among a column's objects, the cell of a row that lacks the column."""
_DTYPES: dict[type, str] = {bool: "?", int: "i8", np.int64: "i8", float: "f8", np.float64: "f8"}
_ROWS_AT_ONCE = 4096


class Table:
    """Values by column, from rows, from a mapping of arrays (which are not copied) or from a pandas frame.

    Iterating gives the rows, ``table["name"]`` a column as a list, and ``array("name")`` as an array.

    >>> Table([{"sigma": 1, "score": 0.5}, {"sigma": 2, "score": 0.7}])["score"]
    [0.5, 0.7]
    >>> Table({"label": np.arange(1, 3), "area": np.array([40, 12])}).rows
    [{'label': 1, 'area': 40}, {'label': 2, 'area': 12}]
    """

    def __init__(self, data: "Iterable[Mapping[str, Any]] | Mapping[str, Any] | pd.DataFrame" = ()) -> None:
        # Whoever is handed the rows may edit them, so from then on they stand for the columns.
        self._rows: list[Row] | None = None
        self._columns: dict[str, Column] = {}
        if not hasattr(data, "items"):
            self._rows = [dict(row) for row in data]
            return
        for name, cells in data.items():
            if name in self._columns:
                raise InputError(f"two columns are called {name!r}; keep one")
            self._columns[name] = _given_column(name, cells)
        if len(set(map(len, self._columns.values()))) > 1:
            lengths = ", ".join(f"{name} {len(cells)}" for name, cells in self._columns.items())
            raise InputError(f"the columns of a table must be equally long, unlike: {lengths}")

    @classmethod
    def joined(cls, tables: Iterable["Table"]) -> Self:
        """The rows of one table after those of another."""
        parts = [(len(table), table.arrays) for table in tables]
        columns = {}
        for name in dict.fromkeys(name for _, arrays in parts for name in arrays):
            pieces = [own[name] if name in own else repeated(ABSENT, n) for n, own in parts if n]
            columns[name] = _end_to_end(pieces)
        return cls(columns)

    @property
    def columns(self) -> list[str]:
        if self._rows is None:
            return list(self._columns)
        return list(dict.fromkeys(column for row in self._rows for column in row))

    @property
    def arrays(self) -> dict[str, Column]:
        """Every column as it is held, for making another table."""
        return {name: self._column(name) for name in self.columns}

    @property
    def rows(self) -> list[Row]:
        """A dict for each row. For many rows, ``array`` is far quicker and smaller."""
        if self._rows is None:
            cells = zip(*(column.tolist() for column in self._columns.values()), strict=True)
            rows = (zip(self._columns, row, strict=True) for row in cells)
            self._rows = [{name: cell for name, cell in row if cell is not ABSENT} for row in rows]
            self._columns = {}
        return self._rows

    @rows.setter
    def rows(self, rows: list[Row]) -> None:
        self._rows, self._columns = rows, {}

    def __len__(self) -> int:
        return len(next(iter(self._columns.values()), ()) if self._rows is None else self._rows)

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __getitem__(self, column: str) -> list[Any]:
        """A row that lacks the column gives None."""
        return _cells(self._column(column))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Table) and self.rows == other.rows

    def __repr__(self) -> str:
        return f"<Table of {len(self)} rows: {listed(list(map(str, self.columns)))}>"

    def _repr_html_(self) -> str:
        from sfumato.pages.notebook import cell

        return cell(f"Table of {len(self):,} rows", {"": self})

    def _column(self, name: str) -> Column:
        if name in self._columns:
            return self._columns[name]
        rows = self._rows or []
        if len(self) and not any(name in row for row in rows):
            raise UsageError(unknown("column", name, self.columns))
        return column_of([row.get(name, ABSENT) for row in rows])

    def title_for(self, name: str) -> str:
        """The column that a name means, in any letter case and with - or _."""
        return str(title_for(name, self.columns))

    def array(self, column: str) -> NDArray[Any]:
        """A column as an array. Among numbers, an empty cell is NaN; any other column holds objects."""
        held = self._column(column)
        if isinstance(held, np.ma.MaskedArray):
            return np.where(held.mask, np.nan, held.data)
        if held.dtype.kind in "biuf":
            return held
        cells = _cells(held)
        if all(cell is None or isinstance(cell, int | float | np.number | np.bool_) for cell in cells):
            with suppress(OverflowError):
                return np.array(cells, np.float64)
        return _objects(cells)

    def select(self, positions: slice | Sequence[int] | NDArray[Any]) -> Self:
        """The rows in a slice, at some positions, or where an array of truth values is true."""
        return type(self)({name: column[positions] for name, column in self.arrays.items()})

    def groups(self, columns: Sequence[str]) -> list[tuple[Row, Self]]:
        """The rows that agree in ``columns``, each group after its values, in order of first appearance."""
        values = [self[column] for column in columns]
        found: dict[str, list[int]] = {}
        for position in range(len(self)):
            found.setdefault(repr([cells[position] for cells in values]), []).append(position)
        held = type(self)(self.arrays)
        return [
            ({name: cells[same[0]] for name, cells in zip(columns, values, strict=True)}, held.select(same))
            for same in found.values()
        ]

    def to_pandas(self) -> "pd.DataFrame":
        """A copy as a pandas frame. Whole numbers with empty cells become its nullable integers."""
        pandas = require("pandas", "analysis", "Converting a table to a frame")
        columns = {}
        for name, held in self.arrays.items():
            column = held if held.dtype.kind in "biuf" else column_of(_cells(held))
            if isinstance(column, np.ma.MaskedArray) and column.dtype.kind != "f":
                columns[name] = pandas.array(column.tolist())
            else:
                columns[name] = self.array(name)
        return pandas.DataFrame(columns)

    def save(self, path: Path | str) -> None:
        """Write JSON if the name ends in .json, or else CSV in which no text can act as a formula."""
        path = Path(path)
        with (
            replacing(path) as temporary,
            temporary.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
        ):
            if path.suffix.lower() == ".json":
                self.write_json(file)
            else:
                self.write_csv(file)

    def write_json(self, file: TextIO) -> None:
        file.write("[")
        for count, part in enumerate(self._parts()):
            text = json.dumps(strict_json(part.rows), indent=2, default=lambda cell: cell.tolist())
            file.write(("," if count else "") + text.removeprefix("[").removesuffix("\n]"))
        file.write("\n]" if len(self) else "]")

    def write_csv(self, file: TextIO) -> None:
        file.write(",".join(map(_csv_cell, self.columns)) + "\n")
        for part in self._parts():
            lines = map(",".join, zip(*map(_csv_cells, part.arrays.values()), strict=True))
            # An empty line would be passed over by whatever reads it.
            file.write("\n".join([line or '""' for line in lines]) + "\n")

    def _parts(self) -> Iterator["Table"]:
        held = Table(self.arrays)
        for start in range(0, len(held), _ROWS_AT_ONCE):
            yield held.select(slice(start, start + _ROWS_AT_ONCE))


def loosely(title: Any) -> str:
    """A title without what some rule formats cannot spell."""
    return re.sub(r"[-\s]", "_", str(title).casefold())


def places_of(name: str, titles: Sequence[Any]) -> list[int]:
    """The titles that fit a name best: exactly, in another letter case, or with - or a space for _."""
    spellings: list[Callable[[Any], Any]] = [
        lambda title: title,
        lambda title: str(title).casefold(),
        loosely,
    ]
    for spelt in spellings:
        if places := [place for place, title in enumerate(titles) if spelt(title) == spelt(name)]:
            return places
    return []


def title_for(name: str, titles: Sequence[Any]) -> Any:
    if not (places := places_of(name, titles)):
        raise UsageError(unknown("column", name, map(str, titles)))
    if len(places) > 1:
        raise InputError(f"{len(places)} columns are headed {name!r}; keep one")
    return titles[places[0]]


def column_of(cells: Sequence[Any]) -> Column:
    """Numbers of one type become an array of it. Other cells stay as they are, so that 1 is not 1.0."""
    types = set(map(type, cells))
    dtypes = {_DTYPES.get(kind, "O") for kind in types - {type(None)}}
    if len(dtypes) == 1 and "O" not in dtypes:
        with suppress(OverflowError):
            numbers = np.array([0 if cell is None else cell for cell in cells], dtypes.pop())
            return masked(numbers, np.array([cell is None for cell in cells]))
    return _objects(cells)


def masked(numbers: Column, is_empty: NDArray[np.bool_]) -> Column:
    return np.ma.MaskedArray(numbers, is_empty) if is_empty.any() else numbers


def repeated(cell: Any, count: int) -> Column:
    return column_of([cell]).repeat(count)


def _objects(cells: Sequence[Any]) -> Column:
    return np.fromiter(cells, object, len(cells))  # np.array would unpack cells that are lists.


def _cells(column: Column) -> list[Any]:
    cells: list[Any] = column.tolist()
    return [None if cell is ABSENT else cell for cell in cells] if column.dtype == object else cells


def _given_column(name: str, cells: Any) -> Column:
    if isinstance(cells, list | tuple | range):
        return column_of(cells)
    column = cells if isinstance(cells, np.ma.MaskedArray) else np.asarray(cells)
    if column.ndim != 1:
        raise InputError(f"the column {name!r} must be a list or a 1-D array, not of shape {column.shape}")
    if column.dtype.kind in "Mm":
        return column_of([None if text == "NaT" else text for text in column.astype(str).tolist()])
    if hasattr(cells, "isna") and not (isinstance(cells.dtype, np.dtype) and column.dtype != object):
        return column_of(
            cells.to_numpy(object, na_value=None).tolist()
        )  # pandas has its own ways to say None.
    return column


def _end_to_end(pieces: list[Column]) -> Column:
    if len(pieces) == 1:
        return pieces[0]
    if len({piece.dtype.kind for piece in pieces}) != 1:
        return column_of([cell for piece in pieces for cell in piece.tolist()])
    has_gaps = any(isinstance(piece, np.ma.MaskedArray) for piece in pieces)
    concatenate: Callable[[list[Column]], Column] = np.ma.concatenate if has_gaps else np.concatenate
    return concatenate(pieces)


@dataclass(repr=False)
class Result:
    """Everything in it is cached, and shown in the report. Values and cells are JSON or NumPy types.

    >>> result = Result(Table([{"name": "a.png", "area": 12}]), values={"total": 12})
    >>> result.table["area"], result.values["total"]
    ([12], 12)
    """

    table: Table = field(default_factory=Table)
    """What a following step receives if it takes a ``Table``."""
    values: dict[str, Any] = field(default_factory=dict)
    files: dict[str, Path] = field(default_factory=dict)
    """Files that the step wrote into its ``folder``. The report shows those that are pictures."""
    tables: dict[str, Table] = field(default_factory=dict)
    """Further tables, by title."""
    plots: dict[str, Callable[[Any], object]] = field(default_factory=dict)
    """By title, functions that draw on a matplotlib ``Axes``. They become ``files``, if it is installed."""

    def __repr__(self) -> str:
        parts = [f"{len(self.table):,} rows", *self.values, *self.tables, *self.files]
        return f"<Result: {listed(parts)}>"

    def _repr_html_(self) -> str:
        from sfumato.pages.notebook import cell

        values = Table([self.values] if self.values else [])
        return cell(repr(self)[1:-1], {"": values, "Rows": self.table, **self.tables}, self.plots)

    def as_one_row(self) -> "Result":
        """Scores as a step hands them on: the values are its row, and the images' rows a further table."""
        return Result(
            values=dict(self.values), tables={"images": self.table, **self.tables}, plots=self.plots
        )

    def provided(self, name: str) -> Any:
        """What ``${step.name}`` stands for."""
        return self.files[name] if name in self.files else self.values[name]


def strict_json(value: Any) -> Any:
    """JSON has no NaN or infinity, so they become null and text."""
    if isinstance(value, dict):
        return {key: strict_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [strict_json(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value


_FORMULA = re.compile(r"(?![-+][\d.,]+([eE][-+]?\d+)?\Z)\s*[-=+@]")
_NEEDS_QUOTES = re.compile(r'[,"\r\n]')
_MAY_HOLD_FORMULA = re.compile(r"\0\s*[-=+@]")


def _csv_cells(column: Column) -> list[str]:
    cells = _cells(column)
    if column.dtype.kind == "T":  # Searching them all at once is far quicker.
        cells = [cell or "" for cell in cells]
        joined = "\0" + "\0".join(cells)
        if not (_NEEDS_QUOTES.search(joined) or _MAY_HOLD_FORMULA.search(joined)):
            return cells
    if column.dtype.kind not in "iuf":
        return list(map(_csv_cell, cells))
    # Ten times as fast as str, and the same but for empty cells and where str has an exponent or a word.
    texts = msgspec.json.encode(cells)[1:-1].decode().split(",")
    size = np.abs(np.ma.filled(column.astype(np.float64), np.nan))
    for position in np.flatnonzero(~((size == 0) | ((size >= 1e-4) & (size < 1e16)))).tolist():
        texts[position] = _csv_cell(cells[position])
    return texts


def _csv_cell(value: Any) -> str:
    if isinstance(value, str):
        text = f"'{value}" if _FORMULA.match(value) else value
    elif isinstance(value, dict | list):
        text = json.dumps(value, ensure_ascii=False)
    else:
        text = "" if value is None else str(value)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
