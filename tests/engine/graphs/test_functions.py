import json
import logging
import os
import sys
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import numpy as np
import pytest
import tifffile

import sfumato
from sfumato import Image, Images, Table
from sfumato.contracts.functions import step_of
from studies import note

HALVE = """\
from sfumato import Image

def halve(image: Image, by: int = 2) -> Image:
    return image // by
"""
GRAPH = """\
version: 1
steps:
  images: {use: read-images, with: {path: ../photos}}
  mine: {use: "USE", from: images}
  save: {use: write-images, from: mine, with: {path: out}}
"""


@pytest.fixture
def study(shop):
    """Writes files beside a graph, runs it, and gives the last photo's level and the step's state."""

    def study(files, use="mine.py:halve", params=None, **options):
        for name, text in {"g.yaml": GRAPH.replace("USE", use), **files}.items():
            (path := Path("study", name)).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        run = sfumato.Graph.load("study/g.yaml").run(params, report=False, **options)
        if not run.ok:
            raise sfumato.SfumatoError(str(run.failures[0]))
        return int(sfumato.read_image("study/out/7.png")[0, 0]), run.steps["state"][-1]

    return study


def test_a_function_beside_the_graph_is_a_step(study, cli):
    assert study({"mine.py": HALVE}) == (3, "done")
    assert study({"mine.py": HALVE}) == (3, "cached")
    assert study({}, params={"mine.by": "7"}) == (1, "done")
    assert study({"mine.py": HALVE.replace("//", "* ")}) == (14, "done")
    failed = cli("run", "study/g.yaml", "--set", "mine.by=half")
    assert (failed.exit_code, "mine.py:halve: parameter by='half'" in failed.stderr) == (2, True)
    assert json.loads(cli("run", "study/g.yaml", "--json").stdout)["steps"][1]["use"] == "mine.py:halve"
    assert not Path("study/__pycache__").exists()
    assert str(Path("study/mine.py").absolute()) in sfumato.read_run_record("study/g.report.json")["inputs"]


def test_a_class_beside_the_graph_is_a_step(study):
    text = "import sfumato\nclass Add(sfumato.ImageStep):\n  n: 'int' = 1\n"
    text += "  def apply(self, x): return x + self.n"
    assert [study({"mine.py": text}, "mine.py:Add") for _ in range(2)] == [(8, "done"), (8, "cached")]
    assert study({"mine.py": text.replace("= 1", "= 2")}, "mine.py:Add") == (9, "done")


@pytest.mark.parametrize(
    ("body", "helper"),
    [
        ("from levels import GAIN; return image * GAIN", "levels.py"),
        ("import kit.levels; return image * kit.levels.GAIN", "kit/levels.py"),
        ("from kit import levels; return image * levels.GAIN", "kit/levels.py"),
    ],
)
def test_an_edited_helper_is_never_stale(study, body, helper):
    mine = HALVE.replace("return image // by", body)
    found = [study({"mine.py": mine, helper: f"GAIN = {gain}"}) for gain in (2, 2, 3)]
    assert found == [(14, "done"), (14, "cached"), (21, "done")]
    assert not {"levels", "kit"} & sys.modules.keys()


@pytest.mark.parametrize(
    "reading",
    [
        "GAIN = int(open('gain').read())",
        "import numpy as np; GAIN = int(np.loadtxt('gain'))",
        "from numpy import genfromtxt as g; GAIN = int(g('gain'))",
        "import numpy; lib2 = numpy; GAIN = int(lib2.fromfile('gain', sep=' ')[0])",
        "from pathlib import Path; GAIN = int(Path('gain').read_text())",
        "import os; GAIN = int(os.environ['GAIN'])",
        "from helper import *; GAIN = int(environ['GAIN'])",
        "import sfumato; GAIN = sfumato.Images.find('gain.png')[0][0, 0]",
    ],
)
def test_a_file_that_may_read_anything_else_runs_every_time(study, shop, monkeypatch, reading):
    files = {
        "mine.py": f"{reading}\n{HALVE.replace('// by', '* GAIN')}",
        "helper.py": "from os import environ",
    }
    for gain in (2, 3):
        Path("gain").write_text(str(gain))
        monkeypatch.setenv("GAIN", str(gain))
        shop.photo("gain.png", gain)
        assert study(files) == (7 * gain, "done")


