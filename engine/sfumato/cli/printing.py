"""Words that several commands print."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import click

from sfumato.cli.options import print_json

_MOST_NAMED = 3


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def print_written(output: Path, as_json: bool, **details: object) -> None:
    if as_json:
        print_json({"output": output, **details})
    else:
        click.echo(f"Wrote {output}")


def print_leftovers(paths: Sequence[object]) -> None:
    if paths:
        names = ", ".join(click.format_filename(str(path)) for path in paths[:_MOST_NAMED])
        more = ", ..." if len(paths) > _MOST_NAMED else ""
        click.echo(f"Kept {counted(len(paths), 'file')} left from an earlier run: {names}{more}", err=True)


def print_failures(failures: Iterable[object]) -> None:
    for failure in failures:
        click.echo(f"Error: {click.format_filename(str(failure))}", err=True)
