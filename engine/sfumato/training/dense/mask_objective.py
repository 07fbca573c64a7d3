"""Learning a class for every pixel."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sfumato.contracts.dense_model import DenseModel
from sfumato.training.backend import load_tensorflow
from sfumato.truth.class_map import ClassMap
from sfumato.truth.masks import check_size, read_mask
from sfumato.truth.pairing import Pair

# Of the classes but the background, with balance. IoU is highest when a doubtful pixel is claimed.
_OBJECT_WEIGHT = 2.0


class MaskObjective:
    task, output, blends = "segment", "probabilities", False

    def __init__(self, class_map: ClassMap, max_pixels: int) -> None:
        self.class_map, self.labels, self.classes = class_map, class_map.labels, len(class_map.labels)
        self.notes: dict[str, Any] = class_map.provenance
        self._max_pixels = max_pixels

    def target(self, pair: Pair, shape: tuple[int, ...]) -> NDArray[np.uint8]:
        mask = read_mask(pair.truth[0], self._max_pixels)
        check_size(pair.truth[0], mask, shape)
        return self.class_map.numbers(mask.values)

    def loss(self, model: DenseModel, targets: Any, counted: Any, logits: Any) -> Any:
        """Cross-entropy and, with ``balance``, the Dice loss, in which all classes weigh alike."""
        tf, _ = load_tensorflow()
        # With the classes first, every reduction runs along whole rows of pixels.
        logits, counted = tf.transpose(tf.reshape(logits, (-1, self.classes))), tf.reshape(counted, (1, -1))
        numbers = tf.range(self.classes, dtype=tf.float32)[:, None]
        wanted = tf.cast(tf.reshape(targets, (1, -1)) == numbers, tf.float32) * counted
        logits -= tf.stop_gradient(tf.reduce_max(logits, 0, keepdims=True))
        powers = tf.exp(logits)
        total = tf.reduce_sum(powers, 0, keepdims=True)
        smoothed = wanted * (1 - model.smoothing) + counted * (model.smoothing / self.classes)
        entropies = counted * tf.math.log(total) - tf.reduce_sum(smoothed * logits, 0, keepdims=True)
        entropy = tf.reduce_sum(entropies * (1 + (_OBJECT_WEIGHT - 1) * model.balance * (1 - wanted[:1])))
        entropy /= tf.maximum(tf.reduce_sum(counted), 1)
        if not model.balance:
            return entropy
        shares, areas = powers * (counted / total), tf.reduce_sum(wanted, 1)
        dice = (2 * tf.reduce_sum(shares * wanted, 1) + 1) / (tf.reduce_sum(shares, 1) + areas + 1)
        present = tf.minimum(areas, 1)[1:]
        return entropy + tf.reduce_sum((1 - dice[1:]) * present) / tf.maximum(tf.reduce_sum(present), 1)

    def maps(self, logits: Any) -> Any:
        tf, _ = load_tensorflow()
        powers = tf.exp(logits - tf.reduce_max(logits, -1, keepdims=True))
        return powers / tf.reduce_sum(powers, -1, keepdims=True)
