"""An image that is too large to hold, and gives its rows as they are asked for."""

from collections.abc import Callable

from sfumato.images.arrays import Image


class Banded:
    """``shape`` is its height and width, and ``image[top:bottom]`` those rows. Any array can stand for one.

    >>> ramp = Banded((1000, 2), lambda top, bottom: np.uint16([[row, row] for row in range(top, bottom)]))
    >>> ramp[998:].tolist()
    [[998, 998], [999, 999]]
    """

    def __init__(self, shape: tuple[int, ...], rows: Callable[[int, int], Image]) -> None:
        self.shape, self._rows = shape, rows

    def __getitem__(self, rows: slice) -> Image:
        top, bottom, _ = rows.indices(self.shape[0])
        return self._rows(top, bottom)
