"""Learning a rule base from a table, as a node."""

from pathlib import Path
from typing import Annotated, Literal

import sfumato
from sfumato import InputPath, OutputPath, Result, Step, Table, UsageError, about


class LearnRules(Step):
    """Its table has the held-out scores of the rules, a linear model and a tree. It provides ``rules``."""

    provides = ("rules",)

    target: Annotated[str, about("The column that the rules are to give.")]
    start: Annotated[InputPath | None, about("A rule file whose terms to tune, keeping its rules.")] = None
    columns: Annotated[tuple[str, ...], about("The columns to learn from. Default: all measurements.")] = ()
    ignore: Annotated[tuple[str, ...], about("Columns not to learn from.")] = ()
    kind: Annotated[
        Literal["classes", "numbers"] | None,
        about("What the target holds. Default: classes for text, and for 0, 1, 2 ... up to 10."),
    ] = None
    max_rules: Annotated[int | None, about("Default: 16 for numbers; 10, or two a class, for classes.")] = (
        None
    )
    validation: Annotated[float, about("The share of rows to score on.", ge=0, lt=1)] = 0.25
    seed: Annotated[int, about("Fixes whatever is drawn at random.", ge=0)] = 0
    path: Annotated[OutputPath | None, about("Where to put a copy of the .yaml file.")] = None

    def prepare(self) -> None:
        sfumato.require("sklearn", "learn", "Learning rules")
        if self.path is not None and Path(self.path).suffix.lower() not in (".yaml", ".yml"):
            raise UsageError(f"{self.path}: learned rules are written to a .yaml file")

    def run(self, table: Table, *, folder: Path) -> Result:
        learned = sfumato.learn.learn_rules(
            table,
            self.target,
            start=self.start or None,
            inputs=self.columns,
            ignore=self.ignore,
            kind=self.kind,
            max_rules=self.max_rules,
            validation=self.validation,
            seed=self.seed,
            progress=True,
            engine=self.engine,
        )
        learned.save(rules := folder / "rules.yaml")
        tables = {
            "rules": Table({"rule": learned.rules}),
            "moved terms": learned.moves,
            "notes": Table({"note": learned.notes}),
        }
        values = {"kind": learned.kind, "rows": learned.rows, "held_out": learned.held_out}
        return Result(learned.scores, values, {"rules": rules}, {k: v for k, v in tables.items() if len(v)})