def test_a_version_vouches_for_the_rest_and_a_path_is_keyed_by_content(study):
    mine = """
from pathlib import Path
from sfumato import Image
def halve(image: Image, schema: Path) -> Image:
    return image * int(schema.read_text())
halve.version = "1"
"""
    found = [study({"mine.py": mine, "g": gain}, params={"mine.schema": "study/g"}) for gain in "223"]
    assert found == [(14, "done"), (14, "cached"), (21, "done")]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("-> Image:", "-> Image", r"g.yaml:4: step mine: mine.py:3: SyntaxError"),
        ("from sfumato", "from sfumatto", "mine.py:1: ModuleNotFoundError"),
        ("from sfumato import Image", "raise SystemExit(3)", "mine.py:1: SystemExit"),
        ("image: Image", "image", "mine.py:3: halve: image has no annotation"),
        (" -> Image", "", "mine.py:3: halve: it has no return annotation"),
        (" -> Image", " -> tuple[Image, Image]", "mine.py:3: halve: it cannot give tuple"),
        (" -> Image", " -> 'Imag'", "mine.py:3: halve: its annotations cannot be read: name 'Imag'"),
        ("int = 2", "int = 0.5", "mine.py:3: halve: the default of by does not fit"),
        ("int = 2", "range", "mine.py:3: halve: by cannot be range"),
        ("def halve", "def halved", "mine.py: unknown function 'halve'; did you mean 'halved'"),
        (
            "def halve",
            "from shutil import rmtree as halve\ndef other",
            "halve is not a function, .* this file defines",
        ),
        ("image // by", "{}[by]", r"0.png: mine.py:4: KeyError: 2"),
        ("image // by", "exit()", r"0.png: mine.py:3: halve called exit"),
        ("return ", "", "mine.py:3: halve did not return what it declares: it gave None"),
        ("image // by", "image.mean()", "mine.py:3: halve did not return what it declares: .*shape"),
    ],
)
def test_a_fault_in_the_file_names_its_line(study, old, new, message):
    with pytest.raises(sfumato.SfumatoError, match=message) as raised:
        study({"mine.py": HALVE.replace(old, new)})
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize("use", ["studies:note", "studies.note:x", "none.py:halve", "mine.py"])
def test_a_graph_names_no_other_callable(study, use):
    with pytest.raises(sfumato.UsageError):
        study({"mine.py": HALVE}, use)


def test_only_checking_or_running_a_graph_runs_its_file(study, cli):
    study({"mine.py": f"{HALVE}\nopen('ran', 'w').close()"})
    Path("ran").unlink()
    engine = sfumato.Engine()
    engine.register("study/g.yaml")
    graph = sfumato.Graph.load("study/g.yaml", engine)
    assert not engine.registry.load_failures("recipe")
    assert not Path("ran").exists()
    graph.check()
    assert Path("ran").exists()


def test_parameters_are_checked_and_swept_whatever_their_names():
    def scale(
        image: Image,
        window: Annotated[int, sfumato.about("", ge=1)],
        outputs: list[int] = [1],  # noqa: B006
        mode: Literal["add", "multiply"] = "multiply",
    ) -> float:
        outputs.append(0)
        return float(image.sum() * window * len(outputs))

    graph = sfumato.Graph(sweep={"w": [1, 3]})
    graph.add("sum", scale, [np.ones((2, 2), np.uint8)] * 2, window="${w}")
    assert graph.run().table("sum")["scale"] == [8, 8, 24, 24]
    for wrong, message in (
        ({"w": 0}, ">= 1"),
        ({"sum.mode": "x"}, "add, multiply"),
        ({"sum.windo": 1}, "'window'"),
    ):
        with pytest.raises(sfumato.UsageError, match=message):
            graph.check(wrong)


def test_writing_into_an_input_harms_nothing_else():
    def blank(image: Image) -> Image:
        image[:] = 0
        return image

    def grow(table: Table) -> Table:
        table.array("x")[:] += 1
        return table

    image, graph, engine = np.full((2, 2), 9, np.uint8), sfumato.Graph(), sfumato.Engine()
    graph.add("images", image)
    graph.add("rows", Table({"x": [1]}))
    graph.add("first", "metrics", graph.add("blank", blank, "images"))
    graph.add("second", "metrics", "images")
    graph.add("again", grow, graph.add("grown", grow, "rows"))
    run = graph.run()
    assert (run.table("first")["mean"], run.table("second")["mean"]) == ([0], [pytest.approx(9 / 255)])
    assert [run.table(step)["x"] for step in ("rows", "grown", "again")] == [[1], [2], [3]]
    engine.register(blank)
    assert (engine.apply(image, "blank").max(), image.min()) == (0, 9)


class Parts(NamedTuple):
    low: Image
    high: Image


