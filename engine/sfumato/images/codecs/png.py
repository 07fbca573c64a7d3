"""PNG where Pillow falls short: it ignores sBIT and missing rows, and writes slowly and no 16-bit colour."""

import struct
from collections.abc import Iterable, Iterator
from typing import BinaryIO

import numpy as np
from isal import isal_zlib

from sfumato.images.arrays import Image

_FILTER_UP = 2
_BAND_BYTES = 1 << 20
_CHANNELS_OF_TYPE = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}
# The first column and row of each pass, and its steps across and down.
_ADAM7 = ((0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2), (0, 1, 1, 2))


def header_chunks(file: BinaryIO) -> dict[bytes, bytes]:
    """The start of each chunk that comes before the pixels."""
    chunks = {}
    file.seek(8)
    while len(head := file.read(8)) == 8 and head[4:] != b"IDAT":
        end = file.tell() + int.from_bytes(head[:4]) + 4
        chunks[head[4:]] = file.read(min(int.from_bytes(head[:4]), 64))
        file.seek(end)
    return chunks


def holds_every_row(ihdr: bytes, width: int, height: int, compressed: Iterable[bytes]) -> bool:
    bits, wanted = ihdr[8] * _CHANNELS_OF_TYPE[ihdr[9]], 0
    for left, top, across, down in _ADAM7 if ihdr[12] else [(0, 0, 1, 1)]:
        if columns := len(range(left, width, across)):
            wanted += len(range(top, height, down)) * (1 + (columns * bits + 7) // 8)
    stream = isal_zlib.decompressobj()
    for data in compressed:
        while wanted > 0 and (rows := stream.decompress(data, min(wanted, _BAND_BYTES))):
            wanted, data = wanted - len(rows), stream.unconsumed_tail
    return wanted <= 0


def write_png(file: BinaryIO, bands: Iterable[Image], height: int, software: str | None) -> None:
    """Write a uint8 or uint16 image that arrives as bands of rows."""
    # On edge maps, ISA-L is several times faster than any setting of zlib, for files of about the same size.
    compressor = isal_zlib.compressobj(1)
    above, done = np.uint8(0), 0
    for band in _thin(bands):
        if not done:
            layout = band.shape[1], height, 8 * band.itemsize, 2 if band.ndim == 3 else 0
            file.write(b"\x89PNG\r\n\x1a\n" + _chunk(b"IHDR", struct.pack(">IIBB3x", *layout)))
            if software:
                file.write(_chunk(b"tEXt", f"Software\0{software}".encode()))
        rows = band.astype(f">u{band.itemsize}", copy=False).view(np.uint8).reshape(len(band), -1)
        filtered = np.empty((len(rows), 1 + rows.shape[1]), np.uint8)
        filtered[:, 0] = _FILTER_UP
        np.subtract(rows[0], above, out=filtered[0, 1:])
        np.subtract(rows[1:], rows[:-1], out=filtered[1:, 1:])
        above, done = rows[-1], done + len(rows)
        data = compressor.compress(filtered.data)
        file.write(_chunk(b"IDAT", data + compressor.flush() if done == height else data))
    file.write(_chunk(b"IEND", b""))


def _thin(bands: Iterable[Image]) -> Iterator[Image]:
    """Bands that fit the processor's cache."""
    for band in bands:
        step = max(1, _BAND_BYTES // band[0].nbytes)
        yield from (band[top : top + step] for top in range(0, len(band), step))


def _chunk(kind: bytes, data: bytes) -> bytes:
    checksum = isal_zlib.crc32(data, isal_zlib.crc32(kind))
    return b"".join([struct.pack(">I", len(data)), kind, data, struct.pack(">I", checksum)])
