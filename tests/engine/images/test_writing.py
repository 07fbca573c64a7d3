import cv2
import numpy as np
import pytest

from sfumato import SfumatoError, read_image, write_image


@pytest.mark.parametrize("shape", [(1, 1), (7, 5), (7, 5, 3), (1, 9, 3)])
@pytest.mark.parametrize(
    ("suffix", "dtype"),
    [(suffix, "uint8") for suffix in ("png", "TIF", "bmp", "pnm")]
    + [("png", "uint16"), ("tiff", "uint16"), ("pnm", "uint16"), ("tif", "float32")],
)
def test_opencv_reads_back_the_same(tmp_path, rng, suffix, dtype, shape):
    image = (rng.random(shape) * (1 if dtype == "float32" else np.iinfo(dtype).max)).astype(dtype)
    write_image(path := tmp_path / "new" / f"a.{suffix}", image)
    theirs = cv2.imread(path, cv2.IMREAD_UNCHANGED)
    np.testing.assert_array_equal(theirs[..., ::-1] if image.ndim == 3 else theirs, image, strict=True)
    np.testing.assert_array_equal(read_image(path), image, strict=True)


def test_a_png_of_several_bands_is_exact_and_repeatable(tmp_path, rng):
    image = rng.integers(0, 9, (1500, 1501), np.uint8)
    write_image(tmp_path / "a.png", image)
    write_image(tmp_path / "b.png", image)
    np.testing.assert_array_equal(cv2.imread(tmp_path / "a.png", cv2.IMREAD_UNCHANGED), image)
    assert (tmp_path / "a.png").read_bytes() == (tmp_path / "b.png").read_bytes()


@pytest.mark.parametrize(("suffix", "error"), [("webp", 0), ("gif", 0), ("jpg", 2)])
def test_other_formats(tmp_path, suffix, error):
    ramp = np.arange(256, dtype=np.uint8).reshape(16, 16)
    write_image(tmp_path / f"a.{suffix}", ramp)
    assert np.abs(cv2.imread(tmp_path / f"a.{suffix}")[..., 0] - ramp.astype(int)).max() <= error


@pytest.mark.parametrize(
    ("name", "image", "message"),
    [
        ("a.jpg", np.zeros((2, 2), np.uint16), "JPEG cannot hold uint16"),
        ("a.png", np.zeros((2, 2), np.float32), "PNG cannot hold float32"),
        ("a.gif", np.zeros((2, 2, 3), np.uint8), "colour"),
        ("a.webp", np.zeros((1, 20_000), np.uint8), "16,383"),
        ("a.heic", np.zeros((2, 2), np.uint8), "suffix"),
    ],
)
def test_nothing_is_cut_to_fit(tmp_path, name, image, message):
    with pytest.raises(SfumatoError, match=message):
        write_image(tmp_path / name, image)
    assert not list(tmp_path.iterdir())


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def fill_the_disk(file, *_):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("sfumato.images.writing.write_png", fill_the_disk)
    (tmp_path / "a.png").write_bytes(b"old")
    with pytest.raises(OSError, match=r"No space.*a\.png"):
        write_image(tmp_path / "a.png", np.zeros((2, 2), np.uint8))
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]
