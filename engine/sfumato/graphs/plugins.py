"""From a node's ``use`` and ``with`` to a plugin class and its checked parameters."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from sfumato.contracts.component import Component
from sfumato.contracts.detector import Detector
from sfumato.contracts.scripts import Script, origin_of, script_and_name
from sfumato.contracts.signatures import path_roles
from sfumato.contracts.step import Step
from sfumato.engine import Engine
from sfumato.errors import SfumatoError
from sfumato.graphs.definition import GraphError
from sfumato.graphs.values import Provided, Typed
from sfumato.registry.entry import as_class
from sfumato.registry.hooks import Role

# A plugin of these kinds is a node through the step that drives it.
DRIVER_OF_KIND: dict[str, Role] = {"model": "driver of models", "optimizer": "driver of optimizers"}


class Choice(NamedTuple):
    use: str
    plugin: type[Component]
    parameters: dict[str, Any]
    names_its_images: bool = False
    """Whether the names in 'from' have become a parameter, so that the images go to it in that order."""


def choose_fed(
    engine: Engine, use: Any, given: Mapping[str, Any], folder: Path, fed: Sequence[str | None]
) -> Choice:
    """For a node that is fed images, under these names. Each input of a rule base can have its own."""
    driver, name = engine.name_for("driver of rule bases on images"), getattr(use, "text", use)
    if isinstance(name, str):
        named = (
            {"inputs": [str(one or "") for one in fed]} if list(fed) not in ([], [None], ["image"]) else {}
        )
        rules = _absolute(name, folder) if engine.names_a_file(name) else str(name)
        if name == driver:
            return choose(engine, driver, named | dict(given), folder, False)._replace(names_its_images=True)
        if engine.library.needs_step(rules, named | dict(given)):
            title = getattr(use, "name", "") or "rules" if "\n" in name else Path(name).name
            return choose_fed(engine, driver, {"rules": rules, **given}, folder, fed)._replace(use=title)
    return choose(engine, use, given, folder, False)


def python_step(use: Any, folder: Path, scripts: dict[str, Script]) -> Any:
    """The class of a function or of "mine.py:halve"; any other ``use`` as it is. Each file runs once."""
    if not (isinstance(use, str) and (named := script_and_name(use))):
        return as_class(use)
    file, name = named
    path = _absolute(Typed(file) if isinstance(use, Typed) else file, folder)
    if path not in scripts:
        scripts[path] = Script.read(Path(path))
    return scripts[path].plugin(name)


def choose(engine: Engine, use: Any, given: Mapping[str, Any], folder: Path, on_table: bool) -> Choice:
    """``on_table`` says whether a rule base is fed a table, or else is to run as a detector."""
    if isinstance(use, Step | Detector):
        return Choice(type(use).__name__, type(use), use.parameters | _placed(type(use), given, folder))
    if isinstance(use, type) and issubclass(use, Step | Detector):
        title = f"{origin.script.name}:{origin.name}" if (origin := origin_of(use)) else use.__name__
        return Choice(title, use, _placed(use, given, folder))
    name = getattr(use, "text", use)  # A FuzzySystem.
    if not isinstance(name, str):
        raise GraphError(f"'use' takes the name of a plugin, a file or a function, not {use!r}")
    if "\n" in name or engine.names_a_file(name):
        path = name if "\n" in name else _absolute(name, folder)
        title = getattr(use, "name", "") or "rules" if "\n" in name else Path(name).name
        if on_table:
            driver = engine.name_for("driver of rule bases")
            return choose(engine, driver, {"rules": path, **given}, folder, on_table)._replace(use=title)
        detector = engine.detector(engine.fuzzy_system(path) if "\n" in name else path)
        return choose(engine, detector, given, folder, on_table)._replace(use=title)
    entry = engine.registry.find(str(name))
    if entry.kind == "recipe":
        raise GraphError(f"{name} is a recipe, which is a whole graph: sfumato run {name}")
    if entry.kind == "task":
        raise GraphError(f"{name} is a task; give it to a step that trains, as its parameter task")
    if entry.kind == "fuzzy-system":
        name = engine.name_for("driver of rule bases" if on_table else "detector of rule files")
        given = {"rules": entry.plugin.name, **given}
    elif entry.kind in DRIVER_OF_KIND:
        name = engine.name_for(DRIVER_OF_KIND[entry.kind])
        own = engine.registry.find(name).load().__struct_fields__
        settings = {key: value for key, value in given.items() if key not in own}
        if not isinstance(further := given.get("settings") or {}, dict):
            raise GraphError("settings must be a mapping of parameters to values", further)
        settings |= further
        given = {key: value for key, value in given.items() if key in own}
        given = {entry.kind: entry.plugin.name, **given, "settings": settings}
    node = engine.registry.find(str(name))
    plugin = node.load()
    return Choice(entry.plugin.name, plugin, {**node.plugin.defaults, **_placed(plugin, given, folder)})


def configured(engine: Engine, choice: Choice) -> Component | None:
    """None if a parameter awaits another step; the others are checked all the same."""
    known = {name: value for name, value in choice.parameters.items() if not isinstance(value, Provided)}
    for name, value in choice.parameters.items():
        if name in known or name not in choice.plugin.schema()["properties"]:
            try:
                choice.plugin.converted({str(name): value})
            except SfumatoError as error:
                raise GraphError(f"{choice.use}: {error}", name) from None
    if len(known) < len(choice.parameters):
        return None
    return engine.configure(choice.plugin, {str(name): value for name, value in known.items()}, choice.use)


def _placed(plugin: type, given: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """Plain values, with paths made absolute. Keys stay as they are, since they know their lines."""
    roles = path_roles(plugin)
    for name, value in given.items():
        if name in roles and isinstance(value, str) and not value:
            raise GraphError(f"the parameter {name} is empty; give a path, which may be '.'", name)
    return {
        name: value if isinstance(value, Provided) else _in_role(value, folder, roles.get(name))
        for name, value in given.items()
    }


def _in_role(value: Any, folder: Path, role: str | None) -> Any:
    """In a mapping of the role "mixed", such as another graph's parameters, a bare word may be a folder."""
    if role == "mixed" and isinstance(value, dict):
        return {
            str(key): _with_paths(item, folder, isinstance(item, str) and _is_folder(f"{item}/", folder))
            for key, item in value.items()
        }
    return _with_paths(value, folder, role is not None)


