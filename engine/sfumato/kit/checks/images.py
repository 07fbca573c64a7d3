"""Checks of detectors, and of steps that take one image at a time."""

import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sfumato.contracts.detector import Detector
from sfumato.contracts.step import ImageStep
from sfumato.export.detector import detector_probes, verified_detector_graph
from sfumato.graphs.graph import Graph
from sfumato.images.arrays import as_image, is_labels
from sfumato.images.convert import to_float, to_grey
from sfumato.images.reading import read_image
from sfumato.images.writing import write_image
from sfumato.kit.checks.calls import Refused, demand_alike, described, input_count, result_of
from sfumato.kit.checks.check import (
    NAME,
    DoesNotApply,
    Subject,
    check,
    demand,
    in_black_and_white,
    in_each_form,
    in_each_type,
    sample,
)
from sfumato.runtime.graph import OnnxGraph, OnnxImage
from sfumato.runtime.verified import image_graph, verify

_ODD_SIZES = [(1, 1), (1, 9), (9, 1), (2, 2), (3, 3), (4, 3), (3, 4), (17, 33), (131, 5)]
_TWO_LEVELS = 2.01 / 255
_BETWEEN_TYPES = 0.02
_WRAPPED_ROUND = 0.2


@check(
    "Take [H, W] and [H, W, 3] in uint8, uint16 and float32, or else raise sfumato.InputError. Return one of "
    "those from apply, with floats in 0..1, and a dict from row.",
    basic=True,
)
def output(subject: Subject) -> None:
    """Its result has the right shape and range for grey and colour, noisy and flat, of every type"""
    plugin, picture = subject.create(), sample()
    try:
        result_of(plugin, picture)
    except Refused:
        subject.refuses_colour = True
        result_of(plugin, picture := subject.sample())
    extremes = [np.zeros_like(picture), np.full_like(picture, 255), in_black_and_white(picture)]
    for image in in_each_form(picture) + extremes:
        with suppress(Refused), np.errstate(all="ignore"):
            result_of(plugin, image)


detector_output = output._replace(
    fix="Return [H, W] in 0..1: clip it, and guard divisions. detect gets [H, W] in 0..1, and [H, W, 3] only "
    "for a colour image with colour = True."
)


@check("Mind the scale: detect gets grey in 0..1, a formula's pixel is in 0..255, and both must give 0..1.")
def response(subject: Subject) -> None:
    """Its map is not the same everywhere"""
    detector, picture = subject.create(), sample(90, 134)
    stark = in_black_and_white(to_grey(picture)).clip(10, 245)
    maps = (result_of(detector, image) for image in (picture, stark))
    demand(any(map(np.ptp, maps)), "it gives one value at every pixel, even of strong edges")


@check("Pad the image, as with np.pad(mode='edge'). A step may instead raise sfumato.InputError.")
def sizes(subject: Subject) -> None:
    """It takes images down to one pixel, and of odd sizes"""
    plugin = subject.create()
    for size in _ODD_SIZES:
        for image in (picture := sample(*size), to_grey(picture)):
            with suppress(Refused):
                result_of(plugin, image)


@check("Do not write to the image. In Cython, declare it const: const float[:, ::1] image.")
def layouts(subject: Subject) -> None:
    """Read-only, strided and Fortran arrays give the same result"""
    plugin = subject.create()
    for image in in_each_form(sample()):
        with suppress(Refused):
            expected, locked = result_of(plugin, image.copy()).copy(), image.copy()
            locked.flags.writeable = False
            strided = np.repeat(image[::-1], 2, axis=1)[::-1, ::2]
            for how, view in {"read-only": locked, "strided": strided, "Fortran": image.copy("F")}.items():
                demand_alike(result_of(plugin, as_image(view)), expected, f"for a {how} array")


@check("Work on a copy: write image = image * 2 in place of image *= 2.")
def inputs(subject: Subject) -> None:
    """It leaves its input unchanged"""
    plugin = subject.create()
    for image in in_each_form(sample()):
        with suppress(Refused):
            result_of(plugin, given := image.copy())
            demand(np.array_equal(given, image), f"it wrote to {described(image)}")


@check("Draw from np.random.default_rng(self.seed), fill all of a new array, and keep nothing between calls.")
def determinism(subject: Subject) -> None:
    """The same image gives the same result, whatever came before"""
    first, second = subject.create(), subject.create()
    held = result_of(first, subject.sample())
    expected = held.copy()
    for plugin in (first, second):
        result_of(plugin, subject.sample(seed=1) // 2)
    demand_alike(held, expected, "once the next image is done")
    demand_alike(result_of(first, subject.sample()), expected, "on a second call")
    demand_alike(result_of(second, subject.sample()), expected, "after another image")


@check("Keep scratch arrays in local variables, not on self, and let each band read beyond its own rows.")
def threads(subject: Subject) -> None:
    """Threads can share it, and their number does not change the result"""
    plugin, images = subject.create(), [subject.sample(seed=seed) for seed in range(4)]
    expected = [result_of(plugin, image).copy() for image in images]
    demand_alike(result_of(plugin, images[0], threads=3), expected[0], "with threads=3")
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)  # Or else each short call would end before the next began.
    try:
        with ThreadPoolExecutor(len(images)) as pool:
            results = list(pool.map(partial(result_of, subject.create()), [i.copy() for i in images * 4]))
    finally:
        sys.setswitchinterval(interval)
    for found, wanted in zip(results, expected * 4, strict=True):
        demand_alike(found, wanted, "called from four threads at once")


