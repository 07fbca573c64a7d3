"""Grading, filtering and summarising a table of objects."""

import math
import operator
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sfumato import FuzzySystem, InputError, OutputPath, Result, Step, Table, UsageError, about
from sfumato.objects import check_one_unit
from sfumato_plugins.steps.tables import Infer, check_name, saved

_CONDITION = re.compile(r"(.+?)(?:\s*(<=|>=|!=|==|=|<|>)\s*|\s+(is\s+not|is)\s+)([^<>=].*)", re.IGNORECASE)
_ORDERS: dict[str, Callable[..., Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_QUOTES = "\"'"
_TRUTHS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_NEGATIONS = ("!=", "is not")
# These say which object it is, or where; and angles have no plain mean.
_NOT_MEASURES = re.compile(r"label|parent|page|time|depth|orientation|(bbox|centroid)-\d")


class Grade(NamedTuple):
    """An output of a rule base, as it stands in a table."""

    name: str
    column: str
    words: list[str]


class WithGrades(Step):
    rules: Annotated[str, about("The rule base that grades them, which knows every word.")] = ""

    def prepare(self) -> None:
        self.system  # noqa: B018

    @cached_property
    def system(self) -> FuzzySystem | None:
        return self.engine.fuzzy_system(self.rules) if self.rules else None

    def grades_in(self, table: Table) -> list[Grade]:
        outputs = self.system.outputs if self.system else ()
        terms = {output.name: [term.name for term in output.terms] for output in outputs}
        grades, columns = [], table.columns
        for name in (column.removesuffix("_rule") for column in columns if column.endswith("_rule")):
            column = f"{name}_term" if f"{name}_term" in columns else name
            if {column, f"{name}_degree"} <= set(columns):
                found = sorted({word for word in table[column] if word is not None}, key=str)
                grades.append(Grade(name, column, list(dict.fromkeys([*terms.get(name, []), *found]))))
        return grades


class GradeObjects(WithGrades):
    """Every output gives its word, NAME_degree and NAME_rule. Without rules, the table stays as it is."""

    def run(self, table: Table) -> Table:
        if not self.rules:
            return table
        return self.engine.configure(Infer, {"rules": self.rules, "words": True}, "infer").run(table)


class FilterRows(WithGrades):
    """A condition is a column, then <, <=, >, >=, is or is not, then a number, a word, true or false."""

    where: Annotated[
        tuple[str, ...], about("Conditions that must all hold, such as 'area > 50' or 'grade is ripe'.")
    ] = ()

    def prepare(self) -> None:
        super().prepare()
        self.conditions  # noqa: B018

    @cached_property
    def conditions(self) -> list[tuple[str, str, str]]:
        conditions = []
        for text in self.where:
            if not (match := _CONDITION.fullmatch(text.strip())):
                raise UsageError(f"{text!r} is not a condition such as 'area > 50' or 'grade is ripe'")
            relation = " ".join((match[2] or match[3]).lower().split())
            name, value = match[1].strip(_QUOTES), match[4].strip(_QUOTES)
            if relation in _ORDERS:
                _number(value, name)
            else:
                self._check_word(name, value)
            conditions.append((name, relation, value))
        return conditions

    def _check_word(self, name: str, value: str) -> None:
        for output in self.system.outputs if self.system else ():
            words = [term.name for term in output.terms]
            if name in (output.name, f"{output.name}_term") and value not in words:
                raise UsageError(f"{name} is never {value!r}; its words are: {', '.join(words)}")

    def run(self, table: Table) -> Table:
        kept = np.ones(len(table), bool)
        for condition in self.conditions if len(table) else ():
            check_one_unit(table, table.title_for(condition[0]))
            kept &= self._holds(table, *condition)
        return table.select(kept)

    def _holds(self, table: Table, name: str, relation: str, value: str) -> NDArray[np.bool_]:
        column = table.title_for(name)
        grade = next((grade for grade in self.grades_in(table) if column in (grade.name, grade.column)), None)
        cells = table.array(column)
        if relation in _ORDERS:
            if cells.dtype == object:
                raise InputError(f"the column {column!r} holds words; compare it with 'is' or 'is not'")
            return np.asarray(_ORDERS[relation](cells, _number(value, column)))
        self._check_word(column, value)  # Its name may have been spelt loosely.
        if grade or cells.dtype == object:
            same = np.array([str(cell) == value for cell in table[grade.column if grade else column]], bool)
        else:
            same = cells == _number(value, column)
        return ~same if relation in _NEGATIONS else same


def _number(text: str, column: str) -> float:
    with suppress(ValueError):
        if not math.isnan(number := float(_TRUTHS.get(text.lower(), text))):
            return number
    raise UsageError(f"compare {column} with one number, true or false, not with {text!r}")


def measures_in(objects: Table) -> list[str]:
    numeric = [name for name in objects.columns if objects.array(name).dtype.kind in "iuf"]
    return [name for name in numeric if not _NOT_MEASURES.fullmatch(name)]


def rows_of_each(images: Table, objects: Table) -> list[NDArray[np.intp]]:
    """For each image, the positions of its objects."""

    def names(table: Table) -> list[tuple[str, int | None]]:
        pages = table["page"] if "page" in table.columns else [None] * len(table)
        return list(zip(table["file"], pages, strict=True))

    found: dict[tuple[str, int | None], list[int]] = {}
    for position, name in enumerate(names(objects)):
        found.setdefault(name, []).append(position)
    return [np.array(found.get(name, []), np.intp) for name in names(images)]


def summary(objects: Table, images: Table, grades: Sequence[Grade], by: str) -> Table:
    groups = list(zip(images.rows, rows_of_each(images, objects), strict=True))
    if by == "folder":
        folders: dict[str, list[NDArray[np.intp]]] = {}
        for image, own in groups:
            folders.setdefault(str(Path(image["file"]).parent), []).append(own)
        groups = [
            ({"folder": name, "images": len(own)}, np.concatenate(own)) for name, own in folders.items()
        ]
    graded = {column for grade in grades for column in (grade.column, f"{grade.name}_degree")}
    measures = {name: objects.array(name) for name in measures_in(objects) if name not in graded}
    words = {grade.name: np.array(objects[grade.column], object) for grade in grades}
    units = objects.array("unit") if "unit" in objects.columns else np.full(len(objects), None)
    rows = []
    for names, own in groups:
        row = {**names, "count": len(own)}
        for grade in grades:
            given = words[grade.name][own].tolist()
            row |= {f"{grade.name} is {word}": given.count(word) for word in grade.words}
            row[f"{grade.name} undecided"] = given.count(None)
        used = set(units[own].tolist())
        for name, values in measures.items():
            known = values[own][~np.isnan(values[own])]
            row[f"mean_{name}"] = float(known.mean()) if len(known) and len(used) == 1 else None
        rows.append(row | {"unit": "mixed" if len(used) > 1 else next(iter(used), None)})
    return Table(rows)


class SummariseObjects(WithGrades):
    """Its inputs: the objects, and ``STEP.images`` of the step that measured them, so that none is missed."""

    by: Annotated[Literal["image", "folder"], about("What gets a row.")] = "image"
    path: Annotated[OutputPath | None, about("A .csv or .json file to write it to.")] = None

    def prepare(self) -> None:
        super().prepare()
        check_name(self.path)

    def run(self, objects: Table, images: Table, *, folder: Path) -> Result:
        table = summary(objects, images, self.grades_in(objects), self.by)
        return Result(table, files=saved(table, self.path, folder))
