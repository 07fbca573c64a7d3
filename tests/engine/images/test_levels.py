"""The container's depth changes no result."""

import json
import pickle
import struct
import zlib

import numpy as np
import pytest
import tifffile
from skimage import data, filters

import sfumato
from sfumato import apply, detect, levels_of, read_image
from sfumato.images.levels import decide_levels

# The factor and the offset with which a camera stores an 8-bit picture.
CAMERAS = [
    (1, 0),
    (1, 100),
    (4, 0),
    (4, 1000),
    (16, 0),
    (16, 100),
    (64, 500),
    (16, 32768),
    (256, 0),
    (257, 0),
]


@pytest.fixture(scope="module")
def picture():
    crop = data.camera()[80:208, 180:340].copy()
    crop[:4, :4], crop[:4, 4:8] = 0, 255
    return crop


def stored(picture, factor=16, offset=100):
    return picture.astype(np.uint16) * np.uint16(factor) + np.uint16(offset)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ((0, 255), (0, 255)),
        ((3, 40), (0, 255)),
        ((100, 355), (100, 355)),
        ((110, 1500), (0, 2047)),
        ((960, 2880), (0, 4095)),
        ((148, 4095), (0, 4095)),
        ((100, 4180), (100, 4195)),
        ((33000, 33900), (33000, 34023)),
        ((65000, 65535), (64512, 65535)),
        ((20000, 45000), (0, 65535)),
        ((257, 2570), (0, 65535)),
    ],
)
def test_the_levels_of_a_step_by_hand(values, expected):
    image = np.full((8, 40), values[0], np.uint16)
    image[:, 20:] = values[1]
    assert levels_of(image) == expected


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        *((name, {}) for name in ("canny", "edge-net", "hfcm", "learned-edges", "sobel", "fuzzy-mg")),
        ("fuzzy-sobel", {"adapt": False}),
        ("fuzzy-sobel", {"smoothing": 2}),
    ],
)
def test_a_detector_finds_the_eight_bit_edges(picture, name, settings):
    expected = detect(picture, name, **settings)
    for factor, offset in CAMERAS:
        found = detect(stored(picture, factor, offset), name, **settings)
        assert np.abs(found - expected).mean() < 0.01, (factor, offset)
        assert found.max() == pytest.approx(expected.max(), abs=0.03)


@pytest.mark.parametrize(
    "name", ["canny", "edge-net", "hfcm", "learned-edges", "sobel", "fuzzy-sobel-monotone"]
)
def test_a_blank_noisy_frame_has_no_edges(rng, name):
    for mean, deviation in (3, 1.5), (100, 2), (100, 10), (1000, 0.3), (2000, 20), (33000, 15), (30000, 50):
        frame = rng.normal(mean, deviation, (96, 96)).clip(0).round().astype(np.uint16)
        assert detect(frame, name).max() < 0.15, (mean, deviation)


def test_a_hot_pixel_does_not_darken_the_picture(picture):
    image = stored(picture, 4, 0)
    image[50, 50], image[70, 20] = 65535, 4095
    assert levels_of(image) == (0, 1023)


def test_levels_do_not_depend_on_the_bands(rng):
    for _ in range(100):
        shape = rng.integers(1, 40, 2)
        ramp = np.linspace(0, 2.0 ** rng.uniform(0, 16), shape[0])[:, np.newaxis]
        noisy = rng.normal(ramp + 2.0 ** rng.uniform(0, 16), 2.0 ** rng.uniform(-2, 9), shape)
        image = noisy.clip(0, 65535).astype(np.uint16)
        black, white = levels_of(image)
        assert 0 <= black <= white - 255 <= 65280
        assert decide_levels(np.array_split(image, min(3, len(image))))[0] == (black, white)


def test_otsu_parts_the_stored_numbers(picture):
    cell = data.cell()
    assert (apply(cell.astype("u2") + 100, "threshold") > 0).mean() == pytest.approx(0.03, abs=0.005)
    for factor, offset in CAMERAS:
        image = stored(picture, factor, offset)
        np.testing.assert_array_equal(
            apply(image, "threshold") > 0, picture > filters.threshold_otsu(picture)
        )
        np.testing.assert_array_equal(apply(image, "threshold", level=0.25) > 0, picture > 63.75)


