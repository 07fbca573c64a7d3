import csv
import json
import subprocess
import sys

import numpy as np
import pytest
from scipy import ndimage, optimize, stats
from sklearn.ensemble import RandomForestClassifier

import sfumato
from boundary_sets import discs, write_discs
from sfumato.trained_file import read_trained, write_trained
from sfumato_plugins.detectors.learned.classifiers import Forest, Logistic, Network, SupportVectors
from sfumato_plugins.detectors.learned.predictors import NAMES, PERCENTS, Predictors, cut_at, f_by_percent


@pytest.mark.parametrize("shape", [(1, 7), (6, 1), (23, 31), (70, 90)])
def test_every_predictor_against_scipy(rng, shape):
    grey, given = rng.random((2, *shape), np.float32)
    found = Predictors(grey, given, blur=0, share=0.3)
    e, (height, width) = (given - given.min()) / np.ptp(given), shape
    angle = np.arctan2(*(ndimage.sobel(grey, axis, mode="nearest") for axis in (0, 1)))
    row, column = (np.indices(shape) + 0.5) / np.reshape(shape, (2, 1, 1))
    window = np.array(
        [np.pad(e, 1, "edge")[y : y + height, x : x + width] for y in range(3) for x in range(3)]
    )
    around = [0, 1, 2, 3, 5, 6, 7, 8]
    expected = [
        e,
        np.sin(angle),
        np.cos(angle),
        row,
        column,
        np.minimum(row, 1 - row),
        np.minimum(column, 1 - column),
    ]
    expected += list(window[around])
    for pixels in (around, [3, 4, 5], [1, 4, 7], [0, 4, 8], [2, 4, 6]):
        expected += [measure(window[pixels], axis=0) for measure in (np.max, np.min, np.mean)]
    ridges, of_segments = sfumato.suppress_non_maxima(e, fade=0), np.zeros((7, *shape))
    labels, count = ndimage.label(ridges > cut_at(ridges, 30), np.ones((3, 3)))
    for label in range(1, count + 1):
        ys, xs = np.nonzero(labels == label)
        values, box = e[ys, xs], (np.ptp(ys) + 1) * (np.ptp(xs) + 1)
        thirds = min(
            np.hypot(ys.mean() + 0.5 - height * i / 3, xs.mean() + 0.5 - width * j / 3)
            for i in (1, 2)
            for j in (1, 2)
        )
        measures = [np.log1p(len(ys)), values.mean(), values.max(), values.std(), thirds / np.hypot(*shape)]
        of_segments[:, ys, xs] = np.c_[[*measures, np.log1p(box), 1]]
    expected = np.array([*expected, *of_segments])
    assert count
    assert len(expected) == len(NAMES) == 37
    assert np.allclose(found.at(np.arange(e.size)), expected.reshape(37, -1), atol=1e-4)
    for index in (4, 12, 30):
        assert np.allclose(
            found.scored(lambda samples, at=index: samples[at], threads=2), expected[index], atol=1e-4
        )


LINKS = {"logit": stats.logistic.cdf, "probit": stats.norm.cdf, "cloglog": stats.gumbel_l.cdf}


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("selection", ["stepwise", "forward", "backward"])
def test_selection_finds_the_true_predictors_and_their_likeliest_weights(rng, link, selection):
    samples = rng.normal(1, 2, (6, 4000)).astype(np.float32)
    samples[4], samples[5] = 3, (samples[1] + samples[3]) / 2  # a constant, and a collinear mean
    labels = rng.random(4000) < LINKS[link](0.5 * samples[0] - 0.3 * samples[2] - 1)
    model = Logistic.fit(samples, labels, link, selection, 1e-4)
    assert np.flatnonzero(model.weights).tolist() == [0, 2]

    def chances(weights):
        return LINKS[link](weights[:2] @ samples[[0, 2]] + weights[2]).clip(1e-12, 1 - 1e-12)

    best = optimize.minimize(
        lambda weights: -stats.bernoulli.logpmf(labels, chances(weights)).mean(), [0, 0, 0]
    )
    assert np.allclose(model.scores(samples), chances(best.x), atol=1e-3)


