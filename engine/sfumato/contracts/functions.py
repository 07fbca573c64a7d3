"""A plain annotated function as a step: what its annotations say, and the class that is made from that."""

import collections
import copy
import dataclasses
import inspect
import types
import typing
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np

from sfumato.contracts.component import check_convertible, plain_value
from sfumato.contracts.signatures import EXTRAS
from sfumato.contracts.step import ImageStep, InputPath, RowStep, Step
from sfumato.errors import InputError, PluginError, UsageError
from sfumato.images.arrays import Image, as_result
from sfumato.images.facts import facts_of, redescribed
from sfumato.images.no_data import NO_DATA_IN_FLOATS, emptied, filled, missing_pixels, without_offset
from sfumato.tables import Result, Table

_INPUTS = ("Image", "Images", "Table", "DataFrame", "Result")
_GIVES = {
    "apply": ("Image", "named images"),
    "row": ("dict", "list", "value", "Table", "DataFrame"),
    "run": ("dict", "list", "value", "Table", "DataFrame", "named tables", "Result", "Images"),
}
_BASES = {"apply": ImageStep, "row": RowStep, "run": Step}
_VALUES = (int, float, str, np.number, np.bool_)


class Function(NamedTuple):
    """A function, with what its annotations say."""

    function: Callable[..., Any]
    signature: inspect.Signature
    method: str
    """The method of a step that it stands for."""
    inputs: dict[str, str]
    """The kind of each."""
    parameters: dict[str, Any]
    """The type of each."""
    extras: tuple[str, ...]
    gives: str
    outputs: tuple[str, ...] | None

    def call(self, inputs: tuple[Any, ...], values: dict[str, Any]) -> Any:
        values = {name: self._parameter(name, value) for name, value in values.items()}
        given = inputs
        if self.method == "apply":  # The engine has seen to the first.
            inputs = (given[0], *(filled(other, missing_pixels(other)) for other in given[1:]))
        for position, (name, kind) in enumerate(self.inputs.items()):
            if self.signature.parameters[name].kind == inspect.Parameter.VAR_POSITIONAL:
                values[name] = tuple(_as_input(one, kind) for one in inputs[position:])
            elif position < len(inputs):
                values[name] = _as_input(inputs[position], kind)
        arguments = inspect.BoundArguments(self.signature, collections.OrderedDict(values))
        arguments.apply_defaults()
        try:
            result = call_users_code(self.function, arguments)
        except SystemExit:
            raise PluginError(f"{place_of(self.function)} called exit; raise an exception instead") from None
        try:
            return self._converted(result, given)
        except (TypeError, InputError) as error:
            raise PluginError(f"{place_of(self.function)} did not return what it declares: {error}") from None

    def _parameter(self, name: str, value: Any) -> Any:
        if _unwrapped(self.parameters.get(name)) is Path and value is not None:
            return Path(value)
        return copy.deepcopy(value) if name in self.parameters else value

    def _converted(self, result: Any, inputs: tuple[Any, ...]) -> Any:
        """As the method of a step would return it."""
        gives, found = self.gives, type(result).__name__
        if result is None:
            raise TypeError("it gave None; does it lack a return?")
        if gives == "Image":
            return _with_gaps(_image(result), inputs)
        if gives in ("dict", "named images", "named tables"):
            result = _by_name(result)
        if gives == "named images":
            return {name: _with_gaps(_image(image), inputs) for name, image in result.items()}
        if gives == "named tables":
            return Result(tables={name: _table(table) for name, table in result.items()})
        if gives in ("list", "Table", "DataFrame"):
            return _table(result)
        if gives == "value":
            if not isinstance(result, _VALUES):
                raise TypeError(f"it gave {found}, not one number or text")
            result = {self.function.__name__: result}
        elif gives != "dict" and found != gives:
            raise TypeError(f"it gave {found}, not {gives}")
        return Result(values=result) if self.method == "run" and isinstance(result, dict) else result


def call_users_code(function: Callable[..., Any], arguments: inspect.BoundArguments) -> Any:
    """In a traceback, the frame after this one is the user's."""
    return function(*arguments.args, **arguments.kwargs)


def place_of(function: Callable[..., Any]) -> str:
    code = getattr(inspect.unwrap(function), "__code__", None)
    line = f"{Path(code.co_filename).name}:{code.co_firstlineno}: " if code else ""
    return line + function.__name__


def _as_input(value: Any, kind: str) -> Any:
    if value is None:
        return None
    if kind == "Image":
        return without_offset(value).copy()  # Other steps share the image, and this one may write into it.
    return value.to_pandas() if kind == "DataFrame" else value


