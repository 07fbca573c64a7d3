"""A run as JSON: what it did, and what is needed to repeat it."""

import json
import os
import platform
import sys
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Protocol

from sfumato.cache.digests import UNREADABLE, file_digest
from sfumato.cache.results import encoded
from sfumato.engine import Engine
from sfumato.errors import InputError, SfumatoError
from sfumato.execution.outputs import output_of
from sfumato.execution.run import Run
from sfumato.execution.task import Task
from sfumato.ownership import recording
from sfumato.tables import strict_json

FORMAT_VERSION = 1
_LIBRARIES = (
    "numpy",
    "PIL",
    "simplejpeg",
    "tifffile",
    "scipy",
    "skimage",
    "onnxruntime",
    "keras",
    "distributed",
)
_MOST_ROWS = 1000


class Reported(Protocol):
    """What a report and a record ask of the graph that ran."""

    name: str
    source: Path | None
    engine: Engine


def summary(run: Run) -> dict[str, Any]:
    """With the table of each step that has a short one."""
    tables = {}
    for step in run.steps["step"]:
        try:
            table = run.table(step)
        except SfumatoError:
            continue
        if 0 < len(table) <= _MOST_ROWS:
            tables[step] = table.rows
    document = {
        "ok": run.ok,
        "seconds": round(run.seconds, 3),
        "params": run.params,
        "steps": run.steps.rows,
        "tables": tables,
        "failures": [failure._asdict() for failure in run.failures],
        "passed_over": run.strays,
        "leftovers": run.leftovers,
        "unversioned": run.unversioned,
        "report": run.report and str(run.report),
    }
    return dict(strict_json(document))


def versions(graph: Reported, run: Run) -> dict[str, str]:
    used = {graph.engine.name_for("reader"), *(task.use for task in run.executor.tasks)}
    plugins = {e.distribution: e.version for e in graph.engine.registry.entries() if e.plugin.name in used}
    libraries = {
        name: getattr(sys.modules[name], "__version__", "") for name in _LIBRARIES if name in sys.modules
    }
    return {**plugins, "python": platform.python_version(), **libraries}


def read_run_record(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The ``NAME.report.json`` of a run: its parameters, versions, seeds, tables and inputs.

    >>> graph = sfumato.Graph(params={"sigma": 2})
    >>> images = graph.add("images", "read-images", path="photo.jpg")
    >>> smooth = graph.add("smooth", "blur", images, sigma="${sigma}")
    >>> run = graph.run(report="smooth.report.html")
    >>> read_run_record("smooth.report.json")["params"]
    {'sigma': 2}
    """
    try:
        record = json.loads(Path(path).read_bytes())
        version = int(record["sfumato_record"])
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (KeyError, TypeError, ValueError, RecursionError):
        raise InputError(f"{path} is not the whole record of a run") from None
    if version > FORMAT_VERSION:
        raise InputError(f"{path} has version {version}, and this Sfumato reads {FORMAT_VERSION}; upgrade it")
    return dict(record)


def write_record(graph: Reported, run: Run, path: Path) -> None:
    executor = run.executor
    tasks = [_described(task, run) for task in executor.tasks]
    document = {
        "sfumato_record": FORMAT_VERSION,
        "graph": {"name": graph.name, "sha256": graph.source and file_digest(graph.source).hex()},
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": versions(graph, run),
        "machine": f"{platform.system()} {platform.machine()}",
        "seeds": {t["task"]: t["parameters"]["seed"] for t in tasks if "seed" in t["parameters"]},
        **summary(run),
        "tasks": tasks,
    }
    document["strays"] = document.pop("passed_over")  # Its name in this version of the format.
    with recording(path) as temporary, temporary.open("w", encoding="utf-8") as file:
        # The inputs come last and a line at a time, since there may be millions.
        file.write(json.dumps(document, indent=2).removesuffix("\n}") + ',\n  "inputs": {')
        for count, (location, digest) in enumerate(_inputs(run)):
            file.write(f'{"," if count else ""}\n    {_quoted(location)}: "{digest}"')
        file.write("\n  }\n}\n")


_quoted = json.JSONEncoder().encode


def _described(task: Task, run: Run) -> dict[str, Any]:
    outcome = run.executor.outcomes[task]
    component = outcome.stage.component if outcome.stage else task.component
    described = {
        "task": task.label,
        "use": task.use,
        "parameters": component.parameters if component else {},
        "key": outcome.stage and outcome.stage.key.hex(),
        "state": outcome.state,
        "values": outcome.result.values if outcome.result else {},
        "output": (path := output_of(task)) and str(path),
    }
    return dict(strict_json(json.loads(encoded(described))))


def _inputs(run: Run) -> Iterator[tuple[str, str]]:
    """Each file that was read, and each file or folder that a parameter named, with its SHA-256."""
    named = run.executor.keys.inputs if run.executor.keys else {}
    yield from named.items()
    seen = set(named)
    for source in run.executor.outputs.sources:
        for index, file in enumerate(source.files):
            if file.location not in seen and not (digest := source.digest(index)).startswith(UNREADABLE):
                seen.add(file.location)
                yield file.location, digest.hex()
