"""Video in and out. Clips are made with PyAV alone, and each frame's brightness is its number."""

import json
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
import tifffile
from click.testing import CliRunner

import sfumato
from sfumato.cli import main

NTSC = Fraction(30000, 1001)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def numbered(count, shape=(48, 64, 3)):
    return [np.full(shape, 10 + 8 * number, np.uint8) for number in range(count)]


def number_of(frame):
    return round((frame.mean() - 10) / 8)


def record(name, frames, codec="libx264", rate=NTSC, stamps=None, turn=None, **options):
    Path(name).parent.mkdir(exist_ok=True)
    with av.open(name, "w", options=options) as container:
        stream = container.add_stream(codec, rate=rate, options={"g": "6"})
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        stream.codec_context.pix_fmt = {"mjpeg": "yuvj420p", "ffv1": "bgr0"}.get(codec, "yuv420p")
        stream.codec_context.bit_rate = 2_000_000
        if stamps:
            stream.codec_context.time_base = Fraction(1, 1000)
        if turn:
            stream.set_display_rotation(*turn)
        for number, image in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(image)
            if stamps:
                frame.pts, frame.time_base = stamps[number], Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def played(name):
    with av.open(name) as container:
        frames = [(frame.time, frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)]
        return container.streams.video[0].average_rate, *zip(*frames, strict=True)


def command(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def copied(source, target, **parameters):
    graph = sfumato.Graph()
    graph.add(
        "save", "write-images", graph.add("frames", "read-images", path=source), path=target, **parameters
    )
    return graph.run()


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.mp4", "libx264"),
        ("a.MOV", "mpeg4"),
        ("a.mkv", "libx264"),
        ("a.webm", "libvpx-vp9"),
        ("a.avi", "mjpeg"),
        ("a.avi", "libx264"),
        ("a.ts", "libx264"),
        ("a.m2ts", "libx264"),
    ],
)
def test_any_frame_is_found_in_any_order_from_any_thread(name, codec):
    record(name, numbered(30), codec)
    assert len(sfumato.Images.find(name)) == 30
    pages = [*range(30), *np.random.default_rng(0).integers(0, 30, 40).tolist(), *range(29, 10, -1)]
    with ThreadPoolExecutor(3) as pool:
        frames = pool.map(lambda page: sfumato.read_image(name, page=page), pages)
    assert list(map(number_of, frames)) == pages


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_frames_are_turned_as_opencv_turns_them(degrees):
    frame = np.zeros((48, 64, 3), np.uint8)
    frame[:16, :32] = 200, 40, 90
    record("phone.mp4", [frame] * 2, turn=(degrees,))
    theirs = cv2.VideoCapture("phone.mp4").read()[1][..., ::-1]
    assert theirs.shape[:2] == ((48, 64) if degrees == 180 else (64, 48))
    np.testing.assert_allclose(sfumato.read_image("phone.mp4", page=1), theirs, atol=4)


def test_a_mirrored_clip_is_mirrored():
    frame = np.zeros((48, 64, 3), np.uint8)
    frame[:16, :32] = 200
    record("selfie.mp4", [frame], turn=(0, True))
    np.testing.assert_allclose(sfumato.read_image("selfie.mp4"), frame[:, ::-1], atol=8)


@pytest.mark.parametrize("source", ["a.mp4", "a.mkv"])
@pytest.mark.parametrize("target", ["b.mp4", "b.mov", "b.webm", "b.mkv"])
def test_a_copy_keeps_the_frames_and_their_rate(source, target):
    record(source, numbered(30))
    assert copied(source, target).ok
    rate, times, frames = played(target)
    assert list(map(number_of, frames)) == list(range(30))
    assert rate == pytest.approx(NTSC, rel=1e-6)
    np.testing.assert_allclose(times, np.arange(30) / float(NTSC), atol=0.001)


def test_uneven_times_are_kept_unless_a_rate_is_given():
    record("a.mp4", numbered(5), stamps=[0, 40, 50, 300, 333])
    copied("a.mp4", "b.mp4")
    np.testing.assert_allclose(played("b.mp4")[1], [0, 0.04, 0.05, 0.3, 0.333], atol=1e-6)
    copied("a.mp4", "c.mp4", frame_rate=2)
    assert played("c.mp4")[1] == (0, 0.5, 1, 1.5, 2)


