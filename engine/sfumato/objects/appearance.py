"""What a picture's objects look like: which way they differ from the ground, by how much, and their size."""

import math
from itertools import product
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sfumato.images.convert import to_float
from sfumato.objects.masks import Mask, Plane, blurred, connected_parts, typical_radius, with_holes_filled

Ground = Literal["auto", "dark", "light"]

_OVERVIEW_PIXELS = 1 << 20
# Objects with a smaller radius in an overview are looked at again, more closely.
_RESOLVED_RADIUS, _CLOSER = 4.0, 4
_SAMPLES = 6_000
_LEAST_RADIUS = 2.0
# Objects stand this many deviations of the blurred noise above the ground, and this share of the range.
_NOISE_MARGIN, _FAINTEST = 8.0, 0.012
# Of white noise: its deviation over the upper quartile of its steps, and what a blur of 1 leaves of it.
_DEVIATION_OF_DIFFERENCES, _LEFT_BY_BLUR = 0.615, 0.282
_LIGHTING_ROUNDS = 2
_FEWEST_PIXELS = 5
_SHARE_OF_LIGHTING, _SHARPNESS_OF_NOISE = 0.5, 0.3


class Appearance(NamedTuple):
    weights: NDArray[np.float32]
    """Of the channels, in 0..1, and of a constant. Their sum is the plane in which objects are bright."""
    radius: float
    contrast: float
    """Of a typical object, in that plane. It is 0 if there is none."""
    noise: float

    def plane(self, image: NDArray[np.float32]) -> Plane:
        return _projected(image, self.weights)


def appearance_at_its_scale(image: Any, ground: Ground, radius: float | None) -> Appearance:
    """Of an image of any size and type, from an overview or, if its objects are small, from a busy part.

    The image is only ever asked for bands of rows.
    """
    (height, width), top, left = image.shape[:2], 0, 0
    factor = math.ceil(math.sqrt(height * width / _OVERVIEW_PIXELS))
    while True:
        view = _reduced(image, np.s_[top : top + height, left : left + width], min(factor, height, width))
        found = appearance_of(view, ground)
        if factor == 1 or (found.contrast and (radius or found.radius * factor) >= _RESOLVED_RADIUS * factor):
            # Averaging a block has calmed the noise by its side.
            return found._replace(radius=radius or found.radius * factor, noise=found.noise * factor)
        closer = math.ceil(factor / _CLOSER)
        down, across = _busiest(found.plane(view), closer / factor)
        top, left = top + down * min(factor, height, width), left + across * min(factor, height, width)
        height, width, factor = (
            math.ceil(height * closer / factor),
            math.ceil(width * closer / factor),
            closer,
        )


