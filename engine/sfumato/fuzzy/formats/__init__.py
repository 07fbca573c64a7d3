"""Rule files. Each format is a module with ``read(text, vocabulary)`` and ``write(system)``."""

import importlib
import re
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from sfumato.errors import InputError, UsageError
from sfumato.files import replacing

if TYPE_CHECKING:
    from sfumato.fuzzy.system import FuzzySystem
    from sfumato.fuzzy.vocabulary import Vocabulary

MODULE_OF_SUFFIX = {".yaml": "native", ".yml": "native", ".fis": "fis", ".fll": "fll", ".fcl": "fcl"}
_COMMENT_MARKERS = {".fis": "%", ".fll": "#", ".fcl": "//"}
MAX_BYTES = 32 * 2**20
_NOT_UTF_8 = "not UTF-8 text; save the file as UTF-8"


def _format_of(path: Path) -> ModuleType:
    if path.suffix.lower() not in MODULE_OF_SUFFIX:
        raise UsageError(f"{path}: the name of a rule file must end in one of {', '.join(MODULE_OF_SUFFIX)}")
    return importlib.import_module(f"{__name__}.{MODULE_OF_SUFFIX[path.suffix.lower()]}")


def split_block(name: str) -> tuple[str, str | None]:
    """``plant.fcl:heater`` is a file and one of its function blocks. Any other name has no block."""
    parts = re.fullmatch(r"(.*\.fcl):([^/\\.]+)", name, re.IGNORECASE)
    return (parts[1], parts[2]) if parts else (name, None)


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: a rule file can be at most {MAX_BYTES // 2**20} MB")
        # A comment may be in any encoding. A name may not, which parse_system checks.
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def parse_system(path: Path, text: str, vocabulary: "Vocabulary", block: str | None = None) -> "FuzzySystem":
    from sfumato.fuzzy.syntax import DefinitionError

    try:
        if "\0" in text:
            raise DefinitionError(_NOT_UTF_8, text.count("\n", 0, text.index("\0")) + 1)
        read = _format_of(path).read
        system: FuzzySystem = read(text, vocabulary, block) if block else read(text, vocabulary)
        if path.suffix.lower() in _COMMENT_MARKERS:
            from sfumato.fuzzy.formats.detector_comment import with_detector

            system = with_detector(system, text)
        for variable in (*system.inputs, *system.outputs):
            for name, line in ((variable.name, variable.line), *((t.name, t.line) for t in variable.terms)):
                if "\N{REPLACEMENT CHARACTER}" in name:
                    raise DefinitionError(f"the name {name!r} is {_NOT_UTF_8}", line)
    except DefinitionError as error:
        raise DefinitionError(
            f"{path}{f':{error.line}' if error.line else ''}: {error}", error.line
        ) from None
    return system


def write_system(system: "FuzzySystem", path: Path) -> None:
    from sfumato.fuzzy.formats.detector_comment import detector_comment
    from sfumato.fuzzy.parts import WORDS
    from sfumato.fuzzy.syntax import DefinitionError, at

    with at(None, f"cannot write {path}"):
        for variable in system.inputs:
            if variable.period and path.suffix.lower() in _COMMENT_MARKERS:
                raise DefinitionError(
                    f"the input {variable.name!r} goes round, which only a .yaml file can say"
                )
        for output in system.outputs:
            if output.defuzzifier == WORDS and path.suffix.lower() in _COMMENT_MARKERS:
                raise DefinitionError(
                    f"the output {output.name!r} is a word, which only a .yaml file can say"
                )
        text = _format_of(path).write(system)
    if marker := _COMMENT_MARKERS.get(path.suffix.lower()):
        text = detector_comment(system, marker) + text
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8")
