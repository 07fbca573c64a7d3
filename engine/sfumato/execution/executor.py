"""Running tasks in waves: whatever is ready and not cached goes to the backend together."""

import copy
import os
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from sfumato.cache.digests import key_of
from sfumato.cache.keys import Keys
from sfumato.cache.results import encoded, load_result, packed
from sfumato.engine import Engine
from sfumato.errors import PluginError, UsageError
from sfumato.execution.accounts import Accounts, StepFailure, cause_of
from sfumato.execution.backends import Backend, Fulfilled, Threads
from sfumato.execution.images import Images
from sfumato.execution.outputs import Outputs, output_of
from sfumato.execution.pictures import Picture, Workplace, missing
from sfumato.execution.sinks import CACHED, WAITING, Sink, open_requests
from sfumato.execution.stage import Stage
from sfumato.execution.task import Feed, Task
from sfumato.execution.whole import Call, Reply
from sfumato.files import remove_abandoned
from sfumato.images.finding import ImageFile
from sfumato.progress import progress_bar
from sfumato.tables import ABSENT, Result, Table, column_of, repeated

State = Literal["done", "cached", "failed", "skipped", "to run"]


@dataclass
class Outcome:
    state: State
    stage: Stage | None = None
    images: Images | None = None
    result: Result | None = None
    digest: bytes = b""
    sink: Sink | None = None

    @property
    def usable(self) -> bool:
        return self.state in ("done", "cached") or self.images is not None


def collected(parts: Sequence[tuple[Mapping[str, Any], Result]]) -> Result:
    """One result from several, each with its point of the sweep. A result with no rows gives its values."""
    whole = Result()
    main: list[Table] = []
    further: dict[str, list[Table]] = {}
    for point, result in parts:
        has_only_values = result.values and not len(result.table)
        main.append(_placed(Table([result.values]) if has_only_values else result.table, point))
        for title, table in result.tables.items():
            further.setdefault(title, []).append(_placed(table, point))
        place = ", ".join(f"{axis}={value}" for axis, value in point.items())
        mark = f"[{place}]" if place else ""
        whole.values |= {name + mark: value for name, value in result.values.items()}
        whole.files |= {name + mark: path for name, path in result.files.items()}
    whole.table = Table.joined(main)
    whole.tables = {title: Table.joined(tables) for title, tables in further.items()}
    return whole


def _placed(table: Table, point: Mapping[str, Any]) -> Table:
    """An axis gives way to a column of its name, but keeps its value."""
    columns, hidden = table.arrays, {}
    if not columns:
        return table
    axes = {axis: repeated(value, len(table)) for axis, value in point.items()}
    for axis in filter(columns.__contains__, point):
        value = point[axis]
        # Where the two agree, the axis says how it is spelt: 0 and not 0.0.
        cells = [value if cell is ABSENT or cell == value else cell for cell in columns[axis].tolist()]
        columns[axis] = column_of(cells)
        if any(cell is not value for cell in cells):
            hidden[f"{axis} (axis)"] = column_of([ABSENT if cell is value else value for cell in cells])
    return Table(hidden | axes | columns)


def further_table(result: Result, step: str, title: str) -> Table:
    """What ``step.title`` stands for, if the step works on a whole data set."""
    if title not in result.tables:
        raise UsageError(
            f"the step {step} has no table {title!r}; it has: {', '.join(result.tables) or 'none'}"
        )
    return result.tables[title]


_MODELS_A_PASS = 8


