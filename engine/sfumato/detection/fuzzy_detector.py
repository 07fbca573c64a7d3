"""Any rule base as a detector."""

from collections.abc import Hashable
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from sfumato.contracts.component import about
from sfumato.contracts.detector import Detector, Region, Statistics
from sfumato.detection.plan import Plan
from sfumato.detection.response import Response, default_features
from sfumato.detection.smoothing import Smoothing
from sfumato.errors import UsageError, unknown
from sfumato.formulas.formula import varying
from sfumato.formulas.program import PixelProgram, halo_of
from sfumato.fuzzy.parts import MAX_SMOOTHING, Binding
from sfumato.fuzzy.syntax import DefinitionError
from sfumato.fuzzy.system import FuzzySystem
from sfumato.images.arrays import Image, as_image
from sfumato.images.no_data import missing_pixels
from sfumato.threads import in_bands

if TYPE_CHECKING:
    from sfumato.fuzzy.explanation import Explanation
    from sfumato.runtime.graph import OnnxGraph


class FeatureValue(NamedTuple):
    feature: str
    value: float
    high: float
    """The value that stands for the top of the input's range."""


class PixelExplanation(NamedTuple):
    features: dict[str, FeatureValue]
    """By the name of the input that each is bound to."""
    inference: "Explanation"
    flat: float
    peak: float
    edge: float

    def as_document(self) -> dict[str, Any]:
        features = {name: reading._asdict() for name, reading in self.features.items()}
        levels = {"flat": self.flat, "peak": self.peak, "edge": self.edge}
        return {"features": features, **self.inference.as_document(), **levels}

    def __str__(self) -> str:
        readings = [f"  {name}: {r.feature} = {r.value:g} of {r.high:g}" for name, r in self.features.items()]
        edge = f"Edge strength {self.edge:.3f}, where an output of {self.flat:g} is 0 and {self.peak:g} is 1"
        return "\n".join(["Features", *readings, str(self.inference), edge])


