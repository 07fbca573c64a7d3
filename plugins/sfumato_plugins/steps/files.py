"""Reading and writing image files."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Annotated, BinaryIO, Literal

import msgspec

import sfumato
from sfumato import Image, ImageFile, Images, InputPath, Step, UsageError, Writer, about
from sfumato.images import SourceFile


class ReadImages(Step):
    """Folders are searched with all their subfolders, except those that the graph writes to."""

    path: Annotated[InputPath | list[InputPath], about("Files, folders or globs.", examples=["data/images"])]
    channel: Annotated[
        str | int | list[str | int] | dict[str, str | int] | None,
        about("A channel's name or number from 0, a list of those, or new names for them. Default: all."),
    ] = None
    join: Annotated[
        str | None,
        about("Files that are channels of one image, by their names.", examples=["*_{channel}.tif"]),
    ] = None
    project: Annotated[Literal["max", "mean"] | None, about("Make one image of each stack's planes.")] = None
    over: Annotated[Literal["depth", "time"] | None, about("What project runs over. Default: depth.")] = None
    value_range: Annotated[
        tuple[float, float] | None,
        about("The values of black and white, in place of those that each image shows."),
    ] = None
    max_pixels: Annotated[int, about("Refuse larger images.", ge=1)] = sfumato.images.DEFAULT_MAX_PIXELS

    def prepare(self) -> None:
        self._found([], ())  # Refuses a bad range or pattern.

    def run(self, *, outputs: Sequence[Path]) -> Images:
        return self._found(self.path, outputs)

    def _found(self, paths: str | list[str], outputs: Sequence[Path]) -> Images:
        options = {name: value for name, value in self.parameters.items() if name != "path"}
        return Images.find(paths, skip=outputs, **options)


class WriteImages(Writer):
    """A large image is streamed into a PNG, PNM or tiled TIFF file."""

    format: Annotated[
        str | None,
        about(
            "png, tif, jpg, webp, bmp, gif, pgm or ppm; or mp4, mov, webm or mkv for a video of each file's "
            "frames. Default: png, or tif for an image that PNG cannot hold."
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
    stack: Annotated[
        bool, about("Write the planes of each file as one OME-TIFF again, as a path ending .ome.tif does.")
    ] = False

    def prepare(self) -> None:
        if self.suffix.lower() not in (".tif", ".tiff", ".btf") and self.stack:
            raise UsageError(f"a stack is a TIFF, not a {self.suffix} file")

    @cached_property
    def suffix(self) -> str:
        return self.image_suffix(self.format or ("tif" if self.stack else None), self.dtype or "uint8")

    @property
    def _as_stack(self) -> bool:
        return self.stack or self.path.lower().endswith((".ome.tif", ".ome.tiff"))

    @property
    def eight_bit(self) -> bool:
        return self.dtype in (None, "uint8")

    @property
    def joins_pages(self) -> bool:
        return self._as_stack or self.suffix.lower() in sfumato.images.VIDEO_SUFFIXES

    def with_more_room(self) -> Writer | None:
        is_chosen = self.format or Path(self.path).suffix == self.suffix
        return None if is_chosen else self.changed(format="tif")

    def write_pages(
        self, source: SourceFile | None, file: BinaryIO, pages: Sequence[ImageFile], images: Iterable[Image]
    ) -> None:
        stored = self._stored(source, images)
        if self._as_stack:
            sfumato.images.encode_stack(file, pages, stored, source)
        else:
            sfumato.images.encode_video(file, self.suffix, pages, stored, self.frame_rate)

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
