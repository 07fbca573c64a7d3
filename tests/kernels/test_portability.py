import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_no_kernel_uses_a_c_type_that_differs_between_platforms():
    """char is unsigned on ARM Linux and signed on x86; long has 32 bits on Windows and 64 elsewhere."""
    patterns = (
        "cython/*/*.pyx",
        "cython/*/*.pxi",
        "cython/*/*.tp",
        "engine/sfumato/kit/templates/*.pyx.jinja",
    )
    sources = [path for pattern in patterns for path in ROOT.glob(pattern)]
    assert len(sources) > 15
    for path in sources:
        code = re.sub(r'(?s:""".*?""")|#.*', "", path.read_text(encoding="utf-8"))
        assert not re.findall(r"\b(?:char|long)\b", code), f"{path.name}: use uint8_t, int64_t and the like"
