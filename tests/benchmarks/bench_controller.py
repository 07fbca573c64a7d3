"""Tunes fgsa's controller on three functions, and scores it on five others. About three minutes.

gsa's one constant is tuned in the same way, since a tuned controller proves little against an untuned rival.
"""

from itertools import product

import numpy as np

import sfumato
from benchmarks.measuring import print_table
from sfumato_plugins.steps.functions import FUNCTIONS

_CONTROLLER = """
inputs:
  progress:
    range: [0, 1]
    terms:
      early: triangle(-0.5, 0, 0.5)
      midway: triangle(0, 0.5, 1)
      late: triangle(0.5, 1, 1.5)
outputs:
  alpha:
    range: [0, 50]
    terms:
      first: triangle({}, {}, {})
      second: triangle({}, {}, {})
      third: triangle({}, {}, {})
rules:
  - if progress is early then alpha is first
  - if progress is midway then alpha is second
  - if progress is late then alpha is third
"""
_SIZES = (10, 300), (30, 50_000)
# As in the CEC competitions, a smaller value counts as solved.
_SOLVED = 1e-8


def levy(x):
    w = 1 + x / 4
    inner = ((w[:, :-1] - 1) ** 2 * (1 + 10 * np.sin(np.pi * w[:, :-1] + 1) ** 2)).sum(axis=1)
    return (
        np.sin(np.pi * w[:, 0]) ** 2 + inner + (w[:, -1] - 1) ** 2 * (1 + np.sin(2 * np.pi * w[:, -1]) ** 2)
    )


def schwefel_ridge(x):
    return (np.cumsum(x, axis=1) ** 2).sum(axis=1)


def alpine(x):
    return np.abs(x * np.sin(x) + 0.1 * x).sum(axis=1)


_TUNING = {name: FUNCTIONS[name] for name in ("sphere", "rosenbrock", "rastrigin")}
_HELD_OUT = {
    "ackley": FUNCTIONS["ackley"],
    "griewank": FUNCTIONS["griewank"],
    "levy": (levy, 10),
    "schwefel 1.2": (schwefel_ridge, 100),
    "alpine": (alpine, 10),
}


def digits(optimizer, problem, size, seeds):
    """The mean of the best values' logarithms, each with its optimum somewhere else."""
    (function, half), (dimensions, budget), found = problem, size, []
    for seed in seeds:
        optimum = np.random.default_rng([seed, 1]).uniform(-0.8, 0.8, dimensions) * half
        best = sfumato.minimize(
            lambda x, optimum=optimum: function(x - optimum),
            [(-half, half)] * dimensions,
            optimizer,
            budget=budget,
            seed=seed,
            vectorized=True,
        )
        found.append(np.log10(max(best.value, _SOLVED)))
    return np.mean(found)


def tuning_score(optimizer):
    """Short searches are cheap and vary more, so they are repeated more often."""
    runs = product(_TUNING.values(), zip(_SIZES, (range(20), range(3)), strict=True))
    return np.mean([digits(optimizer, problem, size, seeds) for problem, (size, seeds) in runs])


def main():
    engine = sfumato.default_engine()

    def plain(alpha):
        return engine.create("optimizer", "gsa", {"alpha": alpha})

    def fuzzy(peaks):
        corners = [peak + side for peak in peaks for side in (-2, 0, 2)]
        return engine.create("optimizer", "fgsa", {"controller": _CONTROLLER.format(*corners)})

    alpha = min((10, 12, 14, 16, 18, 20, 24, 28), key=lambda alpha: tuning_score(plain(alpha)))
    grid = product((2, 10, 20, 40), (8, 12, 16, 20, 26), (16, 22, 30))
    peaks = min(grid, key=lambda peaks: tuning_score(fuzzy(peaks)))
    contenders = {
        "gsa": plain(20),
        f"gsa, alpha {alpha}": plain(alpha),
        "fgsa, reconstructed": engine.create("optimizer", "fgsa", {"controller": "fgsa-rules"}),
        f"fgsa, peaks {peaks}": fuzzy(peaks),
    }
    for size, seeds in zip(_SIZES, (range(100, 200), range(100, 120)), strict=True):
        rows = [
            [name, *(f"{digits(one, problem, size, seeds):.2f}" for one in contenders.values())]
            for name, problem in _HELD_OUT.items()
        ]
        print_table(["{} dimensions, {:,} trials".format(*size), *contenders], rows)


if __name__ == "__main__":
    main()
