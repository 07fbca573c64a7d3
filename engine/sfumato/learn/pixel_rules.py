"""Learning rules that give each pixel a class, from masks or from a few strokes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sfumato.datasets.class_map import VOID
from sfumato.detection.plane_rules import BLACK_TO_WHITE, as_read
from sfumato.errors import InputError, UsageError, listed
from sfumato.fuzzy.inference import Inference
from sfumato.fuzzy.library import default_library
from sfumato.fuzzy.parts import Binding, Input
from sfumato.fuzzy.rules import Rule, statements
from sfumato.fuzzy.system import FuzzySystem
from sfumato.fuzzy.vocabulary import Vocabulary
from sfumato.images.arrays import Image, as_image
from sfumato.images.channels import RGB, channel_names, is_grey_or_colour, numbered
from sfumato.images.levels import has_own_units
from sfumato.images.no_data import missing_pixels
from sfumato.learn.class_rules import learn_class_rules
from sfumato.learn.pixel_features import Candidate, Candidates, channel_features, chosen_features
from sfumato.learn.words import rounded
from sfumato.progress import tracked

# What is tried of every source, and what more of grey and of a few channels. "" is the source itself.
_TONES = (
    "",
    *(f"mean_{n}x{n}" for n in (3, 9, 25)),
    *(f"{side}_line_81x81_of_mean_9x9" for side in ("least", "greatest")),
    "deviation_15x15",
)
_SHAPES = (
    *(f"{name}_{n}x{n}" for name in ("least", "greatest", "contrast", "height") for n in (9, 45)),
    *(f"deviation_{n}x{n}" for n in (5, 45)),
    *(f"{name}_{n}x{n}" for name in ("ridge", "valley") for n in (5, 15)),
    *(f"mean_5x5_of_height_{n}x{n}" for n in (25, 81)),
    *(f"{shade}_spot_{n}x{n}_of_mean_3x3" for shade in ("dark", "bright") for n in (9, 25, 81)),
    *(f"{shade}_line_{size}" for shade in ("dark", "bright") for size in ("11x11", "45x45_of_mean_5x5")),
    *(f"greatest_line_11x11_of_{name}_5x5" for name in ("ridge", "valley")),
    *(f"{outer}_of_sobel_magnitude" for outer in ("mean_9x9", "least_line_81x81_of_mean_9x9")),
)
_GREY = ("grey",)
_COLOURS = ("saturation", "lab_a", "lab_b")
_MOST_CHANNELS_WITH_SHAPES, _MOST_CHANNELS = 4, 64

_PERCENT = 100
_TILE = 512
# Tiles are drawn until their pixels times the candidates reach this, which takes about ten seconds.
_MOST_WORK = 1_200_000_000
_MOST_ROWS, _ROWS_TO_CHOOSE = 30_000, 8_000
# The features are chosen greedily, so with pixels enough to judge by, several choices are tried.
_THRIFTS = (2.0, 0.5, 6.0)
# From few pixels, more rules would only learn them by heart.
_FEWEST_RULES, _ROWS_A_RULE = 6, 600
# About the nanoseconds a pixel that the chosen features may take, for one channel and for several.
_GREY_BUDGET, _COLOUR_BUDGET = 24.0, 56.0


class Layout(NamedTuple):
    channels: tuple[str, ...]
    stored: bool
    """Whether it is an instrument's numbers, which are to mean the same in every image."""

    @classmethod
    def of(cls, image: Image) -> "Layout":
        is_photograph = image.ndim == 3 and is_grey_or_colour(image)
        stored = has_own_units(image) or (image.dtype == np.uint16 and not is_photograph)
        return cls(RGB if is_photograph else channel_names(image), stored)


class Tile(NamedTuple):
    image: int
    rows: slice
    columns: slice
    counts: NDArray[np.intp]
    """Of the pixels of each class."""
    area: int


