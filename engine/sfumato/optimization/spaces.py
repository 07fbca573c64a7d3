"""From the ways in which people write a search space to a checked ``Space``."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from sfumato.contracts.component import literal
from sfumato.contracts.optimizer import Dimension, Space
from sfumato.errors import UsageError, unknown

MAX_DIMENSIONS = 100_000
_LARGEST_WHOLE = 2**53
_KINDS = {"real": "real", "float": "real", "log": "log", "integer": "integer", "int": "integer"}
_FORMS = "write (low, high), (low, high, 'log'), (low, high, 'integer') or {'choices': [...]}"


def space_of(given: Any, start: Any = None) -> Space:
    """``given`` is a list of dimensions, or a mapping from names to them; ``start`` is a point like it."""
    named = _by_name(given)
    if named is None or (named and all(isinstance(end, int | float) for end in named.values())):
        raise UsageError(f"a space is a list such as [(-5, 5), (0, 1)] or a mapping of names, not {given!r}")
    if not 0 < len(named) <= MAX_DIMENSIONS:
        raise UsageError(f"a space needs from 1 to {MAX_DIMENSIONS:,} dimensions, not {len(named):,}")
    guesses = _by_name(start) or {}
    if start is not None and guesses.keys() != named.keys():
        raise UsageError("start needs one value for each dimension of the space, given in the same way")
    dimensions = []
    for name, written in named.items():
        try:
            dimension = _checked(_dimension(written))
            dimension = dimension._replace(start=guesses.get(name, dimension.start))
            if (guesses or dimension.start is not None) and not dimension.holds(dimension.start):
                raise UsageError(f"its start, {dimension.start!r}, is not among its values")
        except UsageError as error:
            raise UsageError(f"dimension {name}: {error}") from None
        dimensions.append(dimension)
    if list(named) == [0, 1] and all(d.kind == "real" and d.low == d.high for d in dimensions):
        raise UsageError("this space is one point; give (low, high) for each dimension, not (lows, highs)")
    space = Space(dimensions)
    space.started = bool(guesses)
    return space


def _by_name(given: Any) -> dict[Any, Any] | None:
    if isinstance(given, Mapping):
        return dict(given)
    return dict(enumerate(given)) if isinstance(given, Iterable) and not isinstance(given, str) else None


def _dimension(written: Any) -> Dimension:
    match written.tolist() if hasattr(written, "tolist") else written:
        case Dimension():
            return Dimension(*written)
        case range():
            if written.step == 1:
                return Dimension("integer", written.start, written.stop - 1)
            return Dimension("categorical", choices=tuple(written))
        case str():
            return _typed(written.strip())
        case {"choices": [*choices], **rest} if not rest:
            return Dimension("categorical", choices=tuple(choices))
        case {"choices": np.ndarray() as choices, **rest} if not rest:
            return Dimension("categorical", choices=tuple(choices.tolist()))
        case {"low": low, "high": high, **rest} if rest.keys() <= {"kind"}:
            return _interval(low, high, rest.get("kind", "real"))
        case [low, high] if _is_number(low) and _is_number(high):
            return _interval(low, high, "real")
        case [low, high, str(kind)] if _is_number(low) and _is_number(high) and not _is_number(kind):
            return _interval(low, high, kind)
        case [low, high, type() as kind] if _is_number(low) and _is_number(high):
            return _interval(low, high, kind.__name__)
        case [*choices] if choices and not any(map(_is_number, choices)):
            return Dimension("categorical", choices=tuple(choices))
    raise UsageError(f"{written!r} is not a dimension; {_FORMS}")


def _typed(text: str) -> Dimension:
    """In brackets, it means what it would in Python or YAML."""
    items = [literal(item.strip(" '\"")) for item in text.strip("[]()").split(",")]
    if text.startswith(("[", "(")):
        return _dimension(items)
    match text.split(":"):
        case [low, high, *kind] if _is_number(low) and _is_number(high) and not any(map(_is_number, kind)):
            return _interval(low, high, ":".join(kind) or "real")
        case [_] if len(items) > 1:
            return Dimension("categorical", choices=tuple(items))
    raise UsageError(f"{text!r} is not a dimension; type LOW:HIGH, LOW:HIGH:log, LOW:HIGH:integer or A,B")


def _is_number(value: Any) -> bool:
    try:
        float(value)
    except (TypeError, ValueError):
        return False
    return not isinstance(value, bool)


def _interval(low: Any, high: Any, kind: Any) -> Dimension:
    if (name := str(kind).strip().lower()) not in _KINDS:
        raise UsageError(unknown("kind", str(kind), set(_KINDS.values())))
    return Dimension(_KINDS[name], low, high)  # type: ignore[arg-type]


def _checked(dimension: Dimension) -> Dimension:
    kind, low, high, choices, _ = dimension
    if kind == "categorical":
        if not choices:
            raise UsageError("it has no choices")
        return dimension._replace(choices=tuple(choices))
    if kind not in _KINDS.values():
        raise UsageError(unknown("kind", str(kind), {*_KINDS.values(), "categorical"}))
    if not (_is_number(low) and _is_number(high) and math.isfinite(float(high) - float(low))):
        raise UsageError(f"its ends must be finite numbers, not {low!r} and {high!r}")
    low, high = float(low), float(high)
    if low > high:
        raise UsageError(f"its low end, {low:g}, is above its high end, {high:g}")
    if kind == "log" and low <= 0:
        raise UsageError(f"on a log scale its low end must be above 0, not {low:g}")
    if kind == "integer":
        if low % 1 or high % 1 or max(-low, high) >= _LARGEST_WHOLE:
            raise UsageError(f"its ends must be whole numbers below 2^53, not {low:g} and {high:g}")
        low, high = int(low), int(high)
    return dimension._replace(low=low, high=high)
