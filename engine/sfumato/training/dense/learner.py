"""Training a network that gives an answer at every pixel."""

import hashlib
import math
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain, islice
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
from sfumato.images.channels import channel_names, is_grey_or_colour, select_channels
from sfumato.images.convert import to_float
from sfumato.images.facts import SIGNED_ZERO, facts_of
from sfumato.images.levels import has_own_units, levels_of
from sfumato.prediction.predictor import Predictor
from sfumato.runtime.format import INPUT, Description, Rgb, to_rgb
from sfumato.runtime.graph import OnnxGraph
from sfumato.runtime.inputs import InputForm
from sfumato.runtime.tiles import Tiling
from sfumato.runtime.verified import image_graph, probes, verify, write
from sfumato.training.dense.crops import (
    CropBatches,
    Planes,
    Recolour,
    areas_of,
    random_colours,
    random_exposures,
    same_values,
)
from sfumato.training.dense.network import DenseNetwork
from sfumato.training.dense.scale import shrunk_planes, suited
from sfumato.training.dense.weights import named_weights, set_stored_weights, stored_weights
from sfumato.training.fitting import Epoch, FitOptions, fit
from sfumato.training.learner import NetworkLearner
from sfumato.training.quantizing import DenseQuantizer, Quantization, predictor_of

_SAMPLE_SIDE = 256


class DenseLearner(NetworkLearner):
    """The network sees RGB and, if there is a detector, its map as a fourth channel.

    Other channels, and floats in their own units, it sees as they are, scaled as ``form`` says.
    """

    model: DenseModel
    task: DenseTask
    network: DenseNetwork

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
        batches = CropBatches(self.model, self.task.blends, train, validation, self._recolour)
        return fit(self.network, batches, options, self.checkpoint(options, self.network, batches))

    def outputs(self, images: Iterable[Image]) -> Iterator[NDArray[np.float32]]:
        """Each image runs whole."""
        for image in images:
            pixels = self._scaling.numbers(image) if self._scaling else to_rgb(image, self.dataset.levels)
            yield self._maps(pixels[np.newaxis])[0]

    def answers(self, rows: Sequence[int]) -> Sequence[Any]:
        """From the exported file, which runs large images in tiles."""
        predictor = self._predictor
        if self.form:
            return Computed(lambda row: predictor.answer(self.dataset.image(self.dataset[row])), rows)
        return Computed(lambda row: predictor.answer(self._planes[row][..., :3]), rows)

    def write(self, path: Path, description: Description, quantize: str | None) -> Quantization | None:
        description = self._with_tiling(description)
        if quantize is None:
            write(self._trained_graph, description, path)
            return None
        model = self._trained_graph.to_model("sfumato")
        return DenseQuantizer(self.task, self.dataset, description, model).write(quantize, path)

    def _with_tiling(self, description: Description) -> Description:
        return description._replace(provenance=description.provenance | {"tiling": self.tiling._asdict()})

    @property
    def tiling(self) -> Tiling:
        halo, alignment = tiling_of(self.input_detector) if self.input_detector else Tiling(0)
        if self.model.halo is None or halo is None:
            return Tiling()
        shrink = self.network.shrink
        reach = (self.model.halo + self.network.softens + 2 * (shrink > 1)) * shrink
        return Tiling(reach + halo, math.lcm(self.model.stride * shrink, alignment))

    @property
    def _scaling(self) -> InputForm | None:
        return self.form if self.form and self.form.ranges else None

    @property
    def _recolour(self) -> Recolour:
        if self._scaling is None:
            return random_colours if self.task.recolours else random_exposures
        return same_values if self._scaling.dtype == "float32" else random_exposures

    def _read(self, dataset: Dataset) -> Dataset:
        self.form = _form_of(dataset)
        if self.form and self.input_detector:
            raise UsageError("a detector's map can only be added to grey or RGB; leave out --detector")
        store = _PlaneStore()
        dataset = dataset if self.form else dataset.with_shared_levels()
        dataset = dataset.read_all(self._with_room_for_target, store.append)
        self._planes, self._given_splits = store.mapped(), [pair.split for pair in dataset]
        return dataset

    def _with_room_for_target(self, image: Image) -> Planes:
        if self._scaling:
            inputs = [np.rint(self._scaling.shares(self._scaling.numbers(image)) * 65535).astype(np.uint16)]
        else:
            rgb = to_rgb(image)
            inputs = [rgb, *self._edges(rgb, np.uint8)]
        return np.dstack([*inputs, np.zeros(image.shape[:2], np.uint8)])

    def _take_target(self, row: int) -> None:
        planes = self._planes[row]
        target = np.asarray(self.task.target(self.dataset.truth(self.dataset[row], planes.shape[:2])))
        if target.dtype != np.uint8 or target.shape != planes.shape[:2]:
            raise PluginError(
                f"{type(self.task).__name__}.target gives {target.dtype} of shape {target.shape} for "
                f"{self.dataset[row].name}, not uint8 of shape {planes.shape[:2]}"
            )
        if self.dataset[row].split == "train":
            target = self.model.training_target(self.task, planes[..., :-1], target)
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

        own, weights = stored_weights(self.network.keras), None
        if Path(source).suffix.lower() == ".onnx":
            weights = named_weights(onnx.load(Predictor(source, "cpu").path), own)
        elif isinstance(detector := self.model.engine.detector(source), NetworkDetector):
            weights = named_weights(detector.onnx_model(), own)
        if weights is None:
            raise UsageError(
                f"start={source} does not hold this model's weights; "
                "give a file that was trained with the same model, backbone and input"
            )
        set_stored_weights(self.network.keras, weights)

    def _edges(self, rgb: Rgb, dtype: type) -> list[NDArray[Any]]:
        """The fourth channel, if there is one."""
        detector = self.input_detector
        return [detector.engine.detect(rgb, detector.as_exported(), dtype=dtype)] if detector else []

    def _maps(self, batch: NDArray[Any]) -> NDArray[np.float32]:
        if self._scaling:
            return self.network.maps(self._scaling.shares(batch))
        inputs = [np.dstack([to_float(rgb), *self._edges(rgb, np.float32)]) for rgb in batch]
        return self.network.maps(np.stack(inputs))

    def _verified_graph(self) -> OnnxGraph:
        graph, inputs = _scaling_graph(self._scaling) if self._scaling else self._rgb_graph()
        shape = ["N", "H", "W", *self.network.depth]
        graph.output(self.task.output, self.network.to_onnx(graph, inputs), np.float32, shape)
        corner = self._planes_of("train")[0][:_SAMPLE_SIDE, :_SAMPLE_SIDE, :-1]
        sample = corner.take(range(3), axis=2, mode="wrap")
        sample = np.asarray(sample >> 8 if self._scaling else sample, np.uint8)
        batches: list[Any] = probes([sample, 255 - sample])
        if self._scaling:
            batches = list(map(self._scaling.probe, batches))
        verify(graph, self._maps, batches, self.model_name)
        return graph

    def _rgb_graph(self) -> tuple[OnnxGraph, str]:
        """A graph from the file's input to the network's."""
        graph, rgb = image_graph()
        inputs = graph.op("Mul", graph.cast(rgb, np.float32), np.float32(1 / 255))
        if self.input_detector:
            edges = graph.op("Unsqueeze", add_detector(graph, rgb, self.input_detector, self.input_name), [3])
            inputs = graph.op("Concat", inputs, edges, axis=3)
        return graph, inputs

    @cached_property
    def _trained_graph(self) -> OnnxGraph:
        return self._verified_graph()

    @cached_property
    def _predictor(self) -> Predictor:
        description = Description(self.task_name, self.task.labels, self.provenance(0))
        return predictor_of(self._trained_graph, self._with_tiling(description), self.task.engine)


