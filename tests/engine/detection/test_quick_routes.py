"""Small images, views and batches take routes of their own, which must change no result."""

import numpy as np
import pytest
import skimage.data

import sfumato

ADAPTING = ["fuzzy-graded", "fuzzy-sobel", "fuzzy-prewitt-monotone", "fuzzy-sobel-type2"]


@pytest.fixture(scope="module")
def photograph():
    return skimage.data.coffee()[100:220, 100:411].copy()


def pictures(photograph, rng):
    grey = sfumato.to_grey(photograph)
    ramp = np.add.outer(np.arange(9) * 7, np.arange(40) * 3).astype(np.uint8)  # no gradient is 0
    wide = np.tile(grey[:7], 7)
    return [photograph, grey, grey // 40, grey * 0, ramp, wide, rng.integers(0, 256, (9, 1100), np.uint8)]


@pytest.mark.parametrize("name", ADAPTING)
@pytest.mark.parametrize("floor", [0, 0.0627, 0.9])
def test_one_call_gives_the_bytes_of_two_passes(name, floor, photograph, rng):
    detector = sfumato.default_engine().detector(name, floor=floor)
    for image in pictures(photograph, rng):
        statistics = detector.measure(image, (slice(None), slice(None)))
        detector.detect_into(image, expected := np.empty(image.shape[:2], np.uint8), 1, statistics)
        np.testing.assert_array_equal(sfumato.detect(image, detector, dtype="uint8"), expected)


@pytest.mark.parametrize("name", [*ADAPTING, "fuzzy-mg", "fuzzy-mg-monotone", "fuzzy-mg-type2"])
def test_tables_keep_their_stated_accuracy(name, photograph, rng):
    assert sfumato.default_engine().detector(name).plan.has_table
    for image in (*pictures(photograph, rng), sfumato.to_float(photograph)):
        exact = sfumato.detect(image, name, exact=True)
        assert np.abs(sfumato.detect(image, name) - exact).max() <= 1e-3
        assert np.abs(sfumato.detect(image, name, dtype="uint8") - exact * 255).max() <= 1


@pytest.mark.parametrize("name", ["fuzzy-sobel", "fuzzy-mg", "sobel", "canny", "hfcm"])
def test_a_bgr_view_gives_what_the_kernels_make_of_rgb(name, photograph):
    detector = sfumato.default_engine().detector(name)
    detector.detect_into(photograph, expected := np.empty(photograph.shape[:2], np.float32))
    bgr = photograph[..., ::-1].copy()
    bgra = np.dstack([bgr, bgr[..., 0]])
    for image in (photograph, bgr[..., ::-1], bgra[..., 2::-1]):
        np.testing.assert_array_equal(sfumato.detect(image, name), expected)


@pytest.mark.parametrize("name", [None, "canny", "hfcm"])
@pytest.mark.parametrize("channels", [1, 3, 4])
def test_a_batch_gives_each_image_the_map_that_it_gets_alone(name, channels, rng):
    images = [rng.integers(0, top, (12, 37, channels), np.uint8) for top in (256, 40, 1)]
    for batch in (np.stack(images), np.stack(images) * np.uint16(16), np.stack(images)[..., ::-1] / 255):
        for dtype in ("float32", "uint8"):
            expected = [sfumato.detect(image, name, dtype=dtype) for image in batch]
            edges = sfumato.detect(batch, name, dtype=dtype)
            assert edges.dtype == dtype
            np.testing.assert_array_equal(edges, expected)


@pytest.mark.parametrize("shape", [(21, 200, 200, 3), (1, 900, 900, 1)])
def test_threads_share_a_batch_and_fill_any_out(shape, rng):
    batch = rng.integers(0, 256, shape, np.uint8)
    out = np.empty(shape[:3], np.uint8)[..., ::-1]
    assert sfumato.detect(batch, out=out, threads=2) is out
    np.testing.assert_array_equal(out, sfumato.detect(batch, dtype="uint8", threads=1))


@pytest.mark.parametrize("count", [3, 64])
def test_a_grey_batch_with_no_last_axis_is_told_to_add_one(count):
    with pytest.raises(sfumato.InputError, match=r"batch\[\.\.\., None\]"):
        sfumato.detect(np.zeros((count, 28, 28), np.uint8))


def test_an_empty_batch_has_no_maps_and_one_with_channels_first_is_refused():
    assert sfumato.detect(np.zeros((0, 5, 6, 3), np.uint8)).shape == (0, 5, 6)
    with pytest.raises(sfumato.InputError, match="moveaxis"):
        sfumato.detect(np.zeros((2, 3, 20, 20), np.uint8))
