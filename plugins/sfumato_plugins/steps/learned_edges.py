"""The protocol of the learned-edges paper: its grid of models, its ten splits and its tables."""

from collections.abc import Sequence
from itertools import combinations, product
from pathlib import Path
from typing import Annotated, Any, get_args

import msgspec
import numpy as np

import sfumato
from sfumato import InputError, InputPath, OutputPath, Result, Step, Table, about
from sfumato.datasets import Example
from sfumato_plugins.detectors.learned.classifiers import Activation, Forest, Link, Logistic
from sfumato_plugins.detectors.learned.detector import CLASSIFIERS, LearnedEdges
from sfumato_plugins.detectors.learned.predictors import NAMES, PERCENTS, Predictors, best_percent, cut_at
from sfumato_plugins.steps.tables import check_name, saved

_BLOCKS = 5
_SPLITS = list(combinations(range(_BLOCKS), 3))
_START = "detector alone"
_MEASURES = ("f_min", "f_mean", "f_max")


class _OnASplit(Step):
    data: Annotated[InputPath, about("A folder with images/ beside their boundaries.")]
    images: Annotated[int, about("How many of its training images, by name.", ge=_BLOCKS)] = 50
    detector: Annotated[str, about("The detector to start from.")] = "sobel"
    settings: Annotated[dict[str, Any], about("Parameters of learned-edges.")] = msgspec.field(
        default_factory=dict
    )
    seed: Annotated[int, about("Fixes whatever is drawn at random.", ge=0, lt=2**32)] = 0

    def prepare(self) -> None:
        self.learner()

    def learner(self, **settings: Any) -> LearnedEdges:
        given = {**self.settings, **settings, "detector": self.detector}
        untrained: LearnedEdges = self.engine.untrained("learned-edges", given)
        return untrained

    def split(self, number: int) -> tuple[list[Example], list[Example]]:
        """The images of three of the five blocks, and those of the other two."""
        training = sfumato.scan_pairs(self.data).checked().part("train").read_all().checked()
        # Copies of a picture must not fall in two blocks.
        distinct = {pair.digest: pair for pair in sorted(training, key=lambda pair: pair.name)}
        pairs = training.with_pairs(distinct.values())[: self.images]
        if len(pairs) < _BLOCKS:
            raise InputError(
                f"{self.data} has {len(pairs)} training images, and five blocks need at least five"
            )
        sides: tuple[list[Example], list[Example]] = [], []
        for index, example in enumerate(sfumato.Examples(pairs)):
            sides[index * _BLOCKS // len(pairs) not in _SPLITS[number]].append(example)
        return sides


class Grid(_OnASplit):
    """Every model on the first split. Its rate is that of true positives, averaged over 15 values of q."""

    provides = ("best",)

    p_values: Annotated[tuple[float, ...], about("For the selections.", min_length=1)] = (0.01, 1e-6, 1e-14)
    units: Annotated[tuple[int, ...], about("For the networks.", min_length=1)] = (1, 2, 3, 4, 5, 6, 7)
    tried: Annotated[tuple[int, ...], about("For the forests.", min_length=1)] = (5, 15, 30)
    leaves: Annotated[tuple[int, ...], about("For the forests.", min_length=1)] = (30, 100, 1000)

    def run(self) -> Result:
        training, (samples, labels) = (self.learner().sample(side, self.seed) for side in self.split(0))
        table, best = Table(), {}

        def search(classifier: str, fixed: dict[str, Any], **axes: tuple[Any, ...]) -> None:
            rates = []
            for values in product(*axes.values()):
                settings = fixed | dict(zip(axes, values, strict=True))
                model = self.learner(classifier=classifier, **settings).classifier_for(*training, self.seed)
                scores = model.scores(samples)
                rate = np.mean([np.mean(scores[labels] > cut_at(scores, percent)) for percent in PERCENTS])
                kept = {"predictors": np.count_nonzero(model.wald)} if isinstance(model, Logistic) else {}
                table.rows.append({"classifier": classifier, "rate": rate, **settings, **kept})
                rates.append((rate, settings))
            best[classifier] = max(rates, key=lambda pair: pair[0])[1]

        selections = ("stepwise", "forward", "backward")
        search("logistic", {}, link=get_args(Link), selection=selections, p_value=self.p_values)
        search("network", best["logistic"], activation=get_args(Activation), units=self.units)
        search("forest", {}, tried=self.tried, leaf=self.leaves)
        search("svm", {}, centres=(0, self.learner().centres))
        winners = Table(max(rows, key=lambda row: row["rate"]) for _, rows in table.groups(["classifier"]))
        return Result(table, {"best": best}, tables={"best models": winners})


class Fold(_OnASplit):
    """A row for each held-out image and method, with the least, mean and greatest F over the people."""

    fold: Annotated[int, about("Which of the ten splits.", ge=0, lt=len(_SPLITS))] = 0
    models: Annotated[dict[str, dict[str, Any]], about("Settings by classifier, such as ${grid.best}.")] = (
        msgspec.field(default_factory=lambda: {name: {} for name in CLASSIFIERS})
    )
    choosing: Annotated[int, about("How many of the training images choose q.", ge=1)] = 30

    def run(self) -> Result:
        (training, held_out), learner = self.split(self.fold), self.learner()
        sample = learner.sample(training, self.seed)
        models = {
            name: self.learner(classifier=name, **settings).classifier_for(*sample, self.seed)
            for name, settings in self.models.items()
        }

        def scores(method: str, predictors: Predictors) -> Any:
            return predictors.edges if method == _START else predictors.scored(models[method].scores)

        table = Table()
        choosing, scored = (
            [(learner.predictors(example.image), example) for example in side]
            for side in (training[:: -(-len(training) // self.choosing)], held_out)
        )
        for method in (_START, *models):
            percent = best_percent((scores(method, found), example.boundaries) for found, example in choosing)
            for found, example in scored:
                soft = scores(method, found)
                f = sfumato.edge_agreement(soft > cut_at(soft, percent), example.boundaries).tolerance_f
                measures = dict(zip(_MEASURES, (f.min(), f.mean(), f.max()), strict=True))
                table.rows.append({"image": example.name, "method": method, "percent": percent, **measures})
        importance = Table({"predictor": name} for name in NAMES)
        for index, row in enumerate(importance):
            for model in models.values():
                if isinstance(model, Logistic):
                    row |= {"selected": float(model.wald[index] > 0), "wald": model.wald[index]}
                elif isinstance(model, Forest):
                    row["forest"] = model.importance[index]
        return Result(table, tables={"importance": importance})


class Tables(Step):
    """Each image's mean over its splits is one observation in Wilcoxon's signed-rank test."""

    collects = True

    path: Annotated[OutputPath | None, about("A .csv or .json file for the F-measures.")] = None

    def prepare(self) -> None:
        check_name(self.path)
        sfumato.require("scipy", "analysis", "The paired test")

    def run(self, folds: Result, *, folder: Path) -> Result:
        from scipy.stats import wilcoxon

        if "importance" not in folds.tables:
            raise InputError("take its input from learned-edges-fold")
        by = [axis for axis in folds.table.columns[: folds.table.columns.index("image")] if axis != "fold"]
        summary, tests = Table(), Table()
        for point, rows in folds.table.groups(by):
            by_image = _means(rows, ["method", "image"], ["percent", *_MEASURES])
            summary.rows += [point | row for row in _means(by_image, ["method"], ["percent", *_MEASURES])]
            for (first, firsts), (second, seconds) in combinations(by_image.groups(["method"]), 2):
                gains = np.subtract(seconds["f_mean"], firsts["f_mean"])
                pair = {"method": second["method"], "over": first["method"], "gain": gains.mean()}
                tests.rows.append(point | pair | {"p": wilcoxon(gains).pvalue if gains.any() else 1.0})
        listed = folds.tables["importance"]
        columns = [column for column in ("forest", "selected", "wald") if column in listed.columns]
        importance = _means(listed, [*by, "predictor"], columns)

        def draw(axes: Any) -> None:
            for point, rows in importance.groups(by):
                axes.plot(rows[columns[0]], "o", label=", ".join(map(str, point.values())) or "all")
            axes.set_xticks(range(len(NAMES)), NAMES, rotation=90, fontsize="x-small")
            axes.set_ylabel(f"importance: {columns[0]}")
            axes.grid(alpha=0.3)
            axes.legend()

        tables = {"paired tests": tests, "importance": importance}
        plots = {"predictor importance": draw} if columns else {}
        return Result(summary, files=saved(summary, self.path, folder), tables=tables, plots=dict(plots))


def _means(table: Table, by: Sequence[str], columns: Sequence[str]) -> Table:
    return Table(point | {name: np.mean(rows[name]) for name in columns} for point, rows in table.groups(by))
