import numpy as np
import pytest

import integrals
import sfumato

tf, keras = sfumato.training.load_tensorflow()
from sfumato.layers import OWA, Choquet, EntropyFusion, Sugeno  # noqa: E402


def shaken(layer, shape, rng):
    layer.build(shape)
    layer.set_weights([w + rng.normal(0, 0.1, w.shape) for w in layer.get_weights()])
    return layer


def test_hand_worked_owa():
    values = np.array([[1, 5, 3], [2, 2, 2]], np.float32)
    assert OWA([[0.5, 0.5, 0], [0, 0.25, 0.75]])(values).numpy().tolist() == [[4, 1.5], [2, 2]]
    assert OWA(orness=[1, 0.5, 0])(values).numpy() == pytest.approx(np.array([[5, 3, 1], [2, 2, 2]]))
    assert OWA()(values).numpy().ravel() == pytest.approx([3, 2])
    assert not OWA(orness=1).learn


@pytest.mark.parametrize("count", [2, 6, 40])
def test_learned_owa_against_sorting(rng, count):
    values = rng.integers(-3, 3, (2, count, 7)).astype(np.float32)
    layer = shaken(OWA(units=3, axis=1), values.shape, rng)
    assert layer(values).numpy() == pytest.approx(layer.operators @ -np.sort(-values, axis=1), abs=1e-5)


def test_hand_worked_integrals():
    measure, values = sfumato.FuzzyMeasure({"radar": 0.5, "camera": 0.2}), np.array([[0.4, 0.9], [0.7, 0.1]])
    assert Choquet(measure=measure)(values).numpy().ravel() == pytest.approx([0.5, 0.4])
    assert Sugeno(measure=measure)(values).numpy().ravel() == pytest.approx([0.4, 0.5])
    assert Choquet()(values).numpy().ravel() == pytest.approx([0.65, 0.4])


@pytest.mark.parametrize(("kind", "definition"), [(Choquet, integrals.choquet), (Sugeno, integrals.sugeno)])
def test_integrals_against_their_definitions_with_ties(rng, kind, definition):
    points = np.vstack([rng.random((10, 4)), rng.integers(0, 3, (20, 4)) / 2])
    layer = shaken(kind(2), points.shape, rng)
    expected = [[definition(point, measure.values) for measure in layer.measures()] for point in points]
    assert layer(points).numpy() == pytest.approx(np.array(expected), abs=1e-6)


def test_a_list_of_sources_keeps_their_shape(rng):
    sources = rng.random((3, 2, 4, 5), np.float32)
    layer = shaken(Choquet(2), [(2, 4, 5)] * 3, rng)
    expected = np.concatenate([measure.choquet(sources, axis=0) for measure in layer.measures()], axis=-1)
    assert layer(list(sources)).numpy() == pytest.approx(expected, abs=1e-6)
    assert Sugeno()([keras.Input((None, 5)) for _ in range(3)]).shape == (None, None, 5)


@pytest.mark.parametrize(
    ("make", "shape"),
    [
        (lambda: OWA(units=2, dtype="float64"), (5, 4)),
        (lambda: OWA(dtype="float64"), (1, 18)),
        (lambda: Choquet(2, dtype="float64"), (8, 3)),
        (lambda: Sugeno(2, dtype="float64"), (8, 3)),
        (lambda: EntropyFusion("value", maps=3, dtype="float64"), (1, 3, 3, 4)),
        (lambda: EntropyFusion("entropy", maps=3, dtype="float64"), (1, 3, 3, 4)),
    ],
)
def test_gradients_against_central_differences(rng, make, shape):
    layer, inputs = shaken(make(), shape, rng), tf.Variable(rng.random(shape))
    mixture = rng.normal(size=layer.compute_output_shape(shape))
    loss = tf.function(lambda: tf.reduce_sum(layer(tf.identity(inputs)) * mixture), autograph=False)
    variables = [inputs, *(weight.value for weight in layer.weights)]
    with tf.GradientTape() as tape:
        value = loss()
    for variable, gradient in zip(variables, tape.gradient(value, variables), strict=True):
        start, slopes = variable.numpy(), []
        for nudge in 1e-6 * np.eye(start.size).reshape(-1, *start.shape):
            ends = [(variable.assign(start + sign * nudge), float(loss()))[1] for sign in (1, -1, 0)]
            slopes.append((ends[0] - ends[1]) / 2e-6)
        assert np.abs(slopes).max() > 0.01
        assert tf.convert_to_tensor(gradient).numpy().ravel() == pytest.approx(slopes, abs=1e-6)


