"""From the files, folders and globs that a user names to a list of images."""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from sfumato.errors import InputError, MissingExtraError
from sfumato.files import MAX_FOLDER_DEPTH, TOO_DEEP, walk
from sfumato.images.arrays import Image, ValueRange
from sfumato.images.channels import ChannelChoice, Chosen, joined_channels, select_channels
from sfumato.images.codecs.idx import IdxReader
from sfumato.images.codecs.parts import Columns
from sfumato.images.formats import FORMAT_OF_SUFFIX, NotAnImageError, is_video, surely_one_page
from sfumato.images.idx_sets import idx_sets, is_idx_labels
from sfumato.images.projection import Projection
from sfumato.images.reading import DEFAULT_MAX_PIXELS, ImageFileError, finished, opened, read_part
from sfumato.ownership import LEDGER, Ledger

PathLike = str | os.PathLike[str]

# Folders in which archivers and file servers keep previews and metadata under the names of real images.
_SYSTEM_FOLDERS = {"__macosx", "@eadir", "$recycle.bin"}
# Version 0.1 left this in an output folder, with the folder's path below the input.
_FOLDER_MARK = ".sfumato-output-1"


class ImageFile(NamedTuple):
    """One picture: a file or one page of it, or what is made of several.

    >>> (file,) = sfumato.Images.find(["new-photos"]).files
    >>> str(file.name), file.read().shape
    ('1.png', (64, 64, 3))
    """

    location: str
    """Text rather than a ``Path``, which in a large folder costs more time and memory than all the rest."""
    page: int | None
    """None if the file has only one."""
    relative: str
    """The file's path below the folder or glob that it was found by. Outputs are named after it."""
    columns: Columns = ()
    """What tables say of the page, such as its time and depth."""
    channel: Chosen | None = None
    joined: tuple[tuple[str, str], ...] = ()
    """If it is made of a file for each channel, their names and locations. The first is ``location``."""
    projection: Projection | None = None
    """If it is made of several pages. ``page`` then counts the file's projections."""

    @property
    def path(self) -> Path:
        return Path(self.location)

    @property
    def name(self) -> Path:
        return Path(self.relative)

    @property
    def locations(self) -> list[str]:
        return [location for _, location in self.joined] or [self.location]

    @property
    def pages(self) -> tuple[int, ...]:
        """Those of its files that it is read from."""
        return self.projection.pages if self.projection else (self.page or 0,)

    def read(self, value_range: ValueRange | None = None, max_pixels: int = DEFAULT_MAX_PIXELS) -> Image:
        return finished(self.read_rows(None, value_range, max_pixels))

    def read_channels(
        self, channel: ChannelChoice | None, value_range: ValueRange | None, max_pixels: int
    ) -> Image:
        """As ``read``, which a subclass may have replaced, with a choice among the channels that it gives."""
        if channel is None:
            return self.read(value_range, max_pixels)
        if type(self) is ImageFile and not (self.channel or self.joined):
            return self._replace(channel=Chosen.of(channel)).read(value_range, max_pixels)
        return finished(select_channels(self.read(value_range, max_pixels), channel))

    def read_rows(self, rows: range | None, value_range: ValueRange | None, max_pixels: int) -> Image:
        """All of them, or those that a ``PartReader`` can give."""

        def plane(page: int | None) -> Image:
            if not self.joined:
                return read_part(self.location, page, self.channel, value_range, max_pixels, rows)
            names, locations = zip(*self.joined, strict=True)
            try:
                channels = [read_part(one, page, None, value_range, max_pixels, rows) for one in locations]
            except ImageFileError as error:  # Its path is to be kept, since it may not be the image's.
                raise InputError(str(error)) from error.__cause__
            return joined_channels(channels, names, locations)

        return self.projection.of(map(plane, self.pages)) if self.projection else plane(self.page)


class Failure(NamedTuple):
    path: Path
    cause: str


class Found(NamedTuple):
    images: list[ImageFile]
    """In the order of the inputs, and by name and page within each. The pages of IDX files come last."""
    failures: list[Failure]
    strays: int
    """How many files and hidden folders were passed over."""
    idx_files: tuple[str, ...] = ()
    """Where IDX files of images lie. Their pages are named as if they lay in folders of their classes."""


