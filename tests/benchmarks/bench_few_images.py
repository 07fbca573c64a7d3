"""Classifiers on five guitars a class, and on two classes at 20 to 1. About eight minutes."""

import os
import time
from pathlib import Path

import numpy as np

import sfumato
from benchmarks.measuring import print_table

_TESTED = 60


def outcome(model, seed, sizes):
    """Accuracy, calibration error and processor seconds. The seed draws the classes and their images."""
    rng, guitars = np.random.default_rng(seed), Path(os.environ["SFUMATO_DATA"], "guitars")
    classes = rng.permutation(sorted(guitars.iterdir()))[: len(sizes)]
    files = [rng.permutation(sorted(folder.iterdir())) for folder in classes]
    train = [file for own, size in zip(files, sizes, strict=True) for file in own[:size]]
    test = [file for own in files for file in own[-_TESTED:]]
    data = sfumato.Dataset.of(list(map(sfumato.read_image, train)), [file.parent.name for file in train])
    start = time.process_time()
    trained = sfumato.train(data, model, seed=seed, progress=False)
    seconds = time.process_time() - start
    truth = [file.parent.name for file in test]
    scores = sfumato.score_classes(truth, *trained.predict(test), trained.labels).values
    return scores["accuracy"], scores["calibration_error"], seconds


def main():
    rows = []
    for title, model, sizes, draws in (
        ("Five a class", "mobilenet-v2", [5] * 7, 10),
        ("Five a class", "dinov2-small", [5] * 7, 3),
        ("340 and 17", "mobilenet-v2", [340, 17], 5),
    ):
        accuracy, error, seconds = np.transpose([outcome(model, seed, sizes) for seed in range(draws)])
        each = " ".join(f"{100 * one:.0f}" for one in accuracy)
        rows.append(
            [title, model, f"{accuracy.mean():.1%}", each, f"{error.mean():.1%}", f"{seconds.mean():.0f}"]
        )
    print_table(["Guitars", "Model", "Accuracy", "Each draw", "Calibration error", "Seconds"], rows)


if __name__ == "__main__":
    main()
