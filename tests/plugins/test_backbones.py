"""The ported networks against what timm 1.0.32 on PyTorch 2.13 computes for one synthetic picture."""

import huggingface_hub
import numpy as np
import pytest
import safetensors.numpy

import sfumato
from cuda_kernels import without_cuda_kernel
from sfumato.training.network import Network
from surveyed import classifying

MOBILENET = "timm/mobilenetv2_100.ra_in1k"
# By stride: the shape, the mean absolute value, and some channels of the bottom left pixel.
MOBILENET_MAPS = {
    2: ((48, 38, 16), 5.64979, {11: 23.8598, 4: 8.0829, 3: 6.5666}),
    4: ((24, 19, 24), 8.34955, {3: 19.5063, 6: 14.7228, 2: 9.6755}),
    8: ((12, 10, 32), 9.5878, {22: 33.5918, 5: 33.2778, 13: 23.3285}),
    16: ((6, 5, 96), 5.05393, {95: 17.0757, 31: 15.3362, 84: 13.9366}),
    32: ((3, 3, 1280), 0.45784, {741: 6.0, 719: 6.0, 112: 6.0}),
}


def picture(height, width):
    y, x = np.mgrid[:height, :width]
    waves = [np.sin(x / 7 + y / 11), np.cos(x * y / 900), np.sin(np.hypot(x - 60, y - 90) / 5)]
    return np.stack(waves, axis=-1).astype(np.float32)[np.newaxis] / 2 + 0.5


def downloaded(repository):
    if not huggingface_hub.try_to_load_from_cache(repository, "model.safetensors"):
        pytest.skip(f"the weights are not downloaded; run: hf download {repository} model.safetensors")


def test_mobilenet_v2_at_every_stride():
    downloaded(MOBILENET)
    _, keras = sfumato.training.load_tensorflow()
    from sfumato_plugins.models.backbones import mobilenet_v2

    image = keras.Input((None, None, 3))
    maps = mobilenet_v2(image, sfumato.pretrained_weights(MOBILENET))
    found = keras.Model(image, list(maps.values()))(picture(96, 75))
    assert list(maps) == list(MOBILENET_MAPS)
    for (values,), (shape, mean, channels) in zip(
        map(np.asarray, found), MOBILENET_MAPS.values(), strict=True
    ):
        assert values.shape == shape
        assert np.abs(values).mean() == pytest.approx(mean, abs=1e-4)
        np.testing.assert_allclose(values[-1, 0, list(channels)], list(channels.values()), atol=1e-3)


def test_mobilenet_v2_takes_edge_maps_and_exports_for_cuda():
    downloaded(MOBILENET)
    model = sfumato.default_engine().create("model", "mobilenet-v2")
    assert without_cuda_kernel(Network(model, classifying(1, 1), (32, 32, 1), seed=0).to_onnx()) == set()


def test_vgg16():
    downloaded("timm/vgg16.tv_in1k")
    sfumato.training.load_tensorflow()
    layers = sfumato.default_engine().create("model", "vgg16").features((224, 224, 3))
    (values,) = np.asarray(layers(picture(224, 224)))
    assert values.mean() == pytest.approx(0.19088, abs=1e-4)
    np.testing.assert_allclose(values[[3730, 68, 3325, 3698]], [5.4566, 5.3532, 5.2881, 5.2871], atol=1e-3)


def test_dinov2_as_transformers_5_computes_it():
    downloaded("facebook/dinov2-small")
    sfumato.training.load_tensorflow()
    layers = sfumato.default_engine().create("model", "dinov2-small").features((84, 84, 3))
    (values,) = np.asarray(layers(picture(84, 84)))
    assert np.abs(values).mean() == pytest.approx(1.90315, abs=1e-4)
    expected = [1.5005, -4.6225, 2.5449, 1.3692, 1.2875, 0.2226]
    np.testing.assert_allclose(values[[0, 100, 383, 384, 500, 767]], expected, atol=1e-3)


def test_without_a_download_the_error_names_the_model_that_needs_none(monkeypatch):
    def offline(*_, **__):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", offline)
    with pytest.raises(
        sfumato.InputError, match=r"cannot download timm/mobilenetv2.*\nGive .* use --model compact"
    ):
        sfumato.train("nowhere")


def test_weights_from_a_folder(tmp_path):
    with pytest.raises(sfumato.InputError, match=r"no model\.safetensors there.*--model compact"):
        sfumato.train("nowhere", weights=tmp_path)
    safetensors.numpy.save_file({"a": np.ones(2)}, tmp_path / "model.safetensors")
    weights = sfumato.pretrained_weights(MOBILENET, str(tmp_path))
    assert weights["a"].tolist() == [1, 1]
    with pytest.raises(
        sfumato.InputError, match=r"does not hold the weights of timm/mobilenetv2.*no conv_stem"
    ):
        weights["conv_stem.weight"]
    (tmp_path / "model.safetensors").write_text("<html>")
    with pytest.raises(sfumato.InputError, match="does not hold the weights"):
        sfumato.pretrained_weights(MOBILENET, str(tmp_path))
