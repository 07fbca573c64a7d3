"""Edits of a rule file's text, against the text that a careful person would have typed."""

import copy
import random

import numpy as np
import pytest

import sfumato
from sfumato.designer import editing as e
from sfumato.designer.rule_file import merged
from sfumato.fuzzy.formats.splicing import Document
from sfumato.located_yaml import read_yaml

TEXT = """\
# Grüße 🙂
constants: {wide: 2}
Inputs:
  heat: &shared   # both
    range: [0, 10]
    terms:
      low:  'triangle( 0,0 , 5 )'  # cold
      high: gaussian(high, wide / 4)
  damp: *shared  # alike
outputs:
  fan: {range: [0, 1], terms: {"off": 0, on: 0.1 * heat}}
  mood:
    terms: [calm, wild]
    default: calm
rules:
- IF heat is low THEN fan is off   # first
# between
- "if damp is high then fan is on with 0.5"
- if heat is high then mood is wild
"""
DAMP = """\
  damp:  # alike
    range: [0, 10]
    terms:
      low: triangle( 0,0 , 5 )
      high: gaussian(high, wide / 4)
"""
UNSHARED = TEXT.replace("  damp: *shared  # alike\n", DAMP)
load = sfumato.FuzzySystem.load


def applied(text, *edits):
    for edit in edits:
        text = edit.applied(text, load)
    return text


def move(variable, term, values, dragged=False):
    return e.MoveTerm(variable=variable, term=term, values=values, dragged=dragged)


@pytest.mark.parametrize(("typed", "written"), [("0,25", "0.25"), ("0,125", "0.125"), ("1,000", "1,000")])
def test_a_decimal_comma_is_taken_unless_it_could_mark_thousands(typed, written):
    assert f'with {written}"' in applied(TEXT, e.SetRule(block=0, place=1, weight=typed))
    ranged = read_yaml(applied(TEXT, e.SetRange(variable="fan", ends=("0", typed))))
    assert ranged["outputs"]["fan"]["range"] == ["0", written]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("edit", "start", "old", "new"),
    [
        (move("fan", "off", {0: 0.25}), TEXT, '"off": 0', '"off": 0.25'),
        (move("heat", "low", {1: 2}), UNSHARED, "'triangle( 0,0 , 5 )'", "'triangle( 0,2 , 5 )'"),
        (move("damp", "low", {1: 2}), UNSHARED, "low: triangle( 0,0 ,", "low: triangle( 0,2 ,"),
        (move("heat", "low", {1: 9}, dragged=True), UNSHARED, "( 0,0 , 5 )'", "( 0,5 , 5 )'"),
        (move("heat", "high", {0: 9, 1: 0.75}), UNSHARED, "(high, wide / 4)", "(high - 1, wide / 4 + 0.25)"),
        (e.SetTerm(variable="fan", term="on", text="max(1, 2)"), TEXT, "0.1 * heat", '"max(1, 2)"'),
        (e.SetRule(block=0, place=1, weight="1"), TEXT, " with 0.5", ""),
        (e.SetRule(block=0, place=1, on=False), TEXT, '"if damp', '"# if damp'),
        (e.SetRule(block=0, place=0, text=""), TEXT, "- IF heat is low THEN fan is off   # first\n", ""),
        (e.SetRule(block=0, text="if a: b"), TEXT, "is wild\n", 'is wild\n- "if a: b"\n'),
        (e.SetRange(variable="fan", ends=("0", "2")), TEXT, "[0, 1]", "[0, 2]"),
        (e.Set(owner=("outputs", "mood"), key="default", value=""), TEXT, "    default: calm\n", ""),
        (
            e.Set(owner=("detector",), key="adapt", value="no"),
            TEXT,
            "is wild\n",
            "is wild\ndetector:\n  adapt: no\n",
        ),
        (e.AddTerm(variable="mood"), TEXT, "wild]", "wild, term1]"),
    ],
)
def test_an_edit_changes_only_its_own_bytes(edit, start, old, new, newline):
    expected = start.replace(old, new, 1)
    assert applied(TEXT.replace("\n", newline), edit) == expected.replace("\n", newline)


def test_there_and_back_leaves_no_trace():
    assert applied(UNSHARED, move("heat", "high", {1: 0.7}), move("heat", "high", {1: 0.5})) == UNSHARED
    block = TEXT[: TEXT.index("rules:")] + "rules: |\n  if heat is low then fan is off\n\n  # a note\nname: x"
    for text in (TEXT, block):
        off = applied(text, e.SetRule(block=0, place=0, on=False))
        assert len(load(off).blocks[0].rules) == len(load(text).blocks[0].rules) - 1
        assert applied(off, e.SetRule(block=0, place=0, on=True)) == text
        longer = applied(text, e.SetRule(block=0, text="if damp is low then fan is on"))
        assert applied(longer, e.SetRule(block=0, place=3, text="")) == text


