"""The file of a trained detector: a NumPy .npz archive of plain arrays, with a header in JSON."""

import io
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from sfumato.errors import InputError, PluginError

FORMAT_VERSION = 2
"""Version 1 differs only in the defaults of the detectors that it names: see ``Plugin.first_defaults``."""
MAX_BYTES = 2**30
"""Of the arrays, once unpacked."""

_HEADER = "sfumato-detector.json"

Arrays = Mapping[str, NDArray[Any]]


class _Version(msgspec.Struct):
    version: int


class Header(_Version):
    detector: str
    """The name of the plugin that runs it."""
    parameters: dict[str, Any]
    training: dict[str, Any]


class TrainedFile(NamedTuple):
    header: Header
    arrays: Arrays


def is_trained_file(path: Path) -> bool:
    """By its first bytes, so that it may have any name."""
    if not path.is_file():
        return path.suffix.lower() == ".npz"
    with path.open("rb") as file:
        return file.read(4) == b"PK\x03\x04" or path.suffix.lower() == ".npz"


def write_trained(path: Path, header: Header, arrays: Arrays) -> None:
    """Equal contents give equal bytes."""
    import zipfile  # Every detector's contract imports this module.

    from sfumato.ownership import recording

    members = {_HEADER: msgspec.json.format(msgspec.json.encode(header))}
    for name, array in arrays.items():
        if np.asarray(array).dtype.hasobject:
            raise PluginError(
                f"{header.detector}: fit must return arrays of numbers or text, unlike {name!r}"
            )
        np.save(buffer := io.BytesIO(), array, allow_pickle=False)
        members[f"{name}.npy"] = buffer.getvalue()
    with recording(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)


def read_trained(path: Path) -> TrainedFile:
    try:
        status = path.stat()
        return _read(path.absolute(), status.st_ino, status.st_mtime_ns, status.st_size)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except Exception as error:  # Unpacking raises all sorts on damaged files.
        cause = getattr(error, "strerror", None) or f"not a trained detector, or damaged ({error})"
        raise InputError(f"{path}: {cause}") from error


@lru_cache(8)
def _read(path: Path, *_stamp: int) -> TrainedFile:
    import zipfile

    with zipfile.ZipFile(path) as archive:
        if _HEADER not in archive.namelist():
            raise InputError("not a trained detector; 'sfumato train --task edges' writes one")
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise InputError(f"it unpacks to more than the limit of {MAX_BYTES // 2**20:,} MB")
        text = archive.read(_HEADER)
        if (version := msgspec.json.decode(text, type=_Version).version) > FORMAT_VERSION:
            raise InputError(f"it has version {version}, and this Sfumato reads {FORMAT_VERSION}; upgrade it")
        arrays = {
            name.removesuffix(".npy"): np.load(io.BytesIO(archive.read(name)), allow_pickle=False)
            for name in archive.namelist()
            if name != _HEADER
        }
    for array in arrays.values():
        array.flags.writeable = False
    return TrainedFile(msgspec.json.decode(text, type=Header), MappingProxyType(arrays))
