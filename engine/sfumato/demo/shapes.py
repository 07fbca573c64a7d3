"""A small data set of shapes on noisy backgrounds."""

from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageDraw

from sfumato.images.writing import write_image
from sfumato.ownership import Origin, record

SIDE = 64
_OVERSAMPLING = 3
# The distance of each corner from the centre, for corners at equal angles.
_RADII = {"circle": [0.85] * 48, "square": [1.0] * 4, "star": [1.0, 0.42] * 5, "triangle": [1.0] * 3}


def shape_paths(folder: Path, per_class: int) -> list[Path]:
    return [folder / name / f"{number:03}.png" for name in _RADII for number in range(per_class)]


def write_shapes(folder: Path, per_class: int, seed: int) -> list[Path]:
    """Write a folder for each shape. Colours are random, so only the outline tells the class."""
    rng = np.random.default_rng(seed)
    paths = shape_paths(folder, per_class)
    for path in paths:
        write_image(path, _draw(np.array(_RADII[path.parent.name]), rng))
        record(path, Origin(output=1))
    return paths


def _draw(radii: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    side = SIDE * _OVERSAMPLING
    dark, light = rng.permutation([rng.integers(0, 100, 3), rng.integers(156, 256, 3)]).tolist()
    angles = rng.uniform(0, 2 * np.pi) + np.linspace(0, 2 * np.pi, len(radii), endpoint=False)
    corners = rng.uniform(0.28, 0.4) * radii * np.array([np.cos(angles), np.sin(angles)])
    corners += rng.uniform(0.42, 0.58, (2, 1))
    picture = PIL.Image.new("RGB", (side, side), tuple(dark))
    PIL.ImageDraw.Draw(picture).polygon((corners.T * side).ravel().tolist(), tuple(light))
    pixels = np.asarray(picture.reduce(_OVERSAMPLING)) + rng.normal(0, 3, (SIDE, SIDE, 3))
    return np.asarray(pixels.clip(0, 255), np.uint8)
