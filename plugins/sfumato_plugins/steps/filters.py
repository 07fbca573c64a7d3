"""Filters that keep an image's size and type."""

from functools import cached_property, partial
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

import sfumato
from sfumato import Image, ImageStep, InputError, OnnxGraph, OnnxImage, about
from sfumato_kernels.smoothing import smooth


class Grey(ImageStep):
    """The weights are those of Pillow's ``L`` mode."""

    def apply(self, image: Image) -> Image:
        return sfumato.to_grey(image)

    @property
    def halo(self) -> int:
        return 0

    def to_onnx(self, graph: OnnxGraph, image: OnnxImage) -> OnnxImage:
        return image.grey(graph)


class Blur(ImageStep):
    """The kernel reaches four deviations, and the border is repeated, as in SciPy's mode "nearest"."""

    sigma: Annotated[float, about("Deviation of the Gaussian, in pixels.", ge=0, le=200)] = 1.0

    @property
    def halo(self) -> int:
        return int(4 * self.sigma + 0.5)

    @cached_property
    def _weights(self) -> NDArray[np.float32]:
        """From the centre outwards."""
        weights = np.exp(-0.5 * (np.arange(self.halo + 1) / (self.sigma if self.halo else 1)) ** 2)
        return np.asarray(weights / (2 * weights.sum() - weights[0]), np.float32)

    def apply(self, image: Image, *, threads: int = 1) -> Image:
        if sfumato.images.is_labels(image):
            raise InputError("a blur would blend the numbers of a label image; threshold makes a mask of it")
        result, rows = np.empty_like(image), len(image)
        channels = image.shape[2] if image.ndim == 3 else 1
        ceiling = np.inf if sfumato.images.has_own_units(image) else 1
        work = partial(smooth, image.reshape(rows, -1), channels, self._weights, result.reshape(rows, -1))
        sfumato.in_bands(partial(work, ceiling=ceiling), 0, rows, threads)
        return result

    def to_onnx(self, graph: OnnxGraph, image: OnnxImage) -> OnnxImage:
        # The kernel's own sums in its own order, since a Conv would round some pixels the other way.
        halo, tensor = self.halo, image.tensor
        for axis in (1, 2):
            padded = graph.op("Pad", tensor, [halo, halo], "", [axis], mode="edge")
            total = graph.op("Mul", tensor, self._weights[0])
            for k in range(1, halo + 1):
                pair = (graph.op("Slice", padded, [halo + d], [d - halo or 2**62], [axis]) for d in (-k, k))
                total = graph.op("Add", total, graph.op("Mul", graph.op("Add", *pair), self._weights[k]))
            tensor = total
        if image.eight_bit:
            return image._replace(tensor=graph.op("Floor", graph.op("Add", tensor, np.float32(0.5))))
        return image._replace(tensor=graph.op("Min", tensor, np.float32(1)))
