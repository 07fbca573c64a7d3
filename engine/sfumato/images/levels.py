"""Which stored numbers are black and white. Cameras put 10, 12 or 14 bits in 16, and floats have any unit.

Levels are decided once for an image or a data set, and then travel with its pixels, so that a band or a tile
never decides for itself. They say how to look at the numbers, and do not change them.
"""

import re
from collections.abc import Iterable, Iterator
from functools import reduce
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sfumato.errors import InputError
from sfumato.images.facts import SIGNED_ZERO, described, described_like, facts_of, redescribed
from sfumato.images.facts import Levels as Levels
from sfumato.images.ranges import ROUNDING_ERROR, in_unit_range

_TOP = 65535
_BAND_PIXELS = 1 << 17
_ROUGHNESS_COLUMNS = 64
_ROUGHEST = 4095
# For white noise, roughness is 1.6 deviations, and runs of three pixels span at most 6 deviations.
_SPAN_OF_NOISE = 4.5
# In ranges of so many times its roughness, noise has a deviation of 1.6 and of 0.15 grey levels.
_RANGE_THAT_CALMS_NOISE = 100
_RANGE_THAT_HIDES_NOISE = 1024

FULL = Levels(0, _TOP)
UNIT = Levels(0, 1)
LABELS_SOFTWARE = "Sfumato, labels"


