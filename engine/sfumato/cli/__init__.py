"""The ``sfumato`` command. It only parses and prints; each command imports its work when it runs."""

import codecs
import io
import os
import sys
from collections.abc import Sequence
from typing import Any

import click

from sfumato.cli.cache import cache
from sfumato.cli.completion import completion
from sfumato.cli.demo import demo
from sfumato.cli.design import design
from sfumato.cli.edges import edges
from sfumato.cli.evaluate import evaluate
from sfumato.cli.export import export
from sfumato.cli.fuzzy import fuzzy
from sfumato.cli.objects import objects
from sfumato.cli.plugins import plugins
from sfumato.cli.predict import predict
from sfumato.cli.quantize import quantize
from sfumato.cli.run import run
from sfumato.cli.search import search
from sfumato.cli.train import train
from sfumato.cli.tune import tune
from sfumato.errors import SfumatoError, UsageError, message_of


class _Commands(click.Group):
    def main(self, args: Sequence[str] | None = None, *others: Any, **options: Any) -> Any:
        # On Windows click would expand globs, also in options. Ours keep the folders that a glob matches.
        if args is None and sys.platform == "win32":
            args = list(map(os.path.expanduser, sys.argv[1:]))
        options["windows_expand_args"] = False
        return super().main(args, *others, **options)

    def invoke(self, ctx: click.Context) -> Any:
        # On Windows a pipe has a narrow code page, which lacks the letters of some file and class names.
        if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
            sys.stdout.reconfigure(errors="backslashreplace")
        if isinstance(sys.stdout, io.TextIOWrapper) and codecs.lookup(sys.stdout.encoding).name == "ascii":
            sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors)  # As click.echo does.
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            click.echo("\nInterrupted.", err=True)
            raise SystemExit(130) from None
        except BrokenPipeError:
            raise  # click exits quietly
        except MemoryError:
            raise click.ClickException("there is not enough memory; try smaller or fewer inputs") from None
        except (SfumatoError, OSError, UnicodeEncodeError) as error:
            failure = click.ClickException(click.format_filename(message_of(error)))
            failure.exit_code = 2 if isinstance(error, UsageError) else 1  # type: ignore[misc]
            raise failure from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="sfumato")
def main() -> None:
    """Fuzzy image processing: detect edges, train classifiers, ship one ONNX file."""


main.add_command(demo)
main.add_command(edges)
main.add_command(objects)
main.add_command(fuzzy)
main.add_command(design)
main.add_command(plugins)
main.add_command(train)
main.add_command(search)
main.add_command(predict)
main.add_command(quantize)
main.add_command(evaluate)
main.add_command(export)
main.add_command(run)
main.add_command(tune)
main.add_command(cache)
main.add_command(completion)
