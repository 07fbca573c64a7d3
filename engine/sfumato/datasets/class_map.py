"""Which values in masks are which class: as the user says, or else by a few fixed rules.

The rules give a value its meaning whatever its area, and refuse a set that they do not cover:

- 0, or else transparency, is the background.
- Black and white with soft borders are two classes, cut at half.
- Otherwise each level, colour or palette index is a class, and a class number keeps its number.
- 255 beside class numbers is void.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from itertools import combinations
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from sfumato.datasets.boundaries import dilated
from sfumato.datasets.masks import (
    CLEAR,
    COLOUR,
    MaskSurvey,
    Values,
    as_points,
    colour_value,
    interior,
    is_colour,
    listed,
    runs,
    spelled,
)
from sfumato.errors import InputError, UsageError

VOID = 255
"""The class number of pixels that are neither learned nor scored."""
MOST_CLASSES = 254
CLASS_NUMBERS = range(1, 32)
"""Levels too dark to be meant as greys."""
MOST_HARD_VALUES = 16
"""More values than this, none of which fills a region, are the shades of soft borders."""

_VOID_LEVELS = {255, 65535, -1}
_VOC_VOID = colour_value(224, 224, 192)
_NOISE = 24  # how far compression moves a flat region's value, of 255
_NEAR_WHITE = 0.75
_MOST_MIDTONES = 0.25
_BORDER_WIDTH = 6
_ANY_MARK = "background=0,object=*"
_FORMS = "a number, a range such as 1-9, #rrggbb, transparent or *, or several joined by +"

Span = tuple[int, int, Annotated[int, msgspec.Meta(ge=0, le=VOID)]]
Classes = str | Sequence[str] | Mapping[str, Any]


class ClassMap(msgspec.Struct, frozen=True):
    """What the values in masks stand for. A trained file keeps its own, to write masks like its truth.

    >>> class_map = sfumato.Predictor("roads.onnx").task_plugin.class_map
    >>> class_map.numbers(np.array([[0, 255]], np.uint8)).tolist()
    [[0, 1]]
    """

    labels: list[str]
    spans: list[Span]
    """The lowest value, the highest and their class number. The first span that fits counts."""
    soft: bool = False
    """Whether values between the spans are blends of them."""

    @classmethod
    def stored(cls, labels: Sequence[str], provenance: Mapping[str, Any], name: object) -> "ClassMap":
        try:
            class_map = msgspec.convert({**provenance["masks"], "labels": labels}, cls)
            if {number for _, _, number in class_map.spans} - {VOID} == set(range(len(labels))):
                return class_map
        except (KeyError, TypeError, msgspec.ValidationError):
            pass
        raise InputError(f"{name} has damaged metadata (the class map of its masks); export it again")

    @property
    def provenance(self) -> dict[str, Any]:
        """What ``stored`` reads."""
        return {"masks": {"spans": self.spans, "soft": self.soft}}

    @property
    def values(self) -> list[int]:
        """One value for each class."""
        typical = {number: min(max(255, low), high) for low, high, number in self.spans[::-1]}
        return [typical[number] for number in range(len(self.labels))]

    @property
    def mask_values(self) -> NDArray[Any]:
        """For each class, the level or the RGB colour that a written mask has for it."""
        values = [0 if value == CLEAR else value for value in self.values]
        if len(values) == 2 and (values[0] == values[1] or 255 < values[1] < COLOUR):
            values = [0, 255]
        levels = [value for value in values if value < COLOUR] or [0]
        deepest = 65535 if len(levels) == len(values) and max(values) < COLOUR else 255
        if len(set(values)) < len(values) or min(levels) < 0 or max(levels) > deepest:
            values = list(range(len(values)))  # no file could hold them
        if max(values) >= COLOUR:
            return as_points(values).astype(np.uint8)
        return np.array(values, np.uint8 if max(values) <= 255 else np.uint16)

    def __str__(self) -> str:
        parts = []
        for number, label in [*enumerate(self.labels), (VOID, "left out")]:
            spans = [(low, high) for low, high, own in self.spans if own == number]
            texts = [_spelled_span(*span) for span in spans if span[0] < span[1] or self[span[0]] == number]
            if len(texts) > MOST_HARD_VALUES:
                texts = [texts[0], f"{len(texts) - 1:,} other values"]
            if texts:
                parts.append(f"{' or '.join(texts)} is {label}")
        return ", ".join(parts) + ("; values between go to the nearest" if self.soft else "")

    def as_option(self) -> str:
        """What ``--classes`` would be given for it."""
        entries = []
        for number, label in [*enumerate(self.labels), (VOID, "ignore")]:
            spans = [(low, high) for low, high, own in self.spans if own == number]
            if texts := ["*" if low < high >= CLEAR else _spelled_span(low, high) for low, high in spans]:
                entries.append(f"{label}={'+'.join(dict.fromkeys(texts))}")
        return ",".join(entries)

    def __getitem__(self, value: int) -> int | None:
        """The class number of a value that a span holds."""
        return next((number for low, high, number in self.spans if low <= value <= high), None)

    def numbers(self, values: Values) -> NDArray[np.uint8]:
        """Each pixel's class number, or ``VOID``."""
        found, lengths = runs(values)
        distinct, which = np.unique(found, return_inverse=True)

        def spread(table: NDArray[Any]) -> NDArray[Any]:
            return np.repeat(table[which], lengths).reshape(values.shape)

        if not self.soft:
            table = np.full(len(distinct), -1, np.int16)
            for low, high, number in self.spans[::-1]:
                table[(low <= distinct) & (distinct <= high)] = number
            if (table < 0).any():
                raise InputError(f"it holds {spelled(int(distinct[table < 0][0]))}, but {self}")
            return spread(table.astype(np.uint8))
        centres = as_points([low for low, _, _ in self.spans])
        distances = np.stack([np.linalg.norm(as_points(distinct) - centre, axis=1) for centre in centres])
        nearest = spread(distances.argmin(axis=0).astype(np.uint8))
        if len(centres) > 2:
            sure = spread(distances.min(axis=0) <= _NOISE) & interior(nearest)
            _settle_borders(nearest, sure, values, centres)
        return np.array([number for _, _, number in self.spans], np.uint8).take(nearest)


