"""Outlines of objects over their picture, with a legend, and crops of single objects."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import PIL.Image
import PIL.ImageDraw
from numpy.typing import NDArray

from sfumato.contracts.step import ImageStep
from sfumato.errors import InputError
from sfumato.images.arrays import Image
from sfumato.images.banded import Banded
from sfumato.images.channels import RGB, with_channels
from sfumato.images.overlays import CLASS_COLOURS, to_picture
from sfumato.images.sheets import font_for
from sfumato.objects.masks import Labels, label_array
from sfumato.objects.seams import band_spans
from sfumato.pages.writing import shown

# Colours are numbers, as 0xRRGGBB. These stand out on dark and light ground, and for the colour-blind.
_FOR_WORDS = (0xFFA500, 0x2EB8FF, 0xFF3DB5, 0x00C98D, 0xF5E600, 0xE63B00, 0x8A6BFF, 0x8C5A2B)
_SCALE = np.array([(70, 90, 255), (0, 190, 220), (70, 215, 70), (255, 210, 0), (255, 50, 30)])
_NO_VALUE = 0x999999
_MOST_IN_LEGEND = 24
_LONGEST_WORD = 40
# A smaller picture is enlarged, so that the outlines do not hide its objects.
_LEAST_SIDE = 512
_LINE = 22
CROP_SIDE = 112


class Palette:
    """A colour for each cell of a column: numbers on a scale, and words apart, ``words`` first.

    >>> [text for text, _ in Palette(np.array(["b", None, "a"], object)).legend]
    ['a', 'b', 'none']
    """

    def __init__(self, cells: NDArray[Any], words: Sequence[str] = ()) -> None:
        self.of_words: dict[str, int] = {}
        if cells.dtype.kind in "iuf" and not words:
            known = np.isfinite(cells)
            low, high = (cells[known].min(), cells[known].max()) if known.any() else (0, 0)
            shares = (np.where(known, cells, low) - low) / ((high - low) or 1)
            self.colours = np.where(known, _on_scale(shares), _NO_VALUE)
            marks = np.linspace(0, 1, len(_SCALE) if high > low else int(known.any()))
            texts = [shown(float(low + mark * (high - low))) for mark in marks]
            self.legend = list(zip(texts, _on_scale(marks).tolist(), strict=True))
        else:
            cells_as_text = [None if cell is None or cell != cell else str(cell) for cell in cells.tolist()]
            every = dict.fromkeys([*words, *sorted({text for text in cells_as_text if text is not None})])
            colours = _FOR_WORDS if len(every) <= len(_FOR_WORDS) else _packed(CLASS_COLOURS[1:-1]).tolist()
            self.of_words = {word: colours[place % len(colours)] for place, word in enumerate(every)}
            self.colours = np.array([self.of_words.get(text or "", _NO_VALUE) for text in cells_as_text], int)
            self.legend = list(self.of_words.items())[:_MOST_IN_LEGEND]
            if len(every) > _MOST_IN_LEGEND:
                self.legend.append((f"and {len(every) - _MOST_IN_LEGEND:,} more", 0xFFFFFF))
        if (self.colours == _NO_VALUE).any():
            self.legend.append(("none", _NO_VALUE))


def _on_scale(shares: NDArray[Any]) -> NDArray[np.int64]:
    stops = np.linspace(0, 1, len(_SCALE))
    return _packed(np.stack([np.interp(shares, stops, channel) for channel in _SCALE.T], axis=-1))


def _packed(rgb: NDArray[Any]) -> NDArray[np.int64]:
    return np.asarray(rgb.astype(np.int64) @ [1 << 16, 1 << 8, 1])


class _Painter(ImageStep):
    numbers: list[int]
    colours: list[int]

    def _outlined(self, picture: PIL.Image.Image, labels: Labels, size: tuple[int, int]) -> NDArray[np.uint8]:
        """Each object's own outermost pixels are painted, so both of two that touch show."""
        rgb = np.array(picture.convert("RGB").resize(size, PIL.Image.Resampling.BILINEAR))
        labels = np.asarray(PIL.Image.fromarray(labels).resize(size, PIL.Image.Resampling.NEAREST))
        is_rim, padded = np.zeros(labels.shape, bool), np.pad(labels, 2)
        for reach in range(1, 3 if max(size) > _LEAST_SIDE else 2):
            for down, across in (2 - reach, 2), (2 + reach, 2), (2, 2 - reach), (2, 2 + reach):
                is_rim |= padded[down : down + size[1], across : across + size[0]] != labels
        is_rim &= labels > 0
        is_rim[is_rim] = np.isin(labels[is_rim], self.numbers)
        order = np.argsort(self.numbers)
        colours = np.array(self.colours, int)[
            order[np.searchsorted(self.numbers, labels[is_rim], sorter=order)]
        ]
        rgb[is_rim] = colours[:, np.newaxis] >> np.array([16, 8, 0]) & 255
        return rgb

    def apply(self, image: Image, labels: Image) -> Image:
        return self._drawn(image, labels)

    def apply_in_bands(self, image: Banded, labels: Banded) -> Iterator[Image]:
        yield self._drawn(image, labels)

    def _drawn(self, image: Image | Banded, labels: Image | Banded) -> Image:
        if image.shape[:2] != labels.shape[:2]:
            raise InputError(f"the labels have shape {labels.shape}, but their picture {image.shape[:2]}")
        return with_channels(self._paint(image, labels), RGB)

    def _paint(self, image: Image | Banded, labels: Image | Banded) -> NDArray[np.uint8]:
        raise NotImplementedError


