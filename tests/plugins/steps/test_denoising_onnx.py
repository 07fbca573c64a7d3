"""The ONNX forms are written apart from the kernels, and must give every level that those do."""

import numpy as np
import PIL.Image
import PIL.ImageDraw
import pytest
import skimage.data

import sfumato
from sfumato.runtime.sessions import open_session

PHOTOGRAPH = skimage.data.astronaut()[::4, ::4][10:90, :101]


def drawing():
    """Black and white regions, and lines that are straight, bent and short."""
    pen = PIL.ImageDraw.Draw(picture := PIL.Image.fromarray(PHOTOGRAPH))
    pen.rectangle((5, 5, 30, 25), "black")
    pen.rectangle((70, 50, 100, 79), "white")
    pen.ellipse((35, 10, 75, 45), outline="white")
    for length in range(2, 18):
        pen.line([(6 * length - 10, 55), (6 * length - 10 + length // 3, 55 + length)], "black")
    return np.asarray(picture)


def in_onnx(name, parameters, channels):
    graph = sfumato.OnnxGraph()
    given = sfumato.OnnxImage(graph.input("x", np.float32, ["N", "H", "W", channels]), channels, True)
    step = sfumato.default_engine().create("step", name, parameters)
    graph.output("y", step.to_onnx(graph, given).tensor, np.float32, None)
    session = open_session(graph.to_model("test").SerializeToString(), threads=2)
    return lambda batch: session.run(None, {"x": batch.reshape(*batch.shape[:3], -1).astype(np.float32)})[0]


@pytest.mark.parametrize(
    ("name", "parameters", "channels"),
    [
        ("fuzzy-median", {}, 3),
        ("fuzzy-median", {"density": 0.05, "refine": False, "low": 40.5, "high": 200}, 1),
        ("adaptive-bilateral", {}, 3),
        ("adaptive-bilateral", {"noise": 20, "radius": 2, "sigma": 0.7}, 3),
        ("denoise", {}, 1),
    ],
)
def test_each_image_of_a_batch_gets_the_kernels_levels(name, parameters, channels):
    run, picture = in_onnx(name, parameters, channels), drawing() if channels == 3 else drawing()[..., 1]
    grainy = [sfumato.apply(picture, "gaussian-noise", sigma=sigma) for sigma in (5, 30)]
    densities = (0, 0.004, 0.02, 0.06, 0.13, 0.3, 0.6, 0.97)
    peppered = [sfumato.apply(picture, "salt-and-pepper", density=density) for density in densities]
    batch = np.stack([*grainy, *peppered, sfumato.apply(grainy[1], "salt-and-pepper", density=0.1)])
    long = np.concatenate([batch[[1, 4, 6], :9]] * 14, axis=2)
    for images in (batch, long, batch[:, :1, :1], batch[:, 50:54, :7], batch[:, :40, :2]):
        expected = np.stack([sfumato.apply(image, name, **parameters) for image in images])
        np.testing.assert_array_equal(run(images).reshape(expected.shape), expected)


def test_a_denoiser_and_a_detector_are_one_file(tmp_path):
    engine, noisy = sfumato.default_engine(), sfumato.apply(PHOTOGRAPH, "gaussian-noise")
    chain = [engine.create("step", "adaptive-bilateral", {"radius": 1}), engine.detector("sobel")]
    path = sfumato.export_chain(chain, tmp_path / "noise.onnx")
    expected = sfumato.detect(sfumato.apply(noisy, "adaptive-bilateral", radius=1), "sobel")
    np.testing.assert_allclose(sfumato.Predictor(path).detect([noisy])[0], expected, atol=1e-5)


def test_an_edge_map_is_no_8_bit_image_and_is_refused(tmp_path):
    engine = sfumato.default_engine()
    with pytest.raises(sfumato.UsageError, match="no ONNX form"):
        sfumato.export_chain(
            [engine.detector("sobel"), engine.create("step", "denoise")], tmp_path / "e.onnx"
        )
