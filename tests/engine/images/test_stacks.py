"""Files of several channels, times and depths. tifffile and NumPy write the inputs, and read the outputs."""

import json
from pathlib import Path

import numpy as np
import pytest
import tifffile
from click.testing import CliRunner

import sfumato
from sfumato import Images, InputError, UsageError, read_image
from sfumato.cli import main
from sfumato.images import channel_names, pixel_size_of, with_channels, with_pixel_size

CELLS = np.random.default_rng(0).integers(0, 4000, (2, 3, 2, 24, 20), np.uint16)
"""Time, depth, channel, row and column."""
BANDS = np.random.default_rng(1).normal(0.4, 0.5, (24, 20, 5)).astype(np.float32)
NAMES = ("DAPI", "GFP")


@pytest.fixture(autouse=True)
def _in_a_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sfumato.images.codecs.tiff_samples._BAND_PIXELS", 100)
    monkeypatch.setattr("sfumato.images.codecs.npy._BAND_PIXELS", 100)


def ome(path="cells.tif", axes="TZCYX", pixels=CELLS, **options):
    sizes = {"PhysicalSizeX": 0.325, "PhysicalSizeY": 0.65, "PhysicalSizeZ": 2.0}
    metadata = {"axes": axes, "Channel": {"Name": list(NAMES)}, **sizes}
    order = ["TZCYX".index(axis) for axis in axes] if pixels is CELLS else range(pixels.ndim)
    tifffile.imwrite(path, pixels.transpose(order), ome=True, metadata=metadata, **options)


def imagej(path="cells.tif"):
    metadata = {"axes": "TZCYX", "Labels": list(NAMES) * 6, "unit": "micron", "spacing": 2.0}
    tifffile.imwrite(path, CELLS, imagej=True, resolution=(1 / 0.325, 1 / 0.65), metadata=metadata)


def run(reading, *chain, tile_pixels=10**9, cache=False, **writing):
    graph = sfumato.Graph()
    last = graph.add("images", "read-images", **reading)
    for use in chain:
        last = graph.add(use, use, last)
    if writing:
        graph.add("save", "write-images", last, **writing)
    return graph.run(tile_pixels=tile_pixels, cache=cache, report=False)


@pytest.mark.parametrize("write", [ome, imagej, lambda: ome(axes="CZTYX")])
def test_each_time_and_depth_is_an_image_with_all_its_channels(write):
    write()
    images = Images.find("cells.tif")
    assert len(images) == 6
    for file, image in images:
        at = dict(file.columns)
        np.testing.assert_array_equal(image, np.moveaxis(CELLS[at["time"], at["depth"]], 0, 2))
        assert channel_names(image) == NAMES
        assert pixel_size_of(image) == (pytest.approx(0.325), pytest.approx(0.65), "µm")


def test_tables_have_the_time_and_the_depth():
    ome()
    table = run({"path": "cells.tif", "channel": "GFP"}, "metrics").table("metrics")
    assert (table["time"], table["depth"]) == ([0, 0, 0, 1, 1, 1], [0, 1, 2] * 2)
    assert table["intensity_mean"] == pytest.approx(CELLS[:, :, 1].mean(axis=(2, 3)).ravel())


def test_channels_by_name_and_number():
    ome(axes="CYX", pixels=CELLS[0, 0])
    for choice in ("GFP", "gfp", 1, "1", [1]):
        np.testing.assert_array_equal(read_image("cells.tif", channel=choice), CELLS[0, 0, 1], strict=True)
    assert channel_names(read_image("cells.tif", channel=[1, "DAPI"])) == ("GFP", "DAPI")
    with pytest.raises(InputError, match=r"cells\.tif: there is no channel 'RFP'; it has DAPI, GFP"):
        read_image("cells.tif", channel="RFP")


def test_two_choices_from_one_file_are_two_images():
    ome(axes="CYX", pixels=CELLS[0, 0])
    first, second = (Images.find("cells.tif", channel=name) for name in NAMES)
    ((_, both),) = first.map(lambda *planes: np.stack(planes), second)
    np.testing.assert_array_equal(both, CELLS[0, 0])


