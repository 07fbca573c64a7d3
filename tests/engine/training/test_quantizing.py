import json

import numpy as np
import onnx
import pytest

import sfumato
from cuda_kernels import without_cuda_kernel
from sfumato.export.precision import measure_after_upsampling, rectify_before_pooling, widen_first_convolution
from sfumato.runtime.graph import OnnxGraph
from sfumato.runtime.sessions import open_session
from sfumato.training.network import Network
from surveyed import classifying


@pytest.mark.parametrize(("precision", "most"), [("int8", 0.35), ("int8-weights", 0.35), ("fp16", 0.55)])
def test_a_quantized_copy_is_smaller_and_reports_its_accuracy(compact, bars, cli, tmp_path, precision, most):
    small = tmp_path / "small.onnx"
    report = json.loads(
        cli("quantize", compact.path, bars, "-o", small, "--precision", precision, "--json").stdout
    )
    assert report["bytes"] == small.stat().st_size < most * compact.path.stat().st_size
    assert (report["scored_on"], report["images"]) == ("held-out", 12)
    assert report["accuracy_before"] == compact.printed["validation_accuracy"] == report["accuracy_after"]
    onnx.checker.check_model(small)
    assert {node.domain for node in onnx.load(small).graph.node} == {""}

    files, copy = sorted(bars.glob("*/*.png")), sfumato.Predictor(small)
    expected = sfumato.Predictor(compact.path).predict(files).probabilities
    np.testing.assert_allclose(copy.predict(files).probabilities, expected, atol=0.05)
    assert copy.provenance["quantization"]["precision"] == precision
    if precision == "int8":
        assert report["bytes"] < 1_000_000
    elif precision == "fp16":
        assert without_cuda_kernel(onnx.load(small)) == without_cuda_kernel(onnx.load(compact.path))
    again = cli("quantize", small, bars, "-o", tmp_path / "again.onnx", "--precision", precision)
    assert "not a float32 network" in again.stderr


def test_another_folder_is_scored_whole_and_not_called_held_out(compact, draw, tmp_path):
    draw(tmp_path / "new/=across", 6)
    draw(tmp_path / "new/dówn", 5, across=False)
    change = sfumato.quantize(compact.path, tmp_path / "new", tmp_path / "m.onnx", "fp16", progress=False)
    assert (change.scored_on, change.images) == ("given", 11)


def test_few_images_that_were_all_learned_from_are_called_training_images(engine, draw, tmp_path):
    draw(tmp_path / "few/across", 5)
    draw(tmp_path / "few/down", 5, across=False)
    options, path = {"engine": engine, "progress": False}, tmp_path / "m.onnx"
    sfumato.train(tmp_path / "few", "linear", solve="only", output=path, **options)
    change = sfumato.quantize(path, tmp_path / "few", tmp_path / "half.onnx", "fp16", **options)
    assert (change.scored_on, change.images) == ("training", 10)


def test_training_can_write_int8_at_once(bars, engine, tmp_path):
    path = tmp_path / "m.onnx"
    trained = sfumato.train(
        bars, "linear", engine=engine, validation=0, output=path, quantize="int8", progress=False
    )
    change = trained.quantization
    assert (change.precision, change.scored_on, change.images) == ("int8", "training", 60)
    files = sorted(bars.glob("*/*.png"))
    right = np.equal(sfumato.Predictor(path).predict(files).labels, [file.parent.name for file in files])
    assert right.mean() == trained.quantization.accuracy_after


def test_weights_that_are_kept_apart_end_up_in_the_file(bars, engine, tmp_path, monkeypatch):
    monkeypatch.setattr("sfumato.training.network._LARGE", 1)
    trained = sfumato.train(
        bars, "linear", engine=engine, epochs=1, output=tmp_path / "m.onnx", progress=False
    )
    onnx.checker.check_model(tmp_path / "m.onnx", full_check=True)
    files, expected = (
        sorted(bars.glob("*/1.png")),
        trained.predict(sorted(bars.glob("*/1.png"))).probabilities,
    )
    for path in tmp_path / "m.onnx", trained.export(tmp_path / "half.onnx", "fp16"):
        np.testing.assert_allclose(sfumato.Predictor(path).predict(files).probabilities, expected, atol=2e-3)


def test_mistakes_are_refused_and_the_model_survives(compact, bars, draw, tmp_path):
    with pytest.raises(sfumato.UsageError, match="would replace the input"):
        sfumato.quantize(compact.path, bars, compact.path)
    with pytest.raises(sfumato.UsageError, match="did you mean 'int8'"):
        sfumato.quantize(compact.path, bars, tmp_path / "m.onnx", "int4")
    draw(tmp_path / "cats", 1)
    with pytest.raises(sfumato.InputError, match=r"has the classes \['cats'\]"):
        sfumato.quantize(compact.path, tmp_path, tmp_path / "m.onnx")


@pytest.mark.parametrize("channels", [1, 3])
def test_the_rewrites_for_int8_change_no_answer(channels, rng):
    network = Network(
        sfumato.default_engine().create("model", "cnn-i"), classifying(1, 1, 1), (50, 50, channels), seed=0
    )
    model, batch = network.to_onnx(), rng.random((2, 50, 50, channels), np.float32)
    rectify_before_pooling(model.graph)
    widen_first_convolution(model.graph)
    layers = [
        node.op_type for node in model.graph.node if node.op_type in ("Conv", "Relu", "MaxPool", "MatMul")
    ]
    assert layers[:7] == ["MatMul", "Conv", "Relu", "MaxPool", "Conv", "Relu", "MaxPool"]
    (found,) = open_session(model.SerializeToString()).run(None, {model.graph.input[0].name: batch})
    np.testing.assert_allclose(found, network.outputs(batch), atol=1e-6)


@pytest.mark.parametrize(("more", "rewritten"), [({}, True), ({"pads": [1, 1, 1, 1]}, False)])
def test_an_upsampled_tensor_is_measured_by_its_result(more, rewritten, rng):
    graph = OnnxGraph()
    features = graph.input("features", np.float32, [None] * 4)
    shape, kernel = graph.op("Shape", features), rng.random((5, 2, 4, 6), np.float32)
    graph.output("shape", shape, np.int64, [4])
    large = graph.op("ConvTranspose", features, kernel, kernel_shape=[4, 6], strides=[2, 3], **more)
    graph.output("large", large, np.float32, [None] * 4)
    model = graph.to_model("upsampling")
    measure_after_upsampling(model.graph)
    onnx.checker.check_model(model)
    assert [node.op_type for node in model.graph.node if features in node.input].count("Shape") != rewritten
    found, _ = open_session(model.SerializeToString()).run(
        None, {features: np.ones((3, 5, 1, 7), np.float32)}
    )
    assert found.tolist() == [3, 5, 1, 7]
