import importlib
import json
import os
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import sfumato
from sfumato.cache.store import Cache
from studies import Fit, Shift


@pytest.fixture
def graph(shop):
    graph = shop.graph(params={"by": 1, "seconds": 0})
    graph.add("shift", Shift, "images", by="${by}", seconds="${seconds}")
    graph.add("save", "write-images", "shift", path="out")
    return graph


def level(path):
    return sfumato.read_image(path)[0, 0]


def test_only_what_changed_is_computed(shop, graph, monkeypatch):
    # On a busy machine, a quick step would seem slow enough to keep.
    monkeypatch.setattr("sfumato.execution.pictures._SECONDS_TO_STORE", 60)
    graph.run()
    assert len(shop.log()) == 8
    Path("photos/0.png").touch()
    graph.run()
    assert shop.log() == []
    Path("out/1.png").unlink()
    shop.photo("out/2.png", 99)
    shop.photo("photos/3.png", 50)
    graph.run(overwrite=True)
    assert len(shop.log()) == 3
    assert [level(f"out/{k}.png") for k in range(4)] == [1, 2, 3, 51]
    for by in (2, 1):
        graph.run({"by": by})
        assert level("out/0.png") == by


def test_an_edit_that_keeps_size_and_date_is_noticed(shop):
    graph = sfumato.Graph()
    graph.add("scores", "metrics", graph.add("images", "read-images", path="a.pgm"))
    for value in (0, 255):
        with Path("a.pgm").open("wb") as file:
            file.write(b"P5 1 1 255\n" + bytes([value]))
        os.utime("a.pgm", (1e9, 1e9))
        time.sleep(0.06)
        assert graph.run().table("scores")["mean"] == [value / 255]


def test_only_costly_images_are_stored(shop, graph):
    graph.run({"seconds": 0.03})
    shutil.rmtree("out")
    shop.log()
    graph.run({"seconds": 0.03})
    assert (shop.log(), level("out/7.png")) == ([], 8)
    quick = sfumato.Graph()
    sfumato.write_image("large.png", np.zeros((4000, 4000), np.uint8))
    quick.add(
        "save",
        "write-images",
        quick.add("grey", "grey", quick.add("a", "read-images", path="large.png")),
        path="o",
    )
    quick.run()
    assert Cache().usage()["images"]["entries"] == 8


def test_an_edited_plugin_or_its_helper_is_noticed(shop, monkeypatch):
    monkeypatch.syspath_prepend(".")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    Path("edited").mkdir()
    code = "import sfumato\nclass Add(sfumato.ImageStep):\n def apply(self, image):\n"
    code += "  from .deep import K\n  return image + K + {}"
    for own, helper in [(1, 10), (2, 10), (2, 20)]:
        Path("edited/__init__.py").write_text(code.format(own))
        Path("edited/deep.py").write_text(f"K = {helper}")
        for name in ("edited", "edited.deep"):
            monkeypatch.delitem(sys.modules, name, raising=False)
        importlib.invalidate_caches()
        graph = shop.graph()
        graph.add(
            "save",
            "write-images",
            graph.add("add", importlib.import_module("edited").Add, "images"),
            path="out",
        )
        graph.run()
        assert level("out/0.png") == own + helper


def test_a_class_retyped_in_a_notebook_is_noticed(shop, monkeypatch):
    monkeypatch.delattr(sys.modules["__main__"], "__file__", raising=False)
    for own, constant in [(1, 10), (2, 10), (2, 20)]:
        cell = {"__name__": "__main__", "sfumato": sfumato, "K": constant}
        exec(f"class Add(sfumato.ImageStep):\n def apply(self, image): return image + K + {own}", cell)
        graph = shop.graph()
        graph.add("save", "write-images", graph.add("add", cell["Add"], "images"), path="out")
        graph.run()
        assert level("out/0.png") == own + constant


