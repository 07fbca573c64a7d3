"""Every built-in detector's maps: ``save FILE`` on one machine, then ``compare FILE`` on another."""

import platform
import sys

import numpy as np
from skimage import data

import sfumato

NEED_A_FILE = ("fuzzy", "onnx", "choquet-fusion")
# Their matrix products are summed by BLAS or ONNX Runtime, in an order that depends on the processor.
TOLERANCES = {"edge-net": 1e-5, "learned-edges": 1e-5, "feature-svm": 1e-3, "feature-svm-weighted": 1e-3}


def pictures():
    grey = data.camera()[100:228, 180:341]
    twelve_bits = grey.astype(np.uint16) * 15 + 100
    return {"grey": grey, "colour": data.astronaut()[40:161, 150:290], "deep": twelve_bits}


def maps():
    names = [entry.plugin.name for entry in sfumato.default_engine().registry.entries("detector")]
    return {
        f"{name} {kind} {dtype}": sfumato.detect(picture, name, dtype=dtype)
        for name in names
        if name not in NEED_A_FILE
        for kind, picture in pictures().items()
        for dtype in ("uint8", "float32")
    }


def compare(path):
    theirs, ours = np.load(path), maps()
    differing = [name for name in ours if not np.array_equal(ours[name], theirs[name])]
    failed = False
    for name in differing:
        difference = np.abs(ours[name] - theirs[name].astype(float)).max()
        allowed = TOLERANCES.get(name.split()[0], 0)
        if allowed and name.endswith("uint8"):
            allowed = 1
        failed |= bool(difference > allowed)
        print(f"{name}: differs by up to {difference:.2g}, and may by {allowed}")
    print(f"{len(ours) - len(differing)} of {len(ours)} maps are identical on {platform.machine()}.")
    return failed


if __name__ == "__main__":
    action, path = sys.argv[1:]
    sys.exit(compare(path) if action == "compare" else np.savez(path, **maps()))
