"""Rules on one image: on its pixels, or on the objects in it."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from sfumato.designer import inspection
from sfumato.designer.frames import OUTLINE, Frame, Window, of_firing
from sfumato.designer.inspection import GAPS, Rows
from sfumato.detection.fuzzy_step import FuzzyStep
from sfumato.detection.pixel_rules import check_pixel, explained
from sfumato.detection.plane_rules import Channels, Layout, as_read
from sfumato.detection.response import MAX_CLASS, Response
from sfumato.errors import UsageError
from sfumato.formulas.formula import Value, substitute, varying
from sfumato.formulas.program import RowProgram
from sfumato.fuzzy.inference import Inference
from sfumato.fuzzy.system import FuzzySystem
from sfumato.images.arrays import Image
from sfumato.images.channels import channel_count
from sfumato.images.no_data import missing_pixels
from sfumato.images.overlays import to_picture
from sfumato.objects.finding import find_objects
from sfumato.objects.measuring import ObjectMeasurer, measure_objects
from sfumato.tables import Table
from sfumato.threads import thread_count

T = TypeVar("T")
# For fewer, finding out whether float32 will do takes longer than it saves.
_FEW_PIXELS = 500_000


class Picture:
    """An image, with what has been worked out from it that an edit of terms or rules does not change."""

    def __init__(self, image: Image) -> None:
        self.image = image
        self._known: dict[str, OrderedDict[Hashable, Any]] = {}
        self._lock = threading.RLock()

    def kept(self, what: str, key: Hashable, compute: Callable[[], T], most: int = 1) -> T:
        """``compute()``, of which the last ``most`` are remembered."""
        with self._lock:
            known = self._known.setdefault(what, OrderedDict())
            if key not in known:
                known[key] = compute()
            known.move_to_end(key)
            if len(known) > most:
                known.popitem(last=False)
            found: T = known[key]
            return found

    def frame(self, window: Window) -> Frame:
        return Frame(window.cut(self.kept("shown", None, lambda: to_picture(self.image))), "picture", {})


class OnPixels:
    """Features are computed once for each window, so an edit costs only inference on what is in view."""

    def __init__(self, picture: Picture, step: FuzzyStep) -> None:
        self._picture, self._step = picture, step
        image = picture.kept("read", None, lambda: as_read([picture.image])[0])
        self._rules = rules = step.on_planes((Layout.of(image),))
        self._system, self._first = rules.responses[0].system, rules.responses[0]
        by_channel = step.treats_channels_alike(rules) and image.ndim == 3
        passes = [image[..., place] for place in range(channel_count(image))] if by_channel else [image]
        self._key = tuple((f.name, f.channel) for f in rules.features), rules.fitting.smoothing, by_channel
        threads = thread_count(None, image.size)
        self._passes: list[Channels] = picture.kept(
            "channels", self._key, lambda: [rules.read([one], threads) for one in passes]
        )

        def extremes() -> Any:
            found = np.array([rules.extremes(channels, 0, len(image), threads) for channels in self._passes])
            return np.array([found[:, 0].min(axis=0), found[:, 1].max(axis=0)])

        self._spans = rules.spans(picture.kept("ends", self._key, extremes) if rules.fitting.adapt else None)
        self._inputs = [self._first.input_at(n, varying(n), span) for n, span in enumerate(self._spans)]
        self._lows = self._first.adapted_lows([span.low for span in self._spans])

    def _features(self, window: Window) -> list[NDArray[Any]]:
        """For each pass, ``[features, H, W]``."""

        def sampled() -> list[NDArray[Any]]:
            return [self._rules.sampled(channels, *window) for channels in self._passes]

        return self._picture.kept("features", (self._key, window), sampled, most=4)

    def frame(self, window: Window, output: str, rule: int | None) -> Frame:
        """The step has already chosen the ``output``."""
        features = self._features(window)
        if rule is not None:
            given = dict(zip(self._system.input_names, self._inputs, strict=True))
            formula = inspection.firing(self._system, Inference(self._system, given, self._lows), rule)
            frame = of_firing(self._run(formula, features[0], np.float64), rule == GAPS)
        elif self._step.kind == "image":
            planes = [self._map(response, some) for some in features for response in self._rules.responses]
            frame = Frame(np.dstack(planes) if len(planes) == 3 else planes[0], "picture", {})
        elif self._step.kind == "classes":
            places = np.zeros(MAX_CLASS + 1, np.uint8)
            places[list(self._first.classes.values())] = range(1, len(self._first.classes) + 1)
            legend = {"legend": list(self._first.classes)}
            frame = Frame(places[self._map(self._first, features[0])], "classes", legend)
        else:
            frame = Frame(self._map(self._first, features[0]), "picture", {})
        missing = self._picture.kept("missing", None, lambda: missing_pixels(self._picture.image))
        if missing is not None:
            frame.pixels[window.cut(missing)] = 0
        return frame

    def _map(self, response: Response, features: NDArray[Any]) -> NDArray[np.uint8]:
        known: dict[Hashable, Value] = dict(enumerate(self._inputs))
        known |= {("low", index): span.low for index, span in enumerate(self._spans)}
        is_raised = any(span.low for span in self._spans)
        (formula,) = substitute([response.adaptive if is_raised else response.of_inputs], known)
        dtype = response.precision if features[0].size > _FEW_PIXELS else np.float64
        return np.asarray(self._run(formula * 255 + 0.5, features, dtype), np.uint8)

    def _run(self, formula: Value, features: NDArray[Any], dtype: Any) -> NDArray[Any]:
        program = RowProgram([formula], range(len(features)), dtype)
        return np.asarray(program(list(features), thread_count(None, features[0].size))[0])

    def survey(self) -> dict[str, Any]:
        features = self._features(Window.of(self._picture.image.shape, None, draft=0))[0]
        values = RowProgram(self._inputs, range(len(features)))(list(features))
        rows = Rows(dict(zip(self._system.input_names, values, strict=True)), self._lows)
        return inspection.survey(self._system, rows)

    def probe(self, x: int, y: int) -> dict[str, Any]:
        check_pixel(self._picture.image, x, y)
        values = self._rules.values_at(self._passes[0], x, y)
        pixel = explained(self._first, values, self._spans)
        row = Rows({name: pixel.inference.inputs[name] for name in self._system.input_names}, self._lows)
        return inspection.probe(self._system, row) | {
            "title": f"Pixel {x}, {y}",
            "features": [[name, *read[:3]] for name, read in pixel.features.items()],
            "result": f"Class {pixel.chosen}" if pixel.chosen else f"Map value {pixel.edge:.3f}",
        }


class OnObjects:
    """The objects are found and measured once, as ``sfumato objects`` does with no settings."""

    def __init__(self, picture: Picture, system: FuzzySystem) -> None:
        self._system = system
        self._labels = picture.kept("labels", None, lambda: find_objects(picture.image))
        self._table: Table = picture.kept(
            "measures",
            None,
            lambda: measure_objects(self._labels, picture.image, extras=ObjectMeasurer.EXTRAS),
        )
        columns = {name: self._table.array(self._table.title_for(name)) for name in system.input_names}
        self._rows = Rows({name: np.asarray(column, np.float64) for name, column in columns.items()})

    def frame(self, window: Window, output: str, rule: int | None) -> Frame:
        inference, labels = Inference(self._system), window.cut(self._labels)
        if rule is not None:
            strengths = self._rows.run([inspection.firing(self._system, inference, rule)])[0]
            return of_firing(self._by_label(strengths)[labels], rule == GAPS)
        graded = next((v for v in self._system.outputs if v.name == output), self._system.outputs[0])
        legend = [*(term.name for term in graded.terms), "undecided"]
        if len(legend) >= OUTLINE:
            raise UsageError(f"outlines tell at most {OUTLINE - 2} grades apart")
        grades = self._system.grade(self._rows.values, every_output=True)
        words = grades.get(f"{graded.name}_term", grades[graded.name])
        numbers = np.array([len(legend) if word is None else legend.index(word) + 1 for word in words], int)
        around = np.pad(labels, 2, mode="edge")
        sides = around[:-4, 2:-2], around[4:, 2:-2], around[2:-2, :-4], around[2:-2, 4:]
        is_border = np.any([side != labels for side in sides], axis=0) & (labels > 0)
        pixels = (self._by_label(numbers)[labels] + OUTLINE * is_border).astype(np.uint8)
        counts = np.bincount(numbers, minlength=len(legend) + 1)[1:].tolist()
        return Frame(pixels, "outlines", {"legend": legend, "counts": counts})

    def _by_label(self, values: NDArray[Any]) -> NDArray[Any]:
        """``find_objects`` numbers them from 1, and the ground gets 0."""
        return np.concatenate([np.zeros(1, values.dtype), values])

    def survey(self) -> dict[str, Any]:
        return inspection.survey(self._system, self._rows)

    def probe(self, x: int, y: int) -> dict[str, Any] | None:
        check_pixel(self._labels, x, y)
        if not (label := int(self._labels[y, x])):
            return None
        row = Rows({name: float(column[label - 1]) for name, column in self._rows.values.items()})
        return inspection.probe(self._system, row) | {"title": f"Object {label}"}
