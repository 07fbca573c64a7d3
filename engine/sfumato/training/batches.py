"""The batches of a network with one answer for each image: storing, drawing and augmenting its inputs."""

import math
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from sfumato.contracts.model import Model
from sfumato.training.backend import load_tensorflow
from sfumato.training.fitting import Batch, own_augmentation

# The largest change at strength 1.
_TURN = np.radians(12)
_ZOOM = 0.12
_SHIFT = 0.06
_CONTRAST = 0.2
_BRIGHTNESS = 0.08
_SATURATION = 0.2


class Store:
    """An array in a temporary file, read by row numbers. A memory map would end up resident, all of it."""

    def __init__(self, row_shape: Sequence[int], dtype: DTypeLike) -> None:
        self.shape, self.dtype = (0, *row_shape), np.dtype(dtype)
        self._row_bytes = math.prod(row_shape) * self.dtype.itemsize
        self._file = tempfile.TemporaryFile(prefix="sfumato-")  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def __len__(self) -> int:
        return self.shape[0]

    def append(self, row: NDArray[Any]) -> None:
        self._file.seek(len(self) * self._row_bytes)
        self._file.write(np.ascontiguousarray(row, self.dtype).data)
        self.shape = (len(self) + 1, *self.shape[1:])

    def __getitem__(self, rows: NDArray[np.int64]) -> NDArray[Any]:
        batch = np.empty((len(rows), *self.shape[1:]), self.dtype)
        for row, into in zip(rows, batch, strict=True):
            self._file.seek(int(row) * self._row_bytes)
            self._file.readinto(into.data)
        return batch


@dataclass(frozen=True)
class Prepared:
    """Some ``rows`` of a network's prepared ``inputs``, and their ``targets``.

    >>> prepared = Prepared(np.zeros((5, 8, 8, 3), np.uint8), np.array([0, 2, 4]), np.array([1, 0, 1]))
    >>> [len(inputs) for inputs, _ in prepared.batches(2)]
    [2, 1]
    """

    inputs: Store | NDArray[Any]
    rows: NDArray[np.int64]
    targets: NDArray[Any]

    def __len__(self) -> int:
        return len(self.rows)

    def sample(self, count: int, each_class: bool = False) -> "Prepared":
        """At most ``count``, always the same. Or an equal part of that, at least two, of ``each_class``."""
        order = np.random.default_rng(0).permutation(len(self))
        groups = [order[self.targets[order] == one] for one in np.unique(self.targets)] if each_class else []
        parts = [group[: max(count // len(groups), 2)] for group in groups]
        chosen = np.concatenate(parts) if each_class else order[:count]
        return Prepared(self.inputs, self.rows[chosen], self.targets[chosen])

    def in_memory(self) -> "Prepared":
        """With inputs of their own, which threads can share and other processes receive."""
        return Prepared(self.inputs[self.rows], np.arange(len(self)), self.targets)

    def batches(self, size: int, rng: np.random.Generator | None = None) -> Iterator[Batch]:
        """Inputs and targets, shuffled if there is an ``rng``."""
        order = rng.permutation(len(self)) if rng else np.arange(len(self))
        for start in range(0, len(self), size):
            chosen = order[start : start + size]
            yield self.inputs[self.rows[chosen]], self.targets[chosen]


class ImageBatches:
    """What ``fit`` needs to train on whole images, whose pose and colour it changes at random.

    >>> train = Prepared(np.zeros((5, 8, 8, 3), np.uint8), np.arange(5), np.zeros(5, int))
    >>> ImageBatches(Model(size=8), train).size
    5
    """

    weight_decay, pooled = 0.0, True

    def __init__(self, model: Model, train: Prepared, validation: Prepared | None = None) -> None:
        self._model, self._train, self._validation, self.size = model, train, validation, len(train)

    def training(self, epoch: int, epochs: int, rng: np.random.Generator) -> Iterator[Batch]:
        model = self._model
        for inputs, targets in self._train.batches(model.batch_size, rng):
            poses = random_transforms(rng, len(inputs), model.size, model.augment, model.flip)
            colours = random_colours(rng, len(inputs), model.augment)
            yield *own_augmentation(model, inputs, targets, rng), poses, colours

    def validation(self) -> Iterator[Batch]:
        return self._validation.batches(self._model.batch_size) if self._validation else iter(())

    def changed(self, inputs: Any, *changes: Any) -> Any:
        return posed_and_recoloured(self._model, inputs, *changes) if changes else inputs


def posed_and_recoloured(model: Model, inputs: Any, poses: Any, colours: Any) -> Any:
    tf, keras = load_tensorflow()
    if model.augment or model.flip:
        inputs = keras.ops.image.affine_transform(inputs, poses, fill_mode="nearest")
    if model.augment and inputs.shape[-1] == 3:
        pixels = tf.reshape(inputs, (-1, model.size**2, 3)) @ colours[:, :3] + colours[:, 3:]
        inputs = tf.reshape(tf.clip_by_value(pixels, 0, 1), (-1, *inputs.shape[1:]))
    return inputs


def random_transforms(
    rng: np.random.Generator, count: int, size: int, strength: float, flip: bool, any_angle: bool = False
) -> NDArray[np.float32]:
    """``[count, 8]`` maps from output to input pixels, as ``keras.ops.image.affine_transform`` takes them."""
    turn, zoom, right, down = rng.uniform(-strength, strength, (4, count))
    scale = np.exp(zoom * _ZOOM)
    angle = rng.uniform(-np.pi, np.pi, count) if any_angle else turn * _TURN
    cos, sin = scale * np.cos(angle), scale * np.sin(angle)
    mirror = rng.choice([-1, 1], count) if flip else 1
    centre = (size - 1) / 2
    x_offset = centre * (1 - mirror * cos + sin) + right * _SHIFT * size
    y_offset = centre * (1 - mirror * sin - cos) + down * _SHIFT * size
    zero = np.zeros(count)
    columns = [mirror * cos, -sin, x_offset, mirror * sin, cos, y_offset, zero, zero]
    return np.stack(columns, axis=1).astype(np.float32)


def random_colours(rng: np.random.Generator, count: int, strength: float) -> NDArray[np.float32]:
    """``[count, 4, 3]``: a matrix that multiplies RGB rows, and an offset. Hue stays: it may be the class."""
    contrast, brightness, saturation = rng.uniform(-strength, strength, (3, count, 1, 1))
    gain, colourful = np.exp(contrast * _CONTRAST), np.exp(saturation * _SATURATION)
    matrix = gain * (colourful * np.eye(3) + (1 - colourful) / 3)
    offset = ((1 - gain) / 2 + brightness * _BRIGHTNESS).repeat(3, axis=2)
    return np.concatenate([matrix, offset], axis=1).astype(np.float32)
