"""``sfumato evaluate``."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from sfumato.cli.options import classes_option, json_option, print_json, threads_option
from sfumato.cli.printing import counted
from sfumato.cli.reading import max_pixels_option, value_range_option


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
    "--plot", type=click.Path(path_type=Path), help="Edges: draw precision against recall, as .png."
)
@threads_option
@value_range_option
@max_pixels_option
@json_option
def evaluate(
    predictions: tuple[str, ...], truth: str, task: str | None, as_json: bool, **options: Any
) -> None:
    """Score predictions against the truth.

    Edge maps are paired by file stem with BSDS .mat files or boundary images, and scored by the BSDS500
    protocol. Several folders of PREDICTIONS are compared with each other.

    With --task segment, masks are paired by file stem and scored by IoU and Dice. PREDICTIONS may also be
    the model's .onnx file, if TRUTH holds images/ beside masks/.

    For class folders, PREDICTIONS is the .csv or .json of 'sfumato predict', or the model's .onnx file.
    """
    from sfumato.evaluation.tasks import task_of

    source = click.get_current_context().get_parameter_source
    given = {name: value for name, value in options.items() if source(name) is not ParameterSource.DEFAULT}
    _COMMANDS[task_of(truth, task)](predictions, truth, as_json, **given)


def _edges(
    predictions: tuple[str, ...],
    truth: str,
    as_json: bool,
    table: Path | None = None,
    plot: Path | None = None,
    **options: Any,
) -> None:
    from sfumato.evaluation.edges import compare_edges

    if "classes" in options:
        raise click.UsageError("--classes names what masks hold; it goes with --task segment")
    scores = compare_edges(predictions, truth, table=table, plot=plot, progress=True, **options)
    if as_json:
        records = [
            {"predictions": name, **one.summary, "per_image": one.images.rows, "curve": one.points.rows}
            for name, one in scores.items()
        ]
        print_json(records[0] if len(records) == 1 else {"compared": records})
        return
    for name, one in scores.items():
        others = f", passing over {counted(one.passed_over, 'other file')}" if one.passed_over else ""
        click.echo(f"{click.format_filename(name)}: {counted(len(one.images), 'image')}{others}")
        click.echo(_EDGE_SUMMARY.format(**one.summary))


_EDGE_SUMMARY = """\
  ODS {ods:.4f}  OIS {ois:.4f}  AP {ap:.4f}
  at threshold {threshold:.3f}: recall {recall:.4f}, precision {precision:.4f}
  tolerance F {tolerance_f:.4f} ({tolerance_f_min:.4f} to {tolerance_f_max:.4f} by person)  \
Pratt {pratt:.4f}  MSE {mse:.4f}  PSNR {psnr:.2f} dB"""


def _classes(
    predictions: tuple[str, ...], truth: str, as_json: bool, table: Path | None = None, **reading: Any
) -> None:
    from sfumato.evaluation.labelled import evaluate_classes
    from sfumato.ownership import check_destination

    if len(predictions) > 1 or set(reading) - {"value_range", "max_pixels"}:
        raise click.UsageError(
            "classes are scored from one file of predictions, and with no options for edges"
        )
    if table:
        check_destination(table, (".csv", ".json"), predictions)
    scores = evaluate_classes(predictions[0], truth, **reading)
    if table:
        scores.table.save(table)
    if as_json:
        print_json(scores.values | {title: part.rows for title, part in scores.tables.items()})
        return
    values, columns = scores.values, ("precision", "recall", "f1", "auc")
    others = f", passing over {counted(values['passed_over'], 'other prediction')}" * bool(
        values["passed_over"]
    )
    click.echo(f"{counted(values['images'], 'image')}{others}")
    click.echo("  accuracy {accuracy:.4f}  balanced {balanced_accuracy:.4f}  F1 {f1:.4f}".format(**values))
    _print_classes(scores.tables["classes"], "images", columns)


def _print_classes(rows: Iterable[dict[str, Any]], count: str, columns: tuple[str, ...]) -> None:
    click.echo("".join(f"{title:>11}" for title in (count, *columns)) + "  class")
    for row in rows:
        cells = ("" if row.get(column) is None else f"{row[column]:.4f}" for column in columns)
        click.echo(
            "".join(f"{cell:>11}" for cell in (row[count], *cells))
            + f"  {click.format_filename(row['class'])}"
        )


def _masks(
    predictions: tuple[str, ...], truth: str, as_json: bool, table: Path | None = None, **options: Any
) -> None:
    from sfumato.evaluation.masks import evaluate_masks
    from sfumato.ownership import check_destination

    if set(options) - {"classes", "threads", "value_range", "max_pixels"}:
        raise click.UsageError("masks are scored with no options for edges")
    if table:
        check_destination(table, (".csv", ".json"))
    source = predictions[0] if len(predictions) == 1 else predictions
    scores = evaluate_masks(source, truth, progress=True, **options)
    if table:
        scores.table.save(table)
    values, classes = scores.values, scores.tables["classes"]
    if as_json:
        print_json(values | {"classes": classes.rows, "per_image": scores.table.rows})
        return
    shown = {name: f"{value:.4f}" if isinstance(value, float) else "none" for name, value in values.items()}
    click.echo(f"{counted(values['images'], 'image')}; in the truth, {values['reading']}")
    click.echo(_MASK_SUMMARY.format(**shown))
    _print_classes(classes, "pixels", ("iou", "dice", "precision", "recall", "image_iou", "image_dice"))


_MASK_SUMMARY = """\
  IoU {iou}  Dice {dice}  over all pixels, without the background
  IoU {mean_iou}  Dice {mean_dice}  with the background
  IoU {image_iou}  Dice {image_dice}  as means of the images' own"""


# By task. Each takes (predictions, truth, as_json) and the options that the user gave.
_COMMANDS: dict[str, Callable[..., None]] = {
    "edges": _edges,
    "segment": _masks,
    "classify": _classes,
}
