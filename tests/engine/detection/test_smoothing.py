import numpy as np
import pytest
from scipy import ndimage

import sfumato
from onnx_runs import run_detector
from sfumato.detection.smoothing import Smoothing


@pytest.mark.parametrize("sigma", [0.4, 1, 2.3, 6, 16])
@pytest.mark.parametrize("shape", [(1, 1), (3, 200), (70, 5), (33, 47, 3)])
def test_it_is_two_rounded_passes_of_nearly_a_gaussian(sigma, shape, rng):
    image, blur = rng.integers(0, 256, shape, np.uint8), Smoothing(sigma)
    kernel = np.r_[blur.weights[:0:-1], blur.weights].astype(int)
    assert kernel.sum() == 256
    expected = grey = sfumato.to_grey(image).astype(int)
    for axis in (0, 1):
        expected = (ndimage.correlate1d(expected, kernel, axis, mode="nearest") + 128) // 256
    np.testing.assert_array_equal(blur(image, 3), expected)
    gaussian = ndimage.gaussian_filter(grey.astype(float), sigma, mode="nearest")
    assert abs(expected - gaussian).max() < 3
    assert abs(blur(sfumato.to_float(image), 2) * 255 - expected).max() < 1.6


def test_a_rule_file_carries_it_through_tiles_and_onnx(tmp_path, rng):
    image = rng.integers(0, 256, (90, 40, 3), np.uint8)
    text = sfumato.FuzzySystem.load("fuzzy-sobel").text + "  smoothing: 2.5\n"
    sfumato.FuzzySystem.load(text).save(rules := tmp_path / "smooth.yaml")
    edges = sfumato.detect(image, rules)
    np.testing.assert_array_equal(edges, sfumato.detect(Smoothing(2.5)(image, 1), "fuzzy-sobel"))
    np.testing.assert_array_equal(
        sfumato.detect(image, rules, smoothing=0), sfumato.detect(image, "fuzzy-sobel")
    )
    detector = sfumato.default_engine().detector(rules)
    assert run_detector(detector, image[None])[0] == pytest.approx(edges, abs=1.1e-3)
    sfumato.write_image(tmp_path / "in/a.png", image)
    graph = sfumato.Graph()
    found = graph.add("edges", str(rules), graph.add("images", "read-images", path=tmp_path / "in"))
    graph.add("save", "write-images", found, path=tmp_path / "out")
    assert graph.run(tile_pixels=800).ok
    np.testing.assert_array_equal(
        sfumato.read_image(tmp_path / "out/a.png"), sfumato.detect(image, rules, dtype="uint8")
    )
    detector.system.save(tmp_path / "smooth.fis")
    assert sfumato.detect(image, tmp_path / "smooth.fis") == pytest.approx(edges, abs=1e-3)


def test_constants_are_parameters(rng):
    image = rng.integers(0, 256, (20, 20), np.uint8)
    edges = sfumato.detect(image, "fuzzy", rules="fuzzy-sobel-type2", constants={"fou": 0.2})
    np.testing.assert_array_equal(edges, sfumato.detect(image, "fuzzy-sobel-type2", fou=0.2))
