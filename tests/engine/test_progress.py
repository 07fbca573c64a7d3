import re
import sys
import time

import pytest

from sfumato import progress


@pytest.fixture(autouse=True)
def _impatient(monkeypatch):
    monkeypatch.setattr(progress, "_FIRST_LINE_SECONDS", 0.001)


def heard(capsys, pattern):
    text, deadline = "", time.monotonic() + 30
    while not re.search(pattern, text) and time.monotonic() < deadline:
        time.sleep(0.005)
        text += capsys.readouterr().err
    return re.search(pattern, text) and "\r" not in text


def test_a_log_gets_plain_lines(capsys):
    for number in progress.tracked(range(1200), True, "reading"):
        if number == 2:
            assert heard(capsys, r"reading: 2 of 1,200 images after \d+ s\n")


def test_one_long_step_is_no_silence_on_a_terminal_either(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with progress.progress_bar(True, "fit", 1, "step"):
        assert heard(capsys, "fit: still running after")


def test_unwanted_progress_is_silent(capsys):
    assert [time.sleep(0.01) for _ in progress.tracked("ab", False, "reading")] == [None, None]
    assert capsys.readouterr().err == ""
