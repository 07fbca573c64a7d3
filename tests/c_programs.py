"""Exported C, built strictly and called from Python, or run on an emulated Cortex-M4."""

import ctypes
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import sfumato

CORTEX_M = Path(__file__).parents[1] / "docs/examples/cortex-m"
STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror", "-Wshadow", "-Wconversion"]
CROSS_TOOLS = ("arm-none-eabi-gcc", "qemu-system-arm", "make")


def needs(*programs):
    missing = [program for program in programs if not shutil.which(program)]
    return pytest.mark.skipif(bool(missing), reason=f"not installed: {', '.join(missing)}")


def run(*command, folder=None):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr[:2000]
    return done.stdout


def built(path, optimise="-O0", also_cpp=False):
    """The one function that the header beside ``path`` declares."""
    header, library = path.with_suffix(".h"), path.with_suffix(".so")
    if also_cpp:
        run("g++", "-std=c++11", *STRICT, "-fsyntax-only", "-x", "c++", path, header)
    run("gcc", "-std=c99", *STRICT, optimise, "-shared", "-fPIC", path, "-o", library, "-lm")
    return ctypes.CDLL(str(library))[re.search(r"^void (\w+)\(", header.read_text(), re.MULTILINE)[1]]


def evaluate_in_c(function, columns, outputs):
    """``[outputs, rows]``, from one array of outputs that is kept between the calls."""
    state, results = np.full(outputs, np.nan, np.float32), []
    for row in np.array(list(columns), np.float32).T.copy():
        function(row.ctypes, state.ctypes)
        results.append(state.copy())
    return np.transpose(results)


def detect_in_c(function, grey):
    grey, edges = np.ascontiguousarray(grey), np.empty(grey.shape, np.uint8)
    function(grey.ctypes, edges.ctypes, *grey.shape[::-1])
    return edges


def on_cortex_m(folder):
    """Follow the tutorial. Returns what it printed, the most instructions of a call, and bytes of flash."""
    shutil.copytree(CORTEX_M, folder, dirs_exist_ok=True)
    sfumato.FuzzySystem.load(folder / "tipper.yaml").export(folder / "tipper.c")
    printed = run("make", "-s", folder=folder)
    board = [
        "qemu-system-arm",
        "-M",
        "mps2-an386",
        "-display",
        "none",
        "-semihosting",
        "-kernel",
        "tipper.elf",
    ]
    one_by_one = (
        ["-singlestep"] if "-singlestep" in run(board[0], "-h") else ["-accel", "tcg,one-insn-per-tb=on"]
    )
    run(*board, *one_by_one, "-d", "exec,nochain", "-D", "trace", folder=folder)
    functions = [line.split()[-1] for line in (folder / "trace").read_text().splitlines()]
    # A call lasts until main runs again, so that any library function counts too.
    starts = [n for n in range(1, len(functions)) if functions[n - 1 : n + 1] == ["main", "tipper_evaluate"]]
    instructions = max(functions.index("main", start) - start for start in starts)
    symbols = run("arm-none-eabi-nm", "-S", "tipper.elf", folder=folder)
    flash = sum(int(size, 16) for size in re.findall(r"^\w+ (\w+) \w tipper_", symbols, re.MULTILINE))
    return printed, instructions, flash
