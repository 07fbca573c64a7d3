"""A set of images as it flows through a graph. No pixel is computed until it is asked for."""

import copy
import hashlib
import json
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from sfumato.cache.digests import key_of
from sfumato.contracts.component import Component
from sfumato.contracts.step import ImageStep, chosen_output
from sfumato.errors import InputError, UsageError
from sfumato.execution.accounts import Accounts, PictureError
from sfumato.execution.pictures import Evaluation, Picture, Reading, Workplace
from sfumato.execution.source import InMemory, Source
from sfumato.execution.stage import Stage
from sfumato.execution.tiling import Tiling
from sfumato.images.arrays import Image, ValueRange
from sfumato.images.channels import ChannelChoice
from sfumato.images.finding import ImageFile, PathLike, find_images
from sfumato.images.grouping import grouped
from sfumato.images.labels import label_and_split
from sfumato.images.limits import DEFAULT_MAX_PIXELS
from sfumato.images.naming import stem_of
from sfumato.images.projection import Method
from sfumato.images.ranges import checked_range
from sfumato.tables import Table
from sfumato.threads import available_cores

T = TypeVar("T")

_ACCOUNTING = threading.Lock()


class Images:
    """Iterating gives ``(file, image)`` pairs. A bad image is reported and left out; indexing raises.

    >>> images = Images.find(["new-photos"])
    >>> [(str(file.name), image.shape) for file, image in images]
    [('1.png', (64, 64, 3))]
    """

    def __init__(
        self,
        source: Source,
        indices: Sequence[int],
        inputs: Sequence["Images"] = (),
        stage: Stage | None = None,
        chosen: Sequence[int] | None = None,
    ) -> None:
        """Plugins use ``find``, ``of`` and ``select``."""
        self.source, self.indices = source, indices
        self._inputs, self._stage, self._chosen = inputs, stage, chosen
        self._eight_bit = False
        self._own_stages: Sequence[Stage] = ()
        self._step_key = b""
        self._workplace, self._accounts, self._label = Workplace(threads=available_cores()), Accounts(), ""

    @classmethod
    def find(
        cls,
        paths: PathLike | Iterable[PathLike],
        *,
        skip: Iterable[PathLike] = (),
        channel: ChannelChoice | None = None,
        join: str | None = None,
        project: Method | None = None,
        over: str | None = None,
        value_range: ValueRange | None = None,
        max_pixels: int = DEFAULT_MAX_PIXELS,
    ) -> "Images":
        """The images in files, folders and globs, except in the folders ``skip``.

        The other keywords are the parameters of the step read-images.
        """
        reading = Reading(value_range=value_range and checked_range(value_range), max_pixels=max_pixels)
        files, failures, strays, _ = grouped(find_images(paths, skip=skip), channel, join, project, over)
        return cls(Source(files, reading, failures, strays), range(len(files)))

    @classmethod
    def of(cls, images: Iterable[Any] | Mapping[str, Any]) -> "Images":
        """Copies of arrays or PIL images, called "0", "1" and so on unless a mapping names them.

        A reader of another format gives files, of a subclass of ``ImageFile`` that overrides ``read``.

        >>> Images.of([np.zeros((2, 3), np.uint8)])[0].shape
        (2, 3)
        """
        if getattr(images, "ndim", 4) < 4:
            raise UsageError("give a list of images; for one array, that is [array]")
        named = images.items() if isinstance(images, Mapping) else enumerate(images)
        files = [one if isinstance(one, ImageFile) else InMemory.of(str(name), one) for name, one in named]
        return cls(Source(files, Reading()), range(len(files)))

    def __len__(self) -> int:
        return len(self.indices)

    @property
    def files(self) -> list[ImageFile]:
        """Where each image came from."""
        return [self.source.files[index] for index in self.indices]

    @property
    def names(self) -> Table:
        """A row for each image, with the columns that name it in a table of objects: ``file``, ``page``..."""
        return Table(self.source.naming(index) for index in self.indices)

    @property
    def unreadable(self) -> list[str]:
        """The paths that the reader was given or found, and could not open."""
        return [str(failure.path) for failure in self.source.failures]

    @property
    def labels(self) -> list[str | None]:
        """Each image's class: its first folder that does not name a split."""
        return [label_and_split(file)[0] for file in self.files]

    @property
    def splits(self) -> list[str | None]:
        """For each image that lies in such a folder: "train", "validation" or "test"."""
        return [label_and_split(file)[1] for file in self.files]

    @property
    def digests(self) -> list[str]:
        """Equal for images that came from copies of one picture, in whatever format."""
        originals = self.source.originals(self._workplace.cache, self._workplace.threads)
        return [originals[index] for index in self.indices]

    @property
    def step(self) -> str:
        """The step that last changed or read them."""
        if stage := self._stage or next(iter(self._own_stages), None):
            return stage.label
        return self._inputs[0].step if self._inputs else self.source.reading.label

    def as_files(self) -> list[ImageFile]:
        """For code that takes files: stand-ins whose ``read`` gives these images."""
        stand_ins = [_Computed(*file) for file in self.files]
        for position, file in enumerate(stand_ins):
            file.images, file.position = self, position
        return list(stand_ins)

    @property
    def chain(self) -> list[Component]:
        """The steps that made these images from their files, following each step's first input."""
        before = self._inputs[0].chain if self._inputs else []
        return [*before, self._stage.component] if self._stage else before

    def select(self, positions: Iterable[int]) -> "Images":
        chosen = [range(len(self))[position] for position in positions]
        selection = Images(self.source, [self.indices[p] for p in chosen], [self], chosen=chosen)
        return selection.within(self._workplace, self._accounts, self._label, self._step_key)

    def each(self, steps: Sequence[ImageStep], *others: "Images") -> "Images":
        """Each image through a step of its own, such as one that holds its rows of a table.

        ``others`` are the steps' further inputs, in the same order. Tiles and the cache work as for any step.
        """
        if {len(steps), *map(len, others)} != {len(self)}:
            raise UsageError(f"give one step, and one of each further input, for each of {len(self)} images")
        made = Images(self.source, self.indices, [self, *others])
        made._own_stages = [Stage(self._label, step, self._key_of(step)) for step in steps]
        return made.within(self._workplace, self._accounts, self._label, self._step_key)

    def _key_of(self, step: ImageStep) -> bytes:
        """The key of the graph's step that made it stands for its code."""
        return key_of(self._step_key, json.dumps([type(step).__qualname__, step.parameters]).encode())

    def paired(self, *others: "Images") -> list["Images"]:
        """These and the others, cut and ordered so that equal positions have equal names, less the suffix.

        An image of this set that lacks a partner is reported and left out.
        """
        if all(other.source is self.source and other.indices == self.indices for other in others):
            return [self, *others]
        finders, rows = [_partner_finder(other) for other in others], []
        for position, file in enumerate(self.files):
            try:
                rows.append([position, *(find(file) for find in finders)])
            except InputError as error:
                self._accounts.fail(PictureError.of(error, self._label, file))
        return [images.select(row[k] for row in rows) for k, images in enumerate([self, *others])]

    def __getitem__(self, position: int) -> Image:
        picture = self.picture(range(len(self))[position], {})
        image: Image = self._evaluated(lambda image: image, [picture], self._workplace)
        return image

    def __iter__(self) -> Iterator[tuple[ImageFile, Image]]:
        return self.map(lambda image: image)

    def map(self, function: Callable[..., T], *others: "Images") -> Iterator[tuple[ImageFile, T]]:
        """``(file, function(image, *partners))`` for each image, in order, computed on every core."""
        for file, future in self._in_order(function, self.paired(*others)):
            try:
                value = future.result()
            except PictureError as error:
                self._accounts.fail(error)
            else:
                yield file, value

    def _in_order(
        self, function: Callable[..., T], sets: Sequence["Images"]
    ) -> Iterator[tuple[ImageFile, Future[T]]]:
        """Only a few images are ahead of the caller, however many there are."""
        threads = self._workplace.threads
        workplace = self._workplace._replace(threads=max(1, threads // max(1, len(self))))
        pending: deque[tuple[ImageFile, Future[T]]] = deque()
        with ThreadPoolExecutor(threads) as pool:
            for position in range(len(sets[0])):
                pictures = [images.picture(position, {}) for images in sets]
                pending.append(
                    (pictures[0].file, pool.submit(self._evaluated, function, pictures, workplace))
                )
                if len(pending) > 2 * threads:
                    yield pending.popleft()
            yield from pending

    def _evaluated(self, function: Callable[..., T], pictures: list[Picture], workplace: Workplace) -> T:
        evaluation = Evaluation(pictures, workplace)
        try:
            obtain = Tiling(evaluation).whole if self._is_per_image else evaluation.image
            return function(*map(obtain, pictures))
        except Exception as error:  # The function is anyone's code.
            failure = PictureError.of(error, self._label, pictures[0].file)
            raise failure from failure.__cause__
        finally:
            with _ACCOUNTING:
                self._accounts.add(evaluation.accounts)

    @property
    def _is_per_image(self) -> bool:
        return self._inputs[0]._is_per_image if self._chosen is not None else bool(self._own_stages)

    # The rest is for the executor.

    def within(self, workplace: Workplace, accounts: Accounts, label: str, key: bytes = b"") -> "Images":
        bound = copy.copy(self)
        bound._step_key = key
        bound._workplace, bound._accounts, bound._label = workplace, accounts, label
        return bound

    def every_image(self) -> Iterator[Image]:
        """In order. A bad image raises, since a file of them all must lack none."""
        return (future.result() for _, future in self._in_order(lambda image: image, [self]))

    def in_eight_bits(self) -> "Images":
        """The same, but edge maps may come as uint8."""
        narrowed = copy.copy(self)
        narrowed._eight_bit = True
        return narrowed

    def output(self, name: str) -> "Images":
        """The images of one output of the step that made these. Without a name, of its only one."""
        if self._stage is None:
            chosen_output(self.step, name, ())
            return self
        return Images.through(self._stage.giving(name), self._inputs)

    @staticmethod
    def through(stage: Stage, inputs: Sequence["Images"]) -> "Images":
        return Images(inputs[0].source, inputs[0].indices, inputs, stage)

    def picture(self, position: int, made: dict[tuple[int, int], Picture]) -> Picture:
        picture = self._picture(position, made)
        return picture.in_eight_bits() if self._eight_bit else picture

    def _picture(self, position: int, made: dict[tuple[int, int], Picture]) -> Picture:
        if self._chosen is not None:
            return self._inputs[0].picture(self._chosen[position], made)
        stage = self._own_stages[position] if self._own_stages else self._stage
        if (picture := made.get(place := (id(stage or self.source), position))) is None:
            if stage is None:
                picture = self.source.picture(position)
            else:
                inputs = tuple([images.picture(position, made) for images in self._inputs])
                picture = Picture(
                    joint_key(stage, inputs), inputs[0].file, stage, inputs, inputs[0].previewed
                )
            made[place] = picture
        return picture

    def key(self) -> bytes:
        digest = hashlib.sha256()
        for position in range(len(self)):
            picture = self.picture(position, {})
            digest.update(picture.key + os.fsencode(picture.file.relative) + b"\0")
        return digest.digest()


class _Computed(ImageFile):
    images: Images
    position: int

    def read(self, value_range: ValueRange | None = None, max_pixels: int = DEFAULT_MAX_PIXELS) -> Image:
        return self.images[self.position]


def joint_key(stage: Stage, pictures: Sequence[Picture]) -> bytes:
    name = os.fsencode(pictures[0].file.relative) if "name" in stage.signature.extras else b""
    return key_of(stage.key, *[picture.key for picture in pictures], name)


def _partner_finder(images: Images) -> Callable[[ImageFile], int]:
    files = images.files
    by_stem: dict[Any, list[int]] = {}
    for position, file in enumerate(files):
        by_stem.setdefault((stem_of(file), file.page), []).append(position)
    stems = {stem for stem, _ in by_stem}

    def find(file: ImageFile) -> int:
        found = [p for p in by_stem.get((stem_of(file), file.page), []) if _are_one_plane(file, files[p])]
        found = [p for p in found if files[p] == file] or found
        if len(found) == 1:
            return found[0]
        names = " and ".join(files[p].relative for p in found)
        step = images.source.reading.label
        if not found and stem_of(file) in stems:
            raise InputError(
                f"the step {step} has other pages or planes of {stem_of(file)}.*; both need the same times "
                "and depths, so project both or neither"
            )
        raise InputError(
            f"both {names} of the step {step} could be its partner; remove one"
            if found
            else f"the step {step} has no image named {stem_of(file)}.* to go with it"
        )

    return find


def _are_one_plane(file: ImageFile, other: ImageFile) -> bool:
    """Of pages with one number. Along a lone axis that settles it, whatever each file calls the axis."""
    if not (file.columns and other.columns):
        return True
    has_more_axes = any(one.projection or len(one.columns) > 1 for one in (file, other))
    return file.columns == other.columns or not has_more_axes
