"""Reading image files."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import BinaryIO, Protocol

import numpy as np

from sfumato.errors import InputError, MissingExtraError, UsageError
from sfumato.images.arrays import Image, ValueRange, as_ranged
from sfumato.images.channels import ChannelChoice, select_channels
from sfumato.images.codecs.idx import IdxReader
from sfumato.images.codecs.npy import NpyReader
from sfumato.images.codecs.parts import PartReader
from sfumato.images.codecs.pillow import PillowReader
from sfumato.images.codecs.pnm import PnmReader
from sfumato.images.formats import VIDEO_FORMATS, identify
from sfumato.images.levels import with_levels
from sfumato.images.limits import DEFAULT_MAX_PIXELS as DEFAULT_MAX_PIXELS

_READERS_OF_THE_EXTRA = {
    "HEIC": ("heif", "HeicReader"),
    "AVIF": ("heif", "AvifReader"),
    "JPEG 2000": ("jpeg2000", "Jpeg2000Reader"),
    "DICOM": ("dicom", "DicomReader"),
}


class ImageFileError(InputError):
    """A file that cannot be read as an image. Its arguments are the path and the cause."""

    def __str__(self) -> str:
        return "{}: {}".format(*self.args)

    @property
    def cause(self) -> str:
        return str(self.args[1])


class _Reader(Protocol):
    """One whose pages have times or depths also defines ``page_columns()``, a list of ``Columns``."""

    def page_count(self) -> int: ...
    def bits(self, page: int) -> int: ...
    def read(self, page: int, value_range: ValueRange | None, max_pixels: int) -> Image: ...


def read_image(
    path: str | os.PathLike[str],
    *,
    page: int | None = None,
    channel: ChannelChoice | None = None,
    value_range: ValueRange | None = None,
    max_pixels: int = DEFAULT_MAX_PIXELS,
) -> Image:
    """The picture in a file, upright and composited on white: ``[H, W]`` or ``[H, W, C]``.

    It is uint8, uint16 or float32, with the stored numbers; see ``levels_of``. ``page`` counts from 0, and is
    needed for a stack, an animation or a video. ``channel`` is a name or a number, a list of those, or a
    mapping from new names to them. ``value_range=(black, white)`` brings the values to 0..1, and is needed
    for 32-bit integers. Any fault of the file raises ``InputError``.

    >>> image = read_image("photo.jpg")
    >>> image.shape, image.dtype
    ((128, 128, 3), dtype('uint8'))
    >>> read_image("photo.jpg", channel="green").shape
    (128, 128)
    """
    return finished(read_part(path, page, channel, value_range, max_pixels))


def finished(image: Image) -> Image:
    """A whole image as a caller gets it."""
    if image.dtype == np.float32:
        image = with_levels(image)
    return image if image.flags.writeable else image.copy()


def read_part(
    path: str | os.PathLike[str],
    page: int | None,
    channel: ChannelChoice | None,
    value_range: ValueRange | None,
    max_pixels: int,
    rows: range | None = None,
) -> Image:
    """What may be only a part of an image, so that no levels are decided from its values."""
    with opened(Path(path)) as reader:
        count = reader.page_count()
        if page is None and count > 1:
            raise InputError(f"it has {count} pages; choose one with page=0 to page={count - 1}")
        if page is not None and page not in range(count):
            raise InputError(f"there is no page={page!r}: it has {count}, counted from 0")
        if isinstance(reader, PartReader):
            image = reader.read(int(page or 0), value_range, max_pixels, channel, rows)
        else:
            image = reader.read(int(page or 0), value_range, max_pixels)
            image = image if channel is None else select_channels(image, channel)
    return image if value_range is None else as_ranged(image)


def page_count(path: str | os.PathLike[str]) -> int:
    """How many pages or frames a file has. Thumbnails and pyramid levels do not count."""
    with opened(Path(path)) as reader:
        return reader.page_count()


@contextmanager
def opened(path: Path) -> Iterator[_Reader]:
    """A reader for the file. Whatever goes wrong in the block is reported under the file's name."""
    try:
        with path.open("rb") as file:
            yield _reader(file, identify(file, path))
    except UsageError:
        raise
    except MissingExtraError as error:
        raise MissingExtraError(f"{path}: {error}") from error
    except InputError as error:
        raise ImageFileError(path, str(error)) from error
    except MemoryError as error:
        raise ImageFileError(path, "there is not enough memory to read it") from error
    except Exception as error:  # Decoders raise all sorts on damaged files.
        cause = getattr(error, "strerror", None) or f"truncated or damaged ({error})"
        raise ImageFileError(path, cause) from error


def _reader(file: BinaryIO, format_name: str) -> _Reader:
    if format_name == "TIFF":
        from sfumato.images.codecs.tiff import TiffReader

        return TiffReader(file)
    if format_name in VIDEO_FORMATS:
        from sfumato.images.codecs.video import VideoReader

        return VideoReader(file, format_name)
    if format_name in _READERS_OF_THE_EXTRA:
        module, name = _READERS_OF_THE_EXTRA[format_name]
        reader: _Reader = getattr(import_module(f"sfumato.images.codecs.{module}"), name)(file)
        return reader
    if format_name == "NPY":
        return NpyReader(file)
    if format_name == "IDX":
        return IdxReader(file)
    return PnmReader(file) if format_name == "PNM" else PillowReader(file, format_name)
