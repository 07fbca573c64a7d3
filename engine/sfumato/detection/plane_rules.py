"""Running a rule base on colours, channels, local statistics and several images.

Where three bytes decide a pixel's result, it is inferred once for each colour that occurs, and remembered.
"""

from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sfumato.contracts.tileable import Statistics
from sfumato.detection.response import Response, Span
from sfumato.detection.smoothing import Smoothing
from sfumato.errors import InputError, UsageError
from sfumato.formulas.formula import Formula, Value, substitute, uniform
from sfumato.formulas.planes import Channel, PlaneProgram, Samples, bands, channels_in, planes_of, reach
from sfumato.fuzzy.binding import plain
from sfumato.fuzzy.parts import Input
from sfumato.images.arrays import Image
from sfumato.images.channels import RGB, channel_names, chosen_channels
from sfumato.images.convert import GREY_WEIGHTS, to_grey
from sfumato.images.facts import SIGNED_ZERO, facts_of
from sfumato.images.levels import has_own_units, levels_of, with_levels
from sfumato.images.no_data import filled, missing_pixels
from sfumato.threads import in_bands

if TYPE_CHECKING:
    from sfumato.runtime.graph import OnnxGraph, OnnxImage

Channels = Mapping[Channel, Samples]

_LARGE_IMAGE = 500_000
BLACK_TO_WHITE = ((0, 1), (0, 100), (0, 255))


class Layout(NamedTuple):
    """What binding must know of an image."""

    channels: tuple[str, ...]
    in_bytes: bool
    own_units: bool = False
    """Whether it holds floats outside 0..1."""
    reaches_255: bool = False

    @classmethod
    def of(cls, image: Image) -> "Layout":
        """Of an image from ``as_read``."""
        corner = _corner(image)
        return cls(
            channel_names(image), image.itemsize == 1, has_own_units(corner), levels_of(corner).white >= 255
        )

    def has_numbers_of(self, variable: Input) -> bool:
        """Whether an input's range is in the image's own numbers, and not from its black to its white."""
        if self.in_bytes:
            return False
        if variable.period or variable.range == (0, 100):
            return self.own_units
        # Floats that reach 255 are a picture's levels, and those a little past 1 are measurements.
        return variable.range not in BLACK_TO_WHITE or (self.own_units and not self.reaches_255)


class Fitting(NamedTuple):
    """The parameters of a detector that say how features meet their inputs."""

    adapt: bool
    floor: float
    contrast: float
    smoothing: float
    exact: bool