BAND_WRITERS = {
    "interleaved": lambda a: tifffile.imwrite("a.tif", a, photometric=1, planarconfig=1, rowsperstrip=4),
    "planar": lambda a: tifffile.imwrite(
        "a.tif", np.moveaxis(a, 2, 0), photometric=1, planarconfig=2, compression="lzw", tile=(16, 16)
    ),
    "ome": lambda a: tifffile.imwrite("a.tif", np.moveaxis(a, 2, 0), ome=True, metadata={"axes": "CYX"}),
    "sideways": lambda a: tifffile.imwrite("a.tif", a, photometric=1, metadata={"axes": "YXC"}),
    "npy": lambda a: np.save("a.npy", np.asfortranarray(a)),
}


@pytest.mark.parametrize("tile_pixels", [10**9, 100])
@pytest.mark.parametrize("count", [2, 4, 5])
@pytest.mark.parametrize("dtype", [np.float32, np.int16, np.uint8])
@pytest.mark.parametrize("kind", BAND_WRITERS)
def test_bands_keep_their_numbers_in_and_out(kind, dtype, count, tile_pixels):
    bands = (BANDS[..., :count] * 100).astype(np.int16).astype(dtype)
    BAND_WRITERS[kind](bands)
    path = "a.npy" if kind == "npy" else "a.tif"
    np.testing.assert_array_equal(sfumato.stored_numbers(read_image(path)), bands, strict=True)
    assert run({"path": path, "channel": [1, 0]}, path="out.tif", tile_pixels=tile_pixels).failures == []
    np.testing.assert_array_equal(tifffile.imread("out.tif"), bands[..., [1, 0]], strict=True)
    assert channel_names(read_image("out.tif")) == ("1", "0")


def test_a_large_file_of_channels_is_never_decoded_whole(monkeypatch):
    from sfumato.images.codecs import tiff

    ome(axes="ZCYX", pixels=CELLS[0], rowsperstrip=5)
    heights, decode = [], tiff.stored_samples
    monkeypatch.setattr(tiff, "stored_samples", lambda page: heights.append(page.imagelength) or decode(page))
    assert run({"path": "cells.tif", "project": "max"}, path="out.tif", tile_pixels=100).ok
    assert max(heights) == 5
    np.testing.assert_array_equal(tifffile.imread("out.tif"), np.moveaxis(CELLS[0].max(axis=0), 0, 2))


def test_a_fourth_band_that_is_called_alpha_can_be_chosen():
    tifffile.imwrite("a.tif", BANDS[..., :4], photometric="rgb")
    with pytest.raises(InputError, match="choose the channels 0,1,2,3"):
        read_image("a.tif")
    np.testing.assert_array_equal(read_image("a.tif", channel=[0, 1, 2, 3]), BANDS[..., :4])


def test_gdal_names_bands_and_gives_the_pixel_size():
    item = '<Item name="DESCRIPTION" sample="4" role="description">NIR &amp; co</Item>'
    names = f"<GDALMetadata>{item}</GDALMetadata>"
    keys = (1, 1, 0, 1, 3076, 0, 1, 9001)
    tags = [(42112, "s", 0, names), (33550, "d", 3, (10, 20, 0)), (34735, "H", 8, keys)]
    tifffile.imwrite("a.tif", BANDS, photometric=1, planarconfig=1, extratags=tags)
    band = read_image("a.tif", channel="NIR & co")
    np.testing.assert_array_equal(band, BANDS[..., 4])
    assert pixel_size_of(band) == (10, 20, "m")


@pytest.mark.parametrize("unit", ["nm", "µm", "m", "inch", "arcsec"])
def test_names_and_pixel_size_are_written(unit):
    image = with_pixel_size(with_channels(BANDS[..., :3], ["<a>", 'é"', "c"]), (0.325, 12.5, unit))
    sfumato.write_image("a.tif", image)
    assert channel_names(read_image("a.tif")) == ("<a>", 'é"', "c")
    assert pixel_size_of(read_image("a.tif")) == (0.325, 12.5, unit)
    with pytest.raises(InputError, match="only TIFF holds the channels"):
        sfumato.write_image("a.png", sfumato.to_uint8(image))


def test_a_name_can_ask_for_ome():
    sfumato.write_image("a.ome.tif", with_channels(BANDS[..., :2], NAMES))
    with tifffile.TiffFile("a.ome.tif") as tiff:
        assert (tiff.is_ome, tiff.series[0].axes) == (True, "CYX")
    np.testing.assert_array_equal(read_image("a.ome.tif", channel="GFP"), BANDS[..., 1])


