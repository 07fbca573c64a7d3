"""An image inside an ONNX graph, as image steps take and give it."""

from typing import NamedTuple

import numpy as np

from sfumato.runtime.graph import OnnxGraph

_CHANNEL_AXIS = np.array([3], np.int64)


class OnnxImage(NamedTuple):
    tensor: str
    """float32 ``[N, H, W, channels]``."""
    channels: int
    eight_bit: bool
    """Whether it stands for uint8, and holds whole numbers in 0..255. If not, it is in 0..1."""

    @classmethod
    def of_plane(cls, graph: OnnxGraph, plane: str, eight_bit: bool) -> "OnnxImage":
        return cls(graph.op("Unsqueeze", plane, _CHANNEL_AXIS), 1, eight_bit)

    def grey(self, graph: OnnxGraph) -> "OnnxImage":
        return self if self.channels == 1 else self.of_plane(graph, graph.grey(self.rgb(graph)), True)

    def rgb(self, graph: OnnxGraph) -> str:
        """uint8 ``[N, H, W, 3]``, rounded as ``to_uint8`` does."""
        tensor = self.tensor
        if not self.eight_bit:
            tensor = graph.op(
                "Floor", graph.op("Add", graph.op("Mul", tensor, np.float32(255)), np.float32(0.5))
            )
        return graph.cast(
            tensor if self.channels == 3 else graph.op("Concat", *[tensor] * 3, axis=3), np.uint8
        )

    def unit(self, graph: OnnxGraph) -> str:
        """In 0..1, and ``[N, H, W]`` if it is grey."""
        tensor = graph.op("Div", self.tensor, np.float32(255)) if self.eight_bit else self.tensor
        return graph.op("Squeeze", tensor, _CHANNEL_AXIS) if self.channels == 1 else tensor