class PlaneRules:
    """``responses`` share their system and their features, and each gives one map."""

    def __init__(self, responses: Sequence[Response], fitting: Fitting) -> None:
        self.responses, self.fitting = responses, fitting
        self.features, self._inputs = responses[0].features, responses[0].inputs
        planes = [plane for feature in self.features for plane in planes_of(feature.formula)]
        self.channels, self._reach = channels_in(planes), reach(planes)
        self._blur = Smoothing(fitting.smoothing)
        self.halo = self._reach + self._blur.radius
        for variable, feature in zip(self._inputs, self.features, strict=True):
            start, end = variable.range
            # Such a range is for shares, or for bytes with an offset.
            is_scaled = end - start <= 2 or (start >= 0 and end > feature.full)
            if feature.scale == "own" and is_scaled and not feature.channel:
                raise UsageError(
                    f"{feature.name} keeps its own units, about {-feature.full:g} to {feature.full:g}, so "
                    f"{variable.name!r} cannot have the range {start:g} to {end:g}; write its terms in those"
                )

    def read(self, images: Sequence[Image], threads: int) -> Channels:
        """The channels that the features need, of images from ``as_read``."""
        return {channel: self._samples(images[channel.image], channel, threads) for channel in self.channels}

    def _samples(self, image: Image, channel: Channel, threads: int) -> Samples:
        samples = samples_of(image, channel)
        if self._blur.radius:
            return samples._replace(array=self._blur.of_plane(samples.array, threads))
        return samples

    def extremes(self, channels: Channels, top: int, bottom: int, threads: int = 1) -> Statistics:
        """Each feature's least value in these rows, and each one's greatest."""

        def scan(first: int, last: int) -> list[list[tuple[float, float]]]:
            return [
                [program.extremes(band, rows) for program in self._feature_programs]
                for band, rows, _ in bands(channels, self._reach, first, last)
            ]

        found = np.concatenate(in_bands(scan, top, bottom, threads))
        return np.array([found[..., 0].min(axis=0), found[..., 1].max(axis=0)], np.float64)

    def values_at(self, channels: Channels, x: int, y: int) -> list[float]:
        return list(map(float, self.sampled(channels, range(y, y + 1), range(x, x + 1)).ravel()))

    def sampled(self, channels: Channels, rows: range, columns: range) -> NDArray[np.float32]:
        """``[features, rows, columns]``: the values at these pixels, as the whole image gives them."""
        left = max(columns.start - self._reach, 0)
        strip = {
            channel: samples._replace(array=samples.array[:, left : columns.stop + self._reach])
            for channel, samples in channels.items()
        }
        across, parts = slice(columns.start - left, columns.stop - left, columns.step), []
        for band, own, place in bands(strip, self._reach, rows.start, rows.stop):
            down = slice(own.start + (rows.start - place.start) % rows.step, own.stop, rows.step)
            if down.start < down.stop:
                parts.append(np.array([p.values(band, down)[:, across] for p in self._feature_programs]))
        return np.concatenate(parts, axis=1)

    def spans(self, statistics: Statistics | None) -> list[Span]:
        """``statistics`` are from ``extremes``, and are needed only to adapt."""
        if statistics is None:
            return list(map(self._fixed, range(len(self.features))))
        return [self._adapted(index, *ends) for index, ends in enumerate(statistics.T)]

    def _fixed(self, index: int) -> Span:
        feature, (start, end) = self.features[index], self._inputs[index].range
        if feature.scale == "own":
            return Span(start, end - start)
        return Span(0.0, feature.full * (1 if feature.scale == "angle" else self.fitting.contrast))

    def _adapted(self, index: int, least: Value, most: Value) -> Span:
        feature = self.features[index]
        if feature.scale == "angle":
            return Span(0.0, feature.full)
        narrowest = feature.full * max(self.fitting.floor, 1e-6)
        if feature.signed or not feature.fits_least:
            high = np.maximum(np.maximum(most, -least), narrowest)
            return Span(0.0, high, np.maximum(least, 0) / high)
        # A span that is too narrow grows so that a blank image keeps its place in the range.
        width = np.maximum(most - least, narrowest)
        below = np.clip(least / np.maximum(feature.full - (most - least), narrowest), 0, 1)
        return Span(least - (width - (most - least)) * below, width)

    def fill(
        self, channels: Channels, spans: Sequence[Span], outs: Sequence[NDArray[Any]], threads: int
    ) -> None:
        """Write each response to its map, which is C-contiguous uint8 or float32."""
        uniforms = [float(value) for span in spans for value in span]
        memos = [self._memo(program, channels, uniforms) for program in self._programs]

        def work(top: int, bottom: int) -> None:
            for band, rows, place in bands(channels, self._reach, top, bottom):
                for program, out, memo in zip(self._programs, outs, memos, strict=True):
                    program.fill(band, rows, out[place], uniforms, memo)

        in_bands(work, 0, len(outs[0]), threads)

    def _memo(
        self, program: PlaneProgram, channels: Channels, uniforms: list[float]
    ) -> NDArray[np.uint16] | None:
        if self.fitting.exact or not program.suits_memo(channels):
            return None
        large = next(iter(channels.values())).array.size >= _LARGE_IMAGE
        return program.new_memo(large) if self.fitting.adapt else _lasting_memo(program, large, *uniforms)

    def _formula(self, response: Response, spans: Sequence[Span]) -> Formula:
        inputs: dict[Hashable, Value] = {}
        for index, (feature, span) in enumerate(zip(self.features, spans, strict=True)):
            inputs[index] = response.input_at(index, feature.formula, span)
            inputs["low", index] = span.low
        return substitute([response.adaptive if self.fitting.adapt else response.of_inputs], inputs)[0]

    @cached_property
    def _programs(self) -> list[PlaneProgram]:
        names = [[(part, index) for part in Span._fields] for index in range(len(self.features))]
        spans = [Span(*map(uniform, three)) for three in names]
        uniforms = [name for three in names for name in three]
        return [PlaneProgram(self._formula(r, spans), uniforms, r.precision) for r in self.responses]

    @cached_property
    def _feature_programs(self) -> list[PlaneProgram]:
        return [PlaneProgram(feature.formula) for feature in self.features]

    def to_onnx(
        self, graph: "OnnxGraph", passes: Sequence[Mapping[Channel, str]], whole: Sequence[bool]
    ) -> list[str]:
        """The maps of each set of channels, which adapt together. Those are float32 ``[N, H, W]`` in 0..255.

        ``whole`` says which images stand for uint8, and not for floats.
        """
        from sfumato.formulas.to_onnx import OnnxPlanes

        planes = [
            OnnxPlanes(graph, {c: self._blur.to_onnx(graph, t, whole[c.image]) for c, t in channels.items()})
            for channels in passes
        ]
        spans = self.spans(None)
        extremes: dict[Hashable, str] = {}
        for index, feature in enumerate(self.features if self.fitting.adapt else ()):
            values = graph.op("Concat", *(some.emit(feature.formula, np.float32) for some in planes), axis=1)
            for reduction in ("ReduceMin", "ReduceMax"):
                extremes[reduction, index] = graph.op(reduction, values, [1, 2])
            spans[index] = self._adapted(index, uniform(("ReduceMin", index)), uniform(("ReduceMax", index)))
        return [
            graph.cast(some.emit(self._formula(response, spans), response.precision, extremes), np.float32)
            for some in planes
            for response in self.responses
        ]


