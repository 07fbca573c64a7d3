"""The contract of a classifier whose filter counts can be searched."""

import math
from collections.abc import Callable, Sequence
from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from sfumato.contracts.component import about
from sfumato.contracts.model import Model
from sfumato.errors import PluginError

MOST_FILTERS = 1024
MOST_LAYERS = 6

Filters = Annotated[
    tuple[Annotated[int, msgspec.Meta(ge=1, le=MOST_FILTERS)], ...],
    about("The number of filters in each convolution.", min_length=1, max_length=MOST_LAYERS),
]
Dropout = Callable[[Any, float], Any]
"""From a tensor and a rate to the tensor with that share dropped; outside training it changes nothing."""


class FilterModel(Model):
    """Implement ``weight_shapes`` and ``logits``.

    As the network is a function of its weights, a search traces it once for all its trials.

    >>> class Pooled(FilterModel):
    ...     def weight_shapes(self, input_shape, classes):
    ...         return [(3, 3, input_shape[2], self.filters[0]), (self.filters[0], classes)]
    ...     def logits(self, weights, inputs, dropout):
    ...         import tensorflow as tf
    ...         maps = tf.nn.relu(tf.nn.conv2d(inputs, weights[0], 1, "SAME"))
    ...         return tf.reduce_mean(maps, (1, 2)) @ weights[1]
    >>> Pooled(filters=(4,)).build((8, 8, 1), classes=2).count_params()
    44
    """

    filters: Filters = (32, 32)

    def weight_shapes(self, input_shape: tuple[int, int, int], classes: int) -> list[tuple[int, ...]]:
        """Those of the kernels and biases, from the first layer to the last. Outputs are the last axis."""
        raise PluginError(f"{type(self).__name__} must define weight_shapes(self, input_shape, classes)")

    def logits(self, weights: Sequence[Any], inputs: Any, dropout: Dropout) -> Any:
        """TensorFlow operations from ``[N, H, W, channels]`` in 0..1 to one logit per class.

        It may use the length of ``filters`` but not their values, which only the weights' shapes give.
        In training, ``precision`` may make weights and inputs bfloat16.
        """
        raise PluginError(f"{type(self).__name__} must define logits(self, weights, inputs, dropout)")

    def first_weights(
        self, input_shape: tuple[int, int, int], classes: int, seed: int
    ) -> list[NDArray[np.float32]]:
        """Kernels are normal, with a variance of 1 over their inputs, and biases are 0.

        So is the last kernel, except under SGD, whose momentum would overshoot after the slow start.
        """
        rng, shapes = np.random.default_rng(seed), self.weight_shapes(input_shape, classes)
        weights = [np.zeros(shape, np.float32) for shape in shapes]
        kernels = [weight for weight in weights if weight.ndim > 1]
        for kernel in kernels if self.optimizer == "sgd" else kernels[:-1]:
            kernel += rng.standard_normal(kernel.shape, np.float32) * math.prod(kernel.shape[:-1]) ** -0.5
        return weights

    def build(self, input_shape: tuple[int, int, int], classes: int) -> Any:
        from sfumato.contracts.keras_form import keras_form

        return keras_form(self, input_shape, classes)
