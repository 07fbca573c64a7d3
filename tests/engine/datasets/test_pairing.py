import numpy as np
import PIL.Image
import pytest
import scipy.io

import sfumato
from sfumato import InputError
from sfumato.datasets.boundaries import read_boundaries
from sfumato.datasets.pairing import pair_predictions, scan_pairs

LINE = np.zeros((12, 16), np.uint8)
LINE[5, 2:14] = 1


def lay_out(root, names):
    for name in names.split():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".mat":
            people = np.array([{"Boundaries": LINE}, {"Boundaries": LINE[::-1]}], object)
            scipy.io.savemat(path, {"groundTruth": people})
        elif path.suffix in (".txt", ".db"):
            path.write_text("stray")
        else:
            PIL.Image.fromarray(LINE * 255).save(path)
    return root


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("images/a.jpg Masks/A.png Masks/Thumbs.db", [("a", 1, None)]),
        ("images/val/a.jpg groundTruth/val/a.mat images/test/b.jpg", [("a", 1, "validation")]),
        (
            "Train/images/a.jpg Train/labels/a.png test/images/a.jpg test/labels/a.png",
            [("a", 1, "train"), ("a", 1, "test")],
        ),
        ("images/train/a.jpg masks/a.png", [("a", 1, "train")]),
        ("images/a.jpg labels/ann/a.png labels/bo/a.png", [("a", 2, None)]),
        ("images/a.jpg labels/a/1.png labels/a/2.png", [("a", 2, None)]),
        ("images/a_1.jpg labels/a_1-1.png labels/a_1-2.png", [("a_1", 2, None)]),
        ("images/a.jpg images/a_2.jpg labels/a.png labels/a_2.png", [("a", 1, None), ("a_2", 1, None)]),
        ("images/x/a.jpg images/y/a.jpg masks/x/a.png masks/y/a.png", [("a", 1, None)] * 2),
    ],
)
def test_layouts(tmp_path, names, expected):
    pairs = scan_pairs(lay_out(tmp_path, names)).checked()
    assert [(pair.image.path.stem, len(pair.truth), pair.split) for pair in pairs] == expected


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("images/a.jpg images/b.jpg masks/a.png", "b.jpg: no truth"),
        ("images/a.jpg masks/a.png masks/b.png", "b.png: no image"),
        ("images/a.jpg masks/a.png masks/a_2.png", "a_2.png: no image"),
        ("images/a.jpg images/a.png masks/a.png", "same stem"),
        ("images/a.jpg masks/a.png masks/a.mat", "could be"),
        ("images/train/a.jpg masks/val/a.png", "a.jpg: no truth"),
        ("images/x/a.jpg images/y/b.jpg masks/y/a.png masks/y/b.png", "a.jpg: no truth"),
        ("images/a.jpg masks/a.png masks/previews/a.png", "could be"),
        ("images/a.jpg masks/png/a.png masks/mat/a.mat", "could be"),
        ("images/a.jpg notes.txt", "must hold"),
    ],
)
def test_problems_are_named(tmp_path, names, message):
    with pytest.raises(InputError, match=message):
        scan_pairs(lay_out(tmp_path, names)).checked()


def test_masks_come_from_one_person(tmp_path):
    with pytest.raises(InputError, match="could be"):
        scan_pairs(lay_out(tmp_path, "images/a.jpg masks/a_1.png masks/a_2.png"), annotators=False).checked()


def test_predictions_of_one_split_against_a_whole_data_set(tmp_path):
    lay_out(tmp_path, "out/a.png set/images/val/a.jpg set/labels/val/a.mat set/labels/train/b.mat")
    found = pair_predictions(tmp_path / "out", tmp_path / "set")
    assert ([pair.split for pair in found.checked()], found.passed_over) == (["validation"], 1)
    (pair,) = pair_predictions(tmp_path / "out/a.png", tmp_path / "set/labels/train/b.mat").checked()
    assert np.array_equal(read_boundaries(pair.truth), [LINE, LINE[::-1]])
    with pytest.raises(InputError, match=r"b\.mat is 16x12, but its image is 12x16"):
        read_boundaries(pair.truth, (16, 12))


def test_photographs_beside_a_folder_of_another_name_are_not_a_person(tmp_path):
    lay_out(tmp_path, "out/a.png set/images/a.jpg set/gt/a.png")
    with pytest.raises(InputError, match="name the folder of the truth"):
        pair_predictions(tmp_path / "out", tmp_path / "set").checked()


def test_predictions_inside_the_truths_folder_are_not_a_person(tmp_path):
    (pair,) = pair_predictions(lay_out(tmp_path, "a.png out/a.png") / "out", tmp_path).checked()
    assert [file.path for file in pair.truth] == [tmp_path / "a.png"]


def test_our_own_predictions_are_not_taken_for_a_data_sets_truth(tmp_path, cli):
    sfumato.write_image(tmp_path / "images/a.png", np.tri(8, dtype=bool))
    cli("edges", tmp_path / "images", "-o", tmp_path / "masks")
    with pytest.raises(sfumato.InputError, match="Sfumato wrote it"):
        scan_pairs(tmp_path).checked()
    (tmp_path / "masks/.sfumato-written-1").unlink()
    assert len(scan_pairs(tmp_path).checked()) == 1
