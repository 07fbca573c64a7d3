"""What an exported file takes and what it says about itself."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sfumato.errors import InputError
from sfumato.images.arrays import Image
from sfumato.images.channels import check_grey_or_colour
from sfumato.images.convert import to_uint8
from sfumato.images.levels import with_levels
from sfumato.images.no_data import filled, missing_pixels

FORMAT_VERSION = 2
"""A file has version 1 unless it names its channels, which version 1 would pass over; see ``InputForm``."""
INPUT = "image"
PROBABILITIES = "probabilities"
"""The name of an output that has a probability for each label."""
EDGES = "edges"
"""The name of a detector's output."""
FUZZY_SYSTEM = "fuzzy"
"""What the file of a fuzzy system has for a task."""

Rgb = NDArray[np.uint8]


def to_rgb(image: Image, levels: Iterable[float] | None = None) -> Rgb:
    """The uint8 ``[H, W, 3]`` form of an image, which is what every exported file takes.

    ``levels`` are the black and white of the uint16 images that a model was trained on.
    """
    check_grey_or_colour(image, "this model")
    pixels = np.asarray(to_uint8(filled(with_levels(image, levels), missing_pixels(image))))
    return pixels if pixels.ndim == 3 else np.stack([pixels] * 3, axis=-1)


class Description(NamedTuple):
    task: str
    labels: list[str]
    provenance: dict[str, Any]

    def to_metadata(self) -> dict[str, str]:
        return {
            "sfumato_format": "2" if "input" in self.provenance else "1",
            "task": self.task,
            "labels": json.dumps(self.labels),
            "provenance": json.dumps(self.provenance),
        }

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, str], path: Path) -> "Description":
        if "sfumato_format" not in metadata:
            raise InputError(f"{path} was not written by Sfumato; use 'sfumato train' or 'sfumato export'")
        try:
            version = int(metadata["sfumato_format"])
            if version <= FORMAT_VERSION:
                labels = [str(label) for label in json.loads(metadata["labels"])]
                return cls(metadata["task"], labels, json.loads(metadata["provenance"]))
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path} has damaged metadata ({error!r}); export it again") from error
        raise InputError(
            f"{path} has format version {version}, and this Sfumato reads up to {FORMAT_VERSION}; upgrade it"
        )
