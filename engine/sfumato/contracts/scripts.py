"""Steps in a Python file that a graph names, as in ``mine.py:halve``.

The file, and the modules beside it that it imports, are read once and run from that text. So the code that
runs is the code that was keyed, here and on every worker, whatever a process imported or compiled before.
"""

import ast
import builtins
import hashlib
import importlib.util
import inspect
import os
import re
import sys
import threading
import traceback
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from sfumato.contracts.detector import Detector
from sfumato.contracts.functions import call_users_code, class_of, described
from sfumato.contracts.step import Step
from sfumato.errors import UsageError, unknown

MODULE_PREFIX = "_sfumato_script_"
_REFERENCE = re.compile(r"(.+\.py)(?::(.*))?", re.IGNORECASE)


def script_and_name(use: str) -> tuple[str, str] | None:
    """The two parts of "mine.py:halve"; None if it names no Python file."""
    parts = _REFERENCE.fullmatch(use)
    return (parts[1], (parts[2] or "").strip()) if parts else None


class Source(NamedTuple):
    path: str
    text: bytes

    def parsed(self) -> ast.Module:
        try:
            return ast.parse(self.text, self.path)
        except (SyntaxError, ValueError) as error:
            line, cause = getattr(error, "lineno", None) or 1, getattr(error, "msg", error)
            raise UsageError(f"{Path(self.path).name}:{line}: {type(error).__name__}: {cause}") from None

    def package(self, module: str) -> str:
        return module if Path(self.path).name == "__init__.py" else module.rpartition(".")[0]


class Script:
    """``sources`` are by module name, and the first is the named file. Making one runs nothing."""

    def __init__(self, sources: Mapping[str, Source], token: bytes) -> None:
        self.sources, self._token = dict(sources), token
        self._main = next(iter(sources))
        self.name = Path(sources[self._main].path).name
        texts = [(module, source.text) for module, source in sources.items()]
        self.digest = hashlib.sha256(repr(texts).encode()).hexdigest()
        self._prefix = MODULE_PREFIX + hashlib.sha256(os.fsencode(sources[self._main].path)).hexdigest()[:12]
        self.modules: dict[str, ModuleType] = {}
        self._plugins: dict[str, type] = {}
        self._turn = threading.RLock()

    @classmethod
    def read(cls, path: Path) -> "Script":
        waiting = [path.stem.replace(".", "_")]
        sources = {waiting[0]: _source_at(path)}
        for module in waiting:
            for name in _imports_of(sources[module], module):
                for found, source in _beside(path.parent, name).items():
                    if found not in sources:
                        sources[found] = source
                        waiting.append(found)
        return cls(sources, os.urandom(16))

    @property
    def files(self) -> list[Source]:
        return [source for source in self.sources.values() if source.text]

    def __reduce__(self) -> tuple[Any, ...]:
        return _on_worker, (tuple(self.sources.items()), self._token)

    def plugin(self, name: str) -> type:
        """Run the file, and give the step or detector that it defines under this name."""
        with self._turn:
            if name not in self._plugins:
                found = self._defined(name)
                plugin: Any = found if isinstance(found, type) else class_of(described(found))
                plugin._origin = Origin(self, name)
                self._plugins[name] = plugin
        return self._plugins[name]

    def _defined(self, name: str) -> Any:
        try:
            module = self._module(self._main)
        except (Exception, SystemExit) as error:  # The file is anyone's code.
            place = place_in_users_code(error) or f"{self.name}: "
            raise UsageError(f"{place}{type(error).__name__}: {error}") from error
        # What the file merely imports, such as os.system, is not its own.
        own = {
            key: value
            for key, value in vars(module).items()
            if inspect.isfunction(value) or (isinstance(value, type) and issubclass(value, Step | Detector))
            if value.__module__ == module.__name__
        }
        if name in own:
            return own[name]
        if not name:
            raise UsageError(
                f"say which function of it is the step, as in {self.name}:{next(iter(own), 'NAME')}"
            )
        if name in vars(module):
            raise UsageError(
                f"{self.name}: {name} is not a function, a Step or a Detector that this file defines"
            )
        raise UsageError(f"{self.name}: {unknown('function', name, own)}")

    def _module(self, name: str) -> ModuleType:
        with self._turn:
            above, _, last = name.rpartition(".")
            parent = self._module(above) if above else None
            if name in self.modules:
                return self.modules[name]
            source, module = self.sources[name], ModuleType(f"{self._prefix}.{name}")
            # Dataclasses and annotations in quotes look their module up by its name.
            self.modules[name] = sys.modules[module.__name__] = module
            module.__file__, module.__package__ = source.path, source.package(name)
            vars(module)["__builtins__"] = vars(builtins) | {"__import__": self._import}
            try:
                exec(compile(source.text, source.path, "exec", dont_inherit=True), vars(module))
            except BaseException:
                del self.modules[name]
                raise
            if parent:
                setattr(parent, last, module)
            return module

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Sequence[str] = (), level: int = 0
    ) -> Any:
        if level:
            name = importlib.util.resolve_name("." * level + name, globals["__package__"])
        if name not in self.sources or (name == self._main and not may_lie_beside(name)):
            return builtins.__import__(name, None, None, fromlist, 0)
        module = self._module(name)
        for part in fromlist or ():
            if f"{name}.{part}" in self.sources:
                setattr(module, part, self._module(f"{name}.{part}"))
        return module if fromlist else self._module(name.partition(".")[0])


