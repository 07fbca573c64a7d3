import numpy as np
import pytest

import sfumato
from boundary_sets import write_discs
from sfumato import FuzzySystem, UsageError
from sfumato.optimization.detectors import MovableTerms

SHAPES = [
    "triangle(2, 4, 6)",
    "trapezoid(-inf, -inf, 3, 5)",
    "ramp(6, 2)",
    "points(2, 0, 4, 1, 6, 0.5)",
    "gaussian(high - 6, width)",
    "gaussian_product(3, 1, 5, 2)",
    "bell(4, 2, 3)",
    "sigmoid(4, -2)",
    "sigmoid_product(3, 2, -3, 5)",
    "pi_shape(1, 3, 5, 7)",
    "0.5 * cosine(4, 5)",
    "max(spike(3, 8), concave(4, 5))",
]


@pytest.mark.parametrize("shape", SHAPES)
def test_a_moved_term_is_the_old_one_on_a_shifted_and_stretched_axis(shape):
    system = FuzzySystem.define(
        constants={"width": 2},
        inputs={"a": {"range": [0, 10], "terms": {"t": shape}}},
        outputs={"degree": {"defuzzifier": "weighted_sum", "default": 0, "terms": {"one": 1}}},
        rules=["if a is t then degree is one"],
    )
    moved = MovableTerms(system).moved({"a t shift": 0.1, "a t stretch": 2})
    x = np.linspace(0, 10, 101)
    expected = system.evaluate(a=4 + (x - 1 - 4) / 2)["degree"]
    assert moved.evaluate(a=x)["degree"] == pytest.approx(expected, abs=1e-4)


SHOULDERS = """
constants: {width: 0.5, top: 1}
inputs: {a: {range: [0, 1], terms: {weak: "triangle(0, 0, width)", strong: "trapezoid(0, width, 1, 1)"}}}
outputs: {edge: {range: [0, 1], terms: {absent: 0, present: top}}}
rules: [if a is strong then edge is present, if a is weak then edge is absent]
"""


def test_a_shoulder_still_covers_its_end_of_the_range():
    point = {"a weak shift": 0.2, "a weak stretch": 1, "a strong shift": -0.2, "a strong stretch": 1}
    moved = MovableTerms(FuzzySystem.load(SHOULDERS)).moved(point)
    assert "triangle(0, 0, 0.7)" in moved.text
    assert "trapezoid(-0.2, 0.3, 1, 1)" in moved.text


def test_a_users_rule_file_is_not_written_over_and_its_idle_constants_go(tmp_path):
    (rules := tmp_path / "mine.yaml").write_text(SHOULDERS)
    params = {
        "data": write_discs(tmp_path / "discs", {"": 2}),
        "detector": rules,
        "budget": 1,
        "smoothing": 0,
    }
    with pytest.raises(UsageError, match="would replace the input"):
        sfumato.Graph.load("tune-detector").run(params | {"out": rules}, report=False)
    assert rules.read_text() == SHOULDERS
    sfumato.Graph.load("tune-detector").run(params | {"out": tmp_path / "new.yaml"}, report=False)
    assert FuzzySystem.load(tmp_path / "new.yaml").constants == (("top", 1),)


def test_alike_inputs_move_together_and_the_start_changes_nothing(rng):
    system = FuzzySystem.load("fuzzy-mg-monotone")
    terms = MovableTerms(system)
    assert len(terms.space) == 6
    inputs = {name: rng.random(50) for name in system.input_names}
    same = terms.moved({name: dimension.start for name, dimension in terms.space.items()})
    assert same.evaluate(inputs)["edges"] == pytest.approx(system.evaluate(inputs)["edges"])


def test_the_recipe_writes_a_rule_file_that_scores_as_it_says(tmp_path):
    data, rules = write_discs(tmp_path / "discs", {"train": 3, "val": 2}), tmp_path / "mine.yaml"
    run = sfumato.Graph.load("tune-detector").run({"data": data, "out": rules, "budget": 6}, report=False)
    values = run.result("tuned").values
    before, after = (sfumato.evaluate_detector(d, data, "val").ods for d in ("fuzzy-sobel", rules))
    assert (values["ods"], values["gain"], values["images"]) == (after, after - before, 3)
    assert after >= before
    assert sfumato.default_engine().detector(rules).plan.has_table


def test_held_out_images_do_not_steer_the_search(tmp_path):
    texts = set()
    for count in (1, 2):
        data = write_discs(tmp_path / str(count), {"train": 2, "val": count})
        texts.add(sfumato.tune_detector(data, budget=4, smoothing=0).system.text)
    assert len(texts) == 1
    assert "smoothing" not in texts.pop()


@pytest.mark.parametrize(
    ("options", "message"), [({"detector": "sobel"}, "no rule base"), ({"smoothing": 99}, "from 0 to 16")]
)
def test_what_cannot_be_tuned_is_refused_before_any_reading(options, message):
    with pytest.raises(UsageError, match=message):
        sfumato.tune_detector("nowhere", **options)
