import tracemalloc

import numpy as np
import PIL.Image
import pytest
import tifffile

import sfumato


@pytest.fixture(autouse=True)
def _small_bands(monkeypatch, tmp_path):
    monkeypatch.setattr("sfumato.images.codecs.tiff_samples._BAND_PIXELS", 500)
    monkeypatch.chdir(tmp_path)


def scene(rng, shape, dtype=np.uint8):
    """Contrast grows downwards, so that a band's statistics are not the image's."""
    values = rng.random(shape) * np.linspace(0.1, 1, shape[0]).reshape(-1, *[1] * (len(shape) - 1))
    return values.astype(dtype) if dtype == np.float32 else (values * np.iinfo(dtype).max).astype(dtype)


def through(chain, tile_pixels, source="in.tif", output="out.tif", dtype="uint8"):
    graph = sfumato.Graph()
    last = graph.add("images", "read-images", path=source)
    for number, (use, parameters) in enumerate(chain):
        last = graph.add(f"s{number}", use, *["images"] * (use == "overlay"), last, **parameters)
    graph.add("save", "write-images", last, path=output, dtype=dtype)
    assert graph.run(tile_pixels=tile_pixels, cache=False).failures == []
    return sfumato.read_image(output)


@pytest.mark.parametrize(
    "chain",
    [
        [("fuzzy-sobel", {})],
        [("blur", {"sigma": 2}), ("fuzzy-mg", {}), ("threshold", {}), ("overlay", {})],
        [("grey", {}), ("threshold", {}), ("thin", {"iterations": 2})],
        [("blur", {}), ("canny", {"sigma": 1, "low": 0.1, "high": 0.2}), ("blur", {})],
        [("resize", {"scale": 1.5}), ("sobel", {}), ("threshold", {}), ("thin", {})],
    ],
)
@pytest.mark.parametrize(
    ("dtype", "written"), [(np.uint8, "uint8"), (np.uint16, "float32"), (np.float32, "uint16")]
)
def test_bands_give_the_untiled_result(rng, chain, dtype, written):
    tifffile.imwrite(
        "in.tif", scene(rng, (101, 70, 3), dtype), photometric="rgb", tile=(16, 32), compression="zlib"
    )
    whole = through(chain, 10**9, dtype=written)
    assert whole.any()
    for tile_pixels in (1, 2000):
        np.testing.assert_array_equal(through(chain, tile_pixels, dtype=written), whole, strict=True)


@pytest.mark.parametrize(
    "chain",
    [
        [("sobel", {})],
        [("fuzzy-sobel", {"adapt": False})],
        [("denoise", {}), ("blur", {}), ("hfcm", {})],
        [("threshold", {"level": 0.2})],
        [("grey", {}), ("threshold", {})],
        [("resize", {"scale": 1.5}), ("adaptive-bilateral", {})],
    ],
)
@pytest.mark.parametrize("tags", [[], [(281, "H", 1, 16383)], [(42113, "s", 0, "0")]])
def test_a_band_never_decides_its_own_levels(rng, chain, tags):
    ramp = np.linspace(1000, 4500, 101)[:, np.newaxis] + 300 * (np.arange(70) // 9 % 2)
    image = rng.normal(ramp, 20).astype(np.uint16)
    image[30:60, 20:40] = 0 if tags and tags[0][0] == 42113 else 1200
    tifffile.imwrite("in.tif", image, rowsperstrip=7, extratags=tags)
    whole = through(chain, 10**9, dtype=None)
    assert np.ptp(whole) > 0
    np.testing.assert_array_equal(through(chain, 2000, dtype=None), whole, strict=True)


@pytest.mark.parametrize(
    "layout",
    [
        {},
        {"rowsperstrip": 7},
        {"rowsperstrip": 7, "compression": "zlib", "predictor": True, "byteorder": ">"},
        {"tile": (32, 16)},
        {"tile": (16, 16), "compression": "lzw"},
        {"tile": (16, 16), "planarconfig": "separate"},
        {"planarconfig": "separate"},
        {"extratags": [(274, "H", 1, 6)]},
    ],
)
def test_every_layout_of_tiff(rng, layout):
    image = scene(rng, (101, 70, 3), np.uint16)
    stored = np.moveaxis(image, 2, 0) if "planarconfig" in layout else image
    tifffile.imwrite("in.tif", stored, photometric="rgb", **layout)
    expected = np.rot90(image, -1) if "extratags" in layout else image
    np.testing.assert_array_equal(through([], 1000, dtype="uint16"), expected)


@pytest.mark.parametrize("output", ["out.png", "out.tif", "out.ppm", "out.bmp"])
def test_every_kind_of_output_as_another_library_reads_it(rng, output):
    sfumato.write_image("in.png", image := scene(rng, (600, 300, 3)))
    through([], 100_000, "in.png", output)
    np.testing.assert_array_equal(PIL.Image.open(output), image)


def test_a_tiled_tiff_is_never_held_whole(rng):
    tifffile.imwrite("in.tif", np.tile(scene(rng, (100, 1000)), (120, 1)), tile=(256, 256))
    graph = sfumato.Graph()
    edges = graph.add("edges", "fuzzy-sobel", graph.add("images", "read-images", path="in.tif"))
    graph.add("save", "write-images", edges, path="out.tif")
    graph.run(tile_pixels=400_000, cache=False)
    tracemalloc.start()
    try:
        graph.run(tile_pixels=400_000, cache=False)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 4_000_000
    with tifffile.TiffFile("out.tif") as written:
        assert (written.pages[0].is_tiled, written.pages[0].shape) == (True, (12_000, 1000))
