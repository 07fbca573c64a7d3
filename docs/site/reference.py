"""The reference: pages made from the plugins' declarations, the commands and the public Python names."""

import ast
import inspect
import json
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import groupby
from pathlib import Path
from types import ModuleType
from typing import Any

import click
import yaml
from sphinx.util.inspect import stringify_signature

import sfumato
from sfumato.cli import main
from sfumato.kit.descriptions import details, type_in_words
from sfumato.registry.entry import Entry

# Each public name is shown under the topic of the module that defines it.
_TOPICS = {
    "Detecting and filtering": ["engine", "images"],
    "Objects": ["objects"],
    "Fuzzy systems": ["fuzzy", "blocks"],
    "Graphs": ["graphs", "execution", "reports", "tables", "spreadsheets"],
    "Training": ["datasets", "training", "filter_search", "fusion"],
    "Exporting and predicting": ["runtime", "export", "prediction"],
    "Scoring": ["evaluation"],
    "Optimizing": ["optimization"],
    "Writing plugins": ["contracts", "registry", "detection", "formulas", "kit", "extras", "threads"],
    "Errors": ["errors"],
}
# Users meet these classes, but never name them.
_RETURNED = [
    "sfumato.blocks.cognitive_map.MapRun",
    "sfumato.execution.run.Run",
    "sfumato.filter_search.outcome.SearchResult",
    "sfumato.fusion.fuse.Fusion",
    "sfumato.kit.checks.running.CheckOutcome",
    "sfumato.optimization.detectors.TunedDetector",
    "sfumato.optimization.minimize.Optimum",
    "sfumato.optimization.trial.Trial",
]


def write_reference(folder: Path) -> list[Path]:
    pages = {
        "commands.md": [
            "# Commands",
            *_command(click.Context(main, None, "sfumato", **main.context_settings)),
        ]
    }
    built_in = [entry for entry in sfumato.Engine().registry.entries() if entry.distribution == "sfumato"]
    for kind, entries in groupby(built_in, lambda entry: entry.kind):
        title = f"# {kind.replace('-', ' ').capitalize()}s"
        opening = f"`sfumato plugins list --kind {kind}` also has those that you have installed."
        in_order = sorted(entries, key=lambda entry: entry.plugin.name)
        pages[f"{kind}s.md"] = [title, opening, *map(plugin_section, in_order)]
    pages["python.rst"] = list(_python_names())
    folder.mkdir()
    for name, parts in pages.items():
        (folder / name).write_text("\n\n".join(parts) + "\n", "utf-8")
    return [folder / name for name in pages]


def plugin_section(entry: Entry) -> str:
    found = details(entry)
    parts = [f"## {_text(found['name'])}", _text(found["summary"].removesuffix(".") + ".")]
    parts += _prose(found.get("description", ""))
    if "rules" in found:
        parts += _recipe(found["rules"]) if entry.kind == "recipe" else [_block(found["rules"], "yaml")]
    if "words" in found:
        rows = [(_text(table), ", ".join(map(_code, words))) for table, words in found["words"].items()]
        parts.append(_table(("Kind", "Words"), rows))
    if parameters := found.get("parameters", {}).get("properties"):
        parts.append(_table(("Parameter", "Meaning"), map(_parameter, parameters.items())))
    return "\n\n".join(parts)


def _parameter(item: tuple[str, dict[str, Any]]) -> tuple[str, str]:
    name, schema = item
    default = "unset by default" if "default" in schema else "required"
    if (value := schema.get("default")) is not None:
        default = "default " + _code(value if isinstance(value, str) and value else json.dumps(value))
    return _code(
        name
    ), f"{_text(schema.get('description', ''))} *({_text(type_in_words(schema))}; {default})*"


def _recipe(text: str) -> list[str]:
    required = [
        _code(name) for name, value in yaml.safe_load(text).get("params", {}).items() if value is None
    ]
    return [*([f"It needs `--set` for {', '.join(required)}."] if required else []), _block(text, "yaml")]


def _command(context: click.Context) -> Iterator[str]:
    command = context.command
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            yield from _command(click.Context(command.commands[name], context, name))
        return
    yield f"## {_text(context.command_path)}"
    yield _block(" ".join([context.command_path, *command.collect_usage_pieces(context)]))
    yield from _prose(inspect.cleandoc(command.help or ""))
    records = [
        option.get_help_record(context) for option in command.params if isinstance(option, click.Option)
    ]
    if options := list(filter(None, records)):
        rows = [(_code(name.replace("|", " | ")), _text(meaning)) for name, meaning in options]
        yield _table(("Option", "Meaning"), rows)


def _python_names() -> Iterator[str]:
    yield "Python\n======\n\nEvery public name. Anything else under ``sfumato`` may change in any release."
    yield "The examples take ``sfumato``, NumPy as ``np``, and the classes that they name for imported."
    sfumato.training.load_tensorflow()  # quietly, before sfumato.layers does
    topics = {module: topic for topic, modules in _TOPICS.items() for module in modules}
    directives = {topic: [] for topic in _TOPICS}
    directives["What functions return"] = [f".. autoclass:: {name}()" for name in _RETURNED]
    for line in ast.parse(Path(sfumato.__file__).with_suffix(".pyi").read_text("utf-8")).body:
        name = line.names[0].name
        if line.module:
            directives[topics[line.module.partition(".")[0]]].append(_directive(sfumato, name))
        else:
            module = getattr(sfumato, name)
            directives[f"``{module.__name__}``"] = [_directive(module, own) for own in module.__all__]
    for topic, parts in directives.items():
        yield from [f"{topic}\n{'-' * len(topic)}", *parts]


def _directive(module: ModuleType, name: str) -> str:
    value, path = getattr(module, name), f"{module.__name__}.{name}"
    # Signatures are given where autodoc would show Keras's, or drop a bound method's first argument.
    if module is sfumato.layers:
        return f".. autoclass:: {path}{_signature(partial(value.__init__, None))}"
    if inspect.ismethod(value):
        return f".. autofunction:: {path}{_signature(value)}"
    if inspect.isclass(value) or inspect.isroutine(value):
        return f".. auto{'class' if inspect.isclass(value) else 'function'}:: {path}"
    return f".. py:data:: {path}" + (f"\n   :value: {value!r}" if isinstance(value, int | str) else "")


def _signature(function: Any) -> str:
    return stringify_signature(inspect.signature(function), show_annotation=False)


def _prose(docstring: str) -> list[str]:
    """Paragraphs; those that are examples, or that click would not wrap, keep their lines."""
    return [
        _block(inspect.cleandoc(part.removeprefix("\b")))
        if part.startswith((">>>", "\b", " "))
        else _text(part)
        for part in docstring.split("\n\n")
        if part
    ]


def _text(words: str) -> str:
    """Markdown that shows these words as they are, but for ``code``."""
    parts = re.split(r"``([^`]+)``", " ".join(words.split()))
    return "".join(
        _code(part) if position % 2 else re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", part)
        for position, part in enumerate(parts)
    )


def _code(words: str) -> str:
    ticks = _longer_than_any_ticks(words)
    return f"{ticks} {' '.join(words.split())} {ticks}"


def _block(lines: str, language: str = "text") -> str:
    fence = "``" + _longer_than_any_ticks(lines)
    return f"{fence}{language}\n{lines.rstrip()}\n{fence}"


def _longer_than_any_ticks(words: str) -> str:
    return "`" + max(re.findall("`+", words), default="")


def _table(heads: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    # A table takes one backslash from before each bar, also inside code.
    cells = [heads, ["---"] * len(heads), *([cell.replace("|", r"\|") for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)
