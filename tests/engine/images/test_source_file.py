"""What write-images keeps of the file that an image came from: its bits, scale, place and no-data value."""

import numpy as np
import pytest
import tifffile

import sfumato
from sfumato.cache.store import Cache
from sfumato.datasets.masks import as_mask

KEYS = (1, 1, 0, 2, 1024, 0, 1, 1, 1025, 0, 1, 1)
PLACE = [
    (33550, "d", 3, (10.0, 20.0, 0.0)),
    (33922, "d", 6, (0, 0, 0, 5000.0, 9000.0, 0)),
    (34735, "H", len(KEYS), KEYS),
    (34737, "s", 0, "WGS 84|"),
]


@pytest.fixture(autouse=True)
def _in_a_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def run(*chain, source="in.tif", output="out.tif", reading=None, tile_pixels=10**9, **writing):
    graph = sfumato.Graph()
    last = graph.add("images", "read-images", path=source, **reading or {})
    for number, (use, parameters) in enumerate(chain):
        last = graph.add(f"s{number}", use, last, **parameters)
    graph.add("save", "write-images", last, path=output, **writing)
    return [failure.cause for failure in graph.run(tile_pixels=tile_pixels, cache=False).failures]


def tags(path="out.tif"):
    with tifffile.TiffFile(path) as tiff:
        return {tag.code: tag.value for tag in tiff.pages.first.tags}


def field(dtype=np.uint16, low=1000, high=3000):
    image = np.full((40, 60), low, dtype)
    image[:, 40:] = high
    return image


def test_labels_keep_their_numbers():
    labels = np.arange(600, dtype=np.uint16).reshape(20, 30)
    sfumato.write_image("in.png", labels)
    for output in "out.png", "out.tif", "out.pgm":
        assert run(source="in.png", output=output) == []
        np.testing.assert_array_equal(sfumato.read_image(output), labels, strict=True)


def test_eight_bits_are_written_when_asked_for_and_for_edge_maps():
    tifffile.imwrite("in.tif", field())
    run(output="asked.png", dtype="uint8")
    run(output="implied.bmp")
    for output in "asked.png", "implied.bmp":
        assert np.unique(sfumato.read_image(output)).tolist() == [62, 187]
    run(("sobel", {}), ("blur", {}), output="edges.png")
    assert sfumato.read_image("edges.png").dtype == np.uint8


def test_floats_are_not_rounded_unasked(rng):
    tifffile.imwrite("in.tif", image := rng.random((9, 9), np.float32))
    assert run() == []
    np.testing.assert_array_equal(tifffile.imread("out.tif"), image)
    assert "write tif, or set dtype" in run(output="out.png")[0]


def test_a_faint_16_bit_edge_map_stays_faint():
    sfumato.write_image("in.png", field(np.uint8, 100, 110))
    for output in "out.png", "out.tif":
        run(("sobel", {}), source="in.png", output=output, dtype="uint16")
        assert sfumato.to_float(sfumato.read_image(output)).max() == pytest.approx(
            40 / 255 / 20**0.5, abs=1e-4
        )


@pytest.mark.parametrize("tile_pixels", [10**9, 500])
def test_an_edge_map_lies_where_its_image_does(tile_pixels):
    tifffile.imwrite("in.tif", field(), resolution=(300, 150), resolutionunit=3, extratags=PLACE)
    assert run(("fuzzy-sobel", {}), tile_pixels=tile_pixels) == []
    for code in 282, 283, 296, 33550, 33922, 34735, 34737:
        assert tags()[code] == tags("in.tif")[code]


def test_from_python_the_file_is_named():
    tifffile.imwrite("in.tif", field(), extratags=PLACE)
    sfumato.write_image("out.tif", sfumato.detect(field()), like="in.tif")
    assert tags()[33922] == PLACE[1][3]


CROP_AND_HALVE = ("crop", {"left": 6, "top": 4, "width": 40, "height": 20}), ("resize", {"scale": 0.5})


