"""The single-purpose commands as two-step and three-step graphs, with no cache and no report."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from sfumato.contracts.component import Component
from sfumato.execution.executor import Executor
from sfumato.execution.pictures import Workplace
from sfumato.execution.run import Run
from sfumato.execution.task import Feed, Task
from sfumato.threads import available_cores


def run_on_files(
    inputs: Iterable[str | Path],
    step: Component,
    writing: Mapping[str, Any] | None = None,
    *,
    more: Mapping[str, tuple[Component, Sequence[str]]] | None = None,
    threads: int | None = None,
    progress: bool = False,
    overwrite: bool = False,
    **reading: Any,
) -> Run:
    """Run the steps "read", "step" and, given the parameters of write-images, "write".

    ``more`` holds further steps by name, each with the names of its inputs, as in a graph's ``from``.
    """
    engine = step.engine
    chain = {"read": engine.create_for("reader", {"path": list(inputs), **reading}), "step": step}
    if writing is not None:
        chain["write"] = engine.create_for("writer", writing)
    tasks: list[Task] = []
    for name, component in chain.items():
        task = Task(name, name, type(component), component)
        task.feeds = [Feed(task.signature.ports[0], tasks[-1:])] if tasks else []
        tasks.append(task)
    for name, (component, sources) in (more or {}).items():
        task, known = Task(name, name, type(component), component), {task.step: task for task in tasks}
        for port, source in zip(task.signature.ports, sources, strict=True):
            maker, _, output = source.partition(".")
            task.feeds.append(Feed(port, [known[maker]], output=output))
        tasks.append(task)
    workplace = Workplace(threads=threads or available_cores())
    executor = Executor(tasks, engine, workplace, progress=progress, overwrite=overwrite)
    executor.run()
    return Run(executor)
