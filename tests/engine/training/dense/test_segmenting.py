import json
import shutil

import numpy as np
import onnx
import onnxruntime
import PIL.Image
import pytest

import sfumato
from cuda_kernels import without_cuda_kernel
from mask_sets import COLOURS, photographed, regions, save
from sfumato.runtime import tiles
from sfumato.runtime.graph import OnnxGraph
from sfumato.training.dense.crops import CropBatches
from sfumato.training.dense.probabilities import split_head
from sfumato.training.dense.scale import fix_enlargements, narrowest_width, shrunk_planes
from surveyed import segmenting

LABELS = ["ground", "<b>sea", "tree"]
CLASSES = "ground=0,<b>sea=#0000ff,tree=#00c800"


@pytest.fixture(scope="module")
def discs(tmp_path_factory):
    root, rng = tmp_path_factory.mktemp("discs"), np.random.default_rng(0)
    for number, split in enumerate(["train"] * 6 + ["val", "test", "test"]):
        mask = regions(rng, 3, tuple(rng.integers(50, 90, 2))) * (number > 0)
        save(root / split / "images" / f"{number}.png", photographed(mask, rng))
        save(root / split / "Masks" / f"{number}_mask.png", COLOURS[mask])
    return root


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return tmp_path_factory.mktemp("model") / "m.onnx"


@pytest.fixture(scope="module")
def trained(discs, model, dense_engine):
    return sfumato.train(
        discs, "small-segmenter", classes=CLASSES, output=model, engine=dense_engine, shrink=2
    )


def test_a_quantized_segmenter_reports_the_score_of_its_own_masks(discs, tmp_path):
    path, small = tmp_path / "m.onnx", tmp_path / "small.onnx"
    settings = {"size": 32, "epochs": 1, "crops": 100, "ensemble": False, "shrink": 1}
    trained = sfumato.train(discs, "compact-unet", classes=CLASSES, output=path, progress=False, **settings)
    change = sfumato.quantize(path, discs, small, progress=False)
    assert (change.scored_on, change.images) == ("held-out", 3)
    assert change.iou_before > 0.5
    assert change.iou_after == pytest.approx(change.iou_before, abs=0.02)
    assert small.stat().st_size < 0.45 * path.stat().st_size
    assert sfumato.evaluate(small, discs / "test").values["iou"] == pytest.approx(trained.test_iou, abs=0.02)
    assert [given.name for given in onnx.load(small).graph.input] == ["image"]
    assert tiles.with_window_as_input(small)


def test_it_learns_and_its_scores_are_those_of_its_masks(trained, discs, model, cli, tmp_path):
    assert trained.scores["test_iou"] > 0.85
    images, drawn = discs / "test" / "images", tmp_path / "overlays"
    for masks, folder in ("truth", tmp_path / "own"), ("indices", tmp_path / "numbers"):
        assert not cli(
            "predict", model, images, "-o", folder, "--masks", masks, "--overlays", drawn
        ).exit_code
        scores = json.loads(
            cli("evaluate", folder, discs, "--task", "segment", "--classes", CLASSES, "--json").stdout
        )
        assert scores["iou"] == trained.scores["test_iou"]
    assert sfumato.evaluate(model, discs / "test", "segment").values["iou"] == scores["iou"]
    assert "inflate" in cli("evaluate", model, discs, "--task", "segment").stderr

    own, numbers, overlay = (
        sfumato.read_image(tmp_path / f / "7.png") for f in ("own", "numbers", "overlays")
    )
    np.testing.assert_array_equal(own, COLOURS[numbers])
    np.testing.assert_array_equal((overlay != sfumato.read_image(images / "7.png")).any(axis=2), numbers > 0)


