import json
import os
import signal
import time
from pathlib import Path
from typing import Annotated

import numpy as np
import PIL.Image
import pytest
import tifffile

import sfumato
from sfumato.ownership import LEDGER


class Slope(sfumato.Detector):
    gain: Annotated[float, sfumato.about("Scale of the result.", gt=0, le=1)] = 1.0
    interrupt: bool = False

    def detect(self, image):
        if image.shape == (1, 1):
            raise RuntimeError("too small")
        if self.interrupt:
            if image.shape == (2, 2):
                os.kill(os.getpid(), signal.SIGINT)
            time.sleep(1)  # Long enough for the main thread to notice, on a busy machine too.
        return np.abs(image - np.roll(image, 1, axis=1)) * self.gain


class Declarations:
    @sfumato.hookimpl
    def sfumato_detectors(self):
        return [sfumato.Plugin("slope", Slope)]


@pytest.fixture
def edges(cli, tmp_path, monkeypatch, rng):
    """Run the command with the test detector, beside a folder of two photos."""
    engine = sfumato.Engine()
    engine.registry.add(Declarations(), "slope", "0")
    monkeypatch.setattr("sfumato.engine.default_engine", lambda: engine)
    monkeypatch.chdir(tmp_path)
    for name in ("in/a.JPG", "in/sub/é b.png"):
        sfumato.write_image(name, rng.integers(0, 256, (12, 17, 3), np.uint8))
    return lambda *arguments: cli("edges", "--detector", "slope", *arguments)


def files(folder):
    paths = (path for path in Path(folder).rglob("*") if path.is_file() and path.name != LEDGER)
    return sorted(path.relative_to(folder).as_posix() for path in paths)


@pytest.mark.parametrize("threads", [1, 3])
def test_a_folder_gives_the_same_tree(edges, threads):
    Path("in/README").write_text("words")
    result = edges("in", "-o", "out", "--set", "gain=0.5", "--threads", threads)
    assert (result.exit_code, result.stderr) == (0, "")
    assert result.stdout == "Wrote 2 edge maps to out; passed over 1 other file.\n"
    assert files("out") == ["a.png", "sub/é b.png"]
    expected = sfumato.detect(sfumato.read_image("in/a.JPG"), Slope(gain=0.5), dtype="uint8")
    np.testing.assert_array_equal(PIL.Image.open("out/a.png"), expected, strict=True)


def test_the_default_detector(edges, cli):
    assert cli("edges", "in/a.JPG", "-o", "a.png").exit_code == 0
    expected = sfumato.detect(sfumato.read_image("in/a.JPG"), dtype="uint8")
    np.testing.assert_array_equal(PIL.Image.open("a.png"), expected)


@pytest.mark.parametrize(
    ("options", "path", "dtype"),
    [
        (["-o", "one.tif"], "one.tif", "uint8"),
        (["-o", "out", "--format", "PGM"], "out/a.pgm", "uint8"),
        (["-o", "out", "--dtype", "uint16"], "out/a.png", "uint16"),
        (["-o", "out", "--dtype", "float32"], "out/a.tif", "float32"),
    ],
)
def test_other_outputs(edges, options, path, dtype):
    assert edges("in/*.JPG", *options).exit_code == 0
    written = sfumato.read_image(path)
    assert written.dtype == dtype
    expected = sfumato.detect(sfumato.read_image("in/a.JPG"), Slope())
    np.testing.assert_allclose(sfumato.to_float(written), expected, atol=2e-3 if dtype == "uint8" else 1e-5)


def test_a_bad_input_costs_only_itself(edges):
    Path("in/cut.jpg").write_bytes(Path("in/a.JPG").read_bytes()[:-50])
    Path("in/phone.heic").write_bytes(b"?")
    sfumato.write_image("in/dot.png", np.uint8([[1]]))
    sfumato.write_image("in/large.png", np.zeros((30, 30), np.uint8))
    tifffile.imwrite("in/stack.tif", np.float32([[[0, 1]], [[0, np.inf]]]), photometric="minisblack")
    result = edges("in", "missing", "-o", "out", "--max-pixels", 800, "--json")
    report = json.loads(result.stdout)
    assert result.exit_code == 1
    assert files("out") == ["a.png", "stack-page0.png", "sub/é b.png"]
    assert [item["page"] for item in report["written"]] == [None, 0, None]
    causes = {Path(failure["input"]).name: failure["cause"] for failure in report["failures"]}
    expected = {
        "cut.jpg": "truncated",
        "phone.heic": "HEIC",
        "dot.png": "RuntimeError: too small",
        "large.png": "--max-pixels",
        "stack.tif": "page 1: the image holds NaN or infinite",
        "missing": "no such file",
    }
    assert len(result.stderr.splitlines()) == len(causes) == len(expected)
    for name, words in expected.items():
        assert words in causes[name]
        assert f"{name}: {causes[name]}" in result.stderr
    tifffile.imwrite("wide.tif", np.int32([[0, 5]]))
    assert edges("wide.tif", "-o", "out").exit_code == 1
    assert edges("wide.tif", "-o", "out", "--value-range", -5, 5).exit_code == 0


def test_clashing_names_are_kept_and_told(edges):
    sfumato.write_image("in/a.png", np.zeros((3, 3), np.uint8))
    assert "in/a.JPG -> out/a.JPG.png" in edges("in", "-o", "out").stdout
    assert files("out") == ["a.JPG.png", "a.png.png", "sub/é b.png"]


def test_a_rerun_into_the_input_folder(edges):
    edges("in", "-o", "in/edges")
    assert "replaced 2 existing files" in edges("in", "-o", "in/edges").stdout
    assert files("in/edges") == ["a.png", "sub/é b.png"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["in", "-o", "in"], "would replace the input"),
        (["in", "-o", "one.png"], "2 inputs"),
        (["in/a.JPG", "-o", "one.heic"], "suffix"),
        (["in/a.JPG", "-o", "one.png", "--format", "tif"], "--format"),
        (["in", "-o", "out", "--format", "jpg", "--dtype", "uint16"], "JPEG cannot hold uint16"),
        (["in", "-o", "out", "--value-range", 5, 1], "LOW below HIGH"),
        (["in", "-o", "out", "--set", "gain=7"], "gain"),
        (["in", "-o", "out", "--detector", "slop"], "did you mean 'slope'"),
    ],
)
def test_wrong_usage_writes_nothing(edges, arguments, message):
    result = edges(*arguments)
    assert result.exit_code == 2
    assert message in result.stderr
    assert files(".") == ["in/a.JPG", "in/sub/é b.png"]


def test_ctrl_c_leaves_only_whole_files(edges):
    sfumato.write_image("in/0.png", np.zeros((2, 2), np.uint8))
    result = edges("in", "-o", "out", "--set", "interrupt=true", "--threads", 1)
    assert result.exit_code == 130
    assert files("out") == ["0.png"]
    assert sfumato.read_image("out/0.png").shape == (2, 2)