@check("White depends on the image, and whole numbers wrap round: work on sfumato.to_float(image), and clip.")
def dtypes(subject: Subject) -> None:
    """One picture gives about the same result as uint8, uint16 and float32"""
    plugin, picture = subject.create(), sample()
    cases = [(picture, _BETWEEN_TYPES), (to_grey(picture), _BETWEEN_TYPES)]
    if not isinstance(plugin, Detector):
        cases.append((in_black_and_white(to_grey(picture)), _WRAPPED_ROUND))
    for source, tolerance in cases:
        eight_bit, *others = in_each_type(source)
        with suppress(Refused):
            expected = _shares(result_of(plugin, eight_bit.copy()))
            for image in others:
                difference = _regional_difference(_shares(result_of(plugin, image)), expected)
                fault = f"{described(image)} gives a result {difference:.2g} from uint8's, on average"
                demand(difference <= tolerance, fault)
            if isinstance(plugin, Detector):
                rounded = result_of(plugin, eight_bit, eight_bit=True)
                demand_alike(rounded, expected, "written into a uint8 array", _TWO_LEVELS)


def _shares(result: NDArray[Any]) -> NDArray[Any]:
    """In 0..1. Labels count as the mask of their objects."""
    return (np.asarray(result) > 0).astype(np.float32) if is_labels(result) else to_float(result)


def _regional_difference(found: NDArray[Any], expected: NDArray[Any]) -> float:
    """Between the means of nine regions, since rounding may flip single pixels and noise is drawn afresh."""
    regions = (r for band in np.array_split(found - expected, 3) for r in np.array_split(band, 3, axis=1))
    return float(np.mean([abs(region.mean()) for region in regions if region.size]))


@check("A graph makes the plugin from its parameters alone, and hands it read-only images in bands of rows.")
def graph(subject: Subject) -> None:
    """It runs by name in a graph, with the same result"""
    plugin, pipeline = subject.create(), Graph(engine=subject.engine)
    write_image(subject.folder / "images" / NAME, subject.sample())
    images = pipeline.add("images", subject.engine.name_for("reader"), path=subject.folder / "images")
    pipeline.add("plugin", subject.name, *[images] * input_count(plugin), **subject.parameters)
    if gives_images := isinstance(plugin, Detector | ImageStep):
        pipeline.add("save", subject.engine.name_for("writer"), "plugin", path=subject.folder / "result.tif")
    run = pipeline.run(cache=subject.folder / "cache", tile_pixels=2000)
    demand(run.ok, "; ".join(failure.cause for failure in run.failures))
    if gives_images:
        found = read_image(subject.folder / "result.tif")
        demand_alike(found, result_of(plugin, subject.sample()), "in a graph", _TWO_LEVELS)


@check("Make to_onnx do the same sums, borders and rounding included, or delete it.")
def onnx(subject: Subject) -> None:
    """Its ONNX form gives the same result"""
    plugin = subject.create()
    if type(plugin).to_onnx in (Detector.to_onnx, ImageStep.to_onnx):
        raise DoesNotApply("it has no to_onnx, so it cannot be exported")
    if isinstance(plugin, Detector):
        if exports := plugin.to_onnx(*image_graph()) is not None:
            verified_detector_graph(plugin, subject.name)
    else:
        exports = max(_step_exports(plugin, subject.name, form) for form in ("colour", "grey", "float"))
    if not exports:
        raise DoesNotApply("it has no ONNX form with these parameters")


def _step_exports(step: ImageStep, name: str, form: str) -> bool:
    """A step may come first in a chain, after a conversion to grey, or after a detector."""
    graph, rgb = image_graph()
    if (result := step.to_onnx(graph, _onnx_input(graph, rgb, form))) is None:
        return False
    graph.output("result", result.unit(graph), np.float32, None)

    def source(batch: NDArray[Any]) -> NDArray[Any]:
        images = [image if form == "colour" else to_grey(image) for image in batch]
        return np.stack([to_float(result_of(step, to_float(i) if form == "float" else i)) for i in images])

    verify(graph, source, detector_probes(), name)
    return True


def _onnx_input(graph: OnnxGraph, rgb: str, form: str) -> OnnxImage:
    colour = OnnxImage(graph.cast(rgb, np.float32), channels=3, eight_bit=True)
    if form == "float":
        return OnnxImage.of_plane(graph, colour.grey(graph).unit(graph), eight_bit=False)
    return colour if form == "colour" else colour.grey(graph)
