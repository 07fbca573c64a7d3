import numpy as np
import onnx
import pytest

import mamdani
import sfumato
from onnx_runs import run_detector

PUBLISHED = ["fuzzy-sobel", "fuzzy-prewitt", "fuzzy-mg"]
MONOTONE = [f"{name}-monotone" for name in PUBLISHED]
TYPE2 = [f"{name}-type2" for name in PUBLISHED]


def as_rgb(greys):
    return np.stack(greys).astype(np.uint8)[..., None].repeat(3, 3)


def ramps(rng, count):
    """Tiny and steep, so that their least gradients lie anywhere below their greatest."""
    rows, columns = np.indices((3, 4))
    steps = rng.integers(3, 30, (count, 2))
    return [down * rows + across * columns + rng.integers(0, 40, (3, 4)) for down, across in steps]


@pytest.mark.parametrize("name", PUBLISHED + MONOTONE)
def test_the_table_gives_the_published_rules_whatever_an_images_lows(name, rng):
    detector = sfumato.default_engine().detector(name)
    noise = [rng.integers(0, top, (17, 23)) for top in (1, 9, 256)]
    for greys in (noise, ramps(rng, 40)):
        for grey, edges in zip(greys, run_detector(detector, as_rgb(greys)), strict=True):
            assert np.abs(edges - mamdani.edge_map(grey.astype(np.uint8), name)).max() < 1e-3


@pytest.mark.parametrize("name", [*PUBLISHED, "fuzzy-graded"])
@pytest.mark.parametrize("parameters", [{"floor": 0}, {"range": 0.2}, {"smoothing": 1}])
def test_the_table_follows_the_parameters_and_leaves_flat_regions_at_0(name, parameters, rng):
    detector = sfumato.default_engine().detector(name, **parameters)
    batch = as_rgb([rng.integers(0, top, (60, 70)) for top in (1, 30, 256)])
    found = run_detector(detector, batch)
    exact = [sfumato.detect(image, detector.as_exported()) for image in batch]
    np.testing.assert_allclose(found, exact, atol=1e-3, rtol=0)
    assert not found[0].any()


@pytest.mark.parametrize("name", [*PUBLISHED, MONOTONE[0], TYPE2[0], "fuzzy-graded"])
def test_the_file_is_small_and_has_one_lookup_and_no_branch(name, tmp_path):
    path = sfumato.export_detector(name, tmp_path / "e.onnx")
    operators = [node.op_type for node in onnx.load(path).graph.node]
    assert (operators.count("GatherElements"), operators.count("If")) == (1, 0)
    assert path.stat().st_size < 160_000


@pytest.mark.parametrize(
    ("old", "new", "has_table"),
    [
        ("(low + high) / 4, high / 4", "0.4, high / 4", True),
        ("range: [0, 1]", "range: [0, 255]", True),
        ("(low + high) / 4, high / 4", "(low + high) / 4, high / 5", False),
        ("gaussian(low, high / 4)", "gaussian(low, (high - low) / 4)", False),
        ("gaussian(low, high / 4)", "gaussian(low * low, high / 4)", False),
        ("gaussian(low, high / 4)", "sigmoid(0.3, -8)", False),
        ("gaussian((low + high) / 4, high / 4)", "max(gaussian(0.4, 0.25), step(0.4, inf))", True),
        ("gaussian((low + high) / 4, high / 4)", "max(gaussian(0.4, 0.25), step(0.5, inf))", False),
        ("gaussian((low + high) / 4, high / 4)", "max(gaussian(0.4, 0.25), step(0.4, -inf))", False),
        ("gaussian((low + high) / 4, high / 4)", "max(gaussian(low, 0.25), step(low, 0.1))", False),
    ],
)
def test_other_terms_get_a_table_only_if_they_are_distances(old, new, has_table, rng):
    text = sfumato.FuzzySystem.load("fuzzy-sobel").text
    assert old in text
    detector = sfumato.default_engine().detector("fuzzy", rules=text.replace(old, new))
    assert (detector.plan.distance_table is not None) == has_table
    batch = as_rgb(ramps(rng, 20))
    exact = [sfumato.detect(image, detector.as_exported()) for image in batch]
    np.testing.assert_allclose(run_detector(detector, batch), exact, atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("old", "new", "has_table"),
    [
        ("ramp(0, 1)", "sigmoid(0.4, 5)", True),
        ("[prewitt_x, prewitt_y]", "[sobel_x, prewitt_y]", True),
        ("ramp(0, 1)", "triangle(0, 0.6, 1.5)", False),
        ("ramp(0, 1)", "ramp(low, 1)", False),
        ("ramp(0, 1)", "step(0.31234, inf)", False),
        ("dx is high or", "dx is very high or", False),
        ("dx is low and dy is low", "dx is low or dy is low", False),
        ("dx is low and dy is low", "dx is low", False),
    ],
)
def test_one_distance_serves_only_where_the_greatest_feature_decides(old, new, has_table, rng):
    text = sfumato.FuzzySystem.load("fuzzy-graded").text
    assert old in text
    detector = sfumato.default_engine().detector("fuzzy", rules=text.replace(old, new))
    assert (detector.plan.distance_table is not None) == has_table
    batch = as_rgb([*ramps(rng, 20), *rng.integers(0, 256, (20, 3, 4))])
    exact = [sfumato.detect(image, detector.as_exported()) for image in batch]
    np.testing.assert_allclose(run_detector(detector, batch), exact, atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        *((name, {}) for name in TYPE2),
        (MONOTONE[0], {"range": 0.2}),
        ("fuzzy-graded", {}),
        ("fuzzy-sobel", {"exact": True}),
        ("fuzzy", {"rules": "fuzzy-sobel", "features": "signed_prewitt_x,signed_prewitt_y"}),
    ],
)
def test_other_rules_keep_their_accuracy_with_no_branch(name, parameters, rng, tmp_path):
    detector = sfumato.default_engine().detector(name, **parameters)
    path = sfumato.export_detector(detector, tmp_path / "e.onnx")
    assert "If" not in [node.op_type for node in onnx.load(path).graph.node]
    images = [*as_rgb(ramps(rng, 20)), *as_rgb([rng.integers(0, top, (40, 50)) for top in (1, 9, 256)])]
    for image, edges in zip(images, sfumato.Predictor(path).detect(images), strict=True):
        np.testing.assert_allclose(edges, sfumato.detect(image, detector.as_exported()), atol=1e-3, rtol=0)
