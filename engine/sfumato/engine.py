"""The engine: a registry of plugins, and the calls that run them by name."""

import math
import os
import time
from collections.abc import Hashable, Mapping
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from sfumato.contracts.component import Component
from sfumato.contracts.detector import UNTRAINED, Detector
from sfumato.contracts.signatures import path_roles, signature_of
from sfumato.contracts.step import ImageStep
from sfumato.errors import InputError, UsageError
from sfumato.fuzzy import formats
from sfumato.fuzzy.library import Library, default_library
from sfumato.images.arrays import Image, ValueRange, as_image
from sfumato.images.convert import has_packed_colours, to_grey
from sfumato.images.facts import pixel_size_of, with_pixel_size
from sfumato.images.formats import version_of
from sfumato.registry.hooks import Role
from sfumato.registry.registry import Registry
from sfumato.threads import in_bands, thread_count
from sfumato.trained_file import is_trained_file, read_trained

if TYPE_CHECKING:
    from sfumato.fuzzy.system import FuzzySystem
    from sfumato.fuzzy.vocabulary import Vocabulary

C = TypeVar("C", bound=Component)
P = TypeVar("P")
DetectorLike = str | os.PathLike[str] | Detector

_FLOAT32 = np.dtype(np.float32)
_EDGE_TYPES = {_FLOAT32, np.dtype(np.uint8)}
_COARSEST_CLOCK_NS = 3e9
_MOST_MADE_GREY = 4_000_000


