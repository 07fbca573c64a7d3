"""Any rule base as a step: from one image or several to maps, classes or a new image."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, reduce
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np

from sfumato.contracts.component import about
from sfumato.contracts.step import ImageStep
from sfumato.contracts.tileable import Region, Statistics
from sfumato.detection.pixel_rules import PixelExplanation, PixelRules
from sfumato.detection.plane_rules import Layout, PlaneRules, as_read, onnx_channel
from sfumato.detection.response import MAX_CLASS, Response, range_of
from sfumato.errors import UsageError, unknown
from sfumato.fuzzy.binding import Bound, plain
from sfumato.fuzzy.parts import Gives
from sfumato.fuzzy.system import FuzzySystem
from sfumato.images.arrays import Image, as_image
from sfumato.images.channels import RGB, channel_count, channel_names, with_channels
from sfumato.images.facts import described_like, facts_of, redescribed
from sfumato.images.levels import levels_of
from sfumato.images.no_data import missing_pixels

if TYPE_CHECKING:
    from sfumato.runtime.graph import OnnxGraph, OnnxImage

COMMON = "image"
"""In ``inputs``, the image of every input that has none of its own."""


class FuzzyStep(PixelRules, ImageStep):
    """Several maps come under their outputs' names. Classes are numbers in uint8.

    >>> dull = np.array([[100, 110, 140, 150]], np.uint8)
    >>> FuzzyStep(rules="enhance-contrast").apply(dull).tolist()
    [[0, 29, 226, 255]]
    """

    gives: Annotated[
        Gives | None,
        about("A map of each output, each pixel's class, or an image. Default: the rule file's, or maps."),
    ] = None
    inputs: Annotated[
        tuple[str, ...],
        about(
            "For several images, the input that each is; 'image' serves the rest. A graph sets it by 'from'."
        ),
    ] = ()

    @cached_property
    def kind(self) -> Gives:
        return self.gives or self.binding.gives or "maps"

    @cached_property
    def used_outputs(self) -> list[str]:
        """Those that it uses. The parts of a colour come in their own order."""
        names = [self.output] if self.output else [output.name for output in self.system.outputs]
        if sorted(map(plain, names)) == sorted(RGB):
            names.sort(key=lambda name: RGB.index(plain(name)))
        return names

    @property
    def outputs(self) -> tuple[str, ...]:
        return tuple(self.used_outputs) if self.kind == "maps" and len(self.used_outputs) > 1 else ()

    @property
    def classes(self) -> dict[str, int]:
        """Each class's number, if it gives classes."""
        return self.on_planes(()).responses[0].classes

    @cached_property
    def image_names(self) -> tuple[str, ...]:
        """What each image is for. Several without a name are the inputs in order."""
        names = self.system.input_names
        if self.inputs and not any(self.inputs):
            if len(self.inputs) != len(names):
                raise UsageError(
                    f"give one image, or one for each of {', '.join(names)}, not {len(self.inputs)}"
                )
            return names
        return tuple(name or COMMON for name in self.inputs)

    @property
    def _own_images(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.image_names) if name in self.system.input_names}

    @property
    def _common_image(self) -> int:
        return self.image_names.index(COMMON) if COMMON in self.image_names else 0

    def prepare(self) -> None:
        names, given = self.system.input_names, self.image_names
        for name in given:
            if name not in (*names, COMMON):
                raise UsageError(unknown("input", name, [*names, COMMON]))
            if given.count(name) > 1:
                raise UsageError(f"the input {name!r} is given two images")
        lacking = [name for name in names if name not in given]
        if given and lacking and COMMON not in given:
            raise UsageError(
                f"no image is given for: {', '.join(lacking)}; name one for each, or one as {COMMON!r}"
            )
        self.on_planes(())

    def _responses(self, system: FuzzySystem, bound: Sequence[Bound]) -> list[Response]:
        if self.kind == "classes":
            return [
                Response(
                    system,
                    bound,
                    self.used_outputs[0] if len(self.used_outputs) == 1 else "",
                    None,
                    classes=True,
                )
            ]
        ranges = {output.name: range_of(output) for output in system.outputs if self.kind == "image"}
        return [Response(system, bound, name, self.levels or ranges.get(name)) for name in self.used_outputs]

    @property
    def halo(self) -> int | None:
        """Only the first image of a step is measured in tiles."""
        return None if self._adapts and len(self.inputs) > 1 else self.on_planes(()).halo

    def treats_channels_alike(self, rules: PlaneRules) -> bool:
        """Rules from grey to grey make an image channel by channel, so that a picture keeps its colours."""
        from_grey = all(channel.key is None for channel in rules.channels)
        return self.kind == "image" and from_grey and len(self.used_outputs) == 1 and len(self.inputs) <= 1

    def _passes(self, images: Sequence[Image]) -> tuple[PlaneRules, list[Sequence[Image]]]:
        """The rules, and the images of each run of them."""
        if len(images) != max(len(self.inputs), 1):
            raise UsageError(
                f"it is given {len(images)} images; set inputs=NAME,NAME,... to say which is which"
            )
        rules = self._for_images(images := as_read(images))
        if self.treats_channels_alike(rules) and images[0].ndim == 3:
            return rules, [[images[0][..., place]] for place in range(channel_count(images[0]))]
        return rules, [images]

    def _extremes(self, images: Sequence[Image], rows: slice, threads: int) -> Statistics | None:
        if not self._adapts:
            return None
        (rules, passes), (top, bottom, _) = self._passes(images), rows.indices(len(images[0]))
        return reduce(
            self.merge, (rules.extremes(rules.read(p, threads), top, bottom, threads) for p in passes)
        )

    def measure(self, tile: Image, region: Region, threads: int = 1) -> Statistics | None:
        return None if len(self.inputs) > 1 else self._extremes([tile], region[0], threads)

    def apply(self, *images: Image, threads: int = 1, statistics: Statistics | None = None) -> Any:
        rules, passes = self._passes(images)
        if statistics is None:
            statistics = self._extremes(images, slice(None), threads)
        picture = as_read(images)[self._common_image]
        in_bytes = self.kind == "classes" or (self.kind == "image" and picture.dtype == np.uint8)
        shape = len(passes), len(rules.responses), *picture.shape[:2]
        maps = np.empty(shape, np.uint8 if in_bytes else np.float32)
        for some, outs in zip(passes, maps, strict=True):
            rules.fill(rules.read(some, threads), rules.spans(statistics), list(outs), threads)
        for missing in map(missing_pixels, images[1:]):
            if missing is not None:
                maps[..., missing] = 0
        planes = [plane for outs in maps for plane in outs]
        if self.outputs:
            return dict(zip(self.outputs, planes, strict=True))
        return self._as_image(planes, picture) if self.kind == "image" else planes[0]

    def _as_image(self, planes: Sequence[Image], picture: Image) -> Image:
        """In the picture's type and, if that is whole numbers, between its black and its white."""
        image = planes[0] if len(planes) == 1 else np.stack(planes, axis=-1)
        if picture.dtype == np.uint16:
            black, white = levels_of(picture)
            image = described_like(np.rint(image * (white - black) + black).astype(np.uint16), picture)
        image = redescribed(image, no_data=facts_of(picture).no_data)
        if len(self.used_outputs) == 1:
            return redescribed(image, channels=facts_of(picture).channels if image.ndim == 3 else None)
        is_colour = tuple(map(plain, self.used_outputs)) == RGB
        return with_channels(image, RGB if is_colour else self.used_outputs)

    def explain(self, *images: Any, x: int, y: int) -> PixelExplanation:
        """The features, degrees and strengths at a pixel; of its first channel if all are run alike."""
        pixels = [as_image(image) for image in images]
        rules, passes = self._passes(pixels)
        return self._explain_planes(rules, passes[0], x, y, self._extremes(pixels, slice(None), 1))

    def as_exported(self) -> "FuzzyStep":
        return self.changed(exact=True)

    def to_onnx(self, graph: "OnnxGraph", *images: "OnnxImage") -> "OnnxImage":
        names = [channel_names(np.empty((0, 0, image.channels))) for image in images]
        return self.onnx_form(graph, images, names)

    def onnx_form(
        self, graph: "OnnxGraph", images: Sequence["OnnxImage"], names: Sequence[tuple[str, ...]]
    ) -> "OnnxImage":
        """``names`` are those of each image's channels."""
        from sfumato.runtime.graph import OnnxImage

        rules = self.on_planes(
            tuple(Layout(some, i.eight_bit) for some, i in zip(names, images, strict=True))
        )
        places = range(images[0].channels) if self.treats_channels_alike(rules) else [None]
        passes = [
            {
                c: onnx_channel(
                    graph, images[c.image], names[c.image], c if key is None else replace(c, key=key)
                )
                for c in rules.channels
            }
            for key in places
        ]
        maps = rules.to_onnx(graph, passes, [image.eight_bit for image in images])
        tensor = graph.op("Concat", *(graph.op("Unsqueeze", plane, [3]) for plane in maps), axis=3)
        if self.kind == "maps" or (self.kind == "image" and not images[self._common_image].eight_bit):
            return OnnxImage(tensor, len(maps), eight_bit=False)
        levels = graph.op("Add", graph.op("Mul", tensor, np.float32(MAX_CLASS)), np.float32(0.5))
        return OnnxImage(graph.op("Floor", levels), len(maps), eight_bit=True)
