"""``sfumato fuzzy`` and ``sfumato export`` on rule bases."""

import json
from dataclasses import replace

import numpy as np
import onnxruntime
import pytest

import sfumato

RULES = """\
inputs:
  a: {terms: {any_value: "1 + 0 * x"}}
  b: {}
outputs:
  total: {terms: {sum: a + b}}
rules: [if a is any_value then total is sum]
"""


@pytest.fixture
def rules(tmp_path):
    (tmp_path / "sum.yaml").write_text(RULES)
    return tmp_path / "sum.yaml"


def test_eval_of_values(cli, rules):
    assert cli("fuzzy", "eval", rules, "a=1.5", "b=-4").stdout == "total = -2.5\n"
    assert json.loads(cli("fuzzy", "eval", rules, "a=1", "b=nan", "--json").stdout) == {"total": None}
    for arguments, message in [(["a=1"], "no value is given for: b"), (["a=1", "b=x"], "b must be a number")]:
        result = cli("fuzzy", "eval", rules, *arguments)
        assert (result.exit_code, message in result.stderr) == (2, True)


@pytest.mark.parametrize(
    "text",
    [
        "a,b\n1.5,2\n-3,\n",
        "\ufeffA; B;;\r\n1,5;2;;\r\n;;\r\n-3;N/A\r\n\r\n",
        'My measurements, 2026\n\n"a"\t"b"\n1.5\t2\n-3\tNaN',
        "sep=|\na|b\n1.500|2.0\na|b\n\N{MINUS SIGN}3|\n",
        "a    b\n1.5  2\n-3   nan\n",
    ],
)
def test_eval_of_a_table_however_it_is_saved(cli, rules, tmp_path, text):
    (tmp_path / "t.csv").write_text(text, newline="")
    assert cli("fuzzy", "eval", rules, tmp_path / "t.csv").stdout == "a,b,total\n1.5,2.0,3.5\n-3.0,nan,nan\n"


def test_other_columns_are_kept_and_stay_text(cli, rules, tmp_path):
    (tmp_path / "t.csv").write_text("note,b,a,total\n=1+1,2,1,-7.5\n")
    assert cli("fuzzy", "eval", rules, tmp_path / "t.csv", "-o", tmp_path / "o.csv").exit_code == 0
    assert (tmp_path / "o.csv").read_text() == "note,b,a,total (given),total\n'=1+1,2.0,1.0,-7.5,3.0\n"
    for taken in (tmp_path / "t.csv", rules):
        assert cli("fuzzy", "eval", rules, tmp_path / "t.csv", "-o", taken).exit_code == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,c\n1,2\n", "no column is headed 'b'"),
        ("a,b\n1,2\n1,two\n", "t.csv:3: b is 'two'"),
        ("a;b\n1.234;2\n", "t.csv:2: a is '1.234', whose '.' may group thousands"),
        ('a,b\n"1,234",2.5\n', "whose ',' may group thousands"),
        ("a,b\n1,5,2,5\n", "t.csv:2: the row has 4 cells"),
        ("a,b,a\n1,2,3\n", "2 columns are headed 'a'"),
        ("a,b\n", "no rows"),
        ("id a b\n7    2\n", "the row has 2 cells"),
        ("a,b\n1_0,2\n", "not a plain number"),
    ],
)
def test_an_ambiguous_table_is_refused_with_its_cause(cli, rules, tmp_path, text, message):
    (tmp_path / "t.csv").write_text(text)
    result = cli("fuzzy", "eval", rules, tmp_path / "t.csv")
    assert result.exit_code == 1
    assert message in result.stderr


