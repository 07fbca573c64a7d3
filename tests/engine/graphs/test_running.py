import csv
import json
import re
from pathlib import Path

import numpy as np
import pytest

import sfumato
from studies import Fit, Shift

EDGES = """
version: 1
params: {photos: ../photos, out: edges}
steps:
  images: {use: read-images, with: {path: "${photos}"}}
  edges: {use: fuzzy-sobel, from: images}
  save: {use: write-images, from: edges, with: {path: "${out}"}}
  measures: {use: metrics, from: edges}
"""


@pytest.fixture
def edges(shop, rng):
    sfumato.write_image("photos/noise.jpg", rng.integers(0, 256, (40, 50, 3), np.uint8))
    Path("study").mkdir()
    Path("study/g.yaml").write_text(EDGES)


def test_a_graph_writes_what_sfumato_edges_does(shop, edges, cli):
    assert cli("run", "study/g.yaml").exit_code == 0
    assert cli("edges", "photos", "-o", "direct", "--detector", "fuzzy-sobel").exit_code == 0
    assert shop.contents("study/edges") == shop.contents("direct")


def test_set_takes_paths_from_the_current_folder_and_parameters_of_steps(shop, edges, cli):
    assert cli("run", "study/g.yaml", "--set", "out=007", "--set", "edges.range=0.5").exit_code == 0
    expected = sfumato.detect(sfumato.read_image("photos/noise.jpg"), "fuzzy-sobel", dtype="uint8", range=0.5)
    np.testing.assert_array_equal(sfumato.read_image("007/noise.png"), expected)
    assert "did you mean 'out'" in cli("run", "study/g.yaml", "--set", "outs=x").stderr


def test_a_dry_run_tells_what_is_cached(shop, edges, cli):
    def foreseen():
        steps = json.loads(cli("run", "study/g.yaml", "--dry-run", "--json").stdout)["steps"]
        return {row["step"]: (row["state"], row["computed"]) for row in steps}

    assert foreseen()["save"] == ("to run", 9)
    assert [path.name for path in Path("study").iterdir()] == ["g.yaml"]
    cli("run", "study/g.yaml")
    assert foreseen()["edges"] == foreseen()["save"] == ("cached", 0)
    Path("study/edges/3.png").unlink()
    assert foreseen()["edges"] == foreseen()["save"] == ("to run", 1)


def test_a_sweep_shares_upstream_work_and_fills_one_table(shop):
    graph = shop.graph(sweep={"by": [10, 20], "level": [0.05, 0.1]})
    binary = graph.add(
        "binary", "threshold", graph.add("shift", Shift, "images", by="${by}"), level="${level}"
    )
    graph.add("table", "write-table", graph.add("scores", "metrics", binary), path="all.csv")
    graph.add("means", "summarise", "scores", by=["by", "level"], columns="density")
    run = graph.run()
    assert shop.log() == ["shift 10"] * 8 + ["shift 20"] * 8
    rows = list(csv.DictReader(Path("all.csv").read_text().splitlines()))
    assert (len(rows), list(rows[0])[:3]) == (32, ["by", "level", "file"])
    # Above 12.75 are five of 10..17; above 25.5, two of 20..27.
    assert run.table("means")["density"] == [5 / 8, 0, 1, 2 / 8]
    assert run.table("scores", by=20, level=0.1)["density"] == [0] * 6 + [1] * 2


def test_whole_steps_are_swept_cached_and_resumed_one_by_one(shop):
    graph = shop.graph(params={"runs": 3}, sweep={"seed": {"count": "${runs}"}})
    graph.add("fit", Fit, "images", seed="${seed}")
    graph.add("scores", "metrics", graph.add("binary", "threshold", "images", level="${fit.level}"))
    graph.add("means", "summarise", "scores", by="seed", columns="density")
    Path("fail-1").touch()
    run = graph.run()
    assert [str(failure) for failure in run.failures] == ["step fit[seed=1]: RuntimeError: diverged"]
    assert run.table("means")["seed"] == [0, 2]
    with pytest.raises(sfumato.SfumatoError, match="diverged"):
        run.result("fit", seed=1)
    shop.log()
    run = graph.run({"runs": 4})
    assert shop.log() == ["fit 1", "fit 3"]
    assert run.table("means")["density"] == [4 / 8, 3 / 8, 2 / 8, 1 / 8]
    assert run.result("fit", seed=2).values["level"] == pytest.approx(5.5 / 255)


def test_exclusive_steps_do_not_overlap(shop):
    graph = shop.graph(sweep={"seed": [0, 1]})
    graph.add("fit", Fit, "images", seed="${seed}", seconds=0.05)
    run = graph.run(threads=4)
    first, second = (run.result("fit", seed=seed).tables["timing"].rows[0] for seed in (0, 1))
    assert first["end"] <= second["start"]


def test_presets_and_axes_of_mappings(shop):
    cases = [{"name": "low", "with": {"by": 1}}, {"name": "high", "with": {"by": 9}}]
    graph = sfumato.Graph(
        {
            "images": {"use": "read-images", "with": {"path": "photos/${file}.png"}},
            "shift": {"use": Shift, "from": "images", "with": "${case.with}"},
            "scores": {"use": "metrics", "from": "shift"},
        },
        params={"file": None},
        presets={"quick": {"file": 0}, "full": {"file": 7}},
        sweep={"case": cases},
    )
    assert np.round(np.multiply(graph.run().table("scores")["mean"], 255)).tolist() == [1, 9]
    table = graph.run({"preset": "full"}).table("scores")
    assert (table["case"], table["file"]) == (["low", "high"], ["7.png"] * 2)


