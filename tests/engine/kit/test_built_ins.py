"""Every built-in passes the checks that anyone's plugin gets."""

import re

import pytest

import sfumato

ENTRIES = sfumato.Engine().registry.entries()
# They train, or take a model, a graph, predictions or what a study made. Each has tests of its own.
NOT_RUN_ON_SAMPLES = re.compile(
    r"train.*|fit-.*|tune.*|search|fuse|export|predict.*|segment|evaluate-.*|prepare-examples|learned-edges-.*"
    r"|summarise-.*|significance|precision-recall|outline-objects|report-objects|learn-rules"
)
RULES = """
inputs: {x: {range: [0, 1], terms: {any: "1 - x / 2"}}}
outputs: {z: {terms: {same: x}}}
rules: [if x is any then z is same]
"""


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    """For those that need a file."""
    sfumato.export_detector("sobel", path := tmp_path_factory.mktemp("exported") / "sobel.onnx")
    return {"onnx": {"path": path}, "infer": {"rules": RULES}}


@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: f"{entry.kind} {entry.plugin.name}")
def test_a_built_in_keeps_its_contract(entry, settings, monkeypatch):
    def no_download(repository, *_):
        raise sfumato.InputError(f"{repository} is not downloaded in tests")

    monkeypatch.setattr("sfumato.training.pretrained._download", no_download)
    outcomes = sfumato.check_plugin(name := entry.plugin.name, settings.get(name), kind=entry.kind)
    assert [outcome for outcome in outcomes if outcome.status == "failed"] == []
    if not (entry.kind == "step" and NOT_RUN_ON_SAMPLES.fullmatch(name)):
        unrun = [outcome.cause for outcome in outcomes if outcome.status == "not run"]
        assert not unrun or "not downloaded" in unrun[0], "give it examples=[...], or list it above"
