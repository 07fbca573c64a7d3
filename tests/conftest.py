import os
import signal
from pathlib import Path

import numpy as np
import pytest

# Some tests import ONNX Runtime before Sfumato does.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets."""
    if "SFUMATO_DATA" not in os.environ:
        pytest.skip("SFUMATO_DATA is not set")
    return Path(os.environ["SFUMATO_DATA"])


@pytest.fixture(scope="session", autouse=True)
def _never_the_users_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SFUMATO_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("SFUMATO_CACHE_GB", raising=False)
        yield


@pytest.fixture(autouse=True)
def _a_cache_for_each_test(_never_the_users_cache):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SFUMATO_CACHE", os.path.join(os.environ["SFUMATO_CACHE"], os.urandom(6).hex()))  # noqa: PTH118
        yield


@pytest.fixture(scope="session", autouse=True)
def _ctrl_c_interrupts():
    """A shell starts a background job with SIGINT ignored, and its children would inherit that."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def cli():
    """Run ``sfumato`` in this process; the result has exit_code, stdout and stderr."""
    from click.testing import CliRunner

    from sfumato.cli import main

    return lambda *arguments: CliRunner().invoke(main, [str(a) for a in arguments], catch_exceptions=False)


@pytest.fixture
def shop(tmp_path, monkeypatch):
    from studies import Workshop

    return Workshop(tmp_path, monkeypatch)
