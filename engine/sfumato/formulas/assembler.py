"""From formulas to instructions for the register machine."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sfumato.formulas.formula import Formula, Loop, Value, in_order, merged, rewrite, split_by_loop
from sfumato_kernels.machine import OPERATIONS, Machine

Register = Hashable


class _Step(NamedTuple):
    operation: str
    target: Register | None
    operands: tuple[Register, ...] = ()
    table: NDArray[Any] | None = None
    number: int = 0
    """A column's index, or the length of a loop's body."""


def assemble(
    outputs: Sequence[Value], varyings: Sequence[Hashable], uniforms: Sequence[Hashable], dtype: np.dtype[Any]
) -> Machine:
    """A machine that takes its inputs in the order of ``varyings`` and ``uniforms``."""
    schedule = _Schedule(_fused(merged(outputs)))
    slots: dict[Register, int] = {}
    for register in (*schedule.constants, *(("uniform", name) for name in uniforms)):
        slots[register] = len(slots)
    for step in (*schedule.prologue, *schedule.body):
        if step.target in schedule.uniform:
            slots.setdefault(step.target, len(slots))
    uniform_slots = len(slots)
    for name in varyings:
        slots["varying", name] = len(slots)
    total = _allocate(schedule, slots)

    steps = [*schedule.prologue, *schedule.body]
    tables = {id(step.table): step.table for step in steps if step.table is not None}
    table_numbers = {key: number for number, key in enumerate(tables)}
    code = np.zeros((len(steps), 6), np.int32)
    for row, step in zip(code, steps, strict=True):
        operands = [slots[operand] for operand in step.operands] or [step.number]
        row[: 2 + len(operands)] = OPERATIONS.index(step.operation), slots.get(step.target, 0), *operands
        row[5] = table_numbers.get(id(step.table), 0)
    offsets = [name if isinstance(name, tuple) else (0, 0) for name in varyings]
    return Machine(
        code,
        len(schedule.prologue),
        np.array(list(schedule.constants.values()), np.float64),
        [
            np.ascontiguousarray(table, dtype if table.dtype.kind == "f" else None)
            for table in tables.values()
        ],
        uniform_slots,
        total,
        np.array(offsets, np.int32).reshape(-1, 2),
        np.array([slots[output] for output in schedule.outputs], np.int32),
        dtype.itemsize,
    )


class _Schedule:
    """The steps in running order, on as many registers as there are values."""

    def __init__(self, outputs: Sequence[Formula]) -> None:
        self.constants: dict[Register, float] = {}
        self.uniform: set[Register | None] = set()
        self.prologue: list[_Step] = []
        self.body: list[_Step] = []
        self._groups = split_by_loop(in_order(outputs))
        for node in self._groups[None]:
            if node.operation == "fold":
                self._add_loop(node)
            elif step := self._step(node):
                (self.prologue if step.target in self.uniform else self.body).append(step)
        self.outputs = [self._register(output) for output in outputs]
        for index, register in enumerate(self.outputs):
            if register in self.uniform or not self.body:
                self.outputs[index] = ("output", index)
                self.body.append(_Step("copy", ("output", index), (register,)))

    def _register(self, node: Formula) -> Register:
        if node.operation == "result":
            return ("state", (node.arguments[0].detail, node.detail))
        named = node.operation in ("varying", "uniform", "state")
        return (node.operation, node.detail) if named else id(node)

    def _step(self, node: Formula) -> _Step | None:
        target = self._register(node)
        operands = tuple(map(self._register, node.arguments))
        if node.operation in ("varying", "state", "result"):
            return None
        if all(operand in self.uniform for operand in operands):
            self.uniform.add(target)
        if node.operation == "constant":
            self.constants[target] = node.detail
        if node.operation == "column":
            return _Step("column", target, number=node.detail[1])
        return _Step(node.operation, target, operands, node.detail) if operands else None

    def _add_loop(self, node: Formula) -> None:
        loop: Loop = node.detail
        states: list[Register] = [("state", (loop, index)) for index in range(loop.states)]
        registers = [self._register(argument) for argument in node.arguments]
        initial, following = registers[: loop.states], registers[loop.states :]
        steps = [step for step in map(self._step, self._groups.get(loop, [])) if step]
        # Each new value goes straight into its state if nothing reads the old one later; else it is copied.
        saves, copies = [], []
        for state, value in zip(states, following, strict=True):
            made = next((index for index, step in enumerate(steps) if step.target == value), None)
            direct = made is not None and value not in self.uniform and following.count(value) == 1
            if direct and state not in following and all(state not in s.operands for s in steps[made + 1 :]):  # type: ignore[operator]
                steps = [_renamed(step, value, state) for step in steps]
            elif value in states:
                saves.append(_Step("copy", ("saved", state), (value,)))
                copies.append(_Step("copy", state, (("saved", state),)))
            else:
                copies.append(_Step("copy", state, (value,)))
        steps += saves + copies
        self.body += [_Step("copy", state, (value,)) for state, value in zip(states, initial, strict=True)]
        self.body += [_Step("loop", None, table=loop.rows, number=len(steps)), *steps]


def _renamed(step: _Step, old: Register, new: Register) -> _Step:
    target, *operands = (new if register == old else register for register in (step.target, *step.operands))
    return step._replace(target=target, operands=tuple(operands))


def _allocate(schedule: _Schedule, slots: dict[Register, int]) -> int:
    """Give each remaining register a slot, reusing those whose value is dead. Returns the slot count."""
    born: dict[Register, int] = {}
    dies: dict[Register, int] = {}
    loop_start = loop_end = -1
    for time, step in enumerate(schedule.body):
        if step.operation == "loop":
            loop_start, loop_end = time, time + step.number + 1
            continue
        born.setdefault(step.target, time)
        for register in (step.target, *step.operands):
            # What a loop takes from outside is needed again on its next turn.
            outlives_turn = time < loop_end and born.get(register, -1) < loop_start
            dies[register] = loop_end if outlives_turn else time
    dying: dict[int, list[Register]] = {}
    for register, time in dies.items():
        if register not in slots and register not in schedule.outputs:
            dying.setdefault(time, []).append(register)
    total = len(slots)
    free: list[int] = []
    for time, step in enumerate(schedule.body):
        free += [slots[register] for register in dying.get(time, []) if register in slots]
        if step.target is not None and step.target not in slots:
            slots[step.target] = free.pop() if free else total
            total = max(total, slots[step.target] + 1)
    return total


# Neighbouring operations that the machine does as one, which saves a pass over a block.
_PAIRS = {
    ("add", "multiply"): "multiply_add",
    ("maximum", "minimum"): "maximum_of_minimum",
    ("maximum", "multiply"): "maximum_of_product",
}


def _fused(outputs: Sequence[Formula]) -> list[Formula]:
    """``outputs`` must already share their equal subformulas. The results keep every bit."""
    uses = Counter(id(output) for output in outputs)
    for node in in_order(outputs):
        uses.update({id(argument) for argument in node.arguments})

    def fuse(old: Formula, node: Formula) -> Formula:
        # An argument that others need too would be computed twice.
        private = [
            new.operation if uses[id(a)] == 1 else ""
            for a, new in zip(old.arguments, node.arguments, strict=True)
        ]
        if node.operation == "add" and private == ["multiply"] * 2 and all(map(_is_square, node.arguments)):
            return _sum_of_squares(*(square.arguments[0] for square in node.arguments))
        for inner in (1, 0):
            if len(private) == 2 and (node.operation, private[inner]) in _PAIRS:
                operands = (*node.arguments[inner].arguments, node.arguments[1 - inner])
                return Formula(_PAIRS[node.operation, private[inner]], operands)
        return node

    return rewrite(outputs, fuse)


def _is_square(product: Formula) -> bool:
    return product.arguments[0] is product.arguments[1]


def _sum_of_squares(a: Formula, b: Formula) -> Formula:
    if a.operation == b.operation == "subtract" and a.arguments[0] is b.arguments[0]:
        return Formula("squared_distances", (*a.arguments, b.arguments[1]))
    return Formula("sum_of_squares", (a, b))
