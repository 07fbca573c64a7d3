"""The engine knows no built-in by name: it asks for a role."""

import ast
from pathlib import Path
from typing import get_args

import pytest

import sfumato
from sfumato.registry.hooks import Role

ENGINE = Path(sfumato.__file__).parent
BUILT_IN = [entry for entry in sfumato.Engine().registry.entries() if entry.distribution == "sfumato"]
NAMES = {entry.plugin.name for entry in BUILT_IN} | set(sfumato.Engine().vocabulary.features)

# A split, an extra, a score, a colour or a column, unless it is handed to one of LOOKUPS.
EVERYDAY_WORDS = {"train", "accuracy", "mean", "grey", "threshold", "search", "split", "overlay", "metrics"}
LOOKUPS = {"create", "find", "detector", "detect", "apply", "untrained", "choose", "learner_for"}
EVERYDAY_WORDS |= {"red", "green", "blue", "gray", "value", "minimum", "maximum", "channel", "flip", "invert"}
EVERYDAY_WORDS |= {"rules"}  # A key of rule files, and a parameter.
OTHER_MEANINGS = {
    "learn/pixel_rules.py": {
        "saturation",
        "lab_a",
        "lab_b",
        "contrast",
    },  # Words of the rules that it writes.
    "cli/candidates.py": {"edges"},  # The command.
    "designer/downloads.py": {"onnx"},  # A suffix.
    "designer/session.py": {"objects"},  # What the rules run on.
    "detection/pixel_rules.py": {"hue", "saturation", "lightness"},  # The names of channels.
    "objects/finding.py": {"edges"},  # What an image shows.
    "runtime/format.py": {"edges", "fuzzy"},  # Words of the stored format.
    "training/preprocessing.py": {"resize"},  # The name of an ONNX graph.
}


def names_used_in(source):
    tree, harmless, looked_up = ast.parse(source), set(), set()
    for node in ast.walk(tree):
        if isinstance(node, ast.keyword) and node.arg == "examples":
            harmless |= set(ast.walk(node))
        elif isinstance(node, ast.Call):
            called = ast.unparse(node.func).rpartition(".")[2]
            if called == "require":  # A library and an extra.
                harmless |= set(node.args)
            elif called in LOOKUPS:
                looked_up |= set(node.args)
    return {
        node.value
        for node in ast.walk(tree)
        if isinstance(node, ast.Constant) and node.value in NAMES and node not in harmless
        if node.value not in EVERYDAY_WORDS or node in looked_up
    }


def test_the_engine_names_no_built_in():
    """But for the demo, which is a user's program that tours them."""
    used = {}
    for path in ENGINE.rglob("*.py"):
        name = path.relative_to(ENGINE).as_posix()
        if names := names_used_in(path.read_text("utf-8")) - OTHER_MEANINGS.get(name, set()):
            used[name] = names
    assert {name: names for name, names in used.items() if not name.startswith("demo")} == {}


def test_the_scan_tells_a_name_from_a_word():
    source = 'def f(optimizer="gsa"): engine.create("step", "train"), rows("split"), require("onnx", "cpu")'
    assert names_used_in(source) == {"gsa", "train"}


@pytest.mark.parametrize("role", get_args(Role))
def test_one_built_in_fills_each_role(role):
    assert len([entry for entry in BUILT_IN if role in entry.plugin.roles]) == 1


def test_no_package_takes_a_role_from_a_built_in():
    class Declarations:
        @sfumato.hookimpl
        def sfumato_detectors(self):
            return [sfumato.Plugin("mine", sfumato.Detector, roles=("default detector",))]

    (engine := sfumato.Engine()).register(Declarations())
    assert engine.name_for("default detector") == "fuzzy-graded"