@pytest.mark.parametrize(("factor", "offset"), [(4, 0), (16, 0), (16, 100), (16, 1000), (64, 0)])
@pytest.mark.parametrize("scene", ["picture", "dim", "blank"])
def test_denoise_removes_hot_pixels_and_keeps_the_units(rng, scene, factor, offset):
    smooth = np.add.outer(np.arange(90), np.arange(120)) * {"picture": 0.8, "dim": 0.2, "blank": 0}[scene]
    clean = (rng.normal(30 + smooth, 0.5) * factor + offset).astype(np.uint16)
    noisy = clean.copy()
    noisy[5::17, 5::13] = 255 * factor + offset
    result = apply(noisy, "denoise")
    assert result.dtype == np.uint16
    assert np.abs(result.astype(int) - clean).max() < 5 * factor


def test_steps_keep_units_and_levels(picture):
    image = stored(picture)
    image[60, 60] = 60000
    np.testing.assert_array_equal(
        apply(image, "crop", width=9, height=9, left=55, top=55), image[55:64, 55:64]
    )
    for step, settings in ("blur", {}), ("resize", {"scale": 0.5}), ("grey", {}), ("gaussian-noise", {}):
        result = apply(image, step, **settings)
        assert result.mean() == pytest.approx(image.mean(), rel=0.01)
        assert levels_of(result) == (100, 4195)
    assert np.std(apply(image, "gaussian-noise", sigma=2)[70:] - image[70:].astype(float)) == pytest.approx(
        32, rel=0.1
    )


def test_a_step_that_knows_nothing_of_levels(picture):
    class Darken(sfumato.ImageStep):
        def apply(self, image):
            return image // 4

    class Invert(sfumato.ImageStep):
        def apply(self, image):
            return ~image

    engine = sfumato.Engine()
    engine.register(Darken, name="darken")
    engine.register(Invert, name="negative")
    assert sfumato.to_uint8(engine.apply(stored(picture, 257, 0), "darken")).max() == 64
    inverted = sfumato.to_uint8(engine.apply(stored(picture), "negative"))
    np.testing.assert_allclose(inverted, 255.0 - picture, atol=1)


def test_pictures_to_look_at_are_not_black(picture):
    image, none = stored(picture), np.zeros_like(picture)
    shown = [
        sfumato.thumbnail(image, 400),
        apply(image, "overlay", none),
        sfumato.images.overlay_classes(image, none),
    ]
    for one in shown:
        np.testing.assert_allclose(sfumato.to_grey(one), picture.astype(int), atol=1)


def test_measurements_are_not_stretched(picture):
    metrics = sfumato.default_engine().create("step", "metrics")
    bright, dim = stored(picture, 16, 0), stored(picture, 4, 0)
    assert metrics.row(bright)["mean"] * 65535 == pytest.approx(bright.mean())
    assert metrics.row(dim)["mean"] * 65535 == pytest.approx(dim.mean())
    assert metrics.row(bright + np.uint16(41), bright)["mae"] == pytest.approx(41 / 4095, rel=1e-4)


def test_a_data_set_has_one_black_and_white(picture):
    bright, dim = stored(picture, 16, 0), stored(picture, 4, 0)
    shared = sfumato.shared_levels(iter([dim, picture, bright]))
    assert shared == (0, 4095)
    assert sfumato.shared_levels([picture]) is None
    assert sfumato.to_uint8(sfumato.with_levels(dim, shared)).max() == 64
    assert levels_of(sfumato.with_levels(stored(picture, 257, 0), shared)) == (0, 65535)


def with_sbit(path, image, bits):
    sfumato.write_image(path, image)
    content, body = path.read_bytes(), b"sBIT" + bytes([bits])
    path.write_bytes(content[:33] + struct.pack(">I5sI", 1, body, zlib.crc32(body)) + content[33:])


