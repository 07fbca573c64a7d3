"""Rule bases on three colour inputs at 1080p, on one thread, against pyfuzzylite."""

import tempfile
import time
from itertools import product
from pathlib import Path

import fuzzylite
import numpy as np

import sfumato
from benchmarks.measuring import print_table
from benchmarks.photographs import mosaics
from colour_rules import SPACES, coordinates, random_rules


def nanoseconds(function, image):
    start = time.process_time()
    function(image)
    return (time.process_time() - start) / (image.shape[0] * image.shape[1]) * 1e9


def peer_of(system, space):
    """pyfuzzylite on whole arrays, with a centroid of 100 cells, after scikit-image's conversion."""
    with tempfile.TemporaryDirectory() as folder:
        system.save(path := Path(folder, "rules.fll"))
        engine = fuzzylite.FllImporter().from_file(path)
    engine.output_variables[0].defuzzifier.resolution = 100

    def detect(rgb):
        for variable, values in zip(engine.input_variables, coordinates(rgb, space).values(), strict=True):
            variable.value = values.ravel()
        engine.process()
        return engine.output_variables[0].value.reshape(rgb.shape[:2])

    return detect


def row(space, kind, images):
    system, crop = random_rules(space, kind), images[0][:150, :150].copy()
    peer = peer_of(system, space)
    theirs = min(nanoseconds(peer, crop) for _ in range(5))
    start = time.process_time()
    detector = sfumato.default_engine().detector(system)
    found = sfumato.detect(crop, detector)
    set_up = time.process_time() - start
    assert np.abs(found - peer(crop)).max() < 5e-3

    def ours(image):
        return sfumato.detect(image, detector, threads=1)

    first, *later = (nanoseconds(ours, image) for image in images)
    again = min(nanoseconds(ours, images[0]) for _ in range(5))
    floats = min(nanoseconds(ours, images[0] / np.float32(255)) for _ in range(3))
    times = [f"{ours:.2f} ({theirs / ours:,.0f}x)" for ours in (first, np.median(later), again, floats)]
    return [f"{space}, {kind}", f"{theirs:,.0f}", *times, f"{set_up * 1e3:.0f}"]


if __name__ == "__main__":
    pictures = [np.ascontiguousarray(picture) for picture in mosaics(1920, 1080, 6, "RGB")]
    print_table(
        [
            "ns a pixel",
            "pyfuzzylite",
            "First image",
            "Later images",
            "The same again",
            "float32",
            "Set-up (ms)",
        ],
        [row(space, kind, pictures) for space, kind in product(SPACES, ("mamdani", "sugeno"))],
    )
