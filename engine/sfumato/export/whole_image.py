"""A file with one answer for each image, as its two parts: the preprocessing, and the network."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sfumato.extras import require
from sfumato.runtime.graph import OnnxGraph
from sfumato.runtime.verified import image_graph

if TYPE_CHECKING:
    import onnx

NETWORK_INPUT = "network_input"


def with_constants(network: "onnx.ModelProto", large: Sequence[NDArray[Any]]) -> "onnx.ModelProto":
    """Changes the network, so that it holds the weights that were its further inputs."""
    from onnx import numpy_helper

    names = [given.name for given in network.graph.input[1:]]
    network.graph.initializer.extend(map(numpy_helper.from_array, large, names))
    del network.graph.input[1:]
    return network


class NetworkFile(NamedTuple):
    preprocessing: "onnx.ModelProto"
    """From the file's input to ``NETWORK_INPUT``."""
    network: "onnx.ModelProto"
    output: str
    large: Sequence[NDArray[Any]] = ()
    """Weights that ``network`` takes as further inputs."""

    @classmethod
    def split(cls, model: "onnx.ModelProto") -> "NetworkFile":
        """Not by onnx's extractor alone, which loses what the body of an If or a Scan takes from outside."""
        output = model.graph.output[0].name
        network = (
            require("onnx.utils", "cpu", "Quantizing")
            .Extractor(model)
            .extract_model([NETWORK_INPUT], [output])
        )
        end = next(at for at, node in enumerate(model.graph.node) if NETWORK_INPUT in node.output) + 1
        weights = {tensor.name for tensor in network.graph.initializer}
        graph, _ = image_graph()
        graph.nodes += model.graph.node[:end]
        graph.initializers += [tensor for tensor in model.graph.initializer if tensor.name not in weights]
        graph.outputs += network.graph.input
        return cls(graph.to_model("preprocessing"), network, output)

    def joined(self) -> OnnxGraph:
        graph, _ = image_graph()
        graph.nodes += self.preprocessing.graph.node
        graph.initializers += self.preprocessing.graph.initializer
        graph.described += self.preprocessing.graph.output
        sides = [side.dim_value or None for side in self.network.graph.output[0].type.tensor_type.shape.dim]
        graph.output(
            self.output, graph.embed(self.network, NETWORK_INPUT, self.large), np.float32, ["N", *sides[1:]]
        )
        return graph
