import csv
import hashlib
import html
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import sfumato

MARKUP = "<img src=x onerror=document.title=1><b>&amp;"
STUDY = """
version: 1
description: <i>A study</i>
sweep: {sigma: [1, 2]}
steps:
  images: {use: read-images, with: {path: photos}}
  part: {use: split, from: images, with: {part: train, seed: 7, test: 0.01}}
  smooth: {use: blur, from: part, with: {sigma: "${sigma}"}}
  scores: {use: metrics, from: smooth}
  table: {use: write-table, from: scores, with: {path: scores.csv}}
  curve: {use: plot, from: scores, with: {x: sigma, y: mean, by: class}}
"""
# The frame is given the page's own text, and the script reports what the browser made of it.
HARNESS = """<iframe srcdoc="{}" width="1200"></iframe><pre></pre><script>
onload = () => {{
  const page = frames[0].document, all = name => [...page.querySelectorAll(name)];
  document.querySelector("pre").textContent = JSON.stringify({{
    title: page.title, text: page.body.innerText, markup: all("td *:not(.bar), h3 *, i, script").length,
    widths: all("img").map(image => image.naturalWidth), boxes: all("rect").map(box => box.getBBox().width),
    fetched: frames[0].performance.getEntriesByType("resource").length,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
  }});
}};</script>"""


@pytest.fixture
def study(shop):
    shop.photo(f"photos/=1+1/{MARKUP}.png", 9)
    shop.photo("photos/$\\x$/a.png", 10)
    Path(f"photos/{MARKUP}.jpg").write_text("not a picture")
    Path("study.yaml").write_text(STUDY)
    return sfumato.Graph.load("study.yaml")


def test_the_record(study):
    run = study.run()
    record = json.loads(run.report.with_suffix(".json").read_text())
    photo = Path("photos/3.png").absolute()
    assert record["inputs"][str(photo)] == hashlib.sha256(photo.read_bytes()).hexdigest()
    assert (record["sfumato_record"], record["seeds"], len(record["failures"])) == (1, {"part": 7}, 1)
    assert {"sfumato", "python", "numpy"} <= record["versions"].keys()


def test_names_stay_text_in_csv(study):
    study.run()
    assert "'=1+1" in [row["class"] for row in csv.DictReader(Path("scores.csv").read_text().splitlines())]


def test_a_cached_run_has_the_same_pictures(study):
    first, second = (re.findall('src="(data:.*?)"', study.run().report.read_text()) for _ in range(2))
    assert len(first) > 4
    assert first == second


def test_a_file_of_the_users_is_not_replaced_by_the_record(study):
    Path("notes.json").write_text("{}")
    with pytest.raises(sfumato.UsageError, match="json would be replaced"):
        study.run(report="notes.html")


def test_the_base_install_is_enough(study, monkeypatch):
    for name in ("matplotlib", "scipy", "skimage", "distributed", "onnxruntime"):
        monkeypatch.setitem(sys.modules, name, None)
    run = study.run()
    assert len(run.failures) == 1
    assert "image/png" not in run.report.read_text()


def test_the_page_in_a_browser(study, tmp_path):
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if not browser:
        pytest.skip("chromium is not on PATH")
    Path("harness.html").write_text(
        "<meta charset=utf-8>" + HARNESS.format(html.escape(study.run().report.read_text()))
    )
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
    ]
    flags += ["--disable-component-update", "--disable-sync", f"--user-data-dir={tmp_path / 'profile'}"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [browser, *flags, "--dump-dom", (tmp_path / "harness.html").as_uri()]
    dump = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    seen = json.loads(html.unescape(re.search("<pre>(.*?)</pre>", dump)[1]))
    assert (seen["title"], seen["markup"], seen["fetched"], seen["overflow"]) == (
        "study · Sfumato run",
        0,
        0,
        0,
    )
    assert len(seen["widths"]) > 4
    assert all(seen["widths"])
    assert seen["boxes"] == [150] * 6
    for text in (f"{MARKUP}.jpg", f"=1+1/{MARKUP}.png", "<i>A study</i>", "Timings", "mean against sigma"):
        assert text in seen["text"]
