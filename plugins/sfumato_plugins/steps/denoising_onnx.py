"""The denoisers in ONNX, for 8-bit images: the kernels' own steps and sums, so that every level agrees.

Images are float32 ``[N, H, W, channels]``. ``impulses.pyx`` and ``bilateral.pyx`` say what the steps are for.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from sfumato import OnnxGraph

Offset = tuple[int, int]

_SIDES = [(0, -1), (0, 1), (-1, 0), (1, 0)]
_CORNERS = [(-1, -1), (-1, 1), (1, -1), (1, 1)]
_END = 2**62
_TESTS = ("Less", "Greater", "Equal")


@dataclass(frozen=True)
class Tensor:
    """A tensor on which Python's operators add nodes. A number beside it takes its type."""

    graph: OnnxGraph
    name: str
    dtype: DTypeLike = np.float32

    def op(self, operator: str, *others: Any, **attributes: Any) -> "Tensor":
        names = [other.name if isinstance(other, Tensor) else other for other in others]
        result = self.graph.op(operator, self.name, *names, **attributes)
        return Tensor(self.graph, result, np.bool_ if operator in _TESTS else self.dtype)

    def like(self, value: Any, dtype: DTypeLike | None = None) -> "Tensor":
        if isinstance(value, Tensor):
            return value
        return Tensor(
            self.graph, self.graph.constant(array := np.asarray(value, dtype or self.dtype)), array.dtype
        )

    def _with(self, operator: str, other: Any) -> "Tensor":
        return self.op(operator, self.like(other))

    def __add__(self, other: Any) -> "Tensor":
        return self._with("Add", other)

    def __sub__(self, other: Any) -> "Tensor":
        return self._with("Sub", other)

    def __mul__(self, other: Any) -> "Tensor":
        return self._with("Mul", other)

    def __truediv__(self, other: Any) -> "Tensor":
        """Integers are truncated."""
        return self._with("Div", other)

    def __lt__(self, other: Any) -> "Tensor":
        return self._with("Less", other)

    def __gt__(self, other: Any) -> "Tensor":
        return self._with("Greater", other)

    def __and__(self, other: Any) -> "Tensor":
        return self._with("And", other)

    def __or__(self, other: Any) -> "Tensor":
        return self._with("Or", other)

    def __invert__(self) -> "Tensor":
        return self.op("Not")

    def equals(self, other: Any) -> "Tensor":
        return self._with("Equal", other)

    def least(self, other: Any) -> "Tensor":
        return self._with("Min", other)

    def most(self, other: Any) -> "Tensor":
        return self._with("Max", other)

    def modulo(self, other: Any) -> "Tensor":
        return self._with("Mod", other)

    def __getitem__(self, places: Any) -> "Tensor":
        return self.op("Gather", self.like(places, np.int64))

    def to(self, dtype: DTypeLike) -> "Tensor":
        return Tensor(self.graph, self.graph.cast(self.name, dtype), dtype)

    def choose(self, if_true: "Tensor", if_false: Any) -> "Tensor":
        return Tensor(self.graph, self.op("Where", if_true, if_true.like(if_false)).name, if_true.dtype)

    def total(self, *axes: int, keep: bool = False) -> "Tensor":
        return self.op("ReduceSum", *([list(axes)] if axes else []), keepdims=keep)

    def shaped(self, shape: Any) -> "Tensor":
        return self.op("Reshape", shape)

    @property
    def shape(self) -> "Tensor":
        return Tensor(self.graph, self.op("Shape").name, np.int64)

    def counting(self) -> "Tensor":
        """From 0 up to this number."""
        return self.like(0).op("Range", self, self.like(1))

    def around(self, reach: int, mode: str = "edge") -> Callable[[Offset], "Tensor"]:
        """What gives the neighbour of each pixel at an offset."""
        padded = self.op("Pad", [0, reach, reach, 0] * 2, mode=mode)
        return lambda at: padded.op("Slice", [reach + d for d in at], [d - reach or _END for d in at], [1, 2])


