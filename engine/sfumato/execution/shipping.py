"""How the code of a plugin reaches a Dask worker.

What is installed goes by name. A file that a graph names goes as its text, and a program's function by value.
"""

import json
import pickle
import pkgutil
import threading
from functools import lru_cache
from typing import Any, NamedTuple

import cloudpickle  # type: ignore[import-untyped]

from sfumato.cache.code import class_digest, is_installed, loose_modules
from sfumato.contracts.functions import Function, class_of, function_of, place_of
from sfumato.contracts.scripts import Origin, origin_of
from sfumato.contracts.step import Step
from sfumato.engine import default_engine
from sfumato.errors import PluginError
from sfumato.registry.entry import as_class, describe_failure

_PICKLING = threading.Lock()  # cloudpickle has one list of the modules that go by value.


class Shipped(NamedTuple):
    name: str
    digest: str
    """Of the code that the worker must have itself."""
    code: Origin | bytes | None = None

    def load(self) -> Any:
        """The class, if this process has the same code."""
        try:
            if isinstance(self.code, Origin):
                plugin = self.code.script.plugin(self.code.name)
            elif self.code:
                plugin = class_of(pickle.loads(self.code))
            else:
                plugin = as_class(pkgutil.resolve_name(self.name))
        except Exception as error:
            package = "what it imports" if self.code else "its package"
            raise PluginError(
                f"a worker cannot load {self.name} ({describe_failure(error)}); "
                f"install {package} on every worker"
            ) from None
        if class_digest(Step if isinstance(self.code, bytes) else plugin) != self.digest:
            raise PluginError(
                f"a worker has other code for {self.name}, or for Sfumato, NumPy or Pillow; "
                "install the same versions everywhere and restart the workers"
            )
        return plugin


def shipped(plugin: type) -> Shipped:
    if origin := origin_of(plugin):
        return Shipped(f"{origin.script.name}:{origin.name}", class_digest(plugin), origin)
    name = f"{plugin.__module__}:{plugin.__qualname__}"
    if (own := function_of(plugin)) and not is_installed(plugin):
        return Shipped(name, class_digest(Step), _by_value(own))
    return Shipped(name, class_digest(plugin))


def send_files_by_value(reader: type) -> None:
    """No worker can import a subclass of ``ImageFile`` from a Python file that a graph names."""
    if origin := origin_of(reader):
        with _PICKLING:
            for module in origin.script.modules.values():
                cloudpickle.register_pickle_by_value(module)


def _by_value(own: Function) -> bytes:
    """With the helpers that it calls, of which a worker may have none or an older text."""
    with _PICKLING:
        listed = cloudpickle.list_registry_pickle_by_value()
        modules = [module for module in loose_modules() if module.__name__ not in listed]
        try:
            for module in modules:
                cloudpickle.register_pickle_by_value(module)
            return bytes(cloudpickle.dumps(own))
        except Exception as error:  # It may refer to anything, such as an open file.
            raise PluginError(f"{place_of(own.function)} cannot be sent to a worker: {error}") from None
        finally:
            for module in modules:
                cloudpickle.unregister_pickle_by_value(module)


@lru_cache(64)
def rebuilt(plugin: Shipped, parameters: str, _key: bytes) -> Any:
    """Kept between jobs, with its tables and sessions. The key changes with the files that it names."""
    return default_engine().configure(plugin.load(), json.loads(parameters), plugin.name)
