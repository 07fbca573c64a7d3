"""Reading masks. A pixel becomes one integer: a level as it is stored, a colour, or transparency."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sfumato.datasets.dataset import Dataset, LoadOptions, Shape
from sfumato.errors import InputError
from sfumato.images.facts import stored_numbers
from sfumato.images.finding import ImageFile
from sfumato.images.limits import DEFAULT_MAX_PIXELS
from sfumato.images.reading import opened
from sfumato.progress import tracked

Values = NDArray[np.int32]

COLOUR = 1 << 30
"""Set in the value of a colour, above its 24 bits. A grey is its level."""
CLEAR = COLOUR + (1 << 24)
"""The value of a transparent pixel."""
# Of each file, only the commonest values are noted, or a photograph would bring a million.
_MOST_VALUES = 1024
_MOST_LISTED = 12


class Mask(NamedTuple):
    values: Values
    inexact: bool = False
    """Whether it is a JPEG or holds fractions, so that its values cannot be class numbers."""
    palette: dict[int, int] | None = None
    """The value of each index in use."""


class MaskContents(NamedTuple):
    values: frozenset[int]
    flat: frozenset[int]
    """The values that fill a 3x3 square somewhere, as a soft border's do not."""
    inexact: bool
    palette: dict[int, int] | None
    midtones: float
    """The share of its pixels in the middle half of its range."""


@dataclass
class MaskSurvey:
    """Which values a set of masks holds."""

    files: dict[str, MaskContents] = field(default_factory=dict)
    values: set[int] = field(default_factory=set)
    flat: set[int] = field(default_factory=set)
    unreadable: list[str] = field(default_factory=list)
    """A line for each file that could not be read."""

    def add(self, name: str, mask: Mask) -> None:
        found, lengths = runs(mask.values)
        values, flat = _commonest(found), _flat_values(mask.values)
        highest = int(found.max())
        midtones = lengths[(found > highest / 4) & (found < 3 * highest / 4)].sum() / mask.values.size
        self.files[name] = MaskContents(values | flat, flat, mask.inexact, mask.palette, midtones)
        self.values |= values | flat
        self.flat |= flat

    @property
    def inexact(self) -> bool:
        return any(file.inexact for file in self.files.values())

    def file_with(self, value: int) -> str:
        return next(name for name, file in self.files.items() if value in file.values)

    def __str__(self) -> str:
        return listed(self.values)


def survey_masks(
    files: Iterable[ImageFile], max_pixels: int = DEFAULT_MAX_PIXELS, progress: bool = False
) -> MaskSurvey:
    survey = MaskSurvey()
    for file in tracked(list(files), progress, "reading", "mask"):
        name = f"{file.location}, page {file.page}" if file.page else file.location
        try:
            survey.add(name, read_mask(file, max_pixels))
        except InputError as error:
            survey.unreadable.append(str(error))
    return survey


def survey_truth(dataset: Dataset) -> MaskSurvey:
    """Which values a data set's masks hold.

    >>> survey_truth(Dataset.of([np.zeros((1, 2), np.uint8)], [[[0, 7]]])).values
    {0, 7}
    """
    in_files = [pair.truth[0] for pair in dataset if _is_in_files(pair.truth)]
    survey = survey_masks(in_files, dataset.options.max_pixels, dataset.options.progress)
    for pair in dataset:
        if not _is_in_files(pair.truth):
            survey.add(pair.name, as_mask(pair.truth))
    return survey


def mask_of(truth: Any, shape: Shape | None, options: LoadOptions) -> Values:
    """A ``read_truth`` for masks, which are the one file of a pair or else arrays.

    >>> mask_of([[False, True]], (1, 2), LoadOptions()).shape
    (1, 2)
    """
    return load_mask(truth, shape, options).values


def load_mask(truth: Any, shape: Shape | None, options: LoadOptions) -> Mask:
    mask = read_mask(truth[0], options.max_pixels) if _is_in_files(truth) else as_mask(truth)
    if shape and mask.values.shape != shape[:2]:
        height, width = mask.values.shape
        problem = f"{name_of_mask(truth)} is {width}x{height}, but its image is {shape[1]}x{shape[0]}"
        if (width, height) == shape[:2]:
            problem += "; one of them may be turned by an EXIF tag that the other lacks"
        raise InputError(problem)
    return mask


def name_of_mask(truth: Any) -> str:
    return str(truth[0].path) if _is_in_files(truth) else "a mask"


def _is_in_files(truth: Any) -> bool:
    return isinstance(truth, tuple) and isinstance(truth[0], ImageFile)


def read_mask(file: ImageFile, max_pixels: int = DEFAULT_MAX_PIXELS) -> Mask:
    """Unlike a picture, a mask is not scaled and not composited on white."""
    if type(file) is not ImageFile:  # a step's output, or another reader's
        return as_mask(file.read())
    with opened(file.path) as reader:
        stored, page = getattr(reader, "stored", None), file.page or 0
        samples, palette = stored(page, max_pixels) if stored else (reader.read(page, None, max_pixels), None)
    if palette is None:
        mask = as_mask(samples)
        return mask._replace(inexact=mask.inexact or file.path.suffix.lower() in (".jpg", ".jpeg"))
    if not palette[:, :3].any() and palette[:, 3].all():  # a palette that was never filled in
        return Mask(samples.astype(np.int32))
    used, colours = np.unique(runs(samples)[0]), np.zeros(len(palette), np.int32)
    colours[used] = as_mask(palette[np.newaxis, used, :3]).values[0]
    if palette[used, 3].min() < 255:
        colours[samples[_transparent(palette[:, 3][samples])]] = CLEAR
    return Mask(colours[samples], palette=dict(zip(used.tolist(), colours[used].tolist(), strict=True)))


