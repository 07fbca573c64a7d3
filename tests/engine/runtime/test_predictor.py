import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
import PIL.Image
import pytest

import sfumato
from sfumato.runtime import sessions
from sfumato.runtime.inputs import in_batches
from sfumato.runtime.probe import disagreement


def test_arrays_pil_images_and_paths_of_mixed_sizes(colours, tmp_path):
    PIL.Image.new("RGB", (3, 9), "blue").save(tmp_path / "blue.png")
    red = np.full((5, 4, 3), (255, 0, 0), np.uint8)
    images = [
        red,
        PIL.Image.new("RGB", (1, 1), "lime"),
        tmp_path / "blue.png",
        red / 255,
        red * np.uint16(257),
    ]
    labels, probabilities = sfumato.Predictor(colours).predict([*images, red[..., 0]])
    assert labels[:5] == ["=red", "grün, lime", "blue", "=red", "=red"]
    np.testing.assert_allclose(probabilities.max(axis=1), [np.e / (np.e + 2)] * 5 + [1 / 3], atol=1e-6)


def test_one_image_a_stack_and_nothing(colours):
    predict = sfumato.Predictor(colours).predict
    stack = np.zeros((40, 5, 4, 3), np.uint8)
    sources = [stack, stack[0], stack[0, ..., 0], PIL.Image.new("L", (2, 2)), []]
    assert [predict(source).probabilities.shape for source in sources] == [
        (40, 3),
        (1, 3),
        (1, 3),
        (1, 3),
        (0, 3),
    ]


def test_a_generator_may_reuse_its_buffer(colours):
    def frames():
        frame = np.empty((2, 2, 3), np.uint8)
        for frame[...] in [(9, 0, 0), (0, 0, 9)]:
            yield frame

    assert sfumato.Predictor(colours).predict(frames()).labels == ["=red", "blue"]


def test_a_stream_answers_each_frame_before_it_asks_for_the_next(colours):
    frames = iter([np.full((2, 2, 3), colour, np.uint8) for colour in [(9, 0, 0), (0, 0, 9), (9, 0, 0)]])
    answers = sfumato.Predictor(colours).stream(frames)
    assert [(answer["label"], frames.__length_hint__()) for answer in answers] == [
        ("=red", 2),
        ("blue", 1),
        ("=red", 0),
    ]


def test_threads_share_one_predictor(colours, rng):
    predictor = sfumato.Predictor(colours)
    images = [rng.integers(0, 256, (side, 7, 3), np.uint8) for side in range(1, 65)]
    with ThreadPoolExecutor(8) as pool:
        rows = [result.probabilities[0] for result in pool.map(predictor.predict, images)]
    np.testing.assert_array_equal(rows, predictor.predict(images).probabilities)


