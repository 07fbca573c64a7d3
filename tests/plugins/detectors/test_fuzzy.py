"""The published detectors against brute-force Mamdani inference."""

import numpy as np
import pytest
from PIL import Image
from skimage import data as photographs

import mamdani
import sfumato
from onnx_runs import run_detector

NAMES = [f"fuzzy-{kind}{form}" for kind in ("sobel", "prewitt", "mg") for form in ("", "-monotone")]
each_detector = pytest.mark.parametrize("name", NAMES)


def assert_matches(image, name, expected, **parameters):
    assert np.abs(sfumato.detect(image, name, **parameters) - expected).max() <= 1e-3
    assert np.abs(sfumato.detect(image, name, dtype="uint8", **parameters) - expected * 255).max() <= 1


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("fuzzy-sobel", [-0.766174, -0.25, 0.266174, 0.616226, 0.090795, 1.066749]),
        ("fuzzy-mg", [-1.566749, -1.260380, -0.25, 1.066749, 0.981547, 1.066749]),
    ],
)
def test_the_rule_base_gives_the_known_centroids(name, expected):
    system = sfumato.FuzzySystem.load(name)
    first, second = [0, 0.125, 0.25, 0.5, 0.625, 1], [0, 0, 0.1, 0.5, 0.625, 0]
    inputs = dict(zip(system.input_names, [first, second, second, second], strict=False))
    np.testing.assert_allclose(system.evaluate(inputs)["edges"], expected, atol=3e-6)


@each_detector
def test_a_photograph_in_every_type(name):
    rgb = photographs.astronaut()[100:140, 150:221]
    grey = np.asarray(Image.fromarray(rgb).convert("L"))
    expected = mamdani.edge_map(grey, name)
    for image in (grey, rgb, grey.astype(np.uint16) * 257, grey / 255):
        assert_matches(image, name, expected)
    assert np.abs(sfumato.detect(grey, name, exact=True) - expected).max() < 5e-5
    unrounded = mamdani.edge_map(rgb @ [0.299, 0.587, 0.114], name)
    assert_matches(rgb.astype(np.uint16) * 257, name, unrounded)
    assert_matches(rgb / 255, name, unrounded)


@each_detector
def test_every_small_size_and_contrast(name, rng):
    for shape in [
        (1, 1),
        (1, 2),
        (2, 1),
        (2, 2),
        (3, 3),
        (1, 37),
        (37, 1),
        (5, 16),
        (4, 33),
        (2, 515),
        (30, 31),
    ]:
        image = rng.integers(0, rng.choice([2, 20, 256]), shape, np.uint8)
        assert_matches(image, name, mamdani.edge_map(image, name))
        assert_matches(image, name, mamdani.edge_map(image, name, floor=0), floor=0)


@each_detector
def test_a_ramp_moves_the_low_term(name):
    ramp = np.add.outer(np.arange(12) ** 2, np.arange(9) * 14).astype(np.uint8)
    assert_matches(ramp, name, mamdani.edge_map(ramp, name))


@each_detector
@pytest.mark.parametrize("contrast", [0.1, 1 / 3, 1])
def test_a_fixed_range(name, contrast, rng):
    image = rng.integers(0, 256, (20, 30), np.uint8)
    full = mamdani.FLOOR[name.split("-")[1]] / 16 * 255
    expected = mamdani.edge_map(image, name, high=contrast * full)
    assert_matches(image, name, expected, range=contrast)
    assert_matches(image / 255, name, expected, range=contrast)


@each_detector
def test_a_flat_image_is_black_and_a_step_is_white(name):
    step = np.repeat([[30, 200]], 4, axis=1).repeat(3, axis=0).astype(np.uint8)
    for floor in (0, 16 / 255):
        assert not sfumato.detect(np.full((5, 5), 77, np.uint8), name, floor=floor, dtype="uint8").any()
    assert sfumato.detect(step, name, dtype="uint8").tolist() == [[0, 0, 0, 255, 255, 0, 0, 0]] * 3


def test_the_floor_keeps_faint_noise_dark(rng):
    noise = rng.integers(127, 129, (60, 60), np.uint8)
    assert (sfumato.detect(noise) > 0.5).mean() == 0
    assert (sfumato.detect(noise, floor=0) > 0.5).mean() > 0.5


@pytest.mark.parametrize("kind", ["sobel", "prewitt", "mg"])
def test_only_the_monotone_rules_are_monotone(kind):
    steps = np.linspace(0, 1, 41)
    falls = []
    for name in (f"fuzzy-{kind}", f"fuzzy-{kind}-monotone"):
        system = sfumato.FuzzySystem.load(name)
        inputs = dict(zip(system.input_names, [steps[:, None], steps, 0, 0], strict=False))
        falls.append(np.diff(system.evaluate(inputs)["edges"], axis=0).min())
    assert falls[0] < -1e-3
    assert falls[1] > -1e-6


@each_detector
def test_the_exact_onnx_form_adapts_to_each_image_of_a_batch(name, rng):
    detector = sfumato.default_engine().detector(name, exact=True)
    for shape in [(1, 1), (2, 3), (17, 23)]:
        batch = np.stack([rng.integers(0, top, (*shape, 3), np.uint8) for top in (1, 9, 256)])
        for rgb, edges in zip(batch, run_detector(detector, batch), strict=True):
            assert np.abs(edges - sfumato.detect(rgb, detector.as_exported())).max() < 1e-5
            assert (
                np.abs(edges - mamdani.edge_map(np.asarray(Image.fromarray(rgb).convert("L")), name)).max()
                < 1e-4
            )


@pytest.mark.parametrize("exact", [False, True])
def test_the_default_detector_grades_every_edge_by_its_greater_gradient(exact, rng):
    image = rng.integers(0, 256, (30, 41), np.uint8)
    greater = np.maximum(
        *(gradient / gradient.max() for gradient in mamdani.gradients(image / 255, "prewitt"))
    )
    edges = sfumato.detect(image, exact=exact)
    np.testing.assert_allclose(edges, 2 * greater / (1 + greater), atol=1e-5 if exact else 1e-3)
    assert (edges == 1).sum() == (greater > 0.999).sum()
