"""Filling a template. Every value is escaped, and every picture is inside the page."""

import base64
import importlib.util
import io
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import PIL.Image
from numpy.typing import NDArray

from sfumato.ownership import recording
from sfumato.pages.plots import plotted, png_of

_LONGEST_CELL = 600


def write_page(path: Path, template: str, /, **content: Any) -> None:
    page = filled(template, **content)
    with recording(path) as temporary:
        temporary.write_text(page, encoding="utf-8", errors="backslashreplace")


def filled(template: str, /, **content: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        optimized=False,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.tests["colour"] = lambda value: re.fullmatch(r"#[0-9a-f]{6}", str(value))
    environment.filters |= {"shown": shown, "embedded": embedded, "drawn": drawn}
    return environment.get_template(template).render(**content)


def shown(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4g}" if abs(value) < 1e4 else f"{value:,.0f}"
    text = "" if value is None else str(value)
    return text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]}…"


def data_address(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def jpeg_address(picture: NDArray[np.uint8]) -> str:
    PIL.Image.fromarray(picture).save(encoded := io.BytesIO(), "JPEG", quality=88)
    return data_address(encoded.getvalue(), "jpeg")


def embedded(pictures: list[tuple[str, NDArray[np.uint8]]]) -> list[tuple[str, str]]:
    """Captioned uint8 images, as captioned addresses."""
    return [(caption, jpeg_address(picture)) for caption, picture in pictures]


def drawn(plots: Mapping[str, Callable[[Any], object]]) -> list[tuple[str, str]]:
    """The same for functions that draw. Without matplotlib there are none."""
    if not importlib.util.find_spec("matplotlib"):
        return []
    return [(title, data_address(png_of(plotted(draw)), "png")) for title, draw in plots.items()]
