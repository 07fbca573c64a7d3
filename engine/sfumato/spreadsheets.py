"""Reading a CSV file, as spreadsheets and people save it. Every command and step reads tables here."""

import codecs
import csv
import io
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sfumato.errors import InputError
from sfumato.tables import Table

_SEPARATORS = ",;\t|"
_DECLARED_SEPARATOR = re.compile(r"sep=(.)\s*", re.IGNORECASE)  # Excel's optional first line
_HEADER_WITHIN = 100
_MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-")
_CODE = re.compile(r"0\d|.*_")
_WHOLE = re.compile(r"[-+]?[0-9]{1,400}")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


class Sheet(NamedTuple):
    header: list[str]
    rows: list[list[str]]
    """The cells as text, without blank rows."""
    numbers: dict[str, NDArray[np.float64]]
    """The columns that were asked for. An empty cell is NaN."""
    separator: str


class _Row(NamedTuple):
    line: int
    cells: list[str]
    """Without the empty ones at its end."""
    width: int


def read_sheet(path: Path, names: Sequence[str], text: Collection[str] = ()) -> Sheet:
    """The header is the first line that has all of ``names``, in any letter case."""
    try:
        content = path.read_bytes()
        encoding = "utf-16" if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
        lines = list(io.StringIO(content.decode(encoding), newline=None))
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as CSV UTF-8") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    separators = _SEPARATORS + " " if names else _SEPARATORS
    if lines and (declared := _DECLARED_SEPARATOR.fullmatch(lines[0])):
        separators, lines[0] = declared[1], "\n"
    separator, start = (
        _header_with(names, lines, separators, path) if names else _header(lines, separators, path)
    )
    first, *body = list(_rows(lines, separator, path, start)) or [_Row(1, [], 0)]
    header = first.cells
    if len(header) > 1 or names:  # Files that were joined repeat their header.
        body = [row for row in body if row.cells != header]
    if not body:
        raise InputError(f"{path}: there are no rows below the header")
    places = [_place(header, name, path) for name in names]
    for line, cells, width in body:
        # Between spaces, an empty cell cannot be told from a missing one.
        least = len(header) if separator == " " else min(places, default=0) + 1
        if len(cells) > len(header) or width < least:
            raise InputError(f"{path}:{line}: the row has {len(cells)} cells, and the header {len(header)}")
        cells += [""] * (len(header) - len(cells))
    measures = places or [place for place, title in enumerate(header) if title.casefold() not in text]
    _check_no_units(body, measures, path)
    if not names:
        _check_one_header(body, measures, lines, path)
    marks = _decimal_marks([row.cells[place] for place in places for row in body], separator)
    numbers = {
        name: np.array([_number(row.cells[place], marks, f"{path}:{row.line}: {name}") for row in body])
        for name, place in zip(names, places, strict=True)
    }
    titles = [names[places.index(n)] if n in places else title for n, title in enumerate(header)]
    if titles.count("") > 1:
        titles = [title or f"column {n}" for n, title in enumerate(titles, 1)]
    return Sheet(titles, [row.cells for row in body], numbers, separator)


def read_table(path: str | Path, text: Collection[str] = ()) -> Table:
    """Every column of a CSV file. One that holds only plain numbers gives numbers; an empty cell is None.

    ``text`` has the lower-case titles of columns that hold names, even if those look like numbers.

    >>> _ = Path("apples.csv").write_text("id,grams\\n7,182.5\\n")
    >>> read_table("apples.csv", text=["id"]).rows
    [{'id': '7', 'grams': 182.5}]
    """
    sheet, columns = read_sheet(Path(path), (), text), {}
    for name in sheet.header:
        place = _place(sheet.header, name, Path(path))
        cells = [row[place] for row in sheet.rows]
        if name.casefold() in text:
            columns[name] = [cell or None for cell in cells]
        elif name or any(cells):
            columns[name] = _typed(cells, sheet.separator)
    return Table(dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True))


