import numpy as np
import PIL.Image
import pytest
import tifffile

import sfumato
from mask_sets import COLOURS, blurred, compressed, photographed, regions, save, with_palette
from sfumato.datasets.class_map import NamedClasses, find_class_map
from sfumato.datasets.masks import read_mask, survey_masks
from sfumato.images.finding import find_images

u8 = np.uint8
NOISE = np.random.default_rng(1)


def levels(*values, dtype=u8):
    return lambda mask: np.array(values, dtype)[mask]


def alpha(colour, mask, opacity=255):
    return np.dstack([np.broadcast_to(colour, (*mask.shape, 3)), (mask > 0) * opacity]).astype(u8)


def supersampled(mask):
    cover = sum(np.roll(mask, shift, (0, 1)) for shift in ((0, 0), (0, 1), (1, 0), (1, 1)))
    return np.array([0, 64, 127, 191, 255], u8)[cover]


def halved(mask):
    return mask << (np.arange(mask.shape[1]) % 20 > 9).astype(u8)


def speck(number):
    return np.pad(np.array([[3 * (number == 1)]], u8), [(0, 71), (0, 87)])


# The number of classes, the suffix, how a mask is saved, and the share of pixels that may come back wrong.
WAYS = {
    "0/1": (2, "png", levels(0, 1), 0),
    "0/255": (2, "bmp", levels(0, 255), 0),
    "0/38": (2, "png", levels(0, 38), 0),
    "one bit": (2, "png", lambda m: m > 0, 0),
    "one bit TIFF": (2, "tif", lambda m: PIL.Image.fromarray(m > 0), 0),
    "GIF": (2, "gif", levels(0, 255), 0),
    "PGM": (3, "pgm", levels(0, 1, 2), 0),
    "white RGB": (2, "png", levels((0, 0, 0), (255, 255, 255)), 0),
    "red on white": (2, "png", levels((255, 255, 255), (255, 0, 0)), 0),
    "soft 237": (2, "png", lambda m: blurred(m * u8(237)), 0.004),
    "soft 100": (2, "png", lambda m: blurred(m * u8(100)), 0.004),
    "very soft": (2, "png", lambda m: blurred(m * u8(255), 3), 0.01),
    "supersampled": (2, "png", supersampled, 0.01),
    "soft 16 bits": (2, "png", lambda m: blurred(m * u8(255)) * np.uint16(257), 0.004),
    "soft floats": (2, "tif", lambda m: blurred(m * u8(255)) / np.float32(255), 0.004),
    "soft greys": (3, "png", lambda m: blurred(levels(0, 128, 255)(m), 0.7), 0.01),
    "soft colours": (4, "png", lambda m: blurred(COLOURS[m], 0.7), 0.005),
    "JPEG": (2, "jpg", levels(0, 255), 0),
    "JPEG, then PNG": (2, "png", lambda m: compressed(m * u8(255), 40), 0.002),
    "JPEG greys": (3, "jpg", levels(0, 128, 255), 0.005),
    "JPEG red": (2, "jpg", levels((0, 0, 0), (255, 0, 0)), 0.005),
    "JPEG colours": (4, "jpg", lambda m: COLOURS[m], 0.01),
    "indices": (4, "png", levels(0, 1, 2, 3), 0),
    "indices in RGB": (4, "png", lambda m: np.dstack([m] * 3), 0),
    "spread greys": (4, "png", levels(0, 85, 170, 255), 0),
    "colours": (4, "png", lambda m: COLOURS[m], 0),
    "opaque RGBA": (4, "png", lambda m: alpha(COLOURS[m], m + 1), 0),
    "palette": (4, "png", lambda m: with_palette(m, [(0, 0, 0), (128, 0, 0), (0, 128, 0), (9, 9, 200)]), 0),
    "palette TIFF": (3, "tif", lambda m: with_palette(m, [(90, 0, 90), (128, 0, 0), (0, 128, 0)]), 0),
    "empty palette": (3, "png", lambda m: with_palette(m, [(0, 0, 0)] * 256), 0),
    "adaptive palette": (4, "gif", lambda m: COLOURS[m], 0),
    "quantized": (4, "png", lambda m: PIL.Image.fromarray(COLOURS[m]).quantize(8), 0),
    "two opacities": (3, "png", levels((0, 0, 0, 0), (0, 0, 255, 100), (255, 0, 0, 255)), 0),
    "indices in RGBA": (4, "png", lambda m: np.dstack([m] * 4), 0),
    "black by alpha": (2, "png", lambda m: alpha(0, m), 0),
    "white by alpha": (2, "png", lambda m: alpha(255, m), 0),
    "alpha of 1": (2, "png", lambda m: alpha(0, m, 1), 0),
    "soft alpha": (2, "png", lambda m: blurred(alpha(255 * m[..., None], m)), 0.004),
    "colours by alpha": (4, "png", lambda m: alpha(COLOURS[m], m, 128), 0),
    "cut out": (2, "png", lambda m: alpha(photographed(m, NOISE), m), 0),
    "0/65535": (2, "png", levels(0, 65535, dtype=np.uint16), 0),
    "16-bit indices": (4, "png", levels(0, 1, 2, 3, dtype=np.uint16), 0),
    "16-bit codes": (3, "tif", levels(0, 1000, 2000, dtype=np.uint16), 0),
    "int64": (3, "tif", levels(0, 1, 2, dtype=np.int64), 0),
    "float indices": (3, "tif", levels(0, 1, 2, dtype=np.float64), 0),
}
# No rule covers these, but the --classes that the refusal shows reads them.
REFUSED = {"red on white", "soft 100", "supersampled", "soft greys", "soft colours", "soft alpha", "cut out"}
REFUSED |= {"JPEG greys", "JPEG red", "JPEG colours"}


