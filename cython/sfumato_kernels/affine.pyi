from typing import Any

import numpy as np
from numpy.typing import NDArray

def sample(
    image: NDArray[Any], matrix: NDArray[np.float64], out: NDArray[Any], top: int, bottom: int
) -> None:
    """Set ``out[y, x]`` to ``[H, W, C]`` at (column, row) ``matrix @ (x, y, 1)``, if that is inside."""
