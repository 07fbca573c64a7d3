"""Writing a system, calling it, and the edges of its domain."""

import copy
import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import sfumato
from sfumato import FuzzySystem, InputError, UsageError
from sfumato.fuzzy.expressions import Call, Chain, Name, format_expression, parse_expression

TIPPER = (Path(__file__).parents[3] / "docs/examples/tipper.yaml").read_text()
FAN = """\
version: 1
inputs:
  heat:
    range: [0, 40]
    terms:
      cool: triangle(0, 10, 20)
      warm: triangle(10, 20, 30)
outputs:
  fan:
    range: [0, 100]
    terms:
      off: 0
      on: 100
rules:
  - if heat is cool then fan is off
  - if heat is warm then fan is on
"""


@pytest.fixture
def load(tmp_path):
    def from_text(text, *changes):
        for old, new in zip(changes[::2], changes[1::2], strict=True):
            assert old in text
            text = text.replace(old, new)
        (tmp_path / "s.yaml").write_text(text, newline="")
        return FuzzySystem.load(tmp_path / "s.yaml")

    return from_text


def test_numbers_give_floats_and_arrays_broadcast(load):
    tipper = load(TIPPER)
    table = tipper.evaluate({"service": np.arange(4)[:, None], "food": [1, 8]})["tip"]
    assert table.shape == (4, 2)
    one = tipper.evaluate(service=3, food=8)["tip"]
    assert type(one) is float
    assert one == table[3, 1]


def test_threads_share_a_system_and_any_count_agrees(load, rng):
    tipper, rows = load(TIPPER), rng.uniform(0, 10, (8, 2, 11_000))
    with ThreadPoolExecutor(4) as pool:
        apart = list(pool.map(lambda r: tipper.evaluate(service=r[0], food=r[1], threads=1)["tip"], rows))
    assert np.array_equal(apart, tipper.evaluate(service=rows[:, 0], food=rows[:, 1], threads=2)["tip"])


def test_no_rule_fires_out_of_range_and_nan(load):
    heat = [15, 35, -5, np.inf, np.nan]
    np.testing.assert_equal(load(FAN).evaluate(heat=heat)["fan"], [50, np.nan, np.nan, np.nan, np.nan])
    with_default = load(FAN, "[0, 100]", "[0, 100]\n    default: 7")
    np.testing.assert_equal(with_default.evaluate(heat=heat)["fan"], [50, 7, 7, 7, np.nan])
    clamped = load(FAN, "[0, 40]", "[5, 15]\n    clamp: true")
    np.testing.assert_equal(clamped.evaluate(heat=heat)["fan"], [50, 50, 0, 50, np.nan])
    assert np.isnan(load(FAN).evaluate(heat=np.ma.masked_equal([15], 15))["fan"][0])


@pytest.mark.parametrize(
    "term", ["triangle(20, 20, 20)", "gaussian(20, 0)", "bell(20, 0, 2)", "rectangle(20, 20)", "20"]
)
def test_a_term_of_no_width_holds_at_its_point(load, term):
    system = load(FAN, "triangle(10, 20, 30)", term)
    np.testing.assert_equal(system.evaluate(heat=[19, 20, 21])["fan"], [0, 100, np.nan])


