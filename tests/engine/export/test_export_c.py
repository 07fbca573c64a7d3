"""Rule bases and detectors as C, against the kernels' answers and against cases worked by hand."""

import numpy as np
import pytest
from click.testing import CliRunner

import sfumato
from c_programs import CORTEX_M, CROSS_TOOLS, built, detect_in_c, evaluate_in_c, needs, on_cortex_m
from random_systems import random_rows, random_system
from sfumato import FuzzySystem
from sfumato.cli import main
from sfumato.formulas import to_c
from sfumato.runtime import c_files

pytestmark = needs("gcc", "g++")
TIPPER = CORTEX_M / "tipper.yaml"
TYPE_2 = {"a": "uncertain_gaussian(0, 3, 0.3)", "b": "interval(0.7 * triangle(2, 5, 8), triangle(0, 5, 10))"}


def one_input(terms=TYPE_2, /, **output):
    return FuzzySystem.define(
        inputs={"u": {"range": [-5, 11], "terms": terms}},
        outputs={"y": output},
        rules=["if u is a then y is a", "if u is b then y is b"],
    )


def assert_agrees(system, path):
    system.export(path)
    rows = {name: values.astype(np.float32) for name, values in random_rows(system, 200).items()}
    found = evaluate_in_c(built(path, also_cpp=True), rows.values(), len(system.outputs))
    np.testing.assert_allclose(found, list(system.evaluate(rows).values()), rtol=1e-5, atol=2e-4)


@pytest.mark.parametrize("seed", [0, 1, 2, 4, 91])
def test_random_systems_agree(seed, tmp_path):
    assert_agrees(random_system(seed, plain=False), tmp_path / "rules.c")


@pytest.mark.parametrize(
    "output",
    [
        {"range": [0, 10], "terms": TYPE_2, "defuzzifier": "karnik_mendel"},
        {"terms": {"a": 1, "b": "2 * u"}, "defuzzifier": "karnik_mendel"},
        {"terms": ["a", "b"]},
    ],
)
def test_type_2_and_words_agree(output, tmp_path):
    assert_agrees(one_input(**output), tmp_path / "rules.c")


def test_rules_that_fire_too_weakly_for_float_get_double(tmp_path):
    assert_agrees(
        one_input({"a": "gaussian(-5, 0.4)", "b": "gaussian(11, 0.4)"}, terms={"a": 0, "b": 1}),
        tmp_path / "a.c",
    )
    assert "in double" in (tmp_path / "a.h").read_text()


def test_a_gaussian_still_fires_far_outside_the_range(tmp_path):
    one_input({"a": "gaussian(0, 4)", "b": "gaussian(6, 4)"}, terms={"a": 1, "b": 2}).export(tmp_path / "a.c")
    assert "computes in float" in (tmp_path / "a.h").read_text()
    assert evaluate_in_c(built(tmp_path / "a.c"), [[-100, 3, 100]], 1).tolist() == [[1, 1.5, 2]]


def test_an_output_is_held_in_the_callers_array(tmp_path):
    one_input({"a": "ramp(4, 2)", "b": "ramp(6, 8)"}, terms={"a": 100, "b": 0}, default=50, hold=True).export(
        tmp_path / "a.c"
    )
    found = evaluate_in_c(built(tmp_path / "a.c"), [[5, 1, 5, np.nan, 9, 5]], 1)
    assert found.tolist() == [[50, 100, 100, 100, 0, 0]]


def test_names_stay_in_comments_and_make_distinct_identifiers(tmp_path):
    names = ["*/ boom /*", "what??/", "ends\\", "água", "agua", "int", "温度", "\u202e", "a-b", "a_b", "/*/"]
    system = FuzzySystem.define(
        name="one\n#error two ??/\n*\\\n/",
        inputs={name: {"range": [0, 1], "terms": {"t": "ramp(0, 1)"}} for name in names},
        outputs={"class": {"terms": names}},
        rules=[f'if "{name}" is t then class is "{name}"' for name in names],
    )
    system.export(path := tmp_path / '2-way ??".c')
    function = built(path, also_cpp=True)
    assert function.__name__ == "fuzzy_2_way_evaluate"
    assert evaluate_in_c(function, np.eye(len(names)), 1).tolist() == [list(range(1, len(names) + 1))]
    assert "fuzzy_2_way_IN_int = 5" in path.with_suffix(".h").read_text()


@pytest.mark.parametrize("wrong", ["{0} - {1}", "{0} plus {1}"])
@pytest.mark.parametrize("source", [str(TIPPER), "sobel"])
def test_a_failed_trial_leaves_the_old_files(source, wrong, tmp_path, monkeypatch):
    (tmp_path / "a.c").write_text("old")
    monkeypatch.setitem(to_c._OPERATORS, "add", wrong)
    done = CliRunner().invoke(main, ["export", source, "-o", str(tmp_path / "a.c")])
    assert "nothing was written" in done.stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a.c": "old"}


def test_only_our_own_header_is_replaced_and_no_compiler_is_needed(tmp_path, monkeypatch):
    monkeypatch.setattr(c_files, "host_compiler", lambda: None)
    command = ["export", str(TIPPER), "-o", str(tmp_path / "a.c")]
    for _ in range(2):
        done = CliRunner().invoke(main, command)
        assert (done.exit_code, "No C compiler" in done.stderr) == (0, True)
    (tmp_path / "a.h").write_text("mine")
    assert "did not write it" in CliRunner().invoke(main, command).stderr
    assert (tmp_path / "a.h").read_text() == "mine"


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("fuzzy-sobel", {}),
        ("fuzzy-prewitt", {"range": 0.3, "smoothing": 1.5, "exact": True}),
        ("fuzzy-mg", {}),
        ("roberts", {}),
    ],
)
def test_a_detector_is_within_a_level_at_any_size(name, settings, tmp_path):
    function = built(sfumato.export_detector(name, tmp_path / "edges.c", **settings), also_cpp=True)
    rng = np.random.default_rng(1)
    for shape in [(1, 1), (1, 9), (9, 1), (2, 2), (5, 255), (4, 256), (3, 257), (20, 530)]:
        grey = rng.integers(0, rng.choice([8, 256]), shape, np.uint8)
        expected = sfumato.detect(grey, name, dtype=np.uint8, **settings)
        np.testing.assert_allclose(detect_in_c(function, grey).astype(int), expected, atol=1)


@pytest.mark.parametrize("name", ["canny", "enhance-contrast"])
def test_what_has_no_c_form_is_refused(name, tmp_path):
    with pytest.raises(sfumato.UsageError, match="no C form"):
        sfumato.export_detector(name, tmp_path / "a.c")


@needs(*CROSS_TOOLS)
def test_the_tutorial_runs_on_a_cortex_m4_within_its_budget(tmp_path):
    printed, instructions, flash = on_cortex_m(tmp_path)
    # One rule fires fully each time, so these are the means of the triangles' corners.
    assert printed == "service 0: tip 5.67\nservice 5: tip 12.50\nservice 10: tip 19.33\n"
    tutorial = (CORTEX_M.parents[1] / "tutorials/microcontroller.md").read_text()
    assert printed in tutorial
    assert all(
        (CORTEX_M / name).read_text() in tutorial for name in ("main.c", "start.c", "Makefile", "tipper.yaml")
    )
    assert 50 < instructions <= 800
    assert 200 < flash <= 4096
