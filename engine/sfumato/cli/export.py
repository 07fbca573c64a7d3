"""``sfumato export``."""

from pathlib import Path

import click

from sfumato.cli.options import json_option, set_option
from sfumato.cli.printing import print_written


@click.command(short_help="Write a detector, rule file or graph as ONNX or as C.")
@click.argument("detector", metavar="DETECTOR|RULES|GRAPH.yaml")
@click.option(
    "-o", "--output", required=True, type=click.Path(path_type=Path), help="The .onnx or .c file to write."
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
    detector: str, output: Path, step: str | None, form: str | None, settings: dict[str, str], as_json: bool
) -> None:
    """Write a detector, a rule file or a graph's chain of steps as one ONNX file.

    The file takes uint8 RGB [N, H, W, 3] and gives float32 edge maps [N, H, W] in 0..1, or probabilities if
    the chain ends in a classifier. A system has a float64 [N] tensor for each input and output.

    With -o NAME.c, a rule file or a detector becomes plain C, in NAME.c and NAME.h.
    """
    import sfumato
    from sfumato.fuzzy.exporting import names_a_system
    from sfumato.located_yaml import is_graph_file
    from sfumato.runtime.c_files import host_compiler, is_c

    if step or is_graph_file(Path(detector)):
        sfumato.Graph.load(detector).export(output, settings, step=step)
    elif form == "system" or (
        not form and not settings and names_a_system(sfumato.default_engine().library, detector)
    ):
        if settings:
            raise sfumato.UsageError("--set is for a detector; a system has no parameters")
        sfumato.FuzzySystem.load(detector).export(output)
    else:
        sfumato.export_detector(detector, output, settings=settings)
    if is_c(output) and not host_compiler():
        click.echo("No C compiler was found, so the file has not been run beside its source.", err=True)
    print_written(output, as_json, detector=detector)
