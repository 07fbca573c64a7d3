"""Parting a data set for training and testing."""

from typing import Annotated, Literal

import msgspec

from sfumato import Images, InputError, Step, UsageError, about
from sfumato.datasets import draw_fold, draw_share


class Split(Step):
    """Each class is parted in proportion, and copies of a picture stay on one side.

    Two of these steps that differ only in ``part`` give the two sides. With neither ``folds`` nor ``test``,
    a data set's own test folder is the test part, or else a fifth of it is.
    """

    part: Annotated[Literal["train", "test"], about("Which side to give.", examples=["test"])]
    folds: Annotated[Annotated[int, msgspec.Meta(ge=2)] | None, about("Cross-validate in this many.")] = None
    fold: Annotated[int, about("The fold that is the test part, from 0.", ge=0)] = 0
    test: Annotated[
        Annotated[float, msgspec.Meta(gt=0, lt=1)] | None, about("Without folds, the share to test on.")
    ] = None
    seed: Annotated[int, about("Fixes which images go where.", ge=0)] = 0

    def prepare(self) -> None:
        if self.folds and self.test:
            raise UsageError("give folds or test, not both")
        if self.fold >= (self.folds or 1):
            raise UsageError(f"fold {self.fold} needs folds of at least {self.fold + 1}; it counts from 0")

    def run(self, images: Images) -> Images:
        digests, splits = images.digests, images.splits
        if self.folds is None and self.test is None and "test" in splits:
            tested = {digest for digest, split in zip(digests, splits, strict=True) if split == "test"}
        elif self.folds:
            tested = draw_fold(digests, images.labels, self.fold, self.folds, self.seed)
        else:
            tested = draw_share(digests, images.labels, self.test or 0.2, self.seed)
        chosen = [
            place for place, digest in enumerate(digests) if (digest in tested) == (self.part == "test")
        ]
        if not chosen:
            raise InputError(f"of {len(images)} images, none falls in the {self.part} part")
        return images.select(chosen)
