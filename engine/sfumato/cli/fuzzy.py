"""``sfumato fuzzy``."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sfumato.cli.options import (
    json_option,
    overwrite_option,
    print_json,
    set_option,
    split_settings,
    threads_option,
)
from sfumato.cli.printing import counted, print_failures, print_leftovers, print_written
from sfumato.cli.reading import channel_option, max_pixels_option, reading_options, value_range_option
from sfumato.errors import UsageError

if TYPE_CHECKING:
    from sfumato.fuzzy.system import FuzzySystem


@click.group()
def fuzzy() -> None:
    """Evaluate, apply, explain, learn, plot and convert rule bases.

    RULES is a .yaml, .fis, .fll or .fcl file, or the name of an installed rule base.
    FILE.fcl:NAME is one of a file's function blocks.
    """


def _load(rules: str) -> "FuzzySystem":
    from sfumato.fuzzy.system import FuzzySystem

    return FuzzySystem.load(rules)


def _numbers(pairs: tuple[str, ...]) -> dict[str, float]:
    numbers = {}
    if len(split_settings(None, None, pairs)) < len(pairs):
        raise UsageError("an input is given twice")
    for name, text in split_settings(None, None, pairs).items():
        try:
            numbers[name] = float(text)
        except ValueError:
            raise UsageError(f"{name} must be a number, not {text!r}") from None
    return numbers


def _table_in(values: tuple[str, ...]) -> Path | None:
    if len(values) == 1 and ("=" not in values[0] or Path(values[0]).is_file()):
        return Path(values[0])
    return None


@fuzzy.command("eval")
@click.argument("rules")
@click.argument("values", nargs=-1, metavar="NAME=VALUE... | TABLE.csv")
@click.option("-o", "--output", type=click.Path(path_type=Path), help="Write a .csv or .json file.")
@click.option("--words", is_flag=True, help="Also give outputs of numbers their strongest term and rule.")
@json_option
def evaluate(rules: str, values: tuple[str, ...], output: Path | None, words: bool, as_json: bool) -> None:
    """Compute the outputs for one value of each input, or for every row of a table."""
    from sfumato.fuzzy.sheets import evaluate_sheet
    from sfumato.ownership import check_destination
    from sfumato.tables import Table

    system, source = _load(rules), _table_in(values)
    if output:
        check_destination(output, (".csv", ".json"), [rules, source])
    if source:
        table = evaluate_sheet(system, source, words)
    else:
        inputs = _numbers(values)
        results = system.grade(inputs, every_output=words)
        table = Table([inputs | results])
    if output:
        table.save(output)
        print_written(output, as_json, rows=len(table))
    elif as_json and source:
        table.write_json(sys.stdout)
        click.echo()
    elif as_json:
        print_json(results)
    elif source:
        table.write_csv(sys.stdout)
    else:
        for name, value in results.items():
            click.echo(f"{name} = {value:.6g}" if isinstance(value, float) else f"{name} = {value or ''}")


@fuzzy.command()
@click.argument("rules")
@click.argument("values", nargs=-1, metavar="NAME=VALUE... | TABLE.csv | IMAGE")
@click.option("--row", type=click.IntRange(min=1), help="Explain this row of the table, counting from 1.")
@click.option(
    "--pixel", type=(int, int), metavar="X Y", help="Explain this pixel of the image; RULES is a detector."
)
@click.option("--page", type=click.IntRange(min=0), help="The pixel's page or frame, counting from 0.")
@set_option
@channel_option
@value_range_option
@max_pixels_option
@json_option
def explain(
    rules: str,
    values: tuple[str, ...],
    row: int | None,
    pixel: tuple[int, int] | None,
    settings: dict[str, str],
    as_json: bool,
    **reading: Any,
) -> None:
    """Show which rules fire, and how strongly, for a row of values or for a pixel."""
    import sfumato
    from sfumato.fuzzy.sheets import explain_row

    source = _table_in(values)
    if (row and pixel) or bool(row or pixel) != bool(source) or (settings and not pixel):
        raise UsageError(
            "give NAME=VALUE pairs, or a table with --row, or an image with --pixel and any --set"
        )
    explanation: Any
    if source and pixel:
        engine = sfumato.default_engine()
        if engine.library.needs_step(rules, settings):
            detector = engine.create_for("driver of rule bases on images", {"rules": rules, **settings})
        else:
            detector = engine.detector(rules, **settings)
        if not isinstance(detector, sfumato.FuzzyDetector | sfumato.FuzzyStep):
            raise UsageError(f"{rules} is not a fuzzy detector, so it has no rules to explain")
        explanation = detector.explain(sfumato.read_image(source, **reading), x=pixel[0], y=pixel[1])
    elif source and row:
        explanation = explain_row(_load(rules), source, row)
    else:
        explanation = _load(rules).explain(_numbers(values))
    if as_json:
        print_json(explanation.as_document())
    else:
        click.echo(explanation)


@fuzzy.command()
@click.argument("rules")
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(path_type=Path),
    help="A folder or, for one result, a file.",
)
@set_option
@click.option("--format", "extension", metavar="SUFFIX", help="Such as tif.  [default: png; tif for float32]")
@click.option(
    "--dtype",
    type=click.Choice(["uint8", "uint16", "float32"], case_sensitive=False),
    help="Type of the results.  [default: as deep as each input]",
)
@reading_options
@threads_option
@overwrite_option
@json_option
def apply(
    rules: str,
    inputs: tuple[str, ...],
    output: Path,
    settings: dict[str, str],
    extension: str | None,
    dtype: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Run a rule base over images, giving maps, classes or new images.

    --set gives=maps, classes or image chooses which. Several maps get a folder each under the output.
    """
    from sfumato.cli.edges import record_of
    from sfumato.engine import default_engine
    from sfumato.execution.commands import run_on_files

    engine = default_engine()
    step = engine.create_for("driver of rule bases on images", {"rules": rules, **settings})
    if step.outputs and output.suffix and not output.is_dir():
        raise UsageError(f"the rules give {', '.join(step.outputs)}; name a folder, or --set output=NAME")
    writers = {}
    for place, name in enumerate(step.outputs or [""]):
        if Path(name).name != name or name == "..":
            raise UsageError(f"the output {name!r} cannot be the name of a folder; rename it")
        writer = engine.create_for("writer", {"path": output / name, "format": extension, "dtype": dtype})
        writers[f"write-{place + 1}"] = writer, [f"step.{name}"]
    run = run_on_files(inputs, step, more=writers, progress=True, **options)
    print_failures(run.failures)
    print_leftovers(run.leftovers)
    record = record_of(run, writers)
    if as_json:
        print_json({"parameters": step.parameters, **record})
    else:
        click.echo(f"Wrote {counted(len(record['written']), 'image')} to {click.format_filename(output)}.")
    if not run.ok:
        raise SystemExit(1)