def test_explain_of_a_row(cli, rules, tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n1,2\n3,4\n")
    found = json.loads(cli("fuzzy", "explain", rules, tmp_path / "t.csv", "--row", 2, "--json").stdout)
    assert found["outputs"] == {"total": 7}
    assert found["rules"] == [{"number": 1, "rule": "if a is any_value then total is sum", "strength": 1}]
    assert cli("fuzzy", "explain", rules, tmp_path / "t.csv").exit_code == 2


@pytest.mark.parametrize("name", ["fuzzy-sobel", "fuzzy-mg-type2"])
def test_explain_of_a_pixel_agrees_with_the_edge_map(cli, tmp_path, rng, name):
    image = rng.integers(0, 99, (4, 6), np.uint8)
    image[2, 2] = 255
    sfumato.write_image(tmp_path / "i.png", image)
    edges = sfumato.detect(image, name)
    for x, y in [(0, 0), (5, 1), (2, 3)]:
        found = json.loads(
            cli("fuzzy", "explain", name, tmp_path / "i.png", "--pixel", x, y, "--json").stdout
        )
        assert found["edge"] == pytest.approx(edges[y, x], abs=1e-3)
    assert "outside the image" in cli("fuzzy", "explain", name, tmp_path / "i.png", "--pixel", 1, 5).stderr


def test_plot_keeps_names_as_text(cli, rules, tmp_path):
    rules.write_text(RULES.replace("any_value", r"$\x<b>$"))
    assert cli("fuzzy", "plot", rules, "-o", tmp_path / "p.svg", "--at", "b=2").exit_code == 0
    svg = (tmp_path / "p.svg").read_text()
    assert "total at b = 2" in svg
    assert "<b>" not in svg


def test_convert_keeps_the_system(cli, tmp_path):
    assert cli("fuzzy", "convert", "fuzzy-mg-type2", "-o", tmp_path / "mine.yaml").exit_code == 0
    assert sfumato.FuzzySystem.load(tmp_path / "mine.yaml") == sfumato.FuzzySystem.load("fuzzy-mg-type2")


def test_a_rule_base_exports_as_a_system_unless_it_is_bound_to_pixels(cli, rules, tmp_path):
    def input_names(*arguments):
        assert cli("export", *arguments, "-o", tmp_path / "m.onnx").exit_code == 0
        return [tensor.name for tensor in onnxruntime.InferenceSession(tmp_path / "m.onnx").get_inputs()]

    sfumato.FuzzySystem.load("fuzzy-sobel").save(tmp_path / "bound.yaml")
    assert input_names(rules) == ["a", "b"]
    assert "is a fuzzy system" in cli("predict", tmp_path / "m.onnx", rules).stderr
    assert input_names(tmp_path / "bound.yaml") == ["image"]
    assert input_names(tmp_path / "bound.yaml", "--as", "system") == ["dx", "dy"]
    assert input_names("fuzzy-sobel-rules") == ["dx", "dy"]


@pytest.mark.parametrize("suffix", [".fis", ".fll", ".fcl"])
@pytest.mark.parametrize("name", ["fuzzy-sobel", "fuzzy-prewitt", "fuzzy-mg"])
def test_a_converted_detector_gives_the_same_maps(cli, tmp_path, rng, name, suffix):
    # On a steep bowl no gradient is 0, so each term's low counts.
    image = (np.square(np.indices((9, 11)) + 3).sum(axis=0) * 0.7 + rng.integers(0, 3, (9, 11))).astype(
        np.uint8
    )
    system, out = sfumato.FuzzySystem.load(name), tmp_path / f"out{suffix}"
    replace(system, binding=replace(system.binding, smoothing=1)).save(tmp_path / "own.yaml")
    assert cli("fuzzy", "convert", tmp_path / "own.yaml", "-o", out).exit_code == 0
    expected = sfumato.detect(image, name, smoothing=1, exact=True)
    np.testing.assert_allclose(sfumato.detect(image, out, exact=True), expected, atol=1e-4)


def test_a_term_that_was_edited_after_converting_stays_edited(tmp_path):
    sfumato.FuzzySystem.load("fuzzy-sobel").save(out := tmp_path / "out.fll")
    out.write_text(out.read_text().replace("low Gaussian 0 0.25", "low Gaussian 0 0.1", 1))
    text = sfumato.FuzzySystem.load(out).text
    assert (text.count("low: gaussian(0, 0.1)"), text.count("low: gaussian(low, high / 4)")) == (1, 1)
