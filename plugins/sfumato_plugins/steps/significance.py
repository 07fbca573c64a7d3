"""Whether one way of training beats another, from repeated cross-validation."""

import math
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

import sfumato
from sfumato import OutputPath, Result, Step, Table, about
from sfumato_plugins.steps.tables import check_name, saved


def samples(fits: Table, score: str) -> NDArray[np.float64]:
    """Each run's mean over its folds or, if there is one run, each fold's score."""
    runs = [np.mean(rows[score]) for _, rows in fits.groups(["run"])]
    return np.array(runs if len(runs) > 1 else fits[score], np.float64)


def z_score(first: NDArray[np.float64], second: NDArray[np.float64]) -> float | None:
    if min(len(first), len(second)) < 2:
        return None
    variance = first.var(ddof=1) / len(first) + second.var(ddof=1) / len(second)
    return _standardised(first.mean() - second.mean(), variance)


def corrected_t(differences: NDArray[np.float64], folds: int) -> float | None:
    """Nadeau and Bengio's: the ratio of test to training images allows for the overlap of training sets."""
    if min(len(differences), folds) < 2:
        return None
    return _standardised(
        differences.mean(), differences.var(ddof=1) * (1 / len(differences) + 1 / (folds - 1))
    )


def _standardised(difference: float, variance: float) -> float | None:
    return float(difference / math.sqrt(variance)) if variance > 1e-24 else None


class Significance(Step):
    """Right-tailed tests of each input against each baseline, for each model.

    z treats runs as independent. t is the corrected resampled t-test on paired folds, which share training
    images. The table needs the columns model, input, run and fold.
    """

    collects = True

    baselines: Annotated[tuple[str, ...], about("The inputs that the others must beat.")] = ("rgb", "grey")
    score: Annotated[str, about("The column to compare.")] = "accuracy"
    path: Annotated[OutputPath | None, about("A .csv or .json file for the table.")] = None

    def prepare(self) -> None:
        check_name(self.path)
        sfumato.require("scipy", "analysis", "A significance test")

    def run(self, fits: Table, *, folder: Path) -> Result:
        table, folds = Table(), len(set(fits["fold"]))
        for shared, of_model in fits.groups(["model"]):
            by_input = {named["input"]: rows for named, rows in of_model.groups(["input"])}
            table.rows += [
                {**shared, "input": name, "against": baseline, **self._tests(rows, by_input[baseline], folds)}
                for baseline in self.baselines
                for name, rows in by_input.items()
                if baseline in by_input and name not in self.baselines
            ]
        return Result(table, files=saved(table, self.path, folder))

    def _tests(self, first: Table, second: Table, folds: int) -> dict[str, Any]:
        from scipy import stats

        ours, theirs = ({(r["run"], r["fold"]): r[self.score] for r in rows} for rows in (first, second))
        differences = np.array([score - theirs[place] for place, score in ours.items() if place in theirs])
        means = samples(first, self.score), samples(second, self.score)
        z, t = z_score(*means), corrected_t(differences, folds)
        return {
            "difference": means[0].mean() - means[1].mean(),
            "z": z,
            "p_z": None if z is None else stats.norm.sf(z),
            "t": t,
            "p_t": None if t is None else stats.t.sf(t, len(differences) - 1),
        }
