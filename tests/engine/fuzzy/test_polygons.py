"""Closed forms for straight-sided terms, against a fine sum."""

import numpy as np
import pytest

from sfumato import FuzzySystem
from sfumato.formulas.formula import in_order


def fired_directly(terms, aggregation="maximum"):
    names = [f"t{n}" for n in range(len(terms))]
    return FuzzySystem.define(
        inputs={name: {"terms": {"on": "x"}} for name in names},
        outputs={
            "y": {"range": [0, 20], "aggregation": aggregation, "terms": dict(zip(names, terms, strict=True))}
        },
        rules=[f"if {name} is on then y is {name}" for name in names],
    )


def is_closed(system):
    return not {"take", "fold"} & {node.operation for node in in_order([system.formulas["y"]])}


@pytest.mark.parametrize("seed", range(20))
def test_random_polygons_have_their_exact_centroid(seed):
    rng, x = np.random.default_rng(seed), (np.arange(40_000) + 0.5) / 2000
    # Corners may coincide, which makes vertical sides, or lie outside the range.
    corners = np.sort(np.hstack([rng.integers(-3, 24, (3, 2)), np.add.outer(rng.integers(0, 19, 3), [0, 1])]))
    heights = rng.choice([1, 1, 0.6], 3)
    terms = [f"{h} * trapezoid{tuple(c.tolist())}" for h, c in zip(heights, corners, strict=True)]
    system = fired_directly(terms, "maximum" if seed % 4 else "sum")
    degrees = np.array([np.interp(x, c, [0, h, h, 0]) for h, c in zip(heights, corners, strict=True)])
    assert is_closed(system)
    for strengths in [*rng.random((4, 3)), [1, 1, 1], [0, 0.3, 0.3], [1e-40, 2e-40, 0]]:
        joined = (np.max if seed % 4 else np.sum)(np.minimum(degrees, np.c_[strengths]), axis=0)
        found = system.evaluate(dict(zip(system.input_names, strengths, strict=True)))["y"]
        assert found == pytest.approx(joined @ x / joined.sum(), abs=1e-6)


@pytest.mark.parametrize(
    ("start", "gap"), [(a, b) for a in (0, 2) for b in (5e-324, 5e-16, 2e-15, 1e-12, 1e-9)]
)
def test_a_side_that_is_all_but_vertical(start, gap):
    system = fired_directly([f"points({start}, 0, {start + gap!r}, 1, {start + 9}, 0)"])
    assert system.evaluate(t0=1)["y"] == pytest.approx(start + 3, abs=1e-5)


@pytest.mark.parametrize("term", ["min(triangle(0, 5, 10), 0.3)", "s_shape(0, 20)", "gaussian(5, 0.001)"])
def test_a_term_that_bends_between_its_knots_is_not_taken_for_straight(term):
    assert not is_closed(fired_directly([term]))
