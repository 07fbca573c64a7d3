"""Finding the chain of a graph that is to become one ONNX file."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from sfumato.contracts.signatures import path_roles
from sfumato.detection.fuzzy_step import FuzzyStep
from sfumato.errors import UsageError, unknown
from sfumato.execution.task import Task
from sfumato.export.chain import export_chain

if TYPE_CHECKING:
    from sfumato.graphs.graph import Graph


class Link(NamedTuple):
    task: Task
    output: str = ""


def export_graph(
    graph: "Graph", tasks: list[Task], path: Path, params: Mapping[str, Any] | None, step: str | None
) -> Path:
    """No image is read, unless a step of the chain needs a model that has yet to be trained."""
    links = _links(Link(end := _end(tasks, step)))
    if len(sources := {fed.task.label for task, _ in links for fed in _fed_by(task) if fed not in links}) > 1:
        raise UsageError(
            f"an exported file takes one image, but {end.step} reads {' and '.join(sorted(sources))}"
        )
    needed = [r.task.step for task, _ in links for r in task.references.values()]
    if _trains(end):
        needed.append(links.pop().task.step)
    run = graph.run(params, only=needed, report=False, progress=True) if needed else None
    components = []
    for task, output in links:
        values = dict(task.parameters)
        for name, (source, provided) in task.references.items():
            assert run
            values[name] = run.result(source.step, **source.point).provided(provided)
        component = task.component or graph.engine.configure(task.plugin, values, task.use)
        components.append(component.changed(output=output) if output else component)
    feeds = [[links.index(fed) + 1 if fed in links else 0 for fed in _fed_by(task)] for task, _ in links]
    model: Path | None
    if run and _trains(end):
        model = run.result(end.step, **end.point).files["model"]
    else:
        model = components.pop().parameters["model"] if _classifies(end) else None
    return export_chain(components, path, model, feeds=feeds)


def _links(link: Link) -> list[Link]:
    """The link, after those that make its images. Only a rule base can join several, or give several."""
    task = link.task
    if task.signature.role == "image" and (len(task.feeds) > 1 or link.output) and not _has_rules(task):
        does = "has named outputs" if link.output else "joins several images"
        raise UsageError(f"the step {task.step} {does}, so it is not part of a chain")
    above = [one for fed in _fed_by(task) if fed.task.signature.role == "image" for one in _links(fed)]
    return list(dict.fromkeys([*above, link]))


def _fed_by(task: Task) -> list[Link]:
    """The steps that make or read its images, past any that only choose among them."""
    feeds = task.feeds if task.signature.role == "image" else task.feeds[:1]
    links = [Link(feed.tasks[0], feed.output) for feed in feeds]
    return [
        fed if fed.task.signature.role == "image" or not fed.task.feeds else _fed_by(fed.task)[0]
        for fed in links
    ]


def _has_rules(task: Task) -> bool:
    return issubclass(task.plugin, FuzzyStep)


def _classifies(task: Task) -> bool:
    return task.signature.role == "row" and "model" in path_roles(task.plugin)


def _trains(task: Task) -> bool:
    return "model" in getattr(task.plugin, "provides", ()) and "model" not in path_roles(task.plugin)


def _end(tasks: list[Task], step: str | None) -> Task:
    if step is None:
        ends = [t for t in tasks if _classifies(t)] or [t for t in tasks if _trains(t)]
        if not ends:
            makers = [
                task
                for task in tasks
                if task.signature.role == "image" and (len(task.feeds) == 1 or _has_rules(task))
            ]
            continued = {feed.tasks[0] for task in makers for feed in task.feeds}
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