@pytest.mark.parametrize(
    "make",
    [OWA, lambda weights: Choquet(measure=sfumato.FuzzyMeasure.of_owa(weights))],
    ids=["owa", "choquet"],
)
def test_at_a_tie_each_source_gets_one_of_the_weights(make):
    inputs, weights = tf.ones((1, 4)), [0.4, 0.3, 0.2, 0.1]
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        fused = make(weights)(inputs)
    assert sorted(tape.gradient(fused, inputs).numpy()[0], reverse=True) == pytest.approx(weights)


def test_fit_finds_a_measure_and_keeps_it_monotone(rng):
    wanted, points = sfumato.FuzzyMeasure(integrals.random_measure(rng, 3)), rng.random((512, 3))
    model = keras.Sequential([keras.Input((3,)), layer := Choquet()])
    model.compile(keras.optimizers.Adam(0.02), "mse")
    model.fit(np.tile(points, (20, 1)), np.tile(wanted.choquet(points), 20), batch_size=64, verbose=0)
    assert layer.measures()[0].values == pytest.approx(wanted.values, abs=0.02)
    layer.set_weights([rng.normal(0, 5, (6, 1))])
    assert layer.measures(["a", "b", "c"])[0].shapley.sum() == pytest.approx(1)


def test_a_measure_that_reached_one_can_come_back(rng):
    points = rng.random((2048, 4))
    model = keras.Sequential([keras.Input((4,)), layer := Choquet()])
    model.compile(keras.optimizers.Adam(0.03), "mse")
    for targets, worth in (points.max(axis=1), 1), (points.min(axis=1), 0):
        model.fit(points, targets, epochs=4, shuffle=False, verbose=0)
        assert layer.measures()[0].values[1:-1] == pytest.approx(worth, abs=0.1)


@pytest.mark.parametrize("make", [OWA, Choquet, Sugeno, EntropyFusion])
def test_mixed_precision(rng, make):
    inputs = tf.constant(rng.integers(0, 129, (2, 6, 6, 6)) / 128, tf.float32)  # exact in bfloat16
    layer = make(dtype="mixed_bfloat16")
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        fused = layer(inputs)
    assert fused.dtype == tf.bfloat16
    assert fused.numpy().astype(np.float32) == pytest.approx(make()(inputs).numpy(), abs=0.01)
    for gradient in tape.gradient(fused, [inputs, *layer.weights]):
        assert gradient.dtype == tf.float32
        assert np.isfinite(gradient).all()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Choquet()(np.zeros((1, 64))), "2 to 10, not 64"),
        (lambda: Choquet().measures(), "call it or its model first"),
        (lambda: OWA().operators, "call it or its model first"),
        (lambda: Choquet(0), "units must be"),
        (lambda: Choquet(measure=[0, 0, 0, 1])(np.zeros((1, 3))), "2 sources, not 3"),
        (lambda: Sugeno()(keras.Input((None,))), "must be known"),
        (lambda: Sugeno(axis=2)(np.zeros((1, 3))), "no axis 2"),
        (lambda: OWA()([np.zeros((1, 3)), np.zeros((1, 2))]), "one shape"),
        (lambda: OWA([0.5, 0.2]), "sum to 1"),
        (lambda: OWA([0.5, 0.5], orness=1), "not both"),
        (lambda: OWA([0.5, 0.5])(np.zeros((1, 3))), "2 weights for 3"),
        (lambda: EntropyFusion("pixel"), "unknown order"),
        (lambda: EntropyFusion()(np.zeros((1, 4, 4, 3))), "at least 5 channels"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(sfumato.UsageError, match=message):
        make()
