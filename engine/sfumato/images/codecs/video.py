"""Reading video through PyAV. Frames are pages, in the order in which they are shown."""

import os
import threading
from collections import deque
from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache
from typing import Any, BinaryIO

import numpy as np

from sfumato.errors import InputError
from sfumato.extras import require
from sfumato.images.appearance import upright
from sfumato.images.arrays import Image, ValueRange, as_ranged, from_samples
from sfumato.images.codecs.parts import Columns
from sfumato.images.formats import version_of
from sfumato.images.limits import check_size
from sfumato.threads import available_cores

# Named outright: left to guess, FFmpeg would also follow playlists to other files and hosts.
_DEMUXERS = {"MP4": "mov", "Matroska": "matroska", "AVI": "avi", "MPEG-TS": "mpegts"}
# The signs of a display matrix's four corner entries, and the EXIF orientation that does the same.
_ORIENTATIONS = {
    (-1, 0, 0, 1): 2,
    (-1, 0, 0, -1): 3,
    (1, 0, 0, -1): 4,
    (0, 1, 1, 0): 5,
    (0, 1, -1, 0): 6,
    (0, -1, -1, 0): 7,
    (0, -1, 1, 0): 8,
}
_SECONDS_OF_SLACK = 0.25


class VideoReader:
    def __init__(self, file: BinaryIO, format_name: str) -> None:
        self.clip = _clip_at(os.path.abspath(file.name), _DEMUXERS[format_name], version_of(file))  # noqa: PTH100

    def page_count(self) -> int:
        return len(self.clip.stamps)

    def page_columns(self) -> list[Columns]:
        return [(("time", float(self.clip.time(page))),) for page in range(self.page_count())]

    def bits(self, page: int) -> int:
        return self.clip.bits

    def read(self, page: int, value_range: ValueRange | None, max_pixels: int) -> Image:
        clip = self.clip
        check_size(clip.width, clip.height, max_pixels)
        samples = _converter.samples(_playback_near(clip, page).frame(page), clip.layout)
        image = from_samples(upright(samples, clip.orientation), value_range)
        return as_ranged(image) if clip.bits < 16 else image  # FFmpeg has spread 10 or 12 bits over 16.


class Clip:
    """What one pass over a video's packets says of it. Only its first frame is decoded."""

    def __init__(self, location: str, demuxer: str) -> None:
        self._location, self._demuxer = location, demuxer
        container, stream = self.open()
        with container:
            self.time_base = Fraction(stream.time_base)
            self.rate = Fraction(stream.guessed_rate or stream.average_rate or 25)
            self.width, self.height = stream.codec_context.width, stream.codec_context.height
            self.pixel_shape = Fraction(stream.sample_aspect_ratio or 1)
            self._list_frames(container, stream)
        container, stream = self.open()
        with container:
            self._look_at(next(container.decode(stream)))

    def open(self) -> tuple[Any, Any]:
        av = require("av", "video", "Reading video")
        try:
            container = av.open(self._location, format=self._demuxer)
        except av.FFmpegError as error:
            raise InputError(f"truncated or damaged ({error.strerror})") from error
        if (stream := container.streams.best("video")) is None:
            raise InputError("it holds no video")
        stream.codec_context.options = {"err_detect": "explode"}  # Damage is not to be painted over.
        return container, stream

    def _list_frames(self, container: Any, stream: Any) -> None:
        shown: list[int | None] = []
        decoded, keys, end = [], [], 0.0
        for packet in container.demux():
            if not packet.size:
                continue
            stamp = packet.dts if packet.pts is None else packet.pts
            end = max(end, ((stamp or 0) + (packet.duration or 0)) * float(packet.time_base))
            if packet.stream_index != stream.index:
                continue
            if packet.is_corrupt:
                raise InputError(f"truncated or damaged after {len(shown):,} frames")
            if packet.is_keyframe:
                keys.append(stamp)
            if keys and not packet.is_discard:
                shown.append(packet.pts)
                decoded.append(stamp if packet.dts is None else packet.dts)
        is_avi = self._demuxer == "avi"
        stated = stream.frames * self.time_base if is_avi else (container.duration or 0) / 1e6
        if not shown or end < stated - _SECONDS_OF_SLACK:
            raise InputError(
                f"truncated: it holds {end:.2f} of the {float(stated):.2f} seconds that it states"
            )
        # AVI does not say when frames that come out of order are shown, so those can only be counted.
        self.stamped = None not in shown and len(set(shown)) == len(shown)
        self.stamped &= not (is_avi and stream.codec_context.has_b_frames)
        stamps = np.sort(np.array(shown if self.stamped else decoded, np.int64))
        # A clip that was cut from a stream may open with frames that build on what was cut off.
        self.stamps = stamps[stamps >= keys[0]] if self.stamped else stamps
        self.keys = np.sort(np.array(keys if self.stamped else keys[:1], np.int64))

    def _look_at(self, frame: Any) -> None:
        self.bits: int = max(component.bits for component in frame.format.components)
        is_grey = frame.format.name.startswith("gray")
        shallow, deep = ("gray", "gray16le") if is_grey else ("rgb24", "rgb48le")
        self.layout = shallow if self.bits <= 8 else deep
        self.orientation = 1
        if (matrix := frame.side_data.get("DISPLAYMATRIX")) is not None:
            corners = np.frombuffer(bytes(matrix), np.int32)[[0, 1, 3, 4]]
            self.orientation = _ORIENTATIONS.get(tuple(np.sign(corners).tolist()), 1)
        if self.orientation >= 5:
            self.pixel_shape = 1 / self.pixel_shape

    def time(self, page: int) -> Fraction:
        """Seconds since the first frame. A steady rate is exact, whatever the container's clock rounds."""
        stamped = int(self.stamps[page] - self.stamps[0]) * self.time_base
        on_the_beat = round(stamped * self.rate) / self.rate
        return on_the_beat if abs(stamped - on_the_beat) < self.time_base else stamped

    def key_before(self, page: int) -> int:
        """The stamp of the key frame from which this one can be decoded."""
        return int(self.keys[max(0, np.searchsorted(self.keys, self.stamps[page], "right") - 1)])


