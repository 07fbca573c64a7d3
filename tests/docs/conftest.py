"""A folder with a tiny version of every file that the manual's examples name."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import tifffile

import sfumato
from boundary_sets import discs, write_discs
from manual import ROOT
from mask_sets import photographed, regions, save
from scattered import lit, scattered
from sfumato.demo.tour import write_shapes
from sfumato_plugins.tasks.classify import Classify
from sfumato_plugins.tasks.objects import Objects
from sfumato_plugins.tasks.segment import Segment

_OTHER_NAMES = {
    "photos": ["guitars", "faces", "digits", "labelled", "unseen-photos"],
    "new-photos": ["holiday", "folder", "more"],
    "annotated": ["set", "my-set", "DATA"],
    "roads": ["new"],
    "photo.jpg": ["a.jpg"],
    "tipper.fis": ["mine.fis"],
    "model.onnx": ["faces.onnx", "colour.onnx", "edges.onnx"],
    "roads.onnx": ["segmenter.onnx"],
}


class OneLayer(sfumato.Model):
    size: int = 8
    epochs: int = 1

    def build(self, input_shape, classes):
        import keras

        return keras.Sequential(
            [keras.Input(input_shape), keras.layers.Flatten(), keras.layers.Dense(classes)]
        )


class OneLayerSegmenter(sfumato.DenseModel):
    task = "segment"
    size: int = 16
    epochs: int = 1
    crops: int = 2
    augment: float = 0

    def build(self, input_shape, classes):
        import keras

        return keras.Sequential([keras.Input(input_shape), keras.layers.Conv2D(classes, 1)])


@pytest.fixture(scope="module")
def small_defaults():
    for model in OneLayer, OneLayerSegmenter:
        sfumato.register(model)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Classify, "default_model", "one-layer")
        patch.setattr(Segment, "default_model", "one-layer-segmenter")
        patch.setattr(Objects, "default_model", "one-layer-segmenter")
        yield
    # sfumato.detect is bound to this engine, so it is emptied and not replaced.
    library = sfumato.default_engine().library
    vars(library).clear()
    library.__init__()
    sfumato.default_engine().__init__(library)


@pytest.fixture(scope="module")
def files(tmp_path_factory, small_defaults):
    root, rng = tmp_path_factory.mktemp("files"), np.random.default_rng(0)
    _write_pictures(root)
    _write_boundaries(root, rng)
    for number in range(10):
        mask = regions(rng, 2, (32, 40))
        save(root / f"roads/images/{number}.png", photographed(mask, rng))
        save(root / f"roads/masks/{number}.png", mask * 255)
        labels = scattered(number, 5, 4, (32, 40))
        for folder in "nuclei", "unseen":
            save(root / f"{folder}/images/{number}.png", lit(labels, noise=0.02 if folder == "nuclei" else 0))
            save(root / f"{folder}/labels/{number}.png", labels.astype(np.uint8))
    (root / "rows.csv").write_text("service,food\n" + "3,8\n" * 12)
    shutil.copytree(ROOT / "docs/examples", root / "docs/examples", ignore=lambda *_: ["embedding"])
    sfumato.FuzzySystem.load(shutil.copy(root / "docs/examples/tipper.yaml", root)).save(root / "tipper.fis")
    sfumato.train(root / "photos", output=root / "model.onnx", validation=0.3)
    sfumato.train(root / "roads", task="segment", classes=["background", "road"], output=root / "roads.onnx")
    sfumato.train(root / "nuclei", task="objects", output=root / "nuclei.onnx")
    sfumato.train(root / "annotated", task="edges", classifier="logistic", output=root / "mine.npz")
    sfumato.export_detector("sobel", root / "my.onnx")
    for name, others in _OTHER_NAMES.items():
        for other in others:
            (shutil.copytree if (root / name).is_dir() else shutil.copy)(root / name, root / other)
    return root


def _write_pictures(root):
    image = sfumato.read_image(write_shapes(root / "photos", 6, seed=0)[0])
    for shape in "star", "triangle":
        shutil.rmtree(root / "photos" / shape)
    for name in "extra.png", "new-photos/1.png", "scans/old/1.tif":
        sfumato.write_image(root / name, image)
    sfumato.write_image(root / "photo.jpg", image.repeat(2, 0).repeat(2, 1))
    tifffile.imwrite(root / "scan.tif", image.transpose(2, 0, 1), photometric="minisblack")
    pages = sfumato.Images.find(root / "scan.tif").files * 4
    with (root / "clip.mp4").open("wb") as file:
        sfumato.images.encode_video(file, ".mp4", pages, [image] * len(pages))
    tifffile.imwrite(root / "ct.tif", image[..., 0].astype(np.int16) * 8 - 1024)


def _write_boundaries(root, rng):
    write_discs(root / "annotated", {"": 4})
    for split, count in ("train", 2), ("val", 2):
        for number in range(count):
            picture, people = discs(rng)
            save(root / f"bsds500/images/{split}/{split}{number}.jpg", picture)
            (folder := root / "bsds500/groundTruth" / split).mkdir(parents=True, exist_ok=True)
            cells = np.array([[{"Boundaries": lines.astype(np.uint8)} for lines in people]], object)
            scipy.io.savemat(folder / f"{split}{number}.mat", {"groundTruth": cells})
    for number in range(2):
        for folder in "learned", "maps", "drawings":
            save(root / folder / f"val{number}.png", people[0])


@pytest.fixture
def workspace(page, files, tmp_path, monkeypatch):
    """A tutorial starts in an empty folder."""
    if "tutorials" not in Path(page).parts:
        shutil.copytree(files, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
