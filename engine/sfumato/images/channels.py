"""Channels by name and by number. Three channels are colour unless they have other names."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sfumato.errors import InputError, UsageError, listed
from sfumato.images.facts import Facts, described, facts_of, redescribed

RGB = ("red", "green", "blue")
Channel = str | int


class Chosen(NamedTuple):
    """A ``ChannelChoice`` in one form, which can be hashed."""

    channels: tuple[Any, ...]
    new_names: tuple[str, ...] = ()

    @classmethod
    def of(cls, choice: "ChannelChoice") -> "Chosen":
        if isinstance(choice, Chosen):
            return choice
        if isinstance(choice, Mapping):
            return cls(tuple(choice.values()), tuple(map(str, choice)))
        return cls(
            tuple(choice) if isinstance(choice, Sequence) and not isinstance(choice, str) else (choice,)
        )


ChannelChoice = Channel | Sequence[Channel] | Mapping[str, Channel] | Chosen
"""One channel, several, or several under new names. Numbers count from 0."""


def channel_count(image: NDArray[Any]) -> int:
    return image.shape[2] if image.ndim == 3 else 1


def numbered(count: int) -> tuple[str, ...]:
    """The names of channels that have no others."""
    return tuple(map(str, range(count)))


def channel_names(image: NDArray[Any]) -> tuple[str, ...]:
    """A name for each channel: its own, or else grey; red, green and blue; or its number.

    >>> channel_names(np.zeros((2, 2, 3), np.uint8))
    ('red', 'green', 'blue')
    """
    count = channel_count(image)
    return facts_of(image).channels or {1: ("grey",), 3: RGB}.get(count) or numbered(count)


def with_channels(image: Any, names: Sequence[str] | None = None) -> NDArray[Any]:
    """A view of an ``[H, W, C]`` array whose channels have these names, or numbers. None of them is alpha.

    >>> sfumato.as_image(with_channels(np.zeros((4, 4, 2), np.uint8), ["DAPI", "GFP"])).shape
    (4, 4, 2)
    """
    image = np.asanyarray(image)
    count = channel_count(image)
    given = numbered(count) if names is None else tuple(map(str, names))
    if image.ndim not in (2, 3) or len(given) != count:
        raise UsageError(
            f"an image of shape {image.shape} is not [H, W, C] with the channels {listed(given)}"
        )
    return redescribed(image, channels=given)


def is_grey_or_colour(image: NDArray[Any]) -> bool:
    """Whether it has one channel, or red, green and blue.

    >>> is_grey_or_colour(with_channels(np.zeros((2, 2, 3), np.uint8), ["DAPI", "GFP", "Cy5"]))
    False
    """
    names = facts_of(image).channels
    return image.ndim != 3 or image.shape[2] == 1 or (image.shape[2] == 3 and _are_colours(names or RGB))


def _are_colours(names: Sequence[str]) -> bool:
    return tuple(map(str.casefold, names)) in (RGB, ("r", "g", "b"))


def check_grey_or_colour(image: NDArray[Any], taker: str) -> None:
    """Refuse other channels than one, or red, green and blue, in the name of ``taker``.

    >>> check_grey_or_colour(np.zeros((2, 2, 3), np.uint8), "my step")
    """
    if not is_grey_or_colour(image):
        names = channel_names(image)
        raise InputError(
            f"{taker} takes grey or RGB, and the image has {len(names)} channels ({listed(names)}); "
            f"choose one, as with --channel {names[0]} or the parameter channel of read_image and read-images"
        )


def chosen_channels(names: Sequence[str], choice: ChannelChoice) -> tuple[list[int], tuple[str, ...]]:
    """The places among ``names`` of the chosen channels, and the names that they are to have."""
    chosen = Chosen.of(choice)
    if not chosen.channels:
        raise UsageError("choose at least one channel")
    places = [_place_of(channel, names) for channel in chosen.channels]
    return places, chosen.new_names or tuple(names[place] for place in places)


def _place_of(channel: object, names: Sequence[str]) -> int:
    """Text is a name first, so that a command line can give a name or a number."""
    if isinstance(channel, str):
        for spelling in (str, str.casefold):
            places = [place for place, name in enumerate(names) if spelling(name) == spelling(channel)]
            if len(places) > 1:
                raise InputError(f"the channels {places} are all named {channel!r}; choose one by its number")
            if places:
                return places[0]
        channel = int(channel) if channel.isdecimal() else channel
    if isinstance(channel, int | np.integer) and not isinstance(channel, bool) and 0 <= channel < len(names):
        return int(channel)
    raise InputError(
        f"there is no channel {channel!r}; it has {listed(names)}, numbered from 0 to {len(names) - 1}"
    )


def select_channels(image: NDArray[Any], choice: ChannelChoice) -> NDArray[Any]:
    """One channel as ``[H, W]``, or several, by name or number. A mapping gives them new names.

    >>> cells = with_channels(np.array([[[1, 2]]], np.uint8), ["DAPI", "GFP"])
    >>> select_channels(cells, "GFP").tolist(), channel_names(select_channels(cells, {"nuclei": 0}))
    ([[2]], ('nuclei',))
    """
    places, names = chosen_channels(channel_names(image), choice)
    facts, planes = facts_of(image), np.atleast_3d(np.asarray(image))
    if places == list(range(planes.shape[2])):
        return described(image, facts._replace(channels=names))
    pixels = planes[..., places[0]].copy() if len(places) == 1 else planes.take(places, axis=2)
    # Levels that came from the values of other channels are decided anew.
    return described(pixels, facts._replace(channels=names, levels=facts.levels if facts.stated else None))


def check_alike(image: NDArray[Any], first: NDArray[Any], title: str, first_title: str) -> None:
    """Refuse two parts of one image that differ in size, channels or type."""
    if image.shape[:2] != first.shape[:2]:
        sizes = [f"{one.shape[1]}x{one.shape[0]}" for one in (first, image)]
        raise InputError(f"{first_title} is {sizes[0]}, but {title} is {sizes[1]}; they must have one size")
    if _kind(image) != _kind(first):
        raise InputError(f"{first_title} holds {_kind(first)}, but {title} holds {_kind(image)}")


def _kind(image: NDArray[Any]) -> str:
    dtype = "int16" if facts_of(image).signed else image.dtype.name
    return dtype if image.ndim == 2 else f"{image.shape[2]} channels of {dtype}"


def common_facts(parts: Sequence[Facts]) -> Facts:
    """Those of an image that is made of these parts. It has levels only if all of them state the same."""
    first = parts[0]
    if all(part.stated and part.levels == first.levels for part in parts):
        return first
    return first._replace(levels=None, stated=False)


def joined_channels(
    channels: Sequence[NDArray[Any]], names: tuple[str, ...], titles: Sequence[str]
) -> NDArray[Any]:
    """One image from ``[H, W]`` ones. Errors call them by their ``titles``."""
    for channel, title in zip(channels, titles, strict=True):
        if channel.ndim == 3 or (channel.dtype == np.int32 and len(channels) > 1):
            raise InputError(f"{title} holds {_kind(channel)}, and so cannot be one channel of an image")
        check_alike(channel, channels[0], title, titles[0])
    pixels = channels[0] if len(channels) == 1 else np.stack(list(map(np.asarray, channels)), axis=2)
    return described(pixels, common_facts(list(map(facts_of, channels)))._replace(channels=names))
