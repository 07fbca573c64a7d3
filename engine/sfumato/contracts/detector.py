"""The detector contract: an image in, an edge map in 0..1 out."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self, final

import msgspec
import numpy as np
from numpy.typing import NDArray

from sfumato.contracts.component import about
from sfumato.contracts.tileable import Region as Region
from sfumato.contracts.tileable import Statistics as Statistics
from sfumato.contracts.tileable import Tileable
from sfumato.errors import InputError, PluginError, UsageError
from sfumato.images.arrays import Image
from sfumato.images.convert import to_float, to_grey, to_uint8
from sfumato.images.no_data import missing_pixels
from sfumato.trained_file import Arrays, TrainedFile, read_trained

if TYPE_CHECKING:  # Detecting must not pay for importing the readers of data sets.
    from sfumato.datasets.dataset import Example
    from sfumato.datasets.seen import SeenPictures
    from sfumato.runtime.graph import OnnxGraph


class Detector(Tileable):
    """Implement ``detect``; the rest is optional. Methods may be called from several threads at once.

    >>> class Across(Detector):
    ...     def detect(self, image):
    ...         return abs(np.diff(image, axis=1, append=image[:, -1:]))
    >>> sfumato.detect(np.array([[0, 0, 255]], np.uint8), Across())
    array([[0., 1., 0.]], dtype=float32)
    """

    plugin_kind: ClassVar[str] = "detector"

    needs_full_range = True

    colour: ClassVar[bool] = False
    """Whether ``detect`` is given colour images as they are, rather than their grey conversion."""
    reads_only_grey: ClassVar[bool] = False
    """Whether its own ``detect_into`` gives 8-bit colours the map of their grey, so it may be given that."""
    rounds_from_float: ClassVar[bool] = False
    """Whether its own ``detect_into`` gets uint8 by ``to_uint8``, so a graph need not run it for both."""

    @property
    def any_channels(self) -> bool:
        return False

    def detect(self, image: NDArray[np.float32]) -> NDArray[Any]:
        """The ``[H, W]`` edge map, in 0..1, of an image in 0..1. Must leave ``image`` unchanged."""
        raise PluginError(f"{type(self).__name__} must define detect(self, image)")

    def detect_into(
        self, image: Image, out: NDArray[Any], threads: int = 1, statistics: Statistics | None = None
    ) -> None:
        """Fill ``out`` (C-contiguous, float32 in 0..1 or uint8) from an image that fills any type's range.

        Override this instead of ``detect`` to skip the conversions. ``statistics`` are the whole
        image's when ``image`` is one tile of it.
        """
        edges = np.asarray(self.detect(to_float(image if self.colour else to_grey(image))))
        name = type(self).__name__
        if edges.shape != out.shape:
            raise PluginError(f"{name}.detect returned shape {edges.shape}, but the image is {out.shape}")
        low, high = edges.min(), edges.max()
        if not 0 <= low <= high <= 1:
            raise PluginError(f"{name}.detect returned values from {low} to {high}; they must lie in 0..1")
        out[...] = to_uint8(edges.astype(np.float32, copy=False)) if out.dtype == np.uint8 else edges

    @final
    def fill_map(
        self, image: Image, out: NDArray[Any], threads: int = 1, statistics: Statistics | None = None
    ) -> None:
        """``detect_into`` for an image as it was read, of any levels and with any pixels missing."""
        # On a small image, every call shows. All but 0..1 floats and 8-bit grey and RGB come with facts.
        if type(image) is np.ndarray and image.itemsize != 2:
            self.detect_into(image, out, threads, statistics)
            return
        missing = missing_pixels(image)
        self.detect_into(self.as_seen(image, missing), out, threads, statistics)
        if missing is not None:
            out[missing] = 0

    def to_onnx(self, graph: "OnnxGraph", rgb: str) -> str | None:
        """Add nodes from uint8 ``[N, H, W, 3]`` to float32 ``[N, H, W]``; None if there is no ONNX form."""
        return None

    def as_exported(self) -> "Detector":
        """The form of this detector that its own ONNX graph follows most closely: one with no tables."""
        return self

    @property
    def seen(self) -> "SeenPictures":
        """The pictures that it learned from, on which a fusion must not judge it."""
        from sfumato.datasets.seen import SeenPictures

        return SeenPictures()


UNTRAINED = ""
"""The ``weights`` of the instance that is asked to ``fit``."""


class TrainableDetector(Detector):
    """Implement ``fit``, and ``detect`` from ``self.learned``. The engine writes and reads the file.

    If it has a parameter ``detector``, ``sfumato train --detector`` sets that, and ``--set detector.NAME``
    goes into its parameter ``detector_settings``.

    >>> @sfumato.register
    ... class AboveAverage(TrainableDetector):
    ...     def fit(self, examples, seed):
    ...         return {"level": np.mean([sfumato.to_float(example.image).mean() for example in examples])}
    ...     def detect(self, image):
    ...         return image > self.learned["level"]
    >>> trained = sfumato.train("annotated", "above-average", progress=False)
    >>> sfumato.detect(np.array([[0, 255]], np.uint8), trained.detector)
    array([[0., 1.]], dtype=float32)
    """

    shipped: ClassVar[Path | None] = None
    """A trained file in the plugin's package, for when the user names none."""
    adjustable: ClassVar[tuple[str, ...]] = ()
    """The parameters that may be changed after training. The others keep the values in the trained file."""

    weights: Annotated[
        Annotated[str, msgspec.Meta(extra={"path": "input"})] | None,
        about("A file from 'sfumato train --task edges'. Default: the one that comes with the detector."),
    ] = None

    def fit(self, examples: Sequence["Example"], seed: int) -> Arrays:
        """What it learned, as arrays of numbers or text. Each example is read when it is asked for."""
        raise PluginError(f"{type(self).__name__} must define fit(self, examples, seed)")

    @property
    def is_trained(self) -> bool:
        return "trained" in self.__dict__

    @property
    def learned(self) -> Arrays:
        """What ``fit`` returned, read-only."""
        return self.trained.arrays

    @property
    def seen(self) -> "SeenPictures":
        from sfumato.datasets.seen import SeenPictures

        return SeenPictures.from_provenance(self.trained.header.training)

    @property
    def starting_detector(self) -> Detector | None:
        """The detector that this one improves on, if any. Training reports the scores of both."""
        return None

    def inner_detector(self, name: str | Path, /, **settings: Any) -> Detector:
        """A detector that this one runs, with the defaults that it had when this one was trained."""
        registry = self.engine.registry
        if (
            self.is_trained
            and self.trained.header.version == 1
            and "detector" in registry.kinds_of(str(name))
        ):
            settings = {**registry.find(str(name), "detector").plugin.first_defaults, **settings}
        return self.engine.detector(name, **settings)

    @cached_property
    def trained(self) -> TrainedFile:
        raise UsageError(
            f"{type(self).__name__} has not been trained; run 'sfumato train DATA --task edges --model NAME "
            "-o FILE.npz', and give that file as the detector"
        )

    @classmethod
    def configure(cls, values: Mapping[str, Any]) -> Self:
        given = cls.converted(values)
        path = cls.shipped if given.get("weights") is None else given["weights"]
        if not path:
            return super().configure(values)
        trained = read_trained(Path(path))
        try:
            stored = cls.converted(trained.header.parameters)
        except UsageError as error:
            raise InputError(
                f"{path} is for {trained.header.detector}, or another version: {error}"
            ) from None
        for name, value in given.items():
            if name not in cls.adjustable and value != stored.get(name, value):
                raise UsageError(
                    f"it was trained with {name}={stored[name]}; for {value}, run 'sfumato train' again"
                )
        detector = super().configure(stored | given)
        detector.__dict__["trained"] = trained
        return detector
