"""Turning a function that draws on matplotlib's axes into a picture."""

import io
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from sfumato.files import replacing


def new_figure(size: tuple[float, float], dpi: int) -> Any:
    """A matplotlib ``Figure`` that a notebook shows, although pyplot does not know of it."""
    from matplotlib.figure import Figure

    figure: Any = Figure(size, dpi=dpi, layout="constrained")
    figure._repr_png_ = partial(png_of, figure)
    return figure


def plotted(draw: Callable[[Any], object]) -> Any:
    """A ``Figure`` of one plot."""
    figure = new_figure((6.4, 4.2), 110)
    draw(figure.subplots())
    return with_plain_text(figure)


def png_of(figure: Any) -> bytes:
    figure.savefig(encoded := io.BytesIO(), format="png")
    return encoded.getvalue()


def save_plot(draw: Callable[[Any], object], path: Path) -> None:
    save_figure(plotted(draw), path)


def save_figure(figure: Any, path: Path) -> None:
    with replacing(path) as temporary:
        figure.savefig(temporary, format=path.suffix[1:].lower())


def with_plain_text(figure: Any) -> Any:
    from matplotlib.text import Text

    for text in figure.findobj(Text):
        text.set_parse_math(False)  # A class may be called "$5 or $10".
    return figure