@lru_cache(64)
def _clip_at(location: str, demuxer: str, version: tuple[int, ...]) -> Clip:
    return Clip(location, demuxer)


class _Playback:
    """A decoder on its way through a clip. Threads that want neighbouring frames share it."""

    def __init__(self, clip: Clip, page: int) -> None:
        self.clip = clip
        self._lock = threading.Lock()
        self._frames: Iterator[tuple[int, Any]] | None = None
        self._next = int(np.searchsorted(clip.stamps, clip.key_before(page)))
        self._passed: dict[int, Any] = {}
        self._most_passed = 2 * available_cores() + 2

    def is_near(self, page: int) -> bool:
        """Whether going on is no slower than starting from a key frame."""
        if page < self._next:
            return page in self._passed
        soon = page - self._next < self._most_passed
        return soon or self.clip.key_before(page) <= self.clip.stamps[self._next]

    def frame(self, page: int) -> Any:
        with self._lock:
            if page not in self._passed:
                self._decode_until(page)
            if page not in self._passed:
                raise InputError("truncated or damaged: the frame cannot be decoded")
            return self._passed.pop(page)

    def _decode_until(self, page: int) -> None:
        frames, self._frames = self._frames, None  # One that raises is of no further use.
        if frames is None or page < self._next:
            frames = _decoded(self.clip, page)
        for number, frame in frames:
            self._next, self._passed[number] = number + 1, frame
            if len(self._passed) > self._most_passed:
                del self._passed[next(iter(self._passed))]
            if number >= page:
                break
        if self._next < len(self.clip.stamps):
            self._frames = frames


def _decoded(clip: Clip, page: int) -> Iterator[tuple[int, Any]]:
    """Numbered frames, from some frame at or before ``page`` to the end."""
    container, stream = clip.open()
    with container:
        stream.codec_context.thread_type = "AUTO"
        if (key := clip.key_before(page)) > clip.keys[0]:
            # Some containers seek by the time of decoding, and may land one key frame late.
            container.seek(int(clip.keys[np.searchsorted(clip.keys, key) - 1]), stream=stream)
        for count, frame in enumerate(container.decode(stream)):
            number = int(np.searchsorted(clip.stamps, frame.pts)) if clip.stamped else count
            is_listed = number < len(clip.stamps) and (not clip.stamped or clip.stamps[number] == frame.pts)
            if is_listed and not frame.is_corrupt:
                yield number, frame


_playbacks: deque[_Playback] = deque(maxlen=available_cores() + 2)
_CHOOSING = threading.Lock()


def _playback_near(clip: Clip, page: int) -> _Playback:
    with _CHOOSING:
        playback = next((one for one in _playbacks if one.clip is clip and one.is_near(page)), None)
        if playback is None:
            playback = _Playback(clip, page)
        else:
            _playbacks.remove(playback)
        _playbacks.appendleft(playback)
        return playback


class _Converter(threading.local):
    """Setting up FFmpeg's conversion of colours costs more than one frame, so each thread keeps its own."""

    reformatter: Any = None

    def samples(self, frame: Any, layout: str) -> Image:
        from av.video.reformatter import VideoReformatter

        self.reformatter = self.reformatter or VideoReformatter()
        converted = self.reformatter.reformat(frame, format=layout, threads=1)
        # An unconverted frame is still the decoder's, which builds the next ones on it.
        return np.array(converted.to_ndarray(), copy=converted is frame or None)


_converter = _Converter()
