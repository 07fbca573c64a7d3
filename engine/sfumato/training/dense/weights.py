"""Finding a network's Keras weights again in its ONNX file, so that training can go on from one."""

import re
from collections.abc import Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from sfumato.export.precision import constants_of

if TYPE_CHECKING:
    import onnx

_NAME = re.compile(r"keras_weight_(\d+)$")
# ONNX keeps a kernel's channels before its rows and columns.
_TO_ONNX, _TO_KERAS, _DEPTHWISE_TO_KERAS = (3, 2, 0, 1), (2, 3, 1, 0), (2, 3, 0, 1)


def weight_name(position: int) -> str:
    return f"keras_weight_{position}"


def stored_weights(network: Any) -> list[NDArray[Any]]:
    """A Keras model's weights as a file holds them. A layer that folds its own together has ``folded``."""
    return [np.asarray(weight) for layer in network.layers for weight in _stored(layer)]


def set_stored_weights(network: Any, weights: Sequence[NDArray[Any]]) -> None:
    remaining = iter(weights)
    for layer in network.layers:
        own = list(islice(remaining, len(_stored(layer))))
        if hasattr(layer, "folded"):
            layer.set_folded(*own)
        else:
            layer.set_weights(own)


def _stored(layer: Any) -> Sequence[Any]:
    return layer.folded() if hasattr(layer, "folded") else layer.weights  # type: ignore[no-any-return]


def name_weights(model: "onnx.ModelProto", weights: Sequence[NDArray[Any]]) -> None:
    """Name each initializer that holds one of these weights after that weight's position."""
    import onnx

    positions = {
        (weight.transpose(_TO_ONNX) if weight.ndim == 4 else weight).tobytes(): position
        for position, weight in enumerate(weights)
    }
    renamed = {}
    for initializer in model.graph.initializer:
        position = positions.pop(onnx.numpy_helper.to_array(initializer).tobytes(), None)
        if position is not None:
            renamed[initializer.name] = weight_name(position)
            initializer.name = weight_name(position)
    for node in model.graph.node:
        node.input[:] = [renamed.get(name, name) for name in node.input]


def named_weights(model: "onnx.ModelProto", like: Sequence[NDArray[Any]]) -> list[NDArray[Any]] | None:
    """The file's weights, or None unless it holds exactly one for each of ``like``, of the same shape."""
    found = {int(match[1]): array for name, array in constants_of(model) if (match := _NAME.search(name))}
    if sorted(found) != list(range(len(like))):
        return None
    weights = [_in_keras_order(found[position], own) for position, own in enumerate(like)]
    return weights if [weight.shape for weight in weights] == [own.shape for own in like] else None


def _in_keras_order(stored: NDArray[Any], like: NDArray[Any]) -> NDArray[Any]:
    if like.ndim != 4 or stored.ndim != 4:
        return np.ravel(stored)
    is_depthwise = like.shape[3] == stored.shape[1] == 1
    return stored.transpose(_DEPTHWISE_TO_KERAS if is_depthwise else _TO_KERAS)
