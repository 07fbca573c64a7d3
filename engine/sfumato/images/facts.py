"""What travels with an image's pixels: levels, the names of channels, pixel size and no-data value."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sfumato.errors import UsageError

SIGNED_ZERO = 32768


class Levels(NamedTuple):
    """The stored numbers that stand for black and for white.

    >>> sfumato.levels_of(np.zeros((2, 2), np.uint8))
    Levels(black=0, white=255)
    """

    black: int | float
    white: int | float


class PixelSize(NamedTuple):
    """How far apart pixels are, across and down.

    >>> PixelSize(0.25, 0.25, "µm").scaled(2, 2)
    PixelSize(x=0.5, y=0.5, unit='µm')
    """

    x: float
    y: float
    unit: str

    def scaled(self, across: float, down: float) -> "PixelSize":
        return PixelSize(self.x * across, self.y * down, self.unit)


class Facts(NamedTuple):
    """What is known of an image besides its pixels."""

    levels: Levels | None = None
    stated: bool = False
    """Whether the file gave the levels."""
    no_data: float | None = None
    """The value of the pixels at which nothing was measured."""
    signed: bool = False
    """Whether the file holds int16, each 32768 below its pixel."""
    labels: bool = False
    """Whether its int32 values number objects."""
    channels: tuple[str, ...] | None = None
    """Their names. Plain grey and RGB have none."""
    pixel_size: PixelSize | None = None

    @property
    def of_layout(self) -> "Facts":
        """Those that still hold when the values change."""
        return Facts(channels=self.channels, pixel_size=self.pixel_size)

    @property
    def of_values(self) -> "Facts":
        """Those that still hold when the pixels are arranged anew."""
        return self._replace(channels=None, pixel_size=None) if self.channels or self.pixel_size else self


NO_FACTS = Facts()


class Described(np.ndarray[Any, Any]):
    """Pixels with their facts. Slices and copies keep those; arithmetic keeps only names and pixel size."""

    facts = NO_FACTS

    def __array_finalize__(self, source: Any) -> None:
        if isinstance(source, Described):
            facts = source.facts if source.dtype == self.dtype else source.facts.of_layout
            self.facts = facts if source.shape == self.shape else facts.of_values

    def __getitem__(self, key: Any) -> Any:
        part = super().__getitem__(key)
        if isinstance(part, Described) and (self.facts.channels or self.facts.pixel_size):
            part.facts = _of_part(self, key, part)
        return part

    def transpose(self, *axes: Any) -> Any:
        return _turned(self, super().transpose(*axes))

    def swapaxes(self, *axes: Any) -> Any:
        return _turned(self, super().swapaxes(*axes))

    @property
    def T(self) -> Any:
        return self.transpose()

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        if return_scalar:
            return array[()]
        if isinstance(array, Described):  # It was changed in place.
            array.facts = array.facts.of_layout
            return array
        return described(array, self.facts.of_layout) if array.shape == self.shape else array

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        result = super().__array_function__(function, types, args, kwargs)
        # These start a mask or a label image, which has nothing of the picture's units.
        if function in (np.zeros_like, np.ones_like, np.full_like):
            return described(result, facts_of(result).of_layout)
        return result

    def __reduce_ex__(self, protocol: Any) -> Any:
        return described, (np.asarray(self), self.facts)


def _turned(image: Described, view: Any) -> Any:
    """A view with its axes in another order is an image only if rows and columns changed places."""
    size = image.facts.pixel_size
    if view.strides[2:] != image.strides[2:]:
        view.facts = image.facts.of_values
    elif size and view.strides != image.strides:
        view.facts = image.facts._replace(pixel_size=PixelSize(size.y, size.x, size.unit))
    return view


def _of_part(image: Described, key: Any, part: Described) -> Facts:
    """The facts of ``image[key]``, which is an image only if rows and columns are taken by slices."""
    facts, keys = image.facts, list(key) if isinstance(key, tuple) else [key]
    dots = next((place for place, one in enumerate(keys) if one is Ellipsis), len(keys))
    before, after = keys[:dots], keys[dots + 1 :]
    keys = before + [slice(None)] * (image.ndim - len(before) - len(after)) + after
    is_image = len(keys) == image.ndim >= 2 and isinstance(keys[0], slice) and isinstance(keys[1], slice)
    if not is_image or part.ndim > image.ndim:
        return facts.of_values
    size, names = facts.pixel_size, facts.channels
    if size:
        size = size.scaled(abs(int(keys[1].step or 1)), abs(int(keys[0].step or 1)))
    if names and image.ndim == 3:
        names = tuple(np.atleast_1d(np.array(names, object)[keys[2]]).tolist())
    return facts._replace(channels=names, pixel_size=size)


def described(image: NDArray[Any], facts: Facts) -> NDArray[Any]:
    """A view of the pixels that carries these facts."""
    if facts == NO_FACTS:
        return np.asarray(image)
    view = image.view(Described)
    view.facts = facts
    return view


def facts_of(image: NDArray[Any]) -> Facts:
    return image.facts if isinstance(image, Described) else NO_FACTS


def redescribed(image: NDArray[Any], **changes: Any) -> NDArray[Any]:
    return described(image, facts_of(image)._replace(**changes))


def described_like(image: NDArray[Any], source: NDArray[Any]) -> NDArray[Any]:
    """``image``, which a filter made from ``source``, with the facts of ``source`` that still fit it.

    Levels and the no-data value need the same type, names as many channels, and the pixel size the same size.

    >>> scan = sfumato.with_levels(np.array([[0, 1000, 4000]], np.uint16), (0, 4095))
    >>> sfumato.levels_of(described_like(np.array([[0, 10, 40]], np.uint16), scan))
    Levels(black=0, white=4095)
    """
    facts = facts_of(source)
    if facts is NO_FACTS and type(image) is np.ndarray:
        return image
    values = facts if image.dtype == source.dtype else facts_of(image)
    names = facts.channels if image.shape[2:] == source.shape[2:] else facts_of(image).channels
    size = facts.pixel_size if image.shape[:2] == source.shape[:2] else None
    return described(image, values._replace(channels=names, pixel_size=size))


def stored_numbers(image: NDArray[Any]) -> NDArray[Any]:
    """The pixels as their file has them. Only those of a signed 16-bit file differ: they come as int16.

    >>> stored_numbers(np.array([[0, 4095]], np.uint16)).tolist()
    [[0, 4095]]
    """
    pixels = np.asarray(image)
    return (pixels ^ np.uint16(SIGNED_ZERO)).view(np.int16) if facts_of(image).signed else pixels


def pixel_size_of(image: NDArray[Any]) -> PixelSize | None:
    """What the image's file or ``with_pixel_size`` said, after any crop and resize; None if unknown.

    >>> pixel_size_of(with_pixel_size(np.zeros((4, 4), np.uint8), (0.5, 0.5, "µm"))[::2, ::2])
    PixelSize(x=1.0, y=1.0, unit='µm')
    """
    return facts_of(image).pixel_size


def with_pixel_size(image: NDArray[Any], size: tuple[float, float, str] | None) -> NDArray[Any]:
    """A view of the image whose pixels are ``(across, down, unit)`` apart.

    >>> pixel_size_of(with_pixel_size(np.zeros((4, 4), np.uint8), (10, 10, "m"))).unit
    'm'
    """
    if size is None:
        return redescribed(image, pixel_size=None)
    try:
        across, down, unit = size
        valid = 0 < across < np.inf and 0 < down < np.inf and isinstance(unit, str)
    except (TypeError, ValueError):
        valid = False
    if not valid:
        raise UsageError(f"a pixel size is (across, down, unit), such as (0.5, 0.5, 'µm'), not {size!r}")
    return redescribed(image, pixel_size=PixelSize(float(across), float(down), unit))
