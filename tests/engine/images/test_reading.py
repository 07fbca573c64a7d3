import pickle
import struct
import zlib

import cv2
import numpy as np
import PIL.Image
import PIL.ImageFile
import png
import pytest

from sfumato import InputError, read_image, to_float
from sfumato.images.reading import page_count

SUFFIXES = ["png", "jpg", "tif", "bmp", "gif", "webp", "ppm"]


@pytest.fixture
def noise(rng):
    return PIL.Image.fromarray(rng.integers(0, 256, (40, 60, 3), np.uint8))


def assert_same_as_pypng(path):
    width, height, rows, info = png.Reader(bytes=path.read_bytes()).read()
    samples = np.array([list(row) for row in rows]).reshape(height, width, -1)
    if info["planes"] == 1 and not info["greyscale"]:
        values = np.array([(*entry, 255)[:4] for entry in info["palette"]])[samples[..., 0]] / 255
    else:
        values = samples / (2 ** info["bitdepth"] - 1)
    if "transparent" in info:
        values[(samples == info["transparent"]).all(axis=2)] = 1
    if values.shape[2] in (2, 4):
        values = values[..., :-1] * values[..., -1:] + 1 - values[..., -1:]
    dtype = np.uint16 if info["bitdepth"] == 16 else np.uint8
    expected = np.rint(values * np.iinfo(dtype).max).astype(dtype)
    expected = expected[..., 0] if info["greyscale"] else expected
    np.testing.assert_array_equal(read_image(path), expected, strict=True, err_msg=path.name)


@pytest.mark.parametrize("interlace", [False, True])
@pytest.mark.parametrize(
    ("bits", "channels", "keyed"),
    [(bits, 1, keyed) for bits in (1, 2, 4, 8, 16) for keyed in (False, True)]
    + [(bits, *kind) for bits in (8, 16) for kind in [(2, False), (3, False), (3, True), (4, False)]],
)
def test_png_of_every_kind(tmp_path, rng, bits, channels, keyed, interlace):
    rows = rng.integers(0, 2**bits, (9, 11 * channels))
    rows[0, :channels] = 1 if bits < 4 else 2
    key = {"transparent": tuple(rows[0, :channels].tolist())} if keyed else {}
    kind = {"greyscale": channels < 3, "alpha": channels in (2, 4), "bitdepth": bits, "interlace": interlace}
    with (tmp_path / "a.png").open("wb") as file:
        png.Writer(11, 9, **kind, **key).write(file, rows.tolist())
    assert_same_as_pypng(tmp_path / "a.png")


def test_pngsuite(data):
    paths = sorted((data / "formats/pngsuite").rglob("*.png"))
    assert len(paths) > 150
    for path in paths:
        assert_same_as_pypng(path)


def test_public_jpegs_match_opencv(data):
    paths = sorted((data / "formats").rglob("*.jpg"))
    assert len(paths) > 20
    for path in paths:
        image = np.atleast_3d(read_image(path)).astype(int)
        assert np.abs(image - cv2.imread(path)[..., ::-1]).max() <= 2, path


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"P1\n# note\n3 1\n101", np.uint8([[0, 255, 0]])),
        (b"P4 3 2\n\xa0\x40", np.uint8([[0, 255, 0], [255, 0, 255]])),
        (b"P2\r\n2 1\r\n15\r\n# note\r\n3 15\r\n", np.uint8([[51, 255]])),
        (b"P3 1 1 65535 1 2 300", np.uint16([[[1, 2, 300]]])),
        (b"P5 2 1 255\n\n ", np.uint8([[10, 32]])),
        (b"P5\r\n2 1\r\n255\r\n\1\2", np.uint8([[1, 2]])),
        (b"P5 2 1 255\r\n\2", np.uint8([[10, 2]])),
        (b"P5 2 1 100\n\x14\x64", np.uint8([[51, 255]])),
        (b"P5 2 1 4095\n\x03\x33\x0f\xff", np.uint16([[819, 4095]])),
        (b"P6 1 1 65535\n\0\1\1\0\xff\xfe", np.uint16([[[1, 256, 65534]]])),
    ],
)
def test_pnm(tmp_path, content, expected):
    (tmp_path / "a.pnm").write_bytes(content)
    np.testing.assert_array_equal(read_image(tmp_path / "a.pnm"), expected, strict=True)


