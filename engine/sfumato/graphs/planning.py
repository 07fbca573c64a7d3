"""Checking a graph and unfolding its sweep. A step is repeated only over the axes that reach it."""

import math
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from itertools import product
from pathlib import Path
from typing import Any

from sfumato.contracts.scripts import Script
from sfumato.contracts.signatures import Port, Signature, signature_of
from sfumato.contracts.step import chosen_output, outputs_of
from sfumato.engine import Engine
from sfumato.errors import SfumatoError, UsageError, check_known, unknown
from sfumato.execution.accounts import cause_of
from sfumato.execution.outputs import output_of, paths_of
from sfumato.execution.sinks import IMAGES
from sfumato.execution.task import Feed, Reference, Task
from sfumato.graphs.definition import Definition, Feeder, GraphError, Node
from sfumato.graphs.plugins import Choice, choose, choose_fed, configured, python_step
from sfumato.graphs.values import MAX_TASKS, Provided, Values, title_of

_MOST_FAULTS = 10

Point = dict[str, int]
"""For each axis, the place of its value."""


class Planner:
    def __init__(self, definition: Definition, values: Values, engine: Engine, folder: Path) -> None:
        self._nodes, self._values, self._engine, self._folder = definition.nodes, values, engine, folder
        self._axes: dict[str, list[str]] = {}
        self._tasks: dict[str, dict[tuple[int, ...], Task]] = {}
        self._writers: dict[Path, Task] = {}
        self._scripts: dict[str, Script] = {}

    def plan(self, source: Path | None) -> list[Task]:
        """Each task after those that it needs. One error names every fault."""
        faults: list[GraphError] = []
        needs = {name: self._needs(node, faults) for name, node in self._nodes.items()}
        order = self._in_order(needs, faults)
        for name in order:
            node = self._nodes[name]
            try:
                if all(step in self._tasks for _, step in node.inputs) and needs[name] <= self._tasks.keys():
                    self._unfold(node)
                elif not self._values.mentions([node.use, node.parameters]):
                    configured(self._engine, self._choice(node, {}))
            except Exception as error:  # A plugin is anyone's code.
                line = error.line if isinstance(error, GraphError) else None
                faults.append(GraphError(f"step {name}: {cause_of(error)}", line or name))
        if not faults:
            faults = unordered_reads(self._planned(), needs)
        if faults:
            faults.sort(key=lambda fault: fault.line or 0)
            raise UsageError("\n".join(fault.located(source) for fault in faults[:_MOST_FAULTS]))
        return self._planned()

    def _planned(self) -> list[Task]:
        return [task for tasks in self._tasks.values() for task in tasks.values()]

    def _needs(self, node: Node, faults: list[GraphError]) -> set[str]:
        for _, step in node.inputs:
            if step not in self._nodes:
                faults.append(GraphError(f"step {node.name}: {unknown('step', step, self._nodes)}", step))
        named = {name[:-1] for name in self._values.mentions(node.parameters) if name.endswith(".")}
        return named | {step for _, step in node.inputs if step in self._nodes}

    def _in_order(self, needs: Mapping[str, set[str]], faults: list[GraphError]) -> list[str]:
        """As written, as far as their needs allow."""
        try:
            TopologicalSorter(needs).prepare()
        except CycleError as error:
            cycle = error.args[1]
            first = next(name for name in self._nodes if name in cycle)
            faults.append(GraphError(f"these steps form a cycle: {' -> '.join(cycle)}", first))
            return list(needs)
        order: dict[str, None] = {}
        while len(order) < len(needs):
            order[next(name for name in needs if name not in order and needs[name] <= order.keys())] = None
        return list(order)

    def _unfold(self, node: Node) -> None:
        mentioned = self._values.mentions([node.use, node.parameters])
        own = {
            axis for name in mentioned for axis in (self._axes[name[:-1]] if name.endswith(".") else [name])
        }
        fed = {axis for _, step in node.inputs for axis in self._axes[step]}
        gathered = self._collected(node, fed, own)
        axes = [axis for axis in self._values.axes if axis in own | (fed - gathered)]
        sizes = [len(self._values.axes[axis]) for axis in axes]
        if math.prod(sizes) + sum(map(len, self._tasks.values())) > MAX_TASKS:
            raise GraphError(f"the sweep unfolds into more than {MAX_TASKS:,} tasks; run it in parts")
        made: dict[tuple[int, ...], tuple[Choice, Any]] = {}
        tasks = {}
        for place in product(*map(range, sizes)):
            point = dict(zip(axes, place, strict=True))
            if (setting := tuple(point[axis] for axis in axes if axis in mentioned)) not in made:
                choice = self._choice(node, point)
                made[setting] = choice, configured(self._engine, choice)
            tasks[place] = self._task(node, point, *made[setting])
        if len({task.signature.gives == "images" for task in tasks.values()}) > 1:
            raise GraphError("the plugins that it sweeps over must all give images, or none of them")
        self._axes[node.name], self._tasks[node.name] = axes, tasks

    def _collected(self, node: Node, fed: set[str], own: set[str]) -> set[str]:
        given = node.collect
        if given is None:
            given = getattr(self._choice(node, dict.fromkeys(own, 0)).plugin, "collects", False)
        if str(given).lower() in ("true", "all", "false"):
            return set() if str(given).lower() == "false" else fed - own
        names = given if isinstance(given, list | tuple) else [given]
        for name in names:
            if not isinstance(name, str) or name not in self._values.axes:
                raise GraphError(f"collect: {unknown('axis', str(name), self._values.axes)}", name)
            if name in own:
                raise GraphError(f"it cannot both collect {name} and use it in a parameter", name)
        return set(names)

    def _choice(self, node: Node, point: Point) -> Choice:
        values = {axis: self._values.axes[axis][place] for axis, place in point.items()}
        use, given = self._values.substituted([node.use, node.parameters], values)
        if not isinstance(given, dict):
            raise GraphError("'with' must be a mapping of parameters to values", node.parameters)
        given |= self._values.settings[node.name]
        feeding = [next(iter(self._tasks[step].values())) for _, step in node.inputs if step in self._tasks]
        on_table = any(task.signature.gives != "images" for task in feeding)
        try:
            use = python_step(use, self._folder, self._scripts)
            if on_table:
                return choose(self._engine, use, given, self._folder, on_table)
            return choose_fed(self._engine, use, given, self._folder, [name for name, _ in node.inputs])
        except SfumatoError as error:
            raise GraphError(str(error), node.use) from None

    def _matching(self, step: str, point: Point) -> list[Task]:
        axes = self._values.axes
        places = ([point[axis]] if axis in point else range(len(axes[axis])) for axis in self._axes[step])
        return [self._tasks[step][place] for place in product(*places)]

    def _task(self, node: Node, point: Point, choice: Choice, component: Any) -> Task:
        parameters = {str(name): value for name, value in choice.parameters.items()}
        for name, value in choice.parameters.items():
            if isinstance(value, Provided):
                (source,) = self._matching(value.step, point)
                if value.name not in (provided := getattr(source.component or source.plugin, "provides", ())):
                    raise GraphError(unknown(f"output of {value.step}", value.name, provided), name)
                parameters[name] = Reference(source, value.name)
        if choice.names_its_images:
            node = replace(node, inputs=[(None, step) for _, step in node.inputs])
        feeds = self._feeds(node, point, signature_of(choice.plugin), choice.use)
        titles = {str(axis): title_of(self._values.axes[axis][place]) for axis, place in point.items()}
        task = Task(str(node.name), choice.use, choice.plugin, component, feeds, parameters, titles)
        if path := output_of(task):
            other = self._writers.setdefault(path, task)
            if other is not task and (other.step == task.step or task.signature.role != "writer"):
                axis = next((axis for axis in titles if other.point.get(axis) != titles[axis]), None)
                fix = f"put ${{{axis}}} in the path" if axis else "give each its own path"
                raise GraphError(f"{other.label} and {task.label} would both write to {path}; {fix}")
        return task

    def _feeds(self, node: Node, point: Point, signature: Signature, use: str) -> list[Feed]:
        """An input without a name goes to the first free port that takes its type."""
        ports = {port.name: port for port in signature.ports}
        given: dict[Port, list[Feed]] = {port: [] for port in signature.ports}
        for name, step in sorted(node.inputs, key=lambda pair: pair[0] is None):
            tasks = self._matching(step, point)
            gives = tasks[0].signature.gives
            if name is not None and name not in ports:
                raise GraphError(f"{use}: {unknown('input', name, ports)}", name)
            free = [p for p in signature.ports if name in (None, p.name) and (p.many or not given[p])]
            if not free:
                takes = "1 input" if len(ports) == 1 else f"{len(ports) or 'no'} inputs"
                raise GraphError(f"{use} takes {takes}; remove {step}", step)
            port = next((port for port in free if port.accepts(gives)), None)
            if port is None:
                cause = f"{use} takes {free[0].takes or 'a result'}, but {step} gives {gives or 'nothing'}"
                raise GraphError(cause, step)
            _check_output(step, tasks)
            gathered = tuple(str(axis) for axis in self._axes[step] if axis not in point)
            if gathered and gives == "images":
                if not port.many:
                    raise GraphError(
                        f"{use} takes one set of images, so it cannot collect those of {step}", step
                    )
                given[port] += [Feed(port, [task], (), step.output) for task in tasks]
            else:
                given[port].append(Feed(port, tasks, gathered, step.output))
        for port, feeds in given.items():
            if port.required and not feeds:
                raise GraphError(
                    f"{use} needs {port.takes or 'an input'} as {port.name!r}; name a step in 'from'"
                )
        filled = [feed for p, feeds in given.items() for feed in feeds or ([] if p.many else [Feed(p, [])])]
        while filled and not filled[-1].tasks:
            filled.pop()
        if signature.role in ("image", "row") and not all(feed.tasks for feed in filled):
            raise GraphError(f"{use} cannot be given a later input without the earlier ones")
        return filled


def _check_output(step: Feeder, tasks: list[Task]) -> None:
    """The titles of a result's tables are known only once it has run."""
    for task in tasks:
        if task.signature.role == "row" and step.output == IMAGES:
            continue
        if task.component and task.signature.role != "whole":
            try:
                chosen_output(step, step.output, outputs_of(task.component))
            except UsageError as error:
                raise GraphError(str(error), step) from None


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
