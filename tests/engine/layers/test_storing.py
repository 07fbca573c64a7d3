import subprocess
import sys

import numpy as np
import pytest

import sfumato
from sfumato.runtime.sessions import open_session

tf, keras = sfumato.training.load_tensorflow()
from sfumato.layers import OWA, Choquet, EntropyFusion, Sugeno  # noqa: E402
from sfumato.layers.entropy import histograms  # noqa: E402


@pytest.fixture(scope="module")
def model():
    maps = keras.Input((None, None, 18), name="maps")
    few = maps[..., :3]
    fused = [
        OWA([0.5, 0.3, 0.2])(few),
        OWA(orness=[0.2, 0.9], learn=True)(maps),
        Choquet(2)(few),
        Choquet(measure=[0, 0.2, 0.7, 1], trainable=False)([few, maps[..., 3:6]]),
        Sugeno(2)(few),
        EntropyFusion(seed=3)(maps),
        EntropyFusion("entropy", maps=3)(maps),
    ]
    model, rng = keras.Model(maps, keras.layers.Concatenate()(fused)), np.random.default_rng(0)
    model.set_weights([weights + rng.normal(0, 0.1, weights.shape) for weights in model.get_weights()])
    return model


def batches(rng):
    for shape in (1, 1, 1), (2, 7, 1), (3, 40, 33), (1, 150, 211):
        yield (rng.random((*shape, 18)) ** rng.uniform(1, 4, (shape[0], 1, 1, 18))).astype(np.float32)
    yield rng.integers(0, 2, (4, 3, 3, 18)).astype(np.float32)  # values and entropies tie
    yield np.zeros((1, 5, 5, 18), np.float32)


def test_reloads_in_safe_mode_in_a_fresh_process(model, rng, tmp_path):
    model.save(tmp_path / "model.keras")
    np.save(tmp_path / "in.npy", inputs := rng.random((2, 12, 12, 18), np.float32))
    script = (
        "import sys, sfumato; assert not {'keras', 'numpy'} & {*sys.modules}\n"
        "import keras, numpy, sfumato.layers\n"
        "model = keras.saving.load_model('model.keras', safe_mode=True)\n"
        "numpy.save('out.npy', model(numpy.load('in.npy')))"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    np.testing.assert_allclose(np.load(tmp_path / "out.npy"), model(inputs), atol=1e-6)


def converted(function, shape):
    import tf2onnx

    signature = [tf.TensorSpec(shape, tf.float32, "maps")]
    forward = tf.function(lambda maps: function(maps), input_signature=signature, autograph=False)
    return forward, tf2onnx.convert.from_function(forward, signature, opset=18)[0].SerializeToString()


def test_onnx_counts_more_pixels_than_float32_can():
    half = 2**23 + 2**19
    maps = np.zeros((1, 2 * half + 1, 1), np.float32)
    maps[:, ::2] = 1
    counts = open_session(converted(histograms, (None, None, 1))[1]).run(None, {"maps": maps})[0]
    assert counts.ravel().tolist() == [half, *[0] * 14, half + 1]


def test_onnx_at_any_size_with_one_thread_and_several(model, rng):
    forward, content = converted(model, (None, None, None, 18))
    sessions = [open_session(content, threads=threads) for threads in (1, 4)]
    for batch in batches(rng):
        for session in sessions:
            np.testing.assert_allclose(session.run(None, {"maps": batch})[0], forward(batch), atol=1e-5)


@pytest.mark.filterwarnings("ignore")  # Keras patches names that NumPy has dropped
def test_keras_exports_a_sequential_model(rng, tmp_path):
    layers = [keras.Input((None, None, 3)), keras.layers.Conv2D(8, 1), EntropyFusion(), Choquet(2)]
    model, batch = keras.Sequential(layers), rng.random((2, 50, 47, 3), np.float32)
    model(batch[:1, :4, :4])
    model.export(str(tmp_path / "model.onnx"), format="onnx", verbose=False)
    session = open_session(tmp_path / "model.onnx")
    found = session.run(None, {session.get_inputs()[0].name: batch})[0]
    np.testing.assert_allclose(found, model(batch), atol=1e-5)


def test_xla_gives_the_same(model, rng):
    batch = rng.random((2, 50, 47, 18), np.float32)
    compiled = tf.function(lambda maps: model(maps), jit_compile=True, autograph=False)
    np.testing.assert_allclose(compiled(batch), model(batch), atol=1e-5)


def test_listing_the_packages_names_leaves_out_what_needs_keras():
    assert "layers" not in [*sfumato.__all__, *dir(sfumato)]
    assert sfumato.layers.OWA is OWA
