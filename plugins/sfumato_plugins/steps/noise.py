"""Seeded noise. Each image gets its own draws, from the seed, its name and its pixels."""

import hashlib
import os
import zlib
from collections.abc import Callable
from functools import cache, partial
from statistics import NormalDist
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from sfumato import Image, ImageStep, about, in_bands
from sfumato_kernels.noise import perturb, scatter


class _Noise(ImageStep):
    """A band of rows knows neither its place nor the other pixels, so there is no halo."""

    needs_full_range = True

    per_channel: Annotated[bool, about("Draw for each channel by itself, not once for a pixel.")] = True
    seed: Annotated[int, about("The same seed repeats an image's noise.", ge=0)] = 0

    @property
    def any_channels(self) -> bool:
        return self.per_channel

    def _kernel(self, rows: NDArray[Any], key: int, shared: bool) -> Callable[..., None]:
        raise NotImplementedError

    def apply(self, image: Image, *, name: str = "", threads: int = 1) -> Image:
        # The name parts copies of one picture, and the pixels part arrays and pages, which have no name.
        name = name.replace(os.sep, "/")  # the same noise on every system
        identity = os.fsencode(f"{type(self).__name__} {self.seed} {zlib.crc32(image.data)} {name}")
        key = int.from_bytes(hashlib.sha256(identity).digest()[:8])
        result, height = np.empty_like(image), len(image)
        kernel = self._kernel(image.reshape(height, -1), key, image.ndim == 3 and not self.per_channel)
        in_bands(partial(kernel, result.reshape(height, -1)), 0, height, threads)
        return result


class SaltAndPepper(_Noise):
    """Turns samples black or white."""

    density: Annotated[float, about("The share that is hit.", ge=0, le=1)] = 0.1
    salt: Annotated[float, about("The share of those that turn white.", ge=0, le=1)] = 0.5

    def _kernel(self, rows: NDArray[Any], key: int, shared: bool) -> Callable[..., None]:
        return partial(scatter, rows, key, shared, self.density * (1 - self.salt), self.density * self.salt)


class GaussianNoise(_Noise):
    """Adds a normal draw, and clips."""

    sigma: Annotated[float, about("Its deviation in grey levels of 0..255, for any type.", ge=0, le=1000)] = (
        10
    )

    def _kernel(self, rows: NDArray[Any], key: int, shared: bool) -> Callable[..., None]:
        return partial(perturb, rows, key, shared, _normal_quantiles(), self.sigma / 255, 0)


class Speckle(_Noise):
    """Multiplies by a normal draw about 1, and clips."""

    sigma: Annotated[float, about("Its deviation, as a share of each sample's value.", ge=0, le=10)] = 0.2

    def _kernel(self, rows: NDArray[Any], key: int, shared: bool) -> Callable[..., None]:
        return partial(perturb, rows, key, shared, _normal_quantiles(), 0, self.sigma)


@cache
def _normal_quantiles() -> NDArray[np.float32]:
    return np.fromiter(map(NormalDist().inv_cdf, ((np.arange(2**16) + 0.5) / 2**16).tolist()), np.float32)
