"""The per-image pass. All the steps that want something of an image get it while it is in memory.

``fulfil`` is what a worker runs.
"""

import errno
import io
import json
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from sfumato.cache.digests import key_of, stamp_of, stamp_of_version
from sfumato.cache.index import Index, in_batches
from sfumato.cache.results import encoded, load_table, packed
from sfumato.contracts.step import RowStep
from sfumato.errors import PluginError
from sfumato.execution.accounts import Accounts, PictureError
from sfumato.execution.images import Images, joint_key
from sfumato.execution.outputs import Targets
from sfumato.execution.pictures import Evaluation, Picture, Workplace
from sfumato.execution.source import naming
from sfumato.execution.stage import Stage
from sfumato.execution.tiling import Tiling
from sfumato.files import replacing
from sfumato.images.arrays import Image
from sfumato.images.finding import ImageFile
from sfumato.images.formats import version_of
from sfumato.images.limits import BATCH_BYTES
from sfumato.images.naming import pages_by_file
from sfumato.images.writing import NeedsTiffError
from sfumato.ownership import Origin, Recorder, SummedFile, claim
from sfumato.progress import tracked
from sfumato.tables import Table, repeated


class Request(NamedTuple):
    sink: int
    position: int
    key: bytes
    stage: Stage
    pictures: list[Picture]
    target: str | None
    """The file to write, or None for a row."""
    origin: Origin = Origin()
    pages: Images | None = None
    """All that go into the file, if the writer joins them. ``pictures`` then holds only the first."""
    progress: bool = False
    overwrite: bool = False
    stand_in: str | None = None
    """The file to write if the format of ``target`` cannot hold the image."""


class Answer(NamedTuple):
    sink: int
    position: int
    key: bytes
    value: bytes
    """A row as a JSON object, a packed table, or the mark of the file that was written."""
    replaced: bool = False
    target: str | None = None


def output_fact(path: str | Path) -> bytes:
    """The name under which the index keeps the mark of a file that a run wrote."""
    return b"out" + os.fsencode(path)


def mark_of(path: str | Path) -> bytes:
    """Changes whenever the file does. Empty if there is no such file."""
    try:
        return stamp_of(str(path))
    except OSError:
        return b""


def _mark_after_rename(path: str, before: tuple[int, ...]) -> bytes:
    """By now the name could be another run's file. The rename itself changes only the last of a version."""
    with suppress(OSError):
        if (version := version_of(path))[:-1] == before[:-1]:
            return stamp_of_version(version)
    return os.urandom(8)


def fulfil(
    images: Sequence[Sequence[Request]], workplace: Workplace, recorder: Recorder
) -> tuple[list[Answer], Accounts]:
    answers: list[Answer] = []
    accounts = Accounts()
    batch = _Batch(workplace.threads, answers, accounts)
    for requests in images:
        evaluation = Evaluation((picture for request in requests for picture in request.pictures), workplace)
        tiling = Tiling(evaluation)
        for request in requests:
            try:
                if request.target is not None:
                    answers.append(_fitting_file(request, evaluation, tiling, recorder))
                elif takes_batches(request) and not tiling.is_large(request.pictures[0]):
                    batch.add(request, evaluation.shared(request.pictures[0]))
                else:
                    answers.append(_row(request, evaluation, tiling))
            except Exception as error:  # A step is anyone's code.
                if _is_read_only(error, request.target):
                    raise  # It is no fault of this image, and the others would fail alike.
                _fail(request, error, accounts)
            evaluation.release(request.pictures)
        accounts.add(evaluation.accounts)
    batch.finish()
    return answers, accounts


def _fail(request: Request, error: Exception, accounts: Accounts) -> None:
    files = [picture.file for picture in request.pictures]
    accounts.fail(PictureError.of(error, request.stage.label, files[0], files))


def takes_batches(request: Request) -> bool:
    if request.target is not None or len(request.pictures) > 1:
        return False
    return type(request.stage.component).row_batch is not RowStep.row_batch


class _Batch:
    """Images that wait to go through their steps together."""

    def __init__(self, threads: int, answers: list[Answer], accounts: Accounts) -> None:
        self._threads, self._answers, self._accounts = threads, answers, accounts
        self._waiting: dict[int, list[tuple[Request, Image]]] = {}
        self._bytes = 0

    def add(self, request: Request, image: Image) -> None:
        self._waiting.setdefault(request.sink, []).append((request, image))
        self._bytes += image.nbytes
        if self._bytes > BATCH_BYTES:
            self.finish()

    def finish(self) -> None:
        for members in self._waiting.values():
            self._answer(members)
        self._waiting, self._bytes = {}, 0

    def _answer(self, members: list[tuple[Request, Image]]) -> None:
        requests, images = zip(*members, strict=True)
        stage, start = requests[0].stage, time.perf_counter()
        step = stage.component
        try:
            found = step.row_batch(list(images), self._threads)
            values = [(one, stored_rows(step, rows)) for one, rows in zip(requests, found, strict=True)]
        except Exception as error:  # Alone, only the image that is the cause fails.
            if len(members) == 1:
                _fail(requests[0], error, self._accounts)
            else:
                for member in members:
                    self._answer([member])
        else:
            self._answers += [Answer(one.sink, one.position, one.key, value) for one, value in values]
            self._accounts.count(stage.label, time.perf_counter() - start, len(members))


