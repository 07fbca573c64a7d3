"""The base of every plugin class: its annotated fields are its parameters, declared once."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property, lru_cache
from types import UnionType
from typing import TYPE_CHECKING, Annotated, Any, Self, Union, dataclass_transform, get_args, get_origin

import msgspec

from sfumato.errors import PluginError, UsageError, unknown

if TYPE_CHECKING:
    from sfumato.engine import Engine

_LIMITS = ("gt", "ge", "lt", "le", "multiple_of", "pattern", "min_length", "max_length")


def about(description: str, **limits: Any) -> msgspec.Meta:
    """Describe a parameter and its limits (``ge``, ``gt``, ``le``, ``lt``, ``min_length``, ...).

    >>> from typing import Annotated
    >>> class Soften(Component):
    ...     sigma: Annotated[float, about("Blur radius in pixels.", gt=0)] = 1.0
    >>> Soften.schema()["properties"]["sigma"]["exclusiveMinimum"]
    0
    """
    return msgspec.Meta(description=description, **limits)


@dataclass_transform(frozen_default=True, kw_only_default=True)
class _KeywordOnly(msgspec.StructMeta):
    """msgspec does not pass ``kw_only`` on to subclasses."""

    def __new__(cls, name: str, bases: tuple[type, ...], namespace: dict[str, Any], **options: Any) -> Any:
        if "__init__" in namespace:
            raise PluginError(
                f"{name} cannot have __init__; declare parameters as fields, as in size: int = 3"
            )
        options = {"kw_only": True, "frozen": True, "dict": True} | options
        return super().__new__(cls, name, bases, namespace, **options)


if TYPE_CHECKING:
    # Checkers take Struct's own defaults, mutable and positional, over the metaclass's.
    _Struct = object
else:
    _Struct = msgspec.Struct


class Component(_Struct, metaclass=_KeywordOnly):
    """An immutable, configured plugin. Keep derived state in a ``functools.cached_property``.

    Its annotated fields are its parameters.

    >>> class Stretch(Component):
    ...     gain: float = 1.0
    >>> Stretch.configure({"gain": "2.5"}).parameters
    {'gain': 2.5}
    """

    @cached_property
    def engine(self) -> "Engine":
        """The engine that made this component, through which it can use other plugins."""
        from sfumato.engine import default_engine

        return default_engine()

    def prepare(self) -> None:
        """Called once after configuration, to check what the types cannot before any work starts."""

    @property
    def parameters(self) -> dict[str, Any]:
        """The parameter values, as JSON types."""
        return dict(msgspec.to_builtins(self))

    def changed(self, **parameters: Any) -> Self:
        """A copy with some parameters changed."""
        return self.engine.configure(type(self), self.parameters | parameters, type(self).__name__)

    @classmethod
    def schema(cls) -> dict[str, Any]:
        """The parameters as a JSON Schema."""
        (reference,), definitions = msgspec.json.schema_components([cls])
        schema = definitions.pop(reference["$ref"].rpartition("/")[2])
        return {**schema, "additionalProperties": False, **({"$defs": definitions} if definitions else {})}

    @classmethod
    def converted(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        """Check and convert parameter values. Text, as typed after ``--set``, is converted too."""
        fields = {field.encode_name: field for field in _fields_of(cls)}
        converted = {}
        for name, value in values.items():
            if name not in fields:
                if isinstance(vars(cls).get(name), int | float | str) and not hasattr(cls.__base__, name):
                    raise UsageError(f"{name} has no type in {cls.__name__}, so it is not a parameter")
                raise UsageError(unknown("parameter", name, fields))
            value = getattr(value, "text", value)  # A fuzzy system stands for its rule file.
            try:
                converted[name] = _convert(value, fields[name].type)
            except msgspec.ValidationError as error:
                raise UsageError(f"parameter {name}={value!r}: {error}") from None
        return converted

    @classmethod
    def configure(cls, values: Mapping[str, Any]) -> Self:
        """An instance with these parameter values, checked and converted."""
        converted = cls.converted(values)
        for field in (fields := _fields_of(cls)):
            if field.required and field.encode_name not in converted:
                raise UsageError(f"parameter {field.encode_name!r} is required")
        return cls(**{f.name: converted[f.encode_name] for f in fields if f.encode_name in converted})


def as_json_scalar(text: str) -> str:
    """People and YAML also write .5, 1., +1 and ~, which JSON does not."""
    if re.fullmatch(r"[-+]?(\.\d+|\d+\.)|\+\d+\.\d+", text):
        return str(float(text))
    return text[1:] if re.fullmatch(r"\+\d+", text) else "null" if text == "~" else text


def literal(value: Any) -> Any:
    """With text that spells a number or a truth value as that value."""
    import json  # A detector has no other use for it.

    if isinstance(value, dict):
        return {str(key): literal(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return list(map(literal, value))
    if isinstance(value, str | os.PathLike):
        with suppress(ValueError, RecursionError):
            if isinstance(number := json.loads(as_json_scalar(str(value))), int | float):
                return number
        return str(value)
    return value.tolist() if hasattr(value, "tolist") else value


@lru_cache(1024)
def _fields_of(component: Any) -> tuple[msgspec.structs.FieldInfo, ...]:
    """msgspec evaluates the annotations on every call, which takes longer than a small image does."""
    fields = msgspec.structs.fields(component)
    for field in fields:
        check_convertible(field.encode_name, field.type)
    return fields


def check_convertible(name: str, annotation: Any) -> None:
    """msgspec 0.23 crashes the process on a union of a type with limits and a tuple of a fixed length."""
    if get_origin(annotation) in (Union, UnionType, Annotated):
        members, limits = _alternatives(annotation)
        if limits and any(get_origin(one) is tuple and ... not in get_args(one) for one in members):
            raise UsageError(
                f"{name} cannot be either a value with limits or a tuple of a fixed length; "
                "write tuple[int, ...] or a list, or leave out the limits"
            )
    for part in get_args(annotation):
        check_convertible(name, part)


def _alternatives(annotation: Any) -> tuple[list[Any], bool]:
    """The types of a union, and whether any has limits."""
    parts = get_args(annotation)
    if get_origin(annotation) is Annotated:
        members, limits = _alternatives(parts[0])
        return members, limits or any(
            getattr(part, key, None) is not None for part in parts[1:] for key in _LIMITS
        )
    if get_origin(annotation) not in (Union, UnionType):
        return [annotation], False
    found = list(map(_alternatives, parts))
    return [one for members, _ in found for one in members], any(limits for _, limits in found)


def _convert(value: Any, annotation: Any) -> Any:
    value = msgspec.to_builtins(value, enc_hook=plain_value)
    try:
        return msgspec.convert(value, annotation, strict=False)
    except msgspec.ValidationError:
        if isinstance(value, list | tuple):
            items = [as_json_scalar(item) if isinstance(item, str) else item for item in value]
            return msgspec.convert(items, annotation, strict=False)
        if not isinstance(value, str):
            raise
        if (scalar := as_json_scalar(value)) != value:
            return msgspec.convert(scalar, annotation, strict=False)
        info = _without_none(msgspec.inspect.type_info(annotation))
        if isinstance(info, msgspec.inspect.LiteralType):
            choices = {str(choice).lower().replace("_", "-"): choice for choice in info.values}
            if (spelling := value.lower().replace("_", "-")) in choices:
                return choices[spelling]
            raise msgspec.ValidationError(f"expected one of {', '.join(map(str, info.values))}") from None
        # A list typed on the command line: "a,b" or "[a, b]".
        items = [item.strip(" '\"") for item in value.strip("[]()").split(",")]
        if isinstance(info, _SEQUENCES):
            return _convert(items, annotation)
        raise


_SEQUENCES = (msgspec.inspect.CollectionType, msgspec.inspect.TupleType)


def _without_none(info: msgspec.inspect.Type) -> msgspec.inspect.Type:
    if isinstance(info, msgspec.inspect.Metadata):
        return _without_none(info.type)
    if isinstance(info, msgspec.inspect.UnionType):
        return _without_none(next(t for t in info.types if not isinstance(t, msgspec.inspect.NoneType)))
    return info


def plain_value(value: Any) -> Any:
    """Paths and NumPy values, which users pass as readily as strings and numbers."""
    if hasattr(value, "__fspath__"):
        return value.__fspath__()
    if hasattr(value, "tolist"):
        return value.tolist()
    raise msgspec.ValidationError(f"a parameter cannot be a {type(value).__name__}")
