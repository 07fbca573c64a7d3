from itertools import permutations, product

import numpy as np
import pytest
from scipy.optimize import minimize

import integrals
import sfumato
from sfumato import FuzzyMeasure
from sfumato.blocks.integrals import grown, members
from sfumato.blocks.measure import MeasureFit
from sfumato.blocks.owa import descending

SCHOOL = {"maths": 0.45, "physics": 0.45, "books": 0.3, ("maths", "physics"): 0.5}
SCHOOL |= {("maths", "books"): 0.9, ("physics", "books"): 0.9}


def test_hand_worked_marks():
    measure = FuzzyMeasure(SCHOOL)
    marks = np.array([[18, 16, 10], [10, 12, 18], [14, 15, 15]])
    # 10 + 6 * .5 + 2 * .45;  10 + 2 * .9 + 6 * .3;  14 + 1 * .9
    assert measure.choquet(marks) == pytest.approx([13.9, 13.6, 14.9])
    assert measure.sugeno(marks.T / 20, axis=0) == pytest.approx([0.5, 0.6, 0.75])
    assert measure.shapley == pytest.approx([7 / 24, 7 / 24, 10 / 24])
    assert measure.interactions == pytest.approx(np.array([[0, -0.45, 0.1], [-0.45, 0, 0.1], [0.1, 0.1, 0]]))
    assert measure["books", "maths"] == 0.9
    assert measure.table["with physics"][0] == pytest.approx(-0.45)


def test_a_set_left_out_is_worth_its_best_part():
    assert FuzzyMeasure({"a": 0.2, "b": 0.5, "c": 0.1}).values.tolist() == [
        0,
        0.2,
        0.5,
        0.5,
        0.1,
        0.2,
        0.5,
        1,
    ]


@pytest.mark.parametrize("count", [2, 3, 5])
def test_integrals_against_their_definitions_with_ties(rng, count):
    measure = FuzzyMeasure(table := integrals.random_measure(rng, count))
    points = np.vstack([rng.random((15, count)), rng.integers(0, 3, (15, count)) / 2])
    assert measure.choquet(points - 0.5) == pytest.approx([integrals.choquet(p - 0.5, table) for p in points])
    assert measure.sugeno(points) == pytest.approx([integrals.sugeno(p, table) for p in points])


def test_shapley_values_against_every_order_of_joining(rng):
    table, totals = integrals.random_measure(rng, 5), np.zeros(5)
    for order in permutations(range(5)):
        totals[list(order)] += np.diff([table[integrals.row_of(order[:size])] for size in range(6)])
    assert FuzzyMeasure(table).shapley == pytest.approx(totals / 120)


def test_owa_operators_are_measures(rng):
    weights, points = sfumato.owa_weights(10, 0.7), rng.random((2, 20_000, 10), np.float32)
    fused = FuzzyMeasure.of_owa(weights).choquet(points)
    assert fused.dtype == np.float32
    np.testing.assert_allclose(fused, sfumato.owa(points, weights), atol=1e-6)
    assert FuzzyMeasure.of_owa([0, 1]).interactions[0, 1] == 1
    assert FuzzyMeasure.of_owa([1, 0]).interactions[0, 1] == -1


@pytest.mark.parametrize("count", range(1, 17))
def test_the_network_sorts_every_row_of_bits_and_so_everything(count):
    bits = np.array(list(product([0, 1], repeat=count)), np.int8).T
    assert np.array_equal(descending(np, list(bits)), np.sort(bits, axis=0)[::-1])


def test_any_increments_grow_into_the_measure_of_the_recurrence(rng):
    increments = rng.normal(0, 0.3, (14, 3))
    expected = np.zeros((16, 3))
    for row in range(1, 15):
        best = np.max([expected[row & ~(1 << i)] for i in range(4) if row >> i & 1], axis=0)
        expected[row] = np.minimum(best + abs(increments[row - 1]), 1)
    expected[15] = 1
    assert grown(np, increments, 4) == pytest.approx(expected)


