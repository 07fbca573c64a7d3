from typing import Any

import numpy as np
from numpy.typing import NDArray

def copy(image: NDArray[Any], out: NDArray[Any]) -> None:
    """Copy ``[H, W]`` or ``[H, W, C]`` with any strides, and with samples of 1, 2 or 4 bytes."""

def grey(image: NDArray[np.uint8], out: NDArray[np.uint8]) -> None:
    """Pillow's ``L`` conversion of pixels that lie side by side in a row, red first or blue first."""
