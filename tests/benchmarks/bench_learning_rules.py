"""Rules learned from tables: errors beside anfis-toolbox, a tree and a linear model, and times."""

import os
import time

import numpy as np
from anfis_toolbox import ANFISRegressor
from sklearn import datasets
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

import sfumato
from benchmarks.measuring import data_folder, print_table
from series import mackey_glass
from sfumato.learn import RuleClassifier, RuleRegressor


def timed(fit, *data):
    start = time.process_time()
    return fit(*data), time.process_time() - start


def rules_of(model):
    return len(model.system_.blocks[0].rules)


def regression():
    points = np.random.default_rng(0).uniform(-10, 10, (1000, 2))
    sets = {"Mackey-Glass": mackey_glass(), "sinc": (points, np.sinc(points / np.pi).prod(axis=1))}
    RuleRegressor().fit(points[:50], points[:50, 0] ** 2)  # Imports are not timed.
    rows = []
    for name, (X, y) in sets.items():
        fits = {"RuleRegressor": RuleRegressor(16).fit, "FuzzyNetwork": sfumato.FuzzyNetwork.fit}
        if name == "Mackey-Glass":
            fits["anfis-toolbox"] = ANFISRegressor(n_mfs=2, epochs=500, random_state=0).fit
        for title, fit in fits.items():
            model, seconds = timed(fit, X[:500], y[:500])
            error = np.mean((np.ravel(model.predict(X[500:])) - y[500:]) ** 2)
            rows.append(
                [name, title, f"{error**0.5:.5f}", f"{1 - error / y[500:].var():.3f}", f"{seconds:.2f}"]
            )
    print_table(["Set", "Model", "Test RMSE", "R2", "Seconds"], rows)


def measured_nuclei():
    """Whether each object that was found is one true nucleus, at an IoU over 0.5, from its measures."""
    measures = "area perimeter axis_major_length axis_minor_length eccentricity intensity_mean intensity_std"
    rows, is_true = [], []
    for path in sorted((data_folder() / "nuclei" / "images").iterdir()):
        image, truth = sfumato.read_image(path), sfumato.read_image(path.parents[1] / "labels" / path.name)
        found = sfumato.find_objects(image)
        shared = np.zeros((int(found.max()) + 1, int(truth.max()) + 1))
        np.add.at(shared, (np.asarray(found), np.asarray(truth)), 1)
        unions = shared.sum(axis=0) + shared.sum(axis=1, keepdims=True) - shared
        for row in sfumato.measure_objects(found, image):
            rows.append([row[name] for name in measures.split()])
            is_true.append((shared > unions / 2)[row["label"], 1:].any())
    return np.array(rows), np.array(is_true)


def classification():
    names = "iris", "wine", "breast_cancer", "digits"
    sets = {name: getattr(datasets, f"load_{name}")(return_X_y=True) for name in names}
    sets["classes of 90, 8 and 2%"] = datasets.make_classification(
        2000, 12, n_informative=5, n_classes=3, weights=[0.9, 0.08], flip_y=0, random_state=0
    )
    sets["two moons"] = datasets.make_moons(500, noise=0.2, random_state=0)
    if "SFUMATO_DATA" in os.environ:
        sets["nuclei, rightly found or not"] = measured_nuclei()
    folds, rows = StratifiedKFold(5, shuffle=True, random_state=0), []
    for name, (X, y) in sets.items():
        limit = max(10, 2 * len(set(y)))
        line = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
        models = RuleClassifier(), DecisionTreeClassifier(max_leaf_nodes=limit, random_state=0), line
        measures = ["accuracy", "balanced_accuracy"]
        runs = [cross_validate(m, X, y, cv=folds, scoring=measures, return_estimator=True) for m in models]
        scores = [" / ".join(f"{100 * run[f'test_{m}'].mean():.1f}" for m in measures) for run in runs]
        rows.append([name, f"{np.mean([*map(rules_of, runs[0]['estimator'])]):.1f} of {limit}", *scores])
    print_table(["Set", "Rules", "Accuracy / balanced, %", "Tree", "Linear"], rows)


def large_tables():
    X, y = datasets.make_friedman1(100_000, 20, noise=1, random_state=0)
    rows = []
    for model, targets in (RuleRegressor(), y), (RuleClassifier(), np.digitize(y, [10, 15, 20])):
        _, seconds = timed(model.fit, X, targets)
        rows.append(
            [type(model).__name__, rules_of(model), f"{model.score(X, targets):.3f}", f"{seconds:.1f}"]
        )
    print_table(["100,000 x 20", "Rules", "Score", "Seconds"], rows)


if __name__ == "__main__":
    with threadpool_limits(1):
        regression()
        large_tables()
        classification()
