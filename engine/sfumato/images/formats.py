"""Telling image formats apart. The content decides; the suffix only says what a file claims to be."""

import os
import re
import zlib
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from sfumato.errors import InputError


def _by_suffix(formats: dict[str, str]) -> dict[str, str]:
    return {f".{suffix}": name for name, suffixes in formats.items() for suffix in suffixes.split()}


FORMAT_OF_SUFFIX = _by_suffix(
    {
        "PNG": "png apng",
        "JPEG": "jpg jpeg jpe jfif mpo",
        "TIFF": "tif tiff btf",
        "BMP": "bmp dib",
        "GIF": "gif",
        "WebP": "webp",
        "PNM": "pnm pbm pgm ppm",
    }
)

VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".webm", ".mkv")
"""Those that are written. Any name will do for reading."""
VIDEO_FORMATS = ("MP4", "Matroska", "AVI", "MPEG-TS")

_RAW = "camera raw"
_NAMED_BY_SUFFIX = "cur czi dds emf eps exr hdr icns ico nd2 nii pam pcx pfm qoi ras sgi tga wmf xbm xcf xpm"
UNSUPPORTED_SUFFIXES = _by_suffix(
    {
        _RAW: "raw dng cr2 cr3 crw nef nrw arw sr2 srf orf raf rw2 rwl pef srw x3f 3fr erf iiq kdc mrw",
        "JPEG XL": "jxl",
        "JPEG XR": "jxr wdp",
        "SVG": "svg svgz",
        "Photoshop": "psd psb",
        "FITS": "fits fts",
        **{name.upper(): name for name in _NAMED_BY_SUFFIX.split()},
    }
)

READ_ONLY_SUFFIXES = _by_suffix(
    {
        "HEIC": "heic heif hif",
        "AVIF": "avif",
        "JPEG 2000": "jp2 j2k j2c jpf jpx",
        "DICOM": "dcm dicom",
    }
)

_SIGNATURES = {
    name: re.compile(pattern, re.DOTALL)
    for name, pattern in {
        # First, since its preamble may look like a TIFF.
        "DICOM": rb".{128}DICM",
        "JPEG": rb"\xff\xd8\xff",
        "PNG": rb"\x89PNG\r\n\x1a\n",
        "TIFF": rb"II[*+]\0|MM\0[*+]",
        "BMP": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
        "GIF": rb"GIF8[79]a",
        "WebP": rb"RIFF....WEBP",
        "PNM": rb"P[1-6]\s+(#|\d+\s+[\d#])",
        "NPY": rb"\x93NUMPY",
        "IDX": rb"\0\0\x08\x03",
        "AVIF": rb"....ftyp(m[is]f1(....){1,6})?avi[fs]",
        "HEIC": rb"....ftyp(he[iv][cxms]|m[is]f1)",
        "JPEG XL": rb"\xff\x0a|\0\0\0\x0cJXL ",
        "JPEG 2000": rb"\xff\x4f\xff\x51|\0\0\0\x0cjP  ",
        "Photoshop": rb"8BPS\0",
        "MP4": rb"\0...(ftyp(?!crx |M4[ABP] )|moov|wide)|....mdat",
        "Matroska": rb"\x1a\x45\xdf\xa3",
        "AVI": rb"RIFF....AVI ",
        "MPEG-TS": rb"(....)?G[\0@].{186}(....)?G.{187}(....)?G",
    }.items()
}
_READABLE = frozenset(
    [*FORMAT_OF_SUFFIX.values(), *READ_ONLY_SUFFIXES.values(), *VIDEO_FORMATS, "IDX", "NPY"]
)
GZIP = b"\x1f\x8b"


class NotAnImageError(InputError):
    """Neither the content nor the suffix of a file is that of an image."""


def version_of(file: BinaryIO | str) -> tuple[int, ...]:
    """Differs between files, and after any change to one."""
    status = os.stat(file if isinstance(file, str) else file.fileno())  # noqa: PTH116
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def surely_one_page(location: str) -> bool:
    """A quick look, which spares most files of a large folder from being parsed twice."""
    try:
        descriptor = os.open(location, os.O_RDONLY | getattr(os, "O_BINARY", 0))
        try:
            start = os.read(descriptor, 4096)
        finally:
            os.close(descriptor)
    except OSError:
        return False
    # An animated PNG says so before its first pixels.
    still_png = _SIGNATURES["PNG"].match(start) and b"IDAT" in start and b"acTL" not in start
    return bool(still_png or _SIGNATURES["JPEG"].match(start))


def is_video(location: str) -> bool:
    """By its first bytes."""
    with suppress(OSError, InputError), open(location, "rb") as file:  # noqa: PTH123
        return identify(file, Path(location)) in VIDEO_FORMATS
    return False


def identify(file: BinaryIO, path: Path) -> str:
    """The name of the file's format, if it is one that Sfumato reads."""
    header = file.read(400)
    if header.startswith(GZIP):
        with suppress(zlib.error):
            unpacked = zlib.decompressobj(31).decompress(header + file.read(4096), 4)
            header = unpacked if _SIGNATURES["IDX"].match(unpacked) else header
    file.seek(0)
    suffix = path.suffix.lower()
    name = next((name for name, signature in _SIGNATURES.items() if signature.match(header)), None)
    # Most raw files are TIFFs whose first page is only a preview.
    if name is None or (name == "TIFF" and UNSUPPORTED_SUFFIXES.get(suffix) == _RAW):
        name = UNSUPPORTED_SUFFIXES.get(suffix)
    if name is None and re.search(r"idx3[-_.]ubyte(\.gz)?$", path.name.lower()):
        raise InputError("not an IDX file of images, whatever its name says; download it again")
    if name is None and header and suffix in READ_ONLY_SUFFIXES:
        raise InputError(f"not a {READ_ONLY_SUFFIXES[suffix]} file, whatever its name says")
    if name is None:
        error = InputError if suffix in FORMAT_OF_SUFFIX else NotAnImageError
        raise error(
            "not a PNG, JPEG, TIFF or other image or video that Sfumato reads"
            if header
            else "the file is empty"
        )
    if name not in _READABLE:
        raise InputError(f"unsupported image format ({name}); convert it to PNG, TIFF or JPEG")
    return name
