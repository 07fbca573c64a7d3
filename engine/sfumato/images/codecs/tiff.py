"""TIFF: which directories are pages, and what their samples mean."""

import logging
import math
import re
import struct
from functools import lru_cache
from typing import Any, BinaryIO

import numpy as np
import tifffile
from numpy.typing import NDArray
from tifffile import EXTRASAMPLE, FILETYPE, PHOTOMETRIC, SAMPLEFORMAT, TIFF

from sfumato.errors import InputError
from sfumato.images.appearance import from_inks, on_white, pillow_samples, upright, white_of
from sfumato.images.arrays import Image, ValueRange, as_labels, from_channels, from_samples, opacity
from sfumato.images.channels import RGB, ChannelChoice, chosen_channels, joined_channels, select_channels
from sfumato.images.codecs.parts import Columns, PartReader
from sfumato.images.codecs.tiff_axes import Plane, band_names, pixel_size_in_tags, planes_of
from sfumato.images.codecs.tiff_samples import (
    decoded_by_pillow,
    lacks_rows,
    narrow_to,
    needs_pillow,
    rows_at_once,
    stored_samples,
)
from sfumato.images.convert import to_float
from sfumato.images.facts import PixelSize, redescribed
from sfumato.images.formats import version_of
from sfumato.images.levels import FULL, LABELS_SOFTWARE, Levels, as_claimed, has_own_units, levels_in
from sfumato.images.limits import check_size
from sfumato.images.no_data import NO_DATA_IN_FLOATS
from sfumato.images.ranges import scaled, stretched

_COLOUR_CHANNELS = {
    PHOTOMETRIC.MINISWHITE: 1,
    PHOTOMETRIC.MINISBLACK: 1,
    PHOTOMETRIC.PALETTE: 1,
    PHOTOMETRIC.RGB: 3,
    PHOTOMETRIC.SEPARATED: 4,
}
_INKS = (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.SEPARATED)
# Bits per sample, strips, colour map, tiles, extra samples, sample format, JPEG tables.
_LISTS_THAT_SHAPE_PIXELS = {258, 273, 279, 320, 324, 325, 338, 339, 347}

# Faults become errors that name the file, so tifffile's own account of them is not printed by default.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


