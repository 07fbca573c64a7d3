"""Logistic regression, a network, a random forest and a support vector machine, each kept as plain arrays."""

import math
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sfumato import require
from sfumato_kernels.forest import vote
from sfumato_plugins.detectors.learned.predictors import NAMES, Samples, standardised

Link = Literal["logit", "probit", "cloglog"]
Selection = Literal["stepwise", "forward", "backward", "none"]

_COLLINEAR = 1e-7  # the share of a predictor's variance that the others leave
_erfc = np.frompyfunc(math.erfc, 1, 1)


def probability(linear: Any, link: str = "logit") -> Any:
    if link == "logit":
        return 0.5 + 0.5 * np.tanh(0.5 * linear)
    if link == "probit":
        return 0.5 * _erfc(linear / -math.sqrt(2)).astype(linear.dtype)
    return -np.expm1(-np.exp(np.minimum(linear, 5)))


def _slope(linear: Any, chance: Any, link: Link) -> Any:
    if link == "logit":
        return chance * (1 - chance)
    if link == "probit":
        return np.exp(-0.5 * linear**2) / math.sqrt(2 * math.pi)
    return np.exp(np.minimum(linear, 5)) * (1 - chance)


def _p_of(chi_square: float) -> float:
    return math.erfc(math.sqrt(max(chi_square, 0) / 2))


class Logistic(NamedTuple):
    weights: NDArray[np.float32]
    bias: NDArray[np.float32]
    link: NDArray[np.str_]
    wald: NDArray[np.float64]
    """Each predictor's chi-square, which is 0 for those left out."""

    @classmethod
    def fit(
        cls, samples: Samples, labels: NDArray[np.bool_], link: Link, selection: Selection, p_value: float
    ) -> "Logistic":
        """A predictor enters by the score test and leaves by Wald's, at ``p_value``. One always stays."""
        values, mean, deviation = standardised(samples)
        model = _Regression(np.vstack([values, np.ones(len(labels))]), labels, link)
        model.select(selection, p_value)
        weights = model.weights[:-1] / deviation
        bias = np.array(model.weights[-1] - weights @ mean, np.float32)
        return cls(weights.astype(np.float32), bias, np.array(link), model.wald()[:-1])

    def scores(self, samples: Samples) -> Any:
        return probability(weighted_sum(self.weights, samples) + self.bias, str(self.link))


class _Regression:
    """Fisher scoring on the chosen rows of ``values``. The last row is the constant, and is always chosen."""

    def __init__(self, values: NDArray[np.float64], labels: NDArray[np.bool_], link: Link) -> None:
        self.values, self.labels, self.link = values, labels, link
        self.weights = np.zeros(len(values))
        self.chosen = np.arange(len(values)) == len(values) - 1
        self.converge()

    def select(self, selection: Selection, p_value: float) -> None:
        if selection in ("backward", "none"):
            for index in range(len(self.chosen)):
                self.chosen[index] |= self.unexplained()[index] > 0
            self.converge()
        tried = set()
        while selection != "none" and self.chosen.tobytes() not in tried:
            tried.add(self.chosen.tobytes())
            dropped = selection != "forward" and self._drop_weakest(p_value)
            if selection != "backward" and not dropped:
                self._add_strongest(p_value)

    def _add_strongest(self, p_value: float) -> None:
        scores = self.gradient**2 / np.where((left := self.unexplained()) > 0, left, np.inf)
        if _p_of(scores.max()) < p_value or not self.chosen[:-1].any():
            self.chosen[scores.argmax()] = True
            self.converge()

    def _drop_weakest(self, p_value: float) -> bool:
        wald = np.where(self.chosen, self.wald(), np.inf)[:-1]
        weakest, weights, loss = wald.argmin(), self.weights.copy(), self.loss
        if self.chosen[:-1].sum() < 2 or _p_of(wald[weakest]) < p_value:
            return False
        self.chosen[weakest], self.weights[weakest] = False, 0
        self.converge()
        # Wald's test overlooks a predictor that parts the classes almost perfectly; the likelihood does not.
        if _p_of(2 * (self.loss - loss)) >= p_value:
            return True
        self.chosen[weakest], self.weights = True, weights
        self.converge()
        return False

    def wald(self) -> NDArray[np.float64]:
        statistics = np.zeros(len(self.weights))
        statistics[self.chosen] = self.weights[self.chosen] ** 2 / np.diag(self._covariance())
        return statistics

    def unexplained(self) -> NDArray[np.float64]:
        """Each predictor's information beyond that of the chosen ones; 0 if it is collinear with them."""
        shared, own = self.information[self.chosen], np.diag(self.information)
        left = own - (shared * (self._covariance() @ shared)).sum(axis=0)
        return np.where((left > _COLLINEAR * own) & ~self.chosen, left, 0)

    def converge(self) -> None:
        self.loss = self._measure()
        if self.loss > len(self.labels):  # Worse than guessing, as after losing a predictor that was needed.
            self.weights[:] = 0
            self.loss = self._measure()
        for _ in range(50):
            step = self._covariance() @ self.gradient[self.chosen]
            if step @ self.gradient[self.chosen] < 1e-4:
                return
            self.weights[self.chosen] += step
            while (after := self._measure()) > self.loss and np.abs(step).max() > 1e-9:
                step /= 2
                self.weights[self.chosen] -= step
            self.loss = after

    def _covariance(self) -> Any:
        information = self.information[np.ix_(self.chosen, self.chosen)]
        return np.linalg.inv(information + 1e-9 * np.eye(len(information)))

    def _measure(self) -> float:
        """Set the gradient and the information of all predictors, and give the negative log-likelihood."""
        linear = self.weights @ self.values
        chance = np.clip(probability(linear, self.link), 1e-12, 1 - 1e-12)
        slope, variance = _slope(linear, chance, self.link), chance * (1 - chance)
        self.gradient = self.values @ ((self.labels - chance) * slope / variance)
        weighted = self.values * (slope / np.sqrt(variance))
        self.information = weighted @ weighted.T
        return float(-np.log(np.where(self.labels, chance, 1 - chance)).sum())


