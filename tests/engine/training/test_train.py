import json
import random

import numpy as np
import onnxruntime
import PIL.Image
import pytest

import sfumato
from sfumato.training import learner_for
from sfumato.training.backend import load_tensorflow


@pytest.mark.parametrize("detector", [None, "grey", "fuzzy-sobel"])
def test_bare_onnx_runtime_gives_the_answers_of_training(detector, bars, draw, engine, tmp_path, rng):
    trained = sfumato.train(bars, "linear", detector, engine=engine, progress=False)
    path = trained.export(tmp_path / "new/m.onnx")
    session = onnxruntime.InferenceSession(path)
    (source,) = session.get_inputs()
    assert (source.type, source.shape) == ("tensor(uint8)", ["N", "H", "W", 3])
    labels = json.loads(session.get_modelmeta().custom_metadata_map["labels"])
    assert labels == ["=across", "dówn"]
    assert str(bars.parent).encode() not in path.read_bytes()

    for label in labels:
        draw(tmp_path / label, 5, across=label == "=across")
        for file in (tmp_path / label).iterdir():
            pixels = np.asarray(PIL.Image.open(file))[np.newaxis]
            assert labels[session.run(None, {source.name: pixels})[0].argmax()] == label
    for shape in [(1, 1), (12, 300), (700, 13), (600, 900)]:
        batch = rng.integers(0, 256, (2, *shape, 3), np.uint8)
        found = session.run(None, {source.name: batch})[0]
        np.testing.assert_allclose(found, trained.predict(batch).probabilities, atol=1e-3)


def test_a_seed_repeats_and_leaves_global_state_alone(bars):
    _, keras = load_tensorflow()
    state = random.getstate()

    def weights(seed):
        trained = sfumato.train(bars, "cnn-i", "grey", size=46, epochs=1, seed=seed, progress=False)
        return np.concatenate([layer.ravel() for layer in trained.network.keras.get_weights()])

    first = weights(1)
    assert np.array_equal(first, weights(1))
    assert not np.array_equal(first, weights(2))
    assert keras.config.dtype_policy().name == "float32"
    assert random.getstate() == state


def test_a_detector_with_no_onnx_form_trains_but_does_not_export(bars, engine, tmp_path, capsys):
    with pytest.raises(sfumato.UsageError, match="brightness has no ONNX form"):
        sfumato.train(bars, "linear", "brightness", engine=engine, output=tmp_path / "m.onnx")
    assert "epoch" not in capsys.readouterr().err
    trained = sfumato.train(bars, "linear", "brightness", engine=engine, augment=0, schedule="constant")
    assert trained.validation_accuracy == 1
    assert "epoch 12/12: loss" in capsys.readouterr().err
    with pytest.raises(sfumato.UsageError, match="no ONNX form"):
        trained.export(tmp_path / "m.onnx")
    assert not list(tmp_path.iterdir())


def test_parameters_reach_their_owner(engine):
    settings = {"model.size": "20", "detector.size": "3", "gain": "2", "flip": "true"}
    learner = learner_for("linear", "brightness", settings=settings, engine=engine)
    assert (learner.model.size, learner.model.flip) == (20, True)
    assert learner.input_detector.parameters == {"size": 3, "gain": 2}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size": 20}, r"write model\.size or detector\.size"),
        ({"gian": 2}, "did you mean 'gain'"),
        ({"settings": {"model.gain": 2}}, "unknown parameter 'model.gain'"),
        ({"epochs": 2, "settings": {"epochs": 3}}, "given twice"),
        ({"epochs": 0}, "epochs"),
        ({"seed": -1}, "seed"),
        ({"validation": 1}, "validation"),
        ({"task": "segment"}, "is for the task 'classify', not 'segment'"),
        ({"task": "clasify"}, "did you mean 'classify'"),
        ({"output": "m.keras"}, r"ends in \.onnx"),
    ],
)
def test_wrong_usage_is_found_before_the_data_is_read(options, message, engine):
    with pytest.raises(sfumato.UsageError, match=message):
        sfumato.train("nowhere", "linear", "brightness", engine=engine, **options)


def test_an_unwritable_output_is_found_before_the_data_is_read(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(sfumato.InputError, match="cannot be written"):
        sfumato.train("nowhere", output=tmp_path / "file/m.onnx")


def test_a_model_that_breaks_the_contract_is_named(bars, engine):
    with pytest.raises(sfumato.PluginError, match=r"Misshapen gives shape \(3,\)"):
        sfumato.train(bars, "misshapen", engine=engine)


def test_the_commands_train_and_predict(compact, bars, cli):
    report = compact.printed
    assert (report["validation_accuracy"], report["images"]["train"], len(report["history"])) == (1, 48, 16)
    assert report["detector"]["name"] == "fuzzy-sobel-monotone"
    rows = json.loads(cli("predict", compact.path, bars / "dówn", "--json").stdout)["predictions"]
    assert [row["label"] for row in rows] == ["dówn"] * 30


@pytest.mark.parametrize("name", ["p.csv", "p.json", None])
def test_evaluate_scores_a_model_or_its_predictions(compact, bars, cli, tmp_path, name):
    if name:
        cli("predict", compact.path, bars, "-o", tmp_path / name)
    scores = json.loads(cli("evaluate", tmp_path / name if name else compact.path, bars, "--json").stdout)
    paths = sorted(bars.glob("*/*.png"))
    labels = sfumato.Predictor(compact.path).predict(paths).labels
    right = sum(label == path.parent.name for label, path in zip(labels, paths, strict=True))
    assert right >= 57
    assert [scores[key] for key in ("images", "accuracy", "auc")] == pytest.approx(
        [60, right / 60, 1], abs=0.005
    )


def test_the_report_shows_the_mistakes_and_keeps_names_as_text(engine, draw, compact, tmp_path):
    assert "Validation: accuracy 100.0% on 12 images" in compact.path.with_suffix(".report.html").read_text(
        "utf-8"
    )
    for split, count in [("train", 8), ("val", 2)]:
        draw(tmp_path / split / "a&b $x^$", count)
        draw(tmp_path / split / "down", count, across=False)
    draw(tmp_path / "val/down/misfiled", 1)
    page = (
        sfumato.train(tmp_path, "linear", engine=engine, progress=False)
        .report(tmp_path / "r.html")
        .read_text()
    )
    assert "Validation: accuracy 80.0% on 5 images" in page
    assert "0.png taken for a&amp;b $x^$" in page
    assert (page.count("data:image/png"), page.count("data:image/jpeg")) == (5, 1)