class TiffReader(PartReader):
    """A page is a plane: one directory, or one for each channel."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._planes = _planes(file.name, version_of(file))

    def page_count(self) -> int:
        return len(self._planes)

    def page_columns(self) -> list[Columns]:
        return [plane.columns for plane in self._planes]

    def bits(self, page: int) -> int:
        """Floats count as wider than any integer that an image can hold."""
        tags = self.tags(page)
        return 32 if np.max(tags.get(339, 1)) == SAMPLEFORMAT.IEEEFP else int(np.max(tags.get(258, 1)))

    def tags(self, page: int) -> dict[int, Any]:
        with _open(self._file) as tiff:
            # A stack is described once, on its first page.
            own = {tag.code: tag.value for tag in self._page(tiff, page).tags}
            return own | {270: tiff.pages.first.description}

    def claims(self, page: int, value_range: ValueRange | None) -> tuple[Levels | None, float | None]:
        with _open(self._file) as tiff:
            directory = self._page(tiff, page)
            levels = FULL if value_range else _claimed_levels(directory)
            return levels, _no_data_as_read(directory, value_range)

    def read(
        self,
        page: int,
        value_range: ValueRange | None,
        max_pixels: int,
        channel: ChannelChoice | None = None,
        rows: range | None = None,
    ) -> Image:
        plane = self._planes[page]
        with _open(self._file) as tiff:
            first = self._directory(tiff, page, max_pixels)
            if plane.sideways:
                bands = _of_bands(first, tiff.asarray(), value_range, plane.names or (), channel)
                image = _typed(bands, first, value_range)
            elif len(plane.offsets) == 1:
                image = self._decoded(first, value_range, rows, plane.names, channel)
            else:
                image = self._of_directories(tiff, page, value_range, max_pixels, rows, channel)
            image = redescribed(image, pixel_size=_upright_size(first, plane.pixel_size))
            return as_claimed(image, _claimed_levels(first)) if rows is None else image

    def _of_directories(
        self,
        tiff: Any,
        page: int,
        value_range: ValueRange | None,
        max_pixels: int,
        rows: range | None,
        channel: ChannelChoice | None,
    ) -> Image:
        """Only those of the chosen channels are decoded."""
        known = self._planes[page].names or ()
        places, names = chosen_channels(known, range(len(known)) if channel is None else channel)
        directories = (self._directory(tiff, page, max_pixels, place) for place in places)
        channels = [self._decoded(directory, value_range, rows) for directory in directories]
        return joined_channels(channels, names, [f"the channel {name}" for name in names])

    def _decoded(
        self,
        directory: Any,
        value_range: ValueRange | None,
        rows: range | None,
        names: tuple[str, ...] | None = None,
        channel: ChannelChoice | None = None,
    ) -> Image:
        if needs_pillow(directory):
            samples = pillow_samples(decoded_by_pillow(self._file.name, directory))
            image = _chosen(_with_names(from_samples(samples, value_range), directory, names), channel)
        else:
            if rows is not None:
                narrow_to(directory, rows)
            if directory.software == LABELS_SOFTWARE and value_range is None:
                return _chosen(
                    _with_names(as_labels(stored_samples(directory)[..., 0]), directory, names), channel
                )
            if bands := _bands_of(directory, names, channel is not None):
                samples = upright(stored_samples(directory), directory.tags.valueof("Orientation"))
                image = _of_bands(directory, samples, value_range, bands, channel)
            else:
                image = _chosen(_with_names(_picture(directory, value_range), directory, names), channel)
        return _typed(image, directory, value_range)

    def stored(self, page: int, max_pixels: int) -> tuple[NDArray[Any], NDArray[np.uint8] | None]:
        """The upright, unscaled samples with their alpha or, for a palette, its indices and RGBA entries.

        White-is-zero is not applied: tifffile and scikit-image mark every boolean array so.
        """
        with _open(self._file) as tiff:
            directory = self._directory(tiff, page, max_pixels)
            kind, count = directory.photometric, directory.samplesperpixel
            if len(self._planes[page].offsets) > 1 or (kind == PHOTOMETRIC.MINISBLACK and count > 2):
                raise InputError("it has several channels, and a mask has one, or colours")
            plain = kind != PHOTOMETRIC.SEPARATED and count - _COLOUR_CHANNELS.get(kind, -1) in (0, 1)
            if needs_pillow(directory):
                samples = pillow_samples(decoded_by_pillow(self._file.name, directory))
                # Pillow gives what a viewer shows.
                return ~samples if kind == PHOTOMETRIC.MINISWHITE else samples, None
            if not plain:
                return np.asarray(_picture(directory, None)), None
            samples = upright(stored_samples(directory), directory.tags.valueof("Orientation"))
            if kind != PHOTOMETRIC.PALETTE:
                return samples, None
            palette = np.pad(_palette(directory.colormap), [(0, 0), (0, 1)], constant_values=255)
            return samples[..., 0].astype(np.uint16), palette

    def band_layout(self, page: int, max_pixels: int) -> tuple[int, int, int] | None:
        plane, units = self._planes[page], []
        if plane.sideways:
            return None
        with _open(self._file) as tiff:
            for channel in range(len(plane.offsets)):
                directory = self._directory(tiff, page, max_pixels, channel)
                if needs_pillow(directory) or directory.tags.valueof("Orientation") in range(2, 9):
                    return None
                units.append(rows_at_once(directory))
            return directory.imagelength, directory.imagewidth, math.lcm(*units)

    def _page(self, tiff: Any, page: int, channel: int = 0) -> Any:
        offset = self._planes[page].offsets[channel]
        if offset == tiff.pages.first.offset:  # It was parsed when the file was opened.
            return tiff.pages.first
        tiff.filehandle.seek(offset)
        return tifffile.TiffPage(tiff, index=page)

    def _directory(self, tiff: Any, page: int, max_pixels: int, channel: int = 0) -> Any:
        directory = self._page(tiff, page, channel)
        _check(directory, max_pixels)
        if self._planes[page].sideways:
            check_size(directory.imagelength, len(self._planes[page].offsets), max_pixels)
        return directory


def _open(source: Any) -> Any:
    # For these makers, tifffile would walk every page on opening, or parse only some of them.
    # Nor is it to open the other files that an OME description names.
    return tifffile.TiffFile(source, offset=0, is_lsm=False, is_scanimage=False, _multifile=False)


@lru_cache(maxsize=64)
def _planes(path: str, _version: object) -> list[Plane]:
    """Remembered, or reading each page of a stack would walk all the others."""
    with _open(path) as tiff:
        directories = [(page.offset, page.aspage().subfiletype) for page in tiff.pages]
        if not directories:
            raise InputError("truncated: the file ends before its first page")
        # tifffile stops without an error at a link that leads out of the file.
        tiff.filehandle.seek(tiff.pages.next_page_offset)
        if struct.unpack(tiff.tiff.offsetformat, tiff.filehandle.read(tiff.tiff.offsetsize))[0]:
            raise InputError(f"truncated or damaged (its pages break off after {len(directories)})")
        if len(directories) == 1 and (stated := _stated_images(tiff)) > tiff.pages.first.samplesperpixel:
            raise InputError(f"a stack of {stated} images in one page is unsupported; save it as BigTIFF")
        pages = [offset for offset, kind in directories if not kind & (FILETYPE.REDUCEDIMAGE | FILETYPE.MASK)]
        return planes_of(tiff, pages or [directories[0][0]])


def _stated_images(tiff: Any) -> int:
    """ImageJ and tifffile can describe a whole stack in its first page, as ImageJ does beyond 4 GB."""
    if '"truncated": true' in (tiff.pages.first.shaped_description or ""):
        return int(tiff.series[0].size // tiff.pages.first.size * tiff.pages.first.samplesperpixel)
    return int((tiff.imagej_metadata or {}).get("images", 1))


def _check(page: Any, max_pixels: int) -> None:
    if _dropped_tags(page) & _LISTS_THAT_SHAPE_PIXELS:
        raise InputError("truncated or damaged (the description of its pixels is incomplete)")
    check_size(page.imagewidth, page.imagelength, max_pixels)
    if page.imagedepth > 1:
        raise InputError(
            f"a volume of {page.imagedepth} slices in one page is unsupported; save them as pages"
        )
    ends = (start + size for start, size in zip(page.dataoffsets, page.databytecounts, strict=True))
    if max(ends) > page.parent.filehandle.size:
        raise InputError("truncated: the file ends before its pixels do")
    if lacks_rows(page):
        raise InputError(f"truncated: it holds fewer than the {page.imagelength:,} rows that it states")


def _dropped_tags(page: Any) -> set[int]:
    """tifffile passes over a tag whose values lie beyond the end of the file, and uses the default."""
    file, layout = page.parent.filehandle, page.parent.tiff
    file.seek(page.offset)
    (count,) = struct.unpack(layout.tagnoformat, file.read(layout.tagnosize))
    entries = struct.iter_unpack(
        f"{layout.byteorder}H{layout.tagsize - 2}x", file.read(count * layout.tagsize)
    )
    return {code for (code,) in entries if code not in page.tags}


def _typed(image: Image, page: Any, value_range: ValueRange | None) -> Image:
    """With its sign and its no-data value."""
    is_signed = page.dtype == np.int16 and image.dtype == np.uint16
    return redescribed(image, no_data=_no_data_as_read(page, value_range), signed=is_signed)


def _chosen(image: Image, channel: ChannelChoice | None) -> Image:
    return image if channel is None else select_channels(image, channel)


def _with_names(image: Image, page: Any, names: tuple[str, ...] | None) -> Image:
    """A grey picture may be one channel with a name."""
    name = names[0] if names else band_names(page).get(0)
    return redescribed(image, channels=(name,)) if name and image.ndim == 2 else image


def _upright_size(page: Any, stated: PixelSize | None) -> PixelSize | None:
    size = stated or pixel_size_in_tags(page)
    if size and page.tags.valueof("Orientation") in (5, 6, 7, 8):
        return PixelSize(size.y, size.x, size.unit)
    return size


def _bands_of(page: Any, names: tuple[str, ...] | None, any_chosen: bool) -> tuple[str, ...] | None:
    """The names of its samples if those are bands; None if they make a picture, perhaps with alpha.

    Programs call a fourth band alpha unasked, so a choice of channels is made among all the samples.
    """
    count, is_rgb = page.samplesperpixel, page.photometric == PHOTOMETRIC.RGB
    is_numbers = page.dtype is not None and page.dtype.kind != "c"
    if count == 1 or not is_numbers or not (is_rgb or page.photometric == PHOTOMETRIC.MINISBLACK):
        return None
    colours = RGB if is_rgb else ()
    extras = count - max(len(colours), 1)
    has_alpha = extras == 1 and page.extrasamples[:1] != (EXTRASAMPLE.UNSPECIFIED,)
    if not names and (extras <= 0 or (has_alpha and not any_chosen)):
        return None
    usual = {**dict(enumerate(colours)), **({count - 1: "alpha"} if has_alpha else {}), **band_names(page)}
    return names or tuple(usual.get(band, str(band)) for band in range(count))


def _of_bands(
    page: Any,
    samples: NDArray[Any],
    value_range: ValueRange | None,
    bands: tuple[str, ...],
    channel: ChannelChoice | None,
) -> Image:
    if channel is not None:
        places, bands = chosen_channels(bands, channel)
        samples = samples.take(places, axis=2)
    values = _measured(page, samples, value_range, keeps_numbers=True)
    return redescribed(from_channels(values, None), channels=bands)


def _measured(page: Any, samples: NDArray[Any], value_range: ValueRange | None, keeps_numbers: bool) -> Image:
    """``_colour``, with our own mark in floats in place of the file's no-data value."""
    no_data = _no_data(page)
    if no_data is None or _no_data_as_read(page, value_range) != NO_DATA_IN_FLOATS:
        return _colour(page, samples, value_range, keeps_numbers)
    with np.errstate(over="ignore"):
        missing = np.isnan(samples) if np.isnan(no_data) else samples == no_data
    samples = np.where(missing, value_range[0] if value_range else 0, samples)
    colour = _colour(page, samples, value_range, keeps_numbers)
    colour[missing] = NO_DATA_IN_FLOATS
    return colour


