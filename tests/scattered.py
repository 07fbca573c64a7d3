"""Pictures of discs and ellipses with their true labels, and a plain score against them."""

import numpy as np


def scattered(seed, radius, count, shape=(200, 260), stretch=1.0, gap=0.9):
    """Labels of objects that differ in size by a fifth. With a ``gap`` below 1, some overlap."""
    rng, (down, across) = np.random.default_rng(seed), np.indices(shape)
    labels, centres, sizes = np.zeros(shape, np.int32), np.zeros((0, 2)), np.zeros(0)
    for _ in range(30 * count):
        centre, own = rng.uniform(radius, np.array(shape) - radius), radius * rng.uniform(0.8, 1.2)
        if len(sizes) < count and all(np.hypot(*(centre - centres).T) > gap * (own + sizes) * stretch**0.8):
            centres, sizes = np.vstack([centres, centre]), np.append(sizes, own)
            rows = slice(max(0, int(centre[0] - own * stretch)), int(centre[0] + own * stretch) + 1)
            offsets = (down[rows] - centre[0]) + 1j * (across[rows] - centre[1])
            turned = offsets * np.exp(1j * rng.uniform(0, np.pi))
            labels[rows][np.hypot(turned.real / stretch, turned.imag) < own] = len(sizes)
    return labels


def lit(labels, objects=0.8, ground=0.25, falloff=0.5, noise=0.02):
    """The labels as a noisy uint8 picture, whose light fades by ``falloff`` towards one corner."""
    down, across = np.indices(labels.shape) / np.reshape(labels.shape, (2, 1, 1))
    picture = np.where(labels > 0, objects, ground) * (1 - falloff * (0.7 * across**2 + 0.3 * down))
    picture += np.random.default_rng(0).normal(0, noise, labels.shape)
    return np.rint(picture.clip(0, 1) * 255).astype(np.uint8)


def f1_of(truth, found):
    """At an IoU of a half, above which no object can have two partners."""
    shared = np.zeros((truth.max() + 1, found.max() + 1))
    np.add.at(shared, (np.asarray(truth), np.asarray(found)), 1)
    true_areas, found_areas = shared.sum(axis=1), shared.sum(axis=0)
    iou = shared / np.maximum(true_areas[:, np.newaxis] + found_areas - shared, 1)
    return (
        2 * (iou[1:, 1:] > 0.5).sum() / (np.count_nonzero(true_areas[1:]) + np.count_nonzero(found_areas[1:]))
    )