def test_output_terms_of_no_width_are_singletons(load):
    system = load(FAN, "off: 0", "off: triangle(0, 0, 0)", "on: 100", "on: gaussian(100, 0)")
    assert system.evaluate(heat=12.5)["fan"] == pytest.approx(25)
    mixed = load(FAN, "off: 0", "off: triangle(0, 10, 20)", "on: 100", "on: triangle(80, 80, 80)")
    np.testing.assert_allclose(mixed.evaluate(heat=[15, 20])["fan"], [10, 80], atol=1e-3)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("heat is warm", "heat is worm", r"s.yaml:16: unknown term of 'heat': 'worm'; did you mean 'warm'"),
        ("if heat is cool", "if Heat is cool", r":15: unknown variable 'Heat'; did you mean 'heat'"),
        ("fan is on", "fun is on", r":16: unknown output 'fun'; did you mean 'fan'"),
        ("is warm", "is vary warm", r":16: unknown hedge 'vary'; did you mean 'very'"),
        ("warm then", "warm", r":16: expected 'then', found 'is'"),
        ("is on", "is on with 2", r":16: a weight must lie in 0..1"),
        (
            "triangle(0,",
            "triangel(0,",
            r":6: term 'cool' of 'heat': unknown shape 'triangel'; did you mean 'triangle'",
        ),
        ("(0, 10, 20)", "(0, 10)", r":6: .*expected triangle\(left, peak, right\), but 2"),
        ("(0, 10, 20)", "(0, 30, 20)", r":6: .*must not fall"),
        ("triangle(0, 10, 20)", "gaussian(nan, 1)", r":6: .*not a number"),
        ("on: 100", "on: 2 * heet", r":13: .*unknown name 'heet'; did you mean 'heat'"),
        ("on: 100", "on: __import__(os)", r":13: .*unknown"),
        ("on: 100", "on: " + "(" * 99 + "1" + ")" * 99, r":13: .*nested more than 64"),
        ("on: 100", "off: 100", r":13: the key 'off' is given twice"),
        ("on: 100", "on: fan + 1", "depends on itself"),
        ("if heat is warm", "if fan is on", "depends on itself"),
        ("[0, 40]", "[40, 0]", r":3: variable 'heat': its range must run upwards"),
        ("range: [0, 40]", "rang: [0, 40]", r":4: .*did you mean 'range'"),
        ("[0, 100]", "[0, 100]\n    defuzzifier: centriod", "did you mean 'centroid'"),
        ("triangle(0, 10, 20)", "uncertain_gaussian(0, 9, 0.1)", "must be karnik_mendel or nie_tan"),
        ("version: 1", "version: 3\nnovelty: 1", r":1: .*format version 3.*upgrade"),
        ("  heat:", "\theat:", r":3: not valid YAML.*tabs"),
    ],
)
def test_a_fault_is_named_with_its_line(load, old, new, message):
    with pytest.raises(InputError, match=message):
        load(FAN, old, new)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"service": 1, "fod": 2}, "unknown input 'fod'; did you mean 'food'"),
        ({"service": 1}, "no value is given for: food"),
        ({"service": [1, 2], "food": [1, 2, 3]}, r"service \(2,\), food \(3,\)"),
        ({"service": "poor", "food": 1}, "'service' must be real numbers"),
        ({"service": None, "food": 1j}, "got None"),
    ],
)
def test_wrong_inputs_are_named(load, inputs, message):
    with pytest.raises((UsageError, InputError), match=message):
        load(TIPPER).evaluate(inputs)


def test_a_file_as_people_type_it(load):
    typed = load(
        "\ufeff" + FAN,
        "\n",
        "  \r\n\r\n",
        "inputs",
        "Inputs",
        "if heat is",
        "IF heat IS",
        "triangle",
        "Triangle",
    )
    assert typed == load(FAN)


def test_awkward_names_survive_saving(tmp_path):
    system = FuzzySystem.define(
        inputs={"LDL level": {"terms": {"very high": "ramp(0, 1)", "no": "ramp(1, 0)"}}, "is": {}},
        outputs={'say "hi"': {"terms": {"1": '2 * "LDL level" + is', "or": -1e-30}}},
        rules=[
            'if "LDL level" is "very high" then "say ""hi""" is 1',
            'if "LDL level" is no then "say ""hi""" is "or"',
        ],
    )
    system.save(tmp_path / "s.yaml")
    assert FuzzySystem.load(tmp_path / "s.yaml") == system
    assert system.evaluate({"LDL level": 1, "is": 3}) == {'say "hi"': 5}


