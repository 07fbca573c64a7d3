import json
import shutil
import zipfile

import numpy as np
import pytest

import sfumato
from boundary_sets import write_discs


class Lookup(sfumato.TrainableDetector):
    """How often each grey level was on a boundary."""

    adjustable = ("gain",)

    bins: int = 8
    gain: float = 1.0

    def fit(self, examples, seed):
        counts = sum(
            np.bincount(e.image[e.boundaries[0]] // (256 // self.bins), minlength=self.bins) for e in examples
        )
        return {"rates": counts / counts.sum(), "names": np.array([example.name for example in examples])}

    def detect(self, image):
        return self.learned["rates"][(image * 255).astype(int) // (256 // self.bins)] * self.gain


class Declarations:
    @sfumato.hookimpl
    def sfumato_detectors(self):
        yield sfumato.Plugin("lookup", Lookup)


@pytest.fixture
def engine():
    engine = sfumato.Engine()
    engine.register(Declarations())
    return engine


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_discs(tmp_path_factory.mktemp("discs"), {"train": 3, "val": 2, "test": 1})


def test_the_file_holds_the_arrays_and_the_parameters(engine, folder, tmp_path):
    path, image = tmp_path / "any.name", np.arange(256, dtype=np.uint8)[None]
    trained = sfumato.train(folder, "lookup", task="edges", bins=4, output=path, engine=engine)
    assert [trained.summary["images"][split] for split in ("train", "validation", "test")] == [3, 2, 0]
    loaded = engine.detector(path)
    assert loaded.bins == engine.detector("lookup", weights=path).bins == 4
    assert all(name.startswith("train") for name in loaded.learned["names"])
    expected = np.repeat(np.load(path)["rates"], 64)[None]
    assert np.allclose(engine.detect(image, path), expected)
    assert np.allclose(engine.detect(image, loaded.changed(gain=0.5)), expected / 2)
    assert trained.export(tmp_path / "copy.npz").read_bytes() == path.read_bytes()
    with pytest.raises(sfumato.UsageError, match="trained with bins=4"):
        engine.detector(path, bins=8)


def test_a_detector_that_was_never_saved_can_be_rebuilt_from_its_parameters(engine, folder):
    detector = sfumato.train(folder, "lookup", validation=0, engine=engine).detector
    assert np.array_equal(
        engine.create("detector", "lookup", detector.parameters).learned["rates"], detector.learned["rates"]
    )


def test_a_share_is_held_out_if_there_is_no_val_folder(engine, tmp_path):
    trained = sfumato.train(write_discs(tmp_path, {"": 5}), "lookup", validation=0.4, engine=engine)
    assert (len(trained.detector.learned["names"]), trained.summary["images"]["validation"]) == (3, 2)


def test_a_retrained_file_is_read_again(engine, folder, tmp_path):
    for bins in (4, 16):
        sfumato.train(folder, "lookup", bins=bins, validation=0, output=tmp_path / "a.npz", engine=engine)
        assert len(engine.detector(tmp_path / "a.npz").learned["rates"]) == bins


def test_faults_are_found_before_training(engine, tmp_path):
    root = write_discs(tmp_path / "set", {"": 2})
    with pytest.raises(sfumato.UsageError, match=r"ends in \.npz"):
        sfumato.train(root, "lookup", output=tmp_path / "a.onnx", engine=engine)
    with pytest.raises(sfumato.UsageError, match="cannot be trained"):
        sfumato.train(root, "sobel")
    with pytest.raises(sfumato.UsageError, match="has not been trained"):
        engine.detect(np.zeros((4, 4), np.uint8), "lookup")
    sfumato.write_image(root / "images/1.png", np.zeros((9, 9), np.uint8))
    with pytest.raises(sfumato.InputError, match="is 64x48, but its image is 9x9"):
        sfumato.train(root, "lookup", engine=engine)


def test_bad_files_are_refused_by_name(tmp_path):
    def refused(name, message):
        with pytest.raises(sfumato.InputError, match=f"{name}: .*{message}"):
            sfumato.Engine().detector(tmp_path / name)

    refused("missing.npz", "No such file")
    np.savez(tmp_path / "plain.npz", a=[1])
    refused("plain.npz", "not a trained detector")
    (tmp_path / "cut.npz").write_bytes((tmp_path / "plain.npz").read_bytes()[:40])
    refused("cut.npz", "damaged")
    np.savez(tmp_path / "pickled.npz", a=np.array([{}], object))
    for name, version in (("newer.npz", 99), ("pickled.npz", 1)):
        with zipfile.ZipFile(tmp_path / name, "a") as archive:
            archive.writestr("sfumato-detector.json", json.dumps({"version": version}))
    refused("newer.npz", "version 99")
    refused("pickled.npz", "allow_pickle")


def test_copies_of_a_picture_are_never_held_out_from_each_other(engine, tmp_path):
    root = write_discs(tmp_path, {"": 5})
    for path in list(root.glob("*/*")):
        for copy in "abc":
            (shutil.copytree if path.is_dir() else shutil.copy)(path, path.with_stem(f"{copy}{path.stem}"))
    trained = sfumato.train(root, "lookup", validation=0.4, engine=engine)
    learned = {name[-5] for name in trained.detector.learned["names"]}
    held_out = {pair.name[-5] for pair in trained.dataset.part("val")}
    assert (len(learned), len(held_out), learned & held_out) == (3, 2, set())


def test_the_suffix_of_the_output_never_chooses_the_model(folder, tmp_path):
    with pytest.raises(sfumato.UsageError, match=r"learned-edges is stored as arrays.*--model"):
        sfumato.train(folder, task="edges", output=tmp_path / "m.onnx")
    with pytest.raises(sfumato.UsageError, match="edge-net is a network"):
        sfumato.train(folder, "edge-net", output=tmp_path / "m.npz")