@fuzzy.command()
@click.argument("table", metavar="ROWS.csv", type=click.Path(path_type=Path))
@click.option("--target", required=True, metavar="COLUMN", help="The column that the rules are to give.")
@click.option("-o", "--output", required=True, type=click.Path(path_type=Path), help="A .yaml file.")
@click.option(
    "--from", "start", metavar="RULES", help="Tune the terms of this rule base, and keep its rules."
)
@click.option(
    "--input",
    "inputs",
    multiple=True,
    metavar="COLUMN",
    help="Learn from this column; repeat for several.  [default: all measurements]",
)
@click.option("--ignore", multiple=True, metavar="COLUMN", help="Do not learn from this column.")
@click.option(
    "--kind",
    type=click.Choice(["classes", "numbers"], case_sensitive=False),
    help="What the target holds.  [default: classes for text, and for 0, 1, 2 ... up to 10]",
)
@click.option(
    "--max-rules",
    type=click.IntRange(min=1),
    help="[default: 16 for numbers; 10, or two a class, for classes]",
)
@click.option(
    "--validation",
    type=click.FloatRange(0, 1, max_open=True),
    default=0.25,
    show_default=True,
    help="The share of rows to score on.",
)
@click.option("--seed", type=click.IntRange(min=0, max=2**32 - 1), default=0, show_default=True)
@json_option
def learn(table: Path, output: Path, as_json: bool, **options: Any) -> None:
    """Learn rules from a table, or tune your own to it.

    They are scored on rows that were held out, beside a linear model and a tree with a leaf for each rule.
    The file is then fitted to all rows.
    """
    from sfumato.learn.from_table import learn_rules
    from sfumato.ownership import check_destination

    check_destination(output, (".yaml", ".yml"), [table, options["start"]])
    learned = learn_rules(table, progress=True, **options)
    learned.save(output)
    for note in learned.notes:
        click.echo(note, err=True)
    if not as_json:
        click.echo(learned)
    print_written(
        output,
        as_json,
        **learned.summary,
        scores=learned.scores.rows,
        moves=learned.moves.rows,
        notes=learned.notes,
    )


@fuzzy.command()
@click.argument("rules")
@click.option(
    "-o", "--output", required=True, type=click.Path(path_type=Path), help="A .png, .svg or .pdf file."
)
@click.option(
    "--over", multiple=True, metavar="INPUT", help="An axis of the surfaces.  [default: the first two]"
)
@click.option("--at", multiple=True, metavar="INPUT=VALUE", help="Hold an input.  [default: at its middle]")
@json_option
def plot(rules: str, output: Path, over: tuple[str, ...], at: tuple[str, ...], as_json: bool) -> None:
    """Draw each variable's terms and each output's control surface."""
    _load(rules).plot(output, over, _numbers(at))
    print_written(output, as_json)


@fuzzy.command()
@click.argument("rules")
@click.option(
    "-o", "--output", required=True, type=click.Path(path_type=Path), help="A .yaml, .fis, .fll or .fcl file."
)
@json_option
def convert(rules: str, output: Path, as_json: bool) -> None:
    """Write a rule base in the format that the output's suffix names."""
    from sfumato.fuzzy.formats import split_block
    from sfumato.ownership import claim

    claim([output], split_block(rules)[0], overwrite=True)
    _load(rules).save(output)
    print_written(output, as_json)
