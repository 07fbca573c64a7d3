"""What a check is, what it is given, the ways in which it can end, and its sample pictures."""

import shutil
import tempfile
import weakref
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sfumato.contracts.signatures import path_roles
from sfumato.contracts.step import Writer
from sfumato.datasets.dataset import Example
from sfumato.engine import Engine
from sfumato.errors import UsageError
from sfumato.images.arrays import Image
from sfumato.images.convert import to_float, to_grey
from sfumato.images.writing import write_image
from sfumato.registry.entry import Entry
from sfumato.tables import Table


class Broken(Exception):
    """The plugin breaks its contract. ``fix`` is given if it says more than the check's own."""

    def __init__(self, fault: str, fix: str = "") -> None:
        super().__init__(fault)
        self.fix = fix


class CannotRun(Exception):
    """The check needs something that is not here."""


class DoesNotApply(Exception):
    """The plugin leaves out this optional part of its contract."""


def demand(holds: object, fault: str, fix: str = "") -> None:
    if not holds:
        raise Broken(fault, fix)


class Subject:
    """The plugin that is being checked. ``folder`` is empty at the start of each check."""

    def __init__(self, engine: Engine, entry: Entry, settings: Mapping[str, Any]) -> None:
        self.engine, self.entry, self.settings = engine, entry, settings
        self.name, self.folder = entry.plugin.name, Path()
        self.built: Any = None
        """Something costly that one check made, for the later ones."""
        self.refuses_colour = False

    @cached_property
    def plugin(self) -> Any:
        return self.entry.load()

    @cached_property
    def lasting_folder(self) -> Path:
        folder = tempfile.mkdtemp(prefix="sfumato-check-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return Path(folder)

    @cached_property
    def sample_files(self) -> Path:
        write_sample_files(self.lasting_folder)
        return self.lasting_folder

    def sample(self, **options: int) -> Image:
        """A picture that the plugin takes."""
        return to_grey(sample(**options)) if self.refuses_colour else sample(**options)

    @property
    def parameters(self) -> dict[str, Any]:
        """The settings, over the first of the ``examples`` of each parameter that has no default."""
        chosen = {"path": str(self.folder / "written")} if issubclass(self.plugin, Writer) else {}
        for name, schema in self.plugin.schema()["properties"].items():
            # A parameter that may be left unset may also conflict with a setting.
            unset = "default" not in schema or (schema["default"] in (None, (), []) and not self.settings)
            if unset and "examples" in schema and name not in self.entry.plugin.defaults:
                chosen[name] = self._placed(name, schema["examples"][0])
        return chosen | dict(self.settings)

    def _placed(self, name: str, example: Any) -> Any:
        """An example of a path may name one of the sample files."""
        if path_roles(self.plugin).get(name) == "input" and (self.sample_files / str(example)).exists():
            return str(self.sample_files / example)
        return example

    def create(self, **changes: Any) -> Any:
        """A new instance, which has seen nothing."""
        try:
            return self.engine.create(self.entry.kind, self.name, self.parameters | changes)
        except UsageError as error:
            raise CannotRun(f"{error}. Give values with --set, or as examples=[...] in about()") from None


class Check(NamedTuple):
    name: str
    promise: str
    fix: str
    function: Callable[[Subject], object]
    basic: bool
    """Whether the checks after it make sense only if it passes."""


def check(fix: str, basic: bool = False) -> Callable[[Callable[[Subject], object]], Check]:
    """The function's name and docstring become the check's name and promise."""
    return lambda function: Check(
        function.__name__.replace("_", "-"), function.__doc__ or "", fix, function, basic
    )


NAME = "sample.png"
_BLOCK = 7, 9


def sample(height: int = 45, width: int = 67, seed: int = 0) -> Image:
    """Colour blocks with noise and impulses. The contrast grows across it, so no part is like the whole."""
    random = np.random.default_rng(seed)
    rows, columns = np.ogrid[:height, :width]
    colours = random.uniform(-100, 100, (height // _BLOCK[0] + 1, width // _BLOCK[1] + 1, 3))
    blocks = colours[rows // _BLOCK[0], columns // _BLOCK[1]]
    contrast = 0.2 + 0.4 * (rows / height + columns / width)
    picture = 128 + (blocks + random.normal(0, 8, blocks.shape)) * contrast[..., np.newaxis]
    picture[(random.random((height, width)) < 0.02) & (contrast > 0.7)] = 255
    return np.asarray(picture.clip(0, 255), np.uint8)


def in_each_type(image: Image) -> list[Image]:
    return [image, image.astype(np.uint16) * np.uint16(257), to_float(image)]


def in_each_form(image: Image) -> list[Image]:
    return in_each_type(image) + in_each_type(to_grey(image).copy())


def in_black_and_white(image: Image) -> Image:
    return (image > 128) * np.uint8(255)


def annotated(count: int) -> list[Example]:
    """Samples with the outlines of their blocks."""
    lines = np.zeros((1, 63, 81), bool)
    lines[:, _BLOCK[0] :: _BLOCK[0]] = lines[:, :, _BLOCK[1] :: _BLOCK[1]] = True
    return [Example(str(seed), sample(63, 81, seed), lines) for seed in range(count)]


def write_sample_files(folder: Path) -> None:
    """Images of two classes in ``data/images``, their boundaries in ``data/labels``, and ``table.csv``."""
    table = Table()
    for number, (name, image, (lines,)) in enumerate(annotated(10)):
        file = f"{'ab'[number % 2]}/{name}.png"
        write_image(folder / "data/images" / file, image)
        write_image(folder / "data/labels" / file, lines)
        classes = {"class": file[0], "label": "aab"[number % 3]}
        table.rows.append({"file": file, **classes, "x": number / 10, "y": (number / 10) ** 2})
    table.save(folder / "table.csv")