def _image(result: Any) -> Image:
    try:
        return as_result(result)
    except InputError as error:
        cause = str(error).partition(";")[0]  # The rest is advice for the owner of a file.
        raise TypeError(f"{cause}; return uint8, uint16, floats or sfumato.images.as_labels(...)") from None


def _with_gaps(result: Image, inputs: tuple[Image, ...]) -> Image:
    """Floats have no data where an input has none, since 0 would read as a measurement. A mask is 0 there."""
    if result.dtype == np.float32 and any(facts_of(image).no_data is not None for image in inputs):
        result = redescribed(result, no_data=NO_DATA_IN_FLOATS)
    for missing in map(missing_pixels, inputs[1:]):
        if missing is not None and missing.shape == result.shape[:2]:
            result = emptied(result, missing)
    return result


def _by_name(result: Any) -> dict[str, Any]:
    if dataclasses.is_dataclass(result):
        return {field.name: getattr(result, field.name) for field in dataclasses.fields(result)}
    named = result._asdict() if hasattr(result, "_asdict") else result
    if not isinstance(named, Mapping):
        raise TypeError(f"it gave {type(result).__name__}, not values by name")
    return dict(named)


def _table(result: Any) -> Table:
    if isinstance(result, Table):
        return result
    if isinstance(result, list):
        return Table(map(_by_name, result))
    if _kind_of(type(result)) != "DataFrame":
        raise TypeError(f"it gave {type(result).__name__}, not a Table or a list of dicts")
    return Table(result)


def described(function: Callable[..., Any]) -> Function:
    try:
        return _described(function)
    except UsageError as error:
        raise UsageError(f"{place_of(function)}: {error}") from None


def _described(function: Callable[..., Any]) -> Function:
    signature, hints = inspect.signature(function), _hints_of(function)
    arguments = signature.parameters
    for name in arguments:
        if name not in hints:
            raise UsageError(
                f"{name} has no annotation; write {name}: sfumato.Image, or a type such as float"
            )
    if "return" not in hints:
        raise UsageError("it has no return annotation; add -> sfumato.Image, -> dict or -> sfumato.Table")
    inputs = {name: kind for name in arguments if (kind := _kind_of(hints[name])) in _INPUTS}
    gives, outputs = _result_of(hints["return"])
    if "Image" not in inputs.values():
        method = "run"
    elif set(inputs.values()) != {"Image"}:
        raise UsageError("it takes both an Image and a whole data set; take Images, and loop over them")
    else:
        method = "apply" if gives in _GIVES["apply"] else "row"
    if gives in _GIVES["apply"] and method == "run":
        raise UsageError("it gives an image but takes none; annotate an argument as sfumato.Image")
    if gives not in _GIVES[method]:
        raise UsageError(
            f"it cannot give {inspect.formatannotation(hints['return'])}; return an Image, "
            "a dict[str, Image], a number, a dict, a list of dicts or a Table"
        )
    offered = EXTRAS[method] - {"statistics"}
    extras = tuple(
        name for name, one in arguments.items() if one.kind == one.KEYWORD_ONLY and name in offered
    )
    others = [one for name, one in arguments.items() if name not in inputs and name not in extras]
    parameters = {one.name: _parameter_type(one, hints[one.name]) for one in others}
    bare = [one.replace(annotation=one.empty) for one in arguments.values()]
    return Function(function, inspect.Signature(bare), method, inputs, parameters, extras, gives, outputs)


def _hints_of(owner: Any) -> dict[str, Any]:
    try:
        return typing.get_type_hints(owner, include_extras=True)
    except Exception as error:  # An annotation in quotes is anyone's code.
        raise UsageError(f"its annotations cannot be read: {error}") from None


def _parameter_type(argument: inspect.Parameter, hint: Any) -> Any:
    name, default = argument.name, argument.default
    if argument.kind in (argument.VAR_POSITIONAL, argument.VAR_KEYWORD):
        raise UsageError(f"name each parameter, instead of gathering them in {name}")
    hint = hint | None if default is None else hint
    check_convertible(name, hint)
    try:
        msgspec.json.schema(_stored_type(hint))
        if default is not argument.empty:
            _checked_default(default, hint)
    except msgspec.ValidationError as error:
        raise UsageError(f"the default of {name} does not fit its annotation: {error}") from None
    except TypeError:
        raise UsageError(
            f"{name} cannot be {inspect.formatannotation(hint)}; an input is a sfumato.Image or Table, and a "
            "parameter a number, text, a Path, or a list or dict of numbers or text"
        ) from None
    return hint


def _stored_type(hint: Any) -> Any:
    if _unwrapped(hint) is not Path:
        return hint
    return InputPath | None if type(None) in typing.get_args(hint) else InputPath


