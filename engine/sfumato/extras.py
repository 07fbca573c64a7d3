"""Optional dependencies, imported at the point of use."""

import importlib
import os
import sys
from importlib.util import find_spec
from types import ModuleType

from sfumato.errors import MissingExtraError, SfumatoError


def require(module: str, extra: str, purpose: str) -> ModuleType:
    """Import ``module``, or say what it is needed for and how to install ``extra``: "cpu", "train,cpu".

    >>> require("scipy.ndimage", "analysis", "Labelling objects").__name__
    'scipy.ndimage'
    """
    try:
        return importlib.import_module(module)
    except SfumatoError:
        raise
    except Exception as error:  # A library beside a version of another that it cannot use raises anything.
        if isinstance(error, ModuleNotFoundError):
            need = f"{(error.name or module).partition('.')[0]}, which is not installed"
        else:
            need = f"{module}, which is installed but does not load ({' '.join(str(error).split())[:200]})"
        raise MissingExtraError(
            f"{purpose} needs {need}. To add [{extra}], run: "
            f"{_install_command(_requirements(extra) or [extra])}"
        ) from error


def _requirements(extras: str) -> list[str]:
    """What the extras add on this machine. Naming these needs neither Sfumato's source nor a rebuild."""
    from importlib.metadata import requires

    from packaging.requirements import Requirement

    wanted = []
    for requirement in map(Requirement, requires("sfumato") or []):
        marker, requirement.marker = requirement.marker, None
        if marker and any(marker.evaluate({"extra": extra}) for extra in extras.split(",")):
            wanted.append(str(requirement))
    return wanted


def _install_command(requirements: list[str]) -> str:
    """For this very environment, active or not. Those that uv makes have no pip."""
    import shlex
    import subprocess

    python = (subprocess.list2cmdline if os.name == "nt" else shlex.join)([sys.executable])
    installer = f"{python} -m pip install" if find_spec("pip") else f"uv pip install --python {python}"
    return " ".join([installer, *(f'"{requirement}"' for requirement in requirements)])
