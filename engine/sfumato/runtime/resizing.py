"""An antialiased bilinear resize as matrix products.

Several runtimes load ONNX's own ``Resize`` and pass over its ``antialias``, which gives another picture.
"""

import numpy as np
from numpy.typing import NDArray

from sfumato.runtime.graph import OnnxGraph

# A band of the result needs only a band of the image, which spares most of the products with 0.
_BANDS = 6


def resize_weights(graph: OnnxGraph, length: str, size: int) -> str:
    """``[size, length]``: the share of each old place in each new one. The borders are Pillow's."""
    real = np.float32
    length = graph.cast(length, real)
    scale = graph.op("Div", length, real(size))
    centres = graph.op("Mul", np.arange(size, dtype=real)[:, np.newaxis] + real(0.5), scale)
    places = graph.op("Add", graph.op("Range", real(0), length, real(1)), real(0.5))
    apart = graph.op("Abs", graph.op("Sub", places, centres))
    weights = graph.op("Relu", graph.op("Sub", graph.op("Max", scale, real(1)), apart))
    return graph.op("Div", weights, graph.op("ReduceSum", weights, [1]))


def resized(graph: OnnxGraph, rgb: str, size: int) -> str:
    """From uint8 ``[N, H, W, 3]`` to uint8 ``[N, size, size, 3]``. An image of that size costs nothing."""
    height, width = (graph.op("Gather", graph.op("Shape", rgb), np.int64(axis)) for axis in (1, 2))
    fits = graph.op("And", *(graph.op("Equal", side, np.int64(size)) for side in (height, width)))
    same, other = OnnxGraph(graph), OnnxGraph(graph)
    for body, result in ((same, rgb), (other, _resampled(other, rgb, height, width, size))):
        body.output(body.new_name("resized"), result, np.uint8, [None] * 4)
    pixels = graph.op("If", fits, then_branch=same.to_graph("same"), else_branch=other.to_graph("other"))
    # This only tells the optimiser the shape.
    return graph.op("Reshape", pixels, [-1, size, size, 3])


def _resampled(graph: OnnxGraph, rgb: str, height: str, width: str, size: int) -> str:
    limits = np.unique(size * np.arange(_BANDS + 1) // _BANDS)

    def split(tensor: str, lengths: NDArray[np.int64]) -> list[str]:
        # OpenCV takes another axis by default.
        return graph.op_with_outputs(len(lengths), "Split", tensor, lengths, axis=0)

    def old_rows(new_rows: NDArray[np.int64], margin: int) -> list[str]:
        rows = graph.op("Div", graph.op("Mul", height, new_rows), np.int64(size))
        rows = graph.op("Min", graph.op("Max", graph.op("Add", rows, np.int64(margin)), np.int64(0)), height)
        return split(rows, np.ones_like(new_rows))

    lines, bands = graph.op("Reshape", rgb, [0, 0, -1]), []
    firsts, lasts = old_rows(limits[:-1] - 1, -1), old_rows(limits[1:] + 1, 2)
    weights = split(resize_weights(graph, height, size), np.diff(limits))
    for shares, first, last in zip(weights, firsts, lasts, strict=True):
        part = graph.cast(graph.op("Slice", lines, first, last, [1]), np.float32)
        bands.append(graph.op("MatMul", graph.op("Slice", shares, first, last, [1]), part))
    short = graph.op("Reshape", graph.op("Concat", *bands, axis=1), [0, size, -1, 3])
    across = graph.op("Transpose", resize_weights(graph, width, size), perm=[1, 0])
    planes = graph.op("MatMul", graph.op("Transpose", short, perm=[0, 3, 1, 2]), across)
    # A little over a half, so that the order of a runtime's sums does not decide an exact tie.
    rounded = graph.cast(graph.op("Floor", graph.op("Add", planes, np.float32(0.501))), np.uint8)
    return graph.op("Transpose", rounded, perm=[0, 2, 3, 1])
