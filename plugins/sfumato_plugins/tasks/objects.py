"""A number for each object."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import sfumato
from sfumato import Component, Dataset, Image, InputError, Model, Result, Section
from sfumato.datasets import LoadOptions
from sfumato.evaluation import score_object_files, score_objects
from sfumato.images import Banded, as_labels, to_picture
from sfumato.objects import ZONES, labels_from_zones, labels_from_zones_in_bands, true_objects, zones_of
from sfumato_plugins.tasks.pixel_loss import class_loss
from sfumato_plugins.tasks.samples import bars

_PICTURED = 6
_PICTURE_SIDE = 380
_TRUE_COLOUR, _FOUND_COLOUR = (0, 220, 90), (255, 60, 220)
_SUMMARY = """\
  F1 {f1}  precision {precision}  recall {recall}  at IoU 0.5, over all objects
  F1 {mean_f1} as the mean over IoUs 0.5 to 0.95, and {image_f1} as the mean of the images' own
  {found_objects} objects found and {true_objects} true, of which {matched} match; \
splits {splits}, merges {merges}
  An image's count is off by {count_error} on average, and by {count_bias} with its sign"""


class Objects(sfumato.DenseTask):
    """The data is images/ beside labels/ or masks/, paired by stem. A mask gives each object a number."""

    default_model = "compact-unet"
    measures = ("f1", "mean_f1", "precision", "recall", "count_error")
    output = "probabilities"
    softmax = True
    pixelwise = False
    recolours = False

    def scan(self, path: Path) -> Dataset:
        return sfumato.scan_pairs(path, annotators=False)

    def read_truth(self, truth: Any, shape: tuple[int, ...] | None, options: LoadOptions) -> Any:
        return true_objects(truth, shape, options)

    def survey(self, dataset: Dataset) -> dict[str, Any]:
        return {"labels": list(ZONES)}

    def target(self, truth: Any) -> NDArray[np.uint8]:
        return zones_of(truth)

    def write_samples(self, folder: Path) -> None:
        for number, (image, mask) in enumerate(bars()):
            sfumato.write_image(folder / f"images/{number}.png", image)
            sfumato.write_image(folder / f"labels/{number}.png", as_labels(mask))

    def loss(self, model: Model, targets: Any, logits: Any) -> Any:
        return class_loss(model, targets, logits, self.outputs)

    def answer(self, output: NDArray[np.float32]) -> Image:
        return labels_from_zones(output)

    def answer_in_bands(self, outputs: Banded) -> Iterator[Image]:
        return labels_from_zones_in_bands(outputs)

    def overlay(self) -> Component:
        step: Component = self.engine.create("step", "overlay-classes", {})
        return step

    def score(self, dataset: Dataset, answers: Sequence[Any]) -> Result:
        return score_objects(dataset, answers)

    def evaluate(self, predictions: Any, truth: Any, options: LoadOptions) -> Result:
        return score_object_files(predictions, truth, options)

    def headline(self, values: Mapping[str, Any]) -> str:
        return f"F1 {_figure(values['f1'])}"

    def describe(self, scores: Result) -> str:
        columns = ("iou", "f1", "precision", "recall", "matched")
        rows = [columns, *([_figure(row[name]) for name in columns] for row in scores.tables["thresholds"])]
        return "\n".join([_summary(scores), *("".join(f"{cell:>11}" for cell in row) for row in rows)])

    def draw(self, compared: Mapping[str, Result], axes: Any) -> None:
        if len(compared) == 1:
            super().draw(compared, axes)
            return
        for name, scores in compared.items():
            curve = scores.tables["thresholds"]
            axes.plot(curve["iou"], np.array(curve["f1"], float), ".-", label=name)
        axes.set(xlabel="IoU that a match needs", ylabel="F1", ylim=(0, 1))
        axes.legend()

    def report(self, dataset: Dataset, answers: Sequence[Any], scores: Result) -> Section:
        ranked, pictures = np.argsort([1 if f1 is None else f1 for f1 in scores.table["f1"]]), []
        for row in ranked[np.linspace(0, len(ranked) - 1, min(len(ranked), _PICTURED)).round().astype(int)]:
            with suppress(InputError):  # It has gone since training read it.
                name, image, truth = dataset.example(dataset[row])
                own, picture = scores.table.rows[row], to_picture(image)
                found = f"{own['found_objects']:,} found, F1 {_figure(own['f1'])}"
                pictures.append(
                    [
                        (name, _outlined(picture, np.zeros_like(truth), _TRUE_COLOUR)),
                        (f"{own['true_objects']:,} true", _outlined(picture, truth, _TRUE_COLOUR)),
                        (found, _outlined(picture, answers[row], _FOUND_COLOUR)),
                    ]
                )
        note = " ".join(f"{line.strip()}." for line in _summary(scores).splitlines())
        return Section(note, scores.tables, scores.plots, "From the worst image to the best", pictures)


def _outlined(picture: Image, labels: NDArray[Any], colour: tuple[int, int, int]) -> Image:
    """The lines are drawn after resizing, so that they stay one pixel wide."""
    scale = _PICTURE_SIDE / max(labels.shape)
    rows, columns = ((np.arange(max(1, int(side * scale))) / scale).astype(int) for side in labels.shape)
    shown, numbers = picture[np.ix_(rows, columns)], np.asarray(labels)[np.ix_(rows, columns)]
    shown = np.dstack([shown] * 3) if shown.ndim == 2 else shown
    shown[:-1][numbers[:-1] != numbers[1:]] = colour
    shown[:, :-1][numbers[:, :-1] != numbers[:, 1:]] = colour
    return shown


def _summary(scores: Result) -> str:
    return _SUMMARY.format(**{name: _figure(value) for name, value in scores.values.items()})


def _figure(value: float | None) -> str:
    if value is None:
        return "none"
    return f"{value:,}" if isinstance(value, int) else f"{value:.3f}"
