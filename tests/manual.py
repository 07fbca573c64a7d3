"""The manual's code blocks, and a reader who types them into this process."""

import os
import re
import shlex
from contextlib import contextmanager, redirect_stdout, suppress
from importlib import import_module
from io import StringIO
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnxruntime
import PIL.Image
import pytest
import yaml
from click.testing import CliRunner
from markdown_it import MarkdownIt

import sfumato
from manual_exemptions import NOT_RUN, REHEARSED, SHORTENED
from sfumato.cli import main

ROOT = Path(__file__).parents[1]
PAGES = sorted(path.relative_to(ROOT).as_posix() for path in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")])
PAGES = [page for page in PAGES if "node_modules" not in page]


class Example(NamedTuple):
    """A block, or one line of a shell block."""

    page: str
    line: int
    language: str
    text: str

    def matches(self, pattern):
        return re.search(pattern, f"{Path(self.page).name} {self.language}: {self.text}", re.DOTALL)


def examples_of(page):
    for token in MarkdownIt().parse((ROOT / page).read_text("utf-8")):
        if token.type in ("fence", "code_block"):
            parts = token.content.splitlines() if token.info == "sh" else [token.content]
            for line, text in enumerate(parts, token.map[0] + 2):
                if text.strip():
                    yield Example(page, line, token.info, text)


class Reader:
    """Follows one page, in the current folder."""

    def __init__(self, page):
        self.printed = ""
        self.names = {"__name__": "__main__", "__file__": os.path.abspath("example.py")}  # noqa: PTH100
        if "tutorials" not in page:
            image, numbers = sfumato.read_image("photo.jpg"), np.arange(10.0)
            self.names |= {"sfumato": sfumato, "np": np, "onnxruntime": onnxruntime}
            self.names |= {"json": import_module("json"), "xs": numbers, "ys": numbers}
            self.names |= {"image": image, "array": image, "pixels": image}
            self.names["pil_image"] = PIL.Image.fromarray(image)

    def follow(self, example):
        if any(map(example.matches, NOT_RUN)):
            return _check_syntax(example)
        for pattern, (old, new, _) in SHORTENED.items():
            if example.matches(pattern):
                example = example._replace(text=example.text.replace(old, new))
        actions = {"sh": self._sh, "python": self._python, "yaml": self._yaml, "text": self._text}
        assert example.language in actions, "name the block's language, or give it an exemption"
        rehearsed = any(map(example.matches, REHEARSED))
        with _until_tensorflow_is_needed(rehearsed):
            return actions[example.language](example, rehearsed)

    def _sh(self, example, rehearsed):
        for command in example.text.split(" && "):
            program, *words = shlex.split(command, comments=True)
            assert program == "sfumato", "only sfumato's commands are run; give this one an exemption"
            words += ["--dry-run"] * (rehearsed and words[0] == "run")
            done = CliRunner().invoke(main, words, catch_exceptions=False)
            assert done.exit_code == 0, done.output
            self.printed = done.stdout

    def _python(self, example, rehearsed):
        if named := re.match(r"# (\S+\.py)\n", example.text):
            Path(named[1]).write_text(example.text, "utf-8")
        # Blank lines first, so that a traceback shows the page's own lines.
        code = compile("\n" * (example.line - 1) + example.text, ROOT / example.page, "exec")
        with redirect_stdout(StringIO()) as printed:
            exec(code, self.names)
        self.printed = printed.getvalue()

    def _yaml(self, example, rehearsed):
        content, named = yaml.safe_load(example.text), re.match(r"# (\S+\.yaml)\n", example.text)
        (file := Path(named[1] if named else "example.yaml")).write_text(example.text, "utf-8")
        if "rules" in content:
            sfumato.FuzzySystem.load(file)
        else:
            run = sfumato.Graph.load(file).run(dry_run=rehearsed, report=False)
            assert not run.failures

    def _text(self, example, rehearsed):
        assert example.text in self.printed


def _check_syntax(example):
    if example.language == "python":
        compile(example.text, example.page, "exec")
    elif example.language == "sh" and example.text.startswith("sfumato "):
        command, words = main, shlex.split(example.text, comments=True)[1:]
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        command.make_context("sfumato", words)


class _TrainingBegins(BaseException):
    pass


@contextmanager
def _until_tensorflow_is_needed(stop):
    def begin(*_):
        raise _TrainingBegins

    with pytest.MonkeyPatch.context() as patch, suppress(_TrainingBegins):
        if stop:
            backend = import_module("sfumato.training.backend")
            backend.load_tensorflow.cache_clear()
            patch.setattr(backend, "require", begin)
            patch.setattr(import_module("sfumato.training.pretrained"), "require", begin)
        yield
