from pathlib import Path

import pytest

from sfumato.images.finding import ImageFile
from sfumato.images.naming import output_paths


def found(*paths, page=None):
    """As if each path's first part had been given as an input folder."""
    return [ImageFile(path, page, path.partition("/")[2]) for path in paths]


def names(images):
    return [Path(path).relative_to("out").as_posix() for path in output_paths(images, Path("out"))]


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        (["in/a.jpg", "in/sub/a.v2.JPG"], ["a.png", "sub/a.v2.png"]),
        (["in/a.jpg", "in/a.png", "in/b.jpg"], ["a.jpg.png", "a.png.png", "b.png"]),
        (["one/a.jpg", "two/a.jpg", "two/b.jpg"], ["one/a.png", "two/a.png", "b.png"]),
        (["in/A.jpg", "in/a.jpg"], ["A.jpg.png", "a.jpg-2.png"]),
        (["in/\u00e9.jpg", "in/e\u0301.png"], ["\u00e9.jpg.png", "e\u0301.png.png"]),
        (["in/a.jpg", "in/a.png", "in/a.jpg.png"], ["a.jpg.png", "a.png.png", "a.jpg-2.png"]),
    ],
)
def test_names(paths, expected):
    assert names(found(*paths)) == expected


def test_pages_sort_in_order():
    pages = [image for page in range(11) for image in found("in/a.tif", page=page)]
    assert names(pages)[::10] == ["a-page00.png", "a-page10.png"]
    assert output_paths(pages, Path("x.jpg"))[1] == "x-page01.jpg"


def test_names_are_always_distinct(rng):
    parts = (
        ["one/", "two/", "One/"],
        ["", "one/"],
        ["a", "A", "a.jpg", "a-page0", "a.jpg-2"],
        [".jpg", ".png"],
    )
    for _ in range(100):
        paths = sorted({"".join(rng.choice(part) for part in parts) for _ in range(12)})
        images = found(*paths[::2]) + found(*paths[1::2], page=0)
        assert len({name.lower() for name in names(images)}) == len(images)