def test_only_stepwise_drops_a_predictor_that_later_ones_explain(rng):
    samples = rng.normal(size=(3, 6000)).astype(np.float32)
    samples[2] = samples[0] + samples[1] + 0.5 * samples[2]
    labels = rng.random(6000) < stats.logistic.cdf(samples[0] + samples[1])
    kept = [
        np.flatnonzero(Logistic.fit(samples, labels, "logit", way, 1e-3).wald).tolist()
        for way in ("forward", "stepwise")
    ]
    assert kept == [[0, 1, 2], [0, 1]]


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("selection", ["stepwise", "backward"])
def test_predictors_that_part_the_classes_perfectly_are_kept(rng, link, selection):
    samples = rng.normal(size=(4, 1000)).astype(np.float32)
    labels = samples[1] + samples[3] > 1
    model = Logistic.fit(samples, labels, link, selection, 1e-14)
    assert np.flatnonzero(model.wald).tolist() == [1, 3]
    assert np.mean((model.scores(samples) > 0.5) == labels) > 0.99


@pytest.mark.parametrize("kind", ["arctan", "tanh", "exp", "svm"])
def test_a_ring_that_no_line_parts_is_learned(rng, kind):
    samples = rng.normal(5, 3, (2, 3000)).astype(np.float32)
    labels = np.hypot(*(samples - 5)) > 3.5
    if kind == "svm":
        model = SupportVectors.fit(samples[:, :2000], labels[:2000], 30, 0)
    else:
        model = Network.fit(samples[:, :2000], labels[:2000], np.ones(2, bool), 5, kind, 0)
    assert np.mean((model.scores(samples) > 0.5)[2000:] == labels[2000:]) > 0.95


def test_the_forest_votes_as_scikit_learns(rng):
    samples = (rng.integers(0, 9, (len(NAMES), 3000)) / 7).astype(np.float32)
    labels = rng.random(3000) < samples[0] * samples[1]
    grown = RandomForestClassifier(7, min_samples_leaf=3, random_state=0).fit(samples.T, labels)
    between = (rng.integers(0, 18, samples.shape) / 14).astype(np.float32)  # Many lie on a threshold.
    assert Forest.of(grown).is_sound()
    assert np.allclose(Forest.of(grown).scores(between), grown.predict_proba(between.T)[:, 1], atol=1e-6)


def test_every_percent_at_once_is_each_by_itself(rng):
    scores, truth = rng.random((48, 64), np.float32).round(3), discs(rng)[1]
    expected = [sfumato.edge_agreement(scores > cut_at(scores, q), truth).tolerance_f for q in PERCENTS]
    assert np.allclose(f_by_percent(scores, truth), expected)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_discs(tmp_path_factory.mktemp("discs"), {"train": 10, "val": 2})


def test_each_classifier_runs_from_its_file_without_the_training_libraries(folder, tmp_path, cli):
    paths = [tmp_path / f"{name}.npz" for name in ("network", "logistic", "forest", "svm")]
    for path in paths:
        settings = ["--set", f"classifier={path.stem}", "--set", "trees=5", "--set", "pixels=8000"]
        run = cli("train", folder, "--task", "edges", "-o", path, "--json", *settings)
        assert json.loads(run.stdout)["validation_ods"] > 0.5
    script = f"""if True:
        import sys
        sys.modules.update(dict.fromkeys(["sklearn", "scipy", "skimage", "keras", "onnx", "onnxruntime"]))
        from sfumato.cli import main
        for path in sys.argv[1:]:
            options = ["-o", path[:-4], "--detector", path]
            main(["edges", {str(folder / "images/val")!r}, *options], standalone_mode=False)
    """
    subprocess.run([sys.executable, "-c", script, *paths], check=True, capture_output=True)
    image = sfumato.read_image(folder / "images/val/val0.png")
    for path in paths:
        assert np.array_equal(
            sfumato.read_image(path.with_suffix("") / "val0.png"), sfumato.detect(image, path, dtype="uint8")
        )

    header, arrays = read_trained(paths[2])
    write_trained(paths[2], header, {**arrays, "seconds": arrays["seconds"] + 10**6})
    with pytest.raises(sfumato.InputError, match="sound forest"):
        sfumato.detect(image, paths[2])


