"""Rules on colours, channels and windows must give what scikit-image, SciPy and ``evaluate`` give."""

import colorsys
from itertools import product

import numpy as np
import onnxruntime
import pytest
import skimage.color
import tifffile
from scipy import ndimage
from skimage import data as photographs

import sfumato
from colour_rules import SPACES, coordinates, random_rules
from onnx_runs import run_detector
from sfumato import FuzzySystem, SfumatoError, UsageError
from sfumato.images import with_channels

NOISE = np.random.default_rng(0).integers(0, 256, (20, 50, 3), np.uint8)
PHOTO = np.vstack([photographs.astronaut()[100:300:10, 100:400:6], NOISE, np.repeat(NOISE[:1, :, :1], 3, 2)])
RED, GREEN, BLUE = np.moveaxis(PHOTO / 255, -1, 0)
GREY = sfumato.to_grey(PHOTO) / 255
HUE, SATURATION, VALUE = np.moveaxis(skimage.color.rgb2hsv(PHOTO), -1, 0)
LAB = skimage.color.rgb2lab(PHOTO)
HLS = np.apply_along_axis(lambda rgb: colorsys.rgb_to_hls(*rgb), -1, PHOTO / 255)


def identity(name="v", low=0, high=1, **keys):
    return FuzzySystem.define(
        inputs={name: {"range": [low, high]}},
        outputs={"y": {"range": [low, high], "terms": {"same": f'"{name}"'}}},
        rules=[f'if "{name}" is any then y is same'],
        **keys,
    )


def window(statistic, plane, size):
    return ndimage.generic_filter(plane, statistic, size, mode="nearest")


def in_onnx(detector, image=PHOTO):
    return run_detector(detector, image[np.newaxis])[0]


@pytest.mark.parametrize(
    ("feature", "share"),
    [
        *[("red", RED), ("green", GREEN), ("channel_2", BLUE), ("grey", GREY)],
        *[("hue", HUE), ("saturation", SATURATION), ("value", VALUE)],
        *[("hsl_lightness", HLS[..., 1]), ("hsl_saturation", HLS[..., 2]), ("lightness", LAB[..., 0] / 100)],
        ("mean_7x7", window(np.mean, GREY, 7)),
        ("mean_1x1_of_blue", BLUE),
        ("deviation_11x11_of_red", window(np.std, RED, 11) * 2),
        ("deviation_5x5_of_value", window(np.std, VALUE, 5) * 2),
        ("least_3x3_of_saturation", window(np.min, SATURATION, 3)),
        ("greatest_61x61_of_lightness", ndimage.maximum_filter(LAB[..., 0] / 100, 61, mode="nearest")),
        ("contrast_9x9_of_channel_1", window(np.ptp, GREEN, 9)),
        ("mean_3x3_of_deviation_7x7", window(np.mean, window(np.std, GREY, 7), 3) * 2),
        ("sobel_x_of_saturation", abs(ndimage.sobel(SATURATION, 1, mode="nearest")) / 4),
        ("signed_difference_y_of_red", np.diff(RED, axis=0, append=RED[-1:]) / 2 + 0.5),
    ],
)
def test_features_span_their_input(feature, share):
    detector = sfumato.default_engine().detector(identity(), features=feature, levels=(0, 1))
    np.testing.assert_allclose(sfumato.detect(PHOTO, detector), share, atol=5e-5)
    np.testing.assert_allclose(in_onnx(detector), share, atol=5e-5)
    for image in (PHOTO / 255, PHOTO * np.uint16(257)):  # Their grey is not rounded to 8 bits.
        rounding = 5e-3 if feature.endswith(("grey", "7x7")) else 5e-5
        np.testing.assert_allclose(sfumato.detect(image, detector), share, atol=rounding)


