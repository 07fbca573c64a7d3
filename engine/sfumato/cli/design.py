"""``sfumato design``."""

from typing import Any

import click

from sfumato.cli.options import json_option, print_json
from sfumato.cli.reading import channel_option, max_pixels_option, value_range_option


@click.command(short_help="Edit rules in the browser, and see the result change.")
@click.argument("arguments", metavar="[RULES] [INPUT]...", nargs=-1)
@click.option(
    "--port", type=click.IntRange(0, 65535), help="0 takes any free one.  [default: one for each rule file]"
)
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@channel_option
@value_range_option
@max_pixels_option
@json_option
def design(
    arguments: tuple[str, ...], port: int | None, no_browser: bool, as_json: bool, **reading: Any
) -> None:
    """Open a page on which terms are dragged, rules are typed, and every change shows at once.

    RULES is a rule file, a .yaml file that is yet to be saved, or the name of an installed rule base. Without
    it, you choose an example. INPUT is images, folders, a data set with ground truth, or one table.
    """
    import asyncio
    import gc
    import threading
    import webbrowser
    from contextlib import suppress

    from sfumato.engine import default_engine
    from sfumato.extras import require

    require("tornado", "designer", "The designer")
    from sfumato.datasets.dataset import LoadOptions
    from sfumato.designer.server import Server
    from sfumato.designer.session import Session

    server = Server(Session(arguments, default_engine(), LoadOptions(**reading)), port)
    if as_json:
        print_json({"address": server.address})
    else:
        click.echo(server.address)
    click.echo("The designer is running. Ctrl+C stops it; the browser keeps unsaved work.", err=True)
    if not no_browser:
        # Some browsers do not return until they are closed.
        threading.Thread(target=webbrowser.open, args=[server.address], daemon=True).start()
    # Collecting would otherwise go over all that start-up made, in the middle of a drag.
    gc.freeze()
    with suppress(KeyboardInterrupt):
        asyncio.run(server.serve())
