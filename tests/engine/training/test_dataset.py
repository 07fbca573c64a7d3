import shutil
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest

import sfumato
from sfumato.datasets import Holdout, LoadOptions
from sfumato.datasets.splitting import assign_splits
from sfumato.training import learner_for


def load(root):
    learner = learner_for("filter-net", settings={"size": 8})
    learner.prepare(root, Holdout(0.2), LoadOptions())
    return learner.dataset


@pytest.mark.parametrize("layout", ["{split}/{label}", "{label}/{split}", "{split}/{label}/deeper"])
def test_split_folders_are_never_classes(tmp_path, draw, layout):
    for split, count in [("Train", 4), ("VALID", 2), ("test", 1)]:
        for label in "ab":
            draw(tmp_path / layout.format(split=split, label=label), count)
    (tmp_path / "README.md").write_text("hello")
    (tmp_path / ".cache").mkdir()
    dataset = load(tmp_path)
    assert dataset.labels == ["a", "b"]
    assert [len(dataset.part(split)) for split in ("train", "val", "test")] == [8, 4, 2]


def test_a_copy_in_a_given_split_is_left_out(tmp_path, draw):
    for folder in ["train/a", "train/b", "val/a"]:
        draw(tmp_path / folder, 2)
    shutil.copy(tmp_path / "train/a/0.png", tmp_path / "val/a/copy.png")
    assert load(tmp_path).counts == {"train": 4, "validation": 2, "test": 0, "repeated": 1, "passed_over": 0}


def test_the_split_is_stratified_and_keeps_tiny_classes():
    sizes = [100, 20, 3, 1]
    classes = [number for number, size in enumerate(sizes) for _ in range(size)]
    digests = [bytes([row]) for row in range(len(classes))]

    def splits(seed):
        return assign_splits(digests, [None] * len(classes), classes, Holdout(0.1, seed=seed))

    assert Counter(c for c, split in zip(classes, splits(0), strict=True) if split == "validation") == {
        0: 10,
        1: 2,
    }
    assert splits(0) == splits(0) != splits(1)


@pytest.mark.parametrize("seed", range(20))
def test_identical_pictures_never_straddle_the_split(seed):
    rng = np.random.default_rng(seed)
    classes, pictures = rng.integers(3, size=50), rng.integers(60, size=50)
    images = [np.full((2, 2), level, np.uint8) for level in pictures]
    dataset = sfumato.Dataset.of(images, classes).split(
        Holdout(rng.uniform(0.3, 0.99), seed=seed), stratified=True
    )
    train, validation = dataset.rows("train"), dataset.rows("validation")
    assert sorted(train + validation) == list(range(50))
    assert set(pictures[train]).isdisjoint(pictures[validation])
    assert set(classes[train]) == {0, 1, 2}


def test_every_problem_is_reported_at_once_and_before_tensorflow_loads(tmp_path, draw):
    draw(tmp_path / "good", 2)
    draw(tmp_path / "val", 1)
    (tmp_path / "empty").mkdir()
    (tmp_path / "good/text.jpg").write_text("not a picture")
    (tmp_path / "good/cut.png").write_bytes((tmp_path / "good/0.png").read_bytes()[:200])
    script = f"""
import sys, sfumato
try:
    sfumato.train({str(tmp_path)!r}, "compact")
except sfumato.InputError as error:
    print(error, "tensorflow" in sys.modules)
"""
    printed = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout
    assert all(
        part in printed for part in ["text.jpg", "cut.png", "'empty' has no images", "val names a split"]
    )
    assert printed.endswith("False\n")


def test_a_single_class_is_refused(tmp_path, draw):
    draw(tmp_path / "cats", 2)
    with pytest.raises(sfumato.InputError, match="only the class 'cats'"):
        load(tmp_path)


@pytest.mark.parametrize("parent", ["", "train"])
@pytest.mark.parametrize("truth", ["groundTruth", "ground_truth", "Ground Truth", "masks"])
def test_images_beside_masks_need_a_task(tmp_path, draw, parent, truth):
    draw(tmp_path / parent / "images", 1)
    draw(tmp_path / parent / truth, 1)
    with pytest.raises(sfumato.UsageError, match="--task"):
        sfumato.train(tmp_path, "filter-net")
    assert load(tmp_path).labels == sorted([truth, "images"])


def test_a_table_names_its_images_by_path_or_by_name(tmp_path, draw):
    draw(tmp_path / "train", 2)
    draw(tmp_path / "val/deep", 3)
    (tmp_path / "t.csv").write_text("File;Grams\ntrain/0.png;1,5\nval\\deep\\1.png;2\n2.png;3\n")
    dataset = sfumato.datasets.scan_table(tmp_path / "t.csv", "grams").checked()
    assert [(pair.name, pair.truth, pair.split) for pair in dataset] == [
        ("train/0.png", 1.5, "train"),
        ("val/deep/1.png", 2, "validation"),
        ("val/deep/2.png", 3, "validation"),
    ]
    assert dataset.passed_over == 2
    (tmp_path / "t.csv").write_text("file,grams\n0.png,1\n9.png,2\n2.png,\ntrain/1.png,4\ntrain/1.png,5\n")
    with pytest.raises(sfumato.InputError, match=r"(?s)several images.*no image.*no value.*two rows"):
        sfumato.datasets.scan_table(tmp_path / "t.csv", "grams").checked()
