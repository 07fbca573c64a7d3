"""Digests of bytes, files and folders."""

import glob
import hashlib
import os
import time
from collections.abc import Container, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from sfumato.cache.index import Index, in_batches
from sfumato.files import walk
from sfumato.images.formats import version_of

DIGEST_BYTES = 32
UNREADABLE = bytes(16)
"""How the digest of a file that could not be read begins."""
# A round time of change suggests a file system whose clock, like FAT's, moves in steps of seconds.
_ROUND_TIME_NS, _COARSE_TICK_NS, _FINE_TICK_NS = 10**7, 3 * 10**9, 5 * 10**7
# Other hidden files may be data, such as Zarr's .zattrs.
_NEVER_DATA = (".sfumato-", ".DS_Store", "._")


def key_of(*parts: bytes) -> bytes:
    """At most one of ``parts`` may vary in length."""
    return hashlib.blake2b(b"".join(parts), digest_size=16).digest()


def file_digest(path: str | Path) -> bytes:
    """SHA-256, which users can check with their own tools."""
    digest = hashlib.sha256()
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123
        while block := file.read(1 << 18):
            digest.update(block)
    return digest.digest()


def stamp_of(location: str) -> bytes:
    """Changes whenever the file does."""
    return stamp_of_version(version_of(location))


def stamp_of_version(version: tuple[int, ...]) -> bytes:
    return hash(version).to_bytes(8, signed=True)


def identities(locations: Sequence[str], index: Index | None, threads: int = 1) -> list[bytes]:
    """Each file's digest followed by its stamp. A file is read only if ``index`` does not know this stamp."""
    found: list[bytes] = []
    with ThreadPoolExecutor(threads) as pool:
        for batch in in_batches(locations):
            names = [b"in" + os.fsencode(location) for location in batch]
            known = index.get(names) if index else {}
            stamps = list(map(_current_stamp, batch))
            stale = {
                location: name
                for location, name, (stamp, _) in zip(batch, names, stamps, strict=True)
                if known.get(name, b"")[DIGEST_BYTES:] != stamp
            }
            shares = [list(stale)[part::threads] for part in range(threads) if part < len(stale)]
            digests = {k: v for share in pool.map(_digests, shares) for k, v in share.items()}
            news = {}
            for location, name, (stamp, settled) in zip(batch, names, stamps, strict=True):
                if location not in stale:
                    found.append(known[name])
                    continue
                # An unreadable file matches nothing, and is named when a step tries to read it.
                found.append((digests[location] or UNREADABLE + os.urandom(16)) + stamp)
                if settled and digests[location]:
                    news[name] = found[-1]
            if index:
                index.put(news)
    return found


def _current_stamp(location: str) -> tuple[bytes, bool]:
    """With whether the file is old enough that another edit could not fall in the same tick of its clock."""
    try:
        version = version_of(location)
    except OSError:
        return bytes(8), False
    changed = version[-1]
    tick = _COARSE_TICK_NS if changed % _ROUND_TIME_NS == 0 else _FINE_TICK_NS
    return stamp_of_version(version), time.time_ns() - changed > tick


def _digests(locations: list[str]) -> dict[str, bytes | None]:
    digests: dict[str, bytes | None] = dict.fromkeys(locations)
    for location in locations:
        try:
            digests[location] = file_digest(location)
        except OSError:
            continue
    return digests


def tree_digest(path: str, index: Index | None, but: Container[str] = ()) -> str:
    """The content of a file, or the names and content of a folder's files or a glob's matches."""
    if not os.path.lexists(path):
        matches = sorted(set(filter(os.path.exists, glob.glob(path, recursive=True))))  # noqa: PTH207
        parts = [(match, tree_digest(match, index, but)) for match in matches if match not in but]
        return hashlib.sha256(ascii(parts).encode()).hexdigest()
    files, visited = [path] if Path(path).is_file() else [], set()
    for folder, folders, names in walk(path, followlinks=True):
        looped = (real := os.path.realpath(folder)) in visited
        visited.add(real)
        folders[:] = sorted(n for n in folders if not (looped or n.startswith(".") or n == "__pycache__"))
        inside = (f"{folder}{os.sep}{name}" for name in sorted(names) if not name.startswith(_NEVER_DATA))
        files += filter(os.path.isfile, inside)
    digest, files = hashlib.sha256(), [file for file in files if file not in but]
    for file, identity in zip(files, identities(files, index), strict=True):
        if file == path:
            return identity[:DIGEST_BYTES].hex()
        digest.update(os.fsencode(file.removeprefix(path)) + b"\0" + identity[:DIGEST_BYTES])
    return digest.hexdigest()
