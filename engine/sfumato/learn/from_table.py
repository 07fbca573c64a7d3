"""From a table as people keep it to a rule base, with scores on rows that it has not seen."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from sfumato.datasets.splitting import draw_share
from sfumato.errors import InputError, UsageError, unknown
from sfumato.extras import require
from sfumato.files import replacing
from sfumato.fuzzy.expressions import Call, format_expression
from sfumato.fuzzy.formats import MODULE_OF_SUFFIX
from sfumato.fuzzy.formats.splicing import Document, Keyword
from sfumato.fuzzy.parts import WORDS, Output
from sfumato.fuzzy.system import FuzzySystem, HasLibrary
from sfumato.learn.class_rules import BALANCE, learn_class_rules
from sfumato.learn.sugeno_rules import USUAL_RULES, learn_sugeno_rules
from sfumato.learn.tuning import moves_between, tuned
from sfumato.spreadsheets import read_table
from sfumato.tables import Table, places_of

Array = NDArray[np.float64]
Kind = Literal["classes", "numbers"]

_FEWEST_ROWS, _MOST_CLASSES, _MOST_NUMBERED_CLASSES = 10, 50, 10
# A column with more gaps than this would cost too many rows.
_MOST_MISSING = 0.2
_ID_TITLE = re.compile(
    r"(?i:(.*[\W_])?(id|idx|label)|index|row|no\.?|nr\.?|number|#|unnamed: \d+|)|.*[a-z]I[dD]"
)
# With any decimal mark, grouped or not. A date is none.
_NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?(\d+([,.'\s]\d{3})*([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
# Ids stay ids though a few rows are repeated or out of place.
_NEARLY_ALL = 0.9


@dataclass(frozen=True)
class LearnedRules:
    """What ``learn_rules`` gives.

    >>> learn_rules(Table({"heat": np.linspace(0, 1, 20), "fan": np.linspace(5, 7, 20)}), "fan").kind
    'numbers'
    """

    system: FuzzySystem
    """Fitted to all usable rows."""
    kind: Kind
    scores: Table
    """A row for each model, fitted without the rows that were held out and scored on them."""
    rows: int
    held_out: int
    notes: list[str]
    """What was left out, and why."""
    moves: Table
    """The terms of ``start`` that moved."""
    text: str
    """The rule file. Of a ``start`` in YAML, all but the terms that moved is as it was written."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write ``text`` to the .yaml file ``path``, or the system in the format of another suffix."""
        if not _is_yaml(Path(path)):
            self.system.save(path)
            return
        with replacing(Path(path)) as temporary:
            temporary.write_bytes(self.text.encode())

    @property
    def rules(self) -> list[str]:
        return [str(rule) for block in self.system.blocks for rule in block.rules]

    @property
    def summary(self) -> dict[str, Any]:
        return {"kind": self.kind, "rules": len(self.rules), "rows": self.rows, "held_out": self.held_out}

    def __str__(self) -> str:
        lines = [
            "{variable} is {term}: {before} -> {after}".format(**move) for move in self.moves
        ] or self.rules
        if len(self.scores):
            _, *measures = self.scores.columns
            lines += ["", f"On {self.held_out:,} of {self.rows:,} rows, held out:"]
            lines.append(" " * 14 + "".join(f"{measure:>19}" for measure in measures))
            for row in self.scores:
                lines.append(f"{row['model']:14}" + "".join(f"{row[name]:19.4g}" for name in measures))
        return "\n".join(lines)


