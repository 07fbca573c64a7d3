import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sfumato
from sfumato import FuzzySystem, InputError, Table
from sfumato.learn import learn_rules


@pytest.fixture
def apples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    grams = np.sort(np.random.default_rng(0).uniform(80, 220, 60)).round(1)
    columns = {
        "SampleID": np.arange(60) + 1001,
        "mass (g)": [None, *grams[1:].tolist()],
        "farm": ["Hill"] * 60,
    }
    Table(columns | {"year": [2020] * 60, "size": np.where(grams > 150, "large", "small")}).save("apples.csv")


def fan(cool=20, warm=22, slow=20, outputs=None):
    terms = {
        "cool": f"triangle(0, 0, {warm})",
        "mild": f"triangle(5, {cool}, 35)",
        "hot": f"ramp({warm}, 40)",
    }
    speeds = {"slow": f"triangle(0, {slow}, 50)", "mid": "gaussian(50, 10)", "fast": "triangle(60, 80, 100)"}
    return FuzzySystem.define(
        inputs={"heat": {"range": [0, 40], "terms": terms}},
        outputs={"fan": outputs or {"range": [0, 100], "terms": speeds}},
        rules=[f"if heat is {a} then fan is {b}" for a, b in zip(terms, speeds, strict=True)],
    )


def test_the_command_learns_only_from_measurements(cli, apples):
    result = cli("fuzzy", "learn", "apples.csv", "--target", "Size", "-o", "rules.yaml", "--json")
    for note in (
        "'SampleID', which is headed as an id",
        "'farm', which holds text",
        "constant",
        "1 of 60 rows",
    ):
        assert note in result.stderr
    report = json.loads(result.stdout)
    assert [row["model"] for row in report["scores"]] == ["rules", "linear", "tree"]
    assert (report["rows"], report["held_out"]) == (59, 15)
    assert FuzzySystem.load("rules.yaml").input_names == ("mass (g)",)
    rows = json.loads(cli("fuzzy", "eval", "rules.yaml", "apples.csv", "--json").stdout)
    assert np.mean([row["size"] == row["size (given)"] for row in rows]) > 0.93


def test_the_command_does_not_replace_the_rules_that_it_tunes(cli, apples):
    fan().save("fan.yaml")
    result = cli("fuzzy", "learn", "apples.csv", "--target", "size", "--from", "fan.yaml", "-o", "fan.yaml")
    assert result.exit_code != 0
    assert FuzzySystem.load("fan.yaml") == fan()


MINE = """\
# Größen
Inputs:
  heat: &both
    range: [0, 40]  # degrees
    terms: {cool: "ramp(20, 0)", warm: "ramp(22, 40)"}
  damp: *both
outputs:
  fan:
    terms:
      slow: 10  # quiet
      fast: 90
rules:
# Why.
- IF heat is cool THEN fan is slow
- if heat is warm or damp is warm then fan is fast
- '# if damp is cool then fan is slow'
""".replace("\n", "\r\n")


def test_tuning_a_file_changes_only_its_terms(cli, apples, rng):
    Path("mine.yaml").write_bytes(MINE.encode("utf-8-sig"))
    heat, damp = rng.uniform(0, 40, (2, 60))
    Table({"heat": heat, "damp": damp, "fan": 15 + 1.5 * heat}).save("fan.csv")
    cli("fuzzy", "learn", "fan.csv", "--target", "fan", "--from", "mine.yaml", "-o", "tuned.yaml")
    learned, text = learn_rules("fan.csv", "fan", start="mine.yaml"), Path("tuned.yaml").read_bytes().decode()
    assert FuzzySystem.load("tuned.yaml") == learned.system != FuzzySystem.load("mine.yaml")
    assert text.startswith(MINE[: MINE.index("    terms")])
    assert text.endswith(MINE[MINE.index("rules:") :])
    assert "  # quiet\r\n" in text


def test_the_step_writes_the_rules(cli, apples):
    Path("graph.yaml").write_text(
        "version: 1\nsteps:\n  rows: {use: read-table, with: {path: apples.csv}}\n"
        "  learned: {use: learn-rules, from: rows, with: {target: size, path: rules.yaml}}\n"
    )
    assert cli("run", "graph.yaml").exit_code == 0
    assert FuzzySystem.load("rules.yaml").grade({"mass (g)": 200})["size"] == "large"


@pytest.mark.parametrize(
    "outputs",
    [None, {"terms": {"slow": 10, "mid": "20 + 1.5 * heat", "fast": 90}}, {"terms": ["slow", "mid", "fast"]}],
)
def test_tuning_finds_moved_terms_and_keeps_the_rules(outputs, rng):
    heat, given = rng.uniform(0, 40, 200), fan(outputs=outputs)
    truth = fan(14, 28, 8, outputs).grade(heat=heat)["fan"]
    learned = learn_rules({"heat": heat, "fan": truth}, "fan", start=given)
    before, after = learned.scores.rows[:2]
    if learned.kind == "numbers":
        assert after["rmse"] < before["rmse"] / 5
    else:
        assert after["accuracy"] > max(before["accuracy"], 0.9)
    assert learned.system.blocks == given.blocks
    assert "hot" in learned.moves["term"]


