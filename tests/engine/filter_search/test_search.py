import csv
import dataclasses
import json
import logging
import re
import shutil
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import msgspec
import numpy as np
import pytest

import sfumato
from sfumato.datasets.splitting import Holdout, assign_splits

SMALL = {"trials": 16, "most_filters": 6, "layers": 2, "trial_images": 150, "budget": 400, "progress": False}


def course(found):
    return [(trial.x, trial.value, trial.details, trial.repeats) for trial in found.trials]


@pytest.fixture(scope="module")
def found(people, tmp_path_factory):
    return sfumato.search(people, output=tmp_path_factory.mktemp("found") / "m.onnx", workers=1, **SMALL)


def test_the_winner_is_the_best_whole_trial_and_learns_from_all_but_the_test(found):
    assert [found.images[split] for split in ("train", "validation", "test")] == [15, 3, 12]
    assert found.model.learner.preprocessing.shape == (12, 12, 1)
    train, test = ({pair.digest for pair in found.model.dataset.part(split)} for split in ("train", "test"))
    assert (len(train), train & test) == (18, set())
    assert Counter(found.test_table["class"]) == {"ann": 4, "<b>bo": 4, "cy": 4}
    states = Counter(found.table["state"])
    assert states["stopped"] > 0 < states["repeated"]
    assert states["trained"] + states["stopped"] == len({str(f) for f in found.table["filters"]})
    assert found.winner.value == min(row["value"] for row in found.table if row["state"] == "trained")
    assert found.summary["parameters"] == found.model.network.keras.count_params()


def test_a_killed_search_goes_on_to_the_same_end_with_other_workers(found, people, tmp_path):
    lines = found.log.read_bytes().splitlines(keepends=True)
    (tmp_path / found.log.name).write_bytes(b"".join(lines[:7]) + lines[7][:30])
    again = sfumato.search(people, output=tmp_path / "m.onnx", workers=3, **SMALL)
    assert again.resumed == 6
    assert course(again) == course(found)
    assert again.model.answers("test") == found.model.answers("test")


def test_a_reused_folder_keeps_the_users_files_and_names_earlier_results(found, people, tmp_path):
    (tmp_path / "m.test.csv").write_text("mine")
    with pytest.raises(sfumato.UsageError, match=r"m\.test\.csv would be replaced.*--overwrite"):
        sfumato.search(people, output=tmp_path / "m.onnx", **SMALL)
    options = SMALL | {"trials": 2, "budget": 40, "output": tmp_path}
    first, second = (sfumato.search(people, seed=seed, **options) for seed in (0, 1))
    assert (first.leftovers, second.leftovers) == ([], [str(first.output), str(first.files["test_images"])])


def test_the_trials_of_other_code_are_done_again(found, people, tmp_path):
    header, *trials = found.log.read_text().splitlines(keepends=True)
    edited = json.loads(header)
    edited["search"]["code"] = "other"
    (tmp_path / found.log.name).write_text("".join([json.dumps(edited), "\n", *trials]))
    assert sfumato.search(people, output=tmp_path / "m.onnx", **SMALL).resumed == 0


def test_the_winner_shows_progress_and_resumes_with_its_output_inside_the_data(
    people, tmp_path, monkeypatch, capsys
):
    data, shown = shutil.copytree(people, tmp_path / "data"), []

    @contextmanager
    def bar(wanted, title, total, unit):
        def show(done):
            if wanted and title == "winner":
                shown.append((done, total))
                if len(shown) == 3:
                    raise KeyboardInterrupt

        yield show

    monkeypatch.setattr("sfumato.filter_search.search.progress_bar", bar)
    options = SMALL | {"trials": 2, "budget": 72, "progress": True, "output": data / "out" / "first"}
    with pytest.raises(KeyboardInterrupt):
        sfumato.search(data, **options)
    assert sfumato.search(data, **options).model.labels == ["<b>bo", "ann", "cy"]
    assert shown == [(18 * epoch, 72) for epoch in (1, 2, 3, 3, 4)]
    assert "2 of 2 trials were there already" in capsys.readouterr().err


def test_the_report_says_how_many_images_judged(found, tmp_path, monkeypatch):
    monkeypatch.setattr("sfumato.filter_search.outcome.MOST_JUDGES", 2)
    monkeypatch.setattr("sfumato.pages.writing.drawn", lambda plots: [])
    assert "judged on 2 of 3 others" in found.report(tmp_path / "page.html").read_text()


@pytest.mark.parametrize(("worst", "scale"), [(0.06, "linear"), (0.6, "log")])
def test_convergence_has_a_log_axis_only_for_a_wide_range(found, worst, scale):
    axes = pytest.importorskip("matplotlib.figure").Figure().subplots()
    trials = [msgspec.structs.replace(t, value=0.045 if t is found.winner else worst) for t in found.trials]
    dataclasses.replace(found, trials=trials).plots["convergence"](axes)
    assert axes.get_yscale() == scale


def test_quantizing_finds_the_same_test_images(found, people, tmp_path):
    change = sfumato.quantize(found.output, people, tmp_path / "small.onnx", progress=False)
    assert (change.scored_on, change.images, change.accuracy_before) == ("held-out", 12, found.test_accuracy)


