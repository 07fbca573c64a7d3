"""The call ``sfumato.detect``: its options, and results that do not depend on how the work is divided."""

from concurrent.futures import ThreadPoolExecutor
from functools import reduce

import numpy as np
import pytest
from skimage import data as photographs

import sfumato
from sfumato import UsageError

ROUTES = [("fuzzy-sobel", {}), ("fuzzy-sobel", {"range": 0.5}), ("fuzzy-mg", {}), ("sobel", {})]


@pytest.mark.parametrize(("name", "parameters"), ROUTES)
@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_any_thread_count_gives_the_same_bits(name, parameters, dtype):
    image = np.tile(photographs.camera(), (2, 3))[:, :-5]
    image[700:] //= 3
    one = sfumato.detect(image, name, dtype=dtype, threads=1, **parameters)
    for threads in (2, 3, None):
        assert np.array_equal(sfumato.detect(image, name, dtype=dtype, threads=threads, **parameters), one)


@pytest.mark.parametrize(("name", "parameters"), [*ROUTES, ("fuzzy-sobel", {"exact": True})])
@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257)])
def test_tiles_with_halo_and_statistics_give_the_whole_result(name, parameters, scale):
    image = photographs.camera()[60:160, 200:290] * scale
    detector = sfumato.default_engine().detector(name, **parameters)
    padded = np.pad(image, detector.halo, "edge")
    corners = [(y, x) for y in (0, 50) for x in (0, 30, 60)]
    tiles = [np.ascontiguousarray(padded[y : y + 52, x : x + 32]) for y, x in corners]
    core = (slice(1, -1), slice(1, -1))
    measured = [detector.measure(tile, core) for tile in tiles]
    statistics = None if measured[0] is None else reduce(detector.merge, measured)
    stitched = np.empty(image.shape, np.float32)
    for (y, x), tile in zip(corners, tiles, strict=True):
        out = np.empty(tile.shape, np.float32)
        detector.detect_into(tile, out, 1, statistics)
        stitched[y : y + 50, x : x + 30] = out[core]
    assert np.array_equal(stitched, sfumato.detect(image, detector))


def test_threads_can_share_a_detector(rng):
    images = [rng.integers(0, top, (90, 90), np.uint8) for top in range(20, 250, 10)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(sfumato.Engine().detect, images))
    assert all(np.array_equal(a, sfumato.detect(b)) for a, b in zip(together, images, strict=True))


def test_out_may_be_strided_or_the_image_itself(rng):
    image = rng.integers(0, 256, (20, 30), np.uint8)
    expected = sfumato.detect(image, dtype="uint8")
    for out in (np.empty((20, 30), np.uint8), np.empty((30, 20), np.uint8).T, image):
        assert sfumato.detect(image, out=out) is out
        assert np.array_equal(out, expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dtype": "int32"}, "float32 or uint8, not int32"),
        ({"dtype": "byte-ish"}, "float32 or uint8, not byte-ish"),
        ({"out": np.empty((3, 3), np.uint8)}, r"shape \(4, 4\)"),
        ({"out": np.empty((4, 4), np.uint8), "dtype": "float32"}, "out is uint8, but dtype is float32"),
        ({"threads": 0}, "threads must be at least 1"),
        ({"detector": "fuzzy-sobol"}, "did you mean 'fuzzy-sobel'"),
        ({"flor": 0}, "did you mean 'floor'"),
        ({"floor": 16}, "floor=16: Expected `float` <= 1"),
        ({"floor": float("nan")}, "floor=nan"),
        ({"range": 0.5, "adapt": True}, "cannot be combined"),
        ({"detector": "cnn-i"}, "of kind model"),
        ({"detector": 3}, "expected a detector"),
    ],
)
def test_wrong_usage_is_named(options, message):
    with pytest.raises(UsageError, match=message):
        sfumato.detect(np.zeros((4, 4), np.uint8), **options)


@pytest.mark.parametrize("ending", ["", "# " + "long " * 2000, "# a/b", "# from edges.onnx", "# edges.npz"])
def test_the_text_of_rules_is_never_taken_for_a_path(ending, rng):
    image, text = rng.integers(0, 256, (9, 9), np.uint8), sfumato.FuzzySystem.load("fuzzy-graded").text
    expected = sfumato.detect(image, "fuzzy-graded", adapt=False)
    assert np.array_equal(sfumato.detect(image, text + ending, adapt=False), expected)


def test_an_edited_rule_file_takes_effect(tmp_path, rng):
    image, path = rng.integers(0, 256, (30, 30), np.uint8), tmp_path / "mine.yaml"
    for name in ("fuzzy-sobel", "fuzzy-prewitt"):
        sfumato.FuzzySystem.load(name).save(path)
        assert np.array_equal(sfumato.detect(image, path), sfumato.detect(image, name))


@pytest.mark.parametrize(
    ("result", "message"), [(lambda x: x[1:], "returned shape"), (lambda x: x + 2, "must lie in 0..1")]
)
def test_a_detector_that_breaks_the_contract_is_caught(result, message):
    class Broken(sfumato.Detector):
        def detect(self, image):
            return result(image)

    with pytest.raises(sfumato.PluginError, match=message):
        sfumato.detect(np.zeros((4, 4), np.uint8), Broken())


def test_a_formula_detector_reaches_any_distance(rng):
    class Far(sfumato.FormulaDetector):
        def formula(self, pixel):
            return (pixel(3, -20) - pixel(0, 0)) / 100

    image = rng.integers(0, 256, (7, 30), np.uint8)
    shifted = np.pad(image, 20, "edge")[23:30, :30]
    np.testing.assert_allclose(
        sfumato.detect(image, Far()), np.clip((shifted - image * 1.0) / 100, 0, 1), atol=1e-6
    )
    assert Far().halo == 20
