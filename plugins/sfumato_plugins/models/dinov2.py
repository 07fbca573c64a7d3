"""The vision transformer DINOv2, rebuilt from PyTorch weights. Importing this imports TensorFlow."""

import math
from typing import Any

import numpy as np
import tensorflow as tf
from keras import layers, ops
from numpy.typing import NDArray

from sfumato_plugins.models.backbones import Weights, loaded, standardised

_PATCH, _BLOCKS, _HEAD_WIDTH = 14, 12, 64


def dinov2(image: Any, weights: Weights) -> Any:
    """The class token and then the mean of the patches' tokens, fixed, for square images in 0..1."""

    def dense(inputs: Any, name: str, scale: Any = 1) -> Any:
        kernel, bias = weights[f"{name}.weight"].T * scale, weights[f"{name}.bias"] * scale
        return loaded(layers.Dense(len(bias), kernel_initializer="zeros"), inputs, kernel, bias)

    def normalised(inputs: Any, name: str) -> Any:
        layer = layers.LayerNormalization(epsilon=1e-6)
        return loaded(layer, inputs, weights[f"{name}.weight"], weights[f"{name}.bias"])

    tokens = _embedded(image, weights)
    for block in (f"encoder.layer.{number}" for number in range(_BLOCKS)):
        seen, mixing = normalised(tokens, f"{block}.norm1"), f"{block}.attention.attention"
        queries = dense(seen, f"{mixing}.query", _HEAD_WIDTH**-0.5)
        mixed = _attended(queries, dense(seen, f"{mixing}.key"), dense(seen, f"{mixing}.value"))
        tokens += dense(mixed, f"{block}.attention.output.dense", weights[f"{block}.layer_scale1.lambda1"])
        wide = dense(normalised(tokens, f"{block}.norm2"), f"{block}.mlp.fc1")
        # Keras's own GELU converts to an operator that ONNX does not have.
        wide = wide * (ops.erf(wide * math.sqrt(0.5)) + 1) * 0.5
        tokens += dense(wide, f"{block}.mlp.fc2", weights[f"{block}.layer_scale2.lambda1"])
    tokens = normalised(tokens, "layernorm")
    return ops.concatenate([tokens[:, 0], ops.mean(tokens[:, 1:], axis=1)], axis=1)


def _embedded(image: Any, weights: Weights) -> Any:
    name = "embeddings.patch_embeddings.projection"
    kernel, side = weights[f"{name}.weight"].transpose(2, 3, 1, 0), image.shape[1] // _PATCH
    projection = layers.Conv2D(kernel.shape[3], _PATCH, _PATCH, kernel_initializer="zeros")
    patches = loaded(projection, standardised(image), kernel, weights[f"{name}.bias"])
    (places,) = weights["embeddings.position_embeddings"]
    grid = places[1:].reshape(math.isqrt(len(places)), -1, places.shape[1])
    resizing = _bicubic(len(grid), side)
    grid = np.einsum("ia,jb,abc->ijc", resizing, resizing, grid, optimize=True).reshape(side**2, -1)
    offsets = np.vstack([places[:1] + weights["embeddings.cls_token"][0], grid]).astype(np.float32)
    padded = layers.ZeroPadding1D((1, 0))(layers.Reshape(grid.shape)(patches))
    return layers.Lambda(lambda x: x + tf.cast(offsets, x.dtype), output_shape=offsets.shape)(padded)


def _bicubic(old: int, new: int) -> NDArray[np.float64]:
    """``[new, old]`` weights of PyTorch's resize, whose cubic has a slope of -0.75 where others have -0.5."""
    centres = (np.arange(new)[:, np.newaxis] + 0.5) * old / new - 0.5
    taps = np.floor(centres).astype(int) + np.arange(-1, 3)
    far = np.abs(taps - centres)
    shares = np.where(far < 1, (1.25 * far - 2.25) * far**2 + 1, -0.75 * (far - 1) * (far - 2) ** 2)
    matrix = np.zeros((new, old))
    np.add.at(matrix, (np.arange(new)[:, np.newaxis], taps.clip(0, old - 1)), shares)
    return matrix


def _attended(queries: Any, keys: Any, values: Any) -> Any:
    def by_head(tokens: Any, order: tuple[int, ...]) -> Any:
        return layers.Permute(order)(layers.Reshape((tokens.shape[1], -1, _HEAD_WIDTH))(tokens))

    shares = ops.softmax(by_head(queries, (2, 1, 3)) @ by_head(keys, (2, 3, 1)))
    return layers.Reshape(queries.shape[1:])(layers.Permute((2, 1, 3))(shares @ by_head(values, (2, 1, 3))))
