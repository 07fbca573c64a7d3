"""What can be said of a plugin, as JSON types."""

import inspect
from dataclasses import fields
from pathlib import Path
from typing import Any, cast

from sfumato.registry.entry import Entry


def summary(entry: Entry) -> dict[str, Any]:
    """What is known without importing the plugin."""
    origin = {"distribution": entry.distribution, "version": entry.version}
    return {"name": entry.plugin.name, "kind": entry.kind, "summary": entry.plugin.summary, **origin}


def details(entry: Entry) -> dict[str, Any]:
    """The summary, and then a class's parameters, a rule file's text or a vocabulary's words."""
    plugin = entry.load()
    if isinstance(plugin, Path):
        from sfumato.fuzzy.formats import read_text

        return summary(entry) | {"rules": read_text(plugin)}
    if not isinstance(plugin, type):
        words = {table.name: sorted(getattr(plugin, table.name)) for table in fields(plugin)}
        return summary(entry) | {"words": {table: names for table, names in words.items() if names}}
    schema = cast(Any, plugin).schema()
    schema.pop("description", None)
    for name, value in entry.plugin.defaults.items():
        schema["properties"][name]["default"] = value
    schema["required"] = [name for name in schema.get("required", []) if name not in entry.plugin.defaults]
    return summary(entry) | {"description": inspect.cleandoc(plugin.__doc__ or ""), "parameters": schema}


_LIMITS = {"minimum": ">=", "exclusiveMinimum": ">", "maximum": "<=", "exclusiveMaximum": "<"}


def type_in_words(schema: dict[str, Any]) -> str:
    """A JSON Schema's type and limits, such as "number, > 0"."""
    if "anyOf" in schema:
        return " or ".join(
            type_in_words(choice) for choice in schema["anyOf"] if choice.get("type") != "null"
        )
    if "enum" in schema:
        return " | ".join(map(str, schema["enum"]))
    if "prefixItems" in schema:
        return f"[{', '.join(map(type_in_words, schema['prefixItems']))}]"
    if schema.get("items"):
        return f"list of {type_in_words(schema['items'])}"
    limits = [f"{sign} {schema[key]}" for key, sign in _LIMITS.items() if key in schema]
    return ", ".join([schema.get("type", "any"), *limits])
