import json
from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageFont
import pytest
import tifffile
from click.testing import CliRunner

import sfumato
from sfumato.cli import main
from sfumato.objects import ObjectFinder, ObjectMeasurer, Outlines

RULES = """\
inputs:
  area: {terms: {small: "ramp(400, 200)", large: "ramp(200, 400)"}}
  Solidity: {terms: {ragged: "ramp(0.6, 0.5)"}}
outputs:
  size: {terms: [big, <b>tiny, torn]}
rules:
  - if area is large then size is big
  - if area is small then size is <b>tiny
  - if Solidity is ragged then size is torn
"""
ORANGE, BLUE = [255, 165, 0], [46, 184, 255]


def squares(*sides):
    mask = np.zeros((64, 128), np.uint8)
    for place, side in enumerate(sides):
        mask[10 : 10 + side, 5 + 40 * place : 5 + 40 * place + side] = 200
    return mask


def objects(*arguments):
    return CliRunner().invoke(main, ["objects", *arguments, "--set", "start=mask", "--set", "split=false"])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("grade.yaml").write_text(RULES)
    for name, sides in {"a/1": (30, 10, 20), "a/blank": (), "b/1": (10,)}.items():
        sfumato.write_image(f"in/{name}.png", squares(*sides))


@pytest.fixture
def searches(monkeypatch):
    calls = []

    def counted(method):
        def counting(self, image, seeds=None):
            calls.append(method.__name__)
            return method(self, image, seeds)

        return counting

    for name in "apply", "apply_in_bands":
        monkeypatch.setattr(ObjectFinder, name, counted(getattr(ObjectFinder, name)))
    return calls


def test_one_line_gives_labels_tables_overlays_and_a_report(searches):
    Path("in/b/broken.png").write_text("no picture")
    result = objects("in", "-o", "out", "--rules", "grade.yaml", "--json")
    assert result.exit_code == 1
    assert searches == ["apply"] * 3
    assert json.loads(result.stdout)["count"] == 4
    assert len(json.loads(result.stdout)["failures"]) == 1
    labels = sfumato.read_image("out/a/1.png")
    with PIL.Image.open("out/a/1.png") as stored:
        assert stored.mode == "I;16"
    assert np.bincount(labels.ravel())[1:].tolist() == [900, 100, 400]
    assert sfumato.read_table("out/objects.csv")["size"] == ["big", "<b>tiny", "big", "<b>tiny"]
    images, folders = sfumato.read_table("out/images.csv"), sfumato.read_table("out/folders.csv")
    assert images["file"] == ["a/1.png", "a/blank.png", "b/1.png"]
    assert (images["count"], images["size is big"], images["size is torn"]) == ([3, 0, 1], [2, 0, 0], [0] * 3)
    assert images["mean_area"] == [pytest.approx(1400 / 3), None, 100]
    assert (folders["folder"], folders["images"], folders["count"]) == (["a", "b"], [2, 1], [3, 1])
    first, second = (sfumato.read_image(f"out/overlays/{name}/1.png") for name in "ab")
    assert [first[40, 60].tolist(), first[40, 200].tolist(), second[40, 40].tolist()] == [ORANGE, BLUE, BLUE]
    page = Path("out/report.html").read_text()
    assert "<b>tiny" not in page
    assert "size is &lt;b&gt;tiny: least certain" in page
    assert "b/broken.png" in page


def test_filtered_objects_leave_the_labels_and_the_counts():
    keep = "--keep", "size is big", "--keep", "area<200"
    assert objects("in", "-o", "out", "--rules", "grade.yaml", *keep[:2]).exit_code == 0
    assert np.unique(sfumato.read_image("out/a/1.png")).tolist() == [0, 1, 3]
    assert sfumato.read_table("out/images.csv")["count"] == [2, 0, 0]
    assert objects("in", "-o", "out", *keep[2:], "--pixel-size", "0.5", "--unit", "mm").exit_code == 0
    assert sfumato.read_table("out/objects.csv")["area"] == [25, 100, 25]


