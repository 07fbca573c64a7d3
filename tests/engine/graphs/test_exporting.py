from pathlib import Path

import numpy as np
import pytest

import sfumato
from sfumato.runtime.format import Description
from sfumato.runtime.verified import image_graph, write

CHAIN = """
version: 1
params: {sigma: 1.5}
steps:
  images: {use: read-images, with: {path: pictures}}
  smooth: {use: blur, from: images, with: {sigma: "${sigma}"}}
  edges: {use: sobel, from: smooth}
"""


@pytest.fixture
def picture(shop, rng):
    sfumato.write_image("pictures/a.png", image := rng.integers(0, 256, (33, 47, 3), np.uint8))
    return image


def test_blur_and_detector(picture, cli):
    Path("g.yaml").write_text(CHAIN + "  save: {use: write-images, from: edges, with: {path: out}}")
    assert cli("export", "g.yaml", "-o", "m.onnx", "--set", "sigma=2").exit_code == 0
    expected = sfumato.detect(sfumato.apply(picture, "blur", sigma=2), "sobel")
    np.testing.assert_allclose(sfumato.Predictor("m.onnx").detect([picture])[0], expected, atol=1e-5)


def test_an_exported_detector_is_a_step_but_not_a_classifier(picture, cli):
    assert cli("export", "sobel", "-o", "sobel.onnx").exit_code == 0
    graph = sfumato.Graph()
    sfumato.write_image("a.png", picture)
    graph.add(
        "edges", "onnx", graph.add("images", "read-images", path="a.png"), path="sobel.onnx", device="auto"
    )
    np.testing.assert_allclose(graph.run().images("edges")[0], sfumato.detect(picture, "sobel"), atol=1e-4)
    graph.add("labels", "predict", "images", model="sobel.onnx")
    with pytest.raises(sfumato.UsageError, match="answers at every pixel"):
        graph.check()


def test_filters_after_the_detector(picture):
    Path("g.yaml").write_text(
        CHAIN + "  soft: {use: blur, from: edges}\n  on: {use: threshold, from: soft, with: {level: 0.04}}"
    )
    graph = sfumato.Graph.load("g.yaml")
    expected = graph.run().images("on")[0]
    assert 0.1 < expected.mean() / 255 < 0.9
    np.testing.assert_array_equal(
        sfumato.Predictor(graph.export("m.onnx")).detect([picture])[0] * 255, expected
    )


def test_blur_detector_and_classifier(picture):
    model, rgb = image_graph()
    means = model.op("ReduceMean", model.cast(rgb, np.float32), np.array([1, 2]), keepdims=0)
    model.output(
        "probabilities",
        model.op("Softmax", model.op("Mul", means, np.float32([0.1, 0, -0.1]))),
        np.float32,
        ["N", 3],
    )
    write(model, Description("classify", ["busy", "plain", "calm"], {}), Path("c.onnx"))
    Path("g.yaml").write_text(
        CHAIN + "  labels: {use: predict, from: edges, with: {model: c.onnx}}\n"
        "  ship: {use: export, from: edges, with: {model: c.onnx, path: shipped.onnx}}"
    )
    graph = sfumato.Graph.load("g.yaml")
    (row,) = graph.run().table("labels")
    for path in (graph.export("m.onnx"), "shipped.onnx"):
        labels, probabilities = sfumato.Predictor(path).predict([picture])
        assert (labels, probabilities[0, 0]) == (["busy"], pytest.approx(row["p(busy)"], abs=1e-3))


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ("  thin: {use: thin, from: edges}", "Thin has no ONNX form"),
        ("  other: {use: roberts, from: smooth}", "--step among: edges, other"),
    ],
)
def test_what_cannot_be_exported_is_named(picture, cli, more, words):
    Path("g.yaml").write_text(CHAIN + more)
    assert words in cli("export", "g.yaml", "-o", "m.onnx").stderr
    assert not Path("m.onnx").exists()
    assert cli("export", "g.yaml", "-o", "m.onnx", "--step", "edges").exit_code == 0
