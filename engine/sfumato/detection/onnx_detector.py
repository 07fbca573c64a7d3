"""A detector that is an ONNX file."""

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray

from sfumato.contracts.component import about
from sfumato.contracts.detector import Detector, Statistics
from sfumato.contracts.step import InputPath
from sfumato.datasets.seen import SeenPictures
from sfumato.errors import InputError, PluginError, UsageError
from sfumato.extras import require
from sfumato.images.arrays import Image
from sfumato.images.convert import to_uint8
from sfumato.images.levels import with_levels
from sfumato.runtime.format import FUZZY_SYSTEM, Description, to_rgb
from sfumato.runtime.sessions import open_session, run_session
from sfumato.runtime.tiles import Tiling, run_tiles

if TYPE_CHECKING:
    import onnx

    from sfumato.runtime.graph import OnnxGraph


class NetworkDetector(Detector):
    """Runs a file from ``sfumato train --task edges`` or ``sfumato export``. Implement ``file``.

    >>> class Shipped(NetworkDetector):
    ...     @property
    ...     def file(self):
    ...         return Path("my.onnx")
    >>> sfumato.detect(np.zeros((4, 6), np.uint8), Shipped()).shape
    (4, 6)
    """

    colour = True
    rounds_from_float = True

    @property
    def file(self) -> Path:
        raise PluginError(f"{type(self).__name__} must define the property file")

    def prepare(self) -> None:
        self._tiling  # noqa: B018

    @property
    def halo(self) -> int | None:
        return self._tiling.halo

    @property
    def alignment(self) -> int:
        return self._tiling.alignment

    @property
    def usual_levels(self) -> Sequence[int] | None:
        return self._provenance.get("levels")

    @property
    def seen(self) -> SeenPictures:
        return SeenPictures.from_provenance(self._provenance)

    def detect(self, image: NDArray[np.float32]) -> NDArray[Any]:
        return self.engine.detect(image, self)

    def detect_into(
        self, image: Image, out: NDArray[Any], threads: int = 1, statistics: Statistics | None = None
    ) -> None:
        session = self._session(threads)

        def run(tiles: Image) -> NDArray[Any]:
            return run_session(session, to_rgb(tiles[0])[np.newaxis])

        image = with_levels(image)
        for region, edges in run_tiles(run, image, self._tiling):
            out[region] = to_uint8(edges) if out.dtype == np.uint8 else edges

    def to_onnx(self, graph: "OnnxGraph", rgb: str) -> str:
        return graph.embed(self.onnx_model(), rgb)

    def onnx_model(self) -> "onnx.ModelProto":
        model: onnx.ModelProto = require("onnx", "cpu", "Exporting").load_from_string(self._content)
        return model

    @cached_property
    def _content(self) -> bytes:
        """Read once, so that every session runs the same weights even if the file is replaced."""
        if not self.file.is_file():
            raise InputError(f"{self.file}: no such model file")
        return self.file.read_bytes()

    @cached_property
    def _session(self) -> Callable[[int], Any]:
        """ONNX Runtime fixes the number of threads when a session opens."""
        content, device = self._content, self._device
        return lru_cache(2)(lambda threads: open_session(content, device, threads))

    @property
    def _device(self) -> str:
        return "cpu"

    @cached_property
    def _tiling(self) -> Tiling:
        return Tiling.of(self._provenance, self.file)

    @cached_property
    def _provenance(self) -> dict[str, Any]:
        sessions = self._session
        try:
            session = sessions(1)
        except InputError as error:
            raise InputError(f"{self.file}: {error}") from error
        description = Description.from_metadata(session.get_modelmeta().custom_metadata_map, self.file)
        if description.task == FUZZY_SYSTEM:
            raise UsageError(f"{self.file} holds rules that are not a detector; run it with ONNX Runtime")
        if [len(output.shape) for output in session.get_outputs()] != [3]:
            raise UsageError(f"{self.file} does not find edges; run it with 'sfumato predict'")
        if "input" in description.provenance:
            raise UsageError(f"{self.file} takes channels of its own; run it with 'sfumato predict'")
        return description.provenance


class OnnxDetector(NetworkDetector):
    """The edge detector in an ONNX file that Sfumato wrote.

    >>> sfumato.detect(np.zeros((4, 6), np.uint8), OnnxDetector(path="my.onnx")).shape
    (4, 6)
    """

    path: Annotated[InputPath, about("The .onnx file.")]
    device: Annotated[Literal["auto", "cpu", "cuda"], about("auto takes CUDA if it loads.")] = "cpu"

    @property
    def _device(self) -> str:
        return self.device

    @property
    def file(self) -> Path:
        return Path(self.path)
