import numpy as np
import pytest

from sfumato.runtime.resizing import resized
from sfumato.runtime.sessions import open_session
from sfumato.runtime.verified import image_graph


@pytest.mark.parametrize("size", [1, 5, 32, 150])
def test_the_products_give_onnx_runtimes_own_antialiased_resize(size, rng):
    graph, rgb = image_graph()
    graph.output("ours", resized(graph, rgb, size), np.uint8, None)
    planes = graph.cast(graph.op("Transpose", rgb, perm=[0, 3, 1, 2]), np.float32)
    own = graph.op(
        "Resize", planes, "", "", [2, 3, size, size], mode="linear", antialias=1, exclude_outside=1
    )
    graph.output("theirs", graph.op("Transpose", own, perm=[0, 2, 3, 1]), np.float32, None)
    session = open_session(graph.to_model("test").SerializeToString(), threads=1)
    for height, width in [(1, 1), (size, size), (size, 7), (1000, 3), *rng.integers(1, 200, (40, 2))]:
        ours, theirs = session.run(None, {"image": rng.integers(0, 256, (2, height, width, 3), np.uint8)})
        assert np.abs(ours - theirs).max() < 0.51
