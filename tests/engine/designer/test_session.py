"""The designer's answers, against those of the public calls; and whom its server answers."""

import io
import json
import socket
import subprocess
import sys
import zipfile
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
import skimage.data
import tifffile

import sfumato
from designing import serving
from sfumato.datasets.dataset import LoadOptions
from sfumato.designer.editing import AddVariable, SetRule
from sfumato.designer.session import Question, Session

TIPPER = Path(__file__).parents[3] / "docs/examples/tipper.yaml"
WINDOWS = """\
inputs:
  deviation_9x9_of_red: {range: [0, 1], terms: {rough: "ramp(0, 0.3)", even: "ramp(0.3, 0)"}}
  hue: {range: [0, 360], terms: {warm: "triangle(300, 20, 90)"}}
outputs:
  map: {terms: {on: 1, off: 0}}
rules:
- if deviation_9x9_of_red is rough and hue is warm then map is on
- if deviation_9x9_of_red is even then map is off
detector: {smoothing: 1, adapt: true}
"""


def session(*arguments, engine=None):
    return Session(list(map(str, arguments)), engine or sfumato.default_engine())


def pixels(answer):
    facts, content = answer
    return np.frombuffer(content, np.uint8).reshape(facts["height"], facts["width"], -1).squeeze().astype(int)


@pytest.fixture
def photo(tmp_path):
    sfumato.write_image(tmp_path / "photo.png", skimage.data.astronaut()[:120, 150:310])
    return tmp_path / "photo.png"


@pytest.mark.parametrize("rules", ["fuzzy-sobel", "fuzzy-mg-type2", "enhance-contrast", WINDOWS])
def test_a_window_and_a_preview_have_the_whole_images_values(photo, rules, monkeypatch):
    image, system, designer = sfumato.read_image(photo), sfumato.FuzzySystem.load(rules), session(photo)
    text = system.text
    whole = (
        sfumato.apply(image, text) if "contrast" in rules else sfumato.detect(image, system, dtype="uint8")
    )
    zoomed = pixels(designer.result(Question(text, box=(31, 17, 70, 200))))
    assert np.abs(zoomed - whole[17:, 31:70]).max() <= 1
    monkeypatch.setattr("sfumato.formulas.planes._BAND_PIXELS", 160 * 10)
    assert np.abs(pixels(designer.result(Question(text, draft=2500))) - whole[::3, ::3]).max() <= 1


@pytest.mark.parametrize("named", ["set", "set/images"])
def test_a_chosen_channel_and_value_range_are_those_of_read_image(tmp_path, named):
    planes = np.random.default_rng(0).integers(0, 900, (5, 20, 30), np.uint16)
    sfumato.write_image(tmp_path / "set/groundtruth/a.png", np.eye(20, 30, dtype=np.uint8) * 255)
    (tmp_path / "set/images").mkdir()
    tifffile.imwrite(path := tmp_path / "set/images/a.tif", planes, imagej=True, metadata={"axes": "CYX"})
    reading = {"channel": 3, "value_range": (0, 3000)}
    designer = Session([str(tmp_path / named)], sfumato.default_engine(), LoadOptions(**reading))
    found = pixels(designer.result(Question(sfumato.FuzzySystem.load("fuzzy-graded").text)))
    assert np.abs(found - sfumato.detect(sfumato.read_image(path, **reading), dtype="uint8")).max() <= 1


def test_a_pixel_is_explained_as_the_detector_explains_it(photo):
    text = sfumato.FuzzySystem.load("fuzzy-sobel").text
    expected = sfumato.FuzzyDetector(rules=text).explain(sfumato.read_image(photo), x=40, y=30).inference
    found = session(photo).probe(Question(text, pixel=(40, 30)))
    assert np.ravel(found["strengths"]) == pytest.approx([rule.strength for rule in sorted(expected.rules)])
    x, (degrees, _) = found["outputs"][0]["set"].values()
    centroid = np.trapezoid(np.multiply(x, degrees)) / np.trapezoid(degrees)
    assert centroid == pytest.approx(expected.outputs["edges"], abs=0.01)


