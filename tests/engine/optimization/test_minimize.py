import json
import math
import pickle
import random
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import pytest

import sfumato
from sfumato import Dimension, PluginError, SfumatoError, UsageError, minimize
from sfumato.optimization.spaces import space_of

OPTIMIZERS = ["gsa", "fgsa", "random", "tpe", "cma-es"]
BOX = [(-5, 5)] * 3
MIXED = {"a": (-5, 5), "rate": (1e-6, 1, "log"), "n": range(1, 30), "kind": ["x", None, abs]}


def bowl(x):
    return ((x - 1) ** 2).sum(axis=-1)


def mixed(p):
    return (p["a"] - 1) ** 2 + abs(math.log10(p["rate"]) + 3) + abs(p["n"] - 7) + (p["kind"] is not None)


def course(best):
    return [(str(trial.x), trial.value, trial.error) for trial in best.trials]


class Scripted(sfumato.Optimizer):
    points: list = ()

    def start(self, space, budget, seed):
        waiting, told = [self.points, []], self.__dict__.setdefault("told", [])
        return type("Search", (), {"ask": lambda _: waiting.pop(0), "tell": lambda _, v: told.extend(v)})()


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize("budget", [1, 2, 37])
def test_the_budget_is_spent_exactly_and_the_best_is_the_least_seen(optimizer, budget):
    seen = []
    best = minimize(lambda p: seen.append(dict(p)) or mixed(p), MIXED, optimizer, budget=budget)
    assert len(seen) == budget
    assert best.x == min(seen, key=mixed)
    assert best.history.tolist() == np.minimum.accumulate(list(map(mixed, seen))).tolist()
    assert all(type(p["n"]) is int and type(p["a"]) is float and 1e-6 <= p["rate"] <= 1 for p in seen)


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_only_the_seed_fixes_the_course(optimizer, tmp_path):
    def unsteady(x):
        time.sleep(random.random() / 2000)
        if x[0] < -1:
            raise ArithmeticError("too far left")
        return math.nan if x[1] > 3 else bowl(x)

    def together(rows):
        if (rows[:, 0] < -1).any():
            raise ArithmeticError("too far left")
        return np.where(rows[:, 1] > 3, np.nan, bowl(rows))

    plain = minimize(unsteady, BOX, optimizer, budget=40, seed=3)
    assert {trial.error for trial in plain.failures} == {"ArithmeticError: too far left", "it returned nan"}
    for objective, options in [
        (unsteady, {"workers": 3}),
        (unsteady, {"log": tmp_path / "a.jsonl"}),
        (together, {"vectorized": True}),
        (together, {"vectorized": True, "log": tmp_path / "b.jsonl"}),
    ]:
        assert course(minimize(objective, BOX, optimizer, budget=40, seed=3, **options)) == course(plain)
    assert course(minimize(unsteady, BOX, optimizer, budget=40, seed=4)) != course(plain)


def test_processes_and_dask_give_what_one_thread_does():
    distributed = pytest.importorskip("distributed")
    alone = course(minimize(np.linalg.norm, BOX, budget=12))
    with ProcessPoolExecutor(2) as pool:
        assert course(minimize(np.linalg.norm, BOX, budget=12, workers=pool)) == alone
        with pytest.raises(SfumatoError, match=r"all 12 trials failed.*(pickle|local)"):
            minimize(lambda x: 0, BOX, budget=12, workers=pool)
    with distributed.Client(processes=False, dashboard_address=None, set_as_default=False) as client:
        assert course(minimize(np.linalg.norm, BOX, budget=12, workers=client)) == alone


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize("cut", [0, 1, 9])
def test_a_killed_search_resumes_and_repeats_only_three_trials(optimizer, cut, tmp_path):
    calls, log = [], tmp_path / "log.jsonl"

    def objective(point):
        calls.append(point)
        if len(calls) == 18:
            raise KeyboardInterrupt
        return {"value": mixed(point), "size": np.int64(point["n"])}

    with pytest.raises(KeyboardInterrupt):
        minimize(objective, MIXED, optimizer, budget=30, log=log)
    log.write_bytes(log.read_bytes()[: -cut or None])
    resumed = minimize(objective, MIXED, optimizer, budget=30, log=log)
    assert len(calls) == 31 + 3 + (cut > 1)
    assert course(resumed) == course(minimize(mixed, MIXED, optimizer, budget=30))
    assert resumed.details == {"size": resumed.x["n"]}
    assert [trial.value for trial in sfumato.read_search_log(log).trials] == resumed.table["value"]


