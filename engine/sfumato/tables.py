"""What whole-data-set steps hand on: tables, values, files and plots."""

import csv
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Self, TextIO

from sfumato.errors import UsageError, unknown
from sfumato.files import replacing

Row = dict[str, Any]


class Table:
    """Rows of values by column. Iterating gives the rows, and ``table["name"]`` a column as a list.

    >>> Table([{"sigma": 1, "score": 0.5}, {"sigma": 2, "score": 0.7}])["score"]
    [0.5, 0.7]
    """

    def __init__(self, rows: Iterable[Mapping[str, Any]] = ()) -> None:
        self.rows: list[Row] = [dict(row) for row in rows]

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for row in self.rows for column in row))

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __getitem__(self, column: str) -> list[Any]:
        """A row that lacks the column gives None."""
        if self.rows and not any(column in row for row in self.rows):
            raise UsageError(unknown("column", column, self.columns))
        return [row.get(column) for row in self.rows]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Table) and self.rows == other.rows

    def __repr__(self) -> str:
        return f"<Table of {len(self)} rows: {', '.join(self.columns)}>"

    def groups(self, columns: Sequence[str]) -> list[tuple[Row, Self]]:
        """The rows that agree in ``columns``, each group after its values, in order of first appearance."""
        values = [self[column] for column in columns]
        found: dict[str, tuple[Row, Self]] = {}
        for index, row in enumerate(self.rows):
            shared = {column: cells[index] for column, cells in zip(columns, values, strict=True)}
            found.setdefault(repr(shared), (shared, type(self)()))[1].rows.append(row)
        return list(found.values())

    def save(self, path: Path | str) -> None:
        """Write JSON if the name ends in .json, or else CSV in which no text can act as a formula."""
        path = Path(path)
        with (
            replacing(path) as temporary,
            temporary.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
        ):
            if path.suffix.lower() == ".json":
                json.dump(strict_json(self.rows), file, indent=2)
            else:
                self.write_csv(file)

    def write_csv(self, file: TextIO) -> None:
        # Only with its own line ending does csv quote a cell that holds a carriage return.
        writer = csv.writer(SimpleNamespace(write=lambda line: file.write(f"{line[:-2]}\n")))
        columns = self.columns
        writer.writerow(map(_cell, columns))
        writer.writerows([_cell(row.get(column)) for column in columns] for row in self.rows)


@dataclass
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


def _cell(value: Any) -> Any:
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False)
    formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if formula and not re.fullmatch(r"[-+][\d.,]+([eE][-+]?\d+)?", value) else value