def learn_rules(
    table: Any,
    target: str,
    *,
    start: FuzzySystem | str | os.PathLike[str] | None = None,
    inputs: Sequence[str] = (),
    ignore: Sequence[str] = (),
    kind: Kind | None = None,
    max_rules: int | None = None,
    validation: float = 0.25,
    seed: int = 0,
    progress: bool = False,
    engine: HasLibrary | None = None,
) -> LearnedRules:
    """Rules that give the column ``target`` of a CSV file, a ``Table``, a frame or a mapping of columns.

    With ``start``, that rule base is tuned. Otherwise at most ``max_rules`` are learned from the columns
    ``inputs``, or from all that hold measurements but those in ``ignore``. ``kind`` says whether a target of
    whole numbers holds "classes" or "numbers". The share ``validation`` of the rows, drawn by ``seed``,
    scores the method; 0 spares that fit. ``progress`` shows a bar. ``engine`` has the words of ``start``.

    >>> grams = np.linspace(80, 220, 40)
    >>> learned = learn_rules({"grams": grams, "size": np.where(grams > 150, "large", "small")}, "size")
    >>> learned.system.grade(grams=200)["size"], learned.scores["model"]
    ('large', ['rules', 'linear', 'tree'])
    """
    if max_rules is not None and max_rules < 1:
        raise UsageError(f"max_rules must be at least 1, not {max_rules}")
    if kind not in (None, "classes", "numbers") or not 0 <= validation < 1:
        raise UsageError("kind must be 'classes' or 'numbers', and validation a share below 1")
    if start is not None and (inputs or ignore or kind or max_rules):
        raise UsageError(
            "a rule base that is tuned keeps its inputs, its rules and its kind; do not give them"
        )
    table = read_table(os.fspath(table)) if isinstance(table, str | os.PathLike) else table
    table = table if isinstance(table, Table) else Table(table)
    table = Table({str(title): cells for title, cells in table.arrays.items()})  # A frame's may be numbers.
    given = FuzzySystem.load(start, engine) if isinstance(start, str | os.PathLike) else start
    target, notes = table.title_for(target), list[str]()
    if given:
        output = _output_for(given, target)
        kind = "classes" if output.defuzzifier == WORDS else "numbers"
        columns = {name: _named_input(table, table.title_for(name), target) for name in given.input_names}
    elif inputs:
        columns = {title: _named_input(table, title, target) for title in map(table.title_for, inputs)}
    else:
        columns = _measurements(table, [target, *map(table.title_for, ignore)], notes)
    kind, targets, is_known = _targets(table, target, kind, notes)
    values = np.column_stack(list(columns.values()))
    is_whole = is_known & np.isfinite(values).all(axis=1)
    if not is_whole.all():
        notes.append(f"Left out {np.sum(~is_whole):,} of {len(table):,} rows, which have an empty cell.")
    values, targets = values[is_whole], targets[is_whole]
    _check_rows(targets, target, kind, notes)
    if given and kind == "numbers":
        _check_reach(targets, target, output)

    def fitted(rows: Any) -> FuzzySystem:
        if given:
            wanted = _places(targets[rows], output) if kind == "classes" else targets[rows]
            return tuned(
                given, output, dict(zip(columns, values[rows].T, strict=True)), wanted, seed, progress
            )
        options: dict[str, Any] = {"output": target, "seed": seed, "progress": progress}
        if kind == "numbers":
            return learn_sugeno_rules(
                values[rows], targets[rows], list(columns), max_rules=max_rules or USUAL_RULES, **options
            )
        words, labels = np.unique(targets[rows].astype(str), return_inverse=True)
        return learn_class_rules(
            values[rows],
            labels,
            list(columns),
            words.tolist(),
            balance=BALANCE,
            max_rules=max_rules,
            **options,
        )

    held, scores = _held_out(values, targets, kind, validation, seed), []
    if held.any():
        unseen = dict(zip(columns, values[held].T, strict=True))
        name = output.name if given else target
        systems = ({"rules as given": given} if given else {}) | {"rules": fitted(~held)}
        answers = {
            title: system.grade({key: unseen[key] for key in system.input_names})[name]
            for title, system in systems.items()
        }
        size = sum(len(block.rules) for block in systems["rules"].blocks)
        for title, peer in _peers(kind, size, seed).items():
            answers[title] = peer.fit(values[~held], targets[~held]).predict(values[held])
        scores = [
            {"model": title} | _SCORES[kind](targets[held], answer) for title, answer in answers.items()
        ]
        if kind == "numbers" and (silent := np.isnan(answers["rules"]).sum()):
            notes.append(f"No rule fires on {silent:,} rows that were held out; they are scored as the mean.")
    system = fitted(slice(None))
    moves = moves_between(given, system) if given else Table()
    if given and not len(moves):
        notes.append("No term moved, since none could fit these rows better.")
    if given and isinstance(start, str | os.PathLike) and _is_yaml(Path(start)):
        text = _with_moved_terms(Path(start).read_bytes().decode("utf-8-sig", "replace"), given, system)
    else:
        text = system.text
    return LearnedRules(system, kind, Table(scores), len(targets), int(held.sum()), notes, moves, text)