def advice(refusal):
    return str(refusal.value).split('"')[-2]


def read_set(folder, classes=None):
    files = find_images(folder).images
    survey = survey_masks(files)
    assert not survey.unreadable
    class_map = find_class_map(survey, NamedClasses.parse(classes))
    return class_map, np.array([class_map.numbers(read_mask(file).values) for file in files])


def written(folder, masks, suffix="png"):
    for number, mask in enumerate(masks):
        save(folder / f"{number}.{suffix}", mask)
    return folder


@pytest.mark.parametrize("way", WAYS)
def test_masks_as_people_save_them(way, tmp_path, rng):
    classes, suffix, saved, slack = WAYS[way]
    masks = [regions(rng, classes, (110, 140)) for _ in range(4)]
    masks += [masks[0] * 0, masks[0] * (masks[0] == classes - 1)]
    truth, named = written(tmp_path / "truth", map(saved, masks), suffix), None
    if way in REFUSED:
        with pytest.raises(sfumato.InputError, match="ambiguous") as refusal:
            read_set(truth)
        named = advice(refusal)
    class_map, found = read_set(truth, named)
    assert len(class_map.labels) == classes
    assert np.mean(found != masks) <= slack

    # Written as a segmenter writes them, the same masks score 1.
    said = written(tmp_path / "own", class_map.mask_values[found])
    assert sfumato.evaluate(said, truth, "segment", classes=named).values["mean_iou"] == 1