def test_tuning_keeps_the_order_of_terms_against_the_rows():
    heat, given = np.linspace(0, 40, 60), fan(outputs={"terms": {"slow": 10, "mid": 50, "fast": 90}})
    system = learn_rules({"heat": heat, "fan": 100 - 2 * heat}, "fan", start=given, validation=0).system
    speeds = [term.expression for term in system.outputs[0].terms]
    assert speeds == sorted(speeds)
    assert np.isfinite(system.evaluate(heat=heat)["fan"]).all()


@pytest.mark.parametrize("dose", [np.arange(1990, 2020), np.arange(30) ** 2, np.arange(30) * 7 % 30])
def test_a_column_that_may_be_an_id_is_neither_dropped_nor_used_on_a_guess(dose, rng):
    table = {"dose": dose, "noise": rng.random(30), "y": dose * 0.37}
    with pytest.raises(InputError, match=r"'dose' may number the rows.*--ignore.*--input"):
        learn_rules(table, "y")
    for choice in {"inputs": ["dose", "noise"]}, {"ignore": ["noise"]}:
        assert learn_rules(table, "y", max_rules=1, **choice).scores["r2"][0] > 0.999
    assert learn_rules(table, "y", ignore=["dose"], max_rules=1).system.input_names == ("noise",)


def test_a_grid_of_settings_and_truth_values_with_gaps_are_inputs():
    wet, level = np.indices((2, 3, 10))[::2].reshape(2, -1)
    table = {"uv index": level, "wet": [None, *np.where(wet, "TRUE", "FALSE")[1:].tolist()]}
    learned = learn_rules(table | {"y": level * 0.3 + wet}, "y", max_rules=1)
    assert learned.system.evaluate({"uv index": 5, "wet": 1})["y"] == pytest.approx(2.5, abs=1e-3)


@pytest.mark.parametrize("values", [[10, 20, 50], range(3, 9), range(26)])
def test_a_target_that_may_be_classes_or_amounts_is_refused(values, rng):
    table = {"a": rng.random(60), "y": np.resize(values, 60)}
    with pytest.raises(InputError, match="--kind classes or --kind numbers"):
        learn_rules(table, "y")
    assert learn_rules(table, "y", kind="numbers", max_rules=1).kind == "numbers"


def test_many_copies_of_rows_do_not_flatter_the_scores(rng):
    table = {"a": np.tile(rng.random(16), 12), "y": np.tile(rng.random(16), 12)}
    learned = learn_rules(table, "y", max_rules=8)
    assert learned.held_out == 4 * 12
    assert max(learned.scores["r2"]) < 0.8


def test_a_frame_with_numbered_columns_is_learned_from(rng):
    frame = pd.DataFrame(rng.random((20, 1)) * [1, 2])
    assert learn_rules(frame, "1").system.evaluate({"0": 0.5})["1"] == pytest.approx(1, abs=1e-3)


def test_tuning_to_a_target_in_other_units_is_refused():
    with pytest.raises(InputError, match="outside the range 0 to 100"):
        learn_rules({"heat": np.linspace(0, 40, 20), "fan": np.linspace(0, 3000, 20)}, "fan", start=fan())


def test_classes_that_are_spelt_nearly_alike_are_two_only_if_told():
    table = {"a": np.linspace(0, 1, 12), "y": np.repeat(["Aa", "aa"], 6)}
    with pytest.raises(InputError, match="both 'Aa' and 'aa'"):
        learn_rules(table, "y")
    assert list(learn_rules(table, "y", kind="classes").system.grade(a=[0, 1])["y"]) == ["Aa", "aa"]


def test_numbered_classes_are_classes_unless_told(rng):
    table = {"a": (a := rng.random(40)), "grade": (a * 3).astype(int)}
    assert learn_rules(table, "grade", validation=0).system.grade(a=0.95)["grade"] == "2"
    assert learn_rules(table, "grade", kind="numbers", max_rules=1).kind == "numbers"


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"a": ["<0.5", *np.linspace(1, 2, 11)], "b": [0.5, 1] * 6, "y": range(12)}, "'<0.5', but mostly"),
        ({"day": ["2020-01-02", "2.1.2020"] * 6, "y": range(12)}, "left out 'day', which holds text"),
        ({"a": [0.5, 0.7], "y": [1.5, 2]}, "at least 10 rows"),
        ({"id": range(12), "y": np.linspace(0, 1, 12)}, "no column to learn from; left out 'id'"),
        ({"a": np.linspace(0, 1, 12), "y": ["ok"] * 12}, "ok in every row"),
        ({"a": np.linspace(0, 1, 12), "y": [*map(str, range(11)), "1o"]}, "such as '1o'"),
    ],
)
def test_what_cannot_be_learned_from_is_refused(columns, message):
    with pytest.raises(InputError, match=message):
        sfumato.learn.learn_rules(columns, "y")
