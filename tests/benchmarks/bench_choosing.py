"""ODS, OIS, AP and speed of every installed detector on BSDS500's val split.

``python -m benchmarks.bench_choosing NAME...`` prints only those rows.
"""

import sys
import time

import sfumato
from benchmarks.measuring import data_folder, print_table

# Canny's map is binary, which leaves the benchmark no threshold to choose.
TUNED = {"canny, soft=true": ("canny", {"soft": True})}


def detectors(engine, names):
    choices = {entry.plugin.name: (entry.plugin.name, {}) for entry in engine.registry.entries("detector")}
    for title, (name, parameters) in (choices | TUNED).items():
        if name in names or not names:
            try:
                yield title, engine.detector(name, **parameters)
            except sfumato.SfumatoError as error:
                print(f"left out {error}", file=sys.stderr)


def milliseconds(detector, images):
    """Processor time on one thread, from RGB to a float32 map: the best of three rounds."""
    rounds = []
    for _ in range(3):
        start = time.process_time()
        for image in images:
            sfumato.detect(image, detector, threads=1)
        rounds.append(time.process_time() - start)
    return min(rounds) / len(images) * 1e3


if __name__ == "__main__":
    pairs = [p for p in sfumato.scan_pairs(data_folder() / "bsds500").checked() if p.split == "validation"]
    images, rows = [pair.image.read() for pair in pairs[:10]], []
    for title, detector in detectors(sfumato.default_engine(), sys.argv[1:]):
        scores, spent = sfumato.evaluate_detector(detector, pairs), milliseconds(detector, images)
        rows.append(
            [f"`{title}`", *(f"{value:.3f}" for value in (scores.ods, scores.ois, scores.ap)), f"{spent:.2f}"]
        )
    print_table(["Detector", "ODS", "OIS", "AP", "ms"], sorted(rows, key=lambda row: row[1], reverse=True))