def as_mask(array: Any) -> Mask:
    """From ``[H, W]`` or ``[H, W, C]`` samples: grey, grey and alpha, RGB or RGBA."""
    samples = stored_numbers(array)
    samples = samples[..., np.newaxis] if samples.ndim == 2 else samples
    if samples.ndim != 3 or samples.shape[2] > 4 or samples.dtype.kind not in "buif" or not samples.size:
        raise InputError(
            f"a mask is [H, W] or [H, W, C] numbers, not {samples.dtype} of shape {samples.shape}"
        )
    channels = samples.shape[2]
    colour, inexact = _whole_numbers(samples[..., : 1 if channels < 3 else 3])
    values = colour[..., 0].astype(np.int32)
    if channels >= 3 and (tinted := (values != colour[..., 1]) | (values != colour[..., 2])).any():
        if colour.max() > 255:
            colour = colour >> 8
            values >>= 8
        values = np.where(
            tinted, COLOUR | values << 16 | colour[..., 1] * np.int32(256) | colour[..., 2], values
        )
    if channels in (2, 4):
        values[_transparent(np.ascontiguousarray(samples[..., -1]))] = CLEAR
    return Mask(values.astype(np.int32, copy=False), inexact)


def _transparent(alpha: NDArray[Any]) -> NDArray[np.bool_]:
    """What is at most half as opaque as the most opaque, unless it is a region that was painted faintly."""
    clear: NDArray[np.bool_] = alpha <= alpha.max() / 2
    if alpha.min() == 0 and alpha[clear].any():
        clear &= ~np.isin(alpha, list(_flat_values(alpha) - {0}))
    return clear


def _whole_numbers(samples: NDArray[Any]) -> tuple[NDArray[Any], bool]:
    """The samples as integers, and whether they had to be rounded."""
    if samples.dtype.kind == "b":
        return np.where(samples, np.uint8(255), np.uint8(0)), False
    if samples.dtype in (np.uint8, np.uint16):
        return samples, False
    low, high = float(samples.min()), float(samples.max())
    if -COLOUR < low <= high < COLOUR and (samples == (whole := samples.astype(np.int32))).all():
        return whole, False
    if 0 <= low <= high <= 255:
        return np.rint(samples * (255 if high <= 1 else 1)).astype(np.uint8), True
    raise InputError(
        f"its values run from {low:g} to {high:g}; a mask holds class numbers, or shares in 0..1"
    )


def _flat_values(values: NDArray[Any]) -> frozenset[int]:
    middles = values[:, 1:-1]
    across = (middles == values[:, :-2]) & (middles == values[:, 2:])
    down = (middles[1:-1] == middles[:-2]) & (middles[1:-1] == middles[2:])
    centres = middles[1:-1][across[:-2] & across[1:-1] & across[2:] & down]
    return _commonest(runs(centres)[0]) if centres.size else frozenset()


def _commonest(values: NDArray[Any]) -> frozenset[int]:
    distinct, counts = np.unique(values, return_counts=True)
    return frozenset(distinct[np.argsort(-counts)[:_MOST_VALUES]].tolist())


def runs(values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """The value and length of each stretch of equal pixels. A mask has few, so work on them is quick."""
    flat = values.ravel()
    starts = np.r_[0, np.flatnonzero(flat[1:] != flat[:-1]) + 1]
    return flat[starts], np.diff(starts, append=flat.size)


def interior(values: np.ndarray) -> np.ndarray:
    """Whether each pixel equals its four neighbours."""
    same = np.ones(values.shape, bool)
    for flags, view in (same, values), (same.T, values.T):
        equal = view[1:] == view[:-1]
        flags[1:] &= equal
        flags[:-1] &= equal
    return same


def as_points(values: Any) -> NDArray[np.float32]:
    """``[..., 3]``: red, green and blue, or a level three times. Transparency is far from everything."""
    values = np.asarray(values, np.int32)[..., np.newaxis]
    points = np.where(values >= COLOUR, values >> np.array([16, 8, 0]) & 255, values)
    return np.where(values == CLEAR, -1e6, points).astype(np.float32)


def colour_value(red: int, green: int, blue: int) -> int:
    return red if red == green == blue else COLOUR | red << 16 | green << 8 | blue


def is_colour(value: int) -> bool:
    return COLOUR <= value < CLEAR


def spelled(value: int) -> str:
    if value == CLEAR:
        return "transparent"
    return f"#{value - COLOUR:06x}" if is_colour(value) else str(value)


def listed(values: Iterable[int]) -> str:
    ordered = sorted(values)
    if len(ordered) > _MOST_LISTED:
        return f"{len(ordered):,} values from {spelled(ordered[0])} to {spelled(ordered[-1])}"
    return ", ".join(map(spelled, ordered))
