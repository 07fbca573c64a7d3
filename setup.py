"""Builds every kernel once for any processor and, on x86-64, again for AVX2 and, where it gains, AVX-512."""

import sys
import sysconfig
from pathlib import Path

from Cython import Tempita
from Cython.Build import cythonize
from setuptools import Extension, setup

KERNELS = Path("cython/sfumato_kernels")
MSVC = sys.platform == "win32"
# Without errno and traps, sqrt and selects vectorise. Without contraction, the variants agree bit for bit.
FLAGS = (
    ["/O2"]
    if MSVC
    else [
        "-O3",
        "-g0",
        "-fno-math-errno",
        "-fno-trapping-math",
        "-ffp-contract=off",
        "-fno-wrapv",
        "-fno-strict-aliasing",
    ]
)
VARIANTS = {"baseline": []}
# The platform that is built for, which in a cross build is not this machine's.
if sysconfig.get_platform().endswith(("x86_64", "amd64")):
    VARIANTS["avx2"] = ["/arch:AVX2" if MSVC else "-mavx2"]
    wide = [f"-mavx512{part}" for part in ("f", "dq", "bw", "vl", "vbmi", "vbmi2")]
    wide.append("-mprefer-vector-width=512")
    VARIANTS["avx512"] = ["/arch:AVX512"] if MSVC else wide
GAIN_FROM_AVX512 = (
    "affine",
    "bilateral",
    "c_means",
    "canny",
    "gradients",
    "impulses",
    "layout",
    "machine",
    "medians",
    "morphology",
    "smoothing",
)


def extension(source: Path, variant: str) -> Extension:
    name = source.name.partition(".")[0]
    text = source.read_text(encoding="utf-8")
    if source.suffix == ".tp":
        text = Tempita.sub(text)
    # A copy per variant, or the two builds would share one object file.
    copy = Path("build/kernels", variant, f"{name}.pyx")
    copy.parent.mkdir(parents=True, exist_ok=True)
    if not copy.exists() or copy.read_text(encoding="utf-8") != text:
        copy.write_text(text, encoding="utf-8")
    return Extension(
        f"sfumato_kernels.{variant}.{name}",
        [copy.as_posix()],
        extra_compile_args=FLAGS + VARIANTS[variant],
        define_macros=[("Py_LIMITED_API", "0x030B0000")],
        py_limited_api=True,
    )


sources = sorted([*KERNELS.glob("*.pyx"), *KERNELS.glob("*.pyx.tp")])
setup(
    ext_modules=cythonize(
        [
            extension(source, variant)
            for source in sources
            for variant in VARIANTS
            if variant != "avx512" or source.name.startswith(GAIN_FROM_AVX512)
        ],
        include_path=[str(KERNELS)],
        compiler_directives={
            "boundscheck": False,
            "wraparound": False,
            "cdivision": True,
            "initializedcheck": False,
        },
    ),
    options={"bdist_wheel": {"py_limited_api": "cp311"}, "build_ext": {"parallel": True}},
)