def _form_of(dataset: Dataset) -> InputForm | None:
    """None if the training images are grey or RGB, and in no units of their own."""
    telling = chain(islice(dataset.training_images(), 1), dataset.training_images(least_bits=32))
    if all(is_grey_or_colour(image) and not has_own_units(image) for image in telling):
        return None
    form, ranges, dtypes = None, [], set()
    for image in dataset.training_images():
        form = form or InputForm(channel_names(image))
        with suppress(InputError):  # read_all names an image with other channels.
            image = form.matched(image)
            ranges.append([_range_of(select_channels(image, place)) for place in range(len(form.channels))])
            dtypes.add(image.dtype)
    assert form
    blacks, whites = np.min(ranges, axis=0)[:, 0].tolist(), np.max(ranges, axis=0)[:, 1].tolist()
    widest: Any = np.result_type(*dtypes).name
    return InputForm(form.channels, tuple(zip(blacks, whites, strict=True)), widest)


def _range_of(channel: Image) -> tuple[float, float]:
    """Black and white, in the numbers of its file."""
    black, white = levels_of(channel)
    offset = SIGNED_ZERO if facts_of(channel).signed else 0
    return float(black - offset), float(white - offset)


def _scaling_graph(form: InputForm) -> tuple[OnnxGraph, str]:
    """A graph that does ``form.shares``."""
    graph, (black, white) = OnnxGraph(), np.array(form.ranges, np.float32).T
    numbers = graph.input(INPUT, np.float32, ["N", "H", "W", len(form.channels)])
    shares = graph.op("Div", graph.op("Sub", numbers, black), white - black)
    return graph, graph.op("Clip", shares, np.float32(0), np.float32(1))


class _PlaneStore:
    """Images of any sizes, in a temporary file."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(prefix="sfumato-")  # noqa: SIM115
        self._places: list[tuple[int, tuple[int, ...], np.dtype[Any]]] = []

    def append(self, planes: Planes) -> None:
        self._places.append((self._file.tell(), planes.shape, planes.dtype))
        self._file.write(planes.tobytes())

    def mapped(self) -> list[Planes]:
        """This closes the file, which lasts as long as they do."""
        with self._file:
            self._file.flush()
            whole = np.memmap(self._file, np.uint8, "r+") if self._places else None
        return [np.ndarray(shape, dtype, whole, offset) for offset, shape, dtype in self._places]


def _stored(images: Iterable[Planes]) -> list[Planes]:
    store = _PlaneStore()
    for planes in images:
        store.append(planes)
    return store.mapped()
