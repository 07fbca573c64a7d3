import numpy as np
import pytest
from scipy.ndimage import distance_transform_edt

import sfumato
from sfumato.datasets import consensus
from sfumato.training.dense.crops import random_colours, random_crop


def test_consensus_is_a_gaussian_of_the_distance_to_each_persons_lines(rng):
    people = rng.random((3, 30, 41)) < 0.01
    ridges = np.exp(-0.5 * (np.array([distance_transform_edt(~person) for person in people]) / 1.2) ** 2)
    np.testing.assert_allclose(consensus(people), 0.6 * ridges.mean(0) + 0.4 * ridges.max(0), atol=1e-3)


@pytest.mark.parametrize("channels", [3, 4])
@pytest.mark.parametrize("shape", [(1, 1), (9, 200), (90, 70)])
def test_a_target_moves_with_its_image(shape, channels, rng):
    ramp = (1 + np.add.outer(np.arange(shape[0]), np.arange(shape[1]))).astype(np.uint8)
    planes = np.dstack([ramp] * (channels + 1))
    for _ in range(30):
        inputs, target = random_crop(planes, sfumato.DenseModel(size=24), False, rng)
        assert inputs.shape == (24, 24, channels)
        assert np.abs(inputs.astype(int) - target[..., None])[target > 0].max(initial=0) <= 2


def test_class_numbers_are_not_blended(rng):
    planes = np.dstack([rng.choice([1, 9], (40, 40)).astype(np.uint8)] * 4)
    _, target = random_crop(planes, sfumato.DenseModel(size=64), False, rng)
    assert set(np.unique(target)) == {0, 1, 9}


def test_without_augmentation_a_crop_is_the_image(rng):
    planes = rng.integers(1, 256, (16, 16, 4), np.uint8)
    inputs, target = random_crop(planes, sfumato.DenseModel(size=20, augment=0, flip=False), True, rng)
    rows, columns = np.nonzero(target)
    np.testing.assert_array_equal(np.dstack([inputs, target])[rows, columns], planes.reshape(-1, 4))
    matrices, offsets = random_colours(2, 4, 0, rng)
    np.testing.assert_allclose(matrices, [np.eye(4)] * 2, atol=1e-7)
    np.testing.assert_allclose(offsets, 0, atol=1e-7)