def test_an_output_with_no_rules_yet_leaves_the_picture(photo):
    designer, text = session(photo), sfumato.FuzzySystem.load("fuzzy-sobel").text
    longer = designer.edit(Question(text, edit=AddVariable(kind="output")))["text"]
    assert designer.result(Question(longer)) == designer.result(Question(text))
    with pytest.raises(sfumato.UsageError, match=r"'output1' does not respond.*rules that fire"):
        designer.result(Question(longer, output="output1"))


def test_an_object_is_explained_by_its_own_measures():
    designer, image = session(), skimage.data.coins()
    text, labels = designer.open(Question(example="coins"))["text"], sfumato.find_objects(image)
    found = designer.probe(Question(text, example="coins", pixel=(335, 45)))
    assert found["inputs"][0]["value"] == np.count_nonzero(labels == labels[45, 335])
    assert found["outputs"][0]["value"] == "large"


def test_with_no_input_gaps_are_a_share_of_the_ranges():
    text = """
inputs: {a: {range: [0, 10], terms: {low: "ramp(7, 0)"}}}
outputs: {y: {terms: {one: 1}}}
rules: [if a is low then y is one]"""
    survey = session().survey(Question(text))
    assert (survey["peaks"], survey["gaps"]) == ([1], pytest.approx(0.3, abs=0.005))


def test_a_table_shows_idle_rules_gaps_and_the_error(tmp_path):
    (tmp_path / "rows.csv").write_text("A;y\n1;0\n2;2\n9;\n9;\n")
    text = """
inputs: {a: {terms: {low: "ramp(5, 0)", huge: "ramp(20, 30)"}}}
outputs: {y: {terms: {one: 1}}}
rules: [if a is low then y is one, if a is huge then y is one]"""
    designer = session(tmp_path / "rows.csv")
    survey = designer.survey(Question(text))
    assert (survey["peaks"], survey["gaps"]) == (pytest.approx([0.8, 0]), 0.5)
    assert (survey["histograms"][0]["ends"], sum(survey["histograms"][0]["counts"])) == ([1, 9], 4)
    assert designer.score(Question(text))["value"] == 1


def test_the_score_of_classes_is_that_of_evaluate(tmp_path, rng):
    image = rng.integers(0, 256, (30, 30), np.uint8)
    sfumato.write_image(tmp_path / "set/images/a.png", image)
    sfumato.write_image(tmp_path / "set/masks/a.png", np.uint8(image < 100) * np.uint8(255))
    (tmp_path / "r.yaml").write_text("""
inputs: {grey: {range: [0, 255], terms: {dark: "ramp(200, 100)", light: "ramp(100, 200)"}}}
outputs: {class: {terms: {background: 0, ink: 1}}}
rules: [if grey is light then class is background, if grey is dark then class is ink]
detector: {gives: classes}""")
    score = session(tmp_path / "set").score(Question((tmp_path / "r.yaml").read_text()))["value"]
    assert 0.5 < score == sfumato.evaluate(tmp_path / "r.yaml", tmp_path / "set").values["iou"] < 1


def test_every_installed_rule_base_and_example_opens():
    designer = session()
    installed = [e.plugin.name for e in sfumato.Engine().registry.entries("fuzzy-system") if e.is_file]
    texts = [session(name).disk(Question())["text"] for name in installed]
    texts += [
        designer.open(Question(example=e["id"]))["text"] for e in designer.start(Question())["examples"]
    ]
    for text in texts:
        assert designer.edit(Question(text))["fault"] is None
        assert designer.probe(Question(text))["strengths"]


def test_a_plugins_words_are_offered_and_drawn():
    engine = sfumato.Engine()
    words = sfumato.Vocabulary(
        shapes={"tent": lambda x, top: 1 - abs(x - top) / 10}, roles={"tent": ["place"]}
    )
    engine.register(words, name="mine")
    designer = session(engine=engine)
    assert "tent" in designer.start(Question())["words"]["shapes"]
    model = designer.edit(Question(TIPPER.read_text().replace("gaussian(0, 2)", "tent(3)")))["model"]
    term = model["drawings"][0]["terms"][0]
    assert (term["handles"], term["curve"][0][-1]) == ([{"index": 0, "x": 3, "y": 1, "sign": 1}], 0.3)


