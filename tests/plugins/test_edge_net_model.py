import json

import numpy as np
import PIL.Image
import pytest

import sfumato
from sfumato_plugins.models import edge_net


@pytest.mark.parametrize("settings", [{}, {"start": "edge-net"}, {"start": "edge-net", "robust": False}])
def test_nothing_beyond_the_halo_reaches_a_pixel(settings):
    sfumato.training.load_tensorflow()
    model = sfumato.default_engine().create("model", "edge-net", settings)
    network = model.build((None, None, 3), 1)
    # A NaN marks all that it touches, however small the weights are. One in each place of the stride.
    images = np.zeros((model.stride, 1024, 32, 3), np.float32)
    rows = 480 + np.arange(model.stride)
    for variable in network.trainable_variables:
        variable.assign(np.abs(variable.numpy()) * 0.01 + 1e-3)
    images[np.arange(model.stride), rows] = np.nan
    for layer in network.layers:
        if hasattr(layer, "rectify"):
            layer.rectify = False
        if hasattr(layer, "activation"):
            layer.activation = None
    touched = np.isnan(np.asarray(model.infer(network, images))).any(axis=(2, 3))
    reach = max(np.abs(np.flatnonzero(found) - row).max() for found, row in zip(touched, rows, strict=True))
    assert model.halo - 48 < reach <= model.halo


def test_the_recipe_fine_tunes_the_shipped_network(tmp_path):
    image = np.zeros((40, 50), np.uint8)
    image[:, 25:] = 200
    truth = np.zeros_like(image)
    truth[:, 24] = 1
    for folder, pixels in {"images": image, "masks": truth}.items():
        (tmp_path / folder).mkdir()
        PIL.Image.fromarray(pixels).save(tmp_path / folder / "a.png")
    settings = {"start": "edge-net", "epochs": 1, "crops": 2, "size": 32, "ensemble": False}
    settings |= {"optimizer": "adam", "learning_rate": 1e-5, "precision": "float32"}
    parameters = {"data": tmp_path, "out": tmp_path / "my.onnx", "settings": settings}
    assert not sfumato.Graph.load("train-edge-net").run(parameters, cache=False, report=False).failures
    assert set(sfumato.detect(image, tmp_path / "my.onnx").argmax(axis=1)) <= {24, 25}


def test_the_model_and_the_detector_share_a_name(cli):
    kinds = [cli("plugins", "show", "edge-net", "--json", *more) for more in ([], ["--kind", "model"])]
    assert [json.loads(result.stdout)["kind"] for result in kinds] == ["detector", "model"]

    class Declarations:
        @sfumato.hookimpl
        def sfumato_models(self):
            return [sfumato.Plugin("sobel", sfumato.Model, "")]

    with pytest.raises(sfumato.PluginError, match="acme and sfumato"):
        sfumato.Engine().register(Declarations(), "acme")


def test_a_crop_must_fit_the_stride():
    with pytest.raises(sfumato.UsageError, match="size must be a multiple of 16"):
        sfumato.default_engine().create("model", "edge-net", {"size": 100})


class Even(sfumato.Detector):
    def detect(self, image):
        return np.full(image.shape[:2], 0.5, np.float32)


class EvenDeclarations:
    @sfumato.hookimpl
    def sfumato_detectors(self):
        return [sfumato.Plugin("even", Even)]


def test_a_teacher_gives_half_of_the_target_and_only_for_edges():
    engine, rgb = sfumato.Engine(), np.zeros((5, 8, 3), np.uint8)
    engine.register(EvenDeclarations(), "acme")
    model, drawn = (
        engine.create("model", "edge-net", {"teacher": "even"}),
        np.uint8(254) * np.eye(5, 8, dtype="u1"),
    )
    # An answer of a half stands for a target of a third.
    expected = np.where(drawn, round((254 + 254 / 3) / 2), round(254 / 3 / 2))
    np.testing.assert_array_equal(model.training_target(engine.create("task", "edges"), rgb, drawn), expected)
    with pytest.raises(sfumato.UsageError, match="teacher is for the edges"):
        model.training_target(engine.create("task", "segment"), rgb, drawn)


def test_a_teacher_sees_only_the_training_images(tmp_path, monkeypatch):
    for level, split in enumerate(["train", "val"], 1):
        for folder, pixels in {"images": np.full((32, 32), level), "masks": np.eye(32)}.items():
            (tmp_path / folder / split).mkdir(parents=True)
            PIL.Image.fromarray(np.uint8(pixels)).save(tmp_path / folder / split / f"{split}.png")
    seen = []
    monkeypatch.setattr(edge_net, "mean_of_views", lambda _, rgb, flip: seen.append(rgb.max()) or 0.5)
    settings = {"teacher": "edge-net", "crops": 2, "size": 32, "ensemble": False, "optimizer": "adam"}
    sfumato.train(tmp_path, "edge-net", task="edges", epochs=1, settings=settings, progress=False)
    assert seen == [1]