@pytest.mark.parametrize(("low", "high"), [(-128, 127), (-100, 100), (0, 60)])
def test_lab_keeps_its_units_in_any_range(low, high):
    for name, values in (("lab_a", LAB[..., 1]), ("lab_b", LAB[..., 2])):
        found = sfumato.detect(PHOTO, identity(name, low, high)) * (high - low) + low
        np.testing.assert_allclose(found, values.clip(low, high), atol=0.02)


@pytest.mark.parametrize("ends", [(0, 255), (-1, 1), (0, 1)])
def test_other_units_of_lab_are_refused(ends):
    with pytest.raises(UsageError, match="lab_a keeps its own units"):
        sfumato.detect(PHOTO, identity("lab_a", *ends))


@pytest.mark.parametrize(("space", "kind", "seed"), list(product(SPACES, ["mamdani", "sugeno"], [1, 2])))
def test_random_rule_bases_agree_with_evaluate(space, kind, seed):
    system = random_rules(space, kind, seed, smooth=seed == 2)
    expected = system.evaluate(coordinates(PHOTO, space))["match"]
    detector = sfumato.default_engine().detector(system)
    first = sfumato.detect(PHOTO, detector)
    # scikit-image rounds the constants of Lab.
    np.testing.assert_allclose(first, expected, atol=1e-3 if space == "lab" else 1e-4)
    np.testing.assert_array_equal(sfumato.detect(PHOTO[::-1], detector)[::-1], first)  # Now it is remembered.
    assert np.abs(sfumato.detect(PHOTO, detector, dtype="uint8") - 255 * first).max() <= 0.51
    for other in (
        in_onnx(detector),
        sfumato.detect(PHOTO / 255, detector),
        sfumato.detect(PHOTO, system, exact=True),
    ):
        np.testing.assert_allclose(other, first, atol=1e-4)


def test_threads_that_fill_one_memo_agree_with_one():
    image = np.random.default_rng(1).integers(0, 64, (400, 2101, 3), np.uint8) * np.uint8(4)
    system = random_rules("hsv", "sugeno", 7)
    together = sfumato.detect(image, system, threads=2)
    np.testing.assert_array_equal(sfumato.detect(image, system, threads=1), together)
    np.testing.assert_allclose(together, sfumato.detect(image, system, exact=True), atol=1e-5)


def on_hue(term, ends=(0, 360), name="hue", features=None, **keys):
    return FuzzySystem.define(
        inputs={name: {"range": list(ends), "terms": {"red": term}, **keys}},
        outputs={"y": {"range": [0, 1], "default": 0, "defuzzifier": "weighted_sum", "terms": {"one": 1}}},
        rules=[f"if {name} is red then y is one"],
        detector=features and {"features": features},
    )


FROM_RED = np.minimum(HUE, 1 - HUE) * 360
AROUND_RED = np.maximum(1 - FROM_RED / 20, 0)


@pytest.mark.parametrize(
    ("term", "ends", "expected"),
    [
        ("triangle(340, 0, 20)", (0, 360), AROUND_RED),
        ("triangle(340, 360, 20)", (0, 360), AROUND_RED),
        ("triangle(340, 360, 380)", (0, 360), AROUND_RED),
        ("triangle(-20, 0, 20)", (0, 359), AROUND_RED),
        ("triangle(-20, 0, 20)", (-180, 180), AROUND_RED),
        ("triangle(170, 0, 10)", (0, 179), AROUND_RED),
        ("triangle(170, 0, 10)", (0, 180), AROUND_RED),
        ("triangle(17 / 18, 0, 1 / 18)", (0, 1), AROUND_RED),
        ("triangle(-pi / 9, 0, pi / 9)", (0, 6.283), AROUND_RED),
        ("points(340, 0, 0, 1, 20, 0)", (0, 360), AROUND_RED),
        ("max(ramp(20, 0), ramp(340, 360))", (0, 360), AROUND_RED),
        ("trapezoid(330, 350, 10, 30)", (0, 360), np.clip((30 - FROM_RED) / 20, 0, 1)),
        ("rectangle(339.99, 20.01)", (0, 360), FROM_RED <= 20.01),
        ("gaussian(0, 25)", (0, 360), np.exp(-0.5 * (FROM_RED / 25) ** 2)),
        ("ramp(220, 20)", (0, 360), np.clip((220 - HUE * 360) / 200, 0, 1)),
        ("ramp(40, 10)", (0, 360), np.clip((40 - HUE * 360) / 30, 0, 1)),
        ("trapezoid(-1000, -900, 10, 40)", (0, 360), np.clip((40 - HUE * 360) / 30, 0, 1)),
        ("triangle(160, 180, -160)", (-180, 180), np.maximum(1 - abs(HUE * 360 - 180) / 20, 0)),
    ],
)
def test_a_term_of_hue_can_span_red(term, ends, expected):
    detector = sfumato.default_engine().detector(on_hue(term, ends))
    np.testing.assert_allclose(sfumato.detect(PHOTO, detector), expected, atol=1e-4)
    np.testing.assert_allclose(in_onnx(detector), expected, atol=1e-4)


