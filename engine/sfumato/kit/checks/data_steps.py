"""The check of a step that works on a whole data set."""

from pathlib import Path
from typing import Any

from sfumato.cache.digests import file_digest
from sfumato.cache.results import encoded
from sfumato.contracts.signatures import Port, signature_of
from sfumato.errors import InputError, UsageError
from sfumato.execution.images import Images
from sfumato.kit.checks.check import CannotRun, Subject, check, demand
from sfumato.spreadsheets import read_table
from sfumato.tables import Result, Row, Table

_OWN_TEST = "try it in a graph in a test of your own"


@check(
    "Return what run's annotation says, with all that provides lists. Write files only into folder, use "
    "JSON or NumPy types, and take a seed for anything random."
)
def result(subject: Subject) -> None:
    """On sample images or a sample table, it gives what it declares, and the same again"""
    if subject.plugin.exclusive:
        raise CannotRun(f"it uses every core, as training does; {_OWN_TEST}")
    first, second = (_summary(subject, subject.folder / name) for name in ("first", "second"))
    demand(first == second, "a second run gives another result")


def _input(subject: Subject, port: Port) -> Images | Table:
    if port.takes == "images":
        return Images.find(subject.sample_files / "data/images")
    if port.takes == "a table":
        return read_table(subject.sample_files / "table.csv")
    raise CannotRun(f"it takes another step's result; {_OWN_TEST}")


def _without_timings(row: Row) -> Row:
    return {name: value for name, value in row.items() if "seconds" not in str(name)}


def _summary(subject: Subject, folder: Path) -> Any:
    step, signature = subject.create(), signature_of(subject.plugin)
    folder.mkdir()
    offered = {"folder": folder, "outputs": [], "threads": 1, "cache": folder / "cache"}
    inputs = [_input(subject, port) for port in signature.ports if port.required]
    try:
        given = step.run(*inputs, **{name: offered[name] for name in signature.extras})
    except (InputError, UsageError) as error:
        raise CannotRun(f"it refuses the samples ({error}); {_OWN_TEST}") from None
    except KeyError as error:
        if not any(isinstance(one, Table) for one in inputs):
            raise
        raise CannotRun(f"the sample table has no column {error}; {_OWN_TEST}") from None
    wanted = Images if signature.gives == "images" else Table | Result
    demand(isinstance(given, wanted), f"run gave {type(given).__name__}, not {signature.gives}")
    if isinstance(given, Images):
        return given.files
    given = Result(given) if isinstance(given, Table) else given
    for name in step.provides:
        demand(name in given.files or name in given.values, f"it provides {name!r}, which its result lacks")
    for file in map(Path, given.files.values()):
        demand(folder in file.parents and file.exists(), f"{file.name} is not in the step's folder")
    digests = [file_digest(file) for file in given.files.values() if Path(file).is_file()]
    return encoded(list(map(_without_timings, [*given.table, given.values]))), digests
