import os
import subprocess
import sys

import numpy as np
import pytest

import sfumato_kernels
from sfumato_kernels import gradients

DIGEST = """
import hashlib, numpy as np, sfumato, sfumato_kernels.machine as machine, sfumato_kernels.c_means as c_means
rng, digest = np.random.default_rng(0), hashlib.sha256()
for shape in (3, 3), (40, 531), (40, 70, 3):
    image = rng.integers(0, 256, shape, np.uint8)
    for name in "fuzzy-sobel", "fuzzy-mg", "sobel":
        for source in image, image / 255:
            digest.update(sfumato.detect(source, name).tobytes())
            digest.update(sfumato.detect(source, name, dtype="uint8").tobytes())
    digest.update(sfumato.detect(image, dtype="uint8").tobytes())
    digest.update(sfumato.apply(image, "rotate", degrees=31).tobytes())
    digest.update(sfumato.detect(image, "canny", low=0.05, soft=True).tobytes())
waves = np.sin(np.outer(np.arange(30), np.arange(1100)) / 3000)
hills = np.uint8(127 + 120 * waves + 7 * rng.random(waves.shape))
for name in "fuzzy-graded", "fuzzy-sobel", "fuzzy-mg", "fuzzy-mg-type2":
    for source in hills, hills / 255, np.tile(hills, (7, 1)):
        digest.update(sfumato.detect(source, name, dtype="uint8").tobytes())
digest.update(sfumato.FuzzySystem.load("fuzzy-sobel").evaluate(dx=rng.random(999), dy=0.3)["edges"].tobytes())
digest.update(sfumato.detect(image, smoothing=3).tobytes())
for source in image, image / 255:
    for colours in "saturation,lab_a", "red,deviation_7x7", "dark_line_9x9,mean_25x25":
        digest.update(sfumato.detect(source, "fuzzy-sobel", features=colours).tobytes())
digest.update(sfumato.minimize(lambda x: x.max(), [(0, 1)] * 9, budget=400).x.tobytes())
for points, fuzziness in (image.reshape(-1, 3), 2), (rng.random((999, 2)), 1.5):
    sums = c_means.accumulate(points, None, rng.random((4, points.shape[1])), fuzziness)
    digest.update(b"".join(np.asarray(part).tobytes() for part in sums))
print(machine.__file__, digest.hexdigest())
"""


@pytest.mark.skipif(len(sfumato_kernels.VARIANTS) < 2, reason="this processor runs one build only")
def test_the_builds_agree_bit_for_bit():
    digests = set()
    for variant in sfumato_kernels.VARIANTS:
        environment = os.environ | {"SFUMATO_KERNELS": variant}
        output = subprocess.check_output([sys.executable, "-c", DIGEST], env=environment, text=True)
        path, digest = output.rsplit(maxsplit=1)
        assert variant in path
        digests.add(digest)
    assert len(digests) == 1


def test_gradient_lookup_by_hand():
    # Signed central differences, with one table cell for each value in -2..2; the last is clamped.
    image, out = np.array([[0, 1, 2, 0, 9]], np.uint8), np.empty((1, 5), np.uint8)
    table = np.arange(25, dtype=np.uint8).reshape(5, 5)
    gradients.look_up(image, 0, 1, False, (2, 4, 1.0), (2, 4, 1.0), table, out, 0, 1)
    assert out.tolist() == [[17, 22, 7, 22, 22]]
    assert gradients.extremes(image, 0, 1, False, 0, 5, 0, 1) == ([-1, 0], [9, 0])


@pytest.mark.parametrize(("axis", "bottom"), [((0, 9, 1.0), 1), ((0, 4, 1.0), 2)])
def test_a_lookup_that_would_leave_its_arrays_is_refused(axis, bottom):
    image = np.zeros((1, 5), np.uint8)
    with pytest.raises(ValueError, match=r"does not fit|outside the image"):
        gradients.look_up(image, 1, 2, True, axis, axis, np.zeros((5, 5), np.uint8), image.copy(), 0, bottom)
