from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

OPERATIONS: tuple[str, ...]

class Machine:
    def __init__(
        self,
        code: NDArray[np.int32],
        prologue: int,
        constants: NDArray[np.float64],
        tables: Sequence[NDArray[Any]],
        uniform_slots: int,
        slots: int,
        offsets: NDArray[np.int32],
        outputs: NDArray[np.int32],
        itemsize: int,
    ) -> None:
        """``code`` rows are (operation, target, a, b, c, table); the first ``prologue`` run once a call.

        ``offsets`` has a (row, column) for each varying input: where its pixel lies from the centre.
        """

    def run_row(self, inputs: list[float]) -> list[float]:
        """The outputs of a float64 machine for one row, without the cost of arrays."""

    def run_rows(
        self, uniforms: list[float], inputs: list[NDArray[Any]], out: NDArray[Any], start: int, stop: int
    ) -> None:
        """Fill ``out[:, start:stop]``. Each input is contiguous, and has every row or a single value."""

    def run_pixels(
        self, uniforms: list[float], image: NDArray[Any], out: NDArray[Any], top: int, bottom: int
    ) -> None:
        """Fill rows of an edge map from the one output, clipped to 0..1 and with NaN as 0."""

    def run_planes(
        self,
        uniforms: list[float],
        planes: list[tuple[NDArray[Any], float, float]],
        out: NDArray[Any],
        clip: bool,
        memo: NDArray[np.uint16] | None = None,
    ) -> None:
        """Fill ``out`` from ``[H, W]`` arrays of any strides, each read as ``(array - black) * gain``.

        With ``clip`` it is a map as ``run_pixels`` writes it, and without, it has the machine's own type.
        ``memo`` starts as zeros, and keeps the result, to 16 bits, for each combination of bytes that occurs.
        It has ``256 ** len(planes)`` entries, for one to three planes.
        """

    def extremes(
        self, image: NDArray[Any], left: int, right: int, top: int, bottom: int
    ) -> tuple[list[float], list[float]]:
        """Each output's minimum, and each one's maximum, over a region."""
