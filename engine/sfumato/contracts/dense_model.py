"""The contract of a model that gives an answer at every pixel."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray

from sfumato.contracts.component import about
from sfumato.contracts.model import Model
from sfumato.contracts.step import InputPath
from sfumato.errors import PluginError

if TYPE_CHECKING:
    from sfumato.contracts.task import DenseTask


class DenseModel(Model):
    """Implement ``build`` and, for tiling, ``stride`` and ``halo``. It learns from random square crops.

    ``task`` names a dense task. Leave ``halo`` alone if a layer uses a statistic of the whole image.

    >>> class Pointwise(DenseModel):
    ...     task = "segment"
    ...     def build(self, input_shape, classes):
    ...         import keras
    ...         return keras.Sequential([keras.Input(input_shape), keras.layers.Conv2D(classes, 1)])
    >>> Pointwise().build((None, None, 3), classes=2).output_shape
    (None, None, None, 2)
    """

    size: Annotated[int, about("Side of the training crops, in pixels.", ge=1, le=4096)] = 160
    crops: Annotated[
        Annotated[int, about("At least 1.", ge=1)] | None,
        about("Crops of each image in an epoch; unset, by its area, within 128 to 2,000 in all."),
    ] = 40
    images: Annotated[
        Annotated[int, about("At least 1.", ge=1)] | None,
        about("Learn from only this many of the training images, drawn by the seed."),
    ] = None
    shrink: Annotated[
        Annotated[int, about("From 1 to 16.", ge=1, le=16)] | None,
        about("The network sees images this many times smaller; unset, the width of the regions decides."),
    ] = 1
    batch_size: Annotated[int, about("Crops per training step.", ge=1)] = 8
    flip: Annotated[bool, about("Also train on mirror images.")] = True
    turn: Annotated[float, about("Share of the crops that are turned by any angle.", ge=0, le=1)] = 0.3
    quarter_turns: Annotated[bool, about("Turn every crop by a random multiple of 90 degrees.")] = False
    settle: Annotated[
        float, about("Share of the epochs, at the end, in which the augmentation fades.", ge=0, le=1)
    ] = 0.0
    weight_decay: Annotated[float, about("Pull of the hidden kernels towards 0.", ge=0, le=10)] = 0.1
    keep: Annotated[
        Literal["best", "last"], about("Which epoch's weights are kept; best has the least validation loss.")
    ] = "last"
    start: Annotated[
        InputPath | None, about("Go on from the weights of this trained .onnx file, or of this detector.")
    ] = None

    @property
    def stride(self) -> int:
        """The coarsest step between features. Images are padded to a multiple of it."""
        return 1

    @property
    def halo(self) -> int | None:
        """How far from a pixel ``infer`` looks, or None if there is no bound and tiling is impossible."""
        return None

    def build(self, input_shape: tuple[Any, Any, int], classes: int) -> Any:
        """An uncompiled ``keras.Model`` from ``[H, W, channels]`` in 0..1 to logits ``[H, W, classes]``.

        H and W are given as None. For edges there is one class; for masks, the background counts as one.
        It is called more than once, and must give the same layers each time.
        """
        raise PluginError(f"{type(self).__name__} must define build(self, input_shape, classes)")

    def training_target(
        self, task: "DenseTask", inputs: NDArray[Any], target: NDArray[np.uint8]
    ) -> NDArray[np.uint8]:
        """What to learn for a training image's ``[H, W, channels]``. Override it to mix in a teacher."""
        return target

    def infer(self, network: Any, inputs: Any) -> Any:
        """The logits of a batch once training is over. Override it to average several views."""
        return network(inputs, training=False)
