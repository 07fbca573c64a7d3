"""A small U-Net that works at half resolution and below, and finds boundaries at full resolution."""

from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

import sfumato
from sfumato_plugins.models.published import MOBILENET_V2

# Larger steps would wipe out what a backbone knows, and its depthwise layers are slower in bfloat16.
_FINE_TUNING = {"learning_rate": 0.001, "precision": "float32", "epochs": 5, "size": 192, "crops": 28}
_SHIPPED = {"backbone": "mobilenet-v2", "robust": True, "ensemble": False}
_FROZEN = 4
# Filters by stride.
_ENCODER = {2: 32, 4: 40, 8: 48, 16: 56}
_DECODER = {8: 48, 4: 32, 2: 16}
_SMALL_SHARE = 0.3
_TEACHER_SCALES = (0.5, 1, 1.5)
# A mixture of the input's channels, the gains of its flat and its wavy patterns, and how many it has.
_COMPONENTS = (
    ((1 / 3, 1 / 3, 1 / 3, 0), 3, 20, 16),
    ((1, -1, 0, 0), 6, 50, 8),
    ((0.5, 0.5, -1, 0), 5, 40, 8),
    ((0, 0, 0, 1), 3, 8, 8),
)


class EdgeNet(sfumato.DenseModel):
    """Residual stages down to stride 16, a narrow decoder, and a last layer that doubles the resolution."""

    epochs: int | None = 15
    learning_rate: float | None = 0.0035
    ensemble: Annotated[
        bool, sfumato.about("In the exported file, also look at the image at half size, mirrored if flip.")
    ] = True
    robust: Annotated[
        bool, sfumato.about("Fill in salt and pepper first, and train on noisy crops as well. RGB only.")
    ] = False
    backbone: Annotated[
        Literal["mobilenet-v2"] | None, sfumato.about("A pretrained encoder in place of the small one.")
    ] = None
    weights: Annotated[
        sfumato.InputPath | None,
        sfumato.about("A folder that holds the backbone's model.safetensors; unset, Hugging Face is asked."),
    ] = None
    teacher: Annotated[
        sfumato.InputPath | None,
        sfumato.about("A trained edge network. Its maps at three sizes make half of what is learned."),
    ] = None

    @classmethod
    def configure(cls, values: Mapping[str, Any]) -> Self:
        if values.get("start") == "edge-net":
            values = {**_SHIPPED, **values}
        return super().configure({**_FINE_TUNING, **values} if values.get("backbone") else values)

    def prepare(self) -> None:
        if self.size % 16:
            raise sfumato.UsageError(f"size must be a multiple of 16, not {self.size}")

    @property
    def stride(self) -> int:
        return 32 if self.ensemble else 16

    @property
    def halo(self) -> int:
        return ((192 if self.backbone else 128) + 32 * self.robust) * (2 if self.ensemble else 1)

    def fetch(self) -> None:
        self._pretrained()

    def _pretrained(self) -> Mapping[str, Any] | None:
        return MOBILENET_V2.weights(self.weights) if self.backbone and not self.start else None

    def training_target(
        self, task: sfumato.DenseTask, inputs: NDArray[Any], target: NDArray[np.uint8]
    ) -> NDArray[np.uint8]:
        if not self.teacher:
            return target
        if task.output != "edges" or inputs.dtype != np.uint8:
            raise sfumato.UsageError("teacher is for the edges of grey or RGB images; leave it out")
        edges = mean_of_views(self._teacher, inputs[..., :3], self.flip)
        # The loss counts edges twice, so a network answers 2t / (1 + t) for a target of t.
        taught = 254 * edges / (2 - edges)
        return np.asarray(np.rint((target + taught) / 2), np.uint8)

    @cached_property
    def _teacher(self) -> sfumato.Detector:
        assert self.teacher
        return self.engine.detector(self.teacher)

    def build(self, input_shape: tuple[Any, Any, int], classes: int) -> Any:
        import keras
        from keras import layers

        from sfumato_plugins.models.backbones import mobilenet_v2
        from sfumato_plugins.models.noise_layers import FillImpulses, RandomNoise

        if (self.backbone or self.robust) and input_shape[2] != 3:
            part = "backbone" if self.backbone else "robust"
            raise sfumato.UsageError(f"{part} takes RGB alone; leave out --detector or {part}")
        image = keras.Input(input_shape)
        seen = FillImpulses()(RandomNoise()(image)) if self.robust else image
        stages = mobilenet_v2(seen, self._pretrained(), 16, _FROZEN) if self.backbone else encoded(seen)
        # A backbone's own first layers are costly, and leave the finest stage little to do.
        features = decoded(stages[16], stages, _DECODER, last_size=1 if self.backbone else 3)
        rare = keras.initializers.Constant(-2)
        head = layers.Conv2DTranspose(
            classes, 4, 2, "same", kernel_initializer="zeros", bias_initializer=rare
        )
        return keras.Model(image, head(features))

    def infer(self, network: Any, inputs: Any) -> Any:
        from keras import layers, ops

        logits = network(inputs, training=False)
        if not self.ensemble:
            return logits
        small = ops.average_pool(inputs, 2)
        if self.flip:
            # Not by slicing, whose ONNX form gives an empty result on OpenVINO.
            small = ops.flip(network(ops.flip(small, 2), training=False), 2)
        else:
            small = network(small, training=False)
        return (1 - _SMALL_SHARE) * logits + layers.UpSampling2D(interpolation="bilinear")(
            _SMALL_SHARE * small
        )


