import numpy as np
import pytest

import sfumato

sfumato.training.load_tensorflow()


def template(**settings):
    return sfumato.default_engine().create("model", "template", settings)


@pytest.mark.parametrize(
    ("fuzzy", "after"), [("none", ""), ("conv", "123"), ("deconv", "45"), ("both", "12345")]
)
def test_the_papers_table(fuzzy, after):
    model = template(fuzzy=fuzzy, order="entropy")
    network = model.build((512, 512, 3), 2)
    expected = []
    for number, shape in zip("12345", [(512, 64), (256, 64), (128, 64), (256, 30), (512, 30)], strict=True):
        expected += [(f"relu{number}", shape), *[(f"fuzzy{number}", (shape[0], 6))] * (number in after)]
    named = [layer for layer in network.layers if layer.name.startswith(("relu", "fuzzy"))]
    assert [(layer.name, layer.output.shape[2:]) for layer in named] == expected
    assert {layer.order for layer in named if layer.name.startswith("fuzzy")} <= {"entropy"}
    assert [w.shape[0] for w in network.weights if w.name == "kernel"] == [5, 5, 5, 5, 6, 6, 1]
    assert network.output.shape == (None, 512, 512, 2)
    assert (model.halo is None) == bool(after)


def test_the_halo_bounds_what_a_pixel_changes(rng):
    model = template()
    network = model.build((None, None, 3), 1)
    network.set_weights([np.full(w.shape, 0.01) for w in network.get_weights()])
    images = np.full((5, 4, 96, 3), 0.5, np.float32)
    for phase in range(4):
        images[phase, :, 48 + phase] = 1e6
    *changed, plain = network(images).numpy()[:, 0, :, 0]
    reach = max(np.abs(np.flatnonzero(row != plain) - 48 - phase).max() for phase, row in enumerate(changed))
    assert model.halo - model.stride < reach <= model.halo


def test_the_papers_recipe_only_turns_by_quarters():
    model = template(recipe="paper")
    assert (model.optimizer, model.size, model.crops) == ("adam", 512, 4)
    assert (model.quarter_turns, model.augment, model.flip, model.balance) == (True, 0, False, False)
