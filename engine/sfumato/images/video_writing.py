"""Writing video through PyAV, one frame at a time."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from itertools import chain
from math import lcm
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from sfumato.errors import InputError
from sfumato.extras import require
from sfumato.images.arrays import Image, is_labels
from sfumato.images.channels import check_grey_or_colour
from sfumato.images.codecs.video import VideoReader
from sfumato.images.facts import facts_of
from sfumato.images.finding import ImageFile
from sfumato.images.reading import opened

_H264 = "libx264", {"crf": "18", "preset": "veryfast"}
_VP9 = "libvpx-vp9", {"crf": "20", "b": "0", "deadline": "realtime", "cpu-used": "6", "row-mt": "1"}
_ENCODINGS = {
    ".mp4": ("mp4", *_H264),
    ".m4v": ("mp4", *_H264),
    ".mov": ("mov", *_H264),
    ".webm": ("webm", *_VP9),
    ".mkv": ("matroska", "ffv1", {"level": "3"}),
}
# For each type and number of dimensions: FFmpeg's name for the array, and for what FFV1 stores of it.
_LAYOUTS = {
    ("uint8", 2): ("gray", "gray"),
    ("uint8", 3): ("rgb24", "bgr0"),
    ("uint16", 2): ("gray16le", "gray16le"),
    ("uint16", 3): ("rgb48le", "gbrp16le"),
}
_BT709, _LIMITED_RANGE, _FULL_RANGE = 1, 1, 2
_USUAL_RATE = 25


def encode_video(
    file: BinaryIO,
    suffix: str,
    pages: Sequence[ImageFile],
    frames: Iterable[Image],
    frame_rate: float | None = None,
) -> None:
    """Write ``frames``, the images of these pages of one file, without holding them.

    They keep the times of a video; ``frame_rate`` replaces those. ".mkv" is lossless, and holds uint16 too.

    >>> pages = sfumato.Images.find("photo.jpg").files * 3
    >>> with open("still.mp4", "wb") as file:
    ...     encode_video(file, ".mp4", pages, (page.read() for page in pages))
    >>> len(sfumato.Images.find("still.mp4"))
    3
    """
    av = require("av", "video", "Writing video")
    muxer, codec, options = _ENCODINGS[suffix.lower()]
    rate, times, pixel_shape = _timing(pages, frame_rate)
    tick = Fraction(1, lcm(rate.numerator, *{time.denominator for time in times}))
    rest = iter(frames)
    first = next(rest)
    check_grey_or_colour(first, "A video")
    if is_labels(first):
        raise InputError("a video cannot hold the numbers of a label image; overlay shows them in colours")
    if facts_of(first).signed or first.dtype == np.float32:
        raise InputError("a video holds neither signed numbers nor floats; set dtype to uint8")
    layout, lossless = _LAYOUTS[first.dtype.name, first.ndim]
    with av.open(file, "w", format=muxer) as container:
        stream = container.add_stream(codec, rate=rate, options=options)
        encoder = stream.codec_context
        encoder.height, encoder.width = first.shape[:2]
        encoder.time_base, encoder.thread_type = tick, "AUTO"
        encoder.sample_aspect_ratio = pixel_shape
        conversion = {"format": lossless} if codec == "ffv1" else _as_television(encoder, first.ndim == 2)
        encoder.pix_fmt = conversion["format"]
        reformatter = av.video.reformatter.VideoReformatter()
        for number, (time, image) in enumerate(zip(times, chain([first], rest), strict=True)):
            if (image.shape, image.dtype) != (first.shape, first.dtype):
                raise InputError(f"frame {number} is {_kind_of(image)}, but the first is {_kind_of(first)}")
            frame = av.VideoFrame.from_ndarray(np.asarray(image), format=layout)
            frame = reformatter.reformat(frame, threads=1, **conversion)
            frame.pts, frame.time_base = int(time / tick), tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def _timing(
    pages: Sequence[ImageFile], frame_rate: float | None
) -> tuple[Fraction, list[Fraction], Fraction]:
    """The rate, the time of each frame, and a pixel's width over its height."""
    clip = None
    if type(pages[0]) is ImageFile:
        with opened(Path(pages[0].location)) as reader:
            clip = reader.clip if isinstance(reader, VideoReader) else None
    if clip and frame_rate is None:
        times = [clip.time(page.page or 0) for page in pages]
        return clip.rate, [time - times[0] for time in times], clip.pixel_shape
    rate = Fraction(frame_rate or _USUAL_RATE).limit_denominator(1001)
    return rate, [number / rate for number in range(len(pages))], clip.pixel_shape if clip else Fraction(1)


def _as_television(encoder: Any, is_grey: bool) -> dict[str, Any]:
    """Tag the stream with the colours that players expect, and return the conversion to them."""
    # Grey goes in as it is, which keeps all its levels and spares a conversion.
    encoder.colorspace, encoder.color_range = _BT709, _FULL_RANGE if is_grey else _LIMITED_RANGE
    even = encoder.width % 2 == encoder.height % 2 == 0  # Halved colour would need another row or column.
    conversion = {"format": "yuv420p" if even else "yuv444p", "dst_color_range": encoder.color_range}
    return conversion if is_grey else conversion | {"dst_colorspace": "ITU709"}


def _kind_of(image: Image) -> str:
    return f"{image.shape[1]}x{image.shape[0]} {'colour' if image.ndim == 3 else 'grey'} {image.dtype}"