def learn_pixel_rules(
    images: Sequence[Any],
    masks: Sequence[Any],
    classes: Sequence[str] | None = None,
    *,
    max_rules: int = 16,
    max_features: int = 8,
    seed: int = 0,
    progress: bool = False,
    vocabulary: Vocabulary | None = None,
) -> FuzzySystem:
    """Rules over a few colours and local features, whose output ``class`` is each pixel's.

    ``images`` are arrays that have the same channels. For each, ``masks`` has ``[H, W]`` class numbers from
    0, with 255 or -1 where nothing is known, as around strokes. ``classes`` names those numbers. As in any
    rule base, ``sfumato.apply`` gives the classes numbered from 1.

    >>> image = np.repeat([[30, 200]], 20, axis=1).repeat(9, axis=0).astype(np.uint8)
    >>> strokes = np.full(image.shape, -1)
    >>> strokes[4, :10], strokes[4, 30:] = 0, 1
    >>> rules = learn_pixel_rules([image], [strokes], ["ink", "paper"])
    >>> sfumato.apply(image, rules.text)[0, [0, -1]].tolist()
    [1, 2]
    """
    if getattr(masks, "ndim", 3) < 3 or len(images) != len(masks) or not len(images):
        raise UsageError("give a list of images, and a list with a mask for each")
    if max_features < 1:
        raise UsageError(f"max_features must be at least 1, not {max_features}")
    rng, vocabulary = np.random.default_rng(seed), vocabulary or default_library().vocabulary
    tiles = [tile for place, mask in enumerate(masks) for tile in _tiles(place, mask)]
    counts = sum((tile.counts for tile in tiles), np.zeros(VOID, np.intp))
    words = _class_words(classes, counts)
    layout = _shared_layout(images, sorted({tile.image for tile in tiles}))
    candidates = _candidates(vocabulary, layout)
    tiles = _drawn(tiles, _MOST_WORK // len(candidates.all), rng)
    values, labels = _samples(images, masks, tiles, candidates, rng, progress)
    natural = counts[labels] / np.bincount(labels)[labels]
    # Between the classes' own shares and equal ones, so that a rare class shapes the rules too.
    weights = natural / np.sqrt(counts[labels])
    some = rng.permutation(len(labels))[:_ROWS_TO_CHOOSE]
    budget = _GREY_BUDGET if len(layout.channels) == 1 else _COLOUR_BUDGET
    enough = max(_FEWEST_RULES, 2 * len(words), len(labels) // _ROWS_A_RULE)

    def choice(thrift: float) -> tuple[int, ...]:
        rows = values[some], labels[some], weights[some]
        return tuple(sorted(chosen_features(*rows, candidates.all, max_features, budget, thrift)))

    def rules_on(columns: tuple[int, ...]) -> tuple[FuzzySystem, float]:
        given = {candidates.all[column].feature.name: values[:, column] for column in columns}
        system = learn_class_rules(
            values[:, columns],
            labels,
            list(given),
            words,
            weights=weights,
            max_rules=min(max_rules, enough),
            seed=seed,
            progress=progress,
        )
        return _weighted_for_overlap(system, given, labels, natural)

    thrifts = _THRIFTS if len(labels) > _ROWS_TO_CHOOSE else _THRIFTS[:1]
    system, _ = max(map(rules_on, dict.fromkeys(map(choice, thrifts))), key=lambda found: found[1])
    by_name = {candidate.feature.name: candidate for candidate in candidates.all}
    inputs = tuple(_ranged(variable, by_name[variable.name]) for variable in system.inputs)
    return replace(system, inputs=inputs, binding=Binding(gives="classes"), vocabulary=vocabulary)


def _known(mask: Any) -> NDArray[np.uint8]:
    numbers = np.asarray(mask)
    if numbers.ndim != 2 or numbers.dtype.kind not in "bui" or numbers.min() < -1 or numbers.max() > VOID:
        raise InputError(f"a mask is [H, W] class numbers from 0, with {VOID} or -1 where nothing is known")
    return numbers.astype(np.uint8)


def _tiles(place: int, mask: Any) -> Iterator[Tile]:
    """Those in which anything is known."""
    numbers = _known(mask)
    for top in range(0, len(numbers), _TILE):
        for left in range(0, numbers.shape[1], _TILE):
            part = numbers[where := (slice(top, top + _TILE), slice(left, left + _TILE))]
            if (counts := np.bincount(part.ravel(), minlength=VOID + 1)[:VOID]).any():
                yield Tile(place, *where, counts, part.size)


def _class_words(classes: Sequence[str] | None, counts: NDArray[np.intp]) -> list[str]:
    present = np.flatnonzero(counts)
    if len(present) < 2:
        raise InputError(f"the masks mark {len(present)} of the classes; mark some pixels of at least two")
    names = [f"class_{number}" for number in range(present[-1] + 1)] if classes is None else classes
    if present[-1] >= len(names):
        raise InputError(
            f"the masks have the class number {present[-1]}, but only {len(names)} classes a name"
        )
    if len(set(names)) < len(names):
        raise UsageError(f"each class needs a name of its own, unlike {', '.join(names)}")
    return list(names)


def _shared_layout(images: Sequence[Any], places: Sequence[int]) -> Layout:
    """Grey pictures may stand among colour ones, and floats in 0..1 among measurements."""
    layouts = {Layout.of(as_image(images[place])): place for place in places}
    widest = max(layouts, key=lambda layout: (len(layout.channels), layout.stored))
    if len(widest.channels) == 1 and len({layout.channels for layout in layouts}) > 1:
        widest = Layout(_GREY, widest.stored)
    for layout, place in layouts.items():
        same = sorted(layout.channels) == sorted(widest.channels)
        if not (same or (widest.channels in (_GREY, RGB) and len(layout.channels) == 1)):
            raise InputError(
                f"some images have the channels {listed(layout.channels)}, and others "
                f"{listed(widest.channels)}; choose the same of each, as with --channel"
            )
        if widest.stored and as_image(images[place]).dtype == np.uint8:
            raise InputError("some images have 8 bits, and others their own numbers; give --value-range")
    if len(widest.channels) > _MOST_CHANNELS:
        raise InputError(
            f"rules are learned from at most {_MOST_CHANNELS} channels; choose some with --channel"
        )
    return widest


@lru_cache(4)  # A designer learns again after every stroke.
def _candidates(vocabulary: Vocabulary, layout: Layout) -> Candidates:
    channels, everything = layout.channels, _TONES + _SHAPES
    sources: dict[str, Sequence[str]]
    if layout == (RGB, False):
        sources = {"grey": everything} | dict.fromkeys(_COLOURS, _TONES) | dict.fromkeys(RGB, _TONES[:2])
    elif channels == _GREY and not layout.stored:
        sources = {"grey": everything}
    else:
        # Only numbered channels export as their own numbers; red, green and blue would be bytes.
        names = numbered(len(channels)) if channels in (_GREY, RGB) else channels
        few = len(channels) <= _MOST_CHANNELS_WITH_SHAPES
        sources = dict.fromkeys(channel_features(names), everything if few else _TONES)
    return Candidates(vocabulary, sources, layout.stored)


def _drawn(tiles: Sequence[Tile], most_pixels: int, rng: np.random.Generator) -> list[Tile]:
    """The classes take turns to draw a tile in which they occur."""
    order = rng.permutation(len(tiles))
    occurs = np.array([tiles[place].counts > 0 for place in order])
    turns = np.where(occurs, occurs.cumsum(axis=0), len(tiles) + 1).min(axis=1)
    ranked = order[np.argsort(turns, kind="stable")]
    affordable = np.searchsorted(np.cumsum([tiles[place].area for place in ranked]), most_pixels, "right")
    return [tiles[place] for place in sorted(ranked[: max(affordable, (turns == 1).sum())])]


def _samples(
    images: Sequence[Any],
    masks: Sequence[Any],
    tiles: Sequence[Tile],
    candidates: Candidates,
    rng: np.random.Generator,
    progress: bool,
) -> tuple[NDArray[np.float32], NDArray[np.intp]]:
    """The candidates' values and the classes of some pixels; of each class as many, if it has them."""
    counts = np.sum([tile.counts for tile in tiles], axis=0)
    shares = np.minimum(_MOST_ROWS / np.count_nonzero(counts) / np.maximum(counts, 1), 1)
    shares, values, labels = np.append(shares, 0), [], []
    for place in tracked(sorted({tile.image for tile in tiles}), progress, "measuring"):
        image, mask = as_image(images[place]), _known(masks[place])
        if mask.shape != image.shape[:2]:
            raise InputError(f"a mask of shape {mask.shape} is for an image of shape {image.shape[:2]}")
        if (missing := missing_pixels(image)) is not None:
            mask[missing] = VOID
        (image,) = as_read([image])
        for tile in (tile for tile in tiles if tile.image == place):
            part = mask[tile.rows, tile.columns]
            rows, columns = np.nonzero(rng.random(part.shape) < shares[part])
            if len(rows):
                values.append(candidates.values(image, rows + tile.rows.start, columns + tile.columns.start))
                labels.append(part[rows, columns])
    if not values:
        raise InputError("the images have no data at the pixels that are marked")
    return np.concatenate(values), np.concatenate(labels).astype(np.intp)


def _weighted_for_overlap(
    system: FuzzySystem, given: dict[str, Any], labels: NDArray[np.intp], weights: NDArray[np.float64]
) -> tuple[FuzzySystem, float]:
    """With each class's rules weighted for the greatest sum of the classes' IoUs, and that sum."""
    (output,), (block,) = system.outputs, system.blocks
    degrees = Inference(
        system, {name: given[name].astype(np.float64) for name in system.input_names}
    ).term_degrees(output.name)
    votes, count = np.array([np.broadcast_to(one, len(labels)) for one in degrees.values()]), len(degrees)

    def overlap(factors: NDArray[np.float64]) -> float:
        said = (votes * factors[:, None]).argmax(axis=0)
        confusion = np.bincount(labels * count + said, weights, count**2).reshape(count, count)
        both = confusion.diagonal()
        return float((both / np.maximum(confusion.sum(axis=0) + confusion.sum(axis=1) - both, 1e-9)).sum())

    factors = np.ones(count)
    for number in range(count):
        # The first of equal results is kept, and that is the least change.
        trials = (
            np.where(np.arange(count) == number, 1.5**n, factors) for n in sorted(range(-6, 7), key=abs)
        )
        factors = max(trials, key=overlap)
    factor_of = dict(zip(degrees, factors, strict=True))
    merged: dict[Rule, float] = defaultdict(float)  # The search repeats a rule that it would weight above 1.
    for rule in block.rules:
        (conclusion,) = statements(*rule.conclusions)
        merged[replace(rule, weight=1.0)] += rule.weight * factor_of[conclusion.term]
    most = max(merged.values())
    rules = [replace(rule, weight=float(f"{weight / most:.2g}")) for rule, weight in merged.items()]
    return replace(system, blocks=(replace(block, rules=tuple(rules)),)), overlap(factors)


def _ranged(variable: Input, candidate: Candidate) -> Input:
    """With the range under which the input gets the values that it was learned from."""
    feature, (least, most) = candidate.feature, variable.range
    if not candidate.in_own_numbers:
        return replace(variable, range=(0.0, 255.0))
    if feature.scale == "own":
        return replace(variable, range=(0.0 if feature.full == _PERCENT else -feature.full, feature.full))
    room = (most - least) / 4 or 1.0
    start, end = rounded([0 if 0 <= least < room else least - room, most + room], room, digits=1)
    return replace(variable, range=(start, end + room if (start, end) in BLACK_TO_WHITE else end))
