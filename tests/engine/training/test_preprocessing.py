import numpy as np
import PIL.Image
import pytest

import sfumato
from sfumato.runtime.sessions import open_session
from sfumato.training.backend import load_tensorflow
from sfumato.training.batches import random_transforms
from sfumato.training.fitting import as_floats
from sfumato.training.preprocessing import Preprocessing

SHAPES = [
    (50, 50),
    (321, 481),
    (9, 17),
    (50, 133),
    (133, 50),
    (50, 7),
    (7, 50),
    (1, 1),
    (1, 300),
    (300, 1),
    (3, 3),
]


@pytest.mark.parametrize("shape", [*SHAPES, (1500, 2000), (2, 20_000)])
def test_resize_is_pillows_bilinear_up_to_rounding(shape, rng):
    image = rng.integers(0, 256, (*shape, 3), np.uint8)
    expected = np.asarray(PIL.Image.fromarray(image).resize((50, 50), PIL.Image.Resampling.BILINEAR))
    assert np.abs(Preprocessing(50, "rgb").resize(image).astype(int) - expected).max() <= 1


@pytest.mark.parametrize("name", ["rgb", "grey", "fuzzy-sobel", "fuzzy-mg-monotone", "sobel"])
@pytest.mark.parametrize("threads", [1, 3])
def test_training_and_export_see_the_same_input(name, threads, rng):
    detector = None if name in ("rgb", "grey") else sfumato.default_engine().detector(name)
    preprocessing = Preprocessing(50, name, detector)
    session = open_session(preprocessing.to_model().SerializeToString(), threads=threads)
    for shape in SHAPES:
        batch = rng.integers(0, 256, (2, *shape, 3), np.uint8)
        expected = [as_floats(preprocessing.of_image(image)) for image in batch]
        np.testing.assert_allclose(session.run(None, {"image": batch})[0], expected, atol=1e-4)


def test_random_poses_keep_the_centre_near_the_centre(rng):
    poses = random_transforms(rng, 200, 101, strength=1, flip=True)
    centres = poses[:, :6].reshape(-1, 2, 3) @ [50, 50, 1]
    assert 4 < np.abs(centres - 50).max() <= 0.06 * 101


def test_a_flip_without_augmentation_is_an_exact_mirror(rng):
    _, keras = load_tensorflow()
    image = rng.random((9, 9, 1), np.float32)
    posed = keras.ops.image.affine_transform(
        np.stack([image] * 20), random_transforms(rng, 20, 9, 0, flip=True)
    )
    assert {p.tobytes() for p in posed.numpy()} == {image.tobytes(), image[:, ::-1].tobytes()}
