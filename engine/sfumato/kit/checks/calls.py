"""One way to run any per-image plugin, and to compare what it gives."""

import io
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sfumato.contracts.applying import EVERYTHING, by_output
from sfumato.contracts.component import Component
from sfumato.contracts.detector import Detector, Statistics
from sfumato.contracts.signatures import signature_of
from sfumato.contracts.step import RowStep, Writer
from sfumato.errors import InputError
from sfumato.execution.sinks import stored_rows
from sfumato.images.arrays import Image, as_image, as_ranged, as_result, is_labels, named
from sfumato.images.convert import to_float, to_uint8
from sfumato.images.levels import has_own_units, levels_of
from sfumato.kit.checks.check import NAME, Broken, CannotRun, demand


class Refused(CannotRun):
    """A step may turn down an image with ``InputError``. A detector may not."""


def described(image: Image) -> str:
    return (
        f"a {image.shape[1]}x{image.shape[0]} {'colour' if image.ndim == 3 else 'grey'} {image.dtype} image"
    )


def input_count(plugin: Component) -> int:
    return sum(port.required for port in signature_of(type(plugin)).ports)


def result_of(
    plugin: Any, image: Image, threads: int = 1, statistics: Statistics | None = None, eight_bit: bool = False
) -> NDArray[Any]:
    """An image, or the bytes of a row or a file. Unlike the engine, it uses threads on small images too."""
    try:
        if isinstance(plugin, Detector):
            return _edges(plugin, image, threads, statistics, eight_bit)
        if isinstance(plugin, Writer):
            plugin.write(file := io.BytesIO(), image)
            demand(
                file.getvalue() and plugin.suffix.startswith("."), "it needs bytes, and a suffix with its dot"
            )
            return np.frombuffer(file.getvalue(), np.uint8)
        return _of_step(plugin, image, threads, statistics)
    except Exception as error:
        if isinstance(error, InputError) and not isinstance(plugin, Detector):
            raise Refused(f"it refuses {described(image)}: {error}") from None
        others = " and a uint8 one" if input_count(plugin) > 1 else ""
        error.add_note(f"on {described(image)}{others}")
        raise


def _edges(
    detector: Detector, image: Image, threads: int, statistics: Statistics | None, eight_bit: bool
) -> NDArray[Any]:
    shape = image.shape[:2]
    edges = np.full(shape, 127, np.uint8) if eight_bit else np.full(shape, np.nan, np.float32)
    detector.detect_into(image, edges, threads, statistics)
    demand(not np.isnan(edges).any(), "it left pixels unwritten, or NaN")
    demand(eight_bit or 0 <= edges.min() <= edges.max() <= 1, f"it gave {edges.min()} to {edges.max()}")
    return edges


def _of_step(step: Any, image: Image, threads: int, statistics: Statistics | None) -> NDArray[Any]:
    # Further inputs stay uint8, since they may hold class numbers.
    plugin: type = type(step)
    wanted, images = signature_of(plugin).extras, [image, *[to_uint8(image)] * (input_count(step) - 1)]
    if statistics is None and "statistics" in wanted:
        statistics = step.measure(image, EVERYTHING, threads)
    offered = {"name": NAME, "threads": threads, "statistics": statistics, "missing_pixels": None}
    extras = {name: offered[name] for name in wanted}
    if isinstance(step, RowStep):
        return np.frombuffer(stored_rows(step, step.row(*images, **extras)), np.uint8)
    results = list(map(_checked, by_output(step, step.apply(*images, **extras)).values()))
    if len(results) == 1:
        return results[0]
    # As channels of one picture, several outputs are compared pixel by pixel.
    planes = [np.atleast_3d(one.astype(np.float32) if is_labels(one) else to_float(one)) for one in results]
    if len({plane.shape[:2] for plane in planes}) > 1:
        return np.frombuffer(b"".join(one.tobytes() for one in results), np.uint8)
    return _checked(np.concatenate([np.asarray(plane) for plane in planes], axis=2))


def _checked(result: Any) -> Image:
    try:
        return as_ranged(as_image(named(as_result(result))))  # The samples fill their type's range.
    except InputError as error:
        # The rest of its message is advice for the owner of a file.
        raise Broken(f"apply did not return an image: {str(error).partition(';')[0]}") from None


def demand_alike(found: NDArray[Any], expected: NDArray[Any], how: str, tolerance: float = 0) -> None:
    """``tolerance`` is a share of the way from black to white."""
    demand(found.shape == expected.shape, f"{how}, the result has shape {found.shape}, not {expected.shape}")
    if is_labels(found):
        demand(np.array_equal(found, expected), f"{how}, the labels differ")
        return
    if has_own_units(expected) and found.dtype == expected.dtype:  # A tile's levels are not the whole's.
        black, white = levels_of(expected)
        difference = np.abs(found - expected).max() / (white - black)
    else:
        difference = np.abs(to_float(found) - to_float(expected)).max()
    demand(difference <= tolerance, f"{how}, the result differs by up to {difference:.2g}")
