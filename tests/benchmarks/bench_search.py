"""Trials of the filter search beside the usual Keras objective, which builds and fits a model for each."""

import time
from functools import partial

import numpy as np

import sfumato
from benchmarks.measuring import print_table
from sfumato.filter_search.trainer import Family, Job, Trainer
from sfumato.training import Prepared, policy_for
from surveyed import classifying

SHAPE, CLASSES, IMAGES, EPOCHS, BATCH = (32, 32, 1), 40, 200, 25, 32
_, keras = sfumato.training.load_tensorflow()
rng = np.random.default_rng(0)
pixels, targets = rng.integers(0, 256, (IMAGES, *SHAPE), np.uint8), np.arange(IMAGES) % CLASSES
examples = Prepared(pixels, np.arange(IMAGES), targets)
candidates = rng.integers(1, 101, (4, 3)).tolist()


def plain_keras(filters):
    layers = [keras.Input(SHAPE), keras.layers.Rescaling(1 / 255)]
    for count in filters:
        layers += [
            keras.layers.Conv2D(count, 3, padding="same", activation="relu"),
            keras.layers.MaxPooling2D(),
        ]
    network = keras.Sequential([*layers, keras.layers.Flatten(), keras.layers.Dense(CLASSES, "softmax")])
    network.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
    network.fit(pixels, targets, BATCH, EPOCHS, verbose=0)
    network.evaluate(pixels[:CLASSES], targets[:CLASSES], verbose=0)


def trial(settings, filters):
    model = sfumato.default_engine().create("model", "filter-net", settings)
    steps = EPOCHS * -(-IMAGES // BATCH)
    Trainer(
        Family(model, SHAPE, CLASSES),
        classifying(*np.bincount(targets)),
        examples,
        examples.sample(CLASSES),
        steps,
        "brier",
        0,
        policy_for(model),
    )(Job(filters))


contenders = {
    "Keras: build, `fit` with Adam, `evaluate`": plain_keras,
    "Sfumato, the same training": partial(
        trial, {"optimizer": "adam", "augment": 0, "dropout": 0, "normalise": False}
    ),
    "Sfumato's default, with augmentation and Muon": partial(trial, {}),
}
seconds = {name: np.zeros(2) for name in contenders}
for name in list(contenders)[1:]:
    contenders[name]([1, 1, 1])  # A search traces once.
for filters in candidates:
    for name, run in contenders.items():
        start = time.perf_counter(), time.process_time()
        run(filters)
        seconds[name] += (np.array([time.perf_counter(), time.process_time()]) - start) / len(candidates)
plain = next(iter(seconds.values()))
print_table(
    ["One trial", "Seconds", "Speed", "CPU seconds", "Speed by those"],
    [
        [name, f"{wall:.2f}", f"{plain[0] / wall:.1f}x", f"{cpu:.2f}", f"{plain[1] / cpu:.1f}x"]
        for name, (wall, cpu) in seconds.items()
    ],
)
