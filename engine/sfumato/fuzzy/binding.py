"""Which pixel feature each input is: by the input's name, and from a feature's name to its formula."""

import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import permutations
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sfumato.errors import UsageError
from sfumato.formulas.formula import Value, pixel, varying
from sfumato.formulas.planes import Channel, Computed, neighbours_of, over_window, planes_of
from sfumato.fuzzy.circles import turn_of
from sfumato.fuzzy.parts import Input
from sfumato.fuzzy.syntax import DefinitionError, at
from sfumato.fuzzy.vocabulary import Feature, Scale, Vocabulary, normal

if TYPE_CHECKING:
    from sfumato.fuzzy.system import FuzzySystem

MAX_WINDOW = 401
CHANNEL = "channel_"
_WINDOW = re.compile(r"(.+)_(\d+)x\2")
# Names are compared in lower case, with letters and digits only.
_MEANS_NOTHING = r"[abpq]|(in|input|var|variable)\d*|[inpuvxz]\d+"


class Bound(NamedTuple):
    """A feature as a formula of the grey neighbours, or else of planes."""

    name: str
    formula: Value
    full: float = 255.0
    signed: bool = False
    scale: Scale = "share"
    tonal: bool = True
    """Whether it measures how bright or of what colour a place is, and not how it varies."""
    fits_least: bool = True
    """Whether adapting puts its least value at the bottom of the range, in the place of 0."""
    channel: Channel | None = None
    """The channel whose numbers it is in, if there is one."""


def is_on_grey(vocabulary: Vocabulary, name: str) -> bool:
    """Whether a feature reads only the grey levels around a pixel."""
    return normal(name) in vocabulary.features and vocabulary.find("features", name).reads == "neighbours"


def on_grey(vocabulary: Vocabulary, name: str) -> Bound:
    feature = vocabulary.find("features", name)
    return Bound(
        name, feature.formula(pixel), feature.full, feature.signed, "share", _is_tonal(feature), False
    )


def of_channel(name: str, channel: Channel) -> Bound:
    return Bound(name, varying(channel), channel=channel)


def on_planes(vocabulary: Vocabulary, name: str, image: int = 0, stored: bool = False) -> Bound:
    """A feature by name, such as ``hue``, ``channel_2``, ``mean_15x15`` or ``sobel_x_of_saturation``."""
    if normal(name) in vocabulary.features:
        outer, inner = name, ""
    elif name.startswith(CHANNEL):
        key = name.removeprefix(CHANNEL)
        return of_channel(name, Channel(image, int(key) if key.isdecimal() else key, stored))
    else:
        outer, _, inner = name.partition("_of_")
    feature, size = _find(vocabulary, outer, bool(inner))
    if feature.reads == "channels":
        if inner:
            raise DefinitionError(f"{outer} is a colour of the image, so it cannot be taken of {inner}")
        formula = feature.formula(lambda key: varying(Channel(image, key, stored)))
        channel = formula.detail if formula.operation == "varying" else None
        signed = feature.signed and feature.scale == "share"
        return Bound(name, formula, feature.full, signed, feature.scale, channel=channel)
    if inner and not is_feature(vocabulary, inner):
        inner = CHANNEL + inner
    source = (
        on_planes(vocabulary, inner, image, stored)
        if inner
        else of_channel(name, Channel(image, None, stored))
    )
    if source.scale == "angle":
        raise DefinitionError(f"{inner} goes round, so it has no {outer}; set smoothing to blur the colours")
    if feature.reads == "neighbours":
        formula = feature.formula(neighbours_of(source.formula))
    else:
        formula = feature.formula(source.formula, partial(over_window, size))
        if len(planes_of(formula)) > 1:  # Their difference may be far smaller than they are.
            formula = varying(Computed(formula))
    if is_on_grey(vocabulary, name):
        return on_grey(vocabulary, name)._replace(formula=formula)
    if feature.scale == "own":
        return Bound(name, formula, feature.full, scale="own")
    if _is_tonal(feature) and feature.full == 255 and not feature.signed:  # Such as a mean.
        return source._replace(name=name, formula=formula)
    full = feature.full * source.full / 255
    return Bound(name, formula, full, feature.signed, "share", _is_tonal(feature), channel=source.channel)


def _find(vocabulary: Vocabulary, name: str, of_another: bool) -> tuple[Feature, int]:
    """A feature, and the side of its window."""
    sized = _WINDOW.fullmatch(normal(name))
    if (
        sized
        and f"{sized[1]}_nxn" in vocabulary.features
        and (of_another or not is_on_grey(vocabulary, name))
    ):
        if not (size := int(sized[2])) % 2 or size > MAX_WINDOW:
            raise DefinitionError(f"the side of the window in {name} must be odd, and at most {MAX_WINDOW}")
        return vocabulary.find("features", f"{sized[1]}_nxn"), size
    feature: Feature = vocabulary.find("features", name)
    if feature.reads == "window":
        raise DefinitionError(
            f"give {name} the side of its window, as in {normal(name).replace('nxn', '9x9')}"
        )
    return feature, 0


