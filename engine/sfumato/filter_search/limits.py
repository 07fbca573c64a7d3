"""Keeping candidates within a size of file and a time for each image."""

import bisect
import json
import math
import time
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from sfumato.datasets.seen import SeenPictures
from sfumato.errors import UsageError
from sfumato.export.whole_image import NetworkFile
from sfumato.filter_search.trainer import Family
from sfumato.runtime.format import INPUT
from sfumato.runtime.sessions import open_session
from sfumato.training.backend import load_tensorflow
from sfumato.training.checkpoints import Checkpoint
from sfumato.training.image_learner import ImageLearner
from sfumato.training.network import Network, converted

if TYPE_CHECKING:
    import onnx

MARKS_WITHIN_A_LIMIT = 128
"""How many training pictures a file records if its size is limited."""
# For the scores and counts in the metadata, and constants that only untrained layers share.
_SPARE_BYTES = 1500
_TIME_ALLOWED = 0.9  # The next measurement will differ a little.
_RUNS = 30


def milliseconds(model: Path | bytes, size: int) -> float:
    """The least time that ONNX Runtime takes, on one CPU thread, for one image of the network's own size."""
    session, image = open_session(model, threads=1), {INPUT: np.full((1, size, size, 3), 128, np.uint8)}
    least = math.inf
    for _ in range(_RUNS):
        start = time.perf_counter()
        session.run(None, image)
        least = min(least, time.perf_counter() - start)
    return 1000 * least


class Limits:
    def __init__(
        self,
        family: Family,
        learner: ImageLearner,
        max_kb: float | None,
        max_ms: float | None,
        record: Checkpoint | None,
    ) -> None:
        """Times are kept in ``record``, since a resumed search must meet the same candidates."""
        self._family, self._task, self._preprocessing = family, learner.task, learner.preprocessing
        marks = SeenPictures.of(
            (pair.digest for pair in learner.dataset if pair.split != "test"), MARKS_WITHIN_A_LIMIT
        )
        self._notes = [learner.task.facts, marks.to_provenance()]
        self._max_kb, self._max_ms = max_kb, max_ms
        self._record: Checkpoint | None = None
        saved = record.load() if record else None
        self._times: dict[str, float] = saved[0] if saved else {}
        if excess := self._excess([1] * len(family.model.filters)):
            raise UsageError(f"even with one filter a layer, {excess}; raise the limit, or lower size")
        self._record = record  # Only now, so that a refusal on a busy machine is not remembered.

    def fitted(self, filters: Sequence[int]) -> list[int]:
        """Over a limit, all layers are narrowed in proportion, so that no trial is spent on a useless one."""
        widest = max(filters)

        def narrowed(to: int) -> list[int]:
            return [max(1, round(count * to / widest)) for count in filters]

        if not self._excess(filters):
            return list(filters)
        # Time does not rise steadily with width, but bisection ends on a width that it has seen to fit.
        fitting = bisect.bisect(range(2, widest), False, key=lambda to: bool(self._excess(narrowed(to))))
        return narrowed(fitting + 1)

    def _excess(self, filters: Sequence[int]) -> str | None:
        if self._max_kb and (kb := self._kilobytes(filters)) > self._max_kb:
            return f"the file needs {math.ceil(kb)} kB"
        if self._max_ms and (ms := self._milliseconds(filters) / _TIME_ALLOWED) > self._max_ms:
            return f"an image needs {ms:.2g} ms"
        return None

    def _kilobytes(self, filters: Sequence[int]) -> float:
        return (self._bytes_besides_weights + 4 * self._family.weight_count(filters)) / 1000

    @cached_property
    def _bytes_besides_weights(self) -> int:
        """Going by a real export with one filter a layer, which takes the most nodes."""
        family, detector = self._family, self._preprocessing.detector
        filters = [1] * len(family.model.filters)
        network = Network(family.member(filters), self._task, family.input_shape, seed=0)
        graph = len(self._file(network.to_onnx())) - 4 * family.weight_count(filters)
        metadata = [self._notes, family.model.parameters, detector and detector.parameters]
        return graph + len(json.dumps(metadata)) + _SPARE_BYTES

    def _milliseconds(self, filters: Sequence[int]) -> float:
        if (name := ",".join(map(str, filters))) not in self._times:
            self._times[name] = milliseconds(self._file(self._untrained(filters)), self._preprocessing.size)
            if self._record:
                self._record.save(self._times, [])
        return self._times[name]

    def _file(self, network: "onnx.ModelProto") -> bytes:
        graph = NetworkFile(self._preprocessing.to_model(), network, self._task.output).joined()
        return bytes(graph.to_model("sfumato").SerializeToString())

    def _untrained(self, filters: Sequence[int]) -> "onnx.ModelProto":
        """Far quicker than converting each candidate."""
        from onnx import ModelProto, numpy_helper

        network = ModelProto()
        network.CopyFrom(self._network)
        for given, weight in zip(
            network.graph.input[1:], self._family.first_weights(filters, 0), strict=True
        ):
            network.graph.initializer.append(numpy_helper.from_array(weight, given.name))
        del network.graph.input[1:]
        return network

    @cached_property
    def _network(self) -> "onnx.ModelProto":
        tf, _ = load_tensorflow()
        image = tf.TensorSpec([None, *self._family.input_shape], name="input")
        return converted(self._family.probabilities, [image, *self._family.weight_specs()])
