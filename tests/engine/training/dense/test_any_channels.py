"""Segmenters of channels that are not colours, and of floats in their own units."""

import numpy as np
import onnxruntime
import pytest
import tifffile

import sfumato
from mask_sets import regions, save
from sfumato.images import with_channels
from sfumato.runtime.format import INPUT

NAMES = ["DAPI", "GFP"]


def stained(mask, rng):
    """Only the second channel, which is dim, shows the objects."""
    channels = [rng.normal(30000, 3000, mask.shape), rng.normal(100 + 80.0 * mask, 10)]
    return np.dstack(channels).astype(np.uint16)


def scanned(mask, rng):
    """Hounsfield units: air above, soft tissue below."""
    units = rng.normal(40 + 400.0 * mask, 20).astype(np.float32)
    units[:3] = -1000
    return units


def surveyed(mask, rng):
    bands = rng.normal(0.6, 0.3, (*mask.shape, 6)).astype(np.float32)
    bands[..., 5] += 3 * mask
    return bands


def examples(picture, count=8, seed=0):
    rng = np.random.default_rng(seed)
    masks = [regions(rng, 2) for _ in range(count)]
    return [picture(mask, rng) for mask in masks], masks


def iou(found, mask):
    return (found & mask).sum() / (found | mask).sum()


@pytest.fixture(scope="module")
def cells(tmp_path_factory):
    root = tmp_path_factory.mktemp("cells")
    (root / "images").mkdir()
    for number, (image, mask) in enumerate(zip(*examples(stained), strict=True)):
        metadata = {"axes": "CYX", "Channel": {"Name": NAMES}}
        tifffile.imwrite(root / f"images/{number}.tif", np.moveaxis(image, 2, 0), ome=True, metadata=metadata)
        save(root / f"masks/{number}.png", mask * 255)
    return root


@pytest.fixture(scope="module")
def predictor(cells, dense_engine, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "cells.onnx"
    trained = sfumato.train(cells, "small-segmenter", output=path, engine=dense_engine, progress=False)
    assert trained.validation_iou > 0.85
    trained.report(path.with_suffix(".html"))
    return sfumato.Predictor(path)


def test_channels_are_matched_by_name_or_else_by_place(predictor):
    (image,), (mask,) = examples(stained, 1, seed=1)
    (found,) = predictor.segment([image])
    assert iou(found, mask) > 0.85
    shuffled = with_channels(image[..., [1, 1, 0]], ["GFP", "RFP", "DAPI"])
    np.testing.assert_array_equal(predictor.segment([shuffled])[0], found)
    for other in with_channels(image, ["DAPI", "RFP"]), image[..., 0]:
        with pytest.raises(sfumato.InputError, match="takes the channels DAPI, GFP"):
            predictor.segment([other])
    with pytest.raises(sfumato.InputError, match="own units"):
        predictor.segment([sfumato.to_uint8(image)])


def test_the_file_takes_the_stored_numbers_and_has_version_2(predictor):
    (image,), _ = examples(stained, 1, seed=1)
    session = onnxruntime.InferenceSession(predictor.path)
    (shares,) = session.run(None, {INPUT: image[np.newaxis].astype(np.float32)})[0]
    np.testing.assert_allclose(shares, next(predictor.outputs([image])), atol=1e-5)
    assert session.get_modelmeta().custom_metadata_map["sfumato_format"] == "2"


def test_the_commands_take_it(predictor, cells, cli, tmp_path):
    command = [
        "predict",
        predictor.path,
        cells / "images",
        "-o",
        tmp_path / "out",
        "--overlays",
        tmp_path / "drawn",
    ]
    assert not cli(*command).exit_code
    assert (
        iou(*(sfumato.read_image(path / "3.png") > 0 for path in (tmp_path / "out", cells / "masks"))) > 0.85
    )
    assert sfumato.evaluate(predictor.path, cells).values["iou"] > 0.85


@pytest.mark.parametrize("picture", [scanned, surveyed])
def test_floats_in_their_own_units(picture, dense_engine, tmp_path):
    data = sfumato.Dataset.of(*examples(picture))
    trained = sfumato.train(data, "small-segmenter", engine=dense_engine, shrink=2, progress=False)
    (image,), (mask,) = examples(picture, 1, seed=1)
    # Without its air, a part would look quite different if it were scaled by its own values.
    image, mask = image[6:], mask[6:]
    (found,), (shares,) = sfumato.Predictor(trained.export(tmp_path / "m.onnx")).predict([image])
    assert iou(found, mask) > 0.85
    np.testing.assert_allclose(shares, trained.outputs([image])[0], atol=1e-3)


def test_an_image_with_other_channels_is_named(dense_engine):
    images, masks = examples(surveyed)
    images[3] = images[3][..., :5]
    with pytest.raises(sfumato.InputError, match="image 3: the model takes the channels 0, 1, 2, 3, 4, 5"):
        sfumato.train(sfumato.Dataset.of(images, masks), "small-segmenter", engine=dense_engine)


def test_a_model_remembers_its_one_channel(cells, dense_engine, tmp_path):
    options = {"output": tmp_path / "m.onnx", "engine": dense_engine, "progress": False}
    sfumato.train(cells, "small-segmenter", channel=1, **options)
    (found,) = sfumato.Predictor(tmp_path / "m.onnx").segment([cells / "images/3.tif"])
    assert iou(found, sfumato.read_image(cells / "masks/3.png") > 0) > 0.85


@pytest.mark.parametrize("channels", [1, 2, 7])
def test_the_compact_unet_takes_any_channels(channels):
    network = sfumato.default_engine().create("model", "compact-unet").build((None, None, channels), 2)
    assert network(np.zeros((1, 32, 32, channels), np.float32)).shape == (1, 32, 32, 2)
