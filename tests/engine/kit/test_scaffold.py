"""Scaffolded packages, really installed in an environment of their own."""

import json
import os
import re
import runpy
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest

import sfumato
from plugin_packages import Environment
from sfumato.kit.scaffold import write_package

ROOT = Path(__file__).parents[3]
TUTORIAL = ROOT / "docs/tutorials/plugin-author.md"
STEP = np.repeat([[0, 0, 0, 255, 255, 255]], 4, axis=0).astype(np.uint8)
PACKAGES = {
    "class": ("detector", False),
    "My_Rules": ("fuzzy-system", False),
    "3x3": ("model", False),
    "json": ("optimizer", False),
    "null": ("step", False),
    "weigh": ("task", False),
    "fast-edges": ("detector", True),
    "fast-search": ("optimizer", True),
    "list": ("step", True),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("author")
    for name, (kind, cython) in PACKAGES.items():
        write_package(kind, folder / name, cython)
    sfumato.write_image(folder / "photos/a.png", STEP)
    return folder


@pytest.fixture(scope="module")
def installed(folder, tmp_path_factory):
    environment = Environment(tmp_path_factory.mktemp("environment"))
    # The rule file must reach a wheel too.
    places = [f"./{name}" if name == "My_Rules" else f"--editable={name}" for name in PACKAGES]
    environment.install(*places, cwd=folder)
    return lambda *arguments: environment.run("-m", *arguments, cwd=folder).stdout


def test_every_package_passes_ruff_whatever_its_name(folder, tmp_path):
    for number, (kind, cython) in enumerate(PACKAGES.values()):
        write_package(kind, tmp_path / f"{number}{'Long' * 9}-xy", cython)
    for command in ["check", "--extend-select=E,I,B,UP,SIM,PT,RUF,NPY"], ["format", "--check"]:
        subprocess.run([sys.executable, "-m", "ruff", *command, "--no-cache", folder, tmp_path], check=True)


def test_no_package_asks_an_index_for_sfumato(folder):
    for name in PACKAGES:
        project = tomllib.loads((folder / name / "pyproject.toml").read_text())
        assert "sfumato" not in str(project["project"]["dependencies"] + project["build-system"]["requires"])


def test_every_package_passes_its_own_tests(installed):
    tests = [f"{name}/tests" for name, (kind, _) in PACKAGES.items() if kind not in ("model", "task")]
    report = installed("pytest", "-ra", "-p", "no:cacheprovider", *tests)
    assert "not run" not in report
    assert int(re.search(r"(\d+) passed", report)[1]) > 80


def test_the_model_passes_its_own_tests(folder, monkeypatch):
    """In this process, which has paid for TensorFlow's import already."""
    source = runpy.run_path(str(folder / "3x3/src/sfumato_3x3/model.py"))
    (engine := sfumato.Engine()).register(source["Model3x3"], name="3x3")
    for place in "sfumato", "sfumato.kit.checks.running":
        monkeypatch.setattr(f"{place}.default_engine", lambda: engine)
    runpy.run_path(str(folder / "3x3/tests/test_sfumato_3x3.py"))["test_filters_sets_the_width"]()
    assert {outcome.status for outcome in sfumato.check_plugin("3x3")} == {"passed"}


def test_the_task_trains_exports_predicts_evaluates_and_reports(folder, tmp_path, cli, monkeypatch, rng):
    """In this process too. A picture's number is 1000 plus the width of its bar."""
    source = runpy.run_path(str(folder / "weigh/src/sfumato_weigh/task.py"))
    registry = sfumato.Engine().registry
    registry.add(source["WeighTask"], "sfumato-weigh", "1", "weigh")
    monkeypatch.setitem(vars(sfumato.default_engine().library), "registry", registry)
    runpy.run_path(str(folder / "weigh/tests/test_sfumato_weigh.py"))["test_scores_by_hand"]()
    monkeypatch.chdir(folder)  # where 'plugins new' left its author, beside a folder of the task's name
    assert {outcome.status for outcome in sfumato.check_plugin("weigh")} == {"passed"}

    for name, count in ("old", 120), ("new", 20):
        rows = [{"file": f"{n}.png", "value": 1000 + int(rng.integers(1, 16))} for n in range(count)]
        for row in rows:
            bar = (np.arange(16) < row["value"] - 1000) * 200 + rng.integers(0, 30, (16, 16))
            sfumato.write_image(tmp_path / name / row["file"], bar.astype(np.uint8))
        sfumato.Table(rows).save(tmp_path / name / "targets.csv")
    model, said = tmp_path / "m.onnx", tmp_path / "said.csv"
    options = (
        "--task weigh --model filter-net --epochs 30 --set size=16 --set augment=0 --set filters=8 --json"
    )
    trained = json.loads(cli("train", tmp_path / "old", "-o", model, *options.split()).stdout)
    assert trained["validation_rmse"] < 1
    assert "Validation: rmse 0." in (tmp_path / "m.report.html").read_text()
    assert cli("predict", model, tmp_path / "new", "-o", said).exit_code == 0
    errors = np.subtract(
        sfumato.read_table(said)["value"],
        [rows[int(Path(f).stem)]["value"] for f in sfumato.read_table(said)["file"]],
    )
    for arguments in [model], [said, "--task", "weigh"]:
        scores = json.loads(cli("evaluate", *arguments, tmp_path / "new", "--json").stdout)
        assert scores["mae"] == pytest.approx(abs(errors).mean())
        assert scores["mae"] < 1
    change = sfumato.quantize(model, tmp_path / "old", tmp_path / "small.onnx", progress=False)
    assert (change.scored_on, change.rmse_before) == (
        "held-out",
        pytest.approx(trained["validation_rmse"], abs=0.01),
    )
    (tmp_path / "old/targets.csv").rename(tmp_path / "old/grams.csv")
    options = "--set table=grams.csv --precision fp16 --json"
    halved = cli("quantize", model, tmp_path / "old", "-o", tmp_path / "half.onnx", *options.split())
    assert json.loads(halved.stdout)["rmse_before"] == pytest.approx(change.rmse_before)

    elsewhere = sfumato.Predictor(model, engine=sfumato.Engine())
    assert next(elsewhere.outputs([tmp_path / "new/0.png"])) == pytest.approx(rows[0]["value"], abs=4)
    with pytest.raises(sfumato.UsageError, match=r"m\.onnx needs the plugin .* unknown task 'weigh'"):
        elsewhere.predict([tmp_path / "new/0.png"])


def test_they_run_from_the_command_line_and_in_graphs(installed, folder):
    listed = json.loads(installed("sfumato", "plugins", "list", "--json"))
    assert listed["problems"] == []
    assert {p["name"]: p["kind"] for p in listed["plugins"] if p["distribution"] != "sfumato"} == {
        name: kind for name, (kind, _) in PACKAGES.items()
    }
    outline = [[0, 0, 255, 255, 0, 0]] * 4
    for name in "fast-edges", "My_Rules":
        installed("sfumato", "edges", "photos/a.png", "-o", f"{name}.png", "--detector", name)
        assert sfumato.read_image(folder / f"{name}.png").tolist() == outline
    for name, expected in ("class", outline), ("null", STEP.tolist()):
        installed("sfumato", "run", f"{name}/example.yaml", "--set", "images=photos")
        assert sfumato.read_image(folder / name / "results/a.png").tolist() == expected
    assert "Nothing was run" in installed(
        "sfumato", "run", "3x3/example.yaml", "--set", "images=photos", "--dry-run"
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["detector", "sobel"], "already a detector 'sobel' from sfumato"),
        (["step", "Sobel"], "already a detector 'sobel'"),
        (["detector", "rgb"], "means no detector"),
        (["step", "plugins"], "the module sfumato_plugins, which exists"),
        (["step", "my step"], "as in 'my-step'"),
        (["step", "a.b"], "as in 'a-b'"),
        (["step", "边缘"], "as in 'my-step'"),
        (["step", "x" * 41], "up to 40"),
        (["model", "net", "--cython"], "made of Keras layers"),
        (["fuzzy-system", "rules", "--cython"], "compiled for Sfumato's own kernels"),
        (["step", "taken"], "exists and is not an empty folder"),
        (["step", "taken/mine"], "exists and is not an empty folder"),
    ],
)
def test_what_cannot_work_is_refused_and_nothing_is_written(cli, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (mine := tmp_path / "taken/mine").parent.mkdir()
    mine.write_text("work")
    result = cli("plugins", "new", *arguments)
    assert (result.exit_code, mine.read_text()) == (2, "work")
    assert message in result.stderr
    assert sorted(tmp_path.rglob("*")) == [mine.parent, mine]


def test_an_empty_current_folder_gives_its_name(cli, tmp_path, monkeypatch):
    (tmp_path / "sfumato-Lines/.git").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "sfumato-Lines")
    made = json.loads(cli("plugins", "new", "step", ".", "--json").stdout)
    assert (made["name"], Path(made["source"])) == ("sfumato-Lines", Path("src/sfumato_lines/step.py"))
    assert all(Path(file).is_file() for file in made["files"])


