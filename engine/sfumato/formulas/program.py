"""Compiled formulas, ready to run over arrays or over pixels."""

import math
from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from sfumato.formulas.assembler import assemble
from sfumato.formulas.formula import Value, as_formula, in_order
from sfumato.images.arrays import Image
from sfumato.threads import in_bands, thread_count

Extremes = tuple[list[float], list[float]]


class RowProgram:
    def __init__(
        self, outputs: Sequence[Value], inputs: Sequence[Hashable], dtype: DTypeLike = np.float64
    ) -> None:
        self._dtype = np.dtype(dtype)
        self._count = len(outputs)
        self._machine = assemble(outputs, inputs, (), self._dtype)

    def one_row(self, inputs: list[float]) -> list[float]:
        return self._machine.run_row(inputs)

    def __call__(self, inputs: Sequence[ArrayLike], threads: int | None = 1) -> NDArray[Any]:
        """The outputs, stacked on a new first axis, for inputs that broadcast together."""
        arrays = [np.asarray(values, self._dtype) for values in inputs]
        shapes = {array.shape for array in arrays}
        shape = shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
        rows = math.prod(shape)
        out = np.empty((self._count, rows), self._dtype)
        if rows:
            columns = [(a if a.size in (1, rows) else np.broadcast_to(a, shape)).ravel() for a in arrays]
            # A row of a rule base costs about as much as ten pixels.
            in_bands(
                partial(self._machine.run_rows, [], columns, out), 0, rows, thread_count(threads, 10 * rows)
            )
        return out.reshape(self._count, *shape)


class PixelProgram:
    def __init__(
        self, outputs: Sequence[Value], uniforms: Sequence[Hashable] = (), dtype: DTypeLike = np.float32
    ) -> None:
        offsets = pixel_offsets(outputs)
        self._machine = assemble(outputs, offsets, uniforms, np.dtype(dtype))

    def fill(self, image: Image, out: NDArray[Any], uniforms: list[float], top: int, bottom: int) -> None:
        """Write the one output to rows of an edge map: clipped to 0..1, with NaN as 0."""
        self._machine.run_pixels(uniforms, image, out, top, bottom)

    def extremes(self, image: Image, left: int, right: int, top: int, bottom: int) -> Extremes:
        """Each output's minimum, and each one's maximum, over a region."""
        return self._machine.extremes(image, left, right, top, bottom)


def pixel_offsets(outputs: Sequence[Value]) -> list[tuple[int, int]]:
    nodes = in_order([as_formula(output) for output in outputs])
    return sorted({node.detail for node in nodes if node.operation == "varying"})


def halo_of(outputs: Sequence[Value]) -> int:
    return max((abs(distance) for offset in pixel_offsets(outputs) for distance in offset), default=0)
