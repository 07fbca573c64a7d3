import huggingface_hub
import numpy as np
import pytest

import sfumato
from mask_sets import photographed, regions, save
from sfumato.runtime import tiles

MOBILENET = "timm/mobilenetv2_100.ra_in1k"
DOWNLOADED = pytest.mark.skipif(
    not huggingface_hub.try_to_load_from_cache(MOBILENET, "model.safetensors"),
    reason=f"the weights are not downloaded; run: hf download {MOBILENET} model.safetensors",
)


@pytest.mark.parametrize("name", ["compact-unet", pytest.param("mobilenet-unet", marks=DOWNLOADED)])
def test_nothing_beyond_the_halo_reaches_a_pixel(name):
    sfumato.training.load_tensorflow()
    model = sfumato.default_engine().create("model", name, {})
    network = model.build((None, None, 4), 2)
    for layer in network.layers:
        layer.rectify, layer.activation = False, None
        if type(layer).__name__ == "ReLU":
            layer.call = lambda inputs: inputs
    # A NaN marks all that it touches, however small the weights are. One in each place of the stride.
    images, rows = np.zeros((model.stride, 704, 32, 4), np.float32), 336 + np.arange(model.stride)
    images[np.arange(model.stride), rows] = np.nan
    touched = np.isnan(np.asarray(network(images))).any(axis=(2, 3))
    reach = max(np.abs(np.flatnonzero(found) - row).max() for found, row in zip(touched, rows, strict=True))
    assert model.halo - 32 < reach <= model.halo


def test_the_command_chooses_a_scale_and_its_file_tiles(cli, tmp_path, rng, monkeypatch):
    for number in range(3):
        save(tmp_path / "masks" / f"{number}.png", mask := regions(rng, 2, (260, 300)))
        save(tmp_path / "images" / f"{number}.jpg", photographed(mask, rng))
    options = ["--model", "compact-unet", "--epochs", 2, "--set", "size=32", "--validation", 0.3]
    result = cli("train", tmp_path, "--task", "segment", "-o", tmp_path / "m.onnx", *options)
    assert "0 is background, 1 is foreground" in result.stderr
    assert "1/2 of their size" in result.stderr
    assert (tmp_path / "m.report.html").exists()

    predictor, mask = sfumato.Predictor(tmp_path / "m.onnx"), regions(rng, 2, (1501, 333))
    (found,), (whole,) = predictor.predict([image := photographed(mask, rng)])
    assert np.mean(found == mask) > 0.98
    monkeypatch.setattr(tiles, "_TILE_BYTES", 1)
    np.testing.assert_allclose(predictor.predict([image]).probabilities[0], whole, atol=1e-5)
