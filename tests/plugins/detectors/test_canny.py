import numpy as np
import pytest
import skimage.data
import skimage.feature

import sfumato


@pytest.fixture(scope="module")
def photograph():
    return skimage.data.coffee()[60:230, 150:411].copy()


def test_canny_outlines_a_square_and_nothing_else():
    image = np.zeros((40, 40), np.uint8)
    image[10:30, 10:30] = 200
    edges = sfumato.detect(image, "canny", sigma=1)
    assert set(np.unique(edges)) == {0, 1}
    assert edges[20, 9:11].any()
    assert edges[9:31, 9:31].sum() - edges[11:29, 11:29].sum() == edges.sum() > 70


def test_canny_refuses_crossed_thresholds():
    with pytest.raises(sfumato.UsageError, match=r"canny: low \(0.5\) must not be above high"):
        sfumato.default_engine().detector("canny", low=0.5)


@pytest.mark.parametrize(
    ("sigma", "low", "high"),
    [(0.7, 0, 0.5), (1, 0.1, 0.2), (2, 0.1, 0.3), (3.3, 0.05, 0.05), (8, 0.01, 0.05)],
)
@pytest.mark.parametrize("kind", ["colour", "grey", "16-bit", "float"])
def test_canny_is_scikit_images(sigma, low, high, kind, photograph):
    grey = sfumato.to_grey(photograph)
    image = {"colour": photograph, "grey": grey, "16-bit": grey * np.uint16(257), "float": grey / 255}[kind]
    expected = skimage.feature.canny(grey / 255, sigma, low, high, mode="nearest")
    edges = sfumato.detect(image, "canny", sigma=sigma, low=low, high=high)
    assert expected.sum() > 200
    # A wide blur leaves ridges so flat that float32's rounding decides a few pixels.
    assert (edges != expected).sum() <= (5 if sigma == 8 else 1)


@pytest.mark.parametrize("soft", [False, True])
def test_canny_gives_the_same_map_on_any_threads_and_in_either_type(soft, photograph):
    detector = sfumato.default_engine().detector("canny", soft=soft)
    expected = sfumato.detect(photograph, detector)
    for threads in (2, 7, len(photograph)):
        detector.detect_into(photograph, edges := np.empty_like(expected), threads)
        np.testing.assert_array_equal(edges, expected)
    np.testing.assert_array_equal(
        sfumato.detect(photograph, detector, dtype="uint8"), sfumato.to_uint8(expected)
    )


def test_a_threshold_on_the_soft_map_is_canny_with_that_high(photograph):
    heights = sfumato.detect(photograph, "canny", low=0.05, soft=True)
    for high in (0.05, 0.2, 0.35, 0.5):
        edges = sfumato.detect(photograph, "canny", low=0.05, high=high)
        assert edges.any()
        np.testing.assert_array_equal(heights >= np.float32(high), edges)


def test_hysteresis_follows_a_faint_edge_upwards_from_its_strong_end():
    image = np.zeros((3000, 9), np.float32)
    image[:, 4], image[:, 5:] = 0.02, 0.04
    assert not sfumato.detect(image, "canny", sigma=0).any()
    image[-200:] *= np.linspace(1, 5, 200)[:, np.newaxis]
    assert sfumato.detect(image, "canny", sigma=0)[1:-1, 4].all()
