import json
from pathlib import Path

import numpy as np
import pytest

import sfumato
from sfumato import SfumatoError, UsageError

# The ramp's share above a level is 1 - level.
GRAPH = """
version: 1
params: {level: 0.5, unused: 1}
steps:
  images: {use: read-images, with: {path: photos}}
  smooth: {use: blur, from: images, with: {sigma: 0}}
  bright: {use: threshold, from: smooth, with: {level: "${level}"}}
  scores: {use: metrics, from: bright}
  means: {use: summarise, from: scores, with: {path: means.csv}}
  save: {use: write-images, from: bright, with: {path: out}}
"""
OUTER = """
version: 1
steps:
  best:
    use: random
    with:
      {graph: inner.yaml, vary: {level: [0.2, 0.8]}, maximize: scores.density, budget: 4, path: trials.csv}
  images: {use: read-images, with: {path: photos}}
  bright: {use: threshold, from: images, with: {level: "${best.level}"}}
  scores: {use: metrics, from: bright}
"""
RAMP = np.tile(np.arange(256, dtype=np.uint8), (4, 1))


@pytest.fixture
def graph(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sfumato.write_image("photos/ramp.png", RAMP)
    Path("inner.yaml").write_text(GRAPH)
    return sfumato.Graph.load("inner.yaml")


def test_trials_begin_with_the_graphs_own_values_and_write_nothing(graph):
    best = graph.tune({"level": (0.2, 0.8), "smooth.sigma": (0, 1)}, maximize="means.density", budget=8)
    assert best.trials[0].x == {"level": 0.5, "smooth.sigma": 0}
    assert best.table["value"] == pytest.approx([1 - level for level in best.table["level"]], abs=0.01)
    assert best.x["level"] == min(best.table["level"])
    assert sorted(path.name for path in Path().iterdir()) == ["inner.yaml", "photos"]


def test_the_command_ends_with_a_run_at_the_best_values(graph, cli):
    arguments = ["--vary", "level=0.25,0.75", "--minimize", "scores.density", "--optimizer", "random"]
    result = cli("tune", "inner.yaml", *arguments, "--budget", 9, "--trials", "trials.csv", "--json")
    summary = json.loads(result.stdout)
    assert (summary["params"], summary["value"]) == ({"level": 0.75}, 0.25)
    assert sfumato.read_image("out/ramp.png").mean() == 255 / 4
    assert len(sfumato.read_table("trials.csv")) == 2


@pytest.mark.parametrize("own", [0.5, 0.55])
def test_a_budget_that_covers_the_space_tries_each_point_once(graph, own):
    levels = [0.1, 0.2, 0.3, own]
    space = {"level": {"choices": levels}, "smooth.sigma": range(2)}
    best = graph.tune(space, maximize="scores.density", budget=8, agents=3)
    assert sorted(tuple(trial.x.values()) for trial in best.trials) == [
        (a, b) for a in levels for b in (0, 1)
    ]


def test_an_optimizer_is_a_node_and_sees_changes_in_the_tuned_graphs_data(graph):
    Path("outer.yaml").write_text(OUTER)
    for image in (RAMP, RAMP // 2):
        sfumato.write_image("photos/ramp.png", image)
        run = sfumato.Graph.load("outer.yaml").run(report=False)
        values = run.result("best").values
        assert values["score"] == run.table("scores")["density"][0] == (image > values["level"] * 255).mean()
    assert len(sfumato.read_table("trials.csv")) == 4
    with pytest.raises(UsageError, match="cannot be nested"):
        sfumato.Graph.load("outer.yaml").tune({"best.seed": range(5)}, maximize="scores.density")


@pytest.mark.parametrize(
    ("space", "options", "message"),
    [
        ({"level": (0, 1)}, {"maximize": None}, "either maximize or minimize"),
        ({"levle": (0, 1)}, {}, "did you mean 'level'"),
        ({"unused": (0, 1)}, {}, "does not reach the step scores"),
        ({"smooth.sigma": (-5, 1)}, {}, "sigma"),
        ({"level": (0, 1)}, {"maximize": "scores.densty"}, "did you mean 'density'"),
        ({"level": (0, 1)}, {"maximize": "bright.density"}, "gives images"),
        ({"level": (0, 1)}, {"params": {"level": 1}}, "both set and varied"),
        ({"level": (0, 1)}, {"log": "trials.jsonl"}, "resume from the cache"),
        ({"images.max_pixels": (1, 9)}, {}, "add integer to the range"),
    ],
)
def test_a_search_that_could_find_nothing_is_refused(graph, space, options, message):
    with pytest.raises(UsageError, match=message):
        graph.tune(space, **{"maximize": "scores.density"} | options)


def test_a_damaged_image_is_named_and_no_mean_is_taken_without_it(graph):
    Path("photos/broken.png").write_bytes(b"not an image")
    with pytest.raises(SfumatoError, match=r"broken\.png"):
        graph.tune({"level": (0, 1)}, maximize="scores.density", budget=2)


def test_a_folder_in_the_tuned_graphs_params_is_found_from_anywhere(graph, monkeypatch):
    Path("outer.yaml").write_text(OUTER.replace("budget: 4", "budget: 1, params: {images.path: photos}"))
    outer = sfumato.Graph.load("outer.yaml")
    monkeypatch.chdir("photos")
    assert outer.run(report=False).result("best").values["score"] == 0.5
