"""Reading a CSV file, as spreadsheets and people save it. Every command and step reads tables here.

A str for each cell would take several times the memory of the file, so cells are held joined, in blocks.
"""

import codecs
import csv
import io
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import chain, compress, islice, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sfumato.errors import InputError, unknown
from sfumato.tables import Column, Table, column_of, loosely, masked, places_of

_SEPARATORS = ",;\t|"
_DECLARED_SEPARATOR = re.compile(r"sep=(.)\s*", re.IGNORECASE)  # Excel's optional first line
_HEADER_WITHIN = 100
_MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_WHOLE = re.compile(r"[-+]?[0-9]{1,400}")
_TEXT = np.dtypes.StringDType(na_object=None)
_EXACT_IN_FLOAT = 2**53
# More rows than this at once would set off Python's collector of cycles, again and again.
_ROWS_A_BLOCK = 256
# What comes before each cell of a block. Reading turns every line ending into \n, so no cell holds one.
_BEFORE = "\r"
_CODE = re.compile(r"\r0\d")


class _Row(NamedTuple):
    line: int
    cells: list[str]
    """Without the empty ones at its end."""
    width: int


class _File:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._content = path.read_bytes()
            is_wide = self._content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            self._encoding = "utf-16" if is_wide else "utf-8-sig"
            self._content.decode(self._encoding)
        except UnicodeDecodeError:
            raise InputError(f"{path}: not UTF-8 text; save it as CSV UTF-8") from None
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None
        declared = _DECLARED_SEPARATOR.fullmatch(next(self._lines(), ""))
        self.separator = declared[1] if declared else None
        """If its first line declares one."""

    def _lines(self) -> Iterator[str]:
        return io.TextIOWrapper(io.BytesIO(self._content), self._encoding)

    def lines(self, start: int = 1) -> Iterator[str]:
        lines = chain(["\n"], islice(self._lines(), 1, None)) if self.separator else self._lines()
        return islice(lines, start - 1, None)

    def line(self, number: int) -> str:
        return next(self.lines(number), "")

    def records(self, separator: str, start: int) -> Any:
        return csv.reader(self.lines(start), delimiter=separator, skipinitialspace=True, strict=True)


class Cells:
    """The text of one column."""

    def __init__(self) -> None:
        self.blocks: list[str] = []

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(map(_cells_in, self.blocks))

    def __reversed__(self) -> Iterator[str]:
        return chain.from_iterable(_cells_in(block)[::-1] for block in reversed(self.blocks))

    def __getitem__(self, row: int) -> str:
        return next(islice(self, row, None))

    def holding(self, mark: str) -> Iterator[str]:
        return (cell for block in self.blocks if mark in block for cell in _cells_in(block) if mark in cell)

    def text(self, empty: str | None = "") -> Column:
        column, done = np.empty(sum(block.count(_BEFORE) for block in self.blocks), _TEXT), 0
        for cells in map(_cells_in, self.blocks):
            shown: Any = [cell or empty for cell in cells] if "" in cells else cells
            column[done : done + len(cells)] = shown
            done += len(cells)
        return column


