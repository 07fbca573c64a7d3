import json
from types import SimpleNamespace

import numpy as np
import PIL.Image
import pytest

import sfumato


class Brightness(sfumato.Detector):
    """Has no ONNX form, and shares a parameter's name with every model."""

    size: int = 1
    gain: float = 1.0

    def detect(self, image):
        return np.minimum(image * self.gain, 1)


class Linear(sfumato.Model):
    size: int = 12
    epochs: int | None = 12
    learning_rate: float = 0.02

    def build(self, input_shape, classes):
        import keras

        return keras.Sequential(
            [keras.Input(input_shape), keras.layers.Flatten(), keras.layers.Dense(classes)]
        )


class Misshapen(Linear):
    def build(self, input_shape, classes):
        return super().build(input_shape, classes + 1)


@pytest.fixture(scope="session")
def engine():
    @sfumato.hookimpl
    def sfumato_models():
        return [sfumato.Plugin("linear", Linear, ""), sfumato.Plugin("misshapen", Misshapen, "")]

    @sfumato.hookimpl
    def sfumato_detectors():
        return [sfumato.Plugin("brightness", Brightness, "")]

    class Declarations(SimpleNamespace):
        pass

    engine = sfumato.Engine()
    engine.registry.add(
        Declarations(sfumato_models=sfumato_models, sfumato_detectors=sfumato_detectors), "t", "1"
    )
    return engine


def drawing():
    """Fill a folder with noisy pictures of varied sizes, with a bright bar across or down the middle."""
    rng = np.random.default_rng(0)

    def draw(folder, count, across=True):
        folder.mkdir(parents=True, exist_ok=True)
        for number in range(count):
            height, width = rng.integers(30, 90, 2)
            image = rng.integers(0, 60, (height, width, 3), np.uint8)
            image[height * 2 // 5 : height * 3 // 5] += 180
            PIL.Image.fromarray(image if across else image.swapaxes(0, 1)).save(folder / f"{number}.png")

    return draw


@pytest.fixture
def draw():
    """Each test has its own generator, so that no picture depends on which tests ran before."""
    return drawing()


@pytest.fixture(scope="session")
def bars(tmp_path_factory):
    root, draw = tmp_path_factory.mktemp("bars"), drawing()
    draw(root / "=across", 30)
    draw(root / "dówn", 30, across=False)
    return root


@pytest.fixture(scope="session")
def compact(bars, tmp_path_factory):
    """The compact network after the command has trained it: the file, and what the command printed."""
    from click.testing import CliRunner

    from sfumato.cli import main

    path = tmp_path_factory.mktemp("compact") / "m.onnx"
    options = "--model compact --epochs 16 --validation 0.2 --set size=32 --set batch_size=8 --json"
    result = CliRunner().invoke(
        main, ["train", str(bars), "-o", str(path), *options.split()], catch_exceptions=False
    )
    return SimpleNamespace(path=path, printed=json.loads(result.stdout))
