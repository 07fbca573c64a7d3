"""A ``FilterModel`` as a Keras model, which ordinary training and export take. This imports TensorFlow."""

import random
from typing import Any

import keras

from sfumato.contracts.filter_model import FilterModel


class _Logits(keras.layers.Layer):  # type: ignore[misc]
    def __init__(self, model: FilterModel, input_shape: tuple[int, int, int], classes: int) -> None:
        super().__init__(name="logits")
        self._logits, self._classes = model.logits, classes
        # As for Keras's own layers, the seed comes from Python's generator, which training has seeded.
        first = model.first_weights(input_shape, classes, random.getrandbits(32))
        self._parts = [self.add_weight(shape=array.shape, initializer="zeros") for array in first]
        for part, array in zip(self._parts, first, strict=True):
            part.assign(array)
        self._seeds = keras.random.SeedGenerator()

    def call(self, inputs: Any, training: bool = False) -> Any:
        def dropout(features: Any, rate: float) -> Any:
            return keras.random.dropout(features, rate, seed=self._seeds) if training and rate else features

        return self._logits([keras.ops.cast(part, inputs.dtype) for part in self._parts], inputs, dropout)

    def compute_output_shape(self, shape: tuple[Any, ...]) -> tuple[Any, ...]:
        return shape[0], self._classes


def keras_form(model: FilterModel, input_shape: tuple[int, int, int], classes: int) -> Any:
    image = keras.Input(input_shape)
    # Keras would number the names, which the export repeats in every node, so that its size would drift.
    return keras.Model(image, _Logits(model, input_shape, classes)(image), name="net")