def _rows(lines: Sequence[str], separator: str, path: Path, start: int = 1) -> Iterator[_Row]:
    """The rows that have something in them, from the line ``start`` on."""
    reader = csv.reader(lines[start - 1 :], delimiter=separator, skipinitialspace=True, strict=True)
    line = start
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield _Row(line, cells, len(row))
            line = start + reader.line_num
    except csv.Error as error:
        raise InputError(
            f"{path}:{line}: a quote in line {line} is not closed at the end of its cell ({error}); "
            'close it, and write a quote inside a cell as ""'
        ) from None


def _top_rows(lines: Sequence[str], separator: str, path: Path) -> list[_Row]:
    """The first rows, as far as they can be read with this separator."""
    rows = []
    with suppress(InputError):
        for row in islice(_rows(lines, separator, path), _HEADER_WITHIN):
            rows.append(row)
    return rows


def _header_with(names: Sequence[str], lines: Sequence[str], separators: str, path: Path) -> tuple[str, int]:
    """The separator and the line that give a column for each name."""
    wanted = {name.casefold() for name in names}
    candidates = [
        (wanted - {cell.casefold() for cell in row.cells}, row, separator)
        for separator in separators
        for row in _top_rows(lines, separator, path)
    ]
    missing, header, separator = min(
        candidates, key=lambda c: (len(c[0]), c[1].line), default=(wanted, _Row(1, [], 0), "")
    )
    if missing:
        listed = ", ".join(repr(name) for name in names if name.casefold() in missing)
        raise InputError(f"{path}: no column is headed {listed}; the header must name every input")
    # A lone column has no separator to find, and its commas can only be decimal.
    if header.width == 1 and len(separators) > 1 and any("," in line for line in lines[header.line :]):
        separator = ";"
    return separator, header.line


def _header(lines: Sequence[str], separators: str, path: Path) -> tuple[str, int]:
    """The separator that parts a header and every row below it soonest, and that header's line."""
    tables: dict[str, list[_Row]] = {}
    parts_first_row = []
    top = {separator: _top_rows(lines, separator, path) for separator in separators}
    for separator, rows in top.items():
        start = next((n for n, row in enumerate(rows) if len(row.cells) > 1), len(rows))
        table = rows[start:]
        if table and start == 0:
            parts_first_row.append(separator)
        is_table = len(table) > 1 and not any(map(_is_number, table[0].cells[:1] if start else []))
        if is_table and all(row.width > 1 and len(row.cells) <= len(table[0].cells) for row in table):
            tables[separator] = table
    soonest = min((table[0].line for table in tables.values()), default=None)
    fitting = [s for s, table in tables.items() if table[0].line == soonest] or parts_first_row
    if len(fitting) > 1:
        raise InputError(
            f"{path}: its cells could be parted by {' or by '.join(map(repr, fitting))}; "
            f"say which in a first line such as sep={fitting[-1]}"
        )
    if not fitting:  # One column, in which a comma is decimal if it stands in a number.
        rows = top[separators[0]][1:]
        if [row.line for row in rows[:2]] == [3, 4] and lines[0].strip():
            raise InputError(
                f"{path}:1: this may be a title or the header; remove it, or the empty line below it"
            )
        decimal = len(separators) > 1 and all(
            len(r.cells) == 1 or _is_number(",".join(r.cells)) for r in rows
        )
        has_commas = any(len(row.cells) > 1 for row in rows)
        return ";" if decimal and has_commas else separators[0], 1
    (separator,) = fitting
    if separator not in tables or separator in parts_first_row:
        return separator, 1
    header, *body = tables[separator]
    title = [row for row in top[separator] if row.line < header.line][-1]
    set_off = title.width > 1 or title.line < header.line - 1 or len(separators) == 1
    if not set_off and not any(_is_number(cell) for row in body for cell in row.cells):
        raise InputError(
            f"{path}:{header.line}: this may be a header below a title, or a row of a single column; "
            f"put an empty line below the title, or quotes around cells with {separator!r}"
        )
    return separator, header.line


