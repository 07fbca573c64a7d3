import numpy as np
import PIL.Image
import pytest
import scipy.io
import tifffile
from scipy import ndimage
from skimage import data

from sfumato import ImageFile, InputError
from sfumato.datasets import read_boundaries
from sfumato.datasets.boundaries import as_boundaries, drawn_lines

LINE = np.zeros((40, 48), np.uint8)
LINE[5, 2:44] = LINE[25, 2:44] = 1


def read(path):
    return read_boundaries([ImageFile(str(path), None, path.name)])[0]


def rows(lines):
    return np.flatnonzero(lines[:, 10:36].any(axis=1)).tolist() if lines[[5, 25], 10:36].all() else None


@pytest.mark.parametrize(
    "drawing", [LINE, LINE * 255, 255 - LINE * 255, np.dstack([LINE * 0 + 255, *[255 - LINE * 255] * 2])]
)
def test_any_ink_on_any_ground(drawing):
    assert np.array_equal(drawn_lines(drawing), LINE)


def test_thick_strokes_are_thinned_and_regions_refused():
    drawing = np.zeros((60, 60), np.uint8)
    drawing[9:12, 5:55] = 255
    assert set(np.nonzero(drawn_lines(drawing))[0]) == {10}
    drawing[20:50, 20:50] = 255
    with pytest.raises(InputError, match="filled regions"):
        drawn_lines(drawing)


@pytest.mark.parametrize("inks", [(1, 2), (255, 40)])
def test_a_pale_stroke_is_kept_beside_a_strong_one(inks):
    assert np.array_equal(drawn_lines(LINE * np.repeat(np.uint8(inks), 20)[:, None]), LINE)


def test_soft_strokes_are_kept_although_their_crossing_is_twice_as_dark():
    across = np.zeros(LINE.shape)
    across[:, 42] = 1
    assert rows(drawn_lines(ndimage.gaussian_filter(LINE + 1.3 * across, 1))) == [5, 25]


@pytest.mark.parametrize("quality", [40, 90])
def test_jpegs_ringing_is_no_stroke(tmp_path, quality):
    PIL.Image.fromarray(LINE * 255).save(tmp_path / "a.jpg", quality=quality)
    assert np.array_equal(read(tmp_path / "a.jpg"), LINE)


@pytest.mark.parametrize("ink", [0, 255])
def test_any_ink_on_a_transparent_ground(tmp_path, ink):
    PIL.Image.fromarray(np.dstack([np.full_like(LINE, ink)] * 3 + [LINE * 255])).save(tmp_path / "a.png")
    assert np.array_equal(read(tmp_path / "a.png"), LINE)


@pytest.mark.parametrize("drawing", [LINE * np.float32(255), LINE.astype(np.int32)])
def test_truth_needs_no_range(tmp_path, drawing):
    tifffile.imwrite(tmp_path / "a.tif", drawing)
    assert np.array_equal(read(tmp_path / "a.tif"), LINE)


def test_a_photograph_and_a_small_mask_are_refused():
    with pytest.raises(InputError, match="plain ground"):
        drawn_lines(data.coffee())
    with pytest.raises(InputError, match="filled regions"):
        drawn_lines(np.pad(np.ones((20, 30)), 100))


@pytest.mark.parametrize("marks", [LINE == 0, ndimage.binary_dilation(LINE, np.ones((3, 3)))])
def test_thick_or_inverted_marks_are_read_as_a_drawing_is(tmp_path, marks):
    scipy.io.savemat(tmp_path / "a.mat", {"groundTruth": np.array([{"Boundaries": marks}], object)})
    assert rows(read(tmp_path / "a.mat")) == rows(as_boundaries(marks)[0]) == [5, 25]


def test_thin_marks_keep_their_corners():
    box = np.pad(np.pad(np.zeros((9, 9), bool), 1, constant_values=True), 4)
    assert np.array_equal(as_boundaries(box)[0], box)
