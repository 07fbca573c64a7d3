"""``measure_objects``: a row of measures for each object, by scikit-image's names and definitions."""

from functools import cached_property
from typing import Annotated, Any, ClassVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from sfumato.contracts.component import about
from sfumato.contracts.step import RowStep
from sfumato.errors import InputError, UsageError, unknown
from sfumato.fuzzy.grading import columns_of
from sfumato.images.arrays import Image
from sfumato.images.banded import Banded
from sfumato.images.facts import PixelSize, facts_of, pixel_size_of, stored_numbers
from sfumato.images.no_data import missing_pixels
from sfumato.objects.masks import Labels, label_array
from sfumato.objects.seams import whole_objects
from sfumato.tables import Table, loosely
from sfumato_kernels import regions

Columns = dict[str, NDArray[Any]]
Length = Annotated[float, msgspec.Meta(gt=0, lt=1e30)]

_EXTRAS = ("solidity", "feret_diameter_max", "neighbours")
_INTENSITIES = tuple(f"intensity_{name}" for name in ("mean", "std", "min", "max", "sum"))
_LENGTHS = ("centroid-", "perimeter", "axis_", "equivalent_diameter", "feret_")
_NAMING = ("file", "page", "time", "depth")
_PIXELS = PixelSize(1, 1, "px")
# What a pixel on the rim adds to the perimeter, by how many of its corners and sides touch others on the rim.
_RIM_WEIGHTS = np.zeros((5, 5))
_RIM_WEIGHTS[:3, 2:4] = 1
_RIM_WEIGHTS[[2, 3], [0, 1]] = np.sqrt(2)
_RIM_WEIGHTS[1:3, 1] = (1 + np.sqrt(2)) / 2
_SAMPLE_TYPES = tuple(map(np.dtype, (np.uint8, np.uint16, np.float32, np.float64)))


class ObjectMeasurer(RowStep):
    """A row for each object of a label image. Further inputs: the picture, and the labels of parents.

    >>> ObjectMeasurer(pixel_size=0.5, unit="mm").row(np.uint8([[0, 7, 7]]))["area"]
    [0.5]
    """

    EXTRAS: ClassVar[tuple[str, ...]] = _EXTRAS

    extras: Annotated[tuple[str, ...], about(f"Further measures, of: {', '.join(_EXTRAS)}.")] = ()
    pixel_size: Annotated[Length | None, about("The side of a pixel. Default: what the file says.")] = None
    unit: Annotated[str | None, about("That of pixel_size, such as mm.")] = None
    rules: Annotated[str, about("A rule base that is to grade them. It gets the extras that it reads.")] = ""
    needed: Annotated[tuple[str, ...], about("Other columns that later steps read, served alike.")] = ()

    def prepare(self) -> None:
        for extra in set(self.extras).difference(_EXTRAS):
            raise UsageError(unknown("measure", extra, _EXTRAS))
        if (self.pixel_size is None) != (self.unit is None):
            raise UsageError("give pixel_size and its unit together, as in 0.25 and µm")
        self._read_later  # noqa: B018

    @cached_property
    def _extras(self) -> set[str]:
        return {*self.extras, *(extra for extra in _EXTRAS if extra in map(loosely, self._read_later))}

    @cached_property
    def _read_later(self) -> list[str]:
        """A name that can be no column is refused here, before any work."""
        if not (self.rules or self.needed):
            return []
        names, pixel = list(self.needed), np.ones((1, 1), np.uint8)
        known = [*_NAMING, *ObjectMeasurer(extras=_EXTRAS).row(pixel, pixel, pixel).columns]
        of_channels = tuple(f"{column}_" for column in _INTENSITIES)
        if self.rules:
            system = self.engine.fuzzy_system(self.rules)
            names += system.input_names
            for output in system.outputs:
                if output.name in known:
                    raise UsageError(
                        f"the rules' output {output.name!r} would replace that column; rename it"
                    )
            known += [column for output in system.outputs for column in (output.name, *columns_of(output))]
        for name in names:
            if loosely(name) not in map(loosely, [*known, "class"]) and not loosely(name).startswith(
                of_channels
            ):
                raise UsageError(unknown("column", name, known))
        return names

    def _check_intensities(self, columns: Columns) -> None:
        """Among other images' rows, those of one with other channels would fail every test unnoticed."""
        own = [name for name in columns if name.startswith("intensity_")]
        for name in self._read_later:
            if loosely(name).startswith(_INTENSITIES) and loosely(name) not in map(loosely, own):
                means = ", ".join(column for column in own if column.startswith("intensity_mean"))
                raise InputError(f"its channels give no {name!r}, but columns such as {means}")

    def row(self, labels: Image, image: Image | None = None, parents: Image | None = None) -> Table:
        _check_sizes(labels, image, parents)
        return Table(self._columns(labels, image, parents, 0, len(labels)))

    def row_in_bands(
        self, labels: Banded, image: Banded | None = None, parents: Banded | None = None
    ) -> Table:
        _check_sizes(labels, image, parents)
        parts = []
        for rows, numbers in whole_objects(labels, _extents):
            others = (None if other is None else other[rows] for other in (image, parents))
            columns = self._columns(labels[rows], next(others), next(others), rows.start, labels.shape[0])
            parts.append(Table(columns).select(np.isin(columns["label"], numbers)))
        whole = Table.joined([part for part in parts if len(part)] or parts[:1])
        return whole.select(np.argsort(whole.array("label")))

    def _columns(
        self, labels: Image, image: Image | None, parents: Image | None, top: int, height: int
    ) -> Columns:
        """Of the rows from ``top`` on, in an image of this ``height``."""
        size = self._size(labels, image)
        numbers, compact, sums = _moments(labels)
        rows = np.flatnonzero(sums[:, 0])
        placed = sums[rows]
        placed[:, [1, 3]] += top
        perimeters = np.zeros(len(numbers))
        regions.perimeters(compact, _RIM_WEIGHTS.ravel(), perimeters)
        geometry = _geometry(placed, perimeters[rows], (height, compact.shape[1]), size)
        columns = {"label": numbers[rows], **geometry}
        if image is not None:
            columns |= _intensities(compact, len(numbers), rows, image)
            self._check_intensities(columns)
        if {"solidity", "feret_diameter_max"} & self._extras:
            hull_pixels, ferets = hulls = np.empty((2, len(rows)))
            regions.hulls(compact, sums[:, 1:5], rows, size.y, size.x, hulls)
            convex = {"solidity": placed[:, 0] / hull_pixels, "feret_diameter_max": ferets}
            columns |= {name: values for name, values in convex.items() if name in self._extras}
        if "neighbours" in self._extras:
            columns["neighbours"] = _neighbours(compact, len(numbers))[rows]
        if parents is not None:
            columns["parent"] = _parents(compact, len(numbers), label_array(parents))[rows]
        return columns | {"unit": np.full(len(rows), size.unit, object)}

    def _size(self, labels: Image, image: Image | None) -> PixelSize:
        if self.pixel_size and self.unit:
            return PixelSize(self.pixel_size, self.pixel_size, self.unit)
        return (None if image is None else pixel_size_of(image)) or pixel_size_of(labels) or _PIXELS


