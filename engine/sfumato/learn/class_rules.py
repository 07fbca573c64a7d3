"""Learning a few short rules that tell classes apart, on plain arrays.

A *cut* is a ramp on one input. A rule is a product of cuts, each taken rising or falling, and votes for one
class with its weight. Rules are added one at a time by a beam search, and after each one all cuts and weights
are refined together for the likelihood of the votes. Only at the end do the cuts get names.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sfumato.errors import UsageError
from sfumato.extras import require
from sfumato.fuzzy.expressions import Call
from sfumato.fuzzy.parts import WORDS, Input, Output, RuleBlock, Term
from sfumato.fuzzy.rules import ANY, And, Is, Rule
from sfumato.fuzzy.system import FuzzySystem
from sfumato.learn.words import LEVELS, range_of, rounded
from sfumato.progress import progress_bar

Array = NDArray[np.float64]

FLOOR = 0.01
"""What every class has without a vote, so that one wrong label costs a bounded amount."""
BALANCE = 0.75
"""For tables: it finds rare classes, and costs the common ones less than full balance does."""
_USUAL_RULES = 10
_LEAST_WEIGHT = 0.002
_MOST_CUTS = 2 * len(LEVELS)
# What a part must gain, in log-likelihood. They grow with the rows, or large tables would get needless parts.
_CONDITION_COST, _CUT_COST, _SHARPNESS_COST, _ROWS_A_COST = 0.1, 0.2, 1.0, 1000
_QUANTILES, _BEAM, _TRIALS = 16, 3, 3
_TRIED_WEIGHTS = (0.05, 0.3, 1.0)
_SEARCH_ROWS, _FINAL_ROWS, _MOST_CANDIDATE_CELLS = 6_000, 50_000, 30_000_000


class Cut(NamedTuple):
    column: int
    start: float
    end: float


class Side(NamedTuple):
    cut: Cut
    above: bool


class Vote(NamedTuple):
    """A rule. With no sides it always fires."""

    sides: tuple[Side, ...]
    label: int
    weight: float


def learn_class_rules(
    values: ArrayLike,
    labels: ArrayLike,
    names: Sequence[str],
    classes: Sequence[str],
    *,
    output: str = "class",
    weights: ArrayLike | None = None,
    balance: float = 1.0,
    max_rules: int | None = None,
    max_conditions: int = 3,
    seed: int = 0,
    progress: bool = False,
) -> FuzzySystem:
    """Rules from finite ``[rows, inputs]`` values, and ``[rows]`` labels that are places in ``classes``.

    The system has the inputs that its rules use, under their ``names``, and one ``output`` of words.
    Every class that occurs gets a rule, and the last rule always fires. ``weights`` say how much each row
    counts, in the place of ``balance``. That and the other options are ``RuleClassifier``'s.

    >>> grams = np.array([[90], [100], [110], [190], [200], [210]])
    >>> system = learn_class_rules(grams, [0, 0, 0, 1, 1, 1], ["grams"], ["small", "large"])
    >>> system.grade(grams=195)["class"]
    'large'
    """
    table, places = np.asarray(values, np.float64), np.asarray(labels, np.intp)
    counts = np.bincount(places)
    max_rules = max_rules or max(_USUAL_RULES, 2 * int(np.count_nonzero(counts)))
    if max_rules < np.count_nonzero(counts):
        raise UsageError(
            f"{np.count_nonzero(counts)} classes need a rule each, so {max_rules} rules are too few"
        )
    shares = np.asarray(counts[places] ** -float(balance) if weights is None else weights, np.float64)
    rng = np.random.default_rng(seed)
    most = min(_SEARCH_ROWS, max(_MOST_CANDIDATE_CELLS // (_QUANTILES * table.shape[1]), 500))
    search = _Search(_Rows(table, places, shares, most, rng), max_conditions)
    with progress_bar(progress, "Learning rules", 2 * max_rules, "step") as show:
        for done, votes in enumerate(search.steps(max_rules), 1):  # noqa: B007  The last are the best.
            show(min(done, 2 * max_rules))
        votes = _Rows(table, places, shares, _FINAL_ROWS, rng).refined(votes, steps=60)
    return _in_words(_merged(votes), table, names, classes, output)


class _Rows:
    """At most about ``most`` rows, drawn so that rare classes keep all theirs, and the loss on them."""

    def __init__(
        self, values: Array, labels: NDArray[np.intp], weights: Array, most: int, rng: np.random.Generator
    ) -> None:
        counts = np.bincount(labels)
        self.present = np.flatnonzero(counts).tolist()
        quota = len(labels) if len(labels) <= most else max(most // len(self.present), 1)
        drawn = [rng.permutation(np.flatnonzero(labels == label))[:quota] for label in self.present]
        rows = np.sort(np.concatenate(drawn))
        self.columns, self.labels = np.ascontiguousarray(values[rows].T), labels[rows]
        self.weights = weights[rows] * np.maximum(counts / quota, 1)[self.labels]
        self.weights *= min(len(rows), _ROWS_A_COST) / self.weights.sum()
        shares = (np.arange(_QUANTILES) + 0.5) / _QUANTILES
        self.marks = np.quantile(
            self.columns, [0, *shares, 1], axis=1, weights=self.weights, method="inverted_cdf"
        ).T
        """``[inputs, marks]``: the least value, the quantiles and the greatest."""
        middle = self.marks[:, -4] - self.marks[:, 3]
        self.spreads = np.where(middle > 0, middle, self.marks[:, -1] - self.marks[:, 0]) / 2

    def degrees(self, cuts: Sequence[Cut]) -> Array:
        columns, starts, ends = np.reshape(cuts, (-1, 3)).T
        return _ramps(self.columns[columns.astype(np.intp)], starts, ends)

    def strength(self, sides: Sequence[Side]) -> Array:
        strength = np.ones(len(self.labels))
        for (column, start, end), above in sides:
            degree = np.clip((self.columns[column] - start) / (end - start), 0, 1)
            strength *= degree if above else 1 - degree
        return strength

    def supports(self, votes: Sequence[Vote]) -> tuple[Array, Array]:
        """The votes for each row's own class, and for all."""
        own, total = np.full(len(self.labels), FLOOR), np.full(len(self.labels), FLOOR * len(self.present))
        for vote in votes:
            strength = vote.weight * self.strength(vote.sides)
            own += strength * (self.labels == vote.label)
            total += strength
        return own, total

    def loss(self, votes: Sequence[Vote]) -> float:
        """The negative log-likelihood, and what the parts cost."""
        own, total = self.supports(votes)
        cost = _CONDITION_COST * sum(len(vote.sides) for vote in votes)
        for column, start, end in _cuts_of(votes):
            cost += _CUT_COST + _SHARPNESS_COST * np.log1p(self.spreads[column] / (end - start))
        return float(self.weights @ np.log(total / own) + cost)

    def refined(self, votes: Sequence[Vote], steps: int = 15) -> list[Vote]:
        problem = _Refinement(self, votes)
        found = require("scipy.optimize", "learn", "Learning rules").minimize(
            problem.loss_and_slopes,
            problem.start,
            jac=True,
            method="L-BFGS-B",
            bounds=problem.bounds,
            options={"maxiter": steps, "maxfun": 2 * steps, "ftol": 1e-4},
        )
        return problem.votes_at(found.x)