def test_an_input_that_goes_round_does_so_everywhere(tmp_path):
    for system in (
        on_hue("triangle(340, 0, 20)"),
        on_hue("triangle(-20, 0, 20)", name="tint", features=["hue"]),
        on_hue("triangle(340, 0, 20)", name="wind", period=360),
    ):
        system.save(tmp_path / "saved.yaml")
        (name,) = system.input_names
        again = FuzzySystem.load(tmp_path / "saved.yaml")
        np.testing.assert_allclose(
            again.evaluate({name: [350, 5, -10, 725, 180]})["y"], [0.5, 0.75, 0.5, 0.75, 0]
        )
    again.export(tmp_path / "wind.onnx")
    with pytest.raises(SfumatoError, match="goes round"):
        again.save(tmp_path / "wind.fll")


def test_a_name_alone_does_not_change_what_evaluate_gave():
    assert on_hue("triangle(-20, 0, 20)").evaluate(hue=350) == {"y": 0}


def test_a_part_of_the_circle_needs_its_period():
    found = sfumato.detect(PHOTO, on_hue("triangle(40, 60, 80)", (0, 120), period=360))
    np.testing.assert_allclose(found, np.maximum(1 - abs(HUE * 360 - 60) / 20, 0), atol=1e-4)


@pytest.mark.parametrize(
    ("term", "ends", "cause"),
    [
        ("triangle(40, 60, 80)", (0, 120), "not a whole turn"),
        ("triangle(340, 360, 380)", (0, 380), "not a whole turn"),
        ("triangle(340, 0, 20)", (0, 1), "outside the turn|must not fall"),
        ("triangle(200, 240, 280)", (0, 180), "outside the turn from 0 to 180"),
        ("triangle(100, 120, 140)", (0, 1), "outside the turn from 0 to 1"),
        ("triangle(0, 20, 40)", (0, 1), "outside the turn from 0 to 1"),
        ("triangle(0.2, 0.33, 0.45)", (0, 360), "within 0 to 1"),
        ("ramp(340, 20)", (0, 360), "one slope"),
        ("ramp(350, 370)", (0, 360), "one slope"),
        ("triangle(20, 0, 40)", (0, 360), "must not fall"),
    ],
)
def test_hue_in_doubtful_units_is_refused(term, ends, cause):
    with pytest.raises(SfumatoError, match=cause):
        sfumato.detect(PHOTO, on_hue(term, ends))