def find_images(inputs: PathLike | Iterable[PathLike], *, skip: PathLike | Iterable[PathLike] = ()) -> Found:
    """The images in files, folders (searched recursively) and globs. Only their headers are read.

    A folder or file in ``skip`` is passed over unless it is itself an input, so a rerun skips its outputs.
    What Sfumato wrote is found by naming it or its output folder. From further up it is passed over, unless
    there is nothing else and it was made from images elsewhere.
    """
    search = _Search({Path(folder).resolve() for folder in _listed(skip)})
    # A program that lists an output folder meets its ledger too.
    named = [os.fspath(given) for given in _listed(inputs) if not os.fspath(given).endswith(LEDGER)]
    for given in named:
        search.add(given, alone=len(named) == 1)
    search.add_idx_pages()
    idx_files = tuple(location for location, _ in search.idx_files)
    return Found(search.images, search.failures, search.strays, idx_files)


def _listed(paths: PathLike | Iterable[PathLike]) -> Iterable[PathLike]:
    return [paths] if isinstance(paths, str | os.PathLike) else paths


def is_hidden(name: str) -> bool:
    """Whether a file or folder belongs to the operating system or a tool, and not to the user's pictures."""
    return name.startswith(".") or name.casefold() in _SYSTEM_FOLDERS


def is_marked_as_output(folder: Path, name: str | Path) -> bool:
    try:
        return (folder / _FOLDER_MARK).read_bytes() == os.fsencode(name)
    except OSError:
        return False


