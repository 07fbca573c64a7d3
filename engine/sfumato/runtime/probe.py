"""Checking a device against the CPU. Runtimes have given wrong answers on a GPU without any error."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Run = Callable[[NDArray[np.uint8]], NDArray[Any]]

# Odd and unequal, so that no stride divides them. A classifier shrinks the first and enlarges the second.
_BATCH_SHAPES = ((2, 333, 251), (3, 37, 61))
_BLOCK = 19
_TOLERANCE = 0.005
# A sure classifier gives about 0 and 1 for a wrong picture too, so the logarithms must also agree.
_LOG_TOLERANCE, _LEAST_PROBABILITY = 0.05, 1e-30
# Devices round INT8 and FP16 in different places.
_SLACK_IF_QUANTIZED = 10


def disagreement(on_device: Run, on_cpu: Run, gives_probabilities: bool, is_quantized: bool) -> str | None:
    """How the device fails on some sample batches, or None if it gives the CPU's answers."""
    slack = _SLACK_IF_QUANTIZED if is_quantized else 1
    for shape in _BATCH_SHAPES:
        batch = _samples(*shape)
        expected = on_cpu(batch)
        try:
            found = on_device(batch)
        except Exception as error:  # ONNX Runtime's errors share no base class.
            return f"it failed: {' '.join(str(error).split())[:300]}"
        if found.shape != expected.shape:
            return f"it gave the shape {found.shape}, where the CPU gave {expected.shape}"
        if not np.allclose(found, expected, rtol=slack * _TOLERANCE, atol=slack * _TOLERANCE):
            return f"its answers differ from the CPU's by {np.abs(found - expected).max():.2g}"
        if gives_probabilities:
            logs = np.log(np.maximum([found, expected], _LEAST_PROBABILITY))
            if not np.allclose(logs[0], logs[1], rtol=slack * _TOLERANCE, atol=slack * _LOG_TOLERANCE):
                factor = np.exp(np.ptp(logs, axis=0).max())
                return f"its probabilities differ from the CPU's by a factor of {factor:.2g}"
    return None


def _samples(count: int, height: int, width: int) -> NDArray[np.uint8]:
    """Blocks of colour with noise, which still differ from each other once they are shrunk."""
    rng = np.random.default_rng(0)
    blocks = rng.integers(0, 224, (count, height // _BLOCK + 1, width // _BLOCK + 1, 3), np.uint8)
    pictures = blocks.repeat(_BLOCK, 1).repeat(_BLOCK, 2)[:, :height, :width]
    return np.asarray(pictures + rng.integers(0, 32, pictures.shape, np.uint8))
