"""The pictures and files that checks use."""

from pathlib import Path

import numpy as np

from sfumato.datasets.dataset import Example
from sfumato.images.arrays import Image
from sfumato.images.convert import to_float, to_grey
from sfumato.images.writing import write_image
from sfumato.tables import Table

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
