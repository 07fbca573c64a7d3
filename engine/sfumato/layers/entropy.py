"""The layer of "Introducing Fuzzy Layers for Deep Learning"."""

from typing import Any

import keras
import numpy as np
from keras import backend, ops
from numpy.typing import ArrayLike, NDArray

from sfumato.blocks.fused_maps import SCOPE
from sfumato.blocks.owa import descending, owa_weights
from sfumato.errors import UsageError, unknown
from sfumato.layers.base import StoredLayer, whole_number
from sfumato.layers.owa import operators

ORDERS = ("value", "entropy")

_SOFT_ORNESS = 0.8
# Entropies this close, in bits, count as equal, so that they rank alike in every runtime.
_ROUNDING = 1e-5


class EntropyFusion(StoredLayer):
    """Fuses each sample's ``maps`` feature maps of highest entropy: ``[N, H, W, C]`` to ``[N, H, W, 6]``.

    The six OWA operators are max, min, mean, soft max, soft min and a random one from ``seed``; ``weights``
    gives others. Their first weight goes to each pixel's largest value if ``order`` is "value", which is the
    Choquet integral, and to the map of highest entropy if it is "entropy".

    >>> tuple(EntropyFusion()(np.ones((1, 4, 4, 8), np.float32)).shape)
    (1, 4, 4, 6)
    """

    def __init__(
        self,
        order: str = "value",
        *,
        maps: int | None = None,
        weights: ArrayLike | None = None,
        seed: int = 0,
        **layer: Any,
    ) -> None:
        super().__init__(**layer)
        if order not in ORDERS:
            raise UsageError(unknown("order", str(order), ORDERS))
        if weights is None:
            weights = _papers_operators(whole_number("maps", 5 if maps is None else maps, 2), seed)
        rows = operators(weights)
        if maps not in (None, rows.shape[1]):
            raise UsageError(f"there are {rows.shape[1]} weights for {maps} maps")
        self.order, self.maps, self.start = order, rows.shape[1], rows.tolist()

    def arguments(self) -> dict[str, Any]:
        return {"order": self.order, "maps": self.maps, "weights": self.start}

    @property
    def operators(self) -> NDArray[np.float64]:
        """The weights, ``[operators, maps]``."""
        return np.array(self.start)

    def build(self, input_shape: Any) -> None:
        if len(input_shape) != 4 or (input_shape[-1] or 0) < self.maps:
            raise UsageError(
                f"{self.name} takes [N, H, W, C] with at least {self.maps} channels, not {input_shape}; "
                "maps= sets how many it fuses"
            )
        self.input_spec = keras.InputSpec(ndim=4, axes={-1: input_shape[-1]})

    def compute_output_shape(self, input_shape: Any) -> tuple[int | None, ...]:
        return (*input_shape[:-1], len(self.start))

    def call(self, inputs: Any) -> Any:
        inputs = ops.cast(inputs, self.compute_dtype)
        batch, height, width, channels = ops.shape(inputs)
        # Multiplying by a matrix of 0 and 1 is faster than gathering channels, most of all backwards.
        picks = ops.one_hot(self.chosen(inputs), channels, axis=1, dtype="float32")
        weights = self.operators.T.astype(self.variable_dtype)
        pixels = ops.reshape(inputs, (batch, height * width, channels))
        if self.order == "entropy":
            fused = ops.matmul(pixels, ops.cast(ops.matmul(picks, weights), self.compute_dtype))
        else:
            planes = ops.transpose(ops.matmul(pixels, ops.cast(picks, self.compute_dtype)), (2, 0, 1))
            ranked = ops.stack(descending(ops, ops.unstack(planes, self.maps)))
            ranked = ops.transpose(ops.reshape(ranked, (self.maps, -1)))
            fused = ops.matmul(ranked, ops.cast(weights, self.compute_dtype))
        with keras.name_scope(SCOPE):
            return ops.reshape(fused, (batch, height, width, len(self.start)))

    def chosen(self, inputs: Any) -> Any:
        """``[N, maps]``: the channels that are fused, by falling entropy. Of equal ones, the first wins."""
        bits = self.entropies(inputs)
        behind = ops.expand_dims(bits, 1) - ops.expand_dims(bits, 2) > _ROUNDING
        return ops.top_k(-ops.sum(ops.cast(behind, "float32"), axis=2), self.maps)[1]

    def entropies(self, inputs: Any) -> Any:
        """``[N, C]`` in bits, of 16 equal bins between the least and the largest value of a sample's maps.

        On its own range, a faint map would rank as high as a strong one, and the choice would not settle.
        """
        inputs = ops.stop_gradient(ops.convert_to_tensor(inputs))
        batch, height, width, channels = ops.shape(inputs)
        counts = ops.cast(histograms(ops.reshape(inputs, (batch, height * width, channels))), "float32")
        shares = counts / ops.cast(height * width, "float32")
        return ops.sum(shares * ops.log(ops.maximum(shares, 1e-30)), axis=1) * float(-1 / np.log(2))


