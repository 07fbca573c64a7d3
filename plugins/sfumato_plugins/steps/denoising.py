"""How noisy an image is, from counts that add up over its tiles, and the filters that those counts set."""

import math
from functools import cached_property, partial
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from sfumato import (
    Image,
    ImageStep,
    OnnxGraph,
    OnnxImage,
    RowStep,
    UsageError,
    about,
    in_bands,
    missing_pixels,
)
from sfumato_kernels import bilateral, impulses
from sfumato_plugins.steps.denoising_onnx import (
    BINS,
    Switches,
    Tensor,
    for_each,
    impulse_counts,
    replaced,
    roughness_bin,
    smoothed,
)

Counts = NDArray[np.float64]
Region = tuple[slice, slice]

ISOLATION = 32
"""How many grey levels an impulse must be from each of its neighbours to be counted."""
IMPULSE_COUNTS = 12
"""How many numbers ``count_impulses`` gives."""

_FEWEST_PLACES = 100
_LEAST_AREA = 0.2
_FEWEST_PAIRS = 8
_FEWEST_DOTS = 30
_MOST_IMPULSES = 0.85
_DENSER = 1.5
# Texture only adds to roughness, so the smoother segments tell the noise.
_QUANTILE = 0.25
# That quantile on noise of deviation 1: the mean of |N(0, 6)|, times a factor found by simulation.
_ROUGHNESS_OF_NOISE = 6 * math.sqrt(2 / math.pi) * 0.87


def grey_level(image: Image) -> float:
    """1/255 of white, in the image's own units."""
    return (1 if image.dtype == np.float32 else np.iinfo(image.dtype).max) / 255


def levels(image: Image, tolerance: float) -> dict[str, float]:
    """Where white starts, and what is within ``tolerance`` grey levels of black and of white."""
    unit = grey_level(image)
    # 8-bit white that was shifted into 16 bits is 65280.
    white = 255 if image.dtype == np.uint8 else (254.007 if image.dtype == np.float32 else 65280 / 257) * unit
    return {"white": white, "dark": tolerance * unit, "light": min(white, (255 - tolerance) * unit)}


def count_impulses(tile: Image, region: Region, threads: int) -> Counts:
    return _summed(impulses.count, tile, region, threads, levels(tile, ISOLATION))


def impulse_rates(counts: Counts) -> tuple[float, float]:
    """The shares of pepper and of salt.

    They are counted only where no neighbour is like them. That choice does not depend on the sample itself,
    so it is unbiased, and it leaves out the picture's own black and white.
    """
    (hits, wide_hits), (places, wide_places) = counts[:8].reshape(2, 2, 2).transpose(2, 0, 1)
    rates = hits / np.maximum(places, 1)
    # Noise is as common well away from anything like it. The dots and stems of small print are not.
    rarer = (wide_hits + 3 * np.sqrt(wide_hits) + 5) < wide_places * rates / 2
    rates = np.where(rarer, wide_hits / np.maximum(wide_places, 1), rates)
    # A white page has no places for salt but the holes in its letters and those ringed by pepper, where the
    # page itself passes for salt.
    areas = places / np.maximum(1 - rates, 0.1) ** 8
    if (
        places.min() < _FEWEST_PLACES
        or areas.min() < _LEAST_AREA * areas.max()
        or rates.sum() > _MOST_IMPULSES
    ):
        rates[:] = rates[places.argmax()]
    return float(rates[0]), float(rates[1])


def densest_rate(counts: Counts) -> float:
    """The share of the commoner kind of impulse, in the part of the image that has the noise."""
    overall, (hits, places) = max(impulse_rates(counts)), counts[8:].reshape(2, 2).T
    # Close to an impulse of the other kind we are within that part, however small it is.
    local = float(hits.sum() / places.sum()) if hits.min() >= _FEWEST_PAIRS else 0
    return local if local > _DENSER * overall else overall


def dot_rate(counts: Counts) -> float:
    """The share of samples that are black or white and like no neighbour, be they noise or not; 0 if few."""
    hits, places = counts[:4].reshape(2, 2).sum(axis=0)
    return float(hits / places) if hits >= _FEWEST_DOTS else 0.0


def count_roughness(tile: Image, region: Region, threads: int) -> Counts:
    return _summed(bilateral.roughness, tile, region, threads)


def noise_deviation(counts: Counts) -> float:
    """Of white noise, in grey levels of 0..255."""
    unclipped, clipped = counts.reshape(2, -1)
    # Clipping hides noise, so those segments count only if there is little else.
    running = np.cumsum(unclipped if 9 * unclipped.sum() > clipped.sum() else unclipped + clipped)
    return _deviation_in(int(np.searchsorted(running, _QUANTILE * running[-1])))


