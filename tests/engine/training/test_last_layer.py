"""Solving the last layer, choosing that recipe, and calibrating."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge

import sfumato
from sfumato.training import image_learner, last_layer
from sfumato.training.calibration import Calibration, calibration
from sfumato.training.last_layer import TURNED, UPRIGHT, Views, solved


def softmax(logits):
    powers = np.exp(logits - logits.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def views_around(centres, sizes, rng, spread=1.0):
    classes = np.repeat(np.arange(len(sizes)), sizes)
    own = centres[classes] + spread * rng.normal(size=(len(classes), centres.shape[1]))
    features = np.repeat(own, 2, axis=0) + 0.1 * rng.normal(size=(2 * len(own), own.shape[1]))
    images = np.repeat(np.arange(len(own)), 2)
    return Views(features, images, classes[images], np.tile([UPRIGHT, TURNED], len(own)))


def test_the_formula_for_leaving_an_image_out_equals_fitting_without_it(rng, monkeypatch):
    views, seen = views_around(rng.normal(size=(3, 40)), [4, 4, 4], rng), []
    monkeypatch.setattr(last_layer, "_PENALTIES", (2.0,))
    monkeypatch.setattr(
        last_layer, "calibration", lambda x, *_: seen.append(x) or Calibration(1, 0, -len(seen))
    )
    kernel, bias, _ = solved(views, 3, balance=True)

    ridge, targets = Ridge(2 * views.features.var(axis=0).mean() * 24), np.eye(3)[views.classes]
    np.testing.assert_allclose(kernel, ridge.fit(views.features, targets).coef_.T, atol=1e-9)
    np.testing.assert_allclose(bias, ridge.intercept_, atol=1e-9)
    for image in range(12):
        others = views.images != image
        expected = ridge.fit(views.features[others], targets[others]).predict(views.features[~others])
        np.testing.assert_allclose(seen[-1][image], expected[0], atol=1e-9)


def test_a_class_at_one_in_twenty_is_found_as_often_as_the_other(rng):
    centres = rng.normal(size=(2, 300)) * 0.3
    kernel, bias, _ = solved(views_around(centres, [200, 10], rng), 2, balance=True)
    fresh = views_around(centres, [500, 500], rng)
    right = (fresh.features @ kernel + bias).argmax(axis=1) == fresh.classes
    assert min(right[:1000].mean(), right[1000:].mean()) > 0.9


@pytest.mark.parametrize("sizes", [[1, 2], [1, 4], [1, 25], [1, 1, 1, 20], [1] + [3] * 30])
def test_a_class_of_one_image_spoils_neither_labels_nor_probabilities(rng, sizes):
    centres = rng.normal(size=(len(sizes), 200))
    kernel, bias, _ = solved(views_around(centres, sizes, rng), len(sizes), balance=True)
    fresh = views_around(centres, [100] * len(sizes), rng)
    shares = softmax(fresh.features @ kernel + bias)
    assert np.mean(shares.argmax(axis=1) == fresh.classes) > 0.95
    assert shares.max(axis=1).mean() > 0.7


def test_views_that_look_like_another_class_are_not_used(rng):
    views = views_around(np.eye(2, 8) * 4, [6, 6], rng, spread=0.3)
    turned = views.kinds == TURNED
    views.features[turned] = views.features[turned][::-1]  # as a 6 turns into a 9
    kernel, bias, _ = solved(views, 2, balance=True)
    assert np.diag(softmax(np.eye(2, 8) * 4 @ kernel + bias)).min() > 0.8


def test_calibration_finds_the_scale_that_the_classes_were_drawn_with(rng):
    logits = rng.normal(size=(20_000, 4)) * 6
    classes = (softmax(logits / 3).cumsum(axis=1) < rng.random((20_000, 1))).sum(axis=1)
    assert calibration(logits, classes, np.ones(20_000), 20_000).scale == pytest.approx(1 / 3, rel=0.03)


def test_a_few_right_answers_do_not_make_it_certain():
    logits = np.tile(np.eye(2), (4, 1))
    scale = calibration(logits, np.tile([0, 1], 4), np.ones(8), 8).scale
    assert softmax(logits * scale)[0, 0] == pytest.approx(9 / 10, abs=1e-3)  # Laplace's rule


def test_scores_say_how_far_probabilities_can_be_trusted():
    shares = [[0.95, 0.05], [0.95, 0.05], [0.35, 0.65], [0.35, 0.65]]
    scores = sfumato.score_classes(list("aaab"), list("aabb"), shares, ["a", "b"])
    assert scores.values["calibration_error"] == pytest.approx((0.05 + 0.15) / 2)
    sureness = scores.tables["sureness"]
    assert (sureness["answered"], sureness["accuracy"]) == ([1, 1, 0.5, 0.5, 0], [0.75, 0.75, 1, 1, None])


def test_with_few_images_only_the_last_layer_learns_and_none_is_wasted(engine, draw, bars, tmp_path):
    draw(tmp_path / "few/=across", 5)
    draw(tmp_path / "few/dówn", 5, across=False)
    path = tmp_path / "m.onnx"
    options = {"engine": engine, "progress": False, "solve": "auto", "settings": {"epochs": None}}
    trained = sfumato.train(tmp_path / "few", "linear", output=path, **options)
    assert (trained.history, trained.validation_accuracy, len(trained.seen.marks)) == ([], 1, 10)
    assert "trained on 10 images" in str(trained)
    assert "only the last layer learns" in trained.report(tmp_path / "m.html").read_text()
    assert sfumato.evaluate(path, bars).values["accuracy"] == 1


def test_a_rare_class_beside_a_vast_one_is_solved_from_a_sample(engine, draw, bars, tmp_path, monkeypatch):
    monkeypatch.setattr(image_learner, "_MOST_SOLVED", 10)
    draw(tmp_path / "uneven/=across", 30)
    draw(tmp_path / "uneven/dówn", 3, across=False)
    options = {"engine": engine, "progress": False, "solve": "only", "output": tmp_path / "m.onnx"}
    trained = sfumato.train(tmp_path / "uneven", "linear", **options)
    assert "leaves 8 images" in trained.summary["notes"][0]
    assert sfumato.evaluate(tmp_path / "m.onnx", bars).values["accuracy"] == 1


def test_a_validation_folder_is_never_learned_from(engine, draw, tmp_path):
    for split, count in ("train", 3), ("val", 1):
        draw(tmp_path / split / "across", count)
        draw(tmp_path / split / "down", count, across=False)
    assert len(sfumato.train(tmp_path, "linear", engine=engine, progress=False, solve="only").seen.marks) == 6


def test_calibration_reaches_the_exported_file(engine, bars, tmp_path):
    options = {"engine": engine, "progress": False, "validation": 0.5, "smoothing": 0.5}
    plain = sfumato.train(bars, "linear", calibrate=False, **options)
    trained = sfumato.train(bars, "linear", output=tmp_path / "m.onnx", **options)
    before, after = (one.held_out["validation"].values["calibration_error"] for one in (plain, trained))
    assert 1 / 32 <= after < 0.05 < before  # 30 right answers leave a doubt of 1 in 32
    assert f"from {before:.1%} to {after:.1%}" in trained.summary["notes"][-1]
    files = sorted(bars.glob("*/*.png"))
    exported = sfumato.Predictor(tmp_path / "m.onnx").predict(files)
    assert exported.labels == plain.predict(files).labels
    np.testing.assert_allclose(exported.probabilities, trained.predict(files).probabilities, atol=1e-4)
