"""Every example in the engine's docstrings runs, and every public class and function has one."""

import doctest
import inspect
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import sfumato

ENGINE = Path(sfumato.__file__).parent
MODULES = sorted(
    ".".join(path.relative_to(ENGINE.parent).with_suffix("").parts)
    for path in ENGINE.rglob("*.py")
    if ">>>" in path.read_text("utf-8")
)
PUBLIC = [
    "sfumato",
    *(f"sfumato.{name}" for name in ("datasets", "evaluation", "images", "layers", "objects", "training")),
]


@pytest.mark.parametrize("name", MODULES)
def test_the_examples_run(name, files, monkeypatch):
    """They have their module's names, ``sfumato`` and ``np``, and the files of the manual's examples."""
    monkeypatch.chdir(files)
    runner, report = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS), []
    for test in doctest.DocTestFinder().find(import_module(name), extraglobs={"sfumato": sfumato, "np": np}):
        runner.run(test, out=report.append)
    assert runner.tries
    assert not runner.failures, "".join(report)


@pytest.mark.parametrize("name", PUBLIC)
def test_every_public_class_and_function_has_an_example(name):
    module, without = import_module(name), []
    for public in module.__all__:
        value = getattr(module, public)
        if (inspect.isclass(value) or inspect.isroutine(value)) and value.__module__.startswith("sfumato"):
            examples = doctest.DocTestParser().get_examples(value.__doc__ or "")
            if not examples or any(doctest.SKIP in example.options for example in examples):
                without.append(public)
    assert without == []
