import numpy as np
import PIL.Image
import PIL.ImageDraw
import pytest
from click.testing import CliRunner

import sfumato
from sfumato import InputError, UsageError
from sfumato.cli import main
from sfumato.datasets import NamedClasses, find_class_map, survey_truth
from sfumato.datasets.masks import as_mask
from sfumato.images import with_channels
from sfumato.learn import learn_pixel_rules

RED, GREEN = (255, 0, 0), (0, 160, 0)


def scene(seed, colours=((40, 90, 40), (170, 150, 160))):
    """A noisy disc on a ground, and its mask."""
    rng = np.random.default_rng(seed)
    rows, columns = np.mgrid[:48, :56] - rng.integers(20, 28, (2, 1, 1))
    mask = (np.hypot(rows, columns) < 13).astype(np.uint8)
    return (np.array(colours)[mask] + rng.integers(0, 30, (48, 56, len(colours[0])))).astype(np.uint8), mask


def strokes_of(mask):
    strokes = np.full(mask.shape, -1)
    strokes[22:25], strokes[:, 22:25] = mask[22:25], mask[:, 22:25]
    return strokes


def sfumato_says(*words):
    result = CliRunner().invoke(main, list(map(str, words)))
    assert result.exit_code == 0, result.output
    return result.output


def data_set(root, folder, paint):
    image, mask = scene(0)
    sfumato.write_image(root / "images/a.png", image)
    (root / folder).mkdir()
    PIL.Image.fromarray(np.array(paint, np.uint8)[strokes_of(mask)]).save(root / folder / "a.png")
    return root


def trained(root, **settings):
    sfumato.train(root, "rules", output=root / "rules.yaml", progress=False, **settings)
    return sfumato.Predictor(root / "rules.yaml")


def test_the_commands_take_the_learned_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number in range(4):
        image, mask = scene(number)
        folder = "data" if number < 3 else "new"
        sfumato.write_image(f"{folder}/images/{number}.png", image)
        sfumato.write_image(f"{folder}/masks/{number}.png", mask * np.uint8(255))
    sfumato_says(
        "train", "data", "--task", "segment", "--model", "rules", "-o", "r.yaml", "--classes", "disc"
    )
    assert len(sfumato.FuzzySystem.load("r.yaml").blocks[0].rules) <= 16
    sfumato_says("export", "r.yaml", "-o", "r.onnx")
    for model in "r.yaml", "r.onnx":
        sfumato_says("predict", model, "new/images", "-o", f"masks-{model[2:]}")
        assert (sfumato.read_image(f"masks-{model[2:]}/3.png") == mask * 255).mean() > 0.99
        assert sfumato.evaluate(model, "new").values["iou"] > 0.95
        predictor = sfumato.Predictor(model)
        assert predictor.labels == ["background", "disc"]
        assert (predictor.predict([image]).labels[0] == predictor.segment(image)[0]).all()
    assert "class = disc" in sfumato_says("fuzzy", "explain", "r.yaml", "new/images/3.png", "--pixel", 24, 24)


@pytest.mark.parametrize(
    ("folder", "paint", "classes", "written"),
    [
        ("strokes", [(*GREEN, 255), (*RED, 255), (0, 0, 0, 0)], None, [GREEN, RED]),
        ("strokes", [(*RED, 90), (*GREEN, 90), (9, 9, 9, 0)], "ground=#ff0000,disc=#00a000", [RED, GREEN]),
        ("strokes", [(0, 0, 0, 255), (255, 255, 255, 255), (0, 0, 0, 0)], "ground,disc", [0, 255]),
        ("Scribbles", [GREEN, RED, (255, 255, 255)], None, [GREEN, RED]),
        ("strokes", [1, 2, 0], "ground,disc", [1, 2]),
        ("masks", [0, 1, 255], None, [0, 1]),
        ("masks", [(*GREEN, 255), (*RED, 255), (0, 0, 0, 0)], "ignore=transparent", [GREEN, RED]),
    ],
)
def test_strokes_as_people_save_them(tmp_path, folder, paint, classes, written):
    data_set(tmp_path, folder, paint)
    image, mask = scene(1)
    if folder != "masks":
        sfumato.write_image(tmp_path / "images/unmarked.png", image)
    predictor = trained(tmp_path, classes=classes)
    assert predictor.mask_values.tolist() == np.array(written).tolist()
    assert (predictor.segment(image)[0] == mask).mean() > 0.98
    assert sfumato.evaluate(tmp_path / "rules.yaml", tmp_path).values["iou"] > 0.95


@pytest.mark.parametrize(
    ("folder", "paint", "message"),
    [
        ("masks", [(*GREEN, 255), (*RED, 255), (0, 0, 0, 0)], "name their folder strokes"),
        ("strokes", [RED, (255, 255, 255), (0, 0, 0)], "black or white may be unmarked"),
        ("strokes", [(*RED, 255), (*RED, 255), (0, 0, 0, 0)], "at least two classes"),
    ],
)
def test_strokes_that_could_mean_two_things_are_refused(tmp_path, folder, paint, message):
    with pytest.raises(InputError, match=message):
        trained(data_set(tmp_path, folder, paint))