def measure_objects(labels: Any, image: Any = None, *, parents: Any = None, **settings: Any) -> Table:
    """A row for each object of ``labels``, ``[H, W]`` whole numbers, in the order of those numbers.

    ``image``, ``[H, W]`` or ``[H, W, C]``, adds each channel's intensities, and the labels ``parents`` the
    column ``parent``. ``settings`` are ``extras`` (any of "solidity", "feret_diameter_max" and "neighbours"),
    and ``pixel_size`` with its ``unit``.

    >>> table = measure_objects([[1, 1, 0, 2]], [[10, 20, 0, 5]])
    >>> table["area"], table["intensity_mean"], table["unit"]
    ([2.0, 1.0], [15.0, 5.0], ['px', 'px'])
    """
    arrays = (None if one is None else np.asanyarray(one) for one in (image, parents))
    measurer = ObjectMeasurer.configure(settings)
    measurer.prepare()
    return measurer.row(np.asanyarray(labels), *arrays)


def unit_of(measure: str, unit: str) -> str:
    """That of a column, given that of lengths. It is empty if the pixel size does not bear on it."""
    if unit and measure == "area":
        return f"{unit}²"
    return unit if measure.startswith(_LENGTHS) else ""


def units_of(table: Table, column: str) -> list[str]:
    """Those that occur in a column of measured objects.

    >>> units_of(measure_objects([[1, 0, 2]], pixel_size=2, unit="mm"), "area")
    ['mm²']
    """
    if not {"unit", "touches_border"} <= set(table.columns):
        return []
    return sorted({unit_of(column, unit) for unit in set(table["unit"]) if unit} - {""})


def check_one_unit(table: Table, column: str) -> None:
    """Refuse a column of measured objects whose units differ, since no limit means the same for them all.

    >>> check_one_unit(measure_objects([[1, 0, 2]]), "area")
    """
    if len(units := units_of(table, column)) > 1:
        raise InputError(
            f"{column} is in {' and '.join(units)}, which cannot be compared; "
            "take those images in separate runs, or give all one pixel size"
        )


def _check_sizes(labels: Image | Banded, *others: Image | Banded | None) -> None:
    for other in others:
        if other is not None and (other.shape[:2] != labels.shape[:2] or len(other.shape) > 3):
            raise InputError(f"the labels have shape {labels.shape}, but an image beside them {other.shape}")


def _moments(labels: Image) -> tuple[NDArray[Any], Labels, NDArray[np.int64]]:
    numbers, compact = _compacted(label_array(labels))
    sums = np.zeros((len(numbers), 11), np.int64)
    regions.moments(compact, sums)
    return numbers, compact, sums


def _extents(labels: Image) -> tuple[NDArray[Any], ...]:
    numbers, _, sums = _moments(labels)
    present = sums[:, 0] > 0
    return numbers[present], sums[present, 1], sums[present, 3]


