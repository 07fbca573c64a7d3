"""We replace only what we wrote, never what we read, and our own output is not taken for input."""

import json
import os
import shutil
from pathlib import Path, PurePosixPath, PureWindowsPath
from types import SimpleNamespace

import numpy as np
import pytest

import sfumato
from sfumato.files import distinguishing_parts
from sfumato.ownership import LEDGER, Ledger, claim, record

GRAPH = """
steps:
  images: {use: read-images, with: {path: photos}}
  edges: {use: sobel, from: images}
  save: {use: write-images, from: edges, with: {path: photos/best}}
"""


def names(*inputs):
    return [file.relative for file in sfumato.Images.find(inputs).files]


def snapshot():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture
def classes(shop):
    for number, name in enumerate(["cats/a.png", "cats/b.png", "dogs/c.png"]):
        shop.photo(f"pets/{name}", number)
    return ["cats/a.png", "cats/b.png", "dogs/c.png"]


@pytest.mark.parametrize(
    "command", [("edges", "photos", "-o", "photos/best"), ("run", "g.yaml", "--no-report")]
)
def test_originals_are_replaced_only_when_asked_and_a_rerun_needs_no_asking(shop, cli, command):
    shop.photo("photos/best/7.png", 20)
    Path("g.yaml").write_text(GRAPH)
    before = snapshot()
    refused = cli(*command)
    assert refused.exit_code == 2
    assert "7.png" in refused.stderr
    assert "--overwrite" in refused.stderr
    assert snapshot() == before
    assert cli(*command, "--overwrite").exit_code == 0
    assert Path("photos/best/7.png").read_bytes() != before[Path("photos/best/7.png")]
    assert [cli(*command).exit_code for _ in range(2)] == [0, 0]


def test_predict_keeps_the_true_masks(shop, cli):
    pytest.importorskip("onnxruntime")
    sfumato.export_detector("sobel", "m.onnx")
    shutil.copytree("photos", "masks")
    before = snapshot()
    assert "--overwrite" in cli("predict", "m.onnx", "photos", "-o", "masks").stderr
    assert snapshot() == before
    assert cli("predict", "m.onnx", "photos", "-o", "masks", "--overwrite").exit_code == 0


@pytest.mark.parametrize("output", ["in", "in/../in/a.png", "linked"])
def test_an_input_is_never_replaced(shop, cli, output):
    shop.photo("in/a.png", 1)
    Path("linked").mkdir()
    os.link("in/a.png", "linked/a.png")
    before = snapshot()
    assert "would replace the input" in cli("edges", "in", "-o", output, "--overwrite").stderr
    assert snapshot() == before


def test_nor_is_one_that_we_wrote(shop, cli):
    cli("edges", "photos", "-o", "maps")
    assert "would replace the input" in cli("edges", "maps", "-o", "maps", "--overwrite").stderr


def test_an_output_that_was_corrected_by_hand_is_the_users(shop, cli):
    cli("edges", "photos", "-o", "maps")
    shop.photo("maps/3.png", 5)
    assert "maps/3.png would be replaced" in cli("edges", "photos", "-o", "maps").stderr


@pytest.mark.parametrize("suffix", ["png", "tif", "jpg", "webp", "bmp", "pgm"])
def test_a_copy_of_our_output_is_still_ours(classes, cli, rng, suffix):
    sfumato.write_image("pets/cats/a.png", rng.integers(0, 256, (400, 400), np.uint8))
    cli("edges", "pets", "-o", "pets/edges", "--format", suffix)
    shutil.copytree("pets", "copy", copy_function=shutil.copyfile)
    for path in Path("copy").rglob(f"*.{suffix}"):
        os.utime(path, (0, 0))
    assert names("copy") == classes
    assert cli("edges", "copy", "-o", "copy/edges", "--format", suffix).exit_code == 0


@pytest.mark.parametrize(
    ("source", "output"),
    [("pets", "pets/edges"), ("photos", "pets/x/y"), ("pets/cats/a.png", "pets/cats/a-edges.png")],
)
def test_our_output_is_not_an_input(classes, cli, source, output):
    assert cli("edges", source, "-o", output).exit_code == 0
    assert names("pets") == names("pets/**/*.png") == classes
    assert names(output)


def test_our_output_is_no_class(classes, cli):
    from sfumato.datasets import scan_classes

    cli("edges", "pets", "-o", "pets/edges")
    assert scan_classes(Path("pets")).labels == ["cats", "dogs"]


