import gzip
from collections import Counter

import numpy as np
import pytest

import sfumato
from sfumato.datasets import has_class_folders, scan_classes
from sfumato.images.finding import find_images

PIXELS = np.random.default_rng(0).integers(0, 256, (7, 5, 4), np.uint8)
LABELS = np.array([3, 0, 3, 10, 0, 3, 10], np.uint8)


def write(path, array, packed=None):
    data = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.tobytes()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(
        gzip.compress(data) if (path.suffix.lower() == ".gz" if packed is None else packed) else data
    )
    return path


def write_set(folder, prefix, pixels=PIXELS, suffix=""):
    write(folder / f"{prefix}-labels-idx1-ubyte{suffix}", LABELS)
    return write(folder / f"{prefix}-images-idx3-ubyte{suffix}", pixels)


@pytest.mark.parametrize(
    ("images", "labels"),
    [
        ("t10k-images-idx3-ubyte.gz", "t10k-labels-idx1-ubyte.gz"),
        ("t10k-images.idx3-ubyte", "t10k-labels.idx1-ubyte"),
        ("train-images-idx3-ubyte", "train-labels.idx1-ubyte.gz"),
        ("T10K_IMAGES_IDX3_UBYTE.GZ", "t10k_labels_idx1_ubyte"),
        ("MNIST/raw/emnist-digits-test-images-idx3-ubyte", "MNIST/raw/emnist-digits-test-labels-idx1-ubyte"),
        ("t10k-images-idx3-ubyte/t10k-images.idx3-ubyte", "t10k-labels-idx1-ubyte/t10k-labels.idx1-ubyte"),
        ("images.idx", "labels.idx"),
    ],
)
def test_a_pair_of_files_is_a_data_set_under_any_usual_name(tmp_path, images, labels):
    write(tmp_path / images, PIXELS), write(tmp_path / labels, LABELS)
    for data in (tmp_path, tmp_path / images):
        found = scan_classes(data)
        assert has_class_folders(data)
        assert (found.labels, found.problems, found.passed_over) == (["0", "10", "3"], [], 0)
        assert [(pair.truth, pair.split or "train") for pair in found] == [(str(n), "train") for n in LABELS]
        assert np.array_equal([pair.image.read() for pair in found], PIXELS)


@pytest.mark.parametrize(("name", "packed"), [("a-idx3-ubyte.gz", False), ("a-idx3-ubyte", True)])
def test_content_says_whether_it_is_packed(tmp_path, name, packed):
    assert np.array_equal(sfumato.read_image(write(tmp_path / name, PIXELS, packed), page=6), PIXELS[6])


def test_two_sets_are_splits_and_an_unpacked_copy_counts_once(tmp_path):
    for suffix in ("", ".gz"):
        write_set(tmp_path, "train", suffix=suffix)
        test = write_set(tmp_path, "t10k", 255 - PIXELS, suffix)
    found = scan_classes(tmp_path)
    assert Counter(pair.split for pair in found) == {"train": 7, "test": 7}
    assert np.array_equal([i.image.read() for i in found if i.split == "test"], 255 - PIXELS)
    assert len(scan_classes(test)) == 7


@pytest.mark.parametrize(
    ("prefixes", "splits"),
    [
        (["training", "valid", "testing"], {"train": 7, "validation": 7, "test": 7}),
        (["train/a", "test/a"], {"train": 7, "test": 7}),
        (["train-part1", "train-part2", "t10k-part1"], {"train": 14, "test": 7}),
        (["train-1", "train-2", "t10k"], {"train": 14, "test": 7}),
    ],
)
def test_splits_are_named_as_folders_are_and_may_come_in_parts(tmp_path, prefixes, splits):
    for number, prefix in enumerate(prefixes):
        write_set(tmp_path, prefix, PIXELS ^ number)
    assert Counter(pair.split or "train" for pair in scan_classes(tmp_path)) == splits


@pytest.mark.parametrize(
    "prefixes",
    [("emnist-digits-train", "emnist-letters-train"), ("FashionMNIST/raw/train", "MNIST/raw/train")],
)
def test_two_data_sets_are_not_merged(tmp_path, prefixes):
    first, second = (write_set(tmp_path, prefix, PIXELS ^ n) for n, prefix in enumerate(prefixes))
    with pytest.raises(sfumato.InputError, match="different data sets") as caught:
        scan_classes(tmp_path)
    assert f"{first} and {second}" in str(caught.value)


def test_a_changed_file_is_read_again(tmp_path):
    path = write_set(tmp_path, "a")
    sfumato.read_image(path, page=0)
    write(path, PIXELS[1:])
    assert np.array_equal(sfumato.read_image(path, page=0), PIXELS[1])


@pytest.mark.parametrize(
    ("part", "damage", "cause"),
    [
        ("images", lambda data: data[:-20], "truncated"),
        ("images", lambda data: gzip.decompress(data)[:-1], "truncated"),
        ("images", lambda data: b"<html>404</html>", "download it again"),
        ("images", lambda data: b"\0\0\x08\x03" + b"\x7f" * 12, "can hold 2 GB"),
        ("labels", lambda data: data[:-12], "its labels, a-labels-idx1-ubyte.gz: truncated"),
        ("labels", lambda data: b"\0\0\x08\x01\0\0\0\x01\x05", "7 images, but a-labels-idx1-ubyte.gz has 1"),
        ("labels", lambda data: b"\0\0\x08\x02\0\0\0\x07\0\0\0\x02" + b"\0\1" * 7, "2 numbers an image"),
    ],
)
def test_damage_is_named(tmp_path, part, damage, cause):
    write_set(tmp_path, "a", suffix=".gz")
    (path,) = tmp_path.glob(f"*{part}*")
    path.write_bytes(damage(path.read_bytes()))
    assert not find_images(tmp_path).images
    (problem,) = scan_classes(tmp_path).problems
    assert cause in problem


def test_images_without_labels_can_be_read_but_not_learned(tmp_path):
    write(tmp_path / "t10k-images-idx3-ubyte", PIXELS)
    (tmp_path / "notes.txt.gz").write_bytes(gzip.compress(b"notes"))
    found = find_images(tmp_path)
    assert (len(found.images), found.failures, found.strays) == (7, [], 1)
    with pytest.raises(sfumato.InputError, match="needs a file beside it with 'labels'"):
        scan_classes(tmp_path)


def test_predictions_are_scored_against_the_labels(tmp_path):
    path = write_set(tmp_path / "digits", "t10k")
    rows = [{"file": path.name, "page": page, "label": 3} for page in range(7)]
    sfumato.Table(rows).save(tmp_path / "said.csv")
    assert sfumato.evaluate(tmp_path / "said.csv", path.parent).values["accuracy"] == 3 / 7
