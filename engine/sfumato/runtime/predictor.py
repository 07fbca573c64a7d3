"""Predictions from an exported file."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sfumato.detection.trained_file import is_trained_file
from sfumato.errors import InputError, UsageError
from sfumato.execution.progress import progress_bar
from sfumato.images.arrays import ValueRange
from sfumato.runtime.format import Description, Rgb
from sfumato.runtime.inputs import in_batches, rgb_images
from sfumato.runtime.sessions import device_of, open_session, run_bound, run_session
from sfumato.runtime.tiles import SIDE, Tiling, run_tiles, side_for
from sfumato.runtime.window import with_window_as_input
from sfumato.truth.class_map import ClassMap

_KINDS = {
    "classify": ("a classifier", "predict"),
    "segment": ("a segmenter", "segment"),
    "edges": ("an edge detector", "detect"),
}
# With fewer classes, a halo's probabilities cost less than importing onnx to leave them out.
_MANY_CLASSES = 5
_LARGE = 50_000_000


class Predictions(NamedTuple):
    labels: list[Any]
    """The likeliest class of each image: its name or, from a segmenter, ``[H, W]`` class numbers."""
    probabilities: Any
    """``[images, classes]``, or each image's ``[H, W, classes]``, ordered as the model's ``labels``."""

    @classmethod
    def of(cls, rows: Iterable[NDArray[np.float32]], labels: Sequence[str]) -> "Predictions":
        probabilities = np.array(list(rows), np.float32).reshape(-1, len(labels))
        return cls([labels[index] for index in probabilities.argmax(axis=1)], probabilities)


class Predictor:
    """Runs a file from ``sfumato train`` or ``sfumato export``. One instance serves any number of threads.

    >>> labels, probabilities = Predictor("guitars.onnx").predict(["a.jpg", array, pil_image])

    ``device`` is "cpu", "cuda" (an error if CUDA does not load) or "auto"; the attribute of the same name
    says which was taken. ``threads`` limits the CPU threads of one call.
    """

    def __init__(
        self, path: str | os.PathLike[str], device: str = "auto", threads: int | None = None
    ) -> None:
        self.path = Path(path)
        if not self.path.is_file():
            raise InputError(f"{self.path}: no such model file")
        if is_trained_file(self.path):
            raise UsageError(
                f"{self.path} is not an ONNX file. A trained detector runs with "
                f"'sfumato edges INPUT -o OUT --detector {self.path}', or sfumato.detect"
            )
        self._session = open_session(self.path, device, threads)
        self.device = device_of(self._session)
        metadata = self._session.get_modelmeta().custom_metadata_map
        self.task, self.labels, self.provenance = Description.from_metadata(metadata, self.path)
        self._windowed = False
        many = self.task == "segment" and len(self.labels) >= _MANY_CLASSES
        if many and (model := with_window_as_input(self.path)):
            self._session, self._windowed = open_session(model, self.device, threads), True
        if self.task == "fuzzy":
            raise UsageError(
                f"{self.path} is a fuzzy system and takes no images; export it with --as detector"
            )

    def predict(self, images: Any, *, value_range: ValueRange | None = None) -> Predictions:
        """Classify arrays, PIL images or paths of any sizes. An iterator is read a batch at a time.

        A segmenter classifies each pixel. ``segment`` spares the memory of the probabilities.
        """
        if self.task == "segment":
            shares = [
                self._maps(rgb, np.float32, (len(self.labels),)) for rgb in self._pixels(images, value_range)
            ]
            return Predictions([likeliest(one) for one in shares], shares)
        self._require("classify")
        return Predictions.of(self._run(images, value_range), self.labels)

    def detect(self, images: Any, *, value_range: ValueRange | None = None) -> list[NDArray[np.float32]]:
        """The ``[H, W]`` edge map, in 0..1, of each image."""
        self._require("edges")
        if Tiling.of(self.provenance, self.path).halo is None:
            return list(self._run(images, value_range))
        return [self._maps(rgb, np.float32) for rgb in self._pixels(images, value_range)]

    def segment(
        self, images: Any, *, value_range: ValueRange | None = None, progress: bool = False
    ) -> list[NDArray[np.uint8]]:
        """The ``[H, W]`` mask of each image, as positions in ``labels``. Large images run in tiles."""
        self._require("segment")
        return [
            self._maps(rgb, np.uint8, (), likeliest, progress) for rgb in self._pixels(images, value_range)
        ]

    @property
    def mask_values(self) -> NDArray[Any]:
        """Each class's level or colour in the training masks: ``mask_values[mask]`` is one like them."""
        self._require("segment")
        return ClassMap.stored(self.labels, self.provenance, self.path).mask_values

    def _require(self, task: str) -> None:
        if self.task != task:
            kind, method = _KINDS.get(self.task, (f"for the task {self.task!r}", "predict"))
            raise UsageError(f"{self.path} is {kind}, not {_KINDS[task][0]}; call {method} instead")

    def _maps(
        self,
        rgb: Rgb,
        dtype: type,
        depth: tuple[int, ...] = (),
        finish: Callable[[NDArray[Any]], NDArray[Any]] = np.asarray,
        progress: bool = False,
    ) -> NDArray[Any]:
        tiling = Tiling.of(self.provenance, self.path)
        shrink = self.provenance.get("model", {}).get("parameters", {}).get("shrink") or 1
        side = side_for(tiling, len(self.labels), shrink, self._windowed) if self.task == "segment" else SIDE
        maps: NDArray[Any] = np.empty((*rgb.shape[:2], *depth), dtype)
        with progress_bar(progress and rgb.size > _LARGE, "tiles", len(rgb), "row") as report:
            for (rows, columns), part in run_tiles(self._run_batch, rgb, tiling, side, self._windowed):
                maps[rows, columns] = finish(part)
                report(rows.start + (rows.stop - rows.start) * columns.stop // rgb.shape[1])
        return maps

    def _pixels(self, images: Any, value_range: ValueRange | None) -> Iterator[Rgb]:
        """uint16 images are seen with the black and white of those that the model was trained on."""
        return rgb_images(images, value_range, self.provenance.get("levels"))

    def _run(self, images: Any, value_range: ValueRange | None) -> Iterator[NDArray[np.float32]]:
        return in_batches(self._run_batch, self._pixels(images, value_range))

    def _run_batch(self, batch: Rgb, **others: NDArray[Any]) -> Any:
        if self.device == "cuda":
            return run_bound(self._session, batch, **others)
        return run_session(self._session, batch, **others)


def likeliest(shares: NDArray[np.float32]) -> NDArray[np.uint8]:
    if shares.shape[-1] == 2:  # argmax is slow along so short an axis
        return (shares[..., 1] > shares[..., 0]).view(np.uint8)
    return np.asarray(shares.argmax(axis=-1), np.uint8)
