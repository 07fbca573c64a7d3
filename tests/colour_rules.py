"""Seeded rule bases on three colour inputs, and their inputs as scikit-image computes them."""

import numpy as np
import skimage.color

from sfumato import FuzzySystem

SPACES = {
    "rgb": {"red": (0, 255), "green": (0, 255), "blue": (0, 255)},
    "hsv": {"hue": (0, 360), "saturation": (0, 1), "value": (0, 1)},
    "lab": {"L": (0, 100), "a": (-110, 110), "b": (-110, 110)},
}
LEVELS = ("low", "middle", "high")


def coordinates(rgb, space):
    values = {
        "rgb": lambda: rgb * 1.0,
        "hsv": lambda: skimage.color.rgb2hsv(rgb) * [360, 1, 1],
        "lab": lambda: skimage.color.rgb2lab(rgb),
    }[space]()
    return dict(zip(SPACES[space], np.moveaxis(values, -1, 0), strict=True))


def random_rules(space, kind, seed=0, rules=9, smooth=False):
    """``kind`` is "mamdani" or "sugeno". The terms of hue end at 0 and 360, so no tool need wrap them."""
    rng = np.random.default_rng(seed)

    def terms(low, high, shaped):
        left, peak, right = low + (high - low) * np.sort(rng.uniform([0.05, 0.4, 0.7], [0.3, 0.6, 0.95]))
        if shaped:
            width = (high - low) / 6
            return dict(zip(LEVELS, (f"gaussian({c}, {width})" for c in (left, peak, right)), strict=True))
        shapes = f"ramp({peak}, {left})", f"triangle({left}, {peak}, {right})", f"ramp({peak}, {right})"
        return dict(zip(LEVELS, shapes, strict=True))

    names = list(SPACES[space])
    conclusions = terms(0, 1, smooth) if kind == "mamdani" else dict(zip(LEVELS, (0, 0.4, 1), strict=True))
    sentences = [f"if {names[2]} is {level} then match is {level} with 0.2" for level in LEVELS]
    for _ in range(rules - len(sentences)):
        condition = " and ".join(f"{name} is {rng.choice(LEVELS)}" for name in names)
        sentences.append(f"if {condition} then match is {rng.choice(LEVELS)}")
    return FuzzySystem.define(
        inputs={
            name: {"range": ends, "terms": terms(*ends, smooth and name != "hue")}
            for name, ends in SPACES[space].items()
        },
        outputs={"match": {"range": [0, 1], "terms": conclusions}},
        rules=sentences,
    )
