"""What a search returns."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from sfumato.errors import SfumatoError
from sfumato.filter_search.limits import milliseconds
from sfumato.filter_search.plan import SearchPlan
from sfumato.filter_search.rounds import was_stopped
from sfumato.filter_search.setting import MOST_JUDGES
from sfumato.fuzzy.system import FuzzySystem
from sfumato.optimization.trial import Trial
from sfumato.pages.notebook import cell
from sfumato.tables import Table
from sfumato.training.trained import Trained

_VALUES = {"brier": "validation Brier score", "error": "validation error"}
_COLOURS = {"trained": "C0", "stopped": "0.65"}
_ABOVE = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "ncols": 2, "frameon": False}


def filters_text(trial: Trial) -> str:
    return "-".join(map(str, trial.x["filters"])) + " filters"


@dataclass(eq=False, repr=False)
class SearchResult:
    plan: SearchPlan
    model: Trained
    """The winner, trained anew on the training and the validation images."""
    trials: list[Trial]
    winner: Trial
    controller: FuzzySystem | None
    """In experiments 1 to 16, the rule base that chose the winner."""
    images: dict[str, int]
    fitness: str
    log: Path | None = None
    resumed: int = 0
    """How many trials were taken from the log."""
    seconds: float = 0.0
    output: Path | None = None
    measured: dict[str, float] = field(default_factory=dict)
    """The latest export's ``kilobytes``, and its ``milliseconds`` for one image on one thread."""
    files: dict[str, Path] = field(default_factory=dict)
    """Those of "report", "test_images" and "controller" that were written beside the model."""
    leftovers: list[str] = field(default_factory=list)
    """What earlier searches left beside the model."""

    @property
    def filters(self) -> list[int]:
        return list(self.winner.x["filters"])

    @property
    def test_accuracy(self) -> float | None:
        return self.model.scores.get("test_accuracy")

    @property
    def table(self) -> Table:
        """A row for each trial. ``best`` is the lowest value so far of a trial that was not stopped."""
        table, best = Table(), None
        for trial in self.trials:
            details, state = trial.details or {}, _state(trial)
            if state == "trained" and trial.value is not None:
                best = trial.value if best is None else min(best, trial.value)
            row = {"trial": trial.number, "filters": trial.x["filters"], "state": state, "value": trial.value}
            row |= {
                "best": best,
                "accuracy": details.get("accuracy"),
                "parameters": details.get("parameters"),
            }
            table.rows.append(row | {"seconds": trial.seconds, "error": trial.error})
        return table

    @property
    def test_table(self) -> Table:
        """A row for each test image, as ``sfumato evaluate --table`` gives."""
        if "test" not in self.model.held_out:
            return Table()
        rows = zip(self.model.held_out["test"].table, self.model.dataset.part("test"), strict=True)
        return Table(row | {"file": pair.image.location} for row, pair in rows)

    @property
    def summary(self) -> dict[str, Any]:
        """As JSON types. The validation figures are those of the winner's trial."""
        states, details = self.table["state"], self.winner.details or {}
        return {
            "test_accuracy": self.test_accuracy,
            "validation_accuracy": details["accuracy"],
            "fitness": self.fitness,
            "value": self.winner.value,
            "filters": self.filters,
            "parameters": details["parameters"],
            **self.measured,
            **{name: getattr(self.plan, name) for name in ("optimizer", "experiment", "seed")},
            "trials": len(states),
            **{state: states.count(state) for state in ("trained", "stopped", "repeated", "failed")},
            "resumed": self.resumed,
            "seconds": self.seconds,
            "images": self.images,
        }

    @property
    def plots(self) -> dict[str, Callable[[Any], object]]:
        """By title, functions that draw on a matplotlib ``Axes``."""
        return {"convergence": self._draw_convergence, "accuracy against size": self._draw_sizes}

    def export(self, path: str | os.PathLike[str]) -> Path:
        """Write the winner as one ONNX file, and measure it."""
        self.output = self.model.export(path)
        time = milliseconds(self.output, self.model.learner.model.size)
        self.measured = {"kilobytes": self.output.stat().st_size / 1000, "milliseconds": time}
        if self.plan.max_kb and self.measured["kilobytes"] > self.plan.max_kb:
            raise SfumatoError(f"{path} has {self.measured['kilobytes']} kB after all; set a lower limit")
        return self.output

    def report(self, path: str | os.PathLike[str]) -> Path:
        """Write one HTML page: convergence, accuracy against size, every trial, and the winner's test."""
        more = {"value": _VALUES[self.fitness], "judges": min(self.images["validation"], MOST_JUDGES)}
        return self.model.report(path, "search.html", found=self, **more)

    def __repr__(self) -> str:
        score = "" if self.test_accuracy is None else f", test accuracy {self.test_accuracy:.2%}"
        return f"<SearchResult {filters_text(self.winner)}{score}; {len(self.trials)} trials>"

    def _repr_html_(self) -> str:
        return cell(repr(self)[1:-1], {"": self.table}, self.plots)

    def _draw_trials(self, axes: Any, x: str, y: str) -> None:
        table = self.table
        for state, colour in _COLOURS.items():
            if rows := Table(row for row in table if row["state"] == state):
                label = "stopped a third of the way" if state == "stopped" else "trained"
                axes.plot(rows[x], rows[y], "o", color=colour, markersize=4, label=label)
        winner = table.rows[self.winner.number]
        axes.plot(winner[x], winner[y], "*", color="C3", markersize=14, label="winner", zorder=3)

    def _draw_convergence(self, axes: Any) -> None:
        self._draw_trials(axes, "trial", "value")
        axes.step(
            range(len(self.trials)), np.array(self.table["best"], float), where="post", label="best so far"
        )
        axes.set(xlabel="trial", ylabel=_VALUES[self.fitness])
        # Stopped trials would squeeze the others into a line; a narrow log axis would have hardly a label.
        values = [trial.value for trial in self.trials if trial.value is not None]
        if 0 < 4 * min(values) < max(values):
            axes.set_yscale("log")
            axes.yaxis.set_major_formatter("{x:g}")
            axes.yaxis.set_minor_formatter(lambda y, _: f"{y:g}" if f"{y:e}"[0] in "2357" else "")
        axes.locator_params("x", integer=True)
        axes.legend(**_ABOVE)

    def _draw_sizes(self, axes: Any) -> None:
        self._draw_trials(axes, "parameters", "accuracy")
        pairs = sorted(
            (row["parameters"], row["accuracy"]) for row in self.table if row["state"] == "trained"
        )
        sizes, accuracies = zip(*pairs, strict=True)
        axes.step(sizes, np.maximum.accumulate(accuracies), where="post", label="best at this size or less")
        axes.set(xlabel="parameters (4 bytes each)", ylabel="validation accuracy", xlim=(0, None))
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.yaxis.set_major_formatter("{x:.1%}")
        axes.legend(**_ABOVE)


def _state(trial: Trial) -> str:
    if trial.repeats is not None:
        return "repeated"
    return "failed" if trial.value is None else "stopped" if was_stopped(trial) else "trained"
