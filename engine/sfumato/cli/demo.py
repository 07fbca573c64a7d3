"""``sfumato demo``."""

from pathlib import Path

import click

from sfumato.cli.options import json_option, overwrite_option, print_json


@click.command(short_help="Find edges and objects, then train a small classifier.")
@click.option(
    "-o",
    "--output",
    default="sfumato-demo",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder to fill.",
)
@overwrite_option
@json_option
def demo(output: Path, overwrite: bool, as_json: bool) -> None:
    """Find edges and objects in photographs, then train, export and use a small classifier."""
    from sfumato.demo.tour import take_tour

    tour = take_tour(output, overwrite=overwrite)
    if as_json:
        print_json(tour._asdict())
        return
    click.echo(
        f"The exported classifier names {tour.accuracy:.0%} of {tour.tested} new pictures rightly. Look at:"
    )
    notes = {
        tour.edges: "crisp and fuzzy edges of four photographs",
        tour.objects: f"{tour.coins} coins, found, measured and graded by rules",
        tour.predictions: "some of the new pictures, with their predicted classes",
        tour.shapes: "the training pictures, in a folder for each class",
        tour.model: "resize, fuzzy edges and network in one file",
    }
    for path, note in notes.items():
        click.echo(f"  {path!s:{len(str(tour.objects))}}  {note}")