class Executor:
    """``tasks`` come after those that they need, and ``left_out`` are the rest of their graph.

    With ``dry``, work is counted instead of done. Without ``publishes``, results stay in the cache.
    ``also_read`` are files that no step names and that no output may replace, such as the graph's own.
    """

    def __init__(
        self,
        tasks: Sequence[Task],
        engine: Engine,
        workplace: Workplace,
        backend: Backend | None = None,
        *,
        left_out: Sequence[Task] = (),
        dry: bool = False,
        publishes: bool = True,
        previews: bool = False,
        progress: bool = False,
        overwrite: bool = False,
        also_read: Sequence[Path] = (),
    ) -> None:
        self.tasks, self.workplace, self.dry = tasks, workplace, dry
        self._engine, self._backend = engine, backend or Threads()
        self._publishes, self._previews, self._progress = publishes and not dry, previews, progress
        self._index = workplace.cache.index if workplace.cache and workplace.keeps_images else None
        self.keys = Keys(engine, self._index) if self._index else None
        self.outputs = Outputs([*tasks, *left_out], overwrite, also_read, publishes)
        self.accounts = Accounts()
        self.outcomes: dict[Task, Outcome] = {}
        self.unversioned: set[str] = set()
        """The steps whose code has no key."""
        self._foreseen: set[bytes] = set()
        self._sources_checked = -1

    def run(self) -> None:
        while len(self.outcomes) < len(self.tasks):
            ready = []
            for task in self.tasks:
                is_next = task not in self.outcomes and all(need in self.outcomes for need in task.needs)
                if is_next and (stage := self._start(task)):
                    ready.append((task, stage))
            calls = [(task, stage) for task, stage in ready if stage.signature.role == "whole"]
            for task, stage in calls:
                if path := output_of(task):
                    self.outputs.claim_file(stage.label, path)
            sinks = {task: self._sink(task, s) for task, s in ready if s.signature.role != "whole"}
            if len(self.outputs.sources) > self._sources_checked:
                self._check_later_outputs({*self.outcomes, *(task for task, _ in ready)})
            for group in _passes(list(sinks)):
                self._run_sinks({task: sinks[task] for task in group})
            self._run_calls(calls)

    def _check_later_outputs(self, begun: set[Task]) -> None:
        """So that a refusal comes now, and not after the training that a writer waits for."""
        self._sources_checked = len(self.outputs.sources)
        for task in self.tasks:
            if task in begun or not (path := output_of(task)):
                continue
            if task.signature.role != "writer":
                self.outputs.check_file(task.label, path)
                continue
            above = task.feeds[0].tasks[0]
            while above not in self.outcomes and _keeps_names(above):
                above = above.feeds[0].tasks[0]
            if task.component and above in self.outcomes and (images := self.outcomes[above].images):
                self.outputs.check_folder(task.component, images.files)

    def _start(self, task: Task) -> Stage | None:
        """Settle a task that needs no real work, or else return its stage."""
        states = {self.outcomes[need].state for need in task.needs if not self.outcomes[need].usable}
        lacking = [feed for feed in task.feeds if feed.tasks and not self._usable(feed)]
        if "to run" in states:
            self.outcomes[task] = Outcome("to run")
        elif lacking or not all(self.outcomes[r.task].usable for r in task.references.values()):
            self.outcomes[task] = Outcome("skipped")
        else:
            try:
                stage = self._stage(task)
                for feed in task.feeds:  # Some names are known only now.
                    for source in self._usable(feed):
                        self._taken(source, feed.output)
                if stage.signature.gives != "images":
                    return stage
                self.outcomes[task] = Outcome("done", stage, self._images(task, stage))
            except Exception as error:  # A step is anyone's code.
                self._fail(task, error)
        return None

    def _usable(self, feed: Feed) -> list[Task]:
        return [task for task in feed.tasks if self.outcomes[task].usable]

    def _taken(self, source: Task, output: str) -> Outcome:
        """A task's outcome, as another sees it that takes one of its outputs."""
        outcome = self.outcomes[source]
        if outcome.images is not None:
            return replace(outcome, images=outcome.images.output(output))
        if not output:
            return outcome
        table = further_table(outcome.result or Result(), source.step, output)
        return replace(outcome, result=Result(table), digest=key_of(outcome.digest, output.encode()))

    def _fail(self, task: Task, error: Exception) -> None:
        self.accounts.failures.append(StepFailure(task.label, None, cause_of(error)))
        self.outcomes[task] = Outcome("failed")

    def _stage(self, task: Task) -> Stage:
        component = task.component
        if component is None:
            values = dict(task.parameters)
            for name, (source, provided) in task.references.items():
                values[name] = (self.outcomes[source].result or Result()).provided(provided)
            component = self._engine.configure(task.plugin, values, task.use)
        if not self.keys or getattr(component, "always_runs", False):
            return Stage(task.label, component, os.urandom(16))
        key, lasting = self.keys.checked(component, reader=task.signature.role == "selection")
        if not lasting:
            self.unversioned.add(task.step)
        return Stage(task.label, component, key)

    def _images(self, task: Task, stage: Stage) -> Images:
        if stage.signature.role == "image":
            return Images.through(stage, self._paired(task))
        start = time.perf_counter()
        images = self._call(task, stage).invoke(self.workplace, self.accounts)
        if not isinstance(images, Images):
            raise PluginError(f"{task.plugin.__name__}.run must return Images, not {type(images).__name__}")
        if not (source := images.source).adopted:
            salt = stage.key
            if self.keys and any(type(file) is not ImageFile for file in source.files):
                found = {file.location for file in source.files}
                salt = key_of(salt, self.keys.of_other_files(stage.component, found))
            source.adopt(stage.label, salt, self._index, self.workplace.threads, self._previews)
            self.outputs.sources.append(source)
            self.accounts.failures += [
                StepFailure(stage.label, str(p), cause) for p, cause in source.failures
            ]
        self.accounts.count(stage.label, time.perf_counter() - start, 0)
        return images

    def _paired(self, task: Task) -> list[Images]:
        given = [self._taken(feed.tasks[0], feed.output).images for feed in task.feeds if feed.tasks]
        first, *others = (images for images in given if images is not None)
        return first.within(self.workplace, self.accounts, task.label).paired(*others)

    def _sink(self, task: Task, stage: Stage) -> Sink:
        inputs = self._paired(task)
        if stage.signature.role != "writer":
            return Sink(stage, inputs)
        targets = self.outputs.claim_folder(stage.label, stage.component, inputs[0].files)
        return Sink(stage, inputs, targets, self._progress)

    def _run_sinks(self, by_task: dict[Task, Sink]) -> None:
        sinks = list(by_task.values())
        work = open_requests(sinks, self._index)
        if self.dry:
            for requests in work:
                self._foresee(picture for request in requests for picture in request.pictures)
        elif sinks:
            folders = {folder for sink in sinks if sink.targets for folder in sink.targets.make_folders()}
            total, title = sum(len(sink.states) for sink in sinks), ", ".join({t.step: 0 for t in by_task})
            with progress_bar(self._progress, title, total, "result" if sinks[1:] else "image") as show:

                def take(finished: list[Fulfilled]) -> None:
                    facts = dict(sinks[a.sink].take(a) for answers, _ in finished for a in answers)
                    if self._index:
                        self._index.put(facts)
                    for _, accounts in finished:
                        self.accounts.add(accounts)
                    show(total - sum(sink.states.count(WAITING) for sink in sinks))

                self._backend.fulfil(work, self.workplace, take)
            for folder in folders:
                remove_abandoned(folder)
        for task, sink in by_task.items():
            size, waiting = len(sink.states), sink.states.count(WAITING)
            outcome = self.outcomes[task] = Outcome("done", sink.stage, sink=sink)
            sink.stage.unload()
            if self.dry and waiting:
                outcome.state = "to run"
                self.accounts.count(sink.stage.label, 0, waiting)
            elif waiting == size:  # Nothing came of it, so no later step may write over earlier results.
                outcome.state = "failed" if size else "skipped"
            else:
                outcome.state = "cached" if sink.states.count(CACHED) == size else "done"
                if sink.targets is None:
                    outcome.result = result = Result(sink.table(), tables=sink.further_tables())
                    outcome.digest = key_of(*map(packed, [result.table, *result.tables.values()]))

    def _foresee(self, pictures: Iterable[Picture]) -> None:
        for picture in missing(pictures, self.workplace.cache, self._foreseen):
            self.accounts.count(picture.maker.label, 0)

    def _call(self, task: Task, stage: Stage) -> Call:
        inputs: list[Any] = []
        keys = [stage.key]
        for feed in task.feeds:
            outcomes = [(source.point, self._taken(source, feed.output)) for source in self._usable(feed)]
            if not outcomes or outcomes[0][1].images is not None:
                inputs.append(images := outcomes[0][1].images if outcomes else None)
                keyed = images is not None and self.keys and stage.signature.role == "whole"
                keys.append(images.key() if keyed and images is not None else b"-")
                continue
            parts = [({axis: point[axis] for axis in feed.collected}, o) for point, o in outcomes]
            result = collected([(point, o.result or Result()) for point, o in parts])
            inputs.append(result.table if feed.port.takes == "a table" else result)
            keys += [key_of(encoded(point), outcome.digest) for point, outcome in parts]
        inputs = [value if isinstance(value, Images) else copy.deepcopy(value) for value in inputs]
        return Call(key_of(*keys), stage, inputs, self.outputs.own)

    def _run_calls(self, ready: list[tuple[Task, Stage]]) -> None:
        calls: dict[bytes, Call] = {}
        owners: dict[bytes, list[tuple[Task, Stage]]] = {}
        for task, stage in ready:
            call = self._call(task, stage)
            if not self._load(task, stage, call.key, cached=True):
                calls.setdefault(call.key, call)
                owners.setdefault(call.key, []).append((task, stage))
                self.outcomes[task] = Outcome("to run", stage)
        if self.dry:
            for images in (v for call in calls.values() for v in call.inputs if isinstance(v, Images)):
                self._foresee(images.picture(position, {}) for position in range(len(images)))
            return
        title = ", ".join({task.step: 0 for tasks in owners.values() for task, _ in tasks})
        with progress_bar(self._progress, title, len(calls), "step") as show:

            def take(replies: list[Reply]) -> None:
                for key, stored_as, accounts in replies:
                    self.accounts.add(accounts)
                    for task, stage in owners.pop(key):
                        self.outcomes[task] = Outcome("failed", stage)
                        if stored_as and not self._load(task, stage, stored_as, cached=False):
                            self._fail(task, PluginError("its result is not in the cache; is that shared?"))
                show(len(calls) - len(owners))

            self._backend.perform(list(calls.values()), self.workplace, take)

    def _load(self, task: Task, stage: Stage, key: bytes, cached: bool) -> bool:
        assert self.workplace.cache
        if not (stored := load_result(self.workplace.cache, key)):
            return False
        self.accounts.failures += [StepFailure(*failure) for failure in stored.failures]
        self.outcomes[task] = Outcome(
            "cached" if cached else "done", stage, None, stored.result, stored.digest
        )
        if self._publishes and stored.result.files and (path := output_of(task)):
            try:
                self.outputs.publish(next(iter(stored.result.files.values())), path)
            except OSError as error:
                self._fail(task, error)
        return True


def _keeps_names(task: Task) -> bool:
    return task.signature.role == "image" or getattr(task.plugin, "keeps_names", False)


def _passes(sinks: list[Task]) -> list[list[Task]]:
    """One pass over the images, unless a sweep has made more models than should be open at once."""
    loading = [task for task in sinks if task.references]
    passes = [loading[start : start + _MODELS_A_PASS] for start in range(0, len(loading), _MODELS_A_PASS)]
    first, *later = passes or [[]]
    return [[task for task in sinks if not task.references] + first, *later]
