"""Running the checks, for ``sfumato plugins check`` and for pytest."""

import tempfile
import traceback
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

from sfumato.engine import Engine, default_engine
from sfumato.errors import MissingExtraError, SfumatoError, UsageError
from sfumato.kit.checks.catalogue import checks_of
from sfumato.kit.checks.check import Broken, CannotRun, Check, DoesNotApply, Subject
from sfumato.registry.entry import describe_failure


class CheckOutcome(NamedTuple):
    check: str
    promise: str
    status: Literal["passed", "failed", "not run", "not applicable"]
    cause: str = ""
    fix: str = ""


class Examination:
    """The checks of one plugin. Each runs at most once."""

    def __init__(
        self, name: str, settings: Mapping[str, Any] | None, kind: str | None, engine: Engine | None
    ) -> None:
        engine = engine or default_engine()
        tasks = {entry.plugin.name for entry in engine.registry.entries("task")}
        if name not in engine.registry and name not in tasks and Path(name, "pyproject.toml").is_file():
            raise UsageError(f"{name} is a folder; run 'pip install -e .' in it, and give the plugin's name")
        self.subject = Subject(engine, engine.registry.find(name, kind), settings or {})
        self.checks = checks_of(self.subject)
        self._outcomes: dict[Check, CheckOutcome] = {}
        if settings and isinstance(plugin := vars(self.subject).get("plugin"), type):
            # A wrong setting is the caller's fault, not the plugin's.
            engine.configure(plugin, {**self.subject.entry.plugin.defaults, **self.subject.parameters}, name)

    def __iter__(self) -> Iterator[CheckOutcome]:
        return map(self.outcome, self.checks)

    def outcome(self, check: Check) -> CheckOutcome:
        if check not in self._outcomes:
            self._outcomes[check] = self._run(check)
        return self._outcomes[check]

    def _run(self, check: Check) -> CheckOutcome:
        ended = partial(CheckOutcome, check.name, check.promise)
        for earlier in self.checks[: self.checks.index(check)]:
            if earlier.basic and self.outcome(earlier).status != "passed":
                return ended("not run", f"the check '{earlier.name}' must pass first")
        try:
            with tempfile.TemporaryDirectory(prefix="sfumato-check-") as folder:
                self.subject.folder = Path(folder)
                check.function(self.subject)
        except DoesNotApply as reason:
            return ended("not applicable", str(reason))
        except CannotRun as reason:
            return ended("not run", str(reason))
        except (Exception, SystemExit) as error:  # A plugin is anyone's code.
            for cause in (error, error.__cause__):
                if isinstance(cause, MissingExtraError):
                    return ended("not run", str(cause))
            return ended("failed", _described(error), _own_fix(error) or check.fix)
        return ended("passed")


def _own_fix(error: BaseException) -> str:
    if isinstance(error, AttributeError) and "immutable type" in str(error):
        return "Do not assign to self: keep what derives from the parameters in a functools.cached_property."
    return error.fix if isinstance(error, Broken) else ""


def _described(error: BaseException) -> str:
    """With the last line of the author's own that led to it."""
    words = str(error) if isinstance(error, Broken | SfumatoError) else describe_failure(error)
    words = "; ".join([words.removesuffix("; nothing was written"), *getattr(error, "__notes__", [])])
    frames = traceback.extract_tb((error.__cause__ or error).__traceback__)
    own = [frame for frame in frames if _is_the_authors(Path(frame.filename))]
    return f"{words} ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else words


def _is_the_authors(file: Path) -> bool:
    engine, library = Path(__file__).parents[2], Path(traceback.__file__).parent
    installed = "site-packages" in file.parts or "dist-packages" in file.parts
    return file.is_file() and not installed and {engine, library}.isdisjoint(file.parents)


def check_plugin(
    name: str,
    settings: Mapping[str, Any] | None = None,
    *,
    kind: str | None = None,
    engine: Engine | None = None,
) -> list[CheckOutcome]:
    """How a plugin fares in each check of its contract. ``settings`` are its parameters.

    >>> [outcome for outcome in check_plugin("blur", {"sigma": 3}) if outcome.status == "failed"]
    []
    """
    return list(Examination(name, settings, kind, engine))


def parametrize_with_checks(
    name: str,
    settings: Mapping[str, Any] | None = None,
    *,
    kind: str | None = None,
    engine: Engine | None = None,
) -> Any:
    """A pytest decorator that makes one test of each check. One that cannot run, or apply, is skipped.

    >>> @parametrize_with_checks("sobel")
    ... def test_contract(check):
    ...     check()
    """
    import pytest

    examination = Examination(name, settings, kind, engine)

    def test(check: Check) -> None:
        outcome = examination.outcome(check)
        if outcome.status == "failed":
            pytest.fail(f"{outcome.cause}\nFix: {outcome.fix}", pytrace=False)
        if outcome.status != "passed":
            pytest.skip(f"{outcome.status}: {outcome.cause}")

    tests = [pytest.param(partial(test, check), id=check.name) for check in examination.checks]
    return pytest.mark.parametrize("check", tests)