def _deviation_in(roughness_bin: int) -> float:
    octave, step = divmod(roughness_bin, 32)
    return 2.0**octave * (1 + (step + 0.5) / 32) / 257 / _ROUGHNESS_OF_NOISE if octave else 0.0


def _summed(kernel: Any, tile: Image, region: Region, threads: int, *settings: Any) -> Counts:
    (top, bottom, _), (left, right, _) = (
        part.indices(size) for part, size in zip(region, tile.shape, strict=False)
    )
    work = partial(kernel, tile.reshape(len(tile), -1), 3 if tile.ndim == 3 else 1, *settings, left, right)
    return np.asarray(np.sum(in_bands(work, top, bottom, threads), axis=0, dtype=np.float64).ravel())


EVERYTHING = (slice(None), slice(None))

_LONGEST_RUN = 15
_FARTHEST = 7
_PRINT = 127
# Below this share of salt or of pepper an image is clean, and only a sample like no neighbour is replaced.
_CLEAN = 5e-4
# Below this, three samples close together are seldom chance, so curves and small print can be kept.
_SPARSE = 4e-3
# Below this deviation, in grey levels, what is measured is mostly the picture's own texture.
_FAINT = 3


class Denoiser(ImageStep):
    needs_full_range = True

    @property
    def any_channels(self) -> bool:
        return False

    def apply(self, image: Image, *, statistics: Counts | None = None, threads: int = 1) -> Image:
        raise NotImplementedError

    def merge(self, first: Counts, second: Counts) -> Counts:
        return first + second


class FuzzyMedian(Denoiser):
    """Replaces black and white samples that are not part of a line or region. Each channel is by itself."""

    density: Annotated[
        Annotated[float, msgspec.Meta(ge=0, le=1)] | None,
        about("The share of salt and pepper. Default: estimated from each image."),
    ] = None
    low: Annotated[
        float, about("A sample within so many grey levels (0..255) of every neighbour is kept.", ge=0, le=255)
    ] = 10
    high: Annotated[float, about("One this far from some neighbour is wholly replaced.", gt=0, le=255)] = 30
    refine: Annotated[bool, about("Interpolate afresh among the medians, which is more accurate.")] = True

    def prepare(self) -> None:
        if self.low >= self.high:
            raise UsageError(f"low ({self.low:g}) must be below high ({self.high:g})")

    @property
    def halo(self) -> int:
        return _FARTHEST + _LONGEST_RUN + 6  # Three for interpolation, and three around a stroke.

    def measure(self, tile: Image, region: Region, threads: int = 1) -> Counts | None:
        return count_impulses(tile, region, threads) if self.density is None else None

    def apply(self, image: Image, *, statistics: Counts | None = None, threads: int = 1) -> Image:
        rate = (self.density or 0) / 2 if statistics is None else densest_rate(statistics)
        judged = _judged(rate)
        # A clean image with many dots is print, in which a mid-grey neighbour may be the rest of a stem.
        is_print = statistics is not None and dot_rate(statistics) > _CLEAN
        settings = {
            "levels": levels(image, 0 if judged.noisy else _PRINT if is_print else ISOLATION),
            "shapes": judged._asdict(),
            "reach": judged.reach,
            "doubtful": self.low * grey_level(image),
            "certain": self.high * grey_level(image),
            "refine": self.refine,
        }
        result = np.empty_like(image)
        in_bands(partial(impulses.replace, image, settings, result), 0, len(image), threads)
        return result

    def to_onnx(self, graph: OnnxGraph, image: OnnxImage) -> OnnxImage | None:
        if not image.eight_bit:
            return None
        return image._replace(tensor=self.in_onnx(Tensor(graph, image.tensor), image.channels)[0].name)

    def in_onnx(self, images: Tensor, channels: int) -> list[Tensor]:
        """The filtered images, and the rate of each."""
        rates = _changes(0, 1)
        table = np.array([_judged(rate) for rate in (0, *rates)], np.int64)

        def filtered(image: Tensor) -> list[Tensor]:
            rate, dots = image.like((self.density or 0) / 2, np.float64), image.like(0, np.float64)
            if self.density is None:
                rate, dots = _rates_in_onnx(impulse_counts(image, channels, ISOLATION))
            row = image.like(table, np.int64)[(~(rate < rates)).to(np.int64).total()]
            noisy, *others = (row[place] for place in range(table.shape[1]))
            tolerance = (dots > _CLEAN).choose(row.like(_PRINT), ISOLATION) * (row.like(1) - noisy)
            switches = Switches(tolerance, *others)
            return [replaced(image, channels, switches, _FARTHEST, self.low, self.high, self.refine)[0], rate]

        return for_each(images, filtered)