def mean_of_views(detector: sfumato.Detector, rgb: NDArray[Any], flip: bool) -> NDArray[np.float32]:
    """Its edge map, averaged over several sizes of the image and, with ``flip``, their mirror images."""
    engine, maps = detector.engine, []
    for scale in _TEACHER_SCALES:
        resized = engine.apply(rgb, "resize", scale=scale, method="bicubic")
        for step in (1, -1) if flip else (1,):
            edges = engine.detect(resized[:, ::step], detector)[:, ::step]
            maps.append(engine.apply(edges, "resize", width=rgb.shape[1], height=len(rgb), method="bicubic"))
    return np.asarray(np.mean(maps, axis=0).clip(0, 1), np.float32)


def decoded(features: Any, stages: Mapping[int, Any], widths: Mapping[int, int], last_size: int = 3) -> Any:
    """For each stride in ``widths``, the features are doubled in size and joined by the encoder's."""
    from keras import layers

    for stride, filters in widths.items():
        coarse = layers.UpSampling2D(interpolation="bilinear")(layers.Conv2D(filters, 1)(features))
        joined = layers.ReLU()(coarse + layers.Conv2D(filters, 1)(stages[stride]))
        features = rectified(joined, filters, last_size if stride == min(widths) else 3)
    return features


def encoded(image: Any) -> dict[int, Any]:
    from keras import initializers, layers

    basis = _whitening(image.shape[-1])
    fixed = {"use_bias": False, "trainable": False, "kernel_initializer": initializers.Constant(basis)}
    features = layers.Conv2D(basis.shape[-1], 4, 2, "same", **fixed)(image - 0.5)
    features = rectified(features, _ENCODER[2], 1)
    stages = {2: features}
    for stride in (4, 8, 16):
        filters = _ENCODER[stride]
        features = rectified(features, filters, 3, 2)
        change = layers.Conv2D(filters, 3, padding="same", kernel_initializer="zeros")
        features = stages[stride] = features + change(rectified(features, filters))
    return stages


def _whitening(channels: int) -> NDArray[np.float32]:
    """4x4 cosine patterns in brightness and opponent colours, each scaled to a like response on photographs.

    Raw pixels vary mostly in mean brightness, and a first layer is slow to learn to look past that.
    """
    index = np.arange(4)
    waves = np.cos(np.pi * np.outer(index, index + 0.5) / 4) * np.where(index, 8**-0.5, 0.25)[:, np.newaxis]
    components: Any = _COMPONENTS[:channels]
    if channels not in (3, 4):  # They are no colours, so each is taken as a brightness.
        components = [(alone, *_COMPONENTS[0][1:3], max(4, 32 // channels)) for alone in np.eye(channels)]
    filters = []
    for mixture, flat_gain, gain, count in components:
        for down, across in sorted(np.ndindex(4, 4), key=lambda pair: np.hypot(*pair))[:count]:
            pattern = np.outer(waves[down], waves[across]) * (
                gain * np.hypot(down, across) ** 0.5 or flat_gain
            )
            filters.append(pattern[..., np.newaxis] * mixture[:channels])
    return np.stack(filters, axis=-1).astype(np.float32)


def rectified(features: Any, filters: int, size: int = 3, step: int = 1) -> Any:
    from keras import layers

    return layers.Conv2D(filters, size, step, "same", activation="relu", kernel_initializer="he_normal")(
        features
    )
