"""Opening an ONNX model on the device that was asked for."""

import io
import json
import os
import sys
from contextlib import redirect_stdout
from functools import cache, partial
from importlib import metadata
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sfumato.errors import InputError, SfumatoError, UsageError, unknown
from sfumato.extras import require
from sfumato.runtime.format import INPUT, PROBABILITIES
from sfumato.runtime.inputs import InputForm
from sfumato.runtime.probe import disagreement

DEVICES = ("auto", "cpu", "cuda")
_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
# TF32 keeps 10 bits of a product: too few for the grey conversion, and for the answers of training.
# cuDNN's default would time every algorithm again for each new batch size.
_CUDA_OPTIONS = {"use_tf32": "0", "cudnn_conv_algo_search": "HEURISTIC"}
_OUT_OF_MEMORY = ("Failed to allocate memory", "bad_alloc", "out of memory", "_ALLOC_FAILED")


def load_runtime() -> ModuleType:
    """The ``onnxruntime`` module, provided that exactly one distribution supplies it."""
    if all(any(metadata.distributions(name=name)) for name in ("onnxruntime", "onnxruntime-gpu")):
        raise SfumatoError(
            "onnxruntime and onnxruntime-gpu are both installed, and overwrite each other's files.\n"
            "Run 'pip uninstall onnxruntime onnxruntime-gpu', then install only the cpu or the gpu extra."
        )
    # Its builds report usage to their maker, unless they find this when they load.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    return require("onnxruntime", "cpu", "Training, exporting or running a model")


def open_session(model: Path | bytes, device: str = "cpu", threads: int | None = None) -> Any:
    """An ``onnxruntime.InferenceSession`` for a file or a serialised model.

    CUDA is used only if it gives the CPU's answers. Otherwise "auto" takes the CPU and says why.
    """
    if device not in DEVICES:
        raise UsageError(unknown("device", device, DEVICES))
    if threads is not None and threads < 1:
        raise UsageError(f"threads must be at least 1, not {threads}")
    has_cuda = device != "cpu" and _CUDA in load_runtime().get_available_providers()
    if device == "cuda" and not has_cuda:
        raise SfumatoError("device 'cuda' needs onnxruntime-gpu: install the gpu extra in place of cpu")
    name = model if isinstance(model, Path) else "the model"
    try:
        on_cpu = _opened(model, [_CPU], threads)
    except _RuntimeFailure as failure:
        cause = str(failure)
        if "INVALID_PROTOBUF" in cause:
            cause = "it is cut short, or is no ONNX file from 'sfumato train' or 'sfumato export'"
        raise InputError(f"ONNX Runtime cannot load {name}: {cause}") from failure
    if not has_cuda:
        return on_cpu
    try:
        return _checked_on_cuda(model, on_cpu, threads)
    except _RuntimeFailure as failure:
        if device == "cuda":
            raise SfumatoError(f"CUDA cannot run {name}: {failure}. Use device 'cpu'") from failure
        _say_once(f"Running {name} on the CPU, and not on CUDA: {failure}")
        return on_cpu


class _RuntimeFailure(Exception):
    pass


def _opened(model: Path | bytes, providers: list[Any], threads: int | None) -> Any:
    runtime = load_runtime()
    options = runtime.SessionOptions()
    options.intra_op_num_threads = threads or 0
    options.enable_mem_pattern = False  # Its second block of memory would double the peak, for no speed.
    options.log_severity_level = 4  # Failures arrive as exceptions.
    try:
        return runtime.InferenceSession(model, options, providers, enable_fallback=False)
    except Exception as error:  # ONNX Runtime's errors share no base class.
        raise _RuntimeFailure(" ".join(str(error).split())) from error


def _checked_on_cuda(model: Path | bytes, on_cpu: Any, threads: int | None) -> Any:
    with redirect_stdout(io.StringIO()):  # It prints what is missing, which would spoil --json.
        load_runtime().preload_dlls()
    session = _opened(model, [(_CUDA, _CUDA_OPTIONS), _CPU], threads)
    # Without CUDA's libraries or a GPU, ONNX Runtime takes the CPU and raises nothing.
    if device_of(session) != "cuda":
        raise _RuntimeFailure("CUDA did not load; check the GPU, its driver and the gpu extra")
    if on_cpu.get_inputs()[0].name == INPUT:  # Whoever opened any other model will refuse it.
        provenance = on_cpu.get_modelmeta().custom_metadata_map.get("provenance", "{}")
        kind = on_cpu.get_outputs()[0].name == PROBABILITIES, '"quantization":' in provenance
        form = InputForm.of(json.loads(provenance), "the model")
        if fault := disagreement(
            partial(_run_probe, session, form), partial(_run_probe, on_cpu, form), *kind
        ):
            raise _RuntimeFailure(fault)
    return session


def _run_probe(session: Any, form: InputForm | None, rgb: NDArray[Any]) -> NDArray[Any]:
    if size := fixed_size(session):
        rgb = rgb.take(range(size[1]), 1, mode="wrap").take(range(size[0]), 2, mode="wrap")
    return run_session(session, form.probe(rgb) if form and form.ranges else rgb)


@cache
def _say_once(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def device_of(session: Any) -> str:
    return "cuda" if _CUDA in session.get_providers() else "cpu"


def fixed_size(session: Any) -> tuple[int, int] | None:
    """The width and height of the one image that it takes, or None if it takes any."""
    shape = session.get_inputs()[0].shape
    return (shape[2], shape[1]) if len(shape) > 2 and shape[0] == 1 and isinstance(shape[1], int) else None


def check_size(session: Any, batch: NDArray[Any]) -> None:
    if (size := fixed_size(session)) and size != (batch.shape[2], batch.shape[1]):
        raise InputError(
            f"the file takes only images of {size[0]}x{size[1]}, not {batch.shape[2]}x{batch.shape[1]}; "
            "resize them, or use the file that it was made from"
        )


def run_session(session: Any, batch: NDArray[Any], **others: NDArray[Any]) -> NDArray[Any]:
    """The first output."""
    check_size(session, batch)
    if len(batch) > 1 and fixed_size(session):
        return np.concatenate([run_session(session, image[np.newaxis]) for image in batch])
    inputs = {INPUT: batch, **others}
    try:
        outputs = _run_bound(session, inputs) if device_of(session) == "cuda" else session.run(None, inputs)
    except Exception as error:  # ONNX Runtime's errors share no base class.
        if not any(words in str(error) for words in _OUT_OF_MEMORY):
            raise
        size = f"{batch.shape[2]}x{batch.shape[1]}"
        raise InputError(f"there is not enough memory to run the model on {size} pixels") from MemoryError()
    result: NDArray[Any] = outputs[0]
    return result


def _run_bound(session: Any, inputs: dict[str, NDArray[Any]]) -> Any:
    """With one copy to the GPU and one back. Each call has its own binding."""
    binding = session.io_binding()
    for name, value in inputs.items():
        binding.bind_cpu_input(name, value)
    binding.bind_output(session.get_outputs()[0].name, "cuda")
    session.run_with_iobinding(binding)
    return binding.copy_outputs_to_cpu()
