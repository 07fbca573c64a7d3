"""A user's rule base over pixels must give what ``evaluate`` gives on features that SciPy computed."""

import numpy as np
import pytest
from scipy import ndimage
from skimage import data as photographs

import sfumato
from onnx_runs import run_detector
from sfumato import FuzzySystem, UsageError

IMAGE = np.ascontiguousarray(photographs.camera()[90:130, 220:270])
GREY = IMAGE.astype(float)


def shifted(down, right):
    return ndimage.shift(GREY, (-down, -right), order=0, mode="nearest")


SOBEL_X, SOBEL_Y = (ndimage.sobel(GREY, axis, mode="nearest") for axis in (1, 0))


def two_inputs(low=0, shape="triangle", **output):
    terms = {
        "triangle": {"small": f"triangle({low / 2 - 1}, 0, 60)", "large": "ramp(10, 200)"},
        "rectangle": {"small": "rectangle(-20.1, 20.1)", "large": "rectangle(50.1, 999)"},
    }[shape]
    return FuzzySystem.define(
        inputs={name: {"range": [low, 255], "terms": terms} for name in ("p", "q")},
        outputs={
            "y": {"range": [0, 1], "terms": {"dark": "ramp(0.6, 0)", "bright": "ramp(0.3, 1)"}, **output}
        },
        rules=[
            "if p is small and q is small then y is dark",
            "if p is large or q is very large then y is bright",
        ],
    )


def expected_edges(system, p, q):
    flat, peak = system.evaluate(p=[0, 255], q=0)["y"]
    return np.nan_to_num(np.clip((system.evaluate(p=p, q=q)["y"] - flat) / (peak - flat), 0, 1))


@pytest.mark.parametrize("shape", ["triangle", "rectangle"])
@pytest.mark.parametrize("low", [0, -255])
@pytest.mark.parametrize("options", [{}, {"range": 0.3}, {"adapt": True}])
def test_two_gradients_on_every_route(shape, low, options):
    system = two_inputs(low, shape)
    features = [gradient if low else abs(gradient) for gradient in (SOBEL_X, SOBEL_Y)]
    highs = [abs(f).max() if "adapt" in options else 1020 * options.get("range", 1) for f in features]
    expected = expected_edges(
        system, *(np.clip(f / high, -1, 1) * 255 for f, high in zip(features, highs, strict=True))
    )
    for image in (IMAGE, IMAGE / 255):
        assert np.abs(sfumato.detect(image, system, **options) - expected).max() <= 1e-3
        assert np.abs(sfumato.detect(image, system, dtype="uint8", **options) - 255 * expected).max() <= 1
    detector = sfumato.default_engine().detector(system, **options)
    assert np.abs(run_detector(detector, np.dstack([IMAGE] * 3)[None])[0] - expected).max() <= 1e-4


def test_a_steep_system_that_adapts_is_the_same_on_any_threads():
    image, system = np.tile(photographs.camera(), (2, 2)), two_inputs(shape="rectangle")
    one, two = (sfumato.detect(image, system, adapt=True, threads=threads) for threads in (1, 2))
    assert np.array_equal(one, two)
    assert np.abs(one - sfumato.detect(image, system, adapt=True, exact=True)).max() < 1e-4


@pytest.mark.parametrize(
    ("feature", "share"),
    [
        ("north_east", shifted(-1, 1) / 255),
        ("south_west_difference", abs(shifted(1, -1) - GREY) / 255),
        ("signed_difference_x", (shifted(0, 1) - GREY) / 510 + 0.5),
        ("sobel-magnitude", np.hypot(SOBEL_X, SOBEL_Y) / 1020),
        ("laplacian", abs(ndimage.laplace(GREY, mode="nearest")) / 255),
        ("mean_5x5", ndimage.uniform_filter(GREY, 5, mode="nearest") / 255),
        ("deviation", ndimage.generic_filter(GREY, np.std, 3, mode="nearest") / 127.5),
        ("contrast", ndimage.morphological_gradient(GREY, 3, mode="nearest") / 255),
    ],
)
def test_features_span_their_input(feature, share):
    identity = FuzzySystem.define(
        inputs={"v": {"range": [2, 4]}},
        outputs={"y": {"terms": {"same": "v"}}},
        rules=["if v is any then y is same"],
    )
    edges = sfumato.detect(IMAGE, identity, features=feature, levels=(2, 4))
    np.testing.assert_allclose(edges, np.minimum(share, 1), atol=1e-5)


def test_morphological_inputs_may_have_terms_of_their_own():
    text = sfumato.FuzzySystem.load("fuzzy-mg").text.replace("gaussian(low, high / 4)", "gaussian(0, 0.2)", 1)
    detector = sfumato.default_engine().detector("fuzzy", rules=text)
    edges = sfumato.detect(IMAGE, detector)
    assert 0 < np.abs(edges - sfumato.detect(IMAGE, detector, exact=True)).max() <= 1e-3
    assert np.abs(edges - sfumato.detect(IMAGE, "fuzzy-mg")).max() > 0.01


