"""Formulas of several planes: channels, their neighbours, and statistics over a window.

A plane is the name of a ``varying``. Each is computed in an order that is fixed relative to the pixel, so
bands and tiles agree exactly.
"""

import math
import mmap
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from sfumato.errors import PluginError
from sfumato.formulas.assembler import assemble
from sfumato.formulas.formula import Formula, Value, as_formula, in_order, varying
from sfumato.images.channels import RGB
from sfumato_kernels.runs import join_runs

T = TypeVar("T")

# The planes of a band of so many pixels stay in the processor's cache. Without neighbours, none are made.
_BAND_PIXELS = 1 << 17
_POINTWISE_BAND_PIXELS = 1 << 20
_MOST_IN_MEMO = 3
_DIRECTIONS, _MOST_ON_A_LINE = 8, 11
# Below this length, a run is cheaper in one pass than in two.
_LONG_RUN = 21
_KEPT_BYTES = 30_000_000
_JOINS: dict[Any, np.ufunc] = {np.mean: np.add, np.min: np.minimum, np.max: np.maximum}


@dataclass(frozen=True)
class Channel:
    """Levels in 0..255, from black to white."""

    image: int
    key: str | int | None
    """A name or a number. None is the image in grey."""
    stored: bool = False
    """Whether it is read in the file's own numbers instead."""


@dataclass(frozen=True, eq=False)
class Computed:
    """A formula that is worked out for a whole band, in float64, before those that read it."""

    formula: Formula

    @cached_property
    def _outline(self) -> tuple[Hashable, ...]:
        """Equal for formulas that were built alike, so that features share what they have in common."""
        nodes = in_order([self.formula])
        places = {id(node): place for place, node in enumerate(nodes)}
        return tuple(
            (
                node.operation,
                node.detail if isinstance(node.detail, Hashable) else id(node.detail),
                *(places[id(argument)] for argument in node.arguments),
            )
            for node in nodes
        )

    @cached_property
    def _hash(self) -> int:
        return hash(self._outline)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Computed) and self._outline == other._outline

    @cached_property
    def program(self) -> "PlaneProgram":
        return PlaneProgram(self.formula, dtype=np.float64)


@dataclass(frozen=True)
class Shifted:
    plane: "Channel | Computed | Window"
    down: int
    right: int


@dataclass(frozen=True)
class Window:
    """The sum, the least or the greatest of a square of an odd ``size`` around each pixel."""

    plane: "Channel | Computed | Window"
    join: np.ufunc
    size: int
    lines: np.ufunc | None = None
    """If set, it reads lines across the square through the pixel, and takes the least or the greatest."""

    @property
    def pixels(self) -> int:
        return min(self.size, _MOST_ON_A_LINE) if self.lines else self.size**2

    @cached_property
    def passes(self) -> list[NDArray[np.intp]]:
        """For each pass over the plane, the places of ``join_runs``."""
        if self.lines:
            angles, radius = np.arange(_DIRECTIONS) * np.pi / _DIRECTIONS, self.size // 2
            steps = np.stack([np.sin(angles), np.cos(angles)], axis=1)
            along = np.linspace(-radius, radius, self.pixels)
            return [np.rint(along[:, None] * steps[:, None]).astype(np.intp) + radius]
        part = max(n for n in range(1, math.isqrt(self.size) + 1) if self.size % n == 0)
        in_two = part > 1 and self.size >= _LONG_RUN
        runs = [np.arange(part), np.arange(0, self.size, part)] if in_two else [np.arange(self.size)]
        return [np.outer(run, step)[None] for step in ((1, 0), (0, 1)) for run in runs]


Plane = Channel | Computed | Shifted | Window


class Samples(NamedTuple):
    """A plane's values are ``(array - black) * gain``."""

    array: NDArray[Any]
    black: float = 0.0
    gain: float = 1.0


def _as_plane(value: Value) -> Channel | Computed | Window:
    formula = as_formula(value)
    return formula.detail if isinstance(formula.detail, Channel | Computed | Window) else Computed(formula)


def neighbours_of(value: Value) -> Callable[[int, int], Formula]:
    """Like ``pixel``, on any formula of planes."""
    plane = _as_plane(value)
    return lambda down, right: varying(Shifted(plane, down, right) if down or right else plane)


