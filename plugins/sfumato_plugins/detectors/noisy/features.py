"""What hfcm and its baselines share: denoising, smoothing, and three features of each 3x3 window."""

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray

import sfumato
from sfumato import Image, InputError, TrainableDetector, about
from sfumato.datasets import Example
from sfumato_kernels import dispersion
from sfumato_plugins.steps.denoising import (
    EVERYTHING,
    AdaptiveBilateral,
    Counts,
    Denoise,
    Denoiser,
    FuzzyMedian,
    Region,
)
from sfumato_plugins.steps.filters import Blur

Features = NDArray[np.float32]
"""``[3, pixels]``, in the order of ``NAMES``."""
NAMES = ("variance", "entropy", "gradient")

Denoising = Annotated[
    Literal["auto", "median", "bilateral", "none"],
    about("auto is the step denoise; the others are fuzzy-median or adaptive-bilateral alone."),
]
Smoothing = Annotated[float, about("Deviation of the blur before the features, in pixels.", ge=0, le=100)]

_DENOISERS = {"auto": Denoise, "median": FuzzyMedian, "bilateral": AdaptiveBilateral}
# Entropy depends on ratios of grey levels, which near black are all noise.
_BLACK_LEVEL = 16
_QUANTILE = 0.9
_PIXELS_IN_CACHE = 2**15


class FeatureDetector(TrainableDetector):
    """Implement ``learn`` and ``decide``. Both see each feature f as ``f / (f + its training quantile)``."""

    colour = True  # Noise in one channel is an impulse only until the channels are mixed.
    adjustable = ("denoise", "smoothing")

    denoise: Denoising = "auto"
    smoothing: Smoothing = 2.5
    pixels: Annotated[int, about("How many are drawn to learn from.", ge=100, le=2_000_000)] = 100_000

    def learn(self, features: Features, agreement: NDArray[np.float64], seed: int) -> dict[str, Any]:
        """``agreement`` is the share of people who drew within a pixel of each sample."""
        raise NotImplementedError

    def decide(self, features: Features) -> NDArray[Any]:
        raise NotImplementedError

    def prepare(self) -> None:
        if not self.is_trained:
            return
        try:
            quantiles = self.learned["quantiles"]
            if (quantiles > 0).all() and np.isfinite(
                self.decide(_scaled(np.ones((3, 1), np.float32), quantiles))
            ):
                return
        except (LookupError, ValueError, TypeError):
            pass
        raise InputError(f"{self.weights} does not hold what this detector learns; train it again")

    @cached_property
    def _denoiser(self) -> Denoiser | None:
        return None if self.denoise == "none" else _DENOISERS[self.denoise]()

    @cached_property
    def _blur(self) -> Blur:
        return Blur(sigma=self.smoothing)

    @property
    def halo(self) -> int:
        return ((self._denoiser and self._denoiser.halo) or 0) + self._blur.halo + 1

    def measure(self, tile: Image, region: Region, threads: int = 1) -> Counts | None:
        return self._denoiser.measure(tile, region, threads) if self._denoiser else None

    def merge(self, first: Counts, second: Counts) -> Counts:
        return first + second

    def _smoothed(self, image: Image, threads: int = 1, statistics: Counts | None = None) -> Image:
        if self._denoiser:
            counts = self.measure(image, EVERYTHING, threads) if statistics is None else statistics
            image = self._denoiser.apply(image, statistics=counts, threads=threads)
        return self._blur.apply(sfumato.to_float(sfumato.to_grey(image)), threads=threads)

    def detect_into(
        self, image: Image, out: NDArray[Any], threads: int = 1, statistics: Counts | None = None
    ) -> None:
        quantiles, grey = self.learned["quantiles"], self._smoothed(image, threads, statistics)
        rows = max(_PIXELS_IN_CACHE // grey.shape[1], 4)

        def fill(first: int, last: int) -> None:
            for top in range(first, last, rows):
                bottom = min(top + rows, last)
                edges = self.decide(_scaled(features_of(grey, top, bottom), quantiles))
                edges = np.clip(edges, 0, 1, dtype=np.float32).reshape(bottom - top, -1)
                out[top:bottom] = sfumato.to_uint8(edges) if out.dtype == np.uint8 else edges

        sfumato.in_bands(fill, 0, len(grey), threads)

    def fit(self, examples: Sequence[Example], seed: int) -> dict[str, Any]:
        rng, each = np.random.default_rng(seed), -(-self.pixels // len(examples))
        samples, shares = [], []
        for _, image, boundaries in examples:
            drawn = rng.choice(boundaries[0].size, min(each, boundaries[0].size), replace=False)
            samples.append(features_of(self._smoothed(sfumato.full_range(image)), 0, len(image))[:, drawn])
            shares.append(sfumato.dilated(boundaries).reshape(len(boundaries), -1)[:, drawn].mean(axis=0))
        features, agreement = np.hstack(samples), np.concatenate(shares)
        if min(np.count_nonzero(agreement > 0), np.count_nonzero(agreement == 0)) < 10 or not features.any():
            raise InputError(
                f"{np.count_nonzero(agreement)} of the {len(agreement):,} pixels drawn are on boundaries, "
                "or the images are blank; check the data, or raise pixels"
            )
        # Drawings are mostly flat, which would put their quantiles at 0.
        quantiles = np.quantile(features[:, features[0] > 0], _QUANTILE, axis=1).astype(
            np.float32
        ) + np.float32(1e-9)
        return {"quantiles": quantiles, **self.learn(_scaled(features, quantiles), agreement, seed)}


def features_of(grey: Image, top: int, bottom: int) -> Features:
    """Variance and entropy come as their square roots, so that all three grow in step with contrast."""
    planes = np.empty((len(NAMES), bottom - top, grey.shape[1]), np.float32)
    dispersion.measure(grey, _BLACK_LEVEL, planes, top, bottom)
    return planes.reshape(len(NAMES), -1)


def _scaled(features: Features, quantiles: NDArray[np.float32]) -> Features:
    """Never quite 1, since a ridge that is cut flat loses its crest."""
    return features / (features + quantiles[:, None])
