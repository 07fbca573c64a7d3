"""``sfumato objects``."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sfumato.cli.edges import record_of
from sfumato.cli.options import json_option, overwrite_option, print_json, set_option, threads_option
from sfumato.cli.printing import counted, print_failures, print_leftovers
from sfumato.cli.reading import reading_options
from sfumato.errors import UsageError

if TYPE_CHECKING:
    from sfumato.execution.run import Run

_COMPARED = re.compile(r'\s*"?(.+?)"?\s*([<>=!]|\sis\s)', re.IGNORECASE)


@click.command(short_help="Find, measure and grade objects.")
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
@click.option(
    "-o",
    "--output",
    required=True,
    metavar="OUT",
    type=click.Path(path_type=Path),
    help="The folder to fill.",
)
@click.option("--model", metavar="MODEL.onnx", help="Find them with a file from 'train --task objects'.")
@click.option("--rules", metavar="GRADE.yaml", help="Grade them by a rule base whose inputs are measures.")
@click.option("--keep", multiple=True, metavar="CONDITION", help="Such as 'area > 50' or 'grade is ripe'.")
@click.option("--colour", metavar="COLUMN", help="Of the outlines.  [default: the first grade, or area]")
@click.option(
    "--extras", metavar="NAME,...", help="Further measures: solidity, feret_diameter_max, neighbours."
)
@click.option("--pixel-size", type=float, metavar="SIZE", help="With --unit.  [default: each file's]")
@click.option("--unit", metavar="UNIT", help="That of --pixel-size, such as mm.")
@set_option
@reading_options
@threads_option
@overwrite_option
@json_option
def objects(
    inputs: tuple[str, ...],
    output: Path,
    model: str | None,
    settings: dict[str, str],
    threads: int | None,
    overwrite: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Find, measure and grade the objects in images: files, folders and globs.

    OUT gets a label image for each, objects.csv, images.csv, folders.csv, overlays/ and report.html.
    --set takes the parameters of find-objects, and as STEP.NAME those of the recipe count-objects.
    """
    from sfumato.engine import default_engine
    from sfumato.graphs.graph import Graph
    from sfumato.images.naming import names_a_file

    if names_a_file(output) or output.is_file():
        raise UsageError(f"{output} names a file, but several are written; give a folder")
    engine = default_engine()
    params: dict[str, Any] = {"images": list(inputs), "out": output}
    if options["rules"]:
        engine.fuzzy_system(options["rules"])  # Or each step that takes it would name its fault.
    if model:
        params |= {
            "finder": engine.name_for("dense predictor"),
            "labels.model": model,
            "labels.objects": True,
        }
    for name, value in [*options.items(), *settings.items()]:
        if value is not None:
            params[_parameter_for(name, name in options)] = value
    compared = [match[1] for condition in options["keep"] if (match := _COMPARED.match(condition))]
    params["measures.needed"] = [name for name in (*compared, options["colour"]) if name]
    graph = Graph.load(engine.name_for("recipe for objects"))
    graph.source = None  # Its lines would mean nothing in a message.
    run = graph.run(params, cache=False, report=False, threads=threads, progress=True, overwrite=overwrite)
    print_failures(run.failures)
    print_leftovers(run.leftovers)
    _print_result(run, output, as_json)
    if not run.ok:
        raise SystemExit(1)


def _parameter_for(name: str, is_option: bool) -> str:
    if name in ("rules", "keep", "colour") or "." in name:
        return name
    if name in ("extras", "pixel_size", "unit"):
        return f"measures.{name}"
    return f"images.{name}" if is_option else f"labels.{name}"


def _print_result(run: "Run", output: Path, as_json: bool) -> None:
    done = {row["step"] for row in run.steps if row["state"] in ("done", "cached")}
    images = run.table("by-image").rows if "by-image" in done else []
    count, report = sum(row["count"] for row in images), output / "report.html" if "report" in done else None
    if as_json:
        table = output / "objects.csv" if "table" in done else None
        print_json(
            {"count": count, "images": images, "table": table, "report": report, **record_of(run, ["save"])}
        )
        return
    if not images:
        return
    grades = [name for name in images[0] if " is " in name or name.endswith(" undecided")]
    totals = {name: sum(row[name] for row in images) for name in grades}
    click.echo(f"Found {counted(count, 'object')} in {counted(len(images), 'image')}.")
    for name, total in totals.items():
        if total or " is " in name:
            click.echo(f"{total:>9,}  {name}")
    if len(done) == len(run.steps):
        click.echo(f"Wrote labels, overlays and tables to {click.format_filename(output)}.")
    if report:
        click.echo(f"Report: {click.format_filename(report)}")
