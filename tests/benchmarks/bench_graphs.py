"""How ``sfumato run`` scales: reruns, ten times the images, and a 30,000 x 30,000 TIFF."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import tifffile

import sfumato
from benchmarks.measuring import data_folder, print_table

GRAPH = """
version: 1
params: {photos: photos, out: edges}
steps:
  images: {use: read-images, with: {path: "${photos}", max_pixels: 1000000000}}
  edges: {use: fuzzy-sobel, from: images}
  save: {use: write-images, from: edges, with: {path: "${out}"}}
"""
# The command's own account of its peak. What wait4 reports would include this process's at the fork.
COMMAND = """
import atexit, pathlib, sys
from sfumato.cli import main
atexit.register(lambda: print(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]))
main(sys.argv[1:])
"""


def timed(folder, *settings):
    (folder / "graph.yaml").write_text(GRAPH)
    return timed_command(folder, "run", "graph.yaml", *(f"--set={s}" for s in settings))


def timed_command(folder, *words):
    """Seconds, processor seconds and peak megabytes of the whole command, start-up and report included."""
    command = [sys.executable, "-c", COMMAND, *words]
    environment = os.environ | {"SFUMATO_CACHE": str(folder / "cache")}
    start, used = time.perf_counter(), sum(os.times()[2:4])
    printed = subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True).stdout
    return time.perf_counter() - start, sum(os.times()[2:4]) - used, int(printed.split()[-1]) * 1024 / 1e6


def copies(photos, count, folder):
    """Bytes after the end make each copy a different file to the cache."""
    folder.mkdir()
    for number in range(count):
        content = photos[number % len(photos)].read_bytes() + str(number).encode()
        (folder / f"photo-{number:05}.jpg").write_bytes(content)
    return folder


def folders(photos):
    rows = []
    for count in (1000, 10_000):
        with tempfile.TemporaryDirectory() as scratch:
            folder = copies(photos, count, Path(scratch, "photos"))
            for run in ("first run", "rerun"):
                rows.append([f"{count:,} JPEGs of 481x321, {run}", *timed(folder.parent)])
    return rows


def large_tiff(photos, side=30_000, tile=512):
    patches = [sfumato.apply(sfumato.read_image(p), "resize", width=tile, height=tile) for p in photos[:7]]
    tiles = (patches[number % 7] for number in range((-(-side // tile)) ** 2))
    with tempfile.TemporaryDirectory() as scratch:
        shape = {"shape": (side, side, 3), "dtype": np.uint8, "tile": (tile, tile), "photometric": "rgb"}
        tifffile.imwrite(Path(scratch, "large.tif"), tiles, **shape, bigtiff=True)
        return [
            f"Tiled RGB TIFF of {side:,} x {side:,}",
            *timed(Path(scratch), "photos=large.tif", "out=edges.tif"),
        ]


def main():
    if not Path("/proc/self/status").exists() or shutil.disk_usage(tempfile.gettempdir()).free < 5e9:
        print("skipped: needs Linux and 5 GB of free disk")
        return
    photos = sorted((data_folder() / "bsds500/images").rglob("*.jpg"))
    rows = [
        [label, *(f"{figure:.2f}" for figure in figures)]
        for label, *figures in [*folders(photos), large_tiff(photos)]
    ]
    print_table(["Input", "Seconds", "Processor seconds", "Peak MB"], rows)


if __name__ == "__main__":
    main()