def _reduced(image: Any, part: tuple[slice, slice], factor: int) -> NDArray[np.float32]:
    """The mean of each whole block."""
    rows, columns = part
    stop = rows.stop - (rows.stop - rows.start) % factor
    step, bands = factor * max(1, _OVERVIEW_PIXELS // (factor * image.shape[1])), []
    for top in range(rows.start, min(stop, image.shape[0] - factor + 1), step):
        band = np.asarray(to_float(image[top : min(top + step, stop)][:, columns]))
        band = band[: len(band) // factor * factor, : band.shape[1] // factor * factor]
        for _ in range(2 if factor > 1 else 0):
            band = band.reshape(-1, factor, *band.shape[1:]).mean(axis=1).swapaxes(0, 1)
        bands.append(band)
    return np.concatenate(bands)


def _busiest(plane: Plane, share: float) -> tuple[int, int]:
    """The corner of the window, with this share of each side, that has the most fine detail."""
    detail = np.square(plane - blurred(plane, 4.0))
    height, width = (math.ceil(side * share) for side in plane.shape)
    corners = product(
        *(
            np.linspace(0, side - part, 7).astype(int)
            for side, part in zip(plane.shape, (height, width), strict=True)
        )
    )
    top, left = max(corners, key=lambda at: detail[at[0] : at[0] + height, at[1] : at[1] + width].sum())
    return int(top), int(left)


def appearance_of(image: NDArray[np.float32], ground: Ground = "auto") -> Appearance:
    """From ``[H, W]`` or ``[H, W, channels]`` in 0..1, which is looked at whole."""
    step = max(1, round((image.shape[0] * image.shape[1] / _SAMPLES) ** 0.5))
    weights = _most_varying(image[::step, ::step])
    plane = _projected(image, weights)
    differences = np.abs(np.diff(plane[:: step * step], axis=1))
    noise = _DEVIATION_OF_DIFFERENCES * float(np.percentile(differences, 75)) if differences.size else 0.0
    smooth = blurred(plane, 1.0)
    lighting = _Lighting(plane.shape, step)
    samples = smooth[::step, ::step]
    relief = samples - lighting.fitted(samples).at_samples
    if ground == "light" or (ground == "auto" and _has_light_ground(relief)):
        weights, smooth, relief = np.append(-weights[:-1], 1 - weights[-1]), 1 - smooth, -relief
        samples = smooth[::step, ::step]

    # The objects pull the first fit of the light towards themselves, so it is made again without them.
    for _ in range(_LIGHTING_ROUNDS):
        relief = samples - lighting.fitted(samples, relief <= otsu_level(relief)).at_samples
    middle = float(np.median(relief[relief <= otsu_level(relief)]))
    least = max(_NOISE_MARGIN * _LEFT_BY_BLUR * noise, _FAINTEST)
    heights = smooth - lighting.whole()
    mask = heights > max(otsu_level(relief), middle + least)
    blank = Appearance(weights, _LEAST_RADIUS, 0.0, noise)
    if np.count_nonzero(mask) < _FEWEST_PIXELS:
        return blank
    radius = _radius_of(mask)
    contrast = float(np.median(heights[mask][::step])) - middle
    # What a quadratic leaves of uneven light is faint beside that light, and has no edge.
    is_faint = contrast < _SHARE_OF_LIGHTING * np.ptp(lighting.at_samples)
    if is_faint and _sharpness(smooth, mask) < max(_FAINTEST, _SHARPNESS_OF_NOISE * noise):
        return blank
    return Appearance(weights, radius, contrast, noise)


def _radius_of(mask: Mask) -> float:
    """From every second row and column, if the objects are large enough for that."""
    for step in (2, 1):
        part = np.ascontiguousarray(mask[::step, ::step])
        radius = step * typical_radius(with_holes_filled(part, part.size / 100))
        if radius >= step * _RESOLVED_RADIUS:
            break
    return max(radius, _LEAST_RADIUS)


def _sharpness(smooth: Plane, mask: Mask) -> float:
    """How much a further blur changes the mask's sharpest pixels. An even slope does not change at all."""
    return float(np.percentile(np.abs(blurred(smooth, 2.0) - blurred(smooth, 4.0))[mask], 95))


def otsu_level(values: NDArray[Any]) -> float:
    """The level above which the brighter of two classes lies."""
    low, high = float(values.min()), float(values.max())
    if high - low < 1e-6:
        return high
    counts = np.bincount(((values - low) * (255.99 / (high - low))).astype(np.intp).ravel(), minlength=256)
    sizes, sums = counts.cumsum(dtype=np.float64), (counts * np.arange(256.0)).cumsum()
    between = (sums[-1] * sizes / sizes[-1] - sums) ** 2 / np.maximum(sizes * (sizes[-1] - sizes), 1)
    # Across an empty gap every level is as good, and the middle is the safest.
    return low + (high - low) * (float(np.flatnonzero(between == between.max()).mean()) + 1) / 255.99


def _most_varying(samples: NDArray[np.float32]) -> NDArray[np.float32]:
    """The mixture of channels with the most contrast, which finds red on an equally bright green too."""
    if samples.ndim == 2:
        return np.array([1, 0], np.float32)
    pixels = samples.reshape(-1, samples.shape[2]).astype(np.float64)
    pixels -= pixels.mean(axis=0)
    direction = np.linalg.eigh(pixels.T @ pixels)[1][:, -1]
    direction /= np.abs(direction).sum() * (1 if direction.sum() >= 0 else -1)
    return np.append(direction, -direction[direction < 0].sum()).astype(np.float32)


def _projected(image: NDArray[np.float32], weights: NDArray[np.float32]) -> Plane:
    channels = np.atleast_3d(image)
    plane = channels[..., 0] * weights[0] + weights[-1]
    for channel in range(1, channels.shape[2]):
        plane += channels[..., channel] * weights[channel]
    return np.asarray(plane)


def _has_light_ground(relief: Plane) -> bool:
    """The ground is in one piece, which has more of the border and of the area than any object has."""

    def extent(side: Mask) -> float:
        parts, count = connected_parts(side)
        border = np.concatenate([parts[0], parts[-1], parts[:, 0], parts[:, -1]])
        shares = (np.bincount(some.ravel(), minlength=count + 2)[1:] / some.size for some in (border, parts))
        return float(np.add(*shares).max())

    bright = relief > otsu_level(relief)
    return extent(bright) > extent(~bright)


class _Lighting:
    """A quadratic surface, which follows a lamp's falloff but no single object."""

    _POWERS = ((0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (2, 0))

    def __init__(self, shape: tuple[int, ...], step: int) -> None:
        self._down, self._across = (
            np.vander(np.linspace(-1, 1, n, dtype=np.float32), 3, True) for n in shape
        )
        self._step = step
        terms = [np.outer(self._down[::step, y], self._across[::step, x]).ravel() for y, x in self._POWERS]
        self._terms, self._coefficients = np.array(terms), np.zeros((3, 3), np.float32)

    def fitted(self, samples: Plane, used: Mask | None = None) -> "_Lighting":
        terms = self._terms if used is None else self._terms * used.ravel()
        solution = np.linalg.lstsq(terms @ terms.T, terms @ samples.ravel(), rcond=1e-5)[0]
        self._coefficients[tuple(np.transpose(self._POWERS))] = solution
        return self

    @property
    def at_samples(self) -> Plane:
        return self.whole(self._step)

    def whole(self, step: int = 1) -> Plane:
        return np.asarray(self._down[::step] @ self._coefficients @ self._across[::step].T)
