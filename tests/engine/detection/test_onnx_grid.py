import numpy as np
import pytest

import sfumato
from onnx_runs import run_detector
from sfumato.detection import onnx_grid


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("fuzzy-sobel", {"exact": True}),
        ("fuzzy-prewitt-type2", {"range": 0.3, "smoothing": 1}),
        ("fuzzy", {"rules": "fuzzy-sobel", "features": "signed_prewitt_x,signed_prewitt_y"}),
    ],
)
def test_the_grid_gives_what_each_pixel_does(name, parameters, rng, monkeypatch):
    noise = rng.integers(0, 60, (13, 17, 3), np.uint8)
    slope = np.add.outer(5 * np.arange(13), np.arange(17) ** 2 // 2)[..., None].repeat(
        3, 2
    )  # Its lows are not 0.
    batch = np.stack([noise, noise // 8, slope, 0 * noise]).astype(np.uint8)
    detector = sfumato.default_engine().detector(name, **parameters)
    by_pixel = run_detector(detector, batch)
    monkeypatch.setattr(onnx_grid, "_WORTHWHILE", 0)
    np.testing.assert_allclose(run_detector(detector, batch), by_pixel, atol=1e-6)


def test_a_large_image_gets_the_detectors_own_edges(rng):
    image = rng.integers(100, 140, (800, 1001, 3), np.uint8)
    detector = sfumato.default_engine().detector("fuzzy-sobel", exact=True)
    np.testing.assert_allclose(
        run_detector(detector, image[None])[0], sfumato.detect(image, detector), atol=1e-5
    )
