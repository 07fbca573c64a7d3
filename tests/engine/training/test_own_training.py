"""What a model can bring to its training, and data that is no folder of 8-bit files."""

import numpy as np
import pytest

import sfumato


class Constant(sfumato.Model):
    """Its logits are its biases, whatever the image."""

    size: int = 1
    epochs: int = 60
    augment: float = 0
    learning_rate: float = 0.1
    optimizer: str = "adam"
    precision: str = "float32"

    def build(self, input_shape, classes):
        import keras

        blind = keras.layers.Rescaling(0)
        return keras.Sequential(
            [keras.Input(input_shape), blind, keras.layers.Flatten(), keras.layers.Dense(classes)]
        )


class OwnLoss(Constant):
    def loss(self, targets, logits):
        return (logits - np.log(np.float32([0.2, 0.8]))) ** 2

    def metrics(self, targets, logits):
        return {"seen": len(targets)}


class OwnAugmentation(Constant):
    balance: bool = False

    def augmentation(self, inputs, targets, rng):
        assert (inputs.dtype, inputs.max() <= 1) == (np.float32, True)
        return inputs, np.arange(len(targets)) % 3 == 0


class Compiled(Constant):
    def build(self, input_shape, classes):
        (network := super().build(input_shape, classes)).compile(loss="hinge")
        return network


class NamedLoss(Constant):
    loss: str = "hinge"


class Penalised(sfumato.DenseModel):
    task = "segment"
    size: int = 4
    epochs: int = 1
    crops: int = 8

    def build(self, input_shape, classes):
        import keras

        penalised = keras.layers.Conv2D(classes, 1, bias_regularizer=lambda bias: 100.0)
        return keras.Sequential([keras.Input(input_shape), penalised])


@pytest.fixture(scope="module")
def train():
    engine = sfumato.Engine()
    for model in OwnLoss, OwnAugmentation, Compiled, NamedLoss, Penalised:
        engine.register(model)
    images = [np.full((4, 4), level, np.uint8) for level in range(20)]
    halves = sfumato.Dataset.of(images, ["a", "b"] * 10)
    return lambda model, data=halves: sfumato.train(data, model, engine=engine, progress=False)


def test_a_model_brings_its_loss_and_metrics(train):
    trained = train("own-loss")
    np.testing.assert_allclose(trained.predict(np.zeros((2, 2))).probabilities, [[0.2, 0.8]], atol=0.03)
    assert (trained.history[0].seen, trained.history[0].validation_seen) == (18, 2)


def test_a_model_brings_its_augmentation(train):
    shares = train("own-augmentation").predict(np.zeros((2, 2))).probabilities
    np.testing.assert_allclose(shares, [[2 / 3, 1 / 3]], atol=0.03)


def test_a_layers_penalty_counts_at_every_pixel_too(train):
    masks = [np.tri(4, k=offset, dtype=np.uint8) for offset in range(-2, 2)]
    trained = train("penalised", sfumato.Dataset.of([mask * 200 for mask in masks], masks))
    assert 100 < trained.history[0].loss < 110


@pytest.mark.parametrize(
    ("model", "words"), [("compiled", "define loss"), ("named-loss", "must be a method")]
)
def test_a_loss_that_would_be_ignored_is_refused(train, model, words):
    with pytest.raises(sfumato.PluginError, match=words):
        train(model)


def test_twelve_bit_files_are_seen_alike_in_training_and_in_the_predictor(engine, tmp_path, rng):
    """The classes differ only in brightness, which a black and white for each image would erase."""
    pattern = np.linspace(0, 1, 16).repeat(16).reshape(16, 16)
    for label, white in ("bright", 4000), ("dim", 1000):
        for number in range(10):
            image = (pattern * white + rng.integers(0, 20, pattern.shape)).astype(np.uint16)
            sfumato.write_image(tmp_path / "data" / label / f"{number}.png", image)
    options = {"engine": engine, "augment": 0, "epochs": 40, "progress": False}
    trained = sfumato.train(tmp_path / "data", "linear", output=tmp_path / "m.onnx", **options)
    files, predictor = sorted(tmp_path.glob("data/*/*.png")), sfumato.Predictor(tmp_path / "m.onnx")
    assert predictor.levels == (0, 4095)
    assert predictor.predict(files).labels == trained.predict(files).labels == ["bright"] * 10 + ["dim"] * 10
