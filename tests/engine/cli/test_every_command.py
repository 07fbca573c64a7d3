"""What holds for all commands, in surroundings that are not the developer's."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import click
import pytest

import sfumato
from sfumato.cli import main


def test_no_summary_in_the_help_is_cut_short(cli):
    assert "..." not in cli("--help").stdout.partition("Commands:")[2]


@pytest.mark.parametrize("command", ["edges", "predict", "evaluate", "run", "tune"])
def test_commands_over_images_share_their_options(command):
    options = [option for option in main.commands[command].params if isinstance(option, click.Option)]
    assert {"--threads", "--json"} <= {name for option in options for name in option.opts}
    assert not any(getattr(option.type, "case_sensitive", False) for option in options)


@pytest.mark.parametrize(
    ("command", "role"),
    [
        ("edges", "default detector"),
        ("tune", "default optimizer"),
        ("search", "optimizer of filter counts"),
        ("search", "default model to search"),
    ],
)
def test_the_help_names_the_default_plugin(cli, command, role):
    name = sfumato.default_engine().name_for(role)
    assert f"[default:{name}]" in "".join(cli(command, "--help").stdout.split())


@pytest.mark.parametrize(
    "command",
    [
        "edges deep -o out",
        "train deep -o m.onnx",
        "evaluate photos deep --task edges",
        "evaluate photos deep",
        "run compare-detectors --set images=deep",
    ],
)
def test_folders_nested_too_deep_are_named(cli, shop, command):
    shop.photo("deep/" + "d/" * 120 + "a.png", 1)
    result = cli(*command.split())
    assert (result.exit_code, "nested more than 100 deep" in result.stderr) == (1, True)
    assert "d/d/d/d" not in result.stderr


def test_a_read_only_output_is_one_error(cli, shop, monkeypatch):
    def refuse(self, target):
        raise PermissionError(errno.EACCES, "Permission denied")

    monkeypatch.setattr(Path, "replace", refuse)
    assert cli("edges", "photos", "-o", "out").stderr.count("Permission denied") == 8  # only locked files
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)
    result = cli("edges", "photos", "-o", "out", "--threads", 1)
    assert (result.exit_code, result.stderr) == (1, f"Error: {Path('out/0.png')}: Permission denied\n")


def test_lack_of_memory_is_one_line(cli, monkeypatch):
    monkeypatch.setattr(sfumato.FuzzySystem, "load", lambda *_: bytearray(2**62))
    assert "not enough memory" in cli("fuzzy", "eval", "any", "a=1").stderr


def test_so_is_onnx_runtimes(cli, shop, monkeypatch):
    def fail(*_):
        raise RuntimeError("[ONNXRuntimeError] ... Failed to allocate memory for requested buffer")

    sfumato.export_detector("sobel", "m.onnx")
    monkeypatch.setattr("onnxruntime.InferenceSession.run", fail)
    assert "not enough memory to run the model on 9x6" in cli("predict", "m.onnx", "photos", "-o", "o").stderr
    with pytest.raises(sfumato.InputError, match="not enough memory"):
        sfumato.Predictor("m.onnx").detect("photos/0.png")


def test_a_narrow_code_page_does_not_stop_the_summary(shop):
    command = [sys.executable, "-m", "sfumato", "edges", "photos", "-o", "\u8fb9"]
    done = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True)
    assert (done.returncode, done.stdout.strip()) == (0, rb"Wrote 8 edge maps to \u8fb9.")


@pytest.mark.parametrize(("chosen", "seen"), [({}, "1"), ({"ORT_DISABLE_TELEMETRY": "0"}, "0")])
def test_onnx_runtime_loads_with_its_telemetry_off(monkeypatch, chosen, seen):
    from sfumato.runtime import sessions

    monkeypatch.setattr(os, "environ", dict(chosen))
    monkeypatch.setattr(sessions, "require", lambda *_: os.environ["ORT_DISABLE_TELEMETRY"])
    assert sessions.load_runtime() == seen


@pytest.mark.skipif(sys.platform != "linux", reason="only there can file names be ASCII")
def test_an_ascii_locale_gives_a_result_or_the_fix(shop):
    def run(*arguments):
        locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
        command = [sys.executable, "-m", "sfumato", *arguments]
        return subprocess.run(command, env=os.environ | locale, capture_output=True, encoding="utf-8")

    Path("g.yaml").write_text("steps: {images: {use: read-images, with: {path: föto}}}", encoding="utf-8")
    (line,) = run("run", "g.yaml").stderr.splitlines()
    assert "g.yaml:1" in line
    assert "PYTHONUTF8=1" in line
    Path("rows.csv").write_text("name,dx,dy\nZoë,1,2\n", encoding="utf-8")
    assert "Zoë,1" in run("fuzzy", "eval", "fuzzy-sobel", "rows.csv").stdout