def test_folders_are_joined_by_stem(shop):
    for level in range(1, 8):
        shop.photo(f"truth/{level}.bmp", 2 * level)
    graph = shop.graph()
    graph.add("scores", "metrics", "images", graph.add("truth", "read-images", path="truth"))
    run = graph.run()
    np.testing.assert_allclose(run.table("scores")["mae"], np.arange(1, 8) / 255, rtol=1e-5)
    assert [(Path(f.input).name, "no image named 0.*" in f.cause) for f in run.failures] == [("0.png", True)]


def test_a_bad_image_is_named_once_and_costs_only_itself(shop):
    Path("photos/cut.png").write_bytes(Path("photos/1.png").read_bytes()[:-25])
    graph = shop.graph(sweep={"by": [1, 2]})
    graph.add("save", "write-images", graph.add("shift", Shift, "images", by="${by}"), path="out/${by}")
    graph.add("fit", Fit, "images")
    for _ in range(2):
        run = graph.run()
        assert [Path(failure.input).name for failure in run.failures] == ["cut.png"]
        assert len(run.written("save")) == 16
        assert run.result("fit").values["level"] == 3.5 / 255
    assert shop.log().count("fit 0") == 1


def test_no_output_lands_on_an_input_or_another_output(shop):
    before = shop.contents("photos")
    for use, path in [("write-images", "photos"), ("contact-sheet", "photos/1.png")]:
        graph = shop.graph()
        graph.add("save", use, "images", path=path)
        with pytest.raises(sfumato.UsageError, match="would replace the input"):
            graph.run()
    graph = shop.graph()
    graph.add("one", "write-images", "images", path="out")
    graph.add("two", "write-images", graph.add("grey", "grey", "images"), path="out")
    with pytest.raises(sfumato.UsageError, match="would both write"):
        graph.run()
    assert shop.contents("photos") == before


def test_outputs_inside_the_input_folder_are_not_read_again(shop):
    graph = shop.graph()
    graph.add("save", "write-images", "images", path="photos/copies")
    assert [len(graph.run().written("save")) for _ in range(2)] == [8, 8]


def test_a_step_cannot_change_an_image_that_others_share(shop):
    class Careless(sfumato.ImageStep):
        def apply(self, image):
            image += 1
            return image

    graph = shop.graph()
    graph.add("changed", "metrics", graph.add("careless", Careless, "images"))
    graph.add("scores", "metrics", "images")
    run = graph.run()
    assert "read-only" in run.failures[0].cause
    assert run.table("scores")["mean"][0] == 0


def test_a_rule_file_is_a_detector_on_images_and_infers_on_tables(shop, edges, cli):
    Path("rules.yaml").write_text(cli("plugins", "show", "fuzzy-sobel-rules").stdout)
    fan = sfumato.FuzzySystem.define(
        inputs={"heat": {"terms": {"cool": "ramp(30, 10)", "warm": "ramp(10, 30)"}}},
        outputs={"fan": {"range": [0, 100], "terms": {"off": 0, "full": 100}}},
        rules=["if heat is cool then fan is off", "if heat is warm then fan is full"],
    )
    fan.save("fan.yaml")
    Path("rooms.csv").write_text("Rooms\n\nroom;Heat\nhall;25\nloft;12,5\n")
    graph = shop.graph()
    graph.add("edges", "rules.yaml", "images", range=0.5)
    graph.add("fans", "fan.yaml", graph.add("rooms", "read-table", path="rooms.csv"))
    graph.add("same", fan, "rooms")
    run = graph.run()
    assert run.table("fans")["fan"] == run.table("same")["fan"] == [75, 12.5]
    expected = sfumato.detect(sfumato.read_image("photos/noise.jpg"), "fuzzy-sobel", range=0.5)
    np.testing.assert_array_equal(run.images("edges")[-1], expected)


def test_a_recipe_runs_in_the_current_folder(shop, cli):
    result = cli("run", "compare-detectors", "--set", "images=photos", "--set", "detector=sobel,roberts")
    assert result.exit_code == 0
    assert sorted(path.name for path in Path("compare-detectors").glob("[!.]*")) == [
        "roberts",
        "sheet.png",
        "sobel",
        "summary.csv",
    ]
    assert "did you mean 'compare-detectors'" in cli("run", "compare-detector").stderr


def test_the_manuals_own_steps_work(shop):
    page, names = Path(__file__).parents[3] / "docs/steps.md", {"__name__": "__main__"}
    for code in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL):
        exec(code, names)
    graph = shop.graph()
    graph.add("bright", names["Brightness"], graph.add("inverted", names["Negative"], "images"))
    graph.add("darkest", names["Darkest"], "images", path="darkest.csv")
    run = graph.run()
    assert run.table("bright")["brightness"][0] == 1
    assert run.table("darkest")["file"] == ["0.png", "1.png", "2.png"]
