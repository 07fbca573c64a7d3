"""Turning a function that draws on matplotlib's axes into a picture."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from sfumato.files import replacing


def plotted(draw: Callable[[Any], object]) -> Any:
    """A matplotlib ``Figure`` of one plot."""
    from matplotlib.figure import Figure

    figure = Figure((6.4, 4.2), dpi=110, layout="constrained")
    draw(figure.subplots())
    return _with_plain_text(figure)


def save_plot(draw: Callable[[Any], object], path: Path) -> None:
    save_figure(plotted(draw), path)


def save_figure(figure: Any, path: Path) -> None:
    with replacing(path) as temporary:
        _with_plain_text(figure).savefig(temporary, format=path.suffix[1:].lower())


def _with_plain_text(figure: Any) -> Any:
    from matplotlib.text import Text

    for text in figure.findobj(Text):
        text.set_parse_math(False)  # A class may be called "$5 or $10".
    return figure
