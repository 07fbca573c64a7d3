"""The sources are hand-built ONNX files that each trust one colour channel, so no network is trained."""

import subprocess
import sys
import zipfile

import numpy as np
import pytest

import sfumato
from boundary_sets import discs, write_discs
from sfumato.datasets.seen import SeenPictures, picture_digest
from sfumato.runtime.format import Description
from sfumato.runtime.verified import image_graph, write

RULES = sfumato.default_engine().fuzzy_system("fuzzy-sobel").text


def source(path, task, channel, labels=("dark", "light"), seen=SeenPictures()):  # noqa: B008
    """The chance of "light" is the channel's level: at each pixel, or on average."""
    graph, rgb = image_graph()
    level = graph.op(
        "Div", graph.cast(graph.op("Gather", rgb, [channel], axis=3), np.float32), np.float32(255)
    )
    notes = {
        "masks": {"spans": [[0, 0, 0], [255, 255, 1]]},
        "tiling": {"halo": channel, "alignment": 2 + channel},
    }
    if task == "classify":
        level, notes = graph.op("ReduceMean", level, [1, 2], keepdims=0), {}
    columns = [level if label == "light" else graph.op("Sub", np.float32(1), level) for label in labels]
    graph.output(
        "probabilities",
        graph.op("Concat", *columns, axis=-1),
        np.float32,
        ["N", *(() if task == "classify" else "HW"), 2],
    )
    notes |= seen.to_provenance()
    write(graph, Description(task, list(labels), notes), path)
    return path


def sources(folder, task):
    orders = [("dark", "light"), ("light", "dark"), ("dark", "light")]
    return [source(folder / f"{name}.onnx", task, at, orders[at]) for at, name in enumerate("rgb")]


def noisy(rng, light):
    """Red and green tell the class, each with errors of its own. Blue tells nothing."""
    levels = 70 + 115 * np.expand_dims(light, -1) + rng.normal(0, 45, (*np.shape(light), 3))
    levels[..., 2] = rng.choice([0, 255], np.shape(light))
    return levels.clip(0, 255).astype(np.uint8)


def write_classes(root, rng, counts):
    for split, count in counts.items():
        for number in range(count):
            picture = np.tile(noisy(rng, number % 2), (len(split) + 1, 4, 1))
            sfumato.write_image(root / split / ("dark", "light")[number % 2] / f"{number}.png", picture)
    return root


def write_masks(root, rng, count=4):
    for number in range(count):
        light = np.kron(rng.random((4, 5)) < 0.4, np.ones((8, 8), np.uint8))
        sfumato.write_image(root / f"images/{number}.png", noisy(rng, light))
        sfumato.write_image(root / f"masks/{number}.png", light * np.uint8(255))
    return root


def by_source(fusion, column):
    return dict(zip(fusion.scores["source"], fusion.scores[column], strict=True))


def test_classifiers_are_fitted_on_val_and_scored_on_test(rng, tmp_path):
    data = write_classes(tmp_path / "data", rng, {"train": 6, "val": 120, "test": 200})
    fusion = sfumato.fuse(sources(tmp_path, "classify"), data, output=tmp_path / "fused.onnx")
    files = sorted((data / "test").rglob("*.png"))
    levels = np.array([sfumato.read_image(file)[0, 0] for file in files]) / 255
    light = np.array([file.parent.name == "light" for file in files])
    assert fusion.images == {"fitted": 120, "scored": 200}
    accuracy = by_source(fusion, "accuracy")
    assert accuracy["g"] == np.mean((levels[:, 1] > 0.5) == light)
    assert accuracy["mean"] == np.mean((levels.mean(axis=1) > 0.5) == light)
    assert accuracy["fusion"] > max(accuracy["r"], accuracy["g"], accuracy["mean"])
    assert fusion.measure.shapley[2] < 0.15

    for name in "rgb":
        (tmp_path / f"{name}.onnx").unlink()
    predictor = sfumato.Predictor(tmp_path / "fused.onnx")
    support = fusion.measure.choquet(np.stack([1 - levels, levels], axis=1))
    for said in predictor.predict(files), fusion.predict(files):
        assert said.probabilities == pytest.approx(support / support.sum(axis=1, keepdims=True), abs=1e-4)
        assert np.mean((np.array(said.labels) == "light") == light) == accuracy["fusion"]
    assert sfumato.FuzzyMeasure(**predictor.provenance["measure"])["r", "b"] == fusion.measure["r", "b"]


def test_the_scored_images_have_no_say_in_the_measure(rng, tmp_path):
    data, models = (
        write_classes(tmp_path / "data", rng, {"val": 30, "test": 6}),
        sources(tmp_path, "classify"),
    )
    before = sfumato.fuse(models, data).measure.values
    write_classes(data, rng, {"test": 10})
    assert sfumato.fuse(models, data).measure.values.tolist() == before.tolist()


