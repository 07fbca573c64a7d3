"""Checks of models. Nothing is trained."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sfumato.contracts.dense_model import DenseModel
from sfumato.contracts.task import DenseTask, Task
from sfumato.errors import InputError
from sfumato.images.convert import to_float
from sfumato.kit.checks.check import CannotRun, Subject, check, demand, sample
from sfumato.kit.checks.tiling import side_for, tiles
from sfumato.runtime.verified import image_graph, probes, verify
from sfumato.training.backend import load_tensorflow, traced
from sfumato.training.dense.network import DenseNetwork
from sfumato.training.network import Network
from sfumato.training.train import task_of


class _Maps(DenseTask):
    """Stands in for a dense model's task, so that nothing but the plugin's own layers touches the image."""

    blends = True

    def finish(self, logits: Any) -> Any:
        return load_tensorflow()[0].sigmoid(logits)


class _Classes(Task):
    softmax = True


def _build(subject: Subject, other_input: bool = False) -> Any:
    """On RGB, or else on what a detector makes of it: one channel, or for a dense model a fourth."""
    model = subject.create()
    try:
        model.fetch()
    except InputError as error:
        raise CannotRun(" ".join(str(error).split())) from None
    task = subject.engine.registry.find(task_of(subject.engine, type(model)), "task").load()
    facts = {"labels": list("abcd"[: 3 + other_input]) if task.softmax else []}
    if isinstance(model, DenseModel):
        return DenseNetwork(model, _Maps().knowing(facts), 3 + other_input, seed=0)
    return Network(
        model, _Classes().knowing(facts), (model.size, model.size, 1 if other_input else 3), seed=0
    )


def _batch(subject: Subject) -> NDArray[np.uint8]:
    model = subject.create()
    side = 4 * model.stride if isinstance(model, DenseModel) else model.size
    return np.stack([sample(side, side, seed) for seed in range(2)])


@check("Build from input_shape, and end in one logit for each of classes; H and W may be None.", basic=True)
def builds(subject: Subject) -> None:
    """It builds for colour and for edge maps, with an output for each class"""
    subject.built = _build(subject)
    _build(subject, other_input=True)


@check("Make every layer anew inside build, and leave the seeding to the engine.")
def determinism(subject: Subject) -> None:
    """Building it again with the same seed gives the same, separate weights"""
    first, second = subject.built.keras.weights, _build(subject).keras.weights
    demand(not {*map(id, first)} & {*map(id, second)}, "two builds share their weights")
    same = len(first) == len(second) and all(map(np.array_equal, first, second))
    demand(same, "two builds differ in their layers or first weights")


@check("End in a layer with no activation, since the engine adds it, and use differentiable Keras layers.")
def logits(subject: Subject) -> None:
    """It gives finite logits, through which its weights can learn"""
    tf, keras = load_tensorflow()
    network, batch = subject.built.keras, to_float(_batch(subject))
    last = network
    while getattr(last, "layers", None):
        last = last.layers[-1]
    activation = getattr(getattr(last, "activation", None), "__name__", "")
    squashed = activation in ("softmax", "sigmoid") or isinstance(last, keras.layers.Softmax)
    demand(not squashed, "its last layer gives probabilities")
    demand(network.trainable_weights, "it has no weight to train")

    def step(images: Any) -> Any:
        with tf.GradientTape() as tape:
            values = network(images, training=False)
        gradients = tape.gradient(values, network.trainable_weights)
        demand(all(gradient is not None for gradient in gradients), "no gradient reaches some of its weights")
        return values

    values = traced(step, tf.TensorSpec(batch.shape))(batch)
    demand(np.isfinite(values).all(), "it gives NaN or infinity")


@check("Use layers that tf2onnx converts; for gelu, write keras.ops.gelu(x, approximate=True).")
def export(subject: Subject) -> None:
    """Its ONNX form gives the same result"""
    graph, rgb = image_graph()
    network, batch = subject.built, _batch(subject)
    scaled = graph.op("Div", graph.cast(rgb, np.float32), np.float32(255))
    if isinstance(network, DenseNetwork):
        graph.output("result", network.to_onnx(graph, scaled), np.float32, None)
        verify(graph, lambda images: network.maps(to_float(images)), probes(list(batch))[:-1], subject.name)
    else:
        graph.output("result", graph.embed(network.to_onnx(), scaled), np.float32, None)
        verify(graph, network.outputs, [batch, batch[:1]], subject.name)


@check("Make halo half the receptive field, or None; stride is the coarsest step between features.")
def tiling(subject: Subject) -> None:
    """Tiles with its halo give the same result as the whole image"""
    network = subject.built
    halo, stride = network.model.halo, network.model.stride
    side = side_for(halo, stride)
    image = to_float(sample(side, side))[np.newaxis]
    whole = network.maps(image)[0]
    for part in tiles(side, halo, stride):
        found = network.maps(image[:, *part.with_halo])[0][part.core_in_tile]
        # Before training, the whole map may lie in a narrow range.
        difference = np.abs(found - whole[part.core]).max()
        fault = f"in tiles with a halo of {halo}, the result differs by up to {difference:.2g}"
        demand(difference <= 1e-6 + 1e-3 * np.ptp(whole), fault)


CHECKS = [builds, determinism, logits, export]
