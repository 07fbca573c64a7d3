import json
import shutil

import numpy as np
import pytest

import sfumato
from boundary_sets import discs, write_discs
from sfumato.evaluation.curves import Curve


def test_the_benchmarks_own_example(data, cli):
    root = data / "bsds500-bench-example"
    run = cli("evaluate", root / "png", root / "groundTruth", "--thresholds", 5, "--no-nms", "--json")
    found = json.loads(run.stdout)
    summary, images, curve = (
        np.loadtxt(root / f"expected/eval_bdry{part}.txt") for part in ("", "_img", "_thr")
    )
    names = ["threshold", "recall", "precision", "ods", "ois", "ap"]
    assert np.allclose([found[name] for name in names], summary[[0, 1, 2, 3, 6, 7]], rtol=0, atol=0.002)
    for rows, expected in ((found["per_image"], images[:, 1:]), (found["curve"], curve)):
        values = [[row[name] for name in ("threshold", "recall", "precision", "f")] for row in rows]
        assert np.allclose(values, expected, rtol=0, atol=0.002)


def test_a_published_curve_gives_its_published_summary(data):
    root = data / "bsds500-bench-example/gpb-owt-ucm-published"
    curve, summary = Curve(*np.loadtxt(root / "eval_bdry_thr.txt").T[:3]), np.loadtxt(root / "eval_bdry.txt")
    assert np.allclose([*curve.best(), curve.average_precision()], summary[[0, 1, 2, 3, 7]], atol=1e-4)


def test_a_case_worked_by_hand():
    truth, edges = np.zeros((2, 120, 160), bool), np.zeros((120, 160), np.float32)  # The reach is 1.5 pixels.
    truth[0, 20, 10:50] = truth[1, 20, 10:30] = True
    edges[21, 10:50], edges[60, 10:50] = 0.8, 0.4
    scores = sfumato.evaluate_edges([edges], [truth], thresholds=3, nms=False)
    assert (scores.curve.recall.tolist(), scores.curve.precision.tolist()) == ([1, 1, 1], [0.5, 1, 1])
    assert (scores.ods, scores.ois, scores.best.threshold) == (1, 1, 0.5)
    assert scores.summary["tolerance_f_max"] == 1
    assert scores.summary["tolerance_f_min"] == pytest.approx(2 * 21 / 61)
    assert scores.summary["mse"] == pytest.approx((40 * 0.64 + 40 * 0.16 + 30) / edges.size)


def test_a_threshold_scores_the_same_whatever_the_others_and_the_threads(rng):
    pictures, truth = zip(*(discs(rng) for _ in range(3)), strict=True)
    maps = [sfumato.detect(picture, "sobel") for picture in pictures]
    few = sfumato.evaluate_edges(maps, truth, thresholds=7, max_distance=0.03, threads=1)
    many = sfumato.evaluate_edges(maps, truth, thresholds=63, max_distance=0.03, threads=3)
    assert np.array_equal(few.curve, np.array(many.curve)[:, 7::8])


def test_binary_maps_score_the_same_in_any_type(rng):
    truth = discs(rng)[1]
    forms = [truth[0], truth[0].astype(np.uint8), truth[0] * np.uint16(65535), truth[0] * 1.0]
    assert {sfumato.evaluate_edges(form, truth[0]).ods for form in forms} == {1}
    assert sfumato.evaluate_edges(truth[0] * 0.0, truth).ods == 0


@pytest.fixture
def scene(tmp_path, cli):
    write_discs(tmp_path, {"val": 3})
    cli("edges", tmp_path / "images", "-o", tmp_path / "out", "--detector", "sobel")
    return tmp_path