def test_a_picture_that_was_fitted_on_is_not_scored(rng, tmp_path):
    data = write_classes(tmp_path / "data", rng, {"val": 6, "test": 4})
    (data / "test/dark/copy.png").write_bytes((data / "val/dark/0.png").read_bytes())
    assert sfumato.fuse(sources(tmp_path, "classify"), data).images == {"fitted": 6, "scored": 4}


def test_a_source_says_what_it_learned_from_in_a_folder_without_splits(rng, tmp_path):
    data = write_classes(tmp_path / "data", rng, {"": 30})
    digests = [picture_digest(sfumato.read_image(path)) for path in sorted(data.glob("*/*.png"))]

    def fused(seen):
        return sfumato.fuse(
            [
                source(tmp_path / "a.onnx", "classify", 0, seen=seen),
                source(tmp_path / "b.onnx", "classify", 1),
            ],
            data,
        )

    assert sum(fused(SeenPictures.of(digests[::3])).images.values()) == 20
    with pytest.raises(sfumato.InputError, match="0 images that no source learned from"):
        fused(SeenPictures.of(digests))
    with pytest.raises(sfumato.InputError, match="cannot name them all"):
        fused(SeenPictures.of(digests[::3], most=4))


def test_a_trained_detector_is_not_fused_on_its_training_images(tmp_path):
    data = write_discs(tmp_path / "data", {"": 6})
    sfumato.train(sfumato.scan_pairs(data)[:2], task="edges", validation=0, output=tmp_path / "mine.npz")
    assert sfumato.fuse([tmp_path / "mine.npz", "sobel"], data, thresholds=5).images == {
        "fitted": 2,
        "scored": 2,
    }


@pytest.mark.parametrize("other", ["val", "test"])
def test_what_the_sources_learned_from_is_left_out(rng, tmp_path, other):
    data = write_classes(tmp_path / "data", rng, {"train": 20, other: 8})
    (data / other / "dark/copy.png").write_bytes((data / "train/dark/0.png").read_bytes())
    assert sfumato.fuse(sources(tmp_path, "classify"), data).images == {"fitted": 4, "scored": 4}


def test_sure_sources_that_disagree_still_give_probabilities(rng, tmp_path):
    fusion = sfumato.fuse(sources(tmp_path, "classify")[:2], write_classes(tmp_path / "data", rng, {"": 8}))
    fusion.measure = fusion._kind.measure = sfumato.FuzzyMeasure.of_owa([0, 1])
    predictor = sfumato.Predictor(fusion.export(tmp_path / "least.onnx"))
    assert predictor.predict(np.array([[[255, 0, 0]]], np.uint8)).probabilities.tolist() == [[0.5, 0.5]]


@pytest.mark.parametrize("threads", [1, 3])
def test_segmenters(rng, tmp_path, threads):
    fusion = sfumato.fuse(sources(tmp_path, "segment"), write_masks(tmp_path / "data", rng))
    iou = by_source(fusion, "iou")
    assert fusion.images == {"fitted": 2, "scored": 2}
    assert iou["fusion"] > max(iou["r"], iou["g"], iou["mean"])
    predictor = sfumato.Predictor(fusion.export(tmp_path / "fused.onnx"), threads=threads)
    assert predictor.provenance["tiling"] == {"halo": 2, "alignment": 12}
    assert predictor.mask_values.tolist() == [0, 255]
    image = rng.integers(0, 4, (150, 301, 3), np.uint8) * 85  # with ties
    np.testing.assert_allclose(predictor.predict(image)[1][0], fusion.predict(image)[1][0], atol=1e-5)


def test_edge_detectors_are_stored_whole_and_without_their_folders(rng, tmp_path):
    (rules := tmp_path / "mine.yaml").write_text(RULES)
    data = write_discs(tmp_path / "discs", {"val": 3, "test": 2})
    given = [rules, {"use": "canny", "with": {"sigma": 2}}, {"use": "fuzzy", "with": {"rules": rules}}]
    fusion = sfumato.fuse(given, data, output=tmp_path / "fused.npz", thresholds=9)
    assert fusion.scores["source"] == ["mine", "canny", "fuzzy", "mean", "fusion"]
    image = discs(rng)[0]
    maps = [
        sfumato.detect(image, rules),
        sfumato.detect(image, "canny", sigma=2),
        sfumato.detect(image, rules),
    ]
    alone = sfumato.evaluate_detector(rules, data, "test", thresholds=9).ods
    rules.unlink()
    for detector in fusion.detector, tmp_path / "fused.npz":
        np.testing.assert_allclose(
            sfumato.detect(image, detector), fusion.measure.choquet(maps, 0), atol=1e-6
        )
    together = sfumato.evaluate_detector(tmp_path / "fused.npz", data, "test", thresholds=9).ods
    assert (by_source(fusion, "ods")["mine"], fusion.summary["ods"]) == (alone, together)
    assert str(tmp_path).encode() not in zipfile.ZipFile(tmp_path / "fused.npz").read("sfumato-detector.json")
    with pytest.raises(sfumato.UsageError, match="canny has no ONNX form"):
        fusion.export(tmp_path / "fused.onnx")


