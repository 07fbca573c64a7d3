"""``sfumato train``."""

from pathlib import Path
from typing import Any

import click

from sfumato.cli.options import classes_option, json_option, overwrite_option, print_json, set_option
from sfumato.cli.printing import print_leftovers
from sfumato.cli.quantize import precisions
from sfumato.cli.reading import channel_option, max_pixels_option, value_range_option


@click.command(short_help="Train a classifier, a segmenter, a detector or another task's model.")
@click.argument("data", type=click.Path(path_type=Path))
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(path_type=Path),
    help="An .onnx file; for rules .yaml, and for a detector .npz.",
)
@click.option(
    "--task", help="A task plugin, such as segment or objects.  [default: the model's, or classify]"
)
@classes_option
@click.option(
    "--model", help="A model plugin; compact and compact-unet need no download.  [default: the task's]"
)
@click.option(
    "--detector", help="The network's input: rgb, grey, a detector or a rule file.  [default: the model's]"
)
@click.option("--epochs", type=int, help="Passes over the training images.  [default: the model's]")
@click.option("--seed", default=0, help="Fixes the split, the first weights and the order of images.")
@click.option("--validation", default=0.1, help="Share of each class to hold out, if there is no val folder.")
@click.option(
    "--quantize", type=precisions, help="int8 is for CPUs, fp16 for GPUs, int8-weights only for size."
)
@click.option("--report/--no-report", default=True, help="Also write NAME.report.html.")
@set_option
@channel_option
@value_range_option
@max_pixels_option
@overwrite_option
@json_option
def train(
    data: Path,
    output: Path,
    report: bool,
    classes: str | None,
    overwrite: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Train a model, and write it as one file.

    DATA holds a folder of images for each class, optionally inside train, val and test. --set takes
    parameters of the model, the detector and the task; where two have KEY, write model.KEY, detector.KEY or
    task.KEY. An interrupted training goes on when the command is repeated.

    With --task segment, DATA holds images/ beside masks/ or strokes/, paired by file stem, and --model rules
    learns a readable rule file. With --task objects, the masks give each object a number.

    With --task edges, DATA holds images/ beside their boundaries, and a detector such as learned-edges is
    trained on top of --detector; or, with --model edge-net, a network that finds contours by itself.
    """
    import sfumato
    from sfumato.ownership import claim

    page = output.parent / f"{output.stem}.report.html"
    if report:
        claim([page], options["settings"], overwrite)
    if classes is not None:
        options["settings"]["task.classes"] = classes
    trained = sfumato.train(data, output=output, **options)
    written = {"output": output, "report": trained.report(page) if report else None}
    if not report and page.exists():
        print_leftovers([str(page)])
    if as_json:
        history, quantization = list(map(vars, trained.history)), trained.quantization
        details = {"quantization": quantization and vars(quantization), "history": history}
        print_json({**written, "labels": trained.labels, **trained.summary, **details})
        return
    click.echo(f"Wrote {output}: {trained}")
    if trained.quantization:
        click.echo(str(trained.quantization))
    if report:
        click.echo(f"Report: {page}")