def test_a_folder_of_nothing_but_results_can_be_read(classes, cli):
    for name in ("cats", "dogs"):
        cli("edges", f"pets/{name}", "-o", f"maps/{name}")
    assert names("maps") == classes
    cli("edges", "maps", "-o", "maps/again")
    assert names("maps") == classes


def test_writing_beside_the_inputs_can_be_repeated(shop, cli):
    shop.photo("in/a.jpg", 1)
    for _ in range(2):
        written = json.loads(cli("edges", "in", "-o", "in", "--json").stdout)["written"]
        assert [one["output"] for one in written] == ["in/a.png"]


def test_a_shells_star_may_list_the_output_folder(shop, cli):
    for _ in range(2):
        result = cli("edges", *sorted(Path("photos").iterdir()), "-o", "photos/edges", "--json")
        assert (result.exit_code, len(json.loads(result.stdout)["written"])) == (0, 8)


def test_a_folder_that_an_earlier_version_marked_is_passed_over(classes, shop):
    shop.photo("pets/out/a.png", 1)
    Path("pets/out/.sfumato-output-1").write_text("out")
    assert (names("pets"), names("pets/out")) == (classes, ["a.png"])


def test_what_is_left_from_an_earlier_run_is_named_and_kept(classes, cli):
    assert "earlier" not in cli("edges", "pets", "-o", "maps").stderr
    shutil.rmtree("pets/dogs")
    assert "1 file left from an earlier run: maps/dogs/c.png" in cli("edges", "pets", "-o", "maps").stderr
    result = cli("edges", "pets", "-o", "maps", "--format", "tif", "--json")
    assert json.loads(result.stdout)["leftovers"] == [f"maps/{name}" for name in classes]
    assert Path("maps/dogs/c.png").exists()


def test_the_old_map_of_an_input_that_now_fails_is_left_over(shop):
    graph = shop.graph()
    graph.add("save", "write-images", "images", path="out")
    assert graph.run().leftovers == graph.run().leftovers == []
    Path("photos/2.png").write_bytes(Path("photos/2.png").read_bytes()[:60])
    assert graph.run().leftovers == [str(Path("out/2.png").absolute())]


def test_so_are_the_files_of_other_points_of_a_sweep(shop):
    graph = shop.graph(sweep={"sigma": [1, 2]})
    graph.add("save", "write-images", graph.add("b", "blur", "images", sigma="${sigma}"), path="out/${sigma}")
    graph.add("table", "write-table", graph.add("scores", "metrics", "b"), path="out/s${sigma}.csv")
    assert graph.run().leftovers == []
    left = [Path(path).relative_to(Path.cwd()).as_posix() for path in graph.run({"sigma": [2]}).leftovers]
    assert left == [*(f"out/1/{k}.png" for k in range(8)), "out/s1.csv"]


def test_on_windows_globs_reach_us_as_they_were_typed(classes, monkeypatch):
    from sfumato.cli import main

    with monkeypatch.context() as patch:
        patch.setattr("click.core.os", SimpleNamespace(**vars(os) | {"name": "nt"}))
        patch.setattr("sys.argv", ["sfumato", "edges", "pets/*/*.png", "-o", "maps"])
        main(standalone_mode=False)
    assert names("maps") == classes


class Slow(sfumato.Step):
    provides = ("sigma",)

    def run(self) -> sfumato.Result:
        Path("ran").touch()
        return sfumato.Result(values={"sigma": 1})


def test_a_writer_is_refused_before_the_steps_that_it_waits_for(shop):
    shop.photo("out/1.png", 1)
    graph = shop.graph()
    graph.add("fit", Slow)
    graph.add("save", "write-images", graph.add("blur", "blur", "images", sigma="${fit.sigma}"), path="out")
    with pytest.raises(sfumato.UsageError, match="--overwrite"):
        graph.run()
    assert not Path("ran").exists()
    assert graph.run(overwrite=True).ok


def test_a_lost_ledger_needs_overwrite_once(shop):
    graph = shop.graph()
    graph.add("save", "write-images", "images", path="out")
    graph.run()
    Path("out", LEDGER).unlink()
    assert graph.run(overwrite=True).ok
    assert graph.run().ok