def test_a_package_that_is_not_installed_yet_is_told_so(cli, folder, monkeypatch):
    monkeypatch.chdir(folder)
    assert "run 'pip install -e .' in it" in cli("plugins", "check", "fast-edges").stderr


def test_the_templates_and_shell_scripts_go_into_the_wheel():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    patterns = project["tool"]["setuptools"]["package-data"]["*"]
    for folder in "kit/templates", "cli/shells":
        assert all(any(map(file.match, patterns)) for file in (ROOT / "engine/sfumato" / folder).iterdir())


@pytest.mark.skipif(os.name == "nt", reason="its commands are for a POSIX shell")
def test_the_tutorial(tmp_path):
    environment, work = Environment(tmp_path / "environment"), tmp_path / "work"
    sfumato.write_image(work / "photos/a.png", np.array([[255, 255, 0, 255, 255]], np.uint8))
    # pip reads "0" as "do not isolate".
    offline = os.environ | {"PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0", "PIP_NO_CACHE_DIR": "1"}
    offline["PYTHONDONTWRITEBYTECODE"], printed = "1", ""
    for words, language, block in re.findall(r"(.*?)```(\w+)\n(.*?)```", TUTORIAL.read_text(), re.DOTALL):
        if edit := re.search(r"In `(\S+)`, change `(.+?)`\s+to `(.+?)`", words):
            (work / edit[1]).write_text((work / edit[1]).read_text().replace(edit[2], edit[3]))
        if language == "python":
            (file := work / re.search(r"Replace\s+`(\S+)`", words)[1]).write_text(block)
            assert file.name != "detector.py" or len(list(filter(None, block.splitlines()))) < 20
        elif language == "text":
            assert block in printed
        else:
            for line in block.splitlines():
                command = f"'{environment.python}' -m {line}"
                done = subprocess.run(
                    command, shell=True, cwd=work, env=offline, capture_output=True, text=True
                )
                printed = done.stdout
                assert done.returncode == ("exits with 1" in line), printed + done.stderr
    assert sfumato.read_image(work / "found/a.png").tolist() == [[0, 0, 255, 0, 0]]
