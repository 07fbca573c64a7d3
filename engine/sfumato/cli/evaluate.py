"""``sfumato evaluate``."""

from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from sfumato.cli.options import classes_option, json_option, print_json, set_option, threads_option
from sfumato.cli.printing import counted
from sfumato.cli.reading import channel_option, max_pixels_option, value_range_option


@click.command()
@click.argument("predictions", metavar="PREDICTIONS...", nargs=-1, required=True)
@click.argument("truth")
@click.option(
    "--task", help="What was predicted. Truth in .mat files means edges; in class folders, classify."
)
@classes_option
@click.option("--thresholds", default=99, metavar="N", help="Edges: how many, evenly spaced between 0 and 1.")
@click.option("--nms/--no-nms", default=True, help="Edges: suppress non-maxima, unless the maps are thin.")
@click.option("--max-distance", default=0.0075, help="Edges: reach of a match, as a share of the diagonal.")
@click.option(
    "--polarity",
    type=click.Choice(["check", "bright", "dark"], case_sensitive=False),
    default="check",
    help="Edges: whether they are bright or dark in the maps; check refuses dark ones.",
)
@click.option("--table", type=click.Path(path_type=Path), help="Write each image's scores, as .csv or .json.")
@click.option(
    "--plot",
    type=click.Path(path_type=Path),
    help="Draw the task's plot, as .png: for edges, precision against recall.",
)
@set_option
@threads_option
@channel_option
@value_range_option
@max_pixels_option
@json_option
def evaluate(
    predictions: tuple[str, ...],
    truth: str,
    task: str | None,
    table: Path | None,
    plot: Path | None,
    settings: dict[str, str],
    threads: int | None,
    channel: Any,
    value_range: tuple[float, float] | None,
    max_pixels: int,
    as_json: bool,
    **flags: Any,
) -> None:
    """Score predictions against the truth.

    Edge maps are paired by file stem with BSDS .mat files or boundary images, and scored by the BSDS500
    protocol. Several folders of PREDICTIONS are compared with each other.

    With --task segment, masks are paired by file stem and scored by IoU and Dice; with --task objects,
    by the objects that match. For class folders, PREDICTIONS is the .csv or .json of 'sfumato predict'.

    For any task, PREDICTIONS may be the model's .onnx file, if TRUTH is laid out as for training. --set takes
    parameters of the task.
    """
    from sfumato.datasets.dataset import LoadOptions
    from sfumato.evaluation.evaluate import compare

    source = click.get_current_context().get_parameter_source
    given = {name: value for name, value in flags.items() if source(name) is not ParameterSource.DEFAULT}
    options = LoadOptions(value_range, max_pixels, progress=True, threads=threads, channel=channel)
    compared = compare(predictions, truth, task, given | settings, options, table, plot)
    if as_json:
        records = []
        for name, (_, scores) in compared.items():
            tables = {title: part.rows for title, part in scores.tables.items()}
            records.append({"predictions": name, **scores.values, **tables, "per_image": scores.table.rows})
        print_json(records[0] if len(records) == 1 else {"compared": records})
        return
    for name, (plugin, scores) in compared.items():
        images = scores.values.get("images", len(scores.table))
        heading = f"{click.format_filename(name)}: {counted(images, 'image')}"
        if passed_over := scores.values.get("passed_over"):
            heading += f", passing over {counted(passed_over, 'other')}"
        click.echo(f"{heading}\n{click.format_filename(plugin.describe(scores))}")
