"""The default segmenter's time against Keras, and its memory on an 8,000 x 8,000 image.

Its weights are barely trained, which changes neither.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import sfumato
from benchmarks.measuring import data_folder, print_table, side_by_side

# A child's ru_maxrss starts at its parent's size; VmHWM does not.
_MEASURED = """
import atexit, re, sys, time, sfumato
def report():
    peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
    print(round(time.process_time(), 1), int(peak) // 1024)
atexit.register(report)
model, image, out = sys.argv[1:]
"""
_WAYS = {
    "`Predictor.segment`": "sfumato.Predictor(model).segment([image])",
    "`Predictor.predict`, with probabilities": "sfumato.Predictor(model).predict([image])",
    "`sfumato predict`, mask and overlay": "from sfumato.cli import main\n"
    "main(['predict', model, image, '-o', out + '/mask.png', '--overlays', out + '/overlay.png'])",
}


def main():
    pairs = sfumato.scan_pairs(data_folder() / "roads").checked()
    photographs = np.array([pair.image.read() for pair in pairs])
    mosaic = photographs[np.arange(400).reshape(20, 20) % len(pairs)].swapaxes(1, 2).reshape(8000, 8000, 3)
    with tempfile.TemporaryDirectory() as folder:
        model, image = Path(folder, "roads.onnx"), Path(folder, "large.jpg")
        trained = sfumato.train(pairs[:4], task="segment", epochs=1, output=model, progress=False)
        small = trained.export(Path(folder, "int8.onnx"), "int8")
        contenders = {"keras": trained.predict} | {
            path.stem: sfumato.Predictor(path, threads=2).predict for path in (model, small)
        }
        rows = []
        for title, pixels in {"400x400": photographs[0], "1920x1080": mosaic[:1080, :1920].copy()}.items():
            seconds = side_by_side(contenders, [pixels], 5, 0.1)
            cells = [f"{1000 * own:.1f} ({seconds['keras'] / own:.1f}x)" for own in seconds.values()]
            rows.append([title, *cells])
        print_table(["ms from pixels to probabilities, 2 threads", "Keras", "`Predictor`", "As INT8"], rows)

        sfumato.write_image(image, mosaic)
        rows = []
        for title, code in _WAYS.items():
            start, command = (
                time.perf_counter(),
                [sys.executable, "-c", _MEASURED + code, model, image, folder],
            )
            cpu, peak = subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).split()
            rows.append([title, f"{time.perf_counter() - start:.1f}", cpu, peak])
        print_table(["An 8,000 x 8,000 JPEG, whole process", "Seconds", "CPU seconds", "Peak MB"], rows)


if __name__ == "__main__":
    main()
