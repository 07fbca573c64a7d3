"""A class for each pixel."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray

import sfumato
from sfumato import Component, Dataset, Image, InputError, Model, Predictions, Result, Section, Table, about
from sfumato.datasets import (
    VOID,
    ClassMap,
    LoadOptions,
    NamedClasses,
    find_class_map,
    mask_of,
    refuse,
    survey_truth,
)
from sfumato.evaluation import class_map_for_model, score_class_numbers, score_mask_files
from sfumato.images import CLASS_COLOURS, tinted, to_picture
from sfumato_plugins.tasks.class_table import class_lines
from sfumato_plugins.tasks.pixel_loss import class_loss
from sfumato_plugins.tasks.samples import bars

Classes = Annotated[
    str | list[str] | dict[str, Any] | None, about("The masks' classes in order, or names with their values.")
]
Masks = Annotated[
    Literal["truth", "indices"],
    about("Write the training masks' levels or colours, or class numbers from 0."),
]

_PICTURED = 8
_THUMBNAIL_SIDE = 280
# For a pixel that is right, whose class was missed, that is background, and that has another class.
_ERROR_COLOURS = np.array([(0, 0, 0), (0, 110, 255), (255, 130, 0), (255, 0, 200)], np.uint8)
_SUMMARY = """\
  In the truth, {reading}
  IoU {iou}  Dice {dice}  over all pixels, without the background
  IoU {mean_iou}  Dice {mean_dice}  with the background
  IoU {image_iou}  Dice {image_dice}  as means of the images' own"""


class Segment(sfumato.DenseTask):
    """The data is images/ beside masks/ or strokes/, paired by stem."""

    default_model = "mobilenet-unet"
    measures = ("iou", "mean_iou", "dice", "image_iou", "image_iou_deviation")
    output = "probabilities"
    softmax = True

    classes: Classes = None
    masks: Masks = "truth"

    def prepare(self) -> None:
        NamedClasses.parse(self.classes)

    @cached_property
    def class_map(self) -> ClassMap:
        return ClassMap.stored(self.labels, self.facts, "the model")

    def scan(self, path: Path) -> Dataset:
        return sfumato.scan_pairs(path, annotators=False, strokes=True)

    def read_truth(self, truth: Any, shape: tuple[int, ...] | None, options: LoadOptions) -> Any:
        return mask_of(truth, shape, options)

    def survey(self, dataset: Dataset) -> dict[str, Any]:
        found = survey_truth(dataset)
        try:
            if not found.files:
                raise InputError("there is no image with a mask to train on")
            class_map = find_class_map(found, NamedClasses.parse(self.classes), dataset.strokes)
            if all(class_map[value] in (0, VOID) for value in found.values) and not class_map.soft:
                raise InputError(f"every mask is blank, so there is nothing to learn: they hold {found}")
        except InputError:
            refuse(found.unreadable)  # They may be the cause.
            raise
        return {"labels": class_map.labels, **class_map.provenance}

    def survey_again(self, dataset: Dataset) -> dict[str, Any]:
        found = survey_truth(dataset)
        refuse(found.unreadable)
        named = NamedClasses.parse(self.classes)
        if dataset.strokes:
            named = named.around_strokes(found)
        class_map = class_map_for_model(found, self.class_map, named)
        return {"labels": class_map.labels, **class_map.provenance}

    def account(self) -> str:
        return f"In the masks, {self.class_map}."

    def target(self, truth: Any) -> NDArray[np.uint8]:
        return self.class_map.numbers(truth)

    def write_samples(self, folder: Path) -> None:
        for number, (image, mask) in enumerate(bars()):
            sfumato.write_image(folder / f"images/{number}.png", image)
            sfumato.write_image(folder / f"masks/{number}.png", mask)

    def loss(self, model: Model, targets: Any, logits: Any) -> Any:
        return class_loss(model, targets, logits, self.outputs)

    def predictions(self, outputs: Iterable[NDArray[np.float32]]) -> Predictions:
        shares = list(outputs)
        return Predictions([self.answer(one) for one in shares], shares)

    def step(self, model: Path, device: str) -> Component:
        step: Component = self.engine.create(
            "step", "segment", {"model": model, "device": device, "masks": self.masks}
        )
        return step

    def overlay(self) -> Component:
        background = self.class_map.mask_values[0] if self.masks == "truth" else 0
        step: Component = self.engine.create("step", "overlay-classes", {"background": background})
        return step

    def score(self, dataset: Dataset, answers: Sequence[Any]) -> Result:
        return score_class_numbers(dataset, answers, self.class_map, self.labels)

    def evaluate(self, predictions: Any, truth: Any, options: LoadOptions) -> Result:
        return score_mask_files(predictions, truth, NamedClasses.parse(self.classes), options)

    def headline(self, values: Mapping[str, Any]) -> str:
        return f"IoU {_figure(values['iou'], 3)}"

    def describe(self, scores: Result) -> str:
        shown = {name: _figure(value, 4) for name, value in scores.values.items() if name != "reading"}
        measures = ("iou", "dice", "precision", "recall", "image_iou", "image_dice")
        classes = class_lines(scores.tables["classes"], "pixels", measures)
        return "\n".join([_SUMMARY.format(**shown, reading=scores.values["reading"]), *classes])

    def report(self, dataset: Dataset, answers: Sequence[Any], scores: Result) -> Section:
        ious, pictures = scores.table["iou"], []
        ranked = np.argsort([1 if iou is None else iou for iou in ious])
        for row in ranked[np.linspace(0, len(ranked) - 1, min(len(ranked), _PICTURED)).round().astype(int)]:
            with suppress(InputError):  # It has gone since training read it.
                name, image, mask = dataset.example(dataset[row])
                pictures.append(_compared(name, image, self.target(mask), answers[row], ious[row]))
        classes = Table(
            {"colour": f"#{bytes(CLASS_COLOURS[number]).hex()}" if number else None, **row}
            for number, row in enumerate(scores.tables["classes"])
        )
        note = (
            f"Over all pixels, without the background; with it, {_figure(scores.values['mean_iou'], 3)}. "
            f"The mean of the images' own IoUs is {_figure(scores.values['image_iou'], 3)}. Errors are blue "
            "where a class was missed, orange where the background was taken for one, and pink where one was "
            "taken for another."
        )
        return Section(note, {"classes": classes}, {}, "From the worst image to the best", pictures)


def _compared(
    name: str, image: Image, truth: NDArray[np.uint8], said: NDArray[np.uint8], iou: float | None
) -> list[tuple[str, Image]]:
    step = max(1, max(said.shape) // (2 * _THUMBNAIL_SIDE))
    rgb, truth, said = (whole[::step, ::step] for whole in (to_picture(image), truth, said))
    rgb = np.dstack([rgb] * 3) if rgb.ndim == 2 else np.asarray(rgb)
    errors = ((truth != said) & (truth != VOID)) * ((truth > 0) + 2 * (said > 0))
    pictures = [
        (name, rgb),
        ("truth", tinted(rgb, truth * (truth != VOID), CLASS_COLOURS)),
        ("predicted" if iou is None else f"predicted, IoU {iou:.3f}", tinted(rgb, said, CLASS_COLOURS)),
        ("errors", tinted(rgb // 2, errors, _ERROR_COLOURS, 0.9)),
    ]
    return [(caption, sfumato.thumbnail(picture, _THUMBNAIL_SIDE)) for caption, picture in pictures]


def _figure(score: float | None, decimals: int) -> str:
    return "none" if score is None else f"{score:.{decimals}f}"