class Origin(NamedTuple):
    script: Script
    name: str


def origin_of(plugin: type) -> Origin | None:
    """The file that a graph took a plugin from, if it did."""
    found: Origin | None = vars(plugin).get("_origin")
    return found


@lru_cache(64)
def _on_worker(sources: tuple[tuple[str, Source], ...], token: bytes) -> Script:
    """The token is new for each run, so that a worker runs the file again, and reads what that reads."""
    return Script(dict(sources), token)


def _source_at(path: Path) -> Source:
    try:
        return Source(str(path), path.read_bytes())
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None


def _imports_of(source: Source, module: str) -> Iterator[str]:
    """Every name that may be a module which it imports, also inside functions."""
    for node in ast.walk(source.parsed()):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            if node.level and not source.package(module):
                place = f"{Path(source.path).name}:{node.lineno}"
                raise UsageError(
                    f"{place}: the file is in no package; import what lies beside it without a dot"
                )
            name = importlib.util.resolve_name("." * node.level + (node.module or ""), source.package(module))
            yield from (name, *(f"{name}.{alias.name}" for alias in node.names))


def may_lie_beside(name: str) -> bool:
    """A file called random.py or numpy.py does not hide that library."""
    return name not in sys.stdlib_module_names and name not in ("numpy", "scipy", "skimage", "sfumato")


def _beside(folder: Path, name: str) -> dict[str, Source]:
    """A module in the folder, after the packages above it. Empty if there is none."""
    parts, sources = name.split("."), {}
    if not may_lie_beside(parts[0]):
        return {}
    for module in accumulate(parts, "{}.{}".format):
        place = folder.joinpath(*module.split("."))
        if file := next(filter(Path.is_file, (place / "__init__.py", place.with_suffix(".py"))), None):
            sources[module] = _source_at(file)
        elif module != name and place.is_dir():
            sources[module] = Source(str(place / "__init__.py"), b"")
        else:
            return {}
    return sources


def place_in_users_code(error: BaseException) -> str:
    """Where a user's file or function raised it, or called what did: "mine.py:7: ". Empty if neither did."""
    frames = list(traceback.walk_tb(error.__traceback__))
    calls = pairwise(frame.f_code for frame, _ in frames)
    own = {called.co_filename for caller, called in calls if caller is call_users_code.__code__}
    for frame, line in reversed(frames):
        file = frame.f_code.co_filename
        if file in own or str(frame.f_globals.get("__name__")).startswith(MODULE_PREFIX):
            return f"{Path(file).name}:{line}: "
    return ""
