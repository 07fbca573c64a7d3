"""From photographs to edges and graded objects, and from a folder to an exported classifier."""

from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
import PIL.Image
import PIL.ImageDraw
import PIL.ImageOps

from sfumato.engine import detect
from sfumato.errors import SfumatoError
from sfumato.extras import require
from sfumato.graphs.graph import Graph
from sfumato.images.reading import read_image
from sfumato.images.sheets import contact_sheet
from sfumato.images.writing import write_image
from sfumato.ownership import Origin, claim, record
from sfumato.prediction.predictor import Predictor
from sfumato.training.train import train

# scikit-image's wheel holds these, and all are in the public domain or CC0.
_PHOTOGRAPHS = ("astronaut", "chelsea", "coffee", "camera")
_DETECTORS = ("sobel", "canny", "fuzzy-sobel", "fuzzy-sobel-monotone", "fuzzy-mg")
_CELL = 256
_UNSEEN_PER_CLASS = 24


class Tour(NamedTuple):
    edges: Path
    shapes: Path
    model: Path
    predictions: Path
    accuracy: float
    """Of the exported file, on pictures that training never saw."""
    tested: int
    objects: Path
    coins: int


def take_tour(folder: Path, per_class: int = 150, epochs: int = 12, overwrite: bool = False) -> Tour:
    edges, shapes = folder / "edges.png", folder / "shapes"
    model, predictions = folder / "shapes.onnx", folder / "predictions.png"
    for module in "skimage", "onnxruntime", "tf2onnx":
        if not find_spec(module):
            require(
                module, "analysis,train" if find_spec("onnxruntime") else "analysis,train,cpu", "The demo"
            )
    drawn = [*shape_paths(shapes, per_class), *shape_paths(folder / "new-shapes", _UNSEEN_PER_CLASS)]
    coins, objects = folder / "coins.png", folder / "objects"
    claim([edges, coins, model, predictions, *drawn], overwrite=overwrite)
    write_edge_sheet(edges)
    record(edges)
    count = count_coins(coins, objects, overwrite)
    write_shapes(shapes, per_class, seed=0)
    train(shapes, "cnn-i", "fuzzy-sobel-monotone", epochs=epochs, size=SIDE, batch_size=30, output=model)
    record(model)

    unseen = write_shapes(folder / "new-shapes", _UNSEEN_PER_CLASS, seed=1)
    labels, probabilities = Predictor(model).predict(unseen)
    captions = [f"{label} {row.max():.0%}" for label, row in zip(labels, probabilities, strict=True)]
    pictures = [
        (caption, read_image(path).repeat(2, 0).repeat(2, 1))
        for caption, path in zip(captions, unseen, strict=True)
    ]
    write_image(predictions, contact_sheet(pictures[::3], columns=8, side=2 * SIDE))
    record(predictions)
    accuracy = np.mean([label == path.parent.name for label, path in zip(labels, unseen, strict=True)])
    return Tour(
        edges, shapes, model, predictions, float(accuracy), len(unseen), objects / "report.html", count
    )


def count_coins(photograph: Path, output: Path, overwrite: bool) -> int:
    write_image(photograph, require("skimage.data", "analysis", "The demo").coins())
    record(photograph)
    params = {"images": photograph, "out": output, "rules": Path(__file__).with_name("coins.yaml")}
    run = Graph.load("count-objects").run(params, cache=False, report=False, overwrite=overwrite)
    if not run.ok:
        raise SfumatoError(str(run.failures[0]))
    return len(run.table("objects"))


def write_edge_sheet(path: Path) -> None:
    photographs = require("skimage.data", "analysis", "The demo")
    pictures = []
    for name in _PHOTOGRAPHS:
        photograph = np.asarray(
            PIL.ImageOps.fit(PIL.Image.fromarray(getattr(photographs, name)()), (_CELL, _CELL))
        )
        pictures += [
            (name, photograph),
            *((detector, detect(photograph, detector)) for detector in _DETECTORS),
        ]
    write_image(path, contact_sheet(pictures, 1 + len(_DETECTORS), _CELL))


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