@pytest.mark.parametrize("scale", [1, 255])
def test_fit_recovers_a_measure_whatever_the_gain_and_offset(rng, scale):
    measure, points = FuzzyMeasure(integrals.random_measure(rng, 4)), scale * rng.random((40_000, 4))
    fitted = FuzzyMeasure.fit(points, 0.1 * measure.choquet(points) + 3)
    assert fitted.values == pytest.approx(measure.values, abs=5e-3)


def test_fit_agrees_with_a_general_solver_where_the_constraints_bind(rng):
    points = rng.random((20_000, 3))
    targets = points @ [1, 0.6, -0.5] + np.abs(points[:, 0] - points[:, 1]) + rng.normal(0, 0.1, 20_000)
    held = members(3)
    # How far a set's least value lies above the largest of the rest.
    lows = [np.maximum(points[:, h].min(1) - points[:, ~h].max(1, initial=0), 0) for h in held[1:]]
    design = np.column_stack([np.ones(len(points)), *lows])
    unit = np.diag(np.arange(8) > 0).astype(float)
    rises = np.array([unit[row] - unit[row & ~(1 << i)] for row, i in np.argwhere(held)])
    peer = minimize(
        lambda g: np.mean((design @ g - targets) ** 2),
        held.mean(axis=1),
        constraints={"type": "ineq", "fun": lambda g: rises @ g},
        tol=1e-12,
    ).x
    assert (rises @ peer).min() < 1e-9
    assert FuzzyMeasure.fit(points, targets).values[1:] == pytest.approx(peer[1:] / peer[-1], abs=5e-3)


def test_fit_gives_the_mean_where_the_data_is_silent(rng):
    mean, line = members(3).mean(axis=1), rng.random(200)
    same, points = np.stack([line] * 3, axis=1), rng.random((2000, 3))
    for values, targets in (same, line), (points, np.ones(2000)), (points, -points.sum(1)), (0 * same, line):
        assert FuzzyMeasure.fit(values, targets).values == pytest.approx(mean, abs=1e-6)


def test_fit_in_pieces_is_the_same(rng):
    points, pieces = rng.random((300, 3)), MeasureFit(3)
    targets = points.max(axis=1) + points[:, 0]
    for part in np.array_split(np.arange(300), 7):
        pieces.add(points[part].T, targets[part])
    assert pieces.solve() == pytest.approx(FuzzyMeasure.fit(points, targets).values)


def test_picture(tmp_path):
    path = FuzzyMeasure({"$5 or $x_": 0.3, "b": 0.9}).plot(tmp_path / "measure.png")
    assert sfumato.read_image(path).std() > 10


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: FuzzyMeasure([0, 0.5, 1]), r"2\*\*n values"),
        (lambda: FuzzyMeasure([]), r"2\*\*n values"),
        (lambda: FuzzyMeasure([0, 0.5, 0.5, 0.9]), "1 for the set of all"),
        (lambda: FuzzyMeasure([0, np.nan, 0.5, 1]), "finite"),
        (lambda: FuzzyMeasure({"a": 0.6, "c": 0, ("a", "b"): 0.5}), r"\{a, b\} is worth 0.5 and \{a\}"),
        (lambda: FuzzyMeasure([0, 0, 0, 1], ["a", "a"]), "must differ"),
        (lambda: FuzzyMeasure(SCHOOL)["math"], "did you mean 'maths'"),
        (lambda: FuzzyMeasure(SCHOOL).choquet([1, 2]), "3 sources"),
        (lambda: FuzzyMeasure.fit(np.zeros((4, 40)), np.zeros(4)), "2 to 10, not 40"),
        (lambda: FuzzyMeasure.fit(np.zeros((4, 2)), np.zeros(5)), "targets have"),
        (lambda: FuzzyMeasure.fit([[np.nan, 1]], [1]), "finite"),
        (lambda: FuzzyMeasure.fit(np.zeros((0, 2)), []), "nothing to fit"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(sfumato.SfumatoError, match=message):
        make()
