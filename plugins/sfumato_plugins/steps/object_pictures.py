"""From a table of objects back to pictures: the labels that are left, overlays and the report."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from sfumato import Image, Images, ImageStep, OutputPath, Result, Step, Table, UsageError, about
from sfumato.images import as_labels
from sfumato.objects import Crops, Outlines, Palette, units_of, write_report
from sfumato_plugins.steps.object_tables import Grade, WithGrades, measures_in, rows_of_each, summary

_EXAMPLES = 4
_MOST_WORDS = 12
_OVERLAYS = 6

Examples = list[tuple[str, str, NDArray[np.intp]]]
"""Each has a title, the column by which its objects were chosen, and their rows."""


class _Kept(ImageStep):
    numbers: list[int]

    @property
    def halo(self) -> int:
        return 0

    def apply(self, labels: Image) -> Image:
        numbers = np.asarray(as_labels(labels))
        return as_labels(numbers * np.isin(numbers, self.numbers))


def _is_measured(images: Images, measured: Table) -> NDArray[np.bool_]:
    """A table has no rows for an image that failed, which must not pass for one with no objects."""
    return np.array([len(own) > 0 for own in rows_of_each(images.names, measured)], bool)


def _only_measured(images: Images, measured: Table) -> Images:
    return images.select(np.flatnonzero(_is_measured(images, measured)).tolist())


class KeepObjects(Step):
    """Its inputs: labels, a table of objects, and ``STEP.images`` of the step that measured them."""

    keeps_names = True

    def run(self, labels: Images, objects: Table, measured: Table) -> Images:
        labels, numbers = _only_measured(labels, measured), objects.array("label")
        return labels.each(
            [_Kept(numbers=numbers[own].tolist()) for own in rows_of_each(labels.names, objects)]
        )


class _InColours(WithGrades):
    colour: Annotated[str, about("The column to colour by. Default: the first grade, or else area.")] = ""

    def palette_of(self, objects: Table) -> tuple[str, Palette]:
        grades = self.grades_in(objects)
        column = grades[0].column if grades else "area"
        if self.colour:
            column = objects.title_for(self.colour)
        words = [str(word) for grade in grades if grade.column == column for word in grade.words]
        return column, Palette(objects.array(column), words)

    def outlined(self, images: Images, labels: Images, objects: Table, side: int) -> Images:
        (title, palette), numbers = self.palette_of(objects), objects.array("label")
        if units := units_of(objects, title):
            title += f" ({' or '.join(units)})"
        shared: dict[str, Any] = {"title": title, "legend": palette.legend, "side": side}
        steps = [
            Outlines(numbers=numbers[own].tolist(), colours=palette.colours[own].tolist(), **shared)
            for own in rows_of_each(images.names, objects)
        ]
        return images.each(steps, labels)


class OutlineObjects(_InColours):
    """Its inputs: pictures, labels, a table of objects, and ``STEP.images`` of the step that measured."""

    keeps_names = True

    side: Annotated[int, about("A larger picture is shrunk to fit this many pixels.", ge=64)] = 2048

    def run(self, images: Images, labels: Images, objects: Table, measured: Table) -> Images:
        images, labels = _only_measured(images, measured).paired(labels)
        return self.outlined(images, labels, objects, self.side)


class ReportObjects(_InColours):
    """Its inputs: pictures, labels, a table of objects, and ``STEP.images`` of the step that measured."""

    always_runs = True  # It names the unreadable files, which are in no key.

    path: Annotated[OutputPath, about("An .html file.", examples=["report.html"])]

    def prepare(self) -> None:
        super().prepare()
        if not self.path.lower().endswith(".html"):
            raise UsageError(f"{self.path}: the name of a report must end in .html")

    def run(self, images: Images, labels: Images, objects: Table, measured: Table, *, folder: Path) -> Result:
        images, labels = images.paired(labels)
        grades, (_, palette) = self.grades_in(objects), self.palette_of(objects)
        is_measured = _is_measured(images, measured)
        good = np.flatnonzero(is_measured)
        shown = good[:: max(1, len(good) // _OVERLAYS)][:_OVERLAYS].tolist()
        overlays = self.outlined(images, labels, objects, side=1024).select(shown)
        folders = summary(objects, measured, grades, "folder")
        parts = {
            "image_count": len(measured),
            "failed": [*images.unreadable, *map(_caption, images.names.select(~is_measured))],
            "tables": {
                "By folder": _counts(folders),
                "By image": _counts(summary(objects, measured, grades, "image")),
            },
            "crops": _crops(images, labels, objects, list(_examples(objects, grades)), palette),
            "overlays": [(_caption({"file": f.relative, "page": f.page}), image) for f, image in overlays],
        }
        write_report(page := folder / "report.html", objects, self._plotted(objects), palette, parts)
        return Result(files={"report": page})

    def _plotted(self, objects: Table) -> list[str]:
        """What the rules read, and the measures that say most."""
        inputs = [objects.title_for(name) for name in self.system.input_names] if self.system else []
        usual = ("area", "equivalent_diameter", "eccentricity", "solidity", "intensity_mean")
        measures = [
            name for name in measures_in(objects) if name.startswith(usual) or name.endswith("_degree")
        ]
        return list(dict.fromkeys([*inputs, *measures]))


def _counts(table: Table) -> Table:
    arrays = table.arrays.items()
    return Table(
        {name: cells for name, cells in arrays if name == "mean_area" or not name.startswith("mean_")}
    )


def _caption(image: dict[str, Any]) -> str:
    return str(image["file"]) if image.get("page") is None else f"{image['file']}, page {image['page']}"


def _examples(objects: Table, grades: list[Grade]) -> Iterator[tuple[str, str, NDArray[np.intp]]]:
    def ends(rows: NDArray[np.intp], column: str, *titles: str) -> Examples:
        rows = rows[np.argsort(-objects.array(column)[rows], kind="stable")]
        count = min(_EXAMPLES, (len(rows) + 1) // 2)
        return [(titles[0], column, rows[:count]), (titles[1], column, rows[count:][::-1][:count])]

    if not grades and "area" in objects.columns:
        yield from ends(np.arange(len(objects)), "area", "Largest", "Smallest")
    for grade in grades:
        words, degree = np.array(objects[grade.column], object), f"{grade.name}_degree"
        for word in grade.words[:_MOST_WORDS]:
            title = f"{grade.name} is {word}"
            yield from ends(
                np.flatnonzero(words == word), degree, f"{title}: most certain", f"{title}: least certain"
            )
        yield f"{grade.name} undecided", degree, np.flatnonzero([word is None for word in words])[:_EXAMPLES]


def _crops(
    images: Images, labels: Images, objects: Table, examples: Examples, palette: Palette
) -> list[tuple[str, list[tuple[str, Image]]]]:
    """Only the images that hold an example are read, each of them once."""
    wanted = [row for _, _, rows in examples for row in rows]
    chosen = [own[np.isin(own, wanted)] for own in rows_of_each(images.names, objects)]
    places = [place for place, own in enumerate(chosen) if len(own)]
    numbers = objects.array("label")
    boxes = np.stack([objects.array(f"bbox-{side}") for side in range(4)], axis=1)
    steps = [
        Crops(numbers=numbers[own].tolist(), colours=palette.colours[own].tolist(), boxes=boxes[own].tolist())
        for own in map(chosen.__getitem__, places)
    ]
    strips = images.select(places).each(steps, labels.select(places))
    rows_in = {file: chosen[place] for file, place in zip(strips.files, places, strict=True)}
    crops: dict[int, Image] = {}
    for file, strip in strips:
        crops |= zip(rows_in[file].tolist(), np.split(np.asarray(strip), len(rows_in[file])), strict=True)
    sections = []
    for title, column, rows in examples:
        pictures = [
            (f"{cells[column]:.4g} · {_caption(cells)} #{cells['label']}", crops[row])
            for row, cells in zip(rows.tolist(), objects.select(rows), strict=True)
            if row in crops
        ]
        if pictures:
            sections.append((title, pictures))
    return sections