def test_colour_pictures_are_pages_even_on_an_axis_of_channels():
    tifffile.imwrite("a.tif", pages := np.full((3, 8, 9, 3), (1, 2, 3), np.uint8), imagej=True)
    images = [image for _, image in Images.find("a.tif")]
    np.testing.assert_array_equal(images, pages)
    assert channel_names(images[0]) == ("red", "green", "blue")


@pytest.mark.parametrize("no_data", [np.nan, -9999])
def test_a_gap_in_one_band_is_missing_and_costs_the_others_nothing(no_data):
    bands = BANDS.copy()
    bands[3, 4, 1] = no_data
    tifffile.imwrite("a.tif", bands, photometric=1, planarconfig=1, extratags=[(42113, "s", 0, str(no_data))])
    assert np.argwhere(sfumato.missing_pixels(read_image("a.tif"))).tolist() == [[3, 4]]
    assert sfumato.missing_pixels(read_image("a.tif", channel=0)) is None
    assert run({"path": "a.tif"}, path="out.tif").ok
    bands[3, 4, 1] = np.nan
    np.testing.assert_array_equal(tifffile.imread("out.tif"), bands)


def test_the_frames_of_a_video_have_times_and_can_be_projected():
    frames = np.multiply.outer([40, 200, 90], np.ones((16, 16))).astype(np.uint8)
    tifffile.imwrite("frames.tif", frames, photometric=1)
    assert run({"path": "frames.tif"}, path="clip.mp4", frame_rate=4).failures == []
    assert run({"path": "clip.mp4"}, "metrics").table("metrics")["time"] == [0, 0.25, 0.5]
    np.testing.assert_allclose(Images.find("clip.mp4", project="mean", over="time")[0], 110, atol=2)


def test_a_screens_resolution_is_no_pixel_size():
    tifffile.imwrite("a.tif", CELLS[0, 0, 0], resolution=(72, 72), resolutionunit="inch")
    assert pixel_size_of(read_image("a.tif")) is None


def test_arrays_that_are_no_images_are_passed_over_or_refused():
    np.save("classes.npy", np.arange(5))
    np.save("objects.npy", np.array([[{}]]), allow_pickle=True)
    np.save("first.npy", np.zeros((2, 30, 30), np.uint8))
    np.save("frames.npy", CELLS[0, :, 0, :, :, np.newaxis])
    images = Images.find(".")
    assert (len(images), images.source.strays) == (3, 2)
    (failure,) = images.source.failures
    assert "np.moveaxis" in failure.cause
    np.testing.assert_array_equal(images[2], CELLS[0, 2, 0])


@pytest.mark.parametrize("method", ["max", "mean"])
@pytest.mark.parametrize(("over", "axis", "left"), [(None, 1, "time"), ("time", 0, "depth")])
def test_projections(method, over, axis, left):
    imagej()
    images = Images.find("cells.tif", project=method, over=over)
    expected = np.moveaxis(getattr(CELLS, method)(axis=axis), 1, 3)
    np.testing.assert_allclose([image for _, image in images], expected, rtol=1e-6)
    assert [file.columns for file in images.files] == [((left, n),) for n in range(len(expected))]
    assert channel_names(images[0]) == NAMES


def test_a_projection_leaves_out_missing_pixels_and_keeps_the_sign():
    planes = np.int16([[[-5, -99, -99]], [[-2, 8, -99]]])
    tifffile.imwrite("a.tif", planes, photometric=1, extratags=[(42113, "s", 0, "-99")], metadata=None)
    for method, expected in ("max", [-2, 8]), ("mean", [-3.5, 8]):
        image = Images.find("a.tif", project=method)[0]
        assert sfumato.stored_numbers(image)[0, :2].tolist() == expected
        assert sfumato.missing_pixels(image).tolist() == [[False, False, True]]


def test_time_is_projected_only_when_named():
    ome(axes="TCYX", pixels=CELLS[:, 0])
    assert "--over time" in Images.find("cells.tif", project="max").source.failures[0].cause
    with pytest.raises(UsageError, match="give project"):
        Images.find("cells.tif", over="time")


@pytest.mark.parametrize("write", [ome, imagej])
def test_planes_go_back_into_a_stack(write):
    write()
    assert run({"path": "cells.tif"}, path="out", stack=True).failures == []
    with tifffile.TiffFile("out/cells.tif") as tiff:
        assert tiff.series[0].axes == "TZCYX"
        np.testing.assert_array_equal(tiff.asarray(), CELLS, strict=True)
        pixels = tifffile.xml2dict(tiff.ome_metadata)["OME"]["Image"]["Pixels"]
    assert [pixels[f"PhysicalSize{axis}"] for axis in "XYZ"] == pytest.approx([0.325, 0.65, 2])
    assert tuple(channel["Name"] for channel in pixels["Channel"]) == NAMES


