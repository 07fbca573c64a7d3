"""A large image goes through in bands, and gives what it would give whole."""

import numpy as np
import pytest
import tifffile

import sfumato
from scattered import lit, scattered
from sfumato.objects import ObjectFinder, ObjectMeasurer, seams

EXTRAS = ["neighbours", "solidity"]


@pytest.fixture(autouse=True)
def only_in_bands(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(seams, "_BAND_PIXELS", 1)


def in_bands(monkeypatch, picture, **settings):
    tifffile.imwrite(
        "large.tif", picture, rowsperstrip=16, resolution=(2e4, 2e4), resolutionunit="CENTIMETER"
    )
    monkeypatch.setattr(ObjectFinder, "apply", lambda self, image: pytest.fail("it was held whole"))
    monkeypatch.setattr(ObjectMeasurer, "row", lambda self, labels, image: pytest.fail("it was held whole"))
    graph = sfumato.Graph()
    images = graph.add("images", "read-images", path="large.tif")
    labels = graph.add("labels", "find-objects", images, **settings)
    graph.add("save", "write-images", labels, path="labels.tif")
    graph.add("measures", "measure-objects", labels, images, extras=EXTRAS)
    return graph.run(tile_pixels=10_000)


@pytest.mark.parametrize(("radius", "count", "stretch"), [(4, 600, 1), (10, 150, 1), (6, 25, 6), (9, 0, 1)])
@pytest.mark.parametrize("start", ["picture", "mask"])
def test_no_object_is_cut_or_counted_twice(monkeypatch, radius, count, stretch, start):
    truth = scattered(count, radius, count, (900, 90), stretch, gap=0.8)
    truth[100:700, 40:48] = bool(count)  # Far taller than a band.
    picture = lit(truth) * np.uint16(16) if start == "picture" else np.uint8(truth > 0)
    labels = sfumato.find_objects(picture, start=start)
    tifffile.imwrite("whole.tif", picture, resolution=(2e4, 2e4), resolutionunit="CENTIMETER")
    expected = sfumato.measure_objects(labels, sfumato.read_image("whole.tif"), extras=EXTRAS)
    run = in_bands(monkeypatch, picture, start=start)
    assert not run.failures
    assert np.array_equal(sfumato.read_image("labels.tif"), labels)
    found = run.table("measures")
    assert len(found) == len(expected) >= count / 3
    for name in expected.columns if count else ():
        assert found[name] == expected[name], name


def test_a_clump_that_is_too_tall_is_refused(monkeypatch):
    monkeypatch.setattr(seams, "TALLEST_CLUMP", 128)
    mask = np.zeros((900, 90), np.uint8)
    mask[50:800, 30:40] = 1
    (cause,) = {failure.cause for failure in in_bands(monkeypatch, mask, start="mask").failures}
    assert "over 128 rows tall" in cause
