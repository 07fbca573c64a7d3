"""The trained detectors that come with Sfumato know the pictures that they learned from."""

import pytest

import sfumato
from sfumato.datasets.seen import picture_digest

SHIPPED = ["edge-net", "learned-edges", "hfcm", "hfcm-published", "feature-svm", "feature-svm-weighted"]


@pytest.mark.parametrize("name", SHIPPED)
def test_each_has_a_whole_record(name):
    seen = sfumato.default_engine().detector(name).seen
    assert (len(seen.marks), seen.complete) == (200, True)


@pytest.mark.parametrize("name", SHIPPED)
def test_the_record_is_of_the_training_photographs(name, data):
    seen = sfumato.default_engine().detector(name).seen
    for split in "train", "val":
        photograph = sfumato.read_image(min((data / "bsds500/images" / split).glob("*.jpg")))
        assert seen.includes(picture_digest(photograph)) == (split == "train")
