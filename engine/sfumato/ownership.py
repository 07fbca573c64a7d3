"""We replace only what we wrote, never what we read, and our own output is not taken for input.

Before any work, a command calls ``check_destination`` for a file that the user named, and ``claim`` for names
that it chose itself, such as those in a folder or that of a report. It then calls ``record`` for each of the
latter, which adds a line to a hidden ledger in the file's folder. A file is ours for as long as its content
matches a line, so a copy of a folder is still ours and a mask that was corrected by hand is not.
"""

import io
import os
import re
import stat
import sys
import threading
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, NamedTuple

from sfumato.errors import InputError, UsageError
from sfumato.files import replacing, temporary_name

PathLike = str | os.PathLike[str]
Line = tuple[bytes, ...]
"""A file's size, time, checksum, the two numbers of its ``Origin``, and its name."""

LEDGER = ".sfumato-written-1"
_LINE = re.compile(rb"^(\d+) (-?\d+) (\d+) (\d+) (-?\d+) (.+)/$", re.MULTILINE)
_APPEND = os.O_WRONLY | os.O_APPEND | os.O_CREAT | getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_BINARY", 0)
_BLOCK_BYTES = 1 << 18
_MOST_OPEN = 4
# Reruns add lines. Those that no longer hold are dropped once they outnumber the others by this many.
_SPARE_LINES = 100
# On Windows, appending is a seek and then a write.
_APPENDING = threading.Lock() if os.name == "nt" else nullcontext()


class Origin(NamedTuple):
    """Where a file lies, counted in folders upwards from its own."""

    output: int = 0
    """The output folder that the user named."""
    input: int = -1
    """The nearest folder that the same command took images from; -1 if none is above the file."""

    @classmethod
    def of(cls, output_folder: PathLike, inputs: Iterable[PathLike]) -> "Origin":
        """For a file straight in ``output_folder``. ``inputs`` are files, folders and globs."""
        searched = {os.path.realpath(folder) for folder in set(map(_nearest_folder, inputs))}
        real = Path(os.path.realpath(output_folder))
        levels = (level for level, folder in enumerate([real, *real.parents]) if str(folder) in searched)
        return cls(0, next(levels, -1))

    def deeper(self, levels: int) -> "Origin":
        return Origin(self.output + levels, -1 if self.input < 0 else self.input + levels)


class Ledger:
    """What we wrote into one folder."""

    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder)
        self._prefix = os.path.join(folder, "")  # noqa: PTH118  Path objects are slow in large folders.
        path = self.folder / LEDGER
        lines = _LINE.findall(path.read_bytes()) if os.access(path, os.R_OK) and path.is_file() else []
        self._line_count = len(lines)
        # A name may have several lines: one is written before its file is in place, which a kill can prevent.
        self._lines: dict[str, list[Line]] = defaultdict(list)
        for line in reversed(lines):
            self._lines[os.fsdecode(line[-1]).replace("/", "\n")].append(line)

    def __bool__(self) -> bool:
        return bool(self._lines)

    def __iter__(self) -> Iterator[str]:
        return iter(self._lines)

    def origin(self, name: str) -> Origin | None:
        """None unless the file is there as we wrote it."""
        line = self._current_line(name)
        return Origin(int(line[3]), int(line[4])) if line else None

    def line_for(self, name: str, size: int, time: int) -> Line | None:
        """A file with the size and time of a line is not read."""
        lines = [line for line in self._lines.get(name, ()) if int(line[0]) == size]
        for line in lines:
            if int(line[1]) == time:
                return line
        with suppress(OSError):
            checksum = _checksum(self._prefix + name) if lines and size else 0
            return next((line for line in lines if int(line[2]) == checksum), None)
        return None

    def _current_line(self, name: str) -> Line | None:
        status = _status(self._prefix + name) if name in self._lines else None
        return self.line_for(name, status.st_size, status.st_mtime_ns) if status else None

    def shorten(self) -> None:
        if self._line_count > 2 * len(self._lines) + _SPARE_LINES:
            lines = filter(None, map(self._current_line, self._lines))
            with suppress(OSError), replacing(self.folder / LEDGER) as temporary:
                temporary.write_bytes(b"".join(b"\n" + b" ".join(line) + b"/" for line in lines))


