"""Saving the state of training after each epoch, so that an interrupted run goes on."""

import hashlib
import json
import sys
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sfumato.errors import InputError
from sfumato.files import remove_abandoned, replacing

_VERSION = 1


class Checkpoint:
    """Arrays and notes in one file, which only a run with the same ``identity`` (JSON types) takes up."""

    def __init__(self, path: Path, identity: Any) -> None:
        self.path = path
        self._key = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()

    @staticmethod
    def path_beside(output: Path) -> Path:
        return output.with_name(f"{output.name}.checkpoint")

    def save(self, notes: Any, arrays: Sequence[NDArray[Any]]) -> None:
        header = json.dumps({"version": _VERSION, "key": self._key, "notes": notes})
        with replacing(self.path) as temporary, temporary.open("wb") as file:
            np.savez(file, *arrays, header=header)

    def resume(self, state: Sequence[Any], progress: bool) -> tuple[list[Any], list[NDArray[Any]]]:
        """Assign the first saved arrays to these variables. Returns a note for each epoch, and the rest."""
        saved = self.load()
        if progress and self.path.exists():
            what = (
                f"resuming after epoch {len(saved[0])}" if saved else "other data or settings; starting again"
            )
            print(f"{self.path}: {what}", file=sys.stderr, flush=True)
        notes, arrays = saved or ([], [])
        for variable, array in zip(state, arrays, strict=False):
            variable.assign(array)
        return notes, arrays[len(state) :]

    def load(self) -> tuple[Any, list[NDArray[Any]]] | None:
        """What was saved, or None if there is nothing or it is another run's."""
        remove_abandoned(self.path.parent)
        if not self.path.exists():
            return None
        try:
            with self.path.open("rb") as file, np.load(file) as saved:
                header = json.loads(saved["header"].item())
                if header["version"] <= _VERSION:
                    arrays = (saved[f"arr_{index}"] for index in range(len(saved) - 1))
                    return (header["notes"], list(arrays)) if header["key"] == self._key else None
        except (KeyError, ValueError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(f"{self.path} is not a whole checkpoint; delete it to start again") from error
        raise InputError(
            f"{self.path} has format version {header['version']}, and this Sfumato reads up to {_VERSION}; "
            "upgrade it, or delete the file to start again"
        )