def nibbles(image: Image) -> Parts:
    note("nibbles")
    return Parts(image % 16, image // 16)


def any_nibbles(image: Image) -> dict[str, Image]:
    return nibbles(image)._asdict()


nibbles.version, nibbles.halo = "1", 0


def add(*images: Image) -> Image:
    return sum(images)


@pytest.mark.parametrize("step", [nibbles, any_nibbles])
def test_named_outputs_are_computed_together(shop, rng, step):
    graph, image = sfumato.Graph(), rng.integers(0, 256, (20, 30), np.uint8)
    graph.add("parts", step, {"image": Images.of({"a": image})})
    graph.add("save", "write-images", graph.add("sum", add, "parts.low", "parts.high"), path="sum")
    graph.add("high", "write-images", "parts.high", path="high")
    run = graph.run(report="r.html")
    assert (run.ok, shop.log(), "parts.low" in Path("r.html").read_text()) == (True, ["nibbles"], True)
    np.testing.assert_array_equal(sfumato.read_image("sum/a.png"), image % 16 + image // 16)
    np.testing.assert_array_equal(run.arrays("parts.low"), [image % 16])
    assert graph.run({"high.path": "tiled"}, only="high", tile_pixels=240).ok
    np.testing.assert_array_equal(sfumato.read_image("tiled/a.png"), image // 16)
    with pytest.raises(sfumato.SfumatoError, match=r"no output 'mid'; take one of: parts.low, parts.high"):
        run.arrays("parts.mid")


@pytest.mark.parametrize(
    ("feeder", "message"),
    [
        ("parts", "has several outputs; take one of: parts.low, parts.high"),
        ("parts.mid", "has no output 'mid'; take one of: parts.low, parts.high"),
        ("images.low", "has no named outputs"),
    ],
)
def test_a_wrong_output_is_refused_before_any_work(shop, feeder, message):
    graph = shop.graph()
    graph.add("parts", nibbles, "images")
    graph.add("next", "blur", feeder)
    with pytest.raises(sfumato.UsageError, match=message):
        graph.check()


def test_a_step_on_a_data_set_gives_named_tables(shop):
    def halves(images: Images, at: int = 3) -> dict[str, Table]:
        levels = Table({"level": int(image[0, 0])} for _, image in images)
        return {"dark": levels.select(slice(at)), "light": levels.select(slice(at, None))}

    def total(table: Table) -> int:
        return table.array("level").sum()

    graph = shop.graph()
    graph.add("halves", halves, "images")
    for name in ("dark", "light", "grey"):
        graph.add(name, total, f"halves.{name}")
    run = graph.run()
    assert (run.metric("dark", "total"), run.metric("light", "total")) == (3, 25)
    assert run.table("halves.dark")["level"] == [0, 1, 2]
    assert [str(f) for f in run.failures] == [
        "step grey: the step halves has no table 'grey'; it has: dark, light"
    ]


def as_dicts(image: Image) -> list[dict]:
    return [{"n": n} for n in range(image[0, 0] % 3)]


def as_columns(image: Image) -> Table:
    return Table({"n": np.arange(image[0, 0] % 3)})


as_dicts.version = as_columns.version = "1"


@pytest.mark.parametrize("step", [as_dicts, as_columns])
def test_an_image_gives_any_number_of_rows(shop, step):
    graph = shop.graph()
    graph.add("save", "write-table", graph.add("objects", step, "images"), path="o.csv")
    expected = [{"file": f"{level}.png", "n": n} for level in range(8) for n in range(level % 3)]
    for state in ("done", "cached"):
        run = graph.run()
        assert (run.table("objects").rows, run.steps["state"][1]) == (expected, state)
    assert sfumato.read_table("o.csv").rows == expected


def test_arrays_are_known_by_their_content(shop):
    def run(images):
        graph = sfumato.Graph()
        graph.add("means", "metrics", images)
        done = graph.run()
        return round(done.table("means")["mean"][0] * 255), done.steps["state"][-1]

    image = np.full((4, 4), 5, np.uint8)
    held = Images.of([image])
    assert [run(image), run([image.copy()])] == [(5, "done"), (5, "cached")]
    image += 1
    assert (run(image), held[0][0, 0]) == ((6, "done"), 5)
    found = Images.find("photos/0.png")
    assert run(found) == (0, "done")
    shop.photo("photos/0.png", 9)
    assert run(found) == (9, "done")
    with pytest.raises(sfumato.UsageError, match="list of images"):
        Images.of(image)


def test_a_frame_goes_through_a_graph():
    pandas = pytest.importorskip("pandas")

    def double(frame: pandas.DataFrame) -> pandas.DataFrame:
        return frame.assign(y=frame.x * 2)

    for x in (1, 2):
        graph = sfumato.Graph()
        graph.add("doubled", double, pandas.DataFrame({"id": ["007"], "x": [x]}))
        assert graph.run().table("doubled").rows == [{"id": "007", "x": x, "y": 2 * x}]


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    options = {
        "host": "127.0.0.1",
        "n_workers": 1,
        "dashboard_address": None,
        "silence_logs": logging.CRITICAL,
    }
    with (
        distributed.LocalCluster(**options) as cluster,
        distributed.Client(cluster, set_as_default=False) as made,
    ):
        yield made


def test_workers_run_a_file_that_they_cannot_import(shop, client):
    Path("mine.py").write_text(
        "from __future__ import annotations\nimport os, sfumato\nfrom levels import GAIN\n"
        "def rows(image: sfumato.Image) -> list[dict]:\n"
        "    return [{'level': int(image[0, 0]) * GAIN, 'pid': os.getpid()}] * 2\n"
    )
    for gain in (2, 3):
        Path("levels.py").write_text(f"GAIN = {gain}")
        graph = sfumato.Graph()
        graph.add("rows", "mine.py:rows", np.full((2, 2), 5, np.uint8))
        table = graph.run(scheduler=client).table("rows")
        assert (table["level"], os.getpid() in table["pid"]) == ([5 * gain] * 2, False)


def test_workers_read_the_format_of_a_files_own_reader(shop, client):
    Path("mine.py").write_text(
        "import numpy as np, sfumato\n"
        "class Digit(sfumato.ImageFile):\n"
        "    def read(self, *limits): return np.full((2, 2), int(self.path.read_text()), np.uint8)\n"
        "def digits() -> sfumato.Images: return sfumato.Images.of([Digit(HERE, None, 'a')])\n"
        "HERE = __file__.replace('mine.py', 'digit')\n"
    )
    for digit in (4, 5):
        Path("digit").write_text(str(digit))
        graph = sfumato.Graph()
        graph.add("means", "metrics", graph.add("digits", "mine.py:digits"))
        assert graph.run(scheduler=client).metric("means", "mean") == pytest.approx(digit / 255)


def test_workers_run_a_programs_functions_with_their_outputs(shop, client):
    def parts(image: Image) -> dict[str, Image]:
        return {"same": image, "more": add(image, offset)}

    def level(image: Image) -> int:
        return int(image[0, 0])

    def total(first: Table, second: Table) -> dict:
        return {"total": sum(first["level"]) + sum(second["level"])}

    for offset in (1, 2):
        graph = shop.graph()
        graph.add("parts", parts, "images")
        graph.add("total", total, graph.add("levels", level, "parts.more"), Table({"level": [100]}))
        assert graph.run(scheduler=client).metric("total", "total") == 128 + 8 * offset


def ratio(above: Image, below: Image) -> Image:
    return above / below


def extremes(image: Image) -> dict:
    measured = image[~sfumato.missing_pixels(image)]
    return {"least": measured.min(), "greatest": measured.max()}


@pytest.mark.parametrize("dtype", [np.int16, np.float32])
def test_a_function_gets_a_signed_files_numbers_and_keeps_its_gaps(shop, dtype):
    bands = {"above": [[-300, 800, -9999, 50]], "below": [[100, 200, 7, -9999]]}
    graph = sfumato.Graph()
    for name, numbers in bands.items():
        Path(name).mkdir()
        tifffile.imwrite(f"{name}/a.tif", np.array(numbers, dtype), extratags=[(42113, "s", 0, "-9999")])
        graph.add(name, "read-images", path=name)
    graph.add("extremes", extremes, "above")
    graph.add("save", "write-images", graph.add("ratio", ratio, "above", "below"), path="ratio.tif")
    assert graph.run().table("extremes").rows == [{"file": "a.tif", "least": -300, "greatest": 800}]
    np.testing.assert_array_equal(tifffile.imread("ratio.tif"), [[-3, 4, np.nan, np.nan]])


def test_a_file_that_writes_runs_every_time(study):
    mine = "import numpy as np\n" + HALVE.replace("return", "np.save('seen', image); return")
    for _ in range(2):
        assert study({"mine.py": mine}) == (3, "done")
        Path("seen.npy").unlink()


def test_a_union_that_would_crash_msgspec_is_refused():
    sides = Annotated[int, sfumato.about("A side.", ge=1)] | tuple[int, int]

    def shrink(image: Image, size: sides = 3) -> Image:
        return image

    class Shrink(sfumato.ImageStep):
        size: list[sides] | None = None

    with pytest.raises(sfumato.UsageError, match="size cannot be either"):
        step_of(shrink)
    with pytest.raises(sfumato.UsageError, match="size cannot be either"):
        Shrink.configure({"size": [[1, 2]]})
