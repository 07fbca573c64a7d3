import numpy as np
from numpy.typing import NDArray

def join_runs(
    plane: NDArray[np.float64], places: NDArray[np.intp], join: str, among: str
) -> NDArray[np.float64]:
    """Join each run's pixels by "add", "minimum" or "maximum", and choose ``among`` the runs by the last two.

    ``places`` is ``[runs, length, 2]``: rows down and columns right. The result is smaller by the greatest.
    """
