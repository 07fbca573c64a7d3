import subprocess
import sys

import cv2
import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest
import tifffile

from sfumato import InputError, read_image, to_float
from sfumato.images.reading import opened, page_count


@pytest.fixture
def through_tiff(tmp_path):
    def write_and_read(samples, value_range=None, **options):
        tifffile.imwrite(tmp_path / "a.tif", samples, **options)
        return read_image(tmp_path / "a.tif", value_range=value_range)

    return write_and_read


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float16", "float32", "float64"])
@pytest.mark.parametrize("compression", [None, "lzw", "zlib", "packbits", "zstd"])
def test_every_layout(through_tiff, rng, dtype, compression):
    floats = dtype.startswith("float")
    image = (rng.random((37, 41, 3)) * (1 if floats else np.iinfo(dtype).max)).astype(dtype)
    expected = image.astype("float32" if floats else dtype)
    for byteorder, predictor in [("<", False), (">", False), ("<", True), (">", True)]:
        for layout in [{}, {"rowsperstrip": 5}, {"tile": (16, 32)}]:
            options = layout | {"byteorder": byteorder, "compression": compression}
            options["predictor"] = predictor and compression not in (None, "packbits")
            results = [
                through_tiff(image, photometric="rgb", **options),
                through_tiff(np.moveaxis(image, 2, 0), photometric="rgb", planarconfig="separate", **options),
            ]
            for result in results:
                np.testing.assert_array_equal(result, expected, strict=True, err_msg=str(options))
            np.testing.assert_array_equal(through_tiff(image[..., 0], **options), expected[..., 0])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("compression", ["lzw", "jpeg"])
def test_pillow_does_not_warn_of_a_size_within_our_limit(through_tiff, monkeypatch, compression):
    monkeypatch.setattr(PIL.Image, "MAX_IMAGE_PIXELS", 1000)
    image = np.full((32, 48), 77, np.uint8)
    np.testing.assert_array_equal(through_tiff(image, compression=compression), image)
    assert PIL.Image.MAX_IMAGE_PIXELS == 1000


ALPHA = {"photometric": "minisblack", "planarconfig": "contig"}


@pytest.mark.parametrize(
    ("samples", "options", "expected"),
    [
        (np.uint8([[0, 55]]), {"photometric": "miniswhite"}, np.uint8([[255, 200]])),
        (np.uint16([[0, 35]]), {"photometric": "miniswhite"}, np.uint16([[65535, 65500]])),
        (np.array([[True, False]]), {"photometric": "miniswhite"}, np.uint8([[0, 255]])),
        (np.uint8([[0, 3, 15]]), {"bitspersample": 4}, np.uint8([[0, 51, 255]])),
        (np.uint16([[0, 819, 4095]]), {"bitspersample": 12}, np.uint16([[0, 819, 4095]])),
        (np.int16([[-32768, -1, 32767]]), {}, np.uint16([[0, 32767, 65535]])),
        (np.int8([[-128, 0]]), {}, np.uint8([[0, 128]])),
        (np.int16([[-100, 0]]), {"value_range": (-100, 300)}, np.float32([[0, 0.25]])),
        (np.uint32([[0, 2**20]]), {"value_range": (0, 2**21)}, np.float32([[0, 0.5]])),
        (np.uint8([[[20, 51]]]), ALPHA | {"extrasamples": ["assocalpha"]}, np.uint8([[224]])),
        (np.uint8([[[100, 51]]]), ALPHA | {"extrasamples": ["unassalpha"]}, np.uint8([[224]])),
        (np.uint8([[[1, 2, 3, 0]]]), {"photometric": "rgb", "extrasamples": [0]}, np.uint8([[[1, 2, 3, 0]]])),
        (np.uint16([[[65535, 0, 0, 35]]]), {"photometric": "separated"}, np.uint16([[[0, 65500, 65500]]])),
        (
            np.uint8([[[255, 0, 0, 0, 51]]]),
            {"photometric": "separated", "planarconfig": "contig", "extrasamples": ["unassalpha"]},
            np.uint8([[[204, 255, 255]]]),
        ),
        (np.uint8([[1]]), {"colormap": np.full((3, 256), 257 * 9, "u2")}, np.uint8([[[9, 9, 9]]])),
        (np.uint8([[1]]), {"colormap": np.full((3, 256), 9, "u2")}, np.uint8([[[9, 9, 9]]])),
        (
            np.uint8([[[76, 85, 255]]]),
            {"photometric": "ycbcr", "subsampling": (1, 1)},
            np.uint8([[[254, 0, 0]]]),
        ),
    ],
)
def test_hand_worked_values(through_tiff, samples, options, expected):
    np.testing.assert_array_equal(through_tiff(samples, **options), expected, strict=True)


@pytest.mark.parametrize(
    ("samples", "options", "message"),
    [
        (np.int32([[0, 2]]), {}, "--value-range"),
        (np.float32([[0, np.nan]]), {}, "NaN"),
        (np.zeros((2, 2), np.complex64), {}, "unsupported"),
        (np.zeros((5, 2, 2), np.uint8), {"imagej": True, "truncate": True}, "5 images"),
        (np.zeros((5, 2, 2), np.uint8), {"truncate": True}, "5 images"),
    ],
)
def test_refusals(through_tiff, samples, options, message):
    with pytest.raises(InputError, match=rf"a\.tif: .*{message}"):
        through_tiff(samples, **options)


