import numpy as np
import pytest

from sfumato import FuzzyNetwork, UsageError, levenberg_marquardt, mutual_subsethood
from sfumato.blocks.least_squares import differences


def test_known_subsethoods():
    assert mutual_subsethood(0, 1, [1, 1, 0, 0], [1, 2, 2, 1]) == pytest.approx(
        [0.315357, 0.413346, 0.5, 1], abs=1e-6
    )


def test_subsethood_by_integration(rng):
    centres, spreads = rng.normal(size=(2, 30)), rng.uniform(0.1, 2, (2, 30))
    curves = np.exp(-(((np.linspace(-15, 15, 20_001)[:, None, None] - centres) / spreads) ** 2))
    expected = curves.min(1).sum(0) / curves.max(1).sum(0)
    assert mutual_subsethood(centres[0], spreads[0], centres[1], spreads[1]) == pytest.approx(
        expected, abs=1e-5
    )


def test_levenberg_marquardt_solves_rosenbrock():
    best, errors = levenberg_marquardt(lambda p: np.array([10 * (p[1] - p[0] ** 2), 1 - p[0]]), [-1.2, 1])
    assert best == pytest.approx([1, 1])
    assert errors == sorted(errors, reverse=True)


def test_the_layers_follow_the_formulas(rng):
    net, x = FuzzyNetwork.fit([[0, 0], [1, 1]], [0, 1], steps=0), rng.random(2)
    terms = [(x[i], net.input_centres[i, n], net.input_spreads[i, n]) for i in range(2) for n in range(3)]
    expected = net.bias
    for centre, spread, weight in zip(
        net.output_centres, net.output_spreads, net.output_weights, strict=True
    ):
        masses = [
            np.exp(-(((v - c) / s) ** 2)) * (1 - mutual_subsethood(c, s, centre, spread)) * s
            for v, c, s in terms
        ]
        expected += weight * np.average([c for _, c, _ in terms], weights=masses)
    assert net.predict(x) == pytest.approx(expected)


def test_the_jacobian_is_the_numerical_one(rng):
    samples = rng.random((20, 2))
    net = FuzzyNetwork.fit(samples, samples[:, 0], terms=4, steps=0)
    expected = differences(lambda point: net._at(point).predict(samples), net._point())
    np.testing.assert_allclose(net._jacobian(net._scaled(samples)), expected, atol=1e-7)


def test_it_learns_a_curved_surface_in_any_units(rng):
    samples = rng.random((600, 2)) * [500, 0.01]
    targets = 1000 + 50 * np.sin(samples[:, 0] / 150) + 3e5 * samples[:, 1] ** 2
    net = FuzzyNetwork.fit(samples[:400], targets[:400])
    assert np.std(net.predict(samples[400:]) - targets[400:]) < 0.05 * targets.std()
    assert net.errors[-1] == pytest.approx(np.mean((net.predict(samples[:400]) - targets[:400]) ** 2))


def test_constants_train_and_wrong_samples_are_refused():
    assert FuzzyNetwork.fit([2, 2, 2], [5, 5, 5]).predict([2]) == pytest.approx([5])
    with pytest.raises(UsageError, match="NaN"):
        FuzzyNetwork.fit([1, np.nan], [0, 1])
    with pytest.raises(UsageError, match=r"expected \[samples"):
        FuzzyNetwork.fit([1, 2, 3], [0, 1])


def test_least_squares_takes_parameters_of_any_units():
    seconds = np.arange(0, 1e4, 100)
    counts = 5e4 * np.exp(-3e-4 * seconds)
    best, _ = levenberg_marquardt(lambda p: p[0] * np.exp(-p[1] * seconds) - counts, [1e4, 1e-4])
    assert best == pytest.approx([5e4, 3e-4])


def test_least_squares_takes_lists_and_one_number():
    assert levenberg_marquardt(lambda p: [p[0] - 2, p[0] - 4], 0)[0] == pytest.approx([3], abs=1e-4)


def test_the_network_levels_off_far_beyond_its_training():
    line = np.linspace(0, 1, 50)
    network = FuzzyNetwork.fit(line, line)
    assert (network.predict([2, 5, 10]) > 0.9).all()
    assert (network.predict([-1, -5, -10]) < 0.1).all()


def test_the_network_adds_terms_until_it_fits_a_sinc():
    samples = np.random.default_rng(0).uniform(-10, 10, (600, 2))
    targets = np.sinc(samples / np.pi).prod(axis=1)
    network = FuzzyNetwork.fit(samples[:300], targets[:300], steps=60)
    assert np.mean((network.predict(samples[300:]) - targets[300:]) ** 2) < 0.25 * targets[300:].var()