class Outlines(_Painter):
    """The objects with these ``numbers`` in their ``colours``, over a picture that is shrunk to fit ``side``.

    >>> outlines = Outlines(numbers=[1], colours=[0xFF0000], title="size", legend=[("big", 0xFF0000)])
    >>> outlines.apply(np.zeros((9, 9), np.uint8), np.ones((9, 9), np.uint8))[0, 0].tolist()
    [255, 0, 0]
    """

    title: str
    legend: list[tuple[str, int]]
    side: int = 2048

    def _paint(self, image: Image | Banded, labels: Image | Banded) -> NDArray[np.uint8]:
        step = math.ceil(max(image.shape[:2]) / self.side)
        picture, numbers = _shrunk(image, labels, slice(0, image.shape[0]), slice(None), step)
        zoom = math.ceil(min(_LEAST_SIDE, self.side // 2) / max(picture.size))
        return self._with_legend(
            self._outlined(picture, numbers, (picture.width * zoom, picture.height * zoom))
        )

    def _with_legend(self, rgb: NDArray[np.uint8]) -> NDArray[np.uint8]:
        font = font_for(self.title + "".join(text for text, _ in self.legend))
        width = max(rgb.shape[1], _LEAST_SIDE)
        strip = PIL.Image.new("RGB", (width, _LINE * (len(self.legend) + 2)), "white")
        pen, title = PIL.ImageDraw.Draw(strip), _one_line(self.title)
        pen.text((6, 5), title, "black", font)
        x, y = font.getlength(title) + 22, 5
        for text, colour in self.legend:
            length = font.getlength(text := _one_line(text)) + 32
            if x + length > width:
                x, y = 6, y + _LINE
            pen.rectangle((x, y + 3, x + 12, y + 15), f"#{colour:06x}")
            pen.text((x + 18, y), text, "black", font)
            x += length
        rgb = np.pad(rgb, [(0, 0), (0, width - rgb.shape[1]), (0, 0)], constant_values=255)
        return np.concatenate([rgb, np.asarray(strip)[: y + _LINE + 2]])


class Crops(_Painter):
    """Squares around the objects with these ``numbers``, one below the other, each with only its outline.

    >>> crops = Crops(numbers=[1], colours=[0xFF0000], boxes=[(0, 0, 9, 9)])
    >>> crops.apply(np.zeros((9, 9), np.uint8), np.ones((9, 9), np.uint8)).shape
    (112, 112, 3)
    """

    boxes: list[tuple[int, int, int, int]]
    """Top, left, bottom and right."""

    def _paint(self, image: Image | Banded, labels: Image | Banded) -> NDArray[np.uint8]:
        crops = np.zeros((len(self.boxes), CROP_SIDE, CROP_SIDE, 3), np.uint8)
        for crop, number, (top, left, bottom, right) in zip(crops, self.numbers, self.boxes, strict=True):
            side = max(bottom - top, right - left) * 3 // 2 + 8
            rows, columns = (
                _around(top, bottom, side, image.shape[0]),
                _around(left, right, side, image.shape[1]),
            )
            picture, numbers = _shrunk(image, labels, rows, columns, max(1, side // CROP_SIDE))
            width, height = (max(1, length * CROP_SIDE // max(picture.size)) for length in picture.size)
            crop[:height, :width] = self._outlined(picture, numbers * (numbers == number), (width, height))
        return crops.reshape(-1, CROP_SIDE, 3)


def _around(start: int, end: int, side: int, limit: int) -> slice:
    first = max(0, min((start + end - side) // 2, limit - side))
    return slice(first, min(first + side, limit))


def _shrunk(
    image: Image | Banded, labels: Image | Banded, rows: slice, columns: slice, step: int
) -> tuple[PIL.Image.Image, Labels]:
    """A window with one pixel for each square of ``step``, read a band at a time."""
    height = math.ceil(band_spans(image.shape)[0][1] / step) * step
    pictures, numbers = [], []
    for top in range(rows.start, rows.stop, height):
        band = slice(top, min(top + height, rows.stop))
        pictures.append(np.asarray(PIL.Image.fromarray(to_picture(image[band][:, columns])).reduce(step)))
        own = labels[band][:, columns]
        down, across = (np.minimum(np.arange(0, size, step) + step // 2, size - 1) for size in own.shape[:2])
        numbers.append(label_array(own[down][:, across]))
    return PIL.Image.fromarray(np.concatenate(pictures)), np.concatenate(numbers)


def _one_line(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _LONGEST_WORD else f"{text[:_LONGEST_WORD]}..."
