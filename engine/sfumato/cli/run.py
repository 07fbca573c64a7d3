"""``sfumato run``."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sfumato.cli.cache import cache_option
from sfumato.cli.options import json_option, overwrite_option, print_json, set_option, threads_option
from sfumato.cli.printing import counted, print_failures, print_leftovers
from sfumato.images.limits import DEFAULT_TILE_PIXELS

if TYPE_CHECKING:
    from sfumato.execution.run import Run

_POSITIVE = click.IntRange(min=1)
_MOST_ROWS = 30
_WIDTH = 120


def _print_schema(context: click.Context, _option: click.Parameter, wanted: bool) -> None:
    if wanted:
        from sfumato.engine import default_engine
        from sfumato.graphs.schema import graph_schema

        print_json(graph_schema(default_engine()))
        context.exit()


@click.command()
@click.argument("source", metavar="GRAPH.yaml|RECIPE")
@set_option
@click.option("--dry-run", is_flag=True, help="Show what would run and what is cached.")
@click.option("--only", multiple=True, metavar="STEP", help="Run only this step and what it needs.")
@click.option(
    "--report", type=click.Path(path_type=Path), help="The page to write.  [default: NAME.report.html]"
)
@click.option("--no-report", is_flag=True, help="Write no page and no record.")
@cache_option
@click.option("--no-cache", is_flag=True, help="Compute everything, and keep nothing.")
@threads_option
@overwrite_option
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
@click.option(
    "--per-machine", type=_POSITIVE, default=1, metavar="N", help="Trainings at once on a cluster's machine."
)
@click.option(
    "--tile-pixels", type=_POSITIVE, default=DEFAULT_TILE_PIXELS, metavar="N", help="Stream larger images."
)
@click.option(
    "--schema",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_print_schema,
    help="Print the JSON Schema of graph files, and exit.",
)
@json_option
def run(
    source: str,
    settings: dict[str, str],
    report: Path | None,
    no_report: bool,
    cache_folder: Path | None,
    no_cache: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Run a graph or a recipe.

    Only what has changed is computed, so the same command resumes an interrupted run. The recipes are in
    'sfumato plugins list --kind recipe'.
    """
    from sfumato.graphs.graph import Graph
    from sfumato.reports.record import summary

    cache = not no_cache and (cache_folder or True)
    done = Graph.load(source).run(
        settings, cache=cache, report=not no_report and (report or True), progress=True, **options
    )
    print_failures(done.failures)
    print_leftovers(done.leftovers)
    if as_json:
        print_json(summary(done))
    else:
        _print_steps(done)
    if not done.ok:
        raise SystemExit(1)


def _print_steps(done: "Run") -> None:
    dry = done.executor.dry
    header = ["step", "use", "state", "items", "to run" if dry else "computed", *([] if dry else ["seconds"])]
    rows = [header]
    for row in done.steps:
        cells = [row["step"], row["use"][:40], row["state"], f"{row['items']:,}", f"{row['computed']:,}"]
        rows.append(cells if dry else [*cells, f"{row['seconds']:.2f}"])
    _print_rows(rows, [False] * 3 + [True] * 3)
    _print_results(done)
    parts = ["Nothing was run" if dry else f"Finished in {done.seconds:.1f} s"]
    if done.failures:
        parts.append(counted(len(done.failures), "failure"))
    if done.replaced:
        parts.append(f"replaced {counted(done.replaced, 'existing image')}")
    if done.strays:
        parts.append(f"passed over {counted(done.strays, 'other file')}")
    click.echo("; ".join(parts) + ".")
    for note in done.notes:
        click.echo(note)
    if done.report:
        click.echo(f"Report: {click.format_filename(done.report)}")


def _print_results(done: "Run") -> None:
    """The small tables that a run ends in."""
    from sfumato.execution.outputs import output_of

    tasks, outcomes = done.executor.tasks, done.executor.outcomes
    needed = {need.step for task in tasks for need in task.needs}
    ends = [t for t in tasks if t.step not in needed and t.signature.role == "whole" and outcomes[t].result]
    for step in dict.fromkeys(task.step for task in ends):
        table = done.table(step)
        if not 0 < len(table) <= _MOST_ROWS:
            continue
        rows = [table.columns, *([_shown(row.get(c)) for c in table.columns] for row in table)]
        width = sum(max(map(len, column)) + 2 for column in zip(*rows, strict=True))
        if width <= _WIDTH:
            click.echo(f"\n{step}:")
            _print_rows(rows, [not isinstance(table.rows[0].get(c), str) for c in table.columns])
    click.echo()
    if not done.executor.dry:
        paths = [path for task in tasks if (path := output_of(task)) and outcomes[task].usable]
        for path in list(dict.fromkeys(paths))[:_MOST_ROWS]:
            click.echo(f"Output: {click.format_filename(path)}")


def _shown(cell: Any) -> str:
    return "" if cell is None else f"{cell:.4g}" if isinstance(cell, float) else repr(str(cell))[1:-1]


def _print_rows(rows: list[list[str]], to_the_right: list[bool]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for cells in rows:
        aligned = zip(cells, widths, to_the_right, strict=False)
        padded = [cell.rjust(width) if right else cell.ljust(width) for cell, width, right in aligned]
        click.echo("  ".join(padded).rstrip())
