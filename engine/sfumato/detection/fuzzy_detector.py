"""Any rule base as a detector."""

from collections.abc import Callable, Hashable
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from sfumato.contracts.detector import Detector, Region, Statistics
from sfumato.detection.pixel_rules import PixelExplanation, PixelRules, check_pixel, explained
from sfumato.detection.plan import Plan
from sfumato.detection.plane_rules import as_read, onnx_channel
from sfumato.detection.response import Response, Span
from sfumato.detection.smoothing import Smoothing
from sfumato.errors import UsageError
from sfumato.formulas.formula import varying
from sfumato.formulas.program import PixelProgram, halo_of
from sfumato.fuzzy.binding import is_on_grey, on_grey
from sfumato.fuzzy.system import FuzzySystem
from sfumato.images.arrays import Image, as_image
from sfumato.images.channels import RGB
from sfumato.images.no_data import missing_pixels
from sfumato.threads import in_bands

if TYPE_CHECKING:
    from sfumato.runtime.graph import OnnxGraph

# The gradients of this many pixels stay in the cache from one pass to the next.
_MOST_IN_ONE_CALL = 200_000


class FuzzyDetector(PixelRules, Detector):
    """Runs a rule base on pixel features, and maps its output to 0 for a flat image and 1 for a full edge.

    >>> flat = np.full((2, 3), 90, np.uint8)
    >>> sfumato.detect(flat, FuzzyDetector(rules="fuzzy-sobel"), dtype=np.uint8).tolist()
    [[0, 0, 0], [0, 0, 0]]
    """

    @cached_property
    def on_grey(self) -> bool:
        """Whether its features read only the grey levels around a pixel, which have quicker routes."""
        return all(is_on_grey(self.system.vocabulary, name) for name in self.binding.features)

    @property
    def needs_full_range(self) -> bool:  # type: ignore[override]
        return self.on_grey

    @property
    def colour(self) -> bool:  # type: ignore[override]
        return not self.on_grey

    @property
    def reads_only_grey(self) -> bool:  # type: ignore[override]
        return self.on_grey

    @property
    def any_channels(self) -> bool:
        return not self.on_grey

    @property
    def takes_rgb(self) -> bool:
        """Whether a colour picture has all the channels that it reads."""
        return self.on_grey or all(c.key in (None, *RGB, 0, 1, 2) for c in self.on_planes(()).channels)

    @cached_property
    def _blur(self) -> Smoothing:
        return Smoothing(self.binding.smoothing)

    @cached_property
    def plan(self) -> Plan:
        if not self.on_grey:
            raise UsageError(
                "this takes a detector on grey gradients or neighbours, not on colours or windows"
            )
        return _plan(
            self.system, self.binding.features, self.output or self.system.outputs[0].name, self.levels
        )

    @cached_property
    def _fixed_highs(self) -> list[float] | None:
        if self._adapts:
            return None
        return [feature.full * (self.range or 1) for feature in self.plan.response.features]

    @cached_property
    def _floors(self) -> list[float]:
        return [feature.full * self.floor for feature in self.plan.response.features]

    @cached_property
    def _in_one_call(self) -> Callable[[Image, NDArray[Any]], bool] | None:
        if not (self.on_grey and self._adapts) or self.exact or self._blur.radius:
            return None
        return self.plan.in_one_call(self._floors)

    def prepare(self) -> None:
        if self.binding.gives == "classes":
            raise UsageError(
                "these rules give classes, not a map; run them with 'sfumato fuzzy apply' or sfumato.apply"
            )
        self.halo  # noqa: B018  It binds the inputs.

    @property
    def halo(self) -> int:
        if not self.on_grey:
            return self.on_planes(()).halo
        return halo_of(self.plan.response.formulas) + self._blur.radius

    def measure(self, tile: Image, region: Region, threads: int = 1) -> Statistics | None:
        if not self._adapts:
            return None
        top, bottom, _ = region[0].indices(tile.shape[0])
        if not self.on_grey:
            rules = self._for_images(images := as_read([tile]))
            return rules.extremes(rules.read(images, threads), top, bottom, threads)
        left, right, _ = region[1].indices(tile.shape[1])
        tile = self._blur(tile, threads)
        return np.array(self.plan.extremes(tile, left, right, top, bottom, threads), np.float64)

    def scales(
        self, image: Image, threads: int, statistics: Statistics | None
    ) -> tuple[list[float] | None, list[float]]:
        """Each feature's low, as a share of its high, and each one's high. A fixed range has no lows."""
        if self._fixed_highs:
            return None, self._fixed_highs
        if statistics is None:
            lows, highs = self.plan.extremes(image, 0, image.shape[1], 0, len(image), threads)
        else:
            lows, highs = statistics.tolist()
        for index, floor in enumerate(self._floors):
            low = lows[index]
            # If a feature is 0 everywhere, any high will do.
            highs[index] = high = max(highs[index], -low, floor) or 1.0
            lows[index] = low / high if low > 0 else 0.0
        return lows, highs

    def detect_into(
        self, image: Image, out: NDArray[Any], threads: int = 1, statistics: Statistics | None = None
    ) -> None:
        small_bytes = out.size <= _MOST_IN_ONE_CALL and out.itemsize == image.itemsize == 1
        if small_bytes and statistics is None and self._in_one_call and self._in_one_call(image, out):
            return
        if not self.on_grey:
            rules = self._for_images(images := as_read([image]))
            channels = rules.read(images, threads)
            if self._adapts and statistics is None:
                statistics = rules.extremes(channels, 0, len(image), threads)
            rules.fill(channels, rules.spans(statistics), [out], threads)
            return
        image = self._blur(image, threads)
        lows, highs = self.scales(image, threads, statistics)
        in_bands(self.plan.band(image, out, lows, highs, self.exact), 0, len(image), threads)

    def explain(self, image: Any, *, x: int, y: int) -> PixelExplanation:
        """The features, degrees and firing strengths at column ``x`` and row ``y``. Print it to read it."""
        pixels = as_image(image)
        if not self.on_grey:
            images = as_read([pixels])
            return self._explain_planes(self._for_images(images), images, x, y)
        check_pixel(pixels, x, y)
        pixels = self._blur(self.as_seen(pixels, missing_pixels(pixels)), 1)
        lows, highs = self.scales(pixels, 1, None)
        values, _ = PixelProgram(self.plan.response.formulas).extremes(pixels, x, x + 1, y, y + 1)
        spans = [Span(0.0, high, lows[n] if lows else 0.0) for n, high in enumerate(highs)]
        return explained(self.plan.response, values, spans)

    def as_exported(self) -> Detector:
        return self.changed(exact=True)

    def to_c(self, name: str) -> list[str]:
        """The C definitions of ``NAME_detect`` and of what it needs."""
        from sfumato.detection.c_frames import Scaling, of_rules

        return of_rules(name, self.plan, self._blur, Scaling(self._fixed_highs, self._floors), self.exact)

    def to_onnx(self, graph: "OnnxGraph", rgb: str) -> str:
        from sfumato.formulas.to_onnx import emit, neighbours
        from sfumato.runtime.graph import OnnxImage

        if not self.on_grey:
            rules, image = self.on_planes(()), OnnxImage(graph.cast(rgb, np.float32), 3, eight_bit=True)
            return rules.to_onnx(
                graph, [{c: onnx_channel(graph, image, RGB, c) for c in rules.channels}], [True]
            )[0]
        real, features = self.plan.response.precision, self.plan.response.formulas
        grey = graph.cast(self._blur.to_onnx(graph, graph.grey(rgb)), real)
        inputs: dict[Hashable, str] = neighbours(graph, grey, features)
        planes = emit(graph, features, inputs, grey, real, whole=True)
        if not self.exact and (table := self.plan.distance_table):
            return table.read(graph, planes, self._fixed_highs, self._floors)
        for index, feature in enumerate(planes):
            if self._fixed_highs:
                low, high = graph.constant(real(0)), graph.constant(real(self._fixed_highs[index]))
            else:
                low, high = graph.op("ReduceMin", feature, [1, 2]), graph.op("ReduceMax", feature, [1, 2])
                high = graph.op("Max", high, graph.op("Neg", low), real(self._floors[index]))
                high = graph.op("Where", graph.op("Greater", high, real(0)), high, real(1))
            inputs["high", index], inputs["low", index] = high, graph.op("Div", low, high)
        formula = self.plan.exact_formula([varying(index) for index in range(len(planes))])
        (edges,) = emit(graph, [formula], inputs | dict(enumerate(planes)), grey, real, whole=True)
        return graph.cast(edges, np.float32)


@lru_cache(16)
def _plan(
    system: FuzzySystem, names: tuple[str, ...], output: str, levels: tuple[float, float] | None
) -> Plan:
    """Detectors that differ only in floor, range or smoothing share their tables."""
    return Plan(Response(system, [on_grey(system.vocabulary, name) for name in names], output, levels))
