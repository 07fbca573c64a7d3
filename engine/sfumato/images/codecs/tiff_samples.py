"""Decompressing a TIFF page. All but the rare schemes work without imagecodecs, at full precision."""

import io
import math
import re
import struct
from itertools import accumulate
from typing import Any

import numpy as np
import PIL.Image
from numpy.typing import NDArray
from PIL.TiffImagePlugin import TiffImageFile
from tifffile import COMPRESSION, PHOTOMETRIC, PREDICTOR

from sfumato.extras import require
from sfumato.images.codecs.pillow import admitting

_BY_TIFFFILE = {COMPRESSION.NONE, COMPRESSION.ADOBE_DEFLATE, COMPRESSION.DEFLATE, COMPRESSION.LZMA}
_BY_LIBTIFF = _BY_TIFFFILE - {COMPRESSION.LZMA} | {COMPRESSION.LZW, COMPRESSION.PACKBITS}
_FAX = {COMPRESSION.CCITTRLE, COMPRESSION.CCITTFAX3, COMPRESSION.CCITTFAX4}
_BAND_PIXELS = 4_000_000
_JPEG = {COMPRESSION.OJPEG, COMPRESSION.JPEG}
_JPEG_FRAME = re.compile(rb"\xff[\xc0-\xc2]\0.[\x08\x0c](..)", re.DOTALL)


def needs_pillow(page: Any) -> bool:
    """Whether the page is in a scheme that Pillow turns into a picture in one step, and without loss."""
    luma_and_chroma = page.photometric in (PHOTOMETRIC.YCBCR, PHOTOMETRIC.CIELAB)
    return bool(page.bitspersample <= 8) and (
        page.compression in _FAX | _JPEG or (luma_and_chroma and page.compression in _BY_LIBTIFF)
    )


