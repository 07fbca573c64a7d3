"""Writers that put the pages of one file into one file again."""

import numpy as np
import pytest
import tifffile

import sfumato


class Cube(sfumato.Writer):
    version = "1"
    suffix = ".cube"
    joins_pages = True

    def write_pages(self, source, file, pages, images):
        np.save(file, np.stack(list(images)))


class FailsOnBright(sfumato.ImageStep):
    def apply(self, image):
        if image.min() == 3:
            raise sfumato.InputError("too bright")
        return image


@pytest.fixture
def stacks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "stacks").mkdir()
    made = {"a": np.arange(9, dtype=np.uint8), "b": np.array([7, 5], np.uint8)}
    made = {name: values[:, None, None] * np.ones((6, 5), np.uint8) for name, values in made.items()}
    for name, pages in made.items():
        tifffile.imwrite(f"stacks/{name}.tif", pages, photometric="minisblack")
    return made


def graph_of(*steps):
    graph = sfumato.Graph()
    last = graph.add("images", "read-images", path="stacks")
    for step in steps:
        last = graph.add("step", step, last)
    graph.add("save", Cube, last, path="out")
    return graph


def test_each_file_gives_one_file_with_its_pages_in_order(stacks):
    run = graph_of().run(threads=3)
    assert [(item.image.relative, item.image.page) for item in run.written("save")] == [
        ("a.tif", None),
        ("b.tif", None),
    ]
    for name, pages in stacks.items():
        assert np.array_equal(np.load(f"out/{name}.cube"), pages)


def test_a_file_is_written_again_only_if_any_of_its_pages_changed(stacks):
    graph_of().run()
    stacks["a"][-1] = 200
    tifffile.imwrite("stacks/a.tif", stacks["a"], photometric="minisblack")
    assert [item.replaced for item in graph_of().run().written("save")] == [True, False]
    assert np.array_equal(np.load("out/a.cube"), stacks["a"])


def test_a_bad_page_leaves_no_file_with_a_gap(stacks, tmp_path):
    run = graph_of(FailsOnBright).run()
    assert [failure.cause for failure in run.failures] == ["page 3: too bright"]
    assert [file.name for file in (tmp_path / "out").glob("[!.]*")] == ["b.cube"]
