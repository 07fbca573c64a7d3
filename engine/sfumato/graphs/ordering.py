"""What the order of a graph's steps implies: which a run needs, and which reads would come too early."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from sfumato.errors import check_known
from sfumato.execution.outputs import paths_of
from sfumato.execution.task import Task
from sfumato.graphs.definition import GraphError


def parted(tasks: list[Task], only: Sequence[str]) -> tuple[list[Task], list[Task]]:
    """The tasks of the steps ``only`` and of what they need, or else all; and the rest."""
    steps = {task.step for task in tasks}
    wanted = set(only) or steps
    check_known("step", wanted, steps)
    for task in reversed(tasks):
        if task.step in wanted:
            wanted.update(need.step for need in task.needs)
    left_out = [task for task in tasks if task.step not in wanted]
    return [task for task in tasks if task.step in wanted], left_out


def unordered_reads(tasks: list[Task], needs: Mapping[str, set[str]]) -> list[GraphError]:
    """A step that reads another's output by its path could get the last run's."""
    above: dict[str, set[str]] = {}
    reads: dict[str, set[Path]] = defaultdict(set)
    for task in tasks:
        if task.step not in above:
            above[task.step] = needs[task.step].union(*(above[need] for need in needs[task.step]))
        reads[task.step].update(map(_real, paths_of(task, "input")))
    reads_below = {step: {up for path in paths for up in path.parents} for step, paths in reads.items()}
    readers = {task.step for task in tasks if task.signature.role == "selection"}
    faults = {}
    for task in tasks:
        writer, of_images = task.step, task.signature.role == "writer"
        for output in map(_real, paths_of(task, "output")):
            # A folder that also holds the writer's own inputs, such as ".", is not all its work.
            fills = of_images and not any(output in reads_below[step] for step in above[writer])
            for name in above.keys() - above[writer] - {writer}:
                if writer in above[name]:
                    continue
                # Readers pass over the outputs inside their folders; other steps cannot.
                around = of_images and name not in readers and not reads[name].isdisjoint(output.parents)
                if output in reads[name] or around or (fills and output in reads_below[name]):
                    fix = "write elsewhere" if of_images else f"as ${{{writer}.NAME}}"
                    faults[name] = GraphError(
                        f"step {name}: what it reads in {output} is written by the step {writer}; "
                        f"take that with 'from', or {fix}",
                        next(step for step in needs if step == name),
                    )
    return list(faults.values())


def _real(path: str | Path) -> Path:
    return Path(os.path.realpath(path))
