"""Writing image files."""

import os
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import PIL.Image
from numpy.typing import DTypeLike

from sfumato.errors import InputError, UsageError, listed
from sfumato.files import replacing
from sfumato.images.arrays import Image, as_image, is_labels
from sfumato.images.channels import channel_names, is_grey_or_colour
from sfumato.images.codecs.png import write_png
from sfumato.images.facts import facts_of, stored_numbers
from sfumato.images.finding import ImageFile
from sfumato.images.formats import FORMAT_OF_SUFFIX, VIDEO_SUFFIXES
from sfumato.images.levels import has_own_units, software_name
from sfumato.images.naming import names_a_file
from sfumato.images.source_file import SourceFile

_FORMATS_OF_DTYPE = {"uint16": ("PNG", "TIFF", "PNM"), "float32": ("TIFF",), "int32": ("PNG", "TIFF")}
_LONGEST_SIDE = {"JPEG": 65_500, "GIF": 65_535, "WebP": 16_383}
_PILLOW_OPTIONS: dict[str, dict[str, Any]] = {
    "JPEG": {"quality": 95},
    "WebP": {"lossless": True, "method": 1},
}


class NeedsTiffError(InputError):
    """Only TIFF holds the image's channels, its numbers or all its labels."""


def write_image(
    path: str | os.PathLike[str], image: Any, *, like: str | os.PathLike[str] | None = None
) -> None:
    """Write an array or PIL image in the format that the suffix names, making folders as needed.

    Every format holds uint8; PNG, TIFF and PNM hold uint16; PNG and TIFF hold labels; TIFF holds float32 and
    any channels. Only JPEG is lossy. The file appears whole or not at all. A TIFF takes the resolution and
    the GeoTIFF position of ``like``, a TIFF of the same size.

    >>> write_image("out/ramp.png", np.array([[0, 128, 255]], np.uint8))
    >>> sfumato.read_image("out/ramp.png").tolist()
    [[0, 128, 255]]
    """
    path, pixels = Path(path), as_image(image)
    writable_format(path, pixels.dtype)
    try:
        with replacing(path) as temporary, temporary.open("wb") as file:
            source = SourceFile(like) if like else None
            if path.name.lower().endswith((".ome.tif", ".ome.tiff")):
                from sfumato.images.tiff_writing import encode_stack

                encode_stack(file, [ImageFile(str(path), None, path.name)], [pixels], source)
            else:
                encode_image(file, path.suffix, [pixels], len(pixels), source)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def encode_image(
    file: BinaryIO, suffix: str, bands: Iterable[Image], height: int, source: SourceFile | None = None
) -> None:
    """Write an image that arrives as bands of rows. PNG, PNM and TIFF never hold it whole.

    ``bands`` are ``[rows, W]`` or ``[rows, W, C]``, and add up to ``height`` rows.

    >>> with open("bands.png", "wb") as file:
    ...     encode_image(file, ".png", [np.zeros((2, 5), np.uint8)] * 3, height=6)
    >>> sfumato.read_image("bands.png").shape
    (6, 5)
    """
    rest = iter(bands)
    first = next(rest)
    bands, shape = chain([first], rest), (height, *first.shape[1:])
    format_name = FORMAT_OF_SUFFIX[suffix.lower()]
    if max(shape[:2]) > (longest := _LONGEST_SIDE.get(format_name, 2**31 - 1)):
        raise InputError(f"{format_name} holds at most {longest:,} pixels a side; use .png or .tif")
    if format_name != "TIFF" and not is_grey_or_colour(first):
        raise NeedsTiffError(
            f"only TIFF holds the channels {listed(channel_names(first))}; write tif, or choose one channel"
        )
    if is_labels(first) and format_name != "TIFF":
        if format_name != "PNG":
            raise InputError(f"{format_name} cannot hold labels; write png or tif")
        bands = map(_in_sixteen_bits, bands)
    if first.ndim == 3 and (format_name == "GIF" or suffix.lower() == ".pgm"):
        raise InputError(f"{suffix} cannot hold full colour; use .png")
    if facts_of(first).signed and format_name != "TIFF":
        bands = map(_unsigned, bands)
    if format_name == "PNG":
        write_png(file, bands, height, software_name(first))
    elif format_name == "TIFF":
        from sfumato.images.tiff_writing import write_tiff

        write_tiff(file, first, bands, shape, source)
    elif format_name == "PNM":
        file.write(f"P{3 + first.ndim}\n{shape[1]} {height}\n{np.iinfo(first.dtype).max}\n".encode())
        for band in bands:
            file.write(band.astype(f">u{band.itemsize}", copy=False).data)
    else:
        whole = PIL.Image.fromarray(first if len(first) == height else np.concatenate(list(bands)))
        whole.save(file, format_name.upper(), **_PILLOW_OPTIONS.get(format_name, {}))


