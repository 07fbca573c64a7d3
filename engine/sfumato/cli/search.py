"""``sfumato search``."""

from pathlib import Path
from typing import Any

import click

from sfumato.cli.options import json_option, overwrite_option, print_json, set_option
from sfumato.cli.printing import counted, print_leftovers
from sfumato.cli.reading import channel_option, max_pixels_option, value_range_option


@click.command(short_help="Find the filter counts of a small classifier.")
@click.argument("data", type=click.Path(path_type=Path))
@click.option(
    "-o",
    "--output",
    default=".",
    type=click.Path(path_type=Path),
    help="An .onnx file, or a folder in which one is named after DATA.",
)
@click.option("--optimizer", help="An optimizer plugin: gsa, random, tpe, cma-es, ...  [default: fgsa]")
@click.option("--seed", default=0, help="Fixes the split, the search and every training.")
@click.option("--trials", type=int, help="Candidates to try.  [default: 64]")
@click.option("--layers", type=int, help="Convolutions.  [default: 3; by the paper's recipe, 2]")
@click.option("--experiment", default=0, help="0 searches the counts; 1 to 16 a fuzzy controller of them.")
@click.option("--max-kb", type=float, help="A limit on the ONNX file, in thousands of bytes.")
@click.option("--max-ms", type=float, help="A limit on its time for one image on one CPU thread.")
@click.option("--test", type=float, help="Share of each class for the test.  [default: 0.4]")
@click.option("--validation", type=float, help="Share of the rest that judges the trials.  [default: 0.2]")
@click.option("--model", help="A model plugin with filter counts.  [default: filter-net]")
@click.option("--detector", help="The network's input: rgb, grey, a detector or a rule file.")
@click.option("--workers", type=click.IntRange(1), help="Trials at a time.  [default: one for each core]")
@click.option("--scheduler", metavar="ADDRESS", help="Run the trials on this Dask cluster.")
@click.option("--report/--no-report", default=True, help="Also write NAME.report.html.")
@overwrite_option
@set_option
@channel_option
@value_range_option
@max_pixels_option
@json_option
def search(data: Path, workers: int | None, scheduler: str | None, as_json: bool, **options: Any) -> None:
    """Find the filter counts of a small classifier, and write the winner as one ONNX file.

    DATA holds a folder of images for each class, or MNIST's IDX files. Trials are judged on validation
    images, and only the winner meets the test images. A killed search goes on when the command is repeated.

    --set takes the options of 'sfumato plugins show search', and parameters of the model, the detector and
    the optimizer. --set recipe=paper trains as the paper does.
    """
    import sfumato

    if workers and scheduler:
        raise click.UsageError("give --workers or --scheduler, not both")
    given = {name: value for name, value in options.items() if value is not None}
    found = sfumato.search(data, workers=scheduler or workers, **given)
    assert found.output
    companions = {name: found.files.get(name) for name in ("report", "test_images", "controller")}
    files = {"output": found.output, "log": found.log, **companions}
    print_leftovers(found.leftovers)
    summary = found.summary
    if as_json:
        print_json({**summary, **files, "labels": found.model.labels, "leftovers": found.leftovers})
        return
    click.echo(
        f"Best of {counted(summary['trials'], 'trial')}: {'-'.join(map(str, found.filters))} filters, "
        "{parameters:,} parameters, {kilobytes:,.0f} kB, {milliseconds:.2g} ms an image".format(**summary)
    )
    if found.test_accuracy is not None:
        click.echo(f"Test accuracy: {found.test_accuracy:.2%} of {counted(found.images['test'], 'image')}")
    if summary["failed"]:
        click.echo(f"{counted(summary['failed'], 'trial')} failed; the log says why", err=True)
    for name, written in files.items():
        if written:
            click.echo(f"{'Model' if name == 'output' else name.replace('_', ' ').capitalize()}: {written}")
