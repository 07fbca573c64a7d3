"""The preparation steps against SciPy, scikit-image and hand-worked cases."""

import itertools

import cv2
import numpy as np
import PIL.Image
import pytest
import skimage.color
import skimage.data
import skimage.exposure
import skimage.filters
import skimage.morphology
import tifffile
from scipy import ndimage

import sfumato
from sfumato import InputError, apply
from sfumato.images import as_labels, channel_names, pixel_size_of, with_channels, with_pixel_size

PHOTO = skimage.data.astronaut()[100:190, 150:270]


def noise(kind, shape=(23, 37), seed=0):
    values = np.random.default_rng(seed).random(shape)
    image = {
        "uint8": (values * 256).astype(np.uint8),
        "12-bit": (values * 4096).astype(np.uint16),
        "unit": values.astype(np.float32),
        "heights": (values * 3000 - 1000).astype(np.float32),
    }[kind]
    return with_channels(image) if image.ndim == 3 else image


kinds = pytest.mark.parametrize("kind", ["uint8", "12-bit", "unit", "heights"])
shapes = pytest.mark.parametrize("shape", [(23, 37), (9, 300, 2), (1, 1)])


@kinds
@shapes
@pytest.mark.parametrize("radius", [1, 2, 3, 8])
def test_median(kind, shape, radius):
    image = noise(kind, shape)
    expected = ndimage.median_filter(np.asarray(image), 2 * radius + 1, mode="nearest", axes=(0, 1))
    assert np.array_equal(apply(image, "median", radius=radius, threads=2), expected)


@kinds
@shapes
@pytest.mark.parametrize(("shape_name", "radius"), [("disc", 1), ("disc", 5), ("disc", 12), ("square", 3)])
def test_morphology(kind, shape, shape_name, radius):
    image = noise(kind, shape)
    footprint = skimage.morphology.disk(radius) | (shape_name == "square")
    options = {"footprint": footprint.reshape(footprint.shape + (1,) * (len(shape) - 2)), "mode": "nearest"}
    for ours, theirs in {
        "erode": "erosion",
        "dilate": "dilation",
        "open": "opening",
        "close": "closing",
    }.items():
        expected = getattr(ndimage, f"grey_{theirs}")(np.asarray(image), **options)
        assert np.array_equal(
            apply(image, "morphology", operation=ours, radius=radius, shape=shape_name), expected
        )


@kinds
def test_the_background_is_a_top_hat(kind):
    image, options = noise(kind), {"footprint": skimage.morphology.disk(4), "mode": "nearest"}
    assert np.array_equal(
        apply(image, "subtract-background", radius=4), ndimage.white_tophat(image, **options)
    )
    expected = sfumato.levels_of(image).white - ndimage.black_tophat(image, **options)
    assert np.array_equal(apply(image, "subtract-background", radius=4, ground="light"), expected)


@kinds
def test_invert_and_gamma_go_from_black_to_white_in_the_images_numbers(kind):
    image = noise(kind)
    black, white = sfumato.levels_of(image)
    numbers, step = image.astype(float).clip(black, white), 0.6 if image.dtype.kind == "u" else 1e-2
    np.testing.assert_allclose(apply(image, "invert"), black + white - numbers, atol=step)
    expected = black + (white - black) * ((numbers - black) / (white - black)) ** 2
    inside = numbers == image
    np.testing.assert_allclose(apply(image, "gamma", gamma=2)[inside], expected[inside], atol=step)


@kinds
def test_normalise_takes_each_named_channel_alone(kind):
    image = (
        noise(kind, (23, 37, 2)) // np.array([1, 4], np.uint8) if kind != "unit" else noise(kind, (23, 37, 2))
    )
    low, high = np.percentile(np.asarray(image), [2.5, 90], axis=(0, 1))
    expected = ((np.asarray(image) - low) / (high - low)).clip(0, 1)
    np.testing.assert_allclose(apply(image, "normalise", low=2.5, high=90), expected, atol=1e-5)


def test_normalise_keeps_colours_in_proportion_and_a_lone_speck():
    expected = skimage.exposure.rescale_intensity(PHOTO * 1.0, tuple(np.percentile(PHOTO, [1, 99])), (0, 1))
    np.testing.assert_allclose(apply(PHOTO, "normalise"), expected, atol=1e-6)
    speck = np.pad(np.uint8([[90]]), 20, constant_values=7)
    assert np.array_equal(apply(speck, "normalise"), speck == 90)
    assert not apply(np.full((3, 3), 9, np.uint8), "normalise").any()


