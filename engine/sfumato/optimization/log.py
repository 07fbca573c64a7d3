"""A search's log: JSON Lines, with a header that says which search it is and then a line for each trial."""

import math
import os
import re
from codecs import BOM_UTF8
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, cast

import msgspec

from sfumato.contracts.optimizer import Optimizer, Space
from sfumato.errors import InputError, UsageError
from sfumato.files import replacing
from sfumato.optimization.trial import Trial

FORMAT = "sfumato-search-log"
FORMAT_VERSION = 1
_LONGEST_LINE = 2**26
_ROUNDING = 1e-9
_TRIALS_A_PROBE = 50


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    # An address would differ in the process that resumes.
    return getattr(value, "__qualname__", None) or re.sub(r" at 0x[0-9a-fA-F]+", "", str(value))


as_json = msgspec.json.Encoder(enc_hook=_plain).encode
_TRIAL = msgspec.json.Decoder(Trial)


class _Header(msgspec.Struct):
    format: str
    version: int
    search: Any = None


class SearchLog(msgspec.Struct):
    search: dict[str, Any]
    """What fixes its course: optimizer, settings, space, budget, seed and objective."""
    trials: list[Trial]
    """In order of their numbers."""


def read_search_log(path: str | os.PathLike[str]) -> SearchLog:
    """Read the log of a search that is finished, killed or still running.

    >>> best = sfumato.minimize(lambda x: x[0] ** 2, [(-1, 1)], "random", budget=5, log="trials.jsonl")
    >>> len(read_search_log("trials.jsonl").trials)
    5
    """
    try:
        with Path(path).open("rb") as file:
            lines = enumerate(iter(partial(file.readline, _LONGEST_LINE), b""), 1)
            header = _header(next((line for _, line in lines if line.strip(BOM_UTF8 + b" \r\n")), b""), path)
            trials = {}
            for number, line in lines:
                try:
                    trial = _TRIAL.decode(line)
                    trials[trial.number] = trial
                except msgspec.DecodeError as error:
                    if line.strip() and line.endswith(b"\n"):  # Only the last can be cut short by a kill.
                        raise InputError(f"{path}:{number}: not a trial ({error}); delete the line") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    return SearchLog(header.search, [trials[number] for number in sorted(trials)])


def _header(line: bytes, path: object) -> _Header:
    try:
        header = msgspec.json.decode(line.decode("utf-8-sig"), type=_Header)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        header = None
    if header is None or header.format != FORMAT:
        raise InputError(f"{path}: not a search log in UTF-8")
    if header.version > FORMAT_VERSION:
        raise InputError(
            f"{path}: this search log has version {header.version}, and this Sfumato reads version "
            f"{FORMAT_VERSION}; upgrade Sfumato"
        )
    return header if isinstance(header.search, dict) else _Header(FORMAT, header.version, {})


def identity_of(optimizer: Optimizer, space: Space, budget: int, seed: int, **more: Any) -> dict[str, Any]:
    """``more`` is whatever else fixes the trials' values."""
    # Without defaults, so that a parameter added in a later release does not disown the log.
    defaults = {field.name: field.default for field in msgspec.structs.fields(cast(Any, optimizer))}
    settings = {name: value for name, value in optimizer.parameters.items() if value != defaults[name]}
    own = {"optimizer": type(optimizer).__name__, "settings": settings}
    return own | {"space": [d._asdict() for d in space], "budget": budget, "seed": seed} | more


class LogWriter:
    """Starts the log at ``path``, or takes up the one that this same search left there.

    ``code`` is the key of whatever computes the values; the trials of other code are done again. Where
    there can be no such key, ``probed`` has a few trials repeated, and refuses the log if they differ.
    """

    def __init__(
        self, path: Path, identity: Mapping[str, Any], code: str | None = None, probed: bool = False
    ) -> None:
        self.path, search = path, msgspec.json.decode(as_json(identity))
        if code:
            search["code"] = code
        if not (path.exists() and path.stat().st_size):
            self._rewrite(search, [])
        log = read_search_log(path)
        others = [key for key in search | log.search if search.get(key) != log.search.get(key)]
        if differences := [key for key in others if key != "code"]:
            raise UsageError(
                f"{path} is the log of another search, which differs in: {', '.join(differences)}. "
                "Give those as they were to resume it, or choose another path"
            )
        # If nothing worked, the cause has probably been put right since.
        usable = any(trial.value is not None for trial in log.trials) and not (code and others)
        kept = log.trials if usable else []
        self._earlier = {trial.number: trial for trial in kept}
        self.probes = _probes(kept) if probed and kept else set()
        """The numbers of the trials that must be repeated and given to ``compare``."""
        self.failures_hold = True
        """False once a trial that had failed has succeeded."""
        cut_short = not path.read_bytes().endswith(b"\n")
        if kept != log.trials or (code and others) or cut_short:
            self._rewrite(search, kept)

    def compare(self, logged: Trial, repeated: Trial) -> None:
        if logged.value is None:
            self.failures_hold = repeated.value is None
        elif repeated.value is None or not math.isclose(logged.value, repeated.value, rel_tol=_ROUNDING):
            now = f"fails ({repeated.error})" if repeated.value is None else f"gives {repeated.value!r}"
            raise UsageError(
                f"{self.path} is the log of another objective: trial {logged.number} gave {logged.value!r}, "
                f"and now {now}. Choose another path or, if its values vary by chance, give noisy=True"
            )

    def _rewrite(self, search: dict[str, Any], trials: list[Trial]) -> None:
        with replacing(self.path) as temporary:
            lines = map(as_json, [_Header(FORMAT, FORMAT_VERSION, search), *trials])
            temporary.write_bytes(b"\n".join(lines) + b"\n")

    def recall(self, number: int, x: Any) -> Trial | None:
        """The trial as an earlier run ended it."""
        trial = self._earlier.pop(number, None)
        if trial is None or trial.x != msgspec.json.decode(as_json(x)):
            return None
        return msgspec.structs.replace(trial, x=x)

    def append(self, trial: Trial) -> None:
        with self.path.open("ab") as file:
            file.write(as_json(trial) + b"\n")


def _probes(trials: list[Trial]) -> set[int]:
    """The lowest, the highest, some evenly between them, and the first that failed."""
    firsts = [trial for trial in trials if trial.repeats is None]
    # Of trials with one value, the earliest, which is the one that a search returns.
    earliest = {trial.value: trial.number for trial in reversed(firsts) if trial.value is not None}
    ranked = sorted(earliest.items())
    steps = 2 + len(ranked) // _TRIALS_A_PROBE
    chosen = {ranked[step * (len(ranked) - 1) // steps][1] for step in range(steps + 1) if ranked}
    failed = [trial.number for trial in firsts if trial.value is None]
    return chosen.union(failed[:1])
