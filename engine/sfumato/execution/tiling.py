"""Computing a large image in bands of rows, each with its steps' halos and the whole image's statistics."""

import inspect
import math
import time
from collections.abc import Iterator
from functools import partial, reduce

import numpy as np

from sfumato.cache.packed import Packed
from sfumato.contracts.detector import Statistics
from sfumato.contracts.step import ImageStep
from sfumato.errors import InputError, PluginError
from sfumato.execution.accounts import PictureError
from sfumato.execution.pictures import PREVIEW_SIDE, Evaluation, Picture, Reading
from sfumato.execution.stage import Stage
from sfumato.images.arrays import Image
from sfumato.images.banded import Banded
from sfumato.images.bands import Bands
from sfumato.images.facts import Facts, described, facts_of, pixel_size_of, with_pixel_size
from sfumato.images.finding import ImageFile
from sfumato.images.levels import Levels, decide_levels, settled
from sfumato.threads import thread_count

_BANDED_SUFFIXES = (".tif", ".tiff", ".btf", ".npy")


class Tiling:
    """A step with no halo is computed whole, and the steps after it go on in bands."""

    def __init__(self, evaluation: Evaluation) -> None:
        self._evaluation = evaluation
        self._files: dict[bytes, Bands | None] = {}
        self._streams: dict[bytes, Packed | PictureError | None] = {}
        self._statistics: dict[bytes, Statistics | None] = {}
        self._with_missing_pixels: set[bytes] = set()
        self._levels: dict[bytes, tuple[Levels, bool]] = {}
        self._sketches: dict[bytes, tuple[Picture, Facts, dict[int, Image]]] = {}

    def is_large(self, picture: Picture) -> bool:
        height, width = self.shape(picture)
        return height * width > self._evaluation.workplace.tile_pixels

    def shape(self, picture: Picture) -> tuple[int, ...]:
        if self._is_local(picture):
            return self.shape(picture.inputs[0])
        if stream := self._streamed(picture):
            return stream.shape[:2]
        file = self._file(picture)
        return file.shape if file and file.shape else self._evaluation.image(picture).shape[:2]

    def whole(self, picture: Picture) -> Image:
        """A small picture, which a step may make of large ones without holding those."""
        if self._is_local(picture) or not self._streamed(picture):
            return self._evaluation.shared(picture)
        return self._rows(picture, 0, self.shape(picture)[0])

    def bands(self, picture: Picture) -> Iterator[Image]:
        for top, bottom in self._spans(picture):
            yield self._rows(picture, top, bottom)
        self.save_previews()

    def banded(self, picture: Picture) -> Banded:
        return Banded(self.shape(picture), partial(self._rows, picture))

    def save_previews(self) -> None:
        for part, facts, lines in self._sketches.values():
            sketch = np.stack([lines[row] for row in sorted(lines)])
            self._evaluation.save_preview(part, described(sketch, facts))

    def _spans(self, picture: Picture) -> list[tuple[int, int]]:
        height, width = self.shape(picture)
        step = max(1, self._evaluation.workplace.tile_pixels // 4 // width)
        return [(top, min(top + step, height)) for top in range(0, height, step)]

    def _is_local(self, picture: Picture) -> bool:
        stored = self._evaluation.stored
        return (
            isinstance(picture.maker, Stage)
            and picture.maker.halo is not None
            and not self._has_missing_pixels(picture.inputs[0])
            and not (stored and stored.has_image(picture.key))
        )

    def _streamed(self, picture: Picture) -> Packed | None:
        """The result of a step that goes through a large image in its own way."""
        step = picture.maker.component if isinstance(picture.maker, Stage) else None
        if not isinstance(step, ImageStep) or type(step).apply_in_bands is ImageStep.apply_in_bands:
            return None
        if picture.key not in self._streams:
            try:
                self._streams[picture.key] = self._stream(picture, step)
            except Exception as error:  # A step is anyone's code.
                self._streams[picture.key] = picture.failure(error)
        if isinstance(stream := self._streams[picture.key], PictureError):
            raise stream
        return stream

    def _stream(self, picture: Picture, step: ImageStep) -> Packed | None:
        if not self.is_large(picture.inputs[0]) or self._has_missing_pixels(picture):
            return None
        cache = self._evaluation.workplace.cache
        if cache and (labels := cache.load_labels(picture.key)):
            return labels
        images, start = list(map(self.banded, picture.inputs)), time.perf_counter()
        extras = {}
        if "threads" in inspect.signature(step.apply_in_bands).parameters:
            extras["threads"] = thread_count(self._evaluation.workplace.threads, math.prod(images[0].shape))
        if (bands := step.apply_in_bands(*images, **extras)) is None:
            return None
        size = pixel_size_of(images[0][:1])
        packed = Packed.of(with_pixel_size(band, size) for band in bands)
        self._count(picture, start)
        if cache and np.dtype(packed.dtype) == np.int32:
            cache.save_labels(picture.key, packed)
        return packed

    def _has_missing_pixels(self, picture: Picture) -> bool:
        """Those are filled from the nearest measured pixel, which may lie in any band."""
        while picture.inputs:
            picture = picture.inputs[0]
        self._file(picture)
        return picture.key in self._with_missing_pixels

    def _file(self, picture: Picture) -> Bands | None:
        file, reading = picture.file, picture.maker
        if not (isinstance(reading, Reading) and type(file) is ImageFile):
            return None
        if picture.key not in self._files and file.location.lower().endswith(_BANDED_SUFFIXES):
            try:
                bands = Bands(file, reading.value_range, reading.max_pixels)
            except Exception as error:
                raise PictureError.of(error, reading.label, file) from error
            self._files[picture.key] = bands if bands.shape else None
            if bands.has_missing_pixels:
                self._with_missing_pixels.add(picture.key)
        return self._files.get(picture.key)

    def _rows(self, picture: Picture, top: int, bottom: int) -> Image:
        """With the levels of the whole picture."""
        rows = self._bare_rows(picture, top, bottom)
        levels, _, no_data, *_ = facts_of(rows)
        if rows.dtype in (np.uint16, np.float32) and levels is None and not picture.is_edge_map:
            if picture.key not in self._levels:
                file, spans = self._file(picture), self._spans(picture)
                bands = (self._bare_rows(picture, *span) for span in spans)
                self._levels[picture.key] = decide_levels(bands, file.claimed if file else None, no_data)
            rows = settled(rows, *self._levels[picture.key])
        if picture.previewed and (self._is_local(picture) or self._file(picture) or self._streamed(picture)):
            step = max(1, max(self.shape(picture)) // (2 * PREVIEW_SIDE))
            lines = self._sketches.setdefault(picture.key, (picture, facts_of(rows), {}))[2]
            lines.update({y: np.array(rows[y - top, ::step]) for y in range(top + -top % step, bottom, step)})
        return rows

    def _bare_rows(self, picture: Picture, top: int, bottom: int) -> Image:
        try:
            if self._is_local(picture):
                return self._computed(picture, top, bottom)
            if stream := self._streamed(picture):
                return stream.rows(top, bottom)
            if file := self._file(picture):
                start = time.perf_counter()
                rows = file.rows(top, bottom)
                picture.check_unchanged()
                self._count(picture, start)
                return rows
            return self._evaluation.shared(picture)[top:bottom]
        except Exception as error:  # A step is anyone's code.
            raise picture.failure(error) from error

    def _computed(self, picture: Picture, top: int, bottom: int) -> Image:
        stage = picture.maker
        assert isinstance(stage, Stage)
        if len(shapes := dict.fromkeys(map(self.shape, picture.inputs))) > 1:
            raise InputError(f"the images differ in size: {' and '.join(f'{w}x{h}' for h, w in shapes)}")
        statistics = self._measured(picture, stage)
        first, last = self._with_halo(picture, stage, top, bottom)
        inputs = [self._rows(part, first, last) for part in picture.inputs]
        start, threads = time.perf_counter(), self._evaluation.workplace.threads
        image = stage.apply(inputs, picture.file.relative, threads, bool(picture.preview_key), statistics)
        self._count(picture, start)
        if image.shape[:2] != inputs[0].shape[:2]:
            raise PluginError(f"{type(stage.component).__name__} changes the size, so its halo must be None")
        return image[top - first : bottom - first]

    def _with_halo(self, picture: Picture, stage: Stage, top: int, bottom: int) -> tuple[int, int]:
        halo, alignment = stage.halo or 0, stage.component.alignment
        return max(top - halo, 0) // alignment * alignment, min(bottom + halo, self.shape(picture)[0])

    def _measured(self, picture: Picture, stage: Stage) -> Statistics | None:
        if picture.key not in self._statistics:
            parts = []
            for top, bottom in self._spans(picture):
                first, last = self._with_halo(picture, stage, top, bottom)
                tile = self._rows(picture.inputs[0], first, last)
                threads = thread_count(self._evaluation.workplace.threads, tile.size)
                start = time.perf_counter()
                part = stage.measure(tile, (slice(top - first, bottom - first), slice(None)), threads)
                self._count(picture, start)
                if part is None:
                    break
                parts.append(part)
            self._statistics[picture.key] = reduce(stage.component.merge, parts) if parts else None
        return self._statistics[picture.key]

    def _count(self, picture: Picture, start: float) -> None:
        accounts, label = self._evaluation.accounts, picture.maker.label
        accounts.count(label, time.perf_counter() - start, label not in accounts.computed)