def test_a_condition_may_quote_its_word_and_say_no():
    keep = "--keep", "file is 'a/1.png'", "--keep", "touches_border is no"
    assert objects("in", "-o", "out", *keep).exit_code == 0
    assert sfumato.read_table("out/images.csv")["count"] == [3, 0, 0]


def test_rules_that_give_words_are_saved_as_yaml_only():
    rules = sfumato.FuzzySystem.load("grade.yaml")
    rules.save("again.yaml")
    assert sfumato.FuzzySystem.load("again.yaml") == rules
    for name in "again.fis", "again.fll", "again.fcl":
        with pytest.raises(sfumato.SfumatoError, match="'size' is a word"):
            rules.save(name)
        assert not Path(name).exists()


def test_a_condition_turns_on_its_extra_and_an_object_may_stay_undecided():
    Path("grade.yaml").write_text(RULES.replace("400, 200", "9, 8"))
    options = "--keep", "neighbours is 0", "--colour", "size_degree"
    assert objects("in/b", "-o", "out", "--rules", "grade.yaml", *options).exit_code == 0
    assert sfumato.read_table("out/images.csv")["size undecided"] == [1]


def test_a_folder_with_no_objects_has_every_output():
    assert objects("in/a/blank.png", "-o", "out", "--rules", "grade.yaml").exit_code == 0
    assert sfumato.read_table("out/images.csv")["count"] == [0]
    assert "size_rule" in Path("out/objects.csv").read_text()


def test_pages_and_files_of_one_name_are_counted_apart():
    tifffile.imwrite("stack.tif", np.stack([squares(9, 9), squares()]), photometric="minisblack")
    assert objects("in/a/1.png", "in/b/1.png", "stack.tif", "-o", "out").exit_code == 0
    assert sorted(sfumato.read_table("out/images.csv")["count"]) == [0, 1, 2, 3]


def test_faults_are_refused_before_any_search(searches):
    Path("typo.yaml").write_text(RULES.replace("area", "aera"))
    result = objects("in", "-o", "out", "--rules", "typo.yaml")
    assert (result.exit_code, "did you mean 'area'" in result.stderr) == (2, True)
    for option in ("--colour", "aera"), ("--keep", "aera>5"):
        assert "did you mean 'area'" in objects("in", "-o", "out", *option).stderr
    for condition, cause in ("size is bug", "its words are: big"), ("area > nan", "one number"):
        result = objects("in", "-o", "out", "--rules", "grade.yaml", "--keep", condition)
        assert (result.exit_code, cause in result.stderr) == (2, True)
    assert objects("in", "-o", "out", "--pixel-size", "inf", "--unit", "mm").exit_code == 2
    Path("clash.yaml").write_text(RULES.replace("size", "label"))
    assert "would replace that column" in objects("in", "-o", "out", "--rules", "clash.yaml").stderr
    assert objects("in", "-o", "out", "--rules", "absent.yaml").stderr.count("absent.yaml") == 1
    sfumato.write_image("out/overlays/a/1.png", squares())
    result = objects("in", "-o", "out")
    assert (result.exit_code, "--overwrite" in result.stderr) == (2, True)
    assert not searches
    assert objects("in", "-o", "out", "--overwrite").exit_code == 0


def test_an_image_that_fails_in_measuring_gets_no_blank_labels_or_overlay(monkeypatch):
    measure = ObjectMeasurer.row

    def failing(self, labels, image=None, parents=None):
        if labels.max() == 3:
            raise sfumato.InputError("too many")
        return measure(self, labels, image, parents)

    monkeypatch.setattr(ObjectMeasurer, "row", failing)
    assert objects("in", "-o", "out").exit_code == 1
    written = sorted(path.relative_to("out").as_posix() for path in Path("out").rglob("*.png"))
    assert written == ["a/blank.png", "b/1.png", "overlays/a/blank.png", "overlays/b/1.png"]
    assert sfumato.read_image("out/b/1.png").sum() == 100


