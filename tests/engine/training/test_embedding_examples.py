import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import PIL.Image
import pytest

import sfumato

EXAMPLES = Path(__file__).parents[3] / "docs/examples/embedding"


@pytest.fixture
def pictures(bars, tmp_path):
    """A plain one, one that EXIF turns, a grey one and one whose bar shows only on white."""
    plain = next((bars / "dówn").iterdir())
    picture, exif = PIL.Image.open(plain), PIL.Image.Exif()
    exif[274] = 6
    picture.save(tmp_path / "turned.png", exif=exif)
    picture.convert("L").save(tmp_path / "grey.png")
    alpha = np.where(np.asarray(picture.convert("L")) > 128, 0, 255).astype(np.uint8)
    PIL.Image.fromarray(np.dstack([np.zeros_like(picture), alpha])).save(tmp_path / "clear.png")
    return [plain, *(tmp_path / f"{name}.png" for name in ("turned", "grey", "clear"))]


def check(command, model, pictures):
    lines = subprocess.check_output([*command, model, *pictures], encoding="utf-8").splitlines()
    _, labels, shares = zip(*(line.split("\t") for line in lines), strict=True)
    expected = sfumato.Predictor(model).predict(pictures)
    assert list(labels) == expected.labels
    assert labels[:2] == ("dówn", "=across")
    np.testing.assert_allclose(np.array(shares, float), expected.probabilities.max(axis=1), atol=1e-3)


def test_python(compact, pictures):
    check([sys.executable, EXAMPLES / "classify.py"], compact.path, pictures)


def test_the_manual_shows_the_cpp_that_is_compiled():
    assert (EXAMPLES / "classify.cpp").read_text("utf-8") in (EXAMPLES.parents[1] / "runtimes.md").read_text(
        "utf-8"
    )


@pytest.mark.skipif("ONNXRUNTIME_ROOT" not in os.environ, reason="'make test-runtimes' fetches the headers")
def test_cpp(compact, pictures, tmp_path):
    root, program = Path(os.environ["ONNXRUNTIME_ROOT"]), tmp_path / "classify"
    headers = next(root.rglob("onnxruntime_cxx_api.h")).parent
    options = [
        "-std=c++17",
        "-Wall",
        "-Werror",
        "-isystem",
        headers,
        "-L",
        root / "lib",
        f"-Wl,-rpath,{root}/lib",
    ]
    subprocess.run(["g++", EXAMPLES / "classify.cpp", *options, "-lonnxruntime", "-o", program], check=True)
    files = [tmp_path / f"{number}.ppm" for number in range(2)]
    for picture, file in zip(pictures, files, strict=False):
        PIL.Image.fromarray(sfumato.read_image(picture)).save(file)
    lines = subprocess.check_output([program, compact.path, *files], text=True).splitlines()
    found = np.array([line.split("\t")[1:] for line in lines], float)
    expected = sfumato.Predictor(compact.path).predict(files).probabilities
    assert found[:, 0].tolist() == expected.argmax(axis=1).tolist()
    np.testing.assert_allclose(found[:, 1], expected.max(axis=1), atol=1e-3)


@pytest.mark.skipif(not (shutil.which("node") and shutil.which("npm")), reason="Node.js is not installed")
def test_javascript(compact, pictures, tmp_path):
    folder = shutil.copytree(EXAMPLES, tmp_path / "example", ignore=shutil.ignore_patterns("node_modules"))
    options = "--prefer-offline --ignore-scripts --no-audit --no-fund --fetch-retries=0 --fetch-timeout=30000"
    if subprocess.run(
        [shutil.which("npm"), "install", *options.split()], cwd=folder, capture_output=True
    ).returncode:
        pytest.skip("npm could not install onnxruntime-web")
    check(["node", folder / "classify.mjs"], compact.path, pictures)
    shutil.rmtree(folder)
