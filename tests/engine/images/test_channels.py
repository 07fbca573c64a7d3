"""Any number of channels, floats in their own units, labels, and the facts that travel with pixels."""

import pickle

import numpy as np
import PIL.Image
import pytest
import tifffile
from scipy import ndimage

import sfumato
from sfumato import ImageStep, InputError, PluginError
from sfumato.cache.store import Cache
from sfumato.images import (
    as_labels,
    channel_names,
    pixel_size_of,
    select_channels,
    to_picture,
    with_channels,
    with_pixel_size,
)
from sfumato.images.facts import facts_of
from sfumato.images.levels import decide_levels


def scene(channels=None, seed=0, shape=(60, 70)):
    """Smooth, and filling 0..1."""
    noise = np.random.default_rng(seed).random((*shape, channels or 1))
    smooth = ndimage.gaussian_filter(noise, (3, 3, 0))
    smooth = ((smooth - smooth.min()) / np.ptp(smooth)).astype(np.float32)
    return smooth if channels else smooth[..., 0]


def cells():
    return with_pixel_size(with_channels(sfumato.to_uint8(scene(2)), ["DAPI", "GFP"]), (0.5, 0.25, "µm"))


def run_step(step, image):
    engine = sfumato.Engine()
    engine.register(step, name="mine")
    return engine.apply(image, "mine")


@pytest.mark.parametrize("count", [2, 3, 4, 7])
def test_blur_takes_each_channel_by_itself_in_its_own_units(count):
    heights = scene(count) * 3000 - 1000
    blurred = sfumato.apply(with_channels(heights), "blur", sigma=1.5)
    expected = ndimage.gaussian_filter(heights, (1.5, 1.5, 0), mode="nearest")
    np.testing.assert_allclose(np.asarray(blurred), expected, atol=2e-3)
    assert sfumato.levels_of(blurred) == (-1000, 2000)


@pytest.mark.parametrize("count", [2, 4, 5])
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_resize_takes_no_channel_for_alpha(count, dtype):
    image = (scene(count) * 255).astype(dtype)
    found = sfumato.apply(with_channels(image), "resize", width=35, height=30)
    for place in range(count):
        plane = PIL.Image.fromarray(image[..., place].astype(np.float32)).resize((35, 30), PIL.Image.BILINEAR)
        np.testing.assert_allclose(np.asarray(found)[..., place], np.asarray(plane), atol=0.5)


