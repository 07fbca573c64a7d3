"""A system's inputs from a CSV file."""

from pathlib import Path

from sfumato.errors import UsageError
from sfumato.fuzzy.system import FuzzySystem
from sfumato.spreadsheets import read_sheet
from sfumato.tables import Table


def evaluate_sheet(system: FuzzySystem, path: Path) -> Table:
    """The file's columns, then the outputs. A column whose name is taken keeps its cells under another."""
    sheet = read_sheet(path, system.input_names)
    results = system.evaluate(sheet.numbers)
    columns: dict[str, list[object]] = {}
    for place, title in enumerate(sheet.header):
        name = title
        while name in columns or name in results:
            name += " (given)"
        cells = (
            sheet.numbers[title].tolist() if title in sheet.numbers else [row[place] for row in sheet.rows]
        )
        columns[name] = cells
    columns |= {name: values.tolist() for name, values in results.items()}
    return Table(dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))


def row_of_sheet(system: FuzzySystem, path: Path, number: int) -> dict[str, float]:
    """The inputs in a row, counting from 1 below the header."""
    sheet = read_sheet(path, system.input_names)
    if number > len(sheet.rows):
        raise UsageError(f"{path} has {len(sheet.rows)} rows, so there is no row {number}")
    return {name: float(column[number - 1]) for name, column in sheet.numbers.items()}