def test_an_image_without_the_intensity_that_is_read_fails_and_is_not_counted_as_empty():
    sfumato.write_image("in/b/red.png", np.dstack([squares(20, 20), squares(), squares()]))
    result = CliRunner().invoke(main, ["objects", "in/b", "-o", "out", "--keep", "intensity_mean > 10"])
    assert result.exit_code == 1
    assert "red.png" in result.stderr
    assert "intensity_mean-0" in result.stderr
    images = sfumato.read_table("out/images.csv")
    assert (images["file"], images["count"]) == (["1.png"], [1])


def test_sizes_in_different_units_are_not_held_to_one_limit():
    size = {"axes": "YX", "PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}
    tifffile.imwrite("in/b/scaled.ome.tif", squares(30), metadata=size)
    for options in ("--rules", "grade.yaml"), ("--keep", "area > 300"):
        result = objects("in/b", "-o", "out", *options)
        assert (result.exit_code, "area is in px² and µm²" in result.stderr) == (1, True)
    assert objects("in/b", "-o", "out", "--keep", "eccentricity < 0.5").exit_code == 0
    assert sfumato.read_table("out/objects.csv")["area"] == [100, 225]


def test_a_legend_names_the_unit(monkeypatch):
    titles = set()
    monkeypatch.setattr(Outlines, "_with_legend", lambda self, rgb: titles.add(self.title) or rgb)
    assert objects("in", "-o", "out", "--pixel-size", "0.5", "--unit", "µm").exit_code == 0
    assert titles == {"area (µm²)"}


def test_a_legend_tells_letters_beyond_ascii_apart():
    try:
        PIL.ImageFont.truetype("DejaVuSans.ttf")
    except OSError:
        pytest.skip("needs the font DejaVu Sans")
    legends = [Outlines(numbers=[], colours=[], title="", legend=[(letter, 0)]) for letter in "µößжλ"]
    assert len({legend.apply(squares(), squares()).tobytes() for legend in legends}) == 5


def test_too_many_objects_for_png_go_into_a_tiff():
    dots = np.zeros((520, 520), np.uint8)
    dots[::2, ::2] = 255
    sfumato.write_image("dots.png", dots)
    result = objects("dots.png", "-o", "out", "--json")
    assert json.loads(result.stdout)["written"][0]["output"].endswith("dots.tif")
    assert tifffile.imread("out/dots.tif").max() == 260**2
    assert not Path("out/dots.png").exists()


def test_a_large_image_is_searched_once_in_bands_and_gives_the_same_files(searches):
    tifffile.imwrite("large.tif", np.tile(squares(30, 10, 20), (4, 2)), tile=(64, 64))
    graph = sfumato.Graph.load("count-objects")
    for out, pixels in ("banded", 10_000), ("whole", 10**6):
        params = {"images": "large.tif", "out": out, "rules": "grade.yaml", "labels.start": "mask"}
        assert graph.run(params, cache=False, report=False, tile_pixels=pixels).ok
    assert searches == ["apply_in_bands", "apply"]
    for name in "large.png", "overlays/large.png":
        np.testing.assert_array_equal(
            sfumato.read_image(f"banded/{name}"), sfumato.read_image(f"whole/{name}")
        )
    for name in "objects.csv", "report.html":
        assert Path("banded", name).read_text() == Path("whole", name).read_text()


def test_changed_rules_redraw_cached_overlays_without_a_search(searches):
    params = {"images": "in/b", "rules": "grade.yaml", "labels.start": "mask"}
    for limit, colour in ("400, 200", BLUE), ("9, 8", [153] * 3):
        Path("grade.yaml").write_text(RULES.replace("400, 200", limit))
        assert sfumato.Graph.load("count-objects").run(params, cache="cache").ok
        assert sfumato.read_image("objects/overlays/1.png")[40, 40].tolist() == colour
    assert searches == ["apply"]
