"""PNG, JPEG, BMP, GIF and WebP, through Pillow, without the bits that it would drop."""

import importlib
import io
import struct
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, TypeVar

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from sfumato.errors import InputError
from sfumato.images.appearance import keyed, orientation_of, pillow_samples, upright
from sfumato.images.arrays import Image, ValueRange, as_labels, from_samples
from sfumato.images.codecs.jpeg import jpeg_samples, plain_jpeg_samples
from sfumato.images.codecs.png import header_chunks, holds_every_row
from sfumato.images.formats import version_of
from sfumato.images.levels import FULL, LABELS_SOFTWARE, Levels, as_claimed, levels_in
from sfumato.images.limits import check_size, too_large

T = TypeVar("T")

_PLUGIN_OF_FORMAT = {"PNG": "Png", "JPEG": "Jpeg", "BMP": "Bmp", "GIF": "Gif", "WebP": "WebP"}
_DEEP_PNG = ("LA;16B", "RGB;16B", "RGBA;16B")
_LEVEL_STEP = {"L;2": 85, "L;4": 17}
_SMALL_JPEG_BYTES = 1 << 18
_PILLOW_LIMIT = threading.Lock()


class _Playback(threading.local):
    """Where this thread stopped in an animation. Each frame builds on the last, so starting over is slow."""

    version: object = None
    image: Any = None


_playback = _Playback()


class PillowReader:
    """The frames of an animation are pages. Of a JPEG with several pictures (MPO), the main one is read."""

    def __init__(self, file: BinaryIO, format_name: str) -> None:
        self._file, self._format = file, format_name

    def page_count(self) -> int:
        if self._format in ("JPEG", "BMP"):
            return 1
        if self._format == "PNG" and b"acTL" not in header_chunks(self._file):  # Quicker than opening it.
            return 1
        return _within(None, lambda: int((self._resumed() or self._open()).n_frames))

    def bits(self, page: int) -> int:
        return header_chunks(self._file)[b"IHDR"][8] if self._format == "PNG" else 8

    def read(self, page: int, value_range: ValueRange | None, max_pixels: int) -> Image:
        image = from_samples(_within(max_pixels, lambda: self._samples(page, max_pixels)), value_range)
        if image.dtype != np.uint16:
            return image
        chunks = header_chunks(self._file)
        software = chunks.get(b"tEXt", b"").decode("latin-1").removeprefix("Software\0")
        if software == LABELS_SOFTWARE:
            return as_labels(image)
        return as_claimed(image, levels_in(software) or _significant_levels(image, chunks))

    def stored(self, page: int, max_pixels: int) -> tuple[NDArray[Any], NDArray[np.uint8] | None]:
        """The upright samples with their alpha or, for a palette, its indices and its RGBA entries."""
        image = _within(max_pixels, self._open)
        if image.mode != "P" or page:
            return _within(max_pixels, lambda: self._samples(page, max_pixels)), None
        check_size(image.width, image.height, max_pixels)
        self._load(image)
        indices = upright(np.asarray(image), orientation_of(image))
        entries = image.crop((0, 0, 256, 1))
        entries.frombytes(bytes(range(256)))
        return indices, np.asarray(entries.convert("RGBA"))[0]

    def _resumed(self) -> Any:
        return _playback.image if _playback.image and _playback.version == version_of(self._file) else None

    def _open(self, in_memory: bool = False) -> Any:
        # Not PIL.Image.open, which applies Pillow's process-wide pixel limit in place of the caller's.
        name = _PLUGIN_OF_FORMAT[self._format]
        self._file.seek(0)
        source = io.BytesIO(self._file.read()) if in_memory else self._file
        image = getattr(importlib.import_module(f"PIL.{name}ImagePlugin"), f"{name}ImageFile")(source)
        image.decodermaxblock = 1 << 20
        return image

    def _samples(self, page: int, max_pixels: int) -> NDArray[Any]:
        if self._format == "JPEG" and len(data := self._file.read(_SMALL_JPEG_BYTES)) < _SMALL_JPEG_BYTES:
            plain = plain_jpeg_samples(data, max_pixels)
            if plain is not None:
                return plain
        image, _playback.image = self._resumed(), None
        if image is None or image.tell() >= page:
            image = self._open(in_memory=page > 0)
        check_size(image.width, image.height, max_pixels)
        if self._format == "JPEG":
            self._file.seek(0)
            samples = jpeg_samples(self._file.read(), image.mode)
            if samples is not None and image.mode != "CMYK":  # Inks are left to Pillow, once they are whole.
                return upright(samples, orientation_of(image))
        layout = _decoder_arguments(image)[0] if self._format == "PNG" and image.tile else None
        if layout in _DEEP_PNG:
            return self._deep_png(image, layout)
        if layout in _LEVEL_STEP and "transparency" in image.info:
            # Pillow scales the pixels, but only some of its versions scale the key.
            key = int.from_bytes(header_chunks(self._file)[b"tRNS"][:2])
            image.info["transparency"] = key * _LEVEL_STEP[layout]
        self._load(image, page)
        samples = pillow_samples(image)
        if page and page + 1 < image.n_frames:
            _playback.version, _playback.image = version_of(self._file), image
        return samples

    def _deep_png(self, image: Any, layout: str) -> NDArray[Any]:
        """Pillow keeps the first byte of a 16-bit sample; told the other byte order, it keeps the second."""
        if image.n_frames > 1:
            raise InputError("an animated PNG in 16-bit colour is unsupported; save its frames as files")
        samples: NDArray[Any]
        if layout == "LA;16B":
            samples = self._decoded_as(image, "RGBA").view(">u2").astype(np.uint16)
        else:
            samples = self._decoded_as(image, layout).astype(np.uint16) << 8
            samples |= self._decoded_as(self._open(), layout.replace("16B", "16L"))
        if "transparency" in image.info:
            samples = keyed(samples, image.info["transparency"])
        return upright(samples, orientation_of(image))

    def _decoded_as(self, image: Any, layout: str) -> NDArray[Any]:
        image.tile = [image.tile[0]._replace(args=(layout, *_decoder_arguments(image)[1:]))]
        self._load(image)
        return np.asarray(image)

    def _load(self, image: Any, page: int = 0) -> None:
        """Decode a frame. Pillow would leave black the rows that a well-formed PNG lacks."""
        if page:
            with _refusing_truncation(image):
                image.seek(page)
        if self._format != "PNG":
            with _refusing_truncation(image):
                image.load()
            return
        left, top, right, bottom = image.tile[0].extents or (0, 0, *image.size)  # None is the whole image.
        last, mark = (right - 1, bottom - 1), None
        if not (image.is_animated or image.info.get("interlace")):
            # If this mark is overwritten, every row came, and they need not be unpacked again to be counted.
            image.load_prepare()
            image.im.putpixel(last, 93)
            mark = image.im.getpixel(last)
        with _refusing_truncation(image) as compressed:
            image.load()
        if mark is None or image.im.getpixel(last) == mark:
            ihdr = header_chunks(self._file)[b"IHDR"]
            if not holds_every_row(ihdr, right - left, bottom - top, compressed):
                raise InputError(f"truncated: it holds fewer than the {bottom - top:,} rows that it states")


