"""``sfumato export``."""

import re
from pathlib import Path

import click

from sfumato.cli.options import json_option, set_option
from sfumato.cli.printing import print_written


def _size(_context: click.Context, _option: click.Parameter, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (sides := re.fullmatch(r"\s*(\d{1,9})\s*[xX\u00d7]\s*(\d{1,9})\s*", text)):
        raise click.BadParameter(f"{text!r} is not a width and a height, such as 640x480")
    return int(sides[1]), int(sides[2])


@click.command(short_help="Write a detector, rules, graph or model as ONNX, LiteRT or C.")
@click.argument("detector", metavar="DETECTOR|RULES|GRAPH.yaml|MODEL.onnx")
@click.option(
    "-o", "--output", required=True, type=click.Path(path_type=Path), help="The .onnx, .tflite or .c file."
)
@click.option(
    "--size",
    metavar="WxH",
    callback=_size,
    help="The one size that the file takes. 1x1 is a system's single row.",
)
@click.option("--step", help="For a graph with several chains, the step in which this one ends.")
@click.option(
    "--as",
    "form",
    type=click.Choice(["system", "detector"], case_sensitive=False),
    help="What a rule file becomes.  [default: a detector if it is bound to pixels or --set is given]",
)
@set_option
@json_option
def export(
    detector: str,
    output: Path,
    size: tuple[int, int] | None,
    step: str | None,
    form: str | None,
    settings: dict[str, str],
    as_json: bool,
) -> None:
    """Write a detector, a rule file or a graph's chain of steps as one ONNX file.

    The file takes uint8 RGB [N, H, W, 3] and gives float32 edge maps [N, H, W] in 0..1, or probabilities if
    the chain ends in a classifier. A system has a float64 [N] tensor for each input and output.

    With --size, any of those or a trained MODEL.onnx becomes a file for one size of image, which other
    runtimes than ONNX Runtime can run. With -o NAME.tflite, that file is for LiteRT.

    With -o NAME.c, a rule file or a detector becomes plain C, in NAME.c and NAME.h.
    """
    import sfumato
    from sfumato.export.fixed import SUFFIXES, fixed_afterwards, is_tflite
    from sfumato.fuzzy.exporting import names_a_system
    from sfumato.located_yaml import is_graph_file
    from sfumato.ownership import check_destination
    from sfumato.runtime.c_files import host_compiler, is_c

    if size and is_c(output):
        raise sfumato.UsageError("a C function takes frames of any size; leave out --size")
    check_destination(output, (*SUFFIXES, ".c"), [detector, settings])
    if Path(detector).suffix.lower() == ".onnx":
        if settings or step or form or not (size or is_tflite(output)):
            raise sfumato.UsageError(
                f"{detector} is exported already, and can only be fixed at one size: "
                "give --size WxH and -o NAME.onnx or NAME.tflite, and no other option"
            )
        sfumato.export_fixed(detector, output, size)
    elif step or is_graph_file(Path(detector)):
        sfumato.Graph.load(detector).export(output, settings, step=step, size=size)
    elif form == "system" or (
        not form and not settings and names_a_system(sfumato.default_engine().library, detector)
    ):
        if settings:
            raise sfumato.UsageError("--set is for a detector; a system has no parameters")
        with fixed_afterwards(output, size) as written:
            sfumato.FuzzySystem.load(detector).export(written)
    else:
        with fixed_afterwards(output, size) as written:
            sfumato.export_detector(detector, written, settings=settings)
    if is_c(output) and not host_compiler():
        click.echo("No C compiler was found, so the file has not been run beside its source.", err=True)
    print_written(output, as_json, detector=detector)
