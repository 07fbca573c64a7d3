"""The stored form of a whole-data-set step's result: a folder with its files and one JSON document."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from sfumato.cache.digests import file_digest, key_of
from sfumato.cache.store import Cache
from sfumato.errors import PluginError
from sfumato.tables import Result, Table

_DOCUMENT = ".result.json"


class StoredResult(NamedTuple):
    result: Result
    digest: bytes
    """Of its content, so that a rerun with the same result leaves the following steps cached."""
    failures: list[list[Any]]
    """The images that it could not use."""


def encoded(value: Any) -> bytes:
    return json.dumps(value, default=_plain).encode()


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    raise PluginError(f"a table or a value cannot hold a {type(value).__name__}; use JSON or NumPy types")


def save_result(cache: Cache, key: bytes, result: Result, folder: Path, failures: list[Any]) -> None:
    """Turn ``folder``, which holds the result's files, into the entry for ``key``."""
    files = {}
    for name, path in result.files.items():
        if not (Path(path).is_relative_to(folder) and Path(path).is_file()):
            raise PluginError(
                f"the result's file {name!r} must be a file inside the step's folder, not {path}"
            )
        files[name] = [Path(path).relative_to(folder).as_posix(), file_digest(path).hex()]
    tables = {title: table.rows for title, table in result.tables.items()}
    document = {"table": result.table.rows, "values": result.values, "files": files, "tables": tables}
    (folder / _DOCUMENT).write_bytes(encoded(document | {"failures": failures}))
    size = sum(path.stat().st_size for path in folder.rglob("*"))
    try:
        folder.rename(cache.path("results", key))
    except OSError:
        if not load_result(cache, key):  # Or else another run got there first.
            raise
    cache.grew_by(size)


def load_result(cache: Cache, key: bytes) -> StoredResult | None:
    folder = Path(cache.path("results", key))
    try:
        os.utime(folder)
    except OSError:
        return None
    with suppress(OSError, ValueError, KeyError):
        text = (folder / _DOCUMENT).read_bytes()
        document = json.loads(text)
        if all(file_digest(folder / path).hex() == digest for path, digest in document["files"].values()):
            files = {name: folder / path for name, (path, _) in document["files"].items()}
            tables = {title: Table(rows) for title, rows in document["tables"].items()}
            result = Result(Table(document["table"]), document["values"], files, tables)
            return StoredResult(result, key_of(text), document["failures"])
    cache.remove(folder)
    return None
