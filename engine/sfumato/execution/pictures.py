"""One image as an expression of its source files, and the evaluation of several that share parts."""

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import PIL.Image

from sfumato.cache.digests import key_of, stamp_of
from sfumato.cache.packed import Packed
from sfumato.cache.store import Cache
from sfumato.contracts.detector import Detector
from sfumato.errors import SfumatoError
from sfumato.execution.accounts import Accounts, PictureError
from sfumato.execution.stage import Stage
from sfumato.files import replacing
from sfumato.images.arrays import Image, ValueRange, is_labels
from sfumato.images.finding import ImageFile
from sfumato.images.levels import with_levels
from sfumato.images.limits import DEFAULT_MAX_PIXELS, DEFAULT_TILE_PIXELS
from sfumato.images.sheets import thumbnail
from sfumato.images.source_file import SourceFile

PREVIEW_SIDE = 360
# Storing an image and loading it again takes about this long, so anything quicker is recomputed.
_SECONDS_TO_STORE = 0.005
_BYTES_STORED_A_SECOND = 200e6


class Workplace(NamedTuple):
    cache: Cache | None = None
    keeps_images: bool = False
    threads: int = 1
    tile_pixels: int = DEFAULT_TILE_PIXELS


class Reading(NamedTuple):
    label: str = "read"
    value_range: ValueRange | None = None
    max_pixels: int = DEFAULT_MAX_PIXELS


class Picture(NamedTuple):
    key: bytes
    file: ImageFile
    """The source, or that of the first input."""
    maker: Stage | Reading
    inputs: tuple["Picture", ...] = ()
    previewed: bool = False
    stamp: bytes = b""
    """That of a source file when its digest was taken."""
    preview_key: bytes = b""
    """Set only for the 8-bit form of an edge map."""

    @property
    def is_edge_map(self) -> bool:
        return isinstance(self.maker, Stage) and isinstance(self.maker.component, Detector)

    def in_eight_bits(self) -> "Picture":
        if isinstance(self.maker, Stage) and self.maker.has_eight_bit_form:
            return Picture(key_of(self.key), *self[1:6], self.key)
        return self

    def source_file(self) -> SourceFile | None:
        """None if its file is one that only a plugin can read."""
        if type(self.file) is not ImageFile:
            return None
        picture = self
        steps: list[Any] = []
        while isinstance(picture.maker, Stage):
            steps.insert(0, picture.maker.component)
            picture = picture.inputs[0]
        windows = [step.window for step in steps if not isinstance(step, Detector)]
        return SourceFile(self.file.location, self.file.page or 0, windows, len(windows) < len(steps))

    def failure(self, error: Exception) -> PictureError:
        return PictureError.of(error, self.maker.label, self.file, [part.file for part in self.inputs])

    def check_unchanged(self) -> None:
        if self.stamp and b"".join(map(stamp_of, self.file.locations)) != self.stamp:
            raise SfumatoError("it changed during the run; run again")


def missing(pictures: Iterable[Picture], cache: Cache | None, seen: set[bytes]) -> Iterator[Picture]:
    """The pictures, and their parts, that would have to be computed."""
    for picture in pictures:
        key = picture.key
        if key not in seen and not (
            picture.inputs and cache and (cache.has_image(key) or cache.has_labels(key))
        ):
            seen.add(picture.key)
            yield picture
            yield from missing(picture.inputs, cache, seen)


class Evaluation:
    """Computes each picture once, and lets go of it when everything that wanted it has had it."""

    def __init__(self, wanted: Iterable[Picture], workplace: Workplace) -> None:
        self.workplace, self.accounts = workplace, Accounts()
        self.stored = workplace.cache if workplace.keeps_images else None
        self._held: dict[bytes, Image | PictureError] = {}
        self._unstored_seconds: dict[bytes, float] = {}
        self._siblings: dict[tuple[object, ...], tuple[dict[str, Image], float]] = {}
        self._uses: dict[bytes, int] = {}
        waiting = list(wanted)
        for picture in waiting:
            self._uses[picture.key] = self._uses.get(picture.key, 0) + 1
            if self._uses[picture.key] == 1:
                waiting += picture.inputs

    def image(self, picture: Picture) -> Image:
        if picture.key not in self._held:
            try:
                image = self._obtain(picture)
                if image.dtype == np.float32 and not picture.is_edge_map:
                    image = with_levels(image)
                if picture.previewed:
                    self.save_preview(picture, image)
                self._held[picture.key] = image
            except Exception as error:  # A step is anyone's code.
                self._held[picture.key] = picture.failure(error)
            self.release(picture.inputs)
        held = self._held[picture.key]
        if isinstance(held, PictureError):
            raise held
        return held

    def shared(self, picture: Picture) -> Image:
        """A view that a step cannot change behind the backs of the others."""
        view = self.image(picture).view()
        view.flags.writeable = False
        return view

    def release(self, pictures: Iterable[Picture]) -> None:
        for picture in pictures:
            self._uses[picture.key] -= 1
            if self._uses[picture.key] <= 0:
                self._held.pop(picture.key, None)

    def _obtain(self, picture: Picture) -> Image:
        maker = picture.maker
        if isinstance(maker, Reading):
            start = time.perf_counter()
            image = picture.file.read(maker.value_range, maker.max_pixels)
            picture.check_unchanged()
            self.accounts.count(maker.label, time.perf_counter() - start)
            return image
        if self.stored and (stored := self.stored.load_image(picture.key)) is not None:
            return stored
        # Labels are small, and steps that wait for a table want them again. Even a scratch cache serves.
        cache = None if picture.is_edge_map or maker.halo is not None else self.workplace.cache
        if cache and (labels := cache.load_labels(picture.key)):
            return labels.whole()
        results, seconds = self._applied(picture, maker)
        image = maker.own(results)
        if cache and is_labels(image):
            cache.save_labels(picture.key, Packed.of([image]))
            return image
        seconds = maker.steadied(seconds, image.nbytes)
        seconds += sum(self._unstored_seconds.get(part.key, 0) for part in picture.inputs)
        if self.stored and seconds > _SECONDS_TO_STORE + image.nbytes / _BYTES_STORED_A_SECOND:
            self.stored.save_image(picture.key, image)
        else:
            self._unstored_seconds[picture.key] = seconds
        return image

    def _applied(self, picture: Picture, stage: Stage) -> tuple[dict[str, Image], float]:
        """A step's images and the seconds that they took. It runs once for all its outputs."""
        call = (stage.plugin_key, picture.file.relative, *[part.key for part in picture.inputs])
        if call in self._siblings:
            return self._siblings[call]
        inputs, threads = list(map(self.shared, picture.inputs)), self.workplace.threads
        start = time.perf_counter()
        results = stage.apply_all(inputs, picture.file.relative, threads, bool(picture.preview_key))
        seconds = time.perf_counter() - start
        self.accounts.count(stage.label, seconds)
        if len(results) > 1:
            self._siblings[call] = results, seconds
        return results, seconds

    def save_preview(self, picture: Picture, image: Image) -> None:
        """Kept as the work goes by, so that the report computes nothing."""
        if not self.workplace.cache:
            return
        path = Path(self.workplace.cache.path("previews", picture.preview_key or picture.key))
        if not path.exists():
            with suppress(OSError), replacing(path) as temporary:
                PIL.Image.fromarray(thumbnail(image, PREVIEW_SIDE)).save(temporary, "JPEG", quality=85)
