import csv

import pytest

import sfumato
from sfumato.spreadsheets import Sheet


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "t.csv").write_text(text, encoding="utf-8")
        return tmp_path / "t.csv"

    return save


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("path\nw.png\nx;y.png\nz.png\n", {"path": ["w.png", "x;y.png", "z.png"]}),
        ("path\nw.png\nx|y.png\n", {"path": ["w.png", "x|y.png"]}),
        ("word\nword\nother\n", {"word": ["word", "other"]}),
        ("size\n1,5\n2,25\n3,5\n", {"size": [1.5, 2.25, 3.5]}),
        (",size\nleft,4\nright,5\n", {"": ["left", "right"], "size": [4, 5]}),
        (",,size\na,b,4\n", {"column 1": ["a"], "column 2": ["b"], "size": [4]}),
        ("id,n\n9007199254740993,1\nNA,2\n", {"id": [9007199254740993, None], "n": [1, 2]}),
        ("id\n9007199254740993\n0.5\n", {"id": ["9007199254740993", "0.5"]}),
        ("land,n\nNA,1\nNA,2\n", {"land": ["NA", "NA"], "n": [1, 2]}),
        ("a,b\nNA,NA\n1,2\n", {"a": [None, 1], "b": [None, 2]}),
        ("Report\na;b\n1,5;2\n", {"a": [1.5], "b": [2]}),
        ("sep=;\nsize, mm;n\n1,5;2\n", {"size, mm": [1.5], "n": [2]}),
    ],
)
def test_every_row_column_and_digit_is_kept(saved, text, columns):
    table = sfumato.read_table(saved(text))
    assert {name: table[name] for name in table.columns} == columns


@pytest.mark.parametrize("names", [(), ("a", "b")])
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('a,b,c\n1,2,x\n3,4,"y\n5,6,z\n', "t.csv:3: a quote"),
        ('a,b,c\n1,2,"x\n3,4,"y"\n', "t.csv:2: a quote"),
        ("a,b,c\n-,-,\n1,2,x\n3,4,y\n", "t.csv:2: '-' .* units"),
        ("a;b\nmm;kg\n1;2\n", "t.csv:2: 'mm' .* units"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "t.csv:3: the row has 3 cells"),
    ],
)
def test_a_broken_table_is_refused_at_its_line(saved, text, cause, names):
    with pytest.raises(sfumato.InputError, match=cause):
        Sheet(saved(text), names)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("size, mm;n\n1,5;2\n", "sep=;"),
        ("path\na;b.png\nc;d.png\n", "or a row of a single column"),
        ("Report\n\npath\na.png\n", "a title or the header"),
    ],
)
def test_a_table_with_two_readings_is_refused(saved, text, cause):
    with pytest.raises(sfumato.InputError, match=cause):
        sfumato.read_table(saved(text))


@pytest.mark.parametrize("separator", ",;\t")
def test_what_the_csv_module_wrote_is_read_whole_or_refused(separator, tmp_path, rng):
    words, read = ["x", "y z", "p;q", "r,s", 't"u', "v\nw", "a|b"], 0
    for _ in range(200):
        header = [f"c{n}" for n in range(rng.integers(1, 4))]
        rows = [
            dict(zip(header, rng.choice(words, len(header)), strict=True)) for _ in range(rng.integers(1, 5))
        ]
        with (tmp_path / "t.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, header, delimiter=separator)
            writer.writeheader()
            writer.writerows(rows)
        try:
            assert sfumato.read_table(tmp_path / "t.csv").rows == rows
            read += 1
        except sfumato.InputError:
            assert len(header) == 1
    assert read > 150


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("Instrument,X\nYear,2024\n\na,b\n1,2\n3,4\n", 4),
        ("Instrument;X\nYear;2024\n;\na;b\n1;2\n", 4),
        ("Exported today\nOperator: me\nvalue\n1\n2\n", 3),
        ("a,b\n1,2\n\nc,d\n3,4\n", 4),
    ],
)
def test_notes_as_wide_as_the_table_are_not_taken_for_its_header(saved, text, line):
    with pytest.raises(sfumato.InputError, match=f"t.csv:{line}: .* may be the header"):
        sfumato.read_table(saved(text))


def test_names_among_numbers_are_rows(saved):
    assert sfumato.read_table(saved("id\nab\ncd\n12\n"))["id"] == ["ab", "cd", "12"]
    assert sfumato.read_table(saved("id,n\n1,5\n\nx,6\n3,7\n"))["id"] == ["1", "x", "3"]


def test_a_spreadsheets_unicode_text_is_read(tmp_path):
    (tmp_path / "t.csv").write_bytes("größe\tb\r\n1\t2\r\n".encode("utf-16"))
    assert sfumato.read_table(tmp_path / "t.csv").rows == [{"größe": 1, "b": 2}]