def test_a_stack_of_results_and_one_of_colour_pages():
    ome()
    assert run({"path": "cells.tif", "channel": 0, "project": "max"}, "sobel", path="e.tif", stack=True).ok
    expected = [sfumato.detect(plane, "sobel", dtype="uint8") for plane in CELLS[:, :, 0].max(axis=1)]
    np.testing.assert_array_equal(tifffile.imread("e.tif"), expected)
    tifffile.imwrite("rgb.tif", pages := np.random.default_rng(0).integers(0, 256, (5, 8, 9, 3), np.uint8))
    assert run({"path": "rgb.tif"}, path="again.tif", stack=True).failures == []
    np.testing.assert_array_equal([image for _, image in Images.find("again.tif")], pages)


def test_the_series_of_a_file_stay_apart():
    with tifffile.TiffWriter("a.tif", ome=True) as tiff:
        tiff.write(CELLS[0], metadata={"axes": "ZCYX"})
        tiff.write(CELLS[1, :, 0, :9], metadata={"axes": "ZYX"})
    assert run({"path": "a.tif", "project": "max"}, path="out.tif", stack=True).failures == []
    np.testing.assert_array_equal(tifffile.imread("out.tif", series=0), CELLS[0].max(axis=0))
    np.testing.assert_array_equal(tifffile.imread("out.tif", series=1), CELLS[1, :, 0, :9].max(axis=0))


def write_wells(name="in/{well}_s1_w{channel}.tif"):
    for well, planes in zip(("A1", "B1"), CELLS[0], strict=False):
        for channel, plane in zip((2, 10), planes, strict=True):
            sfumato.write_image(name.format(well=well, channel=channel), plane)


@pytest.mark.parametrize("tile_pixels", [10**9, 100])
@pytest.mark.parametrize(
    ("name", "pattern", "stem"),
    [
        ("in/{well}_s1_w{channel}.tif", "*_w{channel}.TIF", "B1_s1"),
        ("in/{channel}/{well}.png", "{channel}/*.png", "B1"),
    ],
)
def test_files_are_joined_by_a_pattern(name, pattern, stem, tile_pixels):
    write_wells(name)
    assert (
        run({"path": "in", "join": pattern}, path="out", format="tif", tile_pixels=tile_pixels).failures == []
    )
    np.testing.assert_array_equal(tifffile.imread(f"out/{stem}.tif"), np.moveaxis(CELLS[0, 1], 0, 2))
    assert channel_names(read_image(f"out/{stem}.tif")) == ("2", "10")


def test_a_change_to_any_file_of_a_set_is_noticed(tmp_path):
    write_wells()
    options = {"path": "out", "format": "tif", "cache": tmp_path / "cache"}
    run({"path": "in", "join": "*_w{channel}.tif"}, **options)
    sfumato.write_image("in/A1_s1_w10.tif", CELLS[1, 2, 1])
    assert run({"path": "in", "join": "*_w{channel}.tif"}, **options).failures == []
    np.testing.assert_array_equal(tifffile.imread("out/A1_s1.tif")[..., 1], CELLS[1, 2, 1])


def test_sets_that_do_not_fit_are_named():
    write_wells()
    sfumato.write_image("in/A1_s1_w10.tif", CELLS[0, 0, 0, :7])
    Path("in/B1_s1_w2.tif").unlink()
    causes = " ".join(map(str, run({"path": "in", "join": "*_w{channel}.tif"}, path="out").failures))
    assert "B1_s1_w10.tif: it has no partner for the channel 2" in causes
    assert "A1_s1_w2.tif is 20x24, but" in causes
    assert "A1_s1_w10.tif is 20x7" in causes
    with pytest.raises(InputError, match="no channel 'DAPI'; it has 2, 10"):
        Images.find("in", join="*_w{channel}.tif", channel="DAPI")
    with pytest.raises(UsageError, match="join needs"):
        Images.find("in", join="*.tif")


