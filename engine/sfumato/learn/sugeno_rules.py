"""Learning Takagi-Sugeno rules, on plain arrays.

A linear model comes first, and the rules learn how to depart from it, so noise leaves them linear. Layouts of
rules over the inputs that matter most are each fitted briefly, and the one that promises the least error on
new rows is fitted in full.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sfumato.blocks.least_squares import separable_least_squares
from sfumato.extras import require
from sfumato.fuzzy.expressions import Call, Chain, Expression, Name
from sfumato.fuzzy.parts import Input, Output, RuleBlock, Term
from sfumato.fuzzy.rules import ANY, And, Is, Rule
from sfumato.fuzzy.system import FuzzySystem
from sfumato.learn.c_means import FuzzyCMeans
from sfumato.learn.words import ordered_names, range_of, rounded
from sfumato.progress import progress_bar

Array = NDArray[np.float64]

USUAL_RULES = 16
_INPUT_COUNTS = (1, 2, 3, 4, 6, 8, 12)
_TRIAL_ROWS, _TERM_ROWS, _CONCLUSION_ROWS = 1_500, 8_000, 50_000
_TRIAL_STEPS, _STEPS_A_ROUND, _ROUNDS = 10, 25, 2
_RIDGES = np.logspace(-10, 1, 23)
"""For each row."""
# Plain cross-validation formulas flatter the best of many fits, so a parameter counts for more than one.
_CAUTION = 1.2
# An error below this share of the target's variance is not worth another rule.
_NEGLIGIBLE = 1e-8
# A poor start looks like noise, and the ridge that suits it would keep the terms from moving.
_MOST_RIDGE = 1e-5
# Fitting finds a local minimum, so the chosen layout also starts narrower and wider.
_STRETCHES = (0.7, 1.6)
# Shared terms are easier to read, so rules get their own only if that leaves this share of the error.
_WORTH_OWN_TERMS = 0.85
_GENTLE = -2.0
"""The steepness at which a grid starts. Long tails carry over best to rows unlike those seen."""
_MEAN = "weighted_average"
_MARGIN = 0.1
"""How far beyond the rows the terms are trusted, as a share of their range."""


@dataclass(frozen=True)
class _Layout:
    """Bell-shaped terms on standardised inputs, and the rules that use them."""

    inputs: NDArray[np.intp]
    owners: NDArray[np.intp]
    """Each term's place among ``inputs``."""
    centres: Array
    widths: Array
    steepnesses: Array
    """At 0 a term's slope is 2."""
    uses: Array
    """``[terms, rules]``, 1 or 0."""

    @property
    def size(self) -> int:
        return 3 * len(self.owners) + len(self.uses.T) * (len(self.inputs) + 1)

    def terms(self, point: Array) -> tuple[Array, Array, Array]:
        """Centres, widths and slopes. A slope stays between 1 and 5."""
        shifts, stretches, steepenings = point.reshape(3, -1)
        slopes = 1 + 4 / (1 + 3 * np.exp(-self.steepnesses - steepenings))
        return self.centres + shifts * self.widths, self.widths * np.exp(stretches), slopes

    def unshared(self, point: Array) -> "_Layout":
        """Each rule gets its own copies of its terms, where they now stand."""
        (terms, rules), (centres, widths, _) = np.nonzero(self.uses), self.terms(point)
        uses = np.eye(self.uses.shape[1])[rules]
        steepnesses = self.steepnesses + point.reshape(3, -1)[2]
        return _Layout(
            self.inputs, self.owners[terms], centres[terms], widths[terms], steepnesses[terms], uses
        )


class _Ridge(NamedTuple):
    """The ridge regression that generalised cross-validation favours."""

    ridge: float
    weights: Array
    error: float
    """The mean square to expect on new rows."""

    @classmethod
    def best(cls, columns: Array, targets: Array, spent: int) -> "_Ridge":
        """``spent`` is how many other parameters were fitted to these rows."""
        sizes, axes = np.linalg.eigh(columns.T @ columns)
        sizes, ridges = np.maximum(sizes, 0)[:, None], _RIDGES * len(targets)
        weights = axes @ (axes.T @ (columns.T @ targets)[:, None] / (sizes + ridges))
        free = 1 - _CAUTION * (spent + (sizes / (sizes + ridges)).sum(axis=0)) / len(targets)
        errors = np.mean((columns @ weights - targets[:, None]) ** 2, axis=0) / np.maximum(free, 1e-3) ** 2
        best = errors.argmin()
        return cls(ridges[best], weights[:, best], errors[best])


