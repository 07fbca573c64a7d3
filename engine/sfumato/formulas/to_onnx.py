"""From formulas to standard ONNX operators."""

from collections.abc import Hashable, Mapping, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from sfumato.formulas.formula import Formula, Loop, Value, in_order, merged, split_by_loop
from sfumato.formulas.planes import Channel, Computed, Plane, Shifted, own_reach, planes_of, sliding
from sfumato.formulas.program import halo_of, pixel_offsets
from sfumato.runtime.graph import OnnxGraph

_DIRECT = {
    "add": "Add",
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "Div",
    "minimum": "Min",
    "maximum": "Max",
    "absolute": "Abs",
    "floor": "Floor",
    "sqrt": "Sqrt",
    "exp": "Exp",
    "log": "Log",
    "power": "Pow",
    "sin": "Sin",
}
_COMPARISONS = {"less": "Less", "less_equal": "LessOrEqual", "equal": "Equal"}


def emit(
    graph: OnnxGraph,
    outputs: Sequence[Value],
    inputs: Mapping[Hashable, str],
    like: str,
    dtype: DTypeLike,
    whole: bool = False,
) -> list[str]:
    """Add ``outputs`` to ``graph``. ``inputs`` are of ``dtype``, and broadcast to the shape of ``like``.

    With ``whole``, an output that reads a varying input has its full shape already, which saves a pass.
    """
    roots = merged(outputs)
    emitter = _Emitter(split_by_loop(in_order(roots)), inputs, graph.op("Shape", like), np.dtype(dtype))
    emitter.add_all(graph, None)
    tensors = [emitter.number(graph, root) for root in roots]
    return [
        tensor if whole and _varies(root) else graph.op("Expand", tensor, emitter.shape)
        for root, tensor in zip(roots, tensors, strict=True)
    ]


def _varies(formula: Formula) -> bool:
    return any(node.operation == "varying" for node in in_order([formula]))


def neighbours(graph: OnnxGraph, grey: str, outputs: Sequence[Value]) -> dict[Hashable, str]:
    """The shifted copies of ``grey`` (``[N, H, W]``) that pixel formulas read."""
    halo = halo_of(outputs)
    padded = graph.op("Pad", grey, [0, halo, halo, 0, halo, halo], mode="edge")
    return {
        offset: graph.op(
            "Slice", padded, [halo + d for d in offset], [d - halo or 2**62 for d in offset], [1, 2]
        )
        for offset in pixel_offsets(outputs)
    }


class OnnxPlanes:
    """Formulas of planes, from the channels that they read: ``[N, H, W]`` in 0..255."""

    def __init__(self, graph: OnnxGraph, channels: Mapping[Channel, str]) -> None:
        self._graph = graph
        self._known: dict[Plane, str] = {c: graph.cast(tensor, np.float64) for c, tensor in channels.items()}
        self._like = next(iter(channels.values()))

    def emit(self, formula: Value, dtype: DTypeLike, uniforms: Mapping[Hashable, str] = {}) -> str:
        tensors = dict(uniforms)
        for plane in planes_of(formula):
            tensors[plane] = self._tensor(plane)
        inputs = {name: self._graph.cast(tensor, dtype) for name, tensor in tensors.items()}
        return emit(self._graph, [formula], inputs, self._like, dtype)[0]

    def _tensor(self, plane: Plane) -> str:
        if plane not in self._known:
            self._known[plane] = self._add(plane)
        return self._known[plane]

    def _add(self, plane: Plane) -> str:
        if isinstance(plane, Computed):
            return self.emit(plane.formula, np.float64)
        assert not isinstance(plane, Channel)
        margin, op = own_reach(plane), self._graph.op
        tensor = op("Pad", self._tensor(plane.plane), [0, margin, margin] * 2, mode="edge")
        if isinstance(plane, Shifted):
            return self._part(tensor, margin, margin + plane.down, margin + plane.right)
        join = partial(op, _DIRECT[plane.join.__name__])
        if plane.lines:
            lines = plane.passes[0].tolist()
            joined = [reduce(join, (self._part(tensor, margin, *place) for place in line)) for line in lines]
            return reduce(partial(op, _DIRECT[plane.lines.__name__]), joined)
        for axis in (1, 2):
            tensor = sliding(tensor, plane.size, partial(self._cut, axis), join)
        return tensor

    def _part(self, padded: str, margin: int, top: int, left: int) -> str:
        """Of the image's size."""
        ends = [first - 2 * margin or 2**62 for first in (top, left)]
        return self._graph.op("Slice", padded, [top, left], ends, [1, 2])

    def _cut(self, axis: int, tensor: str, first: int, last: int) -> str:
        return self._graph.op("Slice", tensor, [first], [-last or 2**62], [axis])


