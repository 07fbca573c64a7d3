"""What a run hands back."""

from collections import Counter
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from sfumato.errors import SfumatoError, UsageError, check_known, unknown
from sfumato.execution.accounts import Accounts, StepFailure
from sfumato.execution.executor import Executor, Outcome, collected, further_table
from sfumato.execution.images import Images
from sfumato.execution.outputs import output_of
from sfumato.execution.sinks import REPLACED, Written
from sfumato.execution.task import Task
from sfumato.images.arrays import Image
from sfumato.images.finding import ImageFile
from sfumato.tables import Result, Table


class Run:
    """Outcomes by step. Keywords choose a point of the sweep: ``run.result("fit", seed=0)``."""

    def __init__(
        self,
        executor: Executor,
        params: dict[str, Any] | None = None,
        seconds: float = 0,
        scratch: object = None,
    ) -> None:
        self.executor, self.params, self.seconds = executor, params or {}, seconds
        self._scratch = scratch  # Without a cache, results' files last as long as this.
        self.report: Path | None = None
        """The HTML page, if one was written. The JSON record lies beside it."""

    def __repr__(self) -> str:
        states = ", ".join(f"{row['step']} {row['state']}" for row in self.steps)
        return "\n".join([f"<Run: {states}>", *self.notes])

    def _repr_html_(self) -> str:
        from sfumato.pages.notebook import cell

        failures = Table({"failure": str(failure)} for failure in self.failures)
        lines = [*self.notes, *([f"Report: {self.report}"] if self.report else [])]
        return cell(f"Run of {self.seconds:.1f} s", {"": self.steps, "Failures": failures}, lines=lines)

    @cached_property
    def failures(self) -> list[StepFailure]:
        """An image that several steps needed is named once."""
        order = {task.label: number for number, task in enumerate(self.executor.tasks)}
        known = sorted(self.executor.accounts.failures, key=lambda f: order.get(f.step, 0))
        distinct: dict[str, StepFailure] = {}
        for failure in known:
            distinct.setdefault(str(failure), failure)
        return sorted(distinct.values(), key=lambda failure: (failure.input is None, failure.input or ""))

    @property
    def ok(self) -> bool:
        return not self.failures

    @property
    def strays(self) -> int:
        """How many files the readers passed over."""
        return sum(source.strays for source in self.executor.outputs.sources)

    @property
    def replaced(self) -> int:
        """How many files the writers of images wrote over."""
        return sum(o.sink.states.count(REPLACED) for o in self.executor.outcomes.values() if o.sink)

    @cached_property
    def leftovers(self) -> list[str]:
        """Earlier runs' files that still lie among this run's outputs, and that it did not make."""
        executor = self.executor
        if executor.dry:
            return []
        current = []
        for task, outcome in executor.outcomes.items():
            if outcome.sink and outcome.sink.targets:
                current += [item.output for item in outcome.sink.written()]
            elif outcome.usable and (path := output_of(task)):
                current.append(str(path))
        return executor.outputs.leftovers(executor.tasks, current)

    @property
    def unversioned(self) -> dict[str, list[str]]:
        """The "steps" that can never come from the cache, and the "plugins" that are the cause.

        Those are not installed, and declare no ``version``.
        """
        steps = dict.fromkeys(task.step for task in self.executor.tasks)
        return {
            "steps": [step for step in steps if step in self.executor.unversioned],
            "plugins": sorted(self.executor.keys.unversioned) if self.executor.keys else [],
        }

    @property
    def notes(self) -> list[str]:
        """What the summary says of work that was repeated."""
        if not (steps := self.unversioned["steps"]):
            return []
        return [
            f"Never taken from the cache: {', '.join(steps)}. The code of "
            f"{', '.join(self.unversioned['plugins'])} is not installed, and declares no version."
        ]

    def table(self, step: str, /, **point: Any) -> Table:
        """The step's rows over the whole sweep, with a column for each axis. Also takes "step.title"."""
        step, _, title = step.partition(".")
        parts = [(task.point, o.result or Result()) for task, o in self._outcomes(step, point, "result")]
        if title:
            parts = [(place, Result(further_table(result, step, title))) for place, result in parts]
        return collected(parts).table

    def metric(self, step: str, name: str) -> float:
        """One of the step's values or else a column, averaged over its rows and over the sweep."""
        results = [outcome.result or Result() for _, outcome in self._outcomes(step, {}, "result")]
        if name not in (known := [*results[0].values, *results[0].table.columns]):
            raise UsageError(unknown(f"value or column of {step}", name, known))
        cells = [c for r in results for c in ([r.values[name]] if name in r.values else r.table[name])]
        for cell in cells:
            if not isinstance(cell, int | float):
                raise SfumatoError(f"{step}.{name} holds {cell!r}, which is not a number")
        return fmean(cells)

    def result(self, step: str, /, **point: Any) -> Result:
        result = self._one(step, point, "result").result
        assert result
        return result

    def images(self, step: str, /, **point: Any) -> Images:
        """They are computed as they are read. One of several outputs is "step.name"."""
        step, _, output = step.partition(".")
        images = self._one(step, point, "images").images
        assert images is not None
        return images.output(output).within(self.executor.workplace, Accounts(), step)

    def arrays(self, step: str, /, **point: Any) -> list[Image]:
        """All the step's images, in order. One that cannot be made raises."""
        return [np.require(image, requirements="W") for image in self.images(step, **point).every_image()]

    def rows(self, step: str, /, **point: Any) -> list[tuple[ImageFile, dict[str, Any]]]:
        """The rows of a per-image step, each after the file that it describes."""
        outcomes = (self.executor.outcomes[task] for task in self._tasks(step, point))
        return [row for outcome in outcomes if outcome.sink for row in outcome.sink.rows()]

    def written(self, step: str, /, **point: Any) -> list[Written]:
        """The files of a writer that now stand, whether this run made them or an earlier one."""
        outcomes = (self.executor.outcomes[task] for task in self._tasks(step, point))
        return [item for outcome in outcomes if outcome.sink for item in outcome.sink.written()]

    @cached_property
    def steps(self) -> Table:
        """A row for each step: its state, how many images or results it has, and how many it computed."""
        executor, rows = self.executor, []
        accounts, failed = executor.accounts, Counter(failure.step for failure in self.failures)
        needed = {need.step for task in executor.tasks for need in task.needs}
        for step in dict.fromkeys(task.step for task in executor.tasks):
            tasks = self._tasks(step, {})
            outcomes = [executor.outcomes[task] for task in tasks]
            states = {outcome.state for outcome in outcomes}
            computed = sum(map(self._computed, tasks))
            state: str = next(s for s in ("failed", "to run", "skipped", "done", "cached") if s in states)
            if state == "done" and tasks[0].signature.gives == "images":
                if computed:
                    state = "to run" if executor.dry else "done"
                elif any(failed[task.label] for task in tasks) and tasks[0].signature.role == "image":
                    state = "failed"
                elif tasks[0].signature.role == "image":
                    state = "cached" if step in needed else "unused"
            sizes = [
                len(o.sink.states) if o.sink else 1 if o.images is None else len(o.images) for o in outcomes
            ]
            rows.append(
                {
                    "step": step,
                    "use": ", ".join(dict.fromkeys(task.use for task in tasks)),
                    "state": state,
                    "items": sum(sizes),
                    "computed": computed,
                    "failed": sum(failed[task.label] for task in tasks),
                    "seconds": round(sum(accounts.seconds.get(task.label, 0.0) for task in tasks), 3),
                }
            )
        return Table(rows)

    def _computed(self, task: Task) -> int:
        waiting = self.executor.outcomes[task].state == "to run"
        return self.executor.accounts.computed.get(task.label, int(waiting))

    def _tasks(self, step: str, point: dict[str, Any]) -> list[Task]:
        check_known("step", [step], {task.step for task in self.executor.tasks})
        tasks = [task for task in self.executor.tasks if task.step == step]
        axes = {axis for task in self.executor.tasks for axis in task.point}
        check_known("axis", point, axes)
        chosen = [
            task for task in tasks if all(task.point.get(a, value) == value for a, value in point.items())
        ]
        if not chosen:
            raise UsageError(f"the sweep of the step {step} has no point {point}")
        return chosen

    def _outcomes(self, step: str, point: dict[str, Any], part: str) -> list[tuple[Task, Outcome]]:
        outcomes = [(task, self.executor.outcomes[task]) for task in self._tasks(step, point)]
        if found := [(task, outcome) for task, outcome in outcomes if getattr(outcome, part) is not None]:
            return found
        task, outcome = outcomes[0]
        if outcome.usable:
            raise UsageError(f"the step {step} gives {task.signature.gives or 'files'}, not {part}")
        cause = f": {self.failures[-1]}" if self.failures else ""
        raise SfumatoError(f"the step {step} has no {part}; its state is {outcome.state!r}{cause}")

    def _one(self, step: str, point: dict[str, Any], part: str) -> Outcome:
        if len(tasks := self._tasks(step, point)) > 1:
            raise UsageError(f"the step {step} is swept; choose values of: {', '.join(tasks[0].point)}")
        return self._outcomes(step, point, part)[0][1]
