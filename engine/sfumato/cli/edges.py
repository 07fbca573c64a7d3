"""``sfumato edges``."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sfumato.cli.options import json_option, overwrite_option, print_json, set_option, threads_option
from sfumato.cli.printing import counted, print_failures, print_leftovers
from sfumato.cli.reading import reading_options

if TYPE_CHECKING:
    from sfumato.execution.run import Run


@click.command()
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
@click.option(
    "-o",
    "--output",
    required=True,
    metavar="OUT",
    type=click.Path(path_type=Path),
    help="A folder or, for one input, an image or video file.",
)
@click.option(
    "--detector",
    metavar="NAME",
    help="A name from 'sfumato plugins list', or a rule or trained file.  [default: fuzzy-graded]",
)
@set_option
@click.option(
    "--format",
    "extension",
    type=click.Choice(
        ["png", "tif", "jpg", "webp", "bmp", "pgm", "mp4", "mov", "webm", "mkv"], case_sensitive=False
    ),
    help="Format of the files in a folder.  [default: png; tif for float32]",
)
@click.option(
    "--dtype",
    type=click.Choice(["uint8", "uint16", "float32"], case_sensitive=False),
    default="uint8",
    help="Type of the edge maps.",
)
@reading_options
@threads_option
@overwrite_option
@json_option
def edges(
    inputs: tuple[str, ...],
    output: Path,
    detector: str | None,
    settings: dict[str, str],
    extension: str | None,
    dtype: str,
    as_json: bool,
    **options: Any,
) -> None:
    """Write the edge maps of images and videos.

    INPUT is files, folders and globs. A folder gives the same tree under OUT. An image that cannot be read is
    named, the rest are finished, and the exit status is 1.
    """
    from sfumato.engine import default_engine
    from sfumato.execution.commands import run_on_files

    name = default_engine().name_for("default detector") if detector is None else detector
    configured = default_engine().detector(name, **settings)
    writing = {"path": output, "format": extension, "dtype": dtype}
    run = run_on_files(inputs, configured, writing, progress=True, **options)
    print_failures(run.failures)
    print_leftovers(run.leftovers)
    if as_json:
        print_json({"detector": name, "parameters": configured.parameters, **record_of(run, ["write"])})
    else:
        _print_summary(run, output)
    if not run.ok:
        raise SystemExit(1)


def record_of(run: "Run", writers: Iterable[str]) -> dict[str, Any]:
    return {
        "written": [
            {
                "file": image.location,
                "page": image.page,
                **dict(image.columns),
                "output": output,
                "replaced": replaced,
            }
            for writer in writers
            for image, output, replaced in run.written(writer)
        ],
        "failures": [{"input": failure.input, "cause": failure.cause} for failure in run.failures],
        "passed_over": run.strays,
        "leftovers": run.leftovers,
    }


def _print_summary(run: "Run", output: Path) -> None:
    from sfumato.images.formats import VIDEO_SUFFIXES

    written = run.written("write")
    for image, path, _ in written:
        if len(written) > 1 and image.name.stem != Path(path).stem and not image.page:
            pages = "" if image.page is None else " and further pages"
            click.echo(f"{click.format_filename(image.location)} -> {click.format_filename(path)}{pages}")
    place = written[0].output if len(written) == 1 else output if output.is_dir() else output.parent
    are_videos = written and Path(written[0].output).suffix.lower() in VIDEO_SUFFIXES
    parts = [f"Wrote {counted(len(written), 'video' if are_videos else 'edge map')}"]
    if written:
        parts[0] += f" to {click.format_filename(place)}"
    if run.replaced:
        parts.append(f"replaced {counted(run.replaced, 'existing file')}")
    if run.failures:
        parts.append(f"{counted(len(run.failures), 'input')} failed")
    if run.strays:
        parts.append(f"passed over {counted(run.strays, 'other file')}")
    click.echo("; ".join(parts) + ".")