@pytest.mark.parametrize(("regions", "limit"), [(8, 2), (4, 4), (1, 256)])
def test_clahe_is_opencvs_at_any_depth(regions, limit):
    grey = skimage.data.camera()
    expected = cv2.createCLAHE(limit, (regions, regions)).apply(grey) / 255
    for image in (grey, grey * np.uint16(257), sfumato.to_float(grey)):
        error = abs(sfumato.to_float(apply(image, "clahe", regions=regions, clip_limit=limit)) - expected)
        # OpenCV hands out what it clips in whole counts, and puts its centres half a pixel further on.
        assert error.mean() < 1.5 / 255
        assert error.max() < 6 / 255


def test_clahe_keeps_hues_and_takes_any_size():
    before, after = (skimage.color.rgb2hsv(one) for one in (PHOTO, apply(sfumato.to_float(PHOTO), "clahe")))
    np.testing.assert_allclose(after[..., 1], before[..., 1], atol=1e-4)
    np.testing.assert_allclose(after[..., 2] * 255, apply(PHOTO.max(axis=2), "clahe"), atol=0.51)
    assert apply(np.uint8([[0, 9, 255]]), "clahe", regions=1, clip_limit=256).tolist() == [[85, 170, 255]]
    assert apply(noise("uint8", (3, 1)), "clahe").shape == (3, 1)


def test_flat_field_undoes_a_known_vignette(tmp_path):
    gain = np.add.outer(np.linspace(0.3, 0.6, 23), np.linspace(0.2, 0.9, 37))
    scene = noise("uint8") * 8.0
    for name, pixels in {"flat": 2000 * gain + 100, "dark": np.full(gain.shape, 100)}.items():
        tifffile.imwrite(tmp_path / f"{name}.tif", np.rint(pixels).astype(np.uint16))
    references = {name: tmp_path / f"{name}.tif" for name in ("flat", "dark")}
    seen = np.rint(scene * gain + 100).astype(np.uint16)
    np.testing.assert_allclose(apply(seen, "flat-field", **references), scene * gain.mean(), atol=2.5)
    with pytest.raises(InputError, match=r"that of .*flat.tif is \(23, 37\)"):
        apply(seen[1:], "flat-field", **references)


def test_flat_field_finds_slow_light_by_itself():
    lit = np.tile(np.linspace(60, 200, 300), (20, 1)).astype(np.uint8)
    np.testing.assert_allclose(apply(lit, "flat-field", sigma=10)[:, 40:-40], 130, atol=2)


@pytest.mark.parametrize(
    ("operation", "expected"),
    [
        ("add", [300, 30, 0]),
        ("subtract", [100, -10, 0]),
        ("multiply", [20000, 200, 0]),
        ("divide", [2, 0.5, 0]),
        ("normalised-difference", [1 / 3, -1 / 3, 0]),
        ("difference", [100, 10, 0]),
        ("minimum", [100, 10, 0]),
        ("maximum", [200, 20, 0]),
    ],
)
def test_arithmetic_never_wraps(operation, expected):
    result = apply(np.uint8([[200, 10, 0]]), "arithmetic", np.uint8([[100, 20, 0]]), operation=operation)
    np.testing.assert_allclose(result, [expected], rtol=1e-6)


def test_arithmetic_masks_colour_and_refuses_what_does_not_compare():
    mask = np.uint8(PHOTO[..., 0] > 128)
    assert np.array_equal(apply(PHOTO, "arithmetic", mask, operation="mask"), PHOTO * mask[..., None])
    with pytest.raises(InputError, match="8-bit and the other floats"):
        apply(noise("uint8"), "arithmetic", noise("unit"))
    with pytest.raises(InputError, match="differ in shape"):
        apply(PHOTO, "arithmetic", PHOTO[1:])


