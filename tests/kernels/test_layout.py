import numpy as np
import PIL.Image
import pytest

import sfumato
from sfumato_kernels import layout

VIEWS = [
    lambda a: a[::-1],
    lambda a: a[:, ::-1],
    lambda a: a[..., ::-1],
    lambda a: a[:, ::-1][..., ::-1],
    lambda a: a[::2, 1::3] if a.shape[1] > 1 else a,
    lambda a: np.broadcast_to(a[:1], a.shape),
    np.rot90,
]


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
@pytest.mark.parametrize("channels", [(), (1,), (2,), (3,), (5,)])
def test_any_view_is_copied(dtype, channels, rng):
    for shape in (1, 1), (3, 65), (70, 2), (2, 1030):
        image = rng.integers(0, 256, (*shape, *channels)).astype(dtype)
        for view in (make(image) for make in VIEWS):
            layout.copy(view, copy := np.empty(view.shape, dtype))
            np.testing.assert_array_equal(copy, view)


def test_grey_is_pillows_for_any_view(rng):
    for shape in (1, 1, 3), (3, 65, 3), (70, 1, 3), (40, 1030, 3):
        image = rng.integers(0, 256, shape, np.uint8)
        for view in (image, *(make(image) for make in VIEWS)):
            expected = PIL.Image.fromarray(view.copy()).convert("L")
            np.testing.assert_array_equal(sfumato.to_grey(view), expected)
