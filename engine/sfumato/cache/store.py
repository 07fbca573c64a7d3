"""The cache folder. Every entry appears by one rename, so any number of runs can share it."""

import json
import math
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from sfumato.cache.index import Index
from sfumato.cache.packed import Packed
from sfumato.errors import InputError, UsageError
from sfumato.files import is_abandoned, remove_abandoned, replacing, temporary_name
from sfumato.images.arrays import Image
from sfumato.images.facts import Facts, described, facts_of

FORMAT = "sfumato-cache-1"
KINDS = ("images", "previews", "copies", "results", "attempts")
DEFAULT_GIGABYTES = 10.0
_SECONDS_BETWEEN_MEASURES = 30
_LABELS = b"L"


class _Stored(NamedTuple):
    used: float
    size: int
    kind: str
    path: Path


class Cache:
    """By default in ``$SFUMATO_CACHE`` or the user's cache folder, and capped at ``$SFUMATO_CACHE_GB``."""

    def __init__(self, folder: str | os.PathLike[str] | None = None, gigabytes: float | None = None) -> None:
        self.folder = Path(folder or os.environ.get("SFUMATO_CACHE") or _user_cache()).expanduser().absolute()
        self.limit = _limit_in_bytes(gigabytes)
        self.root = self.folder / FORMAT
        self._added = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return _shared, (self.folder, self.limit / 1e9)

    @cached_property
    def index(self) -> Index:
        return Index(self.root / "index.sqlite")

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """While this lasts, no run evicts a result that is made or found."""
        try:
            for name in (*KINDS, "runs", "work"):
                (self.root / name).mkdir(parents=True, exist_ok=True)
            (marker := self.root / "runs" / temporary_name()).touch()
        except OSError as error:
            raise InputError(
                f"the cache {self.folder} cannot be written: {error.strerror}; "
                "choose another with --cache or SFUMATO_CACHE, or use --no-cache"
            ) from error
        try:
            yield
            if not self._surely_fits():
                self.trim()
        finally:
            marker.unlink(missing_ok=True)
            self.index.close()

    def _surely_fits(self) -> bool:
        """Spares a loop of short runs from each measuring a cache that a moment ago was half empty."""
        when, size = json.loads(self.index.get([b"size"]).get(b"size", b"[0, 0]"))
        self.index.put({b"size": json.dumps([when, size + self._added]).encode()})
        return bool(time.time() - when < _SECONDS_BETWEEN_MEASURES and size + self._added < self.limit / 2)

    @contextmanager
    def working_folder(self, key: bytes, resumes: bool) -> Iterator[Path]:
        """A folder of one's own. With ``resumes`` it outlives an interruption, for the next attempt."""
        interrupted = Path(self.path("attempts", key))
        folder = self.root / "work" / temporary_name()
        if resumes:
            folder = Path(f"{interrupted}{temporary_name()}")
            for earlier in interrupted.parent.glob(f"{interrupted.name}*"):
                if (earlier == interrupted or is_abandoned(earlier)) and not folder.exists():
                    with suppress(OSError):
                        os.utime(earlier.rename(folder))
        folder.mkdir(exist_ok=True)
        try:
            yield folder
        except KeyboardInterrupt:
            if resumes:
                with suppress(OSError):
                    folder.rename(interrupted)
            raise
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def path(self, kind: str, key: bytes) -> str:
        return f"{self.root}{os.sep}{kind}{os.sep}{key.hex()}"

    def has_image(self, key: bytes) -> bool:
        return os.access(self.path("images", key), os.F_OK)

    def has_labels(self, key: bytes) -> bool:
        return self.has_image(key + _LABELS)

    def load_labels(self, key: bytes) -> Packed | None:
        try:
            os.utime(path := self.path("images", key + _LABELS))
            return msgspec.msgpack.decode(Path(path).read_bytes(), type=Packed)
        except (OSError, msgspec.DecodeError):
            return None

    def save_labels(self, key: bytes, labels: Packed) -> None:
        content = msgspec.msgpack.encode(labels)
        with suppress(OSError), replacing(Path(self.path("images", key + _LABELS))) as temporary:
            temporary.write_bytes(content)
        self.grew_by(len(content))

    def load_image(self, key: bytes) -> Image | None:
        if not self.has_image(key):
            return None
        try:
            os.utime(path := self.path("images", key))
            with Path(path).open("rb") as file:
                pixels, facts = np.load(file, allow_pickle=False), file.read()
            return described(pixels, msgspec.json.decode(facts, type=Facts))
        except (OSError, ValueError, EOFError, msgspec.DecodeError):
            return None

    def save_image(self, key: bytes, image: Image) -> None:
        if image.nbytes > self.limit / 4:
            return
        path = Path(self.path("images", key))
        with suppress(OSError), replacing(path) as temporary, temporary.open("wb") as file:
            np.save(file, image, allow_pickle=False)
            file.write(msgspec.json.encode(facts_of(image)))
        self.grew_by(image.nbytes)

    def grew_by(self, size: int) -> None:
        self._added += size
        if self._added > self.limit / 10:
            self.trim()

    def usage(self) -> dict[str, dict[str, int]]:
        """The number of entries and their bytes, by kind."""
        usage = {kind: {"entries": 0, "bytes": 0} for kind in KINDS}
        for stored in self._contents():
            usage[stored.kind]["entries"] += 1
            usage[stored.kind]["bytes"] += stored.size
        size = _size_of(self.index.path)
        return usage | {"index": {"entries": int(size > 0), "bytes": size}}

    def size(self) -> int:
        return sum(held["bytes"] for held in self.usage().values())

    def clear(self) -> None:
        """Remove everything but the results that running graphs rely on."""
        self.trim(0)
        self.index.close()

    def trim(self, limit: int | None = None) -> None:
        """Evict the least recently used entries until the rest fit."""
        limit = self.limit if limit is None else limit
        for name in (*KINDS, "runs", "work"):
            remove_abandoned(self.root / name)
        if (size := _size_of(self.index.path)) > limit / 2:
            self.index.forget(1 - limit / 4 / size)
        contents = sorted(self._contents())
        excess = sum(stored.size for stored in contents) + _size_of(self.index.path) - limit
        oldest_run = min((stored.used for stored in self._contents(("runs",))), default=time.time() + 1)
        for stored in contents:
            if excess > 0 and not (stored.kind in ("results", "attempts") and stored.used >= oldest_run):
                excess -= stored.size
                self.remove(stored.path)
        self._added = 0
        if limit:
            self.index.put({b"size": json.dumps([time.time(), limit + excess]).encode()})

    def remove(self, path: Path) -> None:
        with suppress(OSError):
            if path.is_dir():
                # First out of sight, so that no run finds half of it.
                shutil.rmtree(path.rename(self.root / "work" / temporary_name()))
            else:
                path.unlink()

    def _contents(self, kinds: tuple[str, ...] = KINDS) -> Iterator[_Stored]:
        for kind in kinds:
            for path in (self.root / kind).glob("*" if kind == "runs" else "[0-9a-f]*"):
                with suppress(OSError):
                    yield _Stored(path.stat().st_mtime, _size_of(path), kind, path)


@lru_cache(8)
def _shared(folder: Path, gigabytes: float) -> Cache:
    """A worker's jobs share one, which counts what they add."""
    return Cache(folder, gigabytes)


def _size_of(path: Path) -> int:
    try:
        return sum(map(_size_of, path.iterdir())) if path.is_dir() else path.stat().st_size
    except OSError:
        return 0


def _user_cache() -> str:
    import platformdirs

    return platformdirs.user_cache_dir("sfumato", appauthor=False)


def _limit_in_bytes(gigabytes: float | None) -> int:
    given = os.environ.get("SFUMATO_CACHE_GB") or DEFAULT_GIGABYTES if gigabytes is None else gigabytes
    with suppress(ValueError):
        if 0 <= float(given) < math.inf:
            return round(float(given) * 1e9)
    raise UsageError(f"the cache's size (SFUMATO_CACHE_GB) must be a number of gigabytes, not {given!r}")
