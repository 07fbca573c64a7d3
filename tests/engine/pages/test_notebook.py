"""What a notebook shows of systems, explanations, tables, results and runs."""

import base64
import io
import re
import sys

import numpy as np
import PIL.Image
import pytest

import sfumato
from sfumato import FuzzySystem, Result, Table

HOSTILE = "<script>$5 or $10"


@pytest.fixture(scope="module")
def fan():
    return FuzzySystem.define(
        name="fan",
        inputs={"heat": {"range": [0, 40], "terms": {"cool": "ramp(30, 10)", "warm": "ramp(10, 30)"}}},
        outputs={"speed": {"range": [0, 100], "terms": {"off": 0, "full": 100}}},
        rules=["if heat is cool then speed is off", "if heat is warm then speed is full"],
    )


def cells(html):
    return re.findall(r"<td[^>]*>(.*?)</td>", html)


def pictures(html):
    found = re.findall(r'src="data:image/png;base64,([^"]+)"', html)
    return [PIL.Image.open(io.BytesIO(base64.b64decode(one))) for one in found]


def test_a_system_shows_its_rules_and_its_figure(fan):
    assert repr(fan) == "<FuzzySystem fan: heat -> speed, 2 rules>"
    html = fan._repr_html_()
    assert cells(html) == [
        "1",
        "if heat is cool then speed is off",
        "2",
        "if heat is warm then speed is full",
    ]
    assert [picture.size for picture in pictures(html)] == [(1500, 340)]


def test_without_matplotlib_a_system_still_shows_its_rules(fan, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    html = fan._repr_html_()
    assert (len(cells(html)), pictures(html)) == (4, [])


def test_plot_with_no_path_returns_a_figure_that_shows_itself(fan):
    figure = fan.plot()
    assert [axes.get_title() for axes in figure.axes] == ["Terms of heat", "Terms of speed", "speed"]
    assert PIL.Image.open(io.BytesIO(figure._repr_png_())).size == (1500, 340)


def test_an_explanation_shows_the_rules_that_fire(fan):
    explanation = fan.explain(heat=35)
    assert repr(explanation) == "<Explanation: speed = 100; 1 of 2 rules fire>"
    assert cells(explanation._repr_html_()) == ["heat", "35", "warm 1", "2", str(fan.blocks[0].rules[1]), "1"]


def test_a_long_and_wide_table_shows_its_start():
    table = Table({f"c{number}": np.arange(1_000_000) for number in range(30)})
    assert repr(table).endswith("c23 and 6 more>")
    assert len(cells(html := table._repr_html_())) == 20 * 30
    assert "1,000,000 rows" in html


def test_a_pixel_shows_its_features_and_the_rules_that_fire():
    step = np.array([[0, 0, 255, 255]] * 3, np.uint8)
    pixel = sfumato.FuzzyDetector(rules="fuzzy-graded").explain(step, x=1, y=1)
    assert repr(pixel) == "<PixelExplanation: map value 1.000>"
    shown = cells(pixel._repr_html_())
    assert shown[:3] == ["dx", "prewitt_x", "765"]
    assert pixel.inference.rules[0].rule in shown


def test_text_stays_text():
    result = Result(Table([{HOSTILE: HOSTILE}]), {HOSTILE: 1}, tables={HOSTILE: Table([{"a": 1}])})
    result.plots[HOSTILE] = lambda axes: axes.set_title(HOSTILE)
    html = result._repr_html_()
    assert "<script" not in html
    assert "&lt;script&gt;$5 or $10" in cells(html)
    assert len(pictures(html)) == 1


def test_a_run_shows_its_steps_and_failures(tmp_path):
    sfumato.write_image(tmp_path / "good.png", np.zeros((4, 4), np.uint8))
    (tmp_path / "bad.png").write_text("no picture")
    graph = sfumato.Graph()
    graph.add("scores", "metrics", graph.add("images", "read-images", path=str(tmp_path)))
    shown = cells(graph.run(cache=False)._repr_html_())
    assert {"images", "scores"} <= set(shown)
    assert "bad.png" in shown[-1]


def test_a_trained_model_shows_its_scores_and_curves():
    images = [np.full((8, 8), level, np.uint8) for level in range(0, 250, 5)]
    data = sfumato.Dataset.of(images, ["dark"] * 25 + ["light"] * 25)
    trained = sfumato.train(data, "filter-net", size=8, epochs=1, progress=False)
    html = trained._repr_html_()
    assert f"{trained.validation_accuracy:.4g}" in cells(html)
    assert len(pictures(html)) == len(trained.curves) > 0
