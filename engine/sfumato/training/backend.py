"""Using TensorFlow without its noise and without changing the caller's global state."""

import ctypes
import gc
import logging
import os
import random
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any
from weakref import WeakSet

import numpy as np

from sfumato.errors import UsageError
from sfumato.extras import require

_MODULES = ("tensorflow", "keras", "tf2onnx")
_TRAINED: WeakSet[Any] = WeakSet()


def check_installed() -> None:
    """Report the missing extras, all at once, without paying for the import."""
    for module in _MODULES:
        if find_spec(module) is None:
            require(module, "train" if find_spec("onnxruntime") else "train,cpu", "Training")


@cache
def load_tensorflow() -> tuple[ModuleType, ModuleType]:
    """The ``tensorflow`` and ``keras`` modules.

    >>> tf, keras = load_tensorflow()
    >>> keras.backend.backend()
    'tensorflow'
    """
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    with quiet():
        tf, keras, _ = (require(module, "train", "Training") for module in _MODULES)
        tf.zeros(1)  # devices announce themselves on first use
    if keras.config.backend() != "tensorflow":
        raise UsageError(f"Keras is set to {keras.config.backend()}; set KERAS_BACKEND=tensorflow to train")
    return tf, keras


@contextmanager
def quiet() -> Iterator[None]:
    """Silence TensorFlow's start-up and conversion notices, which its C++ writes at any log level."""
    sys.stderr.flush()
    stderr, disabled = os.dup(2), logging.root.manager.disable
    try:
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        logging.disable(logging.ERROR)
        yield
    finally:
        logging.disable(disabled)
        sys.stderr.flush()
        os.dup2(stderr, 2)
        os.close(stderr)


def gains_from_bfloat16() -> bool:
    """Whether this CPU has bfloat16 instructions and TensorFlow will use them. Emulation is slower."""
    tf, _ = load_tensorflow()
    cpuinfo = Path("/proc/cpuinfo")
    flags = set(cpuinfo.read_text().split()) if cpuinfo.exists() else set()
    return (
        bool(flags & {"avx512_bf16", "amx_bf16"})
        and os.environ.get("TF_ENABLE_ONEDNN_OPTS") != "0"
        and not tf.config.list_physical_devices("GPU")
    )


@contextmanager
def building(policy: str, seed: int) -> Iterator[None]:
    """Layers made in this block have the given dtype policy and seeded weights and dropout."""
    _, keras = load_tensorflow()
    before = keras.config.dtype_policy(), random.getstate(), np.random.get_state()  # noqa: NPY002
    try:
        keras.config.set_dtype_policy(policy)
        keras.utils.set_random_seed(seed)
        yield
    finally:
        keras.config.set_dtype_policy(before[0])
        random.setstate(before[1])
        np.random.set_state(before[2])  # noqa: NPY002


def traced(function: Callable[..., Any], *signature: Any) -> Callable[..., Any]:
    """``function`` as one graph. After a few networks, a plain ``tf.function`` would warn of retracing."""
    tf, _ = load_tensorflow()
    graph = tf.function(function, autograph=False).get_concrete_function(*signature)
    return lambda *arrays: graph(*map(tf.constant, arrays))


def release_earlier_networks(current: Any) -> None:
    """Keras models are reference cycles, and glibc keeps what they free; over many fits both add up."""
    if _TRAINED:
        gc.collect()
        with suppress(OSError, AttributeError, TypeError):  # other C libraries have no such call
            ctypes.CDLL(None).malloc_trim(0)
    _TRAINED.add(current)
