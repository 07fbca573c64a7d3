import numpy as np
import pytest
import skimage.data
from scipy import ndimage

import sfumato
from scattered import f1_of, lit, scattered
from sfumato import InputError, UsageError, find_objects
from sfumato.objects.masks import connected_parts, distances_inside


@pytest.mark.parametrize("levels", [(0.8, 0.25), (0.3, 0.85)], ids=["dark ground", "light ground"])
@pytest.mark.parametrize(
    ("radius", "count", "stretch"), [(5, 80, 1), (12, 25, 1), (35, 4, 1), (7, 15, 2.5), (9, 1, 1)]
)
def test_it_needs_no_settings(radius, count, stretch, levels):
    truth = scattered(radius, radius, count, stretch=stretch)
    assert f1_of(truth, find_objects(lit(truth, *levels))) >= 0.95


def test_the_coins_are_counted_at_any_depth():
    coins = skimage.data.coins()
    labels = find_objects(coins)
    assert (labels.max(), labels.dtype) == (24, np.int32)
    for other in (coins * np.uint16(16), coins / 255, 255 - coins, np.dstack([coins] * 3), coins * 3.0 - 400):
        assert f1_of(labels, find_objects(other)) == 1


def test_red_is_found_on_an_equally_bright_green():
    truth = scattered(0, 10, 12)
    picture = np.where(truth[..., np.newaxis] > 0, np.uint8([200, 60, 60]), np.uint8([60, 131, 60]))
    assert f1_of(truth, find_objects(picture)) == 1


@pytest.mark.parametrize("noise", [0, 0.003, 0.03])
@pytest.mark.parametrize(("ground", "falloff"), [(0, 0), (0.5, 0), (0.9, 0.7)])
def test_a_blank_frame_has_none(ground, falloff, noise):
    assert not find_objects(lit(np.zeros((150, 200), int), 0, ground, falloff, noise)).any()


@pytest.mark.parametrize("noise", [0, 0.1])
def test_a_lamps_round_patch_is_no_object(noise):
    down, across = np.indices((300, 400))
    light = 0.8 * np.exp(-((across - 200) ** 2 + (down - 150) ** 2) / 40_000)
    assert not find_objects((light + np.random.default_rng(0).normal(0, noise, light.shape)).clip(0, 1)).any()


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (40, 1), (3, 3)])
@pytest.mark.parametrize("start", ["picture", "mask", "probability", "edges"])
def test_any_size_will_do(shape, start):
    noise = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    assert find_objects(noise, start=start).shape == shape
    assert not find_objects(noise * 0, start=start).any()


def test_it_starts_from_a_mask_a_probability_or_edges():
    truth = scattered(1, 12, 20)
    assert f1_of(truth, find_objects(truth > 0)) == 1
    assert f1_of(truth, find_objects(truth, start="mask")) == 1
    assert f1_of(truth, find_objects(ndimage.gaussian_filter((truth > 0) * 1.0, 1), start="probability")) == 1
    apart = np.pad(scattered(1, 12, 20, gap=1.3), 8)
    assert f1_of(apart, find_objects(sfumato.detect(lit(apart), "sobel"), start="edges")) == 1
    joined = find_objects(truth > 0, split=False)
    assert np.array_equal(joined, ndimage.label(truth > 0, np.ones((3, 3)))[0])


def test_cells_grow_around_their_nuclei_and_keep_their_numbers():
    cells = scattered(2, 18, 12)
    seeds = np.zeros_like(cells)
    for number, centre in enumerate(ndimage.center_of_mass(cells > 0, cells, range(1, 13)), 1):
        seeds[round(centre[0]), round(centre[1])] = 10 * number
    grown = find_objects(lit(cells, falloff=0.2), seeds=seeds)
    assert np.mean(grown == 10 * cells) > 0.98
    near = find_objects(cells > 0, seeds=seeds, reach=4)
    assert ndimage.distance_transform_edt(seeds == 0)[near > 0].max() == 4


def test_wrong_arguments_are_named():
    picture = lit(scattered(0, 9, 3))
    with pytest.raises(UsageError, match="radius"):
        find_objects(picture, radios=3)
    with pytest.raises(UsageError, match="seeds"):
        find_objects(picture, reach=3)
    with pytest.raises(InputError, match="seeds have shape"):
        find_objects(picture, seeds=np.ones((3, 3), int))


@pytest.mark.parametrize("seed", range(5))
def test_parts_and_distances_are_scipys(seed):
    mask = np.random.default_rng(seed).random((31, 47)) > 0.15 * (seed + 1)
    assert np.array_equal(connected_parts(mask, diagonal=False)[0], ndimage.label(mask)[0])
    np.testing.assert_allclose(distances_inside(mask), ndimage.distance_transform_edt(mask), rtol=1e-6)
