"""The pictures on which ``sfumato plugins check`` runs the built-in tasks."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray


def bars() -> Iterator[tuple[NDArray[np.uint8], NDArray[np.bool_]]]:
    """Twelve pictures that are bright up to some column, each with the mask of that part."""
    for width in range(10, 22):
        mask = np.tile(np.arange(32) < width, (32, 1))
        yield np.where(mask, np.uint8(200), np.uint8(40)), mask