def _decoder_arguments(image: Any) -> tuple[Any, ...]:
    """The layout of a PNG's samples comes first. Pillow gives it bare if nothing follows."""
    arguments = image.tile[0].args
    return arguments if isinstance(arguments, tuple) else (arguments,)


def _significant_levels(image: Image, chunks: dict[bytes, bytes]) -> Levels | None:
    bits = max(chunks.get(b"sBIT", b"")[: 1 if image.ndim == 2 else 3], default=16)
    if not 8 <= bits < 16:
        return None
    # The standard has the significant bits at the top of each sample, and cameras put them at the bottom.
    return Levels(0, 2**bits - 1) if image.max() < 2**bits else FULL


@contextmanager
def _refusing_truncation(image: Any) -> Iterator[list[bytes]]:
    """Many programs set Pillow's LOAD_TRUNCATED_IMAGES, under which it would fill the rest with grey."""
    read = image.load_read if image.format == "PNG" else lambda size: image.fp.read(size)

    pieces: list[bytes] = []

    def read_more(size: int) -> bytes:
        try:
            if data := read(size):
                pieces.append(bytes(data))
                return pieces[-1]
        except (IndexError, struct.error):
            pass
        raise InputError("truncated: the file ends before its pixels do")

    image.load_read = read_more
    try:
        yield pieces
    finally:
        del image.load_read  # It refers to the image, whose pixels would wait for the cycle collector.


def _within(max_pixels: int | None, work: Callable[[], T]) -> T:
    """The GIF and WebP readers check Pillow's own limit too. If that stops ``work``, repeat it under ours."""
    try:
        return work()
    except PIL.Image.DecompressionBombError:
        pass
    with _PILLOW_LIMIT:
        theirs, PIL.Image.MAX_IMAGE_PIXELS = PIL.Image.MAX_IMAGE_PIXELS, max_pixels
        try:
            return work()
        except PIL.Image.DecompressionBombError:
            raise too_large("the image", max_pixels or 0) from None
        finally:
            PIL.Image.MAX_IMAGE_PIXELS = theirs


@contextmanager
def admitting(size: tuple[int, int]) -> Iterator[None]:
    """Keep Pillow from refusing, or warning of, a size that has passed the caller's limit."""
    with _PILLOW_LIMIT:
        theirs = PIL.Image.MAX_IMAGE_PIXELS
        if theirs is not None:
            PIL.Image.MAX_IMAGE_PIXELS = max(theirs, size[0] * size[1])
        try:
            yield
        finally:
            PIL.Image.MAX_IMAGE_PIXELS = theirs
