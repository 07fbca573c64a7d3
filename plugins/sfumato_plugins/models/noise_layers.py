"""Layers that make a network withstand noise. Importing this imports TensorFlow."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

_LEVEL = 1 / 255
_CELL = 16
# A black or white sample keeps this much weight, so that a region of nothing else has a mean too.
_FAINT = 0.02
_LARGEST_SIGMA, _LARGEST_DENSITY = 45 / 255, 0.45
_GAUSSIAN_SHARE, _IMPULSE_SHARE = 0.25, 0.125


class FillImpulses(keras.layers.Layer):  # type: ignore[misc]
    """Replaces black and white samples by the mean of the others nearby, but only where there are impulses.

    An impulse is a black or white sample with no neighbour like it. Lines and glare have none, and so
    pass unchanged. The image's sides are multiples of 16.
    """

    def __init__(self) -> None:
        super().__init__(dtype="float32")

    def compute_output_shape(self, shape: tuple[Any, ...]) -> tuple[Any, ...]:
        return shape

    def call(self, image: Any) -> Any:
        # Each is 0, but for one level where the image is white or black.
        salt, pepper = tf.nn.relu(image - (1 - _LEVEL)), tf.nn.relu(_LEVEL - image)
        extreme = (salt + pepper) * ((1 - _FAINT) / _LEVEL)
        weight, window = 1 - extreme, np.ones((4, 4))
        mean = _each_channel(weight * image, window, 2, "SAME") / _each_channel(weight, window, 2, "SAME")
        noisy = _enlarged(_has_impulses(salt, pepper), _CELL)
        return image + noisy * extreme * (_enlarged(mean, 2) - image)


def _has_impulses(salt: Any, pepper: Any) -> Any:
    """For each cell, 1 if it and its neighbours have at least two. Every fourth row and column is tried."""
    alone = -np.ones((3, 3)) / _LEVEL
    alone[1, 1] *= -1
    impulses = [tf.nn.relu(_each_channel(kind, alone, 4, "VALID")) for kind in (salt, pepper)]
    counts = tf.nn.conv2d(impulses[0] + impulses[1], np.ones((12, 12, 3, 3), np.float32), 4, "SAME")
    return tf.nn.relu(counts - 1) - tf.nn.relu(counts - 2)


def _each_channel(image: Any, kernel: Any, step: int, padding: str) -> Any:
    """ONNX Runtime is quicker with a diagonal kernel than with a depthwise one of three channels."""
    return tf.nn.conv2d(image, np.multiply.outer(kernel, np.eye(3)).astype(np.float32), step, padding)


def _enlarged(image: Any, factor: int) -> Any:
    return tf.raw_ops.ResizeNearestNeighbor(images=image, size=tf.shape(image)[1:3] * factor)


class RandomNoise(keras.layers.Layer):  # type: ignore[misc]
    """In training, gives some images Gaussian noise, and some salt and pepper. Half have it in colour."""

    def __init__(self) -> None:
        super().__init__(dtype="float32")
        self.seeds = keras.random.SeedGenerator()

    def compute_output_shape(self, shape: tuple[Any, ...]) -> tuple[Any, ...]:
        return shape

    def call(self, images: Any, training: bool = False) -> Any:
        if not training:
            return images
        kind, strength, colour = tf.unstack(
            keras.random.uniform((3, tf.shape(images)[0], 1, 1, 1), seed=self.seeds)
        )
        draws = keras.random.uniform(tf.shape(images), 1e-6, 1 - 1e-6, seed=self.seeds)
        draws = tf.where(colour < 0.5, draws, draws[..., :1])
        sigma = tf.where(kind < _GAUSSIAN_SHARE, strength * _LARGEST_SIGMA, 0)
        images = tf.clip_by_value(images + sigma * tf.math.ndtri(draws), 0, 1)
        half = tf.where(kind > 1 - _IMPULSE_SHARE, strength * _LARGEST_DENSITY / 2, 0)
        return tf.where(draws < half, 0.0, tf.where(draws > 1 - half, 1.0, images))
