"""The hybrid fuzzy cognitive map, and the support vector machines that it is compared with.

All denoise, smooth, and take three features of each 3x3 window. In the map these cause one concept, edge,
through an OWA operator.
"""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray

import sfumato
from sfumato import (
    CognitiveMap,
    FuzzyNetwork,
    Image,
    InputError,
    TrainableDetector,
    about,
    levenberg_marquardt,
    owa,
    owa_weights,
)
from sfumato.datasets import Example
from sfumato_kernels import dispersion
from sfumato_plugins.detectors.learned.classifiers import SVM_PIXELS, SupportVectors
from sfumato_plugins.detectors.learned.predictors import window_maxima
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
            samples.append(
                features_of(self._smoothed(sfumato.images.full_range(image)), 0, len(image))[:, drawn]
            )
            shares.append(window_maxima(boundaries).reshape(len(boundaries), -1)[:, drawn].mean(axis=0))
        features, agreement = np.hstack(samples), np.concatenate(shares)
        if min(np.count_nonzero(agreement > 0), np.count_nonzero(agreement == 0)) < 10 or not features.any():
            raise InputError(
                f"{np.count_nonzero(agreement)} of the {len(agreement):,} pixels drawn are on boundaries, "
                "or the images are blank; check the data, or raise pixels"
            )
        # Drawings are mostly flat, which would put their quantiles at 0.
        varied = features[:, features[0] > 0]
        quantiles = np.quantile(varied, _QUANTILE, axis=1).astype(np.float32) + np.float32(1e-9)
        return {"quantiles": quantiles, **self.learn(_scaled(features, quantiles), agreement, seed)}


def features_of(grey: Image, top: int, bottom: int) -> Features:
    """Variance and entropy come as their square roots, so that all three grow in step with contrast."""
    planes = np.empty((len(NAMES), bottom - top, grey.shape[1]), np.float32)
    dispersion.measure(grey, _BLACK_LEVEL, planes, top, bottom)
    return planes.reshape(len(NAMES), -1)


def _scaled(features: Features, quantiles: NDArray[np.float32]) -> Features:
    """Never quite 1, since a ridge that is cut flat loses its crest."""
    return features / (features + quantiles[:, None])


class Hfcm(FeatureDetector):
    """The map's weights and orness are those with which it best follows a trained fuzzy network."""

    shipped = Path(__file__).with_name("hfcm.npz")

    @cached_property
    def cognitive_map(self) -> CognitiveMap:
        causes, orness = self.learned["causes"], float(self.learned["orness"])
        weights = np.zeros((len(NAMES) + 1,) * 2)
        weights[:-1, -1] = causes
        peak = float(owa(causes, owa_weights(len(NAMES), orness)))
        # The square keeps the order of the pixels, and darkens texture.
        return CognitiveMap(weights, (*NAMES, "edge"), squash=np.square, steepness=1 / peak, orness=orness)

    def decide(self, features: Features) -> NDArray[Any]:
        # Nothing causes the features, so one step reaches the fixed point.
        return self.cognitive_map.step(np.vstack([features, np.zeros_like(features[0])]).T)[:, -1]

    def learn(self, features: Features, agreement: NDArray[np.float64], seed: int) -> dict[str, Any]:
        wanted = FuzzyNetwork.fit(features.T, agreement, terms=3, steps=30, seed=seed).predict(features.T)

        def misfit(point: NDArray[np.float64]) -> NDArray[np.float64]:
            causes, orness = _map_at(point)
            edge = owa(features * causes[:, None], owa_weights(len(NAMES), orness), axis=0)
            # A threshold sees only the order of the pixels, so the map may differ by a smooth curve.
            powers = np.vander(edge, 3)
            return np.asarray(powers @ np.linalg.lstsq(powers, wanted)[0] - wanted)

        best, _ = levenberg_marquardt(misfit, np.zeros(len(NAMES) + 1), steps=20, same_scale=True)
        causes, orness = _map_at(best)
        return {"causes": causes, "orness": np.float64(orness)}


def _map_at(point: NDArray[np.float64]) -> tuple[NDArray[np.float64], float]:
    """Weights in 0.05..1, so that each feature stays a cause, and an orness in 0..1."""
    *causes, orness = 0.5 + 0.5 * np.tanh(point)
    weights = 0.05 + 0.95 * np.array(causes)
    return weights / weights.max(), float(orness)


class PublishedHfcm(Hfcm):
    """The paper's chain: the adaptive bilateral filter alone, with no median before it or blur after it."""

    shipped = Path(__file__).with_name("hfcm-published.npz")

    denoise: Denoising = "bilateral"
    smoothing: Smoothing = 0.0


_CENTRES = 16
_AGREED = 1 / 3


class FeatureSvm(FeatureDetector):
    """The chance that a third of people would draw within a pixel. As in the paper, it does not denoise."""

    shipped = Path(__file__).with_name("feature-svm.npz")

    denoise: Denoising = "none"

    @cached_property
    def _machine(self) -> SupportVectors:
        return SupportVectors(*(self.learned[name] for name in SupportVectors._fields))

    def decide(self, features: Features) -> NDArray[Any]:
        return np.asarray(self._machine.scores(features))

    def learn(self, features: Features, agreement: NDArray[np.float64], seed: int) -> dict[str, Any]:
        labels = agreement >= _AGREED
        if np.count_nonzero(labels) < 10:
            raise InputError(
                "a third of people agree on too few of the pixels drawn; check the truth, or raise pixels"
            )
        chosen = self._chosen(labels, np.random.default_rng(seed))
        return SupportVectors.fit(features[:, chosen], labels[chosen], _CENTRES, seed)._asdict()

    def _chosen(self, labels: NDArray[np.bool_], rng: np.random.Generator) -> NDArray[np.intp]:
        return np.arange(len(labels))


class WeightedFeatureSvm(FeatureSvm):
    """The same, with edges and the rest weighing equally in all."""

    shipped = Path(__file__).with_name("feature-svm-weighted.npz")

    def _chosen(self, labels: NDArray[np.bool_], rng: np.random.Generator) -> NDArray[np.intp]:
        # A sample that is drawn twice counts twice in the loss, as one of weight 2 would.
        return np.concatenate(
            [rng.choice(np.flatnonzero(labels == kind), SVM_PIXELS // 2) for kind in (False, True)]
        )