def over_window(size: int, statistic: Callable[..., Any], value: Value, lines: Any = None) -> Value:
    """``np.mean``, ``np.min`` or ``np.max`` of the values around each pixel, or along one of its lines."""
    if statistic not in _JOINS or lines not in (None, np.min, np.max):
        raise PluginError("a window has np.mean, np.min and np.max; build other statistics from those")
    window = Window(_as_plane(value), _JOINS[statistic], size, _JOINS.get(lines))
    return varying(window) / window.pixels if statistic is np.mean else varying(window)


def planes_of(formula: Value) -> list[Plane]:
    nodes = in_order([as_formula(formula)])
    return list(dict.fromkeys(node.detail for node in nodes if node.operation == "varying"))


def _parts(plane: Plane) -> list[Plane]:
    if isinstance(plane, Computed):
        return planes_of(plane.formula)
    return [] if isinstance(plane, Channel) else [plane.plane]


def planes_below(planes: Sequence[Plane]) -> list[Plane]:
    """These planes and all that they are made from, each once."""
    found = ([plane, *planes_below(_parts(plane))] for plane in planes)
    return list(dict.fromkeys(plane for some in found for plane in some))


def channels_in(planes: Sequence[Plane]) -> list[Channel]:
    return [plane for plane in planes_below(planes) if isinstance(plane, Channel)]


def own_reach(plane: Plane) -> int:
    if isinstance(plane, Shifted):
        return max(abs(plane.down), abs(plane.right))
    return plane.size // 2 if isinstance(plane, Window) else 0


def reach(planes: Sequence[Plane]) -> int:
    """How far from a pixel these planes look."""
    return max((own_reach(plane) + reach(_parts(plane)) for plane in planes), default=0)


def sliding(padded: T, size: int, cut: Callable[[T, int, int], T], join: Callable[[T, T], T]) -> T:
    """Join each run of ``size`` values, from runs of 1, 2, 4, ... ``cut`` drops so many at each end."""
    pieces, runs, length, start = [], padded, 1, 0
    while length <= size:
        if size & length:
            pieces.append(cut(runs, start, size - start - length))
            start += length
        if 2 * length <= size:
            runs = join(cut(runs, 0, length), cut(runs, length, 0))
        length *= 2
    return reduce(join, pieces)


def _cut(axis: int, array: NDArray[Any], first: int, last: int) -> NDArray[Any]:
    kept = slice(first, array.shape[axis] - last)
    return array[:, kept] if axis else array[kept]


def _padded(array: NDArray[Any], margin: int, dtype: DTypeLike) -> NDArray[Any]:
    """``np.pad`` with the edge's values, and a change of type in the same pass."""
    bottom, right = len(array) + margin, array.shape[1] + margin
    padded = np.empty((bottom + margin, right + margin), dtype)
    rows = padded[margin:bottom]
    rows[:, margin:right], rows[:, :margin], rows[:, right:] = array, array[:, :1], array[:, -1:]
    padded[:margin], padded[bottom:] = rows[0], rows[-1]
    return padded


class Band:
    """The planes of some rows, each computed once. Borders repeat the edge pixel."""

    def __init__(self, channels: Mapping[Channel, Samples], rows: slice) -> None:
        self._known: dict[Plane, Samples] = {
            channel: samples._replace(array=samples.array[rows]) for channel, samples in channels.items()
        }
        self._padded: dict[tuple[Plane, int], NDArray[Any]] = {}
        self.shape = next(iter(self._known.values())).array.shape

    def __getitem__(self, plane: Plane) -> Samples:
        if plane not in self._known:
            self._known[plane] = self._compute(plane)
        return self._known[plane]

    def _compute(self, plane: Plane) -> Samples:
        if isinstance(plane, Computed):
            return Samples(plane.program.values(self))
        assert not isinstance(plane, Channel)
        (array, black, gain), margin = self[plane.plane], own_reach(plane)
        if isinstance(plane, Shifted):
            if (plane.plane, margin) not in self._padded:
                self._padded[plane.plane, margin] = _padded(array, margin, array.dtype)
            padded, (height, width) = self._padded[plane.plane, margin], self.shape
            top, left = margin + plane.down, margin + plane.right
            return Samples(padded[top : top + height, left : left + width], black, gain)
        if plane.join is np.add or plane.lines or array.dtype == np.float64:
            padded = _padded(array, margin, np.float64)
            for places in plane.passes:
                padded = join_runs(padded, places, plane.join.__name__, (plane.lines or plane.join).__name__)
        else:  # Extremes keep a narrow type, which is cheap to go over several times.
            padded = _padded(array, margin, array.dtype)
            for axis in (0, 1):
                padded = sliding(padded, plane.size, partial(_cut, axis), plane.join)
        return Samples(padded, black * plane.pixels if plane.join is np.add else black, gain)