class Engine:
    """Owns a registry. ``sfumato.detect`` and the other module-level functions use a default engine.

    A new engine has the installed plugins, and what is registered with it stays with it.

    >>> class Blank(sfumato.Detector):
    ...     def detect(self, image):
    ...         return image * 0
    >>> engine = Engine()
    >>> _ = engine.register(Blank)
    >>> "blank" in engine.registry, "blank" in Engine().registry
    (True, False)
    """

    def __init__(self, library: Library | None = None) -> None:
        self.library = library or Library()
        self._recent = lru_cache(32, typed=True)(self._make)
        # On a small image, finding an installed detector again would cost a tenth of the call.
        self._by_name: dict[str, Detector] = {}

    @property
    def registry(self) -> Registry:
        return self.library.registry

    def register(
        self, plugin: P, /, distribution: str = "this program", version: str = "", *, name: str | None = None
    ) -> P:
        """Add a plugin that has no package, and return it. Registering its name again replaces it.

        Graphs cache its results only if it has a ``version``, which you change whenever they would.
        ``plugin`` is a class, a ``Vocabulary``, the path of a rule file or a graph, or an object with hooks.

        >>> @sfumato.register
        ... class BrightSpots(sfumato.Detector):  # called "bright-spots", unless name= says otherwise
        ...     def detect(self, image):
        ...         return image > 0.9
        """
        self.library.add(plugin, distribution, version, name)
        self._recent.cache_clear()
        self._by_name.clear()
        return plugin

    def create(self, kind: str, name: str, parameters: Mapping[str, Any] | None = None) -> Any:
        """The plugin called ``name``, configured with checked parameters."""
        entry = self.registry.find(name, kind)
        return self.configure(entry.load(), {**entry.plugin.defaults, **(parameters or {})}, name)

    def name_for(self, role: Role) -> str:
        """The name of the plugin that fills a role, such as "default detector"."""
        return self.registry.filling(role).plugin.name

    def create_for(self, role: Role, parameters: Mapping[str, Any] | None = None) -> Any:
        """The plugin that fills a role, configured with checked parameters."""
        entry = self.registry.filling(role)
        return self.create(entry.kind, entry.plugin.name, parameters)

    def untrained(self, name: str, parameters: Mapping[str, Any] | None = None) -> Any:
        """A trainable detector that has learned nothing, not even from the file that comes with it."""
        return self.create("detector", name, {**(parameters or {}), "weights": UNTRAINED})

    def configure(self, plugin: type[C], parameters: Mapping[str, Any], name: str) -> C:
        """An instance of a plugin class that belongs to this engine; ``name`` is for error messages."""
        try:
            component = plugin.configure(parameters)
            component.__dict__["engine"] = self
            component.prepare()
        except UsageError as error:
            raise UsageError(f"{name}: {error}") from None
        return component

    @property
    def vocabulary(self) -> "Vocabulary":
        """The words of every installed vocabulary that loads."""
        return self.library.vocabulary

    def fuzzy_system(self, source: str | os.PathLike[str]) -> "FuzzySystem":
        """The installed rule base of that name, or the system in that file or in those lines of YAML."""
        return self.library.fuzzy_system(source)

    def names_a_file(self, name: str) -> bool:
        return self.library.names_a_file(name)

    def detector(
        self, detector: "DetectorLike | FuzzySystem | None" = None, /, **parameters: Any
    ) -> Detector:
        """A configured detector from a plugin name, a rule or trained file, a fuzzy system or a detector."""
        if detector is None:
            detector = self.name_for("default detector")
        if not parameters and type(detector) is str and (known := self._by_name.get(detector)):
            return known
        if isinstance(detector, str | os.PathLike):
            name = os.fspath(detector)
            if self.registry.kinds_of(name) == ["fuzzy-system"] and self.registry.find(name).is_file:
                name = str(self.registry.find(name).load())
            made: Detector = self._shared("detector", name, parameters)
            if not parameters and name == detector and name in self.registry:
                self._by_name[name] = made
            return made
        if isinstance(detector, Detector):
            return detector.changed(**parameters) if parameters else detector
        from sfumato.fuzzy.system import FuzzySystem

        if not isinstance(detector, FuzzySystem):
            raise UsageError(
                f"expected a detector, its name, a rule file or a fuzzy system, not {detector!r}"
            )
        return self.detector(self.name_for("detector of rule files"), rules=detector.text, **parameters)

    def _shared(self, kind: str, name: str, parameters: dict[str, Any]) -> Any:
        """A recent instance serves again, unless a file that it was made from has been edited."""
        try:
            hash(values := tuple(parameters.values()))
        except TypeError:
            return self._make(kind, name, None, **parameters)
        files = tuple(map(_state_of_file, values if name in self.registry else (name, *values)))
        return self._recent(kind, name, files, **parameters)

    def _make(self, kind: str, name: str, _files: object, /, **parameters: Any) -> Any:
        if kind == "detector" and "\n" in name:
            name, parameters = self.name_for("detector of rule files"), {"rules": name} | parameters
        elif kind == "detector" and self.names_a_file(name):
            name, stored = self._plugin_for_file(name)
            parameters = stored | parameters
        return self.create(kind, name, parameters)

    def _plugin_for_file(self, path: str) -> tuple[str, dict[str, Any]]:
        """The detector that runs a file, and the parameters that hand it the file."""
        if is_trained_file(Path(path)):
            return read_trained(Path(path)).header.detector, {"weights": path}
        if Path(path).suffix.lower() == ".onnx":
            return self.name_for("detector of ONNX files"), {"path": path}
        return self.name_for("detector of rule files"), {"rules": path}

    def detect(
        self,
        image: Any,
        detector: "DetectorLike | FuzzySystem | None" = None,
        *,
        dtype: DTypeLike | None = None,
        out: NDArray[Any] | None = None,
        threads: int | None = None,
        value_range: ValueRange | None = None,
        **parameters: Any,
    ) -> NDArray[Any]:
        """The ``[H, W]`` edge map of an array or PIL image: float32 in 0..1, or uint8 in 0..255.

        A batch ``[N, H, W, C]`` gives ``[N, H, W]``: the maps that its images get one by one.
        ``threads`` defaults to every core on large images, and never changes the result.
        ``value_range`` is the (black, white) of an array whose type does not tell.

        ``detector`` is a name, a rule or trained file, a fuzzy system or a detector, and by default
        fuzzy-graded. Other keywords are its parameters. ``out`` is an array to fill.

        >>> step = np.array([[0, 0, 255, 255]], np.uint8)
        >>> sfumato.detect(step, "sobel", dtype=np.uint8)
        array([[  0, 228, 228,   0]], dtype=uint8)
        """
        configured = self.detector(detector, **parameters)
        if getattr(image, "ndim", None) == 4:
            pixels = _checked_batch(image)
            edges = _edge_buffer(pixels, pixels.shape[:3], dtype, out)
            _fill_batch(configured, pixels, value_range, edges, threads)
        else:
            try:
                pixels = _image_for(configured, image, value_range, threads)
                edges = _edge_buffer(pixels, pixels.shape[:2], dtype, out)
                configured.fill_map(pixels, edges, thread_count(threads, edges.size))
            except InputError as error:
                if type(image) is np.ndarray and image.ndim == 3 and image.shape[2] > 4:
                    raise InputError(f"{error}.\nFor a batch of grey images, give batch[..., None]") from None
                raise
        if out is None:
            return edges if type(pixels) is np.ndarray else with_pixel_size(edges, pixel_size_of(pixels))
        if out is not edges:
            out[...] = edges
        return out

    def apply(
        self,
        image: Any,
        step: "str | os.PathLike[str] | FuzzySystem",
        *others: Any,
        threads: int | None = None,
        value_range: ValueRange | None = None,
        **parameters: Any,
    ) -> Any:
        """The image that a step makes, or a dict if it names them. ``others`` are its further images.

        ``step`` is a name, a rule file or a fuzzy system.
        Other keywords are the step's parameters, but for ``threads`` and ``value_range``: see ``detect``.

        >>> sfumato.apply(np.array([[10, 200]], np.uint8), "threshold")
        array([[  0, 255]], dtype=uint8)
        """
        step = os.fspath(step) if isinstance(step, str | os.PathLike) else step.text
        if self.library.names_rules(step):
            in_order = {"inputs": ("",) * (len(others) + 1)} if others else {}
            step, parameters = (
                self.name_for("driver of rule bases on images"),
                in_order | {"rules": step, **parameters},
            )
        # A path may name a folder, and nothing tells whether its files have changed.
        reads = parameters and path_roles(self.registry.find(step, "step").load())
        component = self.create("step", step, parameters) if reads else self._shared("step", step, parameters)
        if not isinstance(component, ImageStep):
            raise UsageError(f"the step {step!r} does not turn one image into another")
        from sfumato.contracts.applying import apply_step

        images = [as_image(one, value_range) for one in (image, *others)]
        if len(images) < sum(port.required for port in signature_of(type(component)).ports):
            raise UsageError(f"the step {step!r} needs more images; give them after its name")
        results = apply_step(component, images, threads=thread_count(threads, math.prod(images[0].shape[:2])))
        for output, result in results.items():
            results[output] = as_image(result.copy() if np.may_share_memory(result, images[0]) else result)
        return results.get("", results)