@pytest.mark.parametrize("canvas", [(0, 0, 0, 0), (255, 255, 255, 255)])
def test_soft_brushes_keep_their_classes_and_none_is_dropped(canvas):
    def read(green_width, classes=None):
        drawn = PIL.Image.new("RGBA", (400, 400), canvas)
        PIL.ImageDraw.Draw(drawn).line((20, 20, 370, 110), RED, 40)
        PIL.ImageDraw.Draw(drawn).line((20, 150, 370, 220), (0, 0, 255), 40)
        PIL.ImageDraw.Draw(drawn).line((20, 300, 370, 380), GREEN, green_width)
        strokes = np.asarray(drawn.resize((100, 100), PIL.Image.Resampling.LANCZOS))
        survey = survey_truth(sfumato.Dataset.of([strokes[..., 0]], [strokes]))
        numbers = find_class_map(survey, NamedClasses.parse(classes), True).numbers(as_mask(strokes).values)
        return numbers[[16, 46, 85, 65], 50].tolist()

    assert read(60) == [2, 0, 1, 255]
    assert read(10, "a=#ff0000,b=#0000ff,c=#00a000") == [0, 1, 2, 255]
    with pytest.raises(InputError, match="may be a class or a soft border"):
        read(10)


@pytest.mark.parametrize(
    ("colours", "convert"),
    [
        ([[40], [140]], lambda image: image[..., 0]),
        ([[40], [140]], lambda image: image[..., 0] * np.uint16(9) + np.uint16(300)),
        ([[40], [140]], lambda image: image[..., 0] * np.float32(-7.5)),
        ([[40, 9, 9], [140, 9, 9]], lambda image: image / np.float32(255)),
        ([[9, 40], [9, 140]], lambda image: with_channels(image, ["DAPI", "GFP-2"])),
        ([[9, 9, 9, 9, 40], [9, 9, 9, 9, 140]], lambda image: image * np.uint16(50)),
    ],
)
def test_any_channels_and_units_run_as_rules_and_exported(tmp_path, colours, convert):
    (image, mask), (other, truth) = scene(0, colours), scene(1, colours)
    learn_pixel_rules([convert(image)], [strokes_of(mask)]).save(tmp_path / "rules.yaml")
    sfumato.export_detector(tmp_path / "rules.yaml", tmp_path / "rules.onnx")
    for name in "rules.yaml", "rules.onnx":
        predictor = sfumato.Predictor(tmp_path / name)
        assert (predictor.mask_values[predictor.segment(convert(other))[0]] == truth + 1).mean() > 0.98


def test_it_finds_thin_lines_that_no_grey_level_tells():
    def cracked(seed):
        rng = np.random.default_rng(seed)
        mask = np.zeros((64, 64), np.uint8)
        mask[rng.integers(5, 60)] = mask[:, rng.integers(5, 60)] = 1
        ground = np.linspace(60, 220, 64) + rng.normal(0, 3, mask.shape)
        return (ground - 30 * mask).astype(np.uint8), mask

    images, masks = zip(*map(cracked, range(3)), strict=True)
    system = learn_pixel_rules(images[:2], masks[:2])
    assert ((sfumato.apply(images[2], system.text) == 2) != masks[2]).sum() < 10
    assert learn_pixel_rules(images[:2], masks[:2]).text == system.text


def test_arrays_that_cannot_be_learned_from_are_refused():
    image, mask = scene(0)
    for images, masks, message in [
        ([image], [mask * 0], "at least two"),
        ([image], [mask[1:]], "is for an image of shape"),
        ([image], [mask * 0.5], "class numbers from 0"),
        (image, mask, "a list of images"),
        ([image, with_channels(image, "abc")], [mask, mask], "choose the same"),
    ]:
        with pytest.raises((InputError, UsageError), match=message):
            learn_pixel_rules(images, masks)


def test_exported_rules_with_several_maps_of_named_channels_predict(tmp_path):
    (tmp_path / "two.yaml").write_text(
        """
        inputs:
          gfp: {range: [0, 4000], terms: {high: "ramp(1000, 3000)"}}
          dapi: {range: [0, 4000], terms: {high: "ramp(0, 2000)"}}
        outputs:
          green: {defuzzifier: weighted_sum, terms: {present: 1}}
          nuclear: {defuzzifier: weighted_sum, terms: {present: 1}}
        rules:
          - if gfp is high then green is present
          - if dapi is high then nuclear is present
        detector: {gives: maps}
        """
    )
    image = with_channels(np.array([[[500, 2000], [3000, 0]]], np.uint16), ["DAPI", "GFP"])
    model = sfumato.export_detector(tmp_path / "two.yaml", tmp_path / "two.onnx")
    expected = [[[0.5, 0.25], [0, 1]]]
    np.testing.assert_allclose(sfumato.Predictor(model).predict([image])[0], expected, atol=1e-5)
    sfumato.write_image(tmp_path / "cell.tif", image)
    sfumato_says("predict", model, tmp_path / "cell.tif", "-o", tmp_path / "maps")
    np.testing.assert_allclose(sfumato.read_image(tmp_path / "maps/cell.tif"), expected, atol=1e-5)
    with pytest.raises(UsageError, match="the image's channels are a, b"):
        sfumato.Predictor(model).predict([with_channels(image, ["a", "b"])])