def test_another_search_or_file_is_never_written_over(tmp_path):
    minimize(bowl, BOX, budget=5, log=(log := tmp_path / "log.jsonl"))
    before = log.read_bytes()
    with pytest.raises(UsageError, match="differs in: budget, seed"):
        minimize(bowl, BOX, budget=6, seed=1, log=log)
    with pytest.raises(UsageError, match="differs in: objective"):
        minimize(sum, BOX, budget=5, log=log)
    assert log.read_bytes() == before
    log.write_text("my notes")
    with pytest.raises(sfumato.InputError, match="not a search log"):
        minimize(bowl, BOX, budget=5, log=log)
    log.write_text(json.dumps({"format": "sfumato-search-log", "version": 2, "search": []}))
    with pytest.raises(sfumato.InputError, match=r"log\.jsonl: this search log has version 2"):
        sfumato.read_search_log(log)


def test_a_log_never_gives_the_values_of_another_objective(tmp_path):
    def run(objective, name):
        return minimize(objective, [(2, 2)], budget=3, log=tmp_path / name).value

    def adding(amount):
        return lambda x: x[0] + amount

    class Adding:
        def __init__(self, amount):
            self.amount = amount

        def __call__(self, x):
            return x[0] + self.amount

    for name, first, second in [
        ("lambdas", lambda x: x[0] + 1, lambda x: x[0] + 2),
        ("closures", adding(1), adding(2)),
        ("partials", partial(lambda to, x: x[0] + to["k"], {"k": 1}), partial(np.add, 2)),
        ("objects", Adding(1), Adding(2)),
        ("failing", Adding(1), Adding(None)),
    ]:
        assert run(first, name) == run(first, name) == 3
        before = (tmp_path / name).read_bytes()
        with pytest.raises(UsageError, match=r"another objective: trial 0 gave 3\.0, and now"):
            run(second, name)
        assert (tmp_path / name).read_bytes() == before


@pytest.mark.parametrize("options", [{}, {"workers": 2}, {"vectorized": True}, {"maximize": True}])
def test_a_change_at_the_optimum_alone_is_seen(tmp_path, options):
    spoilt = []

    def objective(x):
        return np.sum(x, axis=-1) + np.isin(x[..., 0], spoilt)

    options |= {"budget": 200, "log": tmp_path / "log"}
    best = minimize(objective, BOX, "random", **options)
    assert minimize(objective, BOX, "random", **options).value == best.value
    spoilt.append(best.x[0])
    with pytest.raises(UsageError, match="another objective"):
        minimize(objective, BOX, "random", **options)


def test_a_noisy_objective_is_known_by_its_identity(tmp_path, rng):
    run = partial(minimize, lambda x: rng.random(), BOX, budget=5, log=tmp_path / "log")
    assert run(identity="a").value == run(identity="a", noisy=True).value
    with pytest.raises(UsageError, match="differs in: objective"):
        run(identity="b", noisy=True)
    with pytest.raises(UsageError, match="noisy=True"):
        run(identity="a")


def test_failures_that_were_put_right_are_tried_again(tmp_path):
    def run(mended, **options):
        return minimize(lambda x: x[0] if mended or x[0] > 0 else None, BOX, budget=90, **options)

    assert run(False, log=tmp_path / "log").failures
    for _ in range(2):
        assert run(True, log=tmp_path / "log").table["value"] == run(True).table["value"]


