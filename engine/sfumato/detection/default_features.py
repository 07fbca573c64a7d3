"""The pixel features of a rule base that names none."""

import re
import sys
from functools import cache

from sfumato.errors import UsageError
from sfumato.fuzzy.system import FuzzySystem

# Names are compared in lower case, with letters and digits only.
_MEANS_NOTHING = r"[abpq]|(in|input|var|variable)\d*|[inpuvxz]\d+"
_GRADIENT = "(sobel|gradient|grad|derivative)"


def _along(axis: str) -> str:
    return f"({_GRADIENT}(in)?|[dgis])?({axis})|({axis}){_GRADIENT}"


_NEIGHBOURS = {
    "north_west": "nw",
    "north": "n",
    "north_east": "ne",
    "west": "w",
    "centre": "c|center",
    "east": "e",
    "south_west": "sw",
    "south": "s",
    "south_east": "se",
}
_WINDOW = {feature: rf"{names}|pixel\d" for feature, names in _NEIGHBOURS.items()}
# By the number of inputs: each input's feature, with the names besides its own that can mean it.
_DEFAULTS = {
    1: {"sobel_magnitude": f"[gvx]|{_GRADIENT}(magnitude|mag)?|magnitude|mag|edge(strength)?"},
    2: {"sobel_x": _along("x|h|horizontal"), "sobel_y": _along("y|v|vertical")},
    4: {
        "mg_vertical": "d1|vertical",
        "mg_horizontal": "d2|horizontal",
        "mg_diagonal": "d3|diagonal",
        "mg_antidiagonal": "d4|antidiagonal",
    },
    8: {feature: names for feature, names in _WINDOW.items() if feature != "centre"},
    9: _WINDOW,
}


def default_features(system: FuzzySystem) -> tuple[str, ...]:
    """The usual feature for each input, provided that no input's name claims another meaning."""
    names = system.input_names
    defaults = _DEFAULTS.get(len(names), {})
    for name, (feature, synonyms) in zip(names, defaults.items(), strict=False):
        accepted = f"{_MEANS_NOTHING}|{synonyms}|{feature.replace('_', '')}"
        if not re.fullmatch(accepted, re.sub(r"[\W_]", "", name.casefold())):
            raise UsageError(
                f"nothing says which pixel feature the input {name!r} is. Name one for each of "
                f"{', '.join(names)},\nas in --set features={','.join(defaults)}, "
                "or under detector: {features: [...]} in a .yaml rule file"
            )
    features = tuple(defaults)
    if len(names) == 2 and all(v.range[0] < 0 for v in system.inputs if v.value is None):
        features = tuple(f"signed_{feature}" for feature in features)
    if features:
        _announce(names, features)
    return features


@cache  # A search makes the same detector thousands of times.
def _announce(names: tuple[str, ...], features: tuple[str, ...]) -> None:
    pairs = ", ".join(f"{name} is {feature}" for name, feature in zip(names, features, strict=True))
    print(f"By default, {pairs}; --set features=... chooses others", file=sys.stderr)
