"""Rule files as the learners first wrote them, with the answers that they gave. They are never made again."""

import json
from pathlib import Path

import numpy as np
import pytest

import sfumato

STORED = Path(__file__).with_name("learned-rules")
ANSWERS = json.loads((STORED / "answers.json").read_text())


def test_rules_for_classes_give_their_old_words():
    system = sfumato.FuzzySystem.load(STORED / "grades.yaml")
    assert list(system.grade(ANSWERS["rows"])["grade"]) == ANSWERS["grades.yaml"]


def test_rules_for_numbers_give_their_old_values():
    system = sfumato.FuzzySystem.load(STORED / "prices.yaml")
    assert system.evaluate(ANSWERS["rows"])["price"] == pytest.approx(ANSWERS["prices.yaml"], abs=1e-6)


def test_rules_for_pixels_give_their_old_masks():
    predictor = sfumato.Predictor(STORED / "pixels.yaml")
    (mask,), _ = predictor.predict([np.repeat([[25, 95, 225]], 8, axis=1).repeat(6, axis=0).astype(np.uint8)])
    assert predictor.mask_values[mask[3]].tolist() == ANSWERS["pixels.yaml"]
