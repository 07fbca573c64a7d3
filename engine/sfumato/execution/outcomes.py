"""What became of each task, and how the results of a sweep are put together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from sfumato.execution.images import Images
from sfumato.execution.sinks import Sink
from sfumato.execution.stage import Stage
from sfumato.tables import Result, Table

State = Literal["done", "cached", "failed", "skipped", "to run"]


@dataclass
class Outcome:
    state: State
    stage: Stage | None = None
    images: Images | None = None
    result: Result | None = None
    digest: bytes = b""
    sink: Sink | None = None

    @property
    def usable(self) -> bool:
        return self.state in ("done", "cached") or self.images is not None


def collected(parts: Sequence[tuple[Mapping[str, Any], Result]]) -> Result:
    """One result from several, each with its point of the sweep. A result with no rows gives its values."""
    whole = Result()
    for point, result in parts:
        rows = result.table.rows or ([result.values] if result.values else [])
        whole.table.rows += [_placed(row, point) for row in rows]
        for title, table in result.tables.items():
            whole.tables.setdefault(title, Table()).rows += [_placed(row, point) for row in table]
        place = ", ".join(f"{axis}={value}" for axis, value in point.items())
        mark = f"[{place}]" if place else ""
        whole.values |= {name + mark: value for name, value in result.values.items()}
        whole.files |= {name + mark: path for name, path in result.files.items()}
    return whole


def _placed(row: Mapping[str, Any], point: Mapping[str, Any]) -> dict[str, Any]:
    """An axis gives way to a column of its name, but keeps its value."""
    hidden = {f"{axis} (axis)": value for axis, value in point.items() if row.get(axis, value) != value}
    shared = {axis: value for axis, value in point.items() if row.get(axis) == value}  # 0 and not 0.0
    return {**hidden, **point, **row, **shared}
