"""Scoring a data set's predicted masks: a segmenter's answers, or files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sfumato.datasets.class_map import (
    CLASS_NUMBERS,
    MOST_CLASSES,
    MOST_HARD_VALUES,
    VOID,
    ClassMap,
    NamedClasses,
    classes_option,
    covering,
    find_class_map,
    has_soft_borders,
    shared_palette,
    white_level,
)
from sfumato.datasets.dataset import Computed, Dataset, LoadOptions, refuse
from sfumato.datasets.layouts import find_truth
from sfumato.datasets.masks import (
    CLEAR,
    COLOUR,
    MaskSurvey,
    as_mask,
    is_colour,
    mask_of,
    read_mask,
    spelled,
    survey_masks,
)
from sfumato.datasets.pairing import pair_predictions
from sfumato.errors import InputError, UsageError
from sfumato.evaluation.overlap import overlap, score_overlaps
from sfumato.images.finding import ImageFile, PathLike
from sfumato.progress import tracked
from sfumato.tables import Result


def score_mask_files(predictions: Any, truth: PathLike, named: NamedClasses, options: LoadOptions) -> Result:
    """``score_masks`` for files that are paired by stem. The value "reading" says what the truth means.

    >>> score_mask_files("roads/masks", "new/masks", NamedClasses.parse(None), LoadOptions()).values["iou"]
    1.0
    """

    def surveyed(files: Sequence[ImageFile]) -> MaskSurvey:
        survey = survey_masks(files, options.max_pixels, options.progress)
        refuse(survey.unreadable)
        return survey

    paired = pair_predictions(predictions, truth, annotators=False).checked()
    if not paired:
        raise InputError(f"no mask in {truth} has a prediction")
    true_masks = surveyed(find_truth(Path(truth)).images)
    class_map = find_class_map(true_masks, named)
    palette = {} if named.has_values else shared_palette(true_masks)
    found = surveyed([pair.image for pair in paired])
    predicted = _class_map_of_predictions(found, class_map, palette, bool(named.labels))
    answers = Computed(
        lambda pair: predicted.numbers(read_mask(pair.image, options.max_pixels).values), paired
    )
    dataset = Dataset(paired.pairs, options=options, read_truth=mask_of)
    return score_class_numbers(dataset, answers, class_map, predicted.labels)


def class_map_for_model(truth: MaskSurvey, trained: ClassMap, named: NamedClasses) -> ClassMap:
    """How to read ground truth for a trained model: as its training masks were, or as ``named`` says.

    >>> from sfumato.datasets import find_class_map, survey_truth
    >>> truth = survey_truth(Dataset.of([np.zeros((1, 2), np.uint8)], [[[0, 255]]]))
    >>> trained = find_class_map(truth, NamedClasses.parse("background,road"))
    >>> list(class_map_for_model(truth, trained, NamedClasses.parse(None)).labels)
    ['background', 'road']
    """
    if named.labels:
        reordered = named.labels != trained.labels and set(named.labels) == set(trained.labels)
        if reordered or len(named.labels) != len(trained.labels):
            raise UsageError(f"classes must name the model's, in order: {', '.join(trained.labels)}")
        return find_class_map(truth, named)
    if (
        not named.spans
        and _is_binary(trained)
        and trained[255] != VOID
        and (truth.values <= {0, 1} or white_level(truth.values))
    ):
        return _one_value_each(trained.labels, [0, max(*truth.values, 1)])
    if trained.soft and trained.values == [0, 255] and has_soft_borders(truth):
        return find_class_map(truth, NamedClasses(trained.labels, named.spans))
    return covering(truth, ClassMap(trained.labels, named.spans + trained.spans))


def _class_map_of_predictions(
    found: MaskSurvey, truth: ClassMap, palette: dict[int, int], is_named: bool
) -> ClassMap:
    """A predicted value means what it means in the truth, and a value that the truth lacks is a new class.

    Other values stand for the truth's only where nothing is left to guess: in a mask of two classes, or
    as class numbers if a palette or the user gives the order. The labels begin with the truth's.
    """
    labels, values = truth.labels, found.values
    is_soft = has_soft_borders(found)
    has_two = _is_binary(truth) or (is_named and len(labels) == 2 and truth.values[1] not in CLASS_NUMBERS)
    if has_two and truth[0] != 1 and min(values) >= 0 and max(values) < COLOUR:
        two = [*labels, "foreground"][:2]
        if not found.inexact and (values <= {0, 1} or white_level(values)):
            return _one_value_each(two, [0, max(*values, 1)])
        is_map = found.inexact or (len(values) > MOST_HARD_VALUES and max(values) not in CLASS_NUMBERS)
        has_threshold = any(low < high < CLEAR for low, high, _ in truth.spans)
        if is_map and not has_threshold and (is_soft or not is_named or truth[1] is None):
            return _one_value_each(two, [0, 255 if max(values) <= 255 else 65535], soft=True)

    # A written mask has black for transparency, and 8 bits for two classes.
    written = as_mask(truth.mask_values[np.newaxis]).values[0].tolist()
    positions = list(range(len(labels)))
    is_numbered = truth.values[1:] == positions[1:]
    if values <= set(written) and (written != positions or is_named):
        return _one_value_each(labels, written)
    # Numbers that the truth itself uses are never taken for places in the user's list.
    numbers_are_free = not set(truth.values).intersection(CLASS_NUMBERS) and truth[0] in (None, VOID, 0)
    is_ordered = is_numbered or bool(palette) or (is_named and numbers_are_free)
    are_numbers = not is_soft and all(0 <= value < max(len(labels), CLASS_NUMBERS.stop) for value in values)
    if is_ordered and are_numbers and not (is_numbered and is_named):
        return _numbered(labels, {value: value for value in values})
    own_palette = shared_palette(found)
    if own_palette and is_numbered and VOID not in own_palette:
        return _numbered(labels, {value: n for n, value in own_palette.items()})

    new = sorted(value for value in values if truth[value] is None)
    only_void = len(labels) > 2 and truth[255] == VOID and values == {0, 255}
    if is_soft and not is_numbered and any(map(is_colour, values)) == any(map(is_colour, truth.values)):
        return covering(found, truth)
    if not new and not only_void:
        return ClassMap(labels, truth.spans)
    recoloured = any(palette.get(index, value) != value for index, value in own_palette.items())
    if new and not is_soft and not recoloured and _are_alike(new, values, truth):
        labels = labels + [f"class {spelled(value)}" for value in new]
        spans = [(value, value, number) for number, value in enumerate(new, len(truth.labels))]
        if len(labels) <= MOST_CLASSES:
            return ClassMap(labels, truth.spans + spans)
    advice = "Write them in the truth's values"
    if not is_named and not is_numbered:
        advice += f', or give the classes in their order, as in --classes "{classes_option(truth.values)}"'
    raise InputError(f"the predictions hold {found}, but in the truth {truth}.\n{advice}")


def _is_binary(class_map: ClassMap) -> bool:
    """Whether it is 0 and 1, or black and white, which stand for each other."""
    background, *others = class_map.values
    return background in (0, CLEAR) and (others in ([], [1]) or white_level(others) is not None)


def _are_alike(new: list[int], predicted: set[int], truth: ClassMap) -> bool:
    """Whether values that only the predictions have are of the truth's kind: numbers, greys or colours."""
    marks = truth.values[1:]
    if not marks:
        return True
    if white_level(predicted) or CLEAR in new or 0 in new:
        return False
    has_numbers = any(value in CLASS_NUMBERS for value in predicted)
    if any(map(is_colour, marks)):
        return not has_numbers
    if any(value in CLASS_NUMBERS for value in marks):
        return max(new) < VOID
    return not has_numbers and not _is_binary(truth) and max(new) < COLOUR