def test_a_users_page_is_not_replaced_by_a_report(shop, cli):
    Path("g.yaml").write_text(GRAPH)
    Path("g.report.html").write_text("mine")
    assert "--overwrite" in cli("run", "g.yaml").stderr
    assert Path("g.report.html").read_text() == "mine"


@pytest.mark.parametrize(
    "command",
    [
        "export g.yaml -o model.onnx",
        "export model.onnx -o model.onnx",
        "export onnx --set path=model.onnx -o model.onnx",
        "tune g.yaml --vary blur.sigma=1:2 --maximize scores.mean --trials rows.csv --overwrite",
        "fuzzy eval fuzzy-sobel rows.csv -o ./rows.csv",
        "fuzzy convert rules.yaml -o ./rules.yaml",
        "evaluate photos truth --task edges --plot truth/0.png",
    ],
)
def test_no_command_replaces_what_it_reads(shop, cli, command):
    pytest.importorskip("onnxruntime")
    pytest.importorskip("matplotlib")
    sfumato.export_detector("sobel", "model.onnx")
    sfumato.FuzzySystem.load("fuzzy-sobel").save("rules.yaml")
    shutil.copytree("photos", "truth")
    Path("rows.csv").write_text("a\n1\n")
    Path("g.yaml").write_text(
        "steps:\n  images: {use: read-images, with: {path: photos}}\n  blur: {use: blur, from: images}\n"
        "  edges: {use: model.onnx, from: blur}\n  scores: {use: metrics, from: edges}\n"
        "  rows: {use: read-table, with: {path: rows.csv}}\n"
    )
    before = snapshot()
    result = cli(*command.split())
    assert (result.exit_code, "would replace" in result.stderr) == (2, True)
    assert snapshot() == before


def test_nor_does_a_graph_replace_what_the_graph_that_it_tunes_reads(shop):
    Path("rows.csv").write_text("a\n1\n")
    Path("inner.yaml").write_text("steps: {rows: {use: read-table, with: {path: rows.csv}}}")
    graph = sfumato.Graph()
    graph.add("best", "tune", graph="inner.yaml", vary={"x": [0, 1]}, maximize="rows.a", path="rows.csv")
    with pytest.raises(sfumato.UsageError, match="would replace the input"):
        graph.run()


def test_the_ledger_agrees_with_a_model_of_who_wrote_what(tmp_path):
    rng, ours = np.random.default_rng(0), {}
    paths = [tmp_path / name for name in ["a", "b c", "é\n1 2 3 4 5 a", "1 2"]]
    for step in range(600):
        path, by_us = paths[rng.integers(4)], rng.random() < 0.7
        path.write_bytes(step.to_bytes(4))
        os.utime(path, ns=(step, step))
        if by_us:
            record(path)
        if step % 50 == 0:
            with (tmp_path / LEDGER).open("ab") as ledger:
                ledger.write(b"\n4 1 2 0")  # As a kill leaves it.
        ours[path] = by_us
        assert set(claim(paths, overwrite=True)) == {str(one) for one in ours if not ours[one]}
    assert (tmp_path / LEDGER).read_bytes().count(b"\n") < 130
    assert set(Ledger(tmp_path)) <= {path.name for path in paths}


@pytest.mark.parametrize(
    ("kind", "paths", "expected"),
    [
        (PureWindowsPath, ["C:/x/in", "D:/x/in", "//nas/share/in"], ["C/x/in", "D/x/in", "nas/share/in"]),
        (PureWindowsPath, ["C:/x/a", "c:/X/b/c"], ["a", "b/c"]),
        (PurePosixPath, ["/x/a/b", "/x/a"], ["b", "."]),
    ],
)
def test_folders_are_told_apart_even_on_two_drives(kind, paths, expected):
    assert [path.as_posix() for path in distinguishing_parts(list(map(kind, paths)))] == expected


def test_a_graph_keeps_a_users_table_in_its_output_folder(shop):
    graph = shop.graph()
    graph.add("table", "write-table", graph.add("measures", "metrics", "images"), path="results/summary.csv")
    (table := Path("results/summary.csv")).parent.mkdir()
    table.write_text("mine")
    with pytest.raises(sfumato.UsageError, match="--overwrite"):
        graph.run()
    assert graph.run(publish=False).ok
    assert table.read_text() == "mine"
    assert graph.run(overwrite=True).ok
    assert graph.run().ok
    assert table.read_text().startswith("file,")
