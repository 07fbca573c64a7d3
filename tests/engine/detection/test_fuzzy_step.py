"""Rule bases that take several images, or give several maps, classes or an image."""

import json

import numpy as np
import onnxruntime
import pytest
import skimage.color
import tifffile
from scipy import ndimage
from skimage import data as photographs

import sfumato
from sfumato import FuzzySystem, Graph, SfumatoError
from sfumato.images import channel_names, with_channels
from sfumato.images.no_data import missing_pixels

PHOTO = np.ascontiguousarray(photographs.astronaut()[100:400:5, 50:400:5])
RED, GREEN, BLUE = np.moveaxis(PHOTO / 255, -1, 0)
HIGH = {"range": [0, 1], "terms": {"high": "ramp(0, 1)"}}
DEGREE = {"defuzzifier": "weighted_sum", "terms": {"full": 1}}


def copying(**sources):
    """Each output is the input that it is given here."""
    return FuzzySystem.define(
        inputs=dict.fromkeys(sources.values(), HIGH),
        outputs=dict.fromkeys(sources, DEGREE),
        rules=[f"if {source} is high then {name} is full" for name, source in sources.items()],
    )


BOTH = FuzzySystem.define(
    inputs={"edge": HIGH, "saturation": HIGH},
    outputs={"both": DEGREE},
    rules=["if edge is high and saturation is high then both is full"],
)
SATURATION = skimage.color.rgb2hsv(PHOTO)[..., 1]


def run_file(path, **inputs):
    session = onnxruntime.InferenceSession(path)
    found = session.run(None, {name: image[np.newaxis] for name, image in inputs.items()})
    return {output.name: batch[0] for output, batch in zip(session.get_outputs(), found, strict=True)}


def test_several_maps(tmp_path):
    system = copying(first="blue", second="red")
    exported = run_file(sfumato.export_detector(system, tmp_path / "m.onnx", gives="maps"), image=PHOTO)
    for maps in (sfumato.apply(PHOTO, system), exported):
        assert list(maps) == ["first", "second"]
        np.testing.assert_allclose([maps["first"], maps["second"]], [BLUE, RED], atol=2e-5)
    np.testing.assert_allclose(sfumato.apply(PHOTO, system, output="second"), RED, atol=2e-5)


@pytest.mark.parametrize(
    ("terms", "output", "numbers"),
    [
        ({"warm": 10, "cold": 255}, {}, [0, 10, 255]),
        ({"warm": 10, "cold": 0}, {"default": 7}, [7, 10, 0]),
        ({"warm": "ramp(0, 1)", "cold": "ramp(1, 0)"}, {"range": [0, 1]}, [0, 1, 2]),
    ],
)
def test_a_class_is_the_strongest_term(terms, output, numbers, tmp_path):
    system = FuzzySystem.define(
        inputs={name: {"range": [0, 255], "terms": {"high": "ramp(50, 255)"}} for name in ("red", "blue")},
        outputs={"kind": {"terms": terms, **output}},
        rules=["if red is high then kind is warm", "if blue is high then kind is cold"],
        detector={"gives": "classes"},
    )
    expected = np.array(numbers)[np.argmax([np.full_like(RED, 50 / 255), RED, BLUE], axis=0)]
    assert len(np.unique(expected)) == 3
    for image in (PHOTO, PHOTO * np.uint16(257)):
        np.testing.assert_array_equal(sfumato.apply(image, system), expected.astype(np.uint8), strict=True)
    exported = run_file(sfumato.export_detector(system, tmp_path / "m.onnx"), image=PHOTO)
    np.testing.assert_array_equal(exported["classes"], expected)
    y, x = np.argwhere(expected == numbers[2])[0]
    assert sfumato.FuzzyStep(rules=system.text).explain(PHOTO, x=x, y=y).chosen == f"{numbers[2]}: cold"
    for source, cause in ((system, "give classes, not a map"), (tmp_path / "m.onnx", "not a detector")):
        with pytest.raises(SfumatoError, match=cause):
            sfumato.detect(PHOTO, source)


def test_the_greatest_of_several_outputs_is_the_class():
    found = sfumato.apply(PHOTO, copying(r="red", g="green", b="blue"), gives="classes")
    np.testing.assert_array_equal(found, np.where(PHOTO.any(axis=2), PHOTO.argmax(axis=2) + 1, 0))