def test_a_search_in_which_all_failed_starts_again_once_the_cause_is_gone(tmp_path):
    data, options = [], {"budget": 4, "log": tmp_path / "log.jsonl"}

    def objective(x):
        return data[0]

    with pytest.raises(SfumatoError, match="all 4 trials failed"):
        minimize(objective, BOX, **options)
    data.append(7)
    assert minimize(objective, BOX, **options).value == 7
    assert [trial.value for trial in sfumato.read_search_log(options["log"]).trials] == [7] * 4


@pytest.mark.parametrize("optimizer", ["random", "tpe"])
def test_any_objects_can_be_choices(optimizer, tmp_path):
    def space():
        functions = [lambda: 3, lambda: 1, lambda: 2]
        return {"f": functions, "w": {"choices": [np.ones(2), np.zeros(2)]}, "o": [object()]}

    for _ in range(2):
        options = {"budget": 25, "once": True, "log": tmp_path / "log.jsonl"}
        best = minimize(lambda p: p["f"]() + p["w"].sum(), space(), optimizer, **options)
        assert best.table["value"] == [t.x["f"]() + t.x["w"].sum() for t in best.trials]
        assert best.value == 1


def test_a_result_can_come_back_from_another_process():
    best = minimize(bowl, BOX, budget=9)
    copy = pickle.loads(pickle.dumps(best))
    assert (course(copy), copy.value, copy.history.tolist()) == (
        course(best),
        best.value,
        best.history.tolist(),
    )


def test_a_log_that_an_editor_saved_reads_the_same(tmp_path):
    minimize(bowl, BOX, budget=5, log=(log := tmp_path / "log.jsonl"))
    clean = sfumato.read_search_log(log)
    log.write_bytes(b"\xef\xbb\xbf\r\n" + log.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert sfumato.read_search_log(log) == clean


def test_repeated_points_are_evaluated_once_on_request():
    seen = []
    best = minimize(lambda x: seen.append(x[0]) or x[0], [range(3)], "random", budget=200, once=True)
    assert sorted(seen) == [0, 1, 2]
    assert [trial.value for trial in best.trials] == [trial.x[0] for trial in best.trials]
    assert sum(trial.repeats is None for trial in best.trials) == 3


def test_maximizing_reports_the_values_as_they_are():
    best = minimize(lambda x: 7 - bowl(x), BOX, budget=3000, maximize=True)
    assert best.value == pytest.approx(7, abs=1e-3)
    assert best.value == best.history[-1] == max(best.table["value"])


def test_a_start_is_tried_first_and_so_cannot_be_lost():
    best = minimize(bowl, BOX, "random", budget=20, start=[1, 1, 1])
    assert (best.value, best.x.tolist(), len(best.trials)) == (0, [1, 1, 1], 20)
    start = {"a": 1, "rate": 1e-3, "n": 7, "kind": None}
    assert minimize(mixed, MIXED, budget=3, start=start).x == start


def test_an_objective_may_change_its_argument_and_reuse_its_result():
    result = np.empty(1)

    def careless(x):
        x -= 1
        result[0] = x @ x
        return result

    best = minimize(careless, BOX, budget=50)
    assert [trial.value for trial in best.trials] == pytest.approx([bowl(trial.x) for trial in best.trials])


def test_vectorized_objectives_get_columns_of_their_own_types():
    def objective(columns):
        assert [column.dtype.kind for column in columns.values()] == ["f", "f", "i", "O"]
        return columns["n"]

    assert minimize(objective, MIXED, "random", budget=300, vectorized=True).x["n"] == 1


def test_an_optimizer_is_told_nan_for_each_kind_of_failure():
    optimizer, answers = Scripted(points=[[n] for n in range(6)]), [2.5, 10**400, math.inf, None, np.ones(2)]
    best = minimize(lambda x: answers[x[0]], [range(6)], optimizer, budget=9)
    np.testing.assert_equal(optimizer.told, [2.5, *[math.nan] * 5])
    assert [trial.error[:13] for trial in best.failures] == [
        "it returned i",
        "it returned i",
        "it returned N",
        "it returned a",
        "IndexError: l",
    ]


@pytest.mark.parametrize("points", [[[6.0]], [[math.nan]], [[1.0, 2.0]], [1.0]])
def test_a_point_outside_the_space_never_reaches_the_objective(points):
    with pytest.raises(PluginError, match="Scripted"):
        minimize(pytest.fail, [(-5, 5)], Scripted(points=points))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"space": []}, "from 1 to"),
        ({"space": (-5, 5)}, r"a list such as \[\(-5, 5\)"),
        ({"space": ([0, 0], [1, 1])}, r"not \(lows, highs\)"),
        ({"space": ["0:1:0.1"]}, "type LOW:HIGH"),
        ({"start": 1.0}, "one value for each"),
        ({"log": True}, "the path of a file"),
        ({"space": [(5, -5)]}, "above its high"),
        ({"space": [(0, math.inf)]}, "finite"),
        ({"space": {"rate": (0, 1, "log")}}, "dimension rate: on a log scale"),
        ({"space": [(0, 1.5, "int")]}, "whole numbers"),
        ({"space": [[1, 2, 3]]}, "choices"),
        ({"space": [range(0)]}, "above its high"),
        ({"start": [9, 0, 0]}, "not among its values"),
        ({"start": [0]}, "one value for each"),
        ({"budget": 0}, "budget"),
        ({"seed": -1}, "seed"),
        ({"workers": 0}, "workers"),
        ({"optimizer": "gas"}, "did you mean 'gsa'"),
        ({"agent": 5}, "did you mean 'agents'"),
        ({"vectorized": True, "objective": np.sum}, "one value for each"),
    ],
)
def test_wrong_usage_is_named(arguments, message):
    with pytest.raises(UsageError, match=message):
        minimize(**{"objective": bowl, "space": BOX} | arguments)


