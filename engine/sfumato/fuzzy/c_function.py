"""A fuzzy system as one C function."""

from collections.abc import Hashable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sfumato.errors import PluginError
from sfumato.formulas.to_c import CPrinter, Operand, indented
from sfumato.fuzzy.holding import compiled, previous, stepping_formulas
from sfumato.fuzzy.parts import WORDS
from sfumato.fuzzy.system import FuzzySystem, output_scale, rows_at
from sfumato.runtime.c_files import CFiles, identifiers, name_for

_PROBES = 4096
# As shares of an input's range.
_NEAR = (-0.25, 1.25)
_FARTHEST = 1000.0
# As shares of an output's range: what float may lose to be chosen, and what a compiler's own rounding may.
_FLOAT_TOLERANCE = 1e-5
_TRIAL_TOLERANCE = 1e-4

_PARAMETERS = "(const float *inputs, float *outputs)"
_ABOUT = """\
Reads {name}_INPUTS numbers from `inputs`, and writes {name}_OUTPUTS to `outputs`. It computes in {real}.
Where no rule fires, an output is its default, or else NaN."""
_ABOUT_FAR = """
Where an input is far outside its range, it uses double."""
_ABOUT_HOLDING = """
These outputs keep their value instead: {names}.
Pass the same `outputs` to every call, and fill it with NAN before the first."""
_TRIAL = """static float inputs[{inputs}], outputs[{outputs}];
    for (long k = 0; k < {outputs}; k++) outputs[k] = NAN;
    while (fread(inputs, sizeof inputs, 1, given)) {{
        {name}_evaluate(inputs, outputs);
        fwrite(outputs, sizeof outputs, 1, found);
    }}"""


def export_c(system: FuzzySystem, path: Path) -> None:
    name, probes = name_for(path), _Probes(system)
    suits_near, suits_far = probes.float_suits()
    printer = CPrinter(name, np.float32 if suits_near else np.float64)
    definitions, lines = [], _statements(system, printer)
    about = _ABOUT.format(name=name, real=printer.real)
    if suits_near and not suits_far:
        # Such as a Gaussian's tail, which still fires a rule when it is too small for float.
        precise = CPrinter(f"{name}_far", np.float64, lender=printer)
        far = _function(f"static void {name}_far{_PARAMETERS}", _statements(system, precise))
        definitions = [*precise.tables, far]
        outside = "\n    || ".join(
            f"inputs[{place}] < {printer.literal(low)} || inputs[{place}] > {printer.literal(high)}"
            for place, (low, high) in enumerate(probes.near)
        )
        lines = [f"if ({outside}) {{", f"    {name}_far(inputs, outputs);", "    return;", "}", *lines]
        about += _ABOUT_FAR
    if system.held:
        about += _ABOUT_HOLDING.format(names=", ".join(system.held))
    prototype = f"void {name}_evaluate{_PARAMETERS}"
    definitions = [*printer.tables, *definitions, _function(prototype, lines)]
    files = CFiles(name, about, system.text, prototype, definitions, _constants(system, name))
    trial = _TRIAL.format(name=name, inputs=len(system.input_names), outputs=len(system.outputs))
    files.write(path, trial, probes.floats.T.tobytes(), probes.check)


def _statements(system: FuzzySystem, printer: CPrinter) -> list[str]:
    inputs: dict[Hashable, Operand] = {
        given: Operand(f"inputs[{place}]", "float") for place, given in enumerate(system.input_names)
    }
    for place, output in enumerate(system.outputs):
        inputs[previous(output.name).detail] = Operand(f"outputs[{place}]", "float")
    lines, results = printer.statements(stepping_formulas(system)[0], inputs)
    stores = [f"outputs[{place}] = (float){result.text};" for place, result in enumerate(results)]
    return ["(void)inputs;", *lines, *stores]


def _function(prototype: str, lines: list[str]) -> str:
    return f"{prototype}\n{{\n{indented(lines)}\n}}\n"


def _constants(system: FuzzySystem, name: str) -> list[str]:
    """The places of the variables, and the numbers of the words."""
    enumerations = []
    for kind, names in (("IN", system.input_names), ("OUT", [output.name for output in system.outputs])):
        places = enumerate([*identifiers(f"{name}_{kind}", names), f"{name}_{kind}PUTS"])
        enumerations.append([f"{identifier} = {place}" for place, identifier in places])
    words = [(o, n, t) for o in system.outputs if o.defuzzifier == WORDS for n, t in enumerate(o.terms, 1)]
    named = identifiers(f"{name}_WORD", (f"{output.name} {term.name}" for output, _, term in words))
    enumerations.append([f"{word} = {number}" for word, (_, number, _) in zip(named, words, strict=True)])
    return ["enum {\n    " + ",\n    ".join(members) + "\n};\n" for members in enumerations if members]


class _Probes:
    """Rows near the ranges and then rows far outside them, with ``evaluate``'s answers."""

    def __init__(self, system: FuzzySystem) -> None:
        rng, count = np.random.default_rng(0), len(system.input_names)
        near = rng.uniform(*_NEAR, (count, _PROBES))
        # Rules fire most weakly in the corners, and ties come at round numbers.
        near[:, 0::8] = rng.choice(_NEAR, (count, _PROBES // 8))
        near[:, 1::4] = rng.integers(0, 21, (count, _PROBES // 4)) / 20
        near[:, 2] = np.nan
        far = 0.5 + rng.choice([-1, 1], near.shape) * _FARTHEST ** rng.random(near.shape)
        far = np.where(rng.random(near.shape) < rng.random(_PROBES), far, near)
        with np.errstate(over="ignore"):
            self.floats = np.array(list(rows_at(system, np.hstack([near, far])).values()), np.float32)
        self.near = np.array(list(rows_at(system, np.array([_NEAR] * count)).values()))
        """Each input's least and greatest value in the first half of the rows."""
        self._system = system
        # 0.1f is not 0.1. On a corner, the answer for either is right.
        self._answers = [self._evaluate(self.floats), self._evaluate(self.floats.astype(str).astype(float))]

    def _evaluate(self, rows: NDArray[Any]) -> NDArray[np.float64]:
        inputs = dict(zip(self._system.input_names, rows, strict=True))
        return np.array(list(self._system.evaluate(inputs).values()))

    def float_suits(self) -> tuple[bool, bool]:
        """Whether float32 gives what float64 does near the ranges, and whether it does far from them."""
        with np.errstate(all="ignore"):
            found = compiled(self._system, dtype=np.float32)(list(self.floats), 1)
        agrees = self._agreement(found, _FLOAT_TOLERANCE)
        return bool(agrees[:, :_PROBES].all()), bool(agrees[:, _PROBES:].all())

    def check(self, written: bytes) -> None:
        found = np.frombuffer(written, np.float32).reshape(self.floats.shape[1], -1).T
        for output, agrees in zip(
            self._system.outputs, self._agreement(found, _TRIAL_TOLERANCE), strict=True
        ):
            if not agrees.all():
                raise PluginError(
                    f"the C form of {output.name!r} differs from its source; nothing was written"
                )

    def _agreement(self, found: NDArray[Any], tolerance: float) -> NDArray[np.bool_]:
        agreement = []
        for output, values, *answers in zip(self._system.outputs, found, *self._answers, strict=True):
            allowed = tolerance * output_scale(output, answers[0][:_PROBES])
            with np.errstate(over="ignore"):
                expected = np.array(answers, np.float32)
            agreement.append(
                np.isclose(values, expected, tolerance / 10, allowed, equal_nan=True).any(axis=0)
            )
        return np.array(agreement)
