"""The work on one source image: every row and file that is wanted of it. This is what a worker runs."""

import errno
import io
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sfumato.cache.digests import stamp_of, stamp_of_version
from sfumato.cache.results import encoded
from sfumato.errors import PluginError
from sfumato.execution.accounts import Accounts, PictureError
from sfumato.execution.pictures import Evaluation, Picture, Workplace
from sfumato.execution.stage import Stage
from sfumato.execution.tiling import Tiling
from sfumato.files import replacing
from sfumato.images.formats import version_of
from sfumato.ownership import Origin, Recorder, SummedFile


class Request(NamedTuple):
    sink: int
    position: int
    key: bytes
    stage: Stage
    pictures: list[Picture]
    target: str | None
    """The file to write, or None for a row."""
    origin: Origin = Origin()


class Answer(NamedTuple):
    sink: int
    position: int
    key: bytes
    value: bytes
    """A row as JSON, or the mark of the file that was written."""
    replaced: bool = False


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
    answers, accounts = [], Accounts()
    for requests in images:
        evaluation = Evaluation((picture for request in requests for picture in request.pictures), workplace)
        for request in requests:
            try:
                answers.append(
                    _row(request, evaluation)
                    if request.target is None
                    else _file(request, evaluation, recorder)
                )
            except Exception as error:  # A step is anyone's code.
                if _is_read_only(error, request.target):
                    raise  # It is no fault of this image, and the others would fail alike.
                accounts.fail(PictureError.of(error, request.stage.label, request.pictures[0].file))
            evaluation.release(request.pictures)
        accounts.add(evaluation.accounts)
    return answers, accounts


def _is_read_only(error: Exception, target: str | None) -> bool:
    if not (target and isinstance(error, OSError) and error.filename == target):
        return False
    return error.errno in (errno.EACCES, errno.EROFS) and not os.access(Path(target).parent, os.W_OK)


def _row(request: Request, evaluation: Evaluation) -> Answer:
    stage, images = request.stage, list(map(evaluation.shared, request.pictures))
    start = time.perf_counter()
    extras = stage.extras(name=request.pictures[0].file.relative, threads=evaluation.workplace.threads)
    row = stage.component.row(*images, **extras)
    if not isinstance(row, dict):
        raise PluginError(
            f"{type(stage.component).__name__}.row must return a dict, not {type(row).__name__}"
        )
    evaluation.accounts.count(stage.label, time.perf_counter() - start)
    return Answer(request.sink, request.position, request.key, encoded(row))


def _file(request: Request, evaluation: Evaluation, recorder: Recorder) -> Answer:
    (picture,), writer, accounts = request.pictures, request.stage.component, evaluation.accounts
    assert request.target
    tiling = Tiling(evaluation)
    if tiling.is_large(picture):
        bands, height = tiling.bands(picture), tiling.shape(picture)[0]
    else:
        image = evaluation.shared(picture)
        bands, height = iter([image]), len(image)
    start = time.perf_counter() - sum(accounts.seconds.values())
    with replacing(Path(request.target)) as temporary:
        with io.BufferedWriter(summed := SummedFile(str(temporary), "w")) as file:
            writer.write_from(picture.source_file(), file, bands, height)
        version, replaced = version_of(str(temporary)), os.path.lexists(request.target)
        *_, size, written, _ = version
        recorder.add(request.target, request.origin, size, written, summed.checksum(size))
    mark = _mark_after_rename(request.target, version) if evaluation.stored else b""
    accounts.count(request.stage.label, time.perf_counter() - sum(accounts.seconds.values()) - start)
    return Answer(request.sink, request.position, request.key, mark, replaced)