@pytest.mark.parametrize("way", ["levels", "greys", "colours", "palette"])
def test_a_value_has_one_meaning_whatever_else_occurs(way, tmp_path, rng):
    colours = [*COLOURS, (255, 255, 255), (9, 90, 9)]
    saved = {
        "levels": levels(*range(6)),
        "greys": levels(0, 50, 100, 150, 200, 255),
        "colours": levels(*colours),
        "palette": lambda mask: with_palette(mask, colours),
    }[way]
    for trial in range(12):
        truth, said = (
            rng.choice([0, *rng.choice(range(1, 6), 3, False)], (5, 5), p=rng.dirichlet([1] * 4))
            for _ in range(2)
        )
        truth[0, :3], said[0, :3] = (0, 1, 3), (0, 1, 2)
        folders = [
            written(tmp_path / f"{name}{trial}", [saved(mask.repeat(4, 0).repeat(4, 1))])
            for name, mask in {"said": said, "truth": truth}.items()
        ]
        marks = set(truth.flat).union(said.flat) - {0}
        ious = [((truth == n) & (said == n)).sum() / ((truth == n) | (said == n)).sum() for n in marks]
        assert sfumato.evaluate(*folders, "segment").values["iou"] == pytest.approx(np.mean(ious))


@pytest.mark.parametrize("white_rows", [3, 24])
def test_black_is_the_background_however_much_is_white(white_rows, tmp_path):
    mask = np.zeros((30, 30, 3), u8)
    mask[:white_rows], mask[27:] = 255, (255, 0, 0)
    assert read_set(written(tmp_path, [mask]))[0].mask_values.tolist() == [[0] * 3, [255] * 3, [255, 0, 0]]


def test_a_class_number_keeps_its_number(tmp_path):
    mask = np.array([[1, 3, 4]], u8)
    np.testing.assert_array_equal(read_set(written(tmp_path, [mask]))[1][0], mask)


def test_names_are_not_given_to_colours_by_their_order(tmp_path, rng):
    with pytest.raises(sfumato.UsageError, match='"sky=0,sea=#0000ff,tree=#00c800"'):
        read_set(written(tmp_path, [COLOURS[regions(rng, 3)]]), "sky,sea,tree")


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("way", ["levels", "palette", "colours", "signed"])
def test_void_is_left_out(way, classes, tmp_path, rng):
    masks = np.array([regions(rng, classes) for _ in range(3)])
    masks[masks != np.roll(masks, 2, 2)] = 255
    palette = np.pad(COLOURS, [(0, 252), (0, 0)])
    palette[255] = 224, 224, 192
    saved = {
        "levels": masks,
        "palette": [with_palette(mask, palette) for mask in masks],
        "colours": palette[masks],
        "signed": masks.view(np.int8),
    }
    class_map, found = read_set(written(tmp_path, saved[way], "tif" if way == "signed" else "png"))
    assert "is left out" in str(class_map)
    np.testing.assert_array_equal(found, masks)


def test_thin_lines_are_classes_whether_sharp_or_soft(tmp_path):
    mask = np.zeros((60, 60), u8)
    mask[10:50, 10], mask[20, 20:50], mask[30:50, 30], mask[55] = 1, 2, 3, 3
    for name, saved in {"indices": mask, "colours": COLOURS[mask]}.items():
        np.testing.assert_array_equal(read_set(written(tmp_path / name, [saved]))[1][0], mask)
    with pytest.raises(sfumato.InputError, match="85 may be a class or a soft border") as refusal:
        read_set(written(tmp_path / "greys", [mask * u8(85)]))
    np.testing.assert_array_equal(read_set(tmp_path / "greys", advice(refusal))[1][0], mask)
    wide = (mask > 0) | np.roll(mask > 0, 1, 0) | np.roll(mask > 0, 1, 1)
    assert np.mean(read_set(written(tmp_path / "soft", [blurred(wide * u8(255), 0.6)]))[1] != wide) < 0.005


@pytest.mark.parametrize("white", [200, 237])
def test_soft_masks_from_two_programs_have_one_white(white, tmp_path, rng):
    masks = np.array([regions(rng, 2, (110, 140)) for _ in range(4)])
    saved = [*(blurred(mask * u8(white)) for mask in masks[:2]), *(masks[2:] * u8(255))]
    class_map, found = read_set(written(tmp_path, saved))
    assert (class_map.values, np.mean(found != masks) < 0.004) == ([0, 255], True)