def test_command_python_and_graph_agree(scene, cli):
    shutil.copytree(scene / "out", scene / "same")
    outputs = ["--table", scene / "each.csv", "--plot", scene / "curves.png"]
    run = cli(
        "evaluate", scene / "out", scene / "same", scene / "labels", "--task", "edges", "--json", *outputs
    )
    expected = sfumato.evaluate(scene / "out", scene, task="edges").ods
    assert [one["ods"] for one in json.loads(run.stdout)["compared"]] == [expected] * 2
    assert len((scene / "each.csv").read_text().splitlines()) == 7
    assert sfumato.read_image(scene / "curves.png").min() < 100
    listed = cli("evaluate", *sorted(scene.glob("out/*/*")), scene / "labels", "--task", "edges")
    assert f"ODS {expected:.4f}" in listed.stdout
    settings = {"images": scene / "images", "truth": scene, "out": scene / "run", "detector": "sobel,prewitt"}
    options = [word for name, value in settings.items() for word in ("--set", f"{name}={value}")]
    assert cli("run", "score-detectors", *options, "--report", scene / "report.html").exit_code == 0
    row = (scene / "run/scores.csv").read_text().splitlines()[1].split(",")
    assert float(row[2]) == sfumato.evaluate_detector("sobel", scene, "val").ods
    assert (scene / "run/curves.png").exists()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.unlink(), "no prediction has this stem"),
        (lambda path: shutil.copy(path, path.with_stem("extra")), "extra.png: no truth"),
        (lambda path: path.write_bytes(path.read_bytes()[:200]), "val1.png: truncated"),
        (
            lambda path: sfumato.write_image(path, sfumato.read_image(path).T),
            "val1.png: the edge map is 48x64",
        ),
        (
            lambda path: sfumato.write_image(path, 255 - sfumato.read_image(path)),
            "val1.png: the map looks inverted",
        ),
    ],
)
def test_nothing_is_scored_silently(scene, cli, spoil, message):
    spoil(scene / "out/val/val1.png")
    run = cli("evaluate", scene / "out", scene / "labels", "--task", "edges")
    assert (run.exit_code, run.stdout) == (1, "")
    assert message in run.stderr


def test_dark_edges_can_be_scored(rng):
    picture, truth = discs(rng)
    edges = sfumato.detect(picture, "sobel", dtype="uint8")
    assert (
        sfumato.evaluate_edges(255 - edges, truth, polarity="dark").summary
        == sfumato.evaluate_edges(edges, truth).summary
    )


@pytest.mark.parametrize("level", [0.6, 1])
def test_a_map_that_is_bright_all_over_is_refused(level, rng):
    _, truth = discs(rng)
    with pytest.raises(sfumato.InputError, match="all white"):
        sfumato.evaluate_edges(np.full(np.shape(truth)[-2:], level, np.float32), truth)


def test_an_inverted_map_is_refused_even_if_its_edges_miss_the_truth(rng):
    picture, truth = discs(rng)
    with pytest.raises(sfumato.InputError, match="looks inverted"):
        sfumato.evaluate_edges(1 - np.roll(sfumato.detect(picture, "sobel"), 9, 1), truth)


def test_a_faint_map_that_was_taken_from_its_own_maximum_looks_inverted(rng):
    picture, truth = discs(rng)
    edges = sfumato.detect(picture, "sobel") / 3
    with pytest.raises(sfumato.InputError, match="looks inverted"):
        sfumato.evaluate_edges(edges.max() - edges, truth)


def test_8_bit_values_in_16_bit_maps_need_their_range(rng):
    picture, truth = discs(rng)
    edges = sfumato.detect(picture, "sobel", dtype="uint8")
    with pytest.raises(sfumato.InputError, match=r"outside 0\.\.1.*--value-range"):
        sfumato.evaluate_edges(edges.astype(np.float32), truth)
    with pytest.raises(sfumato.InputError, match="--value-range 0 255"):
        sfumato.evaluate_edges(edges.astype(np.uint16), truth)
    ranged = sfumato.evaluate_edges(edges.astype(np.uint16), truth, value_range=(0, 255))
    assert ranged.ods == pytest.approx(sfumato.evaluate_edges(edges, truth).ods, abs=0.005)
    one_is_faint = sfumato.evaluate_edges([edges * np.uint16(257), edges.astype(np.uint16)], [truth] * 2)
    assert one_is_faint.images["f"] == pytest.approx([ranged.ods, 0], abs=0.005)


def test_blank_truth_is_scored_only_among_others(rng):
    truth = discs(rng)[1][0]
    with pytest.raises(sfumato.InputError, match="blank"):
        sfumato.evaluate_edges(truth, truth * 0)
    assert sfumato.evaluate_edges([truth] * 2, [truth, truth * 0]).ods == pytest.approx(2 / 3)


def test_agreement_takes_one_person_and_refuses_another_size(rng):
    truth = discs(rng)[1]
    assert sfumato.edge_agreement(truth[0], truth[0]).pratt.tolist() == [1]
    with pytest.raises(sfumato.InputError, match="shape"):
        sfumato.edge_agreement(np.ones((900, 900), bool), truth)


def test_wrong_usage(scene, cli):
    for options, message in {
        (): "--task",
        ("--task", "edges", "--thresholds", 0): "thresholds",
    }.items():
        run = cli("evaluate", scene / "out", scene / "labels", *options)
        assert (run.exit_code, message in run.stderr) == (2, True)
