"""Evaluating a term's expression, on numbers, on arrays, or on formulas."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np

from sfumato.errors import unknown
from sfumato.formulas.formula import Formula, Value
from sfumato.fuzzy.circles import on_circle
from sfumato.fuzzy.expressions import Call, Chain, Expression, Name, format_expression, parts_of
from sfumato.fuzzy.syntax import DefinitionError
from sfumato.fuzzy.vocabulary import Interval, Vocabulary, on_both_ends


def _truth(test: Callable[..., Value]) -> Callable[[Value, Value], Value]:
    return lambda a, b: test(a, b) * 1.0


_OPERATORS: dict[str, Callable[..., Value]] = {
    **{"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "%": np.fmod, "^": np.power},
    **{"and": _truth(np.logical_and), "or": _truth(np.logical_or)},
}
FUNCTIONS: dict[str, Callable[..., Value]] = {
    **{
        name: getattr(np, name)
        for name in ("abs", "fabs", "ceil", "floor", "exp", "log", "log10", "log1p", "sqrt")
    },
    **{name: getattr(np, name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "fmod")},
    **{
        f"a{name}": getattr(np, f"arc{name}")
        for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2")
    },
    **{"min": np.minimum, "max": np.maximum, "pow": np.power, "ln": np.log, "-": np.negative},
    **{"gt": _truth(np.greater), "ge": _truth(np.greater_equal), "eq": _truth(np.equal)},
    **{"lt": _truth(np.less), "le": _truth(np.less_equal), "neq": _truth(np.not_equal)},
    "!": lambda x: np.equal(x, 0) * 1.0,
    "round": lambda x: np.sign(x) * np.floor(abs(x) + 0.5),
    "interval": lambda a, b: Interval(np.minimum(a, b), np.maximum(a, b)),
}


@dataclass(frozen=True)
class Scope:
    """What the names in one variable's terms stand for."""

    vocabulary: Vocabulary
    variable: Callable[[str], Value]
    """The value of one of ``variable_names``."""
    variable_names: Sequence[str]
    known: Mapping[str, Value]
    """Constants, ``low`` and ``high``."""
    circle: tuple[float, float] | None = None
    """The start and the period of a variable that goes round."""

    def value(self, expression: Expression, x: Value = None) -> Value:
        """A number, array or formula; or an ``Interval`` of two."""
        match expression:
            case Name(name):
                return self._named(name, x)
            case Chain(first, rest):
                return reduce(
                    lambda left, pair: _operate(pair[0], left, self.value(pair[1], x)),
                    rest,
                    self.value(first, x),
                )
            case Call(name, arguments):
                values = [self.value(argument, x) for argument in arguments]
                if any(isinstance(value, Interval) for value in values):
                    raise DefinitionError(f"{name}() cannot take an interval")
                if name in FUNCTIONS:
                    return call(name, FUNCTIONS[name], values)
                if name not in self.vocabulary.shapes:
                    raise DefinitionError(
                        unknown("shape", name, [*self.vocabulary.shapes, *filter(str.isalnum, FUNCTIONS)])
                    )
                if x is None:
                    raise DefinitionError(f"the shape {name}() has no meaning here")
                shape = partial(call, name, self.vocabulary.find("shapes", name))
                if self.circle:
                    return on_circle(shape, self.vocabulary.roles.get(name, ()), values, x, *self.circle)
                return shape(values, x)
        return np.float64(expression)

    def _named(self, name: str, x: Value) -> Value:
        if name in self.variable_names:
            return self.variable(name)
        if name in self.known:
            return self.known[name]
        if name == "x" and x is not None:
            return x
        raise DefinitionError(unknown("name", name, [*self.variable_names, *self.known]))

    def is_shape(self, expression: Expression) -> bool:
        """Whether the expression is a function of ``x``, rather than a value as in Takagi-Sugeno."""
        own_x = "x" not in self.variable_names and "x" not in self.known
        return any(
            (own_x and part == Name("x")) or (isinstance(part, Call) and part.function not in FUNCTIONS)
            for part in parts_of(expression)
        )

    def knots(self, expression: Expression) -> list[float]:
        """The numbers given to shapes. Corners and jumps are nearly always among them."""
        calls = [p for p in parts_of(expression) if isinstance(p, Call) and p.function not in FUNCTIONS]
        values = [self.value(a) for c in calls for a in c.arguments if not self.is_shape(a)]
        return [float(value) for value in values if not isinstance(value, Formula)]

    def inverse(self, expression: Expression, degree: Value) -> Value:
        """Where a monotone term reaches ``degree``."""
        match expression:
            case Chain(float(height), (("*", shape),)):
                return self.inverse(shape, degree / np.float64(height))
            case Call(name, arguments) if name in self.vocabulary.inverses:
                return self.vocabulary.find("inverses", name)(degree, *map(self.value, arguments))
        raise DefinitionError(
            f"a weighted output needs values or monotone shapes ({', '.join(self.vocabulary.inverses)}), "
            f"not {format_expression(expression)}; for this term use a defuzzifier such as centroid"
        )


def _operate(operator: str, left: Value, right: Value) -> Value:
    if not isinstance(left, Interval) and not isinstance(right, Interval):
        return _OPERATORS[operator](left, right)
    if operator not in "+*":
        raise DefinitionError(f"an interval can only be added to or scaled, not used with {operator!r}")
    ends = on_both_ends(_OPERATORS[operator], Interval.of(left), Interval.of(right))
    return Interval(np.minimum(*ends), np.maximum(*ends))


def call(name: str, function: Callable[..., Any], parameters: Sequence[Value], *subject: Any) -> Any:
    """Call a vocabulary function with a user's parameters, naming the right ones if they do not fit."""
    if isinstance(function, np.ufunc):
        if len(parameters) != function.nin:
            raise DefinitionError(f"{name}() takes {function.nin} argument(s), not {len(parameters)}")
        return function(*parameters)
    signature = inspect.signature(function)
    names = [str(p.replace(annotation=p.empty)) for p in signature.parameters.values()][len(subject) :]
    try:
        signature.bind(*subject, *parameters)
    except TypeError:
        raise DefinitionError(
            f"expected {name}({', '.join(names)}), but {len(parameters)} values are given"
        ) from None
    try:
        return function(*subject, *parameters)
    except ValueError as error:
        raise DefinitionError(f"{name}({', '.join(names)}): {error}") from None
