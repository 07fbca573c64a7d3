"""``sfumato quantize``."""

from pathlib import Path
from typing import Any

import click

from sfumato.cli.options import json_option, print_json, set_option
from sfumato.cli.reading import max_pixels_option, value_range_option

precisions = click.Choice(["int8", "int8-weights", "fp16"], case_sensitive=False)


@click.command(short_help="Write a smaller, faster copy of a trained network.")
@click.argument("model", type=click.Path())
@click.argument("data", type=click.Path(path_type=Path))
@click.option(
    "-o", "--output", required=True, type=click.Path(path_type=Path), help="The .onnx file to write."
)
@click.option(
    "--precision",
    type=precisions,
    default="int8",
    help="int8 is for CPUs, fp16 for GPUs, int8-weights only for size.",
)
@set_option
@value_range_option
@max_pixels_option
@json_option
def quantize(model: str, data: Path, output: Path, as_json: bool, **options: Any) -> None:
    """Write a smaller, faster copy of a trained network, and measure what that costs.

    MODEL is an .onnx file, or edge-net. DATA is the folder that it was trained on, or another like it.
    --set takes parameters of the file's task.
    """
    import sfumato

    result = sfumato.quantize(model, data, output, **options)
    size = output.stat().st_size
    if as_json:
        print_json({"output": output, "bytes": size, **vars(result)})
    else:
        click.echo(f"Wrote {output}, {size / 1e6:.2f} MB\n{result}")