def test_outputs_make_a_colour_picture_in_any_order(tmp_path):
    system, features = copying(blue="r", red="b", green="g"), ["red", "blue", "green"]
    for image in (PHOTO, PHOTO * np.uint16(257), PHOTO / np.float32(255)):
        found = sfumato.apply(image, system, gives="image", features=features)
        assert (found.dtype, channel_names(found)) == (image.dtype, ("red", "green", "blue"))
        np.testing.assert_allclose(found, image[..., ::-1], rtol=0, atol=1e-6)
    path = sfumato.export_detector(system, tmp_path / "m.onnx", gives="image", features=features)
    np.testing.assert_array_equal(run_file(path, image=PHOTO)["result"], PHOTO[..., ::-1])


def enhanced(image):
    """The shipped rules, by hand."""
    x = (image - image.min()) / np.ptp(image * 1.0)
    bright, middle = np.where(x < 0.5, 2 * x**2, 1 - 2 * (1 - x) ** 2), 1 - abs(2 * x - 1)
    return (middle * x + bright) / (1 + middle)


def test_contrast_enhancement(tmp_path):
    dull = PHOTO // 3 + np.uint8(80)
    for image in (dull, dull[..., 1].copy(), with_channels(np.dstack([dull, dull]), list("abcdef"))):
        found = sfumato.apply(image, "enhance-contrast")
        assert (found.dtype, channel_names(found)) == (np.uint8, channel_names(image))
        assert np.abs(found - 255 * enhanced(np.asarray(image))).max() <= 0.51
    np.testing.assert_allclose(sfumato.apply(dull / 255, "enhance-contrast"), enhanced(dull), atol=1e-5)
    exported = run_file(sfumato.export_detector("enhance-contrast", tmp_path / "m.onnx"), image=dull)
    assert np.abs(exported["result"] - 255 * enhanced(dull)).max() <= 0.51


def test_each_input_has_its_own_image(tmp_path):
    edges, plane = sfumato.detect(PHOTO, "sobel", gain=4), SATURATION.astype(np.float32)
    expected = np.minimum(edges, SATURATION)
    path = sfumato.export_detector(BOTH, tmp_path / "m.onnx", inputs=["edge", "saturation"])
    for found in (
        sfumato.apply(edges, BOTH, plane),  # A grey image is the input itself, whatever its name.
        sfumato.apply(edges, BOTH, PHOTO),
        sfumato.apply(PHOTO, BOTH, edges, inputs=["image", "edge"]),
        run_file(path, edge=edges, saturation=plane)["both"],
    ):
        np.testing.assert_allclose(found, expected, atol=2e-5)
    explanation = sfumato.FuzzyStep(rules=BOTH.text, inputs=("edge", "image")).explain(
        edges, PHOTO, x=30, y=20
    )
    assert explanation.edge == pytest.approx(expected[20, 30], abs=1e-5)


@pytest.mark.parametrize(
    ("others", "parameters", "cause"),
    [
        ([PHOTO[1:]], {}, "differ in size: 70x60 and 70x59"),
        ([PHOTO, PHOTO], {}, "one for each of edge, saturation, not 3"),
        ([PHOTO], {"inputs": ["edge", "saturaton"]}, "did you mean 'saturation'"),
        ([], {"inputs": ["edge"]}, "no image is given for: saturation"),
        ([], {"inputs": ["edge", "image"]}, "it is given 1 image"),
        ([], {}, "the input 'edge' is, and the image's channels are grey"),
    ],
)
def test_wrong_images_are_named(others, parameters, cause):
    with pytest.raises(SfumatoError, match=cause):
        sfumato.apply(sfumato.to_grey(PHOTO), BOTH, *others, **parameters)


@pytest.fixture
def folder(tmp_path):
    sfumato.write_image(tmp_path / "photo.tif", PHOTO)
    BOTH.save(tmp_path / "both.yaml")
    copying(rough="deviation_9x9_of_red", tint="saturation").save(tmp_path / "two.yaml")
    (tmp_path / "graph.yaml").write_text(
        """
steps:
  images: {use: read-images, with: {path: photo.tif}}
  better: {use: enhance-contrast, from: images}
  two: {use: two.yaml, from: better, with: {gives: maps, adapt: true, smoothing: 1}}
  both: {use: both.yaml, from: {saturation: images, edge: two.rough}}
  save: {use: write-images, from: both, with: {path: out.tif, dtype: float32}}
"""
    )
    better = sfumato.apply(PHOTO, "enhance-contrast")
    rough = sfumato.apply(better, tmp_path / "two.yaml", adapt=True, smoothing=1)["rough"]
    return tmp_path, sfumato.apply(rough, BOTH, PHOTO)


@pytest.mark.parametrize("options", [{}, {"tile_pixels": 1200}])
def test_a_graph_gives_the_same_whole_and_in_tiles(folder, options):
    path, expected = folder
    assert Graph.load(path / "graph.yaml").run(cache=path / "cache", report=False, **options).ok
    np.testing.assert_array_equal(sfumato.read_image(path / "out.tif"), expected)