def test_the_values_that_a_closure_or_a_notebook_names_are_noticed(shop):
    def adding(amount):
        class Add(sfumato.ImageStep):
            def apply(self, image):
                return image + amount

        return Add

    cell = {"__name__": "__main__", "sfumato": sfumato}
    exec("class Add(sfumato.ImageStep):\n def apply(self, image): return image + K", cell)
    for amount, plugin in enumerate([adding(1), adding(2), cell["Add"], cell["Add"]], 1):
        cell["K"] = amount
        graph = shop.graph()
        graph.add("save", "write-images", graph.add("add", plugin, "images"), path="out")
        graph.run()
        assert level("out/0.png") == amount
        assert graph.run().unversioned == {"steps": ["add"], "plugins": ["Add"]}


def test_an_edited_rule_file_is_noticed(shop, cli, rng):
    sfumato.write_image("photos/noise.png", noise := rng.integers(0, 256, (20, 20), np.uint8))
    graph = shop.graph()
    graph.add("save", "write-images", graph.add("edges", "rules.yaml", "images"), path="out")
    for name in ("fuzzy-sobel", "fuzzy-mg"):
        Path("rules.yaml").write_text(cli("plugins", "show", f"{name}-rules").stdout)
        graph.run()
        np.testing.assert_array_equal(
            sfumato.read_image("out/noise.png"), sfumato.detect(noise, name, dtype="uint8")
        )


def test_a_deleted_result_is_restored_and_a_damaged_entry_made_again(shop):
    graph = shop.graph()
    graph.add("fit", Fit, "images", path="weights.txt")
    stored = graph.run().result("fit").files["weights"]
    expected = Path("weights.txt").read_text()
    Path("weights.txt").unlink()
    graph.run()
    assert (Path("weights.txt").read_text(), shop.log()) == (expected, ["fit 0"])
    stored.write_text("damaged")
    Cache().index.path.write_bytes(b"damaged" * 999)
    assert graph.run().ok
    assert (Path("weights.txt").read_text(), shop.log()) == (expected, ["fit 0"])


def test_the_cap_and_the_commands(shop, graph, cli, monkeypatch):
    for k in range(8):
        sfumato.write_image(f"photos/{k}.png", np.full((300, 300), k, np.uint8))
    monkeypatch.setenv("SFUMATO_CACHE_GB", "0.0005")
    graph.run({"seconds": 0.02})
    info = json.loads(cli("cache", "info", "--json").stdout)
    assert 0 < info["kinds"]["images"]["entries"] < 8
    assert info["bytes"] <= info["limit"] == 500_000
    Path(info["folder"], "mine.txt").write_text("kept")
    assert cli("cache", "clear").exit_code == 0
    assert Cache().usage()["images"]["entries"] == 0
    assert Path(info["folder"], "mine.txt").exists()
    shop.log()
    graph.run({"seconds": 0.02})
    assert len(shop.log()) == 8


def test_clearing_spares_the_results_of_a_running_graph(shop):
    graph = shop.graph()
    graph.add("fit", Fit, "images")
    with Cache().in_use():
        weights = graph.run().result("fit").files["weights"]
        Cache().clear()
        assert weights.exists()
    Cache().clear()
    assert not weights.exists()


def test_runs_at_once(shop, graph):
    graph.add("fit", Fit, "shift", path="weights.txt")
    with ThreadPoolExecutor(4) as pool:
        runs = list(pool.map(lambda by: graph.run({"by": by, "seconds": 0.01}), [1, 1, 2, 2]))
    assert [run.result("fit").values["level"] * 255 for run in runs] == pytest.approx([4.5, 4.5, 5.5, 5.5])
    graph.run({"by": 1, "seconds": 0.01})
    assert [level(f"out/{k}.png") for k in range(8)] == list(range(1, 9))


def test_without_a_cache_nothing_is_kept(shop, graph):
    graph.add("fit", Fit, "images")
    runs = [graph.run(cache=False) for _ in range(2)]
    assert len(shop.log()) == 18
    assert runs[0].result("fit").files["weights"].exists()
    assert not Cache().folder.exists()
