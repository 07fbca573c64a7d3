from typing import Any

import numpy as np
from numpy.typing import NDArray

def smooth(
    image: NDArray[Any],
    channels: int,
    weights: NDArray[np.float32],
    out: NDArray[Any],
    top: int,
    bottom: int,
    ceiling: float = 1,
) -> None:
    """Filter rows ``top:bottom`` of ``[H, W * channels]``. ``weights`` go from the centre outwards.

    Floats are kept from exceeding ``ceiling`` by rounding.
    """

def smooth_bytes(
    image: NDArray[np.uint8], weights: NDArray[np.uint16], out: NDArray[np.uint8], top: int, bottom: int
) -> None:
    """The same from grey or colour to grey, with weights that sum to 256 and a rounding after each pass."""
