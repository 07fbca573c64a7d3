"""Every kernel on sizes around its vectors' widths, and on strided arrays, also for ``make sanitize``."""

import numpy as np
import pytest

import sfumato

SHAPES = [
    (1, 1),
    (1, 67),
    (67, 1),
    (2, 2),
    (3, 15),
    (5, 17),
    (4, 31),
    (7, 33),
    (9, 63),
    (3, 65),
    (6, 129),
    (2, 513),
]
DETECTORS = [
    *[(name, {}) for name in ("fuzzy-sobel", "fuzzy-mg", "fuzzy-mg-type2", "sobel", "hfcm", "learned-edges")],
    ("canny", {}),
    ("canny", {"sigma": 0, "soft": True}),
    ("canny", {"sigma": 5, "low": 0, "high": 0.01}),
    ("fuzzy-sobel", {"range": 0.3}),
    ("fuzzy-sobel", {"smoothing": 0.8}),
    ("fuzzy-sobel", {"smoothing": 16}),
    ("fuzzy", {"rules": "fuzzy-sobel", "features": "signed_sobel_x,signed_sobel_y"}),
    ("fuzzy", {"rules": "fuzzy-sobel", "features": "contrast_5x5,deviation"}),
]
STEPS = [
    "blur",
    "median",
    "flip",
    "rotate",
    "fuzzy-median",
    "adaptive-bilateral",
    "denoise",
    "gaussian-noise",
    "thin",
    "suppress-non-maxima",
]


def views(rng):
    """Each ends where its memory does, so that a sanitizer sees a read past it."""
    for height, width in SHAPES:
        for channels in ((), (3,)):
            whole = rng.choice(np.uint8([0, 255, 90, 100, 110, 170]), (2 * height, 3 * width, *channels))
            for image in (whole, whole * np.uint16(257), sfumato.to_float(whole)):
                yield image[::-2, 2::3]


@pytest.mark.parametrize(("name", "parameters"), DETECTORS)
def test_a_detector_gives_a_view_what_it_gives_a_copy(name, parameters, rng):
    for view in views(rng):
        for dtype in ("uint8", "float32"):
            edges = sfumato.detect(view, name, dtype=dtype, **parameters)
            np.testing.assert_array_equal(edges, sfumato.detect(view.copy(), name, dtype=dtype, **parameters))


@pytest.mark.parametrize("name", STEPS)
def test_a_step_gives_a_view_what_it_gives_a_copy(name, rng):
    for view in views(rng):
        np.testing.assert_array_equal(sfumato.apply(view, name), sfumato.apply(view.copy(), name))


@pytest.mark.parametrize("shape", SHAPES[1:])
def test_scattered_pixels_match_themselves(shape, rng):
    truth = np.zeros(shape, bool)
    truth[::3, ::3] = rng.random(truth[::3, ::3].shape) < 0.7
    truth[0, 0] = True
    benchmark = sfumato.EdgeBenchmark(thresholds=1, nms=False, max_distance=0.1, polarity="bright")
    assert benchmark.score(truth, truth).counts.ravel().tolist() == [truth.sum()] * 4


@pytest.mark.parametrize("rows", [1, 15, 17, 255, 257, 513])
def test_rows_together_are_the_rows_alone(rows, rng):
    system, values = sfumato.FuzzySystem.load("fuzzy-sobel"), rng.random((rows, 2))
    together = system.evaluate(dx=values[::-1, 0], dy=values[::-1, 1])["edges"]
    assert together[0] == system.evaluate(dx=values[-1, 0], dy=values[-1, 1])["edges"]
