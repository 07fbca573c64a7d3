"""The examples to start from, with scikit-image's photographs for a user who names no input."""

from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from sfumato.designer.album import Album, Entry
from sfumato.designer.rule_file import RuleFile
from sfumato.engine import Engine
from sfumato.extras import require
from sfumato.images.arrays import Image, as_image

_FOLDER = Path(__file__).with_name("examples")


class Example(NamedTuple):
    title: str
    summary: str
    source: str
    photographs: tuple[str, ...] = ()

    def text(self, engine: Engine) -> str:
        return RuleFile(self.source, engine.library).read() or ""


def examples(engine: Engine) -> dict[str, Example]:
    return {
        "outlines": Example(
            "Find edges",
            "A few rules on the gradients. Drag a term, and see which edges stay.",
            engine.name_for("default detector"),
            ("camera", "astronaut", "coffee"),
        ),
        "colours": Example(
            "Pick a colour",
            "Rules on hue and saturation give every pixel a class.",
            str(_FOLDER / "colours.yaml"),
            ("coffee", "astronaut"),
        ),
        "coins": Example(
            "Grade objects",
            "Coins are found and measured, and rules sort them by size and shape.",
            str(_FOLDER / "coins.yaml"),
            ("coins",),
        ),
        "strokes": Example(
            "Learn from strokes",
            "Paint a little of each class, and get rules that you can edit.",
            str(_FOLDER / "strokes.yaml"),
            ("immunohistochemistry", "coffee"),
        ),
        "fan": Example(
            "Tune a controller",
            "Two inputs and one output, with sliders and the control surface.",
            str(_FOLDER / "fan.yaml"),
        ),
    }


@cache
def album_of(example: Example) -> Album:
    return Album([Entry(name, partial(_photograph, name)) for name in example.photographs])


def _photograph(name: str) -> Image:
    return as_image(getattr(require("skimage.data", "analysis", "An example's photograph"), name)())
