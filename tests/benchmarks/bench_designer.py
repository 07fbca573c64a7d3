"""The designer, timed in Chromium: from a drag to its picture, and from the command to the first one."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import PIL.Image
import skimage.data

from benchmarks.measuring import print_table
from designing import chromium, middle_of, settle

SIZES = {"1920x1080": (1920, 1080), "100 megapixels": (12_000, 8_400)}
MOVES = 30
# From the pointer's own time stamp until the frame that holds the new picture has been drawn.
WATCH = """() => {
    let moved;
    addEventListener("pointermove", (event) => { moved = event.timeStamp; }, true);
    window.nextPicture = () => new Promise((done) => {
        new MutationObserver((_, observer) => {
            observer.disconnect();
            setTimeout(() => done(performance.now() - moved));
        }).observe(document.querySelector("canvas.result"), { attributeFilter: ["data-drawn"] });
    });
}"""


def drags(page):
    page.evaluate(WATCH)
    x, y = middle_of(page.get_by_role("slider", name="dx middle: mean"))
    page.mouse.move(x, y)
    page.mouse.down()
    times = []
    for step in range(1, MOVES + 1):
        page.evaluate("() => { window.picture = nextPicture(); }")
        page.mouse.move(x + 2 * step, y)
        times.append(page.evaluate("window.picture"))
    page.mouse.up()
    return times


def measure(browser, photograph):
    page = browser.new_page(viewport={"width": 1366, "height": 768})
    command = [
        sys.executable,
        "-m",
        "sfumato",
        "design",
        "fuzzy-sobel",
        photograph,
        "--no-browser",
        "--port=0",
    ]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            page.goto(server.stdout.readline(), wait_until="commit")
            page.wait_for_function("() => document.querySelector('canvas[data-drawn]')", timeout=120_000)
            first = time.perf_counter() - start
            settle(page)
            times = drags(page)
            settle(page)
            start = time.perf_counter()
            page.get_by_title("Zoom to 100%").click()
            settle(page)
            zoom = time.perf_counter() - start
        finally:
            server.terminate()
            page.close()
    return f"{statistics.median(times):.0f}", f"{np.percentile(times, 90):.0f}", f"{first:.2f}", f"{zoom:.2f}"


if __name__ == "__main__":
    rows = []
    with chromium() as browser, tempfile.TemporaryDirectory() as folder:
        for name, size in SIZES.items():
            # Tiled, since an enlarged photograph would have no fine detail.
            tiles = np.tile(skimage.data.coffee(), (size[1] // 400 + 1, size[0] // 600 + 1, 1))
            PIL.Image.fromarray(tiles[: size[1], : size[0]]).save(
                path := Path(folder, "photo.jpg"), quality=90
            )
            rows.append([name, *measure(browser, path)])
    print_table(
        ["Photograph", "Drag, median ms", "90th percentile", "First picture, s", "Zoom to 100%, s"], rows
    )
