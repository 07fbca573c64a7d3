"""Third-party packages, installed for real as far as importlib.metadata can tell."""

import json
import subprocess
import sys
import textwrap
import zipfile
from importlib import metadata

import numpy as np
import pytest

import sfumato
from sfumato.registry.installed import distributions

DECLARATION = """
import sfumato

@sfumato.hookimpl
def sfumato_detectors():
    return [sfumato.Plugin({name!r}, "{module}_code:Bright", "Bright pixels", {extra})]
"""
IMPLEMENTATION = """
from typing import Annotated
import sfumato

class Bright(sfumato.Detector):
    level: Annotated[float, sfumato.about("The darkest bright grey.", ge=0, le=1)] = 0.5
    skip: tuple[int, ...] = ()

    def detect(self, image):
        return image >= self.level
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    before = set(sys.modules)

    def add(
        module, name="bright", declaration=DECLARATION, implementation=IMPLEMENTATION, extra="", point=""
    ):
        info = tmp_path / f"{module}-2.0.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(
            f"Metadata-Version: 2.1\nName: {module}\nVersion: 2.0\nSummary: Ours\n"
        )
        (info / "entry_points.txt").write_text(f"[sfumato]\n{point or f'{module} = {module}'}\n")
        (tmp_path / f"{module}.py").write_text(declaration.format(name=name, module=module, extra=extra))
        (tmp_path / f"{module}_code.py").write_text(implementation)

    yield add
    for module in set(sys.modules) - before:
        if module.startswith("acme"):
            del sys.modules[module]


IMAGE = np.array([[0, 100, 200]], np.uint8)


def test_a_plugin_is_listed_without_its_code_and_run_by_name(install, cli):
    install("acme")
    listed = json.loads(cli("plugins", "list", "--json").stdout)
    row = {
        "name": "bright",
        "kind": "detector",
        "summary": "Bright pixels",
        "distribution": "acme",
        "version": "2.0",
    }
    assert row in listed["plugins"]
    assert "acme_code" not in sys.modules
    assert sfumato.Engine().detect(IMAGE, "bright", level="0.3").tolist() == [[0, 1, 1]]


def test_parameters_are_shown_and_converted_from_their_one_declaration(install, cli):
    install("acme", extra="{'level': 0.25}")
    shown = cli("plugins", "show", "bright").stdout
    assert "level (number, >= 0, <= 1; default 0.25)\n      The darkest bright grey." in shown
    for skip in ("1,2", "[1, 2]", [1, 2], np.array([1, 2])):
        assert sfumato.Engine().detector("bright", skip=skip).parameters == {"level": 0.25, "skip": (1, 2)}


@pytest.mark.parametrize(
    ("declaration", "cause"),
    [
        ("import missing_library", "No module named 'missing_library'"),
        ("raise SystemExit(3)", "SystemExit"),
        (DECLARATION.replace("return [", "return [1 / 0, "), "ZeroDivisionError"),
        (DECLARATION.replace("return [", "return ['bright', "), "must return sfumato.Plugin objects"),
        (DECLARATION.replace("sfumato_detectors", "sfumato_detector"), "unknown hook 'sfumato_detector'"),
    ],
)
def test_a_broken_package_is_named_and_stops_nothing_else(install, cli, declaration, cause):
    install("acme_broken", "other", declaration)
    install("acme")
    result = cli("plugins", "list")
    assert result.exit_code == 0
    assert "bright" in result.stdout
    assert "fuzzy-sobel" in result.stdout
    assert "acme_broken" in result.stderr
    assert cause in result.stderr
    with pytest.raises(sfumato.UsageError, match="failed to load: acme_broken"):
        sfumato.Engine().detector("other")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"implementation": "def oops(:"}, "failed to load: SyntaxError"),
        ({"implementation": "class Bright: pass"}, "must be a sfumato.Detector"),
        ({"extra": "contract=2"}, "written for plugin contract 2"),
    ],
)
def test_a_broken_implementation_fails_only_when_it_is_loaded(install, cli, changes, cause):
    install("acme", **changes)
    assert cli("plugins", "list").stderr == ""
    for arguments in (["list", "--load"], ["show", "bright"]):
        result = cli("plugins", *arguments)
        assert result.exit_code == 1
        assert cause in result.stderr
    assert sfumato.Engine().detect(IMAGE, "sobel").shape == (1, 3)


def test_one_name_in_two_packages_names_both(install, cli):
    install("acme", "sobel")
    with pytest.raises(
        sfumato.PluginError, match=r"'sobel' is declared by (acme and sfumato|sfumato and acme)"
    ):
        sfumato.Engine().detector("sobel")
    assert "acme" in cli("plugins", "list").stderr
    assert sfumato.Engine().detect(IMAGE, "prewitt").shape == (1, 3)


def test_every_kind_goes_through_a_hook_and_stays_in_its_engine():
    class Negative(sfumato.ImageStep):
        def apply(self, image):
            return 255 - image

    class Plugins:
        @sfumato.hookimpl
        def sfumato_steps(self):
            return [sfumato.Plugin("negative", Negative)]

        @sfumato.hookimpl
        def sfumato_optimizers(self):
            return [sfumato.Plugin("idle", type("Idle", (sfumato.Optimizer,), {}))]

    engine = sfumato.Engine()
    engine.register(Plugins())
    assert engine.apply(IMAGE, "negative").tolist() == [[255, 155, 55]]
    assert isinstance(engine.create("optimizer", "idle"), sfumato.Optimizer)
    assert {entry.kind for entry in engine.registry.entries()} >= {
        "detector",
        "fuzzy-system",
        "model",
        "optimizer",
        "step",
    }
    assert "negative" not in sfumato.default_engine().registry


def test_a_name_like_no_other_does_not_list_every_plugin(cli):
    assert cli("plugins", "show", "zzzz").stderr.splitlines() == [
        "Error: unknown plugin 'zzzz'; `sfumato plugins list` names those that are installed"
    ]


def test_every_built_in_can_be_shown(cli):
    for entry in sfumato.default_engine().registry.entries():
        arguments = ["plugins", "show", entry.plugin.name, "--kind", entry.kind]
        assert json.loads(cli(*arguments, "--json").stdout)["kind"] == entry.kind
        assert cli(*arguments).exit_code == 0


@pytest.mark.parametrize("arguments", [["--help"], ["plugins", "list"]])
def test_start_up_imports_nothing_heavy(arguments):
    program = f"""
        import sys, sfumato.cli
        sfumato.cli.main({arguments}, standalone_mode=False)
        assert not {{"numpy", "tensorflow", "keras", "onnxruntime"}} & set(sys.modules)
    """
    subprocess.run([sys.executable, "-c", textwrap.dedent(program)], check=True, capture_output=True)


def test_an_entry_point_can_be_the_plugin_so_that_nothing_is_imported(install, cli):
    install("acme", point="v1.detector.bright = acme_code:Bright")
    assert "Ours [acme]" in cli("plugins", "list").stdout
    assert not {"acme", "acme_code"} & set(sys.modules)
    assert sfumato.Engine().detect(IMAGE, "bright").tolist() == [[0, 0, 1]]


@pytest.mark.parametrize(
    ("point", "message"),
    [
        (
            "v2.detector.bright = acme_code:Bright",
            "contract 2, and this Sfumato has contract 1; upgrade Sfumato",
        ),
        (
            "v0.detector.bright = acme_code:Bright",
            "contract 0, and this Sfumato has contract 1; upgrade acme",
        ),
        ("v2.tracker.bright = acme_code:Bright", "contract 2"),
        ("v1.detecter.bright = acme_code:Bright", "did you mean 'detector'"),
        ("v1.fuzzy-system.bright = json:gone.yaml", "gone.yaml; list it under package-data"),
        ("v1.step.bright = acme_code:Bright\nacme = acme", "declared by acme and acme"),
    ],
)
def test_a_wrong_entry_point_is_explained(install, point, message):
    install("acme", point=point)
    with pytest.raises(sfumato.SfumatoError, match=message):
        sfumato.Engine().detector("bright")


def test_the_list_follows_the_installation_at_once(install, tmp_path):
    install("acme", point="v1.detector.bright = acme_code:Bright")
    install("acme_too", point="v1.step.bright = acme_code:Bright")
    with pytest.raises(sfumato.PluginError, match="declared by acme and acme_too"):
        sfumato.Engine().detector("bright")
    (tmp_path / "acme_too-2.0.dist-info/entry_points.txt").unlink()
    assert sfumato.Engine().detector("bright").level == 0.5


@pytest.mark.parametrize("zipped", [False, True])
def test_the_scan_agrees_with_importlib(tmp_path, monkeypatch, zipped):
    monkeypatch.setattr(sys, "meta_path", [f for f in sys.meta_path if "importlib_metadata" not in repr(f)])
    # That backport, which Dask imports, also takes this method away.
    find = metadata.MetadataPathFinder().find_distributions
    monkeypatch.setattr("importlib.machinery.PathFinder.find_distributions", find, raising=False)
    files = {
        "a/Acme.X-1.dist-info": (
            "Acme.X",
            "[a]\nb = c\n\n[sfumato]\r\n# no = no\r\none=m:f [extra]\r\n[z]\nq = r",
        ),
        "a/acme_shadow-2.dist-info": ("acme-shadow", "[sfumato.other]\nb = c"),
        "b/acme_x.egg-info": ("acme_x", "[sfumato]\nhidden = m"),
        "b/acme_shadow-1.dist-info": ("acme-shadow", "[sfumato]\nhidden = m"),
        "b/acme_egg.egg-info": ("acme-egg", "[sfumato]\ntwo = m\nthree = n"),
    }
    for folder, (name, points) in files.items():
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "entry_points.txt").write_bytes(points.encode())
        record = "METADATA" if "dist" in folder else "PKG-INFO"
        (tmp_path / folder / record).write_text(f"Name: {name}\nVersion: 1\n\nSummary: in the description")
    with zipfile.ZipFile(tmp_path / "b.zip", "w") as archive:
        for file in (tmp_path / "b").rglob("*"):
            archive.write(file, file.relative_to(tmp_path / "b"))
    for place in "b.zip" if zipped else "b", "a":
        monkeypatch.syspath_prepend(tmp_path / place)
    found = {(one.name, *point) for one in distributions() for point in one.entry_points}
    points = metadata.entry_points(group="sfumato")
    assert found == {(point.dist.name, point.name, point.value.removesuffix(" [extra]")) for point in points}
    assert {name for owner, name, _ in found if owner.lower().startswith("acme")} == {"one", "two", "three"}
    assert not any(one.summary for one in distributions() if one.name.startswith("acme"))


def test_a_notebooks_class_runs_by_name_and_its_cell_can_run_again(tmp_path):
    engine = sfumato.Engine()
    sfumato.write_image(tmp_path / "in/a.png", IMAGE)
    for level, expected in (0.5, [[0, 0, 255]]), (0.2, [[0, 255, 255]]):
        cell = {"sfumato": sfumato, "engine": engine, "__name__": "__main__"}
        body = f"def detect(self, image): return image > {level}"
        exec(f"@engine.register\nclass BrightSpots(sfumato.Detector):\n {body}", cell)
        assert engine.detect(IMAGE, "bright-spots", dtype="uint8").tolist() == expected
        graph = sfumato.Graph(engine=engine)
        spots = graph.add("spots", "bright-spots", graph.add("images", "read-images", path=tmp_path / "in"))
        graph.add("save", "write-images", spots, path=tmp_path / "out")
        assert graph.run().ok
        assert sfumato.read_image(tmp_path / "out/a.png").tolist() == expected


def test_files_and_words_can_be_registered(tmp_path):
    engine, rules = sfumato.Engine(), tmp_path / "mine.yaml"
    engine.register(sfumato.Vocabulary(hedges={"hardly": lambda degree: degree**4}), name="my-words")
    rules.write_text(engine.fuzzy_system("fuzzy-sobel").text.replace("dx is high", "dx is hardly high"))
    engine.register(rules)
    assert np.array_equal(engine.detect(IMAGE, "mine"), engine.detect(IMAGE, rules))
    (tmp_path / "study.yaml").write_text("steps: {images: {use: read-images, with: {path: .}}}")
    engine.register(tmp_path / "study.yaml", name="my-study")
    assert list(sfumato.Graph.load("my-study", engine).definition.nodes) == ["images"]


@pytest.mark.parametrize(
    ("plugin", "name", "message"),
    [
        (sfumato.Detector, "sobel", "declared by sfumato and this program"),
        (sfumato.Detector, "a b", "a name= of letters"),
        (sfumato.Vocabulary(), None, "a name= of letters"),
        (sfumato.Detector(), None, "not an instance"),
        (lambda image: image, "mine", "image has no annotation"),
        (len, "mine", "is no plugin"),
        ("mine", None, "there is no file"),
    ],
)
def test_a_wrong_registration_is_refused_and_harms_nothing(plugin, name, message):
    engine = sfumato.Engine()
    with pytest.raises(sfumato.SfumatoError, match=message):
        engine.register(plugin, name=name)
    assert engine.registry.problems == []


def test_an_edited_file_is_noticed_however_old_it_was(tmp_path, monkeypatch):
    engine, rules = sfumato.Engine(), tmp_path / "rules.yaml"
    text = engine.fuzzy_system("fuzzy-sobel").text
    for clock in 1e18, -1:  # Every file is young, and then every file is old.
        monkeypatch.setattr("sfumato.engine._COARSEST_CLOCK_NS", clock)
        rules.write_text(text)
        assert engine.detector(rules) is (first := engine.detector(rules))
        rules.write_text(text.replace("dx is high", "dx is very high"))
        assert engine.detector(rules).system != first.system
