import io

import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest

from sfumato import InputError, UsageError, as_image, to_float


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (4, 5), (4, 5, 3)])
def test_an_image_is_not_copied(dtype, shape):
    image = np.ones(shape, dtype)
    image.flags.writeable = False
    assert as_image(image) is image


@pytest.mark.parametrize(
    "disguise",
    [
        np.asfortranarray,
        lambda a: a.repeat(2, axis=1)[:, ::2],
        lambda a: a[::-1].copy()[::-1],
        lambda a: a.astype(a.dtype.newbyteorder(">")),
        lambda a: a[..., None],
        lambda a: np.frombuffer(b"x" + a.tobytes(), a.dtype, offset=1).reshape(a.shape),
        np.ma.masked_array,
    ],
)
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_layout_does_not_matter(rng, disguise, dtype):
    image = (rng.random((5, 7)) * (1 if dtype == np.float32 else 255)).astype(dtype)
    result = as_image(disguise(image))
    assert result.flags.c_contiguous
    assert result.flags.aligned
    np.testing.assert_array_equal(result, image, strict=True)


@pytest.mark.parametrize(
    ("source", "value_range", "expected"),
    [
        ([[True, False]], None, np.uint8([[255, 0]])),
        (np.float16([[0.5, 1]]), None, np.float32([[0.5, 1]])),
        ([[-1e-7, 1 + 1e-6]], None, np.float32([[0, 1]])),
        (np.float32([[-0.0, 1.0000001]]), None, np.float32([[0, 1]])),
        (np.int16([[-30000, 0, 30000]]), (-30000, 30000), np.float32([[0, 0.5, 1]])),
        (np.uint16([[0, 1000]]), (0, 4000), np.float32([[0, 0.25]])),
        (np.uint8([[0, 7]]), (0, 255), np.uint8([[0, 7]])),
        (np.uint8([[[0, 255], [0, 0], [100, 51]]]), None, np.uint8([[0, 255, 224]])),
        (np.uint16([[[0, 65535, 5, 13107]]]), None, np.uint16([[[52428, 65535, 52429]]])),
        ([[[0, 0.5, 1, 0.5]]], None, np.float32([[[0.5, 0.75, 1]]])),
        ([[[0, 100, 200, 100]]], (0, 200), np.float32([[[0.5, 0.75, 1]]])),
        (np.uint16([[[1000, 65535]]]), (0, 4000), np.float32([[0.25]])),
    ],
)
def test_hand_worked_values(source, value_range, expected):
    np.testing.assert_array_equal(as_image(source, value_range), expected, strict=True)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (np.float32([[0, np.nan]]), "NaN"),
        (np.float32([[0, -np.inf]]), "infinite"),
        (np.float64([[-1e300, 1]]), "beyond"),
        (np.full((2, 2, 4), 2.5), "with_channels"),
        (np.int64([[0, 1]]), "value_range"),
        (np.uint32([[0, 1]]), "value_range"),
        (PIL.Image.new("I", (2, 2)), "value_range"),
        (np.zeros((0, 4), np.uint8), "empty"),
        (PIL.Image.new("L", (0, 2)), "empty"),
        (np.zeros(4, np.uint8), r"\[H, W\]"),
        (np.zeros((3, 8, 8), np.uint8), "moveaxis"),
        (np.zeros((2, 2), complex), "complex"),
        (np.ma.masked_less([[0.1, 0.9]], 0.5), "masked"),
        ([[1], [1, 2]], "differ in length"),
        (None, "NoneType"),
        ("photo.jpg", "read_image"),
    ],
)
def test_refusals(source, message):
    with pytest.raises(InputError, match=message):
        as_image(source)


def test_a_given_range_never_clips():
    with pytest.raises(InputError, match="0 to 300"):
        as_image([[0, 300]], (0, 255))


@pytest.mark.parametrize("value_range", [(1, 1), (2, 1), (0, np.inf), (np.nan, 1), 255, (0, 1, 2)])
def test_bad_ranges(value_range):
    with pytest.raises(UsageError, match="value_range"):
        as_image([[0.5]], value_range)


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "RGBa", "RGBX", "P", "PA", "CMYK", "YCbCr", "HSV", "LAB"])
def test_colour_modes(mode):
    image = PIL.Image.new("RGBA" if mode == "RGBa" else "RGB", (3, 2), (204, 51, 102)).convert(mode)
    np.testing.assert_allclose(as_image(image), np.full((2, 3, 3), (204, 51, 102)), atol=3)


@pytest.mark.parametrize(
    ("mode", "value", "expected"),
    [
        ("1", 1, 1),
        ("L", 51, 0.2),
        ("LA", (0, 51), 0.8),
        ("La", (51, 51), 1),
        ("I;16", 13107, 0.2),
        ("I;16B", 13107, 0.2),
        ("F", 0.2, 0.2),
    ],
)
def test_grey_modes(mode, value, expected):
    np.testing.assert_allclose(to_float(as_image(PIL.Image.new(mode, (1, 1), value))), [[expected]], 1e-6)


@pytest.mark.parametrize("format_name", ["PNG", "JPEG", "TIFF"])
@pytest.mark.parametrize("orientation", range(10))
def test_orientation_is_applied_once(rng, orientation, format_name):
    file, exif = io.BytesIO(), PIL.Image.Exif()
    exif[274] = orientation
    PIL.Image.fromarray(rng.integers(0, 256, (3, 5), np.uint8)).save(file, format_name, exif=exif)
    expected = PIL.ImageOps.exif_transpose(PIL.Image.open(io.BytesIO(file.getvalue())))
    np.testing.assert_array_equal(as_image(PIL.Image.open(file)), expected)
