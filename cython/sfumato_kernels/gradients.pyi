from typing import Any

from numpy.typing import NDArray

_Axis = tuple[int, float, float]

def extremes(
    image: NDArray[Any], side: int, centre: int, absolute: bool, left: int, right: int, top: int, bottom: int
) -> tuple[list[float], list[float]]:
    """The two gradients' minima, and their maxima, over a region."""

def look_up(
    image: NDArray[Any],
    side: int,
    centre: int,
    absolute: bool,
    axis_u: _Axis,
    axis_v: _Axis,
    table: NDArray[Any],
    out: NDArray[Any],
    top: int,
    bottom: int,
    direct: bytes = b"",
    reach: int = 0,
) -> None:
    """Fill rows of ``out`` with ``table[u, v]``. An axis is (offset, span, table levels per unit).

    Where ``u + v < reach`` and ``direct[max(u, v)]`` exists, that must be the same, and may be read instead.
    """

def mark(
    image: NDArray[Any],
    side: int,
    centre: int,
    absolute: bool,
    axis_u: _Axis,
    axis_v: _Axis,
    seen: NDArray[Any],
    top: int,
    bottom: int,
) -> None:
    """Set the cells of ``seen`` that ``look_up`` would read in a table of its shape."""

def look_up_adapted(
    side: int,
    centre: int,
    floor: float,
    last_level: int,
    table: NDArray[Any],
    direct: bytes,
    reach: int,
    image: NDArray[Any],
    out: NDArray[Any],
) -> bool:
    """``extremes`` and then ``look_up`` for 8 bits, keeping the absolute gradients: 4 bytes a pixel.

    Each gradient's greatest value, or ``floor``, is at ``last_level``. Unless both reach 0, it fills nothing
    and returns False.
    """