class _Fit:
    """A layout on some rows. Its point moves the terms."""

    def __init__(self, layout: _Layout, values: Array, targets: Array, point: Array | None = None) -> None:
        self.layout, self._targets = layout, targets
        self.point = np.zeros(3 * len(layout.owners)) if point is None else point
        self._affine = np.column_stack([values[:, layout.inputs], np.ones(len(values))])
        self._values = self._affine[:, layout.owners]

    def _layers(self, point: Array) -> tuple[Array, Array, Array]:
        """Each term's distance in widths and the odds against it, and each rule's share."""
        centres, widths, slopes = self.layout.terms(point)
        distances = (self._values - centres) / widths
        odds = np.exp(np.log(distances**2 + 1e-30) * slopes)
        logs = -np.log(1 + odds) @ self.layout.uses
        strengths = np.exp(logs - logs.max(axis=1, keepdims=True))
        return distances, odds, strengths / strengths.sum(axis=1, keepdims=True)

    def basis(self, point: Array) -> Array:
        shares = self._layers(point)[2]
        return np.asarray(np.einsum("nr,ni->nri", shares, self._affine).reshape(len(shares), -1))

    def slopes(self, point: Array, weights: Array) -> Array:
        (_, widths, slopes), (distances, odds, shares) = self.layout.terms(point), self._layers(point)
        conclusions = self._affine @ weights.reshape(shares.shape[1], -1).T
        by_log_strength = shares * (conclusions - np.sum(shares * conclusions, axis=1, keepdims=True))
        by_log_odds = -(by_log_strength @ self.layout.uses.T) * odds / (1 + odds)
        squares = distances**2 + 1e-30
        return np.hstack(
            [
                by_log_odds * distances / squares * (-2 * slopes * self.layout.widths / widths),
                by_log_odds * (-2 * slopes),
                by_log_odds * np.log(squares) * ((slopes - 1) * (5 - slopes) / 4),
            ]
        )

    def conclusions(self) -> _Ridge:
        return _Ridge.best(self.basis(self.point), self._targets, len(self.point))

    def expected_error(self) -> float:
        """As that of ``conclusions``, but a parameter of a term counts only as far as the rows move it."""
        (ridge, weights, noise), columns = self.conclusions(), self.basis(self.point)
        freedoms = np.hstack([columns / ridge**0.5, self.slopes(self.point, weights) / noise**0.5])
        sizes = np.maximum(np.linalg.eigvalsh(freedoms.T @ freedoms), 0)
        free = max(1 - _CAUTION * np.sum(sizes / (sizes + 1)) / len(columns), 1e-3)
        return float(np.mean((columns @ weights - self._targets) ** 2) / free**2)

    def refine(self, steps: int) -> None:
        """The noisier the rows, the less the terms leave their places."""
        ridge, _, noise = self.conclusions()
        self.point, _, _ = separable_least_squares(
            self.basis,
            self.slopes,
            self.point,
            self._targets,
            ridge=min(ridge, _MOST_RIDGE * len(self._targets)),
            stiffness=noise,
            steps=steps,
            tolerance=1e-4,
        )


