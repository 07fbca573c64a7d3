"""Checks of rule bases."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sfumato.detection.fuzzy_detector import FuzzyDetector
from sfumato.fuzzy.system import FuzzySystem, rows_at
from sfumato.kit.checks import tiling
from sfumato.kit.checks.check import Check, DoesNotApply, Subject, check, demand
from sfumato.kit.checks.images import dtypes, graph, onnx, output, response
from sfumato.registry.hooks import Plugin


def _system(subject: Subject) -> FuzzySystem:
    return subject.engine.fuzzy_system(subject.plugin)


def _rows(system: FuzzySystem) -> dict[str, NDArray[Any]]:
    """Inputs all over their ranges, and at the ends."""
    shares = np.random.default_rng(0).uniform(-0.1, 1.1, (len(system.input_names), 2000)).clip(0, 1)
    return rows_at(system, shares)


@check("Correct the line that is named; docs/fuzzy-systems.md has the format.", basic=True)
def parses(subject: Subject) -> None:
    """The file is a rule base, in words that are installed"""
    _system(subject)


@check("Widen the terms or add a rule to cover that input, or give the output a default.")
def coverage(subject: Subject) -> None:
    """Every input within the ranges gives a number"""
    system = _system(subject)
    rows = _rows(system)
    for name, values in system.evaluate(rows).items():
        row = np.isfinite(values).argmin()
        where = ", ".join(f"{key}={column[row]:.4g}" for key, column in rows.items())
        demand(np.isfinite(values[row]), f"{name} is {values[row]} at {where}")


@check("Keep the output's terms and its default within its range, or set clamp: true on it.")
def ranges(subject: Subject) -> None:
    """Each output stays within its range"""
    system = _system(subject)
    for variable, values in zip(system.outputs, system.evaluate(_rows(system)).values(), strict=True):
        low, high = variable.range
        beyond = values[np.maximum(low - values, values - high) > 1e-6 * (high - low)]
        demand(
            not len(beyond), f"{variable.name} reaches {beyond[:1].sum():.4g}, outside {low:g} to {high:g}"
        )


@check("Write the shapes and operators that it uses with NumPy's elementwise functions.")
def export(subject: Subject) -> None:
    """Its ONNX form gives the same result"""
    _system(subject).export(subject.folder / "system.onnx")


def _as_detector(original: Check) -> Check:
    """A rule base that is bound to pixels is held to a detector's contract too."""

    def function(subject: Subject) -> None:
        if (binding := _system(subject).binding) is None:
            raise DoesNotApply("it has no 'detector' key")
        if binding.gives:
            raise DoesNotApply(f"it gives {binding.gives}, not an edge map")
        plugin = Plugin(subject.name, FuzzyDetector, defaults={"rules": str(subject.plugin)})
        original.function(_Bound(subject, plugin))

    fix = "Check the features and levels under the file's 'detector' key; see docs/detectors.md."
    return original._replace(name=f"detector-{original.name}", function=function, fix=fix, basic=False)


class _Bound(Subject):
    def __init__(self, subject: Subject, plugin: Plugin) -> None:
        entry = subject.entry._replace(kind="detector", plugin=plugin)
        super().__init__(subject.engine, entry, subject.settings)
        self.folder = subject.folder

    def create(self, **changes: Any) -> Any:
        values = {**self.entry.plugin.defaults, **self.settings, **changes}
        return self.engine.configure(FuzzyDetector, values, self.name)


CHECKS = [
    parses,
    coverage,
    ranges,
    export,
    *map(
        _as_detector,
        [output, response, dtypes, tiling.tiling, graph, onnx],
    ),
]
