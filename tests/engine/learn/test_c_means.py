import tracemalloc

import numpy as np
import pytest
import skfuzzy
from sklearn.utils.estimator_checks import check_estimator

from sfumato.learn import FuzzyCMeans


def memberships(points, centres, m=2.0):
    closeness = (((points[:, None].astype(float) - centres) ** 2).sum(axis=2)) ** (-1 / (m - 1))
    return closeness / closeness.sum(axis=1, keepdims=True)


def blobs(centres, each=200, seed=0):
    noise = np.random.default_rng(seed).normal(size=(len(centres) * each, len(centres[0])))
    return np.repeat(centres, each, axis=0) + noise


def test_it_is_a_scikit_learn_estimator():
    check_estimator(FuzzyCMeans(), on_skip=None)


@pytest.mark.parametrize("m", [1.3, 2, 3.5])
@pytest.mark.parametrize(
    ("dtype", "columns"),
    [("uint8", 1), ("uint8", 3), ("uint8", 6), ("uint16", 1), ("uint16", 2), ("float32", 3), ("int64", 2)],
)
def test_the_same_start_gives_scikit_fuzzys_result(dtype, columns, m):
    rng = np.random.default_rng(columns)
    points = (rng.integers(0, 6, (777, columns)) * 50).astype(dtype)
    start = rng.uniform(0, 255, (4, columns))
    first = memberships(points, start, m).T
    centres, degrees, _, _, objectives, *_ = skfuzzy.cmeans(points.T, 4, m, 0, 12, init=first)
    ours = FuzzyCMeans(n_clusters=4, m=m, init=start, max_iter=12, tol=0).fit(points)
    np.testing.assert_allclose(ours.cluster_centers_, centres, atol=1e-7)
    np.testing.assert_allclose(ours.predict_proba(points), degrees.T, atol=1e-8)
    assert ours.labels_.tolist() == degrees.argmax(axis=0).tolist()
    assert ours.n_iter_ == 12
    scatter = ((points[:, None] - centres) ** 2).sum(axis=2)
    assert ours.objective_ == pytest.approx((degrees.T**m * scatter).sum()) == -ours.score(points)
    assert ours.objective_ <= objectives[-1] * (1 + 1e-9)


@pytest.mark.parametrize("init", ["split", "k-means++"])
@pytest.mark.parametrize("dtype", ["uint8", "float64"])
@pytest.mark.parametrize("values", [[7], [7, 7, 7, 7, 7, 7], [0, 0, 0, 9, 9, 9], [5] * 30_000 + [200]])
def test_fewer_distinct_points_than_clusters(values, dtype, init):
    points = np.array([values, values], dtype).T
    found = FuzzyCMeans(4, init=init, random_state=0).fit(points)
    np.testing.assert_allclose(found.cluster_centers_[found.labels_], points, atol=1e-9)
    np.testing.assert_allclose(found.predict_proba(points).sum(axis=1), 1)
    assert FuzzyCMeans("auto", init="split").fit(points).n_clusters_ == len(set(values))


def test_the_order_depends_on_neither_seed_nor_rows():
    truth = [[0, 0], [20, -5], [5, 20], [30, 30]]
    for seed in range(4):
        points = np.random.default_rng(seed).permutation(blobs(truth))
        for init in "split", "k-means++":
            found = FuzzyCMeans(4, init=init, random_state=seed).fit(points)
            np.testing.assert_allclose(found.cluster_centers_, truth, atol=0.3)


@pytest.mark.parametrize("count", [2, 3, 5, 7])
def test_the_index_finds_the_count(count):
    angles = np.arange(count) * 2 * np.pi / count
    found = FuzzyCMeans("auto").fit(blobs(12 * np.c_[np.cos(angles), np.sin(angles)]))
    assert found.n_clusters_ == count == min(found.validity_, key=found.validity_.get)


def test_many_points_need_no_memberships_and_threads_change_nothing():
    points = np.random.default_rng(0).random((400_000, 2), np.float32)
    tracemalloc.start()
    one = FuzzyCMeans(16, max_iter=2, threads=1).fit(points)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 16 * len(points)
    assert (FuzzyCMeans(16, max_iter=2, threads=2).fit(points).cluster_centers_ == one.cluster_centers_).all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"m": 1}, "'m' parameter"), ({"init": [[0.0], [1.0]]}, "a row for each cluster")],
)
def test_wrong_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        FuzzyCMeans(**settings).fit([[0], [1], [2]])
