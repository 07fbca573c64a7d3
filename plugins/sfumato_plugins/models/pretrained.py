"""Classifiers that start from published weights."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal

import sfumato
from sfumato_plugins.models.published import DINOV2_SMALL, MOBILENET_V2, VGG16, Published


class _Pretrained(sfumato.Model):
    published: ClassVar[Published]

    weights: Annotated[
        str | None, sfumato.about("A folder that holds model.safetensors; unset, Hugging Face is asked.")
    ] = None
    optimizer: Literal["muon", "adam"] = "adam"

    def fetch(self) -> None:
        self.arrays()

    def arrays(self) -> Mapping[str, Any]:
        return self.published.weights(self.weights, instead="compact")


class MobileNetV2(_Pretrained):
    """MobileNetV2 with a new last layer, fine-tuned. Its depthwise layers are slower in bfloat16."""

    published = MOBILENET_V2

    size: int = 224
    epochs: int | None = None
    budget: int = 17_000
    batch_size: int = 16
    learning_rate: float | None = 0.0005
    augment: float = 1.5
    smoothing: float = 0.1
    solve: Literal["no", "first", "only", "auto"] = "auto"
    precision: Literal["auto", "float32"] = "float32"
    frozen: Annotated[
        Literal[0, 2, 4, 8, 16, 32], sfumato.about("The layers up to this stride stay fixed.")
    ] = 8

    def build(self, input_shape: tuple[int, int, int], classes: int) -> Any:
        import keras

        from sfumato_plugins.models.backbones import mobilenet_v2

        image = keras.Input(input_shape)
        features = mobilenet_v2(image, self.arrays(), frozen=self.frozen)[32]
        # The root keeps a few strong features from drowning the rest, which matters with few images.
        features = keras.ops.sqrt(keras.layers.GlobalAveragePooling2D()(features) + 0.01)
        features = keras.layers.Dropout(0.2)(features)
        # From zero, the new layer sends no noise into the pretrained ones.
        return keras.Model(image, keras.layers.Dense(classes, kernel_initializer="zeros")(features))


class _Fixed(_Pretrained):
    """Only a new last layer learns."""

    size: int = 224

    def build(self, input_shape: tuple[int, ...], classes: int) -> Any:
        import keras

        return keras.Sequential([keras.Input(input_shape), keras.layers.Dense(classes)])


class Vgg16(_Fixed):
    """VGG16, fixed, with a new last layer."""

    published = VGG16
    paper: ClassVar[Mapping[str, Any]] = {**sfumato.Model.paper, "epochs": 15, "batch_size": 80}

    epochs: int | None = 15
    batch_size: int = 80
    augment: float = 0.0

    def features(self, input_shape: tuple[int, int, int]) -> Any:
        import keras

        from sfumato_plugins.models.backbones import vgg16

        image = keras.Input(input_shape)
        sized = image if self.size == 224 else keras.layers.Resizing(224, 224)(image)
        return keras.Model(image, vgg16(sized, self.arrays()))


class DinoV2(_Fixed):
    """DINOv2's small transformer, fixed, with a new last layer. Its features need the fewest examples."""

    published = DINOV2_SMALL

    augment: float = 1.5
    solve: Literal["no", "first", "only", "auto"] = "only"
    views: int = 400

    def prepare(self) -> None:
        if self.size % 14:
            raise sfumato.UsageError(f"size must be a multiple of 14, not {self.size}")

    def features(self, input_shape: tuple[int, int, int]) -> Any:
        import keras

        from sfumato_plugins.models.dinov2 import dinov2

        image = keras.Input(input_shape)
        return keras.Model(image, dinov2(image, self.arrays()))