class _Judged(NamedTuple):
    """What follows from the share of the commoner kind of impulse."""

    noisy: bool
    run: int
    agreeing: int
    bent: bool
    stroke: int
    reach: int


def _judged(rate: float) -> _Judged:
    # The window grows beyond 7x7 only if that would too often hold nothing but noise.
    reach = next((r for r in range(3, _FARTHEST) if (2 * rate) ** (2 * r + 1) ** 2 < 1e-5), _FARTHEST)
    return _Judged(
        rate >= _CLEAN, *_telling_run(rate), _CLEAN <= rate < _SPARSE, _telling_stroke(rate), reach
    )


def _changes(low: float, high: float) -> list[float]:
    """The least rate of each judgement after that of ``low``. None of them comes back."""
    if _judged(low) == _judged(high):
        return []
    middle = (low + high) / 2
    return [*_changes(low, middle), *_changes(middle, high)] if low < middle < high else [high]


def _rates_in_onnx(counts: list[Tensor]) -> tuple[Tensor, Tensor]:
    """``densest_rate`` and ``dot_rate``."""
    rates, areas = [], []
    for hits, places, wide_hits, wide_places in (counts[0:2] + counts[4:6], counts[2:4] + counts[6:8]):
        rate = hits / places.most(1)
        rarer = wide_hits + wide_hits.op("Sqrt") * 3 + 5 < wide_places * rate / 2
        rates.append(rarer.choose(wide_hits / wide_places.most(1), rate))
        areas.append(places / (rate.like(1) - rates[-1]).most(0.1).op("Pow", np.float64(8)))
    few = counts[1].least(counts[3]) < _FEWEST_PLACES
    lopsided = (
        few
        | (areas[0].least(areas[1]) < areas[0].most(areas[1]) * _LEAST_AREA)
        | (rates[0] + rates[1] > _MOST_IMPULSES)
    )
    overall = lopsided.choose((counts[3] > counts[1]).choose(rates[1], rates[0]), rates[0].most(rates[1]))
    local = (counts[8] + counts[10]) / (counts[9] + counts[11]).most(1)
    denser = ~(counts[8].least(counts[10]) < _FEWEST_PAIRS) & (local > overall * _DENSER)
    dots = counts[0] + counts[2]
    return denser.choose(local, overall), (~(dots < _FEWEST_DOTS)).choose(
        dots / (counts[1] + counts[3]).most(1), 0
    )


def _telling_run(rate: float) -> tuple[int, int]:
    """The shortest run that chance seldom makes, and how many of it must agree; 0 if there is none."""
    if rate < _CLEAN:
        return 2, 2
    for agreeing in range(3, _LONGEST_RUN):
        # Four directions, the sample's place in the run, and the place of one sample that may disagree.
        chance = 4 * agreeing**2 * rate ** (agreeing - 1)
        if chance < 1e-4:
            return agreeing + (agreeing > 4), agreeing
    return (_LONGEST_RUN, _LONGEST_RUN - 1) if chance < 2e-3 else (0, 0)


def _telling_stroke(rate: float) -> int:
    """The fewest joined samples, in any shape, that chance seldom makes; 0 if too many, or none is needed."""
    # There are about 6.5 times as many shapes with each sample more.
    lengths = (length for length in range(4, _LONGEST_RUN + 1) if (6.5 * rate) ** (length - 1) < 2e-5)
    return next(lengths, 0) if rate >= _SPARSE else 0