def test_saving_keeps_a_bom_foreign_bytes_a_link_and_the_mode(tmp_path):
    before = b"\xef\xbb\xbf# caf\xe9\r\n" + TIPPER.read_bytes().replace(b"\n", b"\r\n")
    (real := tmp_path / "real.yaml").write_bytes(before)
    real.chmod(0o640)
    (tmp_path / "link.yaml").symlink_to(real)
    designer = session(tmp_path / "link.yaml")
    base = designer.disk(Question())["text"]
    text = designer.edit(Question(base, edit=SetRule(block=0, place=3, weight="0.7")))["text"]
    assert designer.save(Question(text, base="another")) == {"saved": False}
    for invalid in ("inputs: [", base + "detector: {features: [no, such]}", str(TIPPER)):
        with pytest.raises(sfumato.SfumatoError):
            designer.save(Question(invalid, base=base))
    assert real.read_bytes() == before
    assert designer.save(Question(text, base=base)) == {"saved": True}
    assert (real.read_bytes(), real.stat().st_mode & 0o777) == (before.replace(b"0.5\r", b"0.7\r"), 0o640)


def test_other_formats_and_installed_rules_are_never_written(tmp_path):
    sfumato.FuzzySystem.load(TIPPER).save(tmp_path / "tipper.fll")
    for rules in (tmp_path / "tipper.fll", "fuzzy-sobel"):
        base = session(rules).disk(Question())["text"]
        assert sfumato.FuzzySystem.load(base).blocks == sfumato.FuzzySystem.load(rules).blocks
        with pytest.raises(sfumato.UsageError, match="never written over"):
            session(rules).save(Question(base, base=base))


def test_downloads_are_the_writers_files(tmp_path):
    designer, system = session(TIPPER), sfumato.FuzzySystem.load(TIPPER)
    for suffix in ("fis", "fll", "fcl"):
        system.save(tmp_path / f"a.{suffix}")
        found = designer.download(Question(system.text, format=suffix))
        assert found == ({"name": f"tipper.{suffix}"}, (tmp_path / f"a.{suffix}").read_bytes())
    packed = zipfile.ZipFile(io.BytesIO(designer.download(Question(system.text, format="c"))[1]))
    assert packed.namelist() == ["tipper.c", "tipper.h"]
    assert b"tipper_evaluate" in packed.read("tipper.h")


def test_only_the_own_page_with_the_token_is_answered():
    with serving(TIPPER) as server:
        address = urlsplit(server.address)

        def ask(path, method="GET", body=None, **headers):
            connection = HTTPConnection(address.hostname, address.port)
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            connection.close()
            return response

        own = address.path
        assert address.hostname == "127.0.0.1"
        assert "default-src 'none'" in ask(own).headers["Content-Security-Policy"]
        assert ask(f"{own}disk", "POST", "{}", Origin=f"http://{address.netloc}").status == 200
        for path in ("/", "/main.js", "/wrong/", own[:-2] + "/"):
            assert (ask(path).status, ask(path + "disk", "POST", "{}").status) == (403, 403)
        assert ask(own, Host=f"example.invalid:{address.port}").status == 403
        for origin in ("http://example.invalid", "null", "http://127.0.0.1:1"):
            assert ask(f"{own}disk", "POST", "{}", Origin=origin).status == 403
        assert [ask(own + name).status for name in ("../server.py", "%2e%2e/server.py")] == [404, 404]
        assert ask(f"{own}_load", "POST", "{}").status == 404
        assert ask(f"{own}edit", "POST", '{"text": 3}').status == 400
        assert ask(f"{own}original", "POST", '{"image": -1}').status == 422


def test_the_command_prints_its_address_and_a_file_keeps_its_port(tmp_path):
    command = [sys.executable, "-m", "sfumato", "design", tmp_path / "new.yaml", "--no-browser", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as running:
        printed = ""
        while "}" not in printed and (line := running.stdout.readline()):
            printed += line
        running.terminate()
    first = urlsplit(json.loads(printed)["address"])
    with serving(tmp_path / "new.yaml", port=None) as server:
        assert (urlsplit(server.address).port, server.token in first.path) == (first.port, False)


def test_wrong_arguments_are_one_line(cli, tmp_path, photo):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "choose another with --port" in cli("design", "--port", taken.getsockname()[1]).stderr
    assert "did you mean" in cli("design", "fuzzy-sobl").stderr
    assert "either images or one table" in cli("design", photo, "rows.csv").stderr
    assert "absent.png" in cli("design", TIPPER, tmp_path / "absent.png").stderr
