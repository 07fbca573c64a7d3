"""Reading and writing image files."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Annotated, BinaryIO, Literal

import msgspec
import numpy as np

import sfumato
from sfumato import Image, ImageFile, Images, InputPath, Step, Writer, about
from sfumato.images import SourceFile


class ReadImages(Step):
    """Folders are searched with all their subfolders, except those that the graph writes to."""

    path: Annotated[InputPath | list[InputPath], about("Files, folders or globs.", examples=["data/images"])]
    value_range: Annotated[
        tuple[float, float] | None,
        about("The values of black and white, for floats outside 0..1 and the like."),
    ] = None
    max_pixels: Annotated[int, about("Refuse larger images.", ge=1)] = sfumato.images.DEFAULT_MAX_PIXELS

    def prepare(self) -> None:
        sfumato.as_image(np.ones((1, 1), bool), self.value_range)  # Refuses a bad range.

    def run(self, *, outputs: Sequence[Path]) -> Images:
        return Images.find(self.path, skip=outputs, value_range=self.value_range, max_pixels=self.max_pixels)


class WriteImages(Writer):
    """A large image is streamed into a PNG, PNM or tiled TIFF file."""

    format: Annotated[
        str | None,
        about(
            "png, tif, jpg, webp, bmp, gif, pgm or ppm; or mp4, mov, webm or mkv for a video of each file's "
            "frames. Default: png, or tif for float32."
        ),
    ] = None
    dtype: Annotated[
        Literal["uint8", "uint16", "float32"] | None,
        about("Type of the samples. Default: as deep as the image's file, and uint8 for edge maps."),
    ] = None
    frame_rate: Annotated[
        Annotated[float, msgspec.Meta(ge=0.01, le=1000)] | None,
        about("Of a video. Default: a video's frames keep their times, and other pages come 25 a second."),
    ] = None

    def prepare(self) -> None:
        self.suffix  # noqa: B018

    @cached_property
    def suffix(self) -> str:
        return self.image_suffix(self.format, self.dtype or "uint8")

    @property
    def eight_bit(self) -> bool:
        return self.dtype in (None, "uint8")

    @property
    def joins_pages(self) -> bool:
        return self.suffix.lower() in sfumato.images.VIDEO_SUFFIXES

    def write_pages(
        self, source: SourceFile | None, file: BinaryIO, pages: Sequence[ImageFile], images: Iterable[Image]
    ) -> None:
        sfumato.images.encode_video(file, self.suffix, pages, self._stored(source, images), self.frame_rate)

    def write(self, file: BinaryIO, image: Image) -> None:
        self.write_bands(file, [image], len(image))

    def write_bands(self, file: BinaryIO, bands: Iterable[Image], height: int) -> None:
        self.write_from(None, file, bands, height)

    def write_from(
        self, source: SourceFile | None, file: BinaryIO, bands: Iterable[Image], height: int
    ) -> None:
        sfumato.images.encode_image(file, self.suffix, self._stored(source, bands), height, source)

    def _stored(self, source: SourceFile | None, parts: Iterable[Image]) -> Iterator[Image]:
        """The bands or pages of one file, all in the type that suits the first."""
        rest = iter(parts)
        first = next(rest)
        dtype = self.dtype or sfumato.images.stored_type(first, self.suffix, source)
        return (sfumato.images.to_type(part, dtype) for part in chain([first], rest))
