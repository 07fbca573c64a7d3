"""Training a network that gives an answer at every pixel."""

import hashlib
import math
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sfumato.contracts.dense_model import DenseModel
from sfumato.contracts.task import DenseTask
from sfumato.datasets.dataset import Computed, Dataset, LoadOptions
from sfumato.datasets.splitting import Holdout
from sfumato.detection.onnx_detector import NetworkDetector
from sfumato.errors import InputError, PluginError, UsageError
from sfumato.export.detector import add_detector, tiling_of
from sfumato.images.arrays import Image
from sfumato.images.convert import to_float
from sfumato.prediction.predictor import Predictor
from sfumato.runtime.format import Description, Rgb, to_rgb
from sfumato.runtime.graph import OnnxGraph
from sfumato.runtime.tiles import Tiling
from sfumato.runtime.verified import image_graph, probes, verify, write
from sfumato.training.dense.crops import CropBatches, Planes, areas_of
from sfumato.training.dense.network import DenseNetwork
from sfumato.training.dense.scale import shrunk_planes, suited
from sfumato.training.dense.weights import named_weights
from sfumato.training.fitting import Epoch, FitOptions, fit
from sfumato.training.learner import NetworkLearner

_SAMPLE_SIDE = 256


class DenseLearner(NetworkLearner):
    """The network sees RGB and, if there is a detector, its map as a fourth channel."""

    model: DenseModel
    task: DenseTask
    network: DenseNetwork

    def check_output(self, path: Path, quantize: str | None) -> None:
        if quantize:
            raise UsageError(f"{self.model_name} answers at every pixel, and cannot be quantized")
        super().check_output(path, quantize)

    def prepare(self, data: Any, holdout: Holdout, options: LoadOptions) -> None:
        super().prepare(data, holdout, options)
        if not self.task.blends:
            self._learn_every_class()
        if not any(areas_of(planes)[1:].any() for planes in self._planes_of("train")):
            raise InputError("the truth of every training image is blank, so there is nothing to learn")
        self.model = suited(self.model, self.task, self._planes_of("train"))
        if self.model.images is not None:
            self._limit(self.model.images, holdout.seed)

    def fingerprint(self) -> str:
        digest = hashlib.sha256(repr([pair.split for pair in self.dataset]).encode())
        for planes in self._planes:
            digest.update(planes.data)
        return digest.hexdigest()

    def learn(self, options: FitOptions) -> list[Epoch]:
        self.announce(options, *self._account())
        self.network = DenseNetwork(self.model, self.task, self._planes[0].shape[2] - 1, options.seed)
        if self.model.start:
            self._start_from(self.model.start)
        self._verified_graph()  # Some layers have no ONNX form.
        train, validation = map(self._planes_of, ("train", "validation"))
        if (shrink := self.network.shrink) > 1:
            train, validation = (
                _stored(shrunk_planes(p, shrink) for p in part) for part in (train, validation)
            )
        batches = CropBatches(self.model, self.task.blends, train, validation)
        return fit(self.network, batches, options, self.checkpoint(options, self.network, batches))

    def outputs(self, images: Iterable[Image]) -> Iterator[NDArray[np.float32]]:
        """Each image runs whole."""
        return (self._maps(to_rgb(image, self.dataset.levels)[np.newaxis])[0] for image in images)

    def answers(self, rows: Sequence[int]) -> Sequence[Any]:
        """From the exported file, which runs large images in tiles."""
        predictor = self._predictor
        return Computed(lambda row: predictor.answer(self._planes[row][..., :3]), rows)

    def write(self, path: Path, description: Description, quantize: str | None) -> None:
        provenance = description.provenance | {"tiling": self.tiling._asdict()}
        write(self._trained_graph, description._replace(provenance=provenance), path)

    @property
    def tiling(self) -> Tiling:
        halo, alignment = tiling_of(self.input_detector) if self.input_detector else Tiling(0)
        if self.model.halo is None or halo is None:
            return Tiling()
        shrink = self.network.shrink
        reach = (self.model.halo + self.network.softens + 2 * (shrink > 1)) * shrink
        return Tiling(reach + halo, math.lcm(self.model.stride * shrink, alignment))

    def _read(self, dataset: Dataset) -> Dataset:
        def with_room_for_target(image: Image) -> Planes:
            rgb = to_rgb(image)
            return np.dstack([rgb, *self._edges(rgb, np.uint8), np.zeros(rgb.shape[:2], np.uint8)])

        store = _PlaneStore()
        dataset = dataset.with_shared_levels().read_all(with_room_for_target, store.append)
        self._planes, self._given_splits = store.mapped(), [pair.split for pair in dataset]
        return dataset

    def _take_target(self, row: int) -> None:
        planes = self._planes[row]
        target = np.asarray(self.task.target(self.dataset.truth(self.dataset[row], planes.shape[:2])))
        if target.dtype != np.uint8 or target.shape != planes.shape[:2]:
            raise PluginError(
                f"{type(self.task).__name__}.target gives {target.dtype} of shape {target.shape} for "
                f"{self.dataset[row].name}, not uint8 of shape {planes.shape[:2]}"
            )
        planes[..., -1] = target + 1

    def _planes_of(self, split: str) -> list[Planes]:
        return [self._planes[row] for row in self.dataset.rows(split)]

    def _learn_every_class(self) -> None:
        """A picture that was drawn for validation goes back if it has a class that training would lack."""
        learned, returned = np.sum([areas_of(planes) for planes in self._planes_of("train")], axis=0), set()
        for row in self.dataset.rows("validation"):
            areas = areas_of(self._planes[row])
            if self._given_splits[row] != "validation" and areas[learned == 0].any():
                learned += areas
                returned.add(self.dataset[row].digest)
        self.dataset = self.dataset.with_pairs(
            pair._replace(split="train") if pair.digest in returned and pair.split == "validation" else pair
            for pair in self.dataset
        )

    def _limit(self, images: int, seed: int) -> None:
        train = self.dataset.rows("train")
        unused = {train[place] for place in np.random.default_rng(seed).permutation(len(train))[images:]}
        rows = [row for row in range(len(self.dataset)) if row not in unused]
        self.dataset = self.dataset.with_pairs(self.dataset[row] for row in rows)
        self._planes = [self._planes[row] for row in rows]

    def _account(self) -> Iterator[str]:
        if self.task.softmax:
            areas = np.sum([areas_of(planes) for planes in self._planes_of("train")], axis=0)
            shares = dict(zip(self.task.labels, areas / areas.sum(), strict=False))
            yield "Of the pixels to train on: " + ", ".join(f"{name} {s:.1%}" for name, s in shares.items())
            if absent := [label for label, share in shares.items() if not share]:
                yield f"No training image shows {', '.join(absent)}, so that cannot be learned"
        if self.model.shrink != 1:
            yield f"The network sees images at 1/{self.model.shrink} of their size; --set shrink=1 keeps it"

    def _start_from(self, source: str) -> None:
        import onnx

        own, weights = self.network.keras.get_weights(), None
        if Path(source).suffix.lower() == ".onnx":
            weights = named_weights(onnx.load(Predictor(source, "cpu").path), own)
        elif isinstance(detector := self.model.engine.detector(source), NetworkDetector):
            weights = named_weights(detector.onnx_model(), own)
        if weights is None:
            raise UsageError(
                f"start={source} does not hold this model's weights; "
                "give a file that was trained with the same model and input, and without a backbone"
            )
        self.network.keras.set_weights(weights)

    def _edges(self, rgb: Rgb, dtype: type) -> list[NDArray[Any]]:
        """The fourth channel, if there is one."""
        detector = self.input_detector
        return [detector.engine.detect(rgb, detector.as_exported(), dtype=dtype)] if detector else []

    def _maps(self, batch: Rgb) -> NDArray[np.float32]:
        inputs = [np.dstack([to_float(rgb), *self._edges(rgb, np.float32)]) for rgb in batch]
        return self.network.maps(np.stack(inputs))

    def _verified_graph(self) -> OnnxGraph:
        graph, rgb = image_graph()
        inputs = graph.op("Mul", graph.cast(rgb, np.float32), np.float32(1 / 255))
        if self.input_detector:
            edges = graph.op("Unsqueeze", add_detector(graph, rgb, self.input_detector, self.input_name), [3])
            inputs = graph.op("Concat", inputs, edges, axis=3)
        shape = ["N", "H", "W", *self.network.depth]
        graph.output(self.task.output, self.network.to_onnx(graph, inputs), np.float32, shape)
        sample = np.array(self._planes_of("train")[0][:_SAMPLE_SIDE, :_SAMPLE_SIDE, :3])
        verify(graph, self._maps, probes([sample, 255 - sample]), self.model_name)
        return graph

    @cached_property
    def _trained_graph(self) -> OnnxGraph:
        return self._verified_graph()

    @cached_property
    def _predictor(self) -> Predictor:
        description = Description(self.task_name, self.task.labels, self.provenance(0))
        with tempfile.TemporaryDirectory(prefix="sfumato-") as folder:
            self.write(path := Path(folder, "network.onnx"), description, None)
            return Predictor(path, engine=self.task.engine)


class _PlaneStore:
    """Images of any sizes, in a temporary file."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(prefix="sfumato-")  # noqa: SIM115
        self._places: list[tuple[int, tuple[int, ...]]] = []

    def append(self, planes: Planes) -> None:
        self._places.append((self._file.tell(), planes.shape))
        self._file.write(planes.tobytes())

    def mapped(self) -> list[Planes]:
        """This closes the file, which lasts as long as they do."""
        with self._file:
            self._file.flush()
            whole = np.memmap(self._file, np.uint8, "r+") if self._places else None
        return [np.ndarray(shape, np.uint8, whole, offset) for offset, shape in self._places]


def _stored(images: Iterable[Planes]) -> list[Planes]:
    store = _PlaneStore()
    for planes in images:
        store.append(planes)
    return store.mapped()
