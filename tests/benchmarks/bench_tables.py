"""A rule base over a CSV file of a million rows, by ``fuzzy eval`` and by a graph. Target: 1.5 s, 200 MB."""

import shutil
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.bench_graphs import timed_command
from benchmarks.measuring import print_table

ROWS = 10**6
GRAPH = """
steps:
  rows: {use: read-table, with: {path: rows.csv}}
  tips: {use: tipper.yaml, from: rows}
  save: {use: write-table, from: tips, with: {path: graph.csv}}
"""
COMMANDS = {
    "fuzzy eval": ["fuzzy", "eval", "tipper.yaml", "rows.csv", "-o", "tips.csv"],
    "a graph": ["run", "graph.yaml"],
}


def best_of_three(folder, words):
    runs = []
    for _ in range(3):
        shutil.rmtree(folder / "cache", ignore_errors=True)
        runs.append(timed_command(folder, *words))
    seconds, used, megabytes = np.min(runs, axis=0)
    return f"{seconds:.2f}", f"{used:.2f}", f"{megabytes:.0f}"


def main():
    inputs = np.random.default_rng(0).uniform(0, 10, (ROWS, 2))
    files = {
        "service,food": (inputs, "%.6f"),
        "id,service,food": (np.column_stack([np.arange(ROWS), inputs]), ["%d", "%.2f", "%.2f"]),
    }
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        shutil.copy(Path(__file__).parents[2] / "docs/examples/tipper.yaml", folder)
        (folder / "graph.yaml").write_text(GRAPH)
        for header, (values, formats) in files.items():
            np.savetxt(folder / "rows.csv", values, formats, ",", header=header, comments="")
            size = f"{(folder / 'rows.csv').stat().st_size / 1e6:.0f}"
            rows += [[header, size, name, *best_of_three(folder, words)] for name, words in COMMANDS.items()]
    print_table(["Columns", "File (MB)", "By", "Seconds", "Processor seconds", "Peak (MB)"], rows)


if __name__ == "__main__":
    main()
