"""Running a response over an image by the quickest route that is accurate enough.

The route depends on the image's type and statistics, never on its size, so tiles and bands agree exactly.
"""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property, lru_cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sfumato.detection import surfaces
from sfumato.detection.response import Response
from sfumato.formulas.formula import Formula, Value, as_formula, in_order, merged, pixel, substitute, uniform
from sfumato.formulas.program import Extremes, PixelProgram, RowProgram
from sfumato.images.arrays import Image
from sfumato.threads import in_bands
from sfumato_kernels import gradients, morphology

if TYPE_CHECKING:
    from sfumato.detection.onnx_table import DistanceTable

Stencil = dict[tuple[int, int] | None, float]

# This many times 255, doubled for a sign, still fits the kernel's arithmetic.
_MAX_WEIGHT = 32


class GradientPair(NamedTuple):
    """The x and the y gradient under the smoothing weights (side, centre, side)."""

    side: int
    centre: int
    absolute: bool

    @property
    def limit(self) -> int:
        return 255 * (2 * self.side + self.centre)


def gradient_pair(features: Sequence[Value]) -> GradientPair | None:
    roots = [as_formula(feature) for feature in features]
    absolute = all(root.operation == "absolute" for root in roots)
    stencils = [_stencil(root.arguments[0] if absolute else root) or {} for root in roots]
    side, centre = int(stencils[0].get((1, 1), 0)), int(stencils[0].get((0, 1), 0))
    along_x = {(y, x): x * (side if y else centre) for y in (-1, 0, 1) for x in (-1, 1)}
    expected = [along_x, {(x, y): weight for (y, x), weight in along_x.items()}]
    matches = list(map(_nonzero, stencils)) == list(map(_nonzero, expected))
    usable = min(side, centre) >= 0 and 0 < 2 * side + centre <= _MAX_WEIGHT
    return GradientPair(side, centre, absolute) if matches and usable else None


def are_morphological(features: Sequence[Value]) -> bool:
    """Whether these are the four morphological gradients, in the kernel's order."""
    centre = pixel(0, 0)
    directions = ((1, 0), (0, 1), (1, 1), (1, -1))
    expected = [np.hypot(centre - pixel(-y, -x), centre - pixel(y, x)) for y, x in directions]
    identities = list(map(id, merged([*expected, *features])))
    return identities[:4] == identities[4:]


def _nonzero(stencil: Mapping[Any, float]) -> Stencil:
    return {offset: weight for offset, weight in stencil.items() if weight}


def _stencil(formula: Formula) -> Stencil | None:
    """Each pixel's weight, with the constant under None; or None if the formula is not linear."""
    stencils: dict[int, Stencil] = {}
    for node in in_order([formula]):
        operands = [stencils[id(argument)] for argument in node.arguments]
        if node.operation == "constant":
            stencil: Stencil = {None: node.detail}
        elif node.operation == "varying":
            stencil = {node.detail: 1.0}
        elif node.operation in ("add", "subtract"):
            a, b = operands
            sign = 1 if node.operation == "add" else -1
            stencil = {offset: a.get(offset, 0) + sign * b.get(offset, 0) for offset in a.keys() | b.keys()}
        elif node.operation == "multiply" and any(operand.keys() == {None} for operand in operands):
            other, factor = sorted(operands, key=lambda operand: operand.keys() == {None})
            stencil = {offset: weight * factor[None] for offset, weight in other.items()}
        else:
            return None
        stencils[id(node)] = stencil
    return stencils[id(formula)]


Axis = tuple[int, float, float]
Band = Callable[[int, int], None]
"""Fills the rows from its first argument up to its second."""

# Sobel's 2,041 signed values fit; the kernel's levels have 12 bits.
_MAX_WHOLE_LEVELS = 2048