class Recorder:
    """Adds lines to ledgers, which stay open: with small images, each call to the system counts.

    Appending is atomic on one machine. ``locking`` is for the workers of a cluster.
    """

    def __init__(self, locking: bool = False) -> None:
        self._locking = locking and os.name == "posix"
        self._open: dict[str, int] = {}

    def add(self, path: PathLike, origin: Origin, size: int, time: int, checksum: int) -> None:
        folder, name = os.path.split(path)
        # No name holds a slash, so one can stand for a line break, and its absence shows a line cut short.
        spelt = os.fsencode(name).replace(b"\n", b"/")
        self.append(folder, b"\n%d %d %d %d %d %s/" % (size, time, checksum, *origin, spelt))

    def append(self, folder: str, line: bytes) -> None:
        if folder not in self._open:
            if len(self._open) >= _MOST_OPEN:
                self.close()
            try:
                self._open[folder] = os.open(Path(folder, LEDGER), _APPEND, 0o666)
            except PermissionError:  # It is another user's. Our file passes for theirs, which loses nothing.
                return
        if self._locking:
            import fcntl

            with suppress(OSError):  # Some shared file systems have no locks.
                fcntl.flock(self._open[folder], fcntl.LOCK_EX)
        with _APPENDING:
            os.write(self._open[folder], line)
        if self._locking:
            self.close()

    def close(self) -> None:
        while self._open:
            os.close(self._open.popitem()[1])


class SummedFile(io.FileIO):
    """A new file whose checksum is taken as it is written, which spares reading it again."""

    _sum = _count = 0

    def write(self, data: Any, /) -> int:
        count = super().write(data)
        self._sum, self._count = zlib.crc32(data[:count], self._sum), self._count + count
        return count

    def seek(self, offset: int, whence: int = 0, /) -> int:
        self._count = -sys.maxsize
        return super().seek(offset, whence)

    def checksum(self, size: int) -> int:
        return self._sum if self._count == size else _checksum(self.name)


def check_destination(path: Path, suffixes: tuple[str, ...] = (".onnx",), reads: Any = ()) -> None:
    """Refuse a file that the user named if it cannot be written, or is among the files in ``reads``.

    ``reads`` may be any nest of lists and mappings, such as a plugin's parameters.
    """
    if path.is_dir() or path.suffix.lower() not in suffixes:
        raise UsageError(f"{path}: the output must be a file whose name ends in {' or '.join(suffixes)}")
    claim([path], reads, overwrite=True)
    try:
        # Not tempfile, which on Windows tries name after name in a folder that it may not write to.
        probe = next(folder for folder in path.parents if folder.exists()) / temporary_name()
        probe.touch()
        probe.unlink()
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}") from error


def claim(
    paths: Iterable[PathLike], reads: Any = (), overwrite: bool = False, searched: Sequence[PathLike] = ()
) -> list[str]:
    """Refuse to replace a file in ``reads`` or, without ``overwrite``, one that is not ours.

    Any file in the folders ``searched`` that is not ours counts as read. Returns those that are not ours.
    """
    existing: dict[tuple[int, int], str] = {}
    by_folder: dict[str, list[tuple[str, str, int, int]]] = defaultdict(list)
    for path in map(_text, paths):
        if (status := _status(path)) and not stat.S_ISDIR(status.st_mode):
            existing[status.st_dev, status.st_ino] = path
            name = path.rpartition(os.sep)[2]
            by_folder[path.removesuffix(name)].append((path, name, status.st_size, status.st_mtime_ns))
    for source in _paths_in(reads) if existing else ():
        # The same for every link to a file and every spelling of its name.
        if (status := _status(source)) and (clash := existing.get((status.st_dev, status.st_ino))):
            raise UsageError(f"the output {clash} would replace the input {source}; choose another output")
    foreign = []
    for folder, files in by_folder.items():
        # It is read after the files were seen, so that it knows those of a run that is writing just now.
        ledger = Ledger(folder)
        foreign += [path for path, name, size, time in files if not ledger.line_for(name, size, time)]
        ledger.shorten()
    for inputs in searched:
        for path in foreign:
            if Path(os.path.realpath(inputs)) in Path(os.path.realpath(path)).parents:
                raise UsageError(
                    f"the output {path} would replace an input in {inputs}; choose another output"
                )
    if foreign and not overwrite:
        more = f", like {len(foreign) - 1:,} more," if len(foreign) > 1 else ""
        raise UsageError(
            f"{foreign[0]}{more} would be replaced, but Sfumato did not write it or it has been edited; "
            "choose another output, or give --overwrite"
        )
    return foreign


