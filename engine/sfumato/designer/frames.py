"""A picture for the page, and the part of an image that it shows."""

import math
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

# A draft follows a drag. The finer one, which comes at rest, holds every pixel of a 1080p image.
_DRAFT_SAMPLES, _FINE_SAMPLES = 300_000, 2_200_000
OUTLINE = 128
"""Added to a class's number on the border of an object."""


class Window(NamedTuple):
    """Every ``step``-th pixel of a region. Each has its exact value, since features see the whole image."""

    rows: range
    columns: range

    @classmethod
    def of(cls, shape: tuple[int, ...], box: tuple[int, int, int, int] | None, draft: int) -> "Window":
        """``box`` is left, top, right and bottom; None is the whole image. ``draft`` bounds the pixels."""
        height, width = shape[:2]
        left, top, right, bottom = box or (0, 0, width, height)
        left, top = min(max(left, 0), width - 1), min(max(top, 0), height - 1)
        right, bottom = min(max(right, left + 1), width), min(max(bottom, top + 1), height)
        most = min(draft, _DRAFT_SAMPLES) or _FINE_SAMPLES
        step = math.ceil(math.sqrt((right - left) * (bottom - top) / most))
        return cls(range(top, bottom, step), range(left, right, step))

    def cut(self, image: NDArray[Any]) -> NDArray[Any]:
        rows, columns = (slice(along.start, along.stop, along.step) for along in self)
        return np.asarray(image)[rows, columns]

    @property
    def box(self) -> list[int]:
        return [self.columns.start, self.rows.start, self.columns.stop, self.rows.stop]


class Frame(NamedTuple):
    pixels: NDArray[np.uint8]
    """``[H, W]`` or ``[H, W, 3]``."""
    kind: Literal["picture", "scale", "classes", "outlines"]
    """On a scale, 0 is no value and 1 to 255 run along ``ends``. Classes count from 1 in ``legend``."""
    facts: dict[str, Any]


def on_scale(values: NDArray[Any], ends: tuple[float, float]) -> Frame:
    shares = np.clip((values - ends[0]) / (ends[1] - ends[0] or 1), 0, 1)
    return Frame(np.nan_to_num(shares * 254 + 1.5).astype(np.uint8), "scale", {"ends": ends})


def of_firing(strengths: NDArray[Any], is_gaps: bool) -> Frame:
    if is_gaps:
        return Frame(np.nan_to_num(strengths).astype(np.uint8), "classes", {"legend": ["no rule fires"]})
    return on_scale(np.where(strengths > 0, strengths, np.nan), (0, 1))
