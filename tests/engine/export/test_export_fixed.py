from pathlib import Path

import numpy as np
import onnx
import pytest

import sfumato
from sfumato.runtime.format import EDGES, Description
from sfumato.runtime.sessions import open_session
from sfumato.runtime.verified import image_graph, write

STORED = Path(__file__).parents[2] / "stored"


def assert_plain(path):
    graph = onnx.load(path).graph
    constants = {tensor.name for tensor in graph.initializer}
    kinds = {value.name: value.type.tensor_type for value in (*graph.input, *graph.value_info, *graph.output)}
    for node in graph.node:
        assert node.op_type not in ("If", "Scan", "Shape", "Range")
        assert not set(node.input) <= constants | {""}
        assert not any(attribute.name == "antialias" for attribute in node.attribute)
        assert kinds[node.output[0]].elem_type != onnx.TensorProto.DOUBLE
        assert all(side.dim_value for side in kinds[node.output[0]].shape.dim)


@pytest.mark.parametrize("name", ["version-1/classifier", "version-1/segmenter", "version-1/detector"])
def test_a_stored_file_gives_its_answers_at_one_size(cli, name, tmp_path, rng):
    source, fixed = STORED / f"{name}.onnx", tmp_path / "fixed.onnx"
    assert cli("export", source, "-o", fixed, "--size", "45x31").exit_code == 0
    assert_plain(fixed)
    images, predictor = rng.integers(0, 256, (3, 31, 45, 3), np.uint8), sfumato.Predictor(fixed)
    assert (predictor.size, predictor.labels) == ((45, 31), sfumato.Predictor(source).labels)
    expected = list(sfumato.Predictor(source).outputs(images))
    np.testing.assert_allclose(list(predictor.outputs(images)), expected, atol=1e-4)
    with pytest.raises(sfumato.InputError, match="takes only images of 45x31, not 31x45"):
        predictor.predict([images[0].transpose(1, 0, 2)])


def test_a_file_of_named_channels_keeps_them(tmp_path):
    fixed = sfumato.export_fixed(STORED / "version-2/segmenter.onnx", tmp_path / "f.onnx", (16, 12))
    assert open_session(fixed).get_inputs()[0].shape == [1, 12, 16, 2]
    assert sfumato.Predictor(fixed).form.channels == ("CT", "PET")


def test_an_image_too_large_for_one_tile_is_run_whole(tmp_path, rng):
    fixed = sfumato.export_fixed(STORED / "version-1/detector.onnx", tmp_path / "f.onnx", (3000, 2))
    image = rng.integers(0, 256, (2, 3000), np.uint8)
    np.testing.assert_allclose(sfumato.detect(image, fixed), sfumato.detect(image, "sobel"), atol=1e-5)


def test_a_graph_and_a_detector_are_fixed_in_one_command(cli, tmp_path, rng):
    (graph := tmp_path / "graph.yaml").write_text(
        "steps:\n  read: {use: read-images, with: {path: .}}\n"
        "  edges: {use: fuzzy-sobel-monotone, from: read}\n"
    )
    image = rng.integers(0, 256, (9, 20), np.uint8)
    for source in (graph, "fuzzy-sobel-monotone"):
        assert cli("export", source, "-o", tmp_path / "f.onnx", "--size", "20X9").exit_code == 0
        assert_plain(tmp_path / "f.onnx")
        (edges,) = sfumato.Predictor(tmp_path / "f.onnx").detect([image])
        np.testing.assert_allclose(edges, sfumato.detect(image, "fuzzy-sobel-monotone"), atol=1e-3)


def test_rules_on_numbers_get_rows_of_float32(cli, tmp_path):
    assert (
        cli("export", STORED / "version-1/tipper.yaml", "-o", tmp_path / "t.onnx", "--size", "1x1").exit_code
        == 0
    )
    assert_plain(tmp_path / "t.onnx")
    (tip,) = open_session(tmp_path / "t.onnx").run(None, dict.fromkeys(["service", "food"], np.float32([5])))
    assert tip == pytest.approx([12.5], abs=1e-3)  # by symmetry


@pytest.mark.parametrize("top", [1, 1e-4])
def test_rules_that_float32_cannot_follow_are_refused_by_output(cli, tmp_path, top):
    # The sigmoid is inverted at a strength that float32 rounds to 1, though only within 0.01 of the centre.
    (rules := tmp_path / "rules.yaml").write_text(
        "inputs: {x: {range: [-10, 10], terms: {near: 'bell(0, 0.1, 3)'}}}\n"
        f"outputs: {{y: {{range: [0, {top:f}], defuzzifier: weighted_average,\n"
        f"  terms: {{up: 'sigmoid({top / 2:f}, {30 / top:f})'}}}}}}\n"
        "rules: [if x is near then y is up]\n"
    )
    result = cli("export", rules, "-o", tmp_path / "f.onnx", "--size", "1x1")
    assert (result.exit_code, (tmp_path / "f.onnx").exists()) == (2, False)
    assert "the output 'y' is off by more than 0.001 of its range" in result.stderr


def test_a_mirror_by_slicing_becomes_a_gather(tmp_path, rng):
    graph, rgb = image_graph()
    mirrored = graph.op(
        "Slice", graph.grey(rgb), [0, 0, 10**9], [10**9, 10**9, -(10**9)], [0, 1, 2], [1, 1, -1]
    )
    graph.output(EDGES, mirrored, np.float32, ["N", "H", "W"])
    write(graph, Description("edges", [], {}), tmp_path / "m.onnx")
    fixed = sfumato.export_fixed(tmp_path / "m.onnx", tmp_path / "f.onnx", (5, 3))
    assert "Slice" not in [node.op_type for node in onnx.load(fixed).graph.node]
    image = rng.integers(0, 256, (3, 5), np.uint8)
    np.testing.assert_array_equal(sfumato.Predictor(fixed).detect([image])[0], image[:, ::-1])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("model.onnx -o out.onnx", "exported already"),
        ("model.onnx -o out.c", "exported already"),
        ("model.onnx -o out.tflite", "add --size WxH"),
        ("model.onnx -o model.onnx --size 8x8", "model.onnx"),
        ("model.onnx -o out.onnx --size 0x8", "from 1x1"),
        ("model.onnx -o out.onnx --size 99999x99999", "from 1x1"),
        ("sobel -o out.onnx --size 640", "such as 640x480"),
        ("sobel -o out.c --size 8x8", "leave out --size"),
    ],
)
def test_mistakes_are_named_and_nothing_is_written(cli, tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    Path("model.onnx").write_bytes(content := (STORED / "version-1/classifier.onnx").read_bytes())
    result = cli("export", *words.split())
    assert result.exit_code == 2
    assert message in result.stderr
    assert (list(tmp_path.glob("out.*")), Path("model.onnx").read_bytes()) == ([], content)


def test_a_fixed_file_cannot_take_another_size(tmp_path):
    fixed = sfumato.export_fixed(STORED / "version-1/detector.onnx", tmp_path / "f.onnx", (8, 6))
    with pytest.raises(sfumato.UsageError, match="is fixed at 8x6"):
        sfumato.export_fixed(fixed, tmp_path / "g.onnx", (6, 8))