class _Emitter:
    def __init__(
        self,
        groups: Mapping[Loop | None, list[Formula]],
        inputs: Mapping[Hashable, str],
        shape: str,
        dtype: np.dtype[Any],
    ) -> None:
        self.shape = shape
        self._groups, self._inputs, self._dtype = groups, dict(inputs), dtype
        self._tensors: dict[int, Any] = {}

    def add_all(self, graph: OnnxGraph, loop: Loop | None) -> None:
        for node in self._groups.get(loop, []):
            if node.operation != "constant":  # Those are added when they are used.
                self._tensors[id(node)] = self._add(graph, node)

    def number(self, graph: OnnxGraph, node: Formula) -> str:
        if node.operation == "constant":
            return graph.constant(self._dtype.type(node.detail))
        tensor: str = self._tensors[id(node)]
        return graph.cast(tensor, self._dtype) if node.operation in _COMPARISONS else tensor

    def _add(self, graph: OnnxGraph, node: Formula) -> Any:
        operation, real = node.operation, self._dtype.type
        if operation in ("varying", "uniform"):
            return self._inputs[node.detail]
        if operation in ("state", "column"):
            return self._inputs[operation, node.detail]
        if operation == "fold":
            return self._add_scan(graph, node)
        if operation == "result":
            return self._tensors[id(node.arguments[0])][node.detail]
        if operation == "where":
            test, *choices = node.arguments
            if test.operation in _COMPARISONS:
                condition = self._tensors[id(test)]
            else:
                condition = graph.cast(self.number(graph, test), np.bool_)
            return graph.op("Where", condition, *(self.number(graph, choice) for choice in choices))
        for place, argument in enumerate(node.arguments):
            # ONNX Runtime drops a factor that is 1 in float32, even from float64 arithmetic.
            nearly_one = argument.operation == "constant" and 0 < abs(argument.detail - 1) < 1e-6
            if nearly_one and operation in ("multiply", "divide"):
                operands = [self.number(graph, node.arguments[1 - place])]
                operands.insert(place, graph.constant(real(2 * argument.detail)))
                undo = real(2 if operation == "divide" and place == 1 else 0.5)
                return graph.op("Mul", graph.op(_DIRECT[operation], *operands), undo)
        operands = [self.number(graph, argument) for argument in node.arguments]
        if operation == "take":
            whole = node.arguments[0].operation == "floor"
            index = graph.cast(operands[0] if whole else graph.op("Add", operands[0], real(0.5)), np.int32)
            # Clamping the integer keeps NaN inside the table. CUDA has no Clip for it.
            index = graph.op("Min", graph.op("Max", index, np.int32(0)), np.int32(len(node.detail) - 1))
            # ONNX Runtime's GatherElements is several times as fast as its Gather, but wants flat indices.
            entries = graph.op(
                "GatherElements", node.detail.astype(self._dtype), graph.op("Reshape", index, [-1])
            )
            return graph.op("Reshape", entries, graph.op("Shape", index), allowzero=1)
        # ONNX Runtime has neither of the next two in float64.
        if operation == "cos":
            return graph.op("Sin", graph.op("Add", operands[0], real(np.pi / 2)))
        if operation == "arctan":
            return graph.cast(graph.op("Atan", graph.cast(operands[0], np.float32)), self._dtype)
        return graph.op(_COMPARISONS.get(operation) or _DIRECT[operation], *operands)

    def _add_scan(self, graph: OnnxGraph, node: Formula) -> list[str]:
        loop: Loop = node.detail
        body = OnnxGraph(graph)
        for kind, count in (("state", loop.states), ("column", loop.rows.shape[1])):
            for index in range(count):
                self._inputs[kind, (loop, index)] = body.input(body.new_name(kind), self._dtype, None)
        self.add_all(body, loop)
        for following in node.arguments[loop.states :]:
            spread = body.op("Expand", self.number(body, following), self.shape)
            body.output(body.new_name("next"), spread, self._dtype, None)
        initial = [
            graph.op("Expand", self.number(graph, a), self.shape) for a in node.arguments[: loop.states]
        ]
        columns = list(loop.rows.T.astype(self._dtype))
        return graph.op_with_outputs(
            loop.states, "Scan", *initial, *columns, body=body.to_graph("fold"), num_scan_inputs=len(columns)
        )