def test_the_command_line():
    ome()
    edges = ["edges", "cells.tif", "-o", "out", "--detector", "sobel", "--json"]
    refused = CliRunner().invoke(main, edges)
    assert refused.exit_code == 1
    assert "--channel DAPI" in refused.stderr
    result = CliRunner().invoke(main, [*edges, "--channel", "GFP", "--project", "max"])
    written = json.loads(result.stdout)["written"]
    assert [item["time"] for item in written] == [0, 1]
    expected = sfumato.detect(CELLS[1, :, 1].max(axis=0), "sobel", dtype="uint8")
    np.testing.assert_array_equal(read_image(written[1]["output"]), expected)


def test_a_pixel_of_one_plane_is_explained():
    ome()
    Path("rules.yaml").write_text(
        "inputs: {gfp: {range: [0, 4095], terms: {high: 'ramp(0, 4095)'}}}\n"
        "outputs: {lit: {defuzzifier: weighted_sum, terms: {fully: 1}}}\n"
        "rules: [if gfp is high then lit is fully]\n"
    )
    command = "fuzzy explain rules.yaml cells.tif --pixel 3 7 --page 4 --json"
    explanation = json.loads(CliRunner().invoke(main, command).stdout)
    assert explanation["features"]["gfp"]["value"] == CELLS[1, 1, 1, 7, 3]


def subtracted(first, second, **options):
    graph = sfumato.Graph()
    readers = graph.add("first", "read-images", **first), graph.add("second", "read-images", **second)
    graph.add("save", "write-images", graph.add("less", "arithmetic", *readers), path="out", format="tif")
    return graph.run(report=False, **options)


def test_a_plane_is_never_paired_with_that_of_another_time_or_depth():
    ome()
    Path("other").mkdir()
    ome("other/cells.tif", pixels=CELLS.reshape(3, 2, *CELLS.shape[2:]))
    stack, projected = {"path": "cells.tif"}, {"path": "cells.tif", "project": "mean"}
    for pair in (stack, projected), (projected, stack), (projected, projected | {"over": "time"}):
        done = subtracted(*pair)
        assert not done.written("save")
        assert "project both or neither" in done.failures[0].cause
    assert len(subtracted(projected, projected | {"project": "max"}).written("save")) == 2
    shared = [dict(one.image.columns) for one in subtracted(stack, {"path": "other"}).written("save")]
    assert shared == [{"time": 0, "depth": 0}, {"time": 0, "depth": 1}]


@pytest.mark.parametrize("tile_pixels", [100, 10**9])
def test_inputs_of_two_sizes_are_both_named(tile_pixels):
    for folder, rows in ("first", 24), ("second", 9):
        sfumato.write_image(f"{folder}/a.tif", CELLS[0, 0, 0, :rows])
    (failure,) = subtracted({"path": "first"}, {"path": "second"}, tile_pixels=tile_pixels).failures
    assert all(str(Path(folder, "a.tif")) in str(failure) for folder in ("first", "second"))


def test_an_output_that_is_named_as_ome_is_a_stack():
    ome()
    assert run({"path": "cells.tif"}, path="again.ome.tif").ok
    np.testing.assert_array_equal(tifffile.imread("again.ome.tif"), CELLS)


@pytest.mark.parametrize("pixels", [BANDS, BANDS[..., 0] * 100, (BANDS[..., 0] * 100).astype(np.int16)])
def test_what_png_cannot_hold_is_written_as_tiff_unless_png_was_chosen(pixels, tmp_path):
    tifffile.imwrite("scene.tif", pixels, photometric="minisblack", planarconfig="contig", metadata=None)
    for state in "done", "cached":
        done = run({"path": "scene.tif"}, path="out", cache=tmp_path / "cache")
        assert done.steps["state"][-1] == state
        assert [Path(one.output).name for one in done.written("save")] == ["scene.tif"]
        assert (done.ok, list(done.leftovers), list(Path("out").glob("*.png"))) == (True, [], [])
        np.testing.assert_array_equal(tifffile.imread("out/scene.tif"), pixels)
    assert "write tif" in run({"path": "scene.tif"}, path="chosen", format="png").failures[0].cause
    assert not run({"path": "scene.tif"}, path=".", cache=False).ok  # That would replace the input.


def test_a_tiff_in_place_of_a_png_does_not_land_on_another_steps_file():
    graph = sfumato.Graph()
    heights = graph.add("heights", "flip", BANDS[..., 0] * 100)
    graph.add("masks", "write-images", graph.add("mask", "threshold", heights), path="out", format="tif")
    graph.add("save", "write-images", heights, path="out")
    assert [failure.step for failure in graph.run(report=False, cache=False).failures] == ["save"]
    assert tifffile.imread("out/0.tif").dtype == np.uint8
