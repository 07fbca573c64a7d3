"""Detectors written as one NumPy formula of a pixel's neighbours."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from sfumato.contracts.detector import Detector, Statistics
from sfumato.errors import PluginError
from sfumato.formulas.formula import Value, pixel
from sfumato.formulas.program import PixelProgram, halo_of
from sfumato.images.arrays import Image
from sfumato.threads import in_bands

if TYPE_CHECKING:
    from sfumato.runtime.graph import OnnxGraph


class FormulaDetector(Detector):
    """Implement ``formula``, and get compiled speed, threads, a halo, and ONNX and C forms.

    >>> class Across(FormulaDetector):
    ...     def formula(self, pixel):
    ...         return abs(pixel(0, 1) - pixel(0, -1)) / 255
    >>> sfumato.detect(np.array([[0, 0, 255, 255]], np.uint8), Across())
    array([[0., 1., 1., 0.]], dtype=float32)
    """

    reads_only_grey = True

    def formula(self, pixel: Callable[[int, int], Value]) -> Value:
        """The edge strength, which is then clipped to 0..1. ``pixel(down, right)`` is grey, in 0..255."""
        raise PluginError(f"{type(self).__name__} must define formula(self, pixel)")

    @cached_property
    def _edges(self) -> Value:
        return self.formula(pixel)

    @cached_property
    def _program(self) -> PixelProgram:
        return PixelProgram([self._edges])

    def detect_into(
        self, image: Image, out: NDArray[Any], threads: int = 1, statistics: Statistics | None = None
    ) -> None:
        in_bands(partial(self._program.fill, image, out, []), 0, len(image), threads)

    @property
    def halo(self) -> int:
        return halo_of([self._edges])

    def to_c(self, name: str) -> list[str]:
        """The C definitions of ``NAME_detect`` and of what it needs."""
        from sfumato.detection.c_frames import of_formula

        return of_formula(name, as_edge_strength(self._edges))

    def to_onnx(self, graph: "OnnxGraph", rgb: str) -> str:
        from sfumato.formulas.to_onnx import emit, neighbours

        grey = graph.grey(rgb)
        pixels = neighbours(graph, grey, [self._edges])
        return emit(graph, [as_edge_strength(self._edges)], pixels, grey, np.float32, whole=True)[0]


def as_edge_strength(value: Value) -> Value:
    """Clipped to 0..1, with NaN as 0."""
    return np.where(value > 0, np.minimum(value, 1), 0)
