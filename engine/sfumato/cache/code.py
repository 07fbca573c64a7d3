"""The fingerprint of a plugin's code, by which a stored result is known to be that code's.

Code in an installed distribution is known by its files and by the versions of what it can import. What any
other code calls or reads cannot be known, so it has no key unless its author declares a version, or it is in
a file that a graph names and that only calculates.
"""

import hashlib
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import numpy as np
import PIL

import sfumato
from sfumato.cache.digests import file_digest, stamp_of
from sfumato.cache.packages import Distribution, files_of, installed, normalised, owner_of
from sfumato.cache.self_contained import is_self_contained
from sfumato.contracts.functions import function_of
from sfumato.contracts.scripts import MODULE_PREFIX, origin_of
from sfumato.registry.entry import Entry

_ENGINE = ("sfumato", "sfumato_kernels")
_FOUNDATIONS = {*_ENGINE, "msgspec", *sys.stdlib_module_names} - {"__main__"}
_PROCESS = os.urandom(8).hex()


class _Code(NamedTuple):
    digest: str
    """Of its own files. Workers must agree in this."""
    context: str
    """What else decides its results."""
    sources: list[Path]

    def key(self) -> str:
        """After an edit, a process may run the old code or the new, so it shares results with no other."""
        edits = []
        for source in self.sources:
            with suppress(OSError):
                status = source.stat()  # On Windows, ctime is when the file was created.
                changed = status.st_mtime_ns if os.name == "nt" else status.st_ctime_ns
                if changed > vars(sfumato)["_IMPORTED_AT"]:
                    edits += [_PROCESS, stamp_of(str(source)).hex()]
        return repr([self.digest, self.context, edits])


def class_key(plugin: type, version: str = "") -> str | None:
    """None if it is not installed and has no version, either of its own or given here."""
    version = version or _declared_version(plugin)
    script = origin.script if (origin := origin_of(plugin)) else None
    is_known = all(map(is_installed, _own_bases(plugin))) and (not script or is_self_contained(script))
    if not (version or is_known):
        return None
    versions = [version, *map(_declared_version, plugin.__mro__)]
    codes = [_engine(), *_code_of_class(plugin)]
    if origin:
        # It belongs to no distribution, so every one counts.
        codes.append(_code_of_distribution("")._replace(digest=origin.script.digest))
    return repr([origin.name if origin else _name_of(plugin), versions, [code.key() for code in codes]])


def class_digest(plugin: type) -> str:
    """What workers must agree in."""
    digests = [code.digest for code in (_engine(), *_code_of_class(plugin))]
    return hashlib.sha256(repr([_declared_version(plugin), digests]).encode()).hexdigest()


def entry_key(entry: Entry) -> str | None:
    """The same for a plugin that a parameter names, other than a file. It is not imported."""
    target, version = entry.plugin.target, "" if entry.installed else entry.version
    if isinstance(target, type):
        return class_key(target, version)
    codes = [_code_of_distribution(normalised(entry.distribution))] if entry.installed else []
    if isinstance(target, str):
        module = target.partition(":")[0]
        if not (version or _owner(_top(module))):
            return None
        codes.append(_code_of_module(module))
    elif not (version or entry.installed):
        return None
    name = target if isinstance(target, str) else entry.plugin.name
    return repr([name, entry.version, [code.key() for code in codes]])


def _declared_version(plugin: type) -> str:
    """A subclass has other code, so it does not inherit one. A field of that name is a parameter."""
    version = vars(own.function if (own := function_of(plugin)) else plugin).get("version")
    return str(version) if isinstance(version, str | int | float) else ""


def _own_bases(plugin: type) -> list[type]:
    """But for those in a file that a graph names, whose text is known."""
    bases = (base for base in plugin.__mro__ if not base.__module__.startswith(MODULE_PREFIX))
    return [base for base in bases if _top(base.__module__) not in _FOUNDATIONS]


def is_installed(plugin: type) -> bool:
    """A class that a function makes may hold that function's arguments, which no file fixes."""
    found: object = sys.modules.get(plugin.__module__)
    for name in plugin.__qualname__.split("."):
        found = getattr(found, name, None)
    defined = own.function if (own := function_of(plugin)) else plugin
    return found is defined and _owner(_top(plugin.__module__)) is not None


def loose_modules() -> list[ModuleType]:
    """The imported modules that no distribution holds, so that another machine may lack them."""
    libraries = (sys.prefix, sys.base_prefix)
    return [
        module
        for name, module in list(sys.modules.items())
        if isinstance(module, ModuleType) and module.__name__ == name and _top(name) not in _FOUNDATIONS
        if (file := vars(module).get("__file__") or "").endswith(".py") and not file.startswith(libraries)
        if not _owner(_top(name))
    ]


def _name_of(plugin: type) -> str:
    return f"{plugin.__module__}:{plugin.__qualname__}"


def _top(module: str) -> str:
    return module.partition(".")[0]


# What follows is remembered, because a process keeps running the code that it imported.


@lru_cache(1024)
def _code_of_class(plugin: type) -> list[_Code]:
    return list(map(_code_of_module, dict.fromkeys(base.__module__ for base in _own_bases(plugin))))


def _code_of_module(module: str) -> _Code:
    if owner := _owner(_top(module)):
        return _code_of_distribution(owner.name)
    if file := getattr(sys.modules.get(module), "__file__", None):
        files = [Path(file)] if Path(file).is_file() else []
    else:
        files = files_of(_top(module)) if module not in sys.modules else []
    # Notebooks have no file, and all are called __main__.
    return _Code(_digest_of(files), "" if files else str(Path.cwd()), files)


@lru_cache(256)
def _owner(package: str) -> Distribution | None:
    return None if package == "__main__" else owner_of(package, installed())


@lru_cache(256)
def _code_of_distribution(name: str) -> _Code:
    everything = installed()
    own = [one for one in everything if one.name == name]
    # Ours declares what it imports. A plugin often does not, so all that is installed counts for it.
    ours = any(_ENGINE[0] in one.packages for one in own)
    required = {requirement for one in own for requirement in one.requirements}
    others = [one for one in everything if one.name != name and (not ours or one.name in required)]
    files, changeable = _files_in(own), _files_in(one for one in others if one.editable)
    context = [*(one.release for one in [*own[:1], *others]), _digest_of(changeable)]
    return _Code(_digest_of(files), repr(context), [*files, *changeable, *(one.folder for one in others)])


@cache
def _engine() -> _Code:
    files = [file for package in _ENGINE for file in files_of(package)]
    owner = _owner(_ENGINE[0])
    libraries = _code_of_distribution(owner.name).context if owner else ""
    code = _Code(" ".join([_digest_of(files), np.__version__, PIL.__version__]), libraries, files)
    return _Code(code.digest, code.key(), [])  # Too many files to look at again for every step.


def _files_in(distributions: Iterable[Distribution]) -> list[Path]:
    packages = {package for one in distributions for package in one.packages} - {*_ENGINE}
    return [file for package in sorted(packages) for file in files_of(package)]


def _digest_of(files: list[Path]) -> str:
    digests = (_remembered_digest(str(file), stamp_of(str(file))) for file in files)
    return hashlib.sha256(b"".join(digests)).hexdigest()


@lru_cache(4096)
def _remembered_digest(location: str, _stamp: bytes) -> bytes:
    return file_digest(location)