class FuzzyDetector(Detector):
    """Runs a rule base on pixel features, and maps its output to 0 for a flat image and 1 for a full edge.

    >>> flat = np.full((2, 3), 90, np.uint8)
    >>> sfumato.detect(flat, FuzzyDetector(rules="fuzzy-sobel"), dtype=np.uint8).tolist()
    [[0, 0, 0], [0, 0, 0]]
    """

    rules: Annotated[
        str, about("A rule file, its text, or the name of an installed rule base.", examples=["fuzzy-sobel"])
    ]
    features: Annotated[
        tuple[str, ...], about("The pixel feature for each input, in order. Default: the rule file's.")
    ] = ()
    output: Annotated[str, about("The output to map. Default: the first.")] = ""
    adapt: Annotated[
        bool | None, about("Fit each input's range to the image at hand. Default: as the rule file says.")
    ] = None
    floor: Annotated[
        float,
        about(
            "When adapting, the weakest step that can count as a full edge; 1 is black to white.", ge=0, le=1
        ),
    ] = 16 / 255
    range: Annotated[
        Annotated[float, msgspec.Meta(ge=0.001, le=2)] | None,
        about("Do not adapt: a step of this contrast is the top of every input; 1 is black to white."),
    ] = None
    levels: Annotated[
        tuple[float, float] | None,
        about("The outputs to map to 0 and to 1. Default: derived from the rules."),
    ] = None
    smoothing: Annotated[
        Annotated[float, msgspec.Meta(ge=0, le=MAX_SMOOTHING)] | None,
        about("The deviation of a blur before the features, in pixels. Default: the rule file's, or none."),
    ] = None
    constants: Annotated[dict[str, float] | None, about("Other values for the rule file's constants.")] = None
    exact: Annotated[bool, about("Infer at every pixel, to about 1e-5, instead of reading tables.")] = False

    def adjust(self, system: FuzzySystem) -> FuzzySystem:
        """The system to run. A subclass can apply its own parameters here."""
        return system

    @cached_property
    def system(self) -> FuzzySystem:
        return self.adjust(self.engine.fuzzy_system(self.rules)).with_constants(**self.constants or {})

    @cached_property
    def binding(self) -> Binding:
        """The rule file's, with the parameters that override it."""
        own = self.system.binding or Binding()
        adapt = own.adapt if self.adapt is None else self.adapt
        return Binding(
            self._feature_names, adapt, own.smoothing if self.smoothing is None else self.smoothing
        )

    @cached_property
    def _blur(self) -> Smoothing:
        return Smoothing(self.binding.smoothing)

    @cached_property
    def _feature_names(self) -> tuple[str, ...]:
        system = self.system
        features = self.features or (system.binding or Binding()).features or default_features(system)
        if len(features) != len(system.input_names):
            raise UsageError(
                f"the system needs a feature for each of its inputs ({', '.join(system.input_names)}), "
                f"but has {len(features)}; set features=NAME,NAME,..."
            )
        return tuple(features)

    @cached_property
    def plan(self) -> Plan:
        system = self.system
        outputs = [output.name for output in system.outputs]
        if self.output and self.output not in outputs:
            raise UsageError(unknown("output", self.output, outputs))
        return _plan(system, self._feature_names, self.output or outputs[0], self.levels)

    @cached_property
    def _fixed_highs(self) -> list[float] | None:
        if self.adapt and self.range is not None:
            raise UsageError("range fixes the inputs' ranges, so it cannot be combined with adapt")
        if self.binding.adapt and self.range is None:
            return None
        return [feature.full * (self.range or 1) for feature in self.plan.response.features]

    @cached_property
    def _floors(self) -> list[float]:
        return [feature.full * self.floor for feature in self.plan.response.features]

    def prepare(self) -> None:
        self._fixed_highs, self.plan  # noqa: B018

    @property
    def halo(self) -> int:
        return halo_of(self.plan.response.formulas) + self._blur.radius

    def measure(self, tile: Image, region: Region, threads: int = 1) -> Statistics | None:
        if self._fixed_highs:
            return None
        top, bottom, _ = region[0].indices(tile.shape[0])
        left, right, _ = region[1].indices(tile.shape[1])
        tile = self._blur(tile, threads)
        return np.array(self.plan.extremes(tile, left, right, top, bottom, threads), np.float64)

    def merge(self, first: Statistics, second: Statistics) -> Statistics:
        return np.array([np.minimum(first[0], second[0]), np.maximum(first[1], second[1])])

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
        # If a feature is 0 everywhere, any high will do.
        highs = [
            max(high, -low, floor) or 1.0 for low, high, floor in zip(lows, highs, self._floors, strict=True)
        ]
        return [low / high if low > 0 else 0.0 for low, high in zip(lows, highs, strict=True)], highs

    def detect_into(
        self, image: Image, out: NDArray[Any], threads: int = 1, statistics: Statistics | None = None
    ) -> None:
        image = self._blur(image, threads)
        lows, highs = self.scales(image, threads, statistics)
        in_bands(self.plan.band(image, out, lows, highs, self.exact), 0, len(image), threads)

    def explain(self, image: Any, *, x: int, y: int) -> PixelExplanation:
        """The features, degrees and firing strengths at column ``x`` and row ``y``. Print it to read it."""
        from sfumato.fuzzy.explanation import explain

        pixels = as_image(image)
        pixels = self._blur(self.as_seen(pixels, missing_pixels(pixels)), 1)
        if not (0 <= x < pixels.shape[1] and 0 <= y < len(pixels)):
            raise UsageError(f"x={x}, y={y} is outside the image, which is {pixels.shape[1]}x{len(pixels)}")
        lows, highs = self.scales(pixels, 1, None)
        response, inputs = self.plan.response, self.system.input_names
        values, _ = PixelProgram(response.formulas).extremes(pixels, x, x + 1, y, y + 1)
        row = {name: float(response.position(n, values[n], highs[n])) for n, name in enumerate(inputs)}
        unsigned = [n for n, feature in enumerate(response.features) if not feature.signed]
        input_lows = {inputs[n]: response.position(n, lows[n] if lows else 0) for n in unsigned}
        inference = explain(self.system, row, input_lows)
        share = (inference.outputs[response.output] - response.flat) / (response.peak - response.flat)
        features = dict(zip(inputs, map(FeatureValue, self._feature_names, values, highs), strict=True))
        edge = float(np.clip(np.nan_to_num(share), 0, 1))
        return PixelExplanation(features, inference, response.flat, response.peak, edge)

    def as_exported(self) -> Detector:
        return self.changed(exact=True)

    def to_onnx(self, graph: "OnnxGraph", rgb: str) -> str:
        from sfumato.detection.onnx_grid import through_grid
        from sfumato.formulas.to_onnx import emit, neighbours

        real, features = self.plan.response.precision, self.plan.response.formulas
        grey = graph.cast(self._blur.to_onnx(graph, graph.grey(rgb)), real)
        inputs: dict[Hashable, str] = neighbours(graph, grey, features)
        for index, feature in enumerate(planes := emit(graph, features, inputs, grey, real)):
            if self._fixed_highs:
                low, high = graph.constant(real(0)), graph.constant(real(self._fixed_highs[index]))
            else:
                low, high = graph.op("ReduceMin", feature, [1, 2]), graph.op("ReduceMax", feature, [1, 2])
                high = graph.op("Max", high, graph.op("Neg", low), real(self._floors[index]))
                high = graph.op("Where", graph.op("Greater", high, real(0)), high, real(1))
            inputs["high", index], inputs["low", index] = high, graph.op("Div", low, high)
        pair = self.plan.pair
        formula = self.plan.exact_formula([varying(index) for index in range(len(planes))])

        def infer(*values: str) -> str:
            like = graph.op("Add", *values) if pair else grey
            return emit(graph, [formula], inputs | dict(enumerate(values)), like, real)[0]

        return graph.cast(
            through_grid(graph, pair, planes, real, infer) if pair else infer(*planes), np.float32
        )


@lru_cache(16)
def _plan(
    system: FuzzySystem, names: tuple[str, ...], output: str, levels: tuple[float, float] | None
) -> Plan:
    """Detectors that differ only in floor, range or smoothing share their tables."""
    try:
        features = [system.vocabulary.find("features", name) for name in names]
    except DefinitionError as error:
        raise UsageError(str(error)) from None
    return Plan(Response(system, features, output, levels))
