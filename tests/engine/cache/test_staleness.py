"""Changes that lie outside a step's own class and inputs."""

import importlib.util
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import sfumato
from sfumato import ImageFile, Images, InputPath, Table
from studies import Shift

PLUGIN = """
import functools, importlib, sys
import sfumato
import near
try:
    from tried import T
except ImportError:
    T = 0

@functools.cache
def wrapped():
    return near.A

class Sum(sfumato.Step):
    def run(self) -> sfumato.Table:
        late = importlib.import_module("late")
        listed = sum([wrapped() for _ in range(1)])
        return sfumato.Table([{"sum": listed + late.B + T + sum(map(int, sys.argv[1:]))}])
"""
RUN = "import plugin; graph = sfumato.Graph(); graph.add('sum', plugin.Sum); run = graph.run()\n"
SHOW = "print(run.table('sum')['sum'][0], run.steps['state'][0], *run.unversioned['steps'])\n"
SOURCES = {"plugin": PLUGIN, "near": "A = 1", "late": "B = 10", "tried": "T = 100"}
EDITS = [("near", "A = 2", 112), ("late", "B = 20", 122), ("tried", "T = 200", 222)]
CODE = Path("my-packages")


@pytest.fixture
def python(shop):
    """Runs code in a new process, which can import a plugin that leans on three other modules."""
    CODE.mkdir()
    Path("site").mkdir()
    for name, text in SOURCES.items():
        (CODE / f"{name}.py").write_text(text)
    start = f"import sys; sys.path += ['site', '{CODE}']; import sfumato\n"

    def run(code, *arguments):
        return subprocess.check_output([sys.executable, "-Bc", start + code, *arguments], text=True).strip()

    return run


def install(name, folder, **texts):
    (metadata := Path(folder, f"{name}.dist-info")).mkdir()
    for file, text in texts.items():
        (metadata / file.replace("_txt", ".txt").replace("_json", ".json")).write_text(text)


def as_wheel():
    install("sums-1.0", CODE, RECORD="".join(f"{name}.py,,\n" for name in SOURCES))


def as_editable():
    Path("site/_sums.pth").write_text(str(CODE.absolute()))
    install("sums-1.0", "site", RECORD="_sums.pth,,", direct_url_json='{"dir_info": {"editable": true}}')


def test_a_loose_step_runs_again_and_the_run_says_so(python):
    assert python(RUN + SHOW) == "111 done sum"
    assert python(RUN + SHOW, "2") == "113 done sum"
    for name, text, total in EDITS:
        (CODE / f"{name}.py").write_text(text)
        assert python(RUN + SHOW) == f"{total} done sum"


def test_a_loose_module_is_not_taken_for_the_installed_one_that_it_hides(python):
    install("sums-1.0", "site", top_level_txt="plugin")
    assert python(RUN + SHOW) == "111 done sum"


@pytest.mark.parametrize("installation", [as_wheel, as_editable])
def test_an_installed_step_is_known_by_its_distributions_files(python, installation):
    installation()
    assert [python(RUN + SHOW) for _ in range(2)] == ["111 done", "111 cached"]
    for name, text, total in EDITS:
        (CODE / f"{name}.py").write_text(text)
        assert python(RUN + SHOW) == f"{total} done"


def test_and_by_the_libraries_that_it_could_import_without_declaring_them(python):
    install("sums-1.0", CODE, top_level_txt="plugin")
    install("late-1.0", CODE, top_level_txt="late")
    install("near-1.0", "site", top_level_txt="near", direct_url_json='{"dir_info": {"editable": true}}')
    assert python(RUN + SHOW) == "111 done"
    (CODE / "near.py").write_text("A = 2")
    assert python(RUN + SHOW) == "112 done"
    (CODE / "late.py").write_text("B = 20")
    (CODE / "late-1.0.dist-info").rename(CODE / "late-2.0.dist-info")
    assert python(RUN + SHOW) == "122 done"


def test_a_version_vouches_for_all_but_the_steps_own_file(python):
    def declare(version, text=PLUGIN):
        (CODE / "plugin.py").write_text(text.replace("    def run", f"    version = {version}\n    def run"))

    declare("str(sys.argv[1:])")
    assert [python(RUN + SHOW, k) for k in "112"] == ["112 done", "112 cached", "113 done"]
    declare("str(sys.argv[1:])", PLUGIN.replace("+ T", "- T"))
    assert python(RUN + SHOW, "2") == "-87 done"


