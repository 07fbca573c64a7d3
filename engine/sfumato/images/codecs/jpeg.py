"""Grey and RGB JPEGs, decoded straight into an array. The pixels are Pillow's, without its two copies."""

from typing import Any

import simplejpeg
from numpy.typing import NDArray

from sfumato.errors import InputError
from sfumato.images.limits import check_size


def plain_jpeg_samples(data: bytes, max_pixels: int) -> NDArray[Any] | None:
    """The samples of a file with no orientation, whose header Pillow then need not parse, in Python."""
    if b"Exif\0\0" in data or b"tiff:Orientation" in data:
        return None
    try:
        height, width, colours, _ = simplejpeg.decode_jpeg_header(data)
    except (ValueError, KeyError):  # The latter for a sampling that it has no name for.
        return None
    check_size(width, height, max_pixels)
    return jpeg_samples(data, "L" if colours == "Gray" else "RGB") if colours in ("Gray", "YCbCr") else None


def jpeg_samples(data: bytes, mode: str) -> NDArray[Any] | None:
    """The samples, or None if the file is irregular (stray bytes, odd sampling) and needs a laxer decoder."""
    try:
        samples: NDArray[Any] = simplejpeg.decode_jpeg(data, "GRAY" if mode == "L" else mode, strict=True)
    except ValueError as error:
        # If an end marker follows the cut, Pillow reports nothing and fills the rest with grey.
        if "premature end" in str(error).lower():
            raise InputError("truncated: the file ends before its pixels do") from error
        return None
    return samples
