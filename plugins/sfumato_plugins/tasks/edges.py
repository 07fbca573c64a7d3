"""The boundaries that people draw."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import sfumato
from sfumato import Component, Dataset, InputError, Model, Result, Section
from sfumato.datasets import LoadOptions, boundaries_of, consensus, find_truth, is_matlab
from sfumato.evaluation import BenchmarkSettings, draw_curves, score_edge_maps
from sfumato_plugins.tasks.samples import bars

_HIGHEST_TARGET = 254
_EDGE_WEIGHT = 2.0
_PICTURED = 4
_THUMBNAIL_SIDE = 280
_SUMMARY = """\
  ODS {ods:.4f}  OIS {ois:.4f}  AP {ap:.4f}
  at threshold {threshold:.3f}: recall {recall:.4f}, precision {precision:.4f}
  tolerance F {tolerance_f:.4f} ({tolerance_f_min:.4f} to {tolerance_f_max:.4f} by person)  \
Pratt {pratt:.4f}  MSE {mse:.4f}  PSNR {psnr:.2f} dB"""


class Edges(sfumato.DenseTask, BenchmarkSettings):
    """The data is images/ beside their boundaries. The parameters are those of the BSDS500 benchmark."""

    default_model = "learned-edges"
    measures = ("ods", "ois", "ap")
    output = "edges"
    blends = True

    def recognises(self, path: Path) -> bool:
        return any(map(is_matlab, find_truth(path).images))

    def scan(self, path: Path) -> Dataset:
        return sfumato.scan_pairs(path)

    def read_truth(self, truth: Any, shape: tuple[int, ...] | None, options: LoadOptions) -> Any:
        return boundaries_of(truth, shape, options)

    def target(self, truth: Any) -> NDArray[np.uint8]:
        return np.rint(_HIGHEST_TARGET * consensus(truth)).astype(np.uint8)

    def write_samples(self, folder: Path) -> None:
        for number, (image, mask) in enumerate(bars()):
            sfumato.write_image(folder / f"images/{number}.png", image)
            sfumato.write_image(folder / f"labels/{number}.png", np.diff(mask, append=False))

    def loss(self, model: Model, targets: Any, logits: Any) -> Any:
        import tensorflow as tf

        counted = tf.cast(targets >= 0, tf.float32)
        wanted = targets * counted / _HIGHEST_TARGET * (1 - model.smoothing) + model.smoothing / 2
        weight = _EDGE_WEIGHT if model.balance else 1.0
        losses = tf.nn.weighted_cross_entropy_with_logits(wanted, logits[..., 0], weight)
        return tf.reduce_sum(losses * counted) / tf.maximum(tf.reduce_sum(counted), 1)

    def finish(self, logits: Any) -> Any:
        import tensorflow as tf

        # ONNX Runtime's sigmoid is an approximation that can leave 0..1 by a rounding error.
        return tf.clip_by_value(tf.sigmoid(tf.squeeze(logits, 3)), 0, 1)

    def step(self, model: Path, device: str) -> Component:
        return self.engine.detector("onnx", path=model, device=device)

    def score(self, dataset: Dataset, answers: Sequence[Any]) -> Result:
        # A model's edges are bright, however poor it is.
        return score_edge_maps(dataset, answers, self.benchmark(polarity="bright"))

    def evaluate(self, predictions: Any, truth: Any, options: LoadOptions) -> Result:
        return sfumato.evaluate_edges(predictions, truth, **vars(options), **self.benchmark().parameters)

    def headline(self, values: Mapping[str, Any]) -> str:
        return f"ODS {values['ods']:.3f}"

    def describe(self, scores: Result) -> str:
        return _SUMMARY.format(**scores.values)

    def draw(self, compared: Mapping[str, Result], axes: Any) -> None:
        draw_curves({name: scores.tables["curve"] for name, scores in compared.items()}, axes)

    def report(self, dataset: Dataset, answers: Sequence[Any], scores: Result) -> Section:
        ranked, pictures = np.argsort(scores.table["f"]), []
        for row in ranked[np.linspace(0, len(ranked) - 1, min(len(ranked), _PICTURED)).round().astype(int)]:
            with suppress(InputError):  # It has gone since training read it.
                name, image, boundaries = dataset.example(dataset[row])
                found = f"found, F {scores.table.rows[row]['f']:.3f}"
                shown = [(name, image), ("truth", consensus(boundaries)), (found, answers[row])]
                pictures.append(
                    [(caption, sfumato.thumbnail(one, _THUMBNAIL_SIDE)) for caption, one in shown]
                )
        note = "OIS is {ois:.3f}, and average precision {ap:.3f}.".format(**scores.values)
        return Section(note, {}, scores.plots, "From the worst image to the best", pictures)