def _is_yaml(path: Path) -> bool:
    return MODULE_OF_SUFFIX.get(path.suffix.lower()) == "native"


def _with_moved_terms(text: str, before: FuzzySystem, after: FuzzySystem) -> str:
    document = Document(text)
    for kind in ("inputs", "outputs"):
        for old, new in zip(getattr(before, kind), getattr(after, kind), strict=True):
            for term in new.terms:
                if term not in old.terms:
                    path = Keyword(kind), new.name, Keyword("terms"), term.name
                    document.set(path, format_expression(term.expression))
    return document.text


def _output_for(system: FuzzySystem, target: str) -> Output:
    names = [output.name for output in system.outputs]
    places = places_of(target, names)
    if not places and len(names) > 1:
        raise UsageError(f"the target must be headed as one of the outputs is: {', '.join(names)}")
    return system.outputs[places[0] if places else 0]


def _places(words: NDArray[Any], output: Output) -> Array:
    known = {term.name: place for place, term in enumerate(output.terms)}
    if strange := sorted(set(words) - set(known)):
        raise InputError(unknown(f"word for {output.name!r}:", strange[0], known))
    return np.array([known[word] for word in words], np.float64)


def _numbers(table: Table, title: str) -> Array | None:
    """None for text. True and false are 1 and 0, as they are when the rules are evaluated."""
    cells = table.array(title)
    if cells.dtype != object:
        return cells.astype(np.float64)
    truths = {"true": 1.0, "false": 0.0}
    numbers = [np.nan if cell is None else truths.get(str(cell).casefold()) for cell in cells]
    return None if None in numbers else np.array(numbers, np.float64)


def _holds_text(table: Table, title: str) -> str:
    """It shows a cell that is no number, which in a column of numbers is the slip to mend."""
    cells = [str(cell) for cell in table[title] if cell is not None]
    words = (cell for cell in cells if not _NUMBER.fullmatch(cell))
    return f"holds text, such as {next(words, cells[0])[:40]!r}"


def _is_mostly_numbers(cells: Sequence[Any]) -> bool:
    are_numbers = [bool(_NUMBER.fullmatch(str(cell))) for cell in cells if cell is not None]
    return sum(are_numbers) > len(are_numbers) / 2


def _named_input(table: Table, title: str, target: str) -> Array:
    if title == target:
        raise UsageError(f"{title!r} cannot be both an input and the target")
    if (numbers := _numbers(table, title)) is None:
        raise InputError(f"the column {title!r} {_holds_text(table, title)}; an input must be numbers")
    return numbers


def _measurements(table: Table, others: Sequence[str], notes: list[str]) -> dict[str, Array]:
    columns, left_out = {}, []
    for title in table.columns:
        if title in others:
            continue
        numbers = _numbers(table, title)
        if numbers is None and _is_mostly_numbers(table[title]) and not _ID_TITLE.fullmatch(title):
            raise InputError(
                f"the column {title!r} {_holds_text(table, title)}, but mostly looks like numbers; "
                "make those cells plain numbers or empty, or leave it out with --ignore"
            )
        if cause := _holds_text(table, title) if numbers is None else _flaw(title, numbers):
            left_out.append(f"{title!r}, which {cause}")
        elif numbers is not None:
            columns[title] = numbers
    if not columns:
        causes = "".join(f"; left out {cause}" for cause in left_out[:3])
        raise InputError(f"there is no column to learn from{causes}")
    # An id gives away the target of a sorted table, and a dose that is left out spoils the rules.
    doubtful = [title for title, numbers in columns.items() if _may_count_rows(numbers)]
    if doubtful and len(columns) > 1:
        raise InputError(
            f"the column {doubtful[0]!r} may number the rows, or be a measurement such as a dose or a year; "
            "leave it out with --ignore, or name each column to learn from with --input"
        )
    notes += [f"Left out {cause}." for cause in left_out]
    return columns