class AdaptiveBilateral(Denoiser):
    """A bilateral filter whose range deviation is ``k * noise**2 / (the 3x3 window's deviation + 1)``."""

    noise: Annotated[
        Annotated[float, msgspec.Meta(ge=0, le=1000)] | None,
        about("Its deviation in grey levels of 0..255, for any type. Default: estimated from each image."),
    ] = None
    k: Annotated[float, about("More smooths more.", ge=0, le=1000)] = 3.25
    radius: Annotated[int, about("Of the round window, in pixels; 3 is OpenCV's d=7.", ge=1, le=30)] = 3
    sigma: Annotated[float, about("The spatial deviation, in pixels.", ge=0.1, le=1000)] = 1.8

    @property
    def halo(self) -> int:
        return self.radius

    def measure(self, tile: Image, region: Region, threads: int = 1) -> Counts | None:
        return count_roughness(tile, region, threads) if self.noise is None else None

    def apply(self, image: Image, *, statistics: Counts | None = None, threads: int = 1) -> Image:
        noise = self.noise or 0 if statistics is None else noise_deviation(statistics)
        if not (spread := self._spread(noise, image.ndim == 3)):
            return image
        unit, result = grey_level(image), np.empty_like(image)
        settings = {"radius": self.radius, "spatial": self.sigma, "spread": spread * unit**2, "epsilon": unit}
        in_bands(partial(bilateral.smooth, image, settings, result), 0, len(image), threads)
        return result

    def _spread(self, noise: float, colour: bool) -> float:
        # Three channels tell edges from noise more surely than one, so the range can be narrower.
        spread = self.k * noise**2 * (0.7 if colour else 1)
        return spread if spread >= 1e-4 else 0

    def to_onnx(self, graph: OnnxGraph, image: OnnxImage) -> OnnxImage | None:
        if not image.eight_bit:
            return None
        images = Tensor(graph, image.tensor)
        if self.noise is None:
            deviations, choice = (
                list(map(_deviation_in, range(BINS))),
                roughness_bin(images, image.channels, _QUANTILE),
            )
        else:
            deviations, choice = [self.noise], images.like([0], np.int64)
        return image._replace(tensor=self.in_onnx(images, image.channels, deviations, choice).name)

    def in_onnx(self, images: Tensor, channels: int, deviations: list[float], choice: Tensor) -> Tensor:
        """``choice`` is each image's place among the ``deviations``."""
        spreads = np.array([self._spread(noise, channels == 3) for noise in deviations])
        return smoothed(images, channels, self.radius, self.sigma, spreads, choice)


class Denoise(Denoiser):
    """fuzzy-median and then, if a deviation of over 3 grey levels remains, adaptive-bilateral."""

    @cached_property
    def _filters(self) -> tuple[FuzzyMedian, AdaptiveBilateral]:
        return FuzzyMedian(), AdaptiveBilateral()

    @property
    def halo(self) -> int:
        return sum(step.halo for step in self._filters)

    def measure(self, tile: Image, region: Region, threads: int = 1) -> Counts:
        # A tile cannot know the whole image's density yet, so this median assumes one.
        rest = FuzzyMedian(density=0.5).apply(tile, threads=threads)
        roughness = (count_roughness(image, region, threads) for image in (tile, rest))
        return np.concatenate([count_impulses(tile, region, threads), *roughness])

    def apply(self, image: Image, *, statistics: Counts | None = None, threads: int = 1) -> Image:
        counts = self.measure(image, EVERYTHING, threads) if statistics is None else statistics
        (median, smoother), (hits, roughness) = self._filters, _parted(counts)
        image = median.apply(image, statistics=hits, threads=threads)
        if noise_deviation(roughness) <= _FAINT:
            return image
        return smoother.apply(image, statistics=roughness, threads=threads)

    def to_onnx(self, graph: OnnxGraph, image: OnnxImage) -> OnnxImage | None:
        if not image.eight_bit:
            return None
        (median, smoother), images, channels = self._filters, Tensor(graph, image.tensor), image.channels
        (result, rates), (rest, _) = (
            one.in_onnx(images, channels) for one in (median, FuzzyMedian(density=0.5))
        )
        measured = (rates < _SPARSE).shaped([-1, 1, 1, 1]).choose(images, rest)
        deviations = [noise if noise > _FAINT else 0 for noise in map(_deviation_in, range(BINS))]
        choice = roughness_bin(measured, channels, _QUANTILE)
        return image._replace(tensor=smoother.in_onnx(result, channels, deviations, choice).name)


def _parted(counts: Counts) -> tuple[Counts, Counts]:
    """Of what ``Denoise`` measures, the counts of impulses, and the roughness of the rest of the noise."""
    hits, (before, after) = counts[:IMPULSE_COUNTS], counts[IMPULSE_COUNTS:].reshape(2, -1)
    # The median also smooths grain that was clipped to black or white, so it is heeded only where it must be.
    return hits, before if densest_rate(hits) < _SPARSE else after


class EstimateNoise(RowStep):
    """Columns: salt, pepper and their sum, impulses; and deviation, of the rest, in grey levels of 0..255."""

    def row(self, image: Image, *, threads: int = 1) -> dict[str, Any]:
        seen = Denoise().as_seen(image, missing_pixels(image))
        hits, roughness = _parted(Denoise().measure(seen, EVERYTHING, threads))
        pepper, salt = impulse_rates(hits)
        deviation = noise_deviation(roughness)
        return {"impulses": min(salt + pepper, 1.0), "salt": salt, "pepper": pepper, "deviation": deviation}