@pytest.mark.parametrize("objects", ["light", "dark"])
def test_local_threshold(objects):
    grey, sign = PHOTO[..., 1].copy(), 1 if objects == "light" else -1
    means = skimage.filters.threshold_local(grey * 1.0, 11, "mean", mode="nearest")
    expected = 255 * (sign * (grey - means) > 0.03 * 255)
    for image in (grey, grey * np.uint16(257), sfumato.to_float(grey)):
        assert np.array_equal(
            apply(image, "local-threshold", radius=5, offset=0.03, objects=objects), expected
        )
    assert not apply(np.full((9, 9), 0.3), "local-threshold", offset=0, objects=objects).any()


@pytest.mark.parametrize("white", [1, 255])
def test_fill_holes(white):
    mask = noise("unit") > 0.45
    assert np.array_equal(apply(mask * np.uint8(white), "fill-holes"), 255 * ndimage.binary_fill_holes(mask))
    assert not apply(np.zeros((4, 4), np.uint8), "fill-holes").any()


@pytest.mark.parametrize("space", ["hsv", "lab"])
def test_colour_spaces_are_scikit_images_and_can_be_undone(space):
    converted = apply(PHOTO, "colour-space", to=space)
    expected = getattr(skimage.color, f"rgb2{space}")(PHOTO)
    np.testing.assert_allclose(converted, expected, atol=1e-5 if space == "hsv" else 0.02)
    np.testing.assert_allclose(apply(converted, "colour-space", to="rgb"), PHOTO / 255, atol=2e-3)
    assert np.array_equal(apply(converted, "channel", channel=channel_names(converted)[1]), converted[..., 1])


def test_an_unknown_channel_lists_the_known():
    with pytest.raises(InputError, match="red, green, blue"):
        apply(PHOTO, "channel", channel="DAPI")


@pytest.mark.parametrize("image", [PHOTO, noise("12-bit", (5, 7, 2)), as_labels(noise("uint8"))])
def test_flips_quarter_turns_and_borders_keep_every_value_and_the_pixel_size(image):
    image = with_pixel_size(image, (1, 2, "mm"))
    widths = [(2, 4), (1, 3), (0, 0)][: image.ndim]
    for step, parameters, expected, size in [
        ("flip", {}, image[:, ::-1], (1, 2)),
        ("flip", {"direction": "vertical"}, image[::-1], (1, 2)),
        ("rotate", {"degrees": -90}, np.rot90(image, -1), (2, 1)),
        ("pad", {"sides": [1, 2, 3, 4], "fill": "mirror"}, np.pad(image, widths, "symmetric"), (1, 2)),
    ]:
        result = apply(image, step, **parameters)
        assert np.array_equal(result, expected)
        assert (result.dtype, channel_names(result)) == (image.dtype, channel_names(image))
        assert pixel_size_of(result)[:2] == size


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_any_other_angle_moves_a_spot_anticlockwise(dtype):
    image = np.zeros((41, 61), dtype)
    image[18:23, 48:53] = 200
    turned = apply(image, "rotate", degrees=30)
    down, across = ndimage.center_of_mass(turned) - (np.array(turned.shape) - 1) / 2
    np.testing.assert_allclose([down, across], [-10, 20 * np.cos(np.pi / 6)], atol=0.1)


def run_on(path, step, tile_pixels=10**6, **parameters):
    graph = sfumato.Graph()
    changed = graph.add("step", step, graph.add("images", "read-images", path=path), **parameters)
    graph.add("save", "write-images", changed, path=path.with_name(f"{tile_pixels}.tif"))
    assert graph.run(tile_pixels=tile_pixels, cache=path.with_name(f"cache{tile_pixels}")).ok
    return path.with_name(f"{tile_pixels}.tif")


@pytest.mark.parametrize(
    ("step", "parameters"),
    [
        ("median", {"radius": 2}),
        ("morphology", {"radius": 3}),
        ("subtract-background", {"radius": 5}),
        ("subtract-background", {"radius": 5, "ground": "light"}),
        ("local-threshold", {"radius": 4}),
        ("invert", {}),
        ("gamma", {}),
        ("colour-space", {"to": "lab"}),
    ],
)
@kinds
def test_tiles_change_nothing(tmp_path, step, parameters, kind):
    image = noise(kind, (120, 40))
    image[:60] = image[:60] // 16 if kind != "unit" else image[:60] / 16
    tifffile.imwrite(path := tmp_path / "a.tif", image, rowsperstrip=8)
    whole, tiled = (tifffile.imread(run_on(path, step, size, **parameters)) for size in (10**6, 2000))
    assert np.array_equal(whole, tiled)