STATING = {
    "max.tif": lambda path, image: tifffile.imwrite(path, image, extratags=[(281, "H", 1, 4095)]),
    "bits.ome.tif": lambda path, image: tifffile.imwrite(path, image, metadata={"SignificantBits": 12}),
    "packed.tif": lambda path, image: tifffile.imwrite(path, image, bitspersample=12),
    "sbit.png": lambda path, image: with_sbit(path, image, 12),
    "max.pgm": lambda path, image: path.write_bytes(b"P5 160 128 4095\n" + image.astype(">u2").tobytes()),
}


@pytest.mark.parametrize("name", STATING)
def test_what_the_file_says_comes_first(tmp_path, picture, name):
    dim = stored(picture, 2, 0)
    STATING[name](tmp_path / name, dim)
    image = read_image(tmp_path / name)
    np.testing.assert_array_equal(image, dim)
    for same in image, image[::2, 5:], sfumato.as_image(image.T), pickle.loads(pickle.dumps(image)):
        assert levels_of(same) == (0, 4095)
    assert levels_of(sfumato.with_levels(image, (0, 2047))) == (0, 4095)
    assert detect(image, "sobel").max() == pytest.approx(detect(picture, "sobel").max() / 8, rel=0.01)
    for copy in tmp_path / "copy.png", tmp_path / "copy.tif":
        sfumato.write_image(copy, image)
        assert levels_of(read_image(copy)) == (0, 4095)
    assert levels_of(image * np.uint16(32)) == (0, 16383)
    image *= np.uint16(32)
    assert levels_of(image) == (0, 16383)


def test_a_statement_that_is_untrue_or_empty_is_passed_over(tmp_path, picture):
    for stated in 1023, 4180, 65535:
        tifffile.imwrite(tmp_path / "a.tif", stored(picture), extratags=[(281, "H", 1, stated)])
        assert levels_of(read_image(tmp_path / "a.tif")) == (100, 4195)
    with_sbit(tmp_path / "a.png", stored(picture, 32, 0), 12)
    assert levels_of(read_image(tmp_path / "a.png")) == (0, 65535)


def test_a_given_range_comes_before_all(tmp_path, picture):
    image = stored(picture, 16, 0)
    STATING["max.tif"](tmp_path / "a.tif", image)
    for pinned in sfumato.as_image(image, (0, 65535)), read_image(tmp_path / "a.tif", value_range=(0, 65535)):
        assert levels_of(pinned) == (0, 65535)
    assert detect(image, "sobel", value_range=(0, 65535)).max() < 1 / 16


def test_alpha_is_as_shallow_as_the_colours():
    rgba = np.uint16([[[100, 200, 300, 4095], [100, 200, 300, 0]]])
    assert sfumato.as_image(rgba).tolist() == [[[100, 200, 300], [4095] * 3]]


def test_a_predictor_sees_the_levels_of_its_training(tmp_path, picture):
    import onnx

    sfumato.export_detector("sobel", tmp_path / "own.onnx")
    model = onnx.load(tmp_path / "own.onnx")
    (entry,) = (entry for entry in model.metadata_props if entry.key == "provenance")
    entry.value = json.dumps(json.loads(entry.value) | {"levels": [0, 4095]})
    onnx.save(model, tmp_path / "trained.onnx")
    expected, dim = detect(picture, "sobel"), stored(picture, 4, 0)
    np.testing.assert_allclose(sfumato.Predictor(tmp_path / "own.onnx").detect(dim)[0], expected, atol=0.01)
    for found in (
        sfumato.Predictor(tmp_path / "trained.onnx").detect(dim)[0],
        detect(dim, tmp_path / "trained.onnx"),
    ):
        np.testing.assert_allclose(found, expected / 4, atol=0.01)


def test_a_batch_of_faint_maps_is_not_stretched(picture):
    batch = stored(picture)[np.newaxis, ..., np.newaxis]
    np.testing.assert_allclose(sfumato.to_float(batch), batch / 65535, atol=1e-7)


def test_hot_pixels_far_beyond_white_do_not_sway_otsu():
    cell = data.cell()
    hot = stored(cell, 16, 0)
    hot[::60, ::60] = 65535
    assert (apply(hot, "threshold") != apply(cell, "threshold")).mean() < 0.001