@pytest.mark.parametrize(
    "content",
    [b"P2 2 1 9 1 10", b"P2 2 1 9 1 x", b"P2 1 1 0 0", b"P2 2 1 9 1", b"P5 0 1 9\n", b"P5 1 1 9\n\1" * 2],
)
def test_bad_pnm(tmp_path, content):
    (tmp_path / "a.pgm").write_bytes(content)
    with pytest.raises(InputError, match=r"a\.pgm"):
        read_image(tmp_path / "a.pgm")


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_content_decides_the_format(tmp_path, noise, suffix):
    noise.save(tmp_path / f"a.{suffix}")
    expected = cv2.imread(tmp_path / f"a.{suffix}")[..., ::-1]
    image = read_image((tmp_path / f"a.{suffix}").rename(tmp_path / "é b.JPG"))
    np.testing.assert_allclose(image.astype(int), expected, atol=1)
    assert image.flags.writeable


@pytest.mark.parametrize("lenient", [False, True])
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_truncated_files_are_named(tmp_path, noise, monkeypatch, suffix, lenient):
    monkeypatch.setattr(PIL.ImageFile, "LOAD_TRUNCATED_IMAGES", lenient)
    path = tmp_path / f"cut.{suffix}"
    noise.save(path)
    whole = path.read_bytes()
    for length in range(0, len(whole) - 40, len(whole) // 23):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match=rf"cut\.{suffix}: .*(truncated|empty)"):
            read_image(path)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_our_pixel_limit_replaces_pillows(tmp_path, noise, monkeypatch, suffix):
    noise.save(path := tmp_path / f"a.{suffix}", compression="jpeg", disposal=2)
    monkeypatch.setattr(PIL.Image, "MAX_IMAGE_PIXELS", 10)
    assert read_image(path, max_pixels=2400).shape == (40, 60, 3)
    for limit in (2399, 100):
        with pytest.raises(InputError, match="--max-pixels or max_pixels="):
            read_image(path, max_pixels=limit)
    assert PIL.Image.MAX_IMAGE_PIXELS == 10


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("subsampling", [0, 1, 2])
def test_jpeg_with_harmless_and_harmful_flaws(tmp_path, noise, subsampling, progressive):
    noise.save(path := tmp_path / "a.jpg", subsampling=subsampling, progressive=progressive)
    whole, expected = path.read_bytes(), np.asarray(PIL.Image.open(path))
    for content in (whole, whole + b"trailer", whole.replace(b"\xff\xda", b"\0\0\xff\xda", 1)):
        path.write_bytes(content)
        np.testing.assert_array_equal(read_image(path), expected)
    path.write_bytes(whole[:-100] + b"\xff\xd9")
    with pytest.raises(InputError, match="truncated"):
        read_image(path)


def test_a_huge_image_is_refused_from_its_header(tmp_path):
    header = b"IHDR" + struct.pack(">IIBB3x", 100_000, 100_000, 8, 0)
    chunk = struct.pack(">I", 13) + header + struct.pack(">I", zlib.crc32(header))
    (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + chunk + b"\0\0\0\1IDAT")
    with pytest.raises(InputError, match="100000x100000 is over the limit"):
        read_image(tmp_path / "a.png")


@pytest.mark.parametrize("suffix", ["gif", "webp", "png", "tif"])
def test_frames_are_pages(tmp_path, suffix):
    first, *rest = (PIL.Image.new("RGB", (8, 8), (level, 0, 9)) for level in (10, 120, 250))
    first.save(path := tmp_path / f"a.{suffix}", save_all=True, append_images=rest, lossless=True)
    assert page_count(path) == 3
    assert [read_image(path, page=page)[0, 0, 0] for page in range(3)] == [10, 120, 250]
    with pytest.raises(InputError, match=r"3 pages.*page=0"):
        read_image(path)
    for page in (-1, 3):
        with pytest.raises(InputError, match="it has 3"):
            read_image(path, page=page)


@pytest.mark.parametrize("suffix", ["gif", "webp", "png"])
def test_frames_in_any_order_and_after_a_change(tmp_path, rng, suffix):
    for _ in range(2):
        frames = rng.integers(0, 256, (6, 8, 8), np.uint8)
        first, *rest = map(PIL.Image.fromarray, frames)
        first.save(path := tmp_path / f"a.{suffix}", save_all=True, append_images=rest, lossless=True)
        for page in (3, 4, 5, 1, 1, 4, 0, 2):
            np.testing.assert_array_equal(np.atleast_3d(read_image(path, page=page))[..., 0], frames[page])


def test_the_preview_in_a_camera_jpeg_is_not_a_page(tmp_path, noise):
    noise.save(tmp_path / "a.jpg", "MPO", save_all=True, append_images=[noise.resize((6, 4))])
    assert read_image(tmp_path / "a.jpg").shape == (40, 60, 3)


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
def test_exif_orientation(tmp_path, suffix):
    exif = PIL.Image.Exif()
    exif[274] = 6
    PIL.Image.fromarray(np.uint8([[0, 255]]).repeat(8, 0).repeat(8, 1)).save(
        tmp_path / f"a.{suffix}", exif=exif
    )
    image = np.atleast_3d(read_image(tmp_path / f"a.{suffix}"))
    np.testing.assert_allclose(to_float(image)[4::8, 4::8, 0], [[0], [1]], atol=0.02)


def inky_profile():
    """A minimal CMYK profile under which pure cyan gives neutral L* 50, which is 119 in sRGB."""
    ramp, identity = bytes(range(256)), struct.pack(">9i", *(65536 * np.eye(3, dtype=int).ravel()))
    table = b"mft1" + bytes(4) + bytes([4, 3, 2, 0]) + identity + ramp * 4
    table += b"".join(bytes([{0: 255, 8: 128}.get(corner, 0), 128, 128]) for corner in range(16)) + ramp * 3
    header = struct.pack(">I4xI", 144 + len(table), 0x02100000) + b"prtrCMYKLab " + bytes(12) + b"acsp"
    return header.ljust(128, b"\0") + struct.pack(">I4sII", 1, b"A2B0", 144, len(table)) + table


@pytest.mark.parametrize("suffix", ["jpg", "tif"])
@pytest.mark.parametrize(
    ("profile", "expected"),
    [(None, (0, 255, 255)), (b"damaged", (0, 255, 255)), (inky_profile(), (119,) * 3)],
    ids=["no profile", "damaged profile", "profile"],
)
def test_cmyk(tmp_path, suffix, profile, expected):
    PIL.Image.new("CMYK", (8, 8), (255, 0, 0, 0)).save(tmp_path / f"a.{suffix}", icc_profile=profile)
    np.testing.assert_allclose(read_image(tmp_path / f"a.{suffix}")[0, 0], expected, atol=2)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jpg", b"\0\0\0\x0cJXL ", r"unsupported image format \(JPEG XL\)"),
        ("a.NEF", b"II*\0\x08\0\0\0", "camera raw"),
        ("a.svg", b"<svg/>", "SVG"),
        ("a.png", b"<html>404</html>", "not a PNG"),
        ("a.png", None, "No such file"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, name, content, message):
    if content:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}: .*{message}") as caught:
        read_image(tmp_path / name)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)  # Workers send errors home.
