import numpy as np
import PIL.Image
import pytest

import sfumato
from sfumato.execution.executor import collected
from sfumato_plugins.steps.ablation import _resized


@pytest.fixture
def squares(rng, tmp_path):
    for number in range(4):
        mask = np.kron(rng.random((3, 4)) < 0.4, np.ones((8, 8), np.uint8))
        image = (60 + 120 * mask[..., np.newaxis] + rng.integers(0, 40, (24, 32, 3))).astype(np.uint8)
        sfumato.write_image(tmp_path / f"data/images/{number}.png", image)
        sfumato.write_image(tmp_path / f"data/masks/{number}.png", mask)
    return tmp_path / "data"


def test_the_recipe_trains_scores_and_shows_the_fused_maps(squares, tmp_path):
    settings = {"size": 16, "epochs": 2, "crops": 4, "precision": "float32"}
    given = {"network": ["deconv-value"], "folds": 2, "fold": [1], "side": 28, "settings": settings}
    run = sfumato.Graph.load("fuzzy-layer-study").run(
        {"data": str(squares), "out": str(tmp_path / "out"), **given}, report=False
    )
    assert run.ok, run.failures
    fit, (row,) = run.result("fits"), sfumato.read_table(tmp_path / "out/summary.csv")
    assert row["image_iou"] == pytest.approx(np.mean(fit.tables["images"]["iou"]))
    assert sfumato.read_image(run.result("summary").files["fused maps: deconv-value"]).std() > 0

    maps = sfumato.fused_maps(fit.files["model"], squares / "images/0.png")
    assert {name: one.shape for name, one in maps.items()} == {"fuzzy4": (20, 24, 6), "fuzzy5": (40, 48, 6)}
    most, least, mean, soft_most, soft_least, _ = np.moveaxis(maps["fuzzy5"], 2, 0)
    assert np.diff([least, soft_least, mean, soft_most, most], axis=0).min() > -1e-6
    assert (most - least).max() > 0.01


def test_the_papers_preset_can_be_planned(squares):
    run = sfumato.Graph.load("fuzzy-layer-study").run(
        {"data": str(squares), "preset": "paper"}, dry_run=True, report=False
    )
    assert run.ok


def test_resizing_keeps_a_masks_transparency(squares, tmp_path):
    drawn = np.zeros((24, 32, 4), np.uint8)
    drawn[:12, :8, 3] = 255
    PIL.Image.fromarray(drawn).save(squares / "masks/0.png")
    pair = sfumato.scan_pairs(_resized(str(squares), 16, tmp_path / "small")).checked()[0]
    assert pair.image.read().shape == (16, 16, 3)
    assert np.array_equal(
        np.asarray(PIL.Image.open(pair.truth[0].path))[..., 3] > 0,
        np.outer(*[np.arange(16) < n for n in (8, 4)]),
    )


def test_hand_worked_summary(tmp_path):
    ious = {"none": [[0.5, 0.7], [0.4, 0.4]], "conv-value": [[0.6, 0.8], [0.7, None]]}
    parts = []
    for network, folds in ious.items():
        for fold, scores in enumerate(folds):
            values = {"image_iou": np.mean([s for s in scores if s]), "training_seconds": 1.0}
            result = sfumato.Result(
                values=values, tables={"images": sfumato.Table({"iou": s} for s in scores)}
            )
            parts.append(({"network": network, "fold": fold, "seed": 0}, result))
    step = sfumato.default_engine().create("step", "summarise-ablation")
    plain, fuzzy = step.run(collected(parts), folder=tmp_path).table
    assert (plain["image_iou"], plain["deviation"], plain["t"]) == (0.5, pytest.approx(0.02**0.5), None)
    # The gains are .1 and .3, of variance .02; t = .2 / sqrt(.02 * (1 / 2 + 1))
    found = [fuzzy[column] for column in ("image_iou", "deviation", "difference", "t")]
    assert found == pytest.approx([0.7, 0.1, 0.2, 0.2 / 0.03**0.5])