def _check_no_units(body: Sequence[_Row], places: Sequence[int], path: Path) -> None:
    """Units below the header would be taken for missing values, or would turn numbers into text."""
    first, *others = body
    if any(_is_number(first.cells[place]) for place in places):
        return
    for place in places:
        unit, below = first.cells[place], [row.cells[place] for row in others]
        known = [cell for cell in below if cell.casefold() not in _MISSING]
        is_unit = unit == "-" or unit.casefold() not in _MISSING
        if is_unit and unit not in below and known and all(map(_is_number, known)):
            raise InputError(
                f"{path}:{first.line}: {unit!r} stands above numbers, so this looks like a row of units; "
                "remove the row, or leave the cell empty if its value is missing"
            )


def _check_one_header(body: Sequence[_Row], places: Sequence[int], lines: Sequence[str], path: Path) -> None:
    """Notes above a table can be as wide as the table, and would be taken for its header and first rows."""
    for place in places:
        cells = [row.cells[place] for row in body]
        words = (n for n in reversed(range(len(cells))) if not _is_number_or_missing(cells[n]))
        last = next(words, None)
        if last is None or any(map(_is_number, body[last].cells)) or cells.count(cells[last]) > 1:
            continue
        numbers_below = sum(map(_is_number, cells[last + 1 :]))
        is_set_off = not lines[body[last].line - 2].strip(_SEPARATORS + " \n")
        ends_notes = numbers_below > last and not any(map(_is_number, cells[:last]))
        if numbers_below and (is_set_off or ends_notes):
            raise InputError(
                f"{path}:{body[last].line}: {cells[last]!r} stands above numbers, so this may be the header; "
                "remove the lines above it, or else this row"
            )


def _is_number_or_missing(text: str) -> bool:
    return _is_number(text) or text.casefold() in _MISSING


def _place(header: list[str], name: str, path: Path) -> int:
    places = [n for n, title in enumerate(header) if title == name]
    places = places or [n for n, title in enumerate(header) if title.casefold() == name.casefold()]
    if len(places) > 1:
        raise InputError(f"{path}: {len(places)} columns are headed {name!r}; keep one")
    return places[0]


def _typed(cells: list[str], separator: str) -> list[Any]:
    """Numbers, if every cell that is not missing is one and no digit is lost; otherwise text."""
    known = [cell for cell in cells if cell.casefold() not in _MISSING]
    whole = [cell for cell in known if _WHOLE.fullmatch(cell)]
    values: dict[str, Any] = {cell: cell for cell in cells if cell}
    if known and not any(map(_CODE.match, known)):
        if len(whole) == len(known):
            values = {cell: int(cell) for cell in whole}
        elif all(float(cell) == int(cell) for cell in whole):
            marks = _decimal_marks(known, separator)
            with suppress(InputError):
                values = {cell: _number(cell, marks, "") for cell in known}
    elif all(cell.casefold() in ("", "nan") for cell in cells):
        values = {}
    return [values.get(cell) for cell in cells]


def _decimal_marks(texts: list[str], separator: str) -> set[str]:
    marks = {mark for mark in ".," if any(mark in text and not _GROUPED.fullmatch(text) for text in texts)}
    # Where nothing else tells, a point is decimal unless the separator suggests a decimal comma.
    return marks or (set() if separator == ";" else {"."})


def _plain(text: str) -> str:
    """As ``float`` takes it, which would also take 1_000."""
    return text.replace("_", " ").replace(",", ".").replace("\N{MINUS SIGN}", "-")


def _is_number(text: str) -> bool:
    try:
        return not np.isnan(float(_plain(text)))
    except ValueError:
        return False


def _number(text: str, decimal_marks: set[str], where: str) -> float:
    if _GROUPED.fullmatch(text) and decimal_marks != {text[-4]}:
        raise InputError(
            f"{where} is {text!r}, whose {text[-4]!r} may group thousands; write it without grouping"
        )
    try:
        return float(_plain(text))
    except ValueError:
        if text.casefold() in _MISSING:
            return np.nan
        raise InputError(f"{where} is {text!r}, which is not a plain number") from None