@lru_cache(8)
def _lasting_memo(program: PlaneProgram, large: bool, *_uniforms: float) -> NDArray[np.uint16]:
    """The next image has mostly the same colours."""
    return program.new_memo(large)


def as_read(images: Sequence[Image]) -> list[Image]:
    """With their levels settled, and with no missing pixel that could count in a statistic."""
    if len(sizes := dict.fromkeys(image.shape[:2] for image in images)) > 1:
        raise InputError(f"the images differ in size: {' and '.join(f'{w}x{h}' for h, w in sizes)}")
    return [filled(with_levels(image), missing_pixels(image)) for image in images]


def samples_of(image: Image, channel: Channel) -> Samples:
    """One channel of an image from ``as_read``."""
    key = channel.key
    place = _place_in(channel_names(image), key) if image.ndim == 3 or key is not None else 0
    plane = np.atleast_3d(np.asarray(to_grey(image) if place is None else image))[..., place or 0]
    if channel.stored:
        return Samples(plane, SIGNED_ZERO if facts_of(image).signed else 0)
    black, white = levels_of(_corner(image))
    return Samples(plane, black, 255 / (white - black))


def _corner(image: Image) -> Image:
    """It has the levels that ``as_read`` settled, and tells them without a pass over floats."""
    return image[:1, :1]


def place_of(name: str, names: Sequence[str]) -> int | None:
    """The one channel of this name, in any letter case and with any punctuation."""
    places = [place for place, own in enumerate(names) if plain(own) == plain(name)]
    return places[0] if len(places) == 1 else None


def _place_in(names: Sequence[str], key: str | int | None) -> int | None:
    """None is for grey, which is mixed from the channels. A grey picture is its own red, green and blue."""
    if len(names) == 1 and (key in (None, *RGB) or str(key) == names[0]):
        return 0
    if key is None:
        return None
    if isinstance(key, str):
        for spelling in (key, key[0]) if key in RGB else (key,):
            if (place := place_of(spelling, names)) is not None:
                return place
    return chosen_channels(names, key)[0][0]


def onnx_channel(graph: "OnnxGraph", image: "OnnxImage", names: Sequence[str], channel: Channel) -> str:
    """float32 ``[N, H, W]``."""
    key = channel.key
    try:
        place = _place_in(names, key)
    except InputError:
        raise UsageError(f"the rules read the channel {key!r}, which a file that takes RGB lacks") from None
    if place is not None:
        plane = graph.op("Gather", image.tensor, np.int64(place), axis=3)
    elif image.eight_bit:
        plane = graph.grey(image.rgb(graph))
    else:
        plane = graph.op("MatMul", image.tensor, np.array(GREY_WEIGHTS, np.float32) / 65536)
    return plane if image.eight_bit or channel.stored else graph.op("Mul", plane, np.float32(255))
