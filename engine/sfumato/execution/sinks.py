"""The per-image pass. All the steps that want something of an image get it while it is in memory."""

import json
import os
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from sfumato.cache.index import Index, in_batches
from sfumato.contracts.results import Table
from sfumato.execution.images import Images, joint_key
from sfumato.execution.outputs import Targets
from sfumato.execution.pictures import Picture
from sfumato.execution.requests import Answer, Request, mark_of, output_fact
from sfumato.execution.stage import Stage
from sfumato.images.finding import ImageFile
from sfumato.images.labels import label_and_split

WAITING, CACHED, MADE, REPLACED = range(4)


class Written(NamedTuple):
    image: ImageFile
    output: str
    replaced: bool
    """Whether this run wrote over a file of that name."""


class Sink:
    """A writer or a row step, with its paired inputs and what has been made of them."""

    def __init__(self, stage: Stage, inputs: Sequence[Images], targets: Targets | None = None) -> None:
        self.stage, self.inputs, self.targets = stage, inputs, targets
        self.states = bytearray(len(inputs[0]))
        self._rows: dict[int, bytes] = {}
        self._eight_bit = targets is not None and stage.component.eight_bit
        self._top_level = str(targets.folder / "_").count(os.sep) if targets else 0

    def request(self, number: int, position: int, made: dict[tuple[int, int], Picture]) -> Request:
        pictures = [images.picture(position, made) for images in self.inputs]
        if self._eight_bit:
            pictures[0] = pictures[0].in_eight_bits()
        key = joint_key(self.stage, pictures)
        if self.targets is None:
            return Request(number, position, key, self.stage, pictures, None)
        target = self.targets.paths[position]
        origin = self.targets.origin.deeper(target.count(os.sep) - self._top_level)
        return Request(number, position, key, self.stage, pictures, target, origin)

    def fact_name(self, position: int, key: bytes) -> bytes:
        return b"row" + key if self.targets is None else output_fact(self.targets.paths[position])

    def recall(self, request: Request, fact: bytes | None) -> bool:
        if fact is None or (request.target and fact != request.key + mark_of(request.target)):
            return False
        if self.targets is None:
            self._rows[request.position] = fact
        elif request.target in self.targets.foreign:  # Writing it again restores a lost ledger.
            return False
        self.states[request.position] = CACHED
        return True

    def take(self, answer: Answer) -> tuple[bytes, bytes]:
        """Returns the fact by which a later run knows that this is done."""
        self.states[answer.position] = REPLACED if answer.replaced else MADE
        name = self.fact_name(answer.position, answer.key)
        if self.targets is None:
            self._rows[answer.position] = answer.value
            return name, answer.value
        return name, answer.key + answer.value

    def rows(self) -> list[tuple[ImageFile, dict[str, Any]]]:
        files = self.inputs[0].files
        return [(files[position], json.loads(row)) for position, row in sorted(self._rows.items())]

    def table(self) -> Table:
        return Table(_naming(file) | row for file, row in self.rows())

    def written(self) -> list[Written]:
        paths = self.targets.paths if self.targets else []
        outputs = zip(self.inputs[0].files, paths, self.states, strict=True)
        return [Written(file, target, state == REPLACED) for file, target, state in outputs if state]


def _naming(file: ImageFile) -> dict[str, Any]:
    columns = {"file": file.relative, "page": file.page, "class": label_and_split(file)[0]}
    return {column: value for column, value in columns.items() if value is not None}


def open_requests(sinks: Sequence[Sink], index: Index | None) -> Iterator[list[Request]]:
    """For each source image in turn, what is wanted of it and is not done already."""
    for source in dict.fromkeys(sink.inputs[0].source for sink in sinks):
        members = [
            (number, s.inputs[0].indices) for number, s in enumerate(sinks) if s.inputs[0].source is source
        ]
        wanted = np.concatenate([np.array(indices, np.int64) for _, indices in members])
        numbers = np.concatenate([np.full(len(indices), number) for number, indices in members])
        positions = np.concatenate([np.arange(len(indices)) for _, indices in members])
        order = np.argsort(wanted, kind="stable")
        current: list[Request] = []
        last = -1
        for batch in in_batches(range(len(order))):
            chosen = order[batch[0] : batch[-1] + 1]
            made: dict[tuple[int, int], Picture] = {}
            places = zip(numbers[chosen].tolist(), positions[chosen].tolist(), strict=True)
            requests = [sinks[number].request(number, position, made) for number, position in places]
            names = [sinks[r.sink].fact_name(r.position, r.key) for r in requests] if index else []
            facts = index.get(names) if index else {}
            for count, (image, request) in enumerate(zip(wanted[chosen].tolist(), requests, strict=True)):
                if facts and sinks[request.sink].recall(request, facts.get(names[count])):
                    continue
                if current and image != last:
                    yield current
                    current = []
                last = image
                current.append(request)
        if current:
            yield current
