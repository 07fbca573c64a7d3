import logging
import os
import sys
import time
from functools import partial
from itertools import pairwise
from pathlib import Path
from threading import Thread

import numpy as np
import pytest
import tifffile

import sfumato
from studies import Fit, Fragile, Shift, note

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs signals")

WHOLE = {f"{level}.raw": bytes([level + 1]) * 54 for level in range(8)}


@pytest.fixture(scope="module")
def cluster():
    import dask

    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 1}),
        distributed.LocalCluster(
            host="127.0.0.1",
            n_workers=2,
            threads_per_worker=1,
            dashboard_address=None,
            silence_logs=logging.CRITICAL,
        ) as started,
    ):
        yield started


@pytest.fixture
def address(cluster, shop):
    class Log(distributed.WorkerPlugin):
        path = os.environ["STUDY_LOG"]

        def setup(self, worker):
            os.environ["STUDY_LOG"] = self.path

    with distributed.Client(cluster, set_as_default=False) as client:
        client.register_plugin(Log(), name="log")
        client.wait_for_workers(2)
    return cluster.scheduler_address


@pytest.fixture
def graph(shop):
    graph = shop.graph()
    graph.add("save", Fragile, graph.add("shift", Shift, "images"), path="out")
    return graph


def test_channels_and_pixel_size_reach_a_workers_files(shop, address):
    planes = np.random.default_rng(0).normal(100, 50, (2, 3, 8, 8)).astype(np.float32)
    Path("wells").mkdir()
    for name, stack in zip(("DAPI", "GFP"), planes, strict=True):
        metadata = {"axes": "ZYX", "unit": "um"}
        tifffile.imwrite(f"wells/a_{name}.tif", stack, imagej=True, resolution=(4, 4), metadata=metadata)
    graph = sfumato.Graph()
    images = graph.add("images", "read-images", path="wells", join="*_{channel}.tif", project="max")
    halved = graph.add("halved", "resize", images, scale=0.5, method="nearest")
    graph.add("save", "write-images", halved, path="out", stack=True)
    assert graph.run(scheduler=address).failures == []
    image = sfumato.read_image("out/a.tif")
    np.testing.assert_array_equal(image, np.moveaxis(planes.max(axis=1), 0, 2)[1::2, 1::2])
    assert sfumato.images.channel_names(image) == ("DAPI", "GFP")
    assert sfumato.images.pixel_size_of(image) == (0.5, 0.5, "µm")


def test_a_study_gives_the_local_results(shop, address):
    graph = shop.graph(sweep={"seed": [0, 1, 2]})
    graph.add("fit", Fit, graph.add("smooth", "blur", "images"), seed="${seed}", seconds=0.1)
    graph.add("scores", "metrics", graph.add("binary", "threshold", "images", level="${fit.level}"))
    graph.add("means", "summarise", "scores", by="seed", path="means.csv")
    Path("photos/cut.png").write_bytes(Path("photos/1.png").read_bytes()[:-25])
    remote, local = graph.run(scheduler=address), graph.run(cache=False)
    assert (remote.table("means"), remote.failures) == (local.table("means"), local.failures)
    assert len(remote.failures) == 1
    spans = sorted(tuple(remote.result("fit", seed=k).tables["timing"].rows[0].values()) for k in range(3))
    assert all(first[1] <= second[0] for first, second in pairwise(spans))
    shop.log()
    graph.run()
    assert shop.log() == []


def test_rules_on_several_images_give_the_local_results(shop, address):
    graph = shop.graph()
    feeds = graph.add("better", "enhance-contrast", "images"), graph.add("edges", "sobel", "images")
    graph.add("scores", "metrics", graph.add("both", "fuzzy-sobel-rules", *feeds))
    remote, local = graph.run(scheduler=address), graph.run(cache=False)
    assert remote.ok
    assert remote.table("scores") == local.table("scores")


def test_a_worker_is_killed_half_way_through_a_file(shop, address, graph):
    Path("kill").touch()
    run = graph.run(scheduler=address)
    assert (run.ok, Path("kill").exists()) == (True, False)
    assert shop.contents("out") == WHOLE
    writers = {line for line in shop.log() if line.startswith("write")}
    assert len(writers) >= 2
    assert f"write {os.getpid()}" not in writers


def test_an_image_that_kills_every_worker_costs_only_itself(shop, address):
    graph = sfumato.Graph()
    graph.add("save", Fragile, graph.add("images", "read-images", path="photos/[45].png"), path="out")
    Path("poison").touch()
    run = graph.run(scheduler=address)
    assert [(Path(f.input).name, "died" in f.cause) for f in run.failures] == [("5.png", True)]
    # The last worker may not have been reaped yet, so its temporary file can be left for the next run.
    assert [name for name in shop.contents("out") if not name.startswith(".")] == ["4.raw"]
    Path("poison").unlink()
    assert graph.run().ok
    assert sorted(shop.contents("out")) == ["4.raw", "5.raw"]


def test_a_plugin_that_workers_lack_is_named_before_any_work(shop, address):
    class Local(sfumato.RowStep):
        def row(self, image):
            return {}

    graph = shop.graph()
    graph.add("rows", Local, "images")
    with pytest.raises(sfumato.SfumatoError, match="install its package on every worker"):
        graph.run(scheduler=address)


@pytest.mark.parametrize("work", ["images", "steps", "trials"])
def test_a_lost_scheduler_is_one_line(shop, work, request):
    import dask

    # Or else the worker waits half a minute for its scheduler before it closes.
    impatient = dask.config.set({"distributed.comm.timeouts.connect": "1s"})
    request.addfinalizer(lambda: impatient.__exit__(None, None, None))
    graph = shop.graph()
    if work == "images":
        graph.add("save", "write-images", graph.add("shift", Shift, "images", seconds=0.3), path="out")
    else:
        graph.add("fit", Fit, "images", seconds=0.5)
    options = {"host": "127.0.0.1", "n_workers": 1, "threads_per_worker": 1, "processes": False}
    with distributed.LocalCluster(
        **options, protocol="tcp", dashboard_address=None, silence_logs=logging.CRITICAL
    ) as doomed:

        def objective(x):
            note("trial")
            time.sleep(0.3)
            return x[0]

        def stop_once_work_has_begun():
            while not Path("log").exists():
                time.sleep(0.01)
            doomed.sync(doomed.scheduler.close)

        Thread(target=stop_once_work_has_begun, daemon=True).start()
        address = doomed.scheduler_address
        start = partial(graph.run, scheduler=address)
        if work == "trials":
            start = partial(sfumato.minimize, objective, [(0, 1)], budget=20, workers=address, log="trials")
        with pytest.raises(sfumato.SfumatoError, match="the Dask scheduler was lost"):
            start()
    if work == "trials":
        assert all(trial.value is not None for trial in sfumato.read_search_log("trials").trials)


def test_workers_see_the_levels_of_the_whole_image(shop, address):
    ramp = (np.add.outer(np.arange(60) ** 2, np.arange(40) % 9 * 20) + 1000).astype(np.uint16)
    sfumato.write_image("deep.tif", ramp)
    graph = sfumato.Graph()
    edges = graph.add("edges", "sobel", graph.add("images", "read-images", path="deep.tif"))
    graph.add("save", "write-images", edges, path="edges.png")
    assert graph.run(scheduler=address, tile_pixels=500).failures == []
    np.testing.assert_array_equal(
        sfumato.read_image("edges.png"), sfumato.detect(ramp, "sobel", dtype="uint8")
    )
