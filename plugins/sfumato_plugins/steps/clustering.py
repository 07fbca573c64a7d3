"""Fuzzy c-means on pixels: for each image alone, or with the centres of a whole folder."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

import sfumato
from sfumato import Image, Images, ImageStep, InputError, Result, Step, Table, UsageError, about
from sfumato.images import channel_names, is_labels, with_channels

if TYPE_CHECKING:
    from sfumato.learn import FuzzyCMeans as Estimator

_MOST_CLUSTERS = 255
# A fit over a folder holds at most so many numbers.
_MOST_VALUES = 1 << 23
_BAND_VALUES = 1 << 21


class Clustering(Step):
    clusters: Annotated[
        Annotated[int, msgspec.Meta(ge=1, le=_MOST_CLUSTERS)] | Literal["auto"],
        about("How many, or auto for the count from 2 to 8 with the least Xie-Beni index."),
    ] = 3
    fuzziness: Annotated[float, about("The exponent m. Near 1, memberships are crisp.", gt=1, le=10)] = 2.0
    spatial: Annotated[
        int, about("Against noise: the radius of the window whose pixels decide together.", ge=0, le=15)
    ] = 0

    def prepare(self) -> None:
        sfumato.require("sklearn", "learn", "Fuzzy c-means")

    def _estimator(self, threads: int) -> "Estimator":
        return sfumato.learn.FuzzyCMeans(self.clusters, m=self.fuzziness, threads=threads)

    def _points(self, image: Image) -> NDArray[Any]:
        """``[H, W, C]`` in the file's own numbers."""
        if is_labels(image):
            raise InputError("fuzzy c-means takes brightness or colour, not a label image")
        if self.spatial:
            image = self.engine.apply(image, "median", radius=self.spatial)
        return np.atleast_3d(np.asarray(sfumato.stored_numbers(image)))


class FuzzyCMeans(Clustering, ImageStep):
    """Clusters are numbered from 1, from dark to bright. Pixels with no data count for nothing, and get 0."""

    gives: Annotated[
        Literal["labels", "memberships"],
        about("Each pixel's cluster in uint8, or a channel for each cluster."),
    ] = "labels"
    centres: Annotated[
        Annotated[list[list[float]], msgspec.Meta(min_length=1, max_length=_MOST_CLUSTERS)] | None,
        about("A row for each cluster, as ${fit.centres} of fit-clusters. Default: fitted to each image."),
    ] = None

    def prepare(self) -> None:
        super().prepare()
        if self.centres and (len(set(map(len, self.centres))) > 1 or not np.isfinite(self.centres).all()):
            raise UsageError("each of the centres needs a number for each channel")

    @property
    def halo(self) -> int | None:
        return 0 if self.centres and not self.spatial else None

    def apply(
        self, image: Image, *, threads: int = 1, missing_pixels: NDArray[np.bool_] | None = None
    ) -> Image:
        points = self._points(image)
        rows, estimator = points.reshape(-1, points.shape[2]), self._estimator(threads)
        if not self.centres:
            has_gaps = missing_pixels is not None and not missing_pixels.all()
            estimator.fit(points[~missing_pixels] if has_gaps else rows)  # type: ignore[operator]
        elif len(self.centres[0]) == rows.shape[1]:
            estimator = estimator.with_centres(self.centres)
        else:
            raise InputError(
                f"the centres have {len(self.centres[0])} channels, and the image {rows.shape[1]}"
            )
        if self.gives == "labels" and not self.spatial:
            return (estimator.predict(rows).astype(np.uint8) + 1).reshape(points.shape[:2])
        count, step = estimator.n_clusters_, max(_BAND_VALUES // (estimator.n_clusters_ * image.shape[1]), 32)
        is_crisp = self.gives == "labels"
        result = (
            np.empty(image.shape[:2], np.uint8)
            if is_crisp
            else np.empty((*image.shape[:2], count), np.float32)
        )
        for top in range(0, len(image), step):
            shares = self._memberships(estimator, points, top, top + step)
            result[top : top + step] = shares.argmax(axis=2) + 1 if is_crisp else shares
        return result if is_crisp else with_channels(result, [f"cluster_{n}" for n in range(1, count + 1)])

    def _memberships(
        self, estimator: "Estimator", points: NDArray[Any], top: int, bottom: int
    ) -> NDArray[Any]:
        """Of some rows, as means over the window."""
        first = max(top - self.spatial, 0)
        band = points[first : bottom + self.spatial]
        shares = estimator.predict_proba(band.reshape(-1, band.shape[2])).reshape(*band.shape[:2], -1)
        if self.spatial:
            from scipy.ndimage import uniform_filter

            shares = uniform_filter(shares, 2 * self.spatial + 1, mode="nearest", axes=(0, 1)).clip(0, 1)
        return shares[top - first : bottom - first]


class FitClusters(Clustering):
    """Its table has each cluster's centre, and the share of the pixels that is nearest to it."""

    provides = ("centres", "clusters")

    def run(self, images: Images, *, threads: int = 1) -> Result:
        kinds: dict[tuple[tuple[str, ...], str], str] = {}
        rows, weights = [], []
        most = _MOST_VALUES // max(len(images), 1)
        for file, (kind, some, counts) in images.map(lambda image: self._summary(image, most)):
            kinds.setdefault(kind, file.relative)
            if len(kinds) > 1:
                shown = [
                    f"{name} has {', '.join(names)} in {dtype}" for (names, dtype), name in kinds.items()
                ]
                raise InputError(f"{', but '.join(shown)}; clusters need one set of channels, on one scale")
            rows.append(some)
            weights.append(counts)
        if not sum(map(len, rows)):
            raise InputError("there are no pixels to cluster")
        (channels, _), pixels = next(iter(kinds)), np.concatenate(weights)
        found = self._estimator(threads).fit(np.concatenate(rows), sample_weight=pixels)
        shares = np.bincount(found.labels_, pixels, found.n_clusters_) / pixels.sum()
        columns = dict(zip(channels, found.cluster_centers_.T, strict=True))
        return Result(
            Table({"cluster": np.arange(1, len(shares) + 1), **columns, "share": shares}),
            values={"centres": found.cluster_centers_.tolist(), "clusters": found.n_clusters_},
            tables={
                "validity": Table({"clusters": n, "xie_beni": index} for n, index in found.validity_.items())
            },
        )

    def _summary(self, image: Image, most: int) -> tuple[Any, NDArray[Any], NDArray[Any]]:
        """Its channels and type, points of ``most`` numbers in all, and the pixels that each stands for."""
        points, missing = self._points(image), sfumato.missing_pixels(image)
        rows = points.reshape(-1, points.shape[2]) if missing is None else points[~missing]
        kind, count = (channel_names(image), rows.dtype.name), max(most // rows.shape[1], 1)
        if rows.dtype.kind == "u" and rows.shape[1] == 1:
            histogram = np.bincount(rows.ravel())
            if len(levels := np.flatnonzero(histogram)) <= count:
                return kind, levels[:, None].astype(rows.dtype), histogram[levels]
        some = rows if len(rows) <= count else rows[np.random.default_rng(0).choice(len(rows), count)]
        return kind, some, np.full(len(some), len(rows) / max(len(some), 1))