def _with_paths(value: Any, folder: Path, declared: bool) -> Any:
    if isinstance(value, Provided):
        raise GraphError(f"${{{value.step}.{value.name}}} must be the whole of a parameter's value")
    if isinstance(value, dict):
        # Such as a model's settings, which may name a folder of weights.
        return {
            str(key): _with_paths(item, folder, declared or _is_folder(item, folder))
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [_with_paths(item, folder, declared) for item in value]
    if not isinstance(value, str):
        return value
    # Any other parameter is taken for a path if it names a file, suffix and all.
    if value and (declared or ("." in value and os.path.isfile(_absolute(value, folder)))):  # noqa: PTH113
        os.fsencode(value)  # Refuses a name that the locale cannot spell.
        return _absolute(value, folder)
    return str(value)


def _is_folder(value: Any, folder: Path) -> bool:
    spelt_as_one = isinstance(value, str) and ("/" in value or os.sep in value) and bool(value.strip("/"))
    return spelt_as_one and os.path.isdir(_absolute(value, folder))  # noqa: PTH112


def _absolute(path: str, folder: Path) -> str:
    expanded = os.path.expanduser(path)  # noqa: PTH111  Path's raises for "~draft.png".
    return str((Path() if isinstance(path, Typed) else folder).absolute() / str(expanded))
