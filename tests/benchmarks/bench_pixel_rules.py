"""Learned pixel rules beside a random forest on scikit-image's features. One thread, processor time."""

import sys
import time

import numpy as np
import PIL.Image
import PIL.ImageDraw
from scipy import ndimage
from skimage.feature import multiscale_basic_features
from sklearn.ensemble import RandomForestClassifier
from threadpoolctl import threadpool_limits

import sfumato
from benchmarks.measuring import data_folder, print_table

TRAINED, TESTED, FOREST_PIXELS, VOID = 16, 8, 30_000, 255


def from_files(name, folder, level):
    paths = sorted((data_folder() / name / "images").iterdir())
    for place in np.random.default_rng(0).permutation(len(paths))[: TRAINED + TESTED]:
        mask = PIL.Image.open(data_folder() / name / folder / f"{paths[place].stem}.png")
        yield sfumato.read_image(paths[place]), (np.asarray(mask) > level).astype(np.uint8)


def lines():
    """Wandering cracks, 1 to 3 pixels wide, drawn on photographs that have dark edges of their own."""
    rng = np.random.default_rng(0)
    for path in sorted((data_folder() / "bsds500/images/train").iterdir())[: TRAINED + TESTED]:
        grey = np.asarray(PIL.Image.open(path).convert("L"))[:320, :320] * 0.6 + 80
        drawn = PIL.Image.new("L", (320, 320))
        for _ in range(4):
            angles = rng.uniform(0, 2 * np.pi) + rng.normal(0, 0.25, 30).cumsum()
            points = rng.uniform(40, 280, 2) + 8 * np.c_[np.cos(angles), np.sin(angles)].cumsum(axis=0)
            PIL.ImageDraw.Draw(drawn).line(points.ravel().tolist(), 1, int(rng.integers(1, 4)))
        mask = np.asarray(drawn)
        shade = 1 - rng.uniform(0.25, 0.5) * ndimage.gaussian_filter(mask.astype(float), 0.6)
        yield (grey * shade + rng.normal(0, 4, grey.shape)).clip(0, 255).astype(np.uint8), mask


def strokes(mask, rng):
    """What a few dashes across the picture cover, and as many that begin on the foreground."""
    drawn = PIL.Image.new("1", mask.shape[::-1])
    for places in np.argwhere(mask >= 0), np.argwhere(mask):
        for y, x in rng.choice(places, 5):
            PIL.ImageDraw.Draw(drawn).line([x, y, *rng.normal((x, y), 30)], 1, 3)
    return np.where(drawn, mask, VOID).astype(np.uint8)


def forest(images, masks):
    """As in scikit-image's example of trainable segmentation."""

    def features(image):
        found = multiscale_basic_features(image, channel_axis=-1 if image.ndim == 3 else None, workers=1)
        return found.reshape(-1, found.shape[-1])

    rng, rows, labels = np.random.default_rng(0), [], []
    for image, mask in zip(images, masks, strict=True):
        chosen = rng.permutation(np.flatnonzero(mask != VOID))[: FOREST_PIXELS // len(images)]
        rows.append(features(image)[chosen])
        labels.append(mask.ravel()[chosen])
    trees = RandomForestClassifier(50, max_depth=10, random_state=0).fit(np.vstack(rows), np.hstack(labels))
    return lambda image: trees.predict(features(image)).reshape(image.shape[:2])


def rules(images, masks):
    step = sfumato.FuzzyStep(rules=sfumato.learn.learn_pixel_rules(images, masks).text)
    step.apply(images[0])
    return lambda image: step.apply(image) - 1


def measured(learn, trained, tested):
    """IoU, seconds of training, and nanoseconds a pixel."""
    start = time.process_time()
    predict = learn(*zip(*trained, strict=True))
    middle = time.process_time()
    said = np.hstack([predict(image).ravel() for image, _ in tested])
    speed = (time.process_time() - middle) / said.size * 1e9
    truth = np.hstack([mask.ravel() for _, mask in tested])
    return (said & truth).sum() / (said | truth).sum(), middle - start, speed


SETS = {
    "nuclei": lambda: from_files("nuclei", "labels", 0),
    "roads": lambda: from_files("roads", "groundtruth", 127),
    "lines": lines,
}

if __name__ == "__main__":
    table = []
    for name in sys.argv[1:] or SETS:
        pairs, rng = list(SETS[name]()), np.random.default_rng(0)
        stroked = [(image, strokes(mask, rng)) for image, mask in pairs[:3]]
        for truth, trained in (f"{TRAINED} masks", pairs[:TRAINED]), ("strokes on 3", stroked):
            with threadpool_limits(1):
                ours, theirs = (measured(learn, trained, pairs[TRAINED:]) for learn in (rules, forest))
            scores = f"{ours[0]:.3f}", f"{theirs[0]:.3f}", f"{ours[1]:.1f}", f"{ours[2]:.0f}"
            table.append((name, truth, *scores, f"{theirs[2]:,.0f}", f"{theirs[2] / ours[2]:.0f}x"))
    print_table(
        ["Set", "Truth", "IoU", "Forest's IoU", "Training, s", "ns a pixel", "Forest's ns", "Speed"], table
    )