def _is_tonal(feature: Feature) -> bool:
    level = np.float64(128)
    with np.errstate(all="ignore"):
        if feature.reads == "window":
            return bool(feature.formula(level, lambda _, value, lines=None: value) != 0)
        return bool(feature.formula(lambda *_: level) != 0)


def is_feature(vocabulary: Vocabulary, name: str) -> bool:
    outer = _WINDOW.sub(r"\1_nxn", normal(name).partition("_of_")[0])
    return name.startswith(CHANNEL) or not vocabulary.features.keys().isdisjoint([normal(name), outer])


def plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def default_features(system: "FuzzySystem") -> tuple[str, ...]:
    """The usual set, if no input's name claims another meaning; or else what each is named after."""
    names, usual = system.input_names, _usual_set(system)
    if usual and all(map(_may_mean, names, usual.items())):
        return tuple(usual)
    return features_by_name(system.vocabulary, names)


def features_by_name(vocabulary: Vocabulary, names: Sequence[str]) -> tuple[str, ...]:
    """A colour space whose parts these are, in any order; or for each a feature, or else a channel."""
    for found in _sets(vocabulary, len(names), of_grey=False):
        for order in permutations(found):
            if all(
                re.fullmatch(f"{found[f]}|{plain(f)}", plain(name))
                for name, f in zip(names, order, strict=True)
            ):
                return order
    words = [normal(name).replace(" ", "_") for name in names]
    return tuple(word if is_feature(vocabulary, word) else CHANNEL + word for word in words)


def means_nothing(name: str) -> bool:
    return bool(re.fullmatch(_MEANS_NOTHING, plain(name)))


def _may_mean(name: str, entry: tuple[str, str]) -> bool:
    feature, synonyms = entry
    return means_nothing(name) or bool(re.fullmatch(f"{synonyms}|{plain(feature)}", plain(name)))


def _sets(words: Vocabulary, size: int, of_grey: bool) -> list[Mapping[str, str]]:
    sets = [words.find("feature_sets", name) for name in words.feature_sets]
    return [s for s in sets if len(s) == size and all(is_on_grey(words, name) for name in s) == of_grey]


def _usual_set(system: "FuzzySystem") -> Mapping[str, str]:
    """The vocabulary's one set for so many inputs, which is of signed features if all ranges go below 0."""
    words = system.vocabulary
    sets = _sets(words, len(system.input_names), of_grey=True)
    signed = [found for found in sets if all(words.find("features", name).signed for name in found)]
    if signed and all(variable.range[0] < 0 for variable in system.inputs if variable.value is None):
        sets = signed
    else:
        sets = [found for found in sets if found not in signed]
    return sets[0] if len(sets) == 1 else {}


def unbound(system: "FuzzySystem", name: str, channels: str, likely: Sequence[str] = ()) -> UsageError:
    """``channels`` says which the image has, and ``likely`` are the features to suggest."""
    example = ",".join(likely or _usual_set(system) or ["NAME"] * len(system.input_names))
    return UsageError(
        f"nothing says which pixel feature the input {name!r} is, and {channels}. Name one for each of "
        f"{', '.join(system.input_names)},\nas in --set features={example}, "
        "or under detector: {features: [...]} in a .yaml rule file"
    )


@cache  # A search makes the same detector thousands of times.
def announce(names: tuple[str, ...], features: tuple[str, ...]) -> None:
    chosen = [
        f"{name} is {feature}"
        for name, feature in zip(names, features, strict=True)
        if plain(name) not in (plain(feature), plain(feature.removeprefix(CHANNEL)))
    ]
    if chosen:
        print(f"By default, {', '.join(chosen)}; --set features=... chooses others", file=sys.stderr)


def with_periods(
    inputs: Sequence[Input], features: Sequence[str], vocabulary: Vocabulary
) -> tuple[Input, ...]:
    """Each input that is bound to an angle goes round, once in its range unless it says otherwise."""
    given = [variable.name for variable in inputs if variable.value is None]
    angles = {
        name
        for name, feature in zip(given, features, strict=False)
        if getattr(vocabulary.features.get(normal(feature)), "scale", None) == "angle"
    }
    circular = []
    for variable in inputs:
        with at(variable.line, f"input {variable.name!r}"):
            goes_round = variable.name in angles and not variable.period
            circular.append(replace(variable, period=turn_of(*variable.range)) if goes_round else variable)
    return tuple(circular)