def test_two_light_greys_in_one_mask_are_two_classes(tmp_path, rng):
    mask = regions(rng, 3)
    np.testing.assert_array_equal(read_set(written(tmp_path, [levels(0, 200, 255)(mask)]))[1][0], mask)


@pytest.mark.parametrize(
    "saved",
    [
        lambda m: PIL.Image.fromarray(COLOURS[m]).quantize(8),
        lambda m: with_palette(3 - m, COLOURS[::-1]),
    ],
)
def test_the_background_is_found_wherever_a_program_put_it(saved, tmp_path, rng):
    class_map, _ = read_set(written(tmp_path, [saved(regions(rng, 4, (110, 140)))]))
    assert class_map.mask_values[0].tolist() == [0, 0, 0]


def test_thin_layers_are_classes(tmp_path):
    layers = np.tile(np.clip(np.arange(40) - 20, 0, 5).astype(u8), (30, 1))
    np.testing.assert_array_equal(read_set(written(tmp_path, [layers]))[1][0], layers)


def test_numbered_instances_are_offered_as_one_class(tmp_path):
    instances = np.arange(300, dtype=np.uint16).reshape(15, 20).repeat(3, 0).repeat(3, 1)
    with pytest.raises(sfumato.InputError, match="limit of 254") as refusal:
        read_set(written(tmp_path, [instances]))
    np.testing.assert_array_equal(read_set(tmp_path, advice(refusal))[1][0], instances > 0)


def test_many_classes(tmp_path, rng):
    masks = rng.integers(0, 150, (4, 20, 20), u8).repeat(5, 1).repeat(5, 2)
    np.testing.assert_array_equal(read_set(written(tmp_path, masks))[1], masks)


@pytest.mark.parametrize(
    ("saved", "suffix", "words"),
    [
        (lambda m, n: m * u8(255 if n % 2 else 1), "png", "255 may be a class or void.* 0, 1, 255"),
        (lambda m, n: blurred(m * u8(237)) if n else m, "png", r"0\.png has no white"),
        (lambda m, n: m * u8(60 + 30 * n), "png", "all be one class.* 60, 90"),
        (lambda m, n: NOISE.integers(0, 256, m.shape, u8), "png", "shaded throughout.* 256 values"),
        (lambda m, n: photographed(m, NOISE), "jpg", "not black and white"),
        (lambda m, n: m * u8(3), "jpg", "not black and white"),
        (lambda m, n: blurred(m * u8(38)), "png", "not black and white"),
        (lambda m, n: blurred(m * u8(255)) * np.uint16(257 if n else 1), "png", r"0\.png has no white"),
        (lambda m, n: COLOURS[m] if n else m, "png", "has class numbers, .* colours"),
        (
            lambda m, n: with_palette(halved(m), COLOURS) if n else halved(m),
            "png",
            "has class numbers, .* colours",
        ),
        (
            lambda m, n: with_palette(halved(m), COLOURS[[0, 1, 1]]),
            "png",
            "two palette indices share a colour",
        ),
        (lambda m, n: m * u8(255) + speck(n), "png", "255 may be a class or void"),
    ],
)
def test_an_ambiguous_set_is_refused_with_its_values(saved, suffix, words, tmp_path, rng):
    written(tmp_path, [saved(regions(rng, 2), n) for n in range(6)], suffix)
    with pytest.raises(sfumato.InputError, match=f"(?s)ambiguous.*{words}.*--classes") as refusal:
        read_set(tmp_path)
    if suffix == "png":  # the advice can be typed as it stands
        assert len(read_set(tmp_path, advice(refusal))[0].labels) > 1


