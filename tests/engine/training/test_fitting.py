from importlib.resources import files

import numpy as np
import PIL.Image
import pytest

import sfumato
from sfumato.training import FitOptions, ImageBatches, Network, Prepared, fit
from sfumato.training.batches import Store, random_colours
from sfumato.training.checkpoints import Checkpoint
from sfumato.training.fitting import Epoch, kept_epoch
from sfumato.training.image_learner import ImageLearner, can_choose_epoch
from surveyed import classifying


class Layered(sfumato.Model):
    """Has every kind of state: Muon's, Adam's, dropout's seed and running statistics."""

    size: int = 8
    epochs: int = 4
    batch_size: int = 16

    def build(self, input_shape, classes):
        from keras import Input, Sequential, layers

        hidden = [layers.Dense(8), layers.BatchNormalization(), layers.Dropout(0.3), layers.Dense(8)]
        return Sequential([Input(input_shape), layers.Flatten(), *hidden, layers.Dense(classes)])


class Fixed(sfumato.Model):
    size: int = 12
    epochs: int = 20
    augment: float = 0
    learning_rate: float = 0.1

    def features(self, input_shape):
        from keras import Input, Sequential, layers

        return Sequential([Input(input_shape), layers.Flatten(), layers.Dense(30)])

    def build(self, input_shape, classes):
        from keras import Input, Sequential, layers

        return Sequential([Input(input_shape), layers.Dense(classes)])


@pytest.fixture(scope="module")
def own():
    class Declarations:
        @sfumato.hookimpl
        def sfumato_models(self):
            return [sfumato.Plugin("layered", Layered, ""), sfumato.Plugin("fixed", Fixed, "")]

    engine = sfumato.Engine()
    engine.register(Declarations())
    return engine


def test_an_interrupted_training_ends_with_the_same_weights(bars, own, tmp_path, monkeypatch, capsys):
    whole = sfumato.train(bars, "layered", engine=own, progress=False)
    save = Checkpoint.save

    def interrupting(self, history, arrays):
        save(self, history, arrays)
        if len(history) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoint, "save", interrupting)
    with pytest.raises(KeyboardInterrupt):
        sfumato.train(bars, "layered", engine=own, output=tmp_path / "m.onnx", progress=False)
    assert [path.name for path in tmp_path.iterdir()] == ["m.onnx.checkpoint"]
    resumed = sfumato.train(bars, "layered", engine=own, output=tmp_path / "m.onnx")
    printed = capsys.readouterr().err
    assert "resuming after epoch 2" in printed
    assert "epoch 2/4" not in printed
    assert [epoch.loss for epoch in resumed.history] == [epoch.loss for epoch in whole.history]
    for ours, theirs in zip(
        resumed.network.keras.get_weights(), whole.network.keras.get_weights(), strict=True
    ):
        np.testing.assert_array_equal(ours, theirs)
    assert sorted(path.name for path in tmp_path.iterdir()) == [".sfumato-written-1", "m.onnx"]


@pytest.mark.parametrize("changed", ["nothing", "rule file", "model's code", "loss", "picture"])
def test_no_training_resumes_after_a_change_that_its_parameters_hide(
    draw, own, tmp_path, monkeypatch, changed
):
    draw(tmp_path / "data/across", 2)
    draw(tmp_path / "data/down", 2, across=False)
    rules = tmp_path / "rules.yaml"
    rules.write_text((files("sfumato_plugins.fuzzy_systems") / "rules/fuzzy-sobel.yaml").read_text())
    # Neither the export nor the epochs are needed to tell whose checkpoint it is.
    monkeypatch.setattr("sfumato.training.learner.verified_detector_graph", lambda *_: None)
    monkeypatch.setattr(ImageLearner, "_verified_file", lambda _: None)

    def stop(*arguments):
        raise KeyboardInterrupt(next(a for a in arguments if isinstance(a, Checkpoint)))

    def checkpoint():
        with pytest.raises(KeyboardInterrupt) as stopped:
            sfumato.train(tmp_path / "data", "layered", rules, engine=own, output=tmp_path / "m.onnx")
        return stopped.value.args[0]

    monkeypatch.setattr("sfumato.training.image_learner.fit", stop)
    checkpoint().save([], [])
    if changed == "rule file":
        rules.write_text(rules.read_text().replace("gaussian(4.5, 4.75)", "gaussian(4.5, 2)"))
    elif changed == "model's code":
        monkeypatch.setattr(Layered, "build", Fixed.build)
        monkeypatch.setattr(Layered, "features", Fixed.features)
    elif changed == "loss":
        monkeypatch.setattr(Layered, "loss", lambda self, targets, logits: logits**2)
    elif changed == "picture":
        draw(tmp_path / "data/across", 1)
    assert (checkpoint().load() is not None) == (changed == "nothing")


def test_a_checkpoint_serves_only_its_own_run(tmp_path, monkeypatch):
    path = tmp_path / "c"
    Checkpoint(path, {"seed": 0}).save([1], [np.arange(3)])
    notes, (array,) = Checkpoint(path, {"seed": 0}).load()
    assert (notes, array.tolist()) == ([1], [0, 1, 2])
    assert Checkpoint(path, {"seed": 1}).load() is None
    monkeypatch.setattr("sfumato.training.checkpoints._VERSION", 0)
    with pytest.raises(sfumato.InputError, match="format version 1"):
        Checkpoint(path, {"seed": 0}).load()
    for damaged in [path.read_bytes()[:100], b"", b"text"]:
        path.write_bytes(damaged)
        with pytest.raises(sfumato.InputError, match="delete it"):
            Checkpoint(path, {"seed": 0}).load()


