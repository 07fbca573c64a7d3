"""Outputs that keep their last value, and files of several function blocks."""

from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import sfumato
from sfumato import FuzzySystem
from sfumato.cli import main

VALVE = Path(__file__).parents[2] / "stored/rules-version-2/valve.yaml"
LEVELS, OPENINGS = [5, 1, 5, np.nan, 9, 5], [50, 100, 100, 100, 0, 0]
FCL = """FUNCTION_BLOCK {name}
VAR_INPUT level : REAL; END_VAR
VAR_OUTPUT valve : REAL{initial}; END_VAR
FUZZIFY level TERM low := (2, 1) (4, 0); TERM high := (6, 0) (8, 1); END_FUZZIFY
DEFUZZIFY valve TERM shut := 0; TERM open := {full}; METHOD : COGS; {default}; END_DEFUZZIFY
RULEBLOCK rules RULE 1 : IF level IS low THEN valve IS open; RULE 2 : IF level IS high THEN valve IS shut;
END_RULEBLOCK
END_FUNCTION_BLOCK
"""


def fcl(name="tank", initial="", full=100, default="DEFAULT := NC"):
    return FCL.format(name=name, initial=initial, full=full, default=default)


def openings(source):
    return FuzzySystem.load(source).evaluate(level=LEVELS)["valve"].tolist()


def test_rows_hold_within_a_call_and_not_between_calls():
    system = FuzzySystem.load(VALVE)
    assert system.evaluate(level=np.reshape(LEVELS, (3, 2)))["valve"].ravel().tolist() == OPENINGS
    assert (
        system.evaluate(level=5) == system.explain(level=5).outputs == system.grade(level=5) == {"valve": 50}
    )
    assert system.evaluate(level=[])["valve"].shape == (0,)


def test_a_value_is_held_across_blocks_and_threads():
    levels = np.full(100_000, 5.0)
    levels[[10, 70_000]] = 1, 9
    found = FuzzySystem.load(VALVE).evaluate(level=levels, threads=2)["valve"]
    np.testing.assert_array_equal(found, np.repeat([50, 100, 0], [10, 69_990, 30_000]))


def test_a_held_value_feeds_a_word_that_holds_too():
    system = FuzzySystem.define(
        inputs={
            "u": {"terms": {"on": "rectangle(0, 9)"}},
            "v": {"terms": {"on": "singleton(1)"}},
            "seen": {"value": "y", "terms": {"small": "ramp(5, 4)", "big": "ramp(4, 5)"}},
        },
        outputs={"y": {"terms": {"same": "u"}, "hold": True}, "size": {"terms": ["s", "b"], "hold": True}},
        rules=[
            "if u is on then y is same",
            "if v is on and seen is small then size is s",
            "if v is on and seen is big then size is b",
        ],
    )
    found = FuzzySystem.load(system.text).grade(u=[-1, 8, -1, 2, -1, -1], v=[1, 0, 1, 0, 0, 1])
    np.testing.assert_array_equal(found["y"], [np.nan, 8, 8, 2, 2, 2])
    assert found["size"].tolist()[1:] == [None, "b", "b", "b", "s"]


def test_pyfuzzylite_holds_the_same(tmp_path):
    FuzzySystem.load(VALVE).save(tmp_path / "a.fll")
    peer = pytest.importorskip("fuzzylite").FllImporter().from_file(tmp_path / "a.fll")
    found = []
    for level in LEVELS:
        peer.input_variable("level").value = level
        peer.process()
        found.append(np.ravel(peer.output_variable("valve").value)[0])
    assert found == OPENINGS == openings(tmp_path / "a.fll")


@pytest.mark.parametrize(
    ("text", "first"),
    [
        (fcl(), np.nan),
        (fcl(initial=" := 50"), 50),
        (fcl(default="default := 50 | nc"), 50),
        (fcl(default="DEFAULT := 50; LOCK : PREVIOUS | RANGE"), 50),
    ],
)
def test_each_spelling_in_fcl_holds_and_is_written_back(text, first, tmp_path):
    (tmp_path / "a.fcl").write_text(text)
    FuzzySystem.load(tmp_path / "a.fcl").save(tmp_path / "b.fcl")
    for name in ("a.fcl", "b.fcl"):
        np.testing.assert_array_equal(openings(tmp_path / name), [first, *OPENINGS[1:]])


def test_fuzzylites_fis_holds(tmp_path):
    FuzzySystem.load(VALVE.read_text().replace("hold: true", "")).save(path := tmp_path / "a.fis")
    path.write_text(path.read_text().replace("Range=[0 100]", "Range=[0 100]\nLockPrevious=1"))
    assert openings(path) == OPENINGS


def test_what_cannot_hold_refuses(tmp_path):
    system = FuzzySystem.load(VALVE)
    for attempt in (
        lambda: system.export(tmp_path / "a.onnx"),
        lambda: system.save(tmp_path / "a.fis"),
        lambda: sfumato.detect(np.zeros((3, 3), np.uint8), system, features=["sobel_x"]),
    ):
        with pytest.raises(sfumato.SfumatoError, match=r"hold.* last value"):
            attempt()
    assert not list(tmp_path.iterdir())


def test_eval_and_explain_hold_down_a_table(tmp_path):
    (table := tmp_path / "rows.csv").write_text("level\n1\n" + "5\n" * 3000)
    printed = CliRunner().invoke(main, ["fuzzy", "eval", str(VALVE), str(table)]).stdout
    assert {float(line.split(",")[1]) for line in printed.splitlines()[1:]} == {100}
    explained = CliRunner().invoke(main, ["fuzzy", "explain", str(VALVE), str(table), "--row", "3"])
    assert "valve = 100" in explained.stdout


def test_a_function_block_is_chosen_by_name(tmp_path):
    (path := tmp_path / "plant.fcl").write_text(text := fcl("tank") + fcl("Boiler", full=7))
    assert [openings(f"{path}:{name}")[1] for name in ("tank", "boiler")] == [100, 7]
    for suffix, cause in [
        ("", r"plant.fcl:9: .*\(tank, Boiler\); choose one"),
        (":tonk", "did you mean 'tank'"),
    ]:
        with pytest.raises(sfumato.InputError, match=cause):
            FuzzySystem.load(f"{path}{suffix}")
    done = CliRunner().invoke(main, ["fuzzy", "convert", f"{path}:tank", "-o", str(path)])
    assert (done.exit_code, path.read_text()) == (2, text)
    assert CliRunner().invoke(main, ["export", f"{path}:tank", "-o", str(tmp_path / "a.c")]).exit_code == 0


def test_a_detector_from_a_function_block_follows_its_file(tmp_path):
    maps = []
    for full in (100, 20):
        (tmp_path / "a.fcl").write_text(fcl("other") + fcl(full=full, default="DEFAULT := 0"))
        flat, settings = np.zeros((1, 1), np.uint8), {"features": ("sobel_x",), "levels": (0, 100)}
        maps.append(sfumato.detect(flat, f"{tmp_path}/a.fcl:tank", exact=True, **settings).item())
    assert maps == pytest.approx([1, 0.2])