@pytest.mark.parametrize(
    ("classes", "labels", "numbers"),
    [
        (None, ["background", "class 1", "class 2"], [0, 1, 2, 255]),
        ("sky, tree,café", ["sky", "tree", "café"], [0, 1, 2, 255]),
        ("a,b,c,d", ["a", "b", "c", "d"], [0, 1, 2, 255]),
        ("ground=2,thing=0+1,ignore=*", ["ground", "thing"], [1, 1, 0, 255]),
        ("rest=*,thing=1-254", ["rest", "thing"], [0, 1, 1, 0]),
        ("car=2", ["background", "car"], [0, 0, 1, 0]),
        ("ignore=0+255", ["background", "class 1", "class 2"], [255, 1, 2, 255]),
        ({"a": [0, 1], "b": 2, "c": (255, 255, 255)}, ["a", "b", "c"], [0, 0, 1, 2]),
    ],
)
def test_naming_classes(classes, labels, numbers, tmp_path):
    class_map, found = read_set(written(tmp_path, [np.array([[0, 1, 2, 255]], u8)]), classes)
    assert (class_map.labels, found.ravel().tolist()) == (labels, numbers)


def test_named_values_take_their_soft_borders(tmp_path, rng):
    mask = regions(rng, 2)
    for classes in "paper=255,ink=0", "ink=0":
        _, (found,) = read_set(written(tmp_path, [blurred(255 - mask * u8(255))]), classes)
        assert np.mean(found != mask) < 0.004


@pytest.mark.parametrize(
    ("classes", "words"),
    [
        ("a,a", "name of its own"),
        ("a=0,b", "every class"),
        ("a=0,b=red", "'red' is not a number"),
        ("a=0,b=0", "twice"),
        ("a=0,b=1", r"hold 2, 255, which no class has \(see .*0\.png"),
        ("tree,car", '--classes "background=0,tree=1,car=2,ignore=255"'),
    ],
)
def test_wrong_names(classes, words, tmp_path):
    with pytest.raises(sfumato.SfumatoError, match=words):
        read_set(written(tmp_path, [np.array([[0, 1, 2, 255]], u8)]), classes)


@pytest.mark.parametrize("palette", [False, True])
def test_a_masks_orientation_is_applied(palette, tmp_path, rng):
    mask, exif = regions(rng, 3), PIL.Image.Exif()
    exif[274] = 6
    stored = np.rot90(mask).copy()
    save(tmp_path / "0.png", with_palette(stored, COLOURS) if palette else stored, exif=exif)
    np.testing.assert_array_equal(read_set(tmp_path)[1][0], mask)


@pytest.mark.parametrize(
    ("image", "mask"), [("{}", "{}_mask"), ("{}", "mask_{}"), ("{}_sat", "{}_mask"), ("Image{}", "Label{}")]
)
def test_names_may_say_which_is_the_mask(image, mask, tmp_path):
    for number in 1, 2, 11:
        save(tmp_path / "images" / f"{image.format(number)}.jpg", np.zeros((2, 2), u8))
        save(tmp_path / "masks" / f"{mask.format(number)}.png", np.zeros((2, 2), u8))
    found = {(p.image.path.stem, p.truth[0].path.stem) for p in sfumato.scan_pairs(tmp_path).checked()}
    assert found == {(image.format(number), mask.format(number)) for number in (1, 2, 11)}


@pytest.mark.parametrize("way", ["boolean", "white is zero", "group3", "group4", "jpeg"])
def test_in_any_tiff_what_is_stored_as_set_is_the_foreground(way, tmp_path, rng):
    mask, path = regions(rng, 2), tmp_path / "truth" / "0.tif"
    save(path, mask > 0)
    if way == "white is zero":
        tifffile.imwrite(path, mask * u8(255), photometric="miniswhite")
    elif way != "boolean":
        PIL.Image.fromarray(mask * u8(255) if way == "jpeg" else mask > 0).save(path, compression=way)
    said = written(tmp_path / "said", [mask * u8(255)])
    assert sfumato.evaluate(said, path.parent, "segment").values["iou"] == 1
