"""Built-in recipes: each NAME.yaml in this folder is a graph that ``sfumato run NAME`` runs."""

from collections.abc import Iterator
from pathlib import Path

import sfumato

_ROLES = {"count-objects": ("recipe for objects",)}


@sfumato.hookimpl
def sfumato_recipes() -> Iterator[sfumato.Plugin]:
    for path in sorted(Path(__file__).parent.glob("*.yaml")):
        with path.open(encoding="utf-8") as file:
            yield sfumato.Plugin(
                path.stem, path, file.readline().strip("# \n"), roles=_ROLES.get(path.stem, ())
            )