def learn_sugeno_rules(
    values: Array,
    targets: Array,
    names: Sequence[str],
    *,
    output: str,
    max_rules: int,
    seed: int,
    progress: bool,
) -> FuzzySystem:
    """Rules from finite ``[rows, inputs]`` values and ``[rows]`` targets."""
    varying = np.flatnonzero(np.ptp(values, axis=0) > 0).tolist()
    if not varying or np.ptp(targets) == 0:
        always = Rule(Is(names[0], ANY), (Is(output, "rule_1"),))
        level = Output(
            output, range_of(targets), (Term("rule_1", float(targets.mean())),), False, None, _MEAN
        )
        return FuzzySystem((Input(names[0], range_of(values[:, 0]), ()),), (level,), (RuleBlock((always,)),))
    values, names = values[:, varying], [names[column] for column in varying]
    rows = np.random.default_rng(seed).permutation(len(values))[:_CONCLUSION_ROWS]
    scaled = (values[rows] - values.mean(axis=0)) / values.std(axis=0)
    wanted = (targets[rows] - targets.mean()) / targets.std()
    linear = _Ridge.best(scaled, wanted, spent=1)
    rest = wanted - scaled @ linear.weights
    fit = _best_fit(scaled, rest, linear.error, max_rules, seed, progress)

    # A row for each rule: its slopes and its constant.
    planes = np.tile([*linear.weights, 0], (fit.layout.uses.shape[1] if fit else 1, 1))
    error = linear.error
    if fit:
        _, departures, error = fit.conclusions()
        planes[:, [*fit.layout.inputs, -1]] += departures.reshape(len(planes), -1)
    precision = math.sqrt(max(error, _NEGLIGIBLE)) * targets.std()
    planes = planes * targets.std()
    planes[:, -1] += targets.mean()
    terms = (
        Term(f"rule_{number}", _plane(plane, values, names, precision))
        for number, plane in enumerate(planes, 1)
    )
    inputs, conditions = _premises(fit, values, names)
    rules = (
        Rule(And(tuple(parts)) if len(parts) > 1 else parts[0], (Is(output, f"rule_{number}"),))
        for number, parts in enumerate(conditions, 1)
    )
    # The default serves where every strength is too small for a float.
    default = rounded([targets.mean()], precision)[0]
    result = Output(output, range_of(targets), tuple(terms), defuzzifier=_MEAN, default=default)
    if fit:  # A rule's plane can be steep, and so be far off where no rows were.
        low, high = result.range
        widened = np.array([low, high]) + np.array([-1, 1]) * (high - low) / 2
        result = replace(result, range=range_of(widened), clamp=True)
    return FuzzySystem(tuple(inputs), (result,), (RuleBlock(tuple(rules), conjunction="product"),))


def _best_fit(
    values: Array, targets: Array, to_beat: float, max_rules: int, seed: int, progress: bool
) -> _Fit | None:
    """None if no rules do better than the linear model."""
    if to_beat < _NEGLIGIBLE or max_rules < 2:
        return None
    some = values[:_TRIAL_ROWS], targets[:_TRIAL_ROWS]
    layouts = [layout for layout in _layouts(*some, max_rules, seed) if _CAUTION * layout.size < len(some[1])]
    best, least = None, to_beat * np.mean(some[1] ** 2) / np.mean(targets**2)
    with progress_bar(progress, "Learning rules", len(layouts) + len(_STRETCHES) + 1, "step") as show:
        for done, layout in enumerate(sorted(layouts, key=lambda layout: layout.size), 1):
            if least > _NEGLIGIBLE:
                trial = _Fit(layout, *some)
                trial.refine(_TRIAL_STEPS)
                if (error := trial.conclusions().error) < 0.97 * least:
                    best, least = trial, error
            show(done)
        if best is None:
            return None
        layout, more = best.layout, (values[:_TERM_ROWS], targets[:_TERM_ROWS])
        others = (_Fit(replace(layout, widths=layout.widths * stretch), *some) for stretch in _STRETCHES)
        finalists = [best, *others]
        for done, finalist in enumerate(finalists):
            for _ in range(_ROUNDS):
                finalist.refine(_STEPS_A_ROUND)
            show(len(layouts) + done)
        best = min(finalists, key=lambda finalist: finalist.conclusions().error)
        best = _Fit(best.layout, *more, best.point)
        best.refine(_STEPS_A_ROUND)
        if best.layout.uses.sum() > len(best.layout.owners) and best.expected_error() > _NEGLIGIBLE:
            freed = _Fit(best.layout.unshared(best.point), *more)
            freed.refine(_STEPS_A_ROUND)
            if freed.expected_error() < _WORTH_OWN_TERMS * best.expected_error():
                best = freed
    return _Fit(best.layout, values, targets, best.point)


