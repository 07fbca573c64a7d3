"""``find_objects``: from a picture, a mask, a probability map or an edge map to a label image."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray

from sfumato.contracts.applying import apply_step
from sfumato.contracts.component import about
from sfumato.contracts.step import ImageStep
from sfumato.errors import InputError, UsageError
from sfumato.images.arrays import Image, ValueRange, as_image, as_labels
from sfumato.images.banded import Banded
from sfumato.images.convert import to_float
from sfumato.images.facts import Described, stored_numbers
from sfumato.objects.appearance import Appearance, Ground, appearance_at_its_scale, otsu_level
from sfumato.objects.foreground import cell_side, foreground, has_outline, reach_of_foreground
from sfumato.objects.masks import (
    Labels,
    Mask,
    Plane,
    areas_of,
    blurred,
    connected_parts,
    distances_inside,
    grown,
    label_array,
    renumbered,
    split_at_waists,
    typical_radius,
    with_holes_filled,
)
from sfumato.objects.seams import labels_in_bands

# Smaller objects are specks, as a share of a typical one's area.
_SPECK = 0.1
# Lines of an edge map are thickened by this much, which closes their gaps.
_GAP = 1.5
# Growing over a change in brightness as large as the picture's spread costs as much as this many pixels.
_COST_OF_CHANGE = 30.0
# In a larger mask the objects' size is taken from an overview, as it is in a picture.
_LARGEST_MEASURED_MASK = 1 << 22

Positive = Annotated[float, about("Above 0.", gt=0)]


class ObjectFinder(ImageStep):
    """Numbers the objects of an image. Given a second, of labels, it grows those outwards instead.

    >>> ObjectFinder(start="mask").apply(np.eye(2, dtype=np.uint8)).tolist()
    [[1, 0], [0, 1]]
    """

    start: Annotated[
        Literal["picture", "mask", "probability", "edges"],
        about("What the image is. A mask is its pixels above 0, and a probability map those above a half."),
    ] = "picture"
    ground: Annotated[Ground, about("What lies between a picture's objects.")] = "auto"
    radius: Annotated[
        Positive | None, about("Half the width of a typical object, in pixels. Unset, it is estimated.")
    ] = None
    split: Annotated[bool, about("Part objects that touch, where their outline has a waist.")] = True
    min_area: Annotated[
        Annotated[float, about("At least 0.", ge=0)] | None,
        about("Smaller objects are dropped. Unset: a tenth of a typical one's pixels, or none in a mask."),
    ] = None
    reach: Annotated[Positive | None, about("With seeds, the most pixels by which an object grows.")] = None

    def apply(self, image: Image, seeds: Image | None = None) -> Image:
        if seeds is not None:
            return as_labels(self._from_seeds(image, label_array(seeds)))
        if self.reach is not None:
            raise UsageError("reach says how far seeds grow; give seeds too")
        if self.start == "picture":
            return as_labels(self._in_picture(self._appearance(image), image)[0])
        mask = self._mask(image)
        labels, _ = self._in_mask(self._radius_in(mask), mask)
        if self.start == "edges":  # The lines belong to the objects that they enclose, up to their middle.
            labels = grown(labels, ~mask, reach=_GAP + 1)
        return as_labels(labels)

    def apply_in_bands(self, image: Banded, seeds: Banded | None = None) -> Iterator[Image] | None:
        if seeds is not None or self.reach is not None or self.start == "edges":
            return None
        if self.start == "picture":
            appearance = self._appearance(image)
            radius, find = appearance.radius, partial(self._in_picture, appearance)
            reach, alignment = reach_of_foreground(radius), cell_side(radius)
        else:
            pixels = image
            image = Banded(image.shape, lambda top, bottom: self._mask(pixels[top:bottom]))
            radius = self._radius_in(image)
            find, reach, alignment = partial(self._in_mask, radius), 0, 1
        # Splitting, and the test for an outline, look less than a radius beyond the mask.
        return map(as_labels, labels_in_bands(image, find, reach + math.ceil(radius) + 4, alignment))

    def _appearance(self, image: Image | Banded) -> Appearance:
        return appearance_at_its_scale(image, self.ground, self.radius)

    def _in_picture(self, appearance: Appearance, image: Image) -> tuple[Labels, Mask]:
        """Given the ``appearance``, nothing depends on pixels far from an object's own clump."""
        if not appearance.contrast:
            return np.zeros(image.shape[:2], np.int32), np.zeros(image.shape[:2], bool)
        found, radius = foreground(appearance.plane(_shares(image)), appearance), appearance.radius
        mask = with_holes_filled(found.mask, radius**2)
        labels, count = split_at_waists(mask, radius, found.weights) if self.split else connected_parts(mask)
        areas = areas_of(labels, count)
        kept = (areas >= self._least_area(radius)) & has_outline(labels, areas, found.relief, appearance)
        return renumbered(labels, kept), mask

    def _in_mask(self, radius: float, mask: Mask) -> tuple[Labels, Mask]:
        labels, count = split_at_waists(mask, radius) if self.split else connected_parts(mask)
        least = self._least_area(0 if self.start == "mask" else radius)
        return renumbered(labels, areas_of(labels, count) >= least), mask

    def _radius_in(self, mask: Mask | Banded) -> float:
        if self.radius or math.prod(mask.shape) <= _LARGEST_MEASURED_MASK:
            return self.radius or typical_radius(mask[:])
        picture = Banded(mask.shape, lambda top, bottom: mask[top:bottom].astype(np.float32))
        return appearance_at_its_scale(picture, "dark", None).radius

    def _least_area(self, radius: float) -> float:
        return _SPECK * math.pi * radius**2 if self.min_area is None else self.min_area

    def _mask(self, image: Image) -> Mask:
        if image.ndim != 2:
            raise InputError(f"a mask or a map is [H, W], not of shape {image.shape}; choose a channel")
        if self.start == "mask":
            return np.asarray(stored_numbers(image) > 0)
        if self.start == "probability":
            return _shares(image) > 0.5
        # The objects are what lines enclose; the ground is what reaches the border.
        lines = _lines_of(image)
        between = distances_inside(~lines) > _GAP
        parts, count = connected_parts(between, diagonal=False)
        enclosed = np.arange(count + 1) > 0
        enclosed[np.concatenate([parts[0], parts[-1], parts[:, 0], parts[:, -1]])] = False
        return enclosed.take(parts)

    def _from_seeds(self, image: Image, seeds: Labels) -> Labels:
        if seeds.shape != image.shape[:2]:
            raise InputError(f"the seeds have shape {seeds.shape}, but the image {image.shape[:2]}")
        reach = self.reach or math.inf
        if self.start != "picture":
            mask = self._mask(image)
            return grown(seeds, ~_lines_of(image) if self.start == "edges" else mask, reach=reach)
        appearance = self._appearance(image)
        plane = blurred(appearance.plane(_shares(image)), 1.0)
        # Seeds are often the brightest part, which would lift the threshold above the rest of their objects.
        around = plane[seeds == 0]
        if not (appearance.contrast and around.size):
            return seeds.copy()
        mask = with_holes_filled((plane > otsu_level(around)) | (seeds > 0), appearance.radius**2)
        return grown(seeds, mask, _costs(plane), reach)


