"""Writing TIFF: one image, whole or in bands, or the planes of a stack as OME-TIFF."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby, islice, product
from typing import Any, BinaryIO

import numpy as np
import tifffile
from isal import isal_zlib

from sfumato.errors import InputError
from sfumato.images.arrays import Image
from sfumato.images.channels import RGB, channel_names, check_alike, is_grey_or_colour
from sfumato.images.codecs.tiff_axes import GDAL_METADATA, gdal_metadata, ome_pixel_size, resolution_options
from sfumato.images.facts import SIGNED_ZERO, facts_of, stored_numbers
from sfumato.images.finding import ImageFile
from sfumato.images.levels import software_name
from sfumato.images.no_data import NO_DATA_IN_FLOATS
from sfumato.images.source_file import SourceFile

_TILE = 256
_NO_DATA_TAG = 42113
_AXIS_OF_COLUMN = {"time": "T", "depth": "Z"}


def write_tiff(
    file: BinaryIO, first: Image, bands: Iterable[Image], shape: tuple[int, ...], source: SourceFile | None
) -> None:
    """Channels are the samples of one page, as GDAL has them."""
    tiled, stored = len(first) < shape[0], map(_as_stored, bands)
    names = channel_names(first)
    tifffile.imwrite(
        file,
        _compressed_tiles(stored) if tiled else next(stored),
        shape=shape,
        tile=(_TILE, _TILE) if tiled else None,
        planarconfig="contig" if first.ndim == 3 else None,
        metadata=None,
        bigtiff=first[0].nbytes * shape[0] > 2**31,
        **_options(first, shape, source, () if names in (RGB, ("grey",)) else names),
    )


def encode_stack(
    file: BinaryIO, pages: Sequence[ImageFile], images: Iterable[Image], source: SourceFile | None = None
) -> None:
    """Write the images of these pages as one OME-TIFF, with the pages' time and depth as its axes.

    The images are held one at a time. Pages that have neither count as depths.

    >>> stack = sfumato.Images.find("scan.tif")
    >>> with open("again.ome.tif", "wb") as file:
    ...     encode_stack(file, stack.files, (image for _, image in stack))
    >>> len(sfumato.Images.find("again.ome.tif")) == len(stack)
    True
    """
    rest = iter(images)
    first = next(rest)
    rest = chain([first], rest)
    with tifffile.TiffWriter(file, bigtiff=first.nbytes * len(pages) > 2**31, ome=True) as tiff:
        for _, series in groupby(pages, lambda page: dict(page.columns).get("series")):
            planes = list(series)
            _write_series(tiff, planes, islice(rest, len(planes)), source)


def _write_series(
    tiff: Any, pages: list[ImageFile], images: Iterator[Image], source: SourceFile | None
) -> None:
    first, (axes, sizes) = next(images), _grid_of(pages)
    in_planes = not is_grey_or_colour(first)

    def directories() -> Iterator[Image]:
        for page, image in zip(pages, chain([first], images), strict=True):
            check_alike(image, first, f"page {page.page}", f"page {pages[0].page}")
            yield from np.moveaxis(_as_stored(image), 2, 0) if in_planes else [_as_stored(image)]

    metadata = ome_pixel_size(facts_of(first).pixel_size) | (source.spacing if source else {})
    if in_planes or (first.ndim == 2 and facts_of(first).channels):
        metadata["Channel"] = {"Name": list(channel_names(first))}
    metadata["axes"] = axes + ("CYX" if in_planes else "YXS"[: first.ndim])
    shape = (first.shape[2], *first.shape[:2]) if in_planes else first.shape
    options = _options(first, first.shape, source, ())
    options.pop("description", None)
    tiff.write(directories(), shape=(*sizes, *shape), metadata=metadata, **options)


def _grid_of(pages: Sequence[ImageFile]) -> tuple[str, list[int]]:
    """The axes along which the pages lie, and their lengths."""
    places = [dict(page.columns) for page in pages]
    columns = [column for column in places[0] if column in _AXIS_OF_COLUMN]
    if len(columns) < 2:
        return _AXIS_OF_COLUMN[columns[0]] if columns else "Z", [len(pages)]
    values = [sorted({place[column] for place in places}) for column in columns]
    if list(product(*values)) != [tuple(place[column] for column in columns) for place in places]:
        raise InputError(
            f"a stack needs all {math.prod(map(len, values))} planes of its times and depths, in order"
        )
    return "".join(_AXIS_OF_COLUMN[column] for column in columns), list(map(len, values))


def _as_stored(image: Image) -> Image:
    if facts_of(image).no_data == NO_DATA_IN_FLOATS:
        return np.where(image == NO_DATA_IN_FLOATS, np.float32("nan"), image)
    return stored_numbers(image)


def _options(
    image: Image, shape: tuple[int, ...], source: SourceFile | None, names: Sequence[str]
) -> dict[str, Any]:
    """For tifffile, all that is said of the pixels."""
    options = source.tiff_options(shape[1], shape[0]) if source else {}
    facts, tags = facts_of(image), options.setdefault("extratags", [])
    is_on_a_map, unit = bool(tags), None
    if not is_grey_or_colour(image):
        options.pop("description", None)  # ImageJ's would say that it is a picture.
    if facts.pixel_size and not is_on_a_map and "description" not in options:
        options, unit = options | resolution_options(facts.pixel_size), facts.pixel_size.unit
    if names or unit:
        tags.append((GDAL_METADATA, "s", 0, gdal_metadata(names, unit)))
    if facts.no_data is not None:
        number = facts.no_data - SIGNED_ZERO if facts.signed else facts.no_data
        tags.append((_NO_DATA_TAG, "s", 0, "nan" if facts.no_data == NO_DATA_IN_FLOATS else f"{number:.0f}"))
    return options | {
        "dtype": np.int16 if facts.signed else image.dtype,
        "photometric": "rgb" if image.ndim == 3 and is_grey_or_colour(image) else "minisblack",
        "compression": "zlib",
        "compressionargs": {"level": 1},
        "maxworkers": 1,
        "software": software_name(image) or "Sfumato",
    }


def _compressed_tiles(bands: Iterable[Image]) -> Iterator[bytes]:
    for rows in _regrouped(bands):
        for left in range(0, rows.shape[1], _TILE):
            part = rows[:, left : left + _TILE]
            tile = np.zeros((_TILE, _TILE, *rows.shape[2:]), rows.dtype)
            tile[: len(part), : part.shape[1]] = part
            yield isal_zlib.compress(tile.data.cast("B"), 1)


def _regrouped(bands: Iterable[Image]) -> Iterator[Image]:
    """Bands one tile high, but for the last."""
    held: list[Image] = []
    for band in bands:
        rows = np.concatenate([*held, band]) if held else band
        full = len(rows) - len(rows) % _TILE
        yield from (rows[top : top + _TILE] for top in range(0, full, _TILE))
        held = [rows[full:]] if full < len(rows) else []
    yield from held
