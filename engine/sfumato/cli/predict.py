"""``sfumato predict``."""

from pathlib import Path
from typing import Any

import click

from sfumato.cli.options import json_option, overwrite_option, print_json, set_option, threads_option
from sfumato.cli.printing import print_failures, print_leftovers
from sfumato.cli.reading import reading_options


@click.command()
@click.argument("model", type=click.Path(path_type=Path))
@click.argument("inputs", nargs=-1, required=True, metavar="INPUT...")
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    help="For a classifier, a .csv or .json file. For masks, labels or edges, a folder or an image file.",
)
@click.option(
    "--overlays", type=click.Path(path_type=Path), help="Also draw the masks or labels over their images."
)
@click.option(
    "--masks",
    type=click.Choice(["truth", "indices"], case_sensitive=False),
    help="Segmenter: write the training masks' levels or colours, or class numbers.  [default: truth]",
)
@click.option("--device", type=click.Choice(["auto", "cpu", "cuda"], case_sensitive=False), default="auto")
@set_option
@reading_options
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
    settings: dict[str, str],
    as_json: bool,
    **running: Any,
) -> None:
    """Run an ONNX or rule file on files, folders and globs.

    With no -o, each image's answer is printed: for a classifier, its label and probability.
    --set takes parameters of the file's task.
    """
    from sfumato.prediction.files import predict_files
    from sfumato.prediction.predictor import Predictor

    predictor = Predictor(model, device, running["threads"])
    parameters = settings | ({"masks": masks} if masks else {})
    outcome = predict_files(predictor, inputs, output, overlays, parameters, running)
    output = output or overlays
    if as_json:
        print_json({"device": predictor.device, **outcome.as_document()})
    elif not output:
        for row in outcome.rows:
            click.echo(_line(row))
    print_failures(outcome.run.failures)
    print_leftovers(outcome.run.leftovers)
    counts = {"failed": len(outcome.run.failures), "passed over": outcome.run.strays}
    done = f"{len(outcome.rows)} done on {predictor.device}"
    where = f" and written to {output}" if output and outcome.rows else ""
    click.echo(done + where + "".join(f", {n} {what}" for what, n in counts.items() if n), err=True)
    if not outcome.run.ok:
        raise SystemExit(1)


def _line(row: dict[str, Any]) -> str:
    cells = [click.format_filename(row["file"]) + ("" if row["page"] is None else f" (page {row['page']})")]
    for column, cell in row.items():
        if column == "probability":
            cells.append(f"{cell:.3f}")
        elif column not in ("file", "page") and not column.startswith("p("):
            cells.append(f"{cell:.6g}" if isinstance(cell, float) else str(cell))
    return "\t".join(cells)
