"""ImageNet networks rebuilt in Keras from PyTorch weights. Importing this imports TensorFlow."""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

Weights = Mapping[str, NDArray[Any]]

_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)
_EPSILON, _TINY = 1e-5, 1e-4
_USUAL_WEIGHT = 0.2
# The number of blocks in each of MobileNetV2's stages, the stride of the first, and their channels.
_MOBILENET_STAGES = ((1, 1, 16), (2, 2, 24), (3, 2, 32), (4, 2, 64), (3, 1, 96), (3, 2, 160), (1, 1, 320))
_EXPANSION = 6
_VGG16_STAGES = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))


class NormalisedConvolution(keras.layers.Layer):  # type: ignore[misc]
    """A convolution and its batch normalisation, with ImageNet's statistics kept.

    They are folded into the kernel at every step, which spares the passes over the activations and
    makes training independent of the batch's size. Both sides are padded, as in PyTorch.
    """

    def __init__(self, weights: Weights, conv: str, norm: str, stride: int, rectify: bool, **options: Any):
        super().__init__(**options)
        kernel = weights[f"{conv}.weight"]
        self.depthwise, self.stride, self.rectify = kernel.shape[1] == 1, stride, rectify
        self.mean = weights[f"{norm}.running_mean"]
        self.deviation = np.sqrt(weights[f"{norm}.running_var"] + _EPSILON)
        kernel = kernel.transpose((2, 3, 0, 1) if self.depthwise else (2, 3, 1, 0))
        self.kernel, self.gain, self.offset = (
            self.add_weight(shape=start.shape, initializer=keras.initializers.Constant(start), autocast=False)
            for start in (kernel, weights[f"{norm}.weight"], weights[f"{norm}.bias"])
        )
        self.built = True

    def compute_output_shape(self, shape: tuple[Any, ...]) -> tuple[Any, ...]:
        sides = (side and -(-side // self.stride) for side in shape[1:3])
        return (shape[0], *sides, len(self.mean))

    def folded(self) -> tuple[Any, Any]:
        """The kernel and the bias that an exported file holds."""
        scale = self.gain / self.deviation
        return self.kernel * (scale[:, None] if self.depthwise else scale), self.offset - self.mean * scale

    def set_folded(self, kernel: NDArray[Any], bias: NDArray[Any]) -> None:
        """Every filter gets a kernel of the usual size, so that one step size suits them all."""
        scale = (
            np.sqrt(np.mean(kernel**2, (0, 1, 3) if self.depthwise else (0, 1, 2))) / _USUAL_WEIGHT + 1e-12
        )
        self.kernel.assign(kernel / (scale[:, None] if self.depthwise else scale))
        self.gain.assign(scale * self.deviation)
        self.offset.assign(bias + self.mean * scale)

    def call(self, inputs: Any) -> Any:
        kernel, bias = (tf.cast(weight, inputs.dtype) for weight in self.folded())
        padding = "SAME"
        if self.stride > 1:
            inputs, padding = tf.pad(inputs, [(0, 0), (1, 1), (1, 1), (0, 0)]), "VALID"
        convolve = tf.nn.depthwise_conv2d if self.depthwise else tf.nn.conv2d
        outputs = convolve(inputs, kernel, [1, self.stride, self.stride, 1], padding)
        outputs = tf.nn.bias_add(outputs, bias)
        return tf.nn.relu6(outputs) if self.rectify else outputs


def mobilenet_v2(image: Any, weights: Weights | None, stride: int = 32, frozen: int = 0) -> dict[int, Any]:
    """The last feature map at each stride up to ``stride``, for timm's ``mobilenetv2_100``.

    ``image`` is a Keras tensor of one or three channels in 0..1, of any size. Strides 2, 4, 8, 16 and 32
    have 16, 24, 32, 96 and 1,280 channels, and sides are rounded up. Strides up to ``frozen`` stay fixed.
    Without ``weights`` it is blank, and waits for those of a trained file.
    """
    reached = 2

    def layer(inputs: Any, conv: str, norm: str, filters: int, step: int = 1, rectify: bool = True) -> Any:
        own = _blank(conv, norm, inputs.shape[-1], filters) if weights is None else weights
        return NormalisedConvolution(own, conv, norm, step, rectify, trainable=reached > frozen)(inputs)

    features = layer(standardised(image), "conv_stem", "bn1", 32, 2)
    maps: dict[int, Any] = {}
    for stage, (blocks, first_step, width) in enumerate(_MOBILENET_STAGES):
        reached *= first_step
        if reached > stride:
            return maps
        for block in range(blocks):
            name, step = f"blocks.{stage}.{block}", 1 if block else first_step
            if stage:
                inner = layer(features, f"{name}.conv_pw", f"{name}.bn1", _EXPANSION * features.shape[-1])
                inner = layer(inner, f"{name}.conv_dw", f"{name}.bn2", inner.shape[-1], step)
                inner = layer(inner, f"{name}.conv_pwl", f"{name}.bn3", width, rectify=False)
            else:
                inner = layer(features, f"{name}.conv_dw", f"{name}.bn1", features.shape[-1])
                inner = layer(inner, f"{name}.conv_pw", f"{name}.bn2", width, rectify=False)
            features = maps[reached] = features + inner if block else inner
    return maps | {32: layer(features, "conv_head", "bn2", 1280)}


def _blank(conv: str, norm: str, channels: int, filters: int) -> Weights:
    reads = (
        (1, 3, 3) if conv.endswith("_dw") else (channels, 3, 3) if conv == "conv_stem" else (channels, 1, 1)
    )
    starts = {"weight": 1, "bias": 0, "running_mean": 0, "running_var": 1}
    moments = {f"{norm}.{name}": np.full(filters, start, np.float32) for name, start in starts.items()}
    return {f"{conv}.weight": np.zeros((filters, *reads), np.float32), **moments}


def vgg16(image: Any, weights: Weights) -> Any:
    """The 4,096 features before the last layer of timm's ``vgg16``, fixed, for 224x224 images in 0..1."""

    fixed = {"activation": "relu", "kernel_initializer": "zeros"}
    features = standardised(image)
    for stage in _VGG16_STAGES:
        for name in (f"features.{index}" for index in stage):
            kernel = weights[f"{name}.weight"].transpose(2, 3, 1, 0)
            convolution = keras.layers.Conv2D(kernel.shape[3], 3, padding="same", **fixed)
            features = loaded(convolution, features, kernel, weights[f"{name}.bias"])
        features = keras.layers.MaxPooling2D()(features)
    features = keras.layers.Flatten()(features)
    for name in ("pre_logits.fc1", "pre_logits.fc2"):
        kernel = weights[f"{name}.weight"].transpose(2, 3, 1, 0).reshape(-1, 4096)
        features = loaded(keras.layers.Dense(4096, **fixed), features, kernel, weights[f"{name}.bias"])
    return features


def loaded(layer: Any, inputs: Any, *weights: NDArray[Any]) -> Any:
    """A new layer's outputs. It is given these weights, and keeps them."""
    outputs, layer.trainable = layer(inputs), False
    layer.set_weights(weights)
    return outputs


def standardised(image: Any) -> Any:
    """One channel is repeated. As a product with three numbers, this is ten times slower in ONNX Runtime."""

    def standardise(pixels: Any) -> Any:
        rgb = tf.concat([pixels] * (3 // image.shape[-1]), axis=-1)
        moments = {"mean": _MEAN, "variance": _DEVIATION**2 - _TINY, "epsilon": _TINY}
        return tf.compat.v1.nn.fused_batch_norm(rgb, [1.0] * 3, [0.0] * 3, is_training=False, **moments)[0]

    return keras.layers.Lambda(standardise, output_shape=(*image.shape[1:3], 3))(image)
