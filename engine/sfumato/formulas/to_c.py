"""From formulas to C99 that is also C++. Each operation is one statement, with the kernels' rules for NaN."""

import textwrap
from collections.abc import Hashable, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sfumato.formulas.formula import Formula, Loop, Value, in_order, merged, split_by_loop

_OPERATORS = {
    "add": "{0} + {1}",
    "subtract": "{0} - {1}",
    "multiply": "{0} * {1}",
    "divide": "{0} / {1}",
    "minimum": "{0} < {1} ? {0} : {1}",
    "maximum": "{0} > {1} ? {0} : {1}",
}
_COMPARISONS = {"less": "{0} < {1}", "less_equal": "{0} <= {1}", "equal": "{0} == {1}"}
_FUNCTIONS = {
    **{name: name for name in ("floor", "sqrt", "log", "sin", "cos")},
    **{"absolute": "fabs", "power": "pow", "arctan": "atan"},
}
# Past these the kernels give 0 or infinity, which can decide whether a rule fires.
_EXPONENT_LIMIT = {"float": 87, "double": 708}
_INT16_MAX = 32767
_NUMBERS_IN_LINE = {"uint8_t": 32, "float": 8, "double": 4}

Bounds = tuple[int, int]


class Operand(NamedTuple):
    """A name, an array's element or a literal."""

    text: str
    type: str
    bounds: Bounds | None = None
    """Its least and greatest value, if it is known to be a whole number that fits 16 bits."""


