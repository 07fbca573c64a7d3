import numpy as np
import pytest

import sfumato
from sfumato import UsageError, minimize
from sfumato.optimization.spaces import space_of
from sfumato_kernels.gravitation import move
from sfumato_plugins.optimizers.gravitation import masses_of
from sfumato_plugins.steps.functions import FUNCTIONS

STEADY = """
inputs: {time: {range: [0, 100], terms: {any: "rectangle(0, 100)"}}}
outputs: {decay: {terms: {usual: 20}}}
rules: [if time is any then decay is usual]
"""


def sphere(seed, dimensions, reach=80):
    optimum = np.random.default_rng([seed, 1]).uniform(-reach, reach, dimensions)
    return lambda x: ((x - optimum) ** 2).sum(axis=1), [(-100, 100)] * dimensions


@pytest.mark.parametrize("seed", range(4))
def test_gsa_finds_a_shifted_sphere_even_near_the_walls(seed):
    assert minimize(*sphere(seed, 30, 99), "gsa", budget=50_000, seed=seed, vectorized=True).value < 1e-6


@pytest.mark.parametrize(("optimizer", "budget"), [("gsa", 300), ("fgsa", 300), ("cma-es", 300), ("tpe", 80)])
def test_each_beats_random_search_on_a_small_budget(optimizer, budget):
    def typical(name):
        runs = [minimize(*sphere(s, 4), name, budget=budget, seed=s, vectorized=True) for s in range(3)]
        return np.median([run.value for run in runs])

    assert typical(optimizer) < typical("random") / 2


def test_cma_es_starts_again_after_it_converges():
    best = minimize(lambda x: (x[0] - 1) ** 2, [(-5, 5)], "cma-es", budget=1500)
    assert best.value < 1e-10
    assert max(trial.value for trial in best.trials[750:]) > 0.1


@pytest.mark.parametrize(
    ("fitness", "masses"),
    [
        ([1, 2, 4], [0.6, 0.4, 0]),
        ([3, 3, 3, 3], [0.25] * 4),
        ([1, np.nan, 2, 4], [0.6, 0, 0.4, 0]),
        ([5, np.nan], [1, 0]),
        ([np.nan, np.nan], [0.5, 0.5]),
        ([-1.7e308, -1.7e308, 1.7e308], [0.5, 0.5, 0]),
    ],
)
def test_masses_by_hand(fitness, masses):
    assert masses_of(np.array(fitness, float)) == pytest.approx(masses)


def test_a_move_by_hand():
    positions, velocities = np.array([[0.0, 0.3], [0.0, 0.4]]), np.array([[0.2, 0], [0, -1.0]])
    # The first agent is pulled along (0.6, 0.8); the second attracts, and only coasts.
    assert move(positions, velocities, np.array([1]), np.array([0.5]), np.full((3, 2), 0.5)) == 1
    assert positions == pytest.approx(np.array([[0.25, 0.3], [0.2, -0.1]]))


def test_gsa_is_the_published_loop():
    agents, axes, generations, random = 7, 3, 12, np.random.default_rng(5)
    x, v, expected = random.random((axes, agents)).T.copy(), np.zeros((agents, axes)), []
    for t in range(generations):
        expected += x.tolist()
        fitness = ((x - 0.3) ** 2).sum(axis=1)
        m = (fitness.max() - fitness) / (fitness.max() - fitness.min())
        heaviest = np.argsort(fitness)[: max(1, round(agents * (0.02 + 0.98 * (1 - t / generations))))]
        u = random.random((axes + len(heaviest), agents))
        for i in range(agents):
            v[i] *= u[:axes, i]
            for k, j in enumerate(heaviest):
                towards = (x[j] - x[i]) / (np.linalg.norm(x[j] - x[i]) + 1e-30)
                v[i] += 0.5 * np.exp(-20 * t / generations) * u[axes + k, i] * m[j] / m.sum() * towards
        x += v
        outside = (x.T < 0) | (x.T > 1)
        x.T[outside] = random.random(outside.sum())
    paper = {"agents": agents, "gravity": 0.5, "pace": 1, "budget": agents * generations, "seed": 5}
    best = minimize(lambda x: ((x - 0.3) ** 2).sum(), [(0, 1)] * axes, "gsa", **paper)
    np.testing.assert_allclose([trial.x for trial in best.trials], expected, atol=1e-12)


