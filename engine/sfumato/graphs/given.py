"""Arrays and tables that a program hands to a graph, each as the step that gives it."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
import PIL.Image

from sfumato.cache.digests import key_of
from sfumato.cache.results import packed
from sfumato.execution.images import Images
from sfumato.execution.source import InMemory, Source
from sfumato.images.naming import stem_of
from sfumato.tables import Table


def is_data(value: Any) -> bool:
    if isinstance(value, list | tuple | dict):  # As an input, it may also hold the names of steps.
        return not any(isinstance(one, str) for one in (value.values() if isinstance(value, dict) else value))
    return isinstance(value, Images | Table | PIL.Image.Image) or hasattr(value, "shape")


def step_that_gives(data: Any) -> Callable[[], Images | Table]:
    """It holds a copy, and is known to the cache by its content."""
    if isinstance(data, Table) or hasattr(data, "columns"):
        rows = copy.deepcopy(data if isinstance(data, Table) else Table(data))

        def table() -> Table:
            return rows

        vars(table)["version"] = key_of(packed(rows)).hex()
        return table

    is_one = not isinstance(data, Images | list | tuple | dict) and np.ndim(data) < 4
    held = data if isinstance(data, Images) else Images.of([data] if is_one else data)

    def images() -> Images:
        return _anew(held)

    vars(images)["version"] = repr(held.source.reading[1:])  # Each image adds its own content.
    return images


def _anew(images: Images) -> Images:
    """As the source of another run, which must look at any files afresh."""
    if not images.chain:
        source = Source(images.files, images.source.reading, images.source.failures)
        return Images(source, range(len(images)))
    names = [
        file.relative if file.page is None else f"{stem_of(file)}-page{file.page}" for file in images.files
    ]
    return Images.of(list(map(InMemory.of, names, images.every_image())))
