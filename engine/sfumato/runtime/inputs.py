"""From what a caller passes to ``predict`` to batches of the pixels that a file takes."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from sfumato.errors import InputError, listed
from sfumato.images.arrays import Image, ValueRange, as_image
from sfumato.images.channels import (
    channel_count,
    channel_names,
    numbered,
    select_channels,
    with_channels,
)
from sfumato.images.convert import to_uint8
from sfumato.images.facts import facts_of, stored_numbers
from sfumato.images.levels import UNIT, levels_of
from sfumato.images.limits import BATCH_BYTES, BATCH_IMAGES
from sfumato.images.no_data import filled, missing_pixels
from sfumato.images.reading import read_image
from sfumato.runtime.format import Rgb


class InputForm(msgspec.Struct, frozen=True, omit_defaults=True):
    """The channels of a model that does not simply take grey or RGB. A file keeps this in its provenance."""

    channels: tuple[str, ...]
    ranges: tuple[tuple[float, float], ...] = ()
    """Each channel's black and white. With them the file takes float32 ``[N, H, W, C]``, and scales it."""
    dtype: Literal["uint8", "uint16", "float32"] = "uint8"
    """That of the training images, whose numbers such a file takes."""

    @classmethod
    def of(cls, provenance: Mapping[str, Any], name: object) -> "InputForm | None":
        try:
            form: InputForm | None = msgspec.convert(provenance.get("input"), cls | None)
        except msgspec.ValidationError as error:
            raise InputError(f"{name} has damaged metadata ({error}); export it again") from error
        return form

    def matched(self, image: Image) -> Image:
        """The model's channels, in its order: by name, or as they come if no name speaks against that."""
        names, count = channel_names(image), len(self.channels)
        if set(self.channels) <= set(names):
            return image if names == self.channels else select_channels(image, self.channels)
        unnamed = not facts_of(image).channels or numbered(count) in (names, self.channels)
        if len(names) == count and (unnamed or count == 1):
            return with_channels(image, self.channels)
        raise InputError(
            f"the model takes the channels {listed(self.channels)}, and the image has {listed(names)}; "
            f"say which is which, as with --channel {self.channels[0]}={names[0]}"
        )

    def numbers(self, image: Image) -> NDArray[np.float32]:
        """The ``[H, W, C]`` that a file with ``ranges`` takes."""
        image = self.matched(image)
        levels, image = levels_of(image), filled(image, missing_pixels(image))
        if self.dtype == "uint8":
            image = to_uint8(image)
        elif image.dtype == np.uint8 or (self.dtype == "uint16" and levels == UNIT and image.any()):
            raise InputError(
                f"the model learned from {self.dtype} images in their own units, which values in "
                "0..{1} do not have; give it the image as its instrument wrote it".format(*levels)
            )
        return np.atleast_3d(stored_numbers(image)).astype(np.float32, copy=False)

    def shares(self, numbers: NDArray[np.float32]) -> NDArray[np.float32]:
        """What the network sees: each channel in 0..1."""
        black, white = np.array(self.ranges, np.float32).T
        return np.asarray(np.clip((numbers - black) / (white - black), 0, 1))

    def probe(self, rgb: Rgb) -> NDArray[np.float32]:
        """A batch for checks, made from one of RGB pictures."""
        black, white = np.array(self.ranges, np.float32).T
        shares = rgb[..., np.arange(len(self.channels)) % 3] / np.float32(255)
        return np.asarray(black + shares * (white - black), np.float32, order="C")


def images_in(
    sources: Any, value_range: ValueRange | None = None, form: InputForm | None = None
) -> Iterator[Image]:
    """Read, one at a time, an iterable of arrays, PIL images and paths, or a single one of those."""
    for source in each_source(sources):
        if isinstance(source, str | os.PathLike):
            image = read_image(source, value_range=value_range)
        elif form and _has_plain_channels(source, len(form.channels)):
            image = as_image(with_channels(source), value_range)
        else:
            image = as_image(source, value_range)
        yield form.matched(image) if form else image


def each_source(sources: Any) -> Iterable[Any]:
    single = (
        isinstance(sources, str | os.PathLike)
        or not isinstance(sources, Iterable)
        or getattr(sources, "ndim", 4) < 4
    )
    return [sources] if single else sources


def _has_plain_channels(source: Any, count: int) -> bool:
    """For a model of two or four channels, the last of an array's is not alpha."""
    return (
        isinstance(source, np.ndarray)
        and not facts_of(source).channels
        and 1 < channel_count(source) == count
    )


def in_batches(run: Callable[[NDArray[Any]], Any], images: Iterable[NDArray[Any]]) -> Iterator[NDArray[Any]]:
    """Each image's row of ``run``'s result, in order. Nearby images of one shape go through it together."""
    for window in _windows(images):
        places = defaultdict(list)
        for place, image in enumerate(window):
            places[image.shape].append(place)
        rows: dict[int, NDArray[Any]] = {}
        for alike in places.values():
            rows.update(zip(alike, run(np.stack([window[place] for place in alike])), strict=True))
        yield from (rows[place] for place in range(len(window)))


def _windows(images: Iterable[NDArray[Any]]) -> Iterator[list[NDArray[Any]]]:
    window, size = [], 0
    for image in images:
        window.append(image.copy())  # a camera's generator may reuse its buffer
        size += image.nbytes
        if len(window) == BATCH_IMAGES or size > BATCH_BYTES:
            yield window
            window, size = [], 0
    yield window