class NamedClasses(NamedTuple):
    """What ``--classes`` says, as in "background,road" or "sky=0,tree=#008000,ignore=255".

    >>> list(NamedClasses.parse("sky=0,tree=#008000").labels)
    ['sky', 'tree']
    """

    labels: list[str]
    spans: list[Span]
    """Of every class, or else only of what is ignored."""

    @classmethod
    def parse(cls, classes: Classes | None) -> "NamedClasses":
        if isinstance(classes, Mapping):
            classes = [f"{name}={_as_text(values)}" for name, values in classes.items()]
        entries = classes.split(",") if isinstance(classes, str) else classes or []
        labels: list[str] = []
        spans: list[Span] = []
        for entry in filter(str.strip, map(str, entries)):
            name, has_values, text = map(str.strip, entry.partition("="))
            if not name or name in labels:
                raise UsageError(f"classes: {entry!r} needs a name of its own")
            number = VOID if has_values and name.casefold() == "ignore" else len(labels)
            if has_values:
                spans += [(*_parsed_span(part.strip()), number) for part in text.split("+")]
            if number != VOID:
                labels.append(name)
        valued = {number for _, _, number in spans} - {VOID}
        if 0 < len(valued) < len(labels):
            raise UsageError("classes: give the values of every class, as in sky=0,road=255, or of none")
        if len(labels) > MOST_CLASSES:
            raise UsageError(f"classes: {len(labels)} are over the limit of {MOST_CLASSES}")
        if len({span[:2] for span in spans}) < len(spans):
            raise UsageError("classes: a value is given twice")
        everything = _parsed_span("*")
        if len(labels) == 1 and labels != ["background"] and everything not in [span[:2] for span in spans]:
            labels = ["background", *labels]
            if valued:
                spans = [*((low, high, number or 1) for low, high, number in spans), (*everything, 0)]
        return cls(labels, sorted(spans, key=lambda span: span[1] - span[0]))

    @property
    def has_values(self) -> bool:
        return any(number != VOID for _, _, number in self.spans)

    def around_strokes(self, survey: MaskSurvey) -> "NamedClasses":
        """With the canvas of these strokes ignored."""
        if survey.inexact:
            raise InputError("JPEG or fractions blur the values of strokes; save them as PNG or TIFF")
        everything = (*_parsed_span("*"), VOID)
        if self.has_values:  # Only what is named was drawn.
            return NamedClasses(
                self.labels, [*(s for s in self.spans if s[:2] != everything[:2]), everything]
            )
        canvases: list[int] = [value for value in (0, 255) if value in survey.values]
        if CLEAR in survey.values:
            canvases = [CLEAR]
        if self.spans:
            canvases = []
        elif len(canvases) != 1:
            cause = "black or white may be unmarked" if canvases else "nothing is transparent, black or white"
            raise _ambiguous(survey, f"in the strokes, {cause}", f"ignore={spelled(min(survey.values))}")
        return NamedClasses(self.labels, self.spans + [(value, value, VOID) for value in canvases])


