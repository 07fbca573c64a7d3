import math

import numpy as np
import pytest

from rule_files import FAN, FIS, MAMDANI, ROW, edited
from sfumato import FuzzySystem, InputError


def fan(load, *changes, text=FIS, row=ROW):
    return load(".fis", edited(text, *changes)).evaluate(row)["fan"]


def mean(slow, fast):
    return pytest.approx((slow * 10 + fast * 52) / (slow + fast))


def logistic(slope, centre):
    return 1 / (1 + math.exp(-slope * (25 - centre)))


@pytest.mark.parametrize(
    ("function", "degree"),
    [
        ("'gaussmf',[5 20]", math.exp(-0.5)),
        ("'gaussmf',[5 20 0 0]", math.exp(-0.5)),
        ("'gauss2mf',[1 10 5 15]", math.exp(-2)),
        ("'gbellmf',[10 2 20]", 16 / 17),
        ("'sigmf',[-0.2 20]", logistic(-0.2, 20)),
        ("'dsigmf',[0.5 20 0.1 30]", logistic(0.5, 20) - logistic(0.1, 30)),
        ("'psigmf',[0.5 20 -0.1 30]", logistic(0.5, 20) * logistic(-0.1, 30)),
        ("'smf',[20 40]", 0.125),
        ("'smf',[28 20]", 1),
        ("'zmf',[20 40]", 0.875),
        ("'linsmf',[20 40]", 0.25),
        ("'linzmf',[20 40]", 0.75),
        ("'linzmf',[30 30]", 1),
        ("'trapmf',[20 40 10 30]", 0.25),
        ("'trapmf',[-Inf -Inf 20 30]", 0.5),
    ],
)
def test_shapes_take_matlabs_order(load, function, degree):
    assert fan(load, "'trapmf',[-1 0 10 30]", function) == mean(degree, 0.5)


@pytest.mark.parametrize(
    ("rule", "strength"),
    [
        ("-1 0, 1 (1) : 1", 0.75),
        ("1 1, 1 (0.5) : 2", 0.25),
        ("0 0, 1 (1) : 1", 1),
        ("1 0, 0 (1) : 1", 0),
        ("1.05 0, 1 (1) : 1", 0.5),
        ("-1.3 0, 1 (1) : 1", 1 - 0.25**3),
        ("1.15 0, 1 (1) : 1", 0.125),
        ("1 0, 1.2 (1) : 1", 0.5),
        ("1 0, -1 (1) : 1", 0.75),
    ],
)
def test_rules_follow_matlab_and_hedges_follow_octave(load, rule, strength):
    assert fan(load, "1 0, 1 (1) : 1", rule) == mean(strength, 0.5)


@pytest.mark.parametrize(
    ("rule", "strength"),
    [("1.3 0, 1", 0.125), ("1 0, 1.2", 0.0625), ("0.99 0, 1", 1), ("1.01 0, 1", 0.125**0.5)],
)
def test_hedges_in_a_file_from_fuzzylite_follow_fuzzylite(load, rule, strength):
    assert fan(load, "Version=2.0", "Version=6.0", "1 0, 1", rule) == mean(strength, 0.5)


def test_a_negative_mamdani_conclusion_negates_the_term(load):
    text = edited(MAMDANI[".fis"], "1 0, 1 (1)", "1 0, -1 (1)")
    # The whole range less the triangle around 10.
    assert fan(load, text=text, row={"heat": 5, "damp": 0}) == pytest.approx((5000 - 100) / 90, abs=1e-3)


def test_sugeno_rules_add_up_whatever_the_aggregation(load):
    assert fan(load, "'sum'", "'max'", "[Rules]", "[Rules]\n0 1, 1 (1) : 1") == mean(0.75, 0.5)


@pytest.mark.parametrize("text", [FIS, MAMDANI[".fis"]])
def test_no_rule_fires(load, text):
    row = {"heat": 60, "damp": 0}
    assert fan(load, text=text, row=row) == 50
    assert fan(load, "[0 100]", "[0 100]\nDefault=7", text=text, row=row) == 7
    assert math.isnan(fan(load, "[0 100]", "[0 100]\nDefault=nan", text=text, row=row))


def test_names_are_kept_and_only_repeats_change(load):
    text = edited(FIS, "'heat'", "'air is 100% o''clock-hot'", "'warm'", "'cool'", "'slow'", "'then'")
    system = load(".fis", text)
    assert [term.name for term in system.inputs[0].terms] == ["cool", "cool_2"]
    assert system.evaluate({"air is 100% o'clock-hot": 25, "damp": 0.5}) == {"fan": FAN}


