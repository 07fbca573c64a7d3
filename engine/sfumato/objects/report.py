"""The page about a folder's objects: counts, histograms, crops and overlays."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sfumato.objects.drawing import Palette
from sfumato.objects.measuring import unit_of
from sfumato.pages.writing import write_page
from sfumato.tables import Table

_BINS = 24
_WIDTH, _HEIGHT = 336, 110
_MOST_HISTOGRAMS = 24
_PLAIN = 0x3A6EA5


def write_report(
    path: Path, objects: Table, measures: Sequence[str], palette: Palette, parts: Mapping[str, Any]
) -> None:
    """Histograms of ``measures`` are stacked by the palette's words. ``parts`` are the page's other sections.

    >>> objects = sfumato.Table({"area": [3.0, 5.0]})
    >>> write_report(Path("objects.html"), objects, ["area"], Palette(objects.array("area")), {})
    """
    empty = {"image_count": 0, "failed": [], "tables": {}, "crops": [], "overlays": []}
    write_page(
        path,
        "objects.html",
        count=len(objects),
        legend=palette.legend if palette.of_words else [],
        histograms=list(_histograms(objects, measures[:_MOST_HISTOGRAMS], palette)),
        width=_WIDTH,
        height=_HEIGHT,
        **empty | dict(parts),
    )


def _histograms(objects: Table, measures: Sequence[str], palette: Palette) -> Iterator[dict[str, Any]]:
    """Objects in different units are never in one histogram."""
    colours = palette.colours if palette.of_words else np.full(len(objects), _PLAIN)
    units = objects.array("unit") if "unit" in objects.columns else np.full(len(objects), "", object)
    for unit in dict.fromkeys(units.tolist()):
        for name in measures:
            values = objects.array(name).astype(np.float64)
            known = np.isfinite(values) & (units == unit)
            if not known.any():
                continue
            low, high = float(values[known].min()), float(values[known].max())
            bins = np.minimum((values[known] - low) / ((high - low) or 1) * _BINS, _BINS - 1).astype(int)
            tallest, below, bars = np.bincount(bins).max(), np.zeros(_BINS), []
            for colour in np.unique(colours[known]).tolist():
                heights = np.bincount(bins[colours[known] == colour], minlength=_BINS) * _HEIGHT / tallest
                below += heights
                for place in np.flatnonzero(heights):
                    bars.append((place * _WIDTH // _BINS, _HEIGHT - below[place], heights[place], colour))
            title = f"{name} ({unit_of(name, unit)})" if unit_of(name, unit) else name
            yield {"title": title, "low": low, "high": high, "tallest": int(tallest), "bars": bars}
