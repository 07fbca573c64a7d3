"""Running one whole-data-set step and storing its result. This is what a worker runs."""

import importlib.util
import os
import threading
import time
from pathlib import Path
from typing import Any, NamedTuple

from sfumato.cache.results import save_result
from sfumato.errors import PluginError
from sfumato.execution.accounts import Accounts, StepFailure, cause_of
from sfumato.execution.images import Images
from sfumato.execution.pictures import Workplace
from sfumato.execution.stage import Stage
from sfumato.pages.plots import save_plot
from sfumato.tables import Result, Table

_DRAWING = threading.Lock()  # matplotlib's fonts are not safe across threads.


class Call(NamedTuple):
    key: bytes
    stage: Stage
    inputs: list[Any]
    outputs: list[Path]

    def invoke(self, workplace: Workplace, accounts: Accounts, folder: Path | None = None) -> Any:
        stage = self.stage
        inputs = [
            v.within(workplace, accounts, stage.label, stage.key) if isinstance(v, Images) else v
            for v in self.inputs
        ]
        cache = workplace.cache.folder if workplace.cache else None
        extras = stage.extras(folder=folder, outputs=self.outputs, threads=workplace.threads, cache=cache)
        return stage.component.run(*inputs, **extras)


class Reply(NamedTuple):
    key: bytes
    stored_as: bytes | None
    """None if the step failed."""
    accounts: Accounts


def perform(call: Call, workplace: Workplace) -> Reply:
    cache, accounts, start = workplace.cache, Accounts(), time.perf_counter()
    assert cache
    stored_as: bytes | None = None
    try:
        with cache.working_folder(call.key, call.stage.component.resumes) as folder:
            result = _as_result(call.invoke(workplace, accounts, folder), call.stage)
            with _DRAWING:
                _draw_plots(result, folder)
            key = os.urandom(16) if accounts.passing else call.key
            save_result(cache, key, result, folder, accounts.failures)
        stored_as = key
    except Exception as error:  # A step is anyone's code.
        accounts.failures.append(StepFailure(call.stage.label, None, cause_of(error)))
    accounts.count(call.stage.label, time.perf_counter() - start)
    return Reply(call.key, stored_as, accounts)


def _as_result(value: Any, stage: Stage) -> Result:
    name = type(stage.component).__name__
    result = Result(value) if isinstance(value, Table) else value
    if not isinstance(result, Result):
        hint = "; to give images, annotate it -> Images" if isinstance(value, Images) else ""
        raise PluginError(f"{name}.run must return a Table or a Result, not {type(value).__name__}{hint}")
    for provided in stage.component.provides:
        if provided not in result.values and provided not in result.files:
            raise PluginError(f"{name} provides {provided!r}, but its result has no such value or file")
    return result


def _draw_plots(result: Result, folder: Path) -> None:
    if not result.plots or not importlib.util.find_spec("matplotlib"):
        return
    for number, (title, draw) in enumerate(result.plots.items()):
        result.files[title] = folder / f"plot-{number}.png"
        save_plot(draw, result.files[title])
