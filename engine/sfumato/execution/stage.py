"""A configured plugin as the executor holds it, and as it travels to a worker."""

import copy
import json
import math
from functools import cached_property
from typing import Any

import numpy as np

from sfumato.cache.digests import key_of
from sfumato.contracts.applying import apply_step
from sfumato.contracts.component import Component
from sfumato.contracts.detector import Detector, Region, Statistics
from sfumato.contracts.signatures import signature_of
from sfumato.contracts.step import chosen_output, outputs_of
from sfumato.images.arrays import Image
from sfumato.images.facts import pixel_size_of, with_pixel_size
from sfumato.images.no_data import missing_pixels
from sfumato.threads import thread_count


class Stage:
    def __init__(self, label: str, component: Component, key: bytes = b"") -> None:
        self.label, self.key = label, key
        self.signature = signature_of(type(component))
        self.outputs, self.output = outputs_of(component), ""
        self.plugin_key = key
        """The same for every output of the step, unlike ``key``."""
        self.by_output: dict[str, Stage] = {}
        self.__dict__["component"] = component
        self._recipe: tuple[Any, ...] | None = None
        self._seconds_a_byte = math.inf
        self.has_eight_bit_form = (
            isinstance(component, Detector)
            and type(component).detect_into is not Detector.detect_into
            and not component.rounds_from_float
        )

    def __getstate__(self) -> dict[str, Any]:
        """A worker builds the plugin again, from its parameters and from where its code is."""
        from sfumato.execution.shipping import shipped

        self._recipe = self._recipe or (shipped(type(self.component)), json.dumps(self.component.parameters))
        state: dict[str, Any] = self.__dict__ | {"by_output": {}}
        state.pop("component", None)
        return state

    @cached_property
    def component(self) -> Any:
        from sfumato.execution.shipping import rebuilt

        assert self._recipe
        return rebuilt(*self._recipe, self.plugin_key)

    @cached_property
    def halo(self) -> int | None:
        halo: int | None = self.component.halo
        return halo

    def giving(self, name: str) -> "Stage":
        """The stage that stands for one of this one's outputs."""
        name = chosen_output(self.label.partition("[")[0], name, self.outputs)
        if name == self.output:
            return self
        if name not in self.by_output:
            stage = self.by_output[name] = Stage(self.label, self.component, self.key)
            stage.output, stage.key = name, key_of(self.key, name.encode())
        return self.by_output[name]

    def own(self, results: dict[str, Image]) -> Image:
        """Its image among all that ``apply_all`` gave."""
        if self.output in results:
            return results[self.output]
        return results[chosen_output(self.label.partition("[")[0], self.output, list(results))]

    def steadied(self, seconds: float, size: int) -> float:
        """The lesser of this time and what the last image's pace implies, since a busy machine only adds."""
        last, self._seconds_a_byte = self._seconds_a_byte, seconds / size
        return min(seconds, last * size)

    def unload(self) -> None:
        """Let go of whatever the plugin has built or opened, which it can do again if need be."""
        fresh = copy.copy(self.component)
        fresh.__dict__["engine"] = self.component.engine
        self.__dict__["component"] = fresh

    def extras(self, **offered: Any) -> dict[str, Any]:
        return {name: offered[name] for name in self.signature.extras}

    def apply(self, images: list[Image], *settings: Any) -> Image:
        return self.own(self.apply_all(images, *settings))

    def apply_all(
        self,
        images: list[Image],
        name: str = "",
        threads: int | None = 1,
        eight_bit: bool = False,
        statistics: Statistics | None = None,
    ) -> dict[str, Image]:
        """``statistics`` are given when the images are one tile."""
        component, shape = self.component, images[0].shape[:2]
        threads = thread_count(threads, shape[0] * shape[1])
        if isinstance(component, Detector):
            edges = np.empty(shape, np.uint8 if eight_bit else np.float32)
            component.fill_map(images[0], edges, threads, statistics)
            return {"": with_pixel_size(edges, pixel_size_of(images[0]))}
        return apply_step(component, images, name, threads, statistics)

    def measure(self, tile: Image, region: Region, threads: int) -> Statistics | None:
        seen = self.component.as_seen(tile, missing_pixels(tile))
        statistics: Statistics | None = self.component.measure(seen, region, threads)
        return statistics
