import numpy as np
import pandas as pd
import pytest
from sklearn import datasets
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import check_estimator

from series import mackey_glass
from sfumato import FuzzySystem, InputError, UsageError
from sfumato.blocks.least_squares import differences
from sfumato.fuzzy.rules import statements
from sfumato.learn import RuleClassifier, RuleRegressor, sugeno_rules
from sfumato.learn import votes as voting

AWKWARD = ["sepal length (cm)", "x", 'a "b", c', "if"]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("estimator", [RuleClassifier(4, max_conditions=1), RuleRegressor(2)])
def test_scikit_learns_checks(estimator):
    check_estimator(estimator)


def test_the_saved_classes_are_the_predicted_ones(tmp_path, rng):
    X, y = datasets.load_iris(return_X_y=True)
    words = pd.Series(np.array(["null", "1", "not so: good"])[y], name="the kind")
    model = RuleClassifier().fit(pd.DataFrame(X, columns=AWKWARD), words)
    model.system_.save(tmp_path / "rules.yaml")
    far = pd.DataFrame(rng.normal(4, 1, (300, 4)) * rng.choice([1, -30, 1e9], (300, 4)), columns=AWKWARD)
    graded = FuzzySystem.load(tmp_path / "rules.yaml").grade(far)
    assert graded["the kind"].tolist() == model.predict(far).tolist()
    assert (graded["the kind_degree"] > 0).all()
    assert RuleClassifier().fit(pd.DataFrame(X, columns=AWKWARD), words).system_.text == model.system_.text


def test_the_saved_numbers_are_the_predicted_ones(tmp_path, rng):
    X = pd.DataFrame(rng.random((200, 4)) * [1e-6, 1, 1e3, 0] + [0, 0, 1.7e9, 5], columns=AWKWARD)
    y = np.sin(4e6 * X.iloc[:, 0]) * X["x"] + (X.iloc[:, 2] - 1.7e9) / 1e3
    model = RuleRegressor(4).fit(X, y)
    assert model.score(X, y) > 0.999
    model.system_.save(tmp_path / "rules.yaml")
    far = X * rng.choice([1, -30, 1e9], X.shape)
    assert np.isfinite(model.predict(far)).all()
    assert np.array_equal(FuzzySystem.load(tmp_path / "rules.yaml").evaluate(far)["y"], model.predict(far))


def test_wine_takes_a_few_short_rules():
    X, y = datasets.load_wine(return_X_y=True)
    assert cross_val_score(RuleClassifier(), X, y, cv=3).mean() > 0.9
    rules = RuleClassifier(5, max_conditions=2).fit(X, y).system_.blocks[0].rules
    assert len(rules) <= 5
    assert max(len(statements(rule.condition)) for rule in rules) <= 2


def test_many_grades_on_one_measure_get_ordered_terms():
    sizes = np.linspace(0, 50, 250, endpoint=False)[:, None]
    model = RuleClassifier().fit(sizes, sizes[:, 0] // 10)
    assert model.predict([[5], [15], [25], [35], [45]]).tolist() == [0, 1, 2, 3, 4]
    names = [term.name for term in model.system_.inputs[0].terms]
    assert names == ["very_low", "low", "medium", "high", "very_high"]


def test_no_rule_is_given_twice():
    X, y = datasets.make_blobs(90, centers=[[0, 0], [6, 0], [3, 6]], random_state=0)
    rules = RuleClassifier().fit(X, y).system_.blocks[0].rules
    assert len({(rule.condition, rule.conclusions) for rule in rules}) == len(rules)
    assert max(rule.weight for rule in rules) == 1


def test_a_rare_class_is_found(rng):
    X, y = rng.normal(size=(2000, 3)), np.arange(2000) % 100 == 0
    X[y, 1] += 4
    model = RuleClassifier(3).fit(X[:1000], y[:1000])
    assert model.predict(X[1000:])[y[1000:]].mean() >= 0.7
    assert model.score(X[1000:], y[1000:]) > 0.93


def test_mackey_glass():
    X, y = mackey_glass()
    misses = RuleRegressor(16).fit(X[:500], y[:500]).predict(X[500:]) - y[500:]
    assert np.sqrt(np.mean(misses**2)) <= 0.002


def test_a_noisy_plane_stays_one_rule(rng):
    X = rng.normal(size=(300, 3))
    model = RuleRegressor(4).fit(X, X @ [2, 0, -1] + 5 + np.random.default_rng(0).normal(0, 0.1, 300))
    assert model.predict([[0, 0, 0], [10, 0, 0]]) == pytest.approx([5, 25], abs=0.3)


def test_the_slopes_are_the_numerical_ones(rng):
    X = rng.normal(size=(40, 3))
    fit = sugeno_rules._Fit(sugeno_rules._grid(X, np.arange(2), 6), X, X[:, 0])
    point, weights = rng.normal(0, 0.3, len(fit.point)), rng.normal(size=18)
    expected = differences(lambda at: fit.basis(at) @ weights, point)
    assert fit.slopes(point, weights) == pytest.approx(expected, abs=1e-5)

    low, high, other = (voting.Cut(*cut) for cut in [(0, -1, -0.2), (0, 0.1, 1), (2, -1, 1)])
    sides = [(), ((low, True), (high, False), (other, True)), ((other, False),)]
    votes = [voting.Vote(tuple(voting.Side(*s) for s in own), n % 2, 0.5) for n, own in enumerate(sides)]
    problem = voting._Refinement(voting.Rows(X, np.arange(40) % 2, np.ones(40), 40, rng), votes)
    expected = differences(lambda at: np.array(problem.loss_and_slopes(at)[0]), problem.start)
    assert problem.loss_and_slopes(problem.start)[1] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("estimator", [RuleClassifier, RuleRegressor])
def test_bad_columns_are_named(estimator):
    with pytest.raises(InputError, match="'b' holds text"):
        estimator().fit(pd.DataFrame({"a": [1, 2], "b": ["u", "v"]}), [0, 1])
    with pytest.raises(InputError, match="'b' holds NaN"):
        estimator().fit(pd.DataFrame({"a": [1, 2], "b": [1, None]}), [0, 1])
    assert estimator().fit([[3]] * 4, [1, 1, 1, 1]).predict([[9]]) == [1]


def test_each_class_needs_a_rule():
    with pytest.raises(UsageError, match="3 classes"):
        RuleClassifier(2).fit([[1], [2], [3]], list("abc"))