def test_edge_detectors_export_where_all_of_them_do(rng, tmp_path):
    given = [sfumato.export_detector("prewitt", tmp_path / "p.onnx"), "fuzzy-sobel", "laplacian"]
    fusion = sfumato.fuse(given, write_discs(tmp_path / "discs", {"": 4}), thresholds=3)
    image = discs(rng, (70, 45))[0]
    exported = sfumato.Predictor(fusion.export(tmp_path / "fused.onnx")).detect(image)[0]
    np.testing.assert_allclose(exported, sfumato.detect(image, fusion.detector.as_exported()), atol=1e-3)


def test_the_recipe_needs_no_tensorflow(rng, tmp_path):
    sources(tmp_path, "segment")
    write_masks(tmp_path / "data", rng)
    script = (
        "import sys; sys.modules.update(tensorflow=None, keras=None); from sfumato.cli import main\n"
        "main('run fuse-models --set data=data --set sources=r.onnx,g.onnx'.split())"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert sfumato.read_table(tmp_path / "fusion/scores.csv")["source"] == ["r", "g", "mean", "fusion"]
    assert sfumato.Predictor(tmp_path / "fusion/fusion.onnx").task == "segment"


class Channel(sfumato.Step):
    channel: int

    def run(self, *, folder) -> sfumato.Result:
        return sfumato.Result(files={"model": source(folder / "model.onnx", "classify", self.channel)})


def test_the_step_takes_the_models_of_a_sweep_and_the_images_of_a_step(rng, tmp_path):
    graph = sfumato.Graph(sweep={"channel": [0, 1]})
    images = graph.add("images", "read-images", path=write_classes(tmp_path / "data", rng, {"": 12}))
    graph.add("fused", "fuse", images, graph.add("fit", Channel, channel="${channel}"), collect="all")
    graph.add("said", "predict", images, model="${fused.model}")
    run = graph.run(report=False)
    assert run.table("fused")["source"] == ["channel=0", "channel=1", "mean", "fusion"]
    assert len(run.table("said")) == 12


def test_a_source_is_never_written_over(rng, tmp_path):
    red, green, _ = sources(tmp_path, "classify")
    data, before = write_classes(tmp_path / "data", rng, {"": 8}), red.read_bytes()
    given = [{"use": str(red), "name": "red"}, str(green)]
    with pytest.raises(sfumato.UsageError, match="would replace the input"):
        sfumato.fuse(given, data).export(red)
    graph = sfumato.Graph()
    graph.add("fused", "fuse", sources=given, data=str(data), path=str(red))
    with pytest.raises(sfumato.UsageError, match=r"would replace the input|is one of the sources"):
        graph.run()
    assert red.read_bytes() == before


def test_refusals(rng, tmp_path):
    red, green, _ = sources(tmp_path, "classify")
    masker, other = (
        source(tmp_path / "s.onnx", "segment", 0),
        source(tmp_path / "o.onnx", "classify", 0, "xy"),
    )
    data, masks = write_classes(tmp_path / "data", rng, {"": 8}), write_masks(tmp_path / "roads", rng)
    for message, given, folder, options in [
        ("2 to 10, not 1", [red], data, {}),
        ("2 to 10, not 11", [red] * 11, data, {}),
        ("are a list", red, data, {}),
        ("a source is a file", [red, object()], data, {}),
        (r"one task: .*r.onnx \(classify\), sobel \(edges\)", [red, "sobel"], data, {}),
        ("only one has 'dark'", [red, other], data, {}),
        ("the class 'dark', which the sources lack", [other, other], data, {}),
        ("no such model file", [red, "gone.onnx"], data, {}),
        ("would replace the input", [red, green], data, {"output": green}),
        (r"ends in \.onnx", [red, green], data, {"output": tmp_path / "f.npz"}),
        ("test must be", [red, green], data, {"test": 1}),
        ("too few", [red, green], write_classes(tmp_path / "few", rng, {"": 2}), {}),
        ("must hold a folder named images", [masker, masker], data, {}),
    ]:
        with pytest.raises(sfumato.SfumatoError, match=message):
            sfumato.fuse(given, folder, **options)
    sfumato.write_image(masks / "masks/1.png", np.zeros((5, 5), np.uint8))
    with pytest.raises(sfumato.InputError, match=r"1\.png is 5x5"):
        sfumato.fuse([masker, masker], masks)
