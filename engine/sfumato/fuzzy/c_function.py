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
# As shares of an output's range: what float may lose to be chosen, and what a compiler's own rounding may.
_FLOAT_TOLERANCE = 1e-5
_TRIAL_TOLERANCE = 1e-4

_ABOUT = """\
Reads {name}_INPUTS numbers from `inputs`, and writes {name}_OUTPUTS to `outputs`. It computes in {real}.
Where no rule fires, an output is its default, or else NaN."""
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
    formulas = stepping_formulas(system)[0]
    printer = CPrinter(name, probes.precision())
    inputs: dict[Hashable, Operand] = {
        given: Operand(f"inputs[{place}]", "float") for place, given in enumerate(system.input_names)
    }
    for place, output in enumerate(system.outputs):
        inputs[previous(output.name).detail] = Operand(f"outputs[{place}]", "float")
    lines, results = printer.statements(formulas, inputs)
    lines += [f"outputs[{place}] = (float){result.text};" for place, result in enumerate(results)]
    prototype = f"void {name}_evaluate(const float *inputs, float *outputs)"
    about = _ABOUT.format(name=name, real=printer.real)
    if system.held:
        about += _ABOUT_HOLDING.format(names=", ".join(system.held))
    function = f"{prototype}\n{{\n{indented(['(void)inputs;', *lines])}\n}}\n"
    files = CFiles(name, about, system.text, prototype, [*printer.tables, function], _constants(system, name))
    trial = _TRIAL.format(name=name, inputs=len(system.input_names), outputs=len(system.outputs))
    files.write(path, trial, probes.floats.T.tobytes(), probes.check)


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
    """Rows within the ranges and a quarter beyond, with ``evaluate``'s answers."""

    def __init__(self, system: FuzzySystem) -> None:
        rng, count = np.random.default_rng(0), len(system.input_names)
        shares = rng.uniform(-0.25, 1.25, (count, _PROBES))
        # Rules fire most weakly in the corners, and ties come at round numbers.
        shares[:, 0::8] = rng.choice([-0.25, 1.25], (count, _PROBES // 8))
        shares[:, 1::4] = rng.integers(0, 21, (count, _PROBES // 4)) / 20
        shares[:, 2] = np.nan
        with np.errstate(over="ignore"):
            self.floats = np.array(list(rows_at(system, shares).values()), np.float32)
        self._system = system
        # 0.1f is not 0.1. On a corner, the answer for either is right.
        self._answers = [self._evaluate(self.floats), self._evaluate(self.floats.astype(str).astype(float))]

    def _evaluate(self, rows: NDArray[Any]) -> NDArray[np.float64]:
        return np.array(
            list(self._system.evaluate(dict(zip(self._system.input_names, rows, strict=True))).values())
        )

    def precision(self) -> type[np.floating[Any]]:
        """float32 if that gives what float64 does. It fails where rules fire too weakly for it."""
        with np.errstate(all="ignore"):
            found = compiled(self._system, dtype=np.float32)(list(self.floats), 1)
        return np.float64 if self._differing(found, _FLOAT_TOLERANCE) else np.float32

    def check(self, written: bytes) -> None:
        found = np.frombuffer(written, np.float32).reshape(_PROBES, -1).T
        if names := self._differing(found, _TRIAL_TOLERANCE):
            raise PluginError(f"the C form of {names[0]!r} differs from its source; nothing was written")

    def _differing(self, found: NDArray[Any], tolerance: float) -> list[str]:
        names = []
        for output, values, *answers in zip(self._system.outputs, found, *self._answers, strict=True):
            scale = output_scale(output, answers[0])
            with np.errstate(over="ignore"):
                close = [
                    np.isclose(values, a.astype(np.float32), 1e-6, tolerance * scale, True) for a in answers
                ]
            if not np.any(close, axis=0).all():
                names.append(output.name)
        return names
