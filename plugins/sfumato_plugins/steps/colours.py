"""Choosing channels, and changing colour space."""

from typing import Annotated, Literal

import numpy as np

import sfumato
from sfumato import Image, ImageStep, InputError, about
from sfumato_plugins.fuzzy_systems.features import hsv, lab

# Each space's formula, which rule bases use too, and its channels with what each is divided by.
_SPACES = {
    "hsv": (hsv, {"hue": 360, "saturation": 255, "value": 255}),
    "lab": (lab, {"lightness": 1, "a": 1, "b": 1}),
}
_RGB = ("red", "green", "blue")
_BAND_PIXELS = 1 << 14


class Channel(ImageStep):
    """One channel gives a grey image."""

    channel: Annotated[
        str | int | list[str | int] | dict[str, str | int],
        about("A name, or a number from 0; a list of those; or new names with the channel of each."),
    ] = 0

    @property
    def halo(self) -> int:
        return 0

    def apply(self, image: Image) -> Image:
        return sfumato.images.select_channels(image, self.channel)


class ColourSpace(ImageStep):
    """Floats in scikit-image's units: hue, saturation and value in 0..1, or lightness, a and b."""

    to: Annotated[Literal["hsv", "lab", "rgb"], about("rgb undoes either of the others.")] = "hsv"

    @property
    def halo(self) -> int:
        return 0

    def apply(self, image: Image) -> Image:
        if self.to == "rgb":
            return _back_to_rgb(image)
        sfumato.images.check_grey_or_colour(image, "colour-space")
        pixels = np.asarray(image if image.dtype == np.uint8 else sfumato.to_float(image) * 255)
        formula, channels = _SPACES[self.to]
        result = np.empty((*image.shape[:2], 3), np.float32)
        rows = max(1, _BAND_PIXELS // image.shape[1])  # Each band's many steps stay in the cache.
        for top in range(0, len(image), rows):
            band = np.moveaxis(np.atleast_3d(pixels[top : top + rows]), 2, 0).astype(np.float32, order="C")
            planes = dict(zip(_RGB, np.broadcast_to(band, (3, *band.shape[1:])), strict=True))
            with np.errstate(divide="ignore", invalid="ignore"):  # The formulas choose afterwards.
                converted = formula(planes.__getitem__)  # type: ignore[arg-type]
            for place, full in enumerate(channels.values()):
                np.divide(converted[place], full, out=result[top : top + rows, :, place])
        return sfumato.images.with_channels(result, list(channels))


def _back_to_rgb(image: Image) -> Image:
    if sfumato.images.is_grey_or_colour(image):
        return image if image.ndim == 3 else sfumato.described_like(np.dstack([image] * 3), image)
    names = sfumato.images.channel_names(image)
    space = next((space for space, (_, channels) in _SPACES.items() if tuple(channels) == names), None)
    if space is None:
        raise InputError(f"the channels {', '.join(names)} are not those of hsv or lab")
    convert = getattr(sfumato.require("skimage.color", "analysis", "Going back to RGB"), f"{space}2rgb")
    return sfumato.images.with_channels(convert(np.asarray(image)).clip(0, 1), _RGB)
