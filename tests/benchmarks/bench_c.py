"""Exported C: the tipper on this machine and on a Cortex-M4, and fuzzy-sobel against OpenCV."""

import shutil
import tempfile
import time
from functools import partial
from pathlib import Path

import cv2

import sfumato
from benchmarks.bench_detectors import opencv_usual
from benchmarks.measuring import print_table
from benchmarks.photographs import mosaics
from c_programs import CORTEX_M, CROSS_TOOLS, built, detect_in_c, on_cortex_m, run

TIMER = r"""
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include "tipper.h"
int main(void)
{
    static float rows[4096][2], tips[4096];
    double best = 1e9;
    for (int k = 0; k < 4096; k++) for (int j = 0; j < 2; j++) rows[k][j] = rand() * (10.0f / RAND_MAX);
    for (int round = 0; round < 7; round++) {
        clock_t start = clock();
        for (int k = 0; k < 1000000; k++) tipper_evaluate(rows[k % 4096], &tips[k % 4096]);
        double seconds = (double)(clock() - start) / CLOCKS_PER_SEC;
        if (seconds < best) best = seconds;
    }
    printf("%.1f", best * 1000);
}
"""


def tipper(folder):
    system = sfumato.FuzzySystem.load(CORTEX_M / "tipper.yaml")
    system.export(folder / "tipper.c")
    (folder / "timer.c").write_text(TIMER)
    run("gcc", "-O2", "timer.c", "tipper.c", "-o", "timer", folder=folder)
    rows = [["ns a call, in C", run(folder / "timer")]]
    if all(map(shutil.which, CROSS_TOOLS)):
        rows += zip(["Cortex-M4 instructions", "bytes of flash"], on_cortex_m(folder)[1:], strict=True)
    seconds = []
    for _ in range(7):
        start = time.process_time()
        for _ in range(20_000):
            system.evaluate(service=3.0, food=8.0)
        seconds.append((time.process_time() - start) / 20_000)
    print_table(
        ["The straight-sided tipper", ""], [*rows, ["µs a call, from Python", f"{min(seconds) * 1e6:.1f}"]]
    )


def detectors(folder):
    cv2.setNumThreads(1)
    contenders = {"OpenCV's usual Sobel magnitude": opencv_usual}
    for name, settings in [
        ("fuzzy-sobel", {}),
        ("fuzzy-sobel", {"range": 0.5}),
        ("fuzzy-sobel", {"exact": True}),
    ]:
        path = sfumato.export_detector(name, folder / f"edges{len(contenders)}.c", **settings)
        contenders[f"{name} {settings or ''}"] = partial(detect_in_c, built(path, "-O2"))
    frames, times = list(mosaics(1920, 1080, 3)), dict.fromkeys(contenders, float("inf"))
    for _ in range(7):
        for name, function in contenders.items():
            start = time.process_time()
            for frame in frames:
                function(frame)
            times[name] = min(times[name], (time.process_time() - start) / len(frames))
    print_table(
        ["1080p", "ns a pixel"], [[name, f"{t * 1e9 / (1920 * 1080):.2f}"] for name, t in times.items()]
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        tipper(Path(scratch))
        detectors(Path(scratch))
