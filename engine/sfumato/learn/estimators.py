"""scikit-learn estimators whose model is a rule base. They predict by running it, as its file would."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sfumato.errors import InputError, UsageError
from sfumato.extras import require
from sfumato.formulas.program import RowProgram
from sfumato.fuzzy.formats.naming import unused_names
from sfumato.fuzzy.inference import Inference
from sfumato.fuzzy.system import FuzzySystem
from sfumato.learn.class_rules import BALANCE, learn_class_rules
from sfumato.learn.sugeno_rules import USUAL_RULES, learn_sugeno_rules
from sfumato.learn.votes import FLOOR

require("sklearn", "learn", "Learning rules")

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin  # noqa: E402
from sklearn.utils import check_random_state  # noqa: E402
from sklearn.utils.multiclass import check_classification_targets  # noqa: E402
from sklearn.utils.validation import check_is_fitted, validate_data  # noqa: E402

Array = NDArray[np.float64]


class _RuleEstimator(BaseEstimator):  # type: ignore[misc]
    system_: FuzzySystem
    random_state: Any

    def _checked(self, X: Any, y: Any, **checks: Any) -> tuple[Array, NDArray[Any]]:
        for title, dtype in X.dtypes.items() if hasattr(X, "iloc") and hasattr(X, "columns") else ():
            if dtype.kind not in "biuf" and any(isinstance(cell, str) for cell in X[title]):
                raise InputError(f"the column {title!r} holds text; leave it out, or encode it as numbers")
        values, targets = validate_data(
            self, X, y, dtype=np.float64, ensure_all_finite=False, ensure_min_samples=2, **checks
        )
        self._check_finite(values)
        return values, targets

    def _check_finite(self, values: Array) -> None:
        for column in np.flatnonzero(~np.isfinite(values).all(axis=0))[:1]:
            raise InputError(
                f"the column {self._names[column]!r} holds NaN or infinity; leave those rows out, "
                "or put a SimpleImputer in front"
            )

    @property
    def _names(self) -> list[str]:
        numbered = [f"x{column}" for column in range(self.n_features_in_)]
        titles = getattr(self, "feature_names_in_", numbered)
        return [str(title) or other for title, other in zip(titles, numbered, strict=True)]

    def _output_name(self, y: Any, otherwise: str) -> str:
        name = getattr(y, "name", None)
        return unused_names([name if name and isinstance(name, str) else otherwise], self._names)[0]

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31))

    def _inputs(self, X: Any) -> dict[str, Array]:
        check_is_fitted(self)
        values = validate_data(self, X, dtype=np.float64, ensure_all_finite=False, reset=False)
        self._check_finite(values)
        return {name: values[:, self._names.index(name)] for name in self.system_.input_names}

    def _outputs(self, X: Any) -> Array:
        inputs = self._inputs(X)
        return np.asarray(self.system_.evaluate(inputs)[self.system_.outputs[0].name])


def _count(name: str, value: Any) -> int:
    if not isinstance(value, Integral) or value < 1:
        raise UsageError(f"{name} must be a whole number of at least 1, not {value!r}")
    return int(value)


class RuleClassifier(ClassifierMixin, _RuleEstimator):  # type: ignore[misc]
    """A few short rules in words. After ``fit``, ``system_`` is their ``FuzzySystem``.

    ``max_rules`` counts the last rule, which always fires. None is 10, or two for each class if that is more.
    ``max_conditions`` limits each rule. A row counts as the size of its class to the power of ``-balance``:
    at 0 all rows count alike, and at 1 all classes do. ``random_state`` draws the rows of a large table
    on which rules are sought, and ``progress`` shows a bar.

    >>> grams, sizes = [[90], [100], [110], [190], [200], [210]], ["small"] * 3 + ["large"] * 3
    >>> RuleClassifier().fit(grams, sizes).predict([[95], [400]]).tolist()
    ['small', 'large']
    """

    def __init__(
        self,
        max_rules: int | None = None,
        *,
        max_conditions: int = 3,
        balance: float = BALANCE,
        random_state: Any = 0,
        progress: bool = False,
    ) -> None:
        self.max_rules = max_rules
        self.max_conditions = max_conditions
        self.balance = balance
        self.random_state = random_state
        self.progress = progress

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from ``[rows, columns]`` numbers and ``[rows]`` classes. Frames and series give the names."""
        values, targets = self._checked(X, y)
        check_classification_targets(targets)
        if not 0 <= self.balance <= 1:
            raise UsageError(f"balance must lie in 0..1, not {self.balance}")
        self.classes_, labels = np.unique(targets, return_inverse=True)
        self.system_ = learn_class_rules(
            values,
            labels,
            self._names,
            [str(label) for label in self.classes_],
            output=self._output_name(y, "class"),
            balance=self.balance,
            max_rules=None if self.max_rules is None else _count("max_rules", self.max_rules),
            max_conditions=_count("max_conditions", self.max_conditions),
            seed=self._seed(),
            progress=self.progress,
        )
        return self

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The class that the rules vote for most."""
        numbers = self._outputs(X)
        return np.asarray(self.classes_[numbers.astype(np.intp) - 1])

    def predict_proba(self, X: ArrayLike) -> Array:
        """``[rows, classes]``: each class's share of the votes."""
        inputs = self._inputs(X)
        degrees = Inference(self.system_).term_degrees(self.system_.outputs[0].name)
        votes = RowProgram(list(degrees.values()), list(inputs))(list(inputs.values())).T + FLOOR
        return np.asarray(votes / votes.sum(axis=1, keepdims=True))


class RuleRegressor(RegressorMixin, _RuleEstimator):  # type: ignore[misc]
    """Takagi-Sugeno rules with linear conclusions. After ``fit``, ``system_`` is their ``FuzzySystem``.

    It takes as many of ``max_rules`` as the rows bear out. ``random_state`` ranks the inputs and draws the
    rows of a large table, and ``progress`` shows a bar.

    >>> heat = np.linspace(0, 40, 81)[:, np.newaxis]
    >>> RuleRegressor(max_rules=4).fit(heat, (heat[:, 0] - 20) ** 2).predict([[30]]).round(-1)
    array([100.])
    """

    def __init__(
        self, max_rules: int = USUAL_RULES, *, random_state: Any = 0, progress: bool = False
    ) -> None:
        self.max_rules = max_rules
        self.random_state = random_state
        self.progress = progress

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from ``[rows, columns]`` and ``[rows]`` numbers. Frames and series give the names."""
        values, targets = self._checked(X, y, y_numeric=True)
        self.system_ = learn_sugeno_rules(
            values,
            targets.astype(np.float64),
            self._names,
            output=self._output_name(y, "y"),
            max_rules=_count("max_rules", self.max_rules),
            seed=self._seed(),
            progress=self.progress,
        )
        return self

    def predict(self, X: ArrayLike) -> Array:
        """What the rules give."""
        return self._outputs(X)
