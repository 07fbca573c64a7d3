"""Knowing a picture again, so that no model is scored on what it learned from."""

import base64
import hashlib
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from sfumato.errors import InputError
from sfumato.images.arrays import Image

# With these, a million pictures are mistaken for one that was seen about once in 70,000 data sets.
_MARK_BYTES = 6
MOST_MARKS = 4096


def picture_digest(image: Image) -> bytes:
    """Equal for equal pixels, whatever the file's format and whether grey is stored as RGB.

    >>> picture_digest(np.zeros((2, 2), np.uint8)) == picture_digest(np.zeros((2, 2, 3), np.uint8))
    True
    """
    # A few rows settle it for a colour photograph.
    if image.ndim == 3 and all((part == part[..., :1]).all() for part in (image[::64], image)):
        image = image[..., 0]
    digest = hashlib.sha256(repr(image.shape).encode())
    digest.update(np.ascontiguousarray(image).data)
    return digest.digest()


class SeenPictures(NamedTuple):
    """What a trained file keeps of its training pictures: the first bytes of their digests.

    Of a large set it keeps the lowest. They are a fair sample, so they still reveal an overlap.
    """

    marks: frozenset[bytes] = frozenset()
    complete: bool = True

    @classmethod
    def of(cls, digests: Iterable[bytes], most: int = MOST_MARKS) -> "SeenPictures":
        marks = sorted({digest[:_MARK_BYTES] for digest in digests})
        return cls(frozenset(marks[:most]), len(marks) <= most)

    @classmethod
    def union(cls, records: Iterable["SeenPictures"]) -> "SeenPictures":
        parts = list(records)
        marks = frozenset(mark for part in parts for mark in part.marks)
        return cls(marks, all(part.complete for part in parts))

    @classmethod
    def from_provenance(cls, provenance: Mapping[str, Any]) -> "SeenPictures":
        """Empty for a file that learned nothing, or that does not say."""
        if "seen" not in provenance:
            return cls()
        try:
            joined, complete = base64.b64decode(provenance["seen"]["marks"]), provenance["seen"]["complete"]
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"the record of training pictures is damaged ({error!r})") from error
        starts = range(0, len(joined), _MARK_BYTES)
        return cls(frozenset(joined[start : start + _MARK_BYTES] for start in starts), bool(complete))

    def to_provenance(self) -> dict[str, Any]:
        marks = base64.b64encode(b"".join(sorted(self.marks))).decode()
        return {"seen": {"marks": marks, "complete": self.complete}}

    def includes(self, digest: bytes) -> bool:
        return digest[:_MARK_BYTES] in self.marks