def find_class_map(survey: MaskSurvey, named: NamedClasses, strokes: bool = False) -> ClassMap:
    """The class map of a set of masks, or an error that shows the ``--classes`` to give.

    In ``strokes``, the canvas is void and no class.

    >>> dataset = sfumato.Dataset.of([np.zeros((1, 2), np.uint8)], [[[0, 255]]])
    >>> survey = sfumato.datasets.survey_truth(dataset)
    >>> list(find_class_map(survey, NamedClasses.parse("background,road")).labels)
    ['background', 'road']
    """
    if strokes:
        return _class_map_of_strokes(survey, named.around_strokes(survey))
    if named.has_values:
        return covering(survey, ClassMap(named.labels, named.spans))
    ignored = ClassMap([], named.spans)
    if ignored[CLEAR] == VOID and 0 not in survey.values and any(map(is_colour, survey.values)):
        return _class_map_of_strokes(survey, named.around_strokes(survey))
    values = {value for value in survey.values if ignored[value] is None}
    if not values:
        raise InputError(f"every value in the masks is ignored: {survey}")
    soft = has_soft_borders(survey)
    palette = {} if soft else shared_palette(survey)
    if soft:
        classes, void = [0, _white_of_soft_masks(survey)], set[int]()
    elif palette:
        void = {palette[VOID]} & values if VOID in palette else set()
        classes = _by_index({index: value for index, value in palette.items() if value in values - void})
    else:
        classes, void = _by_value(survey, values)

    numbered = bool(palette) or classes[1:] == list(range(1, len(classes)))
    if numbered:  # The names say that there are further classes, which these masks lack.
        classes += range(len(classes), len(named.labels))
    unordered = not numbered and len(classes) > 2 and any(map(is_colour, classes))
    if named.labels and (unordered or len(named.labels) != len(classes)):
        names = named.labels
        if len(names) < len(classes) and "background" not in names:
            names = ["background", *names]
        raise UsageError(
            f"classes does not say which of {listed(classes)} each name is for.\n"
            f'Give each its value, as in --classes "{classes_option(classes, void, names)}"'
        )
    labels = named.labels or ["background", "foreground"]
    if not named.labels and len(classes) != 2:
        names = [str(n) if numbered else spelled(value) for n, value in enumerate(classes)]
        labels = ["background", *(f"class {name}" for name in names[1:])]
    spans = [(value, value, number) for number, value in enumerate(classes)]
    spans += [(value, value, VOID) for value in sorted(void)]
    if soft and any(low < high for low, high, _ in named.spans):
        raise _ambiguous(survey, "a range is ignored among soft borders", _threshold(classes[1]))
    return ClassMap(labels, named.spans + spans, soft)


def _class_map_of_strokes(survey: MaskSurvey, named: NamedClasses) -> ClassMap:
    """Each value that is not ignored is a class, from the lowest."""
    given = ClassMap(named.labels, named.spans)
    is_soft = _has_shades(survey)
    if named.has_values:
        return _with_shades(given, survey) if is_soft else given
    classes = sorted(value for value in survey.values if given[value] is None)
    if is_soft:
        classes = _brush_colours(survey, classes)
    if not 2 <= len(classes) <= MOST_CLASSES:
        raise InputError(
            f"strokes need a colour or a number for each of at least two classes, the background too, and "
            f"for at most {MOST_CLASSES}; these hold {survey}"
        )
    if named.labels and (len(named.labels) != len(classes) or any(map(is_colour, classes))):
        raise UsageError(
            f"classes does not say which of {listed(classes)} each name is for.\n"
            f'Give each its value, as in --classes "{classes_option(classes, (), named.labels)}"'
        )
    labels = named.labels or [f"class_{spelled(value).lstrip('#')}" for value in classes]
    spans = [(value, value, number) for number, value in enumerate(classes)]
    if is_soft:
        return _with_shades(ClassMap(labels, [*spans, *named.spans, (*_parsed_span("*"), VOID)]), survey)
    return ClassMap(labels, spans + named.spans)


