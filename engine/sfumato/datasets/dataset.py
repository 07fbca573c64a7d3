"""Images with their truth, however they lie on disk or in memory."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple, TypeVar, overload

from sfumato.datasets.seen import picture_digest
from sfumato.datasets.splitting import REPEATED, Holdout, assign_splits
from sfumato.errors import InputError, MissingExtraError, UsageError, unknown
from sfumato.images.arrays import Image, ValueRange, as_image
from sfumato.images.channels import ChannelChoice
from sfumato.images.finding import ImageFile
from sfumato.images.labels import SPLITS
from sfumato.images.levels import Levels, shared_levels, with_levels
from sfumato.images.limits import DEFAULT_MAX_PIXELS
from sfumato.images.source_file import SourceFile
from sfumato.progress import tracked
from sfumato.threads import available_cores

T = TypeVar("T")
Shape = tuple[int, ...]

_PROBLEMS_SHOWN = 10
_MOST_READERS = 8  # Each holds one decoded photograph.
_COUNT_PHRASES = {
    "train": "images to train on",
    "validation": "for validation",
    "test": "for the test",
    REPEATED: "left out as copies of images in another split",
    "passed_over": "passed over (not images, or without truth)",
}


@dataclass(frozen=True)
class LoadOptions:
    """How a data set's files are read. ``value_range``, ``max_pixels`` and ``channel`` are ``read_image``'s.

    >>> task = sfumato.default_engine().create("task", "classify")
    >>> task.dataset("photos", LoadOptions(max_pixels=10_000)).options.max_pixels
    10000
    """

    value_range: ValueRange | None = None
    max_pixels: int = DEFAULT_MAX_PIXELS
    progress: bool = False
    threads: int | None = None
    channel: ChannelChoice | None = None

    def __post_init__(self) -> None:
        if self.threads is not None and self.threads < 1:
            raise UsageError(f"threads must be at least 1, not {self.threads}")


class Pair(NamedTuple):
    """An image that has not been read, and its truth.

    >>> pair = sfumato.datasets.scan_classes("photos")[0]
    >>> pair.truth, pair.image.read().shape
    ('circle', (64, 64, 3))
    """

    image: ImageFile
    truth: Any
    """A value, such as a class or a number, or a tuple of files: one for each annotator."""
    split: str | None = None
    """"train", "validation" or "test", if the data says so."""
    digest: bytes = b""
    """Equal for copies of a picture. ``Dataset.read_all`` fills it in."""

    @property
    def name(self) -> str:
        return self.image.relative + ("" if self.image.page is None else f", page {self.image.page}")


class Example(NamedTuple):
    """A pair that has been read.

    >>> dataset = Dataset.of([np.zeros((4, 6), np.uint8)], ["cat"])
    >>> name, image, truth = dataset.example(dataset[0])
    >>> image.shape, truth
    ((4, 6), 'cat')
    """

    name: str
    image: Image
    """Of any type."""
    truth: Any

    @property
    def boundaries(self) -> Any:
        """The truth of an edge example: bool ``[annotators, H, W]``, true on lines one pixel wide."""
        return self.truth


def truth_as_given(truth: Any, shape: Shape | None, options: LoadOptions) -> Any:
    return truth


@dataclass(frozen=True, repr=False)
class Dataset(Sequence[Pair]):
    """A sequence of pairs, which training, tuning, fusion and evaluation all take. No pixel is held.

    >>> import numpy as np
    >>> images = [np.full((8, 8), level, np.uint8) for level in range(10)]
    >>> dataset = Dataset.of(images, ["dark"] * 5 + ["light"] * 5)
    >>> print(dataset.split(Holdout(validation=0.2), stratified=True))
    8 images to train on, 2 for validation
    """

    pairs: Sequence[Pair]
    problems: Sequence[str] = ()
    """One line for each file that is unreadable, ambiguous or without its partner."""
    passed_over: int = 0
    """Stray files, and test images that come without answers."""
    labels: Sequence[str] = ()
    """The classes that the layout names, even those with no image."""
    source: str = "the data set"
    """What messages call it."""
    options: LoadOptions = LoadOptions()
    read_truth: Callable[[Any, Shape | None, LoadOptions], Any] = truth_as_given
    """From a pair's truth, and the shape of its image if that is known, to an example's truth."""
    levels: Levels | None = None
    """The black and white that its 16-bit images share. Without them, each image has its own."""
    strokes: bool = False
    """Whether its masks are only strokes, so that what is blank in them is unknown."""

    @classmethod
    def of(
        cls, images: Iterable[Any], truth: Iterable[Any], splits: Iterable[str | None] | None = None
    ) -> "Dataset":
        """From arrays, PIL images or paths, and for each its truth and optionally its split."""
        files, answers = [_file_of(image, number) for number, image in enumerate(images)], list(truth)
        names = [None] * len(files) if splits is None else [name and _split_named(name) for name in splits]
        if not len(files) == len(answers) == len(names):
            other = f"the truth of {len(answers)}" if len(files) != len(answers) else f"{len(names)} splits"
            raise InputError(f"there are {len(files)} images, but {other}")
        return cls(list(map(Pair, files, answers, names)))

    def __len__(self) -> int:
        return len(self.pairs)

    @overload
    def __getitem__(self, index: int) -> Pair: ...
    @overload
    def __getitem__(self, index: slice) -> "Dataset": ...
    def __getitem__(self, index: int | slice) -> "Pair | Dataset":
        return self.with_pairs(self.pairs[index]) if isinstance(index, slice) else self.pairs[index]

    def __repr__(self) -> str:
        return f"<Dataset of {len(self):,} images>"

    def __str__(self) -> str:
        counts = self.counts.items()
        return ", ".join(f"{count:,} {_COUNT_PHRASES[kind]}" for kind, count in counts if count)

    @property
    def counts(self) -> dict[str, int]:
        """How many images each split has, and how many were left out or passed over."""
        found = Counter(pair.split or "train" for pair in self.pairs)
        return {kind: found[kind] for kind in _COUNT_PHRASES} | {"passed_over": self.passed_over}

    def with_pairs(self, pairs: Iterable[Pair]) -> "Dataset":
        """Other pairs, which are read in the same way."""
        return replace(self, pairs=list(pairs))

    def checked(self) -> "Dataset":
        """Itself, unless it has problems. Then one error names them."""
        refuse(self.problems)
        return self

    def rows(self, split: str) -> list[int]:
        """The positions of a split's pairs. Those that have no split count as "train"."""
        wanted = _split_named(split)
        return [row for row, pair in enumerate(self.pairs) if (pair.split or "train") == wanted]

    def part(self, split: str) -> "Dataset":
        """One split, such as "val"."""
        return replace(self, pairs=[self.pairs[row] for row in self.rows(split)], passed_over=0)

    def split(self, holdout: Holdout, stratified: bool = False) -> "Dataset":
        """With a split for every pair, and no picture in two. Splits that the data has are kept.

        ``stratified`` says that the truth is a class, each of which is parted in proportion.
        """
        pairs = self.pairs if all(pair.digest for pair in self.pairs) else self.read_all().checked().pairs
        strata = [pair.truth if stratified else None for pair in pairs]
        splits = assign_splits([p.digest for p in pairs], [p.split for p in pairs], strata, holdout)
        return self.with_pairs(pair._replace(split=split) for pair, split in zip(pairs, splits, strict=True))

    def image(self, pair: Pair) -> Image:
        image = pair.image.read_channels(
            self.options.channel, self.options.value_range, self.options.max_pixels
        )
        return with_levels(image, self.levels) if self.levels else image

    def with_shared_levels(self) -> "Dataset":
        """With one black and white, from its training images beyond 8 bits, so that a dim one stays dim."""
        return replace(self, levels=shared_levels(self.training_images(least_bits=16)))

    def training_images(self, least_bits: int = 8) -> Iterator[Image]:
        """Those that can be read. Files with fewer bits are known by their headers, and passed over."""
        bits_of = cache(lambda location: SourceFile(location).bits)
        for pair in self.part("train"):
            with suppress(InputError, MissingExtraError):  # read_all names these.
                if isinstance(pair.image, _InMemory) or bits_of(pair.image.location) >= least_bits:
                    yield self.image(pair)

    def truth(self, pair: Pair, shape: Shape | None = None) -> Any:
        """A pair's truth, read. Given the ``shape`` of its image, truth of another size is an error."""
        return self.read_truth(pair.truth, shape, self.options)

    def example(self, pair: Pair) -> Example:
        image = self.image(pair)
        return Example(pair.name, image, self.truth(pair, image.shape))

    def read_all(
        self, prepare: Callable[[Image], T] | None = None, keep: Callable[[T], object] | None = None
    ) -> "Dataset":
        """Read every image once, for its digest. A pair whose image cannot be read becomes a problem.

        ``prepare`` is given each image, on threads, and ``keep`` its results, in order. Without them the
        truth is read too, to find what is wrong with it.
        """

        def read(pair: Pair) -> tuple[Pair, Any] | str:
            try:
                image = self.image(pair)
                truth = None if prepare else self.truth(pair, image.shape)
            except (InputError, MissingExtraError) as error:
                return str(error)
            try:
                prepared = prepare(image) if prepare else truth
            except InputError as error:  # It knows only the pixels.
                return f"{pair.name}: {error}"
            return pair._replace(digest=picture_digest(image)), prepared if keep else None

        pairs, problems = [], list(self.problems)
        with (
            ThreadPoolExecutor(self.options.threads or min(available_cores(), _MOST_READERS)) as pool,
            closing(pool.map(read, self.pairs)) as results,  # type: ignore[type-var]
        ):
            for result in tracked(results, self.options.progress, "reading", total=len(self)):
                if isinstance(result, str):
                    problems.append(result)
                    continue
                pairs.append(result[0])
                if keep:
                    keep(result[1])
        return replace(self, pairs=pairs, problems=problems)


