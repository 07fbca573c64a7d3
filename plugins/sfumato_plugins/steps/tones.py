"""Steps that change brightness and contrast."""

from functools import cached_property
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

import sfumato
from sfumato import Image, ImageStep, InputError, InputPath, UsageError, about
from sfumato_plugins.steps.filters import Blur


class Invert(ImageStep):
    """Black and white change places."""

    needs_full_range = True

    @property
    def halo(self) -> int:
        return 0

    def apply(self, image: Image) -> Image:
        return np.asarray(1 - image if image.dtype == np.float32 else ~image)


class Gamma(ImageStep):
    """Raises brightness, from 0 for black to 1 for white, to a power."""

    needs_full_range = True

    gamma: Annotated[float, about("Below 1 lightens, and above 1 darkens.", gt=0, le=100)] = 0.5

    @property
    def halo(self) -> int:
        return 0

    def apply(self, image: Image) -> Image:
        pixels = np.asarray(image)
        if pixels.dtype == np.float32:
            return np.asarray(pixels ** np.float32(self.gamma))
        white = np.iinfo(pixels.dtype).max
        table = np.rint(np.linspace(0, 1, white + 1) ** self.gamma * white).astype(pixels.dtype)
        return _looked_up(table, pixels)


def _looked_up(table: NDArray[Any], pixels: NDArray[Any]) -> NDArray[Any]:
    """A few rows at a time, since NumPy first widens every index to 64 bits."""
    result = np.empty(pixels.shape, table.dtype)
    for top in range(0, len(pixels), 32):
        table.take(pixels[top : top + 32], out=result[top : top + 32], mode="wrap")
    return result


class Normalise(ImageStep):
    """Floats in 0..1, between two percentiles. RGB is stretched as one, and other channels each alone."""

    low: Annotated[float, about("The percentile that becomes black.", ge=0, le=100)] = 1.0
    high: Annotated[float, about("The percentile that becomes white.", ge=0, le=100)] = 99.0

    def prepare(self) -> None:
        if self.low >= self.high:
            raise UsageError(f"low must be below high, not {self.low:g} and {self.high:g}")

    def apply(self, image: Image, *, missing_pixels: NDArray[np.bool_] | None = None) -> Image:
        sfumato.levels_of(image)  # Refuses labels.
        pixels, missing = np.asarray(image), missing_pixels
        if sfumato.images.is_grey_or_colour(image):
            result = self._stretched(pixels, missing)
        else:
            result = np.dstack([self._stretched(plane, missing) for plane in np.moveaxis(pixels, 2, 0)])
        return result if missing is None else sfumato.images.with_missing_pixels(result, missing)

    def _stretched(self, pixels: NDArray[Any], missing: NDArray[np.bool_] | None) -> NDArray[np.float32]:
        measured = (pixels if missing is None or missing.all() else pixels[~missing]).ravel()
        black, white = _percentiles(measured, [self.low, self.high])
        if black == white:  # Specks on a flat ground would all be lost.
            black, white = float(measured.min()), float(measured.max())
        result = np.subtract(pixels, black, dtype=np.float32)
        result /= white - black or 1
        return np.asarray(result.clip(0, 1, out=result))


def _percentiles(pixels: NDArray[Any], percents: list[float]) -> list[float]:
    """NumPy's, which for whole numbers are read more quickly from a histogram."""
    if pixels.dtype == np.float32:
        return list(np.percentile(pixels, percents).tolist())
    bands = (pixels[start : start + 2**18] for start in range(0, len(pixels), 2**18))
    totals = np.cumsum(sum(np.bincount(band, minlength=256**pixels.itemsize) for band in bands))
    ranks = np.array(percents) / 100 * (pixels.size - 1)
    below, above = (np.searchsorted(totals, side(ranks), "right") for side in (np.floor, np.ceil))
    return list((below + (above - below) * (ranks % 1)).tolist())


class FlatField(ImageStep):
    """Evens out the light: (image - dark) / (flat - dark), times the mean of flat - dark in each channel.

    The result has the image's type, so whole numbers are rounded and stop at the ends of their range.
    """

    flat: Annotated[
        InputPath | None, about("A picture of an empty, lit field. Default: each image's own blur.")
    ] = None
    dark: Annotated[InputPath | None, about("A picture taken with no light.")] = None
    sigma: Annotated[float, about("Of that blur, in pixels: well above the objects' size.", ge=1, le=200)] = (
        50
    )

    @cached_property
    def _references(self) -> dict[str, NDArray[np.float32]]:
        paths = (path for path in (self.flat, self.dark) if path)
        return {path: _numbers(sfumato.read_image(path)) for path in paths}

    def apply(
        self, image: Image, *, threads: int = 1, missing_pixels: NDArray[np.bool_] | None = None
    ) -> Image:
        sfumato.levels_of(image)  # Refuses labels.
        for path, reference in self._references.items():
            if reference.shape != image.shape:
                raise InputError(f"its shape is {image.shape}, but that of {path} is {reference.shape}")
        dark = self._references[self.dark] if self.dark else np.float32(0)
        signal = _numbers(image) - dark
        if self.flat:
            light = self._references[self.flat] - dark
        else:
            light = np.asarray(Blur(sigma=self.sigma).apply(signal, threads=threads))
        mean = light.mean(axis=0, dtype=np.float64).mean(axis=0).astype(np.float32)
        # A pixel that no light reaches is left as it is.
        signal *= np.divide(mean, light, out=np.ones_like(light), where=light > 0)
        result = _in_type_of(image, signal)
        if missing_pixels is not None and result.dtype == np.float32:
            return sfumato.images.with_missing_pixels(result, missing_pixels)
        return result


def _numbers(image: Image) -> NDArray[np.float32]:
    return sfumato.stored_numbers(image).astype(np.float32)


def _in_type_of(image: Image, numbers: NDArray[np.float32]) -> Image:
    if image.dtype == np.float32:
        return numbers if sfumato.images.has_own_units(image) else numbers.clip(0, 1)
    zero = -np.iinfo(sfumato.stored_numbers(image).dtype).min
    whole = np.rint(numbers + zero).clip(0, np.iinfo(image.dtype).max).astype(image.dtype)
    return sfumato.described_like(whole, image)