class CPrinter:
    """Prints the statements of one file, and gathers the ``tables`` that must stand before them.

    To save memory, lookups can read the tables of a ``lender``, at its precision.
    """

    def __init__(self, name: str, dtype: type[np.floating[Any]], lender: "CPrinter | None" = None) -> None:
        self._lender = lender or self
        self.real = "float" if dtype is np.float32 else "double"
        self.tables: list[str] = []
        self._name, self._dtype, self._suffix = name, dtype, "f" if dtype is np.float32 else ""
        self._table_names: dict[tuple[Hashable, ...], str] = {}
        self._count = 0

    def statements(
        self, outputs: Sequence[Value], inputs: Mapping[Hashable, Operand]
    ) -> tuple[list[str], list[Operand]]:
        """The lines that compute ``outputs``, and where each result then is."""
        roots = merged(outputs, rises_as_tables=False)
        self._groups, self._inputs = split_by_loop(in_order(roots)), dict(inputs)
        self._lines: list[str] = []
        self._operands: dict[int, Any] = {}
        self._add_all(None)
        return self._lines, [self._operands[id(root)] for root in roots]

    def number(self, operand: Operand) -> str:
        return operand.text if operand.type == self.real else f"({self.real}){operand.text}"

    def literal(self, value: float) -> str:
        with np.errstate(over="ignore"):
            rounded = self._dtype(value)
        if np.isfinite(rounded):
            return f"{rounded!s}{self._suffix}"
        special = "NAN" if np.isnan(rounded) else "INFINITY" if rounded > 0 else "-INFINITY"
        return special if self.real == "float" else f"(double){special}"

    def table(self, values: NDArray[Any]) -> str:
        """The name of a flat constant array, of bytes or of reals."""
        key = values.dtype, values.tobytes()
        if key not in self._table_names:
            name = self._table_names[key] = f"{self._name}_table_{len(self.tables)}"
            kind, spell = ("uint8_t", str) if values.dtype == np.uint8 else (self.real, self.literal)
            entries, step = list(map(spell, values.ravel().tolist())), _NUMBERS_IN_LINE[kind]
            rows = (",".join(entries[start : start + step]) for start in range(0, len(entries), step))
            self.tables.append(
                f"static const {kind} {name}[{len(entries)}] = {{\n" + ",\n".join(rows) + "\n};\n"
            )
        return self._table_names[key]

    def _add_all(self, loop: Loop | None) -> None:
        for node in self._groups.get(loop, []):
            self._operands[id(node)] = self._add(node)

    def _declare(
        self, kind: str, expression: str, bounds: Bounds | None = None, const: bool = True
    ) -> Operand:
        self._count += 1
        self._lines.append(f"{'const ' if const else ''}{kind} v{self._count} = {expression};")
        return Operand(f"v{self._count}", kind, bounds)

    def _add(self, node: Formula) -> Any:
        operation = node.operation
        if operation == "constant":
            whole = node.detail.is_integer() and abs(node.detail) <= _INT16_MAX
            return Operand(self.literal(node.detail), self.real, (int(node.detail),) * 2 if whole else None)
        if operation in ("varying", "uniform"):
            return self._inputs[node.detail]
        if operation in ("state", "column"):
            return self._inputs[operation, node.detail]
        if operation == "fold":
            return self._add_loop(node)
        operands = [self._operands[id(argument)] for argument in node.arguments]
        if operation == "result":
            return operands[0][node.detail]
        if bounds := _whole_result(operation, [operand.bounds for operand in operands]):
            integers = [str(o.bounds[0]) if o.type == self.real else o.text for o in operands]
            form = "{0} < 0 ? -{0} : {0}" if operation == "absolute" else _OPERATORS[operation]
            return self._declare("int16_t", f"(int16_t)({form.format(*integers)})", bounds)
        numbers = list(map(self.number, operands))
        if operation in _COMPARISONS:
            return self._declare("int", _COMPARISONS[operation].format(*numbers))
        if operation == "where":
            test = operands[0].text if operands[0].type == "int" else f"{numbers[0]} != 0"
            return self._declare(self.real, f"{test} ? {numbers[1]} : {numbers[2]}")
        if operation in ("take", "take_rise"):
            return self._add_lookup(node, numbers[0])
        if operation == "exp":
            x, limit, infinity = numbers[0], self.literal(_EXPONENT_LIMIT[self.real]), self.literal(np.inf)
            limited = f"{x} < -{limit} ? 0 : {x} > {limit} ? {infinity} : exp{self._suffix}({x})"
            return self._declare(self.real, limited)
        if operation in _FUNCTIONS:
            return self._declare(self.real, f"{_FUNCTIONS[operation]}{self._suffix}({', '.join(numbers)})")
        return self._declare(self.real, _OPERATORS[operation].format(*numbers))

    def _add_lookup(self, node: Formula, position: str) -> Operand:
        table, last = self._lender.table(node.detail.astype(np.float64)), len(node.detail) - 1
        nearest = f"(long)({position} + {self.literal(0.5)})"
        # NaN fails the first test, and so stays inside the table.
        inside = f"{position} > 0 ? ({position} < {self.literal(last)} ? {nearest} : {last}) : 0"
        index = self._declare("long", inside).text
        if node.operation == "take":
            return self._declare(self.real, f"{table}[{index}]")
        return self._declare(self.real, f"{table}[{index} + ({index} < {last})] - {table}[{index}]")

    def _add_loop(self, node: Formula) -> list[Operand]:
        loop: Loop = node.detail
        initial, following = node.arguments[: loop.states], node.arguments[loop.states :]
        states = [self._declare(self.real, self.number(self._operands[id(a)]), const=False) for a in initial]
        used = sorted({n.detail[1] for n in self._groups.get(loop, []) if n.operation == "column"})
        for index, state in enumerate(states):
            self._inputs["state", (loop, index)] = state
        for place, column in enumerate(used):
            element = f"{self.table(loop.rows[:, used])}[turn * {len(used)} + {place}]"
            self._inputs["column", (loop, column)] = Operand(element, self.real)
        outer, self._lines = self._lines, []
        self._add_all(loop)
        # Every new value is made before any old one is replaced.
        values = [self._declare(self.real, self.number(self._operands[id(a)])) for a in following]
        self._lines += [f"{state.text} = {value.text};" for state, value in zip(states, values, strict=True)]
        outer += [f"for (long turn = 0; turn < {len(loop.rows)}; turn++) {{", indented(self._lines), "}"]
        outer += [f"(void){state.text};" for state in states]
        self._lines = outer
        return states


def _whole_result(operation: str, operands: Sequence[Bounds | None]) -> Bounds | None:
    """The bounds of a result that 16-bit integers give exactly, and several times as fast as floats."""
    known = [bounds for bounds in operands if bounds]
    if len(known) < len(operands) or operation not in {*_OPERATORS, "absolute"} - {"divide"}:
        return None
    corners = [int(getattr(np, operation)(*corner)) for corner in product(*known)]
    low, high = 0 if operation == "absolute" else min(corners), max(corners)
    return (low, high) if max(-low, high) <= _INT16_MAX else None


def indented(lines: Sequence[str], levels: int = 1) -> str:
    return textwrap.indent("\n".join(lines), "    " * levels)
