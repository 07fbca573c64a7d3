"""Walking folders, and writing files so that no partial one ever stands under its final name."""

import os
import platform
import re
import shutil
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath

from sfumato.errors import InputError

MAX_FOLDER_DEPTH = 100
TOO_DEEP = f"folders are nested more than {MAX_FOLDER_DEPTH} deep; move the files further up"

_HOST = f"{zlib.crc32(platform.node().encode()):08x}"
_TEMPORARY = re.compile(r"\.sfumato-([0-9a-f]{8})-(\d{1,9})-[0-9a-f]+\.part$")
_SECONDS_UNTIL_ABANDONED = 7 * 24 * 3600


def walk(root: str | Path, followlinks: bool = False) -> Iterator[tuple[str, list[str], list[str]]]:
    """``os.walk``, which refuses a tree that is too deep."""
    deepest = str(root).count(os.sep) + MAX_FOLDER_DEPTH
    for folder, inner, names in os.walk(root, followlinks=followlinks):
        if folder.count(os.sep) > deepest:
            raise InputError(f"{root}: {TOO_DEEP}")
        yield folder, inner, names


def distinguishing_parts(paths: Sequence[PurePath]) -> list[PurePath]:
    """Absolute paths without the folders that they all share. Drives that differ become folders."""
    if len({path.anchor.casefold() for path in paths}) > 1:
        return [type(path)(*re.findall(r"\w+", path.anchor), *path.parts[1:]) for path in paths]
    candidates = (paths[0], *paths[0].parents)
    shared = next(folder for folder in candidates if all(path.is_relative_to(folder) for path in paths))
    return [path.relative_to(shared) for path in paths]


def temporary_name() -> str:
    """A hidden name that says which process owns it."""
    return f".sfumato-{_HOST}-{os.getpid()}-{os.urandom(6).hex()}.part"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path beside ``path``, and rename it to ``path`` if the block succeeds."""
    if not (folder := path.parent).is_dir():
        folder.mkdir(parents=True, exist_ok=True)
    temporary = folder / temporary_name()
    try:
        yield temporary
        temporary.replace(path)
    except BaseException as error:
        temporary.unlink(missing_ok=True)
        if isinstance(error, OSError) and error.errno and error.filename in (None, str(temporary)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise


def remove_abandoned(folder: str | Path) -> None:
    """Delete the temporary files and folders that killed processes left in ``folder``."""
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.startswith(".sfumato-") and is_abandoned(entry.path):
                with suppress(OSError):
                    (shutil.rmtree if entry.is_dir() else os.unlink)(entry.path)


def is_abandoned(path: str | Path) -> bool:
    """Whether its name ends in the ``temporary_name`` of a process that is gone."""
    if not (owner := _TEMPORARY.search(str(path))):
        return False
    try:
        if owner[1] != _HOST or os.name != "posix":
            return time.time() - Path(path).stat().st_mtime > _SECONDS_UNTIL_ABANDONED
        os.kill(int(owner[2]), 0)  # Signal 0 only asks whether the process exists.
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False
