import math
import re

import pytest

from rule_files import FAN, FCL, MAMDANI, ROW, edited
from sfumato import FuzzySystem, InputError

FIRST_RULE = "RULE 1 : IF heat IS cool THEN fan IS slow;"
BY_FUZZYLITE = "//Code automatically generated with fuzzylite 6.0.\n"


def fan(load, *changes, text=FCL, row=ROW):
    return load(".fcl", edited(text, *changes)).evaluate(row)["fan"]


def mean(slow, fast):
    return pytest.approx((slow * 10 + fast * 52) / (slow + fast))


@pytest.mark.parametrize(
    ("term", "degree"),
    [
        ("(0,0.2),(20,0.6)", 0.6),
        ("(10, 1)\n (* halfway *) (20, .5) /* a;\nb */ (+3e1, 0)", 0.25),
        ("(damp, 1) (49.5, 0)", 0.5),
        ("(0, 0) (25, 1) (25, 0)", 1),
        ("(25, 0) (25, 1) (30, 0)", 0),
        ("(0, 0) (0, 1) (50, 0)", 0.5),
        ("TRAPE 0 0 20 40", 0.75),
        ("GAUSS 20 5", math.exp(-0.5)),
        ("GAUSS2 10 1 15 5", math.exp(-2)),
        ("GBELL 10 2 20", 16 / 17),
        ("SIGM -0.2 20", 1 / (1 + math.e)),
        ("DSIGM 1 30 1 20", 0),
        ("COSINE 10 20", 0.5),
        ("25", 1),
        ("SINGLETONS (20, 1) (25, 0.4)", 0.4),
        ("FUNCTION LOG(heat * 4) / 10", 0.2),
        ("Gaussian 20 5 0.5", 0.5 * math.exp(-0.5)),
    ],
)
def test_terms(load, term, degree):
    assert fan(load, "(10, 1) (30, 0)", term) == mean(degree, 0.5)


def test_words_that_fuzzylite_means_otherwise(load):
    text = BY_FUZZYLITE + FCL
    assert fan(load, "(10, 1) (30, 0)", "Cosine 20 20", text=text) == mean(0.5, 0.5)
    assert fan(load, "(10, 1) (30, 0)", "0.3", text=text) == mean(0.3, 0.5)
    assert fan(load, "IS slow;", "is very slow", "IS fast;", "is fast", text=text) == mean(0.0625, 0.5)


@pytest.mark.parametrize(
    ("rule", "strength"),
    [
        ("IF NOT HEAT IS Cool THEN fan IS slow", 0.75),
        ("IF NOT (heat IS cool OR damp IS wet)\n THEN (fan IS slow) WITH 0.5", 0.25),
        ("IF heat IS warm OR (heat IS cool\n AND damp IS NOT wet) THEN fan IS slow", 0.75),
        ("IF heat IS cool THEN fan IS fast WITH 0.1, fan IS slow WITH trust", 0.2),
    ],
)
def test_rules(load, rule, strength):
    local = "VAR trust : REAL := 0.8; END_VAR\nVAR_OUTPUT"
    assert fan(load, FIRST_RULE, f"RULE first: {rule};", "VAR_OUTPUT", local) == mean(strength, 0.5)


def test_one_operator_implies_its_dual(load):
    either = ("IF heat IS cool", "IF heat IS cool OR damp IS wet")
    for operator in ("AND : PROD", "OR : ASUM"):
        assert fan(load, "AND : MIN", operator, *either) == mean(0.625, 0.375)
    assert fan(load, "AND : MIN", "AND : PROD; OR : MAX", *either) == mean(0.5, 0.375)


def test_accumulation(load):
    twice = edited(FCL, FIRST_RULE, f"{FIRST_RULE} RULE 1 : IF damp IS wet THEN fan IS slow;")
    assert fan(load, text=twice) == mean(0.5, 0.5)
    assert fan(load, "ACCU : MAX;", "", text=twice) == mean(0.75, 0.5)
    assert fan(load, "ACCU : MAX;", "", "COGS;", "COGS; ACCU : ASUM;", text=twice) == mean(0.625, 0.5)
    same_place = (
        "wet THEN fan IS slow",
        "wet THEN fan IS idle",
        "FUNCTION (2 * heat) + 2",
        "52; TERM idle := 10",
    )
    assert fan(load, *same_place, text=twice) == mean(0.5, 0.5)


def test_ranges(load):
    text = edited(MAMDANI[".fcl"], "RANGE := (0 .. 100);", "", "(80,0) (90,1) (100,0)", "GAUSS 90 5")
    system = load(".fcl", edited(text, "damp : REAL;", "damp : REAL; (* RANGE(-1..2) *)"))
    assert [variable.range for variable in (*system.inputs, *system.outputs)] == [(10, 50), (-1, 2), (0, 110)]