def _papers_operators(maps: int, seed: int) -> NDArray[np.float64]:
    named = [owa_weights(maps, orness) for orness in (1, 0, 0.5, _SOFT_ORNESS, 1 - _SOFT_ORNESS)]
    random = np.random.default_rng(seed).random(maps)
    return np.array([*named, random / random.sum()])


_BINS = 16
# So many pixels stay in cache for all the passes over them.
_BLOCK = 2048
# Maps that vary by less than this share of their values are taken to be constant, but for rounding.
_FLAT = 1e-3


def histograms(maps: Any) -> Any:
    """``[N, bins, C]`` counts from ``[N, pixels, C]``. The bins span all of a sample's maps.

    A scatter would be simpler, but in ONNX Runtime its threads lose counts.
    """
    batch, pixels, channels = ops.shape(maps)
    low, high = (ops.cast(end(maps, axis=(1, 2), keepdims=True), "float32") for end in (ops.min, ops.max))
    width = ops.maximum(high - low, _FLAT * ops.abs(high) + 1e-30) / _BINS
    step = pixels // (pixels // _BLOCK + 1) + 1  # even blocks, so that the last is not mostly empty
    offsets = ops.arange(step, dtype="int32")

    def add_block(start: Any, sums: Any) -> tuple[Any, Any]:
        # tf2onnx compares integers as float32, so only what is left is compared, never a far place.
        inside = ops.cast(offsets < pixels - start, "int32")
        block = ops.cast(ops.take(maps, start + offsets * inside, axis=1), "float32")
        bins = ops.floor((block - low) / width)
        counted = ops.reshape(ops.cast(inside, "float32"), (1, 1, -1))
        capped = [ops.matmul(counted, _capped(bins, float(cap))) for cap in range(1, _BINS)]
        return start + step, sums + ops.cast(ops.concatenate(capped, axis=1), "int32")

    nothing = ops.zeros((batch, _BINS - 1, channels), "int32")
    _, sums = ops.while_loop(lambda start, _: pixels - start > 0, add_block, (0, nothing))
    # Raising the cap by 1 adds the number of pixels that reach it. All reach bin 0, and none pass the last.
    none = nothing[:, :1]
    sums = ops.concatenate([none - pixels, none, sums, sums[:, -1:]], axis=1)
    reaching = sums[:, 1:] - sums[:, :-1]
    return reaching[:, :-1] - reaching[:, 1:]


def _capped(bins: Any, cap: float) -> Any:
    if backend.backend() != "tensorflow":
        return ops.minimum(bins, cap)
    import tensorflow as tf

    # Only this form converts to a Clip, which ONNX Runtime runs in half the time of a Min.
    return tf.raw_ops.ClipByValue(t=bins, clip_value_min=0.0, clip_value_max=cap)