def _picture(page: Any, value_range: ValueRange | None) -> Image:
    decoded_to_rgb = page.photometric == PHOTOMETRIC.YCBCR and page.compression in TIFF.IMAGE_COMPRESSIONS
    colours = 3 if decoded_to_rgb else _COLOUR_CHANNELS.get(page.photometric)
    if colours is None or page.samplesperpixel < colours or page.dtype is None or page.dtype.kind == "c":
        name = getattr(page.photometric, "name", page.photometric)
        raise InputError(f"TIFF in {page.bitspersample}-bit {name} is unsupported; convert it to grey or RGB")
    extras = list(page.extrasamples[: page.samplesperpixel - colours])
    if not extras and page.samplesperpixel == colours + 1:
        extras = [EXTRASAMPLE.UNASSALPHA]  # Some writers leave out the tag.
    alphas = [colours + index for index, kind in enumerate(extras) if kind != EXTRASAMPLE.UNSPECIFIED][:1]
    premultiplied = bool(alphas) and extras[alphas[0] - colours] == EXTRASAMPLE.ASSOCALPHA

    samples = upright(stored_samples(page), page.tags.valueof("Orientation"))
    colour = _measured(page, samples[..., :colours], value_range, keeps_numbers=not alphas)
    # Premultiplied ink is already thinned onto white paper.
    if not alphas or (premultiplied and page.photometric in _INKS):
        return from_samples(colour, None)
    alpha = opacity(_full_scale(samples[..., alphas], page.bitspersample), value_range)
    if has_own_units(colour) or has_own_units(alpha):
        raise InputError(
            "it calls its last band alpha, which needs floats in 0..1; to read that as a band like the "
            f"others, choose the channels {','.join(map(str, range(colours + 1)))}"
        )
    if colour.dtype != alpha.dtype:
        colour, alpha = to_float(colour), to_float(alpha)
    return from_samples(on_white(colour, alpha, premultiplied), None)


