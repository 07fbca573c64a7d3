"""The user's output paths: who may write where, and copying results there."""

import filecmp
import glob
import os
import shutil
from collections.abc import Container, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from sfumato.contracts.signatures import path_roles
from sfumato.errors import UsageError
from sfumato.execution.source import Source
from sfumato.execution.task import Task
from sfumato.files import remove_abandoned
from sfumato.images.finding import ImageFile
from sfumato.images.naming import names_a_file, output_paths, pages_by_file
from sfumato.ownership import Ledger, Origin, claim, leftovers, make_output_folder, record, recording


def output_of(task: Task) -> Path | None:
    return next(map(Path, paths_of(task, "output")), None)


def paths_of(task: Task, role: str) -> list[str]:
    values = task.component.parameters if task.component else task.parameters
    given = [values.get(name) for name, own in path_roles(task.plugin).items() if own == role]
    listed = (value for some in given for value in (some if isinstance(some, list | tuple) else [some]))
    return [value for value in listed if value and isinstance(value, str)]


def read_by(tasks: Iterable[Task]) -> Iterator[Any]:
    """Every parameter that may name an input: also one that takes a name or else a file, as a detector."""
    for task in tasks:
        values = task.component.parameters if task.component else task.parameters
        for name, value in values.items():
            if path_roles(task.plugin).get(name) != "output" and name not in task.references:
                yield value


class Targets(NamedTuple):
    """A writer's files, one for each image."""

    paths: list[str]
    folder: Path
    origin: Origin
    """That of a file straight in the folder."""
    foreign: frozenset[str]
    """Those that are to be replaced although they are not ours."""
    overwrite: bool = False
    planned: Container[str] = ()
    """The files of all the run's steps."""

    def make_folders(self) -> set[Path]:
        folders = set(map(Path, {path[: path.rfind(os.sep) + 1] for path in self.paths}))
        for count, folder in enumerate(sorted(folders)):
            try:
                make_output_folder(folder, self.folder)
            except OSError:
                if not count:  # An output that cannot be made at all is one error, not one an image.
                    raise
        return folders


class Outputs:
    """No output may land on an input, on another output or, without ``overwrite``, on a file not ours."""

    def __init__(
        self,
        tasks: Sequence[Task],
        overwrite: bool = False,
        also_read: Sequence[Path] = (),
        publishes: bool = True,
    ) -> None:
        self._tasks, self._overwrite, self._also_read = tasks, overwrite, also_read
        self._publishes = publishes
        paths = [path for task in tasks if (path := output_of(task))]
        self.own = [path for path in paths if not path.is_file() or Ledger(path.parent).origin(path.name)]
        """What readers pass over. A file that no run wrote may be an original, so it stays an input."""
        self._named = [path for task in tasks for path in paths_of(task, "input")]
        # Readers list the files that they take; any other step may use all that a folder holds.
        others = [task for task in tasks if task.signature.role != "selection"]
        self._searched = list({path for task in others for path in paths_of(task, "input")})
        self.sources: list[Source] = []
        self._planned: set[str] = set()
        self._claims: list[tuple[str, Path, str, Sequence[str]]] = []

    def check_folder(self, writer: Any, files: Sequence[ImageFile]) -> Targets:
        output = Path(writer.path)
        if writer.joins_pages:
            files = [files[group[0]]._replace(page=None) for group in pages_by_file(files)]
        paths = output_paths(files, output, writer.suffix)
        named = paths == [str(output)]
        foreign = claim(paths, self._reads(), self._overwrite or named, self._searched)
        folder = output.parent if names_a_file(output) else output
        return Targets(
            paths, folder, Origin.of(folder, self._named), frozenset(foreign), self._overwrite, self._planned
        )

    def claim_folder(self, label: str, writer: Any, files: Sequence[ImageFile]) -> Targets:
        targets = self.check_folder(writer, files)
        self._claim(label, Path(writer.path), targets.paths)
        return targets

    def check_file(self, label: str, path: Path) -> None:
        if path.is_dir():
            raise UsageError(f"{path} is a folder; the step {label} needs the name of a file")
        claim([path], self._reads(), self._overwrite or not self._publishes, self._searched)

    def claim_file(self, label: str, path: Path) -> None:
        self.check_file(label, path)
        self._claim(label, path, [str(path)])

    def leftovers(self, tasks: Sequence[Task], current: Iterable[str]) -> list[str]:
        """Our files at the outputs of ``tasks``, or of other points of their sweep, that are not current."""
        found: set[str] = set()
        kept = {*current, *(str(output_of(task)) for task in set(self._tasks).difference(tasks))}
        patterns = {_pattern_of(path, task): task for task in tasks if (path := output_of(task))}
        writers = {Path(match): task for pattern, task in patterns.items() for match in glob.glob(pattern)}  # noqa: PTH207
        for place, task in writers.items():
            if place.is_dir():
                suffix = getattr(task.component, "suffix", None)
                files = leftovers(place, kept)
                found.update(f for f in files if Path(f).suffix == suffix or names_a_file(Path(f)))
            elif str(place) not in kept and Ledger(place.parent).origin(place.name):
                found.add(str(place))
        read = {file.location for source in self.sources for file in source.files} if found else set()
        return sorted(found - read)

    def _reads(self) -> Iterator[Any]:
        yield from self._also_read
        yield from read_by(self._tasks)
        for source in self.sources:
            yield from (failure.path for failure in source.failures)
            yield from (location for file in source.files for location in file.locations)

    def _claim(self, label: str, path: Path, targets: Sequence[str]) -> None:
        real = os.path.realpath(path)
        for other, place, real_place, taken in self._claims:
            related = (real + os.sep).startswith(real_place + os.sep) or real_place.startswith(real + os.sep)
            if related and (shared := _resolved(taken, place, real_place) & _resolved(targets, path, real)):
                raise UsageError(
                    f"the steps {other} and {label} would both write {min(shared)}; give each a path"
                )
        self._claims.append((label, path, real, targets))
        self._planned.update(targets)

    def publish(self, file: Path, path: Path) -> None:
        """Copy a result's file out of the cache, unless it is there already."""
        make_output_folder(path.parent)
        remove_abandoned(path.parent)
        filecmp.clear_cache()
        origin = Origin.of(path.parent, self._named)
        if path.is_file() and filecmp.cmp(file, path, shallow=False):
            record(path, origin)
        else:
            with recording(path, origin) as temporary:
                shutil.copyfile(file, temporary)


def _pattern_of(output: Path, task: Task) -> str:
    """Matches the output, and where other values of the task's axes would put it."""
    pattern = glob.escape(str(output))
    for value in filter(None, map(str, task.point.values())):
        pattern = "*".join(pattern.rsplit(glob.escape(value), 1))
    return pattern


def _resolved(targets: Sequence[str], place: Path, real_place: str) -> set[str]:
    return {target.replace(str(place), real_place, 1) for target in targets}