def _layouts(values: Array, targets: Array, max_rules: int, seed: int) -> Iterator[_Layout]:
    """Over ever more inputs, and with ever fewer rules: a grid if one fits, and else clusters."""
    trees = require("sklearn.ensemble", "learn", "Learning rules").ExtraTreesRegressor(
        12, min_samples_leaf=5, random_state=seed
    )
    ranked = np.argsort(-trees.fit(values, targets).feature_importances_, kind="stable")
    ranked = ranked[np.ptp(values, axis=0)[ranked] > 0]
    for count in sorted({min(count, len(ranked)) for count in _INPUT_COUNTS} - {0}):
        inputs, sizes = ranked[:count], set()
        for rules in {max(max_rules // part, 2) for part in (1, 2, 4, 8)}:
            layout = _grid(values, inputs, rules) if 2**count <= rules else _clusters(values, inputs, rules)
            if layout.size not in sizes:
                sizes.add(layout.size)
                yield replace(layout, inputs=inputs)


def _grid(values: Array, inputs: NDArray[np.intp], max_rules: int) -> _Layout:
    """A rule for each combination of terms. The first inputs get the terms that are to spare."""
    counts = [2] * len(inputs)
    for place in itertools.islice(itertools.cycle(range(len(inputs))), max_rules):
        if math.prod(counts) // counts[place] * (counts[place] + 1) <= max_rules:
            counts[place] += 1
    centres, widths = [], []
    for column, count in zip(values[:, inputs].T, counts, strict=True):
        # Halfway between even steps and even shares of the rows.
        places = (
            np.linspace(column.min(), column.max(), count) + np.quantile(column, np.linspace(0, 1, count))
        ) / 2
        centres.append(places)
        widths.append(np.gradient(places) / 2)
    combinations = np.indices(counts).reshape(len(counts), -1)
    uses = [
        chosen == term for chosen, count in zip(combinations, counts, strict=True) for term in range(count)
    ]
    owners = np.repeat(np.arange(len(counts)), counts)
    return _Layout(
        inputs,
        owners,
        np.concatenate(centres),
        np.concatenate(widths),
        np.full(len(owners), _GENTLE),
        np.array(uses, np.float64),
    )


def _clusters(values: Array, inputs: NDArray[np.intp], rules: int) -> _Layout:
    """A rule for each cluster, with terms of its own."""
    # At the usual fuzziness of 2, clusters in many dimensions all slide to the mean.
    clusters = FuzzyCMeans(rules, m=1.2, max_iter=15, threads=1).fit(values[:, inputs])
    centres = clusters.cluster_centers_.T.ravel()
    owners = np.repeat(np.arange(len(inputs)), rules)
    return _Layout(
        inputs,
        owners,
        centres,
        np.full(len(centres), 1.5),
        np.zeros(len(owners)),
        np.tile(np.eye(rules), (len(inputs), 1)),
    )


def _premises(fit: _Fit | None, values: Array, names: Sequence[str]) -> tuple[list[Input], list[list[Is]]]:
    """The inputs, with terms in their own units, and each rule's conditions."""
    inputs = [Input(name, range_of(column), ()) for name, column in zip(names, values.T, strict=True)]
    if fit is None:
        return inputs, [[Is(names[0], ANY)]]
    layout, (centres, widths, slopes) = fit.layout, fit.layout.terms(fit.point)
    conditions: list[list[Is]] = [[] for _ in layout.uses.T]
    for place in np.argsort(layout.inputs):
        column, terms = layout.inputs[place], []
        mean, deviation = values[:, column].mean(), values[:, column].std()
        own = sorted(np.flatnonzero(layout.owners == place), key=centres.__getitem__)
        for term, name in zip(own, ordered_names(len(own)), strict=True):
            centre, width = mean + centres[term] * deviation, widths[term] * deviation
            shape = *rounded([centre, width], min(width, deviation), digits=5), round(float(slopes[term]), 4)
            terms.append(Term(name, Call("bell", shape)))
            for rule in np.flatnonzero(layout.uses[term]):
                conditions[rule].append(Is(names[column], name))
        low, high = values[:, column].min(), values[:, column].max()
        low, high = rounded(
            [low - _MARGIN * (high - low), high + _MARGIN * (high - low)], high - low, digits=3
        )
        inputs[column] = Input(names[column], (low, high), tuple(terms), clamp=True)
    return inputs, conditions


def _plane(plane: Array, values: Array, names: Sequence[str], precision: float) -> Expression:
    """A conclusion in the inputs' own units, from one on standardised inputs, with the digits that matter."""
    constant, parts = plane[-1], []
    for name, weight, mean, deviation in zip(
        names, plane, values.mean(axis=0), values.std(axis=0), strict=False
    ):
        (slope,) = rounded([weight / deviation], precision / deviation, digits=3)
        constant -= slope * mean
        if slope:
            parts.append(("+" if slope > 0 else "-", Chain(abs(slope), (("*", Name(name)),))))
    (constant,) = rounded([constant], precision, digits=3)
    return Chain(constant, tuple(parts)) if parts else constant