def test_it_imports_neither_tensorflow_nor_onnx(colours):
    script = f"""
import sys, numpy, sfumato
sfumato.Predictor({str(colours)!r}).predict([numpy.zeros((2, 2), "uint8")])
print({{"tensorflow", "keras", "onnx"}} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


@pytest.mark.parametrize(
    ("metadata", "message"),
    [
        ({}, "not written by Sfumato"),
        ({"sfumato_format": "99"}, "version 99"),
        ({"sfumato_format": "1"}, "damaged"),
    ],
)
def test_foreign_newer_and_damaged_files_are_refused(colours, metadata, message):
    model = onnx.load(colours)
    onnx.helper.set_model_props(model, metadata)
    onnx.save(model, colours)
    with pytest.raises(sfumato.InputError, match=rf"colours\.onnx .*{message}"):
        sfumato.Predictor(colours)


def test_a_truncated_file_is_refused(colours):
    colours.write_bytes(colours.read_bytes()[:100])
    with pytest.raises(sfumato.InputError, match=r"cannot load .*colours\.onnx: it is cut short"):
        sfumato.Predictor(colours)


def test_a_trained_detectors_file_is_sent_to_its_own_command(tmp_path):
    np.savez(tmp_path / "mine.npz", header="")
    with pytest.raises(sfumato.UsageError, match=r"sfumato edges .* --detector .*mine\.npz"):
        sfumato.Predictor(tmp_path / "mine.npz")


@pytest.mark.skipif(onnxruntime.get_device() != "CPU", reason="CUDA may really load here")
def test_cuda_never_falls_back(colours, monkeypatch):
    with pytest.raises(sfumato.SfumatoError, match="gpu extra"):
        sfumato.Predictor(colours, "cuda")
    # As onnxruntime-gpu behaves without a GPU: it lists CUDA, and opens the model on the CPU.
    session = onnxruntime.InferenceSession(colours)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    monkeypatch.setattr(onnxruntime, "InferenceSession", lambda *_, **__: session)
    with pytest.raises(sfumato.SfumatoError, match="CUDA did not load"):
        sfumato.Predictor(colours, "cuda")
    assert sfumato.Predictor(colours, "auto").device == "cpu"


def test_two_runtimes_together_are_detected(colours, tmp_path, monkeypatch):
    for name in ["onnxruntime", "onnxruntime_gpu"]:
        (tmp_path / f"{name}-1.0.dist-info").mkdir()
        (tmp_path / f"{name}-1.0.dist-info/METADATA").write_text(f"Name: {name}\nVersion: 1.0\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(sfumato.SfumatoError, match="both installed"):
        sfumato.Predictor(colours)


def test_mixed_sizes_are_batched_and_keep_their_order():
    sizes = []

    def run(batch):
        sizes.append(len(batch))
        return batch[:, 0, 0]

    images = [np.full((2, 3) if number % 2 else (3, 2), number) for number in range(40)]
    assert list(in_batches(run, images)) == list(range(40))
    assert sizes == [16, 16, 4, 4]


@pytest.fixture
def gpu(monkeypatch):
    """A CUDA provider that computes on the CPU, and hands its outputs through ``gpu.distort``."""
    state = SimpleNamespace(options=None, bound=[], distort=lambda output: output)

    class Binding(onnxruntime.IOBinding):
        def bind_output(self, name, device):
            state.bound.append(device)
            super().bind_output(name, "cpu")

        def copy_outputs_to_cpu(self):
            return [state.distort(output) for output in super().copy_outputs_to_cpu()]

    class Session(onnxruntime.InferenceSession):
        def __init__(self, model, options, providers, **keywords):
            super().__init__(model, options, ["CPUExecutionProvider"], **keywords)
            if len(providers) > 1:
                (name, state.options), self.run = providers[0], None
                self.get_providers = lambda: [name, "CPUExecutionProvider"]

        def io_binding(self):
            return Binding(self)

    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: print("Failed to load something"))
    monkeypatch.setattr(onnxruntime, "InferenceSession", Session)
    sessions._say_once.cache_clear()
    return state


RED_AND_BLUE = [np.full((side, 2, 3), colour, np.uint8) for side, colour in [(2, (9, 0, 0)), (5, (0, 0, 9))]]


def test_on_cuda_each_batch_is_bound_and_tf32_is_off(colours, gpu, capsys):
    predictor = sfumato.Predictor(colours)
    gpu.bound.clear()
    assert (predictor.device, predictor.predict(RED_AND_BLUE * 2).labels) == ("cuda", ["=red", "blue"] * 2)
    assert (gpu.options["use_tf32"], gpu.bound) == ("0", ["cuda", "cuda"])
    assert capsys.readouterr() == ("", "")


def without_cudnn(_output):
    raise RuntimeError("libcudnn.so.9:\ncannot open shared object file")


@pytest.mark.parametrize(
    ("distort", "cause"),
    [
        (lambda output: output[:, ::-1], "differ from the CPU's"),
        (lambda output: output[[0] * len(output)], "differ from the CPU's"),
        (lambda output: output * np.nan, "differ from the CPU's"),
        (lambda output: output[:1], "shape"),
        (without_cudnn, "libcudnn.so.9: cannot open"),
    ],
)
def test_a_device_that_lies_or_fails_is_not_used(colours, gpu, distort, cause, capsys):
    gpu.distort = distort
    predictor, _ = sfumato.Predictor(colours), sfumato.Predictor(colours)
    assert (predictor.device, predictor.predict(RED_AND_BLUE).labels) == ("cpu", ["=red", "blue"])
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    with pytest.raises(sfumato.SfumatoError, match=cause):
        sfumato.Predictor(colours, "cuda")


def test_a_detector_checks_its_device_too(gpu, tmp_path, rng):
    path, image = (
        sfumato.export_detector("sobel", tmp_path / "e.onnx"),
        rng.integers(0, 256, (9, 9), np.uint8),
    )
    gpu.distort = lambda edges: edges[:, ::-1]
    found = sfumato.detect(image, "onnx", path=path, device="auto")
    np.testing.assert_allclose(found, sfumato.detect(image, "sobel"), atol=1e-3)


def test_a_sure_classifier_cannot_hide_a_wrong_picture():
    def sure(logit):
        return lambda batch: np.tile(np.float32([1, np.exp(logit)]), (len(batch), 1))

    assert disagreement(sure(-20.01), sure(-20), True, False) is None
    assert "factor of 2.7" in disagreement(sure(-21), sure(-20), True, False)


def test_a_gpu_that_runs_out_of_memory_says_so(colours, gpu):
    def exhausted(_output):
        raise RuntimeError("CUDA failure 2: out of memory")

    predictor, gpu.distort = sfumato.Predictor(colours, "cuda"), exhausted
    with pytest.raises(sfumato.InputError, match="not enough memory to run the model on 2x2"):
        predictor.predict(RED_AND_BLUE)
