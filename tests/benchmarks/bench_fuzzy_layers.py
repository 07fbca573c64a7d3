"""What fuzzy layers add to the template network's time, in training and in ONNX Runtime, on one thread."""

import os
import time
from unittest.mock import patch

os.environ.update(TF_NUM_INTRAOP_THREADS="1", TF_NUM_INTEROP_THREADS="1", OMP_NUM_THREADS="1")

import numpy as np

import sfumato
from benchmarks.measuring import print_table
from sfumato.runtime.format import INPUT
from sfumato.runtime.sessions import open_session
from sfumato.runtime.verified import image_graph
from sfumato.training.backend import gains_from_bfloat16, traced
from sfumato.training.dense.network import DenseNetwork
from surveyed import segmenting

CUT = "first 6 maps"
"""In place of each fuzzy layer: what the narrower network saves, which hides the layers' own cost."""
FORMS = [(fuzzy, "value") for fuzzy in ("none", "conv", "deconv", "both")]
FORMS += [("both", "entropy"), ("both", CUT)]
POLICIES = ["float32"] + ["mixed_bfloat16"] * gains_from_bfloat16()
BATCH, SIDES, ROUNDS = (2, 128, 128), (64, 512), 3
LEAST_SECONDS = 2
TASK = segmenting("background", "road")


def training_step(network, rng):
    """The forward and backward pass. The update, which fuzzy layers make cheaper, is left out."""
    tf, _ = sfumato.training.load_tensorflow()
    images, targets = rng.random((*BATCH, 3), np.float32), rng.integers(0, 2, BATCH).astype(np.float32)

    def gradients(batch):
        with tf.GradientTape() as tape:
            logits = tf.cast(network.keras(batch, training=True), tf.float32)
            loss = TASK.loss(network.model, targets, logits)
        return tape.gradient(loss, network.keras.trainable_variables)

    step = traced(gradients, tf.TensorSpec(images.shape))
    return lambda: step(images)


def predictions(network, rng):
    graph, rgb = image_graph()
    graph.output(
        "maps",
        network.to_onnx(graph, graph.op("Mul", graph.cast(rgb, np.float32), np.float32(1 / 255))),
        np.float32,
        None,
    )
    session = open_session(graph.to_model("template").SerializeToString(), threads=1)
    images = (rng.integers(0, 256, (1, side, side, 3), np.uint8) for side in SIDES)
    return [lambda image=image: session.run(None, {INPUT: image}) for image in images]


def least_cpu_seconds(calls):
    """They take turns, so that all meet the same noise. Quick calls get more turns."""
    rounds = []
    while len(rounds) < ROUNDS or np.sum(rounds) < LEAST_SECONDS:
        rounds.append([])
        for call in calls:
            start = time.process_time()
            call()
            rounds[-1].append(time.process_time() - start)
    return np.min(rounds, axis=0)


def networks_of(fuzzy, order):
    _, keras = sfumato.training.load_tensorflow()
    fusion = sfumato.layers.EntropyFusion

    def layer(_, name):
        return keras.layers.Lambda(lambda maps: maps[..., :6]) if order == CUT else fusion(order)

    model = sfumato.default_engine().create("model", "template", {"fuzzy": fuzzy})
    with patch("sfumato.layers.EntropyFusion", layer):
        return [DenseNetwork(model, TASK, 3, 0, policy) for policy in POLICIES]


def main():
    rng, calls = np.random.default_rng(0), []
    for fuzzy, order in FORMS:
        networks = networks_of(fuzzy, order)
        calls.append([training_step(network, rng) for network in networks] + predictions(networks[0], rng))
    plain, *others = np.transpose([least_cpu_seconds(column) for column in zip(*calls, strict=True)])
    rows = [["none", "", *(f"{seconds * 1e3:.1f} ms" for seconds in plain)]]
    rows += [
        [*form, *(f"{ratio - 1:+.0%}" for ratio in times / plain)]
        for form, times in zip(FORMS[1:], others, strict=True)
    ]
    columns = [f"Training, {policy.removeprefix('mixed_')}" for policy in POLICIES]
    print_table(["Fuzzy layers", "Order", *columns, *(f"ONNX, {side}x{side}" for side in SIDES)], rows)


if __name__ == "__main__":
    main()