def _checked_default(default: Any, hint: Any) -> Any:
    return msgspec.convert(msgspec.to_builtins(default, enc_hook=plain_value), _stored_type(hint))


def _unwrapped(hint: Any) -> Any:
    """Without ``Annotated``, ``| None`` and the names of aliases."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is Annotated:
        return _unwrapped(arguments[0])
    if origin in (typing.Union, types.UnionType) and len(others := set(arguments) - {type(None)}) == 1:
        return _unwrapped(others.pop())
    return _unwrapped(hint.__value__) if hasattr(hint, "__value__") else hint


def _kind_of(hint: Any) -> str:
    hint = _unwrapped(hint)
    if not isinstance(kind := typing.get_origin(hint) or hint, type):
        return ""
    if issubclass(kind, np.ndarray):
        return "Image"
    # By name, since Images lies in a higher layer and pandas is optional.
    if kind.__name__ in _INPUTS[1:] and kind.__module__.partition(".")[0] in ("sfumato", "pandas"):
        return kind.__name__
    if issubclass(kind, Mapping) or hasattr(kind, "_asdict") or dataclasses.is_dataclass(kind):
        return "dict"
    return "list" if kind is list else "value" if issubclass(kind, _VALUES) else ""


def _result_of(hint: Any) -> tuple[str, tuple[str, ...] | None]:
    """Its kind, and the names of its images as a step's ``outputs`` has them."""
    hint = _unwrapped(hint)
    kind, arguments = _kind_of(hint), typing.get_args(hint)
    if kind == "list" and arguments and _kind_of(arguments[0]) != "dict":
        return "", ()
    if kind != "dict":
        return kind, ()
    fields = {} if arguments else _hints_of(hint)
    kinds = set(map(_kind_of, arguments[1:] or fields.values()))
    if kinds == {"Image"}:
        return "named images", tuple(fields) or None
    if kinds and kinds <= {"Table", "DataFrame"}:
        return "named tables", ()
    if kinds.intersection(_INPUTS):
        raise UsageError("its outputs must be all images, all tables or all values; make two steps of it")
    return "dict", ()


@lru_cache(1024)
def step_of(function: Callable[..., Any]) -> type[Step]:
    return class_of(described(function))


def function_of(plugin: type) -> Function | None:
    """The function that a step was made from, if it was."""
    found: Function | None = vars(plugin).get("_function")
    return found


def class_of(own: Function) -> type[Step]:
    base, function, arguments = _BASES[own.method], own.function, own.signature.parameters
    # A parameter called window or outputs must not hide that member of the step.
    fields = {name: f"{name}_" if hasattr(base, name) else name for name in own.parameters}

    def method(step: Step, *inputs: Any, **extras: Any) -> Any:
        return own.call(inputs, {name: getattr(step, field) for name, field in fields.items()} | extras)

    vars(method)["__signature__"] = _method_signature(own)
    members: dict[str, Any] = {
        "__module__": function.__module__,
        "__qualname__": function.__qualname__,
        "__doc__": function.__doc__,
        "__annotations__": {field: _stored_type(own.parameters[name]) for name, field in fields.items()},
        "_function": own,
        own.method: method,
    }
    for name, field in fields.items():
        if (default := arguments[name].default) is inspect.Parameter.empty:
            members[field] = msgspec.field(name=name)
        elif isinstance(default := _checked_default(default, own.parameters[name]), list | dict | set):
            members[field] = msgspec.field(name=name, default_factory=partial(copy.deepcopy, default))
        else:
            members[field] = msgspec.field(name=name, default=default)
    if base is ImageStep:
        members["outputs"] = property(lambda _: own.outputs)
        members["halo"] = property(lambda _: getattr(function, "halo", None))
    metaclass: Any = type(base)
    return typing.cast(type[Step], metaclass(function.__name__, (base,), members))


def _method_signature(own: Function) -> inspect.Signature:
    """What ``signature_of`` would find on a class that was written out."""
    plain, named = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY
    arguments = [inspect.Parameter("_step", plain)]
    for name, kind in own.inputs.items():
        argument = own.signature.parameters[name].replace(annotation=kind.replace("DataFrame", "Table"))
        arguments.append(
            argument if argument.kind == argument.VAR_POSITIONAL else argument.replace(kind=plain)
        )
    arguments += [inspect.Parameter(name, named) for name in own.extras]
    gives = {"Images": "Images", "Table": "Table", "DataFrame": "Table", "list": "Table"}.get(
        own.gives, "Result"
    )
    return inspect.Signature(arguments, return_annotation=gives, __validate_parameters__=False)
