"""Files as earlier releases wrote them. They are never made again: a new version gets a folder of its own."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest

import sfumato
from sfumato.trained_file import FORMAT_VERSION, Header, read_trained, write_trained

STORED = Path(__file__).with_name("version-1")
ANSWERS = json.loads((STORED / "answers.json").read_text())
"""What the release that wrote each file made of ``PROBE``."""
PROBE = (np.add.outer(np.arange(12) * 7, np.arange(16) ** 2 // 3) + 90 * (np.arange(16) > 7)).astype(np.uint8)


@pytest.mark.parametrize("name", [name for name in ANSWERS if name.startswith(("detector", "fusion"))])
def test_a_detector_gives_its_old_edges(name):
    assert sfumato.detect(PROBE, STORED / name)[5, 4:12] == pytest.approx(ANSWERS[name], abs=1e-3)


def test_a_classifier_gives_its_old_probabilities():
    labels, probabilities = sfumato.Predictor(STORED / "classifier.onnx").predict([PROBE])
    assert labels == ["light"]
    assert probabilities[0] == pytest.approx(ANSWERS["classifier.onnx"], abs=1e-4)


@pytest.mark.parametrize(("name", "size"), [("fixed-size.onnx", (16, 12)), ("int8-weights.onnx", None)])
def test_a_file_that_was_exported_again_gives_its_old_probabilities(name, size):
    folder = STORED.with_name("exported")
    predictor, answers = sfumato.Predictor(folder / name), json.loads((folder / "answers.json").read_text())
    assert (predictor.size, predictor.labels) == (size, ["dark", "light"])
    assert predictor.predict([PROBE]).probabilities[0] == pytest.approx(answers[name], abs=1e-4)


def load_layers(path):
    import sfumato.layers

    return sfumato.training.load_tensorflow()[1].saving.load_model(path)


def test_keras_layers_give_their_old_maps():
    maps = np.stack([PROBE * np.uint8(factor) for factor in range(1, 7)], axis=-1) / 255
    fused = load_layers(STORED / "layers.keras")(maps[np.newaxis]).numpy()
    assert fused.mean(axis=(0, 1, 2)) == pytest.approx(ANSWERS["layers.keras"], abs=1e-4)


def test_a_segmenter_gives_its_old_probabilities():
    predictor = sfumato.Predictor(STORED / "segmenter.onnx")
    (mask,), (shares,) = predictor.predict([PROBE])
    assert shares[5, 8] == pytest.approx(ANSWERS["segmenter.onnx"], abs=1e-4)
    assert (mask.shape, predictor.mask_values.tolist()) == (PROBE.shape, list(range(12)))


def test_a_segmenter_of_named_channels_gives_its_old_probabilities():
    folder = STORED.with_name("version-2")
    image = sfumato.images.with_channels(np.dstack([PROBE * 8.5 - 1000, PROBE / 200]), ["CT", "PET"])
    (shares,) = sfumato.Predictor(folder / "segmenter.onnx").outputs([image[..., ::-1]])
    answers = json.loads((folder / "answers.json").read_text())
    assert shares[5, 4:12, 1] == pytest.approx(answers["segmenter.onnx"], abs=1e-4)


def test_a_rule_base_opens_whole():
    system = sfumato.FuzzySystem.load(STORED / "tipper.yaml")
    assert system.evaluate(service=5, food=5)["tip"] == pytest.approx(12.5)  # by symmetry
    assert system.text == (STORED / "tipper.yaml").read_text()


def test_a_rule_base_that_holds_gives_its_old_rows():
    path = STORED.with_name("rules-version-2") / "valve.yaml"
    system, answers = sfumato.FuzzySystem.load(path), json.loads(path.with_name("answers.json").read_text())
    assert system.evaluate(level=answers["level"])["valve"] == pytest.approx(answers["valve"])
    assert system.text == path.read_text()


def test_a_graph_gives_what_its_record_holds(tmp_path):
    sfumato.write_image(tmp_path / "ramp.png", np.arange(256, dtype=np.uint8).reshape(16, 16))
    run = sfumato.Graph.load(STORED / "graph.yaml").run({"preset": "full", "photos": tmp_path}, report=False)
    assert run.table("means")["density"] == [0.75, 0.5]
    assert run.table("means").rows == sfumato.read_run_record(STORED / "graph.report.json")["tables"]["means"]


def test_a_search_resumes_from_its_log_with_no_new_trial(tmp_path):
    asked = []

    def cost(point):
        asked.append(point)
        return (point["a"] - 1) ** 2 + 1 / point["n"]

    log = shutil.copy(STORED / "search.jsonl", tmp_path)
    best = sfumato.minimize(cost, {"a": (-5, 5), "n": range(3)}, "random", budget=8, log=log)
    assert len(asked) == 4  # Three values and a failure are checked.
    assert Path(log).read_bytes() == (STORED / "search.jsonl").read_bytes()
    assert best.trials == sfumato.read_search_log(log).trials
    assert (best.value, best.details) == (
        (best.x["a"] - 1) ** 2 + 1 / best.x["n"],
        {"size": 10 * best.x["n"]},
    )
    assert "ZeroDivisionError" in best.failures[0].error


def newer_text(source, target):
    text = source.read_text()
    for key in ("version: ", '"version":', '"sfumato_record": '):
        text = text.replace(f"{key}1", f"{key}99")
    target.write_text(text)


def newer_onnx(source, target):
    model = onnx.load(source)
    next(entry for entry in model.metadata_props if entry.key == "sfumato_format").value = "99"
    onnx.save(model, target)


def newer_archive(source, target):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b'version": 1', b'version": 99'))


@pytest.mark.parametrize(
    ("name", "make_newer", "read"),
    [
        ("classifier.onnx", newer_onnx, sfumato.Predictor),
        ("segmenter.onnx", newer_onnx, sfumato.Predictor),
        ("detector.onnx", newer_onnx, sfumato.default_engine().detector),
        ("detector.npz", newer_archive, sfumato.default_engine().detector),
        ("fusion.npz", newer_archive, sfumato.default_engine().detector),
        ("tipper.yaml", newer_text, sfumato.FuzzySystem.load),
        ("graph.yaml", newer_text, sfumato.Graph.load),
        ("search.jsonl", newer_text, sfumato.read_search_log),
        ("graph.report.json", newer_text, sfumato.read_run_record),
    ],
)
def test_a_file_from_a_newer_version_is_refused_by_name(name, make_newer, read, tmp_path):
    make_newer(STORED / name, tmp_path / name)
    with pytest.raises(sfumato.SfumatoError, match=f"{name}.* version 99.*upgrade"):
        read(tmp_path / name)


def test_a_newer_layer_is_refused_by_name(tmp_path):
    newer_archive(STORED / "layers.keras", tmp_path / "layers.keras")
    with pytest.raises(sfumato.InputError, match=r"by_entropy has version 99.*upgrade"):
        load_layers(tmp_path / "layers.keras")


def test_a_newer_record_is_not_written_over(tmp_path):
    newer_text(STORED / "graph.report.json", tmp_path / "page.json")
    with pytest.raises(sfumato.UsageError, match=r"page\.json would be replaced"):
        sfumato.Graph.load(STORED / "graph.yaml").run(report=tmp_path / "page.html")


def test_a_file_keeps_the_defaults_that_canny_had_when_it_was_written(tmp_path):
    def canny_in(version, **parameters):
        header, arrays = read_trained(STORED / "fusion.npz")
        sources = [{"name": "own", "use": "canny", "with": parameters}, *header.parameters["sources"][1:]]
        path = tmp_path / f"{version}-{len(parameters)}.npz"
        arrays = {name: array for name, array in arrays.items() if not name.startswith("source 0")}
        write_trained(path, Header(version, header.detector, {"sources": sources}, {}), arrays)
        canny = sfumato.default_engine().detector(path).detectors["own"]
        return canny.sigma, canny.low, canny.high

    today = sfumato.default_engine().detector("canny")
    assert canny_in(1) == (1, 0.1, 0.2)
    assert canny_in(1, high=0.11) == (1, 0.1, 0.11)
    assert canny_in(FORMAT_VERSION) == (today.sigma, today.low, today.high)


def test_a_fusion_of_version_2_gives_its_old_edges():
    path = STORED.with_name("trained-version-2") / "fusion.npz"
    answers = json.loads(path.with_name("answers.json").read_text())
    assert sfumato.detect(PROBE, path)[5, 4:12] == pytest.approx(answers[path.name], abs=1e-3)
