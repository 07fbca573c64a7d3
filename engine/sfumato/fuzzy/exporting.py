"""Exporting a fuzzy system."""

from collections.abc import Hashable
from pathlib import Path

import numpy as np

from sfumato.errors import PluginError, UsageError
from sfumato.formulas.to_onnx import emit
from sfumato.fuzzy.c_function import export_c
from sfumato.fuzzy.library import Library
from sfumato.fuzzy.system import FuzzySystem, output_scale, rows_at
from sfumato.ownership import check_destination
from sfumato.runtime.c_files import is_c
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
    check_destination(path, (".onnx", ".c"))
    if is_c(path):
        export_c(system, path)
    else:
        _export_onnx(system, path)


def _export_onnx(system: FuzzySystem, path: Path) -> None:
    if system.held:
        raise UsageError(
            f"the output {system.held[0]!r} holds its last value, which an ONNX file cannot keep; "
            "export it as .c, or remove that setting"
        )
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
        scale = output_scale(output, expected)
        if not np.allclose(values, expected, rtol=1e-6, atol=TOLERANCE * scale, equal_nan=True):
            raise PluginError(
                f"the ONNX form of {output.name!r} differs from its source; nothing was written"
            )
