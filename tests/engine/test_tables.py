import copy
import csv
import io
import json
import pickle

import numpy as np
import pytest

import sfumato
from sfumato import Table
from sfumato.cache.results import load_table, packed

CELLS = [
    0,
    7,
    2**70,
    0.0,
    -0.0,
    0.1,
    1e-7,
    1e16,
    float("inf"),
    True,
    None,
    "",
    "007",
    "a,b",
    "\udce9",
    [1, 2],
]


def random_rows(rng):
    pools = {name: [CELLS[n] for n in rng.integers(len(CELLS), size=rng.integers(1, 3))] for name in "abc"}
    return [
        {"n": n} | {name: pool[rng.integers(len(pool))] for name, pool in pools.items() if rng.random() < 0.9}
        for n in range(rng.integers(1, 6))
    ]


def spelt(rows):
    return json.dumps(rows, sort_keys=True)  # Tells 0 from 0.0 and from False.


def test_columns_keep_every_cell_and_its_type(rng):
    for _ in range(300):
        first, second = random_rows(rng), random_rows(rng)
        table = Table.joined([Table(first), Table(), Table(second)])
        for same in (
            load_table(io.BytesIO(packed(table))),
            copy.deepcopy(table),
            pickle.loads(pickle.dumps(table)),
        ):
            assert spelt(same.rows) == spelt(first + second)


def test_files_are_what_the_csv_and_json_modules_write(rng):
    numbers = rng.normal(size=5000) * 10.0 ** rng.integers(-20, 20, 5000)
    numbers[:6] = np.nan, np.inf, -0.0, 1e-4, 1e16, 9999999999999998
    words = rng.choice(["", "a b", 'say "x"', "a,b", "1\n2", "007"], 5000).astype(np.dtypes.StringDType())
    table = Table({"x": numbers, "n": rng.integers(-(2**63), 2**63 - 1, 5000), "word": words})
    table.write_csv(written := io.StringIO())
    table.write_json(document := io.StringIO())
    rows = [table.columns, *zip(*map(table.__getitem__, table.columns), strict=True)]
    csv.writer(expected := io.StringIO(), lineterminator="\n").writerows(rows)
    assert written.getvalue() == expected.getvalue()
    assert document.getvalue() == json.dumps(sfumato.tables.strict_json(table.rows), indent=2)


@pytest.mark.parametrize("kind", [list, lambda cells: np.array(cells, np.dtypes.StringDType())])
def test_text_never_becomes_a_formula_or_an_empty_line(kind):
    Table({"a": kind(["ok", " =1+1", "-5", "", "@x"])}).write_csv(file := io.StringIO())
    assert file.getvalue() == "a\nok\n' =1+1\n-5\n\"\"\n'@x\n"


def test_arrays_are_held_as_they_are():
    area = np.arange(100_000)
    table = Table({"area": area, "gap": [None, 2] * 50_000})
    assert table.array("area") is area
    np.testing.assert_array_equal(table.select(area < 2).array("gap"), [np.nan, 2])
    assert table["gap"][:2] == [None, 2]
    with pytest.raises(sfumato.InputError, match="equally long, unlike: a 1, b 2"):
        Table({"a": [1], "b": [1, 2]})
    with pytest.raises(sfumato.InputError, match="'a' must be a list or a 1-D array"):
        Table({"a": 1})


def test_edits_of_the_rows_are_kept():
    table = Table({"a": np.arange(2)})
    for row in table:
        row["b"] = row["a"] * 2
    table.rows.append({"a": 5})
    assert (table["a"], table["b"], len(table)) == ([0, 1, 5], [0, 2, None], 3)


def test_a_table_goes_to_pandas_and_back():
    pandas = pytest.importorskip("pandas")
    rows = [
        {"id": "007", "n": 2**60 + 1, "x": 0.5, "ok": True},
        {"id": None, "n": None, "x": 1.5, "ok": False},
    ]
    frame = Table(rows).to_pandas()
    assert [str(frame[name].dtype) for name in ("n", "x", "ok")] == ["Int64", "float64", "bool"]
    assert spelt(Table(frame).rows) == spelt(rows)
    assert Table(pandas.DataFrame({"day": pandas.to_datetime(["2020-01-02"])}))["day"][0].startswith(
        "2020-01-02"
    )


def test_faults_far_down_a_file_name_their_line(tmp_path):
    lines = ["title", "", "a,b", '1,"two\nlines"', *["1,x", ","] * 600]
    (path := tmp_path / "t.csv").write_text("\n".join([*lines, "a,b", "2,007"]))
    table = sfumato.read_table(path)
    assert (len(table), table["a"][-1], table["b"][-1]) == (602, 2, "007")
    for last, cause in (("1,2,3", "the row has 3 cells"), ('1,"x', "a quote in line 1206")):
        path.write_text("\n".join([*lines, last]))
        with pytest.raises(sfumato.InputError, match=f"t.csv:1206: {cause}"):
            sfumato.read_table(path)


def test_a_system_takes_the_columns_that_it_needs():
    pandas = pytest.importorskip("pandas")
    system = sfumato.FuzzySystem.define(
        inputs={"heat": {"terms": {"cool": "ramp(30, 10)", "warm": "ramp(10, 30)"}}},
        outputs={"fan": {"range": [0, 100], "terms": {"off": 0, "full": 100}}},
        rules=["if heat is cool then fan is off", "if heat is warm then fan is full"],
    )
    frame = pandas.DataFrame({"room": ["a", "b"], 7: [1, 2], "Heat": pandas.array([25, None])})
    for table in (frame, Table(frame)):
        np.testing.assert_array_equal(system.evaluate(table)["fan"], [75, np.nan])
    with pytest.raises(sfumato.UsageError, match="unknown column 'heat'; the choices are: room"):
        system.evaluate(frame[["room"]])
