"""Fitting a fuzzy detector's terms and smoothing to annotated images."""

import hashlib
import math
import os
import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import cycle
from statistics import fmean
from typing import Any

import numpy as np

from sfumato.contracts.optimizer import Dimension, Optimizer
from sfumato.datasets.dataset import Dataset, Example, Examples
from sfumato.datasets.splitting import Holdout
from sfumato.detection.fuzzy_detector import FuzzyDetector
from sfumato.engine import DetectorLike, Engine, default_engine
from sfumato.errors import InputError, UsageError
from sfumato.evaluation.benchmark import EdgeBenchmark
from sfumato.evaluation.edge_scores import EdgeScores
from sfumato.evaluation.edges import evaluate_detector
from sfumato.fuzzy.expressions import Call, Expression, parts_of, with_parts
from sfumato.fuzzy.formats.lowering import with_numbers
from sfumato.fuzzy.parts import MAX_SMOOTHING, Input, Term
from sfumato.fuzzy.system import FuzzySystem
from sfumato.fuzzy.vocabulary import Role
from sfumato.images.convert import to_grey
from sfumato.optimization.loop import optimizer_of, whole_number
from sfumato.optimization.minimize import Optimum, minimize
from sfumato.progress import progress_bar
from sfumato.tables import Table
from sfumato.threads import available_cores

_SHIFT = Dimension("real", -0.25, 0.4, start=0.0)
"""In widths of the input's range."""
_STRETCH = Dimension("log", 0.7, 3.0, start=1.0)
"""Narrower terms seldom fit one table."""
_DIGITS = 4


class MovableTerms:
    """Inputs with the same range and terms, as two gradients have, move together."""

    def __init__(self, system: FuzzySystem) -> None:
        self._system = system
        with np.errstate(all="ignore"):
            self._inputs = [with_numbers(variable, system) for variable in system.inputs]
        leaders: dict[object, str] = {}
        self._leader = {v.name: leaders.setdefault((v.range, v.terms), v.name) for v in self._inputs}
        self.space = {
            f"{self._leader[variable.name]} {term.name} {move}": dimension
            for variable in self._inputs
            for term in variable.terms
            if self._middle(variable, term) is not None
            for move, dimension in (("shift", _SHIFT), ("stretch", _STRETCH))
        }

    def moved(self, point: Mapping[str, float]) -> FuzzySystem:
        inputs = (
            replace(variable, terms=tuple(self._moved(variable, term, point) for term in variable.terms))
            for variable in self._inputs
        )
        return replace(self._system, inputs=tuple(inputs))

    def _roles(self, part: Expression) -> Sequence[tuple[Role, float]] | None:
        """A shape's parameters, each after its role; None if it cannot be moved."""
        if not (isinstance(part, Call) and (roles := self._system.vocabulary.roles.get(part.function))):
            return None
        numbers = [argument for argument in part.arguments if isinstance(argument, float)]
        return list(zip(cycle(roles), numbers)) if len(numbers) == len(part.arguments) else None

    def _middle(self, variable: Input, term: Term) -> float | None:
        parameters = [pair for part in parts_of(term.expression) for pair in self._roles(part) or ()]
        places = [value for role, value in parameters if role == "place" and math.isfinite(value)]
        return fmean(places) if places and math.isfinite(variable.range[1] - variable.range[0]) else None

    def _moved(self, variable: Input, term: Term, point: Mapping[str, float]) -> Term:
        if (middle := self._middle(variable, term)) is None:
            return term
        name, span = f"{self._leader[variable.name]} {term.name}", variable.range[1] - variable.range[0]
        shift, stretch = point[f"{name} shift"] * span, point[f"{name} stretch"]

        def number(role: Role, value: float) -> float:
            if role == "place":  # Rounding to one grid keeps the places in order.
                place = middle + shift + (value - middle) * stretch
                return round(place, _DIGITS - math.floor(math.log10(span)))
            if role == "other":
                return value
            return float(f"{value * stretch if role == 'width' else value / stretch:.{_DIGITS}g}")

        def shape(part: Expression) -> Expression:
            if not (isinstance(part, Call) and (parameters := self._roles(part))):
                return part
            moved = [number(*pair) for pair in parameters]
            return Call(part.function, _with_shoulders(parameters, moved, *variable.range))

        return replace(term, expression=with_parts(term.expression, shape))


