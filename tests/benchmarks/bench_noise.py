"""The denoising filters and hfcm beside OpenCV and scikit-image: time, and accuracy on BSDS500's val.

``python -m benchmarks.bench_noise PART...`` prints only some of: median, bilateral, hfcm, study, speed.
"""

import itertools
import sys
import tempfile
import time
from functools import cache, partial

import cv2
import numpy as np
import skimage.feature
import skimage.restoration

import sfumato
from benchmarks.measuring import data_folder, print_table
from benchmarks.photographs import mosaics
from sfumato import apply


@cache
def pairs():
    return [p for p in sfumato.scan_pairs(data_folder() / "bsds500").checked() if p.split == "validation"]


@cache
def photographs(kind):
    return (
        [pair.image.read() for pair in pairs()]
        if kind == "colour"
        else list(map(sfumato.to_grey, photographs("colour")))
    )


def psnrs(function, noisy, clean):
    return np.array([cv2.PSNR(function(image), truth) for image, truth in zip(noisy, clean, strict=True)])


def median():
    rows = []
    for kind, density in itertools.product(("grey", "colour"), (0.1, 0.3, 0.5)):
        clean = photographs(kind)
        noisy = [apply(image, "salt-and-pepper", density=density) for image in clean]
        plain = psnrs(partial(cv2.medianBlur, ksize=3), noisy, clean)
        unrefined, ours = (
            psnrs(partial(apply, step="fuzzy-median", refine=r), noisy, clean) for r in (False, True)
        )
        figures = plain.mean(), unrefined.mean(), ours.mean(), (ours - plain).mean(), (ours - plain).min()
        rows.append(
            [f"{density:.0%}, {kind}", *(f"{f:.1f}" for f in figures), np.count_nonzero(ours - plain >= 8)]
        )
    print_table(
        [
            "Salt and pepper",
            "3x3 median",
            "`refine=false`",
            "`fuzzy-median`",
            "Gain",
            "Least gain",
            "Images that gain 8 dB",
        ],
        rows,
    )
    changed = [(apply(image, "fuzzy-median") != image).mean() for image in photographs("colour")]
    print(f"Share of a clean image's samples changed: mean {np.mean(changed):.4%}, most {max(changed):.4%}\n")


def bilateral():
    rows = []
    for kind, ranges in ("grey", (30, 40, 50, 60, 75, 100)), ("colour", (50, 70, 90, 110, 140, 180)):
        clean = photographs(kind)[::10]
        levels = [[apply(image, "gaussian-noise", sigma=sigma) for image in clean] for sigma in (10, 20, 30)]

        def scores(function, levels=levels, clean=clean):
            return [psnrs(function, noisy, clean).mean() for noisy in levels]

        peers = {
            (d, colour, space): scores(partial(cv2.bilateralFilter, d=d, sigmaColor=colour, sigmaSpace=space))
            for (d, space), colour in itertools.product(
                [(5, 1.2), (5, 2), (7, 1.2), (7, 1.8), (9, 1.5)], ranges
            )
        }
        best = max(peers, key=lambda setting: sum(peers[setting]))
        for title, row in {
            "`adaptive-bilateral`": scores(partial(apply, step="adaptive-bilateral")),
            f"OpenCV's best setting, {best}": peers[best],
            "OpenCV's best for each level": np.max(list(peers.values()), axis=0),
        }.items():
            rows.append([f"{title}, {kind}", *(f"{value:.2f}" for value in (*row, np.mean(row)))])
    print_table(["Gaussian noise of deviation", 10, 20, 30, "Mean"], rows)