class Sheet:
    """A file's header and its rows that are not blank.

    The header is the first line that has all of ``names``, in any letter case. ``text`` has the lower-case
    titles of columns that hold names.
    """

    def __init__(self, path: Path, names: Sequence[str], text: Collection[str] = ()) -> None:
        self.path, self._file = path, (file := _File(path))
        separators = file.separator or (_SEPARATORS + " " if names else _SEPARATORS)
        self.separator, start = _header_with(names, file, separators) if names else _header(file, separators)
        self._first = next(_rows(file, self.separator, start), _Row(1, [], 0))
        header = self._first.cells
        places = [_place(header, name, path) for name in names]
        self.columns = [Cells() for _ in header]
        # Between spaces, an empty cell cannot be told from a missing one.
        least = len(header) if self.separator == " " else min(places, default=0) + 1
        self._records = self._read_body(least, repeats_header=len(header) > 1 or bool(names))
        if not len(self):
            raise InputError(f"{path}: there are no rows below the header")
        _check_no_units(self, places or [n for n, title in enumerate(header) if title.casefold() not in text])
        marks = _decimal_marks([self.columns[place] for place in places], self.separator)
        self.numbers: dict[str, NDArray[np.float64]] = {}
        """The columns that were asked for. An empty cell is NaN."""
        for name, place in zip(names, places, strict=True):
            if all(cell.casefold() in ("true", "false") for cell in self.columns[place]):
                self.numbers[name] = np.array(
                    [cell.casefold() == "true" for cell in self.columns[place]], float
                )
                continue
            try:
                self.numbers[name] = _numbers(self.columns[place], marks)
            except _NotPlain as fault:
                line = self.line_of(list(self.columns[place]).index(fault.cell))
                raise InputError(f"{path}:{line}: {name} is {fault.cell!r}, {fault.cause}") from None
        self.header = list(header)
        for name, place in zip(names, places, strict=True):
            if name.casefold() == header[place].casefold():
                self.header[place] = name
        if self.header.count("") > 1:
            self.header = [title or f"column {n}" for n, title in enumerate(self.header, 1)]

    def __len__(self) -> int:
        return len(self._records)

    def _read_body(self, least: int, repeats_header: bool) -> NDArray[np.intp]:
        """Fill the columns. Returns the place of each row among the records, of which the header is 0."""
        header, kept, done = self._first.cells, [np.empty(0, np.intp)], 1
        records = islice(self._file.records(self.separator, self._first.line), 1, None)
        while header and (rows := self._next_rows(records)):
            count, widths = len(rows), set(map(len, rows))
            columns = [list(map(str.strip, cells)) for cells in zip_longest(*rows, header, fillvalue="")]
            for cells in columns:
                cells.pop()  # The header stood there so that no column is lacking.
            keep = np.ones(count, bool)
            # Only a row that begins so can be blank, or be the header of a file that was joined on.
            for start in {"", header[0]}.intersection(columns[0]):
                for row in (n for n, cell in enumerate(columns[0]) if cell == start):
                    cells = _trimmed(rows[row])
                    keep[row] = bool(cells) and not (repeats_header and cells == header)
            if min(widths) < least or any(map(any, columns[len(header) :])):
                self._check_widths(rows, keep, done, least)
            if keep.any():
                for column, cells in zip(self.columns, columns, strict=False):
                    column.blocks.append(_BEFORE + _BEFORE.join(compress(cells, keep.tobytes())))
            kept.append(keep.nonzero()[0] + done)
            done += count
        return np.concatenate(kept)

    def _next_rows(self, records: Iterator[list[str]]) -> list[list[str]]:
        try:
            return list(islice(records, _ROWS_A_BLOCK))
        except csv.Error:
            for _ in _rows(self._file, self.separator, self._first.line):
                pass  # It meets the same fault, and knows the line.
            raise

    def _check_widths(self, rows: list[list[str]], keep: NDArray[np.bool_], done: int, least: int) -> None:
        wanted = len(self._first.cells)
        for row in keep.nonzero()[0].tolist():
            if (found := len(_trimmed(rows[row]))) > wanted or len(rows[row]) < least:
                line = self._line_of_record(done + row)
                raise InputError(f"{self.path}:{line}: the row has {found} cells, and the header {wanted}")

    def line_of(self, row: int) -> int:
        return self._line_of_record(self._records[row])

    def _line_of_record(self, record: int) -> int:
        """Found by reading again, since it is seldom wanted."""
        records = self._file.records(self.separator, self._first.line)
        next(islice(records, record - 1, None))
        return self._first.line + int(records.line_num)

    def is_set_off(self, row: int) -> bool:
        return not self._file.line(self.line_of(row) - 1).strip(_SEPARATORS + " \n")


