"""Learning a few short rules that tell classes apart, on plain arrays.

Rules are added one at a time by a beam search, and after each one all cuts and weights are refined together
(see ``votes``). Only at the end do the cuts get names.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sfumato.errors import UsageError
from sfumato.fuzzy.expressions import Call
from sfumato.fuzzy.parts import WORDS, Input, Output, RuleBlock, Term
from sfumato.fuzzy.rules import ANY, And, Is, Rule
from sfumato.fuzzy.system import FuzzySystem
from sfumato.learn.votes import (
    CONDITION_COST,
    CUT_COST,
    FLOOR,
    QUANTILES,
    Array,
    Cut,
    Rows,
    Side,
    Vote,
    cuts_of,
)
from sfumato.learn.words import LEVELS, range_of, rounded
from sfumato.progress import progress_bar

BALANCE = 0.75
"""For tables: it finds rare classes, and costs the common ones less than full balance does."""
_USUAL_RULES = 10
_MOST_CUTS = 2 * len(LEVELS)
_BEAM, _TRIALS = 3, 3
_TRIED_WEIGHTS = (0.05, 0.3, 1.0)
_SEARCH_ROWS, _FINAL_ROWS, _MOST_CANDIDATE_CELLS = 6_000, 50_000, 30_000_000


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
    most = min(_SEARCH_ROWS, max(_MOST_CANDIDATE_CELLS // (QUANTILES * table.shape[1]), 500))
    search = _Search(Rows(table, places, shares, most, rng), max_conditions)
    with progress_bar(progress, "Learning rules", 2 * max_rules, "step") as show:
        for done, votes in enumerate(search.steps(max_rules), 1):  # noqa: B007  The last are the best.
            show(min(done, 2 * max_rules))
        votes = Rows(table, places, shares, _FINAL_ROWS, rng).refined(votes, steps=60)
    return _in_words(_merged(votes), table, names, classes, output)


class _Search:
    """The first rule always fires. The others come and go."""

    def __init__(self, rows: Rows, max_conditions: int) -> None:
        self._rows, self._max_conditions = rows, max_conditions
        self._fresh: list[Cut] = []
        for column, marks in enumerate(rows.marks):
            knots = np.unique(marks).tolist()
            reach = 2 if len(knots) > QUANTILES // 2 else 1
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
        if trials and rows.loss(best := min(trials, key=rows.loss)) < to_beat - CONDITION_COST:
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
        rows, shared = self._rows, cuts_of(votes)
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
        costs = CONDITION_COST + CUT_COST * (np.arange(len(cuts)) >= len(shared))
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
                spent = sum(CONDITION_COST + CUT_COST * (cut not in shared) for cut, _ in vote.sides)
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
    cuts, inputs, statements = cuts_of(votes), [], dict[Side, Is]()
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