def test_a_search_in_which_nothing_works_gives_the_cause():
    with pytest.raises(SfumatoError, match="all 10 trials failed; the first: ZeroDivisionError"):
        minimize(lambda x: 1 / 0, BOX, budget=10)


def test_the_spellings_of_a_dimension_agree():
    assert space_of(np.array([[0, 1], [2, 3]])) == space_of(["0:1", {"low": 2, "high": "3"}])
    assert set(space_of([range(1, 4), (1, 3, "INT"), (1, 3, int), "1:3:integer", "[1, 3, integer]"])) == {
        Dimension("integer", 1, 3)
    }
    assert space_of(["(0, .5)", {"choices": np.array([3, 5])}]) == space_of([(0, 0.5), "3,5"])
    assert space_of(["1, b", {"choices": [1, "b"]}]) == (Dimension("categorical", choices=(1, "b")),) * 2


def test_the_unit_cube_is_shared_evenly_and_maps_back():
    space = space_of([(2, 4), (0.01, 100, "log"), range(-1, 2), ["a", "b"], (3, 3)])
    assert space.from_unit([[0] * 5, [1] * 5]).tolist() == [
        [2, pytest.approx(0.01), -1, "a", 3],
        [4, 100, 1, "b", 3],
    ]
    points = space.from_unit(np.tile((np.arange(600)[:, None] + 0.5) / 600, 5))
    assert np.bincount(points[:, 2].astype(int) + 1).tolist() == [200] * 3
    assert np.count_nonzero(points[:, 1] < 1) == np.count_nonzero(points[:, 3] == "a") == 300
    for point in points[::37]:
        back = space.from_unit([[d.to_unit(value) for d, value in zip(space, point, strict=True)]])[0]
        assert back.tolist() == pytest.approx(point.tolist())
