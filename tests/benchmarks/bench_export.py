"""Exported fuzzy detectors beside the exported crisp operators, in bare ONNX Runtime on one thread."""

import tempfile
import time
from pathlib import Path

import numpy as np
import PIL.Image

import sfumato
from benchmarks.measuring import data_folder, print_table
from sfumato.runtime.sessions import load_runtime

runtime = load_runtime()
options = runtime.SessionOptions()
options.intra_op_num_threads = 1
photograph = PIL.Image.open(min(data_folder().glob("bsds*/**/*.jpg"))).convert("RGB")
SIZES = {"150x150": (150, 150), "481x321": (481, 321), "1080p": (1920, 1080)}
CRISP = {
    "fuzzy-graded": "prewitt",
    "fuzzy-sobel": "sobel",
    "fuzzy-sobel-monotone": "sobel",
    "fuzzy-sobel-type2": "sobel",
    "fuzzy-prewitt": "prewitt",
    "fuzzy-mg": "mg",
}


def least_nanoseconds(sessions, size):
    feed = {"image": np.asarray(photograph.resize(size))[np.newaxis]}
    repeats, times = 1 + 500_000 // np.prod(size), [[] for _ in sessions]
    for _ in range(9):
        for session, own in zip(sessions, times, strict=True):
            start = time.process_time()
            for _ in range(repeats):
                session.run(None, feed)
            own.append(1e9 * (time.process_time() - start) / repeats / np.prod(size))
    return np.min(times, axis=1)


rows = []
with tempfile.TemporaryDirectory() as folder:
    for fuzzy, crisp in CRISP.items():
        paths = [sfumato.export_detector(name, Path(folder, f"{name}.onnx")) for name in (fuzzy, crisp)]
        start = time.process_time()
        sessions = [runtime.InferenceSession(path, options) for path in paths]
        opening = time.process_time() - start
        times = [least_nanoseconds(sessions, size) for size in SIZES.values()]
        cells = [f"{ours:.1f} / {theirs:.1f} = {ours / theirs:.2f}" for ours, theirs in times]
        rows.append([fuzzy, *cells, paths[0].stat().st_size // 1000, f"{opening:.2f}"])
print_table(["ns a pixel, fuzzy / crisp", *SIZES, "File, kB", "Opens in, s"], rows)
