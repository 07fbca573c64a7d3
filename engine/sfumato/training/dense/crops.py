"""The batches of a dense network: random crops, turned, zoomed and recoloured."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from sfumato.contracts.dense_model import DenseModel
from sfumato.images.convert import GREY_WEIGHTS
from sfumato.training.backend import load_tensorflow
from sfumato.training.fitting import Batch, own_augmentation

Planes = NDArray[Any]
"""``[H, W, channels + 1]``: a network's input, then the target plus 1, which leaves 0 for no truth.

RGB comes as uint8, and any other channels as uint16.
"""
Recolour = Callable[[int, int, float, np.random.Generator], tuple[NDArray[np.float32], NDArray[np.float32]]]

# With crops unset: how often an epoch covers each image, and its fewest and most crops.
_COVERINGS, _FEWEST_CROPS, _MOST_CROPS = 6, 128, 2000
_VALIDATION_CROPS = 400
# With balance, this share of the crops is placed on a class, and each class is as likely as any other.
_AIMED_SHARE = 0.3
_PLACES = 32
# Where the augmentation settles, it fades to this share.
_FAINTEST = 0.25
# The largest changes at strength 1. Zoom, stretch, saturation and contrast are logarithms.
_TILT, _ZOOM, _STRETCH = 0.2, 0.45, 0.15
_SATURATION, _CONTRAST, _BRIGHTNESS, _HUE, _GREY_SHARE = 0.5, 0.35, 0.12, 0.05, 0.1
_EXPOSURE = 0.2
# A crop may hang over the border by this share, or the rim of an image would seldom be seen.
_OVERHANG = 0.2


class CropBatches:
    """What ``fit`` needs to train on crops. ``blends`` says whether targets may be interpolated.

    ``recolour`` is ``random_colours`` or another function like it.
    """

    pooled = False

    def __init__(
        self,
        model: DenseModel,
        blends: bool,
        train: Sequence[Planes],
        validation: Sequence[Planes] = (),
        recolour: Recolour | None = None,
    ) -> None:
        plain = model.changed(augment=0, flip=False, quarter_turns=False, balance=False)
        self._train = _Crops(train, model, blends, recolour or random_colours)
        self._validation = _Crops(validation, plain, blends, recolour or random_colours)
        self._model, self.weight_decay = model, model.weight_decay
        self.size = self._train.count if model.crops else max(self._train.count, _FEWEST_CROPS)

    def training(self, epoch: int, epochs: int, rng: np.random.Generator) -> Iterator[Batch]:
        left, settle = (epochs - epoch + 1) / epochs, self._model.settle
        strength = max(_FAINTEST, left / settle) if left < settle else 1
        for inputs, targets, *colours in self._train.drawn(self.size, rng, strength):
            yield *own_augmentation(self._model, inputs, targets, rng), *colours

    def validation(self) -> Iterator[Batch]:
        count = min(self._validation.count, _VALIDATION_CROPS)
        return self._validation.drawn(count, np.random.default_rng(0), 1)

    def changed(self, inputs: Any, *changes: Any) -> Any:
        tf, _ = load_tensorflow()
        (matrices, offsets), (_, height, width, channels) = changes, inputs.shape
        pixels = tf.reshape(inputs, (-1, height * width, channels)) @ matrices + offsets
        return tf.reshape(tf.clip_by_value(pixels, 0, 1), (-1, height, width, channels))


class _Crops:
    def __init__(self, images: Sequence[Planes], model: DenseModel, blends: bool, recolour: Recolour) -> None:
        self._images, self._model, self._blends, self._recolour = images, model, blends, recolour
        areas = [math.prod(planes.shape[:2]) for planes in images]
        counts = [model.crops or round(_COVERINGS * max(1, area / model.size**2)) for area in areas]
        self._rows = np.arange(len(images)) if model.crops else np.repeat(np.arange(len(images)), counts)
        self.count = sum(counts) if model.crops else min(sum(counts), _MOST_CROPS)
        self._places = _places_by_class(images) if model.balance and not blends else []

    def drawn(self, count: int, rng: np.random.Generator, strength: float) -> Iterator[Batch]:
        """Inputs, targets, and the matrices and offsets that recolour the inputs."""
        model = self._model.changed(augment=self._model.augment * strength)
        order = rng.permutation(np.resize(rng.permutation(self._rows), count))
        for start in range(0, count, model.batch_size):
            chosen = np.take(order, range(start, start + model.batch_size), mode="wrap")
            crops = [self._crop(row, model, rng) for row in chosen]
            inputs, targets = map(np.stack, zip(*crops, strict=True))
            colours = self._recolour(len(chosen), inputs.shape[-1], model.augment, rng)
            yield inputs, targets.astype(np.float32) - 1, *colours

    def _crop(self, row: int, model: DenseModel, rng: np.random.Generator) -> tuple[Planes, Planes]:
        around = None
        if self._places and rng.random() < _AIMED_SHARE:
            place = rng.choice(self._places[rng.integers(len(self._places))])
            row, around = place[0], place[1:]
        return random_crop(self._images[row], model, self._blends, rng, around)


def areas_of(planes: Planes) -> NDArray[np.intp]:
    """How many pixels have each target."""
    return np.bincount(planes[..., -1].ravel(), minlength=256)[1:]


def _places_by_class(images: Sequence[Planes]) -> list[NDArray[np.intp]]:
    """For each class, rows of (image, x, y): a few of its pixels in every image that has it."""
    places = defaultdict(list)
    for row, planes in enumerate(images):
        target = np.ascontiguousarray(planes[..., -1])
        for number in np.flatnonzero(areas_of(planes)):
            pixels = np.flatnonzero(target == number + 1)
            down, across = np.divmod(pixels[np.arange(_PLACES) * len(pixels) // _PLACES], target.shape[1])
            places[number].append(np.column_stack([np.full(_PLACES, row), across, down]))
    return [np.concatenate(rows) for rows in places.values()]


def random_crop(
    planes: Planes,
    model: DenseModel,
    blends: bool,
    rng: np.random.Generator,
    around: NDArray[np.intp] | None = None,
) -> tuple[Planes, Planes]:
    """A square of an image's input and of its target, moved alike. Outside the image, the target is 0.

    ``around`` is a pixel (x, y) that it should hold.
    """
    matrix, sides = _random_pose(model, rng), np.array(planes.shape[1::-1])
    reach = np.abs(matrix).sum(axis=1) * model.size / 2
    margin = np.minimum(reach * (1 - _OVERHANG), sides / 2)
    if around is None:
        middle = rng.uniform(margin, sides - margin)
    else:
        middle = np.clip(around + matrix @ rng.uniform(-0.4, 0.4, 2) * model.size, margin, sides - margin)
    corner = np.round(middle - matrix.sum(axis=1) * model.size / 2)
    centre = corner + matrix.sum(axis=1) * model.size / 2
    # Only the part that is needed is copied, so that large images cost no more than small ones.
    left, top = np.floor(centre - reach - 1).astype(int)
    right, bottom = np.ceil(centre + reach + 1).astype(int)
    window = planes[max(top, 0) : bottom, max(left, 0) : right]
    overhang = np.maximum([(-top, bottom - sides[1]), (-left, right - sides[0])], 0)
    if overhang.any():
        # A plain fill would draw a straight edge, which the network would learn to pass over.
        target = np.pad(window[..., -1], overhang)
        window = np.pad(window, [*overhang, (0, 0)], "reflect")
        window[..., -1] = target
    pose = np.column_stack([matrix, corner - (left, top)]).ravel().tolist()

    def moved(part: Planes, mode: str, smooth: bool) -> Planes:
        resampling = PIL.Image.Resampling.BILINEAR if smooth else PIL.Image.Resampling.NEAREST
        size, affine = (model.size, model.size), PIL.Image.Transform.AFFINE
        picture = PIL.Image.frombytes(mode, part.shape[1::-1], part.tobytes())
        return np.asarray(picture.transform(size, affine, pose, resampling))

    if planes.dtype == np.uint16:
        *channels, target = np.moveaxis(window.astype(np.float32), 2, 0)
        inputs = np.dstack([moved(channel, "F", True) for channel in channels])
        return np.rint(inputs).astype(np.uint16), np.rint(moved(target, "F", blends)).astype(np.uint8)
    # CMYK is Pillow's mode of four channels that it treats alike.
    if blends and planes.shape[2] == 4:
        both = moved(window, "CMYK", True)
        return both[..., :3], both[..., 3]
    inputs = moved(window[..., :-1], "RGB" if planes.shape[2] == 4 else "CMYK", True)
    return inputs, moved(window[..., -1], "L", blends)


def _random_pose(model: DenseModel, rng: np.random.Generator) -> NDArray[np.float64]:
    """The map from a step (x, y) in the crop to one in the image."""
    free = model.augment > 0 and rng.random() < model.turn
    angle = rng.uniform(-1, 1) * (np.pi if free else _TILT * model.augment)
    scales = np.exp(model.augment * (rng.uniform(-_ZOOM, _ZOOM) + rng.uniform(-_STRETCH, _STRETCH, 2)))
    mirror = rng.choice([-1, 1]) if model.flip else 1
    cos, sin = np.cos(angle), np.sin(angle)
    pose: NDArray[np.float64] = np.array([[cos, -sin], [sin, cos]]) * scales * [mirror, 1]
    return pose @ np.linalg.matrix_power([[0, -1], [1, 0]], rng.integers(4)) if model.quarter_turns else pose


def random_colours(
    count: int, channels: int, strength: float, rng: np.random.Generator
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """For each crop in 0..1, a matrix to multiply its pixels by and an offset to add. Only RGB changes."""
    saturation, contrast, brightness = rng.uniform(-strength, strength, (3, count, 1, 1))
    saturation = np.exp(saturation * _SATURATION) * (rng.random((count, 1, 1)) >= _GREY_SHARE * strength)
    mixing = saturation * np.eye(3) + (1 - saturation) * np.array(GREY_WEIGHTS)[:, np.newaxis] / 65536
    mixing = (mixing + rng.normal(0, _HUE * strength, (count, 3, 3))) * np.exp(contrast * _CONTRAST)
    matrices = np.tile(np.eye(channels, dtype=np.float32), (count, 1, 1))
    offsets = np.zeros((count, 1, channels), np.float32)
    matrices[:, :3, :3] = mixing
    offsets[..., :3] = 0.5 - 0.5 * mixing.sum(axis=1, keepdims=True) + brightness * _BRIGHTNESS
    return matrices, offsets


def random_exposures(
    count: int, channels: int, strength: float, rng: np.random.Generator
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The same for channels that are not colours: each has a gain of its own, and none mixes with another."""
    gains = np.exp(rng.uniform(-strength, strength, (count, 1, channels)) * _EXPOSURE)
    return (np.eye(channels) * gains).astype(np.float32), np.zeros((count, 1, channels), np.float32)


def same_values(
    count: int, channels: int, strength: float, rng: np.random.Generator
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The same for calibrated values, such as heights, which may themselves tell the classes apart."""
    return random_exposures(count, channels, 0, rng)
