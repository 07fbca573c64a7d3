"""The images that the designer was started with, their ground truth, and strokes on them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from pathlib import Path
from threading import Lock
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np
import PIL.Image
import PIL.ImageDraw

from sfumato.datasets.class_map import VOID, NamedClasses
from sfumato.datasets.dataset import Dataset, LoadOptions, Pair
from sfumato.datasets.layouts import has_images_beside_truth
from sfumato.datasets.pairing import boundaries_of, scan_pairs
from sfumato.designer.pictures import Picture
from sfumato.detection.fuzzy_step import FuzzyStep
from sfumato.engine import Engine
from sfumato.errors import InputError, UsageError
from sfumato.extras import require
from sfumato.images.arrays import Image
from sfumato.images.finding import find_images


class Entry(NamedTuple):
    name: str
    read: Callable[[], Image]
    truth: "tuple[Truth, Pair] | None" = None


class Stroke(msgspec.Struct):
    image: Annotated[int, msgspec.Meta(ge=0)]
    label: Annotated[int, msgspec.Meta(ge=0, lt=VOID)]
    radius: Annotated[float, msgspec.Meta(gt=0, le=10_000)]
    points: list[tuple[float, float]]


class Truth:
    """A data set, whose images are scored as ``sfumato evaluate`` scores them."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset

    @cached_property
    def _masks(self) -> Any:
        from sfumato.datasets import survey_truth

        return survey_truth(self._dataset)

    def score(self, pair: Pair, image: Image, step: FuzzyStep) -> dict[str, Any] | None:
        from sfumato.datasets.masks import mask_of
        from sfumato.evaluation.benchmark import EdgeBenchmark
        from sfumato.evaluation.edge_scores import EdgeScores
        from sfumato.evaluation.masks import class_map_for_model, score_class_numbers
        from sfumato.prediction.rules import RulesOnImages

        rules = RulesOnImages(step)
        if rules.class_map:
            one = replace(self._dataset.with_pairs([pair]), read_truth=mask_of)
            class_map = class_map_for_model(self._masks, rules.class_map, NamedClasses.parse(None))
            scores = score_class_numbers(one, [rules.answer(image)], class_map, rules.class_map.labels)
            return {"name": "IoU", "value": scores.values["iou"]}
        if step.kind == "image":
            return None
        truth = boundaries_of(pair.truth, image.shape, self._dataset.options)
        edges = EdgeScores([EdgeBenchmark(polarity="bright").score(rules.answer(image), truth)])
        return {"name": "Best F", "value": edges.ods}


class Album:
    """The page names an image only by its place here."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self.entries = entries
        self._lock = Lock()
        self._picture = lru_cache(2)(lambda place: Picture(self.entries[place].read()))

    @classmethod
    def of(cls, inputs: Sequence[str], options: LoadOptions) -> "Album":
        entries = []
        for name in inputs:
            if Path(name).is_dir() and has_images_beside_truth(Path(name)):
                dataset = replace(scan_pairs(name).checked(), options=options)
                truth = Truth(dataset)
                entries += [Entry(p.name, partial(dataset.image, p), (truth, p)) for p in dataset]
                continue
            found = find_images(name)
            if not found.images:
                cause = found.failures[0].cause if found.failures else "it holds no images"
                raise InputError(f"{name}: {cause}")
            for file in found.images:
                title = str(file.relative) if file.page is None else f"{file.relative}, page {file.page}"
                read = partial(file.read_channels, options.channel, options.value_range, options.max_pixels)
                entries.append(Entry(title, read))
            entries += [
                Entry(Path(path).name, _failing(f"{path}: {cause}")) for path, cause in found.failures
            ]
        return cls(entries)

    def picture(self, place: int) -> Picture:
        if not 0 <= place < len(self.entries):
            raise UsageError(f"there is no image {place + 1}")
        with self._lock:
            return self._picture(place)

    def learned(self, strokes: Sequence[Stroke], classes: Sequence[str], engine: Engine) -> str:
        """A rule file that tells the classes apart."""
        require("sklearn", "learn", "Learning from strokes")
        from sfumato.learn.pixel_rules import learn_pixel_rules

        painted = sorted({stroke.label for stroke in strokes if stroke.label < len(classes)})
        if len(painted) < 2:
            raise UsageError("paint strokes of at least two classes, the background among them")
        places = sorted({stroke.image for stroke in strokes})
        images = [self.picture(place).image for place in places]
        masks = []
        for place, image in zip(places, images, strict=True):
            mask = PIL.Image.new("L", image.shape[1::-1], VOID)
            for stroke in strokes:
                if stroke.image == place and stroke.label in painted:
                    _paint(PIL.ImageDraw.Draw(mask), stroke, painted.index(stroke.label))
            masks.append(np.asarray(mask))
        names = [classes[label] for label in painted]
        return learn_pixel_rules(images, masks, names, vocabulary=engine.vocabulary).text


def _paint(canvas: PIL.ImageDraw.ImageDraw, stroke: Stroke, number: int) -> None:
    canvas.line(stroke.points, number, max(round(2 * stroke.radius), 1))
    for point in stroke.points:
        canvas.circle(point, max(stroke.radius - 0.5, 0), number)


def _failing(message: str) -> Callable[[], Image]:
    def read() -> Image:
        raise InputError(message)

    return read