def _ramps(values: Array, starts: Array, ends: Array) -> Array:
    return np.clip((values - starts[:, None]) / (ends - starts)[:, None], 0, 1)


def _cuts_of(votes: Sequence[Vote]) -> list[Cut]:
    """By input, and from low to high."""
    cuts = {side.cut for vote in votes for side in vote.sides}
    return sorted(cuts, key=lambda cut: (cut.column, cut.start + cut.end, cut.start))


class _Refinement:
    """The loss as a function of the cuts and the weights.

    A point holds each input's first knot, the gaps from knot to knot, and the weights' logarithms.
    Bounds on the gaps thus keep the terms in order.
    """

    def __init__(self, rows: _Rows, votes: Sequence[Vote]) -> None:
        self._rows, self._votes, self._cuts = rows, votes, _cuts_of(votes)
        count = len(self._cuts)
        self._columns = np.array([cut.column for cut in self._cuts], np.intp)
        self._values = rows.columns[self._columns]
        # Places among the rising degrees, the falling ones, and a row of ones for short rules.
        self._places = np.full((max(len(vote.sides) for vote in votes), len(votes)), 2 * count)
        self._signs = np.zeros((len(self._places), count, len(votes)))
        for rule, vote in enumerate(votes):
            for slot, side in enumerate(vote.sides):
                cut = self._cuts.index(side.cut)
                self._places[slot, rule] = cut if side.above else count + cut
                self._signs[slot, cut, rule] = 1 if side.above else -1
        self._is_right = np.array([rows.labels == vote.label for vote in votes], np.float64)

        knots, owners = self._parted_knots(), self._columns.repeat(2)
        is_first = np.diff(owners, prepend=-1) != 0
        units = np.diff(knots.reshape(-1, 2)).repeat(2)
        self._to_knots = np.tril(owners[:, None] == owners) * units
        self._origins = knots[is_first][np.cumsum(is_first) - 1]
        gaps = np.where(is_first, 0, np.diff(knots, prepend=0)) / units
        least = np.where(is_first, -np.inf, np.tile([0, 0.05], count))
        self.start = np.concatenate([gaps, np.log([vote.weight for vote in votes])])
        self.bounds = [(low, np.inf) for low in least] + [(np.log(_LEAST_WEIGHT), 0)] * len(votes)

    def _parted_knots(self) -> Array:
        """A new cut may overlap its neighbours. Both then end halfway between their middles, at most."""
        knots = np.array([cut[1:] for cut in self._cuts]).reshape(-1, 2)
        for column in set(self._columns.tolist()):
            own = knots[self._columns == column]
            middles = own.mean(axis=1)
            for left in np.flatnonzero(own[:-1, 1] > own[1:, 0]):
                between = (own[left, 1] + own[left + 1, 0]) / 2
                own[left, 1] = own[left + 1, 0] = np.clip(between, middles[left], middles[left + 1])
            knots[self._columns == column] = own
        return knots.ravel()

    def _parts(self, point: Array) -> tuple[Array, Array, Array]:
        knots = self._origins + self._to_knots @ point[: len(self._origins)]
        return knots[::2], knots[1::2], np.exp(point[len(self._origins) :])

    def votes_at(self, point: Array) -> list[Vote]:
        starts, ends, weights = (part.tolist() for part in self._parts(point))
        moved = {
            cut: Cut(cut.column, start, end) for cut, start, end in zip(self._cuts, starts, ends, strict=True)
        }
        return [
            Vote(tuple(Side(moved[cut], above) for cut, above in vote.sides), vote.label, weight)
            for vote, weight in zip(self._votes, weights, strict=True)
        ]

    def loss_and_slopes(self, point: Array) -> tuple[float, Array]:
        rows, (starts, ends, weights) = self._rows, self._parts(point)
        rising = _ramps(self._values, starts, ends)
        factors = np.concatenate([rising, 1 - rising, np.ones((1, len(rows.labels)))])[self._places]
        strengths = factors.prod(axis=0)
        own = FLOOR + weights @ (strengths * self._is_right)
        total = FLOOR * len(rows.present) + weights @ strengths
        by_strength = weights[:, None] * (rows.weights / total - self._is_right * (rows.weights / own))
        by_degree = np.zeros_like(rising)
        for slot, signs in enumerate(self._signs):
            by_degree += signs @ (by_strength * np.delete(factors, slot, axis=0).prod(axis=0))
        by_degree *= (rising > 0) & (rising < 1)
        widths, spreads = ends - starts, rows.spreads[self._columns]
        by_width = -(
            np.einsum("cn,cn->c", by_degree, rising) + _SHARPNESS_COST * spreads / (spreads + widths)
        )
        by_knot = np.column_stack([-by_degree.sum(axis=1) - by_width, by_width]) / widths[:, None]
        loss = rows.weights @ np.log(total / own) + _SHARPNESS_COST * np.log1p(spreads / widths).sum()
        slopes = by_knot.ravel() @ self._to_knots, np.einsum("rn,rn->r", by_strength, strengths)
        return float(loss), np.concatenate(slopes)


