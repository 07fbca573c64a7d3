"""From what a caller passes to ``predict`` to batches of pixels."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sfumato.images.arrays import Image, ValueRange, as_image
from sfumato.images.reading import read_image

_BATCH_IMAGES = 32
_BATCH_BYTES = 12_000_000


def images_in(sources: Any, value_range: ValueRange | None = None) -> Iterator[Image]:
    """Read, one at a time, an iterable of arrays, PIL images and paths, or a single one of those."""
    single = (
        isinstance(sources, str | os.PathLike)
        or not isinstance(sources, Iterable)
        or getattr(sources, "ndim", 4) < 4
    )
    for source in [sources] if single else sources:
        if isinstance(source, str | os.PathLike):
            yield read_image(source, value_range=value_range)
        else:
            yield as_image(source, value_range)


def in_batches(run: Callable[[NDArray[Any]], Any], images: Iterable[NDArray[Any]]) -> Iterator[NDArray[Any]]:
    """Each image's row of ``run``'s result, in order. Nearby images of one shape go through it together."""
    for window in _windows(images):
        places = defaultdict(list)
        for place, image in enumerate(window):
            places[image.shape].append(place)
        rows: dict[int, NDArray[Any]] = {}
        for alike in places.values():
            rows.update(zip(alike, run(np.stack([window[place] for place in alike])), strict=True))
        yield from (rows[place] for place in range(len(window)))


def _windows(images: Iterable[NDArray[Any]]) -> Iterator[list[NDArray[Any]]]:
    window, size = [], 0
    for image in images:
        window.append(image.copy())  # a camera's generator may reuse its buffer
        size += image.nbytes
        if len(window) == _BATCH_IMAGES or size > _BATCH_BYTES:
            yield window
            window, size = [], 0
    yield window