def _colour(
    page: Any, samples: NDArray[Any], value_range: ValueRange | None, keeps_numbers: bool
) -> NDArray[Any]:
    """Grey or RGB, in one of the image types."""
    if page.photometric == PHOTOMETRIC.PALETTE:
        return scaled(_palette(page.colormap).take(samples[..., 0], axis=0), value_range)
    if value_range is None and not (keeps_numbers and _is_packed(page)):
        samples = _full_scale(samples, page.bitspersample)
    samples = scaled(samples, value_range)
    if page.photometric in _INKS and has_own_units(samples):
        raise InputError(
            "its inks lie outside 0..1; give their range with value_range or --value-range LOW HIGH"
        )
    if page.photometric == PHOTOMETRIC.SEPARATED:
        return from_inks(samples, page.iccprofile)
    return white_of(samples) - samples if page.photometric == PHOTOMETRIC.MINISWHITE else samples


def _is_packed(page: Any) -> bool:
    """Whether it has plain samples of 9 to 15 bits, which keep their numbers in uint16."""
    has_alpha = page.samplesperpixel in (2, 4) and page.extrasamples[-1:] != (EXTRASAMPLE.UNSPECIFIED,)
    plain = page.photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB) and not has_alpha
    return bool(plain and page.dtype == np.uint16 and page.bitspersample in range(9, 16))