def test_the_file_holds_the_rule_file_that_it_started_from(folder, tmp_path, rng):
    rules, image = tmp_path / "mine.yaml", discs(rng)[0]
    rules.write_text(sfumato.default_engine().fuzzy_system("fuzzy-sobel-monotone").text)
    options = {"task": "edges", "classifier": "logistic", "validation": 0, "progress": False}
    sfumato.train(folder, detector=rules, output=tmp_path / "a.npz", **options)
    rules.unlink()
    named = sfumato.train(folder, detector="fuzzy-sobel-monotone", **options).detector
    assert np.array_equal(sfumato.Engine().detect(image, tmp_path / "a.npz"), sfumato.detect(image, named))


def test_the_shipped_detector(rng):
    picture, truth = discs(rng, (100, 120))
    edges = sfumato.detect(picture, "learned-edges")
    assert edges[truth[0]].mean() > 3 * edges.mean()
    assert sfumato.detect(picture, "learned-edges", output="top", percent=5).sum() == 600
    assert np.allclose(sfumato.detect(picture * np.uint16(257), "learned-edges"), edges, atol=0.02)
    for blank in (np.full((1, 1), 9, np.uint8), np.ones((8, 9, 3))):
        assert not any(sfumato.detect(blank, "learned-edges", output=form).any() for form in ("soft", "top"))


def test_it_gains_on_photographs_that_it_never_saw(data):
    pairs = [pair for pair in sfumato.scan_pairs(data / "bsds500").checked() if pair.split == "validation"][
        ::5
    ]
    learned, start = (
        sfumato.evaluate_detector(name, pairs, thresholds=25).ods for name in ("learned-edges", "sobel")
    )
    assert learned > start + 0.05


def test_the_study(folder, tmp_path, cli):
    grid = "{p_values: [0.01], units: [1], tried: [5], leaves: [30]}"
    settings = {
        "data": folder,
        "out": tmp_path,
        "detector": "sobel",
        "folds": 2,
        "pixels": 2000,
        "trees": 3,
        "grid": grid,
    }
    options = [word for name, value in settings.items() for word in ("--set", f"{name}={value}")]
    assert cli("run", "learned-edges-study", *options, "--report", tmp_path / "report.html").exit_code == 0
    rows = list(csv.DictReader((tmp_path / "f-measures.csv").read_text().splitlines()))
    assert [row["method"] for row in rows] == ["detector alone", "logistic", "network", "forest", "svm"]
    assert all(0.7 < float(row["f_min"]) <= float(row["f_mean"]) <= float(row["f_max"]) <= 1 for row in rows)


def test_a_graph_trains_and_then_detects(folder, tmp_path, cli):
    (tmp_path / "graph.yaml").write_text(f"""
        version: 1
        steps:
          fit:
            use: train-detector
            with: {{data: {folder}, detector: prewitt, settings: {{classifier: logistic}}}}
          images: {{use: read-images, with: {{path: {folder}/images/val}}}}
          edges: {{use: learned-edges, from: images, with: {{weights: "${{fit.weights}}"}}}}
          scores: {{use: evaluate-edges, from: edges, with: {{truth: {folder}}}}}
    """)
    run = sfumato.Graph.load(tmp_path / "graph.yaml").run()
    assert run.result("scores").values["ods"] == run.result("fit").values["validation_ods"]


@pytest.mark.parametrize("name", ["percent", "bias"])
def test_a_file_with_an_unsound_array_is_refused_by_name(tmp_path, name):
    header, arrays = sfumato.Engine().detector("learned-edges").trained
    write_trained(tmp_path / "a.npz", header, {**arrays, name: np.zeros(0, np.float32)})
    with pytest.raises(sfumato.InputError, match=r"a\.npz does not hold a sound"):
        sfumato.Engine().detector(tmp_path / "a.npz")
