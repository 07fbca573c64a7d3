"""Predictions from an exported file."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from sfumato.contracts.component import Component
from sfumato.contracts.task import DenseTask, Task, likeliest
from sfumato.datasets.class_map import ClassMap
from sfumato.engine import Engine, default_engine
from sfumato.errors import InputError, UsageError, listed
from sfumato.fuzzy.formats import MODULE_OF_SUFFIX
from sfumato.images.arrays import Image, ValueRange
from sfumato.images.banded import Banded
from sfumato.images.levels import Levels
from sfumato.progress import progress_bar
from sfumato.runtime.format import FUZZY_SYSTEM, INPUT, PROBABILITIES, Description, to_rgb
from sfumato.runtime.inputs import InputForm, images_in, in_batches
from sfumato.runtime.sessions import device_of, fixed_size, open_session, run_session
from sfumato.runtime.tiles import SIDE, Tiling, run_tiles, side_for, with_window_as_input
from sfumato.trained_file import is_trained_file

if TYPE_CHECKING:
    from sfumato.prediction.rules import RulesOnImages

# With fewer classes, a halo's probabilities cost less than importing onnx to leave them out.
_MANY_CLASSES = 5
_LARGE = 50_000_000


class Predictor:
    """Runs a file from ``sfumato train`` or ``sfumato export``, or a rule file, on any number of threads.

    ``device`` is "cpu", "cuda" (an error unless CUDA loads and gives the CPU's answers) or "auto"; the
    attribute of the same name says which was taken. ``threads`` limits the CPU threads of one call.
    ``engine`` is where the file's task is looked up.

    >>> import sfumato, tempfile
    >>> path = sfumato.export_detector("sobel", tempfile.mkdtemp() + "/edges.onnx")
    >>> (edges,) = Predictor(path).detect([np.zeros((4, 6), np.uint8)])
    >>> edges.shape
    (4, 6)
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        device: str = "auto",
        threads: int | None = None,
        *,
        engine: Engine | None = None,
    ) -> None:
        self.path, self._engine = Path(path), engine
        if not self.path.is_file():
            raise InputError(f"{self.path}: no such model file")
        if is_trained_file(self.path):
            raise UsageError(
                f"{self.path} is not an ONNX file. A trained detector runs with "
                f"'sfumato edges INPUT -o OUT --detector {self.path}', or sfumato.detect"
            )
        if self.path.suffix.lower() == ".tflite":
            raise UsageError(f"{self.path} is for LiteRT; give the .onnx file that it was made from")
        self.size: tuple[int, int] | None = None
        """The only width and height that it takes, if it was exported at a size."""
        self._rules: RulesOnImages | None = None
        if self.path.suffix.lower() in MODULE_OF_SUFFIX:
            from sfumato.prediction import rules  # A network starts sooner without the compiler.

            if device == "cuda":
                raise UsageError(f"{self.path} runs on the CPU; for CUDA, export it first")
            self.device = "cpu"
            self._take_rules(
                rules.RulesOnImages.of(engine or default_engine(), {"rules": str(path)}, threads)
            )
            return
        self._session = open_session(self.path, device, threads)
        self.device, self.size = device_of(self._session), fixed_size(self._session)
        metadata = self._session.get_modelmeta().custom_metadata_map
        self.task, self.labels, self.provenance = Description.from_metadata(metadata, self.path)
        if self.task == FUZZY_SYSTEM and "channels" in self.provenance:
            from sfumato.prediction.rules import ExportedRules

            exported = ExportedRules(engine or default_engine(), self._session, self.provenance, self.path)
            self._take_rules(exported, self.provenance)
            return
        self.form = InputForm.of(self.provenance, self.path)
        """The channels that it takes, unless those are simply grey or RGB."""
        if [source.name for source in self._session.get_inputs()] != [INPUT]:
            raise UsageError(
                f"{self.path} is a fuzzy system and takes no images; export it with --as detector"
            )
        output = self._session.get_outputs()[0]
        self._is_map, self._has_channels = len(output.shape) == 3, len(output.shape) == 4
        self._is_segmenter = self._has_channels and output.name == PROBABILITIES
        self._windowed = False
        many = self._is_segmenter and len(self.labels) >= _MANY_CLASSES
        if many and (model := with_window_as_input(self.path)):
            self._session, self._windowed = open_session(model, self.device, threads), True

    def _take_rules(self, rules: "RulesOnImages", provenance: Mapping[str, Any] = {}) -> None:
        self.task, self.labels, facts = rules.description
        self._rules, self.provenance, self.form = rules, {**provenance, **facts}, None
        self._is_segmenter = rules.class_map is not None
        self._is_map = rules.step.kind == "maps" and not rules.step.outputs

    def __repr__(self) -> str:
        labels = f" ({listed(self.labels)})" if self.labels else ""
        return f"<Predictor {self.path.name}: {self.task}{labels}, on {self.device}>"

    @cached_property
    def task_plugin(self) -> Task:
        """The task that ``task`` names, with the facts that the file keeps."""
        facts = self.provenance | {"labels": self.labels}
        engine = self._engine or default_engine()
        try:
            engine.registry.find(self.task, "task")
        except UsageError as error:
            raise UsageError(f"{self.path} needs the plugin that it was trained with: {error}") from None
        task: Task = engine.create("task", self.task).knowing(facts)
        return task

    @property
    def levels(self) -> Levels | None:
        """The black and white of the 16-bit images that it was trained on, with which it sees others."""
        return Levels(*self.provenance["levels"]) if "levels" in self.provenance else None

    def predict(self, images: Any, *, value_range: ValueRange | None = None) -> Any:
        """The task's predictions for arrays, PIL images or paths of any sizes.

        A classifier and a segmenter give ``Predictions``. An iterator is read a batch at a time.
        """
        if self._rules and not self._is_segmenter:
            return list(self.outputs(images, value_range=value_range))
        return self.task_plugin.predictions(self.outputs(images, value_range=value_range))

    def outputs(self, images: Any, *, value_range: ValueRange | None = None) -> Iterator[NDArray[np.float32]]:
        """The file's own output for each image. It needs no task."""
        read = self._read(images, value_range)
        if self._rules:
            return map(self._rules.output, read)
        if self._has_channels or (self._is_map and self._tiling.halo is not None):
            return map(self._in_tiles, read)
        return in_batches(partial(run_session, self._session), map(self.pixels, read))

    def answer(self, image: Any, progress: bool = False) -> Any:
        """The task's answer for one image: a row of a table or, at every pixel, another image."""
        task, (read,) = self.task_plugin, self._read([image], None)
        if self._rules:
            return self._rules.answer(read)
        if isinstance(task, DenseTask) and task.pixelwise:
            return self._in_tiles(read, task.answer, progress)
        return task.answer(next(self.outputs([read])))

    def answer_in_bands(self, image: Banded) -> Iterable[Image] | None:
        """``answer`` in bands of rows from the top; None if the task or the network needs it whole."""
        task, halo = self.task_plugin, self._tiling.halo  # Rules record none.
        if halo is None or not isinstance(task, DenseTask):
            return None

        def outputs(top: int, bottom: int) -> Image:
            first = self._tiling.aligned(top - halo)
            return next(self.outputs([image[first : bottom + halo]]))[top - first : bottom - first]

        return task.answer_in_bands(Banded(image.shape, outputs))

    def stream(self, frames: Iterable[Any], *, value_range: ValueRange | None = None) -> Iterator[Any]:
        """The ``answer`` for each frame, before the next is asked for. ``predict`` waits for a batch."""
        return map(self.answer, self._read(frames, value_range))

    def detect(self, images: Any, *, value_range: ValueRange | None = None) -> list[NDArray[np.float32]]:
        """The ``[H, W]`` edge map, in 0..1, of each image."""
        self._require(self._is_map, "an edge detector")
        return list(self.outputs(images, value_range=value_range))

    def segment(
        self, images: Any, *, value_range: ValueRange | None = None, progress: bool = False
    ) -> list[NDArray[np.uint8]]:
        """The ``[H, W]`` mask of each image, as positions in ``labels``. No probabilities are kept."""
        self._require(self._is_segmenter, "a segmenter")
        read = self._read(images, value_range)
        if self._rules:
            return list(map(self._rules.answer, read))
        return [self._in_tiles(one, likeliest, progress) for one in read]

    @property
    def mask_values(self) -> NDArray[Any]:
        """Each class's level or colour in the training masks: ``mask_values[mask]`` is one like them."""
        self._require(self._is_segmenter, "a segmenter")
        return ClassMap.stored(self.labels, self.provenance, self.path).mask_values

    def pixels(self, image: Image) -> NDArray[Any]:
        """The ``[H, W, C]`` that the ONNX file takes for an image from ``read_image``."""
        return self.form.numbers(image) if self.form and self.form.ranges else to_rgb(image, self.levels)

    def step(self, task: Task) -> Component:
        """The step with which ``sfumato predict`` runs it; ``task`` is its own, with any parameters."""
        if self._rules and not self._is_segmenter:
            made: Component = task.engine.create_for(
                "dense predictor", {"model": self.path, "device": self.device}
            )
            return made
        return task.step(self.path, self.device)

    def _read(self, images: Any, value_range: ValueRange | None) -> Iterator[Image]:
        if self._rules:
            return self._rules.images_in(images, value_range)
        return images_in(images, value_range, self.form)

    def _require(self, holds: bool, kind: str) -> None:
        if not holds:
            raise UsageError(f"{self.path} is for the task {self.task!r}, and is not {kind}; call predict")

    @cached_property
    def _tiling(self) -> Tiling:
        return Tiling.of(self.provenance, self.path)

    def _in_tiles(
        self,
        image: Image,
        finish: Callable[[NDArray[Any]], NDArray[Any]] = np.asarray,
        progress: bool = False,
    ) -> NDArray[Any]:
        shrink = self.provenance.get("model", {}).get("parameters", {}).get("shrink") or 1
        side = (
            side_for(self._tiling, len(self.labels), shrink, self._windowed) if self._has_channels else SIDE
        )
        run, pixels = partial(run_session, self._session), self.pixels(image)
        tiles = run_tiles(run, pixels, self._tiling, side, self._windowed)
        whole = None
        with progress_bar(progress and pixels.size > _LARGE, "tiles", len(image), "row") as report:
            for (rows, columns), output in tiles:
                part = finish(output)
                if whole is None:
                    whole = np.empty((*image.shape[:2], *part.shape[2:]), part.dtype)
                whole[rows, columns] = part
                report(rows.start + (rows.stop - rows.start) * columns.stop // image.shape[1])
        assert whole is not None
        return whole