Activation = Literal["arctan", "tanh", "exp"]

_EXP_LIMIT = 10
# Each activation, and its slope from its input and output.
_ACTIVATIONS: dict[str, tuple[Callable[[Any], Any], Callable[[Any, Any], Any]]] = {
    "arctan": (np.arctan, lambda given, _: 1 / (1 + given * given)),
    "tanh": (np.tanh, lambda _, made: 1 - made * made),
    "exp": (
        lambda given: np.exp(np.minimum(given, _EXP_LIMIT)),
        lambda given, made: made * (given < _EXP_LIMIT),
    ),
}
_ITERATIONS, _DECAY = 200, 1.0


class Network(NamedTuple):
    hidden: NDArray[np.float32]
    hidden_bias: NDArray[np.float32]
    weights: NDArray[np.float32]
    bias: NDArray[np.float32]
    activation: NDArray[np.str_]

    @classmethod
    def fit(
        cls,
        samples: Samples,
        labels: NDArray[np.bool_],
        chosen: NDArray[np.bool_],
        units: int,
        activation: Activation,
        seed: int,
    ) -> "Network":
        """Minimise cross-entropy with L-BFGS, on the ``chosen`` predictors."""
        minimize = require("scipy.optimize", "analysis", "Training the network").minimize
        values, mean, deviation = standardised(samples[chosen])
        # Neighbouring pixels are much alike, and the search is far quicker on uncorrelated inputs.
        variances, axes = np.linalg.eigh(values @ values.T / len(labels))
        whitening = axes.T / np.sqrt(np.maximum(variances, 0) + 0.01)[:, None]
        inputs = np.vstack([whitening @ values, np.ones(len(labels))]).astype(np.float32)
        function, slope = _ACTIVATIONS[activation]
        targets = labels.astype(np.float32)

        def parts(vector: Any) -> tuple[Any, Any, Any]:
            vector = vector.astype(np.float32)
            return vector[: -units - 1].reshape(units, -1), vector[-units - 1 : -1], vector[-1]

        def loss(vector: Any) -> tuple[float, Any]:
            hidden, weights, bias = parts(vector)
            given = hidden @ inputs
            made = function(given)
            linear = weights @ made + bias
            errors = probability(linear) - targets
            inner = (slope(given, made) * errors) @ inputs.T * weights[:, None]
            entropy = np.log1p(np.exp(-np.abs(linear))) + np.maximum(linear, 0) - targets * linear
            total = entropy.sum(dtype=np.float64) + _DECAY / 2 * vector @ vector
            gradient = np.r_[inner.ravel(), made @ errors, errors.sum()] + _DECAY * vector
            return total / len(labels), gradient / len(labels)

        first = np.random.default_rng(seed).normal(0, 0.1, units * (len(inputs) + 1) + 1)
        best = minimize(loss, first, jac=True, method="L-BFGS-B", options={"maxiter": _ITERATIONS}).x
        inner, weights, bias = parts(best)
        hidden = np.zeros((units, len(samples)), np.float32)
        hidden[:, chosen] = inner[:, :-1] @ whitening / deviation
        hidden_bias = (inner[:, -1] - hidden[:, chosen] @ mean).astype(np.float32)
        return cls(hidden, hidden_bias, weights, np.array(bias), np.array(activation))

    def scores(self, samples: Samples) -> Any:
        made = _ACTIVATIONS[str(self.activation)][0](
            product(self.hidden, samples) + self.hidden_bias[:, None]
        )
        return probability(weighted_sum(self.weights, made) + self.bias)


_SAMPLE_OF_A_TREE = 0.6


