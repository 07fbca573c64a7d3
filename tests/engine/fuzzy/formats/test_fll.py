import numpy as np
import pytest

from fuzzylite_runs import fuzzylite_results
from rule_files import FAN, FLL, MAMDANI, ROW, edited

SECOND_OUTPUT = (
    "OutputVariable: noise\n  defuzzifier: WeightedSum\n  term: loud Function fan + 1\nRuleBlock: rules"
)
CHAINED = edited(FLL, "RuleBlock: rules", SECOND_OUTPUT) + "  rule: if fan is fast then noise is loud\n"
TWICE = FLL + "  rule: if damp is not wet then fan is slow with 0.5\n"
TERMS = [
    *("Arc 5 35", "Bell 20 5 2 0.5", "Binary 20 -inf", "Concave 10 30", "Constant 0.3", "Cosine 20 30"),
    *("Discrete 5 1 20 0.2 30 0.6 0.5", "Gaussian 20 5", "GaussianProduct 10 3 20 5", "Linear 0.01 0.1 0.2"),
    *(
        "PiShape 0 10 20 40",
        "Ramp 30 10",
        "Rectangle 10 20",
        "SemiEllipse 5 35",
        "Sigmoid 20 -0.3",
        "Spike 20 50",
    ),
    *("SigmoidDifference 10 1 0.5 30", "SigmoidProduct 10 1 -0.5 30", "SShape 5 35", "ZShape 5 35 0.8"),
    *("Function gt(x, 10) * exp(~x / 40) * fabs(damp) / 2", "Function ~damp^2 / 4 + .-damp^2 / 8"),
]
ACTIVATIONS = [
    "First 1 0.3",
    "Last 2 0",
    "Highest 1",
    "Lowest 2",
    "Proportional",
    "Threshold >= 0.3",
    "First",
]
HEDGES = ["not", "very", "not very", "somewhat", "seldom", "extremely"]
CASES = [
    *(edited(FLL, "Trapezoid -1 0 10 30", term) for term in TERMS),
    *(edited(TWICE, "General", activation) for activation in ACTIVATIONS),
    *(edited(FLL, "is cool", f"is {hedge} cool") for hedge in HEDGES),
    *(
        edited(TWICE, "aggregation: none", f"aggregation: {name}")
        for name in ("none", "Maximum", "AlgebraicSum")
    ),
    edited(FLL, "is cool", "is any", "is wet", "is not any"),
    edited(FLL, "enabled: true", "enabled: false", "is cool", "is not cool or damp is wet"),
    edited(FLL, "lock-range: false", "lock-range: true", "default: nan", "default: 200\n  lock-range: true"),
    edited(FLL, "warm and damp is wet", "warm or (damp is wet or heat is cool) and damp is not wet"),
    edited(
        FLL, "Function 2 * heat + 2", "Linear 2 3", "WeightedAverage Automatic", "WeightedSum TakagiSugeno"
    ),
    edited(FLL, "Constant 10", "Ramp 50 0", "Function 2 * heat + 2", "SShape 50 100"),
    edited(FLL, "Variable: heat", "Variable: he-at"),
    FLL + "RuleBlock: off\n  enabled: false\n  rule: if heat is any then fan is slow\n",
    FLL + "RuleBlock: more\n  activation: General\n  rule: if heat is any then fan is slow\n",
    CHAINED,
    edited(CHAINED, "fan is slow", "fan is very slow and noise is loud"),
    edited(CHAINED, "WeightedSum", "WeightedSum\n  enabled: false\n  default: 1"),
    *(
        edited(MAMDANI[".fll"], "Centroid 100", f"{name} 20000", "implication: none", "implication: Minimum")
        for name in ("Centroid", "Bisector", "MeanOfMaximum", "SmallestOfMaximum", "LargestOfMaximum")
    ),
]


@pytest.mark.parametrize("text", CASES, ids=range(len(CASES)))
def test_against_pyfuzzylite(load, rng, text):
    system = load(".fll", text)
    columns = [rng.uniform(-5, 55, 12), rng.uniform(0, 1.2, 12)]
    results = system.evaluate(dict(zip(system.input_names, columns, strict=True)))
    tolerance = 0.02 if "20000" in text else 1e-9
    np.testing.assert_allclose(list(results.values()), fuzzylite_results(text, columns), 0, tolerance)


def test_the_keys_of_fuzzylite_5(load):
    old = edited(MAMDANI[".fll"], "aggregation", "accumulation", "  implication: none\n", "")
    system = load(".fll", edited(old, "General", "AlgebraicProduct", "lock-previous", "lock-valid"))
    assert system.evaluate(ROW)["fan"] == pytest.approx((0.25 * 10 + 0.5 * 90) / 0.75)


def test_descriptions_and_a_repeated_term(load):
    text = edited(FLL, "enabled: true", "description: in: °C", "0 0 1 1", "0 0 1 1\n  term: wet Constant 0")
    assert load(".fll", text).evaluate(ROW) == {"fan": FAN}


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("Triangle 10 30 50", "Triangel 10 30 50", "did you mean 'Triangle'"),
        ("Triangle 10 30 50", "Triangle 10 30", "takes 3 or 4"),
        ("2 * heat + 2", "__import__('os').getcwd()", "expected"),
        ("2 * heat + 2", "2 * noise", "not yet worked out"),
        ("rule: if heat is cool", "rule: if fan is fast", "fires rules in order"),
        ("activation: General", "activation: Threshold ~ 1", "unknown comparison"),
        ("range: 0 1\n", "rnage: 0 1\n", "did you mean 'range'"),
        ("RuleBlock: rules", "Engine: another\nRuleBlock:", "only one engine"),
    ],
)
def test_refusals(refused, old, new, cause):
    refused(".fll", edited(CHAINED, old, new), new, cause)


def test_refusals_that_show_on_another_line(refused):
    refused(".fll", edited(FLL, "conjunction: Minimum", "conjunction: none"), " and ", "no conjunction")
    refused(
        ".fll", edited(FLL, "Automatic", "TakagiSugeno", "Constant 10", "Ramp 0 1"), "Ramp", "TakagiSugeno"
    )


def test_tsukamoto_rules_are_joined_across_blocks(load):
    second = "RuleBlock:\n  implication: AlgebraicProduct\n  rule: if damp is wet then fan is slow\n"
    shapes = ("Constant 10", "Ramp 0 20", "Function 2 * heat + 2", "Ramp 0 100")
    text = edited(FLL, "aggregation: none", "aggregation: Maximum", *shapes) + second
    assert load(".fll", text).evaluate(ROW) == {"fan": (10 + 50) / 2}
