"""Row steps that take several images at once."""

import numpy as np

import sfumato

SIZES = []


class Level(sfumato.RowStep):
    def row(self, image):
        return self.row_batch([image], 1)[0]

    def row_batch(self, images, threads):
        SIZES.append(len(images))
        return [{"inverse": 1 / int(image[0, 0])} for image in images]


def test_batches_give_each_image_its_own_row_and_its_own_failure(tmp_path):
    levels = [number + 1 for number in range(120)]
    levels[100] = 0
    for number, level in enumerate(levels):
        sfumato.write_image(tmp_path / f"{number:03}.png", np.full((2, 2), level, np.uint8))
    graph = sfumato.Graph()
    graph.add("levels", Level, graph.add("images", "read-images", path=str(tmp_path)))
    run = graph.run(cache=False, report=False, threads=2)
    assert run.table("levels")["inverse"] == [1 / level for level in levels if level]
    assert [failure.input for failure in run.failures] == [str(tmp_path / "100.png")]
    assert max(SIZES) > 8