def test_old_code_in_memory_is_not_stored_as_the_edited_file(python):
    as_wheel()
    edit = f"import plugin, time; time.sleep(0.05); open('{CODE}/near.py', 'w').write('A = 2')\n"
    assert python(edit + RUN + SHOW) == "111 done"
    assert python(RUN + SHOW) == "112 done"


def test_a_subclass_does_not_inherit_a_version(shop):
    class More(Shift):
        pass

    graph = shop.graph()
    graph.add("more", More, graph.add("shift", Shift, "images"))
    assert graph.run().unversioned == {"steps": ["more"], "plugins": ["More"]}


@pytest.mark.parametrize(("version", "state"), [("", "done"), ("1", "cached")])
def test_registered_plugins_need_a_version_too(shop, version, state):
    class Bright(sfumato.Detector):
        def detect(self, image):
            return image > 0.01

    for plugin in (Bright, sfumato.Vocabulary(operators={"product2": lambda a, b: a * b})):
        engine = sfumato.Engine()
        engine.register(plugin, version=version, name="mine")
        graph = shop.graph(engine=engine)
        graph.add("scores", "metrics", graph.add("edges", "mine" if plugin is Bright else "sobel", "images"))
        graph.run()
        assert (run := graph.run()).steps["state"][-1] == state
        assert ("declares no version" in repr(run)) == (not version)


def test_a_hidden_file_in_a_folder_counts(shop):
    class Scale(sfumato.Step):
        version = "1"
        store: InputPath

        def run(self) -> Table:
            return Table([{"scale": Path(self.store, ".zattrs").read_text()}])

    graph = sfumato.Graph()
    graph.add("scale", Scale, store="photos")
    for scale in ("1", "22"):
        Path("photos/.zattrs").write_text(scale)
        assert graph.run().table("scale")["scale"] == [scale]


def test_an_output_edited_with_its_size_and_date_kept_is_made_again(shop):
    graph = shop.graph()
    graph.add("save", "write-images", "images", path="out", format="pgm")
    graph.run()
    before, status = shop.contents("out"), (path := Path("out/3.pgm")).stat()
    time.sleep(0.02)
    path.write_bytes(path.read_bytes()[:-1] + b"x")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert graph.run().steps["computed"][-1] == 1
    assert shop.contents("out") == before


class Lengths(sfumato.Step):
    version = "1"
    pattern: InputPath

    def run(self) -> Table:
        return Table({"length": len(p.read_text())} for p in sorted(Path().glob(Path(self.pattern).name)))


def test_the_files_that_a_glob_names_count(shop):
    graph = sfumato.Graph()
    graph.add("lengths", Lengths, pattern="*.txt")
    for name, text, lengths in [("a", "x", [1]), ("a", "xx", [2]), ("b", "xxx", [2, 3])]:
        Path(f"{name}.txt").write_text(text)
        assert graph.run().table("lengths")["length"] == lengths


class ReadWithOffset(sfumato.Step):
    version = "1"
    path: InputPath
    offset: InputPath

    def run(self) -> Images:
        offset = np.uint8(Path(self.offset).read_text())

        class Corrected(ImageFile):
            def read(self, *options):
                return super().read(*options) + offset

        return Images.of([Corrected(*file) for file in Images.find(self.path).files])


def test_a_readers_other_files_count_but_not_its_other_images(shop):
    graph = sfumato.Graph()
    graph.add("scores", "metrics", graph.add("images", ReadWithOffset, path="photos", offset="offset.txt"))
    for offset in (0, 51):
        Path("offset.txt").write_text(str(offset))
        assert graph.run().table("scores")["mean"][0] == pytest.approx(offset / 255)
    shop.photo("photos/new.png", 99)
    assert graph.run().steps["computed"][-1] == 1


def test_a_plot_appears_once_matplotlib_is_installed(shop, monkeypatch):
    graph = shop.graph()
    graph.add("plot", "plot", graph.add("scores", "metrics", "images"), x="mean", y="density")
    find = importlib.util.find_spec
    with monkeypatch.context() as patch:
        patch.setattr(importlib.util, "find_spec", lambda n, *a: None if n == "matplotlib" else find(n, *a))
        assert not graph.run().result("plot").files
    assert graph.run().result("plot").files