@pytest.mark.parametrize("shape", [(48, 64), (47, 63)])
def test_colours_and_odd_sizes_survive(shape):
    colours = np.uint8([[200, 30, 40], [20, 180, 60], [30, 40, 220], [0, 0, 0], [255, 255, 255]])
    tifffile.imwrite("a.tif", np.broadcast_to(colours[:, None, None], (5, *shape, 3)), photometric="rgb")
    copied("a.tif", "b.mp4")
    capture = cv2.VideoCapture("b.mp4")
    assert capture.get(cv2.CAP_PROP_FPS) == 25
    for page, colour in enumerate(colours):
        expected = np.broadcast_to(colour, (*shape, 3))
        np.testing.assert_allclose(sfumato.read_image("b.mp4", page=page), expected, atol=4)
        np.testing.assert_allclose(capture.read()[1][..., ::-1], expected, atol=4)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("shape", [(3, 21, 17), (3, 21, 17, 3)])
def test_mkv_loses_nothing(dtype, shape):
    pages = np.random.default_rng(0).integers(0, min(4096, np.iinfo(dtype).max), shape, dtype)
    tifffile.imwrite("a.tif", pages, photometric="rgb" if len(shape) == 4 else "minisblack")
    assert copied("a.tif", "b.mkv").ok
    assert np.array_equal([image for _, image in sfumato.Images.find("b.mkv")], pages)


def test_edges_of_a_clip_are_the_edges_of_its_frames():
    frames = list(np.random.default_rng(1).integers(0, 256, (6, 24, 32, 3), np.uint8))
    record("clip.mkv", frames, "ffv1")
    result = command("edges", "clip.mkv", "-o", "edges.mkv", "--json")
    assert [item["output"] for item in json.loads(result.stdout)["written"]] == ["edges.mkv"]
    for frame, written in zip(frames, played("edges.mkv")[2], strict=True):
        np.testing.assert_allclose(written[..., 0], 255 * sfumato.detect(frame), atol=1)
    assert command("edges", "clip.mkv", "-o", "clip.mkv").exit_code == 2


def test_a_folder_gives_its_videos_only_if_it_holds_no_stills():
    record("clips/a.mp4", numbered(3))
    record("clips/b.mp4", numbered(2))
    assert copied("clips", "out", format="mp4").ok
    assert [len(played(f"out/{name}.mp4")[2]) for name in "ab"] == [3, 2]
    sfumato.write_image("clips/photo.png", numbered(1)[0])
    assert [file.relative for file in sfumato.Images.find("clips").files] == ["photo.png"]
    assert len(sfumato.Images.find("clips/*.mp4")) == 5


@pytest.mark.parametrize(
    ("name", "options"), [("a.mp4", {}), ("a.mp4", {"movflags": "faststart"}), ("a.mkv", {}), ("a.avi", {})]
)
def test_half_a_clip_is_refused(name, options):
    record(
        name, list(np.random.default_rng(2).integers(0, 256, (50, 48, 64, 3), np.uint8)), "mpeg4", **options
    )
    Path(name).write_bytes(Path(name).read_bytes()[: Path(name).stat().st_size // 2])
    result = command("edges", name, "-o", "out.mp4")
    assert (result.exit_code, "truncated" in result.stderr, Path("out.mp4").exists()) == (1, True, False)


def test_frames_of_two_sizes_are_refused():
    with tifffile.TiffWriter("a.tif") as file:
        file.write(np.zeros((8, 8), np.uint8), metadata=None)
        file.write(np.zeros((8, 10), np.uint8), metadata=None)
    (failure,) = copied("a.tif", "b.mp4").failures
    assert failure.cause.endswith("frame 1 is 10x8 grey uint8, but the first is 8x8 grey uint8")


@pytest.mark.parametrize("target", ["b.mp4", "b.webm"])
def test_grey_keeps_its_levels_for_other_players(target):
    levels = np.uint8([0, 20, 128, 240, 255])
    tifffile.imwrite("a.tif", np.broadcast_to(levels[:, None, None], (5, 48, 64)), photometric="minisblack")
    copied("a.tif", target)
    capture = cv2.VideoCapture(target)
    np.testing.assert_allclose([capture.read()[1].mean() for _ in levels], levels, atol=2)


def test_rows_have_their_frames_times():
    record("a.mp4", numbered(4), stamps=[0, 40, 50, 300])
    graph = sfumato.Graph()
    levels = graph.add("levels", "metrics", graph.add("frames", "read-images", path="a.mp4"))
    table = graph.run().table(levels)
    assert (table["page"], table["time"]) == ([0, 1, 2, 3], [0, 0.04, 0.05, 0.3])