def _flaw(title: str, numbers: Array) -> str | None:
    """Why a column of numbers is no measurement."""
    known = numbers[np.isfinite(numbers)]
    if len(known) <= (1 - _MOST_MISSING) * len(numbers):
        return f"is empty in {len(numbers) - len(known):,} rows"
    if np.ptp(known) == 0:
        return "is constant"
    if _are_whole(known) and _ID_TITLE.fullmatch(title):
        return "is headed as an id (to use it, name the inputs)"
    return None


def _are_whole(numbers: Array) -> bool:
    return bool((numbers == np.round(numbers)).all())


def _may_count_rows(numbers: Array) -> bool:
    """Whole numbers, one for each row, that are in order or leave few gaps."""
    known = numbers[np.isfinite(numbers)]
    if not _are_whole(known) or len(np.unique(known)) < _NEARLY_ALL * len(known):
        return False
    steps = np.diff(known)
    is_sorted = max(np.mean(steps >= 0), np.mean(steps <= 0)) >= _NEARLY_ALL
    return bool(is_sorted or len(known) > np.ptp(known) / 2)


def _targets(
    table: Table, title: str, kind: Kind | None, notes: list[str]
) -> tuple[Kind, NDArray[Any], NDArray[np.bool_]]:
    """The kind, the numbers or the words, and which rows have one."""
    cells = table.array(title)
    if cells.dtype == object:
        if kind == "numbers":
            raise InputError(f"the target {title!r} {_holds_text(table, title)}, and not only numbers")
        words = np.array(["" if cell is None else str(cell) for cell in cells])
        if (count := len(set(words))) > max(min(_MOST_CLASSES, len(words) // 2), 2):
            raise InputError(
                f"the target {title!r} {_holds_text(table, title)}, and has {count:,} different values in "
                f"{len(words):,} rows; it must be numbers, or at most {_MOST_CLASSES} classes of several rows"
            )
        if kind is None:
            _check_spellings(title, words)
        return "classes", words.astype(object), words != ""
    is_known = np.isfinite(cells)
    distinct = np.unique(cells[is_known]).astype(np.float64)
    if kind is None and 0 < len(distinct) <= len(cells) // 2 and _are_whole(distinct):
        kind = _kind_of_whole_numbers(title, distinct)
        if kind == "classes":
            notes.append(f"Took the {len(distinct)} values of {title!r} as classes, not as numbers.")
    if kind != "classes":
        return "numbers", cells.astype(np.float64), is_known
    if len(distinct) > _MOST_CLASSES:
        raise InputError(
            f"the target {title!r} has {len(distinct):,} values, and at most {_MOST_CLASSES} can be classes"
        )
    return kind, np.array([str(cell).removesuffix(".0") for cell in cells.tolist()], object), is_known


def _check_spellings(title: str, words: NDArray[np.str_]) -> None:
    """Good and good may be a slip, but Aa and aa are two genotypes."""
    firsts: dict[str, str] = {}
    for word in np.unique(words).tolist():
        first = firsts.setdefault(unicodedata.normalize("NFKC", word).casefold().rstrip(". "), word)
        if first and first != word:
            raise InputError(
                f"the target {title!r} has both {first!r} and {word!r}; spell them alike, "
                "or give --kind classes if they are two classes"
            )


def _kind_of_whole_numbers(title: str, distinct: Array) -> Kind:
    """Classes are numbered from 0 or 1. Other whole numbers that recur may as well be amounts."""
    are_numbered = distinct[0] in (0, 1) and np.ptp(distinct) == len(distinct) - 1
    if len(distinct) <= 2 or (are_numbered and len(distinct) <= _MOST_NUMBERED_CLASSES):
        return "classes"
    if len(distinct) > (_MOST_CLASSES if are_numbered else _MOST_NUMBERED_CLASSES):
        return "numbers"
    raise InputError(
        f"the target {title!r} has {len(distinct)} whole values from {distinct[0]:g} to {distinct[-1]:g}, "
        "which may be classes or amounts; give --kind classes or --kind numbers"
    )


def _check_rows(targets: NDArray[Any], title: str, kind: Kind, notes: list[str]) -> None:
    if len(targets) < _FEWEST_ROWS:
        raise InputError(
            f"learning needs at least {_FEWEST_ROWS} rows with no empty cell, not {len(targets)}"
        )
    counts = Counter(targets.tolist())
    if len(counts) == 1:
        raise InputError(f"the target {title!r} is {targets[0]} in every row, so there is nothing to learn")
    if kind == "classes" and (lone := [word for word, count in counts.items() if count == 1]):
        notes.append(f"Only one row is of the class {', '.join(map(repr, lone))}; check the spelling.")


def _check_reach(targets: Array, title: str, output: Output) -> None:
    """Ranges are not tuned, and an output of shapes never leaves its own."""
    low, high = output.range
    is_bound = output.clamp or any(isinstance(term.expression, Call) for term in output.terms)
    if is_bound and np.mean((targets < low) | (targets > high)) > 0.5:
        raise InputError(
            f"{title!r} runs from {targets.min():g} to {targets.max():g}, mostly outside the range "
            f"{low:g} to {high:g} of the output {output.name!r}; give both the same units"
        )


def _held_out(values: Array, targets: NDArray[Any], kind: Kind, share: float, seed: int) -> NDArray[np.bool_]:
    """Copies of a row stay on one side, unless there are too few different rows to spare any."""
    digests = [row.tobytes() + str(target).encode() for row, target in zip(values, targets, strict=True)]
    if len(set(digests)) < min(_FEWEST_ROWS, len(digests) / 2):
        digests = [str(row).encode() for row in range(len(digests))]
    strata = targets.tolist() if kind == "classes" else [0] * len(digests)
    drawn = draw_share(digests, strata, share, seed, fewest=1) if share else set()
    return np.array([digest in drawn for digest in digests])


def _peers(kind: Kind, size: int, seed: int) -> dict[str, Any]:
    """A linear model, and a tree with a leaf for each rule."""
    linear, tree, pipeline, preprocessing = (
        require(f"sklearn.{name}", "learn", "Learning rules")
        for name in ("linear_model", "tree", "pipeline", "preprocessing")
    )
    line = linear.LogisticRegression(max_iter=1000) if kind == "classes" else linear.LinearRegression()
    grower = tree.DecisionTreeClassifier if kind == "classes" else tree.DecisionTreeRegressor
    return {
        "linear": pipeline.make_pipeline(preprocessing.StandardScaler(), line),
        "tree": grower(max_leaf_nodes=max(size, 2), random_state=seed),
    }


def _class_scores(truth: NDArray[Any], answers: NDArray[Any]) -> dict[str, float]:
    is_right = truth == answers
    recalls = [is_right[truth == word].mean() for word in sorted(set(truth))]
    return {"accuracy": float(is_right.mean()), "balanced_accuracy": float(np.mean(recalls))}


def _number_scores(truth: Array, answers: Array) -> dict[str, float]:
    error = np.mean((np.where(np.isnan(answers), truth.mean(), answers) - truth) ** 2)
    return {"rmse": float(np.sqrt(error)), "r2": float(1 - error / truth.var()) if truth.var() else np.nan}


_SCORES: dict[str, Callable[[Any, Any], dict[str, float]]] = {
    "classes": _class_scores,
    "numbers": _number_scores,
}