def _shares(image: Image) -> NDArray[np.float32]:
    return np.asarray(to_float(image))


def _lines_of(edges: Image) -> Mask:
    strengths = _shares(edges)
    return strengths > otsu_level(strengths)


def _costs(plane: Plane) -> Plane:
    """Neighbours meet where the picture changes, and otherwise half way."""
    change = sum(np.abs(np.gradient(plane, axis=axis)) for axis in (0, 1) if plane.shape[axis] > 1)
    return np.asarray(1 + _COST_OF_CHANGE * change / max(float(plane.std()), 1e-6), np.float32)


def find_objects(
    image: Any, *, seeds: Any = None, value_range: ValueRange | None = None, **settings: Any
) -> Labels:
    """The objects of an array or PIL image, as int32 ``[H, W]``: 0 for the ground, and each its own number.

    With no settings it tells dark ground from light, estimates the objects' size, follows uneven light and
    parts objects that touch. They are numbered from 1, from the top. A boolean array is a mask.

    ``seeds`` is a label image, whose objects grow outwards and keep their numbers. ``settings`` are
    ``start`` ("picture", "mask", "probability" or "edges"), ``ground`` ("auto", "dark" or "light"),
    ``radius``, ``split``, ``min_area`` and ``reach``.

    >>> down, across = np.indices((40, 70))
    >>> touching = (np.hypot(down - 20, across - 24) < 12) | (np.hypot(down - 20, across - 45) < 12)
    >>> int(find_objects(np.where(touching, 0.2, 0.9)).max())
    2
    """
    if getattr(image, "dtype", None) == np.bool_:
        settings = {"start": "mask"} | settings
    elif settings.get("start") == "mask" and not isinstance(image, Described):
        image = np.asarray(image) > 0  # Whatever its type.
    pixels, finder = as_image(image, value_range), ObjectFinder.configure(settings)
    return apply_step(finder, [pixels] if seeds is None else [pixels, as_labels(label_array(seeds))])[""]
