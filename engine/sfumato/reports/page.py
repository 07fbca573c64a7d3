"""The report: one HTML page that needs no other file and runs no script."""

import os
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from itertools import groupby
from pathlib import Path
from typing import Any

from sfumato.errors import InputError
from sfumato.execution.executor import collected
from sfumato.execution.outputs import output_of
from sfumato.execution.run import Run
from sfumato.execution.task import Task
from sfumato.files import remove_abandoned
from sfumato.images.formats import FORMAT_OF_SUFFIX
from sfumato.images.reading import read_image
from sfumato.images.sheets import thumbnail
from sfumato.pages.writing import data_address, jpeg_address, write_page
from sfumato.reports.diagram import diagram_of
from sfumato.reports.record import Reported, versions, write_record
from sfumato.tables import Result, Table

_MOST_PICTURES = 15
_LARGEST_SIDE = 1600
_MOST_BYTES_AS_IS = 400_000


def write_report(graph: Reported, run: Run, path: Path) -> None:
    """Write the page, and the record beside it."""
    remove_abandoned(path.parent)
    write_record(graph, run, path.with_suffix(".json"))
    write_page(
        path,
        "run.html",
        graph=graph,
        run=run,
        finished=datetime.now().astimezone().strftime("%Y-%m-%d %H:%M %Z"),
        diagram=diagram_of(run),
        failures=Table(failure._asdict() for failure in run.failures),
        strips=list(_strips(run)),
        sections=list(_sections(run)),
        versions=versions(graph, run),
        record=path.with_suffix(".json").name,
    )


def _strips(run: Run) -> Iterator[tuple[str, list[tuple[str, str]]]]:
    """For a few source images, the previews that were kept of each step's picture."""
    executor = run.executor
    cache = executor.workplace.cache
    assert cache
    sets = [
        (task, images.output(name) if name else images, f"{task.label}.{name}" if name else task.label)
        for task in executor.tasks
        if (images := (outcome := executor.outcomes[task]).images) is not None
        for name in (outcome.stage and outcome.stage.by_output) or [""]
    ]
    # Where a sweep has too many, every step still gets its share.
    ranks = {
        task: rank for _, own in groupby(sets, lambda s: s[0].step) for rank, (task, *_) in enumerate(own)
    }
    order = {task: place for place, (task, *_) in enumerate(sets)}
    sets.sort(key=lambda pair: ranks[pair[0]])
    for source in executor.outputs.sources:
        for index in source.previewed:
            strip: dict[bytes, tuple[int, str, str]] = {}
            for task, images, label in sets:
                if images.source is source and len(strip) < _MOST_PICTURES and index in images.indices:
                    key = images.picture(images.indices.index(index), {}).key
                    with suppress(OSError):
                        os.utime(preview := cache.path("previews", key))
                        address = data_address(Path(preview).read_bytes(), "jpeg")
                        strip.setdefault(key, (order[task], label, address))
            if len(strip) > 1:
                yield source.files[index].relative, [shown[1:] for shown in sorted(strip.values())]


def _sections(run: Run) -> Iterator[dict[str, Any]]:
    steps: dict[str, list[Task]] = {}
    for task in run.executor.tasks:
        steps.setdefault(task.step, []).append(task)
    # What sums a sweep up comes before the many results that it is made from.
    for step, tasks in sorted(steps.items(), key=lambda item: len(item[1]) > 1):
        parts = [(task.point, result) for task in tasks if (result := run.executor.outcomes[task].result)]
        result = collected(parts)
        values = collected([(point, Result(values=part.values)) for point, part in parts if len(part.table)])
        tables = {"": result.table, "values": values.table, **result.tables}
        pictures = [
            (name, path) for name, path in result.files.items() if path.suffix.lower() in FORMAT_OF_SUFFIX
        ]
        section = {
            "step": step,
            "tables": {title: table for title, table in tables.items() if len(table)},
            "pictures": [
                (name, found) for name, path in pictures[:_MOST_PICTURES] if (found := _picture(path))
            ],
            "more_pictures": max(0, len(pictures) - _MOST_PICTURES),
            "outputs": [path for task in tasks if (path := output_of(task)) and path.exists()],
        }
        if section["tables"] or section["pictures"] or section["outputs"]:
            yield section


def _picture(path: Path) -> str | None:
    if path.suffix.lower() == ".png" and path.stat().st_size <= _MOST_BYTES_AS_IS:
        return data_address(path.read_bytes(), "png")
    try:
        small = thumbnail(read_image(path, page=0), _LARGEST_SIDE)
    except InputError:
        return None
    return jpeg_address(small)
