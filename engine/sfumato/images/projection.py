"""One image from the planes of a stack, which are held one at a time."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np

from sfumato.errors import InputError
from sfumato.images.arrays import Image, is_labels
from sfumato.images.channels import check_alike, common_facts
from sfumato.images.facts import SIGNED_ZERO, Levels, described, facts_of, stored_numbers
from sfumato.images.no_data import NO_DATA_IN_FLOATS, missing_pixels

Method = Literal["max", "mean"]


class Projection(NamedTuple):
    method: Method
    pages: tuple[int, ...]

    def of(self, planes: Iterable[Image]) -> Image:
        """A maximum keeps the type, and a mean is float32 in the same units. Missing pixels do not count."""
        for page, plane in zip(self.pages, planes, strict=True):
            if page == self.pages[0]:
                first, facts = plane, facts_of(plane)
                total = np.full(np.atleast_3d(plane).shape, -np.inf if self.method == "max" else 0.0)
                counts = np.zeros((*plane.shape[:2], 1), np.int64)
            check_alike(plane, first, f"page {page}", f"page {self.pages[0]}")
            if is_labels(plane) and self.method == "mean":
                raise InputError("a mean would blend the numbers of a label image; project by max")
            missing = missing_pixels(plane)
            measured = True if missing is None else ~missing[..., np.newaxis]
            combine = np.maximum if self.method == "max" else np.add
            combine(total, np.atleast_3d(stored_numbers(plane)), out=total, where=measured)
            counts += measured
            facts = common_facts([facts, facts_of(plane)])
        offset = SIGNED_ZERO if facts.signed else 0
        if self.method == "max":
            result = np.where(counts > 0, total + offset, facts.no_data or 0).astype(first.dtype)
            return described(result.reshape(first.shape), facts)
        result = np.where(counts > 0, total / np.maximum(counts, 1), NO_DATA_IN_FLOATS).astype(np.float32)
        levels = Levels(0, 255) if first.dtype == np.uint8 else facts.levels
        facts = facts.of_layout._replace(
            levels=levels and Levels(levels.black - offset, levels.white - offset),
            no_data=None if facts.no_data is None else NO_DATA_IN_FLOATS,
        )
        return described(result.reshape(first.shape), facts)