def _with_shoulders(
    before: Sequence[tuple[Role, float]], after: Sequence[float], low: float, high: float
) -> tuple[float, ...]:
    """An upright side at an end of the range, as in ``triangle(0, 0, 1)``, must not uncover that end."""
    places, numbers = [value for role, value in before if role == "place"], list(after)
    for at, (role, value) in enumerate(before):
        if role == "place" and places.count(value) > 1:
            if value == min(places) <= low:
                numbers[at] = min(numbers[at], low)
            elif value == max(places) >= high:
                numbers[at] = max(numbers[at], high)
    return tuple(numbers)


_THRESHOLDS_WHILE_TUNING = 24
_SMOOTHINGS_TRIED = 9
_MOST_SMOOTHING_IN_DIAGONALS = 0.01
_NOT_IN_A_RULE_FILE = ("range", "levels", "output")


@dataclass
class TunedDetector:
    system: FuzzySystem
    """``system.save`` writes the rule file, and ``sfumato.detect`` takes either."""
    scores: Table
    """As given, with smoothing alone, and tuned: on the tuning images and on those held out."""
    search: Optimum
    summary: dict[str, Any]


def tune_detector(
    data: Any,
    detector: DetectorLike | FuzzySystem | None = None,
    *,
    optimizer: str | Optimizer | None = None,
    budget: int = 100,
    seed: int = 0,
    images: int = 40,
    validation: float = 0.25,
    smoothing: float | None = None,
    settings: Mapping[str, Any] | None = None,
    log: str | os.PathLike[str] | None = None,
    threads: int | None = None,
    progress: bool = False,
    engine: Engine | None = None,
) -> TunedDetector:
    """Maximise ODS on at most ``images`` of the training images, which lie beside their boundaries.

    ``smoothing`` is the most that may be chosen: by default a hundredth of the images' diagonal. The result
    is scored on the val folder, or else on the share ``validation``, held out.
    ``settings`` are the optimizer's.

    ``detector`` is by default fuzzy-sobel, and ``optimizer`` fgsa.

    >>> tuned = tune_detector("annotated", budget=2, smoothing=0)
    >>> tuned.system.save("tuned.yaml")
    """
    engine = engine or default_engine()
    given = _tunable(engine, engine.name_for("default detector to tune") if detector is None else detector)
    searcher = optimizer_of(engine, optimizer, settings or {}, "optimizer of detectors")
    if smoothing is not None and not 0 <= smoothing <= MAX_SMOOTHING:
        raise UsageError(f"smoothing must be from 0 to {MAX_SMOOTHING:g} pixels, not {smoothing}")
    terms = MovableTerms(given.system)
    if not terms.space:
        raise UsageError("none of the inputs' terms is a shape with fixed numbers, so there is none to tune")
    dataset = engine.create_for("edge task").dataset(data)
    examples, held_out = _examples(dataset, whole_number("images", images, 1), Holdout(validation, seed=seed))
    most = _most_smoothing(examples) if smoothing is None else smoothing

    def smoothed(system: FuzzySystem, sigma: float) -> FuzzySystem:
        return replace(system, binding=replace(given.binding, smoothing=round(sigma, 2)))

    def tuned_at(point: Mapping[str, float]) -> FuzzySystem:
        return smoothed(terms.moved(point), point.get("smoothing", 0))

    def ods(point: Mapping[str, float]) -> float:
        return score(tuned_at(point))

    own = given.binding.smoothing
    as_given = smoothed(given.system, own)
    sigmas = sorted({*np.linspace(0, most, _SMOOTHINGS_TRIED).tolist(), min(own, most)})
    with ThreadPoolExecutor(threads or available_cores()) as pool:
        score = _Scorer(engine, examples, pool, given)
        scan: dict[float, float] = {}
        with progress_bar(progress, "smoothing", len(sigmas), "trial") as show:
            for sigma in sigmas:
                scan[sigma] = score(smoothed(given.system, sigma))
                show(len(scan))
        best = max(scan, key=scan.__getitem__)
        near = Dimension("real", max(best - most / 4, 0), min(best + most / 4, most), start=best)
        space = terms.space | ({"smoothing": near} if most else {})
        options: dict[str, Any] = {"budget": budget, "seed": seed, "log": log, "progress": progress}
        options["identity"] = f"ODS {_digest(given.system, examples)}"
        search = minimize(ods, space, searcher, maximize=True, once=True, **options)
        tuned = _without_idle_constants(tuned_at(search.x))
        tuned = replace(tuned, name=f"{given.system.name or 'rules'}-tuned")
        forms = [
            ("as given", as_given, scan[own] if own in scan else score(as_given)),
            ("smoothing alone", smoothed(given.system, best), scan[best]),
            ("tuned", tuned, search.value),
        ]
    rows: list[dict[str, Any]] = []
    for name, system, value in forms:
        sigma = (system.binding or given.binding).smoothing
        rows.append({"detector": name, "smoothing": sigma, "tuning_ods": value})
        if held_out:
            options = {"engine": engine, "threads": threads, "progress": progress}
            scores = evaluate_detector(engine.detector(system), held_out, polarity="bright", **options)
            rows[-1] |= {"ods": scores.ods, "ois": scores.ois, "ap": scores.ap}
    summary = {"images": len(examples), "held_out": len(held_out), "smoothing": rows[-1]["smoothing"]}
    if held_out:
        before, blurred, after = (row["ods"] for row in rows)
        summary |= {"ods": after, "gain": after - before, "gain_of_smoothing_alone": blurred - before}
    return TunedDetector(tuned, Table(rows), search, summary)