def test_trials_run_on_dask(found, people):
    distributed = pytest.importorskip("distributed")
    options = {
        "host": "127.0.0.1",
        "protocol": "tcp",
        "dashboard_address": None,
        "silence_logs": logging.ERROR,
    }
    with distributed.LocalCluster(n_workers=2, processes=False, **options) as cluster:
        assert course(sfumato.search(people, workers=cluster.scheduler_address, **SMALL)) == course(found)


def test_other_test_images_change_no_choice(people, tmp_path):
    def search(test_of):
        for person in test_of:
            shutil.copytree(people / person, tmp_path / "train" / person, dirs_exist_ok=True)
            (tmp_path / "test" / person).mkdir(parents=True, exist_ok=True)
            (tmp_path / "train" / person / "0.pgm").unlink()
            shutil.copy(people / test_of[person] / "0.pgm", tmp_path / "test" / person)
        return sfumato.search(tmp_path, **SMALL)

    right, swapped = search({"ann": "ann", "cy": "cy"}), search({"ann": "cy", "cy": "ann"})
    assert course(right) == course(swapped)
    assert (right.test_accuracy, swapped.test_accuracy) == (1, 0)


def test_the_command_needs_no_output_and_its_file_scores_as_reported(people, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = "--trials 8 --layers 2 --experiment 7 --max-kb 20 --max-ms 50 --set trial_images=150 --json"
    printed = json.loads(cli("search", people, *options.split(), "--set", "budget=20").stdout)
    assert 16_000 < Path(printed["output"]).stat().st_size <= 20_000
    assert printed["failed"] == 0
    with Path(printed["test_images"]).open() as file:
        rows = list(csv.DictReader(file))
    said = sfumato.Predictor(printed["output"]).predict([row["file"] for row in rows]).labels
    assert np.mean(np.array(said) == [row["class"] for row in rows]) == printed["test_accuracy"]
    assert len(sfumato.FuzzySystem.load(printed["controller"]).outputs) == 2
    page = Path(printed["report"]).read_text()
    assert 'alt="convergence"' in page
    assert 'alt="accuracy against size"' in page
    assert "<b>" not in page


def test_the_size_of_the_narrowest_layers_is_not_underestimated(people, tmp_path):
    """Layers of one filter take more nodes than others."""
    options = SMALL | {"trials": 1, "layers": 6, "most_filters": 1, "trial_images": 20, "budget": 20}
    size = sfumato.search(people, output=tmp_path, **options).measured["kilobytes"]
    with pytest.raises(sfumato.UsageError, match="even with one filter") as caught:
        sfumato.search(people, output=tmp_path, max_kb=size - 0.001, **options)
    assert int(re.search(r"needs (\d+) kB", str(caught.value))[1]) < size + 2


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--experiment 17", "experiment"),
        ("--optimizer fgas", "fgsa"),
        ("--model compact", "no filter counts"),
        ("--set filters=3,4", "what the search finds"),
        ("--set optimizer.agnets=3", "agents"),
        ("--set trails=3", "'trials'"),
        ("--validation 0", "validation"),
        ("--max-kb 1", "even with one filter"),
        ("--max-ms 0.00001", "even with one filter"),
    ],
)
def test_wrong_usage_is_named_before_any_trial(people, cli, tmp_path, options, words):
    result = cli("search", people, "-o", tmp_path / "m.onnx", *options.split())
    assert result.exit_code == 2
    assert words in result.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("each", "sizes"), [(10, [5, 1, 4]), (3, [1, 1, 1]), (2, [1, 0, 1]), (1, [1, 0, 0])])
def test_small_classes_are_split_as_far_as_they_go(each, sizes):
    splits = assign_splits(
        [bytes([n]) for n in range(each)], [None] * each, [0] * each, Holdout(0.2, 0.4, fewest=1)
    )
    assert [splits.count(split) for split in ("train", "validation", "test")] == sizes


def test_the_study_gives_a_row_for_each_experiment(people, tmp_path):
    small = {"experiment": [2], "epochs": [2], "runs": 2, "trials": 3, "size": 8}
    run = sfumato.Graph.load("filter-study").run({"data": people, "out": tmp_path, **small}, report=False)
    assert run.ok, run.failures
    (row,), scores = run.table("summary"), run.table("searches")["test_accuracy"]
    assert (row["experiment"], row["runs"], row["best"]) == (2, 2, max(scores))
    assert row["deviation"] == pytest.approx(abs(scores[0] - scores[1]) / 2**0.5)


@pytest.mark.parametrize(
    ("recipe", "preset"),
    [("filter-study", "mnist-3"), ("filter-optimizers", "quick"), ("filter-optimizers", "full")],
)
def test_recipes_plan(people, cli, recipe, preset, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = cli("run", recipe, "--set", f"data={people}", "--set", f"preset={preset}", "--dry-run")
    assert result.exit_code == 0, result.stderr


def test_the_step_takes_images_and_hands_on_its_model(people):
    graph, small = (
        sfumato.Graph(),
        {"trials": 2, "layers": 2, "trial_images": 150, "settings": {"budget": 400}},
    )
    images = graph.add("images", "read-images", path=people)
    graph.add("found", "search", images, test=0, **small)
    graph.add("said", "predict", images, model="${found.model}")
    run = graph.run(report=False)
    assert run.ok, run.failures
    assert run.table("found")["test_accuracy"] == [None]
    assert run.table("said")["label"] == run.table("said")["class"]
