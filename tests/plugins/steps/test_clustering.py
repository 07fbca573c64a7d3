import numpy as np
import pytest

import sfumato
from sfumato.images import channel_names, with_channels, with_missing_pixels

TRUTH = np.repeat([[2, 1, 3]], 20, axis=1).repeat(40, axis=0)


def picture(levels, noise=3, seed=0):
    clean = np.array(levels)[TRUTH - 1]
    return (clean + np.random.default_rng(seed).normal(0, noise, clean.shape)).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize(
    "image",
    [
        picture([30, 120, 210]),
        picture([30, 120, 210]) * np.float32(-1) + 1000 * TRUTH.astype(np.float32),
        picture([[90, 9, 9], [9, 150, 9], [9, 9, 240]]),
        with_channels(picture([[20] * 5, [90] * 5, [200] * 5]) * np.uint16(7)),
    ],
)
def test_labels_run_from_dark_to_bright_and_follow_the_memberships(image):
    assert (sfumato.apply(image, "fuzzy-c-means", clusters="auto") == TRUTH).all()
    shares = sfumato.apply(image, "fuzzy-c-means", gives="memberships")
    assert channel_names(shares) == ("cluster_1", "cluster_2", "cluster_3")
    assert (shares.argmax(axis=2) + 1 == TRUTH).all()
    np.testing.assert_allclose(shares.sum(axis=2), 1, atol=1e-6)


def test_the_spatial_form_withstands_noise():
    noisy = sfumato.apply(picture([50, 120, 190], noise=30), "salt-and-pepper", density=0.1)
    assert (sfumato.apply(noisy, "fuzzy-c-means") == TRUTH).mean() < 0.8
    assert (sfumato.apply(noisy, "fuzzy-c-means", spatial=2) == TRUTH).mean() > 0.98


def test_pixels_without_data_count_for_nothing():
    image = with_missing_pixels(picture([30, 120, 210]), TRUTH == 3)
    assert (sfumato.apply(image, "fuzzy-c-means", clusters=2) == TRUTH % 3).all()


def folder_graph(images):
    graph = sfumato.Graph()
    graph.add("images", "read-images", path=images)
    graph.add("fit", "fit-clusters", "images")
    graph.add("labels", "fuzzy-c-means", "images", centres="${fit.centres}")
    graph.add("save", "write-images", "labels", path=images.parent / "labels")
    return graph


def test_a_cluster_means_the_same_in_every_picture_of_a_folder(tmp_path):
    sfumato.write_image(tmp_path / "images/dark.png", picture([30, 30, 120]))
    sfumato.write_image(tmp_path / "images/light.png", picture([120, 210, 210]))
    table = folder_graph(tmp_path / "images").run().table("fit")
    np.testing.assert_allclose(table["grey"], [29.5, 119.5, 209.5], atol=0.3)
    np.testing.assert_allclose(table["share"], 1 / 3)
    assert (sfumato.read_image(tmp_path / "labels/dark.png") == np.array([1, 1, 2])[TRUTH - 1]).all()
    assert (sfumato.read_image(tmp_path / "labels/light.png") == np.array([2, 3, 3])[TRUTH - 1]).all()


def test_a_folder_on_two_scales_is_refused(tmp_path):
    sfumato.write_image(tmp_path / "images/a.png", picture([30, 120, 210]))
    sfumato.write_image(tmp_path / "images/b.png", picture([30, 120, 210]) * np.uint16(257))
    assert "on one scale" in folder_graph(tmp_path / "images").run().failures[0].cause