def hfcm():
    truth, rows = [sfumato.datasets.read_boundaries(pair.truth) for pair in pairs()], []
    for title, kind, step, settings in [
        ("None", "colour", "salt-and-pepper", {"density": 0}),
        ("30% salt and pepper, each channel", "colour", "salt-and-pepper", {"density": 0.3}),
        ("The same, whole pixels", "colour", "salt-and-pepper", {"density": 0.3, "per_channel": False}),
        ("30% salt and pepper, grey", "grey", "salt-and-pepper", {"density": 0.3}),
        ("70% salt and pepper, grey", "grey", "salt-and-pepper", {"density": 0.7}),
        ("Gaussian, deviation 30, grey", "grey", "gaussian-noise", {"sigma": 30}),
    ]:
        maps = [sfumato.detect(apply(image, step, **settings), "hfcm") for image in photographs(kind)]
        rows.append((title, sfumato.evaluate_edges(maps, truth, thresholds=25, threads=1).ods))
    print_table(
        ["Noise", "ODS of `hfcm`", "Of its clean score"],
        [[t, f"{ods:.3f}", f"{ods / rows[0][1]:.1%}"] for t, ods in rows],
    )
    blurred = [apply(sfumato.to_float(image), "blur", sigma=2.5) for image in photographs("grey")]
    control = sfumato.evaluate_edges(
        [sfumato.detect(b, "sobel", gain=4) for b in blurred], truth, thresholds=25
    )
    print(f"Sobel after the same blur, with no noise: {control.ods:.3f}\n")


def study(images=20):
    """Four points of the recipe's sweep."""
    graph, rows = sfumato.Graph.load("noise-study"), []
    with tempfile.TemporaryDirectory() as out:
        for points in {"noise": ["speckle"], "level": [0]}, {"level": [30]}:
            values = {"data": data_folder() / "bsds500", "out": out, "images": images} | points
            rows += graph.run(values, only=["trial"], cache=False, report=False).table("trial")
    print_study(sfumato.Table(rows))


def print_study(trials):
    def cell(rows):
        return " / ".join(f"{ods:.3f}" for ods in rows["ods"])

    print_table(
        ["ODS, raw / denoised", "No noise", "Salt and pepper, 30%", "Gaussian, 30", "Speckle, 30%"],
        [
            [f"`{key['detector']}`", *(cell(rows) for _, rows in group.groups(["noise", "level"]))]
            for key, group in trials.groups(["detector"])
        ],
    )


def milliseconds(functions, images, rounds):
    """Processor time an image, the best of several rounds in which they take turns."""
    best = [np.inf] * len(functions)
    for _, (at, function) in itertools.product(range(rounds), enumerate(functions)):
        start = time.thread_time()
        for image in images:
            function(image)
        best[at] = min(best[at], (time.thread_time() - start) / len(images) * 1e3)
    return best


def skimage_bilateral(image):
    axis = -1 if image.ndim == 3 else None
    return skimage.restoration.denoise_bilateral(image, 7, 0.15, 1.8, mode="edge", channel_axis=axis)


def speed():
    def opencv(d):
        return partial(cv2.bilateralFilter, d=d, sigmaColor=50, sigmaSpace=1.8)

    def step(name, **settings):
        return partial(apply, step=name, threads=1, **settings)

    impulses, grain = step("salt-and-pepper", density=0.3), step("gaussian-noise", sigma=20)
    races = [
        ("`fuzzy-median`", "OpenCV bilateral, d=5", impulses, step("fuzzy-median"), opencv(5), 5),
        ("`adaptive-bilateral`", "OpenCV bilateral, d=7", grain, step("adaptive-bilateral"), opencv(7), 5),
        (
            "The same, `radius=2`",
            "OpenCV bilateral, d=5",
            grain,
            step("adaptive-bilateral", radius=2),
            opencv(5),
            5,
        ),
        (
            "`adaptive-bilateral`",
            "scikit-image bilateral, 7x7",
            grain,
            step("adaptive-bilateral"),
            skimage_bilateral,
            1,
        ),
        (
            "`hfcm`",
            "scikit-image Canny, sigma=2",
            impulses,
            partial(sfumato.detect, detector="hfcm", threads=1),
            lambda image: skimage.feature.canny(sfumato.to_grey(image), 2),
            3,
        ),
    ]
    sizes = {
        f"{width}x{height} {kind}": list(mosaics(width, height, count, mode))
        for width, height, count in ((481, 321, 4), (1920, 1080, 1))
        for kind, mode in (("grey", "L"), ("colour", "RGB"))
    }
    rows = []
    for ours, peer, noise, *functions, rounds in races:
        times = [milliseconds(functions, list(map(noise, images)), rounds) for images in sizes.values()]
        rows.append([ours, peer, *(f"{mine:.3g} ({theirs / mine:.1f}x)" for mine, theirs in times)])
    print_table(["ms (speed against the baseline)", "Baseline", *sizes], rows)


if __name__ == "__main__":
    cv2.setNumThreads(1)
    for part in median, bilateral, hfcm, study, speed:
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