def _state_of_file(value: object) -> Hashable:
    """What changes with the file that a parameter names, if it names one."""
    if isinstance(value, str | os.PathLike):
        path = formats.split_block(os.fspath(value))[0]
        with suppress(OSError, ValueError):
            version = *_, size, written, changed = version_of(path)
            if time.time_ns() - max(written, changed) > _COARSEST_CLOCK_NS or not Path(path).is_file():
                return version
            with Path(path).open("rb") as file:  # A second edit may fall in the same tick.
                return version, hash(file.read(min(size, formats.MAX_BYTES)))
    return None


def _image_for(detector: Detector, source: Any, value_range: ValueRange | None, threads: int | None) -> Image:
    """8-bit colours become grey once, unless it saves memory or time to let each thread's passes do that."""
    plain = type(source) is np.ndarray and source.ndim == 3 and value_range is None
    if plain and source.size and detector.reads_only_grey and has_packed_colours(source):
        count = source.size // 3
        if not source.flags.c_contiguous or (count <= _MOST_MADE_GREY and thread_count(threads, count) == 1):
            return to_grey(source)
    return as_image(source, value_range)


def _checked_batch(source: Any) -> NDArray[Any]:
    batch = source if np.ma.isMaskedArray(source) else np.asarray(source)
    if batch.shape[3] > 4 or (batch.shape[1] in (1, 3) and batch.shape[3] not in (1, 3)):
        raise InputError(
            f"a batch has shape [N, H, W, C] with up to 4 channels, not {batch.shape}; if its channels come "
            "before its rows, use np.moveaxis(batch, 1, -1)"
        )
    return batch


def _fill_batch(
    detector: Detector,
    batch: NDArray[Any],
    value_range: ValueRange | None,
    edges: NDArray[Any],
    threads: int | None,
) -> None:
    """Threads share out the images or, if those are few and large, the rows of each."""
    count = thread_count(threads, edges.size)
    within = thread_count(threads, math.prod(edges.shape[1:])) if len(batch) < count else 1

    def fill(first: int, last: int) -> None:
        for image, out in zip(batch[first:last], edges[first:last], strict=True):
            detector.fill_map(_image_for(detector, image, value_range, within), out, within)

    in_bands(fill, 0, len(batch), count if within == 1 else 1)


def _edge_buffer(
    image: Image, shape: tuple[int, ...], dtype: DTypeLike | None, out: NDArray[Any] | None
) -> NDArray[Any]:
    """``out`` itself if a detector can write straight into it, or else a new array."""
    if out is not None and not (isinstance(out, np.ndarray) and out.shape == shape and out.flags.writeable):
        raise UsageError(f"out must be a writable array of shape {shape}")
    try:
        wanted = np.dtype(dtype) if dtype is not None else _FLOAT32 if out is None else out.dtype
    except TypeError:
        wanted = np.dtype(object)
    if wanted not in _EDGE_TYPES:
        raise UsageError(f"an edge map is float32 or uint8, not {wanted if dtype is None else dtype}")
    if out is None:
        return np.empty(shape, wanted)
    if out.dtype != wanted:
        raise UsageError(f"out is {out.dtype}, but dtype is {wanted}")
    return out if out.flags.carray and not np.may_share_memory(out, image) else np.empty(shape, wanted)


@cache
def default_engine() -> Engine:
    """The engine that the module-level functions use.

    >>> default_engine().detector("sobel").halo
    1
    """
    return Engine(default_library())


detect = default_engine().detect
apply = default_engine().apply
register = default_engine().register
