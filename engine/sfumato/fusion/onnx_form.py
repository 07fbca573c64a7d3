"""The Choquet integral as ONNX nodes."""

from collections.abc import Iterable, Sequence
from functools import partial
from math import lcm

import numpy as np

from sfumato.blocks import integrals
from sfumato.blocks.measure import FuzzyMeasure
from sfumato.runtime.graph import OnnxGraph
from sfumato.runtime.tiles import Tiling


class _Operations:
    """Those that ``blocks.integrals`` asks for."""

    def __init__(self, graph: OnnxGraph) -> None:
        self.add, self.subtract, self.multiply, self.take, self.greater, self.greater_equal = (
            partial(graph.op, name) for name in ("Add", "Sub", "Mul", "Gather", "Greater", "GreaterOrEqual")
        )
        self.cast = graph.cast
        self.expand_dims = lambda tensor, axis: graph.op("Unsqueeze", tensor, [axis])


def add_choquet(graph: OnnxGraph, sources: Sequence[str], measure: FuzzyMeasure) -> str:
    """From float32 tensors of one shape to another of that shape."""
    table = graph.constant(measure.values.astype(np.float32)[:, np.newaxis])
    return graph.op("Squeeze", integrals.choquet(_Operations(graph), sources, table), [-1])


def common_tiling(tilings: Iterable[Tiling]) -> Tiling:
    halos, alignments = zip(*tilings, strict=True)
    return Tiling() if None in halos else Tiling(max(halos), lcm(*alignments))
