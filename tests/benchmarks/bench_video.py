"""A 1080p clip from decoding to encoding: ``sfumato edges`` beside the codecs alone and an OpenCV loop."""

import subprocess
import sys
import tempfile
from pathlib import Path

import av
import cv2
import numpy as np

import sfumato
from benchmarks.bench_graphs import COMMAND
from benchmarks.measuring import print_table, side_by_side
from benchmarks.photographs import mosaics
from sfumato.cli import main
from sfumato.images.video_writing import _ENCODINGS

WIDTH, HEIGHT, FRAMES = 1920, 1080, 90


def record(path, count):
    """A pan across photographs."""
    (scene,) = mosaics(WIDTH + 360, HEIGHT, 1, "RGB")
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", rate=30, options={"preset": "veryfast"})
        stream.codec_context.width, stream.codec_context.height = WIDTH, HEIGHT
        for number in range(count):
            left = 4 * abs(number % 180 - 90)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(scene[:, left : left + WIDTH].copy())))
        container.mux(stream.encode())


def codecs_alone(clip, target, maps):
    """Decodes to arrays, and encodes edge maps that were made beforehand."""
    muxer, codec, options = _ENCODINGS[target.suffix]
    with av.open(clip) as source, av.open(target, "w", format=muxer) as container:
        source.streams.video[0].codec_context.thread_type = "AUTO"
        stream = container.add_stream(codec, rate=30, options=options)
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.thread_type = WIDTH, HEIGHT, "AUTO"
        encoder.pix_fmt, encoder.color_range = "gray" if codec == "ffv1" else "yuv420p", 2
        for frame, edges in zip(source.decode(video=0), maps, strict=True):
            frame.to_ndarray(format="rgb24")
            ready = av.VideoFrame.from_ndarray(edges, format="gray")
            container.mux(stream.encode(ready.reformat(format=encoder.pix_fmt, dst_color_range=2)))
        container.mux(stream.encode())


def opencv_loop(clip, target):
    capture = cv2.VideoCapture(clip)
    writer = cv2.VideoWriter(target, cv2.VideoWriter.fourcc(*"FFV1"), 30, (WIDTH, HEIGHT), isColor=False)
    while (frame := capture.read()[1]) is not None:
        grey = cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)
        across, down = cv2.Sobel(grey, cv2.CV_32F, 1, 0), cv2.Sobel(grey, cv2.CV_32F, 0, 1)
        writer.write(cv2.convertScaleAbs(cv2.magnitude(across, down)))
    writer.release()


def speed(clip, target, maps):
    contenders = {
        "sfumato": lambda _: main(["edges", str(clip), "-o", str(target)], standalone_mode=False),
        "codecs": lambda _: codecs_alone(clip, target.with_stem("alone"), maps),
    }
    if target.suffix == ".mkv":  # OpenCV's wheel has no H.264 encoder.
        contenders["opencv"] = lambda _: opencv_loop(clip, target.with_stem("opencv"))
    seconds = side_by_side(contenders, [None], rounds=3)
    rates = [
        f"{FRAMES / seconds[name]:.0f}" if name in seconds else "" for name in ("sfumato", "codecs", "opencv")
    ]
    return [_ENCODINGS[target.suffix][1], *rates]


def run(folder):
    record(clip := folder / "clip.mp4", FRAMES)
    maps = [sfumato.detect(frame, dtype=np.uint8) for _, frame in sfumato.Images.find(clip)]
    rows = [speed(clip, folder / name, maps) for name in ("edges.mp4", "edges.mkv")]
    print_table(["Frames a second into", "`sfumato edges`", "The codecs alone", "An OpenCV loop"], rows)
    record(long := folder / "long.mp4", 10 * FRAMES)
    commands = (
        [sys.executable, "-c", COMMAND, "edges", path, "-o", folder / "peak.mp4"] for path in (clip, long)
    )
    peaks = [int(subprocess.check_output(command, text=True).split()[-1]) // 1024 for command in commands]
    print_table(["Frames", "Peak MB"], zip((FRAMES, 10 * FRAMES), peaks, strict=True))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        run(Path(temporary))
