"""The blur before a rule base's features. Its weights are whole 256ths, so 8-bit images need only 16 bits."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from sfumato.images.arrays import Image
from sfumato.images.convert import to_float, to_grey
from sfumato.threads import in_bands
from sfumato_kernels.smoothing import smooth, smooth_bytes

if TYPE_CHECKING:
    from sfumato.runtime.graph import OnnxGraph

_WHOLE = 256


class Smoothing:
    def __init__(self, sigma: float) -> None:
        gaussian = np.exp(-0.5 * (np.arange(int(4 * sigma) + 2) / max(sigma, 0.1)) ** 2)
        # Rounding the running sum keeps the total, and puts no error on the centre.
        beyond = np.rint(gaussian[:0:-1].cumsum()[::-1] * (_WHOLE / (2 * gaussian.sum() - 1)))
        weights = [_WHOLE - 2 * beyond[0], *-np.diff(beyond, append=0)]
        self.weights = np.trim_zeros(np.array(weights, np.uint16), "b")
        """From the centre outwards."""
        self.radius = len(self.weights) - 1

    def __call__(self, image: Image, threads: int) -> Image:
        """The blurred grey image, or ``image`` itself if there is no blur."""
        if not self.radius:
            return image
        if image.dtype == np.uint8:
            work = partial(smooth_bytes, image, self.weights, out := np.empty(image.shape[:2], np.uint8))
        else:
            grey, weights = to_float(to_grey(image)), (self.weights / _WHOLE).astype(np.float32)
            work = partial(smooth, grey, 1, weights, out := np.empty_like(grey))
        in_bands(work, 0, len(image), threads)
        return out

    def of_plane(self, plane: NDArray[Any], threads: int) -> NDArray[Any]:
        """One channel, of any strides, in its own numbers."""
        if plane.dtype == np.uint8:
            return self(np.ascontiguousarray(plane), threads)
        values, weights = np.ascontiguousarray(plane, np.float32), (self.weights / _WHOLE).astype(np.float32)
        in_bands(
            partial(smooth, values, 1, weights, out := np.empty_like(values), ceiling=np.inf),
            0,
            len(plane),
            threads,
        )
        return out

    def to_onnx(self, graph: "OnnxGraph", grey: str, whole: bool = True) -> str:
        """From and to grey levels in float32 ``[N, H, W]``. If they are ``whole``, every sum is exact."""
        if not self.radius:
            return grey
        kernel = np.concatenate([self.weights[:0:-1], self.weights]) / np.float32(_WHOLE)
        tensor = graph.op("Unsqueeze", grey, [1])
        for axis, shape in ((2, (1, 1, -1, 1)), (3, (1, 1, 1, -1))):
            padded = graph.op("Pad", tensor, [self.radius] * 2, "", [axis], mode="edge")
            tensor = graph.op("Conv", padded, kernel.reshape(shape), np.array([0.5 * whole], np.float32))
            if whole:
                tensor = graph.op("Floor", tensor)
        return graph.op("Squeeze", tensor, [1])
