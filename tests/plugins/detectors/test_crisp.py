import itertools

import cv2
import numpy as np
import pytest

import mamdani
import sfumato
from onnx_runs import run_detector

NAMES = ["sobel", "prewitt", "mg", "roberts", "laplacian"]


def peer(image, name):
    grey = image / 255
    if name == "sobel":
        x, y = (cv2.Sobel(grey, -1, *axis, borderType=cv2.BORDER_REPLICATE) for axis in [(1, 0), (0, 1)])
        return np.hypot(x, y) / 20**0.5
    if name == "laplacian":
        return np.abs(cv2.Laplacian(grey, -1, borderType=cv2.BORDER_REPLICATE)) / 4
    if name == "roberts":
        p = np.pad(grey, (0, 1), "edge")
        return np.hypot(p[:-1, :-1] - p[1:, 1:], p[:-1, 1:] - p[1:, :-1]) / 2**0.5
    gradients = mamdani.gradients(grey, name)
    return sum(gradients) / 32**0.5 if name == "mg" else np.hypot(*gradients) / 10**0.5


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (13, 600)])
def test_against_peers_natively_and_in_onnx(name, shape, rng):
    image = rng.integers(0, 256, shape, np.uint8)
    expected = peer(image, name)
    np.testing.assert_allclose(sfumato.detect(image, name), expected, atol=1e-6)
    np.testing.assert_allclose(sfumato.detect(image, name, gain=3), np.minimum(3 * expected, 1), atol=1e-6)
    assert np.abs(sfumato.detect(image, name, dtype="uint8") - expected * 255).max() <= 0.5001
    exported = run_detector(sfumato.default_engine().detector(name), np.dstack([image] * 3)[None])
    np.testing.assert_allclose(exported[0], expected, atol=1e-6)


@pytest.mark.parametrize("name", NAMES)
def test_the_strongest_window_gives_exactly_one(name):
    windows = np.hstack([np.reshape(bits, (3, 3)) for bits in itertools.product([0, 255], repeat=9)])
    assert sfumato.detect(windows.astype(np.uint8), name, gain=0.5).max() == pytest.approx(0.5)
