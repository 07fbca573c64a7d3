import numpy as np
import PIL.Image
import pytest
from scipy import stats

import sfumato
from sfumato_plugins.steps.significance import corrected_t, z_score


def test_z_for_the_papers_fuzzy_prewitt_against_rgb():
    unit = stats.zscore(np.arange(30), ddof=1)
    assert z_score(0.6775 + 0.0151 * unit, 0.6687 + 0.0141 * unit) == pytest.approx(2.33, abs=0.005)


def test_the_corrected_t_is_students_with_a_wider_variance(rng):
    differences = rng.normal(0.01, 0.02, 15)
    widening = np.sqrt(1 + 15 / 4)
    assert corrected_t(differences, 5) == pytest.approx(
        stats.ttest_1samp(differences, 0).statistic / widening
    )
    assert corrected_t(np.zeros(15), 5) is None


def test_folds_are_paired_by_run_and_number(tmp_path):
    scores = {"rgb": [0.5, 0.7, 0.6, 0.8], "sobel": [0.6, 0.9, 0.7, 1.0]}
    rows = [
        {"model": "m", "input": name, "run": n // 2, "fold": n % 2, "accuracy": score}
        for name, values in scores.items()
        for n, score in enumerate(values)
    ]
    step = sfumato.default_engine().create("step", "significance")
    (row,) = step.run(sfumato.Table(rows[:4] + rows[:3:-1]), folder=tmp_path).table
    # Runs score 0.6, 0.7 and 0.75, 0.85. Folds differ by 0.1, 0.2, 0.1 and 0.2.
    z, t = 0.15 / np.sqrt(0.005), 0.15 / np.sqrt(0.01 / 3 * 1.25)
    assert [row[key] for key in ("difference", "z", "t", "p_t")] == pytest.approx(
        [0.15, z, t, stats.t.sf(t, 3)]
    )


def test_the_recipe_runs_and_a_larger_study_reuses_its_fits(tmp_path, rng):
    for label, colour in [("red", (150, 0, 0)), ("blue", (0, 0, 150))]:
        (tmp_path / "data" / label).mkdir(parents=True)
        for number in range(8):
            noise = rng.integers(0, 99, (20, 30, 3), np.uint8)
            PIL.Image.fromarray(noise + np.uint8(colour)).save(tmp_path / "data" / label / f"{number}.png")
    graph = sfumato.Graph.load("edge-study")
    params = {"data": tmp_path / "data", "out": tmp_path / "out", "folds": 2, "training": {"epochs": 15}}
    options = {"cache": tmp_path / "cache", "report": False}
    assert graph.run(params | {"input": ["rgb"]}, only="fits", **options).ok
    run = graph.run(params | {"input": ["rgb", "fuzzy-sobel"]}, **options)
    assert run.failures == []
    assert [row["computed"] for row in run.steps if row["step"] == "fits"] == [2]
    assert run.table("fits")["images"] == [8] * 4
    colour, edges = run.table("summary")
    assert (colour["input"], colour["n"], colour["mean"], colour["auc"]) == ("rgb", 2, 1, 1)
    assert run.table("tests")["difference"] == [pytest.approx(edges["mean"] - 1)]
    assert sorted(path.name for path in (tmp_path / "out").glob("[!.]*")) == [
        "fits.csv",
        "summary.csv",
        "tests.csv",
    ]


def test_the_papers_size_is_a_valid_graph(tmp_path):
    sfumato.Graph.load("edge-study").check({"data": tmp_path, "preset": "paper"})
    with pytest.raises(sfumato.UsageError, match="did you mean 'fuzzy-sobel'"):
        sfumato.Graph.load("edge-study").check({"data": tmp_path, "input": "fuzy-sobel"})
