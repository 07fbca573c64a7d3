"""IDX, the format of MNIST: one array after a short header, gzipped or not."""

import gzip
import math
import threading
import zlib
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from sfumato.errors import InputError
from sfumato.images.arrays import Image, ValueRange, from_samples
from sfumato.images.formats import GZIP, version_of
from sfumato.images.limits import check_size

_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4"}
_MOST_BYTES = 2**31
_MOST_ROWS = 10_000_000

# A gzipped file cannot be read from the middle, so the latest few stay unpacked.
_LATEST: dict[tuple[int, ...], NDArray[Any]] = {}
_KEPT = 3  # One for each split.
_UNPACKING = threading.Lock()


class IdxReader:
    def __init__(self, file: BinaryIO) -> None:
        version = version_of(file)
        with _UNPACKING:
            if version not in _LATEST:
                for oldest in list(_LATEST)[: 1 - _KEPT]:
                    del _LATEST[oldest]
                _LATEST[version] = read_array(file)
            self.pages = _LATEST[version]

    def page_count(self) -> int:
        return len(self.pages)

    def bits(self, page: int) -> int:
        return 8 * self.pages.itemsize

    def read(self, page: int, value_range: ValueRange | None, max_pixels: int) -> Image:
        check_size(self.pages.shape[2], self.pages.shape[1], max_pixels)
        return from_samples(self.pages[page, :, :, np.newaxis], value_range)


def read_array(file: BinaryIO) -> NDArray[Any]:
    packed = file.read(2) == GZIP
    file.seek(0)
    stream = gzip.GzipFile(fileobj=file) if packed else file
    try:
        magic = stream.read(4)
        if len(magic) < 4 or magic[:2] != b"\0\0" or magic[2] not in _TYPES or not magic[3]:
            raise InputError("not an IDX file of whole numbers; download it again")
        shape = [int.from_bytes(stream.read(4)) for _ in range(magic[3])]
        size = math.prod(shape) * np.dtype(_TYPES[magic[2]]).itemsize
        if size > _MOST_BYTES or shape[0] > _MOST_ROWS:
            raise InputError(f"an IDX file can hold 2 GB and {_MOST_ROWS:,} items, not {shape}; split it")
        data = stream.read(size)
        surplus = stream.read(1)  # Reaching the end makes gzip check its sum.
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"truncated or damaged ({error})") from None
    if not size or len(data) < size or surplus:
        raise InputError(f"truncated or damaged: its header states {shape}, which is not what follows")
    return np.frombuffer(data, _TYPES[magic[2]]).reshape(shape)
