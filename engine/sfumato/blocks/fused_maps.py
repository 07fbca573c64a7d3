"""Looking at what the fuzzy layers inside an exported network make of an image."""

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sfumato.extras import require
from sfumato.prediction.predictor import Predictor
from sfumato.runtime.format import INPUT, to_rgb
from sfumato.runtime.inputs import images_in
from sfumato.runtime.sessions import open_session

SCOPE = "fused_maps"
"""``EntropyFusion`` names its last operation so, and the name survives conversion."""


def fused_maps(model: str | os.PathLike[str], image: Any) -> dict[str, NDArray[np.float32]]:
    """By layer, the ``[H, W, operators]`` output of each ``EntropyFusion`` in a file from ``sfumato train``.

    They have the layer's own resolution, and include the margin that the network adds to an image.

    >>> fused_maps("roads.onnx", "photo.jpg")  # This network has no such layer.
    {}
    """
    onnx = require("onnx", "cpu", "Showing fused maps")
    content = onnx.load_from_string(Predictor(model, "cpu").path.read_bytes())
    tensors = {}
    for node in content.graph.node:
        above, scope, _ = node.output[0].partition(f"/{SCOPE}/")
        if scope and node.op_type == "Reshape":
            tensors[above.rpartition("/")[2]] = node.output[0]
    if not tensors:
        return {}
    content.graph.output.extend(onnx.ValueInfoProto(name=tensor) for tensor in tensors.values())
    batch = to_rgb(next(images_in(image)))[np.newaxis]
    found = open_session(content.SerializeToString()).run(list(tensors.values()), {INPUT: batch})
    return {layer: maps[0] for layer, maps in zip(tensors, found, strict=True)}