class Forest(NamedTuple):
    """The nodes of all trees in depth-first order, as ``sfumato_kernels.forest.vote`` takes them."""

    roots: NDArray[np.int32]
    columns: NDArray[np.int32]
    values: NDArray[np.float32]
    seconds: NDArray[np.int32]
    importance: NDArray[np.float64]
    """Each predictor's share of the fall in impurity."""

    @classmethod
    def fit(
        cls,
        samples: Samples,
        labels: NDArray[np.bool_],
        trees: int,
        tried: int,
        leaf: int,
        depth: int,
        seed: int,
    ) -> "Forest":
        forest = require("sklearn.ensemble", "train", "Growing a forest").RandomForestClassifier(
            trees,
            max_features=tried,
            min_samples_leaf=leaf,
            max_depth=depth,
            max_samples=max(1, round(_SAMPLE_OF_A_TREE * len(labels))),
            random_state=seed,
            n_jobs=-1,
        )
        return cls.of(forest.fit(samples.T, labels))

    @classmethod
    def of(cls, forest: Any) -> "Forest":
        trees = [estimator.tree_ for estimator in forest.estimators_]
        roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])], dtype=np.int32)
        columns = np.concatenate([tree.feature for tree in trees]).astype(np.int32)
        exact = np.concatenate(
            [np.where(tree.feature < 0, tree.value[:, 0, 1], tree.threshold) for tree in trees]
        )
        values = exact.astype(np.float32)
        # Rounded down, a threshold parts float32 samples exactly as it did.
        values = np.where(values > exact, np.nextafter(values, np.float32(-np.inf)), values)
        seconds = np.concatenate(
            [tree.children_right + root for tree, root in zip(trees, roots, strict=True)]
        )
        return cls(roots, columns, values, seconds.astype(np.int32), forest.feature_importances_)

    def is_sound(self) -> bool:
        """Whether every path stays within the arrays and ends, which the kernel takes on trust."""
        count, forks = len(self.columns), np.flatnonzero(self.columns >= 0)
        return bool(
            self.values.shape == self.seconds.shape == (count,)
            and np.all(self.columns < len(NAMES))
            and np.all((self.roots >= 0) & (self.roots < count))
            and np.all((self.seconds[forks] > forks + 1) & (self.seconds[forks] < count))
        )

    def scores(self, samples: Samples) -> Any:
        votes = np.empty(samples.shape[1], np.float32)
        vote(samples, self.roots, self.columns, self.values, self.seconds, votes)
        return votes / len(self.roots)


SVM_PIXELS = 25_000


class SupportVectors(NamedTuple):
    """The kernel is expanded about a few centres (Nyström's method), not thousands of support vectors."""

    mean: NDArray[np.float32]
    scale: NDArray[np.float32]
    centres: NDArray[np.float32]
    """None of them for the linear machine."""
    weights: NDArray[np.float32]
    bias: NDArray[np.float32]

    @classmethod
    def fit(cls, samples: Samples, labels: NDArray[np.bool_], centres: int, seed: int) -> "SupportVectors":
        """On at most 25,000 of the samples. Platt's scaling turns the margin into a probability."""
        machine = require("sklearn.svm", "train", "Training a support vector machine").LinearSVC(dual=False)
        expansion = require("sklearn.kernel_approximation", "train", "Training a support vector machine")
        some = np.random.default_rng(seed).permutation(len(labels))[:SVM_PIXELS]
        values, mean, deviation = standardised(samples[:, some])
        scale = 1 / (deviation * np.sqrt(2 * len(samples)))
        inputs, labels = values.T / np.sqrt(2 * len(samples)), labels[some]
        points, mixing = np.empty((0, len(samples))), np.eye(len(samples))
        if centres:
            kernel = expansion.Nystroem(gamma=1, n_components=min(centres, len(labels)), random_state=seed)
            inputs = kernel.fit_transform(inputs)
            points, mixing = kernel.components_, kernel.normalization_
        margins = machine.fit(inputs, labels).decision_function(inputs)
        platt = Logistic.fit(margins[None], labels, "logit", "none", 1)
        weights = platt.weights * (machine.coef_[0] @ mixing)
        bias = platt.weights[0] * machine.intercept_[0] + platt.bias
        return cls(*(np.array(part, np.float32) for part in (mean, scale, points, weights, bias)))

    def scores(self, samples: Samples) -> Any:
        inputs = (samples - self.mean[:, None]) * self.scale[:, None]
        if len(self.centres):
            near = product(2 * self.centres, inputs)
            near -= np.square(self.centres).sum(axis=1)[:, None]
            near -= np.square(inputs).sum(axis=0)
            inputs = np.exp(near, out=near)
        return probability(weighted_sum(self.weights, inputs) + self.bias)


# Up to this many multiplications, OpenBLAS wakes no other thread. Bands already run side by side, and
# its threads would fight them.
_ON_ONE_THREAD = 1 << 18


def product(matrix: NDArray[Any], samples: NDArray[Any]) -> NDArray[Any]:
    """``matrix @ samples``, on the calling thread."""
    result = np.empty((len(matrix), samples.shape[1]), np.result_type(matrix, samples))
    step = max(_ON_ONE_THREAD // matrix.size // 64, 1) * 64
    for start in range(0, samples.shape[1], step):
        np.matmul(matrix, samples[:, start : start + step], out=result[:, start : start + step])
    return result


def weighted_sum(weights: NDArray[Any], samples: NDArray[Any]) -> Any:
    """BLAS would also round a pixel by its place in the band, so that tiles changed the result."""
    return np.einsum("k,kn->n", weights, samples)
