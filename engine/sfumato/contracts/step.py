"""The step contracts: any node of a graph that is not a detector, model or optimizer.

A step's inputs are the positional arguments of its method. Its method may also ask, by naming them as
keyword-only arguments, for the extras that its docstring lists. Per-image methods are called from several
threads at once. Results are cached, so they must depend only on inputs, parameters and code.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, BinaryIO, ClassVar, cast

import msgspec
import numpy as np

from sfumato.contracts.component import Component, about
from sfumato.contracts.tileable import Tileable
from sfumato.errors import PluginError, UsageError
from sfumato.images.arrays import Image

if TYPE_CHECKING:
    from sfumato.images.finding import ImageFile
    from sfumato.images.source_file import SourceFile
    from sfumato.runtime.graph import OnnxGraph, OnnxImage
    from sfumato.tables import Row, Table

InputPath = Annotated[str, msgspec.Meta(extra={"path": "input"})]
"""A file or folder that a step reads. It is made absolute, and its content is part of the cache key."""
OutputPath = Annotated[str, msgspec.Meta(extra={"path": "output"})]
"""Where the user wants a step's output. It is made absolute."""


class Step(Component):
    """The base of every step. One that works on a whole data set implements ``run``.

    >>> class Count(Step):
    ...     def run(self, images: sfumato.Images) -> sfumato.Table:
    ...         return sfumato.Table([{"images": len(images)}])
    >>> graph = sfumato.Graph()
    >>> count = graph.add("count", Count, graph.add("images", "read-images", path="photos"))
    >>> graph.run().table(count)["images"]
    [12]
    """

    plugin_kind: ClassVar[str] = "step"

    exclusive: ClassVar[bool] = False
    """Whether it uses every core itself, as training does. Two such steps never share a machine."""
    resumes: ClassVar[bool] = False
    """Whether its ``folder`` is to hold what an interrupted attempt left there, such as a checkpoint."""
    collects: ClassVar[bool] = False
    """Whether it takes a sweep's tables as one table, without the graph saying ``collect``."""
    always_runs: ClassVar[bool] = False
    """Whether its result is never taken from the cache, since it reads more than its parameters name."""
    keeps_names: ClassVar[bool] = False
    """Whether it gives an image for each of its first input's, so that outputs can be checked beforehand."""
    provides: ClassVar[tuple[str, ...]] = ()
    """The files and values of its ``Result`` that other steps can use, as ``${step.name}``."""

    @staticmethod
    def of(function: Callable[..., Any]) -> "type[Step]":
        """The step that an annotated function is. Graphs and ``register`` take the function itself.

        >>> def halve(image: sfumato.Image, by: int = 2) -> sfumato.Image:
        ...     return image // by
        >>> Step.of(halve)(by=4).parameters
        {'by': 4}
        """
        from sfumato.contracts.functions import step_of

        return step_of(function)

    def run(self, *inputs: Any, **extras: Any) -> Any:
        """Annotate each input as ``Images``, ``Table`` or ``Result``, and the result as one of those.

        Extras: ``folder``, an empty folder for the result's files; ``outputs``, the paths that the graph
        writes to; ``threads``; ``cache``, the run's cache folder, for graphs of the step's own. If the step
        has an ``OutputPath`` parameter, the result's first file is copied there.
        """
        raise PluginError(f"{type(self).__name__} must define run(self, ...)")


class ImageStep(Step, Tileable):
    """A step from one image, or several that belong together, to another. Implement ``apply``.

    >>> @sfumato.register
    ... class Mirror(ImageStep):
    ...     def apply(self, image):
    ...         return image[:, ::-1]
    >>> sfumato.apply(np.array([[1, 2, 3]], np.uint8), "mirror")
    array([[3, 2, 1]], dtype=uint8)
    """

    @property
    def outputs(self) -> tuple[str, ...] | None:
        """The names of its images, if ``apply`` gives them in a mapping; None if only that can tell them.

        A graph takes one as ``step.name``. A lone one needs no name.
        """
        return ()

    def apply(self, *images: Any, **extras: Any) -> Image | Mapping[str, Image]:
        """The new image. Must leave its inputs unchanged; a filter keeps their dtype and shape.

        Extras: ``threads``, how many it may use; ``name``, the image's path below its folder;
        ``statistics``, those of the whole first image, from ``measure``; ``missing_pixels``, that image's
        mask of them, or None.
        """
        raise PluginError(f"{type(self).__name__} must define apply(self, image)")

    def apply_in_bands(self, *images: Any, **extras: Any) -> Iterable[Image] | None:
        """For a step with no fixed halo: the result for large images, which come as ``images.Banded``.

        It gives bands of rows from the top, which equal what ``apply`` would give; or None to be run whole.
        It may ask for the extra ``threads``.
        """
        return None

    def window(self, width: int, height: int) -> tuple[int, int, int, int, int, int] | None:
        """The left, top, width and height of what its result shows of such an image, and the result's size.

        A step that crops or resizes overrides this, so that a TIFF's scale and position can follow. One that
        moves pixels otherwise, as a flip does, returns None, and also moves the mask of missing pixels.
        """
        return 0, 0, width, height, width, height

    def to_onnx(self, graph: "OnnxGraph", image: "OnnxImage") -> "OnnxImage | None":
        """Add the nodes that do what ``apply`` does, rounding included; None if there is no ONNX form."""
        return None


