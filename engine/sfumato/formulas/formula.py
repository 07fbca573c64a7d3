"""A stand-in for an array that records what NumPy code does to it, and the rewriting of that record."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import NDArray

from sfumato.errors import PluginError

Value = Any
"""A ``Formula``, a number or an array: the same NumPy code serves all three."""

# What both back ends provide. Truth values are the numbers 0 and 1.
PRIMITIVES = frozenset(
    [
        *("add", "subtract", "multiply", "divide", "minimum", "maximum", "less", "less_equal", "equal"),
        *("absolute", "floor", "sqrt", "exp", "log", "power", "sin", "cos", "arctan"),
    ]
)


class Formula(NDArrayOperatorsMixin):
    """One operation on other formulas. ``detail`` is a leaf's number or name, or an operation's table."""

    __slots__ = ("arguments", "detail", "operation")

    def __init__(self, operation: str, arguments: Sequence[Value] = (), detail: Any = None) -> None:
        self.operation = operation
        self.arguments: tuple[Formula, ...] = tuple(map(as_formula, arguments))
        self.detail = detail

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Value, **options: Any) -> Value:
        # "total += x" passes out=total; returning a new formula rebinds the name, which is what is meant.
        name = ufunc.__name__
        if method != "__call__":
            raise _unsupported(f"{name}.{method}")
        if name == "power" and not isinstance(operands[1], Formula):
            return _constant_power(operands[0], float(operands[1]))
        if name in PRIMITIVES:
            return _simplified(name, *operands)
        if name not in _COMPOSITES:
            raise _unsupported(name)
        return _COMPOSITES[name](*operands)

    def __array_function__(self, function: Callable[..., Any], _types: Any, args: Any, kwargs: Any) -> Value:
        if function.__name__ not in _COMPOSITES:
            raise _unsupported(function.__name__)
        return _COMPOSITES[function.__name__](*args, **kwargs)

    def __bool__(self) -> bool:
        raise PluginError(
            "a formula runs on whole arrays: use np.where, np.minimum or np.maximum, not if, min or max"
        )

    def __float__(self) -> float:
        raise PluginError("a formula runs on whole arrays: use NumPy's functions, not those of math")

    __hash__ = object.__hash__


def as_formula(value: Value) -> Formula:
    return value if isinstance(value, Formula) else Formula("constant", detail=float(value))


def varying(name: Hashable) -> Formula:
    """An input with one value for each row. In a pixel formula its name is a (row, column) offset."""
    return Formula("varying", detail=name)


def uniform(name: Hashable) -> Formula:
    """An input with one value for a whole call."""
    return Formula("uniform", detail=name)


def pixel(down: int, right: int) -> Formula:
    """The grey level, in 0..255, of the pixel at this offset. Borders repeat the edge pixel."""
    if down % 1 or right % 1:
        raise PluginError(f"pixel({down}, {right}) is between pixels; give whole numbers, as with //")
    return varying((int(down), int(right)))


def take(table: NDArray[Any], position: Value) -> Formula:
    """The entry of ``table`` nearest to ``position``, or the one at the nearer end."""
    return Formula("take", (position,), table)


def interpolate(table: NDArray[np.float64], position: Value) -> Value:
    """``table`` read linearly between its entries, at a position in ``0..len(table) - 1``."""
    if not isinstance(position, Formula):
        return np.interp(position, np.arange(len(table)), table)
    cell = np.floor(position)
    # ``merged`` makes the table of rises, once however often the table is read.
    return Formula("take_rise", (cell,), table) * (position - cell) + take(table, cell)


@dataclass(frozen=True, eq=False)
class Loop:
    rows: NDArray[np.float64]
    states: int


def fold(
    step: Callable[[tuple[Value, ...], tuple[Value, ...]], Sequence[Value]],
    initial: Sequence[Value],
    rows: NDArray[np.float64],
) -> tuple[Value, ...]:
    """The state after ``state = step(state, row)`` for each of ``rows``. Folds cannot be nested.

    ``rows`` is ``[count, columns]``. The result is a formula, in which the fold is one loop.

    >>> class Quadratic(sfumato.FormulaDetector):  # 0.5 x**2 + 0.25 x, by Horner's rule
    ...     def formula(self, pixel):
    ...         x, coefficients = pixel(0, 0) / 255, np.array([[0.5], [0.25], [0]])
    ...         return fold(lambda state, row: [state[0] * x + row[0]], [0.0], coefficients)[0]
    >>> sfumato.detect(np.array([[0, 255]], np.uint8), Quadratic())
    array([[0.  , 0.75]], dtype=float32)
    """
    loop = Loop(np.asarray(rows, np.float64), len(initial))
    state = tuple(Formula("state", detail=(loop, index)) for index in range(loop.states))
    row = tuple(Formula("column", detail=(loop, index)) for index in range(loop.rows.shape[1]))
    whole = Formula("fold", (*initial, *step(state, row)), loop)
    return tuple(Formula("result", (whole,), index) for index in range(loop.states))


def _simplified(name: str, *operands: Value) -> Value:
    neutral = {"add": 0, "subtract": 0, "multiply": 1, "divide": 1}.get(name)
    if neutral is not None:
        left, right = operands
        if not isinstance(right, Formula) and right == neutral:
            return left
        if name in ("add", "multiply") and not isinstance(left, Formula) and left == neutral:
            return right
    return Formula(name, operands)


def _constant_power(base: Formula, exponent: float) -> Value:
    if exponent == 0.5:
        return np.sqrt(base)
    if np.isfinite(exponent) and not exponent.is_integer():
        return np.exp(np.log(base) * exponent)  # unlike the C library's pow, these vectorise
    if not 0 < abs(exponent) <= 64:
        return Formula("power", (base, exponent))
    if exponent < 0:
        return 1 / _constant_power(base, -exponent)
    if exponent == 1:
        return base
    half = _constant_power(base, exponent // 2)
    return half * half * base if exponent % 2 else half * half


def _where(condition: Value, if_true: Value, if_false: Value) -> Value:
    if isinstance(condition, Formula):
        return Formula("where", (condition, if_true, if_false))
    return if_true if condition else if_false


def _clip(value: Value, low: Value, high: Value) -> Value:
    value = value if low is None else np.maximum(value, low)
    return value if high is None else np.minimum(value, high)


def _interp(x: Value, xs: Sequence[Value], ys: Sequence[Value]) -> Value:
    def segment(before: Value, k: int) -> Value:
        share = np.minimum(np.divide(x - xs[k - 1], xs[k] - xs[k - 1]), 1)
        inside = np.where(x >= xs[k], ys[k], share * (ys[k] - ys[k - 1]) + ys[k - 1])
        return np.where(x >= xs[k - 1], inside, before)

    return reduce(segment, range(1, len(xs)), ys[0])


def _arctan2(y: Value, x: Value) -> Value:
    half_turn = np.where(x < 0, np.where(y < 0, -np.pi, np.pi), 0)
    return np.where(x == 0, np.sign(y) * (np.pi / 2), np.arctan(y / x) + half_turn)


def _unsupported(name: str) -> PluginError:
    known = ", ".join(sorted(PRIMITIVES | set(_COMPOSITES)))
    return PluginError(f"np.{name} cannot be compiled. A formula can use: {known}")


_COMPOSITES: dict[str, Callable[..., Value]] = {
    "where": _where,
    "clip": _clip,
    "interp": _interp,
    "arctan2": _arctan2,
    "zeros_like": lambda x: 0.0,
    "ones_like": lambda x: 1.0,
    "positive": lambda x: x,
    "negative": lambda x: x * -1.0,
    "fabs": np.absolute,
    "square": lambda x: x * x,
    "reciprocal": lambda x: 1 / x,
    "hypot": lambda x, y: np.sqrt(x * x + y * y),
    "greater": lambda x, y: np.less(y, x),
    "greater_equal": lambda x, y: np.less_equal(y, x),
    "not_equal": lambda x, y: 1 - (x == y),
    "isnan": lambda x: 1 - np.equal(x, x),
    "logical_not": lambda x: x == 0,
    "logical_and": lambda x, y: np.minimum(x != 0, y != 0),
    "logical_or": lambda x, y: np.maximum(x != 0, y != 0),
    "invert": lambda x: x == 0,
    "bitwise_and": np.minimum,
    "bitwise_or": np.maximum,
    "sign": lambda x: np.subtract(x > 0, x < 0),
    "ceil": lambda x: -np.floor(-x),
    "trunc": lambda x: np.sign(x) * np.floor(abs(x)),
    "fmod": lambda x, y: x - y * np.trunc(x / y),
    "remainder": lambda x, y: x - y * np.floor(x / y),
    "log2": lambda x: np.log(x) / np.log(2),
    "log10": lambda x: np.log(x) / np.log(10),
    "log1p": lambda x: np.log(1 + x),
    "tan": lambda x: np.sin(x) / np.cos(x),
    "arcsin": lambda x: 2 * np.arctan(x / (1 + np.sqrt(1 - x * x))),
    "arccos": lambda x: np.pi / 2 - np.arcsin(x),
    "sinh": lambda x: (np.exp(x) - np.exp(-x)) / 2,
    "cosh": lambda x: (np.exp(x) + np.exp(-x)) / 2,
    "tanh": lambda x: 1 - 2 / (np.exp(2 * x) + 1),
    "arcsinh": lambda x: np.sign(x) * np.log(abs(x) + np.sqrt(x * x + 1)),
    "arccosh": lambda x: np.log(x + np.sqrt(x * x - 1)),
    "arctanh": lambda x: np.log((1 + x) / (1 - x)) / 2,
}


def in_order(outputs: Sequence[Formula]) -> list[Formula]:
    """All that the outputs depend on, each after its arguments. No recursion, so any depth will do."""
    order: list[Formula] = []
    seen: set[int] = set()
    stack = [(output, False) for output in reversed(outputs)]
    while stack:
        node, expanded = stack.pop()
        if expanded:
            order.append(node)
        elif id(node) not in seen:
            seen.add(id(node))
            stack.append((node, True))
            for argument in node.arguments[::-1]:
                if id(argument) not in seen:
                    stack.append((argument, False))
    return order


def rewrite(outputs: Sequence[Value], change: Callable[[Formula, Formula], Value]) -> list[Formula]:
    """Replace each node by ``change(node, node with its arguments already replaced)``."""
    roots = [as_formula(output) for output in outputs]
    new: dict[int, Formula] = {}
    for node in in_order(roots):
        rebuilt = Formula(node.operation, [new[id(argument)] for argument in node.arguments], node.detail)
        new[id(node)] = as_formula(change(node, rebuilt))
    return [new[id(root)] for root in roots]


def substitute(outputs: Sequence[Value], inputs: dict[Hashable, Value]) -> list[Formula]:
    """Put values in the place of the named inputs."""
    return rewrite(
        outputs,
        lambda node, new: inputs.get(node.detail, new) if node.operation in ("varying", "uniform") else new,
    )


def merged(outputs: Sequence[Value], rises_as_tables: bool = True) -> list[Formula]:
    """The same outputs with equal subformulas shared, and those of constants alone worked out.

    Without ``rises_as_tables``, a back end that is short of memory subtracts neighbouring entries itself.
    """
    known: dict[Hashable, Formula] = {}

    rises: dict[int, NDArray[Any]] = {}

    def share(_old: Formula, node: Formula) -> Formula:
        if node.operation == "take_rise" and rises_as_tables:
            if id(node.detail) not in rises:
                rises[id(node.detail)] = np.diff(node.detail, append=node.detail[-1])
            node = take(rises[id(node.detail)], node.arguments[0])
        function = getattr(np, node.operation, None)
        if isinstance(function, np.ufunc) and all(a.operation == "constant" for a in node.arguments):
            with np.errstate(all="ignore"):
                node = as_formula(function(*(argument.detail for argument in node.arguments)))
        return known.setdefault((node.operation, *map(id, node.arguments), _key(node.detail)), node)

    return rewrite(outputs, share)


def _key(detail: Any) -> Hashable:
    if isinstance(detail, np.ndarray):
        return id(detail)
    return detail.hex() if isinstance(detail, float) else detail


def split_by_loop(order: Sequence[Formula]) -> dict[Loop | None, list[Formula]]:
    """The nodes that must be computed inside each loop, and under None the rest."""
    loop_of: dict[int, Loop | None] = {}
    groups: dict[Loop | None, list[Formula]] = {None: []}
    for node in order:
        loops = {loop_of[id(argument)] for argument in node.arguments} - {None}
        if node.operation in ("state", "column"):
            loops = {node.detail[0]}
        elif node.operation == "fold":
            loops.discard(node.detail)
        if len(loops) > (node.operation != "fold"):
            raise PluginError("a fold cannot use the state or the row of another fold")
        loop_of[id(node)] = next(iter(loops), None)
        groups.setdefault(loop_of[id(node)], []).append(node)
    return groups