def _one_value_each(labels: list[str], values: list[int], soft: bool = False) -> ClassMap:
    return ClassMap(labels, [(value, value, number) for number, value in enumerate(values)], soft)


def _numbered(labels: list[str], numbers: dict[int, int]) -> ClassMap:
    """With these values as these class numbers, and a new label for each number beyond ``labels``."""
    beyond = range(len(labels), max(numbers.values()) + 1)
    labels = labels + [f"class {number}" for number in beyond]
    return ClassMap(labels, [(value, value, number) for value, number in numbers.items()])


def score_class_numbers(
    dataset: Dataset, answers: Sequence[NDArray[np.uint8]], class_map: ClassMap, labels: Sequence[str]
) -> Result:
    """``score_masks`` for each pair's answer, which holds positions in ``labels``.

    >>> from sfumato.datasets import find_class_map, survey_truth
    >>> dataset = Dataset.of([np.zeros((1, 3), np.uint8)], [np.array([[0, 255, 255]], np.uint8)])
    >>> class_map = find_class_map(survey_truth(dataset), NamedClasses.parse(None))
    >>> answers = [np.array([[0, 0, 1]], np.uint8)]
    >>> score_class_numbers(dataset, answers, class_map, class_map.labels).values["iou"]
    0.5
    """
    overlaps, problems = [], []
    for row, pair in enumerate(tracked(dataset, dataset.options.progress, "scoring")):
        try:
            said, mask = answers[row], dataset.truth(pair)
            if mask.shape != said.shape:
                sizes = [f"{width}x{height}" for height, width in (mask.shape, said.shape)]
                raise InputError(f"the mask of {pair.name} is {sizes[0]}, but its prediction is {sizes[1]}")
            overlaps.append(overlap(class_map.numbers(mask), said, len(labels)))
        except InputError as error:
            problems.append(str(error))
    refuse(problems)
    result = score_overlaps(overlaps, [pair.name for pair in dataset], labels)
    result.values["reading"] = str(class_map)
    return result