def test_type_2(load, tmp_path):
    system = load(
        ".fis",
        edited(
            FIS,
            *("'wtaver'", "'wtaver'\nTypeReductionMethod='karnikmendel'", "Version=2.0", "Version=3.0"),
            *("[-1 0 10 30]", "[-1 0 10 30],[0.5],[0 0]", "[0 1 2]", "[0 1 2],[1],[0.2 0.2]"),
        ),
    )
    # The rules fire in 0.125..0.25 and in (0.5 - 0.2) / 0.8..0.5.
    least, greatest = (0.25 * 10 + 0.375 * 52) / 0.625, (0.125 * 10 + 0.5 * 52) / 0.625
    system.save(tmp_path / "again.fis")
    for version in (system, FuzzySystem.load(tmp_path / "again.fis")):
        np.testing.assert_allclose(version.evaluate(ROW)["fan"], (least + greatest) / 2)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("'trimf',[10 30 50]", "'mymf',[1]", "only built-in"),
        ("'trimf',[10 30 50]", "'trimf',[10 30]", "takes 3"),
        ("'trimf',[10 30 50]", "'trimf',[30 10 50]", "must not fall"),
        ("'trimf',[10 30 50]", "'gaussmf',[1 2],[1],[0.2]", "curved shape"),
        ("AndMethod='min'", "AndMethod='myand'", "unknown t-norm"),
        ("DefuzzMethod='wtaver'", "DefuzzMethod='centroid'", "Sugeno"),
        ("Type='sugeno'", "Type='hybrid'", "save the system as .fll"),
        ("Range=[0 100]", "Rnage=[0 100]", "did you mean 'Range'"),
        ("[2 0 2]", "[2 0 2 1]", "takes 3 or 2"),
        ("2 1, 2 (1) : 1", "2 3, 2 (1) : 1", "no term 3"),
        ("2 1, 2 (1) : 1", "2, 1 2 (1) : 1", "before the comma"),
        ("2 1, 2 (1) : 1", "2 1, 2 (1) : 3", "1 for 'and'"),
    ],
)
def test_refusals(refused, old, new, cause):
    refused(".fis", edited(FIS, old, new), new, cause)


@pytest.mark.parametrize(("old", "new"), [("NumMFs=1", "NumMFs=1e9"), ("NumRules=2", "NumRules=3")])
def test_a_stale_count_is_reported_and_the_listed_entries_are_used(load, capsys, old, new):
    assert fan(load, old, new) == FAN
    assert f"the count is wrong: {new.partition('=')[0]} is" in capsys.readouterr().err


def test_a_file_that_lost_its_end_or_a_term_is_refused(refused):
    for end in "[Rules]", "2 1, 2":
        refused(
            ".fis", edited(FIS[: FIS.index(end) + len(end)], "Rules=2", "Rules=3"), "NumRules", "cut short"
        )
    refused(".fis", edited(FIS, "MF1='cool':'trapmf',[-1 0 10 30]\n", ""), "MF2='warm'", "MF1 is missing")


def test_terms_count_by_their_order(load, refused):
    assert fan(load, "MF2='warm'", "MF1='warm'") == fan(load, "MF2='warm'", "MF5='warm'") == FAN
    swapped = edited(FIS, "MF1='cool'", "MF2='cool'", "MF2='warm'", "MF1='warm'")
    refused(".fis", swapped, "MF2='cool'", "order of their numbers")


@pytest.mark.parametrize("bounds", ["-10 10", "-10 0"])
@pytest.mark.parametrize("method", ["som", "lom"])
def test_som_and_lom_go_by_absolute_value(load, tmp_path, rng, method, bounds):
    x = np.linspace(*map(float, bounds.split()), 20001)
    for _ in range(6):
        corners = np.sort(rng.uniform(x[0], x[-1], (2, 4)))
        text = edited(
            MAMDANI[".fis"],
            *("centroid", method, "[0 100]", f"[{bounds}]", "AggMethod='sum'", "AggMethod='max'"),
            *("'trimf',[0 10 20]", f"'trapmf',{corners[0]}", "'trimf',[80 90 100]", f"'trapmf',{corners[1]}"),
            *("1 0, 1", "2 1, 1"),
        )
        tops = x[np.any([(b <= x) & (x <= c) for _, b, c, _ in corners], axis=0)]
        expected = (min if method == "som" else max)(tops, key=abs)
        load(".fis", text).save(tmp_path / "again.fis")
        for system in load(".fis", text), FuzzySystem.load(tmp_path / "again.fis"):
            assert system.evaluate(ROW)["fan"] == pytest.approx(expected, abs=0.1)


def test_a_signed_least_maximum_is_not_written_as_som(load, tmp_path):
    system = load(
        ".fll", edited(MAMDANI[".fll"], "Centroid", "SmallestOfMaximum", "range: 0 100", "range: -100 100")
    )
    with pytest.raises(InputError, match="absolute value"):
        system.save(tmp_path / "out.fis")


def test_a_negative_width_is_written_positive(load, tmp_path):
    system = load(
        ".fis",
        edited(FIS, "'trapmf',[-1 0 10 30]", "'gaussmf',[-5 20]", "'trimf',[0 1 2]", "'gbellmf',[-1 2 1]"),
    )
    system.save(out := tmp_path / "out.fcl")
    assert "GAUSS 20 5;" in out.read_text()
    assert "GBELL 1 2 1;" in out.read_text()
    assert FuzzySystem.load(out).evaluate(ROW) == pytest.approx(system.evaluate(ROW))


def test_refusals_that_show_on_another_line(refused):
    refused(
        ".fis", edited(FIS, "sugeno", "mamdani", "wtaver", "centroid"), "'constant'", "needs DefuzzMethod"
    )
    refused(
        ".fis",
        edited(FIS, "Version=2.0", "Version=6.0", "2 1, 2", "0 0, 2"),
        "0 0, 2",
        "conditions on outputs",
    )