def _is_read_only(error: Exception, target: str | None) -> bool:
    if not (target and isinstance(error, OSError) and error.filename == target):
        return False
    return error.errno in (errno.EACCES, errno.EROFS) and not os.access(Path(target).parent, os.W_OK)


def _row(request: Request, evaluation: Evaluation, tiling: Tiling) -> Answer:
    stage, step, rows = request.stage, request.stage.component, None
    if type(step).row_in_bands is not RowStep.row_in_bands and tiling.is_large(request.pictures[0]):
        banded, start = list(map(tiling.banded, request.pictures)), time.perf_counter()
        rows = step.row_in_bands(*banded)
        tiling.save_previews()
    if rows is None:
        images, start = list(map(evaluation.shared, request.pictures)), time.perf_counter()
        extras = stage.extras(name=request.pictures[0].file.relative, threads=evaluation.workplace.threads)
        rows = step.row(*images, **extras)
    value = stored_rows(step, rows)
    evaluation.accounts.count(stage.label, time.perf_counter() - start)
    return Answer(request.sink, request.position, request.key, value)


def stored_rows(step: Any, rows: Any) -> bytes:
    """What ``row`` returned, as the index keeps it."""
    if isinstance(rows, dict):
        return encoded(rows)
    if isinstance(rows, list) and all(isinstance(row, dict) for row in rows):
        rows = Table(rows)
    if not isinstance(rows, Table):
        raise PluginError(
            f"{type(step).__name__}.row gave {type(rows).__name__}, not a dict, dicts or a Table"
        )
    return packed(rows)


def _fitting_file(request: Request, evaluation: Evaluation, tiling: Tiling, recorder: Recorder) -> Answer:
    try:
        return _file(request, evaluation, tiling, recorder)
    except NeedsTiffError:
        if not request.stand_in:
            raise
    target, writer = request.stand_in, request.stage.component.with_more_room()
    claim([target], request.pictures[0].file.locations, request.overwrite)
    request = request._replace(stage=Stage(request.stage.label, writer), target=target)
    return _file(request, evaluation, tiling, recorder)


def _file(request: Request, evaluation: Evaluation, tiling: Tiling, recorder: Recorder) -> Answer:
    accounts = evaluation.accounts
    assert request.target
    write = _writing(request, evaluation, tiling)
    start = time.perf_counter() - sum(accounts.seconds.values())
    with replacing(Path(request.target)) as temporary:
        with io.BufferedWriter(summed := SummedFile(str(temporary), "w")) as file:
            write(file)
        version, replaced = version_of(str(temporary)), os.path.lexists(request.target)
        *_, size, written, _ = version
        recorder.add(request.target, request.origin, size, written, summed.checksum(size))
    mark = _mark_after_rename(request.target, version) if evaluation.stored else b""
    accounts.count(request.stage.label, max(0, time.perf_counter() - sum(accounts.seconds.values()) - start))
    return Answer(request.sink, request.position, request.key, mark, replaced, request.target)


def _writing(request: Request, evaluation: Evaluation, tiling: Tiling) -> Callable[[BinaryIO], None]:
    (picture,), writer, workplace = request.pictures, request.stage.component, evaluation.workplace
    source = picture.source_file()
    if request.pages is not None:
        pages = request.pages.within(workplace, evaluation.accounts, request.stage.label)
        images = tracked(pages.every_image(), request.progress, picture.file.relative, "page", len(pages))
        return lambda file: writer.write_pages(source, file, pages.files, images)
    if tiling.is_large(picture):
        bands, height = tiling.bands(picture), tiling.shape(picture)[0]
    else:
        image = tiling.whole(picture)
        bands, height = iter([image]), len(image)
    return lambda file: writer.write_from(source, file, bands, height)


IMAGES = "images"
WAITING, CACHED, MADE, REPLACED = range(4)


class Written(NamedTuple):
    image: ImageFile
    output: str
    replaced: bool
    """Whether this run wrote over a file of that name."""


