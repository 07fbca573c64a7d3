"""A system's inputs from a CSV file."""

from pathlib import Path

from sfumato.errors import UsageError
from sfumato.fuzzy.explanation import Explanation, explain
from sfumato.fuzzy.system import FuzzySystem
from sfumato.spreadsheets import Sheet
from sfumato.tables import Column, Table


def evaluate_sheet(system: FuzzySystem, path: Path, every_output: bool = False) -> Table:
    """The file's columns, then the outputs. A column whose name is taken keeps its cells under another."""
    sheet = Sheet(path, system.input_names)
    results = system.grade(sheet.numbers, every_output=every_output)
    columns: dict[str, Column] = {}
    for title, cells in zip(sheet.header, sheet.columns, strict=True):
        name = title
        while name in columns or name in results:
            name += " (given)"
        columns[name] = sheet.numbers[title] if title in sheet.numbers else cells.text()
    return Table(columns | results)


def explain_row(system: FuzzySystem, path: Path, number: int) -> Explanation:
    """Rows count from 1 below the header."""
    sheet = Sheet(path, system.input_names)
    if number > len(sheet):
        raise UsageError(f"{path} has {len(sheet)} rows, so there is no row {number}")
    before = {}
    if system.held and number > 1:
        earlier = system.evaluate({name: column[: number - 1] for name, column in sheet.numbers.items()})
        before = {name: values[-1] for name, values in earlier.items()}
    return explain(
        system, {name: float(sheet.numbers[name][number - 1]) for name in system.input_names}, {}, before
    )
