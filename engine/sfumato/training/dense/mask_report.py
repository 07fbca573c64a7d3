"""The page that shows how a segmenter learned, and where it errs."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from sfumato.contracts.results import Table
from sfumato.images.overlays import CLASS_COLOURS, tinted
from sfumato.images.sheets import thumbnail
from sfumato.runtime.predictor import Predictor
from sfumato.training.dense.examples import Example
from sfumato.training.report import draw_curves, embedded, embedded_plots, write_page
from sfumato.truth.class_map import VOID, ClassMap

if TYPE_CHECKING:
    from sfumato.training.dense.segmenter import TrainedSegmenter

_SIDE = 280
_ERRORS = np.array([(0, 0, 0), (0, 110, 255), (255, 130, 0), (255, 0, 200)], np.uint8)


def picture_row(
    example: Example, predictor: Predictor, iou: float | None
) -> list[tuple[str, NDArray[np.uint8]]]:
    (said,) = predictor.segment([example.planes[..., :3]])
    step = max(1, max(said.shape) // (2 * _SIDE))
    planes, said = example.planes[::step, ::step], said[::step, ::step]
    rgb, truth = np.array(planes[..., :3]), planes[..., -1] - 1
    wrong = (truth != said) & (truth != VOID)
    errors = (wrong * ((truth > 0) + 2 * (said > 0))).astype(np.uint8)
    pictures = {
        example.pair.name: rgb,
        "truth": tinted(rgb, truth * (truth != VOID), CLASS_COLOURS),
        "predicted" + ("" if iou is None else f", IoU {iou:.3f}"): tinted(rgb, said, CLASS_COLOURS),
        "errors": tinted(rgb // 2, errors, _ERRORS, 0.9),
    }
    return [(caption, thumbnail(picture, _SIDE)) for caption, picture in pictures.items()]


def write_report(trained: "TrainedSegmenter", path: Path) -> None:
    history = Table(epoch._asdict() for epoch in trained.history)
    losses = [loss or 0 for loss in history["validation_loss"]]
    kept = len(losses) - (0 if trained.network.model.keep == "last" else int(np.argmin(losses[::-1])))
    write_page(
        "segmenting.html",
        path,
        trained=trained,
        made=trained.summary,
        legend=ClassMap.stored(trained.labels, trained.provenance, path),
        colours=[f"#{bytes(colour).hex()}" for colour in CLASS_COLOURS],
        curves=embedded_plots({"loss": partial(draw_curves, history, ("loss", "validation_loss"), kept)}),
        pictures={
            split: [[(caption, embedded(picture)) for caption, picture in row] for row in rows]
            for split, rows in trained.pictures.items()
        },
    )