class _Search:
    """The first rule always fires. The others come and go."""

    def __init__(self, rows: _Rows, max_conditions: int) -> None:
        self._rows, self._max_conditions = rows, max_conditions
        self._fresh: list[Cut] = []
        for column, marks in enumerate(rows.marks):
            knots = np.unique(marks).tolist()
            reach = 2 if len(knots) > _QUANTILES // 2 else 1
            self._fresh += [Cut(column, *ends) for ends in zip(knots, knots[reach:], strict=False)]
        self._fresh_degrees = rows.degrees(self._fresh).astype(np.float32)

    def steps(self, max_rules: int) -> Iterator[list[Vote]]:
        """Ever better rules: grow them, and then try another in the place of each."""
        rows = self._rows
        votes = [Vote((), int(np.bincount(rows.labels, rows.weights).argmax()), FLOOR)]
        yield votes
        while len(votes) < max_rules and (grown := self._grown(votes, max_rules, rows.loss(votes))):
            yield (votes := grown)
        for _ in votes[1:]:
            others = [votes[0], *votes[2:]]
            better = self._grown(others, len(votes), rows.loss(votes), may_force=False)
            yield (votes := better or [*others, votes[1]])
        yield self._pruned(votes)

    def _unheard(self, votes: Sequence[Vote]) -> list[int]:
        return sorted(set(self._rows.present) - {vote.label for vote in votes})

    def _grown(
        self, votes: list[Vote], max_rules: int, to_beat: float, may_force: bool = True
    ) -> list[Vote] | None:
        """With one more rule, if that pays or a class still lacks one."""
        rows, unheard = self._rows, self._unheard(votes)
        labels = unheard if len(unheard) >= max_rules - len(votes) else rows.present
        trials = [rows.refined([*votes, vote]) for vote in self._proposals(votes, labels)]
        if trials and rows.loss(best := min(trials, key=rows.loss)) < to_beat - _CONDITION_COST:
            return self._with_best_default(best)
        if unheard and may_force:
            return rows.refined(
                [*votes, *(self._proposals(votes, unheard) or [Vote((), unheard[0], FLOOR)])[:1]]
            )
        return None

    def _with_best_default(self, votes: list[Vote]) -> list[Vote]:
        choices = [[votes[0]._replace(label=label), *votes[1:]] for label in self._rows.present]
        allowed = (c for c in choices if len(self._unheard(c)) <= len(self._unheard(votes)))
        return min(allowed, key=self._rows.loss)

    def _proposals(self, votes: Sequence[Vote], labels: Sequence[int]) -> list[Vote]:
        """The most promising new rules. A rule's gain is taken as linear in its strength, which is exact
        for crisp rules, so that one product of matrices tries every further condition."""
        rows, shared = self._rows, _cuts_of(votes)
        cuts = [*shared, *self._fresh]
        if not cuts:
            return []
        shared_degrees = rows.degrees(shared).astype(np.float32)
        own, total = rows.supports(votes)
        beam = [Vote((), label, weight) for label in labels for weight in _TRIED_WEIGHTS]
        gains = {
            vote[1:]: rows.weights
            * ((rows.labels == vote.label) * np.log1p(vote.weight / own) - np.log1p(vote.weight / total))
            for vote in beam
        }
        columns, starts, ends = np.array(cuts).T
        costs = _CONDITION_COST + _CUT_COST * (np.arange(len(cuts)) >= len(shared))
        for cut in shared:  # A cut in the midst of another would be the same word twice.
            is_near = (columns == cut.column) & (np.abs(starts + ends - sum(cut[1:])) < (ends - starts) / 2)
            is_near[: len(shared)] = False
            costs[is_near] = np.inf
        found: dict[Vote, float] = {}
        for _ in range(self._max_conditions):
            parts = np.array([gains[vote[1:]] * rows.strength(vote.sides) for vote in beam], np.float32)
            above = np.hstack([parts @ shared_degrees.T, parts @ self._fresh_degrees.T])
            scores = np.stack([parts.sum(axis=1, keepdims=True) - above, above], axis=1) - costs
            longer: dict[Vote, float] = {}
            for vote, score in zip(beam, scores, strict=True):
                spent = sum(_CONDITION_COST + _CUT_COST * (cut not in shared) for cut, _ in vote.sides)
                for side, gain in self._best_sides(vote, score, cuts, columns, shared):
                    longer[vote._replace(sides=tuple(sorted([*vote.sides, side])))] = gain - spent
            found |= longer
            ranked = sorted(longer, key=longer.__getitem__, reverse=True)
            beam = [vote for key in gains for vote in [v for v in ranked if v[1:] == key][:_BEAM]]
            if not beam:
                break
        known: set[tuple[Any, ...]] = set()
        best: list[Vote] = []
        for vote in sorted(found, key=found.__getitem__, reverse=True):
            is_twin = any(vote[:2] == (tuple(sorted(old.sides)), old.label) for old in votes)
            if _outline(vote) not in known and not is_twin and len(best) < _TRIALS:
                known.add(_outline(vote))
                best.append(vote)
        return best

    def _best_sides(
        self, vote: Vote, scores: Array, cuts: Sequence[Cut], columns: Array, shared: Sequence[Cut]
    ) -> Iterator[tuple[Side, float]]:
        """The best further conditions of a rule, each on another input."""
        used = Counter(cut.column for cut in {*shared, *(side.cut for side in vote.sides)})
        for column, count in used.items():
            if count >= _MOST_CUTS:
                scores[:, len(shared) :][:, columns[len(shared) :] == column] = -np.inf
        middles = None
        for cut, above in vote.sides:  # An input may come again only to close a band.
            middles = np.array(cuts)[:, 1:].sum(axis=1) if middles is None else middles
            same = columns == cut.column
            scores[int(above), same] = -np.inf
            scores[:, same & (middles <= sum(cut[1:]) if above else middles >= sum(cut[1:]))] = -np.inf
        for _ in range(_BEAM):
            side, place = divmod(int(scores.argmax()), len(cuts))
            if scores[side, place] == -np.inf:
                return
            yield Side(cuts[place], bool(side)), float(scores[side, place])
            scores[:, columns == columns[place]] = -np.inf

    def _pruned(self, votes: list[Vote]) -> list[Vote]:
        """Without the rules and the conditions that no longer pay."""
        rows = self._rows
        while True:
            simpler = []
            for place, vote in enumerate(votes[1:], 1):
                before, after = votes[:place], votes[place + 1 :]
                if not self._unheard([*before, *after]):
                    simpler.append([*before, *after])
                for side in vote.sides if len(vote.sides) > 1 else ():
                    rest = tuple(other for other in vote.sides if other != side)
                    simpler.append([*before, vote._replace(sides=rest), *after])
            trials = [rows.refined(trial) for trial in sorted(simpler, key=rows.loss)[:_TRIALS]]
            best = min([votes, *trials], key=rows.loss)
            if best is votes:
                return votes
            votes = best


