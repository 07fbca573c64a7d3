"""Running a file that maps pixels to pixels on a large image, a tile at a time."""

from collections.abc import Callable, Iterator, Mapping
from itertools import pairwise, product
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from sfumato.errors import InputError
from sfumato.extras import require
from sfumato.images.arrays import Image

WINDOW = "window"
"""The part of its input that a segmenter answers for. In the file it is a constant: the whole image."""
WHOLE = np.array([[0, 0], [1 << 30, 1 << 30]], np.int64)
"""The first row and column, then those past the last."""


def offer_window(model: Any) -> bool:
    """Change an ONNX model to let a run name its window. Says whether it has one."""
    if all(constant.name != WINDOW for constant in model.graph.initializer):
        return False
    onnx = require("onnx", "cpu", "Running a segmenter")
    model.graph.input.append(onnx.helper.make_tensor_value_info(WINDOW, onnx.TensorProto.INT64, WHOLE.shape))
    return True


def with_window_as_input(path: Path) -> bytes | None:
    model = require("onnx", "cpu", "Running a segmenter").load(path, "protobuf", load_external_data=False)
    return bytes(model.SerializeToString()) if offer_window(model) else None


# With its halo, a tile of this side keeps a small network within a gigabyte.
SIDE = 1280
_TILE_BYTES = 800e6
_CHECKED = tuple[Annotated[int, msgspec.Meta(ge=0)] | None, Annotated[int, msgspec.Meta(ge=1)]]


class Tiling(NamedTuple):
    """How an image may be cut without changing any result. A file keeps it in its provenance."""

    halo: int | None = None
    """How far a pixel's result looks; None if the image must be run whole."""
    alignment: int = 1
    """Tiles begin at multiples of this."""

    @classmethod
    def of(cls, provenance: Mapping[str, Any], name: object) -> "Tiling":
        try:
            return cls(*msgspec.convert(tuple(cls(**provenance.get("tiling", {}))), _CHECKED))
        except (AttributeError, TypeError, msgspec.ValidationError) as error:
            raise InputError(f"{name} has damaged metadata ({error}); export it again") from error

    def spans(self, length: int, side: int) -> list[tuple[slice, slice]]:
        """Along one axis, what each tile computes and what it reads for that."""
        if self.halo is None or length <= side + 2 * self.halo:
            return [(slice(0, length), slice(0, length))]
        count = -(-length // side)
        cuts = [length * part // count for part in range(count + 1)]
        return [
            (slice(start, stop), slice(self.aligned(start - self.halo), stop + self.halo))
            for start, stop in pairwise(cuts)
        ]

    def aligned(self, position: int) -> int:
        return max(position - position % self.alignment, 0)


def side_for(tiling: Tiling, classes: int, shrink: int, windowed: bool = False) -> int:
    """The side of a segmenter's tiles. The more probabilities a pixel has, the fewer pixels fit in memory."""
    halo = tiling.halo or 0
    # As measured for the default model: its result, and its features at the size at which it sees images.
    if windowed:  # only the features cover the halo
        outer, inner = (8 + 450 / shrink**2, 4 * classes + 9 * classes / shrink**2)
        sides = range(128, 4096, 32)
        return max(
            (s for s in sides if outer * (s + 2 * halo) ** 2 + inner * s**2 <= 1.4 * _TILE_BYTES), default=128
        )
    pixel_bytes = 8 + 6 * classes + (300 + 16 * classes) / shrink**2
    return max(int((_TILE_BYTES / pixel_bytes) ** 0.5) - 2 * halo, halo // 2, 128)


def run_tiles(
    run: Callable[..., NDArray[Any]],
    image: Image,
    tiling: Tiling,
    side: int = SIDE,
    windowed: bool = False,
) -> Iterator[tuple[tuple[slice, slice], NDArray[Any]]]:
    """Each region of the image, with what ``run``, which takes a batch, gives there."""
    axes = (tiling.spans(length, side) for length in image.shape[:2])
    for (rows, read_rows), (columns, read_columns) in product(*axes):
        batch, origin = image[None, read_rows, read_columns], (read_rows.start, read_columns.start)
        window = np.array([(rows.start, columns.start), (rows.stop, columns.stop)], np.int64) - origin
        if windowed:
            yield (rows, columns), run(batch, **{WINDOW: window})[0]
        else:
            yield (rows, columns), run(batch)[0, slice(*window[:, 0]), slice(*window[:, 1])]