@pytest.mark.parametrize(
    ("names", "features"),
    [
        ("B R G", "blue red green"),
        ("H S V", "hue saturation value"),
        ("hue saturation brightness", "hue saturation value"),
        ("Hue Saturation Lightness", "hue hsl_saturation hsl_lightness"),
        ("L a b", "lightness lab_a lab_b"),
        ("Saturation deviation_9x9 sobel_magnitude", "saturation deviation_9x9 sobel_magnitude"),
        ("NIR red", "channel_nir red"),
        ("a b", "sobel_x sobel_y"),
    ],
)
def test_inputs_bind_by_name(names, features):
    system = FuzzySystem.define(
        inputs={name: {"range": [0, 100], "terms": {"high": "ramp(0, 100)"}} for name in names.split()},
        outputs={"y": {"range": [0, 1], "defuzzifier": "weighted_sum", "terms": {"one": 1}}},
        rules=[f"if {names.split()[0]} is high then y is one"],
    )
    assert sfumato.default_engine().detector(system).binding.features == tuple(features.split())


BANDS = np.random.default_rng(2).integers(0, 9000, (12, 17, 5), np.uint16)
BAND_NAMES = ["Blue", "Green", "Red", "NIR", "SWIR 1"]


@pytest.mark.parametrize(("name", "place"), [("red", 2), ("nir", 3), ("swir_1", 4), ("channel_1", 1)])
def test_a_channel_in_its_own_numbers(name, place):
    heights = BANDS.astype(np.float32) / 7 - 300
    for pixels, low, high in ((BANDS, 0, 10000), (heights, -500, 1500), (BANDS / np.float32(9000), -1, 1)):
        found = sfumato.detect(with_channels(pixels, BAND_NAMES), identity(name, low, high))
        np.testing.assert_allclose(found * (high - low) + low, pixels[..., place], atol=1e-6 * (high - low))


def test_a_channel_of_an_inputs_name_is_that_input():
    hsv = with_channels(skimage.color.rgb2hsv(PHOTO).astype(np.float32), ["hue", "saturation", "value"])
    np.testing.assert_allclose(sfumato.detect(hsv, on_hue("triangle(340, 0, 20)")), AROUND_RED, atol=1e-4)


def test_a_grey_picture_has_no_colour():
    grey = sfumato.to_grey(PHOTO)
    assert not sfumato.detect(grey, identity("saturation")).any()
    np.testing.assert_array_equal(sfumato.detect(grey, identity("red"), dtype="uint8"), grey)


@pytest.mark.parametrize(
    ("name", "features", "cause"),
    [
        ("thermal", (), "'thermal' is, and the image's channels are Blue, Green, Red, NIR, SWIR 1"),
        ("v", "channel_thermal", "no channel 'thermal'; it has Blue"),
        ("v", "channel_5", "numbered from 0 to 4"),
        ("v", "grey", "takes grey or RGB"),
        ("v", "mean_4x4", "must be odd"),
        ("v", "mean_999x999", "at most 401"),
        ("v", "mean_9x9_of_hue", "hue goes round"),
        ("v", "saturaton", "did you mean 'saturation'"),
    ],
)
def test_a_wrong_channel_is_named(name, features, cause):
    with pytest.raises(SfumatoError, match=cause):
        sfumato.detect(with_channels(BANDS, BAND_NAMES), identity(name), features=features)


def test_adapting_fits_both_ends():
    dull = PHOTO // 4 + np.uint8(100)
    for feature, values in (("red", dull[..., 0] * 1.0), ("lab_b", skimage.color.rgb2lab(dull)[..., 2])):
        detector = sfumato.default_engine().detector(identity(), features=feature, adapt=True)
        expected = (values - values.min()) / np.ptp(values)
        np.testing.assert_allclose(sfumato.detect(dull, detector), expected, atol=2e-4)
        np.testing.assert_allclose(in_onnx(detector, dull), expected, atol=2e-4)
    # The features that older rule files can name keep 0 at the bottom.
    grey = sfumato.to_grey(dull)
    found = sfumato.detect(dull, identity(), features="centre", adapt=True)
    np.testing.assert_allclose(found, grey / grey.max(), atol=1e-4)


@pytest.mark.parametrize("level", [0, 90, 255])
def test_adapting_leaves_a_blank_image_as_it_is(level):
    blank = np.full((3, 4), level, np.uint8)
    assert (sfumato.detect(blank, identity("grey"), adapt=True, dtype="uint8") == level).all()


