"""Measures of images and of predictions."""

import math
from typing import Annotated, Any

import numpy as np

from sfumato import (
    Image,
    InputError,
    Result,
    RowStep,
    Step,
    Table,
    about,
    levels_of,
    missing_pixels,
    score_classes,
    stored_numbers,
    to_float,
    to_grey,
)
from sfumato.images import check_grey_or_colour, has_own_units
from sfumato_plugins.steps.display import check_same_size


class Metrics(RowStep):
    """Mean and deviation, as shares of the type's top (255, 65535 or 1), and the density of set pixels.

    16-bit images and floats outside 0..1 also get intensity_mean and intensity_std, in their own units.
    With a second input also mse, mae, psnr and, of the pixels above ``level``, precision, recall, f1 and iou.
    """

    level: Annotated[float, about("A pixel brighter than this counts as set.", ge=0, le=1)] = 0.5

    def row(self, image: Image, reference: Image | None = None) -> dict[str, Any]:
        check_grey_or_colour(image, "metrics")
        measured = _measured(image, reference)
        values, found = stored_numbers(image)[measured], (to_float(to_grey(image)) > self.level)[measured]
        mean, deviation = values.mean(dtype=np.float64), values.std(dtype=np.float64)
        # Not from each image's own black to its white, which would make a dim image as bright as any.
        top = 1 if image.dtype == np.float32 else np.iinfo(image.dtype).max
        row: dict[str, Any] = {
            "mean": mean / top,
            "deviation": deviation / top,
            "density": np.count_nonzero(found) / found.size,
        }
        if image.dtype == np.uint16 or has_own_units(image):
            row |= {"intensity_mean": mean, "intensity_std": deviation}
        if reference is None:
            return row
        errors = _errors(image, reference)[measured]
        mse = np.square(errors).mean(dtype=np.float64)
        true = (to_float(to_grey(reference)) > self.level)[measured]
        hits, claimed, actual = (np.count_nonzero(pixels) for pixels in (found & true, found, true))
        return row | {
            "mse": mse,
            "mae": errors.mean(dtype=np.float64),
            "psnr": -10 * math.log10(mse) if mse else math.inf,
            "precision": _ratio(hits, claimed),
            "recall": _ratio(hits, actual),
            "f1": _ratio(2 * hits, claimed + actual),
            "iou": _ratio(hits, claimed + actual - hits),
        }


def _measured(image: Image, reference: Image | None) -> Any:
    """An index of the pixels that have data in both."""
    if reference is not None:
        check_same_size(image, reference)
    masks = [
        mask for one in (image, reference) if one is not None and (mask := missing_pixels(one)) is not None
    ]
    if not masks:
        return slice(None)
    if (missing := np.any(masks, axis=0)).all():
        raise InputError("every pixel has the file's no-data value")
    return ~missing


def _errors(image: Image, reference: Image) -> Image:
    """As shares of the way from the reference's black to its white."""
    if image.dtype == reference.dtype and (image.dtype == np.uint16 or has_own_units(reference)):
        black, white = levels_of(reference)
        numbers = map(stored_numbers, (image, reference))
        first, second = (np.divide(one, white - black, dtype=np.float32) for one in numbers)
    else:
        first, second = to_float(image), to_float(reference)
    return np.asarray(np.abs(np.atleast_3d(first) - np.atleast_3d(second)))


def _ratio(part: Any, whole: Any) -> float | None:
    return float(part / whole) if whole else None


class Accuracy(Step):
    """One row: images, accuracy, and balanced_accuracy, the mean of the classes' recalls."""

    provides = ("accuracy", "balanced_accuracy")

    truth: Annotated[str, about("The column of true classes, which predict takes from folders.")] = "class"
    predicted: Annotated[str, about("The column of predicted classes.")] = "label"

    def run(self, predictions: Table) -> Result:
        known = zip(predictions, predictions[self.truth], strict=True)
        rows = Table(row for row, true in known if true is not None)
        if not rows:
            raise InputError(f"no row has a value in the column {self.truth!r}")
        truth, said = ([str(cell) for cell in rows[column]] for column in (self.truth, self.predicted))
        labels = [column[2:-1] for column in rows.columns if column.startswith("p(")]
        shares = [[row[f"p({label})"] for label in labels] for row in rows]
        result = score_classes(truth, said, shares, labels)
        result.values = {name: result.values[name] for name in ("images", *self.provides)}
        return result