def read_table(path: str | Path, text: Collection[str] = ()) -> Table:
    """Every column of a CSV file. One that holds only plain numbers gives numbers; an empty cell is None.

    ``text`` has the lower-case titles of columns that hold names, even if those look like numbers.

    >>> _ = Path("apples.csv").write_text("id,grams\\n7,182.5\\n")
    >>> read_table("apples.csv", text=["id"]).rows
    [{'id': '7', 'grams': 182.5}]
    """
    sheet, columns = Sheet(Path(path), (), text), {}
    for name, cells in zip(sheet.header, sheet.columns, strict=True):
        _place(sheet.header, name, sheet.path)
        if name.casefold() in text:
            columns[name] = cells.text(empty=None)
        elif (numbers := _typed(cells, sheet.separator)) is None:
            _check_one_header(sheet, cells)
            columns[name] = cells.text(empty=None)
        elif name or any(cells):
            columns[name] = numbers
    return Table(columns)


def _cells_in(block: str) -> list[str]:
    return block[1:].split(_BEFORE)


def _trimmed(row: list[str]) -> list[str]:
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _rows(file: _File, separator: str, start: int = 1) -> Iterator[_Row]:
    """The rows that have something in them, from the line ``start`` on."""
    reader, path, line = file.records(separator, start), file.path, start
    try:
        for row in reader:
            if cells := _trimmed(row):
                yield _Row(line, cells, len(row))
            line = start + reader.line_num
    except csv.Error as error:
        raise InputError(
            f"{path}:{line}: a quote in line {line} is not closed at the end of its cell ({error}); "
            'close it, and write a quote inside a cell as ""'
        ) from None


def _top_rows(file: _File, separator: str) -> list[_Row]:
    """The first rows, as far as they can be read with this separator."""
    rows = []
    with suppress(InputError):
        for row in islice(_rows(file, separator), _HEADER_WITHIN):
            rows.append(row)
    return rows


def _header_with(names: Sequence[str], file: _File, separators: str) -> tuple[str, int]:
    """The separator and the line that give a column for each name."""
    wanted = {loosely(name) for name in names}
    candidates = [
        (wanted - set(map(loosely, row.cells)), row, separator)
        for separator in separators
        for row in _top_rows(file, separator)
    ]
    missing, header, separator = min(
        candidates, key=lambda c: (len(c[0]), c[1].line), default=(wanted, _Row(1, [], 0), "")
    )
    if missing:
        lacking = [name for name in names if loosely(name) in missing]
        _, is_close, nearest = unknown("column", lacking[0], header.cells).partition("did you mean")
        fix = is_close + nearest if is_close else "the header must name every input"
        raise InputError(f"{file.path}: no column is headed {', '.join(map(repr, lacking))}; {fix}")
    # A lone column has no separator to find, and its commas can only be decimal.
    if header.width == 1 and len(separators) > 1 and any("," in line for line in file.lines(header.line + 1)):
        separator = ";"
    return separator, header.line


def _header(file: _File, separators: str) -> tuple[str, int]:
    """The separator that parts a header and every row below it soonest, and that header's line."""
    tables: dict[str, list[_Row]] = {}
    path, parts_first_row = file.path, []
    top = {separator: _top_rows(file, separator) for separator in separators}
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
        if [row.line for row in rows[:2]] == [3, 4] and file.line(1).strip():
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


def _check_no_units(sheet: Sheet, places: Sequence[int]) -> None:
    """Units below the header would be taken for missing values, or would turn numbers into text."""
    columns = [sheet.columns[place] for place in places]
    if any(_is_number(cells[0]) for cells in columns):
        return
    for cells in columns:
        unit = cells[0]
        if unit != "-" and unit.casefold() in _MISSING:
            continue
        if all(cell != unit and _is_number_or_missing(cell) for cell in islice(cells, 1, None)) and any(
            map(_is_number, cells)
        ):
            raise InputError(
                f"{sheet.path}:{sheet.line_of(0)}: {unit!r} stands above numbers, so this looks like "
                "a row of units; remove the row, or leave the cell empty if its value is missing"
            )


