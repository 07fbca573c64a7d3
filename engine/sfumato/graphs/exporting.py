"""Finding the chain of a graph that is to become one ONNX file."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sfumato.contracts.signatures import path_roles
from sfumato.errors import UsageError, unknown
from sfumato.execution.task import Task
from sfumato.export.chain import export_chain

if TYPE_CHECKING:
    from sfumato.graphs.graph import Graph


def export_graph(
    graph: "Graph", tasks: list[Task], path: Path, params: Mapping[str, Any] | None, step: str | None
) -> Path:
    """No image is read, unless a step of the chain needs a model that has yet to be trained."""
    links = [end := _end(tasks, step)]
    while links[0].feeds:
        links.insert(0, links[0].feeds[0].tasks[0])
    links = [task for task in links if task.signature.role == "image" or task is end]
    for task in links:
        if task.signature.role == "image" and len(task.feeds) > 1:
            raise UsageError(f"the step {task.step} joins several images, so it is not part of a chain")
    needed = [r.task.step for task in links for r in task.references.values()]
    if _trains(end):
        needed.append(links.pop().step)
    run = graph.run(params, only=needed, report=False, progress=True) if needed else None
    components = []
    for task in links:
        values = dict(task.parameters)
        for name, (source, provided) in task.references.items():
            assert run
            values[name] = run.result(source.step, **source.point).provided(provided)
        components.append(task.component or graph.engine.configure(task.plugin, values, task.use))
    if run and _trains(end):
        return export_chain(components, path, run.result(end.step, **end.point).files["model"])
    return export_chain(components, path, components.pop().parameters["model"] if _classifies(end) else None)


def _classifies(task: Task) -> bool:
    return task.signature.role == "row" and "model" in path_roles(task.plugin)


def _trains(task: Task) -> bool:
    return "model" in getattr(task.plugin, "provides", ()) and "model" not in path_roles(task.plugin)


def _end(tasks: list[Task], step: str | None) -> Task:
    if step is None:
        ends = [t for t in tasks if _classifies(t)] or [t for t in tasks if _trains(t)]
        if not ends:
            makers = [task for task in tasks if task.signature.role == "image" and len(task.feeds) == 1]
            continued = {task.feeds[0].tasks[0] for task in makers}
            ends = [task for task in makers if task not in continued]
    else:
        ends = [task for task in tasks if task.step == step]
        if not ends:
            raise UsageError(unknown("step", step, {task.step for task in tasks}))
    names = list(dict.fromkeys(task.step for task in ends))
    if len(names) > 1:
        raise UsageError(f"the graph has several chains; choose with --step among: {', '.join(names)}")
    if not ends or not (ends[0].signature.role == "image" or _classifies(ends[0]) or _trains(ends[0])):
        raise UsageError("only a filter, a detector, or a step that trains or predicts can end an export")
    if len(ends) > 1:
        raise UsageError(
            f"the step {names[0]} is swept; --set one value for each of: {', '.join(ends[0].point)}"
        )
    return ends[0]