class Computed(Sequence[T]):
    """``function`` of each item, computed whenever it is asked for, so that nothing piles up in memory."""

    def __init__(self, function: Callable[[Any], T], items: Sequence[Any]) -> None:
        self._function, self._items = function, items

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: Any) -> Any:
        chosen = self._items[index]
        return Computed(self._function, chosen) if isinstance(index, slice) else self._function(chosen)

    def __iter__(self) -> Iterator[T]:
        return map(self._function, self._items)


class Examples(Computed[Example]):
    """The examples of a data set. Each is read when it is asked for, so the set need not fit in memory.

    >>> import numpy as np
    >>> (example,) = Examples(Dataset.of([np.zeros((4, 6), np.uint8)], ["cat"]))
    >>> example.image.shape, example.truth
    ((4, 6), 'cat')
    """

    def __init__(self, dataset: Dataset) -> None:
        super().__init__(dataset.example, dataset)
        self._progress = dataset.options.progress

    def __iter__(self) -> Iterator[Example]:
        return tracked(super().__iter__(), self._progress, "reading", total=len(self))


def refuse(problems: Sequence[str]) -> None:
    """Raise one ``InputError`` that names the first few problems, if there are any.

    >>> refuse([])
    """
    if not problems:
        return
    lines = list(problems[:_PROBLEMS_SHOWN])
    if len(problems) > _PROBLEMS_SHOWN:
        lines.append(f"... and {len(problems) - _PROBLEMS_SHOWN:,} more")
    raise InputError("\n".join(lines))


def _split_named(name: str) -> str:
    if name.casefold() not in SPLITS:
        raise UsageError(unknown("split", name, SPLITS))
    return SPLITS[name.casefold()]


class _InMemory(ImageFile):
    pixels: Any

    def read(self, value_range: ValueRange | None = None, max_pixels: int = DEFAULT_MAX_PIXELS) -> Image:
        try:
            return as_image(self.pixels, value_range)
        except InputError as error:
            raise InputError(f"{self.location}: {error}") from None


def _file_of(image: Any, number: int) -> ImageFile:
    if isinstance(image, str) or hasattr(image, "__fspath__"):
        return ImageFile(str(image), None, str(image))
    file = _InMemory(f"image {number}", None, f"image {number}")
    file.pixels = image
    return file
