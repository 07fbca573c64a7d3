import numpy as np
import pytest
from scipy import ndimage
from skimage.measure import regionprops_table

import sfumato
from scattered import lit, scattered
from sfumato import InputError, UsageError, measure_objects

SHAPES = "label area centroid bbox equivalent_diameter_area axis_major_length axis_minor_length eccentricity"
INTENSITIES = "intensity_mean intensity_std intensity_min intensity_max"
CONVEX = ("solidity", "feret_diameter_max")


def ragged(seed):
    """Objects with holes and single pixels, some in several pieces."""
    rng = np.random.default_rng(seed)
    return ndimage.label(ndimage.gaussian_filter(rng.normal(size=(60, 80)), 1) > 0.1)[0] % 23 * 3


def assert_like(table, expected):
    for name, values in expected.items():
        if name == "orientation":  # The two ends of its range are one direction.
            np.testing.assert_allclose(np.sin(table.array(name) - values), 0, atol=1e-6)
        else:
            np.testing.assert_allclose(table.array(name), values, rtol=1e-5, atol=1e-6, err_msg=name)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("channels", "dtype"), [((), np.uint8), ((3,), np.uint16), ((2,), np.float32), ((), int)]
)
def test_measures_are_scikit_images(seed, channels, dtype):
    labels = ragged(seed)
    image = (np.random.default_rng(seed).random(labels.shape + channels) * 250).astype(dtype)
    names = [*SHAPES.split(), *INTENSITIES.split(), *CONVEX, "perimeter", "orientation"]
    table = measure_objects(labels, image, extras=CONVEX)
    assert_like(table, regionprops_table(labels, image, names))
    sums = ndimage.sum_labels(np.atleast_3d(image)[..., 0], labels, table["label"])
    np.testing.assert_allclose(table["intensity_sum-0" if channels else "intensity_sum"], sums)


@pytest.mark.parametrize("spacing", [(0.25, 0.25), (2.0, 0.5)])
def test_real_units_come_from_the_image(spacing):
    labels = scattered(0, 8, 9, stretch=2)
    image = sfumato.images.with_pixel_size(lit(labels), (*spacing[::-1], "µm"))
    table, square = measure_objects(labels, image, extras=CONVEX), spacing[0] == spacing[1]
    names = [*SHAPES.split(), *CONVEX, "orientation", *["perimeter"] * square]
    assert_like(table, regionprops_table(labels, properties=names, spacing=spacing))
    assert (set(table["unit"]), np.isnan(table.array("perimeter")).all()) == ({"µm"}, not square)
    assert set(measure_objects(labels, image, pixel_size=2, unit="mm")["unit"]) == {"mm"}


def test_neighbours_parents_and_the_border_by_hand():
    labels = np.array([[1, 0, 0, 0, 0], [0, 2, 3, 0, 0], [0, 0, 3, 0, 2_000_000_000], [0, 0, 0, 0, 0]])
    parents = np.array([[5, 5, 5, 0, 0], [5, 5, 6, 0, 0], [0, 0, 6, 0, 0], [0, 0, 0, 0, 0]])
    table = measure_objects(labels, parents=parents, extras=["neighbours"])
    assert table["label"] == [1, 2, 3, 2_000_000_000]
    assert (table["neighbours"], table["parent"]) == ([1, 2, 1, 0], [5, 5, 6, 0])
    assert table["touches_border"] == [True, False, False, True]


def test_channels_give_their_names_to_columns():
    image = sfumato.images.with_channels(np.uint16([[[5, 900], [7, 300]]]), ["DAPI", "GFP"])
    table = measure_objects([[1, 1]], image)
    assert (table["intensity_mean-DAPI"], table["intensity_max-GFP"]) == ([6], [900])


def test_no_objects_give_the_same_columns():
    some, none = (measure_objects(np.eye(3, dtype=int) * n, np.eye(3), extras=CONVEX) for n in (1, 0))
    assert (len(none), none.columns) == (0, some.columns)


def test_wrong_arguments_are_named():
    with pytest.raises(InputError, match="not floats"):
        measure_objects(np.ones((2, 2)))
    with pytest.raises(InputError, match=r"\(2, 2\).*\(2, 3\)"):
        measure_objects(np.ones((2, 2), int), np.ones((2, 3)))
    with pytest.raises(UsageError, match="solidity"):
        measure_objects([[1]], extras=["solid"])
    with pytest.raises(UsageError, match="unit"):
        measure_objects([[1]], pixel_size=2)