class Plan:
    """Tables and programs are built on first use and then shared by every image and thread."""

    def __init__(self, response: Response) -> None:
        self.response = response
        self._signs = [feature.signed for feature in response.features]
        pair = gradient_pair(response.formulas)
        self.pair = pair if pair and self._signs == [not pair.absolute] * 2 else None
        self._morphological = are_morphological(response.formulas) and not any(self._signs)
        self._highs = [("high", index) for index in range(len(self._signs))]
        self._feature_surface = lru_cache(2)(partial(surfaces.feature_surface, response))
        self._strength_tables = lru_cache(2)(partial(surfaces.strength_tables, response))
        self._whole_surface = lru_cache(4)(self._build_whole_surface)

    def extremes(self, image: Image, left: int, right: int, top: int, bottom: int, threads: int) -> Extremes:
        """Each feature's least and greatest value in a region."""
        scan: Callable[[int, int], Extremes]
        if pair := self._pair_for(image):
            scan = partial(gradients.extremes, image, *pair, left, right)
        else:
            scan = partial(
                (morphology if self._morphological else self._features).extremes, image, left, right
            )
        if threads == 1:
            return scan(top, bottom)
        lows, highs = np.array(in_bands(scan, top, bottom, threads)).transpose(1, 0, 2)
        return lows.min(axis=0).tolist(), highs.max(axis=0).tolist()

    def band(
        self,
        image: Image,
        out: NDArray[Any],
        lows: Sequence[float] | None,
        highs: Sequence[float],
        exact: bool,
    ) -> Band:
        """What writes the edge map. ``lows`` are shares of ``highs``, or None if the range is fixed."""
        # The tables are for lows of 0, which nearly every photograph has.
        from_zero = not (lows and max(lows) > surfaces.NEGLIGIBLE_LOW and self.response.uses_lows)
        pair, eight_bit = self._pair_for(image), image.itemsize == 1
        if not exact and from_zero:
            if pair and (lookup := self._gradient_lookup(pair, highs, eight_bit and lows is None, out.dtype)):
                u, v, (table, _, direct, reach) = lookup
                return partial(gradients.look_up, image, *pair, u, v, table, out, direct=direct, reach=reach)
            if pair and eight_bit and _fits_whole(pair):
                return partial(self._fill_from_own_table, pair, image, out, highs)
            if self._morphological and (tables := self._strength_tables(out.dtype)):
                return partial(
                    morphology.look_up, image, [surfaces.SHARE_LEVELS / high for high in highs], *tables, out
                )
            if self._tabulated:
                return partial(self._tabulated.fill, image, out, list(highs))
        return partial(self._exact.fill, image, out, [*highs, *(lows or [0.0] * len(highs))])

    def in_one_call(self, floors: Sequence[float]) -> Callable[[Image, NDArray[Any]], bool] | None:
        """``extremes`` and ``band`` at once, from and to 8 bits. It returns whether the image suited it."""
        if not (self.pair and self.pair.absolute) or floors[0] != floors[1]:
            return None
        surface = self._feature_surface(np.dtype(np.uint8))
        if surface is None:
            return None
        table, (last_level, _), direct, reach = surface
        return partial(gradients.look_up_adapted, *self.pair[:2], floors[0], last_level, table, direct, reach)

    @property
    def has_table(self) -> bool:
        """Whether one table serves every image."""
        tables = self._strength_tables if self._morphological else self._feature_surface
        return tables(np.dtype(np.float32)) is not None

    @cached_property
    def distance_table(self) -> "DistanceTable | None":
        from sfumato.detection.onnx_table import distance_table

        return distance_table(self.response)

    def exact_formula(self, features: Sequence[Value]) -> Formula:
        """The edge strength from the features and the uniforms ``("high", i)`` and ``("low", i)``."""
        inputs: dict[Hashable, Value] = {
            index: self.response.position(index, formula, uniform(("high", index)))
            for index, formula in enumerate(features)
        }
        return substitute([self.response.adaptive], inputs)[0]

    @cached_property
    def _features(self) -> PixelProgram:
        return PixelProgram(self.response.formulas)

    @cached_property
    def _exact(self) -> PixelProgram:
        return PixelProgram(
            [self.exact_formula(self.response.formulas)],
            [*self._highs, *(("low", i) for _, i in self._highs)],
            self.response.precision,
        )

    @cached_property
    def _tabulated(self) -> PixelProgram | None:
        # The machine reads 16-bit entries, so its surface is that of float output.
        surface = self._feature_surface(np.dtype(np.float32))
        highs = [uniform(name) for name in self._highs]
        return surface and PixelProgram([surfaces.read_surface(surface, self.response, highs)], self._highs)

    def _pair_for(self, image: Image) -> GradientPair | None:
        return self.pair if self.pair and (self.pair.absolute or image.itemsize == 1) else None

    def _gradient_lookup(
        self, pair: GradientPair, highs: Sequence[float], whole: bool, dtype: np.dtype[Any]
    ) -> tuple[Axis, Axis, surfaces.Surface] | None:
        """The kernel's two axes and its table. ``whole`` is for whole gradients under a fixed range."""
        sides = 1 if pair.absolute else 2
        if whole and _fits_whole(pair):
            u, v = _whole_axes(pair, highs)
            return u, v, self._whole_surface(u, v, tuple(highs), dtype)
        surface = self._feature_surface(dtype)
        if surface is None or ((whole or not pair.absolute) and any(high % 1 for high in highs)):
            return None
        (a, b), last = highs, surface.last_levels[0] / sides
        return (
            ((sides - 1) * int(a), sides * a, last / a),
            ((sides - 1) * int(b), sides * b, last / b),
            surface,
        )

    @cached_property
    def _of_inputs(self) -> RowProgram:
        return RowProgram([self.response.of_inputs], (0, 1), self.response.precision)

    def _inputs_along(self, axes: Sequence[Axis], highs: Sequence[float]) -> list[NDArray[Any]]:
        levels = (np.arange(span + 1) - offset for offset, span, _ in axes)
        return [
            self.response.position(i, values, highs[i]).astype(self.response.precision)
            for i, values in enumerate(levels)
        ]

    def _build_whole_surface(
        self, u: Axis, v: Axis, highs: tuple[float, float], dtype: np.dtype[Any]
    ) -> surfaces.Surface:
        """With a fixed range, every pair of whole gradients has its own exact entry."""
        first, second = self._inputs_along((u, v), highs)
        return surfaces.tabulate(self._of_inputs, first, second, dtype)[0]

    def _fill_from_own_table(
        self,
        pair: GradientPair,
        image: Image,
        out: NDArray[Any],
        highs: Sequence[float],
        top: int,
        bottom: int,
    ) -> None:
        """For a response too steep for a shared table: infer once for each pair of gradients that occurs."""
        axes = _whole_axes(pair, highs)
        first, second = self._inputs_along(axes, highs)
        seen = surfaces.empty_table(len(first), len(second), np.dtype(np.uint8))
        gradients.mark(image, *pair, *axes, seen, top, bottom)
        cells = np.flatnonzero(seen.view(np.bool_))
        rows = cells // seen.shape[1]
        table = seen if out.dtype == np.uint8 else surfaces.empty_table(len(first), len(second), out.dtype)
        strengths = self._of_inputs([first[rows], second[cells - rows * seen.shape[1]]])[0]
        table.ravel()[cells] = surfaces.entries(strengths, table)
        gradients.look_up(image, *pair, *axes, table, out, top, bottom)


def _fits_whole(pair: GradientPair) -> bool:
    return (1 if pair.absolute else 2) * pair.limit < _MAX_WHOLE_LEVELS


def _whole_axes(pair: GradientPair, highs: Sequence[float]) -> tuple[Axis, Axis]:
    """Axes with a level for each whole gradient up to its high."""
    u, v = (min(math.ceil(high), pair.limit) for high in highs)
    return ((0, u, 1.0), (0, v, 1.0)) if pair.absolute else ((u, 2 * u, 1.0), (v, 2 * v, 1.0))
