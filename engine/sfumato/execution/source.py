"""The files that a reader found."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from sfumato.cache.digests import DIGEST_BYTES, identities, key_of
from sfumato.cache.index import Index
from sfumato.cache.store import Cache
from sfumato.datasets.seen import picture_digest
from sfumato.errors import InputError, SfumatoError, UsageError
from sfumato.execution.pictures import Picture, Reading
from sfumato.files import replacing
from sfumato.images.arrays import Image, as_image
from sfumato.images.facts import facts_of
from sfumato.images.finding import Failure, ImageFile
from sfumato.images.labels import label_and_split

_PREVIEWS = 4


class InMemory(ImageFile):
    """An image that a program gave as an array. It is known by its content, as a file is."""

    image: Image
    digest: bytes

    @classmethod
    def of(cls, name: str, array: Any) -> "InMemory":
        if Path(name).is_absolute() or ".." in Path(name).parts or not Path(name).name:
            raise UsageError(f"outputs are named after an image, so it cannot be called {name!r}")
        file = cls(f"<array {name}>", None, name)
        try:
            # Images are computed later, and by then the caller may have changed the array.
            file.image = image = as_image(array).copy()
        except InputError as error:
            raise InputError(f"image {name}: {error}") from None
        digest = hashlib.sha256(repr([image.shape, image.dtype.str, facts_of(image)]).encode())
        digest.update(image.data)
        file.digest = digest.digest()
        return file

    def read(self, *_settings: Any, **_named: Any) -> Image:
        return self.image.copy()


def _identity(file: ImageFile, known: Mapping[str, bytes]) -> bytes:
    """That of an image of several files is a digest of their digests, and then each one's stamp."""
    if not file.joined:
        return known[file.location]
    parts = [known[location] for location in file.locations]
    digest = hashlib.sha256(b"".join(part[:DIGEST_BYTES] for part in parts)).digest()[:DIGEST_BYTES]
    return digest + b"".join(part[DIGEST_BYTES:] for part in parts)


def naming(file: ImageFile) -> dict[str, Any]:
    columns = {
        "file": file.relative,
        "page": file.page,
        **dict(file.columns),
        "class": label_and_split(file)[0],
    }
    return {column: value for column, value in columns.items() if value is not None}


class Source:
    def __init__(
        self, files: Sequence[ImageFile], reading: Reading, failures: Sequence[Failure] = (), strays: int = 0
    ) -> None:
        self.files, self.reading, self.failures, self.strays = files, reading, failures, strays
        self.adopted = False
        self.previewed = range(0)
        self._salt = b""
        self._identities: list[bytes] | None = None
        self._by_content = False
        self._originals: list[str] | None = None

    def adopt(self, label: str, salt: bytes, index: Index | None, threads: int, previews: bool) -> None:
        """Make it part of a run. With an index its pictures are keyed by content, and without by place."""
        self.adopted, self.reading, self._salt = True, self.reading._replace(label=label), salt
        if previews and self.files:
            self.previewed = range(0, len(self.files), -(-len(self.files) // _PREVIEWS))
        if index:
            self._identify(index, threads)
            self._by_content = True

    def _identify(self, index: Index | None = None, threads: int = 1) -> list[bytes]:
        if self._identities is None:
            stored = (one for file in self.files if not isinstance(file, InMemory) for one in file.locations)
            locations = list(dict.fromkeys(stored))
            self._identities = identities(locations, index, threads)
            if len(locations) < len(self.files) or any(file.joined for file in self.files):
                known = dict(zip(locations, self._identities, strict=True))
                self._identities = [
                    file.digest if isinstance(file, InMemory) else _identity(file, known)
                    for file in self.files
                ]
        return self._identities

    def naming(self, index: int) -> dict[str, Any]:
        """The columns that begin an image's many rows. Files of one name go by their whole paths."""
        file = self.files[index]
        return naming(file) | ({"file": file.location} if file.relative in self._shared_names else {})

    @cached_property
    def _shared_names(self) -> set[str]:
        first: dict[str, str] = {}
        return {f.relative for f in self.files if first.setdefault(f.relative, f.location) != f.location}

    def digest(self, index: int) -> bytes:
        return self._identify()[index][:DIGEST_BYTES]

    def originals(self, cache: Cache | None, threads: int) -> list[str]:
        """For each file, the least digest of the files that hold the same pixels.

        That takes a decoding of every file, so the answer is kept in the cache.
        """
        if self._originals is not None:
            return self._originals
        names = [f"{self.digest(index).hex()}{file.page or ''}" for index, file in enumerate(self.files)]
        kept = cache and Path(cache.path("copies", key_of(self._salt, " ".join(names).encode())))
        if kept and kept.is_file():
            self._originals = kept.read_text().split()
            return self._originals

        def pixels(file: ImageFile, name: str) -> bytes | str:
            with suppress(SfumatoError):  # The step that needs the image will name it.
                return picture_digest(file.read(self.reading.value_range, self.reading.max_pixels))
            return name

        with ThreadPoolExecutor(threads) as pool:
            pictures = list(pool.map(pixels, self.files, names))
        least: dict[bytes | str, str] = {}
        for picture, name in zip(pictures, names, strict=True):
            least[picture] = min(name, least.get(picture, name))
        self._originals = [least[picture] for picture in pictures]
        if kept:
            with suppress(OSError), replacing(kept) as temporary:
                temporary.write_text(" ".join(self._originals))
        return self._originals

    def picture(self, index: int) -> Picture:
        file = self.files[index]
        if self._by_content or isinstance(file, InMemory):
            identity = self._identify()[index]
            content, stamp = identity[:DIGEST_BYTES], identity[DIGEST_BYTES:]
        else:
            content, stamp = os.fsencode(file.location), b""
        if file.channel or file.joined or file.projection:
            content += repr([file.channel, [name for name, _ in file.joined], file.projection]).encode()
        key = key_of(self._salt, content, (file.page or 0).to_bytes(8))
        return Picture(key, file, self.reading, (), index in self.previewed, stamp)
