"""The installed distributions that have entry points in the group ``sfumato``.

Nothing is remembered between processes, so the list cannot be stale. Every command and every press of Tab
pays for this scan, and ``importlib.metadata`` would add a third to the time of ``plugins list``. So that is
asked only about what is not in plain folders.
"""

import os
import re
import sys
from collections.abc import Iterator
from importlib.machinery import PathFinder
from typing import NamedTuple

GROUP = "sfumato"

_SECTION = re.compile(rf"^[ \t]*\[{GROUP}\][ \t\r]*$(.*?)(?=^[ \t]*\[|\Z)", re.MULTILINE | re.DOTALL)


class Distribution(NamedTuple):
    name: str
    version: str
    summary: str
    entry_points: list[tuple[str, str]]
    """Each one's name, and the ``module`` or ``module:name`` that it stands for."""


def distributions() -> Iterator[Distribution]:
    """In the order of ``sys.path``. Of two with one name the first counts, as it does for imports."""
    for points, record in _in_plain_folders() or _anywhere():
        lines = (line.partition("=") for line in points.splitlines() if not line.lstrip().startswith("#"))
        pairs = [(name.strip(), value.partition("[")[0].strip()) for name, equals, value in lines if equals]
        head = "\n" + record.replace("\r\n", "\n").partition("\n\n")[0]
        name, version, summary = (
            head.partition(f"\n{field}:")[2].partition("\n")[0].strip()
            for field in ("Name", "Version", "Summary")
        )
        yield Distribution(name or "an unnamed package", version, summary, pairs)


def _in_plain_folders() -> list[tuple[str, str]] | None:
    """Each one's entry points and metadata, as text; None if a zip file or an import hook may hold more."""
    if any(finder is not PathFinder and hasattr(finder, "find_distributions") for finder in sys.meta_path):
        return None
    found, seen = [], set()
    for folder in sys.path:
        try:
            children = os.listdir(folder or ".")  # noqa: PTH208  Path objects would double the time.
        except NotADirectoryError:
            return None
        except OSError:
            continue
        if "EGG-INFO" in children:
            return None
        for child in sorted(name for name in children if name.endswith((".dist-info", ".egg-info"))):
            name = child.rpartition(".")[0].partition("-")[0].lower().replace(".", "_")
            place = f"{folder or '.'}/{child}"
            if name not in seen and (points := _own_section(_text(f"{place}/entry_points.txt"))):
                found.append((points, _text(f"{place}/METADATA") or _text(f"{place}/PKG-INFO")))
            seen.add(name)
    return found


def _anywhere() -> list[tuple[str, str]]:
    from importlib import metadata

    owners = dict.fromkeys(point.dist for point in metadata.entry_points(group=GROUP))
    return [
        (
            _own_section(owner.read_text("entry_points.txt") or ""),
            owner.read_text("METADATA") or owner.read_text("PKG-INFO") or "",
        )
        for owner in owners
        if owner
    ]


def _own_section(entry_points: str) -> str:
    return "".join(_SECTION.findall(entry_points)) if f"[{GROUP}]" in entry_points else ""


def _text(path: str) -> str:
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            return file.read().decode(errors="replace")
    except OSError:
        return ""