class _Search:
    def __init__(self, skip: set[Path]) -> None:
        self.images: list[ImageFile] = []
        self.failures: list[Failure] = []
        self.strays = 0
        self.idx_files: list[tuple[str, str]] = []
        self._skip = skip
        self._skipped_names = {path.name for path in skip}
        self._here = f"{Path.cwd()}{os.sep}"
        self._seen: set[str] = set()
        self._met = 0  # Images and failures, with repeats.
        self._ledger_of = lru_cache(MAX_FOLDER_DEPTH)(Ledger)
        self._own: list[tuple[str, str]] = []  # What the input gives if it holds no originals.
        self._videos: list[tuple[str, str]] = []  # And what it gives if it holds no stills.
        self._in_output = False

    def add(self, given: str, alone: bool) -> None:
        path, met = Path(given), self._met
        self._own, self._videos = [], []
        if os.path.isdir(given):  # noqa: PTH112  Path("") would be the current folder.
            # On a rerun, a shell's * lists the output folder among the inputs.
            self._in_output = not alone and path.resolve() in self._skip
            self._folder(path, "", ())
            cause = "no images in this folder"
        elif os.path.lexists(given):
            self._file(str(path), path.name, os.path.isfile(path), named=True)  # noqa: PTH113
            return
        elif glob.escape(given) != given:
            self._in_output = False
            for match, name in self._matches(path.expanduser()):
                self._entry(str(match), str(name), ())
            cause = "no image matches this pattern"
        else:
            self._fail(path, "no such file or folder")
            return
        # A phone keeps clips among its photographs, and their frames would swamp those.
        videos, self._videos = self._videos, []
        self._fall_back(videos, met, named=True)
        self._fall_back(self._own, met, named=False)
        self._fall_back(self._videos, met, named=True)
        if self._met == met and not self._in_output:
            self._fail(path, cause)

    def _fall_back(self, files: list[tuple[str, str]], met: int, named: bool) -> None:
        """Take these files if the input has given nothing so far, and otherwise pass them over."""
        if self._met > met or self._in_output:
            self.strays += len(files)
            return
        for location, relative in files:
            self._file(location, relative, regular=True, named=named)

    def add_idx_pages(self) -> None:
        for location, names, problem in idx_sets(self.idx_files):
            if problem:
                self._fail(Path(location), problem)
            self.images += [ImageFile(location, page, name) for page, name in enumerate(names)]

    def _matches(self, pattern: Path) -> Iterator[tuple[Path, Path]]:
        # Leading folders that exist are taken as they are, even if their names hold brackets.
        root = [Path(), *takewhile(Path.is_dir, reversed(pattern.parents))][-1]
        skip = self._skip - {root.resolve(), *root.resolve().parents}
        # As in a shell, ** within a name is a plain *. pathlib's ** follows no links, so it cannot loop.
        parts = [
            part if part == "**" else re.sub(r"\*+", "*", part) for part in pattern.relative_to(root).parts
        ]
        for match in sorted(root.glob("/".join(parts))):
            name = match.relative_to(root)
            hidden = any(is_hidden(part) and part not in pattern.parts for part in name.parts[:-1])
            if hidden or (skip and not skip.isdisjoint(match.resolve().parents)):
                self.strays += 1
            else:
                yield match, name

    def _folder(self, folder: Path, name: str, ancestors: tuple[Path, ...]) -> None:
        real = folder.resolve()
        # A link to a folder that the search is already inside would lead round in a circle.
        if any(ancestor.is_relative_to(real) for ancestor in ancestors):
            return
        if len(ancestors) > MAX_FOLDER_DEPTH:
            self._fail(folder.parents[MAX_FOLDER_DEPTH - 1], TOO_DEEP)
            return
        try:
            with os.scandir(folder) as entries:
                children, plain = [], set()
                for entry in entries:
                    children.append(entry.name)
                    if entry.is_file(follow_symlinks=False):
                        plain.add(entry.name)
        except OSError as error:
            self._fail(folder, error.strerror or str(error))
            return
        above, prefix = str(folder / "_")[:-1], name and name + os.sep
        ledger = self._ledger_of(folder) if LEDGER in plain else None
        for child in sorted(children):
            if child in plain and not is_hidden(child) and child not in self._skipped_names:
                if not (ledger and self._sets_aside(ledger, above + child, prefix + child)):
                    self._file(above + child, prefix + child, regular=True, named=False)
            else:
                self._entry(above + child, prefix + child, (*ancestors, real))

    def _entry(self, location: str, name: str, ancestors: tuple[Path, ...]) -> None:
        path = Path(location)
        if path.name == LEDGER:
            return
        if is_hidden(path.name) or (os.path.isfile(path) and self._is_skipped(path)):  # noqa: PTH113
            self.strays += 1
        elif not os.path.isdir(path):  # noqa: PTH112  Path.is_dir raises where it may not look.
            if not self._sets_aside(self._ledger_of(path.parent), location, name):
                self._file(location, name, os.path.isfile(path), named=False)  # noqa: PTH113
        elif path.resolve() in self._skip or is_marked_as_output(path, name):
            self.strays += sum(len(files) - files.count(LEDGER) for _, _, files in walk(path))
        else:
            self._folder(path, name, ancestors)

    def _sets_aside(self, ledger: Ledger, location: str, name: str) -> bool:
        """Whether it is our own output, in a folder that the user did not name."""
        if not (origin := ledger.origin(name.rpartition(os.sep)[2])):
            return False
        level = name.count(os.sep)
        if 0 <= origin.input <= level:
            self.strays += 1
        elif origin.output < level or self._in_output:
            self._own.append((location, name))
        else:
            return False
        return True

    def _is_skipped(self, file: Path) -> bool:
        return file.name in self._skipped_names and file.resolve() in self._skip

    def _file(self, location: str, name: str, regular: bool, named: bool) -> None:
        key = location.removeprefix(self._here)
        if key in self._seen:
            self._met += 1
            return
        try:
            if not regular:  # Opening a pipe would wait for ever.
                raise ImageFileError(location, "not a regular file, or a link that leads nowhere")
            columns: Sequence[Columns] = [()]
            if not surely_one_page(location):
                if not named and is_video(location):
                    self._videos.append((location, name))
                    return
                with opened(Path(location)) as reader:
                    own = getattr(reader, "page_columns", None)
                    columns = own() if own else [()] * reader.page_count()
                if isinstance(reader, IdxReader):
                    columns = []  # Its pages are added once all such files are known.
                    self.idx_files.append((location, name))
        except MissingExtraError as error:
            self._fail(Path(location), str(error).removeprefix(f"{Path(location)}: "))
        except ImageFileError as error:
            unrecognised = isinstance(error.__cause__, NotAnImageError | None)
            if unrecognised and regular and not named and is_idx_labels(Path(location)):
                return
            if unrecognised and not named and Path(location).suffix.lower() not in FORMAT_OF_SUFFIX:
                self.strays += 1
                return
            self._fail(Path(location), error.cause)
        else:
            self._met += 1
            self.images += [
                ImageFile(location, page if len(columns) > 1 else None, name, of_page)
                for page, of_page in enumerate(columns)
            ]
        self._seen.add(key)

    def _fail(self, path: Path, cause: str) -> None:
        self._met += 1
        self.failures.append(Failure(path, cause))