def outputs_of(plugin: Component) -> tuple[str, ...] | None:
    """A parameter that is called ``outputs`` hides the property, and names none."""
    if not isinstance(plugin, ImageStep) or "outputs" in cast(Any, plugin).__struct_fields__:
        return ()
    return plugin.outputs


def chosen_output(step: str, name: str, outputs: Sequence[str] | None) -> str:
    """The output that ``step.name`` means, or plain ``step`` if the name is empty."""
    if outputs is None or name in outputs or not (name or outputs):
        return name
    if not outputs:
        raise UsageError(f"the step {step} has no named outputs; take it as {step}, without .{name}")
    if not name and len(outputs) == 1:
        return outputs[0]
    cause = f"has no output {name!r}" if name else "has several outputs"
    raise UsageError(f"the step {step} {cause}; take one of: {', '.join(f'{step}.{o}' for o in outputs)}")


class RowStep(Step):
    """A step that makes a row of a table for each image, such as a metric, or many. Implement ``row``.

    >>> class Width(RowStep):
    ...     def row(self, image):
    ...         return {"width": image.shape[1]}
    >>> graph = sfumato.Graph()
    >>> widths = graph.add("widths", Width, graph.add("images", "read-images", path="photo.jpg"))
    >>> graph.run().table(widths)["width"]
    [128]
    """

    def row(self, *images: Any, **extras: Any) -> "Row | list[Row] | Table":
        """The values by column, as JSON or NumPy types; for any number of rows, a list or a ``Table``.

        Extras: ``threads`` and ``name``.
        """
        raise PluginError(f"{type(self).__name__} must define row(self, image)")

    def row_batch(self, images: list[Image], threads: int) -> "Sequence[Row | list[Row] | Table]":
        """Optionally, ``row`` of each of several images, for a step of one input that gains by batches.

        If it raises, the images are tried one at a time.
        """
        raise NotImplementedError

    def row_in_bands(self, *images: Any) -> "Row | list[Row] | Table | None":
        """The same for large images, which come as ``images.Banded``; or None to be given them whole."""
        return None


class Writer(Step):
    """A step that makes one file for each image. The engine names the files and puts them in place.

    >>> class Arrays(Writer):
    ...     suffix = ".npy"
    ...     def write(self, file, image):
    ...         np.save(file, image)
    >>> graph = sfumato.Graph()
    >>> save = graph.add("save", Arrays, graph.add("images", "read-images", path="photo.jpg"), path="arrays")
    >>> graph.run().ok, np.load("arrays/photo.npy").shape
    (True, (128, 128, 3))
    """

    path: Annotated[OutputPath, about("A folder or, for one image, a file.")]

    @property
    def suffix(self) -> str:
        """How the files' names end, such as ".png"."""
        raise PluginError(f"{type(self).__name__} must define the property suffix")

    def image_suffix(self, extension: str | None = None, dtype: str = "uint8") -> str:
        """A ``suffix`` for ``encode_image``: that of ``path`` if it names a file, or else ``extension``.

        The default is PNG, or TIFF for float32. A format that cannot hold ``dtype`` is a ``UsageError``.
        """
        from sfumato.images.writing import output_suffix

        return output_suffix(Path(self.path), extension, dtype)

    @property
    def eight_bit(self) -> bool:
        """Whether it keeps only 8 bits of an edge map, so that a detector may hand it uint8."""
        return False

    @property
    def joins_pages(self) -> bool:
        """Whether the pages or frames of one file go into one file again, through ``write_pages``."""
        return False

    def with_more_room(self) -> "Writer | None":
        """The writer of an image whose channels, numbers or labels this one's format cannot hold."""
        return None

    def write_pages(
        self,
        source: "SourceFile | None",
        file: BinaryIO,
        pages: "Sequence[ImageFile]",
        images: Iterable[Image],
    ) -> None:
        """Write the images of these pages. Each is computed as it is asked for."""
        raise PluginError(f"{type(self).__name__} joins pages, so it must define write_pages")

    def write_from(
        self, source: "SourceFile | None", file: BinaryIO, bands: Iterable[Image], height: int
    ) -> None:
        """What the engine calls. Override this to carry something over from the image's own file."""
        rest = iter(bands)
        first = next(rest)
        if len(first) == height:
            self.write(file, first)
        else:
            self.write_bands(file, chain([first], rest), height)

    def write(self, file: BinaryIO, image: Image) -> None:
        raise PluginError(f"{type(self).__name__} must define write(self, file, image)")

    def write_bands(self, file: BinaryIO, bands: Iterable[Image], height: int) -> None:
        """Write a large image that arrives as bands of rows. Override this to avoid holding it whole."""
        self.write(file, np.concatenate(list(bands)))