def random_expression(rng, depth):
    if depth == 0 or rng.random() < 0.2:
        return [Name("a"), Name("and"), float(rng.integers(-3, 4)), 1e-7][rng.integers(4)]
    operators = [("+", "-"), ("*", "/", "%"), ("and",), ("or",), ("^",), ()][rng.integers(6)]
    operands = [random_expression(rng, depth - 1) for _ in range(2 if operators == ("^",) else 3)]
    if not operators:
        return Call("max", tuple(operands)) if rng.random() < 0.5 else Call("-", (Call("!", (operands[0],)),))
    return Chain(operands[0], tuple((str(rng.choice(operators)), operand) for operand in operands[1:]))


def test_expressions_read_back_as_written(rng):
    for expression in (random_expression(rng, 4) for _ in range(200)):
        assert parse_expression(format_expression(expression)) == expression


@pytest.mark.parametrize(
    ("text", "value"),
    [("-2 ^ 2", -4), ("2 ^ 3 ^ 2", 512), ("7 - 2 - 1", 4), ("1 + 7 % 4 * 2", 7), ("2 ** -1", 0.5)],
)
def test_precedence(load, text, value):
    assert load(FAN, "on: 100", f"on: {text}").evaluate(heat=20)["fan"] == value


def test_a_plugin_adds_words_that_compile_and_export(tmp_path):
    words = sfumato.Vocabulary(
        shapes={"parabola": lambda x, centre: np.maximum(1 - (x - centre) ** 2, 0)},
        operators={"geometric": lambda a, b: np.sqrt(a * b)},
        defuzzifiers={"area": lambda concluded: concluded.moments[0]},
    )

    class Plugins:
        @sfumato.hookimpl
        def sfumato_fuzzy_systems(self):
            return [sfumato.Plugin("my-words", words)]

    engine = sfumato.Engine()
    engine.register(Plugins())
    system = FuzzySystem.define(
        engine,
        inputs={"a": {"terms": {"near": "parabola(0)"}}, "b": {"terms": {"near": "parabola(1)"}}},
        outputs={"y": {"range": [0, 4], "defuzzifier": "area", "terms": {"bump": "parabola(2)"}}},
        rules=["if a is near and b is near then y is bump"],
        conjunction="geometric",
        implication="product",
    )
    expected = np.sqrt(0.75 * 0.64) * 4 / 3
    assert system.evaluate(a=0.5, b=0.4)["y"] == pytest.approx(expected)
    system.export(tmp_path / "m.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    assert session.run(["y"], {"a": np.array([0.5]), "b": np.array([0.4])})[0] == pytest.approx([expected])
    assert json.loads(session.get_modelmeta().custom_metadata_map["provenance"])["rules"] == system.text


def test_explain_by_hand(load):
    explanation = load(FAN).explain(heat=17.5)
    assert explanation.memberships == {"heat": {"cool": 0.25, "warm": 0.75}}
    assert [(firing.number, firing.strength) for firing in explanation.rules] == [(2, 0.75), (1, 0.25)]
    assert "0.75  rule 2: if heat is warm then fan is on" in str(explanation)
    assert explanation.outputs == {"fan": 75}


def test_a_variable_called_x_does_not_silently_take_over_another_input(load):
    with pytest.raises(InputError, match=r":7: .*'x' could be this input's own x or the variable"):
        load(FAN, "inputs:", "inputs:\n  x: {}", "triangle(0, 10, 20)", "1 / (1 + x^2)")
    assert load(FAN, "inputs:", "inputs:\n  x: {}", "on: 100", "on: 2 * x").evaluate(heat=20, x=4) == {
        "fan": 8
    }


def test_a_system_can_go_to_another_process(load):
    system = load(TIPPER)
    answer = system.evaluate(service=3, food=8)
    for other in (pickle.loads(pickle.dumps(system)), copy.deepcopy(system)):
        assert other.evaluate(service=3, food=8) == answer
