import pytest

import sfumato
from sfumato.demo.tour import take_tour


def test_it_keeps_a_file_of_the_users(tmp_path):
    (tmp_path / "edges.png").write_text("mine")
    with pytest.raises(sfumato.UsageError, match="--overwrite"):
        take_tour(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_short_tour_learns_and_leaves_its_pictures(tmp_path):
    tour = take_tour(tmp_path, per_class=40, epochs=6)
    assert tour.accuracy > 0.4  # chance is a quarter
    assert (tour.coins, "coin is large" in tour.objects.read_text("utf-8")) == (24, True)
    assert sfumato.Predictor(tour.model).labels == ["circle", "square", "star", "triangle"]
    assert sfumato.read_image(tour.edges).shape == (1142, 1578, 3)
    assert sfumato.read_image(tour.predictions).std() > 20
