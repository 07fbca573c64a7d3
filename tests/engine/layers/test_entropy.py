import numpy as np
import pytest
from scipy.stats import entropy

import sfumato

tf, _ = sfumato.training.load_tensorflow()
from sfumato.layers import EntropyFusion  # noqa: E402


def bits(sample):
    edges = np.histogram_bin_edges(sample.astype(np.float64), 16)
    return np.array([entropy(np.histogram(plane, edges)[0], base=2) for plane in sample.T])


def test_hand_worked_maps():
    # 0, 1, 2 and 1.5 bits
    maps = np.array([[7, 7, 7, 7], [0, 0, 9, 9], [0, 1, 2, 3], [4, 4, 0, 2]], np.float32).T.reshape(
        1, 2, 2, 4
    )
    by_value, by_entropy = (EntropyFusion(order, weights=[0.75, 0.25]) for order in ("value", "entropy"))
    assert by_value.entropies(maps).numpy()[0] == pytest.approx([0, 1, 2, 1.5])
    assert by_value(maps).numpy().ravel().tolist() == [3, 3.25, 1.5, 2.75]
    assert by_entropy(maps).numpy().ravel().tolist() == [1, 1.75, 1.5, 2.75]


def test_the_papers_operators():
    soft = [0.5307, 0.2565, 0.1240, 0.0599, 0.0290]
    named = [[1, 0, 0, 0, 0], [0, 0, 0, 0, 1], [0.2] * 5, soft, soft[::-1]]
    assert EntropyFusion().operators[:5] == pytest.approx(np.array(named), abs=1e-4)
    first, again, other = (EntropyFusion(seed=seed).operators[5].tolist() for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("order", ["value", "entropy"])
def test_each_sample_against_brute_force(rng, order):
    batch = (rng.random((3, 21, 65, 12)) ** rng.uniform(1, 6, (3, 1, 1, 12)) - 0.3).astype(np.float32)
    layer = EntropyFusion(order)
    for sample, entropies, fused in zip(batch, layer.entropies(batch), layer(batch), strict=True):
        expected = bits(sample)
        assert entropies.numpy() == pytest.approx(expected, abs=1e-5)
        best = sample[..., np.argsort(-expected)[:5]]
        ranked = -np.sort(-best) if order == "value" else best
        np.testing.assert_allclose(fused, ranked @ layer.operators.T, atol=1e-6)


@pytest.mark.parametrize("shape", [(1, 2047), (2, 1024), (64, 64), (200, 301), (1100, 1100)])
def test_every_pixel_of_a_large_map_counts(rng, shape):
    batch = (rng.integers(0, 2**12, (1, *shape, 2)) // [1, 3]).astype(np.float32)
    entropies = tf.function(EntropyFusion(maps=2).entropies, autograph=False)
    assert entropies(batch).numpy()[0] == pytest.approx(bits(batch[0]), abs=1e-5)


def test_stripes_and_single_pixels_are_seen():
    maps = np.zeros((1, 130, 130, 8), np.float32)
    maps[0, :, ::2, 7] = maps[0, ::2, ::2, 6] = maps[0, :4, :, 1] = maps[0, 0, :2, 5] = maps[0, 0, 0, 4] = 1
    assert EntropyFusion().chosen(maps).numpy().tolist() == [[7, 6, 1, 5, 4]]


def test_the_last_of_many_channels_wins_by_a_little():
    maps = np.zeros((1, 1, 360, 512), np.float32)
    maps[..., :170, :5] = maps[..., :180, -5:] = 1  # 0.998 bits, and 1
    assert EntropyFusion().chosen(maps).numpy().tolist() == [[507, 508, 509, 510, 511]]


def test_ties_and_constant_maps_go_by_channel(rng):
    layer, plane = EntropyFusion(), rng.random((8, 8), np.float32)
    constant = np.broadcast_to(np.arange(-3, 5, dtype=np.float32), (8, 8, 8))
    rounded = rng.choice(np.float32([1, 1 + 1e-7]), (8, 8, 8))
    shuffled = np.stack([rng.permuted(plane) for _ in range(8)], axis=-1)
    assert layer.chosen(np.stack([constant, rounded, shuffled])).numpy().tolist() == [[0, 1, 2, 3, 4]] * 3
    assert layer(constant[np.newaxis]).numpy()[0, 0, 0, :3] == pytest.approx([1, -3, -1])
    one_alive = np.zeros((1, 8, 8, 8), np.float32)
    one_alive[0, ..., 6] = plane
    assert layer.chosen(one_alive).numpy().tolist() == [[6, 0, 1, 2, 3]]