@pytest.mark.parametrize("kind", ["sobel", "prewitt", "mg"])
def test_type_2_detectors(kind):
    name = f"fuzzy-{kind}-type2"
    published, uncertain = sfumato.detect(IMAGE, f"fuzzy-{kind}", exact=True), sfumato.detect(IMAGE, name)
    for reduction in ("nie-tan", "karnik-mendel"):
        assert (
            np.abs(sfumato.detect(IMAGE, name, fou=0, reduction=reduction, exact=True) - published).max()
            < 1e-4
        )
    assert np.abs(uncertain - sfumato.detect(IMAGE, name, exact=True)).max() <= 1e-3
    assert 0.01 < np.abs(uncertain - published).max() < 0.3


@pytest.mark.parametrize("file", ["edgeDetection.fis", "horizontal.fis"])
def test_public_edge_detectors_find_a_step(data, file):
    step = np.repeat([[0], [255]], 4, axis=0).repeat(6, axis=1).astype(np.uint8)
    edges = sfumato.detect(step, data / "fuzzy-systems/edge-detection" / file)
    assert edges[3:5].min(axis=1).max() > 0.9
    assert edges[[0, 1, 6, 7]].max() < 0.05


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"features": "sobel_x"}, r"a feature for each of its inputs \(p, q\), but has 1"),
        ({"features": "sobel_x,sobl_y"}, "did you mean 'sobel_y'"),
        ({"output": "z"}, "unknown output 'z'"),
        ({"levels": "1,1"}, "two different numbers"),
    ],
)
def test_a_wrong_binding_is_named(parameters, message):
    with pytest.raises(UsageError, match=message):
        sfumato.detect(IMAGE, two_inputs(), **parameters)


LEVELS = np.arange(256, dtype=np.uint8)[None]


def on_brightness(top, dark, light):
    return FuzzySystem.define(
        inputs={"v": {"range": [0, top], "terms": {"dark": dark, "light": light}}},
        outputs={"y": {"range": [0, 1], "terms": {"half": 0.5, "one": 1}}},
        rules=["if v is dark then y is half", "if v is light then y is one"],
    )


def assert_agrees_with_evaluate(system, top):
    expected = system.evaluate(v=LEVELS * (1.0 * top) / 255)["y"]
    detector = sfumato.default_engine().detector(system, features="centre")
    for image in (LEVELS, LEVELS / 255, LEVELS * np.uint16(257)):
        np.testing.assert_allclose(sfumato.detect(image, detector), expected, atol=1e-4)
    np.testing.assert_allclose(run_detector(detector, np.dstack([LEVELS] * 3)[None])[0], expected, atol=1e-4)


@pytest.mark.parametrize("top", [255, 1])
@pytest.mark.parametrize("level", [3, 51, 127, 200])
def test_a_grey_level_falls_on_its_own_side_of_a_threshold(top, level):
    last, first = level * top / 255, (level + 1) * top / 255
    assert_agrees_with_evaluate(
        on_brightness(top, f"rectangle(0, {last})", f"rectangle({first}, {top})"), top
    )


def test_rules_too_weak_for_float32_still_decide():
    assert_agrees_with_evaluate(on_brightness(255, "gaussian(0, 8)", "gaussian(255, 8)"), 255)


def with_inputs(*names):
    return FuzzySystem.define(
        inputs={name: {"range": [0, 1], "terms": {"high": "ramp(0, 1)"}} for name in names},
        outputs={"out": {"range": [0, 2], "terms": {"level": " + ".join(names)}}},
        rules=[f"if {names[0]} is any then out is level"],
    )


@pytest.mark.parametrize("names", [["depth"], ["red", "heat"], ["dy", "dx"], ["in1", "depth"]])
def test_a_name_that_claims_another_meaning_gets_no_default_feature(names):
    with pytest.raises(UsageError, match=r"(?s)nothing says which pixel feature.*--set features="):
        sfumato.detect(IMAGE, with_inputs(*names))
    assert sfumato.detect(IMAGE, with_inputs(*names), features=["contrast"] * len(names)).any()


@pytest.mark.parametrize("names", [["Ix", "Iy"], ["input1", "input2"], ["x_gradient", "y_gradient"]])
def test_the_default_features_are_printed(names, capsys):
    edges = sfumato.detect(IMAGE, system := with_inputs(*names))
    assert f"{names[0]} is sobel_x, {names[1]} is sobel_y" in capsys.readouterr().err
    np.testing.assert_array_equal(edges, sfumato.detect(IMAGE, system, features="sobel_x,sobel_y"))
