"""The filter search, and tables of many."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np

import sfumato
from sfumato import Images, InputPath, OutputPath, Result, Step, Table, UsageError, about
from sfumato_plugins.steps.learning import check_model_name, data_of
from sfumato_plugins.steps.tables import check_name, saved

_MOST_IN_A_LEGEND = 10


class SearchFilters(sfumato.SearchPlan, Step):
    """What ``sfumato search`` does, on images from another step or on ``data``. It gives one row."""

    exclusive = True
    resumes = True
    provides = ("model", "filters")

    optimizer: Annotated[str, about("An optimizer plugin.")] = "fgsa"
    model: Annotated[str, about("A model plugin that is a FilterModel.")] = "filter-net"
    data: Annotated[InputPath | None, about("A data set's folder, if the step has no 'from'.")] = None
    path: Annotated[OutputPath | None, about("Where to put a copy of the .onnx file.")] = None

    def prepare(self) -> None:
        check_model_name(self.path)
        super().prepare()

    def run(self, images: Images | None = None, *, folder: Path) -> Result:
        data = data_of(images, self.data)
        options = {name: value for name, value in self.parameters.items() if name not in ("data", "path")}
        found = sfumato.search(data, output=folder / "model.onnx", engine=self.engine, **options)
        values = {name: value for name, value in found.summary.items() if name not in ("images", "resumed")}
        trials, files = found.table, {"model": folder / "model.onnx"}
        firsts = {
            best: trial for trial, best in reversed(list(enumerate(trials["best"]))) if best is not None
        }
        row = Table([values | {"records": sorted([trial, best] for best, trial in firsts.items())}])
        return Result(row, {"filters": found.filters}, files, {"trials": trials}, found.plots)


class SummariseSearches(Step):
    """For each group: the best, mean and deviation of test accuracy, and the filters of its best run."""

    collects = True

    by: Annotated[tuple[str, ...], about("The columns whose values make a group.")] = ()
    path: Annotated[OutputPath | None, about("A .csv or .json file to write it to.")] = None

    def prepare(self) -> None:
        check_name(self.path)

    def run(self, searches: Table, *, folder: Path) -> Result:
        if None in searches["test_accuracy"]:
            raise UsageError("searches are compared on their test images; set test above 0")
        summary, groups = Table(), searches.groups(self.by)
        for shared, runs in groups:
            scores = runs["test_accuracy"]
            row = {
                "runs": len(runs),
                "best": max(scores),
                "mean": np.mean(scores),
                "deviation": _spread(scores),
            }
            row |= {"filters": runs["filters"][np.argmax(scores)], "value": np.mean(runs["value"])}
            row |= {"value_sd": _spread(runs["value"])}
            summary.rows.append(shared | row | {c: np.mean(runs[c]) for c in ("parameters", "seconds")})

        def convergence(axes: Any) -> None:
            for shared, runs in groups:
                shortest = min(runs["trials"])
                mean = np.mean(
                    [_best_so_far(run["records"], run["trials"])[:shortest] for run in runs], axis=0
                )
                label = ", ".join(f"{column} {value}" for column, value in shared.items())
                axes.step(range(shortest), mean, where="post", label=label)
            axes.set(
                xlabel="trial", ylabel=f"best validation {searches['fitness'][0]} so far, mean of the runs"
            )
            if 1 < len(groups) <= _MOST_IN_A_LEGEND:
                axes.legend()

        return Result(summary, files=saved(summary, self.path, folder), plots={"convergence": convergence})


def _best_so_far(records: list[list[Any]], trials: int) -> Any:
    """``records`` has the trial and the value of each new best."""
    best = np.full(trials, np.nan)
    for trial, value in records:
        best[trial:] = value
    return best


def _spread(values: list[float]) -> float | None:
    return float(np.std(values, ddof=1)) if len(values) > 1 else None
