"""What may come next on a command line. Parameters are known by their names, so new commands need nothing."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import click
from click.shell_completion import CompletionItem, ShellComplete

from sfumato.registry.registry import Registry

Found = dict[str, str]
"""Candidates, and their descriptions."""

_KINDS_OF_PARAMETER = {
    "detector": ("detector",),
    "model": ("model",),
    "optimizer": ("optimizer",),
    "source": ("recipe",),
    "rules": ("fuzzy-system",),
    "name": ("detector", "fuzzy-system", "model", "optimizer", "recipe", "step"),
}


def candidates(root: click.Command, before: list[str], word: str) -> tuple[Found, bool]:
    """What begins with ``word``, and whether a file would do as well."""
    _teach(root)
    items = ShellComplete(root, {}, "sfumato", "").get_completions(list(before), word)
    # Of "--detector=so", click completes only what follows the sign.
    option = word[: word.index("=") + 1] if word.startswith("-") and "=" in word else ""
    found = {option + item.value: item.help or "" for item in items if item.type == "plain"}
    return found, any(item.type != "plain" for item in items)


def _teach(command: click.Command) -> None:
    for inner in getattr(command, "commands", {}).values():
        _teach(inner)
    for parameter in command.params:
        if parameter.type is click.STRING:
            vars(parameter)["shell_complete"] = lambda context, word, p=parameter: _items(context, p, word)


def _items(context: click.Context, parameter: click.Parameter, word: str) -> list[CompletionItem]:
    found: Found = {}
    if parameter.name == "settings":
        with suppress(Exception):  # A broken plugin or graph must not spill over the prompt.
            found = _settings(context, word)
    elif kinds := _KINDS_OF_PARAMETER.get(parameter.name or ""):
        entries = (entry for entry in Registry().entries() if entry.kind in kinds)
        found = {e.plugin.name: e.plugin.summary for e in entries if e.is_file or kinds != ("fuzzy-system",)}
    items = [CompletionItem(value, help=about) for value, about in found.items() if value.startswith(word)]
    takes_files = "=" in word and not found if parameter.name == "settings" else parameter.name != "name"
    return items + [CompletionItem(word, "file")] * takes_files


def _settings(context: click.Context, word: str) -> Found:
    """Each key with its sign or, once that is typed, the key's choices."""
    schemas = {
        key: schema for name in _configured(context) for key, schema in _parameters(*name, word).items()
    }
    key, sign, _ = word.partition("=")
    if not sign:
        return {f"{key}=": schema.get("description", "") for key, schema in schemas.items()}
    options = schemas[key].get("anyOf", [schemas[key]])
    choices = (
        c for o in options for c in (("true", "false") if o.get("type") == "boolean" else o.get("enum", ()))
    )
    return {f"{key}={choice}": "" for choice in choices}


def _configured(context: click.Context) -> list[tuple[str, str | None]]:
    """The plugins or files that this command's --set is for, with their kinds."""
    # While an option awaits its value, click leaves the arguments before it unassigned.
    arguments = [p.name for p in context.command.params if isinstance(p, click.Argument)]
    given: dict[Any, Any] = dict(zip(arguments, context.args, strict=False))
    given |= {key: value for key, value in context.params.items() if isinstance(value, str)}
    if context.command.name == "edges" and "detector" not in given:
        given["detector"] = Registry().filling("default detector").plugin.name
    if context.command.name == "train" and "model" not in given:
        registry = Registry()
        task = registry.find(given["task"], "task") if "task" in given else registry.filling("default task")
        given["model"] = task.load().default_model
    return [(given[key], given.get("kind", key)) for key in _KINDS_OF_PARAMETER if key in given]


def _parameters(name: str, kind: str | None, word: str) -> dict[str, Any]:
    from sfumato.graphs.definition import read_definition
    from sfumato.located_yaml import is_graph_file

    registry = Registry()
    if kinds := registry.kinds_of(name):
        plugin = registry.find(name, kind if kind in kinds else None).load()
    else:
        plugin = Path(name)
    if not isinstance(plugin, Path):
        return dict(plugin.schema()["properties"])
    if is_graph_file(plugin):
        graph = read_definition(plugin)
        step, dot, _ = word.partition("=")[0].partition(".")
        if dot:
            own = _parameters(graph.nodes[step].use, None, "")
            return {f"{step}.{key}": schema for key, schema in own.items()}
        values = graph.params | graph.sweep
        keys: dict[str, Any] = {key: {"description": json.dumps(v, default=str)} for key, v in values.items()}
        return keys | ({"preset": {"enum": list(graph.presets)}} if graph.presets else {})
    if plugin.is_file():
        from sfumato.engine import default_engine

        return dict(default_engine().detector(plugin).schema()["properties"])
    return {}
