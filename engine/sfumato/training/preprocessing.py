"""From a photograph to a network's input, defined once for training and for export."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from sfumato.contracts.detector import Detector
from sfumato.datasets.dataset import Dataset
from sfumato.detection.fuzzy_detector import FuzzyDetector
from sfumato.export.detector import add_detector
from sfumato.export.whole_image import NETWORK_INPUT
from sfumato.images.arrays import Image
from sfumato.images.convert import to_grey
from sfumato.images.levels import Levels
from sfumato.runtime import resizing
from sfumato.runtime.format import EDGES, INPUT, Rgb, to_rgb
from sfumato.runtime.graph import OnnxGraph
from sfumato.runtime.sessions import open_session
from sfumato.runtime.verified import image_graph
from sfumato.training.batches import Store

if TYPE_CHECKING:
    import onnx

PLAIN_INPUTS = {"rgb": 3, "grey": 1, "gray": 1}
"""The inputs that need no detector, and their channels."""

_SAMPLES = 6
_CHANNEL_AXIS = np.array([3], np.int64)


@dataclass(frozen=True)
class Preprocessing:
    """An antialiased resize to uint8, then RGB, grey or a detector's edge map, as ``name`` says.

    >>> preprocessing = Preprocessing(8, "grey")
    >>> preprocessing.prepare(preprocessing.resize(np.zeros((30, 40, 3), np.uint8))).shape
    (8, 8, 1)
    """

    size: int
    name: str
    detector: Detector | None = None

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.size, self.size, 1 if self.detector else PLAIN_INPUTS[self.name]

    @property
    def dtype(self) -> type[np.unsignedinteger[Any]]:
        """How inputs are stored. Eight bits would part an edge map from its exported form by 0.002."""
        return np.uint16 if self.detector else np.uint8

    def resize(self, image: Rgb) -> Rgb:
        """Runs the exported file's own nodes, since another library's resize would round differently."""
        if image.shape[:2] == self.shape[:2]:
            return np.ascontiguousarray(image)
        resized: Rgb = self._resizer.run(None, {INPUT: image[np.newaxis]})[0][0]
        return resized

    def prepare(self, resized: Rgb) -> NDArray[Any]:
        """The network's input, as integers of ``dtype`` whose whole range stands for 0..1."""
        if self.detector:
            edges = self._detect(resized)
            return np.rint(edges * 65535).astype(np.uint16).reshape(self.shape)  # type: ignore[no-any-return]
        return resized if self.shape[2] == 3 else to_grey(resized).reshape(self.shape)

    def of_image(self, image: Image, levels: Levels | None = None) -> NDArray[Any]:
        """All the steps, for an image as it was read. ``levels`` are its data set's."""
        return self.prepare(self.resize(to_rgb(image, levels)))

    def read(self, dataset: Dataset) -> tuple[Dataset, Store, list[Rgb]]:
        """The pairs that could be read, their prepared inputs, and a few resized images for checks."""
        inputs, samples, sample_every = Store(self.shape, self.dtype), [], len(dataset) // _SAMPLES + 1

        def prepare(image: Image) -> tuple[Rgb, NDArray[Any]]:
            resized = self.resize(to_rgb(image))
            return resized, self.prepare(resized)

        def keep(forms: tuple[Rgb, NDArray[Any]]) -> None:
            if len(inputs) % sample_every == 0:
                samples.append(forms[0])
            inputs.append(forms[1])

        return dataset.read_all(prepare, keep), inputs, samples

    def to_model(self) -> "onnx.ModelProto":
        """From uint8 ``[N, H, W, 3]`` to the network's float32 input."""
        graph, rgb = image_graph()
        graph.output(NETWORK_INPUT, self._add_nodes(graph, rgb), np.float32, ["N", *self.shape])
        return graph.to_model("preprocessing")

    def _add_nodes(self, graph: OnnxGraph, rgb: str) -> str:
        resized = resizing.resized(graph, rgb, self.size)
        if self.detector:
            edges = add_detector(graph, resized, self.detector, self.name, tables=True)
            return graph.op("Unsqueeze", edges, _CHANNEL_AXIS)
        if self.shape[2] == 3:
            return graph.op("Div", graph.cast(resized, np.float32), np.float32(255))
        return graph.op("Div", graph.op("Unsqueeze", graph.grey(resized), _CHANNEL_AXIS), np.float32(255))

    @cached_property
    def _resizer(self) -> Any:
        graph, rgb = image_graph()
        graph.output("resized", resizing.resized(graph, rgb, self.size), np.uint8, None)
        return open_session(graph.to_model("resize").SerializeToString(), threads=1)

    @cached_property
    def _detect(self) -> Callable[[Rgb], NDArray[Any]]:
        """Where the file reads a table of its own, so does training: a network magnifies errors."""
        detector = self.detector
        assert detector
        exported = detector.as_exported()
        if not (isinstance(detector, FuzzyDetector) and detector.on_grey and detector.plan.distance_table):
            return lambda image: detector.engine.detect(image, exported, threads=1)
        graph, rgb = image_graph()
        graph.output(EDGES, add_detector(graph, rgb, detector, self.name, tables=True), np.float32, None)
        session = open_session(graph.to_model("detector").SerializeToString(), threads=1)
        return lambda image: session.run(None, {INPUT: image[np.newaxis]})[0][0]
