"""The options of a command that reads image files."""

from collections.abc import Callable
from typing import Any

import click

from sfumato.images.limits import DEFAULT_MAX_PIXELS


def _channel_choice(context: click.Context, parameter: click.Parameter, text: str | None) -> Any:
    if text is None:
        return None
    parts = [part.strip() for part in text.split(",")]
    if not any("=" in part for part in parts):
        return parts
    if not all("=" in part for part in parts):
        raise click.BadParameter("give a new name to every channel or to none, as in red=B4,green=B3,blue=B2")
    return dict(map(str.strip, part.split("=", 1)) for part in parts)  # type: ignore[misc]


channel_option = click.option(
    "--channel",
    metavar="NAME,...",
    callback=_channel_choice,
    help="Read only these channels, by name or by number from 0. NEW=NAME also renames one.",
)
join_option = click.option(
    "--join", metavar="PATTERN", help="Join files that are channels of one image, as in '*_{channel}.tif'."
)
project_option = click.option(
    "--project",
    type=click.Choice(["max", "mean"], case_sensitive=False),
    help="Make one image of the planes of each stack.",
)
over_option = click.option(
    "--over",
    type=click.Choice(["depth", "time"], case_sensitive=False),
    help="What --project runs over.  [default: depth]",
)
value_range_option = click.option(
    "--value-range",
    type=(float, float),
    metavar="LOW HIGH",
    help="The input values that are black and white, in place of those that each image shows.",
)
max_pixels_option = click.option(
    "--max-pixels",
    type=click.IntRange(min=1),
    default=DEFAULT_MAX_PIXELS,
    metavar="N",
    help="Refuse larger images.",
)


def reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """All of them, for a command that hands them to the step that reads images."""
    options = channel_option, join_option, project_option, over_option, value_range_option, max_pixels_option
    for option in reversed(options):  # As stacked decorators apply, so that the help keeps this order.
        command = option(command)
    return command