def _compacted(labels: Labels) -> tuple[NDArray[Any], Labels]:
    """Each row's label, and the image of the rows. A few huge numbers must not take a huge table."""
    if (highest := int(labels.max())) <= labels.size // 4 + 256:
        return np.arange(highest + 1), labels
    numbers = np.union1d(labels, 0)
    return numbers, np.searchsorted(numbers, labels).astype(np.int32)


def _geometry(
    sums: NDArray[np.int64], perimeters: NDArray[np.float64], shape: tuple[int, int], size: PixelSize
) -> Columns:
    count, top, left, bottom, right, first_x, *moments = sums.T
    y, x, yy, xx, xy = (moment / count for moment in moments)
    down, across, joint = (yy - y * y) * size.y**2, (xx - x * x) * size.x**2, (xy - x * y) * size.x * size.y
    # Told from the exact sums, since rounding would turn a square or a disc by any angle.
    sum_y, sum_x, sum_yy, sum_xx, sum_xy = (moment.astype(np.longdouble) for moment in moments)
    is_even = (count * sum_yy - sum_y**2) * size.y**2 == (count * sum_xx - sum_x**2) * size.x**2
    joint[count * sum_xy == sum_y * sum_x] = 0
    middle = (down + across) / 2
    half_gap = np.where(is_even, abs(joint), np.hypot((down - across) / 2, joint))
    major, minor = middle + half_gap, np.maximum(middle - half_gap, 0)
    diagonal = np.where(joint > 0, np.pi / 4, -np.pi / 4)
    area = count * float(size.x * size.y)
    return {
        "area": area,
        "centroid-0": (top + y) * size.y,
        "centroid-1": (first_x + x) * size.x,
        **{f"bbox-{side}": edge for side, edge in enumerate((top, left, bottom, right))},
        # Its weights hold only for square pixels.
        "perimeter": perimeters * (size.x if np.isclose(size.x, size.y, rtol=1e-3, atol=0) else np.nan),
        "equivalent_diameter_area": np.sqrt(4 * area / np.pi),
        "axis_major_length": 4 * np.sqrt(major),
        "axis_minor_length": 4 * np.sqrt(minor),
        "eccentricity": np.sqrt(1 - np.divide(minor, major, out=np.ones_like(major), where=major > 0)),
        "orientation": np.where(is_even, diagonal, np.arctan2(2 * joint, down - across) / 2),
        "touches_border": (top == 0) | (left == 0) | (bottom == shape[0]) | (right == shape[1]),
    }


def _intensities(labels: Labels, count: int, rows: NDArray[Any], image: Image) -> Columns:
    """In the file's own numbers, without its missing pixels."""
    planes, names = np.atleast_3d(stored_numbers(image)), facts_of(image).channels
    if planes.dtype.kind not in "buif":
        raise InputError(f"an image holds real numbers, not {planes.dtype}")
    if (missing := missing_pixels(image)) is not None:
        planes = np.where(missing[..., np.newaxis], np.nan, planes)
    planes = planes if planes.dtype in _SAMPLE_TYPES else planes.astype(np.float64)
    columns: Columns = {}
    for channel in range(planes.shape[2]):
        sums = np.zeros((count, 6))
        regions.intensities(labels, planes[..., channel], sums)
        pixels, first, offsets, squares, least, greatest = np.where(sums[rows, :1] > 0, sums[rows], np.nan).T
        measures = {
            "mean": first + offsets / pixels,
            "std": np.sqrt(np.maximum(squares / pixels - (offsets / pixels) ** 2, 0)),
            "min": least,
            "max": greatest,
            "sum": first * pixels + offsets,
        }
        suffix = "" if image.ndim == 2 else f"-{names[channel] if names else channel}"
        columns |= {f"intensity_{name}{suffix}": values for name, values in measures.items()}
    return columns


def _neighbours(labels: Labels, count: int) -> NDArray[np.intp]:
    """How many others each object touches, by a side or a corner."""
    pairs = []
    for one, other in (
        (labels[:, :-1], labels[:, 1:]),
        (labels[:-1], labels[1:]),
        (labels[:-1, :-1], labels[1:, 1:]),
        (labels[:-1, 1:], labels[1:, :-1]),
    ):
        meet = (one != other) & (one > 0) & (other > 0)
        low, high = np.minimum(one[meet], other[meet]), np.maximum(one[meet], other[meet])
        pairs.append(low.astype(np.int64) * count + high)
    return np.bincount(np.concatenate(np.divmod(np.unique(np.concatenate(pairs)), count)), minlength=count)


def _parents(labels: Labels, count: int, parents: Labels) -> NDArray[np.int64]:
    """The parent that covers most of each object, or 0 if none touches it."""
    children, holders, shared = overlaps(labels, parents)
    found, order = np.zeros(count, np.int64), np.lexsort((-holders, shared))
    found[children[order]] = holders[order]
    return found


def overlaps(one: Labels, other: Labels) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.intp]]:
    """Each pair of objects that share pixels, and how many."""
    both = (one > 0) & (other > 0)
    pairs, shared = np.unique(one[both].astype(np.int64) << 32 | other[both], return_counts=True)
    return pairs >> 32, pairs & (2**32 - 1), shared
