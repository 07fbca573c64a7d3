"""Images that are made of several that were found: files that are channels, and planes that are projected."""

import os
import re
from collections import defaultdict
from pathlib import Path

from sfumato.errors import InputError, UsageError, listed, unknown
from sfumato.images.channels import ChannelChoice, Chosen, chosen_channels
from sfumato.images.codecs.parts import Columns
from sfumato.images.finding import Failure, Found, ImageFile
from sfumato.images.projection import Method, Projection

_CHANNEL = "{channel}"


def grouped(
    found: Found, channel: ChannelChoice | None, join: str | None, project: Method | None, over: str | None
) -> Found:
    """What was found, as the options of ``Images.find`` ask for it."""
    for name, value, known in ("projection", project, ("max", "mean")), ("axis", over, ("depth", "time")):
        if value not in (None, *known):
            raise UsageError(unknown(name, str(value), known))
    if over and not project:
        raise UsageError(f"over={over} says what to project over, so give project too")
    if join is not None:
        found = _joined(found, join, channel)
    elif channel is not None:
        chosen = Chosen.of(channel)
        found = found._replace(images=[image._replace(channel=chosen) for image in found.images])
    return _projected(found, project, over) if project else found


def _expression(pattern: str) -> re.Pattern[str]:
    """It matches the end of a path, and keeps what each * stands for."""
    if pattern.count(_CHANNEL) != 1:
        raise UsageError(f"join needs {_CHANNEL} once, as in '*_{_CHANNEL}.tif', not {pattern!r}")
    meanings = {"*": "([^/]*)", _CHANNEL: "(?P<channel>[^/]+?)"}
    pieces = re.split(r"(\*+|\{channel\})", pattern)
    body = "".join(meanings.get(re.sub(r"\*+", "*", piece), re.escape(piece)) for piece in pieces)
    return re.compile(f"(?:^|(?<=/)){body}$", re.IGNORECASE)


def _joined(found: Found, pattern: str, channel: ChannelChoice | None) -> Found:
    expression, unmatched = _expression(pattern), set()
    sets: dict[tuple[str, ...], dict[str, list[ImageFile]]] = defaultdict(lambda: defaultdict(list))
    for image in found.images:
        path = image.path.absolute().as_posix()
        if not (match := expression.search(path)):
            unmatched.add(image.location)
            continue
        stars = [
            text for group, text in enumerate(match.groups(), 1) if group != expression.groupindex["channel"]
        ]
        sets[path[: match.start()], *stars][match["channel"]].append(image)
    if unmatched and not sets:
        failure = Failure(Path(min(unmatched)), f"neither it nor any other image has a name like {pattern}")
        return found._replace(images=[], failures=[*found.failures, failure])
    known = sorted({name for files in sets.values() for name in files}, key=_by_number)
    places, names = chosen_channels(known, known if channel is None else channel) if known else ([], ())
    images, failures = [], list(found.failures)
    for (folder, *stars), files in sets.items():
        some = next(iter(files.values()))[0]
        try:
            channels = _pages_of_channels(files, [known[place] for place in places])
        except InputError as error:
            failures.append(Failure(some.path, str(error)))
            continue
        # The pattern may take in folders, such as one for each channel.
        above = some.relative.split(os.sep)[: -1 - pattern.count("/")]  # noqa: PTH206
        stem = "_".join(filter(None, stars)) or Path(folder).name
        joined = tuple(zip(names, [pages[0].location for pages in channels], strict=True))
        relative = os.sep.join([*above, stem + some.path.suffix])  # noqa: PTH118
        images += [page._replace(relative=relative, joined=joined) for page in channels[0]]
    return found._replace(images=images, failures=failures, strays=found.strays + len(unmatched))


def _pages_of_channels(files: dict[str, list[ImageFile]], wanted: list[str]) -> list[list[ImageFile]]:
    if lacking := [name for name in wanted if name not in files]:
        raise InputError(f"it has no partner for the channel {listed(lacking)}; add that, or choose others")
    first, *others = channels = [files[name] for name in wanted]
    for other in others:
        if [page.columns for page in other] != [page.columns for page in first]:
            raise InputError(
                f"the {len(first)} pages of {first[0].location} do not go with the {len(other)} of "
                f"{other[0].location}"
            )
    return channels


def _by_number(name: str) -> list[int | str]:
    """So that band 2 comes before band 10."""
    return [int(piece) if place % 2 else piece for place, piece in enumerate(re.split(r"(\d+)", name))]


def _projected(found: Found, method: Method, over: str | None) -> Found:
    files: dict[str, dict[Columns, list[ImageFile]]] = defaultdict(lambda: defaultdict(list))
    for image in found.images:
        others = tuple(column for column in image.columns if column[0] != (over or "depth"))
        files[image.location][others].append(image)
    images, failures = [], list(found.failures)
    for location, stacks in files.items():
        axes = {axis for pages in stacks.values() for axis, _ in pages[0].columns}
        if over is None and "time" in axes and "depth" not in axes:
            cause = "its planes differ in time and not in depth; say over: time, or --over time"
            failures.append(Failure(Path(location), cause))
            continue
        for number, (columns, pages) in enumerate(stacks.items()):
            projection = Projection(method, tuple(page.page or 0 for page in pages))
            page = number if len(stacks) > 1 else None
            images.append(pages[0]._replace(page=page, columns=columns, projection=projection))
    return found._replace(images=images, failures=failures)
