"""Exported files on a GPU: by ONNX Runtime's table of kernels anywhere, and for real where there is one."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime
import pytest

import sfumato
from cuda_kernels import host_copies, without_cuda_kernel
from sfumato.runtime.verified import image_graph
from sfumato.training.network import Network
from sfumato.training.preprocessing import Preprocessing
from surveyed import classifying

FUZZY = [f"fuzzy-{g}{form}" for g in ("sobel", "prewitt", "mg") for form in ("", "-monotone", "-type2")]


@pytest.mark.parametrize("name", ["rgb", "grey", "sobel", "prewitt", "mg", "roberts", "laplacian", *FUZZY])
def test_every_input_has_cuda_kernels(name):
    detector = None if name in ("rgb", "grey") else sfumato.default_engine().detector(name)
    assert without_cuda_kernel(Preprocessing(50, name, detector).to_model()) == set()


def test_the_networks_have_cuda_kernels(compact):
    assert without_cuda_kernel(onnx.load(compact.path)) == set()
    model = sfumato.default_engine().create("model", "cnn-i")
    assert without_cuda_kernel(Network(model, classifying(1, 1), (50, 50, 3), seed=0).to_onnx()) == set()


def test_the_check_finds_what_cuda_lacks():
    graph, rgb = image_graph()
    small = graph.op("Resize", rgb, "", "", np.array([1, 4, 4, 3]), mode="linear", antialias=1)
    graph.output("out", graph.op("Max", small, np.uint8(1)), np.uint8, None)
    assert without_cuda_kernel(graph.to_model("t")) == {
        "antialiased Resize on UINT8",
        "linear Resize with channels last",
        "Max on UINT8",
    }


@pytest.fixture(scope="module")
def gpu(compact):
    try:
        return sfumato.Predictor(compact.path, "cuda")
    except sfumato.SfumatoError as error:
        pytest.skip(f"no GPU: {error}")


def test_a_gpu_gives_the_answers_of_the_cpu(gpu, bars):
    files = sorted(bars.glob("*/*.png"))
    expected = sfumato.Predictor(gpu.path, "cpu").predict(files).probabilities
    assert sfumato.Predictor(gpu.path).device == "cuda"
    np.testing.assert_allclose(gpu.predict(files).probabilities, expected, atol=1e-3)
    with ThreadPoolExecutor(4) as pool:
        rows = [result.probabilities[0] for result in pool.map(gpu.predict, files)]
    np.testing.assert_allclose(rows, expected, atol=1e-3)


def test_fp16_on_a_gpu(gpu, bars, tmp_path):
    files = sorted(bars.glob("*/*.png"))
    sfumato.quantize(gpu.path, bars, tmp_path / "half.onnx", "fp16", progress=False)
    half = sfumato.Predictor(tmp_path / "half.onnx", "cuda")
    np.testing.assert_allclose(half.predict(files).probabilities, gpu.predict(files).probabilities, atol=0.02)


def test_no_stage_leaves_the_gpu(gpu, tmp_path):
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "placed.onnx")
    onnxruntime.InferenceSession(gpu.path, options, ["CUDAExecutionProvider"])
    assert host_copies(onnx.load(tmp_path / "placed.onnx").graph) == []


def test_copies_to_the_host_are_found_inside_subgraphs():
    body = onnx.helper.make_graph(
        [onnx.helper.make_node("MemcpyToHost", ["a"], ["b"], "copy")], "body", [], []
    )
    branch = onnx.helper.make_node("If", ["c"], [], then_branch=body, else_branch=body)
    assert host_copies(onnx.helper.make_graph([branch], "outer", [], [])) == ["copy", "copy"]
