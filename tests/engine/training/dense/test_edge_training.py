import shutil

import numpy as np
import PIL.Image
import pytest

import sfumato
from sfumato.training.checkpoints import Checkpoint


@pytest.fixture(scope="module")
def train(outlines, dense_engine):
    return lambda data=outlines, **options: sfumato.train(
        data, **{"model": "small", "task": "edges", "engine": dense_engine, "progress": False} | options
    )


@pytest.fixture(scope="module")
def first(train, tmp_path_factory):
    path = tmp_path_factory.mktemp("first") / "small.onnx"
    return train(output=path), path


def test_the_file_finds_outlines_that_it_has_not_seen(first, outlines, cli, tmp_path):
    trained, path = first
    assert trained.summary["images"] == {
        "train": 6,
        "validation": 2,
        "test": 0,
        "repeated": 0,
        "passed_over": 0,
    }
    assert trained.scores["validation_ods"] > 0.9
    assert list(path.parent.glob("[!.]*")) == [path]
    source = outlines / "val/images/0.png"
    assert cli("edges", source, "-o", tmp_path / "e.png", "--detector", path).exit_code == 0
    expected = trained.outputs(source)[0]
    np.testing.assert_allclose(sfumato.read_image(tmp_path / "e.png") / 255, expected, atol=0.51 / 255)
    assert (sfumato.Engine().detector(path).halo, sfumato.Engine().detector(path).alignment) == (8, 2)


def test_an_interrupted_run_ends_with_the_same_weights(first, train, tmp_path, monkeypatch):
    save, saves = Checkpoint.save, []

    def interrupted(self, notes, arrays):
        save(self, notes, arrays)
        saves.append(len(notes))
        if len(notes) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoint, "save", interrupted)
    with pytest.raises(KeyboardInterrupt):
        train(output=tmp_path / "m.onnx")
    resumed = train(output=tmp_path / "m.onnx")
    assert saves == [1, 2, 3]
    for found, expected in zip(resumed.network.keras.weights, first[0].network.keras.weights, strict=True):
        np.testing.assert_allclose(found.numpy(), expected.numpy(), atol=1e-5)


def test_training_goes_on_from_a_file(first, train):
    again = train(start=first[1], epochs=1, crops=1, learning_rate=1e-9)
    for found, expected in zip(again.network.keras.weights, first[0].network.keras.weights, strict=True):
        np.testing.assert_allclose(found.numpy(), expected.numpy(), atol=1e-6)
    with pytest.raises(sfumato.UsageError, match="start=edge-net does not hold this model's weights"):
        train(start="edge-net")


def test_a_fuzzy_input_is_inside_the_file_and_forbids_tiles(train, tmp_path, rng):
    trained = train(detector="fuzzy-sobel", epochs=1, crops=4, output=tmp_path / "m.onnx")
    image = rng.integers(0, 256, (21, 34, 3), np.uint8)
    detector = sfumato.Engine().detector(tmp_path / "m.onnx")
    np.testing.assert_allclose(sfumato.detect(image, detector), trained.outputs(image)[0], atol=1e-3)
    assert detector.halo is None


def test_every_fault_in_the_data_is_named_before_training(train, outlines, tmp_path):
    data = shutil.copytree(outlines, tmp_path / "data")
    (data / "train/Labels/1.png").unlink()
    PIL.Image.new("L", (5, 5)).save(data / "train/Labels/2.png")
    with pytest.raises(sfumato.InputError, match=r"(?s)1\.png: no truth.*2\.png is 5x5"):
        train(data)


def test_blank_truth_is_refused(train, outlines, tmp_path):
    data = shutil.copytree(outlines, tmp_path / "data")
    for path in (data / "train/Labels").iterdir():
        sfumato.write_image(path, np.zeros_like(sfumato.read_image(path)))
    with pytest.raises(sfumato.InputError, match="blank"):
        train(data)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "cnn-i"}, "cnn-i is for the task 'classify', not 'edges'"),
        ({"task": "classify"}, "small is for the task 'edges'"),
        ({"detector": "grey"}, "always sees RGB"),
        ({"crops": 0}, "crops=0"),
    ],
)
def test_wrong_usage(train, options, message):
    with pytest.raises(sfumato.UsageError, match=message):
        train(**options)