def _outline(vote: Vote) -> tuple[Any, ...]:
    return vote.label, *sorted((side.cut.column, side.above) for side in vote.sides)


def _merged(votes: Sequence[Vote]) -> list[Vote]:
    """Pruning can leave a rule twice. One with both weights decides alike, as do all weights scaled to 1."""
    weights: dict[tuple[tuple[Side, ...], int], float] = defaultdict(float)
    for sides, label, weight in votes:
        weights[tuple(sorted(sides)), label] += weight
    return [Vote(*rule, weight / max(weights.values())) for rule, weight in weights.items()]


def _in_words(
    votes: Sequence[Vote], values: Array, names: Sequence[str], classes: Sequence[str], output: str
) -> FuzzySystem:
    cuts, inputs, statements = _cuts_of(votes), [], dict[Side, Is]()
    for column in sorted({cut.column for cut in cuts}) or [0]:
        terms, meanings = _partition(names[column], [cut for cut in cuts if cut.column == column])
        inputs.append(Input(names[column], range_of(values[:, column]), terms))
        statements |= meanings
    rules = []
    for vote in sorted(votes, key=lambda vote: (not vote.sides, vote.label, -vote.weight)):
        parts = [statements[side] for side in sorted(vote.sides)]
        for variable in inputs:
            band = [Is(variable.name, "low", ("not",)), Is(variable.name, "high", ("not",))]
            if band[0] in parts and band[1] in parts:
                parts[parts.index(band[0])] = Is(variable.name, "medium")
                parts.remove(band[1])
        condition = And(tuple(parts)) if len(parts) > 1 else (parts or [Is(inputs[0].name, ANY)])[0]
        rules.append(Rule(condition, (Is(output, classes[vote.label]),), float(f"{vote.weight:.2g}")))
    words = tuple(Term(word, float(number)) for number, word in enumerate(classes, 1))
    return FuzzySystem(
        tuple(inputs),
        (Output(output, (-np.inf, np.inf), words, defuzzifier=WORDS, aggregation="sum"),),
        (RuleBlock(tuple(rules), conjunction="product"),),
    )


