import numpy as np
import pytest

from sfumato.runtime.format import Description
from sfumato.runtime.verified import image_graph, write


@pytest.fixture
def colours(tmp_path):
    """A classifier whose probabilities are the softmax of an image's mean red, green and blue in 0..1."""
    graph, rgb = image_graph()
    means = graph.op("ReduceMean", graph.cast(rgb, np.float32), np.array([1, 2]), keepdims=0)
    probabilities = graph.op("Softmax", graph.op("Div", means, np.float32(255)))
    graph.output("probabilities", probabilities, np.float32, ["N", 3])
    write(graph, Description("classify", ["=red", "grün, lime", "blue"], {}), tmp_path / "colours.onnx")
    return tmp_path / "colours.onnx"
