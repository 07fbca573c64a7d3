"""Choosing the pictures that are held out. Copies of a picture share a digest, and stay on one side."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

Digest = TypeVar("Digest", bytes, str)

REPEATED = "repeated"
"""The split of a picture that is left out, since the data has it in an earlier split too."""


class Holdout(NamedTuple):
    """How much to hold out of each class, where the data does not say which images.

    >>> print(sfumato.datasets.scan_classes("photos").split(Holdout(validation=0.5), stratified=True))
    6 images to train on, 6 for validation
    """

    validation: float = 0.1
    test: float = 0.0
    """It is drawn first, and ``validation`` is a share of the rest."""
    seed: int = 0
    fewest: int = 0
    """The least number from each class, as long as one is left to train on."""


def assign_splits(
    digests: Sequence[bytes], given: Sequence[str | None], strata: Sequence[Hashable], holdout: Holdout
) -> list[str]:
    """Each picture's split: "train", "validation", "test" or ``REPEATED``.

    >>> assign_splits([b"a", b"b", b"a"], ["train", "test", "test"], [0, 0, 0], Holdout(0))
    ['train', 'test', 'repeated']
    """
    splits = [split or "train" for split in given]
    first: dict[bytes, str] = {}
    for wanted in ("train", "validation", "test"):
        for row, digest in enumerate(digests):
            if splits[row] == wanted and first.setdefault(digest, wanted) != wanted:
                splits[row] = REPEATED
    for wanted, share in ("test", holdout.test), ("validation", holdout.validation):
        if share and wanted not in splits:
            rows = [row for row, split in enumerate(splits) if split == "train"]
            candidates = [digests[row] for row in rows], [strata[row] for row in rows]
            drawn = draw_share(*candidates, share, holdout.seed, holdout.fewest)
            for row in rows:
                if digests[row] in drawn:
                    splits[row] = wanted
    return splits


def draw_share(
    digests: Sequence[Digest], strata: Sequence[Hashable], share: float, seed: int, fewest: int = 0
) -> set[Digest]:
    """That share of each stratum's distinct pictures, rounded to the nearest, but never all of them.

    >>> len(draw_share(["a", "b", "c", "a"], ["cat"] * 4, share=0.3, seed=0))
    1
    """
    drawn: set[Digest] = set()
    for members in _shuffled_strata(digests, strata, seed):
        count = max(int(len(members) * share + 0.5), fewest)
        drawn.update(members[: min(count, len(members) - 1)])
    return drawn


def draw_fold(
    digests: Sequence[Digest], strata: Sequence[Hashable], fold: int, folds: int, seed: int
) -> set[Digest]:
    """One of ``folds`` parts, counted from 0. They are dealt like cards, so sizes differ by one at most.

    >>> [len(draw_fold(["a", "b", "c"], ["cat", "cat", "dog"], fold, 2, seed=0)) for fold in (0, 1)]
    [2, 1]
    """
    dealt = [digest for members in _shuffled_strata(digests, strata, seed) for digest in members]
    return set(dealt[fold::folds])


def _shuffled_strata(digests: Sequence[Digest], strata: Sequence[Any], seed: int) -> Iterator[list[Digest]]:
    filed_under = defaultdict(set)
    for digest, stratum in zip(digests, strata, strict=True):
        filed_under[digest].add(str(stratum))
    members = defaultdict(list)
    for digest, (stratum, *others) in sorted(filed_under.items()):
        if not others:  # A picture that is filed under two classes can judge neither.
            members[stratum].append(digest)
    rng = np.random.default_rng(seed)
    for _, distinct in sorted(members.items()):
        yield [distinct[place] for place in rng.permutation(len(distinct))]