@pytest.mark.parametrize("name", ["a b", 'it\'s "so"', "<b>: #1", "then", "*x"])
def test_renaming_keeps_what_the_rules_do(name):
    text = applied(
        TEXT,
        e.SetRule(block=0, place=0, on=False),
        e.RenameTerm(variable="heat", term="low", name=name),
        e.RenameTerm(variable="mood", term="calm", name=name),
        e.RenameVariable(variable="heat", name=name),
        e.SetRule(block=0, place=0, on=True),
    )
    x = np.linspace(0, 10, 9)
    np.testing.assert_equal(load(text).evaluate({name: x, "damp": 9}), load(TEXT).evaluate(heat=x, damp=9))


def test_removing_turns_its_rules_off_and_keeps_the_features_in_step():
    text = applied(
        TEXT, e.AddVariable(kind="input", features=("red", "blue")), e.RemoveVariable(variable="damp")
    )
    assert load(text).binding.features == ("red", "grey")
    assert '"# if damp is high' in text
    assert len(load(applied(text, e.RemoveTerm(variable="heat", term="low"))).blocks[0].rules) == 1


def test_a_number_that_two_shapes_repeat_moves_in_both():
    text = UNSHARED.replace("gaussian(high, wide / 4)", "max(gaussian(4, 1), step(4, inf))", 1)
    assert "max(gaussian(5, 1), step(5, inf))" in applied(text, move("heat", "high", {0: 5}))


@pytest.mark.parametrize("shape", list(sfumato.default_engine().vocabulary.shapes))
def test_a_term_can_take_every_shape(shape):
    text = applied(UNSHARED, e.RemoveTerm(variable="heat", term="low"), e.AddTerm(variable="heat"))
    system = load(applied(text, e.Reshape(variable="heat", term="term1", shape=shape)))
    assert system.inputs[0].terms[1].expression.function == shape


def test_typing_keeps_each_old_lines_ending():
    assert applied("a\r\nb\nc\r\n", e.Retype(text="a\nb\nnew\nc\n")) == "a\r\nb\nnew\r\nc\r\n"


def test_changes_merge_unless_they_touch_the_same_line():
    assert merged("a\nb\nc\n", "A\nb\nc\n", "a\nb\nC\nd\n") == "A\nb\nC\nd\n"
    assert merged("a\nb\n", "A\nb\n", "X\nb\n") is None
    assert merged("a\n", "a\nb\n", "a\nc\n") is None


TANGLED = """\
a: &a
  x: &n 1   # é
  y: [p, *n, {q: r}]
  z:
b:
  <<: *a
  x: 2
c: {<<: *a, w: *n}
d:
- k: 1
  m: *a
-   two
- *a
e: *a"""


def places(data, path=()):
    for step in data if isinstance(data, dict) else range(len(data)) if isinstance(data, list) else ():
        yield (*path, step)
        yield from places(data[step], (*path, step))


def unshared(data):
    if isinstance(data, dict):
        return {str(key): unshared(value) for key, value in data.items()}
    return list(map(unshared, data)) if isinstance(data, list) else data and str(data)


@pytest.mark.parametrize("seed", range(60))
def test_splicing_does_what_editing_a_plain_copy_does(seed):
    rng = random.Random(seed)
    document, expected = (
        Document(TANGLED.replace("\n", rng.choice(["\n", "\r\n"]))),
        unshared(read_yaml(TANGLED)),
    )
    for turn in range(4):
        path, value = (
            rng.choice(list(places(expected))),
            rng.choice(["v", "a, b", "# c", ["i"], {"j": ["k"]}]),
        )
        parent = expected
        for step in path[:-1]:
            parent = parent[step]
        action, old = rng.choice(["set", "remove", "rename", "add"]), parent[path[-1]]
        if action == "remove":
            document.remove(path)
            del parent[path[-1]]
        elif action == "rename" and isinstance(parent, dict):
            document.rename(path, f"n{turn}")
            parent[f"n{turn}"] = parent.pop(path[-1])
        elif action == "add" and isinstance(old, list):
            document.append(path, value)
            old.append(copy.deepcopy(value))
        elif action == "add" and isinstance(old, dict):
            document.set((*path, "new"), value)
            old["new"] = copy.deepcopy(value)
        else:
            document.set(path, value)
            parent[path[-1]] = copy.deepcopy(value)
        assert read_yaml(document.text) == expected, (action, path, document.text)