def _check_one_header(sheet: Sheet, cells: Cells) -> None:
    """Notes above a table can be as wide as the table, and would be taken for its header and first rows."""
    last, numbers_below = len(sheet), 0
    for word in reversed(cells):
        last -= 1
        if _is_number(word):
            numbers_below += 1
        elif word.casefold() not in _MISSING:
            break
    else:
        return
    if not numbers_below or any(_is_number(other[last]) for other in sheet.columns):
        return
    ends_notes = numbers_below > last and not any(map(_is_number, islice(cells, last)))
    if word not in islice(cells, last) and (ends_notes or sheet.is_set_off(last)):
        raise InputError(
            f"{sheet.path}:{sheet.line_of(last)}: {word!r} stands above numbers, so this may be the header; "
            "remove the lines above it, or else this row"
        )


def _is_number_or_missing(text: str) -> bool:
    return _is_number(text) or text.casefold() in _MISSING


def _place(header: list[str], name: str, path: Path) -> int:
    places = places_of(name, header)
    if len(places) > 1:
        raise InputError(f"{path}: {len(places)} columns are headed {name!r}; keep one")
    return places[0]


def _typed(cells: Cells, separator: str) -> Column | None:
    """Numbers, if every cell that is not missing is one and no digit is lost."""
    if any("_" in block or _CODE.search(block) for block in cells.blocks):
        return None
    try:
        numbers = _numbers(cells, _decimal_marks([cells], separator))
    except _NotPlain:
        return None
    is_known = ~np.isnan(numbers)
    if not is_known.any() and not all(cell.casefold() in ("", "nan") for cell in cells):
        return None
    is_large = np.abs(numbers) >= _EXACT_IN_FLOAT
    if is_known.any() and all(map(_WHOLE.fullmatch, compress(cells, is_known.tobytes()))):
        if is_large.any():
            return column_of(
                [int(cell) if known else None for cell, known in zip(cells, is_known, strict=True)]
            )
        numbers = np.where(is_known, numbers, 0).astype(np.int64)
    elif is_large.any():
        whole = filter(_WHOLE.fullmatch, compress(cells, is_large.tobytes()))
        if any(float(cell) != int(cell) for cell in whole):
            return None
    return masked(numbers, ~is_known)


def _decimal_marks(columns: Sequence[Cells], separator: str) -> set[str]:
    marks = {
        mark for mark in ".," for cells in columns if not all(map(_GROUPED.fullmatch, cells.holding(mark)))
    }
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


class _NotPlain(Exception):
    def __init__(self, cell: str, cause: str) -> None:
        self.cell, self.cause = cell, cause


def _numbers(cells: Cells, decimal_marks: set[str]) -> NDArray[np.float64]:
    """A missing cell is NaN."""
    parts = []
    for block in cells.blocks:
        values: list[float] = []
        texts = _cells_in(_plain(block))
        rest = map(float, texts)
        while len(values) < len(texts):
            try:
                values.extend(rest)  # It keeps those that came before a failure, and goes on after it.
            except ValueError:
                values.append(np.nan)
        parts.append(numbers := np.array(values))
        if (gaps := np.isnan(numbers)).any():
            for cell in compress(_cells_in(block), gaps.tobytes()):
                if cell.casefold() not in (*_MISSING, "-nan", "+nan"):
                    raise _NotPlain(cell, "which is not a plain number")
    for mark in ".,":
        if decimal_marks != {mark} and (cell := next(filter(_GROUPED.fullmatch, cells.holding(mark)), "")):
            raise _NotPlain(cell, f"whose {mark!r} may group thousands; write it without grouping")
    return np.concatenate(parts)
