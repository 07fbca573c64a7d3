"""The whole ``sfumato.detect`` call against OpenCV's crisp Sobel and against fuzzy libraries."""

import multiprocessing
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import cv2
import numpy as np

import sfumato
from benchmarks.fuzzy_peers import fuzzylite_detector, skfuzzy_detector
from benchmarks.measuring import print_table, side_by_side
from benchmarks.photographs import mosaics

SIZES = {
    "150x150": (150, 150, 40),
    "481x321": (481, 321, 20),
    "1080p": (1920, 1080, 6),
    "12 MP": (4000, 3000, 3),
}
DETECTORS = ["fuzzy-graded", "fuzzy-sobel", "fuzzy-prewitt", "fuzzy-mg"]


def opencv_usual(grey):
    return cv2.convertScaleAbs(
        cv2.magnitude(cv2.Sobel(grey, cv2.CV_32F, 1, 0), cv2.Sobel(grey, cv2.CV_32F, 0, 1))
    )


def opencv_forms(shape):
    x, y, length = np.empty((3, *shape), np.float32)
    short_x, short_y = np.empty((2, *shape), np.int16)
    a, b, out = np.empty((3, *shape), np.uint8)

    def reused(grey):
        cv2.magnitude(cv2.Sobel(grey, cv2.CV_32F, 1, 0, x), cv2.Sobel(grey, cv2.CV_32F, 0, 1, y), length)
        return cv2.convertScaleAbs(length, out)

    def integer(grey):
        cv2.spatialGradient(grey, short_x, short_y)
        return cv2.add(cv2.convertScaleAbs(short_x, a), cv2.convertScaleAbs(short_y, b), out)

    return {"usual": opencv_usual, "reused": reused, "int16": integer}


def ours(name, dtype="uint8", threads=1):
    return partial(sfumato.detect, detector=name, dtype=dtype, threads=threads)


def nanoseconds(contenders, images, rounds=7):
    pixels = images[0].shape[0] * images[0].shape[1]
    return {
        name: seconds / pixels * 1e9 for name, seconds in side_by_side(contenders, images, rounds).items()
    }


def against_opencv(size):
    cv2.setNumThreads(1)
    images = list(mosaics(*SIZES[size]))
    times = nanoseconds(opencv_forms(images[0].shape) | {name: ours(name) for name in DETECTORS}, images)
    multiples = [f"{times[name]:.2f} ({times['usual'] / times[name]:.2f}x)" for name in DETECTORS]
    return [size, *(f"{times[form]:.2f}" for form in ("usual", "reused", "int16")), *multiples]


def canny(size):
    cv2.setNumThreads(1)
    contenders = {
        "OpenCV": lambda grey: cv2.Canny(
            cv2.GaussianBlur(grey, (0, 0), 2), 0.15 * 255, 0.3 * 255, L2gradient=True
        ),
        "ours": partial(ours("canny"), sigma=2, low=0.15, high=0.3),
    }
    theirs, own = nanoseconds(contenders, list(mosaics(*SIZES[size]))).values()
    return f"{own:.2f} ({theirs / own:.2f}x)"


def colour_forms():
    detect, large = ours("fuzzy-sobel"), list(mosaics(1920, 1080, 3, "RGB"))
    times = nanoseconds({"RGB, 1080p": detect, "a BGR view": lambda image: detect(image[..., ::-1])}, large)
    for side in (224, 150, 64):
        batch = np.stack(list(mosaics(side, side, 64, "RGB")))
        times[f"64 of {side}x{side}"] = side_by_side({0: detect}, [batch])[0] / batch[..., 0].size * 1e9
    print_table(["fuzzy-sobel", *times], [["ns a pixel", *(f"{time:.2f}" for time in times.values())]])