def test_missing_pixels_move_with_the_rest_and_count_for_nothing(tmp_path):
    scene = np.float32([[-9999, -9999, 10, 20], [-9999, -9999, 30, 50]])
    tags = [(42113, "s", 0, "-9999"), (33550, "d", 3, (1, 1, 0)), (33922, "d", 6, (0, 0, 0, 500, 900, 0))]
    tifffile.imwrite(path := tmp_path / "a.tif", scene, extratags=tags)
    with tifffile.TiffFile(run_on(path, "flip")) as file:
        np.testing.assert_array_equal(file.asarray(), [[20, 10, np.nan, np.nan], [50, 30, np.nan, np.nan]])
        assert 33922 not in file.pages[0].tags  # A mirrored scene lies nowhere on the map.
    with tifffile.TiffFile(run_on(path, "pad", 10**7, sides=[0, 0, 1, 0], fill="edge")) as file:
        np.testing.assert_array_equal(file.asarray()[0], [np.nan, np.nan, 10, 20, 20])
    normalised = tifffile.imread(run_on(path, "normalise", 10**8, low=0, high=50))
    np.testing.assert_allclose(normalised, [[np.nan, np.nan, 0, 2 / 3], [np.nan, np.nan, 1, 1]], atol=1e-6)


@pytest.mark.parametrize("step", ["subtract-background", "flat-field"])
@pytest.mark.parametrize("dtype", [np.uint16, np.int16, np.float32])
def test_evening_out_the_light_keeps_pixels_missing(tmp_path, step, dtype):
    scene = noise("12-bit").astype(dtype)
    scene[:5, :7] = 9999
    tifffile.imwrite(tmp_path / "scene.tif", scene, extratags=[(42113, "s", 0, "9999")])
    sfumato.write_image(tmp_path / "even.tif", apply(sfumato.read_image(tmp_path / "scene.tif"), step))
    assert np.array_equal(sfumato.missing_pixels(sfumato.read_image(tmp_path / "even.tif")), scene == 9999)


def test_the_background_of_a_signed_file_that_fills_its_bits_becomes_zero(tmp_path):
    scan = (noise("unit") * 60000 - 30000).astype(np.int16)
    tifffile.imwrite(tmp_path / "scan.tif", scan)
    level = apply(sfumato.read_image(tmp_path / "scan.tif"), "subtract-background", radius=2)
    expected = ndimage.white_tophat(scan.astype(int), footprint=skimage.morphology.disk(2), mode="nearest")
    assert np.array_equal(sfumato.stored_numbers(level), expected)


@pytest.mark.parametrize("degrees", [31, -100.5, 179, 224])
@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (7, 1), (23, 300), (14, 9, 3)])
def test_any_other_angle_is_pillows_bilinear_turn(degrees, shape, rng):
    def pillow(plane, method):
        return np.asarray(PIL.Image.fromarray(plane).rotate(degrees, method, expand=True))

    image = rng.integers(1, 256, shape, np.uint8)
    planes = np.moveaxis(np.atleast_3d(image), 2, 0)
    expected = np.dstack([pillow(plane.astype(np.float32), PIL.Image.BILINEAR) for plane in planes])
    for source, unit, error in (image, 1, 0.501), (sfumato.to_float(image), 255, 1e-3):
        turned = np.atleast_3d(apply(source, "rotate", degrees=degrees))
        np.testing.assert_allclose(turned * unit, expected, atol=error)
    labels = planes[0].astype(np.int32)
    turned = apply(sfumato.images.as_labels(labels), "rotate", degrees=degrees)
    assert (turned != pillow(labels, PIL.Image.NEAREST)).mean() < 0.002


def test_the_5x5_median_network_is_right_for_every_window_of_two_values():
    """It is then right for any. Each column is sorted first, so only its sum counts."""
    sums = np.array(list(itertools.product(range(6), repeat=5)))
    image = (np.arange(5)[:, np.newaxis] < sums.ravel()).astype(np.uint8)
    assert np.array_equal(apply(image, "median", radius=2)[2, 2::5], sums.sum(axis=1) > 12)
