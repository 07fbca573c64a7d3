"""Rules over pixels as a model: from a rule file, or from the ONNX file that it was exported to."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sfumato.contracts.applying import apply_step
from sfumato.datasets.class_map import ClassMap, NamedClasses
from sfumato.detection.fuzzy_step import FuzzyStep
from sfumato.detection.plane_rules import Layout, as_read, place_of
from sfumato.engine import Engine
from sfumato.errors import InputError, UsageError, listed
from sfumato.images.arrays import Image, ValueRange
from sfumato.images.channels import RGB, channel_names, numbered, with_channels
from sfumato.images.convert import to_float
from sfumato.images.facts import stored_numbers
from sfumato.runtime.format import Description, to_rgb
from sfumato.runtime.inputs import each_source, images_in
from sfumato.runtime.sessions import check_size, fixed_size
from sfumato.runtime.tiles import Tiling, run_tiles
from sfumato.threads import thread_count

# An exported file holds many float64 planes of a tile at once.
_TILE_SIDE = 512


class RulesOnImages:
    """Rules that give classes are a segmenter. Others give one image, with a channel for each map."""

    def __init__(self, step: FuzzyStep, threads: int | None = None) -> None:
        if len(step.inputs) > 1:
            raise UsageError(
                f"these rules take an image for each of {listed(step.inputs)}; run them in a graph"
            )
        self.step, self._threads = step, threads
        self.class_map: ClassMap | None = None
        if step.kind == "classes":
            self.class_map, self._places = _classes_of(step)

    @classmethod
    def of(cls, engine: Engine, parameters: Mapping[str, Any], threads: int | None = None) -> "RulesOnImages":
        return cls(_step(engine, parameters), threads)

    @property
    def description(self) -> Description:
        name_for = self.step.engine.name_for
        if self.class_map:
            return Description(name_for("segmenting task"), self.class_map.labels, self.class_map.provenance)
        return Description(name_for("edge task"), list(self.step.outputs), {})

    def images_in(self, sources: Any, value_range: ValueRange | None) -> Iterator[Image]:
        """To rules that read channels by number, the last of an array's two or four is not alpha."""
        numbered_only = all(isinstance(channel.key, int) for channel in self.step.on_planes(()).channels)
        for source in each_source(sources):
            is_plain = numbered_only and type(source) is np.ndarray and source.shape[2:] in ((2,), (4,))
            yield from images_in([with_channels(source) if is_plain else source], value_range)

    def answer(self, image: Image) -> Image:
        """Places in the labels, one map, or an image."""
        result = self._run(image)
        if self.class_map:
            return np.asarray(self._places.take(result))
        return with_channels(result, self.step.outputs) if self.step.outputs else result

    def output(self, image: Image) -> NDArray[np.float32]:
        """As a network's: for classes, 1 for the pixel's own and 0 for the others."""
        answer = self.answer(image)
        return np.eye(len(self.class_map.labels), dtype=np.float32)[answer] if self.class_map else answer

    def _run(self, image: Image) -> Image:
        results = list(
            apply_step(self.step, [image], threads=thread_count(self._threads, image.size)).values()
        )
        return results[0] if len(results) == 1 else np.dstack(results)


class ExportedRules(RulesOnImages):
    """The file computes the answer. The rules that it records say what it takes and gives."""

    def __init__(self, engine: Engine, session: Any, provenance: Mapping[str, Any], path: Path) -> None:
        try:
            parameters = {**provenance["parameters"], "rules": provenance["rules"]}
            self._name, channels = next(iter(provenance["channels"].items()))
        except (KeyError, TypeError, AttributeError, StopIteration) as error:
            raise InputError(f"{path} has damaged metadata ({error!r}); export it again") from error
        super().__init__(_step(engine, parameters))
        self._session, self._channels = session, tuple(channels)

    def _run(self, image: Image) -> Image:
        (image,) = as_read([image])
        pixels = self._pixels(image)
        check_size(self._session, pixels[np.newaxis])
        tiling = Tiling(None if self.step.binding.adapt or fixed_size(self._session) else self.step.halo)
        whole = None
        for region, part in run_tiles(self._batch, pixels, tiling, _TILE_SIDE):
            if whole is None:
                whole = np.empty((*image.shape[:2], part.shape[2]), part.dtype)
            whole[region] = part
        assert whole is not None
        return whole[..., 0] if whole.shape[2] == 1 else whole

    def _batch(self, batch: NDArray[Any]) -> NDArray[Any]:
        outputs = self._session.run(None, {self._name: np.ascontiguousarray(batch)})
        return np.concatenate([output.reshape(*batch.shape[:3], -1) for output in outputs], axis=3)

    def _pixels(self, image: Image) -> NDArray[Any]:
        """In the units in which the file reads them, which must be those in which the rules would."""
        names = channel_names(image)
        of_image = self._in_own_numbers(Layout.of(image))
        if self._channels == RGB:
            if True in of_image:
                raise InputError(
                    "the file takes 8 bits, but its rules read this image's own numbers; use the rule file"
                )
            return to_rgb(image)
        of_file = self._in_own_numbers(Layout(self._channels or ("",), in_bytes=False))
        if len(of_file) > 1 or of_file != of_image:
            raise InputError(
                "the file would read this image in other units than its rules do; use the rule file"
            )
        numbers = np.atleast_3d(stored_numbers(image) if True in of_file else to_float(image))
        if not self._channels:
            return np.asarray(numbers[..., 0], np.float32)
        if self._channels == numbered(len(self._channels)):
            places: list[int | None] = [n if n < len(names) else None for n in range(len(self._channels))]
        else:
            places = [place_of(name, names) for name in self._channels]
        if None in places:
            raise InputError(
                f"the rules take the channels {listed(self._channels)}, and the image has {listed(names)}; "
                f"say which is which, as with --channel {self._channels[0]}={names[0]}"
            )
        return np.asarray(numbers[..., np.array(places)], np.float32)

    def _in_own_numbers(self, layout: Layout) -> set[bool]:
        return {channel.stored for channel in self.step.on_planes((layout,)).channels}


def _step(engine: Engine, parameters: Mapping[str, Any]) -> FuzzyStep:
    step: FuzzyStep = engine.create_for("driver of rule bases on images", parameters)
    return step


def _classes_of(step: FuzzyStep) -> tuple[ClassMap, NDArray[np.uint8]]:
    """What masks hold for each class, and the place in its labels of each number that the rules give.

    Where no rule fires, the class is the first.
    """
    numbers = step.classes
    if step.binding.masks:
        named = NamedClasses.parse(step.binding.masks)
        if not named.has_values or not set(numbers) <= set(named.labels):
            raise UsageError(f"masks in the rule file must give a value for each of {listed(list(numbers))}")
        class_map = ClassMap(named.labels, named.spans)
        places = {number: named.labels.index(name) for name, number in numbers.items()}
    else:
        names = {0: "background"} | {number: name for name, number in numbers.items()}
        places = {number: place for place, number in enumerate(sorted(names))}
        class_map = ClassMap([names[n] for n in places], [(n, n, place) for n, place in places.items()])
    return class_map, np.array([places.get(number, 0) for number in range(256)], np.uint8)
