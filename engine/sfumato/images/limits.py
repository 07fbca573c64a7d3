"""How many pixels are taken at once. A file's size is checked on its header, before any is decoded."""

from sfumato.errors import InputError

BATCH_IMAGES, BATCH_BYTES = 32, 12_000_000
"""The most that go through a model together."""
DEFAULT_MAX_PIXELS = 500_000_000
"""The largest photographs have 200 million pixels from a phone, and 400 million by pixel shift."""

DEFAULT_TILE_PIXELS = 32_000_000
"""A larger image goes through a graph in bands of a quarter of this."""


def too_large(size: str, max_pixels: int) -> InputError:
    return InputError(
        f"{size} is over the limit of {max_pixels:,} pixels; raise it with --max-pixels or max_pixels="
    )


def check_size(width: int, height: int, max_pixels: int) -> None:
    if width * height > max_pixels:
        raise too_large(f"{width}x{height}", max_pixels)
    # Decoders spend memory on each row, however short.
    if max(width, height) > (longest := max(max_pixels // 100, 1_000_000)):
        raise InputError(
            f"{width}x{height} is over the limit of {longest:,} pixels a side, a hundredth of --max-pixels"
        )
    if width < 1 or height < 1:
        raise InputError(f"the image is empty: its size is {width}x{height}")
