"""Canny's detector, with scikit-image's definitions."""

import math
from functools import cached_property, partial
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from sfumato import Detector, Image, UsageError, about, in_bands, to_uint8
from sfumato_kernels import canny


class Canny(Detector):
    """Thin binary edges. Hysteresis follows an edge any distance, so there is no halo and no ONNX form."""

    reads_only_grey = True

    sigma: Annotated[float, about("Deviation of the Gaussian blur, in pixels.", ge=0, le=100)] = 2.5
    low: Annotated[
        float, about("An edge continues where the Sobel magnitude of a 0..1 image reaches this.", ge=0)
    ] = 0.11
    high: Annotated[float, about("An edge starts where that magnitude reaches this.", ge=0)] = 0.21
    soft: Annotated[
        bool, about("Give each edge pixel the highest value of high that would keep it, up to 1.")
    ] = False

    def prepare(self) -> None:
        if self.low > self.high and not self.soft:
            raise UsageError(f"low ({self.low}) must not be above high ({self.high})")

    @cached_property
    def _weights(self) -> NDArray[np.float32]:
        """Out to four deviations, as in SciPy. The kernel takes four distances at a time."""
        radius = int(4 * self.sigma + 0.5)
        gaussian = np.exp(-0.5 * (np.arange(radius + 1) / max(self.sigma, 0.1)) ** 2)
        weights = np.zeros((1, 1 + 4 * max(math.ceil(radius / 4), 1)), np.float32)
        weights[0, : radius + 1] = gaussian / (2 * gaussian.sum() - 1)
        return weights

    def detect_into(self, image: Image, out: NDArray[Any], threads: int = 1, statistics: Any = None) -> None:
        dtype = np.float32 if self.soft else np.uint8
        ridges: NDArray[Any] = out if out.dtype == dtype else np.empty(out.shape, dtype)
        find = partial(canny.find_ridges, image, self._weights, self.low, self.high, ridges)
        in_bands(find, 0, len(image), threads)
        if not self.soft:
            canny.keep_connected(ridges, out)
            return
        canny.raise_to_peaks(ridges)
        if ridges is not out:
            out[...] = to_uint8(ridges)
