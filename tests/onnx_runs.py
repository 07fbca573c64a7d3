"""Running formulas and detectors through ONNX Runtime."""

import numpy as np
import onnxruntime

from sfumato.formulas.to_onnx import emit
from sfumato.runtime.graph import OnnxGraph


def _run(graph, feeds):
    return onnxruntime.InferenceSession(graph.to_model("test").SerializeToString()).run(None, feeds)


def run_formulas(formulas, inputs, dtype=np.float64):
    graph = OnnxGraph()
    names = {name: graph.input(name, dtype, ["N"]) for name in inputs}
    for number, tensor in enumerate(emit(graph, formulas, names, next(iter(names)), dtype)):
        graph.output(f"out{number}", tensor, dtype, ["N"])
    return np.array(_run(graph, {name: np.asarray(values, dtype) for name, values in inputs.items()}))


def run_detector(detector, rgb):
    graph = OnnxGraph()
    edges = detector.to_onnx(graph, graph.input("rgb", np.uint8, ["N", "H", "W", 3]))
    graph.output("edges", edges, np.float32, ["N", "H", "W"])
    return _run(graph, {"rgb": rgb})[0]