def test_smoothing_blurs_each_channel():
    detector = sfumato.default_engine().detector(identity("green"), smoothing=1.5)
    expected = ndimage.gaussian_filter(GREEN, 1.5, mode="nearest")
    for image in (PHOTO, PHOTO / 255, PHOTO * np.uint16(257)):
        np.testing.assert_allclose(sfumato.detect(image, detector), expected, atol=8e-3)
    np.testing.assert_allclose(in_onnx(detector), sfumato.detect(PHOTO, detector), atol=1e-4)


def test_explain_tells_the_pixel_of_the_map():
    detector = sfumato.default_engine().detector(random_rules("hsv", "mamdani"))
    explanation = detector.explain(PHOTO, x=7, y=25)
    assert explanation.inference.inputs["hue"] == pytest.approx(HUE[25, 7] * 360, abs=1e-3)
    assert explanation.edge == pytest.approx(sfumato.detect(PHOTO, detector)[25, 7], abs=1e-4)
    assert "saturation: saturation = " in str(explanation)


def test_named_channels_export_with_an_input_of_their_own(tmp_path):
    system = FuzzySystem.define(
        inputs={"nir": {"range": [0, 1], "terms": {"high": "ramp(0.2, 0.6)"}}, "red": {"range": [0, 1]}},
        outputs={"plant": {"range": [0, 1], "default": 0, "terms": {"likely": "1 - red"}}},
        rules=["if nir is high then plant is likely"],
    )
    session = onnxruntime.InferenceSession(sfumato.export_detector(system, tmp_path / "plant.onnx"))
    pixels = BANDS[..., [3, 2]] / np.float32(9000)
    (found,) = session.run(["plant"], {"image": pixels[np.newaxis]})
    np.testing.assert_allclose(found[0], np.where(pixels[..., 0] > 0.2, 1 - pixels[..., 1], 0), atol=1e-5)


def test_a_channel_exports_in_its_own_numbers(tmp_path):
    path = sfumato.export_detector(identity("mean_3x3_of_nir", -500, 10000), tmp_path / "nir.onnx")
    nir = BANDS[..., 3].astype(np.float32)
    (found,) = onnxruntime.InferenceSession(path).run(None, {"image": nir[np.newaxis, ..., np.newaxis]})
    np.testing.assert_allclose(found[0], (window(np.mean, nir, 3) + 500) / 10500, atol=1e-5)


def test_a_plugin_can_add_features_of_channels_and_windows():
    engine = sfumato.Engine()
    features = {
        "warmth": sfumato.Feature(lambda channel: channel("red") - channel(2), signed=True, reads="channels"),
        "peak_nxn": sfumato.Feature(lambda value, over: value - over(np.min, value), reads="window"),
    }
    engine.register(sfumato.Vocabulary(features=features), name="mine")
    for name, share in (("warmth", (RED - BLUE + 1) / 2), ("peak_5x5_of_red", RED - window(np.min, RED, 5))):
        found = engine.detect(PHOTO, identity(), features=name, levels=(0, 1))
        np.testing.assert_allclose(found, share, atol=2e-5)


def test_a_stored_number_falls_on_its_own_side_of_a_corner(tmp_path):
    numbers = np.arange(-1000, 3000, dtype=np.int16).reshape(40, 100)
    tifffile.imwrite(tmp_path / "scan.tif", numbers)
    for corner in (-777, 0, 41, 1234, 2999):
        system = on_hue(f"singleton({corner})", (-1024, 3071), name="grey")
        for image in (sfumato.read_image(tmp_path / "scan.tif"), numbers.astype(np.float32)):
            np.testing.assert_array_equal(sfumato.detect(image, system), numbers == corner)
    explanation = sfumato.default_engine().detector(system).explain(image, x=1, y=0)
    assert "grey: grey = -999 in -1024 to 3071" in str(explanation)
