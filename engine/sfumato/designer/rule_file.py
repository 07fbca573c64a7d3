"""The rule file on disk: reading it without loss, saving over only what was read, and merging a clash."""

import os
import re
import shutil
from difflib import SequenceMatcher, unified_diff
from pathlib import Path

from sfumato.errors import InputError, UsageError
from sfumato.files import replacing
from sfumato.fuzzy.formats import MODULE_OF_SUFFIX, split_block
from sfumato.fuzzy.library import Library

MAX_BYTES = 2**19
_BOM = "\ufeff"
# A comment may be in any encoding. YAML refuses surrogates, so its bytes travel as private characters.
_TO_PRIVATE = {0xDC00 + byte: 0x10FE00 + byte for byte in range(128, 256)}
_FROM_PRIVATE = {private: surrogate for surrogate, private in _TO_PRIVATE.items()}


class RuleFile:
    """Only a .yaml file that the user named is ever written. Others are read as their YAML form."""

    def __init__(self, source: str, library: Library) -> None:
        self._library, self._block = library, None
        self._is_installed = not library.names_a_file(source)
        if self._is_installed:
            library.fuzzy_system(source)
            name = f"{source}-rules" if f"{source}-rules" in library.registry else source
            self._path: Path = library.registry.find(name, "fuzzy-system").load()
            self.name = self.stem = self.identity = source
        else:
            name, self._block = split_block(source)
            self.name, self.stem, self._path = Path(source).name, Path(name).stem, Path(name).resolve()
            self.identity = f"{self._path}:{self._block or ''}"
        self._is_native = MODULE_OF_SUFFIX.get(self._path.suffix.lower(), "native") == "native"
        self.can_save = self._is_native and not self._is_installed

    def read(self) -> str | None:
        """None for a file that is yet to be saved."""
        if self.can_save and not self._path.exists():
            return None
        if self._path.stat().st_size > MAX_BYTES:
            raise InputError(f"{self.name}: the designer opens rule files of up to {MAX_BYTES // 1024} kB")
        if not self._is_native:
            return self._library.fuzzy_system(f"{self._path}:{self._block or ''}".removesuffix(":")).text
        text = self._path.read_bytes().decode(errors="surrogateescape")
        if "\0" in text:
            raise InputError(f"{self.name}: not UTF-8 text; save the file as UTF-8")
        return text.removeprefix(_BOM).translate(_TO_PRIVATE)

    def save(self, text: str, base: str | None) -> bool:
        """False, with nothing written, if the file is no longer ``base``."""
        if not self.can_save:
            raise UsageError(f"{self.name} is never written over; download the rules instead")
        if (found := self.read()) not in (base, text, None):
            return False
        if found is not None and not os.access(self._path, os.W_OK):
            raise UsageError(f"{self.name} is read-only; download the rules instead")
        had_mark = found is not None and self._path.read_bytes().startswith(_BOM.encode())
        with replacing(self._path) as temporary:
            temporary.write_bytes(as_bytes(_BOM + text if had_mark else text))
            if found is not None:
                shutil.copymode(self._path, temporary)
        return True


def as_bytes(text: str) -> bytes:
    return text.translate(_FROM_PRIVATE).encode(errors="surrogateescape")


def merged(base: str, mine: str, theirs: str) -> str | None:
    """Both sides' changes, or None if they touch the same lines."""
    lines, changes = base.splitlines(keepends=True), set()
    for side in (mine.splitlines(keepends=True), theirs.splitlines(keepends=True)):
        for tag, start, end, first, last in SequenceMatcher(None, lines, side, False).get_opcodes():
            if tag != "equal":
                changes.add((start, end, "".join(side[first:last])))
    result, done, previous = "", 0, -1
    for start, end, new in sorted(changes):
        if start < done or start == previous:
            return None
        result, done, previous = result + "".join(lines[done:start]) + new, end, start
    return result + "".join(lines[done:])


def differences(mine: str, theirs: str) -> list[str]:
    """Lines that begin with - are only theirs, and those with + only mine."""
    lines = list(unified_diff(theirs.splitlines(), mine.splitlines(), lineterm="", n=1))[2:]
    return [re.sub(r"^@@.*", " …", line) for line in lines[1:]]
