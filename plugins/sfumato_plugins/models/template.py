"""The template network of "Introducing Fuzzy Layers for Deep Learning", with its placements of them."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal

import sfumato
from sfumato import about

# The ReLUs, counted from 1, that a fuzzy layer follows.
_PLACEMENTS = {"none": (), "conv": (1, 2, 3), "deconv": (4, 5), "both": (1, 2, 3, 4, 5)}


class Template(sfumato.DenseModel):
    """Four 5x5 convolutions of 64 filters down to stride 4, two 6x6 transposed ones of 30, and a 1x1."""

    task = "segment"
    # The paper gives no epochs or batch size, and its step size of 0.1 is a hundred times Adam's usual one.
    paper: ClassVar[Mapping[str, Any]] = {
        **sfumato.DenseModel.paper,
        "batch_size": 4,
        "size": 512,
        "crops": 4,
    }

    size: int = 128
    crops: Annotated[int | None, about("Crops of each image in an epoch; unset, by its area.")] = None
    batch_size: int = 4
    learning_rate: float | None = 0.005
    quarter_turns: bool = True
    fuzzy: Annotated[
        Literal["none", "conv", "deconv", "both"],
        about("Fuzzy layers follow the three ReLUs on the way down, the two on the way up, or all five."),
    ] = "none"
    order: Annotated[
        Literal["value", "entropy"],
        about("What ranks the five maps for their weights: each pixel's values, or the maps' entropy."),
    ] = "value"
    dropout: Annotated[float, about("Share of the features dropped after each pooling.", ge=0, lt=1)] = 0.5

    def prepare(self) -> None:
        if self.size % 4:
            raise sfumato.UsageError(f"size must be a multiple of 4, not {self.size}")

    @property
    def stride(self) -> int:
        return 4

    @property
    def halo(self) -> int | None:
        """A fuzzy layer chooses its maps by the whole image."""
        return 28 if self.fuzzy == "none" else None

    def build(self, input_shape: tuple[Any, Any, int], classes: int) -> Any:
        import keras
        from keras import layers

        def rectified(features: Any, number: int) -> Any:
            features = layers.ReLU(name=f"relu{number}")(features)
            if number not in _PLACEMENTS[self.fuzzy]:
                return features
            return sfumato.layers.EntropyFusion(self.order, name=f"fuzzy{number}")(features)

        image = keras.Input(input_shape)
        features = layers.Conv2D(64, 5, padding="same")(image - 0.5)
        for number in 1, 2, 3:
            features = rectified(
                layers.Conv2D(64, 5, padding="same", kernel_initializer="he_normal")(features), number
            )
            if number < 3:
                features = layers.Dropout(self.dropout)(layers.MaxPooling2D()(features))
        for number in 4, 5:
            doubled = layers.Conv2DTranspose(30, 6, 2, "same", kernel_initializer=_without_checkerboard)
            features = rectified(doubled(features), number)
        return keras.Model(image, layers.Conv2D(classes, 1, kernel_initializer="zeros")(features))


def _without_checkerboard(shape: tuple[int, ...], dtype: Any = None) -> Any:
    """A 3x3 kernel, doubled, so that a transposed convolution starts alike at its four phases."""
    from keras import initializers, ops

    # For such a kernel, Keras's fan_out counts the inputs.
    kernel = initializers.VarianceScaling(2, "fan_out")((3, 3, *shape[2:]), dtype)
    return ops.repeat(ops.repeat(kernel, 2, axis=0), 2, axis=1)
