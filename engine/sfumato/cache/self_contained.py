"""Whether a user's Python file only calculates, so that its text and the installed versions fix its results.

Only what is listed here counts as calculation. Any other library could read a file, the clock or the network.
"""

import ast
import re
from collections.abc import Iterator
from functools import lru_cache

from sfumato.contracts.scripts import Script, may_lie_beside

_CALCULATES = re.compile(
    r"""(
    __future__ | cmath | collections | dataclasses | enum | functools | itertools | math | statistics | typing
    | numpy\.\w+
    | scipy\.(fft | interpolate | linalg | ndimage | optimize | signal | spatial | special | stats)
    | skimage\.(color | draw | exposure | feature | filters | measure | metrics | morphology | restoration
        | segmentation | transform | util)
    | sfumato\.(images\.)?(Detector | Image | Images | ImageStep | InputError | Result | RowStep | Step
        | Table | UsageError | about | as_labels | channel_names | described_like | is_labels | levels_of
        | missing_pixels | pixel_size_of | select_channels | stored_numbers | to_float | to_grey | to_uint8
        | with_channels | with_pixel_size)
    )(\.|$)""",
    re.VERBOSE,
)
_PARTLY_LISTED = ("numpy", "scipy", "skimage", "sfumato", "sfumato.images")
# The ways out of Python's built-ins, of those libraries, and of the objects that a step is given.
_REACHES_OUT = re.compile(
    r"""open | input | eval | exec | compile | getattr | globals | locals | vars | id | hash
    | (read|load|open_|rand|from(file|regex)).* | genfromtxt | memmap | datetime64 | rvs | Cascade
    | save.* | dump | tofile | to_(csv|excel|json|parquet|pickle)
    | lib | core | ctypeslib | f2py | testing | distutils | io | datasets | os | sys
    | engine | find | path | location | __(?!init__|name__|future__).*__""",
    re.VERBOSE,
)


@lru_cache(64)
def is_self_contained(script: Script) -> bool:
    own = set(filter(may_lie_beside, script.sources))
    # All in one, since a module may use what another imports.
    nodes = [node for source in script.sources.values() for node in _reachable(source.parsed())]
    if any(isinstance(node, ast.Global) or _reaches_out(_word_of(node)) for node in nodes):
        return False
    return all(
        (name.partition(".")[0] in own or _CALCULATES.match(name))
        and not any(map(_reaches_out, name.split(".")))
        for name in _imported_names_used(nodes)
    )


def _reachable(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    is_main = isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'"
    for child in node.orelse if isinstance(node, ast.If) and is_main else ast.iter_child_nodes(node):
        yield from _reachable(child)


def _word_of(node: ast.AST) -> str:
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


def _reaches_out(word: str) -> bool:
    return bool(_REACHES_OUT.fullmatch(word))


def _imported_names_used(nodes: list[ast.AST]) -> Iterator[str]:
    """In full: with ``import numpy as np``, ``np.linalg.norm(x)`` uses numpy.linalg.norm."""
    meanings: dict[str, list[str]] = {}
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                above = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                bound = alias.asname or alias.name.partition(".")[0]
                if above + alias.name not in _PARTLY_LISTED:
                    yield above + alias.name
                meanings.setdefault(bound, []).append(above + (alias.name if alias.asname else bound))
    owners = {node.value: node for node in nodes if isinstance(node, ast.Attribute)}
    for node in nodes:
        if isinstance(node, ast.Name) and node.id in meanings:
            attributes = ""
            inner: ast.expr = node
            while inner in owners:
                attributes += "." + (inner := owners[inner]).attr
            yield from (meaning + attributes for meaning in meanings[node.id])
