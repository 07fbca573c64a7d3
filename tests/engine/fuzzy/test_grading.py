import numpy as np
import pytest
from click.testing import CliRunner

import sfumato
from sfumato import FuzzySystem, Table
from sfumato.cli import main

RULES = [
    "if area is small then grade is seed",
    "if area is large then grade is ripe",
    "if centroid_0 is low then grade is ripe with 0.5",
]
INPUTS = {
    "area": {"terms": {"small": "ramp(20, 10)", "large": "ramp(30, 50)"}},
    "centroid_0": {"terms": {"low": "ramp(5, 10)"}},
}
TABLE = Table({"Area": [12, 45, 35, 25, None], "centroid-0": [0, 10, 10, 0, 0]})


def system(rules=RULES, **output):
    return FuzzySystem.define(
        inputs=INPUTS, outputs={"grade": {"terms": ["seed", "ripe"]} | output}, rules=rules
    )


def test_a_word_comes_with_its_degree_and_its_rule():
    graded = system().grade(TABLE)
    assert graded["grade"].tolist() == ["seed", "ripe", "ripe", None, None]
    np.testing.assert_allclose(graded["grade_degree"], [0.8, 0.75, 0.5, 0, np.nan])
    assert graded["grade_rule"].tolist() == [*RULES, None, None]


def test_a_default_serves_where_no_rule_fires_but_not_for_a_missing_input(tmp_path):
    system(default="seed").save(tmp_path / "rules.yaml")
    loaded = FuzzySystem.load(tmp_path / "rules.yaml")
    assert loaded.grade(TABLE)["grade"].tolist() == ["seed", "ripe", "ripe", "seed", None]
    assert loaded.explain(area=45, centroid_0=0).outputs == {"grade": "ripe"}


def test_numbers_keep_their_one_column_unless_words_are_asked_for():
    shapes = {"seed": "triangle(0, 0, 1)", "ripe": "triangle(0, 1, 1)"}
    shaped = system([*RULES, "if area is small then grade is not ripe"], terms=shapes, range=[0, 1])
    assert list(shaped.grade(TABLE)) == ["grade"]
    assert shaped.grade(TABLE, every_output=True)["grade_term"].tolist() == [
        "seed",
        "ripe",
        "ripe",
        None,
        None,
    ]
    assert shaped.grade(area=5, centroid_0=0, every_output=True)["grade_rule"] == RULES[0]


def test_what_words_cannot_do_is_refused(tmp_path):
    with pytest.raises(sfumato.InputError, match="one of its terms"):
        system(default="rotten")
    with pytest.raises(sfumato.InputError, match="not what it is not"):
        system(["if area is small then grade is not ripe"])
    with pytest.raises(sfumato.InputError, match=r"only a \.yaml"):
        system().save(tmp_path / "rules.fis")


def test_the_command_and_a_graph_grade_a_table_alike(tmp_path):
    system().save(rules := tmp_path / "rules.yaml")
    TABLE.save(rows := tmp_path / "rows.csv")
    CliRunner().invoke(main, ["fuzzy", "eval", str(rules), str(rows), "-o", str(tmp_path / "out.csv")])
    graph = sfumato.Graph()
    graph.add("graded", str(rules), TABLE)
    for table in sfumato.read_table(tmp_path / "out.csv"), graph.run(cache=False).table("graded"):
        assert table["grade"] == ["seed", "ripe", "ripe", None, None]
        assert table["centroid-0"] == TABLE["centroid-0"]
    rows.write_text("areas,centroid-0\n1,2\n")
    assert "did you mean 'areas'" in CliRunner().invoke(main, ["fuzzy", "eval", str(rules), str(rows)]).output