def test_a_graph_that_branches_exports(folder):
    path, expected = folder
    (found,) = run_file(Graph.load(path / "graph.yaml").export(path / "m.onnx"), image=PHOTO).values()
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_a_graph_of_arrays_names_its_inputs():
    graph, edges = Graph(), sfumato.detect(PHOTO, "sobel")
    graph.add("both", BOTH, {"saturation": PHOTO, "edge": edges})
    np.testing.assert_array_equal(graph.run().arrays("both")[0], sfumato.apply(edges, BOTH, PHOTO))


def test_missing_pixels_stay_missing_and_count_in_no_range(tmp_path):
    heights = np.linspace(100, 900, 60, dtype=np.float32).reshape(6, 10)
    expected = enhanced(heights[1:])
    heights[0] = -9999
    tifffile.imwrite(tmp_path / "heights.tif", heights, extratags=[(42113, "s", 0, "-9999", True)])
    found = sfumato.apply(sfumato.read_image(tmp_path / "heights.tif"), "enhance-contrast")
    np.testing.assert_allclose(found[1:], expected, atol=1e-5)
    np.testing.assert_array_equal(missing_pixels(found), heights == -9999)


def test_bands_and_threads_change_nothing():
    image = np.tile(photographs.astronaut(), (2, 2, 1))
    system = copying(rough="deviation_31x31_of_green")
    one, two = (sfumato.apply(image, system, threads=threads, levels=(0, 1)) for threads in (1, 2))
    np.testing.assert_array_equal(one, two)
    mean, square = (ndimage.uniform_filter((image[..., 1] / 255) ** n, 31, mode="nearest") for n in (1, 2))
    np.testing.assert_allclose(one, 2 * np.sqrt(np.maximum(square - mean**2, 0)), atol=1e-5)


def test_the_commands(folder, cli):
    path, _ = folder
    written = json.loads(
        cli("fuzzy", "apply", path / "two.yaml", path / "photo.tif", "-o", path / "o", "--json").stdout
    )
    assert len(written["written"]) == 2
    assert np.abs(sfumato.read_image(path / "o/tint/photo.png") - 255 * SATURATION).max() <= 0.51
    cli("fuzzy", "apply", "enhance-contrast", path / "photo.tif", "-o", path / "better.png")
    np.testing.assert_array_equal(
        sfumato.read_image(path / "better.png"), sfumato.apply(PHOTO, "enhance-contrast")
    )
    told = cli(
        "fuzzy", "explain", path / "two.yaml", path / "photo.tif", "--pixel", 3, 4, "--set", "gives=classes"
    )
    assert "Class " in told.stdout


def test_a_lone_input_is_told_how_to_be_the_image_itself():
    system = FuzzySystem.define(
        inputs={"ndvi": {"range": [-1, 1], "terms": {"high": "ramp(-1, 1)"}}},
        outputs={"green": DEGREE},
        rules=["if ndvi is high then green is full"],
    )
    index = np.array([[-0.5, 0, 0.5]], np.float32)
    with pytest.raises(SfumatoError, match=r"features=grey,\s.*from: \{ndvi: STEP\}"):
        sfumato.apply(index, system)
    for saying in ({"features": "grey"}, {"inputs": "ndvi"}):
        assert sfumato.apply(index, system, **saying)[0] == pytest.approx([0.25, 0.5, 0.75], abs=1e-3)


@pytest.mark.parametrize(
    ("space", "ranges"),
    [
        ("lab", {"lightness": [0, 100], "lab_a": [-128, 127]}),
        ("hsv", {"h": [0, 360], "s": [0, 1], "v": [0, 255]}),
    ],
)
def test_rules_give_the_same_after_a_change_of_colour_space(space, ranges):
    inputs = {
        name: {"range": [low, high], "terms": {"mid": f"triangle({low}, {(low + high) / 2}, {high})"}}
        for name, (low, high) in ranges.items()
    }
    rule = f"if {' and '.join(f'{name} is mid' for name in ranges)} then all is full"
    system = FuzzySystem.define(inputs=inputs, outputs={"all": DEGREE}, rules=[rule])
    converted = sfumato.apply(PHOTO, "colour-space", to=space)
    np.testing.assert_allclose(sfumato.apply(converted, system), sfumato.apply(PHOTO, system), atol=1e-3)


def test_unnamed_channels_are_suggested_by_number():
    with pytest.raises(SfumatoError, match="features=channel_0,channel_1"):
        sfumato.apply(with_channels(PHOTO[..., :2]), copying(first="dapi", second="gfp"))