def bands(
    channels: Mapping[Channel, Samples], halo: int, top: int, bottom: int
) -> Iterator[tuple[Band, slice, slice]]:
    """Bands that cover ``top:bottom``, each with the rows that count: its own, and as the image has them."""
    width = next(iter(channels.values())).array.shape[1]
    step = max((_BAND_PIXELS if halo else _POINTWISE_BAND_PIXELS) // width, 8 * halo, 1)
    if halo:
        # Once it has freed so large a block, glibc keeps freed planes for the next ones. Otherwise it gives
        # each back to the system, and faulting them in again takes three times as long as the arithmetic.
        np.empty(_KEPT_BYTES, np.uint8)
    for start in range(top, bottom, step):
        stop, first = min(start + step, bottom), max(start - halo, 0)
        yield (
            Band(channels, slice(first, stop + halo)),
            slice(start - first, stop - first),
            slice(start, stop),
        )


def _place_in_pixel(plane: Plane) -> int:
    """A memo is read fastest from a picture's channels in their own order."""
    key = plane.key if isinstance(plane, Channel) else None
    return key if isinstance(key, int) else RGB.index(key) if key in RGB else 0


class PlaneProgram:
    def __init__(
        self, formula: Value, uniforms: Sequence[Hashable] = (), dtype: DTypeLike = np.float32
    ) -> None:
        self.planes, self._dtype = planes_of(formula), np.dtype(dtype)
        self.planes.sort(key=_place_in_pixel)
        self._machine = assemble([formula], self.planes, uniforms, self._dtype)

    def values(self, band: Band, rows: slice = slice(None)) -> NDArray[Any]:
        out = np.empty((len(range(band.shape[0])[rows]), band.shape[1]), self._dtype)
        self._machine.run_planes([], self._inputs(band, rows), out, False)
        return out

    def values_at(self, band: Band, rows: NDArray[np.intp], columns: NDArray[np.intp]) -> NDArray[Any]:
        """At some pixels only."""
        out = np.empty((1, len(rows)), self._dtype)
        planes = map(band.__getitem__, self.planes)
        inputs = [(array[None, rows, columns], black, gain) for array, black, gain in planes]
        self._machine.run_planes([], inputs, out, False)
        return out.ravel()

    def extremes(self, band: Band, rows: slice) -> tuple[float, float]:
        values = self.values(band, rows)
        return values.min(), values.max()

    def fill(
        self,
        band: Band,
        rows: slice,
        out: NDArray[Any],
        uniforms: list[float],
        memo: NDArray[np.uint16] | None,
    ) -> None:
        """Write a map: clipped to 0..1, with NaN as 0. A memo serves only one list of uniforms."""
        self._machine.run_planes(uniforms, self._inputs(band, rows), out, True, memo)

    def suits_memo(self, channels: Mapping[Channel, Samples]) -> bool:
        """Whether up to three bytes decide the value, so that it need be computed only once for each."""
        return 0 < len(self.planes) <= _MOST_IN_MEMO and all(
            isinstance(plane, Channel) and channels[plane].array.dtype == np.uint8 for plane in self.planes
        )

    def new_memo(self, for_large_images: bool) -> NDArray[np.uint16]:
        """At most 32 MB, of which the system provides only the parts that come to be used."""
        entries = 256 ** len(self.planes)
        if for_large_images:
            return np.zeros(entries, np.uint16)
        # NumPy asks for huge pages, and clearing those takes longer than a small image does.
        return np.frombuffer(mmap.mmap(-1, 2 * entries, access=mmap.ACCESS_COPY), np.uint16)

    def _inputs(self, band: Band, rows: slice) -> list[tuple[NDArray[Any], float, float]]:
        return [(array[rows], black, gain) for array, black, gain in map(band.__getitem__, self.planes)]