def test_the_best_epoch_is_kept(engine):
    # The validation labels are the opposite of the training ones, so each epoch is worse than the last.
    inputs, rows = np.arange(2, dtype=np.float32).reshape(2, 1, 1, 1), np.arange(2)
    model = engine.create(
        "model", "linear", {"size": 1, "augment": 0, "schedule": "constant", "precision": "float32"}
    )
    task = classifying(1, 1)
    network, validation = Network(model, task, (1, 1, 1), seed=0), Prepared(inputs, rows, 1 - rows)
    history = fit(network, ImageBatches(model, Prepared(inputs, rows, rows), validation), FitOptions())
    brier = np.square(network.outputs(inputs) - np.eye(2)[1 - rows]).sum(axis=1).mean()
    assert brier == pytest.approx(history[0].validation_brier, abs=1e-6)
    assert brier < history[-1].validation_brier - 0.05
    assert kept_epoch(model.changed(keep="last"), task, history) == 12
    assert kept_epoch(model, task, [Epoch(validation_brier=None)] * 3) == 3


@pytest.mark.parametrize(
    ("counts", "enough"),
    [
        ([36] * 7, True),
        ([50, 50], True),
        ([3] * 100, True),
        ([1] * 7, False),
        ([400, 20], False),
        ([400, 400, 0], False),
        ([0, 0], False),
    ],
)
def test_only_enough_images_of_each_class_can_choose_an_epoch(counts, enough):
    assert can_choose_epoch(np.repeat(np.arange(len(counts)), counts), len(counts)) == enough


def test_two_odd_validation_images_do_not_undo_the_training(draw, engine, tmp_path):
    for label, across in [("across", True), ("down", False)]:
        draw(tmp_path / "train" / label, 4, across)
        draw(tmp_path / "val" / label, 1, not across)
    trained = sfumato.train(tmp_path, "linear", engine=engine, progress=False)
    assert trained.history[0].validation_brier < trained.history[-1].validation_brier
    assert (trained.summary["kept_epoch"], trained.validation_accuracy) == (12, 0)


@pytest.mark.parametrize(("balance", "expected"), [(True, 0.5), (False, 0.1)])
def test_a_rare_class_counts_as_much_as_a_common_one(engine, balance, expected):
    inputs, targets = np.zeros((50, 1, 1, 1), np.uint8), np.arange(50) // 45
    model = engine.create(
        "model", "linear", {"size": 1, "epochs": 60, "learning_rate": 0.2, "balance": balance}
    )
    task = classifying(45, 5)
    network, examples = Network(model, task, (1, 1, 1), seed=0), Prepared(inputs, np.arange(50), targets)
    fit(network, ImageBatches(model, examples), FitOptions())
    assert network.outputs(inputs)[0, 1] == pytest.approx(expected, abs=0.03)


def test_mirror_images_stay_apart_with_three_images_a_class(engine, tmp_path, rng):
    for label, step in [("left", 1), ("right", -1)]:
        (tmp_path / label).mkdir()
        for number in range(3):
            arrow = np.tri(24, dtype=np.uint8) * 200 + rng.integers(0, 50, (24, 24), np.uint8)
            PIL.Image.fromarray(arrow[:, ::step]).save(tmp_path / label / f"{number}.png")
    trained = sfumato.train(tmp_path, "linear", engine=engine, progress=False)
    assert trained.predict(sorted(tmp_path.glob("*/*.png"))).labels == ["left"] * 3 + ["right"] * 3


@pytest.mark.parametrize("augment", [0, 1])
def test_fixed_features_stay_fixed_and_are_exported(bars, own, augment, tmp_path):
    trained = sfumato.train(bars, "fixed", engine=own, augment=augment, validation=0.3, progress=False)
    untrained = Network(Fixed(), trained.task, (12, 12, 3), seed=0)
    np.testing.assert_array_equal(
        trained.network.features.get_weights()[0], untrained.features.get_weights()[0]
    )
    files = [pair.image.path for pair in trained.dataset.part("val")]
    exported = sfumato.Predictor(trained.export(tmp_path / "m.onnx")).predict(files)
    scored = [answer["p(dówn)"] for answer in trained.answers("val")]
    np.testing.assert_allclose(exported.probabilities[:, 1], scored, atol=1e-3)
    assert trained.validation_accuracy == 1


def test_colour_changes_keep_the_hue(rng):
    colours, orange = random_colours(rng, 100, 1), np.array([0.8, 0.5, 0.4])
    red, green, blue = (orange @ colours[:, :3] + colours[:, 3]).T
    np.testing.assert_allclose((green - blue) / (red - blue), 0.25, atol=1e-5)
    assert red.std() > 0.03


def test_a_store_gives_back_its_rows(rng):
    rows, store = rng.integers(0, 60_000, (5, 3, 2), np.uint16), Store((3, 2), np.uint16)
    for count, row in enumerate(rows, 1):
        store.append(row)
        order = rng.permutation(count)
        np.testing.assert_array_equal(store[order], rows[order])


def test_large_weights_bypass_the_converter_and_still_export(bars, own, tmp_path, monkeypatch):
    monkeypatch.setattr("sfumato.training.network._LARGE", 50)
    trained = sfumato.train(bars, "fixed", engine=own, output=tmp_path / "m.onnx", progress=False)
    assert {"weights_0", "weights_2"} <= {
        tensor.name for tensor in trained.network.to_onnx().graph.initializer
    }
    assert sfumato.Predictor(tmp_path / "m.onnx").predict(sorted(bars.glob("dówn/*"))).labels == ["dówn"] * 30
