import numpy as np
import pytest

import sfumato


@pytest.fixture(scope="module")
def layers():
    sfumato.training.load_tensorflow()
    from sfumato_plugins.models import noise_layers

    return noise_layers


def test_impulses_are_filled_and_other_samples_stay(layers, rng):
    clean = np.broadcast_to(np.linspace(0.3, 0.7, 64, dtype=np.float32)[:, None, None], (1, 64, 64, 3))
    draws = rng.random(clean.shape)
    filled = np.asarray(layers.FillImpulses()(np.where(draws < 0.3, draws < 0.15, clean).astype(np.float32)))
    np.testing.assert_array_equal(filled[draws >= 0.3], clean[draws >= 0.3])
    assert np.abs(filled - clean).max() < 0.06


def test_black_lines_and_white_regions_pass_unchanged(layers):
    drawing = np.full((1, 64, 64, 3), 0.5, np.float32)
    drawing[0, 9], drawing[0, :, 21], drawing[0, range(64), range(64)], drawing[0, 40:, 30:] = 0, 0, 0, 1
    np.testing.assert_allclose(layers.FillImpulses()(drawing), drawing, atol=1e-4)


def test_noise_is_added_only_in_training(layers):
    grey, layer = np.full((400, 8, 8, 3), 0.5, np.float32), layers.RandomNoise()
    np.testing.assert_array_equal(layer(grey), grey)
    changed = (np.asarray(layer(grey, training=True)) != grey).any(axis=(1, 2, 3))
    assert changed.mean() == pytest.approx(0.375, abs=0.1)
