"""U-Nets that segment. Every layer is local, so large images can run in tiles."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import sfumato
from sfumato_plugins.models.edge_net import decoded, encoded, rectified
from sfumato_plugins.models.published import MOBILENET_V2

_MOST_EPOCHS = 60
_CONTEXT = 64
# A learned last doubling draws lines one pixel wide, but its time and memory grow fast with the classes.
_MOST_SHARP_CLASSES = 8
# Filters by stride.
_DECODER = {16: 64, 8: 48, 4: 32, 2: 16}


class CompactUNet(sfumato.DenseModel):
    """Edge-net's encoder, two layers of context at stride 32, and a narrow decoder."""

    task = "segment"

    size: int = 128
    epochs: int | None = None
    budget: Annotated[
        int, sfumato.about(f"With epochs unset, the crops to see in all, within {_MOST_EPOCHS} epochs.", ge=1)
    ] = 64_000
    crops: Annotated[
        int | None, sfumato.about("Crops of each image in an epoch; unset, by area, 128 to 2,000 in all.")
    ] = None
    shrink: Annotated[
        int | None, sfumato.about("Images are seen this many times smaller; unset, the masks decide.")
    ] = None
    learning_rate: float | None = 0.0035
    settle: Annotated[float, sfumato.about("Share of the epochs in which the augmentation fades.")] = 0.4
    turn: Annotated[float, sfumato.about("Share of the crops that are turned by any angle.")] = 0.5
    ensemble: Annotated[
        bool,
        sfumato.about("In the exported file, also look at the transposed image, if flip and turn allow."),
    ] = True

    def prepare(self) -> None:
        if self.size % self.stride:
            raise sfumato.UsageError(f"size must be a multiple of {self.stride}, not {self.size}")

    def epochs_for(self, images: int) -> int:
        return self.epochs or min(super().epochs_for(images), _MOST_EPOCHS)

    @property
    def stride(self) -> int:
        return 32

    @property
    def halo(self) -> int:
        return 224

    def stages(self, image: Any) -> dict[int, Any]:
        return encoded(image)

    def build(self, input_shape: tuple[Any, Any, int], classes: int) -> Any:
        import keras

        image = keras.Input(input_shape)
        stages = self.stages(image)
        context = rectified(rectified(stages[16], _CONTEXT, 3, 2), _CONTEXT)
        # Many classes need more than a few features to be told apart by.
        widths = {stride: max(filters, min(classes, 48)) for stride, filters in _DECODER.items()}
        features = decoded(context, stages, widths)
        if classes <= _MOST_SHARP_CLASSES:
            logits = keras.layers.Conv2DTranspose(classes, 4, 2, "same", kernel_initializer="zeros")(features)
        else:
            logits = keras.layers.Conv2D(classes, 1, kernel_initializer="zeros")(features)
            logits = keras.layers.UpSampling2D(interpolation="bilinear")(logits)
        return keras.Model(image, logits)

    def infer(self, network: Any, inputs: Any) -> Any:
        from keras import ops

        logits = network(inputs, training=False)
        if not (self.ensemble and self.flip and (self.quarter_turns or (self.turn and self.augment))):
            return logits
        return (logits + ops.swapaxes(network(ops.swapaxes(inputs, 1, 2), training=False), 1, 2)) / 2


class MobileNetUNet(CompactUNet):
    """The same on MobileNetV2's ImageNet stages to stride 16. Those past stride 4 are fine-tuned."""

    learning_rate: float | None = 0.0025
    augment: float = 0.8
    weight_decay: Annotated[float, sfumato.about("Pull of the hidden kernels towards 0.")] = 0.02
    precision: Literal["auto", "float32"] = "float32"
    weights: Annotated[
        sfumato.InputPath | None,
        sfumato.about("A folder that holds the encoder's model.safetensors; unset, Hugging Face is asked."),
    ] = None

    @property
    def halo(self) -> int:
        return 288

    def fetch(self) -> None:
        self._pretrained()

    def _pretrained(self) -> Mapping[str, Any]:
        return MOBILENET_V2.weights(self.weights, instead="compact-unet")

    def stages(self, image: Any) -> dict[int, Any]:
        from keras import layers

        from sfumato_plugins.models.backbones import mobilenet_v2

        if image.shape[-1] < 3:
            return self.stages(layers.Concatenate()([image] * 3)[..., :3])
        if image.shape[-1] == 3:
            return mobilenet_v2(image, self._pretrained(), stride=16, frozen=4)
        # The pretrained encoder knows only three channels. Any may matter, so all get one that learns.
        own = encoded(image)
        return {
            stride: layers.Concatenate()([features, own[stride]])
            for stride, features in self.stages(image[..., :3]).items()
        }
