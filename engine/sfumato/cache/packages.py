"""Which installed distribution a package belongs to, and which files it has. Nothing is imported.

Every run asks, and ``importlib.metadata`` takes several times as long to answer.
"""

import importlib.util
import os
import pkgutil
import re
import sys
from functools import cached_property
from pathlib import Path


class Distribution:
    """An installed distribution, by its folder of metadata."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.name = normalised(folder.stem.partition("-")[0])

    @cached_property
    def release(self) -> str:
        """Its name and version. The name of an .egg-info folder may lack the version."""
        return " ".join([self.folder.stem, *re.findall(r"^Version:(.*)", self._text("PKG-INFO"), re.M)[:1]])

    @cached_property
    def editable(self) -> bool:
        return self.folder.suffix == ".egg-info" or bool(
            re.search(r'"editable":\s*true', self._text("direct_url.json"))
        )

    @cached_property
    def requirements(self) -> set[str]:
        """With those of every extra."""
        names = re.findall(r"^Requires-Dist:\s*([\w.-]+)", self._text("METADATA"), re.M)
        names += re.findall(r"^([\w.-]+)", self._text("requires.txt"), re.M)
        return set(map(normalised, names))

    @cached_property
    def packages(self) -> set[str]:
        """The top-level names that it makes importable."""
        if listed := self._text("top_level.txt").split():
            return set(listed) | self._declared
        recorded = set(re.findall(r"^[^/,\n]+", self._text("RECORD"), re.M))
        names = {name.partition(".")[0] for name in recorded if name.isidentifier() or _is_module(name)}
        if self.editable:  # A .pth file then names the folders that hold them.
            paths = [self._text(f"../{name}") for name in recorded if name.endswith(".pth")]
            folders = [line for text in paths for line in text.splitlines() if os.path.isdir(line)]  # noqa: PTH112
            names |= {self.name, *(module.name for module in pkgutil.iter_modules(folders))}
        return (names | self._declared) - {"__pycache__"}

    @cached_property
    def _declared(self) -> set[str]:
        return set(re.findall(r"=[ \t]*(\w+)", self._text("entry_points.txt")))

    def holds(self, package: str) -> bool:
        if package not in self.packages:
            return False
        # A loose module may hide an installed one of its name.
        beside = any(place.parent.resolve() == self.folder.parent.resolve() for place in _places(package))
        return beside or self.editable

    def _text(self, name: str) -> str:
        try:
            return (self.folder / name).read_text(encoding="utf-8", errors="replace")
        except OSError:
            return ""


def installed() -> list[Distribution]:
    """In the order of ``sys.path``."""
    found = []
    for folder in dict.fromkeys(sys.path):
        try:
            names = os.listdir(folder or ".")  # noqa: PTH208
        except OSError:
            continue
        records = sorted(name for name in names if name.endswith((".dist-info", ".egg-info")))
        found += [Distribution(Path(folder, name).absolute()) for name in records]
    return found


def owner_of(package: str, distributions: list[Distribution]) -> Distribution | None:
    likeliest_first = sorted(distributions, key=lambda one: not normalised(package).startswith(one.name))
    return next((one for one in likeliest_first if one.holds(package)), None)


def normalised(name: str) -> str:
    return re.sub(r"[-_.]+", "_", name).lower()


def files_of(package: str) -> list[Path]:
    """Every file of a top-level package: a helper or a file of weights counts as much as the class."""
    return [file for place in _places(package) for file in _files_at(place)]


def _is_module(name: str) -> bool:
    return name.endswith((".py", ".so", ".pyd"))


def _places(package: str) -> list[Path]:
    """Its folder or its one file. Only a namespace package has several."""
    try:
        spec = importlib.util.find_spec(package)
    except (ImportError, ValueError):  # A script has no spec.
        return []
    if spec is None:
        return []
    folders = list(map(Path, spec.submodule_search_locations or []))
    if spec.has_location and spec.origin:
        return folders[:1] or [Path(spec.origin)]
    return folders


def _files_at(place: Path) -> list[Path]:
    if not place.is_dir():
        return [place] if place.is_file() else []
    children = (path for path in sorted(place.iterdir()) if not path.name.startswith((".", "__pycache__")))
    return [file for path in children if not _leads_back(path) for file in _files_at(path)]


def _leads_back(path: Path) -> bool:
    return path.is_symlink() and any(above.resolve().is_relative_to(path.resolve()) for above in path.parents)
