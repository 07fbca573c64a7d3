"""The rules as a file of any format, from the same writers as on the command line."""

import io
import re
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from sfumato.designer.rule_file import as_bytes
from sfumato.engine import Engine
from sfumato.errors import SfumatoError, UsageError

Format = Literal["yaml", "fis", "fll", "fcl", "onnx", "c", "png", "svg", "pdf"]


def download(engine: Engine, text: str, stem: str, suffix: Format, as_detector: bool) -> tuple[str, bytes]:
    """A file's name and content. C comes with its header, in a zip."""
    if suffix == "yaml":
        return f"{stem}.yaml", as_bytes(text)
    if suffix == "c":  # Its name begins those of its functions.
        stem = re.sub(r"^(?![a-zA-Z])", "rules_", re.sub(r"\W", "_", stem, flags=re.ASCII))
    with TemporaryDirectory() as folder:
        path = Path(folder, f"{stem}.{suffix}")
        try:
            _write(engine, text, path, as_detector)
        except SfumatoError as error:
            raise UsageError(str(error).replace(str(path), path.name)) from None
        if suffix != "c":
            return path.name, path.read_bytes()
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
            for part in (path, path.with_suffix(".h")):
                archive.write(part, part.name)
        return f"{stem}.zip", packed.getvalue()


def _write(engine: Engine, text: str, path: Path, as_detector: bool) -> None:
    system = engine.fuzzy_system(text + "\n")
    if path.suffix in (".png", ".svg", ".pdf"):
        system.plot(path)
    elif path.suffix not in (".onnx", ".c"):
        system.save(path)
    elif as_detector:
        from sfumato.export.detector import export_detector

        export_detector(system, path, engine=engine)
    else:
        system.export(path)
