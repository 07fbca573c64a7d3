"""Options and output forms that several commands share."""

from typing import Any

import click


def split_settings(_context: object, _option: object, pairs: tuple[str, ...]) -> dict[str, str]:
    for pair in pairs:
        if "=" not in pair:
            raise click.BadParameter(f"{pair!r} is not KEY=VALUE")
    return {key.strip(): value.strip() for key, _, value in (pair.partition("=") for pair in pairs)}


set_option = click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="KEY=VALUE",
    callback=split_settings,
    help="Set a parameter; repeat for several. 'sfumato plugins show NAME' lists them.",
)
classes_option = click.option(
    "--classes",
    metavar="NAMES",
    help="Masks: the classes in order, as background,road; or with values, as sky=0,tree=#008000,ignore=255.",
)
threads_option = click.option(
    "--threads", type=click.IntRange(min=1), metavar="N", help="[default: one for each core]"
)
overwrite_option = click.option(
    "--overwrite", is_flag=True, help="Also replace files that Sfumato did not write, but never an input."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")


def print_json(result: Any) -> None:
    import json

    from sfumato.tables import strict_json

    click.echo(json.dumps(strict_json(result), indent=2, default=str, allow_nan=False))