def record(path: PathLike, origin: Origin = Origin(), content: PathLike | None = None) -> None:  # noqa: B008
    """Note that the file at ``path`` is ours. ``content`` is a file that is about to be renamed to it."""
    status = Path(content or path).stat()
    with closing(Recorder()) as recorder:
        recorder.add(path, origin, status.st_size, status.st_mtime_ns, _checksum(content or path))


@contextmanager
def recording(path: Path, origin: Origin = Origin()) -> Iterator[Path]:  # noqa: B008
    """``replacing``, for a file that must be ours from the moment that it exists."""
    with replacing(path) as temporary:
        yield temporary
        record(path, origin, temporary)


def make_output_folder(folder: Path, top: Path | None = None) -> None:
    """Make it, and give a ledger to each folder that is new or that lies between ``top`` and it."""
    above = [folder, *folder.parents]
    marked = [one for one in above if not one.exists() or (top is not None and one.is_relative_to(top))]
    folder.mkdir(parents=True, exist_ok=True)
    with closing(Recorder()) as recorder:
        for one in marked:
            recorder.append(str(one), b"")


def is_output_folder(folder: PathLike) -> bool:
    """Whether we made it or wrote into it. It may hold the user's files too."""
    return os.path.lexists(Path(folder, LEDGER))


def leftovers(folder: Path, current: Iterable[PathLike]) -> list[str]:
    """What earlier runs wrote with ``folder`` as their output, and is still there beside ``current``."""
    kept, found = set(map(_text, current)), []
    waiting = [(folder, 0)] if is_output_folder(folder) else []
    for inner, level in waiting:
        prefix, others = str(inner / "_")[:-1], []
        with suppress(OSError), os.scandir(inner) as entries:
            others = [entry for entry in entries if prefix + entry.name not in kept and entry.name != LEDGER]
        if not others:  # As after most runs, which then need not read the ledger again.
            continue
        ledger = Ledger(inner)
        for entry in others:
            if entry.is_dir(follow_symlinks=False):
                if is_output_folder(entry):
                    waiting.append((inner / entry.name, level + 1))
            elif (origin := ledger.origin(entry.name)) and origin.output == level:
                found.append(prefix + entry.name)
    return sorted(found)


def _checksum(path: PathLike) -> int:
    checksum = 0
    with Path(path).open("rb", buffering=0) as file:
        while block := file.read(_BLOCK_BYTES):
            checksum = zlib.crc32(block, checksum)
    return checksum


def _text(path: PathLike) -> str:
    return os.fspath(path)


def _status(path: str) -> os.stat_result | None:
    try:
        return os.stat(path)  # noqa: PTH116
    except (OSError, ValueError):
        return None


def _paths_in(value: Any) -> Iterator[str]:
    if isinstance(value, str | os.PathLike):
        yield os.fspath(value)
    elif isinstance(value, Iterable):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _paths_in(item)


def _nearest_folder(given: PathLike) -> Path:
    path = Path(given)
    return next((folder for folder in (path, *path.parents) if os.path.isdir(folder)), path)  # noqa: PTH112
