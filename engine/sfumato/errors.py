"""The errors that Sfumato raises on purpose. Each message names the cause and, where it can, the fix."""

import difflib
from collections.abc import Collection, Iterable, Sequence

_MOST_LISTED = 24


class SfumatoError(Exception):
    """Base class. The command line prints the message without a traceback.

    >>> try:
    ...     sfumato.read_image("missing.png")
    ... except SfumatoError as error:
    ...     print(error)
    missing.png: ...
    """


class UsageError(SfumatoError, ValueError):
    """A wrong name, parameter or combination of options.

    >>> sfumato.detect(np.zeros((2, 2)), "sobbel")
    Traceback (most recent call last):
    sfumato.errors.UsageError: ...'sobbel'...sobel...
    """


class InputError(SfumatoError, ValueError):
    """A file or array that cannot be used.

    >>> sfumato.as_image(np.zeros(5))
    Traceback (most recent call last):
    sfumato.errors.InputError: ...shape...
    """


class PluginError(SfumatoError):
    """A plugin that cannot be loaded or that breaks its contract.

    >>> sfumato.detect(np.zeros((2, 2)), sfumato.Detector())
    Traceback (most recent call last):
    sfumato.errors.PluginError: Detector must define detect(self, image)
    """


class MissingExtraError(SfumatoError, ImportError):
    """An optional dependency is not installed.

    >>> sfumato.require("an_absent_module", "analysis", "Plotting")
    Traceback (most recent call last):
    sfumato.errors.MissingExtraError: Plotting ...install...
    """


def message_of(error: SfumatoError | OSError | UnicodeEncodeError) -> str:
    """An operating system's error reads as ours do: the file, and then the cause."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, UnicodeEncodeError):
        text = error.object[max(error.start - 100, 0) : error.end + 100]
        fix = "rename it in UTF-8" if error.encoding == "utf-8" else "set PYTHONUTF8=1, or use a UTF-8 locale"
        return f"{text!r} cannot be spelt in {error.encoding}; {fix}"
    return str(error)


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_LISTED:,} more" if len(names) > _MOST_LISTED else ""
    return ", ".join(names[:_MOST_LISTED]) + more


def check_known(what: str, names: Iterable[str], known: Collection[str]) -> None:
    """Refuse the first of the ``names`` that is not known."""
    for name in names:
        if name not in known:
            raise UsageError(unknown(what, str(name), known))


def unknown(what: str, name: str, known: Iterable[str], listed_by: str = "") -> str:
    """The message for a misspelt name: the closest known one, or the choices, or the command to list many."""
    by_folded = {choice.casefold(): choice for choice in known}
    close = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    if close:
        return f"unknown {what} {name!r}; did you mean {by_folded[close[0]]!r}?"
    if listed_by and len(by_folded) > 12:
        return f"unknown {what} {name!r}; `{listed_by}` names those that are installed"
    return f"unknown {what} {name!r}; the choices are: {', '.join(sorted(by_folded.values())) or 'none'}"