def _has_shades(survey: MaskSurvey) -> bool:
    """Whether some value fills no region and is hard to tell from another. Class numbers are never shades."""
    if _are_class_numbers(survey.values - {0, VOID, CLEAR}):
        return False
    thin = survey.values - survey.flat
    return has_soft_borders(survey) or any(_distance(v, list(survey.values - {v})) <= _NOISE for v in thin)


def _brush_colours(survey: MaskSurvey, marks: Sequence[int]) -> list[int]:
    """The marks that fill a region. Every other must be a shade of one, or a blend."""
    colours: list[int] = []
    for value in sorted(survey.flat.intersection(marks)):
        if _distance(value, colours) > _NOISE:
            colours.append(value)
    ends = [*colours, *survey.values.difference(marks, [CLEAR])]
    strays = [value for value in marks if _distance(value, ends) > _NOISE]
    pairs = list(combinations(ends[:MOST_HARD_VALUES], 2))
    for value in strays:
        if not any(_lies_between(value, *pair, within=_NOISE) for pair in pairs):
            cause = f"{spelled(value)} may be a class or a soft border (see {survey.file_with(value)})"
            raise _ambiguous(survey, cause, classes_option([*colours, value]))
    return colours


def _with_shades(class_map: ClassMap, survey: MaskSurvey) -> ClassMap:
    """A soft brush leaves values a little off its own. Those count for its class, and blends do not."""
    *spans, rest = class_map.spans
    points = [span for span in spans if span[0] == span[1]]
    for value in sorted(survey.values):
        near = [number for low, _, number in points if _distance(value, [low]) <= _NOISE]
        if len(near) == 1 and ClassMap([], spans)[value] is None:
            spans.append((value, value, near[0]))
    return ClassMap(class_map.labels, [*spans, rest])


def covering(survey: MaskSurvey, class_map: ClassMap) -> ClassMap:
    """The class map, made soft if the masks need that. Single values take their soft borders with them."""
    points = [span for span in class_map.spans if span[0] == span[1]]
    ranges = [span for span in class_map.spans if span[0] < span[1]]
    named = [value for value, _, _ in points]
    if named and has_soft_borders(survey) and all(high == CLEAR for _, high, _ in ranges):
        for value in sorted(survey.flat, key=lambda value: -_distance(value, named)):
            if ranges and _distance(value, [low for low, _, _ in points]) > _NOISE:
                points.append((value, value, ranges[0][2]))  # a region that * stands for
        centres = [value for value, _, _ in points]
        complete = {number for _, _, number in points} >= set(range(len(class_map.labels)))
        reach = _NOISE * max(1, as_points(centres).max() / 255)
        # With 0 named and the rest left to *, every other value was asked for, however faint.
        any_mark = bool(ranges) and ranges[0][2] not in (0, VOID)
        if complete and not any_mark and all(_distance(value, centres) <= reach for value in survey.flat):
            return ClassMap(class_map.labels, points, soft=True)
    unnamed = [value for value in survey.values if class_map[value] is None]
    if unnamed:
        unnamed = [value for value in unnamed if value in survey.flat] or unnamed
        raise InputError(
            f"the masks hold {listed(unnamed)}, which no class has (see {survey.file_with(min(unnamed))}); "
            "add that to --classes, or ignore=*"
        )
    return ClassMap(class_map.labels, class_map.spans)


def has_soft_borders(survey: MaskSurvey) -> bool:
    if survey.inexact:
        return survey.values != {0}
    thin = survey.values - (survey.flat or {0, *CLASS_NUMBERS})
    return len(thin) > max(MOST_HARD_VALUES, len(survey.flat))


def shared_palette(survey: MaskSurvey) -> dict[int, int]:
    """The colour of each index, if the masks share a palette whose indices are class numbers."""
    entries: set[tuple[int, int]] = set()
    for file in survey.files.values():
        if file.palette is None:
            return {}
        entries.update(file.palette.items())
    palette = dict(entries)
    if not len(entries) == len(palette) == len(survey.values) or not any(map(is_colour, survey.values)):
        return {}
    if not _are_class_numbers(palette.keys() - {0, VOID}):
        return {}
    # A program that reduces colours numbers them as it likes, and seldom puts the background first.
    ground = next((value for value in (CLEAR, 0, 255) if value in survey.values), palette.get(0))
    return palette if ground == palette.get(0) else {}


