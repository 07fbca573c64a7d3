"""The loss of a network that gives each pixel a class."""

from typing import Any

from sfumato import Model

# Of the classes but the background, with balance. IoU is highest when a doubtful pixel is claimed.
_OBJECT_WEIGHT = 2.0


def class_loss(model: Model, targets: Any, logits: Any, classes: int) -> Any:
    """Cross-entropy and, with ``balance``, the Dice loss, in which all classes weigh alike."""
    import tensorflow as tf

    # With the classes first, every reduction runs along whole rows of pixels.
    logits, targets = tf.transpose(tf.reshape(logits, (-1, classes))), tf.reshape(targets, (1, -1))
    counted = tf.cast(targets >= 0, tf.float32)
    wanted = tf.cast(targets == tf.range(classes, dtype=tf.float32)[:, None], tf.float32)
    logits -= tf.stop_gradient(tf.reduce_max(logits, 0, keepdims=True))
    powers = tf.exp(logits)
    total = tf.reduce_sum(powers, 0, keepdims=True)
    smoothed = wanted * (1 - model.smoothing) + counted * (model.smoothing / classes)
    entropies = counted * tf.math.log(total) - tf.reduce_sum(smoothed * logits, 0, keepdims=True)
    entropy = tf.reduce_sum(entropies * (1 + (_OBJECT_WEIGHT - 1) * model.balance * (1 - wanted[:1])))
    entropy /= tf.maximum(tf.reduce_sum(counted), 1)
    if not model.balance:
        return entropy
    shares, areas = powers * (counted / total), tf.reduce_sum(wanted, 1)
    dice = (2 * tf.reduce_sum(shares * wanted, 1) + 1) / (tf.reduce_sum(shares, 1) + areas + 1)
    present = tf.minimum(areas, 1)[1:]
    return entropy + tf.reduce_sum((1 - dice[1:]) * present) / tf.maximum(tf.reduce_sum(present), 1)