@pytest.mark.parametrize("compression", [None, "jpeg"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation(through_tiff, rng, orientation, compression):
    samples = rng.integers(0, 256, (8, 16), np.uint8)
    stored = PIL.Image.fromarray(through_tiff(samples, compression=compression))
    stored.getexif()[274] = orientation
    result = through_tiff(samples, compression=compression, extratags=[(274, "H", 1, orientation)])
    np.testing.assert_array_equal(result, PIL.ImageOps.exif_transpose(stored))


@pytest.mark.parametrize("bigtiff", [False, True])
@pytest.mark.parametrize("compression", [None, "lzw", "jpeg"])
def test_thumbnails_are_not_pages(tmp_path, compression, bigtiff):
    with tifffile.TiffWriter(path := tmp_path / "a.tif", bigtiff=bigtiff) as tiff:
        for level, kind in [(10, 1), (60, 0), (110, 1), (160, 2)]:
            tiff.write(
                np.full((16, 16, 3), (level, 90, 200), np.uint8), subfiletype=kind, compression=compression
            )
    assert page_count(path) == 2
    pages = [read_image(path, page=page)[3, 3] for page in range(2)]
    np.testing.assert_allclose(pages, [(60, 90, 200), (160, 90, 200)], atol=2)


def test_fax(tmp_path, rng):
    bits = rng.random((9, 21)) > 0.5
    PIL.Image.fromarray(bits).save(tmp_path / "a.tif", compression="group4")
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif"), bits * 255)


def test_a_cut_stack_does_not_pass_for_a_shorter_one(tmp_path, rng):
    tifffile.imwrite(
        path := tmp_path / "a.tif", rng.integers(0, 256, (5, 30, 30), np.uint8), compression="lzw"
    )
    whole = path.read_bytes()
    for length in range(8, len(whole), 97):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match="truncated"):
            [read_image(path, page=page) for page in range(page_count(path))]


def test_a_cut_among_the_tags_never_gives_another_picture(tmp_path, rng):
    image = rng.integers(0, 256, (9, 9, 3), np.uint8)
    PIL.Image.fromarray(image).save(path := tmp_path / "a.tif", compression="tiff_lzw")  # Its tags come last.
    whole = path.read_bytes()
    for cut in range(1, 150):
        path.write_bytes(whole[:-cut])
        with pytest.raises(InputError, match="truncated"):
            read_image(path)


def test_without_imagecodecs(tmp_path, rng):
    deep = rng.integers(0, 65536, (20, 20, 3), np.uint16)
    cases = {"lzw": deep, "zlib": to_float(deep), "packbits": deep, "jpeg": np.full((8, 8), 128, np.uint8)}
    for compression, image in (cases | {"png": deep}).items():
        options = {
            "predictor": compression in ("lzw", "zlib"),
            "photometric": "rgb" if image.ndim == 3 else 1,
        }
        tifffile.imwrite(tmp_path / f"{compression}.tif", image, compression=compression, **options)
    script = f"""
import sys; sys.modules["imagecodecs"] = None
import numpy, sfumato
for name in {list(cases)}: numpy.save(name, sfumato.read_image(name + ".tif"))
sfumato.write_image("written.tif", numpy.load("zlib.npy"))
sfumato.read_image("png.tif")
"""
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert "MissingExtraError: png.tif: " in run.stderr.splitlines()[-1]
    assert "[codecs]" in run.stderr.splitlines()[-1]
    for compression, image in cases.items():
        np.testing.assert_array_equal(np.load(tmp_path / f"{compression}.npy"), image, strict=True)


def test_public_tiffs_match_opencv(data):
    paths = sorted((data / "formats/tiff").rglob("*.tif*"))
    assert len(paths) > 15
    for path in paths:
        _, pages = cv2.imreadmulti(path, flags=cv2.IMREAD_UNCHANGED)
        assert page_count(path) == len(pages), path
        for page, expected in enumerate(pages):
            expected = expected[..., 2::-1] if expected.ndim == 3 else expected
            image = read_image(path, page=page)
            assert image.dtype == expected.dtype, path
            np.testing.assert_allclose(
                image * 1.0, expected, atol=int("cmyk" in path.name), err_msg=path.name
            )


@pytest.mark.parametrize("photometric", [0, 1])
@pytest.mark.parametrize(
    "compression", ["raw", "packbits", "tiff_lzw", "tiff_ccitt", "group3", "group4", "jpeg"]
)
def test_a_mask_holds_its_stored_numbers_whatever_a_viewer_shows(tmp_path, compression, photometric):
    marked, path = np.zeros((32, 48), bool), tmp_path / "mask.tif"
    marked[8:16, 16:40] = True
    PIL.Image.fromarray(marked).convert("L" if compression == "jpeg" else "1").save(
        path, compression=compression
    )
    with tifffile.TiffFile(path, mode="r+b") as tiff:
        tiff.pages.first.tags["PhotometricInterpretation"].overwrite(photometric)
    with opened(path) as reader:
        samples, _ = reader.stored(0, 10**6)
    np.testing.assert_array_equal(samples.squeeze() > samples.max() / 2, marked)
    np.testing.assert_array_equal(read_image(path) > 127, marked == photometric)
