import re
import shlex
import sys
import tomllib
from pathlib import Path

import pytest

import sfumato
from sfumato import extras

ROOT = Path(__file__).parents[2]


def advice(module, extra):
    with pytest.raises(sfumato.MissingExtraError) as raised:
        sfumato.require(module, extra, "This")
    cause, _, command = str(raised.value).partition(" run: ")
    return cause, shlex.split(command)


@pytest.mark.parametrize("has_pip", [True, False])
def test_the_command_is_for_this_environment_and_needs_no_source(monkeypatch, has_pip):
    monkeypatch.setattr(extras, "find_spec", lambda name: has_pip)
    cause, command = advice("absent.part", "optuna,dask")
    assert cause == "This needs absent, which is not installed. To add [optuna,dask],"
    pip, uv = [sys.executable, "-m", "pip", "install"], ["uv", "pip", "install", "--python", sys.executable]
    assert command[:-3] == (pip if has_pip else uv)
    assert {word.partition(">")[0] for word in command[-3:]} == {"cmaes", "optuna", "dask[distributed]"}


def test_only_this_machines_tensorflow_is_named():
    assert sum(word.startswith("tensorflow") for word in advice("absent", "train")[1]) == 1


def test_a_library_that_does_not_load_is_one_line(tmp_path, monkeypatch):
    (tmp_path / "clashing.py").write_text("raise AttributeError('no such\\nthing')")
    monkeypatch.syspath_prepend(tmp_path)
    assert "clashing, which is installed but does not load (no such thing)" in advice("clashing", "cpu")[0]


def test_each_extra_that_an_error_names_has_the_library():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["optional-dependencies"]
    spelt = {"skimage": "scikit-image", "sklearn": "scikit-learn", "huggingface_hub": "huggingface-hub"}
    spelt |= {"pillow_heif": "pillow-heif", "ai_edge_litert": "ai-edge-litert"}
    code = "".join(
        f.read_text("utf-8") for root in ("engine", "plugins") for f in (ROOT / root).rglob("*.py")
    )
    calls = set(re.findall(r'require\(\s*"(\w+)[\w.]*", "(\w+)"', code))
    calls.remove(("an_absent_module", "analysis"))  # The example of the error.
    assert len(calls) > 10
    assert [call for call in calls if spelt.get(call[0], call[0]) not in str(declared[call[1]])] == []


@pytest.mark.parametrize(
    ("command", "named"), [("train photos -o m.onnx", "[train,cpu]"), ("demo", "[analysis,train,cpu]")]
)
def test_a_base_install_hears_of_every_missing_extra_at_once(cli, shop, monkeypatch, command, named):
    for module in "tensorflow", "onnxruntime", "skimage":
        monkeypatch.setitem(sys.modules, module, None)
    assert named in cli(*command.split()).stderr
