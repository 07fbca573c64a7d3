import csv
import json
from pathlib import Path

import numpy as np
import PIL.Image
import pytest

import sfumato


@pytest.fixture
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("photos/more").mkdir(parents=True)
    for name, colour in [("photos/a.png", "red"), ("photos/more/b.JPG", "lime"), ("@c.png", "blue")]:
        PIL.Image.new("RGB", (30, 20), colour).save(name)
    Path("photos/README.md").write_text("hello")


def test_files_folders_and_globs(cli, colours, photos):
    result = cli("predict", colours, "photos", "@*.png")
    assert result.exit_code == 0
    assert [line.split("\t")[1] for line in result.stdout.splitlines()] == ["=red", "grün, lime", "blue"]
    assert result.stdout.startswith("photos/a.png\t=red\t0.576\n")
    assert "1 passed over" in result.stderr


def test_bad_images_are_named_and_the_rest_finish(cli, colours, photos):
    Path("photos/0-cut.png").write_bytes(Path("photos/a.png").read_bytes()[:50])
    result = cli("predict", colours, "missing.png", "photos", "--json", "-o", "out/r.JSON")
    assert result.exit_code == 1
    assert "0-cut.png" in result.stderr
    for document in [json.loads(result.stdout), json.loads(Path("out/r.JSON").read_text())]:
        assert {r["file"]: r["label"] for r in document["predictions"]} == {
            "photos/a.png": "=red",
            "photos/more/b.JPG": "grün, lime",
        }
        assert [failure["input"] for failure in document["failures"]] == ["missing.png", "photos/0-cut.png"]


def test_names_in_csv_are_not_formulas(cli, colours, photos):
    cli("predict", colours, "photos", "@c.png", "-o", "r.csv")
    rows = list(csv.DictReader(Path("r.csv").read_text("utf-8").splitlines()))
    assert [row["label"] for row in rows] == ["'=red", "grün, lime", "blue"]
    assert (rows[2]["file"], rows[2]["p(blue)"]) == ("'@c.png", "0.576117")


def test_earlier_files_survive_mistakes(cli, colours, photos):
    Path("r.csv").write_text("earlier")
    assert cli("predict", colours, "potos", "-o", "r.csv").exit_code == 1
    assert Path("r.csv").read_text() == "earlier"
    assert cli("predict", colours, "photos", "-o", "@c.png").exit_code == 2


def test_an_exported_detector_writes_edge_maps(cli, photos, rng):
    image = rng.integers(0, 256, (20, 30, 3), np.uint8)
    PIL.Image.fromarray(image).save("photos/more/noise.png")
    sfumato.export_detector("fuzzy-sobel", "e.onnx")
    assert cli("predict", "e.onnx", "photos").exit_code == 2
    assert cli("predict", "e.onnx", "photos", "-o", "photos").exit_code == 2
    assert cli("predict", "e.onnx", "photos", "-o", "edges").exit_code == 0
    expected = sfumato.detect(image, "fuzzy-sobel") * 255
    assert np.abs(sfumato.read_image("edges/more/noise.png") - expected).max() < 1
