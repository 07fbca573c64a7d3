import json

import numpy as np
import PIL.Image
import pytest

import sfumato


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
