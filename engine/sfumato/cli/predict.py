"""``sfumato predict``."""

from pathlib import Path
from typing import Any

import click

from sfumato.cli.options import json_option, overwrite_option, print_json, threads_option
from sfumato.cli.printing import print_failures, print_leftovers
from sfumato.cli.reading import max_pixels_option, value_range_option


@click.command()
@click.argument("model", type=click.Path(path_type=Path))
@click.argument("inputs", nargs=-1, required=True, metavar="INPUT...")
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    help="For a classifier, a .csv or .json file. For a segmenter or detector, a folder or an image file.",
)
@click.option(
    "--overlays", type=click.Path(path_type=Path), help="Segmenter: also draw the masks over their images."
)
@click.option(
    "--masks",
    type=click.Choice(["truth", "indices"], case_sensitive=False),
    help="Segmenter: write the training masks' levels or colours, or class numbers.  [default: truth]",
)
@click.option("--device", type=click.Choice(["auto", "cpu", "cuda"], case_sensitive=False), default="auto")
@value_range_option
@max_pixels_option
@threads_option
@overwrite_option
@json_option
def predict(
    model: Path,
    inputs: tuple[str, ...],
    output: Path | None,
    overlays: Path | None,
    masks: str | None,
    device: str,
    as_json: bool,
    **reading: Any,
) -> None:
    """Run an exported ONNX file on files, folders and globs.

    With no -o, a classifier prints each image's name, label and probability.
    """
    from sfumato.ownership import check_destination
    from sfumato.runtime.batch import classify_files, detect_files, segment_files
    from sfumato.runtime.predictor import Predictor

    predictor = Predictor(model, device, reading["threads"])
    if predictor.task == "segment":
        if not (output or overlays):
            raise click.UsageError(f"{model} makes masks; say where to write them with -o")
        outcome = segment_files(predictor, inputs, output, overlays, masks or "truth", reading)
        output = output or overlays
    elif overlays or masks:
        raise click.UsageError(f"--overlays and --masks are for a segmenter, which {model} is not")
    elif predictor.task == "classify":
        if output:
            check_destination(output, (".csv", ".json"), [model, inputs])
        outcome = classify_files(predictor, inputs, reading)
        if output and outcome.rows:  # a mistyped input must not empty earlier results
            outcome.save(output)
    elif output:
        outcome = detect_files(predictor, inputs, output, reading)
    else:
        raise click.UsageError(f"{model} makes edge maps; say where to write them with -o")

    if as_json:
        print_json({"device": predictor.device, **outcome.as_document()})
    elif not output:
        for row in outcome.rows:
            page = "" if row["page"] is None else f" (page {row['page']})"
            click.echo(
                f"{click.format_filename(row['file'])}{page}\t{row['label']}\t{row['probability']:.3f}"
            )
    print_failures(outcome.run.failures)
    print_leftovers(outcome.run.leftovers)
    counts = {"failed": len(outcome.run.failures), "passed over": outcome.run.strays}
    done = f"{len(outcome.rows)} done on {predictor.device}"
    where = f" and written to {output}" if output and outcome.rows else ""
    click.echo(done + where + "".join(f", {n} {what}" for what, n in counts.items() if n), err=True)
    if not outcome.run.ok:
        raise SystemExit(1)
