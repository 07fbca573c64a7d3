"""``sfumato completion``.

click finds the candidates. The scripts in ``shells`` stand in for click's own, whose bash cannot offer names
together with files, and puts a space after ``KEY=``.
"""

import os
import shlex
from contextlib import suppress

import click


@click.command(short_help="Print the script for tab completion in a shell.")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.option("--line", hidden=True, help="The script asks for the candidates at the end of this line.")
@click.pass_context
def completion(context: click.Context, shell: str, line: str | None) -> None:
    """Print the script that completes commands, plugins, recipes and --set in a shell.

    \b
    bash, in ~/.bashrc:           eval "$(sfumato completion bash)"
    zsh, after compinit:          eval "$(sfumato completion zsh)"
    fish, in config.fish:         sfumato completion fish | source
    """
    if line is None:
        from importlib.resources import files

        click.echo(files(__package__).joinpath("shells", f"sfumato.{shell}").read_text("utf-8"), nl=False)
        return
    from sfumato.cli.candidates import candidates

    *before, word = _words(line)
    found, with_files = candidates(context.find_root().command, before[1:], word)
    # The first line says whether files fit too; each of the others is a candidate and its description.
    rows = (
        f"{value}\t{' '.join(summary.split())}" for value, summary in found.items() if value.isprintable()
    )
    click.echo("\n".join(["files" if with_files else "words", *rows]))


def _words(line: str) -> list[str]:
    """The last is the one being typed, which may be empty or in an open quote."""
    for end in "\0", "\0'", '\0"':
        with suppress(ValueError):
            *before, last = shlex.split(line + end)
            return [*map(os.path.expanduser, before), last.removesuffix("\0")]
    return [""]
