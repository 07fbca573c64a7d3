"""A formula must give what NumPy gives for the same code, on the machine and in ONNX Runtime."""

import math

import numpy as np
import pytest

from onnx_runs import run_formulas
from sfumato import PluginError
from sfumato.formulas.formula import fold, interpolate, varying
from sfumato.formulas.program import RowProgram
from sfumato.formulas.to_onnx import emit
from sfumato.runtime.graph import OnnxGraph

UNARY = """absolute floor ceil trunc sqrt exp log log2 log10 log1p sin cos tan arcsin arccos arctan sinh cosh
tanh arcsinh arccosh arctanh negative square reciprocal sign isnan logical_not""".split()  # noqa: SIM905
BINARY = """add subtract multiply divide minimum maximum power hypot arctan2 fmod remainder less less_equal
greater greater_equal equal not_equal logical_and logical_or""".split()  # noqa: SIM905


def both_back_ends(formulas, inputs):
    return RowProgram(formulas, list(inputs))(list(inputs.values())), run_formulas(formulas, inputs)


@pytest.mark.parametrize("name", UNARY + BINARY)
def test_each_function_matches_numpy(name, rng):
    function = getattr(np, name)
    inputs = {key: np.append(rng.normal(size=300), [0.0, 1.0, -1.0]) for key in "ab"[: function.nin]}
    with np.errstate(all="ignore"):
        expected = function(*inputs.values()).astype(float)
    native, exported = both_back_ends([function(*map(varying, inputs))], inputs)
    np.testing.assert_allclose(native[0], expected, rtol=1e-11, atol=1e-14)
    np.testing.assert_allclose(exported[0], expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize(("dtype", "limit", "tolerance"), [(np.float32, 86, 4e-7), (np.float64, 707, 1e-15)])
def test_exp_is_accurate_over_its_whole_range(dtype, limit, tolerance):
    x = np.linspace(-limit, limit, 20001).astype(dtype)
    program = RowProgram([np.exp(varying("x"))], ["x"], dtype)
    np.testing.assert_allclose(program([x])[0], np.exp(x.astype(float)), rtol=tolerance)
    np.testing.assert_equal(program([[-np.inf, -1e30, 0, 1e30, np.nan]])[0], [0, 0, 1, np.inf, np.nan])


def test_log_and_fractional_powers_over_their_whole_range():
    x = np.concatenate([np.logspace(-320, 308, 9999), np.linspace(0.5, 2, 999), [0, 1, np.inf, -1, np.nan]])
    log, power = RowProgram([np.log(varying("x")), varying("x") ** -0.7], ["x"])([x])
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(log, np.log(x), rtol=1e-15)
        np.testing.assert_allclose(power, x**-0.7, rtol=1e-12)


def random_code(rng):
    """A function that applies the same random operations, with much sharing, to formulas or to arrays."""
    menu = [
        *(np.add, np.subtract, np.multiply, np.minimum, np.maximum, np.hypot),
        lambda a, b: np.where(a < b, a, b * 0.5),
        lambda a, b: np.tanh(a * b + 0.25),
        lambda a, b: np.maximum(np.minimum(a, 0.3), b),
    ]
    steps = [(menu[rng.integers(len(menu))], *rng.integers(0, 4 + n, 2)) for n in range(25)]

    def code(*values):
        values = list(values)
        for operation, i, j in steps:
            values.append(np.clip(operation(values[i], values[j]), -3, 3))
        return values[-1], values[-7], values[-13]

    return code


@pytest.mark.parametrize("seed", range(20))
def test_random_formulas_with_and_without_a_loop(seed):
    rng = np.random.default_rng(seed)
    before, body, rows = random_code(rng), random_code(rng), rng.normal(size=(4, 2))
    inputs = {name: rng.normal(size=rng.integers(1, 700)) for name in "a"}
    inputs["b"] = rng.normal(size=len(inputs["a"]))

    def compute(a, b, loop):
        p, q, r = before(a, b, 0.7, a)

        def step(state, row):
            first, second, _ = body(state[0], state[1], row[0] * row[1], r)
            return first, second if seed % 2 else state[2], state[1]

        return [p, *loop(step, (q, 0.5, b), rows), 2.0, b]

    def python_loop(step, state, table):
        for row in table:
            state = step(state, row)
        return state

    expected = np.broadcast_arrays(*compute(*inputs.values(), python_loop))
    for result in both_back_ends(compute(varying("a"), varying("b"), fold), inputs):
        np.testing.assert_allclose(result, expected, atol=1e-9)


def test_interpolation_never_reads_outside_its_table():
    table, x = np.array([1.0, 3.0, 2.0]), np.array([0, 0.25, 1, 1.5, 2])
    for result in both_back_ends(
        [interpolate(table, varying("x"))], {"x": np.append(x, [np.nan, -1e30, 1e30])}
    ):
        np.testing.assert_allclose(result[0, :6], [1, 1.5, 3, 2.5, 2, np.nan])


def test_inputs_broadcast_and_threads_agree(rng):
    program = RowProgram([varying("a") * varying("b") + varying("c")], "abc")
    a, b = rng.normal(size=(400, 1)), rng.normal(size=300)[::-1]
    for threads in (1, 3):
        np.testing.assert_array_equal(program([a, b, 2], threads)[0], a * b + 2)
    assert program([np.empty((0, 3)), 1, 2]).shape == (1, 0, 3)


def test_a_long_sum_does_not_recurse():
    total = sum(varying("x") * float(n) for n in range(5000))
    assert RowProgram([total], "x")([2.0])[0] == 4999 * 5000


@pytest.mark.parametrize(
    ("code", "advice"),
    [(lambda x: max(x, 0), "np.where"), (math.exp, "NumPy's functions"), (np.cumsum, "np.cumsum cannot")],
)
def test_code_that_cannot_be_traced_says_what_to_use(code, advice):
    with pytest.raises(PluginError, match=advice):
        code(varying("x"))


def test_a_factor_next_to_one_is_kept_and_leaves_no_unused_constant():
    x, factor, graph = varying("x"), 1 + 1e-9, OnnxGraph()
    formulas = [x * factor, x / factor, factor / x]
    expected = [[3 * factor], [3 / factor], [factor / 3]]
    np.testing.assert_allclose(run_formulas(formulas, {"x": np.array([3.0])}), expected, rtol=1e-15)
    emit(graph, formulas, {"x": "x"}, "x", np.float64)
    read = {name for node in graph.nodes for name in node.input}
    assert {tensor.name for tensor in graph.initializers} <= read