class Sink:
    """A writer or a row step, with its paired inputs and what has been made of them."""

    def __init__(
        self, stage: Stage, inputs: Sequence[Images], targets: Targets | None = None, progress: bool = False
    ) -> None:
        self._pages: list[Images] = []
        self._progress = progress
        if targets and stage.component.eight_bit:
            inputs = [inputs[0].in_eight_bits()]
        if targets and stage.component.joins_pages:
            groups = pages_by_file(inputs[0].files)
            self._pages = [inputs[0].select(group) for group in groups]
            inputs = [inputs[0].select(group[0] for group in groups)]
        self.stage, self.inputs, self.targets = stage, inputs, targets
        self.states = bytearray(len(inputs[0]))
        self._rows: dict[int, bytes] = {}
        self._top_level = str(targets.folder / "_").count(os.sep) if targets else 0

    def request(self, number: int, position: int, made: dict[tuple[int, int], Picture]) -> Request:
        pictures = [images.picture(position, made) for images in self.inputs]
        key = joint_key(self.stage, pictures)
        if self.targets is None:
            return Request(number, position, key, self.stage, pictures, None)
        target = self.targets.paths[position]
        origin = self.targets.origin.deeper(target.count(os.sep) - self._top_level)
        pages = self._pages[position] if self._pages else None
        key = key if pages is None else key_of(key, pages.key())
        return Request(
            number,
            position,
            key,
            self.stage,
            pictures,
            target,
            origin,
            pages,
            self._progress,
            self.targets.overwrite,
            self._stand_in_for(target, self.targets),
        )

    def fact_name(self, position: int, key: bytes) -> bytes:
        return b"row" + key if self.targets is None else output_fact(self.targets.paths[position])

    def recall(self, request: Request, fact: bytes | None) -> bool:
        if fact is None:
            return False
        if self.targets is None:
            self._rows[request.position] = fact
        else:
            places = filter(None, (request.target, request.stand_in))
            written = next((path for path in places if fact == request.key + mark_of(path)), None)
            if written is None or written in self.targets.foreign:  # Writing it again restores a lost ledger.
                return False
            self.targets.paths[request.position] = written
        self.states[request.position] = CACHED
        return True

    def _stand_in_for(self, target: str, targets: Targets) -> str | None:
        if not self._roomier_suffix:
            return None
        path = target.removesuffix(self.stage.component.suffix) + self._roomier_suffix
        return None if path in targets.planned else path

    @cached_property
    def _roomier_suffix(self) -> str | None:
        writer = self.stage.component.with_more_room()
        return writer.suffix if writer else None

    def take(self, answer: Answer) -> tuple[bytes, bytes]:
        """Returns the fact by which a later run knows that this is done."""
        self.states[answer.position] = REPLACED if answer.replaced else MADE
        name = self.fact_name(answer.position, answer.key)  # That of the planned file, as a rerun asks.
        if self.targets and answer.target:
            self.targets.paths[answer.position] = answer.target
        if self.targets is None:
            self._rows[answer.position] = answer.value
            return name, answer.value
        return name, answer.key + answer.value

    def rows(self) -> list[tuple[ImageFile, dict[str, Any]]]:
        files = self.inputs[0].files
        answers = sorted(self._rows.items())
        return [(files[position], row) for position, value in answers for row in _rows_in(value)]

    def table(self) -> Table:
        """Each row begins with the columns of its image."""
        files, parts = self.inputs[0].files, []
        # A table for each lone row would slow a folder of many small images.
        for are_lone, answers in groupby(sorted(self._rows.items()), lambda answer: _is_lone(answer[1])):
            if are_lone:
                parts.append(Table(naming(files[position]) | json.loads(row) for position, row in answers))
                continue
            for position, value in answers:
                own = load_table(io.BytesIO(value))
                names = {name: repeated(cell, len(own)) for name, cell in self._naming(position).items()}
                parts.append(Table(names | own.arrays))
        # Where no image has a row, the table still has its columns.
        return Table.joined(parts) if any(map(len, parts)) or not parts else parts[0]

    def further_tables(self) -> dict[str, Table]:
        """If an image can have no row, "images" names all that did not fail."""
        if all(map(_is_lone, self._rows.values())):
            return {}
        return {IMAGES: Table(map(self._naming, sorted(self._rows)))}

    def _naming(self, position: int) -> dict[str, Any]:
        return self.inputs[0].source.naming(self.inputs[0].indices[position])

    def written(self) -> list[Written]:
        paths = self.targets.paths if self.targets else []
        files = [file._replace(page=None) if self._pages else file for file in self.inputs[0].files]
        outputs = zip(files, paths, self.states, strict=True)
        return [Written(file, target, state == REPLACED) for file, target, state in outputs if state]


def _is_lone(value: bytes) -> bool:
    return value.startswith(b"{")


def _rows_in(value: bytes) -> list[dict[str, Any]]:
    return [json.loads(value)] if _is_lone(value) else load_table(io.BytesIO(value)).rows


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
