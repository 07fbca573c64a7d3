from typing import Any

from numpy.typing import NDArray

def medians(
    padded: NDArray[Any], channels: int, radius: int, bits: int, out: NDArray[Any], top: int, bottom: int
) -> None:
    """Fill rows ``top:bottom`` of ``[H, W * channels]`` from unsigned keys below ``2**bits``.

    ``padded`` has ``radius`` more pixels on each side, and a type that can count a window's pixels.
    """

def small_medians(
    image: NDArray[Any], channels: int, radius: int, out: NDArray[Any], top: int, bottom: int
) -> None:
    """The same for a radius of 1 or 2, from keys that are not padded."""
