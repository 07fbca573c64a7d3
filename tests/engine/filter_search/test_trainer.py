import numpy as np
import pytest

import sfumato
from sfumato.filter_search.trainer import Family, Job, Trainer
from sfumato.training import FitOptions, ImageBatches, Prepared
from sfumato.training.fitting import fit
from sfumato.training.network import Network
from surveyed import classifying


def trainer(rng, steps, **parameters):
    settings = {
        "size": 7,
        "filters": [9, 9],
        "batch_size": 8,
        "epochs": 2,
        "dropout": 0,
        "precision": "float32",
    } | parameters
    model = sfumato.default_engine().create("model", "filter-net", settings)
    examples = Prepared(rng.integers(0, 256, (20, 7, 7, 3), np.uint8), np.arange(20), np.arange(20) % 3)
    return Trainer(
        Family(model, (7, 7, 3), 3), classifying(7, 7, 6), examples, examples, steps, "brier", seed=5
    )


@pytest.mark.parametrize("optimizer", ["muon", "sgd"])
def test_a_trial_takes_the_steps_of_ordinary_training(rng, optimizer):
    trial = trainer(rng, 6, optimizer=optimizer, keep="last")
    model = trial.family.member([2, 5])
    network = Network(model, trial.task, (7, 7, 3), seed=1)
    first = network.keras.get_weights()
    fit(network, ImageBatches(model, trial.train), FitOptions(seed=5))
    *_, last = trial.descend(first)
    for start, ours, theirs in zip(first, last, network.keras.get_weights(), strict=True):
        assert np.abs(ours - theirs).max() < 0.01 * np.abs(theirs - start).max()


def test_a_hopeless_trial_ends_a_third_of_the_way(rng):
    trial = trainer(rng, 6, optimizer="muon", keep="last")
    whole = trial(Job([2, 5]))
    assert whole["parameters"] == (27 * 2 + 2) + (18 * 5 + 5) + (2 * 2 * 5 * 3 + 3)
    assert trial(Job([2, 5], whole["early_value"])) == whole
    cut = trial(Job([2, 5], whole["early_value"] - 1e-6))
    assert (cut["stopped"], whole["stopped"]) == (True, False)
    assert cut["value"] == whole["early_value"] != whole["value"]
