"""Writing a new plugin's package."""

import re
import shutil
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import jinja2

from sfumato.errors import UsageError, unknown
from sfumato.registry.hooks import CONTRACT_VERSION
from sfumato.registry.registry import Registry
from sfumato.registry.unpackaged import PLUGIN_NAME
from sfumato.training.preprocessing import PLAIN_INPUTS

_SOURCE_OF_KIND = {
    "detector": "detector.py",
    "fuzzy-system": "rules.yaml",
    "model": "model.py",
    "optimizer": "optimizer.py",
    "step": "step.py",
    "task": "task.py",
}
_WHY_NO_KERNEL = {
    "fuzzy-system": "a rule base is compiled for Sfumato's own kernels",
    "model": "a model is made of Keras layers, since a kernel has neither gradients nor an ONNX form",
    "task": "a task's loss is made of tensors, since a kernel has no gradients",
}
_LONGEST_NAME = 40


class Package(NamedTuple):
    name: str
    kind: str
    folder: Path
    source: Path
    """The file that the author edits."""
    files: list[Path]


def write_package(kind: str, folder: Path, cython: bool = False) -> Package:
    """The plugin is named after ``folder``, which must be new or empty."""
    if kind not in _SOURCE_OF_KIND:
        raise UsageError(unknown("kind", kind, _SOURCE_OF_KIND))
    if cython and kind in _WHY_NO_KERNEL:
        raise UsageError(f"--cython is for a detector, a step or an optimizer; {_WHY_NO_KERNEL[kind]}")
    existed = folder.exists() or folder.is_symlink()
    if existed and not (folder.is_dir() and all(child.name == ".git" for child in folder.iterdir())):
        raise UsageError(f"{folder} exists and is not an empty folder; choose another name, or move it away")
    name = folder.name if folder.name not in ("", "..") else folder.resolve().name
    words = re.split(r"[-_]+", name)
    # The prefix keeps the module clear of Python's keywords, of its library and of the folder's own name.
    module = "sfumato_" + "_".join(words).lower().removeprefix("sfumato_")
    _check_name(name, kind, module)
    texts = _rendered(kind, name, module, _class_name(words, kind), cython)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        for path, text in texts.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            with (folder / path).open("x", encoding="utf-8") as file:
                file.write(text)
    except OSError as error:
        if not existed and not isinstance(error, FileExistsError):
            shutil.rmtree(folder, ignore_errors=True)
        raise
    source = folder / "src" / module / _SOURCE_OF_KIND[kind]
    return Package(name, kind, folder, source, [folder / path for path in texts])


def _check_name(name: str, kind: str, module: str) -> None:
    if not PLUGIN_NAME.fullmatch(name) or len(name) > _LONGEST_NAME:
        close = re.sub(r"[^A-Za-z0-9]+", "-", name)[:_LONGEST_NAME].strip("-") or f"my-{kind}"
        raise UsageError(
            f"{name!r} cannot name a plugin; use up to {_LONGEST_NAME} letters a to z and digits, "
            f"with - or _ between them, as in {close!r}"
        )
    if kind == "detector" and name.lower() in PLAIN_INPUTS:
        raise UsageError(f"in training, {name!r} means no detector; choose another name")
    if name in (registry := Registry()):
        registry.find(name)  # Raises if two packages already claim it.
    for entry in registry.entries():
        if entry.plugin.name.lower() == name.lower():
            raise UsageError(f"there is already a {entry}; choose another name, such as 'my-{name}'")
    if find_spec(module):
        raise UsageError(f"{name!r} would need the module {module}, which exists; choose another name")


def _class_name(words: list[str], kind: str) -> str:
    stem, role = "".join(word[0].upper() + word[1:] for word in words), kind.title()
    return role + stem if stem[0].isdigit() else stem.removesuffix(role) + role


def _rendered(kind: str, name: str, module: str, class_name: str, cython: bool) -> dict[str, str]:
    source = _SOURCE_OF_KIND[kind]
    templates = {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        ".gitignore": "gitignore",
        f"src/{module}/__init__.py": "init.py",
        f"src/{module}/{source}": source,
        f"tests/test_{module}.py": "test.py",
    }
    if kind not in ("optimizer", "task"):
        templates["example.yaml"] = "example.yaml"
    if cython:
        templates |= {"setup.py": "setup.py", f"src/{module}/kernel.pyx": f"{kind}.pyx"}
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals |= {
        "kind": kind,
        "name": name,
        "module": module,
        "distribution": module.replace("_", "-"),
        "class_name": class_name,
        "source": source,
        "cython": cython,
        "contract": CONTRACT_VERSION,
    }
    return {path: environment.get_template(f"{file}.jinja").render() for path, file in templates.items()}