def _in_sixteen_bits(labels: Image) -> Image:
    if labels.max() > np.iinfo(np.uint16).max:
        raise NeedsTiffError(f"PNG holds labels up to 65,535, and these reach {labels.max():,}; write tif")
    return labels.astype(np.uint16)


def _unsigned(band: Image) -> Image:
    """A signed file's numbers, for a format that has no sign."""
    numbers = stored_numbers(band)
    if numbers.min() < 0:
        raise NeedsTiffError("only TIFF holds its negative values; write tif, or 8 bits with the dtype uint8")
    return numbers.view(np.uint16)


def output_suffix(output: Path, extension: str | None, dtype: DTypeLike) -> str:
    """The suffix for images that are written to ``output``, which is a folder or else one image file."""
    suffix = extension and f".{extension.lower().removeprefix('.')}"
    if names_a_file(output):
        named = _output_format(output, dtype)
        if suffix and _output_format(output.with_suffix(suffix), "uint8") != named:
            raise UsageError(f"{output} is not a {suffix} file; leave out --format or change the name")
        return output.suffix
    suffix = suffix or (".tif" if np.dtype(dtype) == np.float32 else ".png")
    _output_format(output / f"*{suffix}", dtype)
    return suffix


def _output_format(path: Path, dtype: DTypeLike) -> str:
    """As ``writable_format``, but a video will do too."""
    suffix = path.suffix.lower()
    if suffix == ".avi":
        raise UsageError(f"{path}: the suffix of a video must be one of {', '.join(VIDEO_SUFFIXES)}")
    if suffix not in VIDEO_SUFFIXES:
        return writable_format(path, dtype)
    if np.dtype(dtype).name not in (("uint8", "uint16") if suffix == ".mkv" else ("uint8",)):
        raise UsageError(f"{path}: a video holds uint8, or uint16 if it is .mkv, and not {np.dtype(dtype)}")
    return suffix


def stored_type(image: Image, suffix: str, source: SourceFile | None) -> np.dtype[Any]:
    """The type that keeps all the bits of the image's file. An 8-bit format asks for 8 bits.

    >>> deep = np.zeros((2, 2), np.uint16)
    >>> stored_type(deep, ".png", None), stored_type(deep, ".jpg", None)
    (dtype('uint16'), dtype('uint8'))
    """
    format_name = FORMAT_OF_SUFFIX.get(suffix.lower(), suffix.lower())
    if is_labels(image):
        return image.dtype
    if format_name not in (*_FORMATS_OF_DTYPE["uint16"], ".mkv"):
        return np.dtype(np.uint8)
    if image.dtype != np.float32:
        return image.dtype
    bits = 8 if source is None or source.is_edge_map else source.bits
    if has_own_units(image):
        bits = 32
    if bits == 8:
        return np.dtype(np.uint8)
    if format_name == "TIFF":
        return image.dtype
    if bits > 16:
        raise NeedsTiffError(
            f"{format_name} would lose some of its floats' bits; write tif, or set dtype to round them"
        )
    return np.dtype(np.uint16)


def writable_format(path: Path, dtype: DTypeLike) -> str:
    """The format that ``path`` names, if images of ``dtype`` can be written in it."""
    suffix, type_name = path.suffix.lower(), np.dtype(dtype).name
    if suffix not in FORMAT_OF_SUFFIX or suffix == ".pbm":
        raise UsageError(f"{path}: the suffix must be .png, .tif, .jpg, .webp, .bmp, .gif, .pgm or .ppm")
    format_name = FORMAT_OF_SUFFIX[suffix]
    if format_name not in (able := _FORMATS_OF_DTYPE.get(type_name, (format_name,))):
        raise UsageError(
            f"{path}: {format_name} cannot hold {type_name}; write {' or '.join(able)}"
            + ("" if type_name == "int32" else ", or use 8 bits (--dtype uint8, or sfumato.to_uint8)")
        )
    return format_name
