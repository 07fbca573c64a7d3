"""Fuzzy c-means beside scikit-fuzzy's, from the same start. One thread, processor time."""

import time

import numpy as np
import PIL.Image
import skfuzzy
import skimage.data
from threadpoolctl import threadpool_limits

from benchmarks.measuring import print_table
from sfumato.learn import FuzzyCMeans

CLUSTERS, ITERATIONS = 5, 20


def timed(work, rounds):
    seconds = []
    for _ in range(rounds):
        start = time.process_time()
        result = work()
        seconds.append(time.process_time() - start)
    return min(seconds), result


def compare(name, points, target):
    start = np.linspace(20.3, 230.3, CLUSTERS)[:, None].repeat(points.shape[1], axis=1)
    closeness = 1 / ((points[:, None] - start) ** 2).sum(axis=2).T
    first, columns = closeness / closeness.sum(axis=0), points.T.astype(float)
    theirs, (centres, *_) = timed(lambda: skfuzzy.cmeans(columns, CLUSTERS, 2, 0, ITERATIONS, init=first), 1)
    estimator = FuzzyCMeans(CLUSTERS, init=start, max_iter=ITERATIONS, tol=0, threads=1)
    ours, found = timed(lambda: estimator.fit(points).cluster_centers_, 5)
    times = f"{ours * 1e3:.1f}", f"{theirs * 1e3:,.0f}", f"{theirs / ours:,.0f}x"
    return name, *times, target, f"{np.abs(found - centres).max():.0e}"


if __name__ == "__main__":
    photo = skimage.data.astronaut()
    grey = np.asarray(PIL.Image.fromarray(photo).convert("L").resize((1920, 1080)))
    with threadpool_limits(1):
        rows = [
            compare("512x512 RGB, float64", photo.reshape(-1, 3).astype(float), "50x"),
            compare("512x512 RGB, uint8", photo.reshape(-1, 3), "50x"),
            compare("1920x1080 grey, uint8", grey.reshape(-1, 1), "1,000x"),
        ]
    print_table(["Pixels", "Ours, ms", "scikit-fuzzy, ms", "Speed", "Target", "Centres differ by"], rows)
