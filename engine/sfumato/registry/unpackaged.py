"""Plugins that a script or a notebook hands over directly."""

import os
import re
from pathlib import Path

from sfumato.errors import UsageError
from sfumato.registry.entry import Entry, as_class, kind_of
from sfumato.registry.hooks import Plugin

PLUGIN_NAME = re.compile(r"[A-Za-z0-9]([A-Za-z0-9_-]*[A-Za-z0-9])?")


def entry_for(target: object, name: str | None, distribution: str, version: str) -> Entry | None:
    """None if ``target`` is not a class, a function, a vocabulary or the path of a rule file or a graph."""
    summary, target = "", as_class(target)
    if isinstance(target, str | os.PathLike):
        from sfumato.located_yaml import is_graph_file

        if not (target := Path(target).absolute()).is_file():
            raise UsageError(f"there is no file {target}; register a class, a rule file or a graph")
        kind, name = "recipe" if is_graph_file(target) else "fuzzy-system", name or target.stem
    elif not (kind := kind_of(target)):
        return None
    elif isinstance(target, type):
        words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "-", target.__name__).lower().strip("_")
        name = name or (words.replace("_", "-") if "_function" in vars(target) else words)
        summary = (target.__doc__ or "").strip().partition("\n")[0]
    elif kind != "fuzzy-system":
        raise UsageError(f"register the class {type(target).__name__} itself, not an instance of it")
    if not (name and PLUGIN_NAME.fullmatch(name)):
        raise UsageError(f"give the plugin a name= of letters, digits, - and _, not {name!r}")
    return Entry(kind, Plugin(name, target, summary), distribution, version)