def test_predict_refuses_what_would_lose_something(trained, model, discs, cli, tmp_path):
    image = discs / "test" / "images" / "7.png"
    for options, words in {
        (): "-o",
        ("-o", tmp_path / "m.jpg"): "JPEG",
        ("-o", tmp_path, "--overlays", tmp_path): "both write",
        ("--overlays", image): "replace the input",
    }.items():
        result = cli("predict", model, image, *options)
        assert (result.exit_code, words in result.stderr) == (2, True)


@pytest.mark.parametrize("threads", [1, 4])
def test_the_file_alone_gives_keras_answers_at_any_size(trained, model, threads, rng):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, options)
    assert json.loads(session.get_modelmeta().custom_metadata_map["labels"]) == LABELS
    for shape in (1, 1), (1, 30), (37, 2), (131, 77):
        batch = rng.integers(0, 256, (2, *shape, 3), np.uint8)
        (shares,) = session.run(None, {"image": batch})
        assert shares.shape == (2, *shape, 3)
        np.testing.assert_allclose(shares.sum(axis=3), 1, atol=1e-5)
        np.testing.assert_allclose(shares, trained.predict(batch).probabilities, atol=1e-4)


def test_tiles_equal_the_whole(trained, model, rng, monkeypatch):
    image, predictor = photographed(regions(rng, 3, (403, 311)), rng), sfumato.Predictor(model)
    (mask,), (whole,) = predictor.predict([image])
    monkeypatch.setattr(tiles, "_TILE_BYTES", 1)
    assert len(trained.learner.tiling.spans(311, tiles.side_for(trained.learner.tiling, 3, 2))) > 2
    np.testing.assert_allclose(predictor.predict([image]).probabilities[0], whole, atol=1e-5)
    np.testing.assert_array_equal(predictor.segment([image])[0], mask)


@pytest.mark.parametrize("shrink", [1, 2])
def test_many_classes_in_tiles_and_going_on_from_a_file(shrink, dense_engine, tmp_path, rng, monkeypatch):
    for number in range(2):
        mask = rng.permutation(np.arange(12, dtype=np.uint8)).reshape(3, 4).repeat(12, 0).repeat(12, 1)
        save(tmp_path / "data" / "images" / f"{number}.png", mask * np.uint8(20))
        save(tmp_path / "data" / "masks" / f"{number}.png", mask)
    options = {"engine": dense_engine, "epochs": 1, "crops": 8, "shrink": shrink, "validation": 0}
    first = sfumato.train(tmp_path / "data", "doubling-segmenter", output=tmp_path / "m.onnx", **options)
    image, predictor = rng.integers(0, 256, (333, 291, 3), np.uint8), sfumato.Predictor(tmp_path / "m.onnx")
    assert predictor._windowed
    assert without_cuda_kernel(onnx.load(predictor.path)) == set()
    assert split_head(first.network.model, first.network.keras)[1]
    monkeypatch.setattr(tiles, "_TILE_BYTES", 1)
    whole = first.predict([image]).probabilities[0]
    np.testing.assert_allclose(predictor.predict([image]).probabilities[0], whole, atol=1e-5)
    if shrink == 1:
        options |= {"start": tmp_path / "m.onnx", "learning_rate": 1e-9, "seed": 1}
        again = sfumato.train(tmp_path / "data", "doubling-segmenter", **options)
        np.testing.assert_allclose(again.predict([image]).probabilities[0], whole, atol=1e-5)


def test_the_report(trained, tmp_path):
    page = trained.report(tmp_path / "r.html").read_text()
    assert page.count("data:image/jpeg") == 12
    assert "#0000ff is &lt;b&gt;sea" in page
    assert "<b>sea" not in page


