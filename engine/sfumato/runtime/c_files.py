"""NAME.c and NAME.h: their names and comments, a trial with the machine's compiler, and writing both."""

import re
import shutil
import subprocess
import tempfile
import textwrap
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from sfumato.errors import PluginError, UsageError
from sfumato.files import replacing
from sfumato.ownership import check_destination

_MARK = "/* Written by Sfumato. The next export replaces this file. */"
# Not $CC, which on an embedder's machine often builds for the device.
_COMPILERS = ("cc", "gcc", "clang")
_COMMENT_WIDTH = 200
# So many characters of an identifier count in C99.
_SIGNIFICANT = 63

_FINITE_MATH = """\
#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
#error "This file needs NaN and infinity. Compile it without -ffast-math, -Ofast and -ffinite-math-only."
#endif
"""
_MAIN = """
#include <stdio.h>
int main(int count, char **paths)
{
    FILE *given = fopen(paths[1], "rb"), *found = fopen(paths[2], "wb");
    %s
    return count != 3 || fclose(found);
}
"""


def is_c(path: Path) -> bool:
    return path.suffix.lower() == ".c"


def name_for(path: Path, reads: Any = ()) -> str:
    """The prefix of the identifiers in ``path``, once it and its header are known to be writable."""
    header = path.with_suffix(".h")
    check_destination(path, (".c",), reads)
    check_destination(header, (".h",), reads)
    if path.stem.lower() in ("math", "stdint"):
        raise UsageError(f"{header} would hide C's own header of that name; choose another output")
    if header.exists() and not header.read_bytes().startswith(_MARK.encode()):
        raise UsageError(f"{header} would be replaced, but Sfumato did not write it; choose another output")
    name = _plain(path.stem)
    return name if name[:1].isalpha() else f"fuzzy_{name}".rstrip("_")


def _plain(text: str) -> str:
    """Letters and digits, with single underscores between them: C++ reserves double ones."""
    letters = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return "_".join(re.findall("[A-Za-z0-9]+", letters))


def identifiers(prefix: str, names: Iterable[str]) -> list[str]:
    """A different one for each name. Behind a prefix, none can be a keyword."""
    found: dict[str, None] = {}
    for place, name in enumerate(names):
        identifier = f"{prefix}_{_plain(name)[:_SIGNIFICANT] or place}"
        while identifier in found:
            identifier += f"_{place}"
        found[identifier] = None
    return list(found)


def comment(text: str) -> str:
    """Any text, in ASCII, with nothing that could end the comment, join two lines or be a trigraph."""
    safe = re.sub(r"[^\n -\[\]-~]", lambda found: f"<U+{ord(found[0]):04X}>", text)
    safe = re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", safe)
    lines = [part for line in safe.splitlines() for part in textwrap.wrap(line, _COMMENT_WIDTH) or [""]]
    return "\n".join(["/*", *(f" * {line}".rstrip() for line in lines), " */"])


@dataclass(frozen=True)
class CFiles:
    name: str
    about: str
    """How to call the function."""
    origin: str
    """The rules or the parameters that it was made from."""
    prototype: str
    definitions: Sequence[str]
    constants: Sequence[str] = ()

    @property
    def _declaration(self) -> str:
        return f'#ifdef __cplusplus\nextern "C"\n#endif\n{self.prototype};\n'

    @property
    def _includes(self) -> list[str]:
        return ["#include <stdint.h>\n"] if "uint8_t" in self.prototype else []

    @property
    def header(self) -> str:
        guard = f"SFUMATO_{self.name}_H"
        opening = f"{_MARK}\n#ifndef {guard}\n#define {guard}\n"
        parts = [opening, *self._includes, *self.constants, comment(self.about), self._declaration]
        return "\n".join([*parts, "#endif\n"])

    @property
    def source(self) -> str:
        # It does not include its header, since not every file name can stand in an #include.
        parts = [_MARK, comment(self.origin), "#include <math.h>", *self._includes, _FINITE_MATH]
        return "\n".join([*parts, self._declaration, *self.definitions])

    def write(self, path: Path, trial: str, given: bytes, check: Callable[[bytes], None]) -> None:
        """With a compiler, first ``check`` what ``trial`` writes to the FILE ``found`` from ``given``."""
        if compiler := host_compiler():
            check(_run(compiler, self.source + _MAIN % trial, given))
        with replacing(path) as source, replacing(path.with_suffix(".h")) as header:
            source.write_text(self.source, "ascii")
            header.write_text(self.header, "ascii")


@cache
def host_compiler() -> str | None:
    """One that builds programs which run here. Some are installed without C's library."""
    for compiler in filter(None, map(shutil.which, _COMPILERS)):
        with suppress(PluginError, OSError):
            _run(compiler, "#include <math.h>" + _MAIN % "", b"")
            return compiler
    return None


def _run(compiler: str, program: str, given: bytes) -> bytes:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "trial.c").write_text(program, "ascii")
        (folder / "given").write_bytes(given)
        for command in (
            [compiler, "-std=c99", "trial.c", "-o", "trial.exe", "-lm"],
            [str(folder / "trial.exe"), "given", "found"],
        ):
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
            if done.returncode:
                errors = (line for line in done.stderr.splitlines() if "error" in line)
                cause = next(errors, f"exit status {done.returncode}")
                raise PluginError(f"the C form failed its trial ({cause}); nothing was written")
        return (folder / "found").read_bytes()