def _examples(dataset: Dataset, most: int, holdout: Holdout) -> tuple[list[Example], Dataset]:
    """Those to tune on, read and grey, and those held out. Test images are never used."""
    unused = ("test",) if holdout.validation else ("test", "validation")
    dataset = dataset.with_pairs(pair for pair in dataset.checked() if pair.split not in unused).split(
        holdout
    )
    if not (training := dataset.part("train")):
        raise InputError("there are no images to train on: none is outside the val and test folders")
    rows = sorted(np.random.default_rng(holdout.seed).permutation(len(training))[:most])
    chosen, held_out = training.with_pairs(training[row] for row in rows), dataset.part("validation")
    examples = [example._replace(image=to_grey(example.image)) for example in Examples(chosen)]
    if not any(example.boundaries.any() for example in examples):
        raise InputError("all of the truth is blank, so there is nothing to tune against")
    return examples, held_out


def _without_idle_constants(system: FuzzySystem) -> FuzzySystem:
    """The tuned terms hold numbers, so setting a constant that only they used would silently do nothing."""
    words = re.findall(r"\w+", system.text)
    used = [(name, value) for name, value in system.constants if words.count(name) != 1]
    return replace(system, constants=tuple(used))


def _tunable(engine: Engine, detector: DetectorLike | FuzzySystem) -> FuzzyDetector:
    given = engine.detector(detector)
    if not isinstance(given, FuzzyDetector):
        raise UsageError(f"{detector} has no rule base to tune; give a fuzzy detector or a rule file")
    for name in _NOT_IN_A_RULE_FILE:
        if given.parameters[name]:
            raise UsageError(f"a rule file cannot hold the detector's {name}, so tune it without that")
    return given


def _digest(system: FuzzySystem, examples: Sequence[Example]) -> str:
    digest = hashlib.sha256(system.text.encode())
    for _, image, boundaries in examples:
        digest.update(image.tobytes() + boundaries.tobytes())
    return digest.hexdigest()[:16]


def _most_smoothing(examples: Sequence[Example]) -> float:
    diagonal = float(np.median([math.hypot(*example.image.shape) for example in examples]))
    return min(max(_MOST_SMOOTHING_IN_DIAGONALS * diagonal, 2.0), MAX_SMOOTHING)


class _Scorer:
    def __init__(
        self, engine: Engine, examples: Sequence[Example], pool: ThreadPoolExecutor, given: FuzzyDetector
    ) -> None:
        self._engine, self._examples, self._pool = engine, examples, pool
        self._benchmark = EdgeBenchmark(thresholds=_THRESHOLDS_WHILE_TUNING, polarity="bright")
        self._needs_table = given.plan.has_table

    def __call__(self, system: FuzzySystem) -> float:
        detector: FuzzyDetector = self._engine.create_for("detector of rule files", {"rules": system.text})
        if self._needs_table and not detector.plan.has_table:
            raise InputError("these terms are too steep for one table, so the detector would be slower")

        def score(example: Example) -> Any:
            edges = self._engine.detect(example.image, detector, threads=1)
            return self._benchmark.score(edges, example.boundaries)

        return EdgeScores(self._pool.map(score, self._examples)).ods
