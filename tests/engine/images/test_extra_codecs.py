"""HEIC, AVIF, JPEG 2000 and DICOM."""

import sys

import imagecodecs
import numpy as np
import PIL.Image
import pillow_heif
import pydicom
import pytest

import sfumato
from sfumato import InputError, read_image

RAMP = np.add.outer(np.arange(24) * 5, np.arange(40) * 3).astype(np.uint8)
COLOUR = np.dstack([RAMP, 255 - RAMP, RAMP // 2])


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", ["heic", "avif"])
def test_a_phones_picture_is_upright_like_its_png(tmp_path, suffix, orientation):
    picture, exif = PIL.Image.fromarray(COLOUR), PIL.Image.Exif()
    exif[274] = orientation
    picture.save(tmp_path / "a.png", exif=exif)
    if suffix == "avif":
        picture.save(tmp_path / "a", "AVIF", exif=exif, quality=100, subsampling="4:4:4")
    else:
        heif = pillow_heif.from_bytes("RGB", picture.size, picture.tobytes())
        heif.save(tmp_path / "a", exif=exif.tobytes(), quality=-1, chroma=444)
    np.testing.assert_allclose(read_image(tmp_path / "a"), read_image(tmp_path / "a.png"), atol=3)


@pytest.mark.parametrize("suffix", ["heic", "avif", "jp2"])
def test_ten_bits_are_kept(tmp_path, suffix):
    deep, path = COLOUR.astype(np.uint16) * 4 + 1, tmp_path / f"a.{suffix}"
    if suffix == "heic":
        heif = pillow_heif.from_bytes("RGB;16", (40, 24), (deep << 6).tobytes())
        heif.save(path, quality=-1, chroma=444, matrix_coefficients=0)
    else:
        encode = imagecodecs.avif_encode if suffix == "avif" else imagecodecs.jpeg2k_encode
        path.write_bytes(encode(deep, bitspersample=10))
    image = read_image(path)
    np.testing.assert_allclose(image, deep, atol=1)
    assert sfumato.levels_of(image) == (0, 1023)


def test_each_frame_of_an_animated_avif_is_a_page(tmp_path):
    frames, path = [COLOUR, 255 - COLOUR, COLOUR // 2], tmp_path / "a.avif"
    first, *rest = map(PIL.Image.fromarray, frames)
    first.save(path, save_all=True, append_images=rest, quality=100, subsampling="4:4:4")
    for page, frame in enumerate(frames):
        np.testing.assert_allclose(read_image(path, page=page), frame, atol=3)


def test_an_animated_avif_is_refused_rather_than_cut_to_eight_bits(tmp_path):
    frames = np.stack([COLOUR, 255 - COLOUR]).astype(np.uint16) * 4
    (tmp_path / "a.avif").write_bytes(imagecodecs.avif_encode(frames, bitspersample=10))
    with pytest.raises(InputError, match="save its frames as files"):
        read_image(tmp_path / "a.avif", page=0)


def test_four_bands_of_jpeg_2000_are_alpha_only_if_the_file_says_so(tmp_path):
    bands = np.dstack([COLOUR, np.zeros_like(RAMP)])
    PIL.Image.fromarray(bands).save(tmp_path / "clear.jp2")
    assert np.array_equal(read_image(tmp_path / "clear.jp2"), np.full_like(COLOUR, 255))
    (tmp_path / "scene.j2k").write_bytes(imagecodecs.jpeg2k_encode(bands, codecformat="j2k"))
    assert np.array_equal(read_image(tmp_path / "scene.j2k"), bands)


def save_dicom(path, pixels, shown_as="MONOCHROME2", bits=12, **tags):
    header = pydicom.Dataset()
    header.SOPClassUID = pydicom.uid.CTImageStorage
    header.set_pixel_data(pixels, shown_as, bits)
    header.update(tags)
    header.save_as(path, enforce_file_format=True)
    return path


def test_ct_comes_in_hounsfield_units_with_its_pixel_size(tmp_path):
    tags = {"RescaleSlope": 2, "RescaleIntercept": -1024, "PixelSpacing": [0.5, 0.75]}
    image = read_image(save_dicom(tmp_path / "IM0001", np.uint16([[0, 512, 1012]]), **tags))
    assert image.tolist() == [[-1024, 0, 1000]]
    assert sfumato.images.pixel_size_of(image) == (0.75, 0.5, "mm")


def test_dicom_that_is_signed_inverted_coloured_or_has_frames(tmp_path):
    path = tmp_path / "a.dcm"
    assert read_image(save_dicom(path, np.int16([[-1000, 40]]))).tolist() == [[-1000, 40]]
    assert read_image(save_dicom(path, np.uint16([[0, 4000]]), "MONOCHROME1")).tolist() == [[4095, 95]]
    assert np.array_equal(read_image(save_dicom(path, COLOUR, "RGB", 8)), COLOUR)
    assert np.array_equal(read_image(save_dicom(path, np.stack([RAMP, ~RAMP]), bits=8), page=1), ~RAMP)


@pytest.fixture(params=["heic", "avif", "jp2", "dcm"])
def path(request, tmp_path):
    path = tmp_path / f"a.{request.param}"
    noise = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    if request.param == "dcm":
        save_dicom(path, noise, "RGB", 8)
    elif request.param == "heic":
        pillow_heif.from_pillow(PIL.Image.fromarray(noise)).save(path)
    else:
        PIL.Image.fromarray(noise).save(path)
    return path


def test_a_file_that_is_too_large_or_cut_short_is_refused(path):
    with pytest.raises(InputError, match="max-pixels"):
        read_image(path, max_pixels=4000)
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(InputError, match="truncated"):
        read_image(path)


def test_without_the_extra_the_rest_of_a_folder_is_still_read(path, monkeypatch):
    sfumato.write_image(path.with_name("b.png"), RAMP)
    for library in ("pillow_heif", "imagecodecs", "pydicom"):
        monkeypatch.setitem(sys.modules, library, None)
    images = sfumato.Images.find(path.parent)
    assert [file.relative for file in images.files] == ["b.png"]
    assert "[codecs]" in images.source.failures[0].cause
