"""Calling an image step on images as they were read, of any levels and with any pixels missing."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sfumato.contracts.signatures import signature_of
from sfumato.contracts.step import ImageStep, outputs_of
from sfumato.contracts.tileable import Statistics
from sfumato.errors import InputError, PluginError
from sfumato.images.arrays import Image, as_result, named
from sfumato.images.channels import RGB
from sfumato.images.facts import Facts, described_like, facts_of, redescribed
from sfumato.images.levels import FULL, in_units_of, with_levels
from sfumato.images.no_data import emptied, missing_pixels

EVERYTHING = (slice(None), slice(None))


def apply_step(
    step: ImageStep,
    images: list[Image],
    name: str = "",
    threads: int = 1,
    statistics: Statistics | None = None,
) -> dict[str, Image]:
    """Its images by name, which is "" if it has no ``outputs``. ``statistics`` are given for one tile."""
    wanted = signature_of(type(step)).extras
    first, *others = map(with_levels, images)
    missing = missing_pixels(first)
    seen = step.as_seen(first, missing)
    if statistics is None and "statistics" in wanted:
        statistics = step.measure(seen, EVERYTHING, threads)
    offered = {"name": name, "threads": threads, "statistics": statistics, "missing_pixels": missing}
    result = step.apply(seen, *others, **{extra: offered[extra] for extra in wanted})
    return {
        output: _finished(step, one, first, seen, missing) for output, one in by_output(step, result).items()
    }


def by_output(step: ImageStep, result: Any) -> Mapping[str, Any]:
    """What ``apply`` returned, checked against the step's ``outputs``."""
    outputs = outputs_of(step)
    if outputs is not None and not outputs:
        return {"": result}
    if not isinstance(result, Mapping) or not result or (outputs and set(outputs) != set(result)):
        given = f"{list(result)}" if isinstance(result, Mapping) else type(result).__name__
        wanted = f"the images {list(outputs)}" if outputs else "images"
        raise PluginError(f"{type(step).__name__} must return a dict of {wanted}, not {given}")
    return result


def _finished(
    step: ImageStep, result: Any, first: Image, seen: Image, missing: NDArray[np.bool_] | None
) -> Image:
    try:
        result = as_result(result)
    except InputError as error:
        raise PluginError(f"{type(step).__name__}.apply did not return an image: {error}") from None
    own = facts_of(result)
    if step.needs_full_range and result.dtype == seen.dtype != np.uint8:
        result = in_units_of(first, seen, result)
    elif result.dtype == np.uint16 and facts_of(first).levels == FULL and not own.levels:
        result = described_like(result, first)  # A picture that a step has darkened stays dark.
    result = _laid_out_like(first, step, result, own)
    return result if missing is None else _emptied(step, result, missing)


def _laid_out_like(image: Image, step: ImageStep, result: Image, own: Facts) -> Image:
    """The result with the image's names and pixel size, unless the step gave it its ``own``."""
    before, names, size = facts_of(image), own.channels, own.pixel_size
    if names is None and result.shape[2:] == image.shape[2:]:
        names = before.channels
    if (
        before.pixel_size
        and size in (None, before.pixel_size)
        and (window := step.window(*image.shape[1::-1]))
    ):
        _, _, width, height, across, down = window
        if result.shape[:2] == (down, across):
            size = before.pixel_size.scaled(width / across, height / down)
    return named(redescribed(result, channels=None if names == RGB else names, pixel_size=size))


def _emptied(step: ImageStep, result: Image, missing: NDArray[np.bool_]) -> Image:
    if (window := step.window(*missing.shape[::-1])) is None:
        return emptied(result, np.asarray(step.apply(missing.view(np.uint8) * np.uint8(255))) > 0)
    left, top, width, height, across, down = window
    if result.shape[:2] != (down, across):  # It does not say where its pixels lie.
        return result
    rows = top + ((np.arange(down) + 0.5) * height / down).astype(int)
    columns = left + ((np.arange(across) + 0.5) * width / across).astype(int)
    return emptied(result, missing.take(rows, axis=0, mode="clip").take(columns, axis=1, mode="clip"))