def test_the_controller_gives_the_centroids_of_its_triangles():
    alpha = sfumato.FuzzySystem.load("fgsa-rules").evaluate(progress=[0, 0.5, 1])["alpha"]
    assert alpha == pytest.approx([50 / 3, 50, 100], abs=1e-3)


def test_under_a_constant_controller_fgsa_is_gsa():
    options = {"budget": 400, "vectorized": True}
    fuzzy = minimize(*sphere(0, 3), "fgsa", controller=STEADY, **options)
    assert fuzzy.table["value"] == minimize(*sphere(0, 3), "gsa", **options).table["value"]
    assert fuzzy.table["value"] != minimize(*sphere(0, 3), "fgsa", **options).table["value"]


def test_a_controller_can_read_the_swarm():
    system = sfumato.FuzzySystem.define(
        inputs={
            name: {"range": [0, 2], "terms": {"any": "step(-1, inf)"}} for name in ("Diversity", "stagnation")
        },
        outputs={"alpha": {"terms": {"sum": "Diversity + 10 * stagnation"}}},
        rules=["if Diversity is any then alpha is sum"],
    )
    optimizer = sfumato.default_engine().create("optimizer", "fgsa", {"controller": system, "agents": 400})
    swarm = optimizer.start(space_of([(0, 1)] * 4), 4000, 0)
    assert optimizer.decay(swarm) == pytest.approx(2, abs=0.1)
    for best in (3, 2, 2, 2):
        swarm.tell([best] * 400)
    assert swarm.stagnation() == 0.75


@pytest.mark.parametrize(
    ("controller", "message"),
    [
        ("fuzzy-sobel", "'dx' must be one of"),
        (STEADY.replace("time", "fitness"), "'fitness' must be one of"),
        (STEADY.replace("usual: 20", "usual: -1"), "alpha = -1.0 at time"),
    ],
)
def test_an_unfit_controller_is_named(controller, message):
    with pytest.raises(UsageError, match=message):
        minimize(sum, [(0, 1)], "fgsa", controller=controller)


@pytest.mark.parametrize(
    ("name", "value"),
    [("sphere", 5), ("rosenbrock", 101), ("rastrigin", 5), ("ackley", 5.422132), ("griewank", 0.916993)],
)
def test_the_standard_functions_by_hand(name, value):
    assert FUNCTIONS[name][0](np.array([[0.0, 0.0], [1.0, 2.0]])) == pytest.approx([0, value], abs=1e-6)


def test_the_comparison_gives_every_optimizer_the_same_problems(tmp_path):
    params = {"out": tmp_path, "runs": 2, "function": "sphere", "budget": 12, "dimensions": 2}
    run = sfumato.Graph.load("compare-optimizers").run(params, report=False)
    assert run.table("summary")["optimizer"] == ["gsa", "fgsa", "cma-es", "tpe", "random"]
    expected = minimize(*sphere(1, 2), "random", budget=12, seed=1, vectorized=True).value
    assert run.result("runs", optimizer="random", seed=1).values["value"] == pytest.approx(expected)


def test_the_tuned_controller_gets_closer_than_the_reconstructed_one_in_a_short_search():
    def median(controller):
        found = [
            minimize(*sphere(30, 10), "fgsa", controller=controller, budget=300, seed=s, vectorized=True)
            for s in range(9)
        ]
        return np.median([best.value for best in found])

    assert median("fgsa-tuned") < median("fgsa-rules") / 2