def white_level(values: Collection[int]) -> int | None:
    """The level of white, if the values are only black and one that is near white."""
    marks = set(values) - {0}
    for white in 255, 65535:
        if len(marks) == 1 and _NEAR_WHITE * white < max(marks) <= white:
            return white
    return None


def classes_option(classes: Sequence[int], void: Collection[int] = (), names: Sequence[str] = ()) -> str:
    """What to give as ``--classes`` for these values."""
    if len(classes) > MOST_HARD_VALUES:
        return "ignore=255" if max(classes) == 255 and len(classes) <= MOST_CLASSES else _ANY_MARK
    labels = ["background", *(f"class{number}" for number in range(1, len(classes)))]
    labels[: len(names)] = names
    parts = [f"{label}={spelled(value)}" for label, value in zip(labels, classes, strict=False)]
    if void:
        parts.append("ignore=" + "+".join(map(spelled, sorted(void))))
    return ",".join(parts)


def _white_of_soft_masks(survey: MaskSurvey) -> int:
    white = 255 if max(survey.values) <= 255 else 65535
    noise = _NOISE * white / 255
    if not white / 2 < max(survey.values) <= white or min(survey.values) < 0:
        raise _soft_refusal(survey)
    for name, file in survey.files.items():
        light = [level for level in file.flat if level > noise]
        if file.midtones > _MOST_MIDTONES and max(file.values) > white / 2:
            raise _ambiguous(survey, f"{name} is shaded throughout", _threshold(white))
        painted = 0 in file.values and (bool(file.flat - {0}) or len(file.values) == 2)
        if max(file.values) <= white / 2 and painted and not file.inexact:
            raise _ambiguous(survey, f"{name} has no white, unlike others", _ANY_MARK)
        if light and (min(light) <= _NEAR_WHITE * white or max(light) - min(light) > noise):
            raise _soft_refusal(survey)
    return white


def _soft_refusal(survey: MaskSurvey) -> InputError:
    regions: list[int] = []
    # A region's true value is the one that is flat in the most files.
    files = survey.files.values()
    for value in sorted(survey.flat, key=lambda value: (-sum(value in f.flat for f in files), value)):
        if len(regions) <= MOST_HARD_VALUES and _distance(value, regions) > _NOISE:
            regions.append(value)
    example = classes_option(_background_first(regions)) if len(regions) > 1 else _ANY_MARK
    if CLEAR in survey.values and len(regions) < 2:
        example = "background=transparent,object=*"
    return _ambiguous(survey, "they have soft borders or noise, and are not black and white", example)


def _by_index(palette: dict[int, int]) -> list[int]:
    """An index that is not in use keeps its place, so that the others keep their numbers."""
    classes = [palette.get(index, index) for index in range(max(palette, default=0) + 1)]
    taken = set(palette.values())
    return [-1 - n if n not in palette and value in taken else value for n, value in enumerate(classes)]


def _by_value(survey: MaskSurvey, values: set[int]) -> tuple[list[int], set[int]]:
    """The value of each class, and the values that are void."""
    background = CLEAR if CLEAR in values else 0
    marks = values - {background, _VOC_VOID}
    numbers = marks.intersection(CLASS_NUMBERS)
    void = values & {_VOC_VOID, -1} | (marks & _VOID_LEVELS if numbers else set())
    marks -= void
    if cause := _doubt(survey, background, marks, void & _VOID_LEVELS):
        several = [file for file in survey.files.values() if len(file.values - {background}) > 1]
        example = classes_option(_background_first(values)) if several or 0 not in values else _ANY_MARK
        if survey.flat == {0, 255} and max(values) == 255 and several:
            example = _threshold(255)
        raise _ambiguous(survey, cause, example)
    if _are_class_numbers(marks):
        return [background, *range(1, max(marks) + 1)], void
    return [background, *sorted(marks)], void


def _are_class_numbers(marks: Collection[int]) -> bool:
    """Whether they are small, or else fill most of the numbers up to the highest."""
    limit = min(max(CLASS_NUMBERS.stop, 2 * len(marks)), MOST_CLASSES)
    return bool(marks) and min(marks) > 0 and max(marks) < limit


