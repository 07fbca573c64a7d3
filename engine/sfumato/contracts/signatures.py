"""What a plugin class takes and gives as a node of a graph, read from its methods and parameters."""

import inspect
import typing
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from sfumato.contracts.detector import Detector
from sfumato.contracts.step import ImageStep, RowStep, Step, Writer
from sfumato.errors import PluginError

Role = Literal["image", "row", "writer", "selection", "whole"]
"""A selection is a whole-data-set step that gives images: a reader or a split."""

_CARRIED = {"Images": "images", "Table": "a table", "Result": "a result"}
EXTRAS = {
    "apply": {"threads", "name", "statistics", "missing_pixels"},
    "row": {"threads", "name"},
    "run": {"folder", "outputs", "threads", "cache"},
}


class Port(NamedTuple):
    name: str
    takes: str | None
    """One of "images", "a table" and "a result"; None takes any."""
    required: bool = True
    many: bool = False

    def accepts(self, gives: str | None) -> bool:
        return gives is not None and (self.takes is None or (self.takes == "images") == (gives == "images"))


class Signature(NamedTuple):
    role: Role
    ports: tuple[Port, ...]
    gives: str | None
    extras: frozenset[str] = frozenset()


@lru_cache(1024)
def signature_of(plugin: type) -> Signature:
    if issubclass(plugin, Detector):
        return Signature("image", (Port("image", "images"),), "images")
    if issubclass(plugin, Writer):
        return Signature("writer", (Port("image", "images"),), None)
    base, name = next(
        (base, name)
        for base, name in ((ImageStep, "apply"), (RowStep, "row"), (Step, "run"))
        if issubclass(plugin, base)
    )
    method = getattr(plugin, name)
    if method is getattr(base, name):
        raise PluginError(f"{plugin.__name__} must define {name}(self, ...)")
    signature = inspect.signature(method)
    arguments = [a for a in list(signature.parameters.values())[1:] if a.kind != a.VAR_KEYWORD]
    extras = frozenset(a.name for a in arguments if a.kind == a.KEYWORD_ONLY or a.name in EXTRAS[name])
    if strange := extras - EXTRAS[name]:
        offered = ", ".join(sorted(EXTRAS[name]))
        raise PluginError(f"{plugin.__name__}.{name} asks for {min(strange)!r}; the extras are: {offered}")
    ports = tuple(
        Port(
            a.name,
            _carried(a.annotation) if base is Step else "images",
            a.default is a.empty and a.kind != a.VAR_POSITIONAL,
            a.kind == a.VAR_POSITIONAL,
        )
        for a in arguments
        if a.name not in extras
    )
    if base is Step:
        gives = _carried(signature.return_annotation) or "a result"
        return Signature("selection" if gives == "images" else "whole", ports, gives, extras)
    ports = (ports[0]._replace(required=True), *ports[1:]) if ports else ()
    if not ports:
        raise PluginError(f"{plugin.__name__}.{name} must take an image")
    return Signature(
        *(("image", ports, "images") if base is ImageStep else ("row", ports, "a table")), extras
    )


def _carried(annotation: Any) -> str | None:
    # By name, so that annotations in quotes need not be resolvable.
    words = "".join(c if c.isalnum() else " " for c in str(annotation)).split()
    return next((_CARRIED[word] for word in words if word in _CARRIED), None)


@lru_cache(1024)
def path_roles(plugin: type) -> dict[str, str]:
    """The parameters that are an ``InputPath`` or an ``OutputPath``, as "input" or "output"."""
    import msgspec

    fields = msgspec.structs.fields(typing.cast(Any, plugin))
    return {field.encode_name: role for field in fields if (role := _path_role(field.type))}


def _path_role(annotation: Any) -> str | None:
    own = (getattr(annotation, "extra", None) or {}).get("path")
    return own or next(filter(None, map(_path_role, typing.get_args(annotation))), None)
