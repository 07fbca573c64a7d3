from itertools import pairwise

import numpy as np
import pytest

import sfumato


def convolutions(*channels):
    return sum(9 * before * after + after for before, after in pairwise(channels))


@pytest.mark.parametrize(
    ("name", "weights"),
    [
        # 150 pixels shrink to 74, 36, 17 and 7.
        ("cnn-i", convolutions(3, 40, 40, 60, 60) + (49 * 60 + 1) * 300 + 301 * 250 + 251 * 7),
        ("cnn-ii", convolutions(3, 64, 64, 128, 128) + (49 * 128 + 1) * 512 + 513 * 7),
    ],
)
def test_the_networks_have_the_published_layers(name, weights):
    model = sfumato.Engine().create("model", name)
    assert model.build((150, 150, 3), 7).count_params() == weights
    assert model.build((46, 46, 1), 2).output_shape == (None, 2)


def test_too_small_a_size_is_refused():
    with pytest.raises(sfumato.UsageError, match=r"size=45.*>= 46"):
        sfumato.Engine().create("model", "cnn-i", {"size": 45})


@pytest.mark.parametrize("size", [46, 61, 150])
def test_the_pixels_that_cnn_i_crops_cannot_reach_its_output(size, rng):
    _, keras = sfumato.training.load_tensorflow()
    network = sfumato.Engine().create("model", "cnn-i").build((size, size, 1), 3)
    uncropped = keras.Sequential([keras.Input((size, size, 1)), *network.layers[2:]])
    image = rng.random((1, size, size, 1), np.float32)
    np.testing.assert_allclose(network(image), uncropped(image), atol=1e-6)


@pytest.mark.parametrize(
    ("name", "epochs", "batch"),
    [("cnn-i", 30, 60), ("compact", 30, 60), ("mobilenet-v2", 30, 60), ("vgg16", 15, 80)],
)
def test_every_model_has_the_papers_recipe(name, epochs, batch):
    model = sfumato.Engine().create("model", name, {"recipe": "paper"})
    assert (model.epochs, model.batch_size, model.optimizer, model.learning_rate) == (
        epochs,
        batch,
        "adam",
        1e-3,
    )
    assert (model.schedule, model.augment, model.keep) == ("constant", 0, "last")
    assert sfumato.Engine().create("model", name, {"recipe": "paper", "epochs": 2}).epochs == 2
    assert not sfumato.Engine().create("model", name).flip


def test_the_budget_bounds_the_work_on_any_folder():
    model = sfumato.Model(epochs=None, budget=1000)
    assert [model.epochs_for(images) for images in (2, 100, 300, 5000)] == [100, 10, 3, 1]
