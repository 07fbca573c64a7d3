"""Reading ground-truth boundaries, as lines that are one pixel wide."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import PIL.Image
import PIL.ImageOps
from numpy.typing import NDArray

from sfumato.errors import InputError
from sfumato.extras import require
from sfumato.images.arrays import Image
from sfumato.images.finding import ImageFile
from sfumato.images.limits import DEFAULT_MAX_PIXELS
from sfumato_kernels.thinning import thin

Boundaries = NDArray[np.bool_]
"""``[annotators, H, W]``, true on lines that are one pixel wide."""

Lines = NDArray[np.bool_]

_ANY_RANGE = (0, 65535)
# Shares of the strongest stroke's contrast. JPEG's ringing and a scan's grain stay below the second.
_FAINTEST, _FAINTEST_IN_NOISE = 1 / 16, 1 / 3
# Of a picture, the most that may be neither ground nor beside a stroke.
_SHADED_SHARE = 0.25
# No one draws with a brush this wide over this much of a picture, or with this share of its diagonal.
_REGION_WIDTH, _REGION_SHARE, _WIDEST_BRUSH = 12, 0.05, 0.025
# Thinning leaves more than this of a line that only loses its corners.
_LEFT_OF_A_THIN_LINE = 0.6
# A consensus widens each line to a Gaussian, and weighs the annotators' maximum against their mean.
_SPREAD, _RADIUS = 1.2, 4
_ANYONE = 0.4


def is_matlab(file: ImageFile) -> bool:
    """Whether a file of truth is a .mat file, as those of BSDS500 are.

    >>> is_matlab(sfumato.scan_pairs("bsds500")[0].truth[0])
    True
    """
    return file.location.lower().endswith(".mat")


def read_boundaries(
    files: Iterable[ImageFile], shape: tuple[int, ...] | None = None, max_pixels: int = DEFAULT_MAX_PIXELS
) -> Boundaries:
    """All annotators' boundaries in BSDS .mat files or images. ``shape`` is that of their image.

    The result is boolean, ``[annotators, H, W]``.

    >>> boundaries = read_boundaries(sfumato.scan_pairs("bsds500")[0].truth)
    >>> boundaries.ndim, boundaries.dtype
    (3, dtype('bool'))
    """
    annotators: list[NDArray[np.bool_]] = []
    for file in files:
        annotations = _from_matlab(file) if is_matlab(file) else [_from_image(file, max_pixels)]
        for annotation in annotations:
            shape = shape or annotation.shape
            if annotation.shape[:2] != shape[:2]:
                raise InputError(f"{file.path} is {_size(annotation.shape)}, but its image is {_size(shape)}")
            try:
                annotators.append(
                    marked_lines(annotation != 0) if is_matlab(file) else drawn_lines(annotation)
                )
            except InputError as error:
                raise InputError(f"{file.path}: {error}") from None
    return np.array(annotators, order="C")


def as_boundaries(truth: Any) -> Boundaries:
    """The boundaries of one annotator or several. Thin boolean lines are taken as they are."""
    try:
        annotators = np.asarray(truth)
    except ValueError:
        raise InputError("the annotators' boundaries differ in size") from None
    annotators = annotators[None] if annotators.ndim == 2 else annotators
    if annotators.ndim != 3 or annotators.dtype.kind not in "buif" or not annotators.size:
        raise InputError(
            f"boundaries are [H, W] or [annotators, H, W], not {annotators.dtype} of shape {annotators.shape}"
        )
    if annotators.dtype.kind == "f" and not np.isfinite(annotators).all():
        raise InputError("the boundaries hold NaN or infinity")
    lines_of = marked_lines if annotators.dtype == np.bool_ else drawn_lines
    return np.array([lines_of(annotator) for annotator in annotators], order="C")


def drawn_lines(annotation: NDArray[Any]) -> Lines:
    """The middles of the strokes of any colours on a plain ground: 0/1, white on black, black on white."""
    samples = np.atleast_3d(annotation).astype(np.float32)
    contrast = np.abs(samples - np.median(samples, axis=(0, 1))).max(axis=2)
    strongest = contrast.max()
    marked = contrast > _FAINTEST * strongest
    is_noisy = np.count_nonzero(contrast) > 1.5 * np.count_nonzero(marked)
    floor = (_FAINTEST_IN_NOISE if is_noisy else _FAINTEST) * strongest
    # Each stroke is cut at half its own height, so a pale one is kept and a soft rim is not.
    strokes = (contrast > floor) & (2 * contrast >= dilated(dilated(contrast)))
    if marked.mean() > 0.5 or (marked & ~dilated(strokes)).mean() > _SHADED_SHARE:
        raise InputError("it is not strokes on a plain ground; save them by themselves")
    return _middles(strokes)


def marked_lines(marks: Lines) -> Lines:
    """Lines that a program marked. Thin ones are kept exactly, as the benchmark keeps them."""
    strokes = ~marks if np.count_nonzero(marks) > marks.size / 2 else marks
    middles = _middles(strokes)
    is_thin = np.count_nonzero(middles) >= _LEFT_OF_A_THIN_LINE * np.count_nonzero(strokes)
    return strokes if is_thin else middles


def dilated(pixels: NDArray[Any]) -> NDArray[Any]:
    """The greatest value in each 3x3 window, over the last two axes."""
    for _ in range(2):
        grown = pixels.copy(order="K")
        np.maximum(grown[..., 1:], pixels[..., :-1], out=grown[..., 1:])
        np.maximum(grown[..., :-1], pixels[..., 1:], out=grown[..., :-1])
        pixels = grown.swapaxes(-1, -2)
    return pixels


def _middles(strokes: Lines) -> Lines:
    lines = strokes.copy(order="C")
    thin(lines.view(np.uint8))
    drawn = np.count_nonzero(strokes)
    width = drawn / (np.count_nonzero(lines) or 1)
    if width > _REGION_WIDTH and (
        drawn > _REGION_SHARE * lines.size or width > _WIDEST_BRUSH * np.hypot(*lines.shape)
    ):
        raise InputError("it shows filled regions, not boundaries; give their outlines")
    return lines


def _from_image(file: ImageFile, max_pixels: int) -> Image:
    try:
        annotation = file.read(max_pixels=max_pixels)
    except InputError:  # Floats and wide integers need a range, and any will do for finding strokes.
        return file.read(_ANY_RANGE, max_pixels)
    # Reading composites on white, where white strokes would vanish.
    with suppress(OSError, PIL.Image.DecompressionBombError), PIL.Image.open(file.location) as picture:
        if picture.has_transparency_data:
            picture.seek(file.page or 0)
            opacity = np.asarray(PIL.ImageOps.exif_transpose(picture).convert("RGBA").getchannel("A"))
            if np.count_nonzero(opacity) < opacity.size / 2:
                return opacity
    return annotation


def _from_matlab(file: ImageFile) -> list[NDArray[Any]]:
    matlab = require("scipy.io", "analysis", "Reading .mat files")
    try:
        content = matlab.loadmat(file.location, variable_names=["groundTruth"], simplify_cells=True)
    except NotImplementedError:
        raise InputError(f"{file.path} is in MATLAB's 7.3 format; save it again with -v7") from None
    except Exception as error:  # The parser raises all sorts on damaged files.
        raise InputError(f"{file.path}: truncated, damaged or not a .mat file ({error})") from error
    cells = content.get("groundTruth", [])
    annotations = [
        annotator.get("Boundaries") if isinstance(annotator, dict) else None
        for annotator in (cells if isinstance(cells, list) else [cells])
    ]
    if not annotations or not all(
        isinstance(annotation, np.ndarray) and annotation.ndim == 2 and annotation.dtype.kind in "buif"
        for annotation in annotations
    ):
        raise InputError(f"{file.path} lacks BSDS's groundTruth{{i}}.Boundaries, one 2-D array an annotator")
    return [np.asarray(annotation) for annotation in annotations]


def _size(shape: tuple[int, ...]) -> str:
    return f"{shape[1]}x{shape[0]}"


def consensus(annotators: Boundaries) -> NDArray[np.float32]:
    """A ridge along each boundary, in 0..1, as high as a detection there is worth.

    Recall grows with the share of annotators who drew a line nearby, and precision if anyone did.

    >>> consensus(np.eye(3, dtype=bool)[np.newaxis])[0].round(1)
    array([1. , 0.7, 0.5], dtype=float32)
    """
    total, anyone = np.zeros((2, *annotators.shape[1:]), np.float32)
    for lines in annotators:
        ridge = _widened(_widened(lines.astype(np.float32)).T).T
        total += ridge
        np.maximum(anyone, ridge, out=anyone)
    blend: NDArray[np.float32] = (1 - _ANYONE) * total / len(annotators) + _ANYONE * anyone
    return blend


def _widened(values: NDArray[np.float32]) -> NDArray[np.float32]:
    """Along both axes in turn, this gives a Gaussian of the distance to the nearest line."""
    result = values.copy()
    for shift in range(1, _RADIUS + 1):
        faded = values * np.float32(np.exp(-0.5 * (shift / _SPREAD) ** 2))
        np.maximum(result[shift:], faded[:-shift], out=result[shift:])
        np.maximum(result[:-shift], faded[shift:], out=result[:-shift])
    return result
