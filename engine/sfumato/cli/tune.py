"""``sfumato tune``."""

from pathlib import Path
from typing import Any

import click

from sfumato.cli.cache import cache_option
from sfumato.cli.options import (
    json_option,
    overwrite_option,
    print_json,
    set_option,
    split_settings,
    threads_option,
)
from sfumato.cli.printing import counted, print_failures, print_leftovers


@click.command(short_help="Search for a graph's best parameters.")
@click.argument("source", metavar="GRAPH.yaml|RECIPE")
@click.option(
    "--vary",
    multiple=True,
    required=True,
    metavar="KEY=RANGE",
    callback=split_settings,
    help="A parameter and LOW:HIGH, LOW:HIGH:log, LOW:HIGH:integer or choices A,B; repeat for several.",
)
@click.option("--maximize", metavar="STEP.COLUMN", help="The metric, such as scores.ods.")
@click.option("--minimize", metavar="STEP.COLUMN", help="The metric, if lower is better.")
@set_option
@click.option("--optimizer", help="Set its parameters as optimizer.NAME.  [default: gsa]")
@click.option("--budget", type=click.IntRange(min=1), default=60, show_default=True, help="How many trials.")
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True)
@click.option("--trials", type=click.Path(path_type=Path), help="A .csv or .json file for every trial.")
@cache_option
@threads_option
@overwrite_option
@click.option("--scheduler", metavar="ADDRESS", help="Run each trial on this Dask cluster.")
@json_option
def tune(
    source: str,
    vary: dict[str, str],
    settings: dict[str, str],
    optimizer: str | None,
    trials: Path | None,
    cache_folder: Path | None,
    overwrite: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Search for a graph's best parameters, and then run it with them.

    Trials go through the cache, so the same command resumes an interrupted search.
    """
    import shlex

    from sfumato.graphs.graph import Graph
    from sfumato.graphs.tuning import check_outputs
    from sfumato.optimization.loop import optimizer_of

    graph, cache = Graph.load(source), cache_folder or True
    own = {key.partition(".")[2]: settings.pop(key) for key in list(settings) if key.startswith("optimizer.")}
    searcher = optimizer_of(graph.engine, optimizer, own)
    check_outputs(graph, vary, settings, trials, cache=cache, overwrite=overwrite)
    best = graph.tune(vary, settings, optimizer=searcher, cache=cache, progress=True, **options)
    if trials:
        best.table.save(trials)
    running = {name: options[name] for name in ("threads", "scheduler")}
    done = graph.run(settings | best.x, cache=cache, progress=True, overwrite=overwrite, **running)
    print_failures(done.failures)
    print_leftovers(done.leftovers)
    metric = options["maximize"] or options["minimize"]
    if as_json:
        counts = {"trials": len(best.trials), "failed": len(best.failures)}
        print_json({"params": best.x, "metric": metric, "value": best.value, **counts, "report": done.report})
    else:
        click.echo(f"{metric} is {best.value:.6g} after {counted(len(best.trials), 'trial')}, with")
        click.echo("  " + " ".join(f"--set {shlex.quote(f'{name}={x}')}" for name, x in best.x.items()))
        if best.failures:
            click.echo(f"{counted(len(best.failures), 'trial')} failed; the first: {best.failures[0].error}")
        for note in done.notes:
            click.echo(note)
        click.echo(f"Report: {click.format_filename(done.report or '')}")
    if not done.ok:
        raise SystemExit(1)
