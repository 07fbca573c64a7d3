"""Exporting a fuzzy system."""

from collections.abc import Hashable
from pathlib import Path

import numpy as np

from sfumato.errors import PluginError
from sfumato.formulas.to_onnx import emit
from sfumato.fuzzy.library import Library
from sfumato.fuzzy.system import FuzzySystem, rows_at
from sfumato.ownership import check_destination
from sfumato.runtime.format import FUZZY_SYSTEM, Description
from sfumato.runtime.graph import OnnxGraph
from sfumato.runtime.sessions import open_session
from sfumato.runtime.verified import TOLERANCE, write

_PROBES = 512


def names_a_system(library: Library, source: str) -> bool:
    """Whether ``source`` is an installed rule base, or a rule file that is not bound to pixels."""
    if source in library.registry:
        return library.names_rules(source) and not library.needs_step(source, {})
    return library.names_rules(source) and library.fuzzy_system(source).binding is None


def export_system(system: FuzzySystem, path: Path) -> None:
    check_destination(path)
    graph = OnnxGraph()
    inputs: dict[Hashable, str] = {name: graph.input(name, np.float64, ["N"]) for name in system.input_names}
    tensors = emit(graph, list(system.formulas.values()), inputs, system.input_names[0], np.float64)
    for name, tensor in zip(system.formulas, tensors, strict=True):
        graph.output(name, tensor, np.float64, ["N"])
    _verify(graph, system)
    write(graph, Description(FUZZY_SYSTEM, list(system.formulas), {"rules": system.text}), path)


def _verify(graph: OnnxGraph, system: FuzzySystem) -> None:
    # Rows inside the ranges and a little beyond, and one of NaN.
    shares = np.random.default_rng(0).uniform(-0.1, 1.1, (len(system.input_names), _PROBES))
    shares[:, 0] = np.nan
    rows = rows_at(system, shares)
    found = open_session(graph.to_model("sfumato").SerializeToString()).run(None, rows)
    for output, values, expected in zip(system.outputs, found, system.evaluate(rows).values(), strict=True):
        span = output.range[1] - output.range[0]
        scale = span if 0 < span < np.inf else np.abs(expected[np.isfinite(expected)]).max(initial=1)
        if not np.allclose(values, expected, rtol=1e-6, atol=TOLERANCE * scale, equal_nan=True):
            raise PluginError(
                f"the ONNX form of {output.name!r} differs from its source; nothing was written"
            )
