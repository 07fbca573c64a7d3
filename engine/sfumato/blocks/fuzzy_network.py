"""A four-layer fuzzy neural network, whose links weigh how unlike an input term and an output term are."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sfumato.blocks.least_squares import Vector, separable_least_squares
from sfumato.errors import UsageError

_erfc = np.vectorize(math.erfc, otypes=[np.float64])
# Keeps the third layer's ratio defined where no term fires, or where terms are identical.
_TINY = 1e-12
# Terms are added until this share of the variance is left, or so many more have not helped.
_TERMS_TRIED, _GOOD_ENOUGH, _PATIENCE = range(3, 13), 0.002, 3
# For each sample, what the squares of the output weights and of the terms' moves cost.
_RIDGE, _STIFFNESS = 1e-8, 2e-6


def mutual_subsethood(
    centre: ArrayLike, spread: ArrayLike, other_centre: ArrayLike, other_spread: ArrayLike
) -> NDArray[np.float64]:
    """Of two sets ``exp(-((x - centre) / spread)**2)``, the area of the minimum over that of the maximum.

    >>> float(mutual_subsethood(0, 1, 0, 2))
    0.5
    """
    narrow, wide = np.minimum(spread, other_spread), np.maximum(spread, other_spread)
    if not (narrow > 0).all():
        raise UsageError("a spread must be above 0")
    return _subsethood(np.abs(np.subtract(centre, other_centre, dtype=np.float64)), narrow, wide)


def _subsethood(gap: Any, narrow: Any, wide: Any) -> NDArray[np.float64]:
    # The curves cross between their centres and again beyond the narrow one, at these many spreads from both.
    near = _erfc(gap / (wide + narrow))
    with np.errstate(divide="ignore", invalid="ignore"):
        far = np.where(wide > narrow, _erfc(gap / (wide - narrow)), 0)
    shared = ((wide + narrow) * near - (wide - narrow) * far) / 2
    return np.asarray(shared / (wide + narrow - shared))


@dataclass(frozen=True, eq=False)
class FuzzyNetwork:
    """From ``[..., inputs]`` to one number. Make one with ``fit``; its fields are plain arrays.

    >>> rows = np.linspace(0, 1, 50)[:, np.newaxis]
    >>> network = FuzzyNetwork.fit(rows, rows[:, 0] ** 2)
    >>> network.predict([[0.5]]).round(2)
    array([0.25])
    """

    input_centres: Vector
    """``[inputs, terms]``, as are the spreads."""
    input_spreads: Vector
    output_centres: Vector
    output_spreads: Vector
    output_weights: Vector
    bias: float
    input_range: Vector
    """``[2, inputs]``: the values at 0 and 1 on the terms' scale. 1 is the end that raises the result."""
    errors: list[float] = field(default_factory=list)
    """The mean squared error at the start of training and after each step."""

    @classmethod
    def fit(
        cls,
        inputs: ArrayLike,
        targets: ArrayLike,
        *,
        terms: int | None = None,
        steps: int = 100,
        seed: int = 0,
    ) -> "FuzzyNetwork":
        """Train on ``[samples, inputs]`` and ``[samples]`` by Levenberg-Marquardt. Any units will do.

        ``terms`` is how many each variable has. By default they grow from 3, for as long as that helps.
        """
        values, wanted = np.asarray(inputs, np.float64), np.asarray(targets, np.float64)
        values = values[:, None] if values.ndim == 1 else values
        if values.ndim != 2 or wanted.shape != values.shape[:1] or not values.size:
            raise UsageError(
                f"expected [samples, inputs] and [samples], not {values.shape} and {wanted.shape}"
            )
        if not (np.isfinite(values).all() and np.isfinite(wanted).all()):
            raise UsageError("the samples hold NaN or infinity; leave those rows out")
        if terms is not None and terms < 2:
            raise UsageError(f"terms must be at least 2, not {terms}")
        mean, scale = wanted.mean(), wanted.std() or 1.0
        standard = (wanted - mean) / scale
        tried: list[FuzzyNetwork] = []
        expected: list[float] = []
        for count in [terms] if terms else _TERMS_TRIED:
            tried.append(
                network := cls._initial(values, standard, count, seed)._trained(values, standard, steps)
            )
            # Generalised cross-validation: the error to expect on new samples.
            free = 1 - len(network._point()) / len(values)
            expected.append(network.errors[-1] / free**2 if free > 0 else np.inf)
            if free <= 0 or expected[-1] < _GOOD_ENOUGH or len(tried) - np.argmin(expected) > _PATIENCE:
                break
        found = tried[np.argmin(expected)]
        return replace(
            found,
            output_weights=found.output_weights * scale,
            bias=float(found.bias * scale + mean),
            errors=[float(error * scale**2) for error in found.errors],
        )

    def _trained(self, values: Vector, wanted: Vector, steps: int) -> "FuzzyNetwork":
        """Only the terms are searched for. The output weights and the bias follow from them."""
        scaled, linear = self._scaled(values), len(self.output_weights) + 1
        start = self._point()[:-linear]

        def moved(moves: Vector, weights: Vector) -> FuzzyNetwork:
            return self._at(np.concatenate([start + moves, weights]))

        def basis(moves: Vector) -> Vector:
            centroids = moved(moves, np.zeros(linear))._layers(scaled)[3]
            return np.column_stack([centroids, np.ones(len(scaled))])

        moves, weights, errors = separable_least_squares(
            basis,
            lambda moves, weights: moved(moves, weights)._jacobian(scaled)[:, :-linear],
            np.zeros(len(start)),
            wanted,
            ridge=_RIDGE * len(wanted),
            stiffness=_STIFFNESS * len(wanted),
            steps=steps,
            tolerance=1e-4,
        )
        return replace(moved(moves, weights), errors=errors)

    def predict(self, inputs: ArrayLike) -> NDArray[np.float64]:
        values, count = np.atleast_1d(np.asarray(inputs, np.float64)), len(self.input_centres)
        values = values[:, None] if count == 1 and values.ndim == 1 else values
        if values.shape[-1] != count:
            raise UsageError(
                f"the network takes {count} inputs along the last axis, not shape {values.shape}"
            )
        return self._layers(self._scaled(values.reshape(-1, count)))[-1].reshape(values.shape[:-1])

    @property
    def links(self) -> NDArray[np.float64]:
        """``[inputs, terms, output terms]``: 1 less the mutual subsethood of the two terms."""
        spreads = self.input_spreads[..., None], self.output_spreads
        gaps = np.abs(self.input_centres[..., None] - self.output_centres)
        return 1 - _subsethood(gaps, np.minimum(*spreads), np.maximum(*spreads))

    @classmethod
    def _initial(cls, values: Vector, wanted: Vector, terms: int, seed: int) -> "FuzzyNetwork":
        # Without jitter, each input term would equal an output term, where their link has no slope.
        rng, shape, gap = np.random.default_rng(seed), (values.shape[1] + 1, terms), 1 / (terms - 1)
        centres = np.linspace(0, 1, terms) + rng.normal(0, 0.1 * gap, shape)
        spreads = 0.8 * gap * np.exp(rng.normal(0, 0.1, shape))
        low, high = values.min(axis=0), values.max(axis=0)
        ends = np.stack([low, np.where(high > low, high, low + 1)])
        # The third layer rises with every input, so training stalls unless each runs with the target.
        slopes = np.linalg.lstsq((values - values.mean(axis=0)) / (ends[1] - ends[0]), wanted)[0]
        ends = np.where(slopes < 0, ends[::-1], ends)
        return cls(centres[1:], spreads[1:], centres[0], spreads[0], np.zeros(terms), 0.0, ends)

    def _scaled(self, values: Vector) -> Vector:
        low, high = self.input_range
        # Far from every term, the result would follow the widest of them, or fall to the bias.
        return np.asarray(np.clip((values - low) / (high - low), -0.25, 1.25))

    def _point(self) -> Vector:
        """Spreads are trained as logarithms, which keeps them above 0."""
        terms = (
            self.input_centres,
            np.log(self.input_spreads),
            self.output_centres,
            np.log(self.output_spreads),
        )
        return np.concatenate([*terms, self.output_weights, self.bias], axis=None)

    def _at(self, point: Vector) -> "FuzzyNetwork":
        count, terms = self.input_centres.shape
        rows = point[:-1].reshape(-1, terms)
        inputs = rows[:count], np.exp(rows[count:-3])
        return FuzzyNetwork(*inputs, rows[-3], np.exp(rows[-2]), rows[-1], point[-1], self.input_range)

    def _layers(self, scaled: Vector) -> tuple[Vector, ...]:
        """Each input term's distance and mass, each output term's total and centroid, and the result."""
        distances = ((scaled[..., None] - self.input_centres) / self.input_spreads).reshape(
            len(scaled), self.input_centres.size
        )
        masses = np.exp(-(distances**2)) * self.input_spreads.ravel()
        links = self.links.reshape(masses.shape[1], -1)
        totals = masses @ links + _TINY
        centroids = masses @ (links * self.input_centres.reshape(-1, 1)) / totals
        return distances, masses, totals, centroids, centroids @ self.output_weights + self.bias

    def _jacobian(self, scaled: Vector) -> Vector:
        distances, masses, totals, centroids, _ = self._layers(scaled)
        centres, spreads = self.input_centres.reshape(-1, 1), self.input_spreads.reshape(-1, 1)
        links, gains = self.links.reshape(len(centres), -1), self.output_weights / totals
        by_link = masses[..., None] * gains[:, None] * (centres - centroids[:, None])
        by_log_mass = np.einsum("snm,nm->sn", by_link, links)
        # A link depends on just two terms, so nudging all the terms of a layer at once gives every slope.
        step = 1e-6
        nudges: dict[str, Callable[[float], Any]] = {
            "input_centres": lambda by: self.input_centres + by,
            "input_spreads": lambda by: self.input_spreads * math.exp(by),
            "output_spreads": lambda by: self.output_spreads * math.exp(by),
        }
        along, inner, outer = (
            (replace(self, **{name: to(step)}).links - replace(self, **{name: to(-step)}).links).reshape(
                links.shape
            )
            / (2 * step)
            for name, to in nudges.items()
        )
        return np.column_stack(
            [
                masses * (gains @ links.T)
                + 2 * distances / spreads.T * by_log_mass
                + np.einsum("snm,nm->sn", by_link, along),
                (1 + 2 * distances**2) * by_log_mass + np.einsum("snm,nm->sn", by_link, inner),
                -np.einsum("snm,nm->sm", by_link, along),
                np.einsum("snm,nm->sm", by_link, outer),
                centroids,
                np.ones(len(scaled)),
            ]
        )