def _claimed_levels(page: Any) -> Levels | None:
    """Programs state all 16 bits for any uint16 array, so that says nothing."""
    if ours := levels_in(page.software):
        return ours
    if page.dtype != np.uint16 or page.photometric in _INKS:
        return None
    black, white = np.min(page.tags.valueof(280, 0)), np.max(page.tags.valueof(281, FULL.white))
    ome = re.search(r'\bSignificantBits="(\d\d?)"', page.parent.pages.first.description)
    bits = page.bitspersample if _is_packed(page) else int(ome[1]) if ome else 16
    if bits < 16:
        return Levels(0, 2**bits - 1)
    return Levels(int(black), int(white)) if white < FULL.white else None


def _no_data(page: Any) -> float | None:
    """GDAL's value for pixels at which nothing was measured."""
    try:
        return float(page.tags.valueof(42113, "").replace(",", "."))
    except ValueError:
        return None


def _no_data_as_read(page: Any, value_range: ValueRange | None) -> float | None:
    value = _no_data(page)
    if value is None or page.photometric in (PHOTOMETRIC.PALETTE, *_INKS):
        return None
    is_own_range = page.dtype.kind == "u" and value_range == (0, np.iinfo(page.dtype).max)
    if page.dtype.kind == "f" or page.dtype.itemsize > 2 or (value_range and not is_own_range):
        return NO_DATA_IN_FLOATS
    if page.dtype.kind == "b" or not np.iinfo(page.dtype).min <= value <= np.iinfo(page.dtype).max:
        return None
    return int(_colour(page, np.full((1, 1, 1), value, page.dtype), value_range, True).item())


def _full_scale(samples: NDArray[Any], bits: int) -> NDArray[Any]:
    """Integers of up to 16 bits, signed or not, spread over uint8 or uint16. Others have no known range."""
    if samples.dtype.kind == "f" or bits > 16:
        return samples
    if samples.dtype.kind == "i":
        samples = samples.astype(f"u{samples.itemsize}") ^ (1 << bits - 1)
    return stretched(samples, (1 << bits) - 1)


def _palette(colormap: NDArray[np.uint16]) -> NDArray[np.uint8]:
    """Entries have 16 bits, of which a viewer shows the upper 8. Some writers use only the lower 8."""
    return np.asarray(colormap.T >> 8 if colormap.max() > 255 else colormap.T, np.uint8)
