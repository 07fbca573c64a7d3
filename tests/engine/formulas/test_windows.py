"""Features of windows and lines, against SciPy and brute force."""

import numpy as np
import pytest
from scipy import ndimage

import sfumato

RULES = """
inputs: {{{feature}: {{range: [0, {top}], terms: {{high: "ramp(0, {top})"}}}}}}
outputs: {{out: {{range: [0, 1], defuzzifier: weighted_sum, terms: {{full: 1}}}}}}
rules: [if {feature} is high then out is full]
detector: {{gives: maps}}
"""


def line_means(image, size):
    radius, along = size // 2, np.linspace(-(size // 2), size // 2, min(size, 11))
    padded, (height, width) = np.pad(image, radius, "edge"), image.shape
    for angle in np.radians(np.arange(0, 180, 22.5)):
        corners = [(radius + round(t * np.sin(angle)), radius + round(t * np.cos(angle))) for t in along]
        yield np.mean([padded[y : y + height, x : x + width] for y, x in corners], axis=0)


def mean(image, size):
    return ndimage.uniform_filter(image, size, mode="nearest")


def height(image, size):
    least = ndimage.minimum_filter(image, size, mode="nearest")
    return (image - least) / (ndimage.maximum_filter(image, size, mode="nearest") - least) * 255


EXPECTED = {
    "mean_45x45": lambda image: mean(image, 45),
    "mean_23x23": lambda image: mean(image, 23),
    "ridge_5x5": lambda image: ndimage.white_tophat(image, 5, mode="nearest"),
    "valley_7x7": lambda image: ndimage.black_tophat(image, 7, mode="nearest"),
    "dark_spot_9x9": lambda image: np.maximum(mean(image, 9) - image, 0),
    "bright_spot_9x9_of_mean_3x3": lambda image: np.maximum(mean(image, 3) - mean(mean(image, 3), 9), 0),
    "height_25x25_of_mean_3x3_of_grey": lambda image: height(mean(image, 3), 25),
    "least_line_31x31": lambda image: np.min(list(line_means(image, 31)), axis=0),
    "greatest_line_7x7": lambda image: np.max(list(line_means(image, 7)), axis=0),
    "dark_line_9x9": lambda image: np.maximum(mean(image, 9) - np.min(list(line_means(image, 9)), axis=0), 0),
}


@pytest.mark.parametrize("feature", EXPECTED)
def test_a_feature_and_its_export(feature, tmp_path):
    rules = RULES.format(feature=feature, top=100 if feature.startswith("height") else 255)
    exported = sfumato.Predictor(sfumato.export_detector(rules, tmp_path / "rules.onnx", levels=(0, 1)))
    for shape in (2, 5), (19, 70):
        image = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
        expected = EXPECTED[feature](image.astype(float)) / 255
        for found in (
            *(sfumato.apply(i, rules, levels=(0, 1)) for i in (image, image / 255)),
            *exported.detect(image),
        ):
            np.testing.assert_allclose(found, expected, atol=2e-5)
