"""The scores of each class, as ``sfumato evaluate`` prints them."""

from collections.abc import Sequence

from sfumato import Table


def class_lines(classes: Table, count: str, measures: Sequence[str]) -> list[str]:
    lines = ["".join(f"{title:>11}" for title in (count, *measures)) + "  class"]
    for row in classes:
        cells = ["" if row.get(measure) is None else f"{row[measure]:.4f}" for measure in measures]
        lines.append("".join(f"{cell:>11}" for cell in (row[count], *cells)) + f"  {row['class']}")
    return lines
