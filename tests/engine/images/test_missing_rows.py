"""Well-formed files that hold fewer rows than they state."""

import io
import struct
import zlib

import numpy as np
import PIL.Image
import png
import pytest
import tifffile

import sfumato
from sfumato.images.reading import opened


def refused(path, content, match="truncated|damaged", **options):
    path.write_bytes(content)
    with pytest.raises(sfumato.InputError, match=match):
        sfumato.read_image(path, **options)


def saved(image, kind, **options):
    image.save(file := io.BytesIO(), kind, **options)
    return bytearray(file.getvalue())


def rewritten(content, change):
    chunks = [(kind, change(kind, data)) for kind, data in png.Reader(bytes=bytes(content)).chunks()]
    png.write_chunks(file := io.BytesIO(), chunks)
    return file.getvalue()


def stating(content, width, height):
    size = struct.pack(">II", width, height)
    return rewritten(content, lambda kind, data: size + data[8:] if kind == b"IHDR" else data)


@pytest.mark.parametrize("interlace", [False, True])
@pytest.mark.parametrize(
    ("layout", "channels"),
    [
        ({"greyscale": True, "bitdepth": 1}, 1),
        ({"greyscale": True, "bitdepth": 8}, 1),
        ({"greyscale": True, "bitdepth": 16}, 1),
        ({"greyscale": True, "bitdepth": 16, "alpha": True}, 2),
        ({"greyscale": False, "bitdepth": 8}, 3),
        ({"greyscale": False, "bitdepth": 16, "alpha": True}, 4),
        ({"palette": [(n, n, n) for n in range(256)]}, 1),
    ],
)
def test_a_png_short_of_its_last_row(tmp_path, layout, channels, interlace):
    path = tmp_path / "a.png"
    for value in 0, 1 if layout.get("bitdepth") == 1 else 93:
        png.Writer(13, 10, interlace=interlace, **layout).write(
            file := io.BytesIO(), [[value] * 13 * channels] * 10
        )
        path.write_bytes(file.getvalue())
        assert sfumato.read_image(path).shape[:2] == (10, 13)
        row = 1 + (13 * channels * layout.get("bitdepth", 8) + 7) // 8

        def cut(kind, data, row=row):
            return zlib.compress(zlib.decompress(data)[:-row]) if kind == b"IDAT" else data

        refused(path, rewritten(file.getvalue(), cut))
        with pytest.raises(sfumato.InputError, match="truncated"), opened(path) as reader:
            reader.stored(0, 1000)


def test_a_short_frame_of_an_animated_png(tmp_path, rng):
    first, second = (PIL.Image.fromarray(rng.integers(1, 256, (10, 13), np.uint8)) for _ in range(2))

    def cut(kind, data):
        return data[:4] + zlib.compress(zlib.decompress(data[4:])[:-14]) if kind == b"fdAT" else data

    content = rewritten(saved(first, "PNG", save_all=True, append_images=[second]), cut)
    refused(tmp_path / "a.png", content, page=1)


def test_a_tiny_png_that_states_a_huge_size(tmp_path):
    content = saved(PIL.Image.new("L", (1, 1)), "PNG")
    refused(tmp_path / "a.png", stating(content, 1, 400_000_000), "5,000,000 pixels a side")
    refused(tmp_path / "a.png", stating(content, 400_000_000, 1), "5,000,000 pixels a side")
    refused(tmp_path / "a.png", stating(content, 1, 4_000_000))


@pytest.mark.parametrize(
    ("kind", "mode", "options"),
    [
        ("BMP", "L", {}),
        ("BMP", "RGB", {}),
        ("GIF", "L", {"interlace": False}),
        ("GIF", "L", {}),
        *(("JPEG", mode, {}) for mode in ("L", "RGB", "CMYK")),
        ("JPEG", "RGB", {"progressive": True}),
    ],
)
def test_other_formats_that_state_twice_their_rows(tmp_path, rng, kind, mode, options):
    image = PIL.Image.fromarray(rng.integers(0, 256, (48, 40), np.uint8)).convert(mode)
    content = saved(image, kind, **options)
    if kind == "JPEG":
        content = content.replace(struct.pack(">BHH", 8, 48, 40), struct.pack(">BHH", 8, 96, 40), 1)
    else:
        layout = "<II" if kind == "BMP" else "<HH"
        content = content.replace(struct.pack(layout, 40, 48), struct.pack(layout, 40, 96))
    refused(tmp_path / "a", content)


@pytest.mark.parametrize("rows_in_a_strip", [48, 96])
@pytest.mark.parametrize("compression", ["raw", "tiff_lzw", "tiff_adobe_deflate", "packbits", "jpeg"])
def test_a_tiff_that_states_twice_its_rows(tmp_path, rng, compression, rows_in_a_strip):
    image = PIL.Image.fromarray(rng.integers(0, 256, (48, 40), np.uint8))
    path = tmp_path / "a.tif"
    image.save(path, compression=compression)
    with tifffile.TiffFile(path, mode="r+b") as tiff:
        tiff.pages.first.tags["ImageLength"].overwrite(96)
        tiff.pages.first.tags["RowsPerStrip"].overwrite(rows_in_a_strip)
    refused(path, path.read_bytes() + bytes(4000))
