"""Pairing images, or predictions, with their truth by file stem. Only headers are read."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from sfumato.datasets.boundaries import Boundaries, as_boundaries, is_matlab, read_boundaries
from sfumato.datasets.dataset import Dataset, LoadOptions, Pair, Shape
from sfumato.datasets.layouts import (
    IMAGE_FOLDERS,
    STROKE_FOLDERS,
    find_below,
    find_truth,
    has_images_beside_truth,
)
from sfumato.errors import InputError, UsageError
from sfumato.images.finding import Found, ImageFile, PathLike, find_images
from sfumato.images.labels import SPLITS

MIXED_FORMS = "give predictions and truth both as paths, or both as lists of arrays"
# A word that only says which of the two a file is, as in 7_sat.jpg and mask_7.png.
_ROLE = re.compile(
    r"[-_. ]*(?<![a-z])(image|img|sat|rgb|photo|mask|label|gt|seg|pred|prediction)s?(?![a-z])[-_. ]*"
)


def scan_pairs(root: PathLike, *, annotators: bool = True, strokes: bool = False) -> Dataset:
    """The data set of images/ beside masks/, labels/ or groundtruth/, with splits above or below them.

    Each pair's truth is a tuple of files, which ``Examples`` reads as boundaries. ``annotators=False``
    allows only one file for each image. With ``strokes``, a folder of that name may stand in for the truth,
    and images that have none are passed over.

    >>> print(scan_pairs("bsds500"))
    2 images to train on, 2 for validation
    """
    root = Path(root)
    if not root.is_dir():
        raise InputError(f"{root} is not a folder")
    if not has_images_beside_truth(root):
        if strokes and has_images_beside_truth(root, STROKE_FOLDERS):
            drawn = find_below(root, STROKE_FOLDERS, is_truth=True)
            found = pair_files(
                find_below(root, IMAGE_FOLDERS), drawn, annotators=False, every_split=True, all_images=False
            )
            return replace(found, source=str(root), strokes=True)
        names = "masks, labels, groundtruth or strokes" if strokes else "masks, labels or groundtruth"
        raise InputError(f"{root} must hold a folder named images beside one named {names}")
    images, truth = find_below(root, IMAGE_FOLDERS), find_truth(root)
    if all(_Name.of(file).split != "test" for file in truth.images):
        answered = [file for file in images.images if _Name.of(file).split != "test"]
        images = Found(answered, images.failures, images.strays + len(images.images) - len(answered))
    return replace(pair_files(images, truth, annotators=annotators, every_split=True), source=str(root))


def boundaries_of(truth: Any, shape: Shape | None, options: LoadOptions) -> Boundaries:
    """A ``read_truth`` for boundaries, which are the files of a pair or else arrays.

    >>> boundaries_of([[0, 0, 0], [1, 1, 1], [0, 0, 0]], (3, 3), LoadOptions()).shape
    (1, 3, 3)
    """
    if isinstance(truth, tuple) and all(isinstance(file, ImageFile) for file in truth):
        return read_boundaries(truth, shape, options.max_pixels)
    boundaries = as_boundaries(truth)
    if shape and boundaries.shape[1:] != shape[:2]:
        raise InputError(f"boundaries of shape {boundaries.shape[1:]} are for an image of shape {shape[:2]}")
    return boundaries


def pair_predictions(predictions: Any, truth: PathLike, *, annotators: bool = True) -> Dataset:
    """Pair predictions with a file, a folder of truth or a whole data set.

    They are files, folders, globs or a graph's ``Images``. A folder must have a prediction for all the truth
    of its splits. Files that are named outright, or that a graph chose, need not.
    """
    if hasattr(predictions, "as_files"):
        made, whole = Found(predictions.as_files(), [], 0), len(predictions) == len(predictions.source.files)
        return pair_files(made, find_truth(Path(truth)), annotators=annotators, all_truth=whole)
    given = [predictions] if isinstance(predictions, str | os.PathLike) else list(predictions)
    if not all(isinstance(path, str | os.PathLike) for path in [*given, truth]):
        raise UsageError(MIXED_FORMS)
    paths = list(map(Path, given))
    found, answers = find_images(paths, skip=truth), find_truth(Path(truth))
    # Predictions that lie inside the truth's folder must not pass for one more annotator's.
    own = {file.path.resolve() for file in found.images}
    drawn = {file.path.stem for file in answers.images if file.path.resolve() not in own}
    kept = [f for f in answers.images if f.path.stem not in drawn or f.path.resolve() not in own]
    answers = answers._replace(images=kept)
    named = all(path.is_file() for path in paths)
    if named and len(paths) == 1 and Path(truth).is_file():  # They need not share a stem.
        answers = answers._replace(images=[file._replace(relative=paths[0].name) for file in answers.images])
    return pair_files(found, answers, annotators=annotators, all_truth=not named)


def pair_files(
    images: Found,
    truth: Found,
    *,
    annotators: bool = True,
    every_split: bool = False,
    all_truth: bool = True,
    all_images: bool = True,
) -> Dataset:
    """Pair by ``relative`` name. Annotators are STEM/WHO.png, WHO/STEM.png, STEM_WHO.png or pages.

    Truth without an image is a problem if ``all_truth``, but in a split with no pair only if ``every_split``.
    An image without truth is one if ``all_images``.
    """
    problems = [f"{path}: {cause}" for path, cause in images.failures + truth.failures]
    if problems and not (images.images and truth.images):
        return Dataset([], problems, images.strays + truth.strays)
    names = {file: _Name.of(file) for file in images.images + truth.images}
    owned = _best_reading(images.images, truth.images, names)
    if not owned:
        plain = {file: name._replace(stem=_ROLE.sub("", name.stem)) for file, name in names.items()}
        if owned := _best_reading(images.images, truth.images, plain):
            names = plain
    twins = defaultdict(list)
    for image in images.images:
        twins[names[image], image.page].append(image)
    pairs, unmarked = [], 0
    for image, *others in twins.values():
        files = owned.get((names[image], image.page), [])
        if not (files or all_images):
            unmarked += 1
        elif others:
            problems.append(f"{image.path} and {others[0].path} have the same stem; rename or remove one")
        elif problem := _fault(image, files, names, annotators):
            problems.append(problem)
        else:
            pairs.append(Pair(image, tuple(files), names[image].split or names[files[0]].split))
    used = {file for files in owned.values() for file in files}
    splits = {None, *(names[file].split for file in used)}
    spare = [file for file in truth.images if file not in used]
    lacking = [file for file in spare if all_truth and (every_split or names[file].split in splits)]
    partner = "image" if every_split else "prediction"
    problems += [f"{_place(file)}: no {partner} has this stem" for file in lacking]
    passed_over = images.strays + truth.strays + unmarked + len(spare) - len(lacking)
    return Dataset(pairs, problems, passed_over, read_truth=boundaries_of)


class _Name(NamedTuple):
    split: str | None
    folders: tuple[str, ...]
    stem: str

    @classmethod
    def of(cls, file: ImageFile) -> "_Name":
        # File systems differ in letter case, and in whether an accent is a character of its own.
        path = Path(unicodedata.normalize("NFC", file.relative).casefold())
        split = next((SPLITS[part] for part in path.parts[:-1] if part in SPLITS), None)
        return cls(split, tuple(part for part in path.parts[:-1] if part not in SPLITS), path.stem)


_Owned = dict[tuple[_Name, int | None], list[ImageFile]]
_READINGS: tuple[Callable[[_Name], _Name], ...] = (
    lambda name: name,
    lambda name: _Name(name.split, name.folders[:-1], name.folders[-1]) if name.folders else name,
    lambda name: name._replace(stem=re.sub(r"[-_. ]+[^-_. ]+$", "", name.stem)),
    lambda name: name._replace(stem=re.sub(r"([-_. ]+[^-_. ]+){2}$", "", name.stem)),
)


def _best_reading(images: list[ImageFile], truth: list[ImageFile], names: dict[ImageFile, _Name]) -> _Owned:
    """One way of naming holds for a whole data set: the plainest of those that pair the most images."""
    by_stem: dict[str, dict[_Name, set[int | None]]] = defaultdict(lambda: defaultdict(set))
    for image in images:
        by_stem[names[image].stem][names[image]].add(image.page)
    folders = {names[image].folders for image in images}
    best: _Owned = {}
    for reading in _READINGS:
        owned: _Owned = defaultdict(list)
        for file in truth:
            name = reading(names[file])
            owner = _owner(name, by_stem.get(name.stem, {}), folders)
            if owner is not None:
                pages = by_stem[name.stem][owner]
                if None in pages or file.page in pages:
                    owned[owner, None if None in pages else file.page].append(file)
        best = max(best, owned, key=len)
        if len(best) == len(images):
            break
    return best


def _owner(
    truth: _Name, namesakes: dict[_Name, set[int | None]], image_folders: set[tuple[str, ...]]
) -> _Name | None:
    if truth in namesakes:
        return truth
    possible = [name for name in namesakes if None in (name.split, truth.split) or name.split == truth.split]
    inside = [name for name in possible if set(name.folders) <= set(truth.folders)]
    if inside:
        return max(inside, key=lambda name: len(name.folders))
    # Truth in one flat folder may serve images in many, but a's truth never serves an image in b.
    elsewhere = truth.folders and truth.folders in image_folders
    return possible[0] if len(possible) == 1 and not elsewhere else None


def _fault(
    image: ImageFile, files: list[ImageFile], names: dict[ImageFile, _Name], annotators: bool
) -> str | None:
    if not files:
        return f"{_place(image)}: no truth has this stem"
    seen: dict[object, ImageFile] = {}
    for file in files:
        twin = seen.setdefault((names[file], file.page) if annotators else None, file)
        if _kind(file, names[file]) != _kind(files[0], names[files[0]]):
            twin = files[0]
        if twin is not file:
            return (
                f"{_place(image)}: its truth could be {_place(twin)} or {_place(file)}; keep or name only one"
            )
    return None


def _kind(file: ImageFile, name: _Name) -> tuple[object, ...]:
    """What the annotators of one image have in common. A file that differs is a copy or a preview."""
    return name.split, len(name.folders), is_matlab(file)


def _place(file: ImageFile) -> str:
    return file.location if file.page is None else f"{file.location}, page {file.page}"
