"""Bezdek's fuzzy c-means, as a scikit-learn estimator."""

from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sfumato.extras import require
from sfumato.threads import in_bands, thread_count
from sfumato_kernels import c_means as kernel

require("sklearn", "learn", "Fuzzy c-means")

from sklearn.base import (  # noqa: E402
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.cluster import kmeans_plusplus  # noqa: E402
from sklearn.utils._param_validation import Interval, StrOptions  # noqa: E402
from sklearn.utils.validation import (  # noqa: E402
    _check_sample_weight,
    check_array,
    check_is_fitted,
    validate_data,
)

T = TypeVar("T")
Doubles = NDArray[np.float64]

# Sums are taken over chunks of a fixed size, so the number of threads changes no result.
_CHUNK_ROWS = 1 << 17
# So many points place the first centres as well as all would.
_START_ROWS = 20_000
# Sorting rows of bytes into distinct ones costs about as much as so many iterations.
_ITERATIONS_PER_SORT = 8


class Points(NamedTuple):
    rows: NDArray[Any]
    weights: Doubles | None


class Partition(NamedTuple):
    centres: Doubles
    iterations: int
    objective: float


class FuzzyCMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Clusters to which each point belongs by degrees that sum to 1.

    ``n_clusters`` is a count, or "auto" for the one from 2 to ``max_clusters`` with the least Xie-Beni index.
    ``m`` is the fuzziness, above 1. ``init`` is "split", which cuts the points across their main axes, with
    no seed; "k-means++", with ``random_state``; or ``[n_clusters, D]`` centres. It stops after ``max_iter``
    iterations, or when no centre moves by more than ``tol`` times the centres' extent. ``threads`` defaults
    to the cores.

    Fitting gives ``cluster_centers_``, in the order of given centres or else by rising sum; ``labels_``;
    ``n_clusters_``; ``n_iter_``; ``objective_``; and ``validity_``, the index of each count that was tried.

    >>> levels = np.array([[200], [10], [12], [198]], np.uint8)
    >>> clusters = FuzzyCMeans(n_clusters=2).fit(levels)
    >>> clusters.cluster_centers_.round().tolist(), clusters.labels_.tolist()
    ([[11.0], [199.0]], [1, 0, 0, 1])
    >>> clusters.predict_proba([[58]]).round(2).tolist()
    [[0.9, 0.1]]
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_clusters": [Interval(Integral, 1, None, closed="left"), StrOptions({"auto"})],
        "m": [Interval(Real, 1, None, closed="neither")],
        "init": [StrOptions({"split", "k-means++"}), "array-like"],
        "max_iter": [Interval(Integral, 1, None, closed="left")],
        "tol": [Interval(Real, 0, None, closed="left")],
        "max_clusters": [Interval(Integral, 2, None, closed="left")],
        "random_state": ["random_state"],
        "threads": [Interval(Integral, 1, None, closed="left"), None],
    }

    def __init__(
        self,
        n_clusters: int | str = 3,
        *,
        m: float = 2.0,
        init: str | ArrayLike = "split",
        max_iter: int = 300,
        tol: float = 1e-5,
        max_clusters: int = 8,
        random_state: Any = None,
        threads: int | None = None,
    ) -> None:
        self.n_clusters, self.m, self.init = n_clusters, m, init
        self.max_iter, self.tol, self.max_clusters = max_iter, tol, max_clusters
        self.random_state, self.threads = random_state, threads

    def fit(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Find the centres of ``[N, D]`` points. A weight counts as so many copies of its point."""
        self._validate_params()
        rows = self._checked(X, reset=True)
        if sample_weight is None:
            points = _distinct(rows, may_sort=self.max_iter > _ITERATIONS_PER_SORT)
        else:
            weights = _check_sample_weight(sample_weight, rows, dtype=np.float64, ensure_non_negative=True)
            if not weights.any():
                raise ValueError("every sample weight is zero; give some points a weight above 0")
            points = Points(rows[weights > 0], weights[weights > 0])
        mass = len(rows) if points.weights is None else points.weights.sum()
        partitions = [self._converge(points, start) for start in self._starts(points, max(mass, len(rows)))]
        self.validity_ = {len(one.centres): _xie_beni(one, mass) for one in partitions}
        centres, self.n_iter_, self.objective_ = min(partitions, key=lambda p: self.validity_[len(p.centres)])
        if isinstance(self.init, str):
            centres = centres[np.lexsort([*centres.T[::-1], centres.sum(axis=1)])]
        self.cluster_centers_, self.n_clusters_ = centres, len(centres)
        self._n_features_out = len(centres)
        self.labels_ = self._labels(rows)
        return self

    def with_centres(self, centres: ArrayLike) -> Self:
        """Take these ``[clusters, D]`` centres in the place of a fit, to predict with."""
        self.cluster_centers_ = check_array(centres, dtype=np.float64, input_name="centres")
        self.n_clusters_, self.n_features_in_ = self.cluster_centers_.shape
        self._n_features_out = self.n_clusters_
        return self

    def predict(self, X: ArrayLike) -> NDArray[np.int32]:
        """Each point's strongest cluster, from 0. No memberships are held."""
        return self._labels(self._checked(X))

    def predict_proba(self, X: ArrayLike) -> Doubles:
        """The memberships, ``[N, clusters]``."""
        rows = self._checked(X)
        out = np.empty((len(rows), self.n_clusters_))
        centres = self._centres()
        self._in_chunks(rows, lambda some: kernel.fill_memberships(rows[some], centres, self.m, out[some]))
        return out

    def transform(self, X: ArrayLike) -> Doubles:
        """The memberships, as a step of a pipeline."""
        return self.predict_proba(X)

    def score(self, X: ArrayLike, y: None = None) -> float:
        """The objective of these points, negated so that greater is better."""
        return -self._sums(Points(self._checked(X), None), self._centres())[2]

    def _checked(self, X: ArrayLike, reset: bool = False) -> NDArray[Any]:
        if not reset:
            check_is_fitted(self)
        types = [np.float64, np.float32, np.uint16, np.uint8]
        return np.asarray(validate_data(self, X, reset=reset, dtype=types, order="C"))

    def _centres(self) -> Doubles:
        return np.ascontiguousarray(self.cluster_centers_, np.float64)

    def _starts(self, points: Points, size: float) -> list[Doubles]:
        """The first centres for each count of clusters that is to be tried."""
        if not isinstance(self.init, str):
            centres = check_array(self.init, dtype=np.float64, order="C", copy=True, input_name="init")
            if centres.shape != (self.n_clusters, points.rows.shape[1]):
                raise ValueError(
                    f"init has the shape {centres.shape}, but n_clusters={self.n_clusters!r} and the points "
                    f"have {points.rows.shape[1]} columns; give a row for each cluster"
                )
            return [centres]
        if isinstance(self.n_clusters, str):
            # The index falls to 0 as the count nears that of the points, so it is trusted up to the root.
            counts = range(2, max(2, min(self.max_clusters, int(size**0.5))) + 1)
        else:
            counts = range(self.n_clusters, self.n_clusters + 1)
        rows, weights = _for_start(points, counts[-1])
        # Surplus clusters repeat a centre, and share its points.
        found = [min(count, len(rows)) for count in counts]
        if self.init == "split":
            splits = _splits(rows, weights, found[-1])
            starts = [splits[min(count, len(splits)) - 1] for count in found]
        else:
            seed = self.random_state
            starts = [kmeans_plusplus(rows, n, sample_weight=weights, random_state=seed)[0] for n in found]
        if isinstance(self.n_clusters, str):
            return starts
        return [np.resize(starts[0], (self.n_clusters, rows.shape[1]))]

    def _converge(self, points: Points, centres: Doubles) -> Partition:
        iterations, settled = 0, False
        while iterations < self.max_iter and not settled:
            moments, masses, _ = self._sums(points, centres)
            moved = np.divide(moments, masses[:, None], out=centres.copy(), where=masses[:, None] > 0)
            settled = self.tol > 0 and np.abs(moved - centres).max() <= self.tol * np.ptp(moved, axis=0).max()
            centres, iterations = moved, iterations + 1
        objective = self._sums(points, centres)[2]
        if not np.isfinite(objective):
            raise ValueError("the squared distances between these points overflow; scale them down")
        return Partition(centres, iterations, objective)

    def _sums(self, points: Points, centres: Doubles) -> tuple[Doubles, Doubles, float]:
        def of_chunk(some: slice) -> tuple[Doubles, Doubles, float]:
            weights = None if points.weights is None else points.weights[some]
            return kernel.accumulate(points.rows[some], weights, centres, self.m)

        moments, masses, objectives = zip(*self._in_chunks(points.rows, of_chunk), strict=True)
        return np.sum(moments, axis=0), np.sum(masses, axis=0), float(sum(objectives))

    def _labels(self, rows: NDArray[Any]) -> NDArray[np.int32]:
        out, centres = np.empty(len(rows), np.int32), self._centres()
        if _has_histogram(rows):
            levels = np.arange(256**rows.itemsize, dtype=rows.dtype)[:, None]
            table = np.empty(len(levels), np.int32)
            kernel.fill_labels(levels, centres, table)
            kernel.look_up(rows.ravel(), table, out)
        else:
            self._in_chunks(rows, lambda some: kernel.fill_labels(rows[some], centres, out[some]))
        return out

    def _in_chunks(self, rows: NDArray[Any], work: Callable[[slice], T]) -> list[T]:
        chunks = [slice(start, start + _CHUNK_ROWS) for start in range(0, len(rows), _CHUNK_ROWS)]
        threads = thread_count(self.threads, rows.size)
        bands = in_bands(lambda first, last: list(map(work, chunks[first:last])), 0, len(chunks), threads)
        return [result for band in bands for result in band]


def _has_histogram(rows: NDArray[Any]) -> bool:
    return rows.dtype.kind == "u" and rows.shape[1] == 1


def _distinct(rows: NDArray[Any], may_sort: bool) -> Points:
    """Grey levels and 8-bit colours, each once and with its count. Other points stay as they are."""
    if _has_histogram(rows):
        counts = kernel.histogram(rows.ravel())
        levels = np.flatnonzero(counts)
        return Points(levels.astype(rows.dtype)[:, None], counts[levels].astype(np.float64))
    if rows.dtype != np.uint8 or rows.shape[1] > 4 or not may_sort:
        return Points(rows, None)
    padded = np.zeros((len(rows), 4), np.uint8)
    for column in range(rows.shape[1]):
        padded[:, column] = rows[:, column]
    keys = padded.view(np.uint32).ravel()
    keys.sort()
    firsts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
    colours = keys[firsts].view(np.uint8).reshape(-1, 4)[:, : rows.shape[1]]
    return Points(np.ascontiguousarray(colours), np.diff(firsts, append=len(keys)).astype(np.float64))


def _for_start(points: Points, clusters: int) -> tuple[Doubles, Doubles]:
    """A sample of many points; or all, if the sample has too few distinct ones for the clusters."""
    rows, weights = points
    if len(rows) > _START_ROWS:
        shares = None if weights is None else weights / weights.sum()
        sample = rows[np.random.default_rng(0).choice(len(rows), _START_ROWS, p=shares)].astype(np.float64)
        if len(np.unique(sample @ np.sqrt(np.arange(2, 2 + rows.shape[1])))) >= clusters:
            return sample, np.ones(_START_ROWS)
    return rows.astype(np.float64), np.ones(len(rows)) if weights is None else weights


class Group:
    """Some points, and the cut across their main axis that lowers their scatter most."""

    def __init__(self, rows: Doubles, weights: Doubles) -> None:
        self.rows, self.weights = rows, weights
        self.centre = weights @ rows / weights.sum()
        self.gain = 0.0
        if (rows == rows[0]).all():
            return
        offsets = rows - self.centre
        scaled = offsets * np.sqrt(weights)[:, None]
        along = offsets @ np.linalg.eigh(scaled.T @ scaled)[1][:, -1]
        self.order = np.argsort(along)
        along, weights = along[self.order], weights[self.order]
        before, after = np.cumsum(weights)[:-1], np.cumsum(weights[::-1])[-2::-1]
        gains = np.cumsum(weights * along)[:-1] ** 2 * (1 / before + 1 / after) * (np.diff(along) > 0)
        self.cut, self.gain = gains.argmax() + 1, gains.max()

    def halves(self) -> "list[Group]":
        return [Group(self.rows[some], self.weights[some]) for some in np.split(self.order, [self.cut])]


def _splits(rows: Doubles, weights: Doubles, clusters: int) -> list[Doubles]:
    """The centres of 1, 2, ... groups, up to ``clusters`` or until each group is one distinct point."""
    groups = [Group(rows, weights)]
    splits = [np.array([groups[0].centre])]
    while len(groups) < clusters and (widest := max(groups, key=lambda group: group.gain)).gain > 0:
        groups.remove(widest)
        groups += widest.halves()
        splits.append(np.array([group.centre for group in groups]))
    return splits


def _xie_beni(partition: Partition, mass: float) -> float:
    """The mean fuzzy scatter over the squared distance between the two nearest centres."""
    centres = partition.centres
    gaps = [((centres[:k] - centres[k]) ** 2).sum(axis=1).min() for k in range(1, len(centres))]
    nearest = min(gaps, default=0)
    return float(partition.objective / (mass * nearest)) if nearest > 0 else np.inf
