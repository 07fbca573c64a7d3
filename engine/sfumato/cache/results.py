"""The stored form of a whole-data-set step's result: a folder with its files, tables and values."""

import io
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from sfumato.cache.digests import file_digest, key_of
from sfumato.cache.store import Cache
from sfumato.errors import PluginError
from sfumato.tables import ABSENT, Column, Result, Table, column_of, masked

_DOCUMENT = ".result.json"
_TABLES = ".result.tables"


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


def packed(table: Table) -> bytes:
    dump_table(table, file := io.BytesIO())
    return file.getvalue()


def dump_table(table: Table, file: BinaryIO) -> None:
    """A line with the list of names, then each column: a line that describes it, and any numbers' bytes."""
    columns = table.arrays
    file.write(encoded(list(columns)) + b"\n")
    for column in columns.values():
        if column.dtype.kind in "biuf":
            gaps = np.flatnonzero(np.ma.getmask(column)).tolist()
            file.write(encoded({"dtype": column.dtype.str, "length": len(column), "gaps": gaps}) + b"\n")
            file.write(np.ascontiguousarray(column).data)
        else:
            cells = column.tolist()
            gaps = [position for position, cell in enumerate(cells) if cell is ABSENT]
            for position in gaps:
                cells[position] = None
            file.write(encoded({"cells": cells, "gaps": gaps}) + b"\n")


def load_table(file: BinaryIO) -> Table:
    return Table({name: _load_column(file) for name in json.loads(file.readline())})


def _load_column(file: BinaryIO) -> Column:
    told = json.loads(file.readline())
    if "cells" in told:
        for position in told["gaps"]:
            told["cells"][position] = ABSENT
        return column_of(told["cells"])
    dtype, is_empty = np.dtype(told["dtype"]), np.zeros(told["length"], bool)
    is_empty[told["gaps"]] = True
    return masked(np.frombuffer(bytearray(file.read(told["length"] * dtype.itemsize)), dtype), is_empty)


def save_result(cache: Cache, key: bytes, result: Result, folder: Path, failures: list[Any]) -> None:
    """Turn ``folder``, which holds the result's files, into the entry for ``key``."""
    files = {}
    for name, path in result.files.items():
        if not (Path(path).is_relative_to(folder) and Path(path).is_file()):
            raise PluginError(
                f"the result's file {name!r} must be a file inside the step's folder, not {path}"
            )
        files[name] = [Path(path).relative_to(folder).as_posix(), file_digest(path).hex()]
    with (folder / _TABLES).open("wb") as file:
        for table in (result.table, *result.tables.values()):
            dump_table(table, file)
    tables = {"titles": list(result.tables), "tables": file_digest(folder / _TABLES).hex()}
    document = {"values": result.values, "files": files, "failures": failures}
    (folder / _DOCUMENT).write_bytes(encoded(document | tables))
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
        parts = [(_TABLES, document["tables"]), *document["files"].values()]
        if all(file_digest(folder / path).hex() == digest for path, digest in parts):
            files = {name: folder / path for name, (path, _) in document["files"].items()}
            with (folder / _TABLES).open("rb") as file:
                table = load_table(file)
                tables = {title: load_table(file) for title in document["titles"]}
            result = Result(table, document["values"], files, tables)
            return StoredResult(result, key_of(text), document["failures"])
    cache.remove(folder)
    return None
