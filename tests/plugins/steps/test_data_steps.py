import json
import math
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import sfumato


def step(name, **parameters):
    return sfumato.default_engine().create("step", name, parameters)


@pytest.fixture
def classes(shop):
    for level in range(15):
        shop.photo(f"data/{'dark' if level < 10 else 'light'}/{level}.png", level)
    shop.photo("data/dark/copy.png", 3)
    return sfumato.Images.find("data")


def test_folds_cover_the_data_once_in_proportion_and_keep_copies_together(classes):
    tested = []
    for fold in range(5):
        train, test = (
            step("split", part=part, folds=5, fold=fold).run(classes) for part in ("train", "test")
        )
        assert len(train) + len(test) == 16
        assert not set(train.digests) & set(test.digests)
        assert Counter(dict(zip(test.digests, test.labels, strict=True)).values()) == {"dark": 2, "light": 1}
        tested += test.files
    assert sorted(tested) == sorted(classes.files)


def test_a_share_a_seed_and_a_test_folder(shop, classes):
    first, second = (step("split", part="test", test=0.4, seed=seed).run(classes) for seed in (0, 1))
    assert len(set(first.digests)) == len(set(second.digests)) == 6
    assert first.files != second.files
    shop.photo("data/Test/dark/own.png", 99)
    assert [file.name.name for file in step("split", part="test").run(sfumato.Images.find("data")).files] == [
        "own.png"
    ]


def test_metrics_by_hand():
    row = step("metrics").row(np.uint8([[255, 255, 0, 0]]), np.float32([[1, 0, 1, 1]]))
    expected = {
        "mean": 0.5,
        "deviation": 0.5,
        "density": 0.5,
        "mse": 0.75,
        "mae": 0.75,
        "psnr": -10 * math.log10(0.75),
    }
    assert row == pytest.approx(expected | {"precision": 1 / 2, "recall": 1 / 3, "f1": 2 / 5, "iou": 1 / 4})


def test_accuracy_and_summary_by_hand(tmp_path):
    table = sfumato.Table(
        {"class": c, "label": p, "x": x} for c, p, x in zip("aaab", "aabb", [1, 2, 6, None], strict=True)
    )
    assert step("accuracy").run(table).values == pytest.approx(
        {"images": 4, "accuracy": 0.75, "balanced_accuracy": 5 / 6}
    )
    assert step("summarise", by="class").run(table, folder=tmp_path).table.rows == [
        {"class": "a", "count": 3, "x": 3, "x_sd": pytest.approx(7**0.5)},
        {"class": "b", "count": 1, "x": None, "x_sd": None},
    ]


@pytest.mark.parametrize(
    "text",
    [
        "name,code,size\nx y,007,1.5\nz,12,\n",
        "\ufeffSizes, in mm\r\n\r\nname;code;size\r\nx y;007;1,5\r\n;;\r\nz;12;\r\n",
        "Sizes\t\t\nname\tcode\tsize\nx y\t007\t1.5\nz\t12\n",
    ],
)
def test_a_table_as_users_save_it(tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text.encode())
    rows = step("read-table", path=tmp_path / "t.csv").run().rows
    assert rows == [{"name": "x y", "code": "007", "size": 1.5}, {"name": "z", "code": "12", "size": None}]


def test_json_tables_are_strict(tmp_path):
    sfumato.Table([{"a": math.inf, "b": math.nan}]).save(tmp_path / "t.json")
    assert json.loads((tmp_path / "t.json").read_text()) == [{"a": "inf", "b": None}]


def test_split_train_predict_and_export(shop, rng):
    pytest.importorskip("tensorflow")
    for number in range(24):
        image = rng.integers(0, 60, (48, 48), np.uint8) + np.uint8(150 * (number % 2))
        sfumato.write_image(f"data/{['dark', 'light'][number % 2]}/{number}.png", image)
    graph = sfumato.Graph()
    smooth = graph.add("smooth", "blur", graph.add("images", "read-images", path="data"))
    learn, test = (graph.add(part, "split", smooth, part=part, test=0.25) for part in ("train", "test"))
    graph.add("fit", "cnn-i", learn, epochs=8, size=48, batch_size=6, precision="float32", path="m.onnx")
    graph.add("score", "accuracy", graph.add("labels", "predict", test, model="${fit.model}"))
    run = graph.run()
    assert run.failures == []
    assert run.result("score").values == {"images": 6, "accuracy": 1, "balanced_accuracy": 1}
    row = run.table("labels").rows[0]
    shares = sfumato.Predictor(graph.export("chain.onnx")).predict([Path("data", row["file"])]).probabilities
    assert shares[0, 0] == pytest.approx(row["p(dark)"], abs=1e-3)
    assert sfumato.Predictor("m.onnx").labels == ["dark", "light"]


def test_split_keeps_copies_in_other_formats_together(tmp_path, rng):
    for number in range(6):
        image = rng.integers(0, 256, (5, 5), np.uint8)
        for suffix, copy in ("png", image), ("bmp", image), ("tif", np.dstack([image] * 3)):
            sfumato.write_image(tmp_path / f"{number}.{suffix}", copy)
    step = sfumato.default_engine().create("step", "split", {"part": "test", "test": 0.5})
    stems = [file.path.stem for file in step.run(sfumato.Images.find(tmp_path)).files]
    assert (len(stems), len(set(stems))) == (9, 3)