def _partition(name: str, cuts: Sequence[Cut]) -> tuple[tuple[Term, ...], dict[Side, Is]]:
    """An input's terms, and the words for each side of its cuts. As in speech, very low is also low."""
    knots = rounded(
        [knot for cut in cuts for knot in cut[1:]], min((c.end - c.start for c in cuts), default=1)
    )
    knots = np.maximum.accumulate(knots).tolist()
    lows, highs, meanings = list[Term](), list[Term](), dict[Side, Is]()
    depth = (len(cuts) + 1) // 2
    for place, cut in enumerate(cuts):
        start, end = knots[2 * place : 2 * place + 2]
        if place < depth:
            lows.append(Term(LEVELS[depth - 1 - place] + "low", Call("ramp", (end, start))))
            meanings[Side(cut, False)] = Is(name, lows[-1].name)
            meanings[Side(cut, True)] = Is(name, lows[-1].name, ("not",))
        if place >= len(cuts) - depth:
            highs.append(Term(LEVELS[len(highs)] + "high", Call("ramp", (start, end))))
            meanings[Side(cut, True)] = Is(name, highs[-1].name)
            meanings.setdefault(Side(cut, False), Is(name, highs[-1].name, ("not",)))
    if cuts and len(cuts) % 2 == 0:
        lows.append(Term("medium", Call("trapezoid", tuple(knots[len(cuts) - 2 : len(cuts) + 2]))))
    return (*lows, *highs), meanings