def test_every_missing_or_mis_sized_mask_is_named(discs, tmp_path, cli):
    masks = shutil.copytree(discs, tmp_path / "data") / "train" / "Masks"
    (masks / "1_mask.png").unlink()
    save(masks / "2_mask.png", np.zeros((5, 6), np.uint8))
    PIL.Image.open(masks / "3_mask.png").transpose(PIL.Image.Transpose.ROTATE_90).save(masks / "3_mask.png")
    (masks / "4_mask.png").write_bytes((masks / "4_mask.png").read_bytes()[:90])
    result = cli(
        "train", tmp_path / "data", "--task", "segment", "--model", "compact-unet", "-o", tmp_path / "m.onnx"
    )
    assert result.exit_code == 1
    for words in "1.png: no truth", "2_mask.png is 6x5, but its image", "EXIF", "4_mask.png: truncated":
        assert words in result.stderr


def test_a_graph_fits_a_fold_and_scores_its_masks(discs, dense_engine, tmp_path):
    (tmp_path / "g.yaml").write_text(f"""
version: 1
steps:
  images: {{use: read-images, with: {{path: ["{discs}/train/images", "{discs}/test/images"]}}}}
  held-out: {{use: split, from: images, with: {{part: test, folds: 3, fold: 1}}}}
  fit:
    use: fit-segmenter
    from: held-out
    with: {{data: "{discs}", model: small-segmenter, settings: {{images: 4, quarter_turns: true}}}}
  masks: {{use: segment, from: held-out, with: {{model: "${{fit.model}}"}}}}
  scores: {{use: evaluate-masks, from: masks, with: {{truth: "{discs}"}}}}
""")
    run = sfumato.Graph.load(tmp_path / "g.yaml", engine=dense_engine).run()
    assert run.ok, run.failures
    assert run.result("fit").values["iou"] == run.result("scores").values["iou"] > 0.7
    assert sfumato.Predictor(run.result("fit").files["model"]).provenance["images"]["train"] == 4


@pytest.mark.parametrize("factor", [2, 3, 4])
def test_shrinking_neither_blends_nor_shifts_a_target(factor):
    for ramp in np.indices((48, 48), np.uint8) * np.uint8(2):
        small = shrunk_planes(np.dstack([ramp] * 4), factor).astype(float)
        assert (small[..., 3] % 2 == 0).all()
        assert small[..., 3].mean() == small[..., 0].mean() == ramp.mean()


@pytest.mark.parametrize(
    ("operator", "by", "operators"), [("Mul", [1, 1, 3, 3], 2), ("Add", [0, 0, 4, 6], 4)]
)
def test_only_a_steady_enlargement_loses_its_computed_size(operator, by, operators):
    graph = OnnxGraph()
    image = graph.input("input", np.float32, [1, "H", "W", 3])
    sizes = graph.op(operator, graph.op("Shape", image), by)
    graph.output("large", graph.op("Resize", image, "", "", sizes), np.float32, None)
    fix_enlargements(model := graph.to_model("resize"), 3, 2)
    assert len(model.graph.node) == operators


def test_the_narrowest_class_gives_the_width():
    planes = np.ones((400, 400, 4), np.uint8)
    planes[:200], planes[300:306] = 2, 3
    assert narrowest_width([planes]) == 6


def test_crops_find_a_rare_class(rng):
    examples = [np.ones((200, 200, 4), np.uint8) for _ in range(20)]
    examples[3][190:193, 20:23] = 2
    batches = CropBatches(sfumato.DenseModel(size=32, crops=20), False, examples).training(1, 1, rng)
    assert np.mean([(target == 1).any() for _, targets, *_ in batches for target in targets]) > 0.09


def test_the_loss_by_hand():
    tf, _ = sfumato.training.load_tensorflow()
    logits = tf.math.log([[[[0.8, 0.2], [0.4, 0.6], [0.01, 0.99]]]])
    arguments = tf.constant([[[0.0, 1, -1]]]), logits
    loss, entropy = segmenting("a", "b").loss, -np.log([0.8, 0.6]).mean()
    assert float(loss(sfumato.DenseModel(balance=False), *arguments)) == pytest.approx(entropy)
    assert float(loss(sfumato.DenseModel(), *arguments)) == pytest.approx(
        entropy - np.log(0.6) / 2 + 1 - 2.2 / 2.8
    )
