"""The task objects: from numbered masks to a file that gives label images."""

import re
from pathlib import Path

import numpy as np
import pytest
import tifffile

import sfumato
from scattered import f1_of, lit, scattered
from sfumato.images import as_labels, is_labels, with_channels
from sfumato.objects import labels_from_zones, seams, zones, zones_of
from sfumato.prediction import predictor as predicting
from sfumato_plugins.steps.predicting import PredictImage

MANUAL = Path(__file__).parents[4] / "docs/training-objects.md"


def photographed(labels, **light):
    """A crease shows where objects touch."""
    return lit(labels * (zones_of(labels) != zones.CONTACT), falloff=0.2, **light)


def trained_on(picture, engine, path):
    masks = [scattered(seed, 8, 9 * bool(seed), (64, 72), gap=0.95) for seed in range(8)]
    data = sfumato.Dataset.of(map(picture, masks), masks, ["train"] * 6 + ["val"] * 2)
    options = {"task": "objects", "epochs": 6, "engine": engine, "progress": False}
    return sfumato.train(data, "small-segmenter", output=path, **options)


@pytest.fixture(scope="module")
def model(dense_engine, tmp_path_factory):
    path = tmp_path_factory.mktemp("objects") / "nuclei.onnx"
    trained = trained_on(photographed, dense_engine, path)
    assert trained.validation_f1 > 0.9
    assert re.search(r"Validation: F1 .*9 true", trained.report(path.with_suffix(".html")).read_text(), re.S)
    return path


@pytest.mark.parametrize(("radius", "stretch"), [(4, 1), (9, 1), (5, 4), (30, 1)])
def test_true_zones_give_the_objects_back(radius, stretch):
    truth = scattered(radius, radius, 60, stretch=stretch, gap=0.95)
    found = labels_from_zones(np.eye(4)[zones_of(truth)])
    assert f1_of(truth, found) == 1
    assert np.array_equal(found > 0, truth > 0)


def test_the_file_parts_objects_that_touch(model):
    truth = scattered(20, 8, 120, gap=0.95)
    found, blank = sfumato.Predictor(model).predict([photographed(truth), photographed(0 * truth)])
    assert is_labels(found)
    assert f1_of(truth, found) > 0.95 > f1_of(truth, sfumato.find_objects(truth > 0, split=False))
    assert not blank.any()


def test_dark_objects_in_one_of_five_channels(dense_engine, tmp_path):
    def picture(labels):
        channels = [lit(0 * labels)] * 4 + [photographed(labels, objects=0.2, ground=0.9)]
        return with_channels(np.dstack(channels) * np.uint16(16))

    trained_on(picture, dense_engine, tmp_path / "model.onnx")
    truth = scattered(20, 8, 60, gap=0.95)
    assert f1_of(truth, sfumato.Predictor(tmp_path / "model.onnx").answer(picture(truth))) > 0.9


@pytest.mark.parametrize("gain", [np.uint8(1), np.uint16(16)])
def test_tiles_and_bands_give_the_whole_images_labels(model, gain, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    truth = scattered(3, 8, 150, (700, 90), gap=0.95)
    truth[100:500, 40:50] = 151  # Far taller than a band.
    picture = photographed(truth) * gain
    picture[600:] //= 4  # By itself, this part would be scaled otherwise.
    whole = sfumato.Predictor(model).answer(picture)
    assert whole.max() > 80
    monkeypatch.setattr(predicting, "side_for", lambda *_: 50)
    assert np.array_equal(sfumato.Predictor(model).answer(picture), whole)

    monkeypatch.setattr(seams, "_BAND_PIXELS", 1)
    monkeypatch.setattr(zones, "_BLOCK_ROWS", 75)
    monkeypatch.setattr(PredictImage, "apply", lambda self, image: pytest.fail("it was held whole"))
    tifffile.imwrite("large.tif", picture, rowsperstrip=16)
    graph = sfumato.Graph()
    labels = graph.add(
        "labels", "predict-image", graph.add("images", "read-images", path="large.tif"), model=model
    )
    graph.add("save", "write-images", labels, path="labels.tif")
    assert not graph.run(tile_pixels=10_000).failures
    assert np.array_equal(sfumato.read_image("labels.tif"), whole)


def test_the_manuals_lines_give_our_objects(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    picture = photographed(scattered(21, 8, 120, gap=0.9), noise=0.08)
    sfumato.write_image("unseen/images/0.png", picture)
    (lines,) = re.findall(r"```python\n(import numpy.*?)```", MANUAL.read_text(), re.S)
    names = {}
    exec(lines.replace('"nuclei.onnx"', repr(str(model))), names)
    theirs, ours = names["labels"], sfumato.Predictor(model).answer(picture)
    assert sfumato.evaluate(as_labels(theirs), ours, "objects").tables["thresholds"]["f1"][:7] == [1] * 7
    assert np.array_equal(theirs > 0, ours > 0)


def test_training_names_every_mask_that_it_cannot_read(tmp_path):
    for number in range(4):
        labels = scattered(number, 6, 5, (48, 48))
        sfumato.write_image(tmp_path / f"images/{number}.png", lit(labels))
        sfumato.write_image(tmp_path / f"masks/{number}.png", as_labels(labels + number % 2))
    with pytest.raises(sfumato.InputError, match=r"(?s)1\.png has the value 1 all around.*3\.png"):
        sfumato.train(tmp_path, task="objects", progress=False)
