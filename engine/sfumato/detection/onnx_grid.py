"""In ONNX, a large image's response is inferred once for each pair of whole gradients, and then looked up.

Both routes run the same nodes on the same numbers, so an image's size never changes its edges.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from sfumato.detection.plan import GradientPair
from sfumato.runtime.graph import OnnxGraph

Real = type[np.floating]
Branch = Callable[[OnnxGraph], Sequence[str]]

# The pixels for each possible pair above which the grid and its lookup cost less than inferring each pixel.
_WORTHWHILE = 0.75
_EXACT_IN_FLOAT32 = 2**24


def through_grid(
    graph: OnnxGraph, pair: GradientPair, gradients: Sequence[str], real: Real, infer: Callable[..., str]
) -> str:
    """``infer(u, v)`` of gradients ``[N, H, W]``. Its arguments may be ``[N, U, 1]`` and ``[N, 1, V]``."""
    lowest = 0 if pair.absolute else -pair.limit
    levels = np.arange(lowest, pair.limit + 1, dtype=real)
    if len(levels) ** 2 > _EXACT_IN_FLOAT32:
        return infer(*gradients)
    pixels = graph.op("Mul", *(graph.op("Shape", gradients[0], start=k, end=k + 1) for k in (1, 2)))
    large = graph.op("Greater", pixels, np.int64(_WORTHWHILE * len(levels) ** 2))

    def either(if_large: Branch, if_small: Sequence[str]) -> list[str]:
        def unchanged(_body: OnnxGraph) -> Sequence[str]:
            return if_small

        bodies = {"then_branch": if_large, "else_branch": unchanged}
        built = {name: _body(graph, branch, real) for name, branch in bodies.items()}
        return graph.op_with_outputs(len(if_small), "If", large, **built)

    def axis(body: OnnxGraph, gradient: str, shape: list[int]) -> str:
        count = body.op("Add", body.op("ReduceMax", gradient), real(1 - lowest))
        occurring = body.op("Slice", levels, [0], body.op("Reshape", body.cast(count, np.int64), [1]))
        images = body.op("Concat", body.op("Shape", gradient, end=1), [1, 1], axis=0)
        return body.op("Expand", body.op("Reshape", occurring, shape), images)

    u, v = gradients
    table = infer(*either(lambda body: [axis(body, u, [1, -1, 1]), axis(body, v, [1, 1, -1])], gradients))
    return either(partial(_looked_up, table, u, v, lowest, real), [table])[0]


def _looked_up(table: str, u: str, v: str, lowest: int, real: Real, body: OnnxGraph) -> list[str]:
    columns = body.cast(body.op("Shape", table, start=2), real)
    cells = body.op("Add", body.op("Mul", u, columns), v)
    if lowest:
        cells = body.op("Sub", cells, body.op("Mul", body.op("Add", columns, real(1)), real(lowest)))
    flat = (body.op("Flatten", tensor) for tensor in (table, body.cast(cells, np.int32)))
    return [body.op("Reshape", body.op("GatherElements", *flat, axis=1), body.op("Shape", u))]


def _body(graph: OnnxGraph, branch: Branch, real: Real) -> object:
    body = OnnxGraph(graph)
    for tensor in branch(body):
        body.output(body.new_name("chosen"), tensor, real, [None] * 3)
    return body.to_graph("branch")