def test_two_channels_from_a_step_stay_channels():
    class Both(ImageStep):
        def apply(self, image):
            return np.dstack([image, 255 - image])

    both = run_step(Both, np.array([[0, 200]], np.uint8))
    assert sfumato.as_image(both).tolist() == [[[0, 255], [200, 55]]]
    assert sfumato.as_image(both // 2).shape == sfumato.as_image(both.astype(float)).shape == (1, 2, 2)


def test_slices_follow_names_and_pixel_size():
    image = cells()
    assert channel_names(image[..., ::-1]) == channel_names(image[:, :, [1, 0]]) == ("GFP", "DAPI")
    assert channel_names(image[..., 1]) == ("GFP",)
    assert pixel_size_of(image[::4, ::-2]) == (1, 1, "µm")
    assert pixel_size_of(image[3]) is pixel_size_of(np.moveaxis(image, 2, 0)) is None
    assert pixel_size_of(np.rot90(image)) == (0.25, 0.5, "µm")


def test_names_and_pixel_size_follow_steps():
    class Median(ImageStep):
        def apply(self, image):
            return ndimage.median_filter(np.asarray(image), (3, 3, 1))

    image = sfumato.apply(run_step(Median, cells()), "crop", width=40, height=40)
    image = sfumato.apply(image, "resize", width=10, height=20)
    assert (channel_names(image), pixel_size_of(image)) == (("DAPI", "GFP"), (2, 0.5, "µm"))
    nuclei = select_channels(image, "dapi")
    for made in (sfumato.detect(nuclei), sfumato.apply(nuclei, "threshold")):
        assert pixel_size_of(made) == (2, 0.5, "µm")


def test_facts_survive_the_cache_and_pickle(tmp_path):
    cache = Cache(tmp_path / "cache")
    for image in (cells(), sfumato.as_image(scene() * 2.5), as_labels([[0, 70000]])):
        cache.save_image(b"k" * 32, image)
        for again in (cache.load_image(b"k" * 32), pickle.loads(pickle.dumps(image))):
            assert (facts_of(again), again.dtype) == (facts_of(image), image.dtype)
            np.testing.assert_array_equal(again, image)


@pytest.mark.parametrize("count", [2, 3, 6])
def test_what_needs_grey_or_colour_says_so(count):
    image = with_channels(scene(count), list("abcdef")[:count])
    with pytest.raises(InputError, match=rf"Sobel takes grey or RGB.*{count} channels \(a, b.*--channel a"):
        sfumato.detect(image, "sobel")
    for step in ("grey", "threshold", "denoise", "thin"):
        with pytest.raises(InputError, match="takes grey or RGB"):
            sfumato.apply(image, step)


def test_an_unknown_channel_lists_the_known_ones():
    for choice in ("RFP", 2, -1, True):
        with pytest.raises(InputError, match="it has DAPI, GFP"):
            select_channels(cells(), choice)


def test_three_chosen_channels_can_be_called_colour():
    bands = scene(5)
    rgb = select_channels(bands, {"red": 3, "green": 2, "blue": 1})
    np.testing.assert_array_equal(sfumato.detect(rgb), sfumato.detect(bands[..., 3:0:-1]))


def test_detectors_and_thresholds_see_floats_from_least_to_greatest():
    unit = scene()
    heights = unit * 812.5 - 3.25
    np.testing.assert_allclose(sfumato.detect(heights, "sobel"), sfumato.detect(unit, "sobel"), atol=1e-5)
    assert (sfumato.apply(heights, "threshold", level=0.4) > 0).tolist() == (unit > 0.4).tolist()
    noisy = sfumato.apply(heights, "salt-and-pepper")
    assert set(np.unique(np.asarray(noisy)[noisy != heights])) == {-3.25, 809.25}


@pytest.mark.parametrize("top", [200, 4000])
def test_whole_numbers_look_alike_in_floats_and_in_sixteen_bits(top):
    numbers = np.rint(scene() * top)
    assert sfumato.levels_of(numbers) == sfumato.levels_of(numbers.astype(np.uint16))


@pytest.mark.parametrize("seed", range(5))
def test_the_levels_of_floats_do_not_depend_on_bands(seed):
    image = scene(seed=seed) * 1.3
    image[seed * 7, 20] = 500  # A hot pixel.
    levels = sfumato.levels_of(image)
    assert levels.white < 1.31
    assert decide_levels(np.array_split(image, 3 + seed), claimed=(0, 65535))[0] == levels


def test_floats_go_through_a_graph_in_bands_as_they_do_whole(tmp_path):
    class Doubled(ImageStep):
        halo = 0

        def apply(self, image):
            return image * 2

    heights = (
        scene() * np.linspace(0.1, 40, 60, dtype=np.float32)[:, np.newaxis]
    )  # The first bands are in 0..1.
    tifffile.imwrite(tmp_path / "in.tif", heights)
    for name, tile_pixels in (("whole", 10**6), ("bands", 500)):
        graph = sfumato.Graph()
        doubled = graph.add("doubled", Doubled, graph.add("in", "read-images", path=str(tmp_path / "in.tif")))
        smooth = graph.add("smooth", "blur", doubled)
        graph.add("floats", "write-images", smooth, path=str(tmp_path / f"{name}.tif"))
        graph.add(
            "save", "write-images", graph.add("edges", "sobel", smooth), path=str(tmp_path / f"{name}.png")
        )
        assert graph.run(tile_pixels=tile_pixels, cache=False).ok
    expected = ndimage.gaussian_filter(2 * heights, 1, mode="nearest")
    np.testing.assert_allclose(tifffile.imread(tmp_path / "bands.tif"), expected, atol=1e-4)
    for suffix in ("tif", "png"):
        np.testing.assert_array_equal(
            *(sfumato.read_image(tmp_path / f"{n}.{suffix}") for n in ("whole", "bands"))
        )


def test_int32_is_labels_only_on_purpose(tmp_path):
    class Wide(ImageStep):
        def apply(self, image):
            return image.astype(np.int32)

    numbers = np.array([[0, 5], [70000, 5]], np.int32)
    tifffile.imwrite(tmp_path / "plain.tif", numbers)
    with pytest.raises(InputError, match=r"value_range.*as_labels"):
        sfumato.as_image(numbers)
    with pytest.raises(InputError, match="value_range"):
        sfumato.read_image(tmp_path / "plain.tif")
    with pytest.raises(PluginError, match="as_labels"):
        run_step(Wide, np.ones((2, 2), np.uint8))


def test_labels_are_never_blended():
    labels = as_labels([[0, 5], [2**24 + 1, 6]])
    assert sfumato.apply(labels, "resize", scale=2).tolist() == np.kron(labels, np.ones((2, 2), int)).tolist()
    assert sfumato.apply(labels, "crop", width=1, height=2, left=0).tolist() == [[0], [2**24 + 1]]
    assert sfumato.apply(labels, "threshold").tolist() == [[0, 255], [255, 255]]
    for step in ("blur", "gaussian-noise", "denoise"):
        with pytest.raises(InputError, match="label image"):
            sfumato.apply(labels, step)
    with pytest.raises(InputError, match="label image"):
        sfumato.detect(labels)


def test_labels_are_written_without_loss(tmp_path):
    few, many = as_labels([[0, 1, 65535]]), as_labels([[0, 1, 2**31 - 1]])
    for labels, name in ((few, "few.png"), (many, "many.tif")):
        sfumato.write_image(tmp_path / name, labels)
        assert np.asarray(PIL.Image.open(tmp_path / name)).tolist() == labels.tolist()
        again = sfumato.read_image(tmp_path / name)
        assert (again.dtype, again.tolist()) == (np.int32, labels.tolist())
    with pytest.raises(InputError, match=r"up to 65,535.*write tif"):
        sfumato.write_image(tmp_path / "many.png", many)
    assert not (tmp_path / "many.png").exists()


def test_labels_are_shown_in_distinct_unblended_colours():
    labels = as_labels(np.kron(np.arange(100).reshape(10, 10), np.ones((9, 9), int)))
    colours = np.unique(to_picture(labels).reshape(-1, 3), axis=0)
    assert len(colours) == 100
    np.testing.assert_array_equal(np.unique(sfumato.thumbnail(labels, 37).reshape(-1, 3), axis=0), colours)


def test_a_thumbnail_shows_a_dim_channel():
    image = with_channels(np.rint(scene(2) * [60000, 250]).astype(np.uint16))
    assert sfumato.thumbnail(image, 100).max(axis=(0, 1)).min() > 150


def test_a_channel_that_numpy_picked_can_be_cached(tmp_path):
    cells = with_pixel_size(with_channels(np.ones((4, 4, 2), np.uint16), ["DAPI", "GFP"]), (1, 1, "µm"))
    cache = Cache(tmp_path)
    cache.save_image(bytes(16), cells[:: np.int64(2), :, 1])
    again = cache.load_image(bytes(16))
    assert (channel_names(again), pixel_size_of(again)) == (("GFP",), (1, 2, "µm"))
