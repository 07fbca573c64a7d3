"""What a TIFF's descriptions say: the plane and channel of each directory, their names, the pixel size."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from html import escape, unescape
from typing import Any, NamedTuple

import numpy as np

from sfumato.images.channels import numbered
from sfumato.images.codecs.parts import Columns
from sfumato.images.facts import PixelSize

GDAL_METADATA = 42112
"""The tag in which GDAL names bands. It also holds the unit of our pixel size, for which TIFF has no tag."""
_NO_UNIT, _INCH, _CENTIMETRE = 1, 2, 3
_CENTIMETRES_IN = {"nm": 1e-7, "µm": 1e-4, "mm": 0.1, "cm": 1, "m": 100}
_MICRONS = ("um", "micron", "microns", "μm", "\\u00B5m")
# Programs write these for a screen, whatever the picture shows.
_SCREEN_DOTS_AN_INCH = (1, 72, 96)
_MAP_UNITS = {9001: "m", 9002: "ft", 9003: "US ft"}
_COLUMN_OF_AXIS = {"T": "time", "Z": "depth"}


class Plane(NamedTuple):
    offsets: tuple[int, ...]
    """Of its directories: one, or one for each channel."""
    columns: Columns = ()
    names: tuple[str, ...] | None = None
    """Those of its channels, if the description has channels. They are then never colour and alpha."""
    pixel_size: PixelSize | None = None
    sideways: bool = False
    """Whether each directory is a row, as tifffile stores the axes YXC."""


def planes_of(tiff: Any, offsets: Sequence[int]) -> list[Plane]:
    """Each directory is a plane, unless a description accounts for all of them by its axes."""
    described: list[Plane] = []
    if tiff.is_ome or tiff.is_imagej or '"axes"' in (tiff.pages.first.shaped_description or ""):
        for number, series in enumerate(tiff.series):
            several = (("series", number),) if len(tiff.series) > 1 else ()
            described += _planes_of_series(tiff, series, number, several)
    if sorted(offset for plane in described for offset in plane.offsets) == sorted(offsets):
        return described
    return [Plane((offset,)) for offset in offsets]


def _planes_of_series(tiff: Any, series: Any, number: int, place: Columns) -> list[Plane]:
    sizes = dict(zip(series.axes, series.shape, strict=True))
    names, pixel_size = _stated(tiff, number, sizes.get("C", 1))
    if series.axes == "YXC" and series.keyframe.axes == "YX":
        return [Plane(tuple(page.offset for page in series), place, names, sideways=True)]
    outer = len(series.axes) - len(series.keyframe.axes)
    axes, shape = series.axes[:outer], series.shape[:outer]
    if outer < 0 or math.prod(shape) != len(series):
        return []
    if series.keyframe.samplesperpixel > 1:  # Colour pictures are planes, whatever their axis is called.
        axes = axes.replace("C", "Q")
    if "C" not in axes:  # A directory holds every channel.
        names = names if len(names) == series.keyframe.samplesperpixel else ()
        names = names if "C" in series.axes[outer:] or names != numbered(len(names)) else ()
    found: dict[Columns, dict[int, int]] = defaultdict(dict)
    for indices, page in zip(np.ndindex(shape), series, strict=True):
        if page is not None:  # Or else it lies in another file.
            at = dict(zip(axes, indices, strict=True))
            # All of them, since other axes too tell planes apart.
            key = tuple((axis, index) for axis, index in zip(axes, indices, strict=True) if axis != "C")
            found[key][at.get("C", 0)] = page.offset
    planes = []
    for key, channels in found.items():
        columns = tuple((_COLUMN_OF_AXIS[axis], index) for axis, index in key if axis in _COLUMN_OF_AXIS)
        own = tuple(names[channel] for channel in channels) if "C" in axes else names
        planes.append(Plane(tuple(channels.values()), place + columns, own or None, pixel_size))
    return planes


def _stated(tiff: Any, series: int, count: int) -> tuple[tuple[str, ...], PixelSize | None]:
    """The names of a series' channels, and its pixel size if OME gives that."""
    names: list[str] = []
    pixel_size = None
    if pixels := _ome_pixels(tiff.pages.first.description, series):
        names = [attributes(tag).get("Name", "") for tag in re.findall(r"<(?:\w+:)?Channel\b[^>]*>", pixels)]
        stated = attributes(pixels)
        units = [stated.get(f"PhysicalSize{axis}Unit", "µm") for axis in "XY"]
        with suppress(KeyError, ValueError):
            ratio = 1 if units[0] == units[1] else _CENTIMETRES_IN[units[1]] / _CENTIMETRES_IN[units[0]]
            pixel_size = _size(
                float(stated["PhysicalSizeX"]), float(stated["PhysicalSizeY"]) * ratio, units[0]
            )
    elif tiff.is_imagej:
        # Each slice has a label. They name the channels if they repeat with those.
        labels = np.atleast_1d(tiff.imagej_metadata.get("Labels", [])).tolist()
        if count > 1 and labels == labels[:count] * (len(labels) // count):
            names = labels[:count]
    if len(names) != count:
        return numbered(count), pixel_size
    return tuple(name.strip() or str(place) for place, name in enumerate(names)), pixel_size


def spacing_in(description: str) -> dict[str, Any]:
    """How far apart a stack's planes are in depth and in time, as OME names that."""
    stated = attributes(_ome_pixels(description))
    if description.startswith("ImageJ="):
        own = dict(re.findall(r"^(\w+)=(.*)", description, re.MULTILINE))
        unit = own.get("zunit") or own.get("unit", "")
        unit = "µm" if unit in _MICRONS else unit
        if "spacing" in own and unit in _CENTIMETRES_IN:
            stated |= {"PhysicalSizeZ": own["spacing"], "PhysicalSizeZUnit": unit}
        if "finterval" in own and (unit := own.get("tunit", "s").replace("sec", "s")) in ("ms", "s", "min"):
            stated |= {"TimeIncrement": own["finterval"], "TimeIncrementUnit": unit}
    return {
        name: value for name, value in stated.items() if name.startswith(("PhysicalSizeZ", "TimeIncrement"))
    }


def _ome_pixels(description: str, series: int = 0) -> str:
    """The Pixels element of an OME description, or nothing."""
    elements = re.findall(r"<(?:\w+:)?Pixels\b.*?</(?:\w+:)?Pixels>", description, re.DOTALL)
    return elements[series] if series < len(elements) else ""


def attributes(element: str) -> dict[str, str]:
    """Those of the first tag."""
    tag = re.match(r'(?:[^">]|"[^"]*")*', element)
    return {name: unescape(value) for name, value in re.findall(r'(\w+)="([^"]*)"', tag[0] if tag else "")}


def _gdal_items(page: Any) -> dict[tuple[str | None, str | None], str]:
    """By name and band."""
    items = re.findall(r"(<Item\b[^>]*>)([^<]*)", str(page.tags.valueof(GDAL_METADATA, "")))
    return {
        (attributes(tag).get("name"), attributes(tag).get("sample")): unescape(text) for tag, text in items
    }


def band_names(page: Any) -> dict[int, str]:
    """The names that GDAL's tag gives, by band."""
    items = _gdal_items(page)
    names = {band: items.get(("DESCRIPTION", str(band))) for band in range(page.samplesperpixel)}
    return {band: name for band, name in names.items() if name}


def gdal_metadata(names: Sequence[str], unit: str | None) -> str:
    """The text of that tag, in ASCII."""
    items = [
        f'<Item name="DESCRIPTION" sample="{band}" role="description">{escape(name)}</Item>'
        for band, name in enumerate(names)
    ]
    if unit:
        items.append(f'<Item name="PIXEL_SIZE_UNIT">{escape(unit)}</Item>')
    return f"<GDALMetadata>{''.join(items)}</GDALMetadata>".encode("ascii", "xmlcharrefreplace").decode()


def pixel_size_in_tags(page: Any) -> PixelSize | None:
    """From GeoTIFF's tags, or else from the resolution, with ImageJ's unit or ours."""
    if scale := _map_scale(page):
        keys = {key: value for key, _, _, value in np.reshape(page.tags.valueof(34735, ()), (-1, 4)).tolist()}
        return _size(
            *scale, "degree" if keys.get(1024) == 2 else _MAP_UNITS.get(keys.get(3076, 0), "map unit")
        )
    fractions = [page.tags.valueof(code, (0, 0)) for code in (282, 283)]
    if not all(np.shape(fraction) == (2,) and all(fraction) for fraction in fractions):
        return None
    across, down = (fraction[1] / fraction[0] for fraction in fractions)
    kind, unit = page.tags.valueof(296, _INCH), _gdal_items(page).get(("PIXEL_SIZE_UNIT", None))
    if kind == _CENTIMETRE:
        unit = unit if unit in _CENTIMETRES_IN else "cm"
        return _size(across / _CENTIMETRES_IN[unit], down / _CENTIMETRES_IN[unit], unit)
    if imagej := re.match(r"ImageJ=(?s:.*)\nunit=(.+)", page.parent.pages.first.description):
        return None if imagej[1].startswith("pixel") else _size(across, down, imagej[1])
    if kind == _INCH and (unit or round(1 / across) not in _SCREEN_DOTS_AN_INCH):
        return _size(across, down, "inch")
    return _size(across, down, unit) if unit else None


def _map_scale(page: Any) -> tuple[float, float] | None:
    if (scale := page.tags.valueof(33550)) is not None:
        return abs(scale[0]), abs(scale[1])
    if (matrix := page.tags.valueof(34264)) is not None:
        return math.hypot(*np.ravel(matrix)[[0, 4]]), math.hypot(*np.ravel(matrix)[[1, 5]])
    return None


def _size(across: float, down: float, unit: str) -> PixelSize | None:
    """A resolution is a fraction of two 32-bit numbers, so further digits are noise."""
    if not (0 < across < math.inf and 0 < down < math.inf):
        return None
    return PixelSize(float(f"{across:.9g}"), float(f"{down:.9g}"), "µm" if unit in _MICRONS else unit)


def ome_pixel_size(size: PixelSize | None) -> dict[str, Any]:
    """For the ``metadata`` of an OME-TIFF, if OME knows the unit."""
    if size is None or size.unit not in _CENTIMETRES_IN:
        return {}
    return {
        "PhysicalSizeX": size.x,
        "PhysicalSizeY": size.y,
        "PhysicalSizeXUnit": size.unit,
        "PhysicalSizeYUnit": size.unit,
    }


def resolution_options(size: PixelSize) -> dict[str, Any]:
    """For ``tifffile.imwrite``. The unit itself goes into ``gdal_metadata``."""
    factor = _CENTIMETRES_IN.get(size.unit)
    kind = _CENTIMETRE if factor else _INCH if size.unit == "inch" else _NO_UNIT
    return {
        "resolution": (1 / (size.x * (factor or 1)), 1 / (size.y * (factor or 1))),
        "resolutionunit": kind,
    }