def against_fuzzy_libraries():
    (rgb,), (grey,) = mosaics(1920, 1080, 1, "RGB"), mosaics(1920, 1080, 1)
    forms = {
        "uint8": (grey, "uint8"),
        "float32 out": (grey, "float32"),
        "RGB in": (rgb, "uint8"),
        "uint16 in": (grey.astype(np.uint16) * 257, "uint8"),
        "float32 in and out": ((grey / 255).astype(np.float32), "float32"),
    }
    grey = grey.copy()
    grey[100:103, 100:103] = 0  # the peers take every low to be 0
    rows = []
    for name in ("fuzzy-sobel", "fuzzy-mg"):
        peers = []
        for make, crop in (
            (fuzzylite_detector, grey[:150, :150]),
            (skfuzzy_detector, grey[100:130, 100:130]),
        ):
            peer = make(name)
            assert np.abs(peer(crop) - sfumato.detect(crop, name)).max() < 5e-3
            peers.append(nanoseconds({"peer": peer}, [crop], rounds=3)["peer"])
        times = [
            nanoseconds({"ours": ours(name, dtype)}, [image, image[::-1].copy()])["ours"]
            for image, dtype in forms.values()
        ]
        rows.append(
            [name, *(f"{t:,.0f}" for t in peers), *(f"{t:.2f} ({peers[0] / t:,.0f}x)" for t in times)]
        )
    print_table(["ns a pixel (multiple of pyfuzzylite)", "pyfuzzylite", "scikit-fuzzy", *forms], rows)


def costs(name):
    """Run in a new process: the first call, memory beyond input and output, and the gain of two threads."""
    image = np.empty((3000, 4000), np.uint8)
    for top, strip in zip(range(0, 3000, 300), mosaics(4000, 300, 10), strict=True):
        image[top : top + 300] = strip
    out = np.ones_like(image)
    sfumato.default_engine().detector(name)
    with open("/proc/self/clear_refs", "w") as file:  # noqa: PTH123
        file.write("5")  # resets the peak
    before, start = peak_bytes(), time.perf_counter()
    sfumato.detect(image[:8, :200], name, dtype="uint8", floor=1)
    first = time.perf_counter() - start
    sfumato.detect(image, name, out=out, threads=1)
    memory = (peak_bytes() - before) / image.size
    times = side_by_side({threads: ours(name, threads=threads) for threads in (1, 2)}, [image], rounds=15)
    return [name, f"{first * 1e3:.0f}", f"{memory:.2f}", f"{times[1] / times[2]:.2f}x"]


def peak_bytes():
    with open("/proc/self/status") as file:  # noqa: PTH123
        return next(int(line.split()[1]) for line in file if line.startswith("VmHWM")) * 1024


def start_up():
    commands = {
        "import numpy, PIL.Image": ["-c", "import numpy, PIL.Image"],
        "import sfumato": ["-c", "import sfumato"],
        "sfumato --help": ["-m", "sfumato", "--help"],
    }
    run = partial(subprocess.run, check=True, capture_output=True)
    times = side_by_side({k: lambda _, v=v: run([sys.executable, *v]) for k, v in commands.items()}, [None])
    print_table(["Start-up", *times], [["ms", *(f"{seconds * 1e3:.0f}" for seconds in times.values())]])


def each_in_a_new_process(function, arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        return list(pool.map(function, arguments))


if __name__ == "__main__":
    header = ["ns a pixel (multiple of usual)", "OpenCV, usual", "buffers reused", "int16", *DETECTORS]
    print_table(header, each_in_a_new_process(against_opencv, SIZES))
    header = ["ns a pixel (multiple of OpenCV's blur and Canny)", *SIZES]
    print_table(header, [["canny, sigma=2", *each_in_a_new_process(canny, SIZES)]])
    colour_forms()
    against_fuzzy_libraries()
    if sys.platform == "linux":
        header = ["12 MP, uint8", "Tables, once (ms)", "Extra bytes a pixel", "Two threads against one"]
        print_table(header, each_in_a_new_process(costs, DETECTORS))
    start_up()
