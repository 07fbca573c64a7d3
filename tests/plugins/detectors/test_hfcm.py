import csv
import subprocess
import sys

import numpy as np
import pytest
import scipy.ndimage
import scipy.stats

import sfumato
from boundary_sets import discs, write_discs
from sfumato_plugins.detectors.hfcm import features_of

NAMES = ["hfcm", "hfcm-published", "feature-svm", "feature-svm-weighted"]


@pytest.mark.parametrize("contrast", [1, 0.01])
def test_the_features_by_brute_force(rng, contrast):
    image = (1 - contrast * rng.random((9, 40)) ** 0.5).astype(np.float32)
    grey = image.astype(np.float64) * 255

    def each(function):
        return scipy.ndimage.generic_filter(grey, function, 3, mode="nearest")

    sobel = np.hypot(*(scipy.ndimage.sobel(grey, axis, mode="nearest") for axis in (0, 1)))
    expected = [each(np.std), each(lambda window: np.log(9) - scipy.stats.entropy(window + 16)) ** 0.5, sobel]
    np.testing.assert_allclose(features_of(image, 0, 9), np.reshape(expected, (3, -1)), rtol=5e-3)


def test_the_map_is_the_documented_formula(rng):
    detector, image = sfumato.default_engine().detector("hfcm", denoise="none", smoothing=0), discs(rng)[0]
    learned, features = detector.learned, features_of(image, 0, len(image)).T
    shares = sfumato.owa_weights(3, float(learned["orness"]))
    causes = np.sort(learned["causes"] * features / (features + learned["quantiles"]))
    expected = (causes @ shares[::-1] / (np.sort(learned["causes"]) @ shares[::-1])) ** 2
    np.testing.assert_allclose(sfumato.detect(image, detector).ravel(), expected, atol=1e-5)


@pytest.mark.parametrize("shape", [(1, 1), (1, 7), (30, 20, 3)])
def test_a_flat_image_has_no_edges(shape):
    for level in 0, 0.3, 1:
        assert not sfumato.detect(np.full(shape, level, np.float32), "hfcm").any()


@pytest.mark.parametrize("per_channel", [True, False])
@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257), np.float32(1) / 255])
def test_salt_and_pepper_hardly_changes_the_map(rng, per_channel, scale):
    clean = np.dstack([discs(rng, (96, 96))[0]] * 3) * scale
    noisy = sfumato.apply(clean, "salt-and-pepper", density=0.3, per_channel=per_channel)
    edges = sfumato.detect(clean, "hfcm")
    assert edges.max() > 0.3
    error = abs(sfumato.detect(noisy, "hfcm") - edges).mean()
    assert error < 0.02
    assert abs(sfumato.detect(noisy, "hfcm", denoise="bilateral") - edges).mean() > 2 * error


@pytest.mark.parametrize("name", NAMES)
def test_training_from_the_command_line(cli, tmp_path, name):
    data, file = write_discs(tmp_path / "discs", {"train": 4, "val": 2}), tmp_path / "mine.npz"
    assert (
        cli("train", data, "--task", "edges", "--model", name, "--set", "pixels=4000", "-o", file).exit_code
        == 0
    )
    assert sfumato.evaluate_detector(file, data, "val", thresholds=9, max_distance=0.03).ods > 0.8


def test_another_detectors_file_is_refused():
    other = sfumato.default_engine().detector("feature-svm").shipped
    with pytest.raises(sfumato.InputError, match="train it again"):
        sfumato.detect(np.zeros((3, 3)), "hfcm", weights=other)


def test_the_shipped_detectors_need_only_the_base_install():
    script = f"""
import sys, numpy, sfumato
for name in {NAMES}: sfumato.detect(numpy.eye(9), name)
print(*{{"scipy", "skimage", "sklearn", "onnxruntime", "tensorflow"}} & sys.modules.keys())
"""
    assert not subprocess.check_output([sys.executable, "-c", script]).strip()


def test_the_recipe(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    values = {"data": write_discs(tmp_path / "discs", {"": 2}), "out": tmp_path / "out", "thresholds": 9}
    run = sfumato.Graph.load("noise-study").run(values | {"noise": ["salt-and-pepper"], "level": [0, 50]})
    assert run.ok
    with (tmp_path / "out" / "scores.csv").open() as file:
        rows = {(row["detector"], row["denoising"], row["level"]): row for row in csv.DictReader(file)}
    assert len(rows) == 7 * 2 * 2
    assert float(rows["hfcm", "denoised", "50"]["mse"]) < float(rows["hfcm", "raw", "50"]["mse"])
    assert int(rows["canny", "raw", "50"]["edge_pixels"]) > 2 * int(rows["canny", "raw", "0"]["edge_pixels"])
    assert (tmp_path / "out" / "salt-and-pepper-raw.png").exists()


def test_ods_on_photographs_survives_noise(data):
    def ods(level):
        settings = {
            "data": data / "bsds500",
            "images": 12,
            "thresholds": 19,
            "detector": "hfcm",
            "level": level,
        }
        trial = sfumato.default_engine().create(
            "step", "noise-trial", settings | {"noise": "salt-and-pepper"}
        )
        return trial.run().values["ods"]

    assert ods(30) > max(0.54, 0.95 * ods(0))
