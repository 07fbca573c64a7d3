"""A rule base as a function from pixel features to edge strength, and its default features."""

import re
import sys
from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np

from sfumato.detection.formula_detector import as_edge_strength
from sfumato.errors import UsageError
from sfumato.formulas.formula import Formula, Value, as_formula, in_order, pixel, substitute, uniform, varying
from sfumato.formulas.program import RowProgram
from sfumato.fuzzy.inference import Inference
from sfumato.fuzzy.system import FuzzySystem
from sfumato.fuzzy.vocabulary import Feature


class Response:
    """Feature ``i`` is bound to input ``i``, over whose range its *share* is spread.

    A share is a value over its high, in 0..1 or, if signed, -1..1. ``uniform(("low", i))`` is the least share
    in the image.
    """

    def __init__(
        self,
        system: FuzzySystem,
        features: Sequence[Feature],
        output: str,
        levels: tuple[float, float] | None,
    ) -> None:
        self.system, self.features, self.output = system, features, output
        self.inputs = [variable for variable in system.inputs if variable.value is None]
        for variable in self.inputs:
            if not 0 < variable.range[1] - variable.range[0] < np.inf:
                raise UsageError(f"the input {variable.name!r} needs a finite range to be bound to pixels")
        self.formulas = [feature.formula(pixel) for feature in features]
        if levels and levels[0] == levels[1]:
            raise UsageError("levels must be two different numbers")
        self.flat, self.peak = levels or self._levels()
        if not 0 < abs(self.peak - self.flat) < np.inf:
            raise UsageError(f"the output {output!r} does not respond to its features; set levels=FLAT,PEAK")

    def position(self, index: int, value: Value, high: Value = 1.0) -> Value:
        """The input at a feature's value. Dividing last puts a whole grey level exactly on its threshold."""
        start, end = self.inputs[index].range
        zero = (start + end) / 2 if self.features[index].signed else start
        return np.clip(value * (end - zero) / high + zero, start, end)

    def _output(self, lows: bool) -> Value:
        given = {v.name: varying(i) for i, v in enumerate(self.inputs)}
        unsigned = [i for i, feature in enumerate(self.features) if lows and not feature.signed]
        adapted = {self.inputs[i].name: self.position(i, uniform(("low", i))) for i in unsigned}
        with np.errstate(all="ignore"):
            return Inference(self.system, given, adapted).output(self.output)

    @cached_property
    def _fixed_output(self) -> Value:
        return self._output(lows=False)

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
    def adaptive(self) -> Formula:
        """The edge strength from the inputs and the lows."""
        return self._strength(self._output(lows=True))

    @cached_property
    def uses_lows(self) -> bool:
        return any(node.operation == "uniform" for node in in_order([self.adaptive]))

    def _levels(self) -> tuple[float, float]:
        """The outputs that mean no edge and a full edge."""
        start, end = next(v.range for v in self.system.outputs if v.name == self.output)
        with np.errstate(all="ignore"):
            if any(feature.formula(lambda *_: np.float64(128)) != 0 for feature in self.features):
                # Brightness is among the features, so no one output belongs to a flat image.
                return start, end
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


# Names are compared in lower case, with letters and digits only.
_MEANS_NOTHING = r"[abpq]|(in|input|var|variable)\d*|[inpuvxz]\d+"


def default_features(system: FuzzySystem) -> tuple[str, ...]:
    """The usual feature for each input, provided that no input's name claims another meaning."""
    names = system.input_names
    if not (defaults := _usual_set(system)):
        return ()
    for name, (feature, synonyms) in zip(names, defaults.items(), strict=True):
        accepted = f"{_MEANS_NOTHING}|{synonyms}|{feature.replace('_', '')}"
        if not re.fullmatch(accepted, re.sub(r"[\W_]", "", name.casefold())):
            raise UsageError(
                f"nothing says which pixel feature the input {name!r} is. Name one for each of "
                f"{', '.join(names)},\nas in --set features={','.join(defaults)}, "
                "or under detector: {features: [...]} in a .yaml rule file"
            )
    _announce(names, tuple(defaults))
    return tuple(defaults)


def _usual_set(system: FuzzySystem) -> Mapping[str, str]:
    """The vocabulary's one set for so many inputs, which is of signed features if all ranges go below 0."""
    words = system.vocabulary
    sets = [words.find("feature_sets", name) for name in words.feature_sets]
    sets = [found for found in sets if len(found) == len(system.input_names)]
    signed = [found for found in sets if all(words.find("features", name).signed for name in found)]
    if signed and all(variable.range[0] < 0 for variable in system.inputs if variable.value is None):
        sets = signed
    else:
        sets = [found for found in sets if found not in signed]
    return sets[0] if len(sets) == 1 else {}


@cache  # A search makes the same detector thousands of times.
def _announce(names: tuple[str, ...], features: tuple[str, ...]) -> None:
    pairs = ", ".join(f"{name} is {feature}" for name, feature in zip(names, features, strict=True))
    print(f"By default, {pairs}; --set features=... chooses others", file=sys.stderr)
