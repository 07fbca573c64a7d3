"""A rule base as a function from pixel features to a map in 0..1."""

from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sfumato.detection.formula_detector import as_edge_strength
from sfumato.errors import UsageError
from sfumato.formulas.formula import Formula, Value, as_formula, in_order, substitute, uniform, varying
from sfumato.formulas.program import RowProgram
from sfumato.fuzzy.binding import Bound
from sfumato.fuzzy.inference import Inference, strongest
from sfumato.fuzzy.parts import Output
from sfumato.fuzzy.system import FuzzySystem, output_formula

MAX_CLASS = 255


class Span(NamedTuple):
    """The values of a feature that are spread over its input's range."""

    bottom: Value
    width: Value
    low: Value = 0.0
    """The share of the width for which ``low`` stands in the input's terms."""


class Response:
    """Feature ``i`` is bound to input ``i``, over whose range its *share* is spread.

    A share is a value over its high, in 0..1 or, if signed, -1..1. ``uniform(("low", i))`` is the least share
    in the image. With ``classes``, the map is the number of the strongest, over ``MAX_CLASS``.
    """

    def __init__(
        self,
        system: FuzzySystem,
        features: Sequence[Bound],
        output: str,
        levels: tuple[float, float] | None,
        classes: bool = False,
    ) -> None:
        if system.held:
            raise UsageError(
                f"the output {system.held[0]!r} holds its last value, but pixels have no order; "
                "give it a default instead"
            )
        self.system, self.features, self.output = system, features, output
        self.classes = classes_of(system, output) if classes else {}
        if classes:
            levels = 0, MAX_CLASS
        self.inputs = [variable for variable in system.inputs if variable.value is None]
        for variable in self.inputs:
            if not 0 < variable.range[1] - variable.range[0] < np.inf:
                raise UsageError(f"the input {variable.name!r} needs a finite range to be bound to pixels")
        self.formulas = [feature.formula for feature in features]
        if levels and levels[0] == levels[1]:
            raise UsageError("levels must be two different numbers")
        self.flat, self.peak = levels or self._levels()
        if not 0 < abs(self.peak - self.flat) < np.inf:
            cause = "has no range" if np.isinf(self.peak - self.flat) else "does not respond to its features"
            raise UsageError(f"the output {output!r} {cause}; set levels=FLAT,PEAK")

    def position(self, index: int, value: Value, high: Value = 1.0) -> Value:
        """The input at a feature's value. Dividing last puts a whole grey level exactly on its threshold."""
        if self.features[index].scale == "angle":
            return value * self.inputs[index].period / high
        start, end = self.inputs[index].range
        zero = (start + end) / 2 if self.features[index].signed else start
        return np.clip(value * (end - zero) / high + zero, start, end)

    def input_at(self, index: int, value: Value, span: Span) -> Value:
        """A feature in its own units is not scaled there and back, which could move it across a corner."""
        if self.features[index].scale == "own":
            return np.clip(value, *self.inputs[index].range)
        return self.position(index, value - span.bottom, span.width)

    def adapted_lows(self, shares: Sequence[Value]) -> dict[str, Value]:
        """What ``low`` stands for in the inputs whose terms follow the image's least share."""
        unsigned = [i for i, f in enumerate(self.features) if not (f.signed or f.fits_least)]
        return {self.inputs[i].name: self.position(i, shares[i]) for i in unsigned}

    def _output(self, lows: bool) -> Value:
        given = {v.name: varying(i) for i, v in enumerate(self.inputs)}
        adapted = self.adapted_lows([uniform(("low", i)) for i in range(len(given))]) if lows else {}
        with np.errstate(all="ignore"):
            inference = Inference(self.system, given, adapted)
            return self._strongest(inference) if self.classes else inference.output(self.output)

    def _strongest(self, inference: Inference) -> Value:
        """Where no rule fires, it is the output's default, or else 0."""
        outputs = {variable.name: variable for variable in self.system.outputs}
        if self.output:
            degrees, default = inference.term_degrees(self.output), outputs[self.output].default
        else:
            degrees, default = {}, None
            for name in self.classes:
                start, end = range_of(outputs[name])
                degrees[name] = (inference.output(name) - start) / (end - start)
        return strongest([(number, degrees[name]) for name, number in self.classes.items()], default or 0)[0]

    @cached_property
    def _fixed_output(self) -> Value:
        if self.classes:
            return self._output(lows=False)
        places: dict[Hashable, Value] = {v.name: varying(i) for i, v in enumerate(self.inputs)}
        return substitute([output_formula(self.system, self.output)], places)[0]

    def _strength(self, output: Value) -> Formula:
        return as_formula(as_edge_strength((output - self.flat) * (1 / (self.peak - self.flat))))

    @cached_property
    def of_inputs(self) -> Formula:
        """The edge strength from the inputs ``varying(i)``, when every feature's low is 0."""
        return self._strength(self._fixed_output)

    @cached_property
    def of_shares(self) -> Formula:
        """The same from the shares ``varying(i)``."""
        return substitute(
            [self.of_inputs], {i: self.position(i, varying(i)) for i in range(len(self.inputs))}
        )[0]

    @cached_property
    def precision(self) -> type[np.floating[Any]]:
        """float32 if that gives what float64 does. It fails where rules fire too weakly for it."""
        count = len(self.features)
        shares = np.random.default_rng(0).uniform(-1, 1, (count, 4096))
        shares[:, 2048:] **= 3  # most pixels are near 0
        probes = [s if feature.signed else abs(s) for s, feature in zip(shares, self.features, strict=True)]
        single, double = (
            RowProgram([self.of_shares], range(count), t)(probes) for t in (np.float32, np.float64)
        )
        return np.float32 if np.abs(single - double).max() < 5e-5 else np.float64

    @cached_property
    def unclipped(self) -> Formula:
        """``adaptive``, before it is brought into 0..1."""
        return as_formula((self._output(lows=True) - self.flat) * (1 / (self.peak - self.flat)))

    @cached_property
    def adaptive(self) -> Formula:
        """The edge strength from the inputs and the lows."""
        return as_formula(as_edge_strength(self.unclipped))

    @cached_property
    def uses_lows(self) -> bool:
        return any(node.operation == "uniform" for node in in_order([self.adaptive]))

    def at(self, inputs: Sequence[float], lows: Sequence[float]) -> float:
        """The map's value for one pixel."""
        formula = substitute([self.adaptive], {("low", index): low for index, low in enumerate(lows)})
        return float(RowProgram(formula, range(len(inputs)))(inputs)[0])

    def class_at(self, value: float) -> str | None:
        number = round(value * MAX_CLASS)
        names = [f"{number}: {name}" for name, own in self.classes.items() if own == number]
        return next(iter(names), f"{number}: no rule fires") if self.classes else None

    def _levels(self) -> tuple[float, float]:
        """The outputs that mean no edge and a full edge."""
        output = next(v for v in self.system.outputs if v.name == self.output)
        if any(feature.tonal for feature in self.features):
            # Brightness or colour is among the features, so no one output belongs to a flat image.
            return range_of(output)
        start, end = output.range
        count = len(self.features)
        probes = np.vstack([np.zeros(count), np.eye(count), np.ones(count)])
        positions = [self.position(index, shares) for index, shares in enumerate(probes.T)]
        flat, *singles, together = RowProgram([self._fixed_output], range(count))(positions)[0]
        if np.isnan(flat):
            # No rule speaks of flat regions: take the end of the range away from the edges' answers.
            answers = [value for value in (*singles, together) if not np.isnan(value)]
            flat = start if not answers or np.mean(answers) >= (start + end) / 2 else end
        peak = max(np.nan_to_num(singles, nan=flat), key=lambda value: abs(value - flat))
        # Rules that need several inputs at once barely answer to one.
        barely = abs(peak - flat) < 0.05 * abs(together - flat)
        return float(flat), float(together if barely else peak)


def range_of(output: Output) -> tuple[float, float]:
    """Its own or, if it has none, from the least to the greatest of its constant terms."""
    values = [term.expression for term in output.terms]
    if np.isinf(output.range).any() and all(isinstance(value, float) for value in values):
        numbers = np.array(values, np.float64)
        return (numbers.min(), numbers.max()) if np.ptp(numbers) else (min(numbers[0], 0), max(numbers[0], 0))
    return output.range


def classes_of(system: FuzzySystem, output: str) -> dict[str, int]:
    """Each class's number: those of one output's terms or, if ``output`` is empty, of the outputs."""
    if not output:
        names, values = [v.name for v in system.outputs], []
    else:
        terms = next(v.terms for v in system.outputs if v.name == output)
        names, values = [term.name for term in terms], [term.expression for term in terms]
    if len(names) > MAX_CLASS:
        raise UsageError(f"there can be at most {MAX_CLASS} classes, not {len(names)}")
    if values and all(value in range(MAX_CLASS + 1) for value in values):
        return dict(zip(names, np.array(values, int).tolist(), strict=True))
    return {name: number for number, name in enumerate(names, 1)}