def _sum(tensors: Iterable[Tensor]) -> Tensor:
    return reduce(Tensor.__add__, tensors)


def _span(tensors: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    return tensors[0].op("Min", *tensors[1:]), tensors[0].op("Max", *tensors[1:])


def _ring(radius: int) -> list[Offset]:
    sides = range(-radius, radius + 1)
    return [(down, right) for down in sides for right in sides if radius in (abs(down), abs(right))]


def _window_sum(image: Tensor, mode: str) -> Tensor:
    at = image.around(1, mode)
    return _sum([image, *map(at, _ring(1))])


def _inside(length: Tensor, margin: int) -> Tensor:
    places = length.counting()
    return (places > margin - 1) & (places < length - margin)


# Measuring

SEGMENT, BINS = 32, 640


def roughness_bin(image: Tensor, channels: int, quantile: float) -> Tensor:
    """``[N]``: the bin in which that share of each image's segments is reached."""
    at, shape, pitch = image.around(1), image.shape, SEGMENT * channels
    rough = (_sum(map(at, _CORNERS)) + image * 4 - _sum(map(at, _SIDES)) * 2).op("Abs")
    rows, columns = (_inside(shape[axis], 1).to(np.float32) for axis in (1, 2))
    inside = (rows.shaped([1, -1, 1, 1]) * columns.shaped([1, 1, -1, 1])).op("Expand", shape)
    # Segments start at the second pixel, and one that would run past the last but one is not whole.
    beyond = (shape[2] / SEGMENT + 1) * SEGMENT + 1 - shape[2]
    pads = beyond * [0, 0, 0, 0, 0, 0, 1, 0]

    def in_segments(values: Tensor) -> Tensor:
        lines = (values * inside).op("Pad", pads).op("Slice", [1], [_END], [2]).shaped([0, 0, -1, pitch])
        return lines.op("Slice", [0], [SEGMENT], [3]).total(3)

    counts, clipped = in_segments(inside), in_segments(((image < 16) | (image > 239)).to(np.float32))
    first = counts.shape[2].counting().equals(0)
    used, means = (
        counts.equals(SEGMENT) | (first & (counts > 0)),
        in_segments(rough) * (counts.like(257) / counts.most(1)),
    )
    is_clipped = clipped * 8 > counts
    clear, others = (
        (used & kind).to(np.float32).total(1, 2, keep=True) for kind in (~is_clipped, is_clipped)
    )
    weights = (used & ~(is_clipped & (clear * 9 > others))).to(np.float32)
    wanted, bins = weights.total(1, 2, keep=True) * quantile, np.arange(1024)
    starts = image.like(np.where(bins < BINS, 2.0 ** (bins // 32) * (1 + bins % 32 / 32), 1e30))
    found = (wanted * 0).to(np.int64)
    for step in 2 ** np.arange(10)[::-1]:
        below = (weights * (means < starts[found + step]).to(np.float32)).total(1, 2, keep=True)
        found = (below < wanted).choose(found + step, found)
    return found.shaped([-1])


_TALLY = 224


def impulse_counts(image: Tensor, channels: int, isolation: int) -> list[Tensor]:
    """Of one image, the twelve float64 numbers of ``impulses.count``."""
    at, shape = image.around(2), image.shape
    (low, high), (outer_low, outer_high) = (_span([*map(at, _ring(radius))]) for radius in (1, 2))
    pepper, salt, far_from_dark, far_from_light = (
        image < 1,
        image > 254,
        low > isolation,
        high < 255 - isolation,
    )

    def row(truth: Tensor, down: int) -> Tensor:
        return truth.to(np.float32).around(1)((down, 0)) > 0

    tallies = [
        (far_from_dark, pepper),
        (far_from_light, salt),
        (low.least(outer_low) > 127, pepper),
        (high.most(outer_high) < 127, salt),
        (row(far_from_light & salt, -1) & row(far_from_dark, 1), row(pepper, 1)),
        (row(far_from_dark & pepper, -1) & row(far_from_light, 1), row(salt, 1)),
    ]
    # The kernel counts a third of a long row, and a few samples before its last part twice.
    length, places = (shape[2] - 4) * channels, (shape[2] * channels).counting() - 2 * channels
    pitch = (length > 6 * _TALLY).choose(length.like(3 * _TALLY), _TALLY)
    last = (length - 1).most(0) / pitch * pitch
    again = (length.like(_TALLY) - (length - last).most(0).least(_TALLY)).modulo(32)
    once = (places.most(0).modulo(pitch) < _TALLY).to(np.float32)
    twice = (~(places < last - again) & (places < last)).to(np.float32)
    columns = ((once + twice) * ((places > -1) & (places < length)).to(np.float32)).shaped(
        [1, 1, -1, channels]
    )
    weights = columns * _inside(shape[1], 2).to(np.float32).shaped([1, -1, 1, 1])
    return [
        (truth.to(np.float32) * weights).total(2, 3).to(np.float64).total()
        for place, hit in tallies
        for truth in (place & hit, place)
    ]


# The bilateral filter

_OCTAVE = np.float32(2**23)
_FAINTEST = 64 * _OCTAVE


def smoothed(
    image: Tensor, channels: int, radius: int, sigma: float, spreads: NDArray[Any], choice: Tensor
) -> Tensor:
    """``choice`` is each image's place in ``spreads``. A spread of 0 leaves it as it is."""
    real = np.float32
    per_square, unit = real(0.5 / np.log(2) * 2**23), real((127 - 0.0573) * 2**23)
    squares = np.where(spreads > 0, spreads, 1).astype(real) ** 2
    scale = image.like(per_square / (squares * real(channels)))[choice].shaped([-1, 1, 1, 1])
    sums = _window_sum(image, "edge")
    variances = (_window_sum(image * image, "edge") * 9 - sums * sums).total(3, keep=True)
    contrast = (variances * (1 / (81 * channels))).op("Sqrt") + 1
    sharpness, at = contrast * contrast * scale, image.around(radius)
    powers = image.like(2.0 ** np.arange(-127, 1).clip(-126))
    weights, pulls = image.like(1), image.like(0)
    for down, right in np.ndindex(radius + 1, radius + 1):
        if not right or (square := down**2 + right**2) > radius**2:
            continue
        nearness = max(unit - real(square) * per_square / (real(sigma) * real(sigma)), _FAINTEST)
        for offset in (down, right), (-down, -right), (right, -down), (-right, down):
            step = at(offset) - image
            unlikeness = ((step * step).total(3, keep=True) * sharpness).least(nearness - _FAINTEST)
            octaves = (image.like(nearness) - unlikeness) * (1 / _OCTAVE)
            whole = octaves.op("Floor")
            weight = (octaves - whole + 1) * powers[whole.to(np.int32)]
            weights, pulls = weights + weight, pulls + weight * step
    result = ((image + pulls * weights.op("Reciprocal")).op("Abs") + 0.5).op("Floor")
    return (image.like(spreads)[choice].shaped([-1, 1, 1, 1]) > 0).choose(result, image)


# The switching median

_LONGEST_STROKE = 15
_MARGIN = 16


class Switches(NamedTuple):
    """The whole numbers that an image's density decides. ``bent`` is 0 or 1."""

    tolerance: Tensor
    run: Tensor
    agreeing: Tensor
    bent: Tensor
    stroke: Tensor
    reach: Tensor


def for_each(images: Tensor, work: Callable[[Tensor], Sequence[Tensor]]) -> list[Tensor]:
    """The results of ``work`` on each image as a batch of one, stacked."""
    body = OnnxGraph(graph := images.graph)
    results = work(
        Tensor(body, body.input(body.new_name("image"), np.float32, [None] * 3)).op("Unsqueeze", [0])
    )
    for result in results:
        body.output(body.new_name("result"), result.name, result.dtype, None)
    names = graph.op_with_outputs(
        len(results), "Scan", images.name, body=body.to_graph("each"), num_scan_inputs=1
    )
    return [Tensor(graph, name, result.dtype) for name, result in zip(names, results, strict=True)]


class _Samples:
    """One image's samples in a row, within a margin, so that only those that matter need be visited."""

    def __init__(self, image: Tensor, channels: int) -> None:
        self._shape = image.shape + [0, 2 * _MARGIN, 2 * _MARGIN, 0]  # noqa: RUF005
        self.step, self.stride = self._shape.like(channels), self._shape[2] * channels

    def flat(self, plane: Tensor) -> Tensor:
        return plane.to(np.float32).op("Pad", [0, _MARGIN, _MARGIN, 0] * 2).shaped([-1])

    def plane(self, flat: Tensor) -> Tensor:
        return flat.shaped(self._shape).op("Slice", [_MARGIN] * 2, [-_MARGIN] * 2, [1, 2])

    def offsets(self, pairs: Sequence[Offset]) -> Tensor:
        down, right = np.transpose(pairs)
        return self.stride * self.step.like(down) + self.step * self.step.like(right)

    def places(self, chosen: Tensor) -> Tensor:
        """``[M, 1]``. The first is in the margin: with it, no tensor is ever empty."""
        found = Tensor(chosen.graph, chosen.op("NonZero").name, np.int64).shaped([-1])
        spare = (self.stride * (_MARGIN - 1) - self.step).shaped([1])
        return spare.op("Concat", found, axis=0).shaped([-1, 1])

    def marked(self, flat: Tensor, places: Tensor, truth: Tensor) -> Tensor:
        """``flat``, with 1 wherever ``truth`` holds of a place."""
        chosen = (places * truth.to(np.int64)).shaped([-1])
        return flat.op("ScatterElements", chosen, flat.like(1).op("Expand", chosen.shape))


def replaced(
    image: Tensor, channels: int, switches: Switches, farthest: int, low: float, high: float, refine: bool
) -> Tensor:
    """One image with its impulses replaced. ``low`` and ``high`` bound the doubtful differences."""
    samples, tolerance = _Samples(image, channels), switches.tolerance.to(np.float32)
    codes = [~(image > tolerance), ~(image + tolerance < 255)]
    kinds = [image < 1, image > 254]
    for kind, (own, other) in enumerate([codes, codes[::-1]]):
        three = (_window_sum(own.to(np.float32), "constant") > 2) & (switches.bent > 0)
        suspects = kinds[kind] & ~_beside(three) & ~_in_runs(samples, own, other, switches)
        kinds[kind] = suspects & ~_in_strokes(samples, own, suspects, switches.stroke)
    suspects = kinds[0] | kinds[1]
    filled = _filled(samples, image, kinds[0], kinds[1], switches.reach, farthest)
    for side, corner, beyond in [(12, 4, 0), (13, 3, 2)] if refine else []:
        at = filled.around(2)
        least, most = _span(sides := [*map(at, _SIDES)])
        far = _sum(at((2 * down, 2 * right)) for down, right in _SIDES)
        guess = ((_sum(sides) * side - _sum(map(at, _CORNERS)) * corner - far * beyond + 16) / 32).op("Floor")
        filled = suspects.choose(guess.most(least).least(most), filled)
    least, most = _span([image, *map(image.around(1), _ring(1))])
    slope = float(1 / (np.float32(high) - np.float32(low)))
    noisy = (image.like(1) - (image.like(high) - (most - least)) * slope).most(0).least(1)
    return (image * (image.like(1) - noisy) + filled * noisy + 0.5).op("Floor")


def _beside(truth: Tensor) -> Tensor:
    return _window_sum(truth.to(np.float32), "constant") > 0


def _in_runs(samples: _Samples, own: Tensor, other: Tensor, switches: Switches) -> Tensor:
    alike, coded = samples.flat(own), samples.flat(own | other)
    run, straight = switches.run.most(1), (switches.run > 0) & switches.bent.equals(0)
    starts, along, cleared = samples.places((coded > 0) & straight), run.counting(), alike * 0
    at_end = along.equals(0) | along.equals(run - 1)
    for direction in (0, 1), (1, -1), (1, 0), (1, 1):
        step, aside = samples.offsets([direction]), samples.step if direction[0] else samples.stride
        # Few starts have a whole run, and its last sample rules out most of the others.
        promising = (coded[starts + step * (run - 1)] > 0) | starts.equals(starts[0])
        first = starts.op("Compress", promising.shaped([-1]), axis=0)
        places = first + along * step
        found = coded[places].total(1, keep=True).equals(run.to(np.float32))
        found = found & ~(alike[places].total(1, keep=True) < switches.agreeing.to(np.float32))
        middle = first + step * (run / 2)
        thick = (alike[middle - aside] + alike[middle + aside] > 0) & (run > switches.agreeing)
        capped = alike[first] * alike[first + step * (run - 1)] > 0
        cleared = samples.marked(cleared, places, found & (~thick | (capped & ~at_end)))
    return samples.plane(cleared) > 0


def _in_strokes(samples: _Samples, own: Tensor, suspects: Tensor, length: Tensor) -> Tensor:
    alike = _window_sum(own.to(np.float32), "constant") - 1
    thin = own & (alike < 6) & (length > 0)
    marks = samples.flat(thin)
    places = samples.places(marks > 0)
    labels = places.shape[0].counting()
    numbers = (marks * 0).to(np.int64).op("ScatterElements", places.shaped([-1]), labels)
    neighbours = numbers[places + samples.offsets([(0, 0), *_ring(1)])]
    neighbours = (neighbours > 0).choose(neighbours, labels.shaped([-1, 1]))

    def spread(values: Tensor, operator: str) -> Tensor:
        return reduce(
            lambda v, _: v[neighbours].op(operator, [1], keepdims=0), range(_LONGEST_STROKE - 1), values
        )

    # A short stroke ends up with one label. In a longer one, a label is either common or close to another.
    zeros, labels = labels * 0, spread(labels, "ReduceMax")
    sizes = zeros.op("ScatterElements", labels, zeros + 1, reduction="add")
    long = (
        ~(sizes[labels] < length)
        | (spread(labels, "ReduceMin") < labels)
        | (spread(labels, "ReduceMax") > labels)
    )
    in_long = samples.plane(samples.marked(marks * 0, places, long.shaped([-1, 1]))) > 0
    return thin & _beside(in_long & suspects & (alike > 1))


def _filled(
    samples: _Samples, image: Tensor, dark: Tensor, light: Tensor, reach: Tensor, farthest: int
) -> Tensor:
    # Levels count from 1 here, so that 0 is a sample that cannot be used.
    usable = samples.flat((~(dark | light)).choose(image + 1, 0))
    votes, filled = samples.flat(light.to(np.float32) - dark.to(np.float32)), samples.flat(image)
    places = samples.places(samples.flat(dark | light) > 0)
    balance = (places * 0).to(np.float32)
    for radius in range(1, farthest + 1):
        ring, within = places + samples.offsets(_ring(radius)), (reach > radius - 1).to(np.float32)
        values, balance = usable[ring] * within, balance + votes[ring].total(1, keep=True) * within
        count = (values > 0).to(np.int64).total(1, keep=True)
        ranked = Tensor(image.graph, image.graph.op_with_outputs(2, "TopK", values.name, [8 * radius])[0])
        pair = (ranked.op("GatherElements", (count - odd).most(0) / 2, axis=1) for odd in (0, 1))
        medians = ((_sum(pair) - 1) / 2).op("Floor")
        majority = (balance < 0).choose(image.like(0), (balance > 0).choose(image.like(255), image.like(-1)))
        found = (count > 0).choose(medians, (majority < 0).choose(samples.flat(image)[places], majority))
        filled = filled.op("ScatterElements", places.shaped([-1]), found.shaped([-1]))
        waiting = (count.equals(0) | places.equals(places[0])).shaped([-1])
        places, balance = (tensor.op("Compress", waiting, axis=0) for tensor in (places, balance))
    return samples.plane(filled)
