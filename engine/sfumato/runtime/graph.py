"""A small builder for ONNX graphs, on which plugins write their ONNX form."""

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from sfumato.extras import require
from sfumato.images.convert import GREY_WEIGHTS

if TYPE_CHECKING:
    import onnx

# The first opset with an antialiased Resize. onnx's own defaults are too new for ONNX Runtime.
OPSET = 18
IR_VERSION = 8

Shape = Sequence[int | str | None] | None


class OnnxGraph:
    """Tensors are known by name. Each method adds nodes and returns the name of the result.

    >>> graph = OnnxGraph()
    >>> doubled = graph.op("Mul", graph.input("x", np.float32, ["N"]), np.float32(2))
    >>> graph.output("y", doubled, np.float32, ["N"])
    >>> [output.name for output in graph.to_model("double").graph.output]
    ['y']
    """

    def __init__(self, parent: "OnnxGraph | None" = None) -> None:
        """``parent`` is given for the body of a Loop, Scan or If, which can use the parent's tensors."""
        self._onnx = require("onnx", "cpu", "Exporting to ONNX")
        self._numbers: itertools.count[int] = parent._numbers if parent else itertools.count()
        self._constants: dict[tuple[str, tuple[int, ...], bytes], str] = {}
        self.nodes: list[onnx.NodeProto] = []
        self.initializers: list[onnx.TensorProto] = []
        self.inputs: list[onnx.ValueInfoProto] = []
        self.outputs: list[onnx.ValueInfoProto] = []
        self.described: list[onnx.ValueInfoProto] = []
        """Inner tensors whose type and shape the file states."""
        self.large: dict[str, NDArray[Any]] = {}
        """Weights that are inputs until the file is written, since every step would copy a constant."""

    @classmethod
    def of(cls, model: "onnx.ModelProto") -> "OnnxGraph":
        """The graph of a model of this opset, with every name as it is."""
        graph, given = cls(), model.graph
        graph.nodes, graph.initializers = list(given.node), list(given.initializer)
        graph.inputs, graph.outputs = list(given.input), list(given.output)
        return graph

    def new_name(self, hint: str) -> str:
        return f"sfumato/{hint}_{next(self._numbers)}"

    def input(self, name: str, dtype: DTypeLike, shape: Shape) -> str:
        self.inputs.append(self._onnx.helper.make_tensor_value_info(name, self._type(dtype), shape))
        return name

    def output(self, name: str, tensor: str, dtype: DTypeLike, shape: Shape) -> None:
        self.nodes.append(self._onnx.helper.make_node("Identity", [tensor], [name]))
        self.outputs.append(self._onnx.helper.make_tensor_value_info(name, self._type(dtype), shape))

    def constant(self, value: ArrayLike) -> str:
        array = np.asarray(value)
        key = (array.dtype.str, array.shape, array.tobytes())
        if key not in self._constants:
            self._constants[key] = self.new_name("constant")
            self.initializers.append(self._onnx.numpy_helper.from_array(array, self._constants[key]))
        return self._constants[key]

    def named_constant(self, name: str, value: ArrayLike) -> str:
        self.initializers.append(self._onnx.numpy_helper.from_array(np.asarray(value), name))
        return name

    def op(self, operator: str, *inputs: str | ArrayLike, **attributes: Any) -> str:
        """One standard operator. An input that is not a name becomes a constant; "" skips an input."""
        return self.op_with_outputs(1, operator, *inputs, **attributes)[0]

    def op_with_outputs(
        self, count: int, operator: str, *inputs: str | ArrayLike, **attributes: Any
    ) -> list[str]:
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        results = [self.new_name(operator) for _ in range(count)]
        self.nodes.append(self._onnx.helper.make_node(operator, names, results, results[0], **attributes))
        return results

    def cast(self, tensor: str, dtype: DTypeLike) -> str:
        return self.op("Cast", tensor, to=self._type(dtype))

    def grey(self, rgb: str) -> str:
        """Pillow's ``L`` conversion of uint8 ``[N, H, W, 3]``: float32 ``[N, H, W]`` in 0..255."""
        # Every partial sum fits in 24 bits, so float32 is exact here.
        weights = np.array(GREY_WEIGHTS, np.float32) / 65536
        # ONNX Runtime is fifty times as fast with a column as with a vector.
        column = self.op("MatMul", self.cast(rgb, np.float32), weights[:, np.newaxis])
        weighted = self.op("Squeeze", column, np.array([3], np.int64))
        return self.op("Floor", self.op("Add", weighted, np.float32(0.5)))

    def embed(self, model: "onnx.ModelProto", tensor: str, large: Sequence[NDArray[Any]] = ()) -> str:
        """Run another model, of one output and of this opset, on ``tensor`` and on any ``large`` weights."""
        inner = self._onnx.compose.add_prefix_graph(model.graph, self.new_name("embedded") + "/")
        (source, *others), (result,) = inner.input, inner.output
        self.inputs += others
        self.large |= zip((other.name for other in others), large, strict=True)
        self.nodes += [self._onnx.helper.make_node("Identity", [tensor], [source.name]), *inner.node]
        self.initializers += inner.initializer
        return str(result.name)

    def to_graph(self, name: str) -> "onnx.GraphProto":
        graph: onnx.GraphProto = self._onnx.helper.make_graph(
            self.nodes, name, self.inputs, self.outputs, self.initializers, value_info=self.described
        )
        return graph

    def to_model(self, name: str) -> "onnx.ModelProto":
        opsets = [self._onnx.helper.make_opsetid("", OPSET)]
        model: onnx.ModelProto = self._onnx.helper.make_model(
            self.to_graph(name), opset_imports=opsets, ir_version=IR_VERSION, producer_name="sfumato"
        )
        return model

    def _type(self, dtype: DTypeLike) -> int:
        return int(self._onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


_CHANNEL_AXIS = np.array([3], np.int64)


class OnnxImage(NamedTuple):
    """An image inside an ONNX graph, as the ``to_onnx`` of an image step takes and gives it.

    >>> graph = OnnxGraph()
    >>> image = OnnxImage(graph.input("x", np.float32, ["N", "H", "W", 3]), channels=3, eight_bit=True)
    >>> image.grey(graph).channels
    1
    """

    tensor: str
    """float32 ``[N, H, W, channels]``."""
    channels: int
    eight_bit: bool
    """Whether it stands for uint8, and holds whole numbers in 0..255. If not, it is in 0..1."""

    @classmethod
    def of_plane(cls, graph: OnnxGraph, plane: str, eight_bit: bool) -> "OnnxImage":
        return cls(graph.op("Unsqueeze", plane, _CHANNEL_AXIS), 1, eight_bit)

    def grey(self, graph: OnnxGraph) -> "OnnxImage":
        return self if self.channels == 1 else self.of_plane(graph, graph.grey(self.rgb(graph)), True)

    def rgb(self, graph: OnnxGraph) -> str:
        """uint8 ``[N, H, W, 3]``, rounded as ``to_uint8`` does."""
        tensor = self.tensor
        if not self.eight_bit:
            tensor = graph.op(
                "Floor", graph.op("Add", graph.op("Mul", tensor, np.float32(255)), np.float32(0.5))
            )
        return graph.cast(
            tensor if self.channels == 3 else graph.op("Concat", *[tensor] * 3, axis=3), np.uint8
        )

    def unit(self, graph: OnnxGraph) -> str:
        """In 0..1, and ``[N, H, W]`` if it is grey."""
        tensor = graph.op("Div", self.tensor, np.float32(255)) if self.eight_bit else self.tensor
        return graph.op("Squeeze", tensor, _CHANNEL_AXIS) if self.channels == 1 else tensor


class Additions(OnnxGraph):
    """Nodes to go into a finished file. ``purpose`` keeps their names apart from those that it has."""

    def __init__(self, purpose: str) -> None:
        super().__init__()
        self._purpose = purpose

    def new_name(self, hint: str) -> str:
        return super().new_name(f"{self._purpose}/{hint}")
