"""What happened while work was done: time by step, and failures."""

import errno
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from sfumato.contracts.scripts import place_in_users_code
from sfumato.errors import InputError, SfumatoError, message_of
from sfumato.images.finding import ImageFile
from sfumato.images.reading import ImageFileError
from sfumato.registry.entry import describe_failure


class StepFailure(NamedTuple):
    step: str
    input: str | None
    """The file that it concerns, or None if the step failed as a whole."""
    cause: str

    def __str__(self) -> str:
        return f"{f'step {self.step}' if self.input is None else self.input}: {self.cause}"


class PictureError(InputError):
    """One image could not be made. Its argument is the ``StepFailure``."""

    @classmethod
    def of(
        cls, error: Exception, step: str, file: ImageFile, partners: Iterable[ImageFile] = ()
    ) -> "PictureError":
        """``partners`` are the step's inputs. A full disk is no fault of one image, so it is raised."""
        if isinstance(error, PictureError):
            return error
        cause = error.cause if isinstance(error, ImageFileError) else cause_of(error)
        cause = cause.removeprefix(f"{file.path}: ")
        if others := dict.fromkeys(one.location for one in partners if one.location != file.location):
            cause += f" (paired with {', '.join(others)})"
        failure = cls(
            StepFailure(step, file.location, cause if file.page is None else f"page {file.page}: {cause}")
        )
        failure.__cause__ = error
        return failure

    @property
    def failure(self) -> StepFailure:
        return StepFailure(*self.args[0])

    @property
    def lasting(self) -> bool:
        """Whether the file's content is at fault, so that trying again would change nothing."""
        cause = self.__cause__
        return isinstance(cause, InputError) and not isinstance(
            cause.__cause__, MemoryError | PermissionError
        )


def cause_of(error: Exception) -> str:
    """The message for anyone's exception. A full disk stops the run instead."""
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        raise error
    if isinstance(error, SfumatoError | OSError | UnicodeEncodeError):
        return place_in_users_code(error) + message_of(error)
    return place_in_users_code(error) + describe_failure(error)


@dataclass
class Accounts:
    computed: dict[str, int] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    failures: list[StepFailure] = field(default_factory=list)
    passing: bool = False
    """Whether a failure might not happen again, so that a result that it affected must not be kept."""

    def count(self, label: str, seconds: float, computed: int = 1) -> None:
        self.computed[label] = self.computed.get(label, 0) + computed
        self.seconds[label] = self.seconds.get(label, 0.0) + seconds

    def fail(self, error: PictureError) -> None:
        self.failures.append(error.failure)
        self.passing |= not error.lasting

    def add(self, other: "Accounts") -> None:
        for label, seconds in other.seconds.items():
            self.count(label, seconds, other.computed[label])
        self.failures += other.failures
        self.passing |= other.passing