def lacks_rows(page: Any) -> bool:
    """Whether its strips or tiles fall short of its size in a way that the decoders would fill in."""
    if page.compression == COMPRESSION.OJPEG or not all(page.databytecounts):  # The latter is a sparse file.
        return False
    # Not tifffile's own count, which it would remember after ``narrow_to``.
    planes, _, height, width, _ = page.shaped
    rows, columns = (
        (page.tilelength, page.tilewidth) if page.is_tiled else (page.rowsperstrip or height, width)
    )
    if len(page.dataoffsets) < planes * -(-height // rows) * -(-width // columns):
        return True
    if page.compression == COMPRESSION.NONE and page.photometric != PHOTOMETRIC.YCBCR:
        return bool(8 * sum(page.databytecounts) < math.prod(page.shaped) * np.min(page.bitspersample))
    if page.compression == COMPRESSION.JPEG and not page.is_tiled:
        page.parent.filehandle.seek(page.dataoffsets[-1])
        frame = _JPEG_FRAME.search(page.parent.filehandle.read(min(page.databytecounts[-1], 4096)))
        last_rows = (height - 1) % rows + 1
        return bool(frame and planes == 1 and int.from_bytes(frame[1]) < last_rows)
    return False


def decoded_by_pillow(path: str, page: Any) -> PIL.Image.Image:
    layout = page.parent.tiff
    with _StartingAt(io.FileIO(path)) as file:
        file.header = file.read(layout.offsetsize) + struct.pack(layout.offsetformat, page.offset)
        file.seek(0)
        image = _loaded(file, (page.imagewidth, page.imagelength))
        image.getexif()  # Read now, while the file is open.
        return image


class _StartingAt(io.BufferedReader):
    """A TIFF whose header points at another page, so that Pillow need not parse those before it."""

    header = b""

    def read(self, size: int | None = -1, /) -> bytes:
        position, data = self.tell(), super().read(size)
        patch = self.header[position : position + len(data)]
        return patch + data[len(patch) :] if patch else data


class _ThroughLibtiff(TiffImageFile):
    """Left to choose, Pillow decodes uncompressed pages itself, and gets YCbCr wrong."""

    use_load_libtiff = property(lambda self: True, lambda self, value: None)


def _loaded(file: Any, size: tuple[int, int]) -> PIL.Image.Image:
    with admitting(size):
        image = _ThroughLibtiff(file)
    image.im = PIL.Image.new(image.mode, size).im  # Left to allocate, Pillow applies its own pixel limit.
    image.load()
    return image


def rows_at_once(page: Any) -> int:
    """A whole number of the page's tiles or strips, of at least a few million pixels."""
    unit = page.tilelength if page.is_tiled else 1 if _is_one_raw_strip(page) else page.rowsperstrip
    return int(unit * -(-_BAND_PIXELS // (unit * page.imagewidth)))


def _is_one_raw_strip(page: Any) -> bool:
    return bool(not page.is_tiled and len(page.dataoffsets) == 1 and page.compression == COMPRESSION.NONE)


def narrow_to(page: Any, rows: range) -> None:
    """Make a page that has not been decoded yet describe only these rows of itself."""
    planes, depth, height, width, channels = page.shaped
    if _is_one_raw_strip(page):
        row_bytes = (width * channels * page.bitspersample + 7) // 8
        page.dataoffsets = (page.dataoffsets[0] + rows.start * row_bytes,)
        page.databytecounts = (len(rows) * row_bytes,)
        page.rowsperstrip = len(rows)
    else:
        unit = page.tilelength if page.is_tiled else page.rowsperstrip
        kept = slice(rows.start // unit, -(-rows.stop // unit))
        page.dataoffsets, page.databytecounts = (
            tuple(np.reshape(values, (planes, -(-height // unit), -1))[:, kept].ravel().tolist())
            for values in (page.dataoffsets, page.databytecounts)
        )
        page.rowsperstrip = min(page.rowsperstrip, len(rows))
    page.imagelength, page.shaped = len(rows), (planes, depth, len(rows), width, channels)


def stored_samples(page: Any) -> NDArray[Any]:
    """The ``[H, W, samples]`` values of a page, as stored."""
    whole_bytes = page.bitspersample == 8 * page.dtype.itemsize
    simple = page.compression in _BY_TIFFFILE and whole_bytes and page.predictor <= PREDICTOR.HORIZONTAL
    if not simple:
        unpackable = whole_bytes or (page.dtype.kind in "bu" and isinstance(page.bitspersample, int))
        ordinary = page.compression in _BY_LIBTIFF and page.predictor <= PREDICTOR.FLOATINGPOINT
        if ordinary and unpackable and all(page.databytecounts):
            return np.dstack([_plane(page, index) for index in range(page.shaped[0])])
        scheme = getattr(page.compression, "name", page.compression)
        require("imagecodecs", "codecs", f"reading {page.bitspersample}-bit TIFF with {scheme} compression")
    planes = page.asarray(squeeze=False, maxworkers=1, buffersize=1 << 22)[:, 0]
    return np.asarray(np.moveaxis(planes, 0, 2).reshape(page.imagelength, page.imagewidth, -1))


def _plane(page: Any, index: int) -> NDArray[Any]:
    planes, _, height, width, channels = page.shaped
    count = len(page.dataoffsets) // planes
    segments = []
    for segment in range(index * count, (index + 1) * count):
        page.parent.filehandle.seek(page.dataoffsets[segment])
        segments.append(page.parent.filehandle.read(page.databytecounts[segment]))
    rows, columns = (page.tilelength, page.tilewidth) if page.is_tiled else (page.rowsperstrip, width)
    size = ((columns * channels * page.bitspersample + 7) // 8, count * rows if page.is_tiled else height)
    packed = np.asarray(_loaded(_as_grey_tiff(page, segments, size, rows), size))
    samples = _unpacked(page, packed, columns, channels)
    if page.is_tiled:
        across = -(-width // columns)
        tiles = samples.reshape(-1, across, rows, columns, channels).swapaxes(1, 2)
        samples = tiles.reshape(-1, across * columns, channels)
    return samples[:height, :width]


def _as_grey_tiff(page: Any, segments: list[bytes], size: tuple[int, int], rows: int) -> io.BytesIO:
    """The same compressed bytes, labelled as strips of 8-bit grey, which Pillow returns untouched."""
    sizes = [len(segment) for segment in segments]
    *starts, end = accumulate(sizes, initial=8)
    lists = struct.pack(f"<{2 * len(sizes)}I", *starts, *sizes)
    several = len(sizes) > 1
    tags = [  # Code, count, and the value or where the values are.
        (256, 1, size[0]),
        (257, 1, size[1]),
        (258, 1, 8),
        (259, 1, page.compression),
        (262, 1, PHOTOMETRIC.MINISBLACK),
        (266, 1, page.fillorder),
        (273, len(sizes), end if several else starts[0]),
        (278, 1, rows),
        (279, len(sizes), end + len(lists) // 2 if several else sizes[0]),
    ]
    entries = [struct.pack("<HHII", code, 4, count, value) for code, count, value in tags]
    header = struct.pack("<4sI", b"II*\0", end + len(lists))
    return io.BytesIO(b"".join([header, *segments, lists, struct.pack("<H", len(tags)), *entries, bytes(4)]))


def _unpacked(page: Any, packed: NDArray[np.uint8], columns: int, channels: int) -> NDArray[Any]:
    """Rows of bytes as ``[rows, columns, channels]`` samples, with the predictor undone."""
    bits, dtype, shape = page.bitspersample, page.dtype, (len(packed), columns, channels)
    if page.predictor == PREDICTOR.FLOATINGPOINT:
        # A row holds differences of bytes: those of all the most significant bytes first.
        summed = packed.reshape(len(packed), -1, channels).cumsum(axis=1, dtype=np.uint8)
        ordered = summed.reshape(len(packed), dtype.itemsize, -1).swapaxes(1, 2).copy()
        return np.asarray(ordered.view(dtype.newbyteorder(">")).reshape(shape), dtype)
    unsigned = np.dtype(f"u{dtype.itemsize}")
    if bits == 8 * dtype.itemsize:
        samples = packed.view(unsigned.newbyteorder(page.parent.byteorder)).reshape(shape)
    else:
        digits = np.unpackbits(packed, axis=1, count=columns * channels * bits).reshape(*shape, bits)
        samples = np.zeros(shape, unsigned)
        for digit in range(bits):
            samples = samples << 1 | digits[..., digit]
    if page.predictor == PREDICTOR.HORIZONTAL:
        samples = samples.cumsum(axis=1, dtype=unsigned)
    return samples.astype(unsigned, copy=False).view(unsigned if dtype.kind == "b" else dtype)
