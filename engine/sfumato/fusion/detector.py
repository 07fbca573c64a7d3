"""A fusion of edge detectors, which is a detector itself."""

import tempfile
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from numpy.typing import NDArray

from sfumato.blocks.measure import FuzzyMeasure, MeasureFit
from sfumato.contracts.component import about
from sfumato.contracts.detector import Detector, Statistics, TrainableDetector
from sfumato.datasets.boundaries import consensus
from sfumato.datasets.dataset import Example
from sfumato.datasets.seen import SeenPictures
from sfumato.errors import InputError, UsageError
from sfumato.export.detector import add_detector, tiling_of
from sfumato.fusion.onnx_form import add_choquet, common_tiling
from sfumato.fusion.sources import Source, read_sources
from sfumato.images.arrays import Image
from sfumato.images.convert import to_uint8
from sfumato.runtime.tiles import Tiling
from sfumato.trained_file import Arrays

if TYPE_CHECKING:
    from sfumato.runtime.graph import OnnxGraph


class FusedDetector(TrainableDetector):
    """The Choquet integral of several detectors' maps. Its file holds every file that they need.

    >>> list(FusedDetector(sources=("sobel", "mg")).detectors)
    ['sobel', 'mg']
    """

    colour = True
    rounds_from_float = True

    sources: Annotated[
        tuple[str | dict[str, Any], ...],
        about("2 to 10 detectors: names, files or {use: NAME, with: {...}}.", examples=[["sobel", "mg"]]),
    ] = ()

    def prepare(self) -> None:
        if self.sources or self.is_trained:
            self.detectors  # noqa: B018
        if self.is_trained:
            self.fuzzy_measure  # noqa: B018

    @cached_property
    def detectors(self) -> dict[str, Detector]:
        """The sources, by name."""
        found = {}
        for number, source in enumerate(read_sources(self.sources)):
            values = {"use": source.use, **source.settings}
            for key, value in values.items():
                if self.is_trained and (stored := f"source {number} {key}") in self.learned:
                    values[key] = Path(tempfile.mkdtemp(dir=self._folder.name), Path(value).name)
                    values[key].write_bytes(self.learned[stored].tobytes())
            found[source.name] = self.inner_detector(values.pop("use"), **values)
        return found

    @cached_property
    def fuzzy_measure(self) -> FuzzyMeasure:
        learned = self.learned
        try:
            return FuzzyMeasure(learned["measure"], list(self.detectors))
        except (KeyError, UsageError):
            raise InputError(
                f"{self.weights} does not hold a sound measure; fuse its sources again"
            ) from None

    @property
    def halo(self) -> int | None:
        return self._tiling.halo

    @property
    def alignment(self) -> int:
        return self._tiling.alignment

    @property
    def seen(self) -> SeenPictures:
        own = [super().seen] if self.is_trained else []
        return SeenPictures.union([*own, *(detector.seen for detector in self.detectors.values())])

    def maps(self, image: Image, threads: int | None = None) -> NDArray[np.float32]:
        """The sources' own, ``[sources, H, W]``."""
        maps = np.empty((len(self.detectors), *image.shape[:2]), np.float32)
        for detector, out in zip(self.detectors.values(), maps, strict=True):
            self.engine.detect(image, detector, out=out, threads=threads)
        return maps

    def fused(self, maps: NDArray[np.float32]) -> NDArray[np.float32]:
        return self.fuzzy_measure.choquet(maps, axis=0).clip(max=1)

    def detect(self, image: NDArray[np.float32]) -> NDArray[Any]:
        return self.engine.detect(image, self)

    def detect_into(
        self, image: Image, out: NDArray[Any], threads: int = 1, statistics: Statistics | None = None
    ) -> None:
        self.fuzzy_measure  # noqa: B018
        edges = self.fused(self.maps(image, threads))
        out[...] = to_uint8(edges) if out.dtype == np.uint8 else edges

    def to_onnx(self, graph: "OnnxGraph", rgb: str) -> str:
        measure = self.fuzzy_measure
        maps = [add_detector(graph, rgb, detector, name) for name, detector in self.detectors.items()]
        return graph.op("Min", add_choquet(graph, maps, measure), np.float32(1))

    def as_exported(self) -> Detector:
        return self._exported

    def fit(self, examples: Iterable[Example], seed: int) -> Arrays:
        if not self.sources:
            raise UsageError("name the detectors to fuse, as in --set sources=sobel,canny")
        fit, drawn = MeasureFit(len(self.detectors)), False
        for _, image, boundaries in examples:
            fit.add(self.maps(image), consensus(boundaries))
            drawn |= bool(boundaries.any())
        if not drawn:
            raise InputError("the truth of every image is blank, so there is nothing to learn")
        files = {
            f"source {number} {key}": np.fromfile(path, np.uint8)
            for number, source in enumerate(read_sources(self.sources))
            for key, path in self.files_of(source).items()
        }
        return {"measure": fit.solve(), **files}

    def files_of(self, source: Source) -> dict[str, str]:
        """Those of its values that are files."""
        values = {"use": source.use, **source.settings}
        named = {key: value for key, value in values.items() if isinstance(value, str) and "\n" not in value}
        return {
            k: path for k, path in named.items() if self.engine.names_a_file(path) and Path(path).is_file()
        }

    @cached_property
    def _exported(self) -> Detector:
        twin = type(self)(sources=self.sources, weights=self.weights)
        sources = {name: detector.as_exported() for name, detector in self.detectors.items()}
        twin.__dict__.update(self.__dict__, detectors=sources)
        return twin

    @cached_property
    def _tiling(self) -> Tiling:
        return common_tiling(map(tiling_of, self.detectors.values())) if self.sources else Tiling()

    @cached_property
    def _folder(self) -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory(prefix="sfumato-")
