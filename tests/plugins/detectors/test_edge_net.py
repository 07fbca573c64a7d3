import subprocess
import sys
from functools import partial

import numpy as np
import onnx
import pytest
import skimage.data

import sfumato
from sfumato.runtime.tiles import Tiling, run_tiles
from sfumato.training.dense.weights import named_weights, set_stored_weights, stored_weights

ENGINE = sfumato.Engine()
detect = partial(ENGINE.detect, detector="edge-net")


@pytest.fixture(scope="module")
def tall():
    return np.vstack([skimage.data.astronaut()[:, 100:190], skimage.data.coffee()[:, 200:290]] * 2)[:-3]


def test_it_outlines_a_disc_and_passes_over_its_texture(rng):
    radius = np.hypot(*(np.indices((160, 160)) - 79.5))
    image = np.where(radius[..., None] < 50, (200, 120, 60), (60, 90, 150)) + rng.normal(0, 12, (160, 160, 1))
    edges = detect(image.clip(0, 255).astype(np.uint8))
    assert edges[np.abs(radius - 50) < 0.5].min() > 0.5
    assert edges[np.abs(radius - 50) > 6].max() < 0.2


@pytest.mark.parametrize(
    ("noise", "level"), [("salt-and-pepper", {"density": 0.3}), ("gaussian-noise", {"sigma": 30})]
)
def test_heavy_noise_leaves_most_of_the_map(noise, level):
    photograph = skimage.data.astronaut()[:256, 100:356]
    maps = detect(photograph), detect(sfumato.apply(photograph, noise, **level))
    assert np.corrcoef(*map(np.ravel, maps))[0, 1] > 0.9


@pytest.mark.parametrize("shape", [(1, 1), (1, 70), (33, 2, 3), (32, 64, 3), (95, 97)])
@pytest.mark.parametrize("level", [0, 128, 255])
def test_a_flat_image_of_any_size_has_no_edges(shape, level):
    edges = detect(np.full(shape, level, np.uint8))
    assert edges.shape == shape[:2]
    assert 0 <= edges.min() <= edges.max() < 0.2


def test_types_and_threads_do_not_change_the_result(tall):
    image, detector = tall[:150], ENGINE.detector("edge-net")
    expected, threaded = detect(image), np.empty(image.shape[:2], np.float32)
    np.testing.assert_array_equal(detect(image.astype(np.uint16) * 257), expected)
    np.testing.assert_array_equal(detect(image, dtype="uint8"), sfumato.to_uint8(expected))
    detector.detect_into(image, threaded, threads=3)
    np.testing.assert_allclose(threaded, expected, atol=1e-6)


@pytest.mark.parametrize("across", [False, True])
def test_tiles_agree_with_the_whole_image(tall, across):
    image, detector = tall.swapaxes(0, 1) if across else tall, ENGINE.detector("edge-net")
    tiling = Tiling(detector.halo, detector.alignment)
    tiles = list(run_tiles(lambda batch: detect(batch[0])[None], image, tiling, side=333))
    whole = sfumato.detect(image, "edge-net")
    assert len(tiles) == 6
    assert sum(edges.size for _, edges in tiles) == whole.size
    for region, edges in tiles:
        np.testing.assert_allclose(edges, whole[region], atol=1e-5)


def test_a_graphs_bands_agree_with_the_whole_image(tall, tmp_path):
    sfumato.write_image(tmp_path / "tall.png", tall)
    graph = sfumato.Graph()
    edges = graph.add("edges", "edge-net", graph.add("images", "read-images", path=tmp_path / "tall.png"))
    graph.add("save", "write-images", edges, path=tmp_path / "edges.png")
    assert not graph.run(tile_pixels=4 * 90 * 301, cache=False, report=False).failures
    found = sfumato.read_image(tmp_path / "edges.png")
    np.testing.assert_allclose(found / 255, detect(tall), atol=0.51 / 255)


def test_its_export_runs_as_a_detector_and_in_a_predictor(tall, tmp_path):
    path = sfumato.export_detector("edge-net", tmp_path / "e.onnx")
    assert ENGINE.detector(path).halo == ENGINE.detector("edge-net").halo
    for edges in (sfumato.detect(tall, path), sfumato.Predictor(path).detect([tall])[0]):
        np.testing.assert_allclose(edges, detect(tall), atol=1e-5)


def test_the_shipped_file_is_small_and_is_the_models_network(tall):
    detector, model = ENGINE.detector("edge-net"), ENGINE.create("model", "edge-net", {"start": "edge-net"})
    assert detector.file.stat().st_size < 1_000_000
    assert (detector.halo, detector.alignment) == (model.halo, model.stride)
    sfumato.training.load_tensorflow()
    network = model.build((None, None, 3), 1)
    set_stored_weights(network, named_weights(onnx.load(detector.file), stored_weights(network)))
    padded = np.pad(sfumato.to_float(tall[None, :80, :48]), [(0, 0), (8, 8), (8, 8), (0, 0)], "reflect")
    logits = np.asarray(model.infer(network, padded))[0, 8:-8, 8:-8, 0]
    np.testing.assert_allclose(detect(tall[:80, :48]), 1 / (1 + np.exp(-logits)), atol=1e-4)


def test_it_runs_without_the_training_and_analysis_extras():
    code = (
        "import sys; sys.modules.update(dict.fromkeys(['tensorflow', 'keras', 'scipy', 'skimage']));"
        "import numpy, sfumato; print(sfumato.detect(numpy.zeros((3, 4), 'uint8'), 'edge-net').shape)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "(3, 4)"


def test_files_that_are_no_edge_detector_are_named(tmp_path):
    with pytest.raises(sfumato.InputError, match=r"missing\.onnx: no such model file"):
        ENGINE.detector(tmp_path / "missing.onnx")
    (tmp_path / "cut.onnx").write_bytes(ENGINE.detector("edge-net").file.read_bytes()[:5000])
    with pytest.raises(sfumato.InputError, match=r"cut\.onnx: ONNX Runtime cannot load"):
        ENGINE.detector(tmp_path / "cut.onnx")
    model = ENGINE.detector("edge-net").onnx_model()
    model.graph.node.append(onnx.helper.make_node("Flatten", ["edges"], ["values"]))
    model.graph.output[0].CopyFrom(
        onnx.helper.make_tensor_value_info("values", onnx.TensorProto.FLOAT, ["N", None])
    )
    onnx.save(model, tmp_path / "classes.onnx")
    with pytest.raises(sfumato.UsageError, match=r"classes\.onnx does not find edges"):
        ENGINE.detector(tmp_path / "classes.onnx")