def test_no_rule_fires(load):
    row = {"heat": 60, "damp": 0}
    assert fan(load, row=row) == 0
    assert math.isnan(fan(load, "DEFAULT := 0;", "", row=row))


def test_layout_is_free_and_keywords_can_be_names(load):
    assert fan(load, "\n", " ", "slow", "default", "cool", "rule", "rules", "") == FAN


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("TRIAN 10 30 50", "TRAIN 10 30 50", "did you mean 'TRIAN'"),
        ("(0, 0) (1, 1)", "(0, 0) (1, 2)", "0..1"),
        ("METHOD : COGS", "METHOD : BEST", "unknown defuzzifier"),
        ("FUZZIFY damp", "FUZZIFY dapm", "did you mean 'damp'"),
        ("IS slow;", "IS slow WITH damp;", "must be a number"),
        ("IF heat IS cool", "IF fan IS fast", "no value yet"),
        ("RULEBLOCK rules", "OPTION mine; END_OPTION RULEBLOCK", "vendor"),
        (
            "END_FUNCTION_BLOCK",
            "END_FUNCTION_BLOCK FUNCTION_BLOCK b VAR END_VAR END_FUNCTION_BLOCK",
            "choose one",
        ),
        (
            "END_FUNCTION_BLOCK",
            f"RULEBLOCK b ACCU : BSUM; {FIRST_RULE} END_RULEBLOCK END_FUNCTION_BLOCK",
            "one ACCU",
        ),
    ],
)
def test_refusals(refused, old, new, cause):
    refused(".fcl", edited(FCL, old, new), new, cause)


def test_a_file_cut_short(refused):
    refused(".fcl", FCL[: FCL.index("  RULE 2")], FIRST_RULE, "expected END_RULEBLOCK")


def test_an_upright_edge_at_zero(load):
    text = edited(MAMDANI[".fcl"], "TRIAN 0 10 20", "(0, 0) (0, 1) (30, 0)", "(0 .. 100)", "(-10 .. 100)")
    assert fan(load, text=text, row={"heat": 5, "damp": 0}) == pytest.approx(10, abs=1e-3)
    assert fan(load, "(0, 0) (1, 1)", "(0, 1) (0, 0)", row={"heat": 25, "damp": 0}) == mean(0.25, 0.75)


@pytest.mark.parametrize(
    ("condition", "standard", "leftward"),
    [
        ("A OR B AND C", "A OR (B AND C)", "(A OR B) AND C"),
        ("A AND B or C and A OR B", "A AND B or (C and A) OR B", "(A AND B or C) and A OR B"),
    ],
)
def test_an_or_before_an_and_is_refused_with_both_bracketings(load, condition, standard, leftward):
    def spelled(text):
        words = {"A": "heat IS warm", "B": "heat IS cool", "C": "damp IS wet"}
        return re.sub(r"\b[ABC]\b", lambda letter: words[letter[0]], text)

    with pytest.raises(InputError, match=re.escape(f"IF {spelled(standard)}  or  IF {spelled(leftward)}")):
        fan(load, "IF heat IS cool", f"IF {spelled(condition)}")
    assert fan(load, "IF heat IS cool", f"IF {spelled('B AND C OR B')}") == FAN
    assert fan(load, "IF heat IS cool", f"IF {spelled('A OR B AND C')}", text=BY_FUZZYLITE + FCL) == mean(
        0.75, 0.5
    )


def test_functions_of_equal_value_are_accumulated_as_one(load):
    twin = "TERM twin := FUNCTION 2 + heat * 2;\n  METHOD"
    rule = "RULE 3 : IF heat IS cool THEN fan IS twin;\nEND_RULEBLOCK"
    assert fan(load, "METHOD", twin, "END_RULEBLOCK", rule) == FAN
    assert fan(load, "METHOD", twin, "END_RULEBLOCK", rule, "ACCU : MAX", "ACCU : SUM") == mean(0.25, 0.75)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("TERM warm", "TERM cool := (0, 1) (5, 0);\n  TERM warm", "line 10 and on line 11"),
        ("ACCU : MAX;", "AND : PROD;\n  ACCU : MAX;", "line 24 and on line 25"),
        ("DEFAULT", "METHOD : COG;\n  DEFAULT", "line 19 and on line 20"),
    ],
)
def test_what_is_said_twice_is_refused_with_both_lines(refused, old, new, cause):
    refused(".fcl", edited(FCL, old, new), new, cause)


def test_functions_are_written_in_jfuzzylogics_dialect(load, tmp_path):
    system = load(
        ".fcl", edited(FCL, "END_RULEBLOCK", "RULE 3 : IF damp IS wet THEN fan IS fast;\nEND_RULEBLOCK")
    )
    system.save(out := tmp_path / "out.fcl")
    assert "fuzzylite" not in out.read_text()
    assert "METHOD : COGF;" in out.read_text()
    assert FuzzySystem.load(out).evaluate(ROW)["fan"] == FAN