def levels_of(image: NDArray[Any]) -> Levels:
    """Black and white: 0 and 255 in uint8, 0 and 1 in floats within those, or else what file or values say.

    >>> levels_of(np.arange(100, 4190, dtype=np.uint16)[np.newaxis])
    Levels(black=100, white=4195)
    """
    if image.dtype == np.int32:
        raise InputError("a label image numbers objects and has no brightness; threshold makes a mask of it")
    if image.dtype not in (np.uint16, np.float32):
        return Levels(0, 255) if image.dtype == np.uint8 else UNIT
    levels, _, no_data, *_ = facts_of(image)
    if levels:
        return levels
    if image.ndim not in (2, 3):  # Not an image, but a network's input or a batch.
        return FULL if image.dtype == np.uint16 else UNIT
    if image.dtype == np.float32:
        return UNIT if in_unit_range(image) else decide_levels([image], no_data=no_data)[0]
    # A few rows are enough to show that a picture fills its 16 bits.
    if no_data is None and image.size > _BAND_PIXELS and _usage(image[:: len(image) // 8 + 1], None).is_full:
        return FULL
    return decide_levels([image], no_data=no_data)[0]


def with_levels(image: NDArray[Any], usual: Iterable[float] | None = None) -> NDArray[Any]:
    """A view of the image whose levels are settled, for it and for any part of it.

    ``usual`` are a data set's, from ``shared_levels``. They yield to a file that states its own, and to an
    image so far outside them that it must be of another depth.

    >>> scan = with_levels(np.arange(4000, dtype=np.uint16)[np.newaxis])
    >>> levels_of(scan[:, :100])
    Levels(black=0, white=4095)
    """
    if image.dtype not in (np.uint16, np.float32):
        return image
    levels = levels_of(image)
    if usual is not None and levels != UNIT and not facts_of(image).stated:
        black, white = usual
        if black < levels.white <= 2 * white + 1:
            levels = Levels(black, white)
    return settled(image, levels, facts_of(image).stated)


def settled(image: NDArray[Any], levels: Levels, stated: bool) -> NDArray[Any]:
    """The image, or a band of it, with the levels that were decided for it. Floats in 0..1 carry none."""
    if levels != UNIT:
        return redescribed(image, levels=levels, stated=stated)
    return image if in_unit_range(image) else described_like(image.clip(0, 1), image)


def has_own_units(image: NDArray[Any]) -> bool:
    """Whether it holds floats that do not run from 0 to 1, such as heights.

    >>> has_own_units(np.array([[-3.5, 812.25]], np.float32))
    True
    """
    return image.dtype == np.float32 and levels_of(image) != UNIT


def shared_levels(images: Iterable[NDArray[Any]]) -> Levels | None:
    """One black and white for a data set, so that a dim image stays dim. None if all are uint8 or in 0..1.

    >>> dim, bright = np.arange(200, dtype=np.uint16), np.arange(4000, dtype=np.uint16)
    >>> shared_levels([dim[np.newaxis], bright[np.newaxis]])
    Levels(black=0, white=4095)
    """
    found: set[Levels] = set()
    usage = None
    for image in images:
        levels, stated, no_data, *_ = facts_of(image)
        if levels and stated:
            found.add(levels)
        elif image.dtype == np.uint16:
            own = reduce(_Usage.merged, _usages([image], no_data))
            usage = usage.merged(own) if usage else own
        elif has_own_units(image):
            found.add(levels_of(image))
    if usage:
        found.add(usage.levels)
    if not found:
        return None
    return Levels(min(black for black, _ in found), max(white for _, white in found))


def decide_levels(
    bands: Iterable[NDArray[Any]], claimed: Levels | None = None, no_data: float | None = None
) -> tuple[Levels, bool]:
    """The levels of an image that comes as bands of rows, and whether they are those it claims."""
    bands = iter(bands)
    first = next(bands)
    usages = _usages(chain([first], bands), no_data)
    if first.dtype == np.float32:
        return reduce(_Usage.merged, usages).of_floats, False
    if claimed == FULL:
        return FULL, True
    usage = next(usages)
    while not usage.is_full and (more := next(usages, None)):
        usage = usage.merged(more)
    if claimed and not usage.is_full and usage.bears_out(claimed):
        return claimed, True
    return usage.levels, False


def as_claimed(image: NDArray[Any], claimed: Levels | None) -> NDArray[Any]:
    """A file's pixels with what the file says of them, unless its values show that to be untrue."""
    if claimed is None or image.dtype != np.uint16:
        return image
    levels, stated = decide_levels([image], claimed, facts_of(image).no_data)
    return redescribed(image, levels=levels, stated=stated)


def software_name(image: NDArray[Any]) -> str | None:
    """For a file's Software field, since no standard field can say that all 16 bits are meant."""
    levels, stated, *_ = facts_of(image)
    if image.dtype == np.int32:
        return LABELS_SOFTWARE
    return "Sfumato, levels {} to {}".format(*levels) if levels and stated else None


def levels_in(software: object) -> Levels | None:
    named = re.fullmatch(r"Sfumato, levels (\d+) to (\d+)", str(software))
    return Levels(int(named[1]), int(named[2])) if named else None


def full_range(image: NDArray[Any]) -> NDArray[Any]:
    """The image in its own type, with black at 0 and white at 255, 65535 or 1. May return its argument.

    >>> full_range(with_levels(np.array([[0, 4095]], np.uint16), (0, 4095))).tolist()
    [[0, 65535]]
    """
    if image.dtype == np.uint8:
        return image
    levels, layout = levels_of(image), facts_of(image).of_layout
    if image.dtype == np.float32:
        return image if levels == UNIT else described(spread(image, levels, np.float32), layout)
    pixels = image if levels == FULL else spread(image, levels, np.uint16)
    return described(pixels, layout._replace(levels=FULL, stated=True))


def spread(image: NDArray[Any], levels: Levels, dtype: type) -> NDArray[Any]:
    """Pixels as uint8, uint16 or float32 from black to white. Those beyond are clipped."""
    black, white = np.float32(levels.black), np.float32(levels.white)
    pixels, scratch = np.ravel(np.asarray(image)), np.empty(min(image.size, _BAND_PIXELS), np.float32)
    result: NDArray[Any] = np.empty(image.size, dtype)
    for rows in _band_slices(pixels):
        shares = scratch[: len(pixels[rows])]
        shares[...] = pixels[rows]
        shares.clip(black, white, out=shares)
        shares -= black
        shares /= white - black
        if dtype != np.float32:
            shares *= np.iinfo(dtype).max
            shares += 0.5
        result[rows] = shares
    return result.reshape(image.shape)


def in_units_of(source: NDArray[Any], before: NDArray[Any], after: NDArray[Any]) -> NDArray[Any]:
    """What a filter made of ``before``, the full range of ``source``, in the source's own numbers."""
    black, white = levels = levels_of(source)
    if levels not in (FULL, UNIT):
        if after.dtype == np.float32:
            numbers = after * np.float32(white - black) + np.float32(black)
        else:
            numbers = np.rint(np.linspace(black, white, _TOP + 1)).astype(np.uint16)[after]
        # A pixel that the filter left alone keeps its number, even beyond white.
        after = np.where(after == before, source, numbers) if after.shape == before.shape else numbers
    return described_like(after, source)


class _Usage(NamedTuple):
    """The values in use. It is found row by row, so it does not depend on how an image is cut in bands."""

    least: Any
    most: Any
    low: Any
    high: Any
    """The extremes that three pixels side by side reach, which leaves out dead and hot pixels."""
    widened: bool
    """Whether every value is an 8-bit one times 257."""
    differences: NDArray[np.intp]
    """How often each difference occurs between pixels that are two apart."""
    signed: bool
    whole: bool = True
    """Whether every value is a whole number."""

    def merged(self, other: "_Usage") -> "_Usage":
        return _Usage(
            min(self.least, other.least),
            max(self.most, other.most),
            min(self.low, other.low),
            max(self.high, other.high),
            self.widened and other.widened,
            self.differences + other.differences,
            self.signed and other.signed,
            self.whole and other.whole,
        )

    @property
    def is_full(self) -> bool:
        """Whether the levels are 0 and 65535, whatever other rows hold."""
        return not self._needs_no_sign and self.high > _TOP // 2 and self.high - self.low > _TOP // 4

    @property
    def _needs_no_sign(self) -> bool:
        return self.signed and self.least >= SIGNED_ZERO

    def bears_out(self, claimed: Levels) -> bool:
        # Some programs record an image's own maximum, which says nothing about white.
        is_maximum = claimed.white == self.most and claimed.white != _depth_for(self.most)
        is_range = 0 <= claimed.black <= claimed.white - 255 and claimed.white <= _TOP
        return is_range and claimed.black <= self.low and self.high <= claimed.white and not is_maximum

    @property
    def levels(self) -> Levels:
        if self._needs_no_sign:  # It then looks as the same numbers do in an unsigned file.
            least, most, low, high = (value - SIGNED_ZERO for value in self[:4])
            black, white = _Usage(least, most, low, high, False, self.differences, False).levels
            return Levels(black + SIGNED_ZERO, min(white + SIGNED_ZERO, _TOP))
        if self.is_full or (self.widened and self.most > 0):
            return FULL
        counts = self.differences.cumsum()
        roughness = int(np.searchsorted(counts, 0.75 * counts[-1]))
        if self.high - self.low > _SPAN_OF_NOISE * max(roughness, 1):
            return self._of_a_picture()
        if 8 * roughness > _depth_for(self.high):  # It is all strong noise or fine texture.
            return _holding(self.least, self.most)
        if self.most > max(2 * self.high, _RANGE_THAT_CALMS_NOISE * roughness, 255):  # Stars or hot pixels.
            return Levels(0, self.most)
        # A blank frame: its faint noise must not be stretched into a picture.
        return Levels(0, _depth_for(max(self.most, _RANGE_THAT_HIDES_NOISE * roughness)))

    @property
    def of_floats(self) -> Levels:
        least, most, low, high = self[:4]
        if least >= -ROUNDING_ERROR and most <= 1 + ROUNDING_ERROR:
            return UNIT
        offset = SIGNED_ZERO if least < 0 else 0
        if self.whole and 0 <= least + offset <= most + offset <= _TOP:  # As the same numbers do in 16 bits.
            least, most, low, high = (int(np.clip(value + offset, 0, _TOP)) for value in self[:4])
            black, white = _Usage(least, most, low, high, False, self.differences, False).levels
            return Levels(black - offset, white - offset)
        if 0 < 2 * (high - low) < most - least:  # Stray pixels must not cost the picture its contrast.
            return Levels(low, high)
        return Levels(least, most) if least < most else Levels(min(least, 0), max(most, 0))

    def _of_a_picture(self) -> Levels:
        (black, white), of_runs = _holding(self.least, self.most), _holding(self.low, self.high)
        width = white - black
        if width > of_runs.white - of_runs.black:  # Stray pixels must not cost the picture its contrast.
            return of_runs
        if black and self.most - self.high > width // 16:  # Hot pixels are at the sensor's white.
            black = min(black, self.most - (width + 1) * 255 // 256)
        return Levels(black, black + width)


def _depth_for(value: int) -> int:
    """The top of the fewest bits, from 8 to 16, that hold the value."""
    return min(max((1 << max(value, 0).bit_length()) - 1, 255), _TOP)


def _holding(low: int, high: int) -> Levels:
    """The fewest bits that hold the span, and an offset only if the values need one."""
    width = _depth_for(high - low)
    if high > width and width.bit_length() % 2 and high <= 2 * width + 1:
        width = 2 * width + 1  # Cameras have 10, 12, 14 or 16 bits, which is likelier than an offset.
    black = 0 if high <= width else min(low, _TOP - width)
    return Levels(black, black + width)


def _band_slices(image: NDArray[Any]) -> Iterator[slice]:
    """Bands that fit the processor's cache."""
    step = max(1, _BAND_PIXELS * len(image) // max(image.size, 1))
    return (slice(top, top + step) for top in range(0, len(image), step))


def _usages(bands: Iterable[NDArray[Any]], no_data: float | None) -> Iterator[_Usage]:
    for band in map(np.atleast_2d, bands):
        for rows in _band_slices(band):
            yield _usage(band[rows], no_data)


def _usage(band: NDArray[Any], no_data: float | None) -> _Usage:
    band, signed = np.asarray(band), facts_of(band).signed
    has_runs = band.shape[1] >= 3
    runs = (np.s_[:, :-2], np.s_[:, 1:-1], np.s_[:, 2:]) if has_runs else (np.s_[:, :],) * 3
    left, middle, right = (band[run] for run in runs)
    darkest, brightest = np.minimum(left, right), np.maximum(left, right)
    columns = np.s_[:, :: max(1, band.shape[1] // _ROUGHNESS_COLUMNS)]
    differences = brightest[columns] - darkest[columns]
    darkest, brightest = (
        np.minimum(darkest, middle, out=darkest),
        np.maximum(brightest, middle, out=brightest),
    )
    if no_data is not None:
        measured = band != no_data
        whole = measured[runs[0]] & measured[runs[1]] & measured[runs[2]]
        darkest, brightest, differences = darkest[whole], brightest[whole], differences[whole[columns]]
        band = band[measured]
    is_float = band.dtype.kind == "f"
    bottom, top = (-np.inf, np.inf) if is_float else (0, _TOP)
    most = band.max(initial=bottom).item()
    steps = differences.clip(0, _ROUGHEST).astype(np.uint16, copy=False)
    return _Usage(
        band.min(initial=top).item(),
        most,
        brightest.min(initial=top).item(),
        darkest.max(initial=bottom).item(),
        not is_float and most % 257 == 0 and np.array_equal(band >> 8, band & 255),
        np.bincount(steps.ravel(), minlength=_ROUGHEST + 1),
        signed,
        not is_float or np.array_equal(band, np.rint(band)),
    )