def test_scale_and_place_follow_a_crop_and_a_resize():
    tifffile.imwrite("in.tif", field(), resolution=(300, 150), extratags=PLACE)
    run(*CROP_AND_HALVE)
    assert (tags()[282], tags()[283]) == ((150, 1), (75, 1))
    assert tags()[33550] == (20, 40, 0)
    assert tags()[33922] == (0, 0, 0, 5060, 8920, 0)


def test_a_rotated_grid_of_points_follows_too():
    matrix = (0, 10, 0, 5000, 10, 0, 0, 9000, 0, 0, 0, 0, 0, 0, 0, 1)
    tifffile.imwrite(
        "in.tif", field(), extratags=[(34264, "d", 16, matrix), (34735, "H", 12, (*KEYS[:-1], 2))]
    )
    run(*CROP_AND_HALVE)
    # The first new pixel's centre is at column 6.5 and row 4.5 of the old ones.
    assert tags()[34264][:8] == (0, 20, 0, 5045, 20, 0, 0, 9065)


def test_a_microscope_keeps_its_microns():
    tifffile.imwrite("in.tif", field(), imagej=True, resolution=(4, 4), metadata={"unit": "um"})
    run(("blur", {}))
    with tifffile.TiffFile("out.tif") as tiff:
        assert (tiff.imagej_metadata["unit"], tiff.pages.first.resolution) == ("um", (4, 4))
    tifffile.imwrite("in.tif", field(), ome=True, metadata={"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.25})
    run(("blur", {}))
    assert (tags()[282], tags()[283], tags()[296]) == ((20000, 1), (40000, 1), 3)


@pytest.mark.parametrize(
    ("image", "no_data", "reading"),
    [
        (field(), 0, {}),
        (field(), 65535, {}),
        (field(np.uint8, 60, 180), 255, {}),
        (field(np.int16), -32768, {}),
        (field(np.int16), -9999, {"value_range": (0, 4000)}),
        (field(np.float32, 0.25, 0.75), -9999, {}),
        (field(np.float32, 0.25, 0.75), np.nan, {}),
        (field(np.float32), -3.4028234663852886e38, {"value_range": (0, 4000)}),
    ],
)
def test_missing_pixels_are_no_part_of_the_picture(image, no_data, reading):
    missing = np.zeros(image.shape, bool)
    missing[:8], missing[:, :5], missing[20:30, 10:25] = True, True, True
    tifffile.imwrite("whole.tif", image)
    holed = np.where(missing, image.dtype.type(no_data), image)
    tifffile.imwrite("in.tif", holed, extratags=[(42113, "s", 0, str(no_data))])
    np.testing.assert_array_equal(sfumato.missing_pixels(sfumato.read_image("in.tif", **reading)), missing)
    for use in "fuzzy-sobel", "canny", "threshold", "blur", "denoise":
        assert run((use, {}), reading=reading) == []
        run((use, {}), source="whole.tif", output="expected.tif", reading=reading)
        found, expected = sfumato.read_image("out.tif"), sfumato.read_image("expected.tif")
        np.testing.assert_array_equal(found[~missing], expected[~missing])
        if use in ("blur", "denoise"):
            np.testing.assert_array_equal(sfumato.missing_pixels(found), missing)
        else:
            assert found.any()
            assert not found[missing].any()
            assert 42113 not in tags()
    run(*CROP_AND_HALVE, reading=reading)
    np.testing.assert_array_equal(
        sfumato.missing_pixels(sfumato.read_image("out.tif")), missing[5:24:2, 7:46:2]
    )


def test_missing_pixels_are_not_measured():
    image = field()
    image[:, :40] = 65535
    tifffile.imwrite("in.tif", image, extratags=[(42113, "s", 0, "65535")])
    row = sfumato.default_engine().create("step", "metrics").row(sfumato.read_image("in.tif"))
    assert row["mean"] * 65535 == pytest.approx(3000)


def test_the_cache_keeps_levels_and_the_no_data_value(tmp_path):
    tifffile.imwrite("in.tif", field(), extratags=[(281, "H", 1, 16383), (42113, "s", 0, "1000")])
    cache = Cache(tmp_path / "cache")
    cache.save_image(b"key", sfumato.read_image("in.tif"))
    image = cache.load_image(b"key")
    assert sfumato.levels_of(image) == (0, 16383)
    assert sfumato.missing_pixels(image).sum() == 40 * 40


@pytest.mark.parametrize("tile_pixels", [10**9, 500])
def test_signed_numbers_are_written_as_they_were_read(tile_pixels):
    heights = field(np.int16, -400, 1500)
    tifffile.imwrite("in.tif", heights, rowsperstrip=8)
    assert run(("grey", {}), tile_pixels=tile_pixels) == []
    np.testing.assert_array_equal(tifffile.imread("out.tif"), heights, strict=True)
    for use in "blur", "denoise":
        assert run((use, {}), tile_pixels=tile_pixels) == []
        filtered = tifffile.imread("out.tif")
        assert (filtered.dtype, filtered[0, 0], filtered[-1, -1]) == (np.int16, -400, 1500)


def test_signed_numbers_go_into_a_png_unless_they_are_negative():
    tifffile.imwrite("in.tif", field(np.int16))
    sfumato.write_image("out.png", sfumato.read_image("in.tif"))
    np.testing.assert_array_equal(sfumato.read_image("out.png"), field())
    tifffile.imwrite("in.tif", field(np.int16, -1, 1500))
    with pytest.raises(sfumato.InputError, match="negative"):
        sfumato.write_image("out.png", sfumato.read_image("in.tif"))


def test_a_signed_file_keeps_its_no_data_value():
    heights = field(np.int16)
    heights[:4] = -9999
    tifffile.imwrite("in.tif", heights, extratags=[(42113, "s", 0, "-9999")])
    run(("blur", {}))
    assert (tags()[42113], tifffile.imread("out.tif")[0, 0]) == ("-9999", -9999)


def test_signed_labels_keep_their_numbers_as_a_mask():
    tifffile.imwrite("in.tif", np.int16([[-1, 0, 3]]))
    assert as_mask(sfumato.read_image("in.tif")).values.tolist() == [[-1, 0, 3]]


@pytest.mark.parametrize(("dtype", "low"), [(np.uint16, 1000), (np.int16, -1000)])
def test_intensity_is_in_the_files_units(dtype, low):
    tifffile.imwrite("in.tif", np.array([[low, low + 100]], dtype))
    row = sfumato.default_engine().create("step", "metrics").row(sfumato.read_image("in.tif"))
    assert (row["intensity_mean"], row["intensity_std"]) == (low + 50, 50)


def test_a_mask_in_the_shape_of_a_picture_is_not_in_its_units():
    tifffile.imwrite("in.tif", field(np.int16), extratags=[(42113, "s", 0, "-32768")])
    labels = np.zeros_like(sfumato.read_image("in.tif"))
    labels[0, 0] = 7
    sfumato.write_image("out.tif", labels)
    assert np.unique(tifffile.imread("out.tif")).tolist() == [0, 7]
    assert 42113 not in tags()


@pytest.mark.parametrize(("low", "high"), [(0, 255), (100, 2100), (100, 4180), (0, 25500)])
def test_a_sign_bit_that_is_not_used_changes_no_map(low, high):
    tifffile.imwrite("in.tif", field(np.int16, low, high))
    expected = sfumato.detect(field(np.uint16, low, high), "sobel")
    np.testing.assert_array_equal(sfumato.detect(sfumato.read_image("in.tif"), "sobel"), expected)


@pytest.mark.parametrize(("mean", "deviation"), [(0, 3), (100, 2), (2000, 20), (32000, 10)])
def test_a_blank_signed_frame_has_no_edges(rng, mean, deviation):
    tifffile.imwrite("in.tif", rng.normal(mean, deviation, (96, 96)).astype(np.int16))
    assert sfumato.detect(sfumato.read_image("in.tif")).max() < 0.15
