"""Scores of numbered objects, and how their masks are read."""

import json
from fractions import Fraction

import numpy as np
import PIL.Image
import pytest
import tifffile
from scipy import ndimage
from scipy.optimize import linear_sum_assignment
from skimage.measure import label

import sfumato
from scattered import scattered
from sfumato.datasets import LoadOptions
from sfumato.images import as_labels, to_picture
from sfumato.objects import true_objects

TRUTH = scattered(1, 6, 20, (80, 100), gap=0.8)
APART = scattered(1, 6, 20, (80, 100), gap=1.3)


def scores(found, truth):
    return sfumato.evaluate(found, truth, "objects")


def brute_force(found, truth):
    trues, founds = ([side == number for number in np.unique(side) if number] for side in (truth, found))
    ious = np.array([[Fraction(int((t & f).sum()), int((t | f).sum())) for f in founds] for t in trues])
    matched = []
    for twentieths in range(10, 20):
        close = (ious >= Fraction(twentieths, 20)).astype(int)
        matched.append(close[linear_sum_assignment(close, maximize=True)].sum())

    def holding_several(wholes, parts):
        return sum(sum(whole[part].mean() > 0.5 for part in parts) > 1 for whole in wholes)

    return matched, holding_several(trues, founds), holding_several(founds, trues)


@pytest.mark.parametrize("seed", range(40))
def test_scores_equal_brute_force(seed):
    rng = np.random.default_rng(seed)
    # Short stretches often have an IoU that is exactly a threshold.
    found, truth = (np.cumsum(rng.random((1, 120)) < 0.3, axis=1) * 1000 for _ in range(2))
    found[:, 60:90] = truth[:, 60:90] + 7
    found[rng.random(found.shape) < 0.1] = 0
    result = scores(found, truth)
    matched = result.tables["thresholds"]["matched"]
    assert (matched, result.values["splits"], result.values["merges"]) == brute_force(found, truth)


def test_a_case_worked_by_hand():
    truth = np.array([[1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 4, 4, 4, 0, 0, 5]])
    found = np.array([[9, 9, 9, 0, 7, 7, 8, 8, 6, 6, 6, 6, 6, 0, 0, 0]])
    blank = np.zeros_like(truth)
    result = scores([found, blank, found, blank], [truth, truth, blank, blank])
    assert result.tables["thresholds"]["matched"] == [3, 2, 2, 1, 1, 1, 0, 0, 0, 0]
    assert result.table["f1"] == [2 / 3, 0, 0, None]
    assert result.table["precision"] == [3 / 4, None, 0, None]
    assert result.table["recall"] == [3 / 5, 0, None, None]
    assert result.table["count_error"] == [-1, -5, 4, 0]
    expected = {"f1": 1 / 3, "precision": 3 / 8, "recall": 0.3, "mean_f1": 1 / 9, "image_f1": 2 / 9}
    expected |= {"splits": 1, "merges": 1, "count_error": 2.5, "count_bias": -0.5}
    assert {name: result.values[name] for name in expected} == pytest.approx(expected)


def test_a_hundred_thousand_objects(tmp_path):
    truth = np.arange(1, 100_001, dtype=np.int32).reshape(250, 400).repeat(3, 0).repeat(3, 1)
    found = truth * 10_000
    found[2::3] = 0
    sfumato.write_image(tmp_path / "found.tif", as_labels(found))
    tifffile.imwrite(tmp_path / "truth.tif", truth.astype(np.uint32))
    result = scores(tmp_path / "found.tif", tmp_path / "truth.tif")
    assert result.tables["thresholds"]["matched"] == [100_000] * 4 + [0] * 6


def test_the_command(cli, tmp_path):
    for name, truth in ("a", TRUTH), ("b", 0 * TRUTH):
        sfumato.write_image(tmp_path / f"truth/{name}.png", as_labels(truth))
        sfumato.write_image(tmp_path / f"found/{name}.png", as_labels(truth * (truth > 5)))
    command = "evaluate", tmp_path / "found", tmp_path / "truth", "--task", "objects"
    document = json.loads(cli(*command, "--json", "--plot", tmp_path / "plot.png").stdout)
    assert document["f1"] == 30 / 35
    assert [row["f1"] for row in document["per_image"]] == [30 / 35, None]
    assert "F1 0.857  precision 1.000  recall 0.750" in cli(*command).stdout


COLOURS = to_picture(as_labels(TRUTH))
SAVED = {
    "8.png": (TRUTH, np.uint8(TRUTH)),
    "16.png": (TRUTH, np.uint16(TRUTH * 3000)),
    "32.tif": (TRUTH, TRUTH * 100_000),
    "floats.tif": (TRUTH, np.float32(TRUTH)),
    "white.png": (APART, np.uint8(APART > 0) * 255),
    "ones.png": (APART, np.uint8(APART > 0)),
    "bits.png": (APART, APART > 0),
    "colours.png": (TRUTH, COLOURS),
    "two-colours.png": (APART, to_picture(as_labels((APART % 2 + 1) * (APART > 0)))),
    "clear.png": (TRUTH, np.dstack([255 - COLOURS, np.uint8(TRUTH > 0) * 255])),
}


@pytest.mark.parametrize("name", SAVED)
def test_masks_as_people_save_them(name, tmp_path):
    labels, pixels = SAVED[name]
    PIL.Image.fromarray(pixels).save(tmp_path / name)
    sfumato.write_image(tmp_path / "found.png", as_labels(labels))
    for files in (name, "found.png"), ("found.png", name):
        values = scores(*(tmp_path / file for file in files)).values
        assert (values["mean_f1"], values["true_objects"]) == (1, 20)


@pytest.mark.parametrize(
    ("name", "pixels", "cause"),
    [
        ("lossy.jpg", np.uint8(APART > 0) * 255, "is a JPEG"),
        ("soft.png", ndimage.gaussian_filter(np.uint8(APART > 0) * 255, 0.7), "soft borders"),
        ("inverted.png", np.uint8(APART == 0) * 255, "255 all around"),
        ("on-white.png", 255 - COLOURS, "255 all around"),
        ("from-one.png", np.uint8(TRUTH + 1), "1 all around"),
        ("classes.png", np.uint8((APART % 2 + 1) * (APART > 0)), "2 values in 20 separate regions"),
        ("negative.tif", TRUTH - 1, "the value -1"),
        ("small.png", np.uint8(TRUTH[1:]), "is 100x79"),
    ],
)
def test_a_mask_that_would_be_misread_is_refused(name, pixels, cause, tmp_path):
    PIL.Image.fromarray(pixels).save(tmp_path / name)
    sfumato.write_image(tmp_path / "found.png", as_labels(TRUTH))
    with pytest.raises(sfumato.InputError, match=f"{name}.*{cause}"):
        scores(tmp_path / "found.png", tmp_path / name)


@pytest.mark.parametrize("seed", range(5))
def test_regions_of_one_colour_are_scikit_images(seed):
    numbers = np.random.default_rng(seed).integers(0, 3, (12, 14)).repeat(3, 0).repeat(3, 1)
    found = true_objects(to_picture(as_labels(numbers)), None, LoadOptions())
    assert np.array_equal(found, label(numbers, connectivity=2))
