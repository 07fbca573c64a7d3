"""Naming the outputs of a batch so that none lands on another."""

import os
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from sfumato.errors import UsageError
from sfumato.files import distinguishing_parts
from sfumato.images.finding import ImageFile
from sfumato.images.formats import FORMAT_OF_SUFFIX, READ_ONLY_SUFFIXES, UNSUPPORTED_SUFFIXES, VIDEO_SUFFIXES

_FILE_SUFFIXES = {*FORMAT_OF_SUFFIX, *READ_ONLY_SUFFIXES, *UNSUPPORTED_SUFFIXES, *VIDEO_SUFFIXES, ".avi"}


def names_a_file(output: Path) -> bool:
    """Whether ``output`` is meant as one image file, and not as a folder."""
    return output.suffix.lower() in _FILE_SUFFIXES and not output.is_dir()


def output_paths(images: Sequence[ImageFile], output: Path, suffix: str = ".png") -> list[str]:
    """One path for each image: ``output/<same tree>/<stem><suffix>``, or ``output`` if it names a file.

    Pages get ``-page0``, ``-page1`` and so on. Names that would clash, on any file system, keep their own
    suffix (``a.jpg.png``) or their folder.
    """
    pages = _page_marks(images)
    if names_a_file(output):
        if (count := len({image.location for image in images})) > 1:
            raise UsageError(f"{output} names one file, but there are {count} inputs; give a folder")
        paths = [str(output.with_stem(output.stem + page)) for page in pages]
    elif output.exists() and not output.is_dir():
        raise UsageError(f"{output} is a file; give a folder, or a name with an image suffix")
    else:
        above = str(output / "_")[:-1]
        paths = [above + stem + suffix for stem in _distinct_stems(images, pages)]
    return paths


def pages_by_file(images: Sequence[ImageFile]) -> list[list[int]]:
    """The positions of each file's pages."""
    groups = defaultdict(list)
    for position, image in enumerate(images):
        groups[image.location].append(position)
    return list(groups.values())


def stem_of(image: ImageFile) -> str:
    """The image's relative path without its suffix."""
    stem, _, suffix = image.relative.rpartition(".")
    return stem if stem and os.sep not in suffix and not stem.endswith(os.sep) else image.relative


def _page_marks(images: Sequence[ImageFile]) -> list[str]:
    last: dict[str, int] = defaultdict(int)
    for path, page, *_ in images:
        if page is not None:
            last[path] = max(last[path], page)
    return ["" if page is None else f"-page{page:0{len(str(last[path]))}}" for path, page, *_ in images]


def _distinct_stems(images: Sequence[ImageFile], pages: list[str]) -> list[str]:
    stems = [stem_of(image) + page for image, page in zip(images, pages, strict=True)]
    if not _clashes(stems):
        return stems
    for clash in _clashes(stems):
        folders = [images[index].path.parent.resolve() for index in clash]
        if len(set(folders)) > 1:
            for index, folder in zip(clash, distinguishing_parts(folders), strict=True):
                stems[index] = str(folder / Path(stems[index]).name)
    for clash in _clashes(stems):
        for index in clash:
            stems[index] = str(Path(stems[index]).with_name(images[index].name.name + pages[index]))
    taken = {_folded(stem) for stem in stems}
    for clash in _clashes(stems):
        number = 1
        for index in clash[1:]:
            while _folded(numbered := f"{stems[index]}-{(number := number + 1)}") in taken:
                pass
            stems[index] = numbered
            taken.add(_folded(numbered))
    return stems


def _clashes(stems: list[str]) -> list[list[int]]:
    folded = list(map(_folded, stems))
    groups: dict[str, list[int]] = {name: [] for name, count in Counter(folded).items() if count > 1}
    for index, name in enumerate(folded):
        if name in groups:
            groups[name].append(index)
    return list(groups.values())


def _folded(name: str) -> str:
    """macOS and Windows ignore letter case, and macOS how an accent is spelt."""
    return unicodedata.normalize("NFD", name).casefold()
