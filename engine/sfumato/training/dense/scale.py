"""Showing a network its images at a fraction of their size, and enlarging its answers. Nothing shifts."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sfumato.contracts.dense_model import DenseModel
from sfumato.contracts.task import DenseTask
from sfumato.datasets.masks import interior
from sfumato.runtime.graph import OnnxGraph
from sfumato.runtime.sessions import open_session
from sfumato.training.backend import load_tensorflow

# Shrunk, the narrowest class keeps this mean width, and a typical image this shorter side.
_LEAST_WIDTH, _LEAST_SIDE = 8, 128
# A tile's halo grows with the factor, and each of its pixels holds a probability for every class.
_MOST_CLASSES_BY_FACTOR = {4: 4, 2: 12}


def suited(model: DenseModel, task: DenseTask, images: Sequence[NDArray[np.uint8]]) -> DenseModel:
    """With its scale decided. For targets that are classes, crops are also no larger than the images."""
    if task.blends:
        return model.changed(shrink=model.shrink or 1)
    shrink, shapes = model.shrink, np.array([planes.shape[:2] for planes in images])
    if shrink is None:
        room = min(narrowest_width(images) / _LEAST_WIDTH, float(np.median(shapes.min(axis=1))) / _LEAST_SIDE)
        factors = (f for f, most in _MOST_CLASSES_BY_FACTOR.items() if f <= room and task.outputs <= most)
        shrink = next(factors, 1)
    enough = -(-int(shapes.max()) // (shrink * model.stride)) * model.stride
    return model.changed(shrink=shrink, size=min(model.size, enough))


def narrowest_width(images: Sequence[NDArray[np.uint8]]) -> float:
    """The least of the classes' mean widths, each of which is twice its area over the length of its rim."""
    areas, rims = np.zeros((2, 256))
    for planes in images:
        target = np.ascontiguousarray(planes[..., -1])
        areas += np.bincount(target.ravel(), minlength=256)
        rims += np.bincount(target[~interior(target)], minlength=256)
    return float(np.min(2 * areas[1:] / np.maximum(rims[1:], 1), initial=np.inf, where=areas[1:] > 0))


def shrunk(batch: NDArray[np.float32], factor: int) -> NDArray[np.float32]:
    """The mean of each block of ``[N, H, W, channels]``. The last blocks are filled by repeating the rim."""
    if factor == 1:
        return batch
    batch = np.pad(batch, [(0, 0), *((0, -side % factor) for side in batch.shape[1:3]), (0, 0)], "edge")
    blocks = (batch[:, down::factor, across::factor] for down, across in np.ndindex(factor, factor))
    return np.asarray(sum(blocks, np.float32(0)) / factor**2, np.float32)


def shrunk_planes(planes: NDArray[Any], factor: int) -> NDArray[Any]:
    """Inputs are averaged, but a target is that of one pixel in the middle of its block."""
    inputs = np.rint(shrunk(planes[np.newaxis, ..., :-1], factor)[0]).astype(planes.dtype)
    rows, columns = np.indices(inputs.shape[:2], sparse=True)
    # A block with an even side has four middle pixels. Taking them in turns favours no direction.
    down = np.minimum(rows * factor + (factor - columns % 2) // 2, planes.shape[0] - 1)
    across = np.minimum(columns * factor + (factor - rows % 2) // 2, planes.shape[1] - 1)
    return np.dstack([inputs, planes[down, across, -1]])


def shrunk_onnx(graph: OnnxGraph, planes: str, channels: int, factor: int) -> str:
    """``shrunk``, for ``[N, channels, H, W]``."""
    if factor == 1:
        return planes
    beyond = graph.op("Mod", graph.op("Neg", graph.op("Shape", planes, start=2)), np.int64(factor))
    planes = graph.op("Pad", planes, graph.op("Concat", [0] * 6, beyond, axis=0), mode="edge")
    # ONNX Runtime convolves twice as fast as it pools.
    means = np.full((channels, 1, factor, factor), factor**-2, np.float32)
    return graph.op("Conv", planes, means, group=channels, strides=[factor] * 2)


def enlarged(maps: NDArray[np.float32], factor: int, sides: tuple[int, ...]) -> NDArray[np.float32]:
    """``[N, H, W]`` or ``[N, H, W, classes]``, interpolated and cut to ``sides``."""
    if factor == 1:
        return maps
    tf, _ = load_tensorflow()
    large = tf.image.resize(maps.reshape(*maps.shape[:3], -1), np.multiply(maps.shape[1:3], factor)).numpy()
    return np.asarray(large[:, : sides[0], : sides[1]]).reshape(len(maps), *sides, *maps.shape[3:])


def enlarged_onnx(graph: OnnxGraph, maps: str, has_channels: bool, factor: int, like: str) -> str:
    if factor == 1:
        return maps
    planes = (
        graph.op("Transpose", maps, perm=[0, 3, 1, 2]) if has_channels else graph.op("Unsqueeze", maps, [1])
    )
    large = graph.op("Resize", planes, "", np.array([1, 1, factor, factor], np.float32), mode="linear")
    cut = graph.op("Slice", large, [0, 0], graph.op("Shape", like, start=1, end=3), [2, 3])
    return graph.op("Transpose", cut, perm=[0, 2, 3, 1]) if has_channels else graph.op("Squeeze", cut, [1])


def fix_enlargements(model: Any, channels: int, stride: int) -> None:
    """Where a Resize always enlarges by one factor, say so. ONNX Runtime then keeps its fast layout."""
    import onnx

    graph = model.graph
    resizes = [node for node in graph.node if node.op_type == "Resize"]
    if not resizes or any(part.HasField("g") for node in graph.node for part in node.attribute):
        return
    # The probe compares sizes, as an untrained network may give only zeros.
    probed = onnx.ModelProto.FromString(model.SerializeToString())
    del probed.graph.output[:]
    ends = [name for node in resizes for name in (node.input[0], node.output[0])]
    probed.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, ends))
    with suppress(Exception):  # the export's own check names what does not run
        session, factors = open_session(probed.SerializeToString()), []
        for rows, columns in (2, 3), (5, 4):
            image = np.zeros((1, rows * stride, columns * stride, channels), np.float32)
            shapes = np.array([part.shape for part in session.run(None, {graph.input[0].name: image})])
            factors.append((shapes[1::2] / shapes[::2]).astype(np.float32))
        for node, first, second in zip(resizes, factors[0], factors[1], strict=True):
            if np.array_equal(first, second) and not np.any(first % 1):
                graph.initializer.append(onnx.numpy_helper.from_array(first, f"{node.output[0]}/factors"))
                node.input[:] = [node.input[0], "", graph.initializer[-1].name]
        _drop_unused(graph)


def _drop_unused(graph: Any) -> None:
    """ONNX Runtime would run such nodes, and warn of such constants."""
    needed = {output.name for output in graph.output}
    for place in reversed(range(len(graph.node))):
        if needed.isdisjoint(graph.node[place].output):
            del graph.node[place]
        else:
            needed.update(graph.node[place].input)
    for place in reversed(range(len(graph.initializer))):
        if graph.initializer[place].name not in needed:
            del graph.initializer[place]