def _doubt(survey: MaskSurvey, background: int, marks: set[int], void: set[int]) -> str | None:
    """Why these masks could be read in another way than with a class for each mark, if they could."""
    files = survey.files
    numbers, colours = marks.intersection(CLASS_NUMBERS), set(filter(is_colour, marks))
    for name, file in files.items():
        shown = [value for value in (file.palette or {}).values() if value != CLEAR]
        if len(set(shown)) < len(shown):
            return f"two palette indices share a colour in {name}"
        if background == CLEAR and 0 in file.values and CLEAR not in file.values:
            return f"black may be the background in {name}, while others are transparent"
    if numbers and colours:
        return f"{survey.file_with(min(numbers))} has class numbers, {survey.file_with(min(colours))} colours"
    if colours and background not in survey.values:
        return "none of their colours is black, so any may be the background"
    if len(marks) >= MOST_CLASSES:
        return f"they are over the limit of {MOST_CLASSES} classes"
    if void - {-1}:
        together = any(file.values & void and file.values & numbers for file in files.values())
        only_specks = bool(void & survey.flat) and not numbers & survey.flat
        if marks != numbers or not together or only_specks:
            return f"{max(void)} may be a class or void (see {survey.file_with(max(void))})"
    if _are_class_numbers(marks):
        return None
    if (
        len(marks) > 1
        and not colours
        and not numbers
        and all(len(file.values & marks) < 2 for file in files.values())
    ):
        return "no two of their greys are in one file, so they may all be one class"
    regions = {*sorted(survey.flat & {background, *marks})[:MOST_HARD_VALUES], max(marks, default=0)}
    for value in sorted(marks - survey.flat)[:MOST_CLASSES]:
        if any(_lies_between(value, *pair) for pair in combinations(regions, 2)):
            return f"{spelled(value)} may be a class or a soft border (see {survey.file_with(value)})"
    return None


def _ambiguous(survey: MaskSurvey, cause: str, example: str) -> InputError:
    return InputError(
        f"the masks are ambiguous: {cause}. They hold {survey}.\n"
        f'Say which values are which class, as in --classes "{example}"'
    )


def _threshold(white: int) -> str:
    return f"background=0-{white // 2},object={white // 2 + 1}-{white}"


def _background_first(values: Collection[int]) -> list[int]:
    return sorted(values, key=lambda value: (value != CLEAR, value != 0, value != 255 or 0 in values, value))


def _distance(value: int, others: list[int]) -> float:
    return float(np.abs(as_points(others) - as_points(value)).max(axis=1).min(initial=np.inf))


def _lies_between(value: int, first: int, second: int, within: float = 1) -> bool:
    point, start, end = as_points([value, first, second])
    share = (point - start) @ (end - start) / ((end - start) @ (end - start))
    return bool(0 < share < 1 and np.abs(start + share * (end - start) - point).max() <= within)


def _settle_borders(
    nearest: NDArray[np.uint8], sure: NDArray[np.bool_], values: Values, centres: NDArray[np.float32]
) -> None:
    """A blend of two classes can look like a third, so a border chooses among the classes beside it."""
    border = np.nonzero(~sure)
    points, choice = as_points(values[border]), nearest[border]
    least, beside = np.full(len(points), np.inf), np.zeros(len(points), int)
    for number in np.unique(nearest[sure]):
        reached = sure & (nearest == number)
        for _ in range(_BORDER_WIDTH):
            reached = dilated(reached)
        distance = np.where(reached[border], np.linalg.norm(points - centres[number], axis=1), np.inf)
        choice[distance < least] = number
        least, beside = np.minimum(least, distance), beside + reached[border]
    # Beside one class alone lies a line too thin to be sure of anywhere.
    nearest[border] = np.where(beside > 1, choice, nearest[border])


def _as_text(values: Any) -> str:
    if isinstance(values, tuple) and len(values) == 3:
        return "#{:02x}{:02x}{:02x}".format(*values)
    return "+".join(map(_as_text, values)) if isinstance(values, list | range | set) else str(values)


def _parsed_span(text: str) -> tuple[int, int]:
    if text == "*":
        return -COLOUR, CLEAR
    if text.casefold() == "transparent":
        return CLEAR, CLEAR
    if re.fullmatch(r"#[0-9a-fA-F]{6}", text):
        value = colour_value(*bytes.fromhex(text[1:]))
        return value, value
    match = re.fullmatch(r"(-?\d{1,9})(?:-(\d{1,9}))?", text)
    if not match or int(match[1]) > int(match[2] or match[1]):
        raise UsageError(f"classes: {text!r} is not {_FORMS}")
    return int(match[1]), int(match[2] or match[1])


def _spelled_span(low: int, high: int) -> str:
    if low == high:
        return spelled(low)
    return "any other value" if high >= CLEAR else f"{low}-{high}"
